from collections.abc import Iterable, Iterator, Mapping
from decimal import ROUND_FLOOR, Context
from typing import Any

import numpy as np

from evalreport import Finding, Model, Section, Setting, Statistic, Tallies
from evalreport.kinds.detection.matches import Cuts, Matches, MatchTally
from evalreport.report import formats, plots
from evalreport.report.charts import Chart, Group, rounded
from evalreport.report.view import DETAILED_MODELS, View, share

_ALL = "all"
_RECALLS = np.linspace(0, 1, 41)
_POINTS = 60
_LINES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}


class BoxCurves(Section):
    """A lower cut finds more objects and keeps more false boxes. A detection is right here at an IoU of 0.5."""

    name = "box_curves"
    title = "Precision, recall and the cut"
    order = 280
    kinds = ("detection",)

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        return [(model, Matches()) for model in setting.task.working_models]

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        found = {model.name: tallies.of(model, statistic) for model, statistic in self.needs(setting)}
        if not (found := {name: tally for name, tally in found.items() if tally.cuts.f1.any()}):
            return None
        true = next(iter(found.values())).true_boxes(0).sum(1)
        most = share(400, list(found)[:DETAILED_MODELS], least=10, most=100)
        classes = np.argsort(-true, kind="stable")[: min(most, np.count_nonzero(true))].tolist()
        models = {name: _curves(tally, {index: true[index] for index in classes}) for name, tally in found.items()}
        return {"models": models, "classes": classes, "present": int(np.count_nonzero(true))}

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        entries, keys = view.detailed(data["models"]), [_ALL, *map(str, data["classes"])]
        by_class = {key: [_line(view, model, entry["classes"][key]) for model, entry in entries] for key in keys}
        by_model = {model.name: _against_score(entry["cuts"]) for model, entry in entries}
        x, y = plots.axis("x", "Lowest score kept"), plots.axis("y", "Value", plots.UNIT)
        return {
            "entries": entries,
            "keys": keys,
            "labels": ["All classes", *(view.task.classes[index] for index in data["classes"])],
            "curves": Chart(
                plots.precision_recall(), "Precision and recall", "A line for each model.", by_class, follows="class"
            ),
            "cuts": Chart(
                plots.lines(x, y, tip=plots.tooltip(x, y, series="Metric")),
                "All classes, at each cut",
                "Precision, recall and F1 by score.",
                by_model,
                follows="model",
            ),
        }

    def findings(self, view: View, data: Any) -> Iterator[Finding]:
        if entry := data["models"].get(name := view.models[0].name):
            best = entry["classes"][_ALL]["best"]
            found, right = formats.percent(best["recall"]), formats.percent(best["precision"])
            words = f"Cut at a score of {best['cut']}, {name} finds {found} of the objects"
            yield Finding("Best cut", f"{words}, and {right} of its boxes are right.", model=name)


def _curves(tally: MatchTally, true: Mapping[int, float]) -> dict[str, Any]:
    ranked, cuts, classes = tally.detections, tally.cuts, {_ALL: _curve(tally.cuts)}
    for index, boxes in true.items():
        classes[str(index)] = _curve(
            Cuts.of(ranked.only(np.arange(*ranked.label.searchsorted([index, index + 1]))), boxes)
        )
    wanted = np.linspace(cuts.score[-1], cuts.score[0], _POINTS)
    shown = np.unique([*(len(cuts.score) - 1 - cuts.score[::-1].searchsorted(wanted)), cuts.f1.argmax()])
    return {"classes": classes, "cuts": {name: rounded(column[shown], 3) for name, column in cuts._asdict().items()}}


def _curve(cuts: Cuts) -> dict[str, Any]:
    """The best precision that reaches each recall, and the cut with the best F1."""
    if not cuts.f1.any():
        return {"recall": [0], "precision": [0], "best": None}
    recall = np.append(_RECALLS[cuts.recall[-1] > _RECALLS], cuts.recall[-1])
    precision = np.maximum.accumulate(cuts.precision[::-1])[::-1][cuts.recall.searchsorted(recall)]
    best: dict[str, Any] = {name: float(column[cuts.f1.argmax()]) for name, column in cuts._asdict().items()}
    best["cut"] = _shown(best["score"])
    return {"recall": rounded(recall, 3), "precision": rounded(precision, 3), "best": best}


def _shown(score: float) -> str:
    """Rounded down, so that it keeps the same detections. Scores that crowd under 1 get more digits."""
    return format(Context(5 if 0.99 < score < 1 else 3, ROUND_FLOOR).create_decimal(repr(score)), "f")


def _line(view: View, model: Model, curve: Mapping[str, Any]) -> Group:
    remark = curve["best"] and f"best cut {curve['best']['cut']}"
    return view.series(model, x=curve["recall"], y=curve["precision"], remark=remark)


def _against_score(cuts: Mapping[str, Any]) -> list[Group]:
    return [
        {"series": title, "colour": f"var(--class-{place})", "dash": 0, "x": cuts["score"], "y": cuts[name]}
        for place, (name, title) in enumerate(_LINES.items(), 1)
    ]
