"""Finds the segments whose rows have the highest losses. It only proposes: other rows decide what is real."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from evalreport import Floats, Ints

Mask = np.ndarray[Any, np.dtype[np.bool_]]
_MOST_SEGMENTS = 5
_MOST_PAIRED_COLUMNS = 24
_MOST_CATEGORIES = 40
_NUMBER_BINS, _FINE_STEPS = 10, 100
_KEPT_SHARE_OF_LOSSES = 0.99
# A score is a squared z. Each choice that the search makes is charged a penalty, as in Schwarz's criterion.
_PRICE_OF_AN_EDGE = 4.0
_EPOCH = date(1970, 1, 1)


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
Segment = tuple[Condition, ...]


@dataclass(frozen=True)
class Binned:
    """A column of the searched rows. Each condition is a set of its bins."""

    codes: Ints
    conditions: list[Condition]
    members: Floats
    """Conditions by bins, 1 where the bin belongs to the condition."""
    values: Floats | None = None
    """Set for an ordered column with more values than bins, whose edges are worth refining."""


def _binned(cells: pl.Series, least_rows: int) -> Binned | None:
    """None for a column that cannot divide the rows, such as an id or a constant."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
        return None
    if cells.dtype.is_numeric():
        found = _ordered(cells.name, _numbers(cells), dates=False)
    elif _holds_dates(_texts(cells).drop_nulls()):
        found = _ordered(cells.name, _days(cells), dates=True)
    else:
        found = _categories(cells, least_rows)
    return found if found.conditions and np.ptp(found.codes) else None


def _ordered(column: str, values: Floats, dates: bool) -> Binned:
    finite = np.sort(values[np.isfinite(values)])
    distinct = np.unique(finite)
    few = len(distinct) <= _NUMBER_BINS
    edges = distinct[1:] if few else _round_edges(finite, np.arange(1, _NUMBER_BINS) / _NUMBER_BINS, dates)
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
    codes = texts.replace_strict(common, np.arange(len(common)), default=len(common)) if len(common) else [0]
    conditions: list[Condition] = [Category(cells.name, value) for value in common]
    return Binned(np.asarray(codes, np.intp), conditions, np.eye(len(common), len(common) + 1))


def _round_edges(ordered: Floats, shares: Floats, whole: bool) -> Floats:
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


def _holds_dates(texts: pl.Series) -> bool:
    return bool(texts.head(1).str.contains(r"^\d{4}-\d\d-\d\d").any()) and not np.isnan(_days(texts)).any()


def _days(cells: pl.Series) -> Floats:
    return _texts(cells).str.head(10).str.to_date("%Y-%m-%d", strict=False).cast(pl.Float64).to_numpy()


def inside(segment: Segment, columns: pl.DataFrame) -> Mask:
    return np.asarray(np.logical_and.reduce([one.holds(columns.get_column(one.column)) for one in segment]))


class _Scorer:
    """Scores segments of the rows that are still searched. The others, and those without a loss, must weigh 0."""

    def __init__(self, losses: Floats, weight: Floats, searched: Mask, least_rows: int) -> None:
        losses = np.where(weight > 0, losses, 0)
        excess = weight * (losses - weight @ losses / weight.sum())
        self.sums, self.least_rows = np.array([searched, weight, excess, weight**2, excess**2]), least_rows

    def score(self, sums: Floats) -> Floats:
        """For sums over candidate segments, how clearly each is worse than the other rows."""
        rows, weight, excess, squared_weight, squared_excess = sums
        all_rows, all_weight, _, all_squared_weight, all_squared_excess = self.sums.sum(1)
        usual = squared_weight * all_squared_excess / all_squared_weight
        # Half its own spread keeps a few wild rows from making a segment.
        variance = np.maximum(usual, (usual + squared_excess) / 2) * (1 - weight / all_weight)
        z = np.where(variance > 0, excess / np.sqrt(variance), 0)
        fits = (rows >= self.least_rows) & (all_rows - rows >= self.least_rows)
        return np.where(fits, z * np.abs(z), -np.inf)

    def by_code(self, codes: Ints, size: int) -> Floats:
        return np.array([np.bincount(codes, one, size) for one in self.sums])


