"""Metrics of the errors in the target's own units."""

import math
from collections.abc import Iterable
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from evalreport import (
    Batch,
    Context,
    Estimate,
    Floats,
    MeanMetric,
    MetricSetup,
    Model,
    Ordered,
    OrderedValues,
    estimate_quantile,
)
from evalreport.kinds.regression.metric_bases import AmountMetric, ErrorMetric
from evalreport.kinds.regression.statistics.digest import Digest
from evalreport.kinds.regression.statistics.rows import absolute_errors, predicted_by, truth_of
from evalreport.kinds.regression.statistics.terms import Terms, TermSums


class MeanAbsoluteError(ErrorMetric):
    """How far off a prediction is on average, in the target's units."""

    name = "mae"
    synonyms: ClassVar[tuple[str, ...]] = ("mean_absolute_error",)
    formula = "mean of |prediction − truth|"

    @staticmethod
    def term(truth: Floats, predicted: Floats) -> Floats:
        return np.asarray(np.abs(predicted - truth))

    def promising_constants(self, truth: Digest) -> Iterable[float]:
        return ()


class MeanSquaredError(ErrorMetric):
    """The mean of the squared errors. A few large errors weigh heavily in it."""

    name = "mse"
    synonyms: ClassVar[tuple[str, ...]] = ("mean_squared_error",)
    formula = "mean of (prediction − truth)²"
    error_power = 2

    @staticmethod
    def term(truth: Floats, predicted: Floats) -> Floats:
        return np.asarray(np.square(predicted - truth))

    def promising_constants(self, truth: Digest) -> Iterable[float]:
        return ()


class RootMeanSquaredError(MeanSquaredError):
    """The typical error in the target's units, with large errors counting for more."""

    name = "rmse"
    synonyms = ("root_mean_squared_error",)
    formula = "√(mean of (prediction − truth)²)"

    def finish(self, mean: Floats) -> Floats:
        return np.sqrt(mean)


class Bias(ErrorMetric):
    """How much too high the predictions are on average. Below 0 they are too low, and 0 is best."""

    name = "bias"
    synonyms = ("mean_error",)
    better = None
    bounds = (-math.inf, math.inf)
    formula = "mean of (prediction − truth)"

    @staticmethod
    def term(truth: Floats, predicted: Floats) -> Floats:
        return predicted - truth


class Huber(ErrorMetric):
    """Squares small errors and counts large ones in proportion, so that outliers weigh less than in mse."""

    name = "huber"
    display_name = "Huber loss"
    synonyms = ("huber_loss",)
    formula = "mean of e²/2 where |e| ≤ delta, and delta × (|e| − delta/2) elsewhere"
    error_power = 2

    delta: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 1

    def term(self, truth: Floats, predicted: Floats) -> Floats:
        error = np.abs(predicted - truth)
        inner = np.minimum(error, self.delta)
        return np.asarray(inner * (error - inner / 2))


class MedianAbsoluteError(AmountMetric):
    """Half the predictions are closer to the truth than this. Outliers do not move it."""

    name = "median_absolute_error"
    synonyms = ("medae",)
    better = "lower"
    bounds = (0, math.inf)
    formula = "median of |prediction − truth|"

    def statistic(self, setup: MetricSetup) -> Ordered:
        return Ordered(absolute_errors)

    def estimate(self, tally: OrderedValues, context: Context) -> Estimate:
        return estimate_quantile(tally, 0.5, context)

    def promising_constants(self, truth: Digest) -> Iterable[float]:
        """The middle of the shortest range that holds half the rows."""
        before = (np.cumsum(truth.weights) - truth.weights) / truth.weights.sum()
        starts = truth.values[before < 0.5]
        ends = truth.quantiles(before[: len(starts)] + 0.5 + 1e-9)
        shortest = np.argmin(ends - starts)
        return [(starts[shortest] + ends[shortest]) / 2]


class MaxError(AmountMetric):
    """The largest error of any row."""

    name = "max_error"
    display_name = "largest error"
    better = "lower"
    bounds = (0, math.inf)
    formula = "largest |prediction − truth|"
    grows_with_rows = True

    def statistic(self, setup: MetricSetup) -> Terms:
        return Terms(MeanAbsoluteError.term)

    def estimate(self, tally: TermSums, context: Context) -> Estimate:
        note = "no interval: these rows cannot show how large an unseen error may be" if context.resampler else None
        return Estimate.overall(tally.above.largest, note=note)

    def promising_constants(self, truth: Digest) -> Iterable[float]:
        return [(truth.values[0] + truth.values[-1]) / 2]


class Within(MeanMetric, AmountMetric):
    """The share of predictions that are at most the tolerance away from the truth."""

    name = "within"
    display_name = "share within {tolerance}"
    bounds = (0, 1)
    formula = "share of rows with |prediction − truth| ≤ tolerance"

    tolerance: Annotated[float, Field(ge=0, allow_inf_nan=False)]

    def values(self, batch: Batch, model: Model) -> Floats:
        # 1.1 - 1.0 is a hair over 0.1 in binary, and is meant to count.
        rounding = np.spacing(np.maximum(np.abs(truth_of(batch)), np.abs(predicted_by(batch, model))))
        return np.asarray(absolute_errors(batch, model) <= self.tolerance + 2 * rounding)

    def promising_constants(self, truth: Digest) -> Iterable[float]:
        reached = np.append(0, np.cumsum(truth.weights))
        ends = truth.values.searchsorted(truth.values + 2 * self.tolerance * (1 + 1e-12), "right")
        fullest = np.argmax(reached[ends] - reached[:-1])
        return [(truth.values[fullest] + truth.values[ends[fullest] - 1]) / 2]
