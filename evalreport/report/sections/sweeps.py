from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from evalreport import Model, Section, format_value
from evalreport.common.phrases import capital
from evalreport.report import formats, plots
from evalreport.report.charts import Chart, Layer
from evalreport.report.view import View, sign
from evalreport.results.records import Definition, Finding

FOR_CHOOSING_K = ("wcss", "silhouette", "calinski_harabasz", "davies_bouldin")
NAMES_OF_K = ("n_clusters", "n_components", "k")
MOST_SWEEPS = 6
MOST_CHARTS = 4
_SHORT_LABELS = "abs(datum.value) >= 1e6 ? replace(format(datum.value, '~s'), 'G', 'B') : datum.label"


class Sweeps(Section):
    """How the metrics move with a swept parameter. A ring marks the value that each one prefers."""

    name = "sweeps"
    title = "Sweeps"
    order = 50

    def draw(self, view: View, data: Any) -> Mapping[str, Any] | None:
        sweeps = _sweeps(view)
        drawn = [(sweep, [_chart(view, sweep, curve) for curve in sweep.curves]) for sweep in sweeps[:MOST_SWEEPS]]
        seen = view.own(view.results.training)["n"].max()
        return {"sweeps": drawn, "all": len(sweeps), "training_rows": seen} if any(one for _, one in drawn) else None

    def findings(self, view: View, data: Any) -> Iterator[Finding]:
        """Whether the metrics agree on k, or where the models start to overfit: what a sweep is run to learn."""
        sweeps = _sweeps(view)
        for sweep in sweeps[:MOST_SWEEPS]:
            for one in (_votes if sweep.chooses_k else _overfitting)(view, sweep):
                yield replace(one, words=f"For {sweep.title}: {one.words}") if sweeps[1:] else one


class Sweep:
    """Models that differ in one numeric parameter alone."""

    def __init__(self, view: View, title: str, parameter: str, models: list[Model]) -> None:
        self.title, self.parameter = title, parameter
        self.chooses_k = not view.kind.supervised and _is_k(parameter)
        in_order = sorted(models, key=lambda model: model.swept[parameter])
        self.values = {model.name: float(model.swept[parameter]) for model in in_order}
        usual = [one for name in FOR_CHOOSING_K if (one := view.definition(name))]
        metrics = list({one.name: one for one in [*usual, *view.definitions] if one.better}.values())
        curves = [Curve(view, self, metric) for metric in metrics[:MOST_CHARTS]]
        self.curves = [curve for curve in curves if len(curve.rows) > 1]


class Curve:
    """One metric along a sweep."""

    def __init__(self, view: View, sweep: Sweep, metric: Definition) -> None:
        self.metric, self.by_knee = metric, sweep.chooses_k and metric.builtin == "wcss"
        rows = [view.overall.get((model, metric.name)) for model in sweep.values]
        self.rows = [row for row in rows if row and row["value"] is not None]
        self.x = [sweep.values[row["model"]] for row in self.rows]
        self.y = [row["value"] for row in self.rows]

    def preferred(self) -> int | None:
        """The place of the point that the metric prefers, if it prefers any."""
        if self.by_knee:
            return knee(self.x, self.y)
        return int(np.argmax(sign(self.metric) * np.array(self.y))) if min(self.y) < max(self.y) else None


def _sweeps(view: View) -> list[Sweep]:
    found = defaultdict(list)
    for family in dict.fromkeys(model.family for model in view.task.working_models if model.family is not None):
        members = [model for model in view.task.working_models if model.family == family]
        if parameter := _along(members):
            for model in members:
                fixed = [f"{name}={value}" for name, value in model.swept.items() if name != parameter]
                found[", ".join([family, *fixed]), parameter].append(model)
    return [Sweep(view, title, parameter, models) for (title, parameter), models in found.items() if len(models) > 1]


def _along(members: list[Model]) -> str | None:
    """What goes on the horizontal axis: the number of clusters, or the parameter with most values."""
    values = {name: [model.swept[name] for model in members] for name in members[0].swept}
    numeric = [name for name in values if all(type(one) in (int, float) and np.isfinite(one) for one in values[name])]
    return max(numeric, key=lambda name: (_is_k(name), len(set(values[name]))), default=None)


def _is_k(parameter: str) -> bool:
    return parameter.rpartition("__")[2] in NAMES_OF_K


def knee(x: list[float], y: list[float]) -> int | None:
    """The place where a falling curve lies furthest under the line between its ends, if it bends at all."""
    below = np.interp(x, [x[0], x[-1]], [y[0], y[-1]]) - y
    return int(below.argmax()) if y[0] > y[-1] and below.max() > 1e-9 * (y[0] - y[-1]) else None


def _votes(view: View, sweep: Sweep) -> Iterator[Finding]:
    votes = defaultdict(list)
    for curve in sweep.curves:
        if (place := curve.preferred()) is not None:
            votes[curve.x[place]].append("the elbow" if curve.by_knee else curve.metric.title)
    if (voters := sum(map(len, votes.values()))) < 2:
        return
    ranked = sorted(votes, key=lambda k: (-len(votes[k]), k))
    camps = "; ".join(f"k = {k:g} ({', '.join(votes[k])})" for k in ranked)
    largest = max(sweep.values.values())
    edge = f" {largest:g} is the largest k tried, so a larger one may score better." * (largest in votes)
    if ranked[1:]:
        words, about = f"The metrics disagree: {camps}.{edge}", min(sweep.values, key=view.place)
        yield Finding("Choice of k", words, "warn", about, "the metrics disagree on k")
    else:
        about = next(model for model, k in sweep.values.items() if k == ranked[0])
        clause = "a larger k may score better" if edge else f"all {voters} metrics agree on this k"
        yield Finding("Choice of k", f"The metrics agree on {camps}.{edge}", "warn" if edge else "note", about, clause)


