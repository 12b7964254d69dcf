from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evalreport.common.metric_titles import capital
from evalreport.core.task import Model
from evalreport.report import formats
from evalreport.report.charts import plots
from evalreport.report.charts.chart import Chart
from evalreport.report.section import Section
from evalreport.report.view import View, sign
from evalreport.results.finding import Finding
from evalreport.results.records import Definition
from evalreport.results.tables import TableRow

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


class Sweeps(Section):
    """How the metrics move with a swept parameter. A ring marks the value that each one prefers."""

    name = "sweeps"
    title = "Sweeps"
    order = 50

    def draw(self, view: View, data: Any) -> Mapping[str, Any] | None:
        sweeps = _sweeps(view.task.working_models)
        drawn = [
            (sweep, [_chart(view, sweep, metric) for metric in _metrics(view, sweep)]) for sweep in sweeps[:MOST_SWEEPS]
        ]
        seen = view.own(view.results.training)["n"].max()
        return {"sweeps": drawn, "all": len(sweeps), "training_rows": seen} if any(one for _, one in drawn) else None

    def findings(self, view: View, data: Any) -> Iterator[Finding]:
        """Whether the metrics agree on k, or where the models start to overfit: what a sweep is run to learn."""
        sweeps = _sweeps(view.task.working_models)
        for sweep in sweeps[:MOST_SWEEPS]:
            for one in (_votes if _chooses_k(view, sweep) else _overfitting)(view, sweep):
                yield replace(one, words=f"For {sweep.title}: {one.words}") if sweeps[1:] else one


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


def _points(view: View, sweep: Sweep, metric: Definition) -> list[tuple[float, TableRow]]:
    found = [(sweep.value(model), view.overall.get((model.name, metric.name))) for model in sweep.models]
    return [(at, row) for at, row in found if row and row["value"] is not None]


def _metrics(view: View, sweep: Sweep) -> list[Definition]:
    usual = [one for name in FOR_CHOOSING_K if (one := view.definition(name))]
    metrics = {one.name: one for one in [*usual, *view.definitions] if one.better}
    return [one for one in list(metrics.values())[:MOST_CHARTS] if len(_points(view, sweep, one)) > 1]


def _preferred(view: View, sweep: Sweep, metric: Definition) -> int | None:
    """The place among its points that a metric prefers, if it prefers any."""
    points = _points(view, sweep, metric)
    y = [row["value"] for _, row in points]
    if _chooses_k(view, sweep) and metric.builtin == "wcss":
        return knee([at for at, _ in points], y)
    return int(np.argmax(sign(metric) * np.array(y))) if min(y) < max(y) else None


def _votes(view: View, sweep: Sweep) -> Iterator[Finding]:
    votes = defaultdict(list)
    for metric in _metrics(view, sweep):
        if (place := _preferred(view, sweep, metric)) is not None:
            title = "the elbow" if metric.builtin == "wcss" else metric.title
            votes[_points(view, sweep, metric)[place][0]].append(title)
    if (voters := sum(map(len, votes.values()))) < 2:
        return
    ranked = sorted(votes, key=lambda k: (-len(votes[k]), k))
    camps = "; ".join(f"k = {k:g} ({', '.join(votes[k])})" for k in ranked)
    largest = sweep.value(sweep.models[-1])
    edge = f" {largest:g} is the largest k tried, so a larger one may score better." * (largest in votes)
    if ranked[1:]:
        about = min(sweep.models, key=view.models.index).name
        yield Finding(
            "Choice of k", f"The metrics disagree: {camps}.{edge}", "warn", about, "the metrics disagree on k"
        )
    else:
        about = next(model.name for model in sweep.models if sweep.value(model) == ranked[0])
        clause = "a larger k may score better" if edge else f"all {voters} metrics agree on this k"
        yield Finding("Choice of k", f"The metrics agree on {camps}.{edge}", "warn" if edge else "note", about, clause)


def _overfitting(view: View, sweep: Sweep) -> Iterator[Finding]:
    """The best value on the test rows, and the nearest from which the training score flatters the model more."""
    if not (ranking := view.ranking_metric):
        return
    training = view.own(view.results.training).drop_nulls("value")
    seen = {(model, metric): value for model, metric, value in training.select("model", "metric", "value").rows()}
    if not (models := [one for one in sweep.models if (one.name, ranking.name) in seen]):
        return
    best = min(models, key=view.models.index)

    def scores(model: Model, metric: Definition) -> str:
        row = view.overall[model.name, metric.name]
        trained = formats.value_like(seen[model.name, metric.name], row)
        return f"{formats.value(row)} on the test rows and {trained} on the training rows"

    def overfits(model: Model, metric: Definition) -> bool:
        """Whether it tests worse than the best model, and its training score flatters it more by a whole interval."""
        ours, theirs = (view.overall.get((one.name, metric.name)) for one in (model, best))
        if not (ours and theirs and {(model.name, metric.name), (best.name, metric.name)} <= set(seen)):
            return False
        if ours["low"] is None or theirs["value"] is None or sign(metric) * (ours["value"] - theirs["value"]) >= 0:
            return False
        more = seen[model.name, metric.name] - ours["value"] - (seen[best.name, metric.name] - theirs["value"])
        return bool(sign(metric) * more > ours["high"] - ours["low"])

    metrics = _metrics(view, sweep)
    words = (
        f"{capital(ranking.title)} is best at {sweep.parameter} = {sweep.value(best):g}, with {scores(best, ranking)}."
    )
    for model in sorted(models, key=lambda one: abs(models.index(one) - models.index(best))):
        if found := [metric for metric in metrics if overfits(model, metric)]:
            metric = max(
                found, key=lambda one: _relative_gap(seen[model.name, one.name], view.overall[model.name, one.name])
            )
            words += f" Overfitting starts at {sweep.parameter} = {sweep.value(model):g}, "
            words += f"where the {metric.title} is {scores(model, metric)}."
            break
    yield Finding("Sweep", words)


def _relative_gap(trained: float, tested: TableRow) -> float:
    return float(abs(trained - tested["value"]) / max(abs(trained), abs(tested["value"]), 1e-300))


def _chart(view: View, sweep: Sweep, metric: Definition) -> Chart:
    points, place = _points(view, sweep, metric), _preferred(view, sweep, metric)
    x, y = [at for at, _ in points], [row["value"] for _, row in points]
    name = "k" if _chooses_k(view, sweep) else sweep.parameter
    if _chooses_k(view, sweep) and metric.builtin == "wcss":
        says = "has no knee" if place is None else f"has its knee at k\xa0=\xa0{x[place]:g}"
    else:
        says = "is the same throughout" if place is None else f"prefers {name}\xa0=\xa0{x[place]:g}"
        says += ", among equals" if place is not None and y.count(y[place]) > 1 else ""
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
    return Chart(spec, f"{title} {says}", f"{title} against {name}. It {says}.", {"": [rows]}, height=220)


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
