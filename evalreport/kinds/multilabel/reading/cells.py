"""Cells that hold several labels: lists, maps, either of them written as text, and text with a separator."""

import ast
import json
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from evalreport.common.arrays import Ints
from evalreport.common.errors import RefusedError
from evalreport.data.chunks.chunk import Chunk, Column, Labels
from evalreport.data.chunks.factors import Factor, TooManyValuesError, factorize
from evalreport.data.spelling import canonical
from evalreport.data.tables.cells.nested import decoded
from evalreport.kinds.multilabel.recognising import ITEM, MAP, NUMBERS, WRITTEN_LIST, as_lists, is_map_of_marks

MAX_LABELS = 10_000
_ONE_MAP = r"""^\s*\{\s*(?:"[^"]*"|'[^']*'|\d+)\s*:"""


@dataclass(frozen=True)
class Items:
    """The labels in a column's cells, one after another."""

    labels: Labels
    lengths: Ints
    """How many each row has."""
    keys: frozenset[str] = frozenset()
    """Every label that a column of maps names, even if no row has it."""

    @property
    def rows(self) -> Ints:
        """The row of each label."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)


@dataclass(frozen=True)
class Contents:
    """What a column's cells hold. The contents of chunks add up."""

    counts: Counter[str | None]
    lengths: frozenset[int]
    keys: frozenset[str]

    def __add__(self, other: "Contents") -> "Contents":
        return Contents(self.counts + other.counts, self.lengths | other.lengths, self.keys | other.keys)

    @property
    def vector_length(self) -> int | None:
        """Set when every cell is a list of zeros and ones of one length, with a place for each label."""
        lengths = self.lengths - {0}
        is_vector = len(lengths) == 1 and min(lengths) > 1 and self.counts.keys() <= {"0", "1", "true", "false"}
        return min(lengths) if is_vector and not self.keys else None


def contents_of(column: Column, separator: str | None, chunk: Chunk) -> Contents:
    items = items_of(chunk, column, separator)
    return Contents(items.labels.counts, frozenset(np.unique(items.lengths).tolist()), items.keys)


def items_of(chunk: Chunk, column: Column, separator: str | None) -> Items:
    return chunk.once(("items", column), lambda: _items(chunk, column, separator))


def _items(chunk: Chunk, column: Column, separator: str | None) -> Items:
    cells = chunk.cells(column)
    if isinstance(cells.dtype, pl.Array):
        cells = cells.arr.to_list()
    is_text = not isinstance(cells.dtype, pl.List)
    keys = frozenset[str]()
    if cells.dtype in (pl.Struct, pl.Map) or (cells.dtype == pl.String and cells.str.contains(_ONE_MAP).any()):
        (lists, keys), is_text = _marked(chunk, column), False
    else:
        lists = _split(chunk, column, separator) if is_text else cells
    items = lists.explode(empty_as_null=False, keep_nulls=False)
    if items.dtype.is_nested():
        raise RefusedError(f"{chunk.locate(column, 0)}: column '{column.name}' holds {cells.dtype}, not labels.")
    try:
        labels = factorize(items, 4 * MAX_LABELS) if len(items) else Factor([None], np.zeros(0, np.uint8))
    except TooManyValuesError:
        raise too_many(chunk.locate(column, 0), f"column '{column.name}' has") from None
    unquote = _unquoted if is_text else str
    lengths = lists.list.len().fill_null(0).to_numpy()
    return Items(labels.map(lambda text: canonical(unquote(text or "")) or None), lengths, keys)


def too_many(where: str, subject: str) -> RefusedError:
    return RefusedError(f"{where}: {subject} more than {MAX_LABELS:,} different labels, which is the limit.")


def _marked(chunk: Chunk, column: Column) -> tuple[pl.Series, frozenset[str]]:
    """For each map the keys that are true, and then all the keys. A struct has null for the keys that a row lacks."""
    cells = chunk.cells(column)
    if is_struct := cells.dtype == pl.Struct:
        cells = cells.struct.json_encode().replace("null", None)
    elif cells.dtype == pl.Map:
        cells = pl.Series([None if one is None else json.dumps(one) for one in cells.to_list()], dtype=pl.String)
    text = cells.str.strip_chars().replace("", None).alias("cell")
    maps = decoded(written := text.unique(maintain_order=True).drop_nulls())
    for cell, value in zip(written, maps, strict=True):
        fix = 'Write it like {"a": true, "b": false}. Scores go under `scores`.'
        if is_map_of_marks(value):
            if is_struct or None not in value.values():
                continue
            fix = f'If null means unknown, name the columns as "{column.called}.{{class}}" and set `missing: drop`.'
        raise RefusedError(
            f"{chunk.locate(column, int((text == cell).arg_max() or 0))}: {cell[:80]!r} in column '{column.name}' "
            f"does not say yes or no to each label. {fix}"
        )
    lists = pl.Series([[str(key) for key, mark in one.items() if mark] for one in maps], dtype=pl.List(pl.String))
    parsed = text.to_frame().join(
        pl.DataFrame({"cell": written, "lists": lists}), "cell", "left", maintain_order="left"
    )
    return parsed["lists"], frozenset(canonical(str(key)) for one in maps for key in one)


def _split(chunk: Chunk, column: Column, separator: str | None) -> pl.Series:
    text = chunk.series(column).cast(pl.String).str.strip_chars().replace("", None)
    written = text.unique().drop_nulls()
    cell, distinct = pl.col("list"), pl.DataFrame({"cell": written, "list": as_lists(written)})
    is_list = cell.str.contains(WRITTEN_LIST) & ~cell.str.contains(MAP)
    # With a separator, a bracket may be part of a label, as in "[bug] crash|ui".
    opens = cell.str.contains(r"""^\[\s*["']""" if separator else r"^[\[{]")
    if len(broken := distinct.filter(opens & ~is_list)):
        row = int(text.is_in(broken["cell"].implode()).arg_max() or 0)
        raise RefusedError(
            f"{chunk.locate(column, row)}: {text[row][:80]!r} in column '{column.name}' is not a complete list of "
            'labels. Write it like ["a", "b"], or set `label_separator` to what divides the labels.'
        )
    lists = (
        pl.when(cell.str.contains(f"^{NUMBERS}$"))  # NumPy leaves out the commas
        .then(cell.str.extract_all(r"[\w.]+"))
        .when(is_list)
        .then(cell.str.extract_all(ITEM))
        .otherwise(cell.str.split(separator) if separator else pl.concat_list(cell))
    )
    parsed = distinct.with_columns(lists=lists)
    return text.to_frame("cell").join(parsed, "cell", "left", maintain_order="left")["lists"]


def _unquoted(item: str) -> str:
    item = item.strip()
    if len(item) < 2 or item[0] != item[-1] or item[0] not in "\"'":
        return "" if item in ("null", "NULL") else item
    try:
        return str(json.loads(item) if item[0] == '"' else ast.literal_eval(item))
    except (ValueError, SyntaxError):
        return item[1:-1]
