"""CSV and its relatives.

polars is fast, but pads short rows and lets long ones pass. So it only gets blocks of lines that are
proven regular. Any other block goes through Python's csv module, which knows the line of each fault.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from evalreport.common.arrays import Ints
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted
from evalreport.data.tables import text_files
from evalreport.data.tables.cells.numbers import decimal_mark
from evalreport.data.tables.header import SAMPLE_ROWS, Header, check_header, find_header, holds_data
from evalreport.data.tables.reader import MOST_COLUMNS, PLACE, FileFormat, trimmed
from evalreport.data.tables.text_files import Text, estimate_lines, open_text

_SEPARATORS = ",;\t|"
_WEKA = ["inst#", "actual", "predicted", "error"]
_SAMPLE_SIZE = 200_000
_QUOTE, _NEWLINE = b'"\n'


class Delimited(FileFormat):
    endings = (".csv", ".tsv", ".tab", ".psv")
    options = ("separator", "encoding", "header", "skip_lines")
    unit = "line"
    is_untyped = trims = True

    def _open(self) -> list[str]:
        with open_text(self.file, self.read) as text:
            text.skip(skipped := self.read.skip_lines or 0)
            sample = text.block(_SAMPLE_SIZE).removeprefix("\ufeff")
            lines = list(islice(chain(io.StringIO(sample), islice(text, 2)), SAMPLE_ROWS))
        known = self.read.separator
        if lines and (declared := re.fullmatch(r'"?sep=(.)"?[,;\t]*\n?', lines[0], re.IGNORECASE)):
            known, lines, skipped = known or declared[1], lines[1:], skipped + 1
        self.separator, header = self._layout(lines, skipped, known)
        if len(header.names) > MOST_COLUMNS:
            raise RefusedError(f"{self.name} has more than {MOST_COLUMNS:,} columns, which is the limit.")
        check_header(header, self)
        self.header_line, self.names = max(header.line, skipped), _aligned(header, self.separator, lines[-1])
        mark = decimal_mark(cell for _, cells in header.body for cell in cells[:200])
        self.decimal = None if mark == self.separator else mark
        return self.names

    def _layout(self, lines: list[str], skipped: int, known: str | None) -> tuple[str, Header]:
        """The separator that shows the most wanted names, or else makes the most even table, and its header."""

        def header_with(separator: str) -> Header:
            reader = _split_cells(lines, separator, strict=False)
            return find_header([(skipped + reader.line_num, _stripped(cells)) for cells in reader], self)

        headers = {separator: header_with(separator) for separator in known or _SEPARATORS}
        separator, header = max(headers.items(), key=lambda candidate: _merit(candidate[1]))
        if known or (header.matches and self.read.header is True):
            return separator, header
        spaced = header_with(" ")
        if spaced.names[0] == "#" and not spaced.fit:  # NumPy's savetxt writes its header as a comment.
            spaced = replace(spaced, names=spaced.names[1:])
        # Names and labels hold spaces too, so it takes the wanted names, or an even table, to speak for them.
        is_even = (len(header.names) == 1 or not header.fit) and spaced.fit == 1 and len(spaced.names) > 1
        is_named = spaced.matches or not isinstance(self.read.header, bool)
        if spaced.matches > 1 or (is_even and not header.matches and (is_named or spaced.has_column_of_numbers)):
            return " ", spaced
        return separator, header

    @cached_property
    def _lines(self) -> int:
        return estimate_lines(self.file)

    def estimated_rows(self) -> int:
        return max(self._lines - self.header_line, 1)

    def blocks(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        with open_text(self.file, self.read) as text:
            text.skip(line := self.header_line)
            # polars has a cost for each column of each block, so wide files get larger blocks.
            size = text_files.BLOCK_SIZE * min(1 + len(positions) // 100, 8)
            while block := text.block(size):
                block += _rest_of_quoted_cell(block, text)
                found = self._regular(block, line, positions) or self._lined_up(block, line, positions)
                frame, lines = found or self._irregular(block, text, line, positions)
                line += lines
                yield frame

    def empty_places(self) -> list[int]:
        filling, separators = f'{self.separator}" \t\n', len(self.names) - 1
        with open_text(self.file, self.read) as text:
            lines = enumerate(islice(text, self.header_line, None), self.header_line + 1)
            return [at for at, line in lines if not line.strip(filling) and line.count(self.separator) == separators]

    def _regular(self, block: str, line: int, positions: Sequence[int]) -> tuple[pl.DataFrame, int] | None:
        """The block's rows and its number of lines, if polars can be trusted with it."""
        data = whole = block.encode()
        if not data.endswith(b"\n") or data.endswith(b"\n\n"):
            data = data.rstrip(b"\n") + b"\n"
        if "\ufeff" in block or (len(self.names) == 1 and b'""' in data):
            return None
        if (bounds := _row_bounds(data, ord(self.separator), len(self.names))) is None:
            return None
        is_padded = not block.isascii() or any(mark in block for mark in ' "\t' if mark != self.separator)
        written = self._parse(data, positions).with_columns(pl.Series(PLACE, bounds[:-1] + line + 1))
        frame = trimmed(written) if is_padded else written
        kept = frame if self.trims else written
        # Only the other columns can tell an empty row, or a header repeated where files were joined.
        if all(frame[str(at)].has_nulls() for at in positions) or (frame.to_series() == self.names[positions[0]]).any():
            kept = kept.filter(holds_data(trimmed(self._parse(data, range(len(self.names)))), self.names))
        return kept, int(bounds[-1]) + len(whole) - len(data)

    def _lined_up(self, block: str, line: int, positions: Sequence[int]) -> tuple[pl.DataFrame, int] | None:
        """The same for columns lined up with spaces and tabs. It comes second, as two spaces may hold an empty cell."""
        if self.separator != " " or '"' in block:
            return None
        single_spaced = pl.Series([block]).str.replace_all(r"[ \t]+", " ").str.replace_all(r"(?m)^ | $", "")
        return self._regular(single_spaced.item(), line, positions)

    def _parse(self, data: bytes, positions: Sequence[int]) -> pl.DataFrame:
        schema = dict.fromkeys(map(str, range(len(self.names))), pl.String)
        quote = '"' if b'"' in data else None
        # A line to skip keeps polars from taking the first bytes for a compression's signature.
        rows = pl.scan_csv(
            b"\n" + data, skip_lines=1, has_header=False, separator=self.separator, schema=schema, quote_char=quote
        )
        return rows.select(map(str, positions)).collect()

    def _is_header(self, cells: Sequence[str]) -> bool:
        if len(self.names) == 1 or self.names[-1] not in (cells[-1], ""):
            return False
        return [name for cell in cells if (name := cell.strip('\ufeff"'))] == [name for name in self.names if name]

    def _irregular(self, block: str, text: Text, line: int, positions: Sequence[int]) -> tuple[pl.DataFrame, int]:
        lines = io.StringIO(block).readlines()
        # A quoted cell may run on past the block.
        reader = _split_cells(chain(lines, text.within_limit()), self.separator, strict=True)
        rows, start = [], line + 1
        try:
            while reader.line_num < len(lines):
                cells = _stripped(next(reader))
                if self.names[:4] == _WEKA and len(cells) == len(self.names) - 1 and self.separator == " ":
                    cells.insert(3, "")  # Weka marks only the wrong rows in its column `error`.
                # In a file of one column, "" is how pandas tells a missing value from an empty line.
                if (any(cells) or len(cells) == len(self.names) == 1) and not self._is_header(cells):
                    self._check_width(start, cells)
                    if not self.trims and self.separator != " ":
                        written = next(csv.reader(lines[start - line - 1 : reader.line_num], delimiter=self.separator))
                        cells = written if _stripped(written) == cells else cells
                    rows.append([*(cells[position] or None for position in positions), start])
                start = line + reader.line_num + 1
        except csv.Error as error:
            raise RefusedError(
                f"{self.name}, line {start}: a quote is not closed properly ({error}). "
                'The file may be truncated. Inside a quoted cell, write a quote as "".'
            ) from None
        schema = {**dict.fromkeys(map(str, positions), pl.String), PLACE: pl.Int64}
        return pl.DataFrame(rows, schema, orient="row"), reader.line_num

    def _check_width(self, line: int, cells: list[str]) -> None:
        if len(cells) != len(self.names):
            fix = "If the file is truncated, export it again. Otherwise complete or remove this line."
            if len(cells) > len(self.names):
                fix = f"Put quotes around cells that hold {self.separator!r}, or set `read.separator`."
            raise RefusedError(
                f"{self.name}, line {line}: this row has {counted(len(cells), 'field')}, "
                f"but the header has {len(self.names)}: {self.separator.join(cells)[:80]!r}. {fix}"
            )


