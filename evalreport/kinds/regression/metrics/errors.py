"""Metrics of the errors: in the target's units, in proportion to the amount or to a series' scale, and deviances."""

import math
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from evalreport import Batch, Context, Estimate, Floats, MeanMetric, MetricSetup, Model, Ordered, estimate_quantile
from evalreport.kinds.regression.amounts import Digest, absolute_errors
from evalreport.kinds.regression.backtests.forecasts import ScaledErrorMetric
from evalreport.kinds.regression.terms import AmountMetric, ErrorMetric, Terms, TermSums

_CLOSE = 1e-4


class MeanAbsoluteError(ErrorMetric):
    """How far off a prediction is on average, in the target's units."""

    name = "mae"
    synonyms: ClassVar[tuple[str, ...]] = ("mean_absolute_error",)
    formula = "mean of |prediction − truth|"
    searches_constant = False

    @staticmethod
    def term(truth: Floats, predicted: Floats) -> Floats:
        return abs(predicted - truth)


class MeanSquaredError(ErrorMetric):
    """The mean of the squared errors. A few large errors weigh heavily in it."""

    name = "mse"
    synonyms: ClassVar[tuple[str, ...]] = ("mean_squared_error",)
    formula = "mean of (prediction − truth)²"
    searches_constant = False
    error_power = 2

    @staticmethod
    def term(truth: Floats, predicted: Floats) -> Floats:
        return (predicted - truth) ** 2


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

    def estimate(self, tally: Any, context: Context) -> Estimate:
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
        return Estimate.overall(tally.above.terms.max(initial=0), note=note)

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
        rounding = np.spacing(np.maximum(abs(batch.target), abs(batch.predictions[model.name].values)))
        return np.asarray(absolute_errors(batch, model) <= self.tolerance + 2 * rounding)

    def promising_constants(self, truth: Digest) -> Iterable[float]:
        reached = np.append(0, np.cumsum(truth.weights))
        ends = truth.values.searchsorted(truth.values + 2 * self.tolerance * (1 + 1e-12), "right")
        fullest = np.argmax(reached[ends] - reached[:-1])
        return [(truth.values[fullest] + truth.values[ends[fullest] - 1]) / 2]


class MeanAbsolutePercentageError(ErrorMetric):
    """The mean error as a fraction of the truth: 0.1 is 10%. Small truths weigh heavily in it."""

    name = "mape"
    synonyms = ("mean_absolute_percentage_error",)
    formula = "mean of |prediction − truth| / |truth|"
    undefined_when = "a truth is 0, which wape allows"

    def term(self, truth: Floats, predicted: Floats) -> Floats:
        return abs((predicted - truth) / truth)


class SymmetricPercentageError(ErrorMetric):
    """The mean error as a fraction of the average size of truth and prediction, from 0 to 2."""

    name = "smape"
    bounds = (0, 2)
    formula = "mean of 2 |prediction − truth| / (|prediction| + |truth|), where 0/0 counts as 0"

    def term(self, truth: Floats, predicted: Floats) -> Floats:
        size = np.maximum(np.abs(predicted) + np.abs(truth), math.ulp(0))
        return np.asarray(2 * np.abs(predicted - truth) / size)


class WeightedPercentageError(MeanAbsoluteError):
    """The total error as a fraction of the total amount. Unlike mape, it allows truths of 0."""

    name = "wape"
    synonyms = ()
    formula = "Σ |prediction − truth| / Σ |truth|"
    undefined_when = "every truth is 0"

    def statistic(self, setup: MetricSetup) -> Terms:
        return Terms(self.term, with_sizes=True)


class RootMeanSquaredLogError(ErrorMetric):
    """The typical error on a logarithmic scale, so that being off by a factor costs the same at any size."""

    name = "rmsle"
    synonyms = ("root_mean_squared_log_error",)
    formula = "√(mean of (ln(1 + prediction) − ln(1 + truth))²)"
    undefined_when = "a truth or a prediction is −1 or less"
    error_power = 2

    def term(self, truth: Floats, predicted: Floats) -> Floats:
        lesser = np.minimum(truth, predicted) + 1
        lesser[lesser <= 0] = np.nan
        return np.asarray(np.log1p(abs(predicted - truth) / lesser) ** 2)  # which keeps the digits of close amounts

    def finish(self, mean: Floats) -> Floats:
        return np.sqrt(mean)


