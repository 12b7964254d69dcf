from collections.abc import Mapping
from decimal import ROUND_FLOOR, Context
from typing import Any

import numpy as np

from evalreport import Confusion, Model, Rankings, Setting, Statistic, View
from evalreport.common.arrays import Bools, Floats, Precision, as_precise
from evalreport.report import formats, plots
from evalreport.report.charts import Chart, Layer
from evalreport.report.rows import rows_allowed
from evalreport.report.section import ModelSection, has_both_sides
from evalreport.statistics.scores.contests import ROUND_THRESHOLDS
from evalreport.statistics.scores.cuts import (
    Cuts,
    as_typed,
    compact,
    on_edges,
    round_steps,
    score_range,
    shortest_between,
    spread,
)
from evalreport.statistics.scores.ranked import Ranked
from evalreport.statistics.sorting import distinct

_ROUNDED_DOWN = Context(prec=6, rounding=ROUND_FLOOR)
_RECALLS = np.arange(201) / 200


class ThresholdExplorer(ModelSection):
    """A row is called positive when its score reaches the threshold. Raising it trades false alarms for
    misses."""

    name = "threshold"
    title = "Threshold explorer"
    order = 450
    kinds = ("classification",)

    def applies(self, model: Model, setting: Setting) -> bool:
        return setting.task.positive is not None and model.scores != "none"

    def statistics(self, model: Model, setting: Setting) -> list[Statistic[Any]]:
        return [Rankings()] if model.unlabelled else [Rankings(), Confusion()]

    def summarise(self, model: Model, setting: Setting, tallies: list[Any]) -> Any:
        positive = setting.task.positive
        if not has_both_sides(ranked := tallies[0].by_class[positive]):
            return None
        # The true and the false positives among the model's own labels, which the leaderboard counts.
        table = None if model.unlabelled else tallies[1].observed
        own = compact(np.array([table.correct[positive], table.false_alarms[positive]])) if table else None
        return _counts(ranked, model, own, self.room(setting, 8000, least=400, most=4000), rows_allowed(setting))

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        entries = view.detailed(data["models"])

        def chart(layers: list[Layer], curve: str) -> Chart:
            description = f"The threshold's point on the {curve} curve."
            return Chart([*layers, plots.ring("point")], f"On the {curve} curve", description, height=230)

        return {
            "entries": entries,
            "saved": {model.name: view.series(model, **entry) for model, entry in entries},
            "origins": {model.name: _origin(view, model, entry) for model, entry in entries},
            "roc": chart(plots.roc(), "ROC"),
            "precision": chart(plots.precision_recall(), "precision-recall"),
        }


def _usual(model: Model) -> float:
    return model.threshold if model.threshold is not None else 0.5 if model.scores == "probabilities" else 0.0


def _gives(own: list[float], ranked: Ranked, thresholds: Floats) -> Bools:
    tp, fp = ranked.positives.at_least(thresholds), ranked.negatives.at_least(thresholds)
    return np.isclose(tp, own[0], rtol=1e-9, atol=0) & np.isclose(fp, own[1], rtol=1e-9, atol=0)


def _own_threshold(own: list[float], ranked: Ranked, model: Model) -> Floats:
    """One that gives the model's own labels where the usual one does not, as when it calls a tie negative."""
    if ranked.edges is not None or _gives(own, ranked, as_precise(np.array([_usual(model)]), model.precision)).all():
        return np.empty(0)
    scores = np.union1d(ranked.positives.values, ranked.negatives.values)
    places = np.flatnonzero(_gives(own, ranked, scores[1:]))[:1]
    return shortest_between(as_typed(scores[places], model.precision), as_typed(scores[places + 1], model.precision))


