"""A column of amounts as a bounded number of weighted points."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from evalreport.common.arrays import Floats
from evalreport.core.batch import Batch
from evalreport.core.task import Model, Task
from evalreport.statistics.base import Statistic, Summable
from evalreport.statistics.sorting import ascending, ascending_order

POINTS = 16_384
_KEPT_AT_EACH_END = 1024


@dataclass(frozen=True)
class Digest:
    """Exact up to `POINTS` distinct values. Beyond that, neighbours away from the ends merge into their mean."""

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
