"""The mean of a term that each row has, such as its squared error, with intervals that allow for heavy tails."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from evalreport import Batch, Context, Estimate, Floats, Ints, MetricSetup, Model, Resampler, Task, UndefinedError
from evalreport.kinds.regression.amounts import Amounts, Digest
from evalreport.metrics.base import Metric, Requirement
from evalreport.statistics.base import Sets, SetStatistic, Summable
from evalreport.statistics.census import Population
from evalreport.statistics.rows import lowest, places_within

_KEPT = 32
_HEAVIEST = 1.5
_FEW = 5
_HUGE = {1: 4.5, 2: 11}  # by power, times the usual term: what a normal error of 4.5 deviations would give
_NARROWINGS = 30  # each halves the range


class Unseen(NamedTuple):
    """Pseudo-rows with large errors. Both settings were chosen by simulation."""

    share: float
    """How many there are, as a share of the resampler's usual number."""
    reach: float
    """How far beyond the largest term they lie, in units of the tail's own scale."""


LIKELY = Unseen(0.5, 0.5)
POSSIBLE = Unseen(1, 1.75)


@dataclass(frozen=True)
class Tail:
    """The largest terms above 0, falling, and their rows' weights."""

    terms: Floats
    weights: Floats

    def __add__(self, other: "Tail") -> "Tail":
        both = np.concatenate([self.terms, other.terms])
        order = np.argsort(-both, kind="stable")[:_KEPT]
        return Tail(both[order], np.concatenate([self.weights, other.weights])[order])

    def unseen(self, rows: int, reach: float) -> float:
        """A plausible term beyond the largest. The heavier the tail by Hill's estimate, the further out it is."""
        top = self.terms[: max(3, round(rows**0.5))]
        scale = np.log(top[:-1] / top[-1]).mean() if len(top) > 1 else 0
        return float(top[0] * np.exp(reach * min(scale, _HEAVIEST)))