def _counts(ranked: Ranked, model: Model, own: list[float] | None, most: int, from_rows: bool) -> dict[str, Any]:
    cuts = _offered(ranked, most, from_rows, model.precision)
    usual = _usual(model)
    wanted = np.union1d(cuts.values, [usual, *(_own_threshold(own, ranked, model) if own and from_rows else ())])
    if ranked.edges is not None and not from_rows:  # apart from the hundredths, the edges are rows' scores
        wanted = ROUND_THRESHOLDS
    thresholds = np.unique(as_typed(on_edges(as_precise(wanted, model.precision), ranked), model.precision))
    compared = as_precise(thresholds, model.precision)
    fits = _gives(own, ranked, compared) if own else np.zeros(len(compared), bool)
    return {
        "thresholds": thresholds.tolist(),
        "tp": compact(ranked.positives.at_least(compared)),
        "fp": compact(ranked.negatives.at_least(compared)),
        "positives": compact(np.array([ranked.positives.total]))[0],
        "negatives": compact(np.array([ranked.negatives.total]))[0],
        "start": int(np.lexsort((np.abs(thresholds - usual), ~fits))[0]),
        "own": own,
        "every": cuts.complete,
        "optimal": from_rows and ranked.edges is None,
    }


def _origin(view: View, model: Model, entry: Mapping[str, Any]) -> str:
    """Where the explorer starts, and why its figures there are not the leaderboard's, if they are not."""
    threshold, tp, fp = (entry[name][entry["start"]] for name in ("thresholds", "tp", "fp"))
    starts, own = f"The explorer starts at {threshold:.12g}", entry.get("own")
    if own is None:
        return f"{starts}."
    metric = view.definition("f1")
    row = view.overall.get((model.name, metric.name)) if metric else None
    differs = row and row["value"] is not None and not np.isclose(row["value"], 2 * tp / (tp + fp + entry["positives"]))
    listed = formats.value(row) if row and differs else None
    if metric and listed and (average := metric.averaging.get(view.task.dataset)) not in (None, "positive"):
        return f"{starts}. Its F1 is the positive class's, and the leaderboard's {listed} is the {average} average."
    if not np.allclose(own, [tp, fp], rtol=1e-8, atol=0):
        figures = f"the leaderboard's F1 is {listed}" if listed else "the leaderboard's figures differ"
        return f"{starts}. The model's own labels are not those of this threshold, so {figures}."
    words = f"{starts}, which gives the model's own labels, as the leaderboard counts them."
    if threshold != _usual(model):
        words += f" At {_usual(model):.12g} some rows would get another label, such as any that score exactly that."
    if listed and view.task.folds > 1:
        words += f" The leaderboard's F1 of {listed} is a mean over the folds or their repeats."
    return words


def _offered(ranked: Ranked, most: int, from_rows: bool, precision: Precision) -> Cuts:
    """Every score, or else those at which any goal is best met. Even steps alone give nothing away about a row."""
    low, high = score_range(ranked)
    steps = round_steps(low, high, 100 if from_rows else 200)
    if not from_rows:
        return Cuts(steps, False)
    if (every := spread(ranked, most)).complete:
        scores = as_typed(every.values, precision)
        # Rounded down, a score still tells on which side of it any threshold of six digits falls.
        short = np.array([float(_ROUNDED_DOWN.create_decimal(repr(score))) for score in scores.tolist()])
        return Cuts(np.append(np.where(short > np.append(-np.inf, scores[:-1]), short, scores), steps[-1]), True)
    best = np.concatenate([spread(ranked, most // 16).values, _optimal(ranked)])
    if ranked.edges is None:
        sides = [(side.values, side.values.searchsorted(best)) for side in (ranked.positives, ranked.negatives)]
        below = np.max([np.where(places > 0, side[places - 1], steps[0]) for side, places in sides], axis=0)
        best = shortest_between(as_typed(below, precision), as_typed(best, precision))
    return Cuts(np.concatenate([steps, best]), False)


def _optimal(ranked: Ranked) -> Floats:
    """The scores with the best precision at each half percent of recall, and the corners of the ROC curve's convex
    hull, among which are the best F1 and the lowest cost at any prices."""
    falling = ranked.observed
    tp, fp, precision = falling.tp, falling.fp, falling.precision
    unbeaten = np.flatnonzero(precision >= np.maximum.accumulate(precision[::-1])[::-1])
    for_recalls = unbeaten[falling.recall[unbeaten].searchsorted(_RECALLS).clip(max=len(unbeaten) - 1)]
    hull = np.arange(len(tp))
    while True:
        up, right = np.diff(tp[hull], prepend=0), np.diff(fp[hull], prepend=0)
        if (is_corner := np.append(up[:-1] * right[1:] > up[1:] * right[:-1], True)).all():
            return np.take(distinct(ranked.positives.values), -1 - np.union1d(hull, for_recalls))
        hull = hull[is_corner]
