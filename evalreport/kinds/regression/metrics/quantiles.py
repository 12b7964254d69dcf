"""Metrics of predicted quantiles, and of the intervals between them."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from evalreport import Batch, Context, Estimate, Floats, MeanMetric, Model, Task, joined
from evalreport.kinds.regression.amounts import Amounts
from evalreport.kinds.regression.levels import central_levels, ends_of, mean_pinball, rounded, shared_central_level
from evalreport.kinds.regression.terms import AmountMetric, QuantileMetric

Level = Annotated[float, Field(gt=0, le=1)]


class Pinball(QuantileMetric):
    """A score for ranking forecasts of quantiles, in which a truth on the unexpected side of a quantile costs more.
    It is much smaller than the typical miss, which is the MAE. Without a level, it is the mean over the levels."""

    name = "pinball"
    display_name = "pinball loss"
    synonyms = ("pinball_loss", "quantile_loss")
    formula = "mean of level × (truth − q) where the truth is above q, and (1 − level) × (q − truth) elsewhere"

    level: Level | None = None

    def term(self, truth: Floats, quantiles: Mapping[float, Floats]) -> Floats:
        chosen = quantiles if self.level is None else {self.level: quantiles[rounded(self.level)]}
        return mean_pinball(truth, chosen)

    def depends_on_levels(self) -> bool:
        return self.level is None

    def unavailable(self, task: Task, model: Model) -> str | None:
        if model.levels and self.level and rounded(self.level) not in model.levels:
            return f"the model has no {self.level:g} quantile"
        return super().unavailable(task, model)


class WeightedIntervalScore(QuantileMetric):
    """The error of a whole forecast in the target's units: wide intervals cost, and so do truths outside them."""

    name = "wis"
    display_name = "weighted interval score"
    synonyms = ("weighted_interval_score",)
    formula = "2 × the mean pinball loss over the model's levels"

    term = staticmethod(mean_pinball)

    def depends_on_levels(self) -> bool:
        return True

    def finish(self, mean: Floats) -> Floats:
        return 2 * mean


class _IntervalMetric(AmountMetric):
    needs = ()
    undefined_when = "an interval has an infinite end"

    level: Level | None = None

    def central(self, task: Task) -> float:
        return rounded(self.level or shared_central_level(task) or 0)

    def unavailable(self, task: Task, model: Model) -> str | None:
        offered = central_levels(model)
        if self.central(task) in offered:
            return super().unavailable(task, model)
        if not offered:
            return "the model has no two quantiles that enclose a central interval"
        levels = joined([f"{level:g}" for level in offered], last="or")
        return f"the model has no central interval of this level: set `level` to {levels}"

    def estimate(self, tally: Any, context: Context) -> Estimate:
        estimate: Estimate = super().estimate(tally, context)  # type: ignore[safe-super]
        percent = 100 * self.central(context.setup.task)
        return estimate.noting(None if self.level else f"the central {percent:g}% interval")


class IntervalCoverage(_IntervalMetric, MeanMetric):
    """The share of truths inside the central interval, ends included. It should be close to the interval's level."""

    name = "interval_coverage"
    better = None
    bounds = (0, 1)
    formula = "share of rows with q((1 − level)/2) ≤ truth ≤ q((1 + level)/2)"

    def values(self, batch: Batch, model: Model) -> Floats:
        low, high = ends_of(self.central(batch.task), Amounts.of(batch, model).quantiles)
        return np.asarray((low <= batch.target) & (batch.target <= high))


class IntervalWidth(_IntervalMetric, MeanMetric):
    """How wide the central interval is on average. Narrower is better only while the coverage holds."""

    name = "interval_width"
    uses_truth = False
    better = None
    formula = "mean of q((1 + level)/2) − q((1 − level)/2)"

    def values(self, batch: Batch, model: Model) -> Floats:
        low, high = ends_of(self.central(batch.task), Amounts.of(batch, model).quantiles)
        return np.asarray(high - low)
