from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalreport.common.metric_titles import capital
from evalreport.core.task import Model
from evalreport.report import formats
from evalreport.report.charts import plots
from evalreport.report.charts.chart import Chart
from evalreport.report.section import Section
from evalreport.report.view import View
from evalreport.results.records import Definition

FOR_CHOOSING_K = ("wcss", "silhouette", "calinski_harabasz", "davies_bouldin")
NAMES_OF_K = ("n_clusters", "n_components", "k")
MOST_SWEEPS = 6
MOST_CHARTS = 4
_SHORT_LABELS = "abs(datum.value) >= 1e6 ? replace(format(datum.value, '~s'), 'G', 'B') : datum.label"


@dataclass(frozen=True)
class Sweep:
    """Models that differ in one numeric parameter alone, in its order."""

    title: str
    parameter: str
    models: list[Model]

    def value(self, model: Model) -> float:
        return float(model.swept[self.parameter])


@dataclass(frozen=True)
class Preference:
    """One metric's chart, and the value that it points to."""

    metric: str
    value: float | None
    chart: Chart


class Sweeps(Section):
    """How the metrics move with a swept parameter. A ring marks the value that each one prefers."""

    name = "sweeps"
    title = "Sweeps"
    order = 50

    def draw(self, view: View, data: Any) -> Mapping[str, Any] | None:
        sweeps = _sweeps(view.task.working_models)
        directed = [one for one in view.definitions if one.better]
        usual = [one for name in FOR_CHOOSING_K if (one := view.definition(name))]
        metrics = list({one.name: one for one in usual + directed}.values())[:MOST_CHARTS]
        shown = [
            (sweep, [found for metric in metrics if (found := _preference(view, sweep, metric))])
            for sweep in sweeps[:MOST_SWEEPS]
        ]
        drawn = [(sweep, [one.chart for one in found], _finding(view, sweep, found)) for sweep, found in shown]
        seen = view.own(view.results.training)["n"].max()
        return (
            {"sweeps": drawn, "all": len(sweeps), "training_rows": seen} if any(found for _, found in shown) else None
        )


def _sweeps(models: list[Model]) -> list[Sweep]:
    families = defaultdict(list)
    for model in models:
        if model.family is not None:
            families[model.family].append(model)
    found = defaultdict(list)
    for family, members in families.items():
        if parameter := _along(members):
            for model in members:
                fixed = [f"{name}={value}" for name, value in model.swept.items() if name != parameter]
                found[", ".join([family, *fixed]), parameter].append(model)
    return [
        Sweep(title, parameter, sorted(members, key=lambda model: model.swept[parameter]))
        for (title, parameter), members in found.items()
        if len(members) > 1
    ]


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


def _chooses_k(view: View, sweep: Sweep) -> bool:
    return not view.kind.supervised and _is_k(sweep.parameter)


def _finding(view: View, sweep: Sweep, preferences: list[Preference]) -> str:
    """Whether the metrics agree on k, or where the models overfit: what a sweep is run to learn."""
    if not _chooses_k(view, sweep):
        return _overfitting(view, sweep)
    votes = defaultdict(list)
    for one in preferences:
        if one.value is not None:
            votes[one.value].append(one.metric)
    if sum(map(len, votes.values())) < 2:
        return ""
    ranked = sorted(votes, key=lambda k: (-len(votes[k]), k))
    camps = "; ".join(f"k = {k:g} ({', '.join(votes[k])})" for k in ranked)
    words = f"The metrics {'agree on' if len(votes) == 1 else 'disagree:'} {camps}."
    largest = sweep.value(sweep.models[-1])
    return words + f" {largest:g} is the largest k tried, so a larger one may score better." * (largest in votes)


def _overfitting(view: View, sweep: Sweep) -> str:
    """The best value on the test rows, and the one whose training score flatters it most."""
    if not (view.verdict and view.verdict.ranking):
        return ""
    metric = next(one for one in view.definitions if one.name == view.verdict.metric)
    sign = 1 if metric.better == "higher" else -1
    training = view.own(view.results.training).filter(metric=metric.name).drop_nulls("value")
    seen = dict(training.select("model", "value").rows())
    models = [model for model in sweep.models if model.name in seen and model.name in view.verdict.ranking]
    if not models:
        return ""
    tested = {model.name: view.overall[model.name, metric.name] for model in models}

    def scores(model: Model) -> str:
        row = tested[model.name]
        training = formats.value_like(seen[model.name], row)
        return f"{formats.value(row)} on the test rows and {training} on the training rows"

    best = max(models, key=lambda model: sign * tested[model.name]["value"])
    widest = max(models, key=lambda model: sign * (seen[model.name] - tested[model.name]["value"]))
    words = f"{capital(metric.title)} is best at {sweep.parameter} = {sweep.value(best):g}, with {scores(best)}."
    edge = tested[widest.name]["high" if sign > 0 else "low"]
    if widest is not best and edge is not None and sign * (seen[widest.name] - edge) > 0:
        words += f" The model overfits most at {sweep.parameter} = {sweep.value(widest):g}, with {scores(widest)}."
    return words


