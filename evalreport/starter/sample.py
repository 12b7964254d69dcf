"""A first look at a table that no config describes yet."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from evalreport.config import load_config
from evalreport.data.chunks.chunk import MAX_CLASSES
from evalreport.data.spelling import canonical, is_number, means_no_value, missing_labels, natural_order, unified
from evalreport.data.tables import Table, is_flat, open_table
from evalreport.data.tables.formats import format_of
from evalreport.data.tables.formats.delimited import Delimited
from evalreport.data.tables.formats.spreadsheet import Spreadsheet
from evalreport.errors import RefusedError

MAX_CELLS = 20_000_000


def words_of(name: str) -> tuple[str, ...]:
    """`y_true`, `yTrue` and `Y True` all have the words y and true."""
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


class Column:
    def __init__(self, name: str, values: pl.Series) -> None:
        self.name, self.words, self.values = name, words_of(name), values.alias("cell")

    @cached_property
    def numbers(self) -> pl.Series | None:
        return self.values.cast(pl.Float64).fill_nan(None) if self.values.dtype.is_numeric() else None

    @cached_property
    def distinct(self) -> int:
        return self.values.drop_nulls().n_unique()

    @cached_property
    def is_fractional(self) -> bool:
        return self.numbers is not None and bool((self.numbers % 1 != 0).any())

    @cached_property
    def is_share(self) -> bool:
        return self.numbers is not None and self.distinct > 0 and bool(self.numbers.is_between(0, 1).all())

    @cached_property
    def labels(self) -> pl.Series | None:
        """Each row's label, or None if the values cannot be classes."""
        too_many = self.distinct > MAX_CLASSES or 20 <= len(self.values) < self.distinct / 0.95
        if too_many or not self.distinct or self.values.dtype.is_temporal() or self.is_fractional:
            return None
        text = self.values.cast(pl.String)
        spelling = {value: canonical(value) or None for value in text.drop_nulls().unique()}
        absent = missing_labels(spelling.values())
        names = {value: None if label in absent else label for value, label in spelling.items()}
        return text.replace_strict(names, default=None, return_dtype=pl.String)

    @cached_property
    def classes(self) -> list[str]:
        return [] if self.labels is None else sorted(self.labels.drop_nulls().unique(), key=natural_order)

    @cached_property
    def keys(self) -> pl.Series:
        """The labels in a form to compare between columns."""
        keys = {label: unified(label).casefold() for label in self.classes}
        assert self.labels is not None
        return self.labels.replace_strict(keys, default=None, return_dtype=pl.String)

    @property
    def gaps(self) -> bool:
        known = self.numbers if self.numbers is not None else self.labels
        return known is not None and known.has_nulls()


@dataclass(frozen=True)
class Sample:
    table: Table
    columns: list[Column]
    read: dict[str, Any]
    """The options that it took to read the file."""
    partial: bool


def take_sample(data: str, target: str | None, encoding: str | None) -> Sample:
    read: dict[str, Any] = {"encoding": encoding} if encoding else {}
    if _starts_with_data(data, read):
        read["header"] = False
    table = _open(data, read, target)
    rows = max(MAX_CELLS // len(table.columns), 1000)
    names = [name for name in table.columns if name not in table.repeated]
    frame = next(table.chunks(names, rows))() if table.estimated_rows() > rows else table.read(names)
    columns = []
    for name, values in zip(names, frame, strict=True):
        # A column of doubtful numbers, such as 1,234, gets no role, and the draft says so.
        with suppress(RefusedError):
            if is_flat(values.dtype):
                columns.append(Column(name, table.typed(values)))
    return Sample(table, columns, read, table.estimated_rows() > rows)


def _open(data: str, read: dict[str, Any], target: str | None) -> Table:
    config, problems = load_config(
        {"datasets": {"data": {"path": data, "read": read}}, "models": {"any": {"score": "any"}}}
    )
    if problems:
        raise RefusedError(*problems)
    options = config.datasets["data"].read
    try:
        return open_table(config, ("datasets", "data"), path=[data], read=options, wanted=[target] if target else [])
    except RefusedError as refusal:
        raise RefusedError(*(problem.removeprefix("datasets.data.path: ") for problem in refusal.problems)) from None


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
