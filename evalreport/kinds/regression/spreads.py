"""The variances and the covariance of truth and prediction, or of their ranks, and the base class for formulas."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from evalreport import Floats, Ints, Model, Task
from evalreport.core.batch import Batch, concatenate
from evalreport.kinds.regression.amounts import POINTS, AmountDigests, Amounts, Digests
from evalreport.kinds.regression.terms import LIKELY, POSSIBLE, AmountMetric, TermSums, Unseen, sum_terms, with_tails
from evalreport.metrics.estimate import Context, Estimate, MetricSetup, numbers
from evalreport.statistics.base import Sets, SetStatistic, Statistic, Summable
from evalreport.statistics.sorting import ascending_order


class Spread(NamedTuple):
    """Weighted sums of squares and products about the means, with or without a replicate axis."""

    truth: Floats
    predicted: Floats
    joint: Floats
    error: Floats
    """Of the errors, about 0."""


@dataclass(frozen=True)
class CentredSums:
    centre: Floats
    """A truth and a prediction that occur. So the sums stay small, and are exactly 0 for a constant."""
    errors: TermSums
    """The squared errors. With them go 1, y, y², p, p² and yp, where y and p are measured from the centre."""

    def __add__(self, other: "CentredSums") -> "CentredSums":
        light, heavy = sorted([self, other], key=lambda part: float(part.errors.by_bucket[:, 1].sum()))
        dy, dp = light.centre - heavy.centre
        error, w, y, yy, p, pp, yp = light.errors.by_bucket.T
        of_truth = [y + dy * w, yy + dy * (2 * y + dy * w)]
        of_prediction = [p + dp * w, pp + dp * (2 * p + dp * w), yp + dy * p + dp * y + dy * dp * w]
        moved = replace(light.errors, by_bucket=np.column_stack([error, w, *of_truth, *of_prediction]))
        return CentredSums(heavy.centre, heavy.errors + moved)

    def spread(self, combine: Callable[[Floats], Floats] = lambda sums: sums.sum(0)) -> Spread:
        """`combine` sums over the buckets, plainly or once for each replicate."""
        error, w, y, yy, p, pp, yp = combine(self.errors.by_bucket).T
        return Spread(yy - y * y / w, pp - p * p / w, yp - y * p / w, error)

    @property
    def excesses(self) -> tuple[Floats, Floats]:
        """By bucket, how far the squares of the truth about its mean, and of the errors, pass their even share."""
        errors, weight, y, yy = self.errors.by_bucket.T[:4]
        mean, shares = y.sum() / weight.sum(), weight / weight.sum()
        truth = yy - mean * (2 * y - mean * weight)
        return truth - shares * truth.sum(), errors - shares * errors.sum()


def _centred_sums(amounts: Amounts, sets: Sets, jointly: bool = True) -> list[CentredSums]:
    members: Sequence[Ints | slice] = [slice(None)] if sets.count == 1 else sets.members
    centres = np.array([_middles(amounts, rows) for rows in members])

    def columns(rows: Amounts, codes: Ints) -> list[Floats]:
        own = centres[0 if sets.count == 1 else codes]
        y = rows.truth - own[..., 0]
        found = [(rows.predicted - rows.truth) ** 2, np.broadcast_to(1.0, len(y)), y, y * y]
        if not jointly:
            return found
        p = rows.predicted - own[..., 1]
        return [*found, p, p * p, y * p]

    uncounted = np.zeros((amounts.buckets, 0 if jointly else 3))
    sums = [replace(one, by_bucket=np.hstack([one.by_bucket, uncounted])) for one in sum_terms(amounts, sets, columns)]
    return list(map(CentredSums, centres, sums))


def _middles(amounts: Amounts, rows: Ints | slice) -> Floats:
    """The median truth and prediction of up to 1,000 rows that have some weight."""
    truth, predicted = amounts.truth[rows], amounts.predicted[rows]
    some: Ints | slice = slice(0, None, len(truth) // 1000 + 1)
    if amounts.weight is not None:
        weight = amounts.weight[rows]
        some = np.flatnonzero(weight >= weight.max(initial=0) / 1000)[:1000]
    both = np.sort([truth[some], predicted[some]])
    return both[:, both.shape[1] // 2] if len(truth) else np.zeros(2)


@dataclass(frozen=True)
class Spreads(SetStatistic[CentredSums]):
    jointly: bool = True
    """If false, the prediction's variance and the covariance are left uncounted."""

    def tally_sets(self, batch: Batch, model: Model, sets: Sets, surveys: Sequence[None]) -> list[CentredSums]:
        return _centred_sums(Amounts.of(batch, model), sets, self.jointly)


@dataclass(frozen=True)
class RankSums(Summable):
    sums: CentredSums
    error_bound: float
    """The most by which the correlation of these ranks can differ from that of the rows' own."""

    not_summed = ("error_bound",)

    @staticmethod
    def of(amounts: Amounts, truth: Floats, predicted: Floats, error_bound: float = 0) -> "RankSums":
        [sums] = _centred_sums(replace(amounts, truth=truth, predicted=predicted), Sets.one(len(truth)))
        return RankSums(sums, error_bound)


