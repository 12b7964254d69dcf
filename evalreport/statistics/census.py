"""Counts the rows, weights, classes and groups of a scope. They are the same for every model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evalreport.common.arrays import Bools, Floats, Hashes
from evalreport.common.threads import cached_property
from evalreport.core.batch import Batch
from evalreport.core.task import Model
from evalreport.statistics.base import Sets, SetStatistic, Summable
from evalreport.statistics.sorting import distinct

_KEPT_HASHES = 256
_FEW_BUCKETS = 128  # up to this many, the filled buckets are nearly as many as the groups
_LEAST_FREEDOM_OF_GROUPS = 4  # below this, Kish's number is cautious enough in simulation


@dataclass(frozen=True)
class Population(Summable):
    rows: int
    counted_rows: int
    """Those with a weight above 0."""
    class_rows: Floats
    class_weight: Floats
    bucket_weight: Floats
    squared_weight: float
    whole_weights: bool
    lowest_groups: Hashes | None
    """The lowest distinct group hashes, from which the number of groups follows."""
    class_buckets: Bools | None = None
    """Classes by buckets: where each class has rows. It is kept only when rows come in groups."""

    not_summed = ("lowest_groups",)

    @staticmethod
    def empty(classes: int) -> "Population":
        return Population(0, 0, np.zeros(classes), np.zeros(classes), np.zeros(1), 0, True, None)

    def __add__(self, other: "Population") -> "Population":
        groups = None
        if self.lowest_groups is not None and other.lowest_groups is not None:
            groups = np.union1d(self.lowest_groups, other.lowest_groups)[:_KEPT_HASHES]
        return replace(super().__add__(other), lowest_groups=groups)

    def part(self, rows: int, bucket_weight: Floats) -> "Population":
        """Estimates the population of some of its rows, from how many they are and their weight in each bucket."""
        share, groups = float(bucket_weight.sum()) / self.weight, self.lowest_groups
        if groups is not None and len(bucket_weight) > 1 and (filled := np.count_nonzero(bucket_weight)) < _FEW_BUCKETS:
            groups = groups[:filled]
        squares, none = self.squared_weight * share**2 * self.counted_rows / rows, np.zeros(0)
        return Population(rows, rows, none, none, bucket_weight, squares, self.whole_weights, groups)

    @cached_property
    def weight(self) -> float:
        return float(self.bucket_weight.sum())

    @property
    def groups(self) -> float:
        """Independent units: exact up to 255 groups, and within about 6% beyond."""
        if self.lowest_groups is None:
            return self.counted_rows
        if len(self.lowest_groups) < _KEPT_HASHES:
            return len(self.lowest_groups)
        return min(self.counted_rows, (_KEPT_HASHES - 1) * 2.0**64 / float(self.lowest_groups[-1]))

    @property
    def freedom(self) -> float:
        """The effective number of buckets, less one.

        It is Kish's for single rows. A group's rows err together, so the few largest groups hold most of the variance,
        and a higher power of the shares counts just those.
        """
        shares = self.bucket_weight / self.weight
        freedom = max(1.0, float(1 / np.square(shares).sum()) - 1)
        if self.lowest_groups is None:
            return freedom
        return min(freedom, max(float((shares**4).sum() ** (-1 / 3)) - 1, _LEAST_FREEDOM_OF_GROUPS))

    @cached_property
    def pseudo_row_weight(self) -> float:
        """What one unseen row would weigh. Unseen errors come in clumps when rows come in groups."""
        return float(self.squared_weight / self.weight * np.sqrt(self.counted_rows / self.groups))


@dataclass(frozen=True)
class Census(SetStatistic[Population]):
    def tally_sets(self, batch: Batch, model: Model, sets: Sets, surveys: Sequence[None]) -> list[Population]:
        weight, classes, nothing = batch.weight, len(batch.task.classes), [None] * sets.count
        counted = slice(None) if weight is None else weight > 0
        kept = sets if weight is None else sets.take(counted)
        class_rows = _by_class(batch, kept, counted, None)
        class_weight = class_rows if weight is None else _by_class(batch, sets, slice(None), weight)
        groups: Any = nothing
        class_buckets: Any = nothing
        if batch.group_hash is not None:
            hashes = batch.group_hash[counted]
            groups = map(_lowest_distinct, [hashes] if sets.count == 1 else (hashes[rows] for rows in kept.members))
            if class_rows.shape[1] and batch.buckets > 1:
                class_buckets = np.zeros((sets.count, classes, batch.buckets), dtype=bool)
                row, its_class = _memberships(batch, counted)
                class_buckets[kept.codes[row], its_class, batch.bucket[counted][row]] = True
        squares = sets.rows if weight is None else sets.table([], (), np.square(weight))
        fractions = np.zeros(sets.count) if weight is None else sets.table([], (), weight - np.floor(weight))
        bucket_weight = sets.table([batch.bucket], (batch.buckets,), weight)
        rows = sets.rows.tolist(), kept.rows.tolist(), class_rows, class_weight
        weights = bucket_weight, squares.tolist(), (fractions == 0).tolist()
        return list(map(Population, *rows, *weights, groups, class_buckets))


def _marks(batch: Batch) -> Any:
    """Units by classes: whether each has the class. A truth of a kind's own type may offer this as `has_class`."""
    marks = getattr(batch.target, "has_class", batch.target)
    return marks if isinstance(marks, np.ndarray) and marks.ndim == 2 and marks.dtype == bool else None


def _memberships(batch: Batch, counted: Any) -> tuple[Any, ...]:
    """Rows, and the class of each. A row with several labels comes once for each."""
    return np.nonzero(_marks(batch)[counted]) if batch.truth is None else (slice(None), batch.truth[counted])


def _by_class(batch: Batch, sets: Sets, rows: Any, weight: Floats | None) -> Floats:
    """Sets by classes: the weight of some rows."""
    if batch.truth is not None:
        return sets.table([batch.truth[rows]], (len(batch.task.classes),), weight)
    if not batch.task.classes or (marks := _marks(batch)) is None:
        return np.zeros((sets.count, 0))
    return np.column_stack([sets.table([has[rows].view(np.uint8)], (2,), weight)[:, 1] for has in marks.T])


def _lowest_distinct(hashes: Hashes) -> Hashes:
    return distinct(np.sort(hashes))[:_KEPT_HASHES].copy()
