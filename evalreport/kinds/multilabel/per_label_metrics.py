"""Applies the metrics that exist for each class, those of plugins too, to labels."""

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evalreport import ClassCounts, ClassMetric, Estimate, Metric, MetricSetup, Ranking, RankingMetric, RowShare, Task
from evalreport.common.arrays import Bools, Floats
from evalreport.kinds.multilabel.statistics import ByLabel, WholeSets, marks_of, row_counts, sets_of
from evalreport.metrics.base import Averaged
from evalreport.metrics.of_sums import SumsMetric, mean_of_one_column
from evalreport.statistics.counting import count
from evalreport.statistics.sums import Summed, Units

_CELLS_AT_ONCE = 1 << 17


class _OverLabels(Averaged):
    def _completed(self, overall: Estimate, by_class: Estimate, task: Task) -> Estimate:
        return overall.with_classes(by_class)  # two labels are not a choice between two classes


class _OfSets(_OverLabels, ClassMetric):
    def statistic(self, setup: MetricSetup) -> Any:
        return ByLabel()


class _OfScores(_OverLabels, RankingMetric):
    def by_pairs(self) -> bool:
        return False  # a label meets only its own absence


class _OfRows(SumsMetric):
    """`average: samples`: the mean over rows of the formula on each row's own labels."""

    left_out_when = "it is undefined"

    @property
    def _formula(self) -> Callable[..., ArrayLike]:
        return mean_of_one_column  # `compute` is the formula for one row

    def statistic(self, setup: MetricSetup) -> Summed:
        return replace(super().statistic(setup), shares_work=False)


class _OfRowSets(_OfRows, ClassMetric):  # type: ignore[misc]
    def per_unit(self, units: Units) -> Mapping[str, ArrayLike]:
        truth, predicted = sets_of(units.batch, units.model)
        known, invalid = marks_of(units.truth)[1], units.batch.predictions[units.model.name].invalid
        tp, given, true = (row_counts(marks).astype(float) for marks in (truth & predicted, predicted, truth))
        given += 0 if invalid is None else invalid
        tn = (truth.shape[1] if known is None else row_counts(known)) - given - true + tp
        values = self._apply(ClassCounts(tp, given - tp, true - tp, tn.clip(0)))
        best = {"higher": self.bounds[1], "lower": self.bounds[0], None: np.nan}[self.better]
        otherwise = np.nan if self.undefined_as is None else self.undefined_as
        values = np.where(np.isnan(values), np.where(given + true == 0, best, otherwise), values)
        return {"values": np.where(np.isinf(values), np.nan, values)}


class _OfRowScores(_OfRows, RankingMetric):  # type: ignore[misc]
    def per_unit(self, units: Units) -> Mapping[str, ArrayLike]:
        (truth, known), scores = marks_of(units.truth), np.asarray(units.batch.predictions[units.model.name].scores)
        step = max(1, _CELLS_AT_ONCE // truth.shape[1])
        blocks = (slice(start, start + step) for start in range(0, len(units), step))
        parts = [self._values(truth[rows], scores[rows], known if known is None else known[rows]) for rows in blocks]
        return {"values": np.concatenate(parts)}

    def _values(self, truth: Bools, scores: Floats, known: Bools | None) -> Floats:
        order = np.argsort(-scores, axis=1)
        falling, is_true = np.take_along_axis(scores, order, 1), np.take_along_axis(truth, order, 1)
        cell = np.cumsum(np.diff(falling, axis=1, prepend=falling[:, :1]) < 0, axis=1)  # tied scores share one
        row = np.repeat(np.arange(len(scores)), scores.shape[1])
        codes: list[Any] = [is_true.ravel().view(np.uint8), row, np.ravel(cell).astype(np.int64)]
        weight = None if known is None else np.take_along_axis(known, order, 1).ravel().astype(float)
        false, true = count(codes, (2, *scores.shape), weight)
        ranking = Ranking.of_cells(true, false)
        defined = (ranking.positives > 0) & ((ranking.negatives > 0) | (not self.needs_negatives))
        return np.where(defined, self._apply(ranking), np.nan)


class _OfWholeSets(RowShare):
    def statistic(self, setup: MetricSetup) -> WholeSets:
        return WholeSets(keep_rows=setup.classical)

    @classmethod
    def summary(cls) -> str:
        return f"The share of rows whose set of labels is {'wholly right' if cls.right else 'wrong in any label'}."


_WAYS = ((ClassMetric, _OfSets), (RankingMetric, _OfScores), (RowShare, _OfWholeSets))
_WAYS_BY_ROW = ((ClassMetric, _OfRowSets), (RankingMetric, _OfRowScores))


def over_labels(metric: Metric) -> Metric | None:
    """The same formula and options on this kind's tallies, or None if it has no meaning for labels."""
    adapted = _adapted(type(metric), getattr(metric, "average", None) == "samples")
    options = {option.name: getattr(metric, option.name) for option in fields(metric)}
    return None if adapted is None else adapted(**options)


@cache
def _adapted(metric: type[Metric], by_row: bool) -> type[Metric] | None:
    way = next((way for base, way in (_WAYS_BY_ROW if by_row else _WAYS) if issubclass(metric, base)), None)
    # Without a name of its own, it stays out of the registry.
    return way and type(metric.__name__, (way, metric), {"__module__": metric.__module__, "__doc__": metric.__doc__})
