from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import polars as pl

from evalreport import Floats, Setting, View
from evalreport.report import bands, formats, plots
from evalreport.report.charts import Chart, Group, Layer, rounded
from evalreport.report.section import RankingSection
from evalreport.statistics.scores.cuts import compact, spread
from evalreport.statistics.scores.ranked import Ranked

POINTS = 2400
GAIN_POINTS = 40
# Where the bands are drawn: closer together where the curves usually bend.
_RATES = np.array([0, 0.002, 0.005, 0.01, 0.02, 0.035, 0.05, 0.075, *np.arange(2, 8) / 20, *np.arange(4, 11) / 10])
_RECALLS = np.array([0.01, 0.025, *np.arange(1, 19) / 20, 0.925, 0.95, 0.97, 0.985, 0.995, 1])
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
        saved = {"tp": compact(found[kept]), "fp": compact(false[kept]), "complete": cuts.complete}
        return saved | ({"effective_rows": _effective(ranked, setting)} if bands.needs_effective_rows(setting) else {})

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        level = view.results.provenance.level

        def chart(spec: list[Layer], title: str, says: str, shape: Shape) -> Chart:
            rows = {index: _series(view, int(index), found, shape) for index, found in data["classes"].items()}
            return Chart(spec, title, f"{says}, with a line for each model.", rows, follows="class")

        roc, precision = plots.roc(banded=bool(level)), plots.precision_recall(banded=bool(level))
        taken = plots.axis("x", "Share of rows taken, highest scores first", plots.UNIT, format="%")
        found = plots.axis("y", "Share of positives found", plots.UNIT, format="%")
        gain = [plots.guide((0, 0), (1, 1)), *plots.lines(taken, found)]
        lift = [plots.guide((0, 1), (1, 1)), *plots.lines(taken, plots.axis("y", "Times better than at random"))]
        return {
            "roc": chart(roc, "ROC", "Recall against the false positive rate", _roc),
            "precision": chart(precision, "Precision and recall", "Precision against recall", _precision),
            "gain": chart(gain, "Cumulative gain", "Positives found against rows taken", _smooth_gain),
            "lift": chart(lift, "Lift", "Precision over the share of positives, against rows taken", _lift),
            "thinned": not all(one["complete"] for models in data["classes"].values() for one in models.values()),
            "level": level,
            "most_bands": bands.MOST_BANDS,
        }


def _effective(ranked: Ranked, setting: Setting) -> list[float]:
    """What the positives, the negatives and the share of positives are worth in independent rows."""
    negatives, positives = ranked.count_buckets().cumsum(-1).swapaxes(0, 1)
    sums = [(side, side[:, -1]) for side in (positives, negatives)]
    sums.append((positives[:, -1], positives[:, -1] + negatives[:, -1]))
    return rounded(bands.effective_rows(parts, wholes, setting) for parts, wholes in sums)


def _band(view: View, counts: Mapping[str, Any], shape: Shape) -> Group:
    tp, fp = (np.array([0, *counts[side]], float) for side in ("tp", "fp"))
    level, rows = view.results.provenance.level, bands.independent_rows(view, counts, [tp[-1], fp[-1], tp[-1] + fp[-1]])
    if not (level and rows):
        return {}
    rates = fp / fp[-1], tp / tp[-1]
    if shape is _roc:
        at, ends = _RATES, bands.roc_band(_RATES, *rates, rows, level)
    else:
        at, ends = _RECALLS, bands.precision_band(_RECALLS, *rates, tp[-1] / (tp[-1] + fp[-1]), rows, level)
    low, high = np.floor(ends[0] * 1000) / 1000, np.ceil(ends[1] * 1000) / 1000
    return {"at": rounded(at, 3), "low": rounded(low, 3), "high": rounded(high, 3)}


def _series(view: View, index: int, found: Mapping[str, Any], shape: Shape) -> list[Group]:
    """The curves whose area is a metric have that value in their legend, and a band."""
    area = "roc_auc" if shape is _roc else "average_precision" if shape is _precision else None
    remarks = _areas(view, view.task.classes[index], area) if area else {}
    groups: list[Group] = []
    for model, counts in view.detailed(found):
        x, y = _corners(*shape(np.array(counts["tp"], float), np.array(counts["fp"], float)))
        line = {"x": rounded(x, 3), "y": rounded(y, 3)}
        band = _band(view, counts, shape) if area and len(groups) < bands.MOST_BANDS else {}
        # A group has as many rows as its first column.
        columns = {**band, **line} if len(band.get("at", ())) > len(x) else {**line, **band}
        groups.append(view.series(model, **columns, remark=remarks.get(model.name)))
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


def _smooth_gain(tp: Floats, fp: Floats) -> tuple[Floats, Floats]:
    """The curve has no sharp turns once it has many points, so a few of them draw it."""
    kept = np.unique(np.linspace(0, len(tp) - 1, GAIN_POINTS).round().astype(int))
    return _gain(tp[kept], fp[kept])


def _lift(tp: Floats, fp: Floats) -> tuple[Floats, Floats]:
    """Read off the gain curve at fixed shares, which is what breaking ties at random would give."""
    taken = np.array([0.01, 0.02, 0.03, 0.05, 0.075, *np.arange(2, 10) / 20, *np.arange(5, 11) / 10])
    return taken, np.interp(taken, *_gain(tp, fp)) / taken
