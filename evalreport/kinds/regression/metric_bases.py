"""Base classes for metrics of predicted amounts and quantiles."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, Literal

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.common.errors import UndefinedError
from evalreport.core.task import Model, Task
from evalreport.kinds.regression.digest import Digest
from evalreport.kinds.regression.terms import LIKELY, POSSIBLE, Terms, TermSums, Unseen
from evalreport.metrics.base import Metric, Requirement
from evalreport.metrics.estimate import Context, Estimate, MetricSetup

_NARROWINGS = 30  # each halves the range


def with_tails(value: float, likely: Floats, possible: Sequence[Floats], note: str | None) -> Estimate:
    """A sample from a heavy tail usually lacks the rows that matter most, so the interval allows for them.

    The `possible` replicates only widen it. Among the `likely` ones, such rows would also move its near end, and blur
    comparisons on the same rows.
    """
    below, above = np.nan_to_num([_ends(one) - _ends(likely) for one in possible]).T
    return replace(Estimate.overall(value, likely, note), margins=(max(-below.min(), 0), max(above.max(), 0)))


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
