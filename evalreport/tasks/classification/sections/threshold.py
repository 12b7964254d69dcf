from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from evalreport.arrays import Floats, Precision, as_precise
from evalreport.engine.collector import Setting, Tallies
from evalreport.report.charts import plots
from evalreport.report.charts.chart import Chart
from evalreport.report.rankings import has_both_sides
from evalreport.report.rows.examples import rows_allowed
from evalreport.report.section import Section
from evalreport.report.view import DETAILED_MODELS, View, share
from evalreport.statistics.base import Statistic
from evalreport.statistics.scores.cuts import (
    Cuts,
    as_typed,
    compact,
    distinct,
    on_edges,
    round_steps,
    score_range,
    shortest_between,
    spread,
)
from evalreport.statistics.scores.ranked import Ranked
from evalreport.statistics.scores.ranking import ROUND_THRESHOLDS, Rankings
from evalreport.task import Model, Task
from evalreport.tasks.classification.models import scored_models


class ThresholdExplorer(Section):
    """A row is called positive when its score reaches the threshold. Raising it trades false alarms for
    misses."""

    name = "threshold"
    title = "Threshold explorer"
    order = 450
    kinds = ("classification",)

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        return [(model, Rankings()) for model in _models(setting.task)]

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        models, found = _models(setting.task), {}
        most = share(3000, models[:DETAILED_MODELS], least=100, most=600)
        for model in models:
            assert setting.task.positive is not None
            ranked = tallies.of(model, Rankings()).by_class[setting.task.positive]
            if has_both_sides(ranked):
                found[model.name] = _counts(ranked, model, most, rows_allowed(setting))
        return {"models": found} if found else None

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        entries = view.detailed(data["models"])
        here = plots.ring("point")
        return {
            "entries": entries,
            "saved": {model.name: view.series(model, **entry) for model, entry in entries},
            "roc": Chart(plots.roc(here), "On the ROC curve", "The threshold's point on the ROC curve.", height=230),
            "precision": Chart(
                plots.precision_recall(here),
                "On the precision-recall curve",
                "The threshold's point on the precision-recall curve.",
                height=230,
            ),
        }


def _models(task: Task) -> list[Model]:
    return [] if task.positive is None else scored_models(task)


def _counts(ranked: Ranked, model: Model, most: int, from_rows: bool) -> dict[str, Any]:
    cuts = _offered(ranked, most, from_rows, model.precision)
    usual = model.threshold if model.threshold is not None else 0.5 if model.scores == "probabilities" else 0.0
    wanted = np.union1d(cuts.values, [usual])
    if ranked.edges is not None and not from_rows:  # apart from the hundredths, the edges are rows' scores
        wanted = ROUND_THRESHOLDS
    thresholds = np.unique(as_typed(on_edges(as_precise(wanted, model.precision), ranked), model.precision))
    compared = as_precise(thresholds, model.precision)
    return {
        "thresholds": thresholds.tolist(),
        "tp": compact(ranked.positives.at_least(compared)),
        "fp": compact(ranked.negatives.at_least(compared)),
        "positives": compact(np.array([ranked.positives.total]))[0],
        "negatives": compact(np.array([ranked.negatives.total]))[0],
        "start": int(np.abs(thresholds - usual).argmin()),
        "complete": cuts.complete,
    }


def _offered(ranked: Ranked, most: int, from_rows: bool, precision: Precision) -> Cuts:
    """Short numbers that fall between the scores. Even steps alone give nothing away about any one row."""
    low, high = score_range(ranked)
    if not from_rows:
        return Cuts(round_steps(low, high, most // 3), False)
    steps = round_steps(low, high, most // 6)
    every = spread(ranked, most)
    if every.complete:
        return Cuts(np.concatenate([steps[:1], _between(as_typed(every.values, precision)), steps[-1:]]), True)
    anchors = spread(ranked, most * 3 // 4).values
    near = _between(as_typed(anchors, precision)) if ranked.edges is None else anchors
    return Cuts(np.concatenate([steps, near, _best_for_f1(ranked, precision)]), False)


def _between(ascending: Floats) -> Floats:
    return shortest_between(ascending[:-1], ascending[1:])


def _best_for_f1(ranked: Ranked, precision: Precision) -> Floats:
    """The best of all thresholds, which thinning would most likely skip. It lies at a positive's score."""
    falling = ranked.observed
    place = np.argmax(falling.tp / (falling.tp + falling.fp + falling.positives))
    best = distinct(ranked.positives.values)[[-1 - place]]
    lower = [side.values[: np.searchsorted(side.values, best[0])][-1:] for side in (ranked.positives, ranked.negatives)]
    if ranked.edges is not None or not (below := np.concatenate(lower)).size:
        return best
    return _between(as_typed(np.append(below.max(), best), precision))
