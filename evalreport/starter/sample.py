"""A first look at a table that no config describes yet."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.config import forms, load_config
from evalreport.data.chunks.packed import UnpackingError, unpack
from evalreport.data.spelling import is_number, means_no_value
from evalreport.data.tables import Table, is_flat, open_table
from evalreport.data.tables.formats import format_of
from evalreport.data.tables.formats.delimited import Delimited
from evalreport.data.tables.formats.spreadsheet import Spreadsheet
from evalreport.guessing.families import Family
from evalreport.guessing.fields import Field

MAX_CELLS = 20_000_000
_NESTED = r"""(?s)^(\[\s*([-\d"'{\[\]].*)?|\{.*\}|\(\d+, ?\[.*)$"""
_MOST_PATHS = 200
_MOST_PACKED = 2000


@dataclass
class Sample:
    table: Table
    read: dict[str, Any]
    """The options that it took to read the file."""
    rows_seen: int | None = None
    """Set when that is not all of them."""
    fields: list[Field] = field(default_factory=list)
    packed: list[Family] = field(default_factory=list)
    lists: list[Field] = field(default_factory=list)
    doubtful: list[str] = field(default_factory=list)
    """Columns that can have no role, such as numbers written like 1,234."""

    def add(self, name: str, cells: pl.Series, has_keys: bool) -> None:
        is_nested = not is_flat(cells.dtype) or all(_nested_texts(cells) or [False])
        if is_nested:
            self._add_packed(name, cells)
        if has_keys:
            return
        try:
            single = self.table.single(cells)
            if is_flat(single.dtype) and not (is_nested and any(_nested_texts(single))):
                self.fields.append(Field(name, self.table.typed(single)))
                return
        except RefusedError:
            pass
        if is_nested:
            self.lists.append(Field(name, cells))
        else:
            self.doubtful.append(name)

    def _add_packed(self, name: str, cells: pl.Series) -> None:
        with suppress(UnpackingError):
            packed = unpack(cells)
            if 1 < len(packed.keys) <= _MOST_PACKED:
                members = {key: Field(f"{name}.{key}", pl.Series(packed.of(key))) for key in packed.keys}
                self.packed.append(Family(name, "", members, packed=True))


def _nested_texts(cells: pl.Series) -> list[bool]:
    """Which of the first cells are lists or maps written as text."""
    return cells.drop_nulls().head(1000).str.contains(_NESTED).to_list() if cells.dtype == pl.String else []


def take_sample(data: str, target: str | None, encoding: str | None) -> Sample:
    try:
        read: dict[str, Any] = {"encoding": forms.encoding(encoding) and encoding} if encoding else {}
    except ValueError as error:
        raise RefusedError(f"--encoding {error}.") from None
    if _starts_with_data(data, read):
        read["header"] = False
    table = _open(data, read, target)
    columns = [name for name in table.columns if name not in table.repeated]
    paths = {name: _paths(table, name) for name in columns}
    names = [name for column in columns for name in (column, *paths[column])]
    rows, sample = max(MAX_CELLS // len(names), 1000), Sample(table, read)
    is_large = table.estimated_rows() > rows
    frame = next(table.chunks(names, rows))() if is_large else table.read(names)
    sample.rows_seen = len(frame) if is_large else None
    for name, cells in zip(names, frame, strict=True):
        sample.add(name, cells, has_keys=any(other.startswith(f"{name}.") for other in paths[table.outermost(name)]))
    return sample


def _paths(table: Table, column: str) -> list[str]:
    """The keys inside a nested column that can be read as columns."""
    found = []
    with suppress(RefusedError):
        for path in table.paths(column)[:_MOST_PATHS]:
            with suppress(RefusedError):
                if table.find(path) == path and path not in table.columns:
                    next(table.chunks([path], 1000))()
                    found.append(path)
    return found


def _open(data: str, read: dict[str, Any], target: str | None) -> Table:
    config, problems = load_config(
        {"datasets": {"data": {"path": data, "read": read}}, "models": {"any": {"score": "any"}}}
    )
    if problems:
        raise RefusedError(*problems)
    wanted = [target] if forms.one_column(target) and target else []
    return open_table(config, (), path=[data], read=config.datasets["data"].read, wanted=wanted)


def _starts_with_data(data: str, read: dict[str, Any]) -> bool:
    """Whether most cells of the first row are like those below them, and none is a word above numbers."""
    if format_of(Path(data)) not in (None, Delimited, Spreadsheet):
        return False
    try:
        table = _open(data, {**read, "header": False}, None)
        frame = next(table.chunks(table.columns, 2000))()
    except RefusedError:
        return False
    first = [cell or "" for cell in frame.row(0)]
    if table.columns[0] != "column_1" or first == [str(at) for at in range(len(first))]:
        return False
    alike = 0
    for cell, below in zip(first, frame.slice(1), strict=True):
        if table.typed(below).dtype.is_numeric():
            if cell and not means_no_value(cell) and not is_number(cell.replace(",", ".").lstrip("0") or "0"):
                return False
            alike += bool(cell)
        else:
            alike += bool((below == cell).any())
    return 2 * alike > len(first) and all(
        cell in below
        or below.n_unique() > 20
        or below.n_unique() == len(below)
        or table.typed(below).dtype.is_numeric()
        for cell, below in zip(first, frame.slice(1), strict=True)
    )
