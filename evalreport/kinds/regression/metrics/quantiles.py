"""Metrics of predicted quantiles, and of the intervals between them."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from evalreport import Batch, Context, Estimate, Floats, MeanMetric, MetricSetup, Model, Task, joined
from evalreport.kinds.regression.levels import central_levels, ends_of, rounded, shared_central_level
from evalreport.kinds.regression.metric_bases import AmountMetric, QuantileMetric
from evalreport.kinds.regression.statistics.rows import quantiles_of, truth_of
from evalreport.kinds.regression.statistics.terms import Terms

Level = Annotated[float, Field(gt=0, le=1)]


def mean_pinball(truth: Floats, quantiles: Mapping[float, Floats]) -> Floats:
    total = np.zeros(len(truth))
    for level, predicted in quantiles.items():
        short = truth - predicted
        if 0 < level < 1:
            total += np.maximum(level * short, (level - 1) * short)
        else:  # a bound costs nothing while it holds, even an infinite one
            total += np.maximum(short if level else -short, 0)
    return total / len(quantiles)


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

    def statistic(self, setup: MetricSetup) -> Terms:
        return super().statistic(setup) if self.level else Terms(mean_pinball, of_quantiles=True)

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
        return estimate.noting(
            None if self.level else f"the central {100 * self.central(context.setup.task):g}% interval"
        )


class IntervalCoverage(_IntervalMetric, MeanMetric):
    """The share of truths inside the central interval, ends included. It should be close to the interval's level."""

    name = "interval_coverage"
    better = None
    bounds = (0, 1)
    formula = "share of rows with q((1 − level)/2) ≤ truth ≤ q((1 + level)/2)"

    def values(self, batch: Batch, model: Model) -> Floats:
        (low, high), truth = ends_of(self.central(batch.task), quantiles_of(batch, model)), truth_of(batch)
        return np.asarray((low <= truth) & (truth <= high))


class IntervalWidth(_IntervalMetric, MeanMetric):
    """How wide the central interval is on average. Narrower is better only while the coverage holds."""

    name = "interval_width"
    uses_truth = False
    better = None
    formula = "mean of q((1 + level)/2) − q((1 − level)/2)"

    def values(self, batch: Batch, model: Model) -> Floats:
        low, high = ends_of(self.central(batch.task), quantiles_of(batch, model))
        return high - low
