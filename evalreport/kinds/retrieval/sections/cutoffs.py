from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from evalreport import Finding, Floats, Model, Section, Setting, Statistic, Tallies, Task, View
from evalreport.kinds.retrieval.lists import KIND_NAME, SHOWN
from evalreport.kinds.retrieval.metrics.of_queries import HitRate, Judged, Ndcg, Precision, QueryMean, Recall
from evalreport.report import plots
from evalreport.report.charts import Chart, rounded
from evalreport.report.formats import percent
from evalreport.statistics.sums import Summed, Units

_CUTOFFS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)
_TITLES: dict[type[QueryMean], str] = {Ndcg: "nDCG", Recall: "Recall", Precision: "Precision", HitRate: "Hit rate"}
_TELLING_GAP = 0.1


def _cutoffs(task: Task) -> list[int]:
    longest = min(max(task.details["longest"], 1), _CUTOFFS[-1])
    return [*(k for k in _CUTOFFS if k < longest), longest]


def _at_cutoffs(units: Units) -> Mapping[str, Floats]:
    metrics: list[Any] = [*_TITLES, Judged]
    return {
        metric.name: np.column_stack([metric.configured({"k": k}).values(units) for k in _cutoffs(units.task)])
        for metric in metrics
    } | {"answered": units.prediction.counts > 0, "all": np.ones(len(units))}


_CURVES = Summed(_at_cutoffs, is_mean=True)


class _OverCutoffs(Section):
    kinds = (KIND_NAME,)

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        return [(model, _CURVES) for model in setting.task.working_models]

    def _chart(self, view: View, data: Any, field: str, title: str, **look: Any) -> Chart:
        rows = [view.series(model, k=data["k"], value=saved[field]) for model, saved in view.detailed(data["models"])]
        x = plots.axis(
            "k",
            "k, the number of items from the top",
            {"type": "log", "nice": False},
            values=data["k"],
            labelExpr="datum.value",
        )
        spec = plots.lines(x, plots.axis("value", title, {"zero": True}, **look), dots=True)
        return Chart(spec, f"{title} at k", f"{title} against k, with a line for each model.", {"": rows}, height=230)


class Cutoffs(_OverCutoffs):
    """How good the lists are when only their first k items count. Read them at the k that your users see, or that
    you pass on to a reranker or a language model."""

    name = "cutoffs"
    title = "Quality by depth"
    order = 200

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        found = {}
        for model in setting.task.working_models:
            sums = tallies.of(model, _CURVES)
            found[model.name] = {
                one.name: rounded(sums.columns[one.name].sum(0) / sums.columns["all"].sum()) for one in _TITLES
            }
        return {"k": _cutoffs(setting.task), "models": found} if found else None

    def draw(self, view: View, data: Any) -> Mapping[str, Any] | None:
        charts = {metric.name: self._chart(view, data, metric.name, title) for metric, title in _TITLES.items()}
        return charts if len(data["k"]) > 1 else None

    def findings(self, view: View, data: Any) -> Iterator[Finding]:
        best, cutoffs = view.models[0].name, data["k"]
        recall, at = data["models"][best]["recall"], _shown_place(cutoffs)
        deeper = f", and {percent(recall[-1])} in its top {cutoffs[-1]:,}" * (cutoffs[-1] > cutoffs[at])
        words = f"{best} has {percent(recall[at])} of a query's relevant items in its top {cutoffs[at]}{deeper}."
        yield Finding(label="Depth", words=words, model=best)


class Unjudged(_OverCutoffs):
    """How much of each list nobody judged. An unjudged item counts as irrelevant, so a model that finds what the
    judges never saw scores less than it deserves."""

    name = "unjudged"
    title = "Unjudged items"
    order = 450

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        found = {}
        for model in setting.task.working_models:
            judged, answered = (tallies.of(model, _CURVES).columns[name].sum(0) for name in ("judged", "answered"))
            found[model.name] = {"unjudged": rounded((1 - judged / (answered or 1)).clip(0).round(9))}
        return {"k": _cutoffs(setting.task), "models": found} if found else None

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        chart = self._chart(view, data, "unjudged", "Unjudged share", format="%")
        return {"figure": chart, "entries": view.detailed(data["models"]), "at": _shown_place(data["k"])}

    def findings(self, view: View, data: Any) -> Iterator[Finding]:
        """Without judgments of irrelevant items, the unjudged share only mirrors the precision."""
        at, best = _shown_place(data["k"]), view.models[0].name
        shares = {model.name: saved["unjudged"][at] for model, saved in view.detailed(data["models"])}
        most = max(shares, key=shares.__getitem__)
        if not view.task.details["is_pooled"] or shares[most] < _TELLING_GAP:
            return
        words = f"{percent(shares[most])} of the top {data['k'][at]} of {most} was never judged"
        if shares[most] - shares[best] < _TELLING_GAP:
            yield Finding(label="Unjudged", words=f"{words}, and counts as irrelevant.", model=most)
            return
        gap = view.difference(most, best, f"judged@{data['k'][at]}")
        yield Finding(
            label="Unjudged",
            words=f"{words}, against {percent(shares[best])} for {best}. Judge those items before you rule it out.",
            severity="warn" if gap and gap["high"] is not None and gap["high"] < 0 else "note",
            model=most,
        )


def _shown_place(cutoffs: list[int]) -> int:
    return sum(k <= SHOWN for k in cutoffs) - 1