@dataclass(frozen=True)
class TermSums(Summable):
    by_bucket: Floats
    """Buckets by columns: the weighted sums of the terms, and then of any numbers that go with them."""
    squares: float
    """The sum of the squared weighted terms."""
    above: Tail
    below: Tail
    """The sizes of the negative terms."""

    @property
    def total(self) -> Floats:
        return self.by_bucket[:, 0]

    def unseen(
        self, population: Population, resampler: Resampler, unseen: Unseen, ceiling: float = np.inf
    ) -> tuple[Floats, Floats]:
        """For each replicate, the weight and the sum of pseudo-rows with large errors.

        All models get the same weights, since a row that is hard for one is hard for the others.
        """
        tails = [(sign, tail) for sign, tail in ((1, self.above), (-1, self.below)) if len(tail.terms)]
        terms = [sign * min(tail.unseen(population.counted_rows, unseen.reach), ceiling) for sign, tail in tails]
        random = resampler.generator(population.bucket_weight)
        weights = resampler.pseudo_counts(random, (2,), unseen.share)[:, : len(tails)]
        return weights.sum(1), weights @ np.array(terms)

    def outlier_note(self, population: Population, power: int) -> str | None:
        """A note if a few huge terms make up most of the variance. A term is about an error to this power."""
        largest = self.above + self.below
        weighted = (largest.terms * largest.weights)[:_FEW]
        if population.counted_rows < 4 * _FEW or not weighted @ weighted > self.squares / 2:
            return None
        outliers = weighted[: population.counted_rows // 30 or 1]
        usual = np.sqrt(max(self.squares - float(outliers @ outliers), 0) / population.squared_weight)
        is_huge = largest.terms[0] > usual * _HUGE[power]
        return "the interval hangs on a few huge errors, so it may be too narrow" if is_huge else None


class _TailFinder:
    """Gathers the rows that may be in their set's tail, and thins them out when they have become many."""

    def __init__(self, sets: int) -> None:
        self._terms, self._weights, self._codes = np.zeros(0), np.zeros(0), np.zeros(0, np.intp)
        self._floors = np.zeros(sets)
        """By set, the term that a row must pass."""

    def add(self, terms: Floats, weight: Floats | None, codes: Ints) -> None:
        rows = np.flatnonzero(terms > self._floors.min())
        rows = rows[terms[rows] > self._floors[codes[rows]]]
        self._terms, self._codes = np.append(self._terms, terms[rows]), np.append(self._codes, codes[rows])
        self._weights = np.append(self._weights, np.ones(len(rows)) if weight is None else weight[rows])
        if len(self._terms) > 4 * _KEPT * len(self._floors):
            self._thin_out()

    def _thin_out(self) -> None:
        kept = lowest(np.nan_to_num(-self._terms), _KEPT, self._codes if len(self._floors) > 1 else None)
        self._terms, self._weights, self._codes = self._terms[kept], self._weights[kept], self._codes[kept]
        is_last = places_within(self._codes) == _KEPT - 1
        self._floors[self._codes[is_last]] = self._terms[is_last]

    def tails(self) -> list[Tail]:
        self._thin_out()
        return [Tail(self._terms[rows], self._weights[rows]) for rows in Sets(self._codes, len(self._floors)).members]


def sum_terms(
    amounts: Amounts, sets: Sets, columns: Callable[[Amounts, Ints], Sequence[Floats]], signed: bool = False
) -> list[TermSums]:
    """The sums of each set. From some rows and their sets, `columns` gives the terms and then any other numbers."""
    sums: Any = 0.0
    size = sets.count * amounts.buckets
    squares, above, below = np.zeros(sets.count), _TailFinder(sets.count), _TailFinder(sets.count)
    for block, own in amounts.blocks(sets):
        given = columns(block, own.codes)
        weighted = [block.weighted(column) for column in given]
        cells = block.bucket if sets.count == 1 else own.codes.astype(np.intp) * block.buckets + block.bucket
        sums += np.transpose([np.bincount(cells, column, size) if size > 1 else [column.sum()] for column in weighted])
        squares += weighted[0] @ weighted[0] if sets.count == 1 else own.table([], (), weighted[0] ** 2)
        above.add(given[0], block.weight, own.codes)
        if signed:
            below.add(-given[0], block.weight, own.codes)
    sets.require_finite(sums)
    return list(map(TermSums, np.split(sums, sets.count), squares.tolist(), above.tails(), below.tails()))


@dataclass(frozen=True)
class Terms(SetStatistic[TermSums]):
    term: Callable[[Floats, Any], Floats]
    """From the truth and the prediction. Metrics that use one function share the tally."""
    signed: bool = False
    of_quantiles: bool = False
    """Whether the prediction is the map from level to predicted quantile."""
    with_sizes: bool = False
    """Whether the sizes of the truths are summed too."""

    def tally_sets(self, batch: Batch, model: Model, sets: Sets, surveys: Sequence[None]) -> list[TermSums]:
        return sum_terms(Amounts.of(batch, model), sets, self._columns, self.signed)

    def _columns(self, rows: Amounts, codes: Ints) -> list[Floats]:
        predicted = rows.quantiles if self.of_quantiles else rows.predicted
        terms = np.asarray(self.term(rows.truth, predicted) if len(codes) else (), dtype=float)
        if terms.shape != codes.shape:
            raise ValueError(f"expected one number for each row, but got shape {terms.shape}")
        return [terms, abs(rows.truth)] if self.with_sizes else [terms]


def with_tails(value: float, likely: Floats, possible: Sequence[Floats], note: str | None) -> Estimate:
    """A sample from a heavy tail usually lacks the rows that matter most, so the interval allows for them.

    The `possible` replicates only widen it. Among the `likely` ones, such rows would also move its near end, and blur
    comparisons on the same rows.
    """
    below, above = np.nan_to_num([_ends(one) - _ends(likely) for one in possible]).T
    return Estimate.overall(value, likely, note).with_margins(max(-below.min(), 0), max(above.max(), 0))


def _ends(replicates: Floats) -> Floats:
    """Of the central 95%."""
    defined = np.sort(replicates[np.isfinite(replicates)])
    return defined[[len(defined) // 40, -1 - len(defined) // 40]] if len(defined) else np.full(2, np.nan)


class AmountMetric(Metric):
    """A metric of one predicted amount for each row."""

    kind = "regression"
    needs: ClassVar[tuple[Requirement, ...]] = ("labels",)

    def promising_constants(self, truth: Digest) -> Iterable[float]:
        """Where the best constant prediction may be. The mean and the median are tried in any case."""
        return ()


class ErrorMetric(AmountMetric):
    """The weighted mean of a term that each row has. Its intervals allow for errors with heavy tails."""

    better: ClassVar[Literal["higher", "lower"] | None] = "lower"
    bounds: ClassVar[tuple[float, float]] = (0, math.inf)
    undefined_when = "some rows have no finite value"
    error_power: ClassVar[Literal[1, 2]] = 1
    """2 if a row's term grows like the square of its error. It tells which terms are huge."""
    searches_constant: ClassVar[bool] = True
    """False if the best constant prediction is the mean or the median."""

    @abstractmethod
    def term(self, truth: Floats, predicted: Any, /) -> Floats:
        """One number for each row, or NaN where the metric is undefined."""

    def finish(self, mean: Floats) -> Floats:
        """From the mean of the terms to the metric."""
        return mean

    def statistic(self, setup: MetricSetup) -> Terms:
        return Terms(self.term, signed=self.bounds[0] < 0, of_quantiles=isinstance(self, QuantileMetric))

    def estimate(self, tally: TermSums, context: Context) -> Estimate:
        population, resampler = context.population, context.resampler
        sizes = tally.by_bucket[:, 1] if tally.by_bucket.shape[1] > 1 else population.bucket_weight
        value = float(self.finish(tally.total.sum() / sizes.sum()))
        if not math.isfinite(value):
            raise UndefinedError(f"undefined: {self.undefined_when}")
        if resampler is None:
            return Estimate.overall(value)
        totals, weights = resampler.sums(tally.total), resampler.sums(sizes)

        def replicates(unseen: Unseen) -> Floats:
            weight, total = tally.unseen(population, resampler, unseen, self.bounds[1])
            return self.finish((totals + total) / (weights + weight * sizes.sum() / population.weight))

        note = tally.outlier_note(population, self.error_power)
        return with_tails(value, replicates(LIKELY), [replicates(POSSIBLE)], note)

    def promising_constants(self, truth: Digest) -> Iterable[float]:
        """Searches between the percentiles of the truth, and then ever closer around the best."""
        if not self.searches_constant:
            return ()

        @cache
        def loss(constant: float) -> float:
            total = self.term(truth.values, np.full(len(truth.values), constant)) @ truth.weights
            return float(total if self.better == "lower" else -total) if np.isfinite(total) else math.inf

        tried = np.unique(truth.quantiles(np.linspace(0, 1, 21)))
        for _ in range(_NARROWINGS):
            best = int(np.argmin([loss(constant) for constant in tried]))
            low, middle, high = tried.take([best - 1, best, best + 1], mode="clip")
            tried = np.unique([low, (low + middle) / 2, middle, (middle + high) / 2, high])
        return [middle]


class QuantileMetric(ErrorMetric):
    """An `ErrorMetric` whose `term` gets the truth, and a map from each level to the predicted quantile."""

    needs = ()
    searches_constant = False

    def unavailable(self, task: Task, model: Model) -> str | None:
        return super().unavailable(task, model) or (None if model.levels else "the model has no quantiles")