def _merit(header: Header) -> tuple[int, bool, float, int]:
    return header.matches, len(header.names) > 1 and header.fit > 0, header.fit, len(header.names)


def _aligned(header: Header, separator: str, last_line: str) -> list[str]:
    """The names, with more of them where every row has a field that the header leaves out."""
    names, rows = header.names, [cells for _, cells in header.body[: SAMPLE_ROWS // 2]]
    if names[:5] == [*_WEKA, "distribution"] and rows:  # Weka names only the first of the classes' scores.
        names = [name for name in names if name]
        return [*names[:5], *(f"distribution_{at + 2}" for at in range(len(rows[0]) - len(names))), *names[5:]]
    widths = {len(cells) for cells in rows}
    if len(widths) != 1 or (width := widths.pop()) == len(names):
        return names
    if not any(names[width:]) and not any(any(cells[len(names) :]) for cells in rows):
        return (names + [""] * width)[:width]
    # R's write.table gives each row a quoted name, and that column no header.
    row_names = last_line.startswith('"') and len({cells[0] for cells in rows}) == len(rows)
    return ["", *names] if width == len(names) + 1 and row_names and separator != "," else names


def _stripped(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells[: MOST_COLUMNS + 1]]


def _split_cells(lines: Iterable[str], separator: str, *, strict: bool) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), text_files.LONGEST_ROW))
    between = re.escape(separator)
    padding = re.compile(f'" +(?={between}|$)')
    cell = f'(?:"(?:[^"]|"")*+"|[^"{between}]*+)'
    well_quoted = re.compile(f"{cell}(?:{between}{cell})*+\n?").fullmatch

    def standard(line: str) -> str:
        if separator == " " and line.count('"') % 2 == 0:
            line = (line if '"' in line else line.replace("\t", " ")).rstrip(" \n") + "\n"
        # Spark and R write a quote within quotes as \" where others double it.
        if '\\"' in line and not well_quoted(line) and well_quoted(doubled := line.replace('\\"', '""')):
            return doubled
        return padding.sub('"', line) if '" ' in line and not well_quoted(line) else line

    return csv.reader(map(standard, lines), delimiter=separator, skipinitialspace=True, strict=strict)