def _preference(view: View, sweep: Sweep, metric: Definition) -> Preference | None:
    found = [(model, view.overall.get((model.name, metric.name))) for model in sweep.models]
    points = [(sweep.value(model), row) for model, row in found if row and row["value"] is not None]
    if len(points) < 2:
        return None
    x, y = [at for at, _ in points], [row["value"] for _, row in points]
    is_k = _chooses_k(view, sweep)
    name = "k" if is_k else sweep.parameter
    if is_k and metric.builtin == "wcss":
        place = knee(x, y)
        says = "has no knee" if place is None else f"has its knee at k\xa0=\xa0{x[place]:g}"
    else:
        best = max(y) if metric.better == "higher" else min(y)
        place = y.index(best) if min(y) < max(y) else None
        says = "is the same throughout" if place is None else f"prefers {name}\xa0=\xa0{x[place]:g}"
        says += ", among equals" if place is not None and y.count(best) > 1 else ""
    rows: dict[str, list[Any]] = {
        "x": x,
        "y": y,
        "low": [row["low"] for _, row in points],
        "high": [row["high"] for _, row in points],
        "text": [formats.value(row) for _, row in points],
        "model": [row["model"] for _, row in points],
        "colour": [view.looks[row["model"]].colour for _, row in points],
    }
    ringed = [] if place is None else [{"x": x[place], "y": y[place], "model": rows["model"][place]}]
    seen = dict(view.own(view.results.training).filter(metric=metric.name).select("model", "value").rows())
    if any(value is not None for value in seen.values()):
        rows["training"] = [seen.get(model) for model in rows["model"]]
        rows["training_text"] = [formats.number(value) for value in rows["training"]]
    spec = _spec(name, metric, x, ringed, any(low is not None for low in rows["low"]), "training" in rows)
    title = capital(metric.title)
    chart = Chart(spec, f"{title} {says}", f"{title} against {name}. It {says}.", {"": [rows]}, height=220)
    return Preference(metric.title, None if place is None else x[place], chart)


def _spec(
    parameter: str,
    metric: Definition,
    values: list[float],
    ringed: list[dict[str, float]],
    intervals: bool,
    trained: bool,
) -> Any:
    scale = {"type": "log"} if 0 < 50 * values[0] <= values[-1] else {"zero": False}
    ticks = {
        "values": values,
        "tickCount": 2 * len(values),
        "format": "~g",
        "grid": False,
        "labelOverlap": "greedy",
        "labelSeparation": 6,
    }
    x = plots.axis("x", parameter, {**scale, "nice": False, "padding": 16}, **ticks)
    y = plots.axis("y", f"{metric.better} is better", {"zero": False, "padding": 12}, labelExpr=_SHORT_LABELS)
    colour = {"field": "colour", "type": "nominal", "scale": None}
    tooltip = [{"field": "x", "title": "Parameter"}, {"field": "text", "title": "Value"}]
    bar = {"type": "rule", "strokeWidth": 5, "opacity": 0.35, "strokeCap": "round", "aria": False}
    dot = {"type": "circle", "size": 70, "opacity": 1, "aria": False}
    seen = {**y, "field": "training"}
    dashes = {"type": "line", "color": "var(--muted)", "strokeWidth": 1.5, "strokeDash": [5, 4], "aria": False}
    square = {"type": "square", "color": "var(--muted)", "size": 45, "opacity": 1, "aria": False}
    if trained:
        tooltip = [tooltip[0], {"field": "text", "title": "Test"}, {"field": "training_text", "title": "Training"}]
    return plots.layered(
        *[plots.layer(dashes, x=x, y=seen), plots.layer(square, x=x, y=seen, tooltip=tooltip)] * trained,
        plots.layer({"type": "line", "color": "var(--faint)", "strokeWidth": 1.5, "aria": False}, x=x, y=y),
        *[plots.layer(bar, x=x, y={**y, "field": "low"}, y2={"field": "high"}, color=colour)] * intervals,
        plots.layer(dot, x=x, y=y, color=colour, tooltip=tooltip),
        *[plots.ring(ringed, size=300)] * bool(ringed),
    )
