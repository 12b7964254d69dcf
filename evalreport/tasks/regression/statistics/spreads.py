"""The variances and the covariance of truth and prediction, which stay exact far from 0."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evalreport.arrays import Floats
from evalreport.batch import Batch
from evalreport.statistics.base import Statistic
from evalreport.task import Model
from evalreport.tasks.regression.statistics.rows import blocks, predicted_by, truth_of
from evalreport.tasks.regression.statistics.terms import TermSums


class Spread(NamedTuple):
    """Weighted sums of squares and products about the means, with or without a replicate axis."""

    truth: Floats
    predicted: Floats
    joint: Floats
    error: Floats
    """Of the errors, about 0."""


@dataclass(frozen=True)
class CentredSums:
    centre: tuple[float, float]
    """A truth and a prediction that occur. So the sums stay small, and are exactly 0 for a constant."""
    sums: Floats
    """By bucket, the weighted sums of 1, y, p, y², p² and yp, where y and p are measured from the centre."""
    squared_errors: TermSums

    def __add__(self, other: "CentredSums") -> "CentredSums":
        light, heavy = sorted([self, other], key=lambda part: float(part.sums[:, 0].sum()))
        dy, dp = np.subtract(light.centre, heavy.centre)
        w, y, p, yy, pp, yp = light.sums.T
        squares = [yy + dy * (2 * y + dy * w), pp + dp * (2 * p + dp * w), yp + dy * p + dp * y + dy * dp * w]
        moved = np.column_stack([w, y + dy * w, p + dp * w, *squares])
        return CentredSums(heavy.centre, heavy.sums + moved, self.squared_errors + other.squared_errors)

    def spread(self, combine: Callable[[Floats], Floats]) -> Spread:
        """`combine` sums over the buckets, plainly or once for each replicate."""
        w, y, p, yy, pp, yp = combine(self.sums).T
        return Spread(yy - y * y / w, pp - p * p / w, yp - y * p / w, combine(self.squared_errors.total))


def centred_sums(batch: Batch, truth: Floats, predicted: Floats) -> CentredSums:
    sums, errors = np.zeros((6, batch.buckets)), TermSums.empty(batch.buckets)
    centre = (_middle(truth, batch.weight), _middle(predicted, batch.weight))
    for block in blocks(batch):
        y, p = truth[block.rows] - centre[0], predicted[block.rows] - centre[1]
        sums[0] += block.weights(batch.buckets)
        wy, wp = block.weighted(y), block.weighted(p)
        for total, weighted in zip(sums[1:], (wy, wp, wy * y, wp * p, wy * p), strict=True):
            total += block.sums(weighted, batch.buckets)
        errors = errors.with_block(np.square(predicted[block.rows] - truth[block.rows]), block)
    return CentredSums(centre, sums.T, errors)


def _middle(values: Floats, weight: Floats | None) -> float:
    some = values[:: len(values) // 1000 + 1] if weight is None else values[weight >= weight.max() / 1000][:1000]
    return float(np.sort(some)[len(some) // 2])


@dataclass(frozen=True)
class Spreads(Statistic[CentredSums]):
    def tally(self, batch: Batch, model: Model, survey: None) -> CentredSums:
        return centred_sums(batch, truth_of(batch), predicted_by(batch, model))
