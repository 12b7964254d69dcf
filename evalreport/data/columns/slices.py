"""Divides rows by their columns: into slices by value, bin or date, and into training and test rows."""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import polars as pl

from evalreport.common.arrays import Bools, as_precise
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import listed
from evalreport.core.task import Slicing
from evalreport.data.chunks.chunk import Chunk, Column, Labels
from evalreport.data.chunks.factors import Factor, TooManyValuesError, cross, factorize
from evalreport.data.spelling import means_no_value, missing_labels, natural_order, unified, variants
from evalreport.data.tables import dates

MAX_SLICE_VALUES = 1_000
MAX_CROSSED_SLICES = 10_000
MISSING = "(missing)"
_MAX_DAYS = 100_000
Cell = tuple[str | None, ...]
"""What a row holds in each column of a cross."""


@dataclass(frozen=True)
class Axis:
    column: Column
    bins: Sequence[float] | None
    every: str | None
    order: str | None
    """The order of day, month and year, if the config gives it."""
    where: str = field(compare=False)

    def factor(self, chunk: Chunk) -> Labels:
        try:
            if self.bins:
                return self._binned(chunk, self.bins)
            return self._days(chunk) if self.every else chunk.labels(self.column, MAX_SLICE_VALUES)
        except TooManyValuesError:
            raise self._too_many() from None

    def names(self, found: Mapping[str | None, int]) -> dict[str | None, str | None]:
        """The slice of each value that `factor` gave, in order and with the missing one last. `found` counts rows."""
        missing = missing_labels(found)
        values = {value: rows for value, rows in found.items() if value is not None and value not in missing}
        if self.bins:
            names = {name: name for name in _bin_names(self.bins)}
        else:
            names = self._periods(values, self.every) if self.every else _spelled_alike(values)
            names = dict(sorted(names.items(), key=lambda item: natural_order(item[1])))
        if len(set(names.values())) > MAX_SLICE_VALUES:
            raise self._too_many()
        return dict([*names.items(), *((value, None) for value in missing)])

    def _binned(self, chunk: Chunk, edges: Sequence[float]) -> Labels:
        values = chunk.numbers(self.column)
        codes = np.zeros(len(values), np.min_scalar_type(len(edges) + 1))
        for edge in edges:
            codes += values >= as_precise(edge, chunk.precision(self.column))
        codes[np.isnan(values)] = len(edges) + 1
        return Factor([*_bin_names(edges), None], codes)

    def _days(self, chunk: Chunk) -> Labels:
        series = chunk.series(self.column)
        days = factorize(dates.days(series), _MAX_DAYS)
        days = days.map(lambda text: None if not text or means_no_value(text) or text == "NaT" else text.strip())
        whole_months = self.every == "month"
        if wrong := frozenset(t for t in days.counts if t is not None and not dates.readings(t, whole_months)):
            row = int(days.among(wrong).argmax())
            raise RefusedError(
                f"{chunk.locate(self.column, row)}: '{series[row]}' in column '{self.column.name}' is not a "
                "date. Write it like 2026-12-25, or leave the cell empty."
            )
        return days

    def date_order(self, texts: Collection[str]) -> str:
        """The order of day, month and year in the days that `factor` gave."""
        subject = f"{self.where}: the dates in column '{self.column.name}'"
        return dates.settle_order(texts, self.order, subject, self.every or "day")

    def _periods(self, texts: Collection[str], every: str) -> dict[str, str]:
        order = self.date_order(texts)
        return {text: dates.period(dates.readings(text, every == "month")[order], every) for text in texts}

    def _too_many(self) -> RefusedError:
        fix = "Use a longer period" if self.every else "Group them with `bins` or `every`"
        return RefusedError(
            f"{self.where}: column '{self.column.name}' makes more than {MAX_SLICE_VALUES:,} slices, "
            f"which is the limit. {fix}, or slice by another column."
        )


def _spelled_alike(rows: Mapping[str, int]) -> dict[str, str]:
    plain = dates.plain_times(pl.Series(list(rows), dtype=pl.String))
    names = {value: unified(name) if unified(name) in rows else name for value, name in zip(rows, plain, strict=True)}
    return names | {value: group[0] for group in variants(rows) for value in group}