class MeanAbsoluteScaledError(ScaledErrorMetric):
    """Each series' absolute error as a multiple of what the seasonal naive forecast made in its history. Under 1 beats
    that, and small series count as much as large ones."""

    name = "mase"
    display_name = "MASE"
    formula = "mean over series of MAE / the seasonal naive forecast's MAE in the history"
    power = 1


class RootMeanSquaredScaledError(ScaledErrorMetric):
    """Like MASE, with squared errors, so that large misses count more."""

    name = "rmsse"
    display_name = "RMSSE"
    formula = "mean over series of RMSE / the seasonal naive forecast's RMSE in the history"
    power = 2


def _deviance(truth: Floats, predicted: Floats, power: float) -> Floats:
    if power == 0:
        return (predicted - truth) ** 2
    ratio = truth / predicted
    excess, log_ratio = ratio - 1, np.log(ratio)
    if (lowest := truth.min()) <= 0:
        log_ratio[truth <= 0] = 0 if power == 1 else -np.inf
    if power == 1:
        unit = ratio * log_ratio - excess
    elif power == 2:
        unit = excess - log_ratio
    else:
        unit = (np.expm1((2 - power) * log_ratio) / (2 - power) - excess) / (1 - power)
    # The formulas cancel to noise where the two are close, so a series stands in.
    close = np.flatnonzero(np.abs(excess) < _CLOSE)
    small = (truth[close] - predicted[close]) / predicted[close]
    unit[close] = small**2 * (1 / 2 - power * small * (1 / 6 - (power + 1) * small / 24))
    if predicted.min() <= 0 or (lowest < 0 < power):
        unit[(predicted <= 0) | ((truth < 0) & (power > 0))] = np.nan
    unit *= 2 * (predicted if power == 1 else predicted ** (2 - power))
    return np.asarray(unit)


class PoissonDeviance(ErrorMetric):
    """The loss for counts. An error costs less where more was predicted."""

    name = "poisson_deviance"
    synonyms = ("mean_poisson_deviance",)
    formula = "mean of 2 (truth × ln(truth / prediction) − truth + prediction)"
    undefined_when = "a truth is below 0, or a prediction is not above 0"
    error_power = 2

    def term(self, truth: Floats, predicted: Floats) -> Floats:
        return _deviance(truth, predicted, 1)


class GammaDeviance(ErrorMetric):
    """The loss for positive amounts such as costs. Only the ratio of truth to prediction counts."""

    name = "gamma_deviance"
    synonyms = ("mean_gamma_deviance",)
    formula = "mean of 2 (ln(prediction / truth) + truth / prediction − 1)"
    undefined_when = "a truth or a prediction is not above 0"
    error_power = 2

    def term(self, truth: Floats, predicted: Floats) -> Floats:
        return _deviance(truth, predicted, 2)


class TweedieDeviance(ErrorMetric):
    """The loss for costs that are often 0, with a power between 1 and 2. Power 0 is mse, 1 Poisson, 2 gamma."""

    name = "tweedie_deviance"
    synonyms = ("mean_tweedie_deviance",)
    formula = "mean of 2 (y^(2−p) / ((1−p)(2−p)) − y ŷ^(1−p) / (1−p) + ŷ^(2−p) / (2−p)), for truth y and prediction ŷ"
    undefined_when = "a prediction is not above 0, or a truth is too low for this power"
    error_power = 2

    power: Annotated[float, Field(allow_inf_nan=False)] = 0

    def __post_init__(self) -> None:
        if 0 < self.power < 1:
            raise ValueError("no Tweedie distribution has a `power` between 0 and 1.")

    def term(self, truth: Floats, predicted: Floats) -> Floats:
        return _deviance(truth, predicted, self.power)
