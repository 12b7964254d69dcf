"""A first look at a table that no config describes yet."""

from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.data.spelling import is_number, means_no_value
from evalreport.data.tables import Table, is_flat
from evalreport.guessing.fields import Field
from evalreport.guessing.files import DataFile
from evalreport.guessing.names import LIKELY, names_an_output, truth_rank

_MOST_CELLS = 20_000_000
_MOST_PATHS = 200
_NESTED = r"""(?s)^(\[\s*([-\d"'{\[\]].*)?|\{.*\}|\((\d+, ?\[|['")]).*)$"""


def fields_of(file: DataFile) -> list[Field]:
    """The columns, and the keys inside nested ones, in the rows at the top. What cannot be read is left out."""
    table = file.table
    columns = (one for one in table.columns if one not in table.repeated or names_an_output(one) or truth_rank(one))
    names = [name for column in columns for name in _with_paths(table, column)]
    frame, fields = next(table.chunks(names, max(_MOST_CELLS // len(names), 1000)))(), []
    for name, cells in zip(names, frame, strict=True):
        with suppress(RefusedError):  # such as numbers that are written like 1,234
            single = _single(table, cells)  # A list of one item is that item.
            if all(_nesting(cells)) and (any(_nesting(single)) or single.count() < cells.count()):
                fields += [Field(name, cells, is_nested=True)] * (cells.dtype not in (pl.Object, pl.Binary))
            else:
                fields.append(Field(name, table.typed(table.single(cells))))
    if not fields:
        raise RefusedError(f"{file.path} has no column of numbers, dates or text.")
    if file.read.get("header") is False:  # by custom, a file without names ends with its truth
        fields[-1].rank = LIKELY
    return fields


def _single(table: Table, cells: pl.Series) -> pl.Series:
    with suppress(RefusedError):
        return table.typed(table.single(cells))
    return cells


def _nesting(cells: pl.Series) -> list[bool]:
    """Which cells are lists or maps."""
    if cells.dtype == pl.String and cells.count():
        return cells.drop_nulls().str.contains(_NESTED).unique().to_list()
    return [not is_flat(cells.dtype)]


def _with_paths(table: Table, column: str) -> Iterator[str]:
    yield column
    for path in table.paths(column)[:_MOST_PATHS]:
        with suppress(RefusedError):
            if table.find(path) == path and path not in table.columns:
                next(table.chunks([path], 1000))()
                yield path


def with_header_settled(file: DataFile) -> DataFile:
    """The first row is data if its numbers stand above numbers, and its words recur below it."""
    bare = file.reading(header=False)
    if bare.columns[:1] != ["column_1"]:
        return file
    frame, alike = next(bare.table.chunks(bare.columns, 2000))(), 0
    first = [cell or "" for cell in frame.row(0)]
    for cell, below in zip(first, frame.slice(1), strict=True):
        if _single(bare.table, below).dtype.is_numeric():
            if cell and not means_no_value(cell) and not is_number(cell.replace(",", ".").lstrip("0") or "0"):
                return file
            alike += bool(cell)
        elif cell in below:
            alike += 1
        elif below.n_unique() <= min(20, len(below) - 1):
            return file
    return bare if 2 * alike > len(first) and first != [str(at) for at in range(len(first))] else file