def _along(place: int, found: Mapping[Cell, int]) -> Counter[str | None]:
    """The rows of each value in one column of a cross."""
    rows = Counter[str | None]()
    for cell, count in found.items():
        rows[cell[place]] += count
    return rows


def _bin_names(edges: Sequence[float]) -> list[str]:
    bounds = ["-inf", *(np.format_float_positional(float(edge), trim="-") for edge in edges), "inf"]
    return [f"{'(' if low == '-inf' else '['}{low}, {high})" for low, high in pairwise(bounds)]


@dataclass(frozen=True)
class Slicer:
    """One entry of a dataset's `slices`."""

    axes: tuple[Axis, ...]
    variant: int = field(default=0, compare=False)
    """How many earlier entries divide the same columns in another way."""

    @property
    def columns(self) -> list[Column]:
        return [axis.column for axis in self.axes]

    def factor(self, chunk: Chunk) -> Factor[Cell]:
        return chunk.once(self, lambda: cross([axis.factor(chunk) for axis in self.axes]))

    def check_size(self, found: Mapping[Cell, int]) -> None:
        """Refuse as soon as some of the rows show too many values."""
        for place, axis in enumerate(self.axes):
            if not axis.every:
                axis.names(_along(place, found))

    def finish(self, found: Mapping[Cell, int]) -> tuple[Slicing, dict[Cell, int]]:
        """The slices that the rows have, and the slice of each cell."""
        names = [axis.names(_along(place, found)) for place, axis in enumerate(self.axes)]
        ranks = [{name: rank for rank, name in enumerate(of_axis.values())} for of_axis in names]
        named = {cell: tuple(names[place][value] for place, value in enumerate(cell)) for cell in found}
        slices = sorted(set(named.values()), key=lambda cell: [ranks[i][name] for i, name in enumerate(cell)])
        columns = [column.called for column in self.columns]
        if len(slices) > MAX_CROSSED_SLICES:
            raise RefusedError(
                f"{self.axes[0].where}: crossing {listed(columns)} makes {len(slices):,} slices, and the "
                f"limit is {MAX_CROSSED_SLICES:,}. Cross fewer columns, or group their values."
            )
        codes = {cell: code for code, cell in enumerate(slices)}
        return slicing(columns, slices, self.variant), {cell: codes[name] for cell, name in named.items()}


@dataclass(frozen=True)
class Window:
    """The newest periods of a dataset, when `time.last` keeps only those."""

    axis: Axis
    days: frozenset[str | None]
    """The days of those periods, as the column writes them."""

    def holds(self, chunk: Chunk) -> Bools:
        return self.axis.factor(chunk).among(self.days)


def rows_of_part(chunk: Chunk, column: Column, part: str) -> Bools:
    """The rows that the split column marks as `train`, or as `test`."""
    fix = "Every row needs 'train' or 'test' there; leave out other rows with `filter`."
    try:
        parts = chunk.labels(column).map(lambda label: (label or "").lower())
    except TooManyValuesError:
        raise RefusedError(f"{chunk.locate(column, 0)}: '{column.name}' is no split column. {fix}") from None
    if others := frozenset(parts.counts) - {"train", "test"}:
        row = int(parts.among(others).argmax())
        value = chunk.series(column)[row]
        said = "is empty" if value is None else f"says '{value}'"
        raise RefusedError(f"{chunk.locate(column, row)}: the split column '{column.name}' {said}. {fix}")
    return parts.among(frozenset([part]))


def slicing(columns: Sequence[str], slices: Sequence[Cell], variant: int = 0) -> Slicing:
    pairs = [list(zip(columns, cell, strict=True)) for cell in slices]
    keys = [[(column, value and unified(value)) for column, value in pair] for pair in pairs]
    return Slicing(
        name=", ".join(columns),
        labels=tuple(", ".join(f"{column}={value or MISSING}" for column, value in pair) for pair in pairs),
        keys=tuple(json.dumps(key, ensure_ascii=False, separators=(",", ":")) + "'" * variant for key in keys),
    )
