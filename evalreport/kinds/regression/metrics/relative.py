"""Metrics of the errors in proportion to the amounts."""

import math

import numpy as np

from evalreport import Floats, MetricSetup
from evalreport.kinds.regression.metric_bases import ErrorMetric
from evalreport.kinds.regression.metrics.errors import MeanAbsoluteError
from evalreport.kinds.regression.statistics.terms import Terms


class MeanAbsolutePercentageError(ErrorMetric):
    """The mean error as a fraction of the truth: 0.1 is 10%. Small truths weigh heavily in it."""

    name = "mape"
    synonyms = ("mean_absolute_percentage_error",)
    formula = "mean of |prediction − truth| / |truth|"
    undefined_when = "a truth is 0, which wape allows"

    def term(self, truth: Floats, predicted: Floats) -> Floats:
        return np.asarray(np.abs((predicted - truth) / truth))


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
        return Terms(self.term, with_amounts=True)


class RootMeanSquaredLogError(ErrorMetric):
    """The typical error on a logarithmic scale, so that being off by a factor costs the same at any size."""

    name = "rmsle"
    synonyms = ("root_mean_squared_log_error",)
    formula = "√(mean of (ln(1 + prediction) − ln(1 + truth))²)"
    undefined_when = "a truth or a prediction is −1 or less"
    error_power = 2

    def term(self, truth: Floats, predicted: Floats) -> Floats:
        if min(truth.min(), predicted.min()) <= -1:
            return np.full(len(truth), np.nan)
        return np.asarray(np.square(np.log1p(np.abs(predicted - truth) / (1 + np.minimum(truth, predicted)))))

    def finish(self, mean: Floats) -> Floats:
        return np.sqrt(mean)
