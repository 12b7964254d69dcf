"""The losses of models for counts, costs and other skewed amounts."""

from typing import Annotated

import numpy as np
from pydantic import Field

from evalreport import Floats
from evalreport.kinds.regression.metric_bases import ErrorMetric

_CLOSE = 1e-4


def _deviance(truth: Floats, predicted: Floats, power: float) -> Floats:
    if power == 0:
        return np.asarray(np.square(predicted - truth))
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