def _rest_of_quoted_cell(block: str, text: Text) -> str:
    lines: list[str] = []
    quotes = block.count('"') if '"' in block else 0
    following = text.within_limit()
    while quotes % 2 and len(lines) < 1000 and (line := next(following, "")):
        lines.append(line)
        quotes += line.count('"')
    return "".join(lines)


def _row_bounds(data: bytes, separator: int, width: int) -> Ints | None:
    """The line on which each row starts, and then the number of lines, if all have `width` properly quoted fields."""
    marks = outside = data.translate(None, bytes(set(range(256)) - {separator, _QUOTE, _NEWLINE}))
    if _QUOTE in marks:
        codes = np.frombuffer(data, np.uint8)
        quotes = np.flatnonzero(codes == _QUOTE)
        # The data ends in a newline, which also serves as what comes before its first byte.
        neighbours = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
        if len(quotes) % 2 or not np.isin(neighbours, [separator, _QUOTE, _NEWLINE]).all():
            return None
        marks = marks.replace(b'""', b"")
        outside = b"".join(marks.split(b'"')[::2])
    rows = len(outside) // width
    if outside != bytes([*[separator] * (width - 1), _NEWLINE]) * rows:
        return None
    if _QUOTE not in marks:
        return np.arange(rows + 1)
    codes = np.frombuffer(marks, np.uint8)
    ends_row = (np.cumsum(codes == _QUOTE) % 2 == 0)[codes == _NEWLINE]
    return np.concatenate([[0], np.flatnonzero(ends_row) + 1])
