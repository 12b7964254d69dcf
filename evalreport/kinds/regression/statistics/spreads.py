"""The variances and the covariance of truth and prediction, which stay exact far from 0."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.core.batch import Batch
from evalreport.core.task import Model
from evalreport.kinds.regression.statistics.rows import blocks, predicted_by, truth_of
from evalreport.kinds.regression.statistics.terms import TermAdder, TermSums
from evalreport.statistics.sets import Sets, SetStatistic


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

    @property
    def excesses(self) -> tuple[Floats, Floats]:
        """By bucket, how far the squares of the truth about its mean, and of the errors, pass their even share."""
        weight, y, _, yy, _, _ = self.sums.T
        mean, shares = y.sum() / weight.sum(), weight / weight.sum()
        truth, errors = yy - mean * (2 * y - mean * weight), self.squared_errors.total
        return truth - shares * truth.sum(), errors - shares * errors.sum()


def centred_sums(batch: Batch, truth: Floats, predicted: Floats) -> CentredSums:
    return _centred_sums(batch, Sets.one(len(batch)), truth, predicted, jointly=True)[0]


def _centred_sums(batch: Batch, sets: Sets, truth: Floats, predicted: Floats, jointly: bool) -> list[CentredSums]:
    sums, errors = np.zeros((6, sets.count, batch.buckets)), TermAdder(sets.count, batch.buckets)
    members: Sequence[Ints | slice] = [slice(None)] if sets.count == 1 else sets.members
    centres = [
        _middles(truth[rows], predicted[rows], None if batch.weight is None else batch.weight[rows]) for rows in members
    ]
    true_centres, predicted_centres = np.array(centres).T
    for block in blocks(batch, sets):
        own = 0 if sets.count == 1 else block.sets.codes
        y = truth[block.rows] - true_centres[own]
        weighted_y = block.weighted(y)
        parts = {0: block.weight, 1: weighted_y, 3: weighted_y * y}
        if jointly:
            p = predicted[block.rows] - predicted_centres[own]
            parts |= {2: (weighted_p := block.weighted(p)), 4: weighted_p * p, 5: weighted_y * p}
        for place, weighted in parts.items():
            block.add_to(sums[place], weighted)
        errors.add(np.square(predicted[block.rows] - truth[block.rows]), block)
    return list(map(CentredSums, centres, sums.transpose(1, 2, 0), errors.sums()))


def _middles(truth: Floats, predicted: Floats, weight: Floats | None) -> tuple[float, float]:
    if not len(truth):
        return 0, 0
    some = (
        slice(0, None, len(truth) // 1000 + 1)
        if weight is None
        else np.flatnonzero(weight >= weight.max() / 1000)[:1000]
    )
    both = np.sort([truth[some], predicted[some]])
    return both[0, both.shape[1] // 2], both[1, both.shape[1] // 2]


@dataclass(frozen=True)
class Spreads(SetStatistic[CentredSums]):
    jointly: bool = True
    """If false, the prediction's variance and the covariance are left uncounted."""

    def tally_sets(self, batch: Batch, model: Model, sets: Sets, surveys: Sequence[None]) -> list[CentredSums]:
        return _centred_sums(batch, sets, truth_of(batch), predicted_by(batch, model), self.jointly)
