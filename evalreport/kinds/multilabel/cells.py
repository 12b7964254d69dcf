"""Cells that hold several labels: lists, maps, either of them written as text, and text with a separator."""

import ast
import json
from typing import Any

import numpy as np
import polars as pl

from evalreport import Ints, RefusedError
from evalreport.data.chunks.chunk import Chunk, Column, Labels
from evalreport.data.chunks.factors import TooManyValuesError, factorize
from evalreport.data.spelling import canonical
from evalreport.data.tables.cells.nested import decoded

MAX_LABELS = 10_000

# One item as JSON, Python, NumPy or PostgreSQL writes it.
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
ITEM = rf"""{_QUOTED}|[^,\[\]{{}}"'\s][^,\[\]{{}}"]*"""
WRITTEN_LIST = rf"^(?:\[(?:{ITEM}|[\s,])*\]|\{{(?:{ITEM}|[\s,])*\}})$"
MAP = rf"^[\[\s]*\{{\s*(?:{_QUOTED}|\d+)\s*:"
_ONE_MAP = r"""^\s*\{\s*(?:"[^"]*"|'[^']*'|\d+)\s*:"""
_QUOTED_ITEMS = rf"\[\s*(?:(?:{_QUOTED})[\s,]*)*\]"
_NUMBER = "[0-9.]+|True|False|true|false"
NUMBERS = rf"\[(?:{_NUMBER}|[,\s])*\]"
_AS_LISTS = {
    rf"np\.\w+\(({_QUOTED}|{_NUMBER})\)": "$1",
    r"(?s)^(?:array|tensor|frozenset)\(([\[{].*[\]}])(?:,\s*\w+=[^\]]*)?\)$": "$1",
    r"^(?:(?:set|frozenset)?\(\)|character\(0\))$": "[]",
    rf"^c?\(((?:{_QUOTED}|{_NUMBER}),(?:{_QUOTED}|{_NUMBER}|[\s,])*)\)$": "[$1]",
    rf"^\{{((?:{_QUOTED}|[\s,])+)\}}$": "[$1]",
}


def as_lists(text: pl.Series) -> pl.Series:
    """Tuples, sets and arrays, as Python, NumPy and R print them, in the brackets of a list."""
    if text.str.contains("[({]").any():
        for pattern, replacement in _AS_LISTS.items():
            text = text.str.replace_all(pattern, replacement)
    return text


def is_map_of_marks(value: Any) -> bool:
    """As in {"bug": true, "ui": false}, or the same with 1 and 0."""
    return isinstance(value, dict) and all(mark in (0, 1, None) for mark in value.values())


def holds_sets(cells: pl.Series) -> bool:
    """Whether the cells are maps of marks, or lists that do not all have one item.

    A range such as `[10, 20]` is the name of a class.
    """
    cells = cells.drop_nulls()
    if (first := decoded(cells.head(200))) and all(map(is_map_of_marks, first)) and any(first):
        return True
    if isinstance(cells.dtype, pl.List | pl.Array):
        return bool((cells.cast(pl.List(cells.dtype.inner)).list.len() != 1).any())
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    text = cells.unique().cast(pl.String).str.strip_chars().replace("", None).drop_nulls()
    if text.str.contains(r'^c\(".*", ".*"\)$').any():  # R leaves a lone label bare
        return True
    if (text := as_lists(text)).is_empty() or not text.str.contains(WRITTEN_LIST).all():
        return False
    if not text.str.contains(f"^(?:{_QUOTED_ITEMS}|{NUMBERS})$").all():
        return not text.str.contains(MAP).any() and text.str.count_matches(ITEM).n_unique() > 1
    lengths = set(text.str.count_matches(f"{_QUOTED}|{_NUMBER}"))
    are_ranges = lengths == {2} and text.str.contains(f"^{NUMBERS}$").all() and text.str.contains("[2-9]|10").any()
    return lengths != {1} and not are_ranges


