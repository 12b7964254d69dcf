from collections.abc import Mapping, Sequence
from typing import Any

from evalreport.naming import capital
from evalreport.report.charts import plots
from evalreport.report.charts.chart import Chart
from evalreport.report.section import Section
from evalreport.report.view import View
from evalreport.results.records import Definition

MOST_MEASURES = 6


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
    return {"cost": cost, "front": front, "figure": figure}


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