class Search:
    """Bins some columns once, for the losses of several models."""

    def __init__(self, frame: pl.DataFrame, names: Sequence[str], weight: Floats, depth: int, least_rows: int) -> None:
        self._columns, self._weight, self._depth, self._least_rows = frame, weight, depth, least_rows
        self._binned = list(filter(None, (_binned(frame.get_column(name), least_rows) for name in names)))

    def segments(self, losses: Floats) -> Iterator[Segment]:
        """The worst segment, then the worst among the rows outside it, and so on. So none repeats an earlier one."""
        if len(above_least := losses[losses > np.nanmin(losses, initial=np.inf)]):
            losses = np.minimum(losses, np.quantile(above_least, _KEPT_SHARE_OF_LOSSES))
        searched = np.ones(len(losses), bool)
        for found in range(_MOST_SEGMENTS if self._binned else 0):
            if not (weight := np.where(searched & np.isfinite(losses), self._weight, 0)).any():
                return
            scorer = _Scorer(losses, weight, searched, self._least_rows)
            score, parts = _best(scorer, self._binned, self._depth)
            if not np.isfinite(score) or (found and score <= 0):
                return
            segment = tuple(condition for _, condition in parts)
            for place, (column, _) in enumerate(parts):
                segment = _refined(segment, place, column, self._columns, scorer)
            yield segment
            searched = searched & ~inside(segment, self._columns)


def _edges(condition: Condition) -> int:
    ranged = isinstance(condition, Range) and condition.only is None
    return 1 + (ranged and math.isfinite(condition.high - condition.low))  # type: ignore[union-attr]


def _best(scorer: _Scorer, binned: Sequence[Binned], depth: int) -> tuple[float, list[tuple[Binned, Condition]]]:
    price_of_a_column = 2 * math.log(len(binned))
    prices = [price_of_a_column + _PRICE_OF_AN_EDGE * np.array([*map(_edges, one.conditions)]) for one in binned]
    candidates = []
    for one, price in zip(binned, prices, strict=True):
        scores = scorer.score(scorer.by_code(one.codes, one.members.shape[1]) @ one.members.T) - price
        candidates.append((float(scores.max()), [(one, one.conditions[scores.argmax()])]))
    promising = sorted(np.argsort([-score for score, _ in candidates], kind="stable")[:_MOST_PAIRED_COLUMNS])
    for at_first, at_second in combinations(promising, 2) if depth > 1 else ():
        first, second = binned[at_first], binned[at_second]
        shape = first.members.shape[1], second.members.shape[1]
        cells = scorer.by_code(first.codes * shape[1] + second.codes, math.prod(shape)).reshape(-1, *shape)
        scores = scorer.score(first.members @ cells @ second.members.T) - prices[at_first][:, None] - prices[at_second]
        row, column = divmod(int(scores.argmax()), scores.shape[1])
        candidates.append((float(scores.max()), [(first, first.conditions[row]), (second, second.conditions[column])]))
    return max(candidates, key=lambda candidate: round(candidate[0], 6))


def _refined(segment: Segment, place: int, column: Binned, columns: pl.DataFrame, scorer: _Scorer) -> Segment:
    """Moves one condition's edges to the best of many, since a real edge is seldom at a decile."""
    condition, values = segment[place], column.values
    if values is None or not isinstance(condition, Range):
        return segment
    others = segment[:place] + segment[place + 1 :]
    rows = ~np.isnan(values) & (inside(others, columns) if others else True)
    fine = _round_edges(np.sort(values[np.isfinite(values)]), np.arange(1, _FINE_STEPS) / _FINE_STEPS, condition.dates)
    bounds = np.unique([-np.inf, condition.low, *fine, condition.high, np.inf])
    codes = np.where(rows, np.searchsorted(bounds[1:-1], values, "right") + 1, len(bounds))
    below = scorer.by_code(codes, len(bounds) + 1)[:, :-1].cumsum(1)
    scores = scorer.score(below[:, None, :] - below[:, :, None])
    # Among edges that fit about equally well, a short number reads best.
    digits = np.array([len(f"{abs(bound):.15g}".replace(".", "").strip("0")) for bound in bounds])
    prices = np.where(np.isfinite(bounds), _PRICE_OF_AN_EDGE + (0 if condition.dates else digits), 0)
    scores -= prices[:, None] + prices
    scores[0, -1] = -np.inf
    low, high = divmod(int(scores.round(6).argmax()), len(bounds))
    return *others[:place], replace(condition, low=float(bounds[low]), high=float(bounds[high])), *others[place:]
