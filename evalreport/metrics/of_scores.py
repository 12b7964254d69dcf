"""Base classes for formulas over the order of the scores, and over their calibration."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from evalreport.common.arrays import Floats
from evalreport.common.threads import in_threads
from evalreport.core.task import Model, Task
from evalreport.metrics.base import Averaged, Metric
from evalreport.metrics.classical import Classical, Placements
from evalreport.metrics.estimate import Context, Estimate, MetricSetup, estimate_whole, numbers
from evalreport.statistics.bayesian_bootstrap import Resampler
from evalreport.statistics.scores.calibration import Calibration, CalibrationTally, Reliability
from evalreport.statistics.scores.contests import POOLED
from evalreport.statistics.scores.ranked import ExactlyRanked, Ranked, Ranking
from evalreport.statistics.scores.ranking import Rankings, RankingTally

# A few rows of a class flatter a formula such as average precision. In simulation, resampling shows under half of that.
_UNSEEN_BIAS = 2.5
_MOST_CLASSES_KEPT = 10  # their replicates, some megabytes each, then serve the next ranking metric too


class RankingMetric(Averaged):
    """A formula over one class's counts at every threshold."""

    needs = ("scores",)
    undefined_when = "the class has no rows, or has all of them"
    needs_negatives: ClassVar[bool] = True
    delong: ClassVar[bool] = False
    """Whether the value is an AUC, for which `method: classical` is DeLong's."""
    optimised: ClassVar[bool] = False
    """Whether it picks the best threshold, and so flatters the model a little."""

    @abstractmethod
    def compute(self, ranking: Ranking) -> ArrayLike:
        """Reduce the last axis: the result has the shape of `ranking.positives`."""

    def overshoot(self, value: Floats, positives: Floats) -> Floats:
        """How much too high a value tends to be when the class has only this many rows."""
        return np.zeros(len(value))

    def by_pairs(self) -> bool:
        """Whether each class meets every other class in turn, rather than all of them together."""
        return False

    def statistic(self, setup: MetricSetup) -> Rankings:
        averaging = self.averaging(setup.task)
        every_class = setup.task.positive is not None and averaging != "positive"
        if averaging == "micro":
            return Rankings("pooled", every_class)
        if self.by_pairs() and len(setup.task.classes) > 2:
            return Rankings("weighted pairs" if averaging == "weighted" else "pairs")
        return Rankings("rest", every_class)

    def estimate(self, tally: RankingTally, context: Context) -> Estimate:
        task, averaging = context.setup.task, self.averaging(context.setup.task)
        classes, ranked = np.array(list(tally.by_class)), list(tally.by_class.values())
        shares = (1.0,) if averaging in ("positive", "micro") else (1.0, 1 / len(classes))
        size = context.population.rows + (100_000 if context.resampler else 0)
        keep = len(ranked) <= _MOST_CLASSES_KEPT
        of_class = partial(self._of_class, resampler=context.resampler, shares=shares, keep=keep)
        found = list(in_threads(of_class, ranked, size * (len(ranked) - 1)))
        values, errors = np.array([(value, error) for value, error, _ in found]).T
        positives = np.array([one.totals[0] for one in ranked]) / context.population.pseudo_row_weight
        overshoots = np.nan_to_num(self.overshoot(values, positives))
        drawn = None if context.resampler is None else np.stack([replicates for _, _, replicates in found], axis=-1)
        if averaging == "micro":
            pooled = Estimate.overall(values[0], None if drawn is None else drawn[0, :, 0], _binned(errors[0]))
            return pooled.with_margins(overshoots[0])
        support = context.population.class_weight[classes]
        kept = (support > 0) | (task.positive is not None)
        notes = {int(index): note for index, error in zip(classes, errors, strict=True) if (note := _binned(error))}
        replicates = None if drawn is None else drawn[0][:, kept]
        margins = {index: (over, 0) for index, over in zip(classes[kept].tolist(), overshoots[kept], strict=True)}
        by_class = Estimate(classes[kept], values[kept], replicates, 0, notes, self._classical(tally, context), margins)
        if averaging == "positive":
            overall = self._positive_only(by_class, task)
            return self._completed(overall.recentred() if self.optimised else overall, by_class, task)
        weights = self._class_weights(support[kept], averaging)
        overall = self._mean(by_class, None if drawn is None else drawn[1][:, kept], weights, weights, task)
        bias = overall.bias * (_UNSEEN_BIAS if overall.bias > 0 else 1)
        further = overshoots[kept] @ weights / weights.sum() - max(bias, 0)
        overall = replace(overall, bias=bias).with_margins(further if further > 0 else 0)
        if not kept.all():
            overall = overall.noting(f"classes without rows are left out of the average ({(~kept).sum():,})")
        return self._completed(overall.noting(_binned(errors.max())), by_class, task)

    def _class_weights(self, support: Floats, averaging: str) -> Floats:
        if averaging == "macro":
            return np.ones(len(support))
        # A pair counts by its two classes' rows, so a class counts by the sum over its pairs.
        return (len(support) - 2) * support + support.sum() if self.by_pairs() else support

    def _of_class(
        self, ranked: Ranked, resampler: Resampler | None, shares: tuple[float, ...], keep: bool
    ) -> tuple[float, float, Floats]:
        """The value, the most that binning can have moved it, and replicates for each share of a pseudo-row."""
        replicates = np.full((len(shares), resampler.replicates if resampler else 0), np.nan)
        positives, negatives = ranked.totals
        if not positives or (self.needs_negatives and not negatives):
            return np.nan, 0, replicates
        with np.errstate(all="ignore"):  # a new thread starts with numpy's defaults
            value = float(self._apply(ranked.observed))
            error = max((abs(float(self._apply(extreme)) - value) for extreme in ranked.extremes()), default=0)
            if resampler is not None:
                drawn: Iterable[Ranking] = ranked.resampled(resampler, shares)
                if keep:
                    drawn = resampler.once((ranked, shares), partial(list, drawn))
                replicates = np.array([self._apply(ranking) for ranking in drawn])
                replicates += value - self._apply(ranked.coarse)
        return value, max(error, 1e-12) if ranked.extremes() else 0, replicates

    def _apply(self, ranking: Ranking) -> Floats:
        return numbers(self.compute(ranking), ranking.positives.shape)

    def _classical(self, tally: RankingTally, context: Context) -> dict[int, Classical]:
        if not (context.setup.classical and self.delong) or self.statistic(context.setup).scheme != "rest":
            return {}
        placed = {
            index: Placements(*ranked.placements())
            for index, ranked in tally.by_class.items()
            if index != POOLED and isinstance(ranked, ExactlyRanked) and min(ranked.totals) > 1
        }
        # With perfect separation DeLong claims certainty, so the bootstrap takes over.
        return {index: placements for index, placements in placed.items() if placements.error > 0}


def _binned(error: float) -> str | None:
    if not error > 0:
        return None
    unit = 10.0 ** (math.floor(math.log10(error)) - 1)
    return f"scores were binned to fit in memory; the error is at most {math.ceil(error / unit) * unit:.1e}"


class CalibrationMetric(Metric):
    """A formula over equal-width bins of confidence."""

    needs = ("probabilities",)

    bins: Annotated[int, Field(ge=1, le=1000)] = 10

    @abstractmethod
    def compute(self, bins: Reliability) -> ArrayLike:
        """Reduce the last axis."""

    def unavailable(self, task: Task, model: Model) -> str | None:
        as_scored = model.model_copy(update={"scores": "probabilities"}) if model.has_confidence else model
        return super().unavailable(task, as_scored)

    def statistic(self, setup: MetricSetup) -> Calibration:
        return Calibration(self.bins)

    def estimate(self, tally: CalibrationTally, context: Context) -> Estimate:
        estimate = estimate_whole(self.compute, tally.observed, tally.resampled, context.resampler)
        # Noise alone opens gaps. Resampling doubles its variance, and so shows only this much of its effect.
        return estimate.recentred(bias_factor=1 / (math.sqrt(2) - 1))
