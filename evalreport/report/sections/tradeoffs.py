from collections.abc import Mapping, Sequence
from typing import Any

from evalreport.common.metric_titles import capital
from evalreport.core.task import Model
from evalreport.report import formats
from evalreport.report.charts import plots
from evalreport.report.charts.chart import Chart
from evalreport.report.section import Section
from evalreport.report.view import View
from evalreport.results.records import Definition
from evalreport.results.tables import TableRow

MOST_MEASURES = 6
Point = tuple[Model, TableRow, TableRow]
"""A model with its cost and its quality."""


class Tradeoffs(Section):
    """What quality costs with each model. A ring marks the models that no other beats on both."""

    name = "tradeoffs"
    title = "Trade-offs"
    order = 150

    def draw(self, view: View, data: Any) -> Mapping[str, Any] | None:
        quality = next((one for one in view.definitions if one.better and not one.measure), None)
        if quality is None:
            return None
        found = (_tradeoff(view, quality, cost) for cost in view.definitions if cost.measure)
        tradeoffs = [one for one in found if one][:MOST_MEASURES]
        return {"quality": quality, "tradeoffs": tradeoffs} if tradeoffs else None


def unbeaten(points: Sequence[tuple[float, float]]) -> list[bool]:
    """Whether no other point is as high in both numbers, and higher in one."""
    return [not any(other != own and other[0] >= own[0] and other[1] >= own[1] for other in points) for own in points]


def _tradeoff(view: View, quality: Definition, cost: Definition) -> dict[str, Any] | None:
    found = (
        (one, view.overall.get((one.name, cost.name)), view.overall.get((one.name, quality.name)))
        for one in view.models
    )
    entries = [(model, x, y) for model, x, y in found if x and y and None not in (x["value"], y["value"])]
    if len(entries) < 2:
        return None
    x_sign, y_sign = (1 if one.better == "higher" else -1 for one in (cost, quality))
    best = unbeaten([(x_sign * x["value"], y_sign * y["value"]) for _, x, y in entries])
    rows = [
        view.series(
            model, x=[x["value"]], y=[y["value"]], x_low=x["low"], x_high=x["high"], y_low=y["low"], y_high=y["high"]
        )
        for model, x, y in entries
    ]
    front = [(model, x, y) for (model, x, y), is_best in zip(entries, best, strict=True) if is_best]
    front.sort(key=lambda entry: -x_sign * entry[1]["value"])
    rings = [{"x": x["value"], "y": y["value"], "model": model.name} for model, x, y in front]
    title = f"{capital(quality.title)} against {cost.title}"
    description = f"{title}, with a point and its intervals for each model."
    figure = Chart(_scatter(quality, cost, rings), title, description, {"": rows}, height=300)
    return {"cost": cost, "front": front, "figure": figure, "finding": _finding(view, quality, cost, front)}


def _finding(view: View, quality: Definition, cost: Definition, front: Sequence[Point]) -> str:
    """What the best model costs, and what a cheaper one gives up. `front` starts with the cheapest."""
    best, price, value = front[-1]
    words = f"{best.name} has the best {quality.title}, {formats.value(value)}, "
    words += f"and its {cost.title} is {formats.value(price)}."
    if len(front) == 1:
        return f"{words} No model does better on either."
    verdict = view.verdict
    tied = verdict.tied if verdict and (verdict.metric, *verdict.ranking[:1]) == (quality.name, best.name) else ()
    other, price, value = next((one for one in front[:-1] if one[0].name in tied), front[-2])
    doubt = ", and that gap may be luck" * (other.name in tied)
    cheaper = f"With {other.name} it is {formats.value(price)}, and the {quality.title} is {formats.value(value)}"
    return f"{words} {cheaper}{doubt}."


def _scatter(quality: Definition, cost: Definition, rings: Sequence[dict[str, float]]) -> Any:
    scale = {"zero": False, "padding": 16}
    x, y = plots.axis("x", capital(cost.title), scale), plots.axis("y", capital(quality.title), scale)
    colour = plots.by_series("colour", legend={"symbolOpacity": 1})
    whisker = {"type": "rule", "strokeWidth": 1.5, "opacity": 0.5, "aria": False}
    dot = {"type": "circle", "size": 80, "opacity": 1, "aria": False}
    return plots.layered(
        plots.layer(whisker, x={**x, "field": "x_low"}, x2={"field": "x_high"}, y=y, color=colour),
        plots.layer(whisker, x=x, y={**y, "field": "y_low"}, y2={"field": "y_high"}, color=colour),
        plots.ring(rings, size=260),
        plots.layer(dot, x=x, y=y, color=colour, tooltip=plots.tooltip(x, y)),
    )