class Items:
    """The labels in a column's cells, one after another."""

    def __init__(self, chunk: Chunk, column: Column, separator: str | None) -> None:
        cells = chunk.cells(column)
        self.keys = frozenset[str]()
        """Every label that a column of maps names, even if no row has it."""
        if isinstance(cells.dtype, pl.List | pl.Array):
            lists = cells.cast(pl.List(cells.dtype.inner))
        elif cells.dtype in (pl.Struct, pl.Map) or (cells.dtype == pl.String and cells.str.contains(_ONE_MAP).any()):
            lists, self.keys = _marked(chunk, column)
        else:
            lists = _split(chunk, column, separator)
        items = lists.explode(empty_as_null=False, keep_nulls=False)
        if items.dtype.is_nested():
            raise RefusedError(f"{chunk.locate(column, 0)}: column '{column.name}' holds {cells.dtype}, not labels.")
        try:
            found = factorize(items, 4 * MAX_LABELS)
        except TooManyValuesError:
            raise too_many(chunk.locate(column, 0), f"column '{column.name}' has") from None
        is_typed = cells.dtype.is_nested() or self.keys
        self.labels: Labels = found.map(lambda text: canonical((str if is_typed else _unquoted)(text or "")) or None)
        self.lengths = lists.list.len().fill_null(0).to_numpy()
        """How many each row has."""

    @property
    def rows(self) -> Ints:
        """The row of each label."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)


def too_many(where: str, subject: str) -> RefusedError:
    return RefusedError(f"{where}: {subject} more than {MAX_LABELS:,} different labels, which is the limit.")


def _marked(chunk: Chunk, column: Column) -> tuple[pl.Series, frozenset[str]]:
    """For each map the keys that are true, and then all the keys. A struct has null for the keys that a row lacks."""
    cells = chunk.cells(column)
    if is_struct := cells.dtype == pl.Struct:
        cells = cells.struct.json_encode().replace("null", None)
    elif cells.dtype == pl.Map:
        cells = pl.Series([None if one is None else json.dumps(one) for one in cells.to_list()], dtype=pl.String)
    text = cells.str.strip_chars().replace("", None)
    maps = decoded(written := text.unique(maintain_order=True).drop_nulls())
    for cell, value in zip(written, maps, strict=True):
        if not is_map_of_marks(value):
            fix = 'Write it like {"a": true, "b": false}. Scores go under `scores`.'
        elif None in value.values() and not is_struct:
            fix = f'If null means unknown, name the columns as "{column.called}.{{class}}" and set `missing: drop`.'
        else:
            continue
        raise _refusal(chunk, column, text, cell, f"does not say yes or no to each label. {fix}")
    lists = pl.Series([[str(key) for key, mark in one.items() if mark] for one in maps], dtype=pl.List(pl.String))
    return _by_row(text, written, lists), frozenset(canonical(str(key)) for one in maps for key in one)


def _split(chunk: Chunk, column: Column, separator: str | None) -> pl.Series:
    text = chunk.series(column).cast(pl.String).str.strip_chars().replace("", None)
    cell, written = pl.col("cell"), text.unique(maintain_order=True).drop_nulls()
    distinct = as_lists(written).to_frame("cell")
    is_list = cell.str.contains(WRITTEN_LIST) & ~cell.str.contains(MAP)
    # With a separator, a bracket may be part of a label, as in "[bug] crash|ui".
    opens = cell.str.contains(r"""^\[\s*["']""" if separator else r"^[\[{]")
    for broken in written.filter(distinct.select(opens & ~is_list).to_series()):
        fix = 'Write it like ["a", "b"], or set `label_separator` to what divides the labels.'
        raise _refusal(chunk, column, text, broken, f"is not a complete list of labels. {fix}")
    lists = (
        pl.when(cell.str.contains(f"^{NUMBERS}$"))  # NumPy leaves out the commas
        .then(cell.str.extract_all(r"[\w.]+"))
        .when(is_list)
        .then(cell.str.extract_all(ITEM))
        .otherwise(cell.str.split(separator) if separator else pl.concat_list(cell))
    )
    return _by_row(text, written, distinct.select(lists).to_series())


def _by_row(text: pl.Series, written: pl.Series, lists: pl.Series) -> pl.Series:
    """Each distinct cell is parsed once."""
    parsed = pl.DataFrame({"cell": written, "lists": lists})
    return text.to_frame("cell").join(parsed, "cell", "left", maintain_order="left")["lists"]


def _refusal(chunk: Chunk, column: Column, text: pl.Series, cell: str, fault: str) -> RefusedError:
    place = chunk.locate(column, text.index_of(cell) or 0)
    return RefusedError(f"{place}: {cell[:80]!r} in column '{column.name}' {fault}")


def _unquoted(item: str) -> str:
    item = item.strip()
    if len(item) < 2 or item[0] != item[-1] or item[0] not in "\"'":
        return "" if item in ("null", "NULL") else item
    try:
        return str(json.loads(item) if item[0] == '"' else ast.literal_eval(item))
    except (ValueError, SyntaxError):
        return item[1:-1]
