"""Conditions on one column, and the bins from which they are chosen."""

import math
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl

from evalreport import Floats

_NUMBER_BINS = 10
_MOST_CATEGORIES = 40
_EPOCH = date(1970, 1, 1)
Codes = np.ndarray[Any, np.dtype[np.intp]]
Mask = np.ndarray[Any, np.dtype[np.bool_]]


@dataclass(frozen=True)
class Range:
    """From `low` up to but not including `high`. Dates count in days."""

    column: str
    low: float
    high: float
    dates: bool = False
    only: float | None = None
    """The one value that lies in it, in a column with few."""

    def holds(self, cells: pl.Series) -> Mask:
        values = _days(cells) if self.dates else _numbers(cells)
        return np.asarray(values == self.only if self.only is not None else (values >= self.low) & (values < self.high))

    def __str__(self) -> str:
        if self.only is not None:
            return f"{self.column} = {self._written(self.only)}"
        if math.isinf(self.low):
            return f"{self.column} < {self._written(self.high)}"
        if math.isinf(self.high):
            return f"{self.column} >= {self._written(self.low)}"
        return f"{self._written(self.low)} <= {self.column} < {self._written(self.high)}"

    def _written(self, value: float) -> str:
        return str(_EPOCH + timedelta(days=value)) if self.dates else np.format_float_positional(value + 0.0, trim="-")


@dataclass(frozen=True)
class Category:
    column: str
    value: str | None
    """None for an empty cell."""

    def holds(self, cells: pl.Series) -> Mask:
        return _texts(cells).eq_missing(self.value).to_numpy()

    def __str__(self) -> str:
        return f"{self.column} is missing" if self.value is None else f"{self.column} = {self.value[:60]}"


Condition = Range | Category


@dataclass(frozen=True)
class Binned:
    """A column of the searched rows. Each condition is a set of its bins."""

    codes: Codes
    conditions: list[Condition]
    members: Floats
    """Conditions by bins, 1 where the bin belongs to the condition."""
    values: Floats | None = None
    """Set for an ordered column with more values than bins, whose edges are worth refining."""

    @staticmethod
    def of(cells: pl.Series, least_rows: int) -> "Binned | None":
        """None for a column that cannot divide the rows, such as an id or a constant."""
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
            return None
        known = _texts(cells).is_not_null().to_numpy()
        if cells.dtype.is_numeric():
            found = _ordered(cells.name, _numbers(cells), dates=False)
        elif known.any() and _starts_like_a_date(cells) and not np.isnan((days := _days(cells))[known]).any():
            found = _ordered(cells.name, days, dates=True)
        else:
            found = _categories(cells, least_rows)
        return found if found.conditions and np.ptp(found.codes) else None


def _ordered(column: str, values: Floats, dates: bool) -> Binned:
    finite = np.sort(values[np.isfinite(values)])
    distinct = np.unique(finite)
    few = len(distinct) <= _NUMBER_BINS
    edges = distinct[1:] if few else round_edges(finite, np.arange(1, _NUMBER_BINS) / _NUMBER_BINS, dates)
    bounds = [-math.inf, *edges.tolist(), math.inf]
    bins = len(edges) + 1
    spans = [(first, last) for first in range(bins) for last in range(first + 1, bins + 1) if last - first < bins]
    conditions: list[Condition] = [
        Range(column, bounds[first], bounds[last], dates, float(distinct[first]) if few and last == first + 1 else None)
        for first, last in spans
    ]
    members = [[first <= one < last for one in range(bins + 1)] for first, last in [*spans, (bins, bins + 1)]]
    codes = np.where(np.isnan(values), bins, np.searchsorted(edges, values, "right"))
    return Binned(codes, [*conditions, Category(column, None)], np.array(members, float), None if few else values)


def _categories(cells: pl.Series, least_rows: int) -> Binned:
    texts = _texts(cells).alias("value")
    counts = texts.value_counts().sort("count", "value", descending=[True, False]).filter(pl.col("count") >= least_rows)
    common = counts["value"].head(_MOST_CATEGORIES)
    places = np.arange(len(common))
    codes = (
        texts.replace_strict(common, places, default=len(common)).to_numpy() if len(common) else np.zeros(len(cells))
    )
    conditions: list[Condition] = [Category(cells.name, value) for value in common]
    return Binned(codes.astype(np.intp), conditions, np.eye(len(common), len(common) + 1))


def round_edges(ordered: Floats, shares: Floats, whole: bool) -> Floats:
    """Edges at these shares of the sorted values, each the shortest number that cuts in about the same place."""
    slack = 0.25 * np.diff(shares, prepend=0).min()
    lows, highs = (
        ordered[((shares + side) * len(ordered)).astype(int).clip(0, len(ordered) - 1)] for side in (-slack, slack)
    )
    edges = np.unique([_shortest(low, high, whole) for low, high in zip(lows.tolist(), highs.tolist(), strict=True)])
    # A heap on the lowest value, such as the zeros of an amount, needs an edge above it.
    if edges[0] <= ordered[0] and len(above := ordered[ordered > ordered[0]]):
        edges = np.unique([_shortest(np.nextafter(ordered[0], np.inf), above[0], whole), *edges])
    return np.asarray(edges[(edges > ordered[0]) & (edges <= ordered[-1])])


def _shortest(low: float, high: float, whole: bool) -> float:
    """The number between these with the fewest digits."""
    if whole or low == high:
        return high
    if low <= 0 <= high:
        return 0.0
    most = -math.ceil(math.log10(max(abs(low), abs(high))))
    rounded = (round(number, digits) for digits in range(most, most + 17) for number in (high, low / 2 + high / 2))
    return next((float(number) for number in rounded if low <= number <= high), high)


def _numbers(cells: pl.Series) -> Floats:
    if cells.dtype == pl.Float32:  # as it was written, so that 0.1 is 0.1 in any format
        cells = cells.cast(pl.String)
    return cells.cast(pl.Float64, strict=False).to_numpy()


def _texts(cells: pl.Series) -> pl.Series:
    cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
    return cells.cast(pl.String).str.strip_chars().replace("", None)


def _starts_like_a_date(cells: pl.Series) -> bool:
    return bool(_texts(cells).drop_nulls().head(1).str.contains(r"^\d{4}-\d\d-\d\d").all())


def _days(cells: pl.Series) -> Floats:
    return _texts(cells).str.head(10).str.to_date("%Y-%m-%d", strict=False).cast(pl.Float64).to_numpy()