def _training(view: View, metric: Definition) -> dict[str, float]:
    """By model, the value on its training rows."""
    rows = view.own(view.results.training).filter(metric=metric.name).drop_nulls("value")
    return dict(rows.select("model", "value").rows())


def _overfitting(view: View, sweep: Sweep) -> Iterator[Finding]:
    """The best value on the test rows, and the nearest from which the training score flatters the model more."""
    trained = {metric.name: _training(view, metric) for metric in view.definitions}
    ranking = view.ranking_metric
    if not (ranking and (models := [model for model in sweep.values if model in trained[ranking.name]])):
        return
    best = min(models, key=view.place)

    def scores(model: str, metric: Definition) -> str:
        row = view.overall[model, metric.name]
        seen = formats.value_like(trained[metric.name][model], row)
        return f"{formats.value(row)} on the test rows and {seen} on the training rows"

    def overfit(model: str, metric: Definition) -> float:
        """The relative gap, if it tests worse than the best model and is flattered more by a whole interval."""
        ours, theirs = (view.overall.get((one, metric.name)) for one in (model, best))
        seen, up = trained[metric.name], sign(metric)
        if not (ours and theirs and {model, best} <= set(seen)) or ours["low"] is None or theirs["value"] is None:
            return 0
        gap, best_gap = seen[model] - ours["value"], seen[best] - theirs["value"]
        if up * ours["value"] >= up * theirs["value"] or up * (gap - best_gap) <= ours["high"] - ours["low"]:
            return 0
        return float(abs(gap) / max(abs(seen[model]), abs(ours["value"]), 1e-300))

    words = f"{capital(ranking.title)} is best at {sweep.parameter} = {sweep.values[best]:g}, "
    words += f"with {scores(best, ranking)}."
    for model in sorted(models, key=lambda one: abs(models.index(one) - models.index(best))):
        if found := [curve.metric for curve in sweep.curves if overfit(model, curve.metric)]:
            metric = max(found, key=lambda one: overfit(model, one))
            words += f" Overfitting starts at {sweep.parameter} = {sweep.values[model]:g}, "
            words += f"where the {metric.title} is {scores(model, metric)}."
            break
    yield Finding("Sweep", words)


def _chart(view: View, sweep: Sweep, curve: Curve) -> Chart:
    x, y, place = curve.x, curve.y, curve.preferred()
    title, name = capital(curve.metric.title), "k" if sweep.chooses_k else sweep.parameter
    if curve.by_knee:
        says = "has no knee" if place is None else f"has its knee at k\xa0=\xa0{x[place]:g}"
    else:
        says = "is the same throughout" if place is None else f"prefers {name}\xa0=\xa0{x[place]:g}"
        says += ", among equals" if place is not None and y.count(y[place]) > 1 else ""
    rows: dict[str, list[Any]] = {"x": x, "y": y}
    rows |= {field: [row[field] for row in curve.rows] for field in ("low", "high", "model")}
    rows["text"] = [formats.value(row) for row in curve.rows]
    rows["colour"] = [view.looks[row["model"]].colour for row in curve.rows]
    if trained := _training(view, curve.metric):
        rows["training"] = [trained.get(row["model"]) for row in curve.rows]
        rows["training_text"] = [format_value(value) for value in rows["training"]]
    spec = _layers(name, curve, bool(trained))
    if place is not None:
        spec.append(plots.ring([{"x": x[place], "y": y[place], "model": rows["model"][place]}], size=300))
    return Chart(spec, f"{title} {says}", f"{title} against {name}. It {says}.", {"": [rows]}, height=220)


def _layers(parameter: str, curve: Curve, trained: bool) -> list[Layer]:
    scale = {"type": "log"} if 0 < 50 * curve.x[0] <= curve.x[-1] else {"zero": False}
    ticks: dict[str, Any] = {"values": curve.x, "tickCount": 2 * len(curve.x), "format": "~g", "grid": False}
    x = plots.axis(
        "x", parameter, {**scale, "nice": False, "padding": 16}, **ticks, **plots.SPACED | {"labelSeparation": 6}
    )
    y = plots.axis("y", f"{curve.metric.better} is better", {"zero": False, "padding": 12}, labelExpr=_SHORT_LABELS)
    tip = plots.titled(x="Parameter", text="Test" if trained else "Value", training_text="Training" * trained)
    line, muted = {"type": "line", "color": "var(--faint)", "strokeWidth": 1.5}, {"color": "var(--muted)"}
    bar = {"type": "rule", "strokeWidth": 5, "opacity": 0.35, "strokeCap": "round"}
    layers, seen = [], y | {"field": "training"}
    if trained:
        layers.append(plots.layer(line | muted | {"strokeDash": [5, 4]}, x=x, y=seen))
        layers.append(plots.layer({"type": "square", "size": 45, "opacity": 1} | muted, x=x, y=seen, tooltip=tip))
    layers.append(plots.layer(line, x=x, y=y))
    if any(row["low"] is not None for row in curve.rows):
        layers.append(plots.layer(bar, x=x, y=y | {"field": "low"}, y2="high", color=plots.OWN_COLOUR))
    dot = {"type": "circle", "size": 70, "opacity": 1}
    return [*layers, plots.layer(dot, x=x, y=y, color=plots.OWN_COLOUR, tooltip=tip)]
