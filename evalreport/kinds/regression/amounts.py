"""One model's true and predicted amounts: row by row, and as digests of a bounded size."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evalreport import Floats, Ints, Model, Task
from evalreport.core.batch import Batch, take
from evalreport.statistics.base import Sets, Statistic, Summable
from evalreport.statistics.counting import BLOCK
from evalreport.statistics.sorting import ascending, ascending_order

POINTS = 16_384
_KEPT_AT_EACH_END = 1024


@dataclass(frozen=True)
class Amounts:
    truth: Floats
    predicted: Floats
    quantiles: Mapping[float, Floats]
    """By level."""
    weight: Floats | None
    bucket: Ints
    buckets: int

    @staticmethod
    def of(batch: Batch, model: Model) -> "Amounts":
        given = batch.predictions[model.name]
        quantiles = dict(zip(model.levels, given.quantiles, strict=True))
        return Amounts(batch.target, given.values, quantiles, batch.weight, batch.bucket, batch.buckets)

    def weighted(self, values: Any) -> Any:
        return values if self.weight is None else values * self.weight

    def blocks(self, sets: Sets) -> Iterator[tuple["Amounts", Sets]]:
        """The rows in parts that stay in the processor's cache, without those of weight 0. A part may be empty."""
        step = max(2 * BLOCK, 128 * sets.count)
        for start in range(0, len(self.bucket), step):
            rows: slice | Ints = slice(start, start + step)
            if self.weight is not None and not self.weight[rows].all():
                rows = start + np.flatnonzero(self.weight[rows])
            yield take(self, rows), sets.take(rows)


def absolute_errors(batch: Batch, model: Model) -> Floats:
    errors: Floats = abs(batch.predictions[model.name].values - batch.target)
    return errors


@dataclass(frozen=True)
class Digest:
    """A column as weighted points. Beyond `POINTS` distinct values, neighbours away from the ends merge."""

    values: Floats
    """Distinct and rising."""
    weights: Floats

    @staticmethod
    def of(values: Floats, weights: Floats | None) -> "Digest":
        if weights is None:
            values = ascending(values.copy())
        else:
            order = np.flatnonzero(weights)
            order = order[ascending_order(values[order])]
            values, weights = values[order], weights[order]
        if not len(values):
            return Digest(values, values)
        is_new = values[1:] != values[:-1]
        if np.count_nonzero(is_new) < POINTS:
            starts = np.append(0, np.flatnonzero(is_new) + 1)
        else:
            inner = np.arange(POINTS) * len(values) // POINTS
            if weights is not None:
                inner = np.cumsum(weights).searchsorted(np.arange(POINTS) / POINTS * weights.sum())
            cuts = np.concatenate([values[:_KEPT_AT_EACH_END], values[inner], values[-_KEPT_AT_EACH_END:]])
            first, after = values.searchsorted(cuts), values.searchsorted(cuts, "right")
            starts = np.union1d(first, after[(after - first > 1) & (after < len(values))])  # ties stay apart
        sizes = np.diff(starts, append=len(values))
        totals = sizes.astype(float) if weights is None else np.add.reduceat(weights, starts)
        means = np.add.reduceat(values if weights is None else values * weights, starts) / totals
        return Digest(means.clip(values[starts], values[starts + sizes - 1]), totals)

    def __add__(self, other: "Digest") -> "Digest":
        return Digest.of(np.append(self.values, other.values), np.append(self.weights, other.weights))

    def quantiles(self, shares: ArrayLike) -> Floats:
        """The first values at which these shares of the weight are reached."""
        reached = np.cumsum(self.weights)
        places = reached.searchsorted(np.multiply(shares, reached[-1] * (1 - 1e-12)))
        return np.asarray(self.values.take(places, mode="clip"))


@dataclass(frozen=True)
class Digests(Summable):
    truth: Digest
    predicted: Digest
    errors: Digest


class AmountDigests(Statistic[Digests]):
    def tally(self, batch: Batch, model: Model, survey: None) -> Digests:
        truth, predicted = batch.target, batch.predictions[model.name].values
        return Digests(*(Digest.of(values, batch.weight) for values in (truth, predicted, predicted - truth)))


class TruthDigest(Statistic[Digest]):
    def tally(self, batch: Batch, model: Model, survey: None) -> Digest:
        return Digest.of(batch.target, batch.weight)

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 16 * min(rows, POINTS)
