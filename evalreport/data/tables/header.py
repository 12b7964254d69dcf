"""Finding the header among the first rows of a text file or worksheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.data.tables.cells.numbers import NOT_AVAILABLE
from evalreport.data.tables.reader import FileFormat, fold

SAMPLE_ROWS = 200
Line = tuple[int, list[str]]
"""The line that a row ends on, and its trimmed cells."""
_ORANGE_TYPES = {"continuous", "discrete", "string", "time", "numeric", "text", "basket", "c", "d", "s", "t", "n"}
_ORANGE_ROLES = {"class", "meta", "ignore", "weight", "c", "m", "i", "w"}
_ORANGE_WORDS = {word for word in _ORANGE_TYPES | _ORANGE_ROLES if len(word) > 1}
_RULE = re.compile(r":?-[-+]*:?")
_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Header:
    names: list[str]
    line: int
    """Rows start after this line."""
    matches: int
    """How many of the wanted names it holds."""
    body: list[Line]
    """The sampled rows under it."""

    @property
    def fit(self) -> float:
        """The share of those rows that are as wide as it is."""
        return sum(len(cells) == len(self.names) for _, cells in self.body) / len(self.body) if self.body else 1

    @property
    def has_column_of_numbers(self) -> bool:
        return bool(_above_numbers([cells for _, cells in self.body]))


def find_header(sample: Sequence[Line], source: FileFormat) -> Header:
    skip, given = source.read.skip_lines, source.read.header
    rows = [(line, cells) for line, cells in sample if any(cells) and line > (skip or 0)]
    if not rows:
        raise RefusedError(f"{source.name} is empty: it has no header and no rows{' after `skip_lines`' * bool(skip)}.")
    wanted = {fold(name) for name in source.wanted}
    if given is not True:
        names = list(given or (f"column_{at + 1}" for at in range(len(rows[0][1]))))
        if [fold(cell) for cell in rows[0][1]] == [fold(name) for name in names]:
            return Header(names, rows[0][0], 0, rows[1:])
        return Header(names, skip or 0, 0 if given else len(wanted.intersection(names)), rows)
    matches = [len(wanted.intersection(map(fold, cells))) if wanted else 0 for _, cells in rows]
    most = max(matches)
    at = _likeliest([index for index, count in enumerate(matches) if count == most], rows) if skip is None else 0
    # Markdown and database shells draw a line of dashes under the names.
    last = at + any(all(map(_RULE.fullmatch, filter(None, cells))) for _, cells in rows[at + 1 : at + 2])
    return _below_orange_lines(Header(rows[at][1], rows[last][0], matches[at], rows[last + 1 :]))


def _below_orange_lines(header: Header) -> Header:
    """Orange writes a line of types and a line of roles under the names. Either may be empty."""
    end = header.line + 2
    types, roles = (dict(header.body[:2]).get(line, []) for line in (end - 1, end))
    body = [(line, cells) for line, cells in header.body if line > end]
    # A type may also be the list of a column's values, and a role may come with notes such as unit=cm.
    fits = all(cell in _ORANGE_TYPES or " " in cell or not cell for cell in types) and all(
        word in _ORANGE_ROLES or "=" in word for cell in roles for word in cell.split()
    )
    words = {(at, cell) for cells in (types, roles) for at, cell in enumerate(cells) if cell in _ORANGE_WORDS}
    spelt_out = sum(all(cells[at : at + 1] != [word] for _, cells in body) for at, word in words)
    # Single letters may well be labels, unless none of them comes again.
    abbreviated = len(types) > 1 and {*types} <= _ORANGE_TYPES and not any({*types} & {*cells} for _, cells in body)
    is_orange = spelt_out > 2 or (fits and (spelt_out or (abbreviated and body)))
    return replace(header, line=end, body=body) if is_orange else header


def _likeliest(candidates: list[int], rows: Sequence[Line]) -> int:
    """The first that names as many columns as the rows below it fill, which a title does not."""
    filled = [sum(map(bool, cells)) for _, cells in rows]
    usual = max(Counter(filled[len(filled) // 2 :]).items(), key=lambda pair: (pair[1], pair[0]))[0]
    numeric = [any(map(_NUMBER.fullmatch, cells)) for _, cells in rows]
    for at in candidates:
        cells = rows[at][1]
        if filled[at] + (not cells[0]) >= usual:
            return at
        # A header with a name too few: the row under it has numbers, where a header under a title has none.
        if 1 < filled[at] == usual - 1 and numeric[at : at + 2] == [False, True]:
            return at
    return candidates[0]


def _above_numbers(rows: Sequence[list[str]]) -> list[str]:
    """The first cell of each column whose other cells are numbers."""
    return [top for top, *below in zip(*rows, strict=False) if below and all(map(_NUMBER.fullmatch, below))]


def _is_word(cell: str) -> bool:
    return not _NUMBER.fullmatch(cell) and cell.lower() not in NOT_AVAILABLE


def check_header(header: Header, source: FileFormat) -> None:
    """Refuse a header that is plainly a row, or a row that is plainly a header, unless the config insists."""
    if source.read.skip_lines is not None:
        return
    rows = [cells for _, cells in header.body]
    if source.read.header is not True:
        if len(rows) > 2 and (tops := _above_numbers(rows)) and all(map(_is_word, tops)):
            line = header.body[0][0]
            raise RefusedError(
                f"{source.name}, line {line}: this looks like a header, not data: {', '.join(rows[0][:5])}. "
                f"Remove `read.header`, or pass over it by adding `skip_lines: {line}` to `read`. "
                "If it is data, set that to 0."
            )
    # A word above numbers makes it a header, as where quantiles are named 0.1 to 0.9.
    elif not header.matches and not any(map(_is_word, _above_numbers([header.names, *rows]))):
        names = [name for name in header.names if name]
        numbers = [name for name in names if _NUMBER.fullmatch(name)]
        counting = numbers in ([str(n + first) for n in range(len(numbers))] for first in (0, 1))
        if not counting and (numbers == names or 2 * sum(not one.isdecimal() for one in numbers) >= len(names)):
            raise RefusedError(
                f"{source.name}, line {header.line}: this looks like data, not a header: {', '.join(names[:5])}. "
                "Set `read: {header: false}` to call the columns column_1 and so on, list their names under "
                "`read.header`, or point at the header with `read.skip_lines`."
            )


def holds_data(cells: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    """False for each row that is empty, or is the header once more."""
    filled = pl.any_horizontal(pl.all().is_not_null())
    differs = [pl.nth(at).ne_missing(name) for at, name in enumerate(names) if name]
    return cells.select(filled & pl.any_horizontal(differs) if len(differs) > 1 else filled).to_series()
