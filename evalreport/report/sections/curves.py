from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import polars as pl

from evalreport.arrays import Floats
from evalreport.engine.collector import Setting
from evalreport.report import formats
from evalreport.report.charts import plots
from evalreport.report.charts.chart import Chart, Group, rounded
from evalreport.report.rankings import RankingSection
from evalreport.report.view import View
from evalreport.statistics.scores.cuts import compact, spread
from evalreport.statistics.scores.ranked import Ranked

POINTS = 2400
Shape = Callable[[Floats, Floats], tuple[Floats, Floats]]


class Curves(RankingSection):
    """How well the scores rank the rows, across all thresholds. A better model's curve lies higher."""

    name = "curves"
    title = "Ranking curves"
    order = 400

    def summarise(self, ranked: Ranked, setting: Setting, among: int) -> Mapping[str, Any]:
        """The true and false positives as the threshold comes down, to the point where all rows are taken."""
        cuts = spread(ranked, max(40, min(240, POINTS // among)))
        found, false = (
            np.append(side.at_least(cuts.values)[::-1], side.total) for side in (ranked.positives, ranked.negatives)
        )
        kept = np.diff(found + false, prepend=0) > 0
        return {"tp": compact(found[kept]), "fp": compact(false[kept]), "complete": cuts.complete}

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        def chart(spec: Any, title: str, says: str, shape: Shape, metric: str | None = None) -> Chart:
            rows = {index: _series(view, index, found, shape, metric) for index, found in data["classes"].items()}
            return Chart(spec, title, f"{says}, with a line for each model.", rows, follows="class")

        taken = plots.axis("x", "Share of rows taken, highest scores first", plots.UNIT, format="%")
        gain = plots.lines(taken, plots.axis("y", "Share of positives found", plots.UNIT, format="%"))
        lift = plots.lines(taken, plots.axis("y", "Times better than at random"))
        roc = chart(plots.roc(), "ROC", "Recall against the false positive rate", _roc, "roc_auc")
        precision = chart(
            plots.precision_recall(),
            "Precision and recall",
            "Precision against recall",
            _precision,
            "average_precision",
        )
        gained = plots.layered(plots.guide((0, 0), (1, 1)), *gain)
        lifted = plots.layered(plots.guide((0, 1), (1, 1)), *lift)
        return {
            "roc": roc,
            "precision": precision,
            "gain": chart(gained, "Cumulative gain", "Positives found against rows taken", _gain),
            "lift": chart(lifted, "Lift", "Precision over the share of positives, against rows taken", _lift),
            "thinned": not all(one["complete"] for found in data["classes"].values() for one in found.values()),
        }


def _series(view: View, index: str, found: Mapping[str, Any], shape: Shape, metric: str | None) -> list[Group]:
    remarks = _areas(view, view.task.classes[int(index)], metric) if metric else {}
    groups: list[Group] = []
    for model, counts in view.detailed(found):
        x, y = shape(np.array(counts["tp"], float), np.array(counts["fp"], float))
        x, y = _corners(x, y)
        groups.append(view.series(model, x=rounded(x, 3), y=rounded(y, 3), remark=remarks.get(model.name)))
    return groups


def _areas(view: View, label: str, builtin: str) -> dict[str, str]:
    """By model, the area under the curve as the metrics have it. Thinning the curve does not touch it."""
    if not (metric := view.definition(builtin)) or "ovo" in metric.identity:
        return {}
    class_ = pl.col("class") == label if view.positive is None else pl.col("class").is_null()
    rows = view.metrics.filter(class_, pl.col("metric") == metric.name, pl.col("slice").is_null())
    short = "AUC" if builtin == "roc_auc" else "AP"
    return {row["model"]: f"{short} {formats.value(row)}" for row in rows.iter_rows(named=True)}


def _corners(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Leave out the points in the middle of a level or an upright stretch, which change nothing."""
    inner = ((x[:-2] == x[1:-1]) & (x[1:-1] == x[2:])) | ((y[:-2] == y[1:-1]) & (y[1:-1] == y[2:]))
    kept = np.ones(len(x), bool)
    kept[1:-1] = ~inner
    return x[kept], y[kept]


def _roc(tp: Floats, fp: Floats) -> tuple[Floats, Floats]:
    return np.append(0, fp / fp[-1]), np.append(0, tp / tp[-1])


def _precision(tp: Floats, fp: Floats) -> tuple[Floats, Floats]:
    precision = tp / (tp + fp)
    return np.append(0, tp / tp[-1]), np.append(precision[0], precision)


def _gain(tp: Floats, fp: Floats) -> tuple[Floats, Floats]:
    return np.append(0, (tp + fp) / (tp[-1] + fp[-1])), np.append(0, tp / tp[-1])


def _lift(tp: Floats, fp: Floats) -> tuple[Floats, Floats]:
    """Read off the gain curve at fixed shares, which is what breaking ties at random would give."""
    taken = np.array([0.01, 0.02, 0.03, 0.05, 0.075, *np.arange(2, 10) / 20, *np.arange(5, 11) / 10])
    return taken, np.interp(taken, *_gain(tp, fp)) / taken