class RowsToRank(Statistic[Any]):
    """Keeps the rows. `ranked` takes its tally, or that of its stand-in."""

    def tally(self, batch: Batch, model: Model, survey: None) -> tuple[Amounts, ...]:
        return (replace(Amounts.of(batch, model), quantiles={}),)

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 100 * rows

    def bounded(self) -> Statistic[Any]:
        return _CellRanks()


def ranked(tally: tuple[Amounts, ...] | RankSums) -> RankSums:
    if isinstance(tally, RankSums):
        return tally
    rows = concatenate(tally)
    return RankSums.of(rows, _ranks(rows.truth, rows.weight), _ranks(rows.predicted, rows.weight))


def _ranks(values: Floats, weight: Floats | None) -> Floats:
    order = ascending_order(values)
    ordered = values[order]
    tie = np.append(0, np.cumsum(ordered[1:] != ordered[:-1]))
    ranks = np.empty(len(values))
    ranks[order] = _mid_ranks(np.bincount(tie, None if weight is None else weight[order]).astype(float))[tie]
    return ranks


def _mid_ranks(weights: Floats) -> Floats:
    """For cells in order, the share of the weight below each one's middle."""
    return np.asarray((np.cumsum(weights) - weights / 2) / weights.sum())


@dataclass(frozen=True)
class _Cells(Summable):
    """Narrow ranges of the truth and of the prediction, cut at the points of their digests."""

    digests: Digests
    weights: Floats
    """For the truth and for the prediction, the weight in each cell."""

    not_summed = ("digests",)


def _cells(rows: Amounts, digests: Digests) -> list[Ints]:
    """A value that equals a cut has an odd cell, which holds nothing else. Even cells lie between the cuts."""
    columns = ((rows.truth, digests.truth.values), (rows.predicted, digests.predicted.values))
    return [cuts.searchsorted(values) + cuts.searchsorted(values, "right") for values, cuts in columns]


class _WeighCells(Statistic[_Cells]):
    def surveys(self) -> AmountDigests:
        return AmountDigests()

    def tally(self, batch: Batch, model: Model, survey: Digests) -> _Cells:
        size = 2 * max(len(survey.truth.values), len(survey.predicted.values)) + 1
        weights = [np.bincount(cells, batch.weight, size) for cells in _cells(Amounts.of(batch, model), survey)]
        return _Cells(survey, np.array(weights, float))


class _CellRanks(Statistic[RankSums]):
    """Ranks cells in place of rows, for a stream."""

    def surveys(self) -> _WeighCells:
        return _WeighCells()

    def tally(self, batch: Batch, model: Model, survey: _Cells) -> RankSums:
        rows, shares = Amounts.of(batch, model), survey.weights / survey.weights.sum(1, keepdims=True)
        truth, predicted = map(np.take, map(_mid_ranks, shares), _cells(rows, survey.digests))
        # A cell's rank is the mean of its rows' ranks, so it is their projection. The variance that can be lost within
        # cells bounds the angle between the two, and the two angles bound the change in the correlation.
        lost, kept = np.sum(shares[:, ::2] ** 3, 1), np.maximum(1 - np.sum(shares**3, 1), 0)
        return RankSums.of(rows, truth, predicted, float(np.arctan2(np.sqrt(lost), np.sqrt(kept)).sum()))

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 100 * min(rows, POINTS)


class SpreadMetric(AmountMetric):
    """A formula over the variances and the covariance of truth and prediction."""

    @abstractmethod
    def compute(self, spread: Spread) -> Floats: ...

    def with_errors(self, spread: Spread, squared: Floats, tally: CentredSums) -> Spread:
        """The spread if further rows were missed by this much, as truths that the model did not foresee."""
        return spread._replace(truth=spread.truth + squared, error=spread.error + squared)

    def statistic(self, setup: MetricSetup) -> Any:
        return Spreads()

    def estimate(self, tally: CentredSums, context: Context) -> Estimate:
        population, resampler, errors = context.population, context.resampler, tally.errors
        value = float(np.clip(numbers(self.compute(tally.spread()), ()), *self.bounds))
        if resampler is None or math.isnan(value):
            return Estimate.overall(value)
        spread = tally.spread(resampler.sums)

        def replicates(unseen: Unseen) -> Floats:
            _, squared = errors.unseen(population, resampler, unseen)
            return numbers(self.compute(self.with_errors(spread, squared, tally)), (resampler.replicates,))

        # An unseen truth may also lie as far out as the farthest bucket's, and be foreseen.
        single, slope = replace(resampler, pseudo_row_weight=1), spread.joint / spread.truth
        far = single.pseudo_counts(single.generator(population.bucket_weight), ()) * tally.excesses[0].max()
        foreseen = Spread(*np.add(spread, [far, far * slope**2, far * slope, np.zeros_like(far)]))
        possible = [replicates(POSSIBLE), self.compute(foreseen)]
        return with_tails(value, replicates(LIKELY), possible, errors.outlier_note(population, 2))
