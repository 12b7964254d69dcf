"""Medians and percentiles of a number that each row has: exact in memory, and rounded when memory is short."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from evalreport.common.arrays import Floats, Ints
from evalreport.core.batch import BUCKETS, Batch, concatenate
from evalreport.core.task import Model, Task
from evalreport.statistics.base import Statistic, Summable
from evalreport.statistics.bayesian_bootstrap import NoIntervalError, Resampler
from evalreport.statistics.counting import cells_of, count
from evalreport.statistics.sorting import ascending, ascending_order

_KEPT_BITS = 9
_DROPPED_BITS = 52 - _KEPT_BITS
ROUNDING = 2.0 ** -(_KEPT_BITS + 1)
"""The most that rounding changes a value, as a share of it. Whole numbers up to 1,024 stay as they are."""
_ROUNDED_ENTRIES = BUCKETS * 6144  # about twelve doublings of the value, in every bucket
_CUTS = 401
_LEAST_ROWS_BEYOND, _ENOUGH_ROWS_BEYOND = 3, 5


@dataclass(frozen=True)
class WeightedValues:
    """Numbers in no order, each with a weight above 0."""

    value: Floats
    weight: Floats | None
    bucket: Ints


@dataclass(frozen=True)
class RoundedValues:
    """The weight of each rounded value in each bucket."""

    keys: Ints
    """Distinct and ascending. The bucket takes the place of the value's dropped bits."""
    weight: Floats

    @staticmethod
    def of(values: WeightedValues) -> "RoundedValues":
        bits = np.ascontiguousarray(values.value, np.float64).view(np.int64)
        keys = (bits + (1 << _DROPPED_BITS - 1) >> _DROPPED_BITS << _DROPPED_BITS) | values.bucket
        if values.weight is None:
            distinct, rows = np.unique(keys, return_counts=True)
            return RoundedValues(distinct, rows.astype(float))
        distinct, places = np.unique(keys, return_inverse=True)
        return RoundedValues(distinct, np.bincount(places, values.weight).astype(float))

    def __add__(self, other: "RoundedValues") -> "RoundedValues":
        """Inserts the few new keys, since sorting them all again for each batch would take most of a run."""
        if len(other.keys) > len(self.keys):
            return other + self
        places = self.keys.searchsorted(other.keys)
        is_new = self.keys.take(places, mode="clip") != other.keys
        keys, weight = (
            np.insert(self.keys, places[is_new], other.keys[is_new]),
            np.insert(self.weight, places[is_new], 0),
        )
        weight[places + is_new.cumsum() - is_new] += other.weight
        return RoundedValues(keys, weight)

    def values(self) -> WeightedValues:
        return WeightedValues((self.keys & -BUCKETS).view(np.float64), self.weight, self.keys.astype(np.uint8))


@dataclass(frozen=True)
class OrderedValues(Summable):
    parts: tuple[WeightedValues, ...] | RoundedValues
    rows: int
    whole_weights: bool

    @property
    def is_rounded(self) -> bool:
        return isinstance(self.parts, RoundedValues)

    @property
    def note(self) -> str | None:
        return f"streamed, so the values were rounded by at most {ROUNDING:.1%}" if self.is_rounded else None

    @cached_property
    def _all(self) -> WeightedValues:
        return self.parts.values() if isinstance(self.parts, RoundedValues) else concatenate(self.parts)

    @cached_property
    def _sorted(self) -> tuple[Floats, Floats | None]:
        """The values, and the weight up to and including each."""
        if self._all.weight is None:
            return ascending(self._all.value.copy()), None
        order = ascending_order(self._all.value)
        return self._all.value[order], np.cumsum(self._all.weight[order])

    @property
    def _total(self) -> float:
        values, reached = self._sorted
        return len(values) if reached is None else float(reached[-1])

    def _above(self, weight: ArrayLike) -> Floats:
        """The first value by which more than this much weight is reached."""
        values, reached = self._sorted
        places = np.asarray(weight).astype(np.intp) if reached is None else reached.searchsorted(weight, "right")
        return np.asarray(values.take(places, mode="clip"))

    def quantile(self, share: float) -> float:
        """NumPy's default rule, with whole weights as repeats. NaN if there is no value, or one is not finite.

        Other weights count no rows, so they get the value at which the share is reached, as in scikit-learn.
        """
        if not self.rows or not np.isfinite(self._sorted[0][[0, -1]]).all():
            return np.nan
        if not self.whole_weights:
            return float(self._above(self._total * (share + np.array([-1e-12, 1e-12]))).mean())
        below, fraction = divmod((self._total - 1) * share, 1)
        low, high = self._above([below, below + 1])
        return float(low + (high - low) * fraction)

    def resampled(self, share: float, groups: float, resampler: Resampler) -> Floats:
        """Replicates of a quantile, from the weight between cuts that lie densest around it."""
        if (beyond := min(share, 1 - share) * min(self.rows, groups)) < _LEAST_ROWS_BEYOND:
            raise NoIntervalError(f"fewer than {_LEAST_ROWS_BEYOND} independent rows or groups lie beyond the value")
        error = np.sqrt(share * (1 - share) / self.rows)
        shares = share + error * np.sinh(np.linspace(-1, 1, _CUTS) * np.arcsinh(1 / error))
        cuts = np.unique(self._above(self._total * np.append(0, shares.clip(0, 1))))
        values = self._all
        table = count([values.bucket, cells_of(values.value, cuts) - 1], (BUCKETS, len(cuts)), values.weight)
        reached = resampler.sums(table.cumsum(1))
        replicates = cuts[(reached >= share * reached[:, -1:]).argmax(1)]
        if beyond < _ENOUGH_ROWS_BEYOND:  # the true value may well lie past the last row
            outward = (replicates - self.quantile(share)) * np.sign(share - 0.5)
            replicates += outward.clip(0) * np.sign(share - 0.5)
        if self.is_rounded:  # so that the interval allows for the rounding
            replicates *= 1 + ROUNDING * resampler.generator(table).uniform(-1, 1, len(replicates))
        return np.asarray(replicates)


@dataclass(frozen=True)
class Ordered(Statistic[OrderedValues]):
    values: Callable[[Batch, Model], ArrayLike]
    """One number for each row. NaN leaves the row out."""
    is_rounded: bool = False

    def tally(self, batch: Batch, model: Model, survey: None) -> OrderedValues:
        value, weight, bucket = np.asarray(self.values(batch, model), dtype=float), batch.weight, batch.bucket
        kept = ~np.isnan(value) if weight is None else ~np.isnan(value) & (weight > 0)
        if not kept.all():
            value, weight, bucket = value[kept], None if weight is None else weight[kept], bucket[kept]
        whole, found = weight is None or bool((weight == np.floor(weight)).all()), WeightedValues(value, weight, bucket)
        return OrderedValues(RoundedValues.of(found) if self.is_rounded else (found,), len(value), whole)

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 48 * min(rows, _ROUNDED_ENTRIES) if self.is_rounded else 48 * rows

    def bounded(self) -> "Ordered":
        return replace(self, is_rounded=True)
