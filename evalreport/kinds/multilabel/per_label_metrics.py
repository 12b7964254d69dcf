"""Applies the metrics that exist for each class, those of plugins too, to labels."""

from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np

from evalreport.core.task import Task
from evalreport.kinds.multilabel.statistics.counts import ByLabel, ByRow, WholeSets
from evalreport.kinds.multilabel.statistics.row_rankings import RowRankings, RowValues
from evalreport.metrics.averaging import Averaged
from evalreport.metrics.base import Metric
from evalreport.metrics.estimate import Context, Estimate, Setup, UndefinedError
from evalreport.metrics.of_labels import ClassMetric, RowShare
from evalreport.metrics.of_scores import RankingMetric
from evalreport.statistics.confusion import ClassCounts
from evalreport.statistics.counting import SparseCounts


class _OverLabels(Averaged):
    def _completed(self, overall: Estimate, by_class: Estimate, task: Task) -> Estimate:
        return overall.with_classes(by_class)  # two labels are not a choice between two classes

    def _mean_of_rows(self, rows: RowValues, context: Context) -> Estimate:
        weight = rows.weight.sum()
        if not weight:
            raise UndefinedError("it is undefined in every row")
        low, high = self.bounds
        extremes = low if np.isfinite(low) else rows.sums.least, high if np.isfinite(high) else rows.sums.most
        replicates = rows.sums.resampled(rows.weight, context.resampler, extremes) if context.resampler else None
        left_out = 1 - weight / context.population.weight
        note = f"undefined in {left_out:.1%} of the rows, which are left out" if left_out > 1e-12 else None
        return Estimate.overall(rows.sums.total.sum() / weight, replicates, note)


class _OfSets(_OverLabels, ClassMetric):
    def statistic(self, setup: Setup) -> Any:
        return ByRow() if self.average == "samples" else ByLabel()

    def estimate(self, tally: Any, context: Context) -> Estimate:
        if self.average != "samples":
            return super().estimate(tally, context)
        return self._mean_of_rows(self._row_values(tally), context)

    def _row_values(self, tally: SparseCounts) -> RowValues:
        *codes, bucket = tally.codes
        tp, fp, fn, unknown = (code.astype(float) for code in codes)
        values = self._apply(ClassCounts(tp, fp, fn, np.maximum(tally.shape[0] - 1 - tp - fp - fn - unknown, 0)))
        best = {"higher": self.bounds[1], "lower": self.bounds[0], None: np.nan}[self.better]
        otherwise = np.nan if self.undefined_as is None else self.undefined_as
        values = np.where(np.isnan(values), np.where(tp + fp + fn == 0, best, otherwise), values)
        return RowValues.of(values, tally.weight, bucket, tally.shape[-1])


class _OfScores(_OverLabels, RankingMetric):
    def by_pairs(self) -> bool:
        return False  # a label meets only its own absence

    def statistic(self, setup: Setup) -> Any:
        return RowRankings(self._apply, self.needs_negatives) if self.average == "samples" else super().statistic(setup)

    def estimate(self, tally: Any, context: Context) -> Estimate:
        return self._mean_of_rows(tally, context) if self.average == "samples" else super().estimate(tally, context)


class _OfWholeSets(RowShare):
    def statistic(self, setup: Setup) -> WholeSets:
        return WholeSets(keep_rows=setup.classical)

    @classmethod
    def summary(cls) -> str:
        return f"The share of rows whose set of labels is {'wholly right' if cls.right else 'wrong in any label'}."


_WAYS = ((ClassMetric, _OfSets), (RankingMetric, _OfScores), (RowShare, _OfWholeSets))


def over_labels(metric: Metric) -> Metric | None:
    """The same formula and options on this kind's tallies, or None if it has no meaning for labels."""
    adapted = _adapted(type(metric))
    options = {option.name: getattr(metric, option.name) for option in fields(metric)}
    return None if adapted is None else adapted(**options)


@cache
def _adapted(metric: type[Metric]) -> type[Metric] | None:
    way = next((way for base, way in _WAYS if issubclass(metric, base)), None)
    # Without a name of its own, it stays out of the registry.
    return way and type(metric.__name__, (way, metric), {"__module__": metric.__module__, "__doc__": metric.__doc__})
