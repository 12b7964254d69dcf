import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, product
from typing import Any

from evalreport import Model, Section, TableRow
from evalreport.common.phrases import capital
from evalreport.report import formats, plots
from evalreport.report.charts import Chart, Layer
from evalreport.report.view import View, sign
from evalreport.results.records import Definition, Finding

MOST_MEASURES = 6
_COSTS = re.compile(r"cost|price|usd|latency|time|duration|sec|(\b|_)ms\b|token|throughput|speed", re.IGNORECASE)
Point = tuple[Model, TableRow, TableRow]
"""A model with its cost and its quality."""


class Tradeoffs(Section):
    """What quality costs with each model. A ring marks the models that no other beats on both."""

    name = "tradeoffs"
    title = "Trade-offs"
    order = 150

    def draw(self, view: View, data: Any) -> Mapping[str, Any] | None:
        tradeoffs = [_tradeoff(view, *one) for one in _contests(view)]
        return {"quality": tradeoffs[0]["quality"], "tradeoffs": tradeoffs} if tradeoffs else None

    def findings(self, view: View, data: Any) -> Iterator[Finding]:
        for quality, cost, entries in _contests(view)[:2]:
            yield _finding(view, quality, cost, _front(quality, cost, entries))


def unbeaten(points: Sequence[tuple[float, float]]) -> list[bool]:
    """Whether no other point is as high in both numbers, and higher in one."""
    return [not any(other != own and other[0] >= own[0] and other[1] >= own[1] for other in points) for own in points]


def _contests(view: View) -> list[tuple[Definition, Definition, list[Point]]]:
    """The first metric of quality against each cost, where two models have both."""
    qualities = [one for one in view.definitions if one.better == "higher" or (one.better and not one.measure)]
    found, row = [], view.overall.get
    for quality, cost in product(qualities[:1], view.definitions):
        if _is_cost(cost, quality, view):
            rows = ((one, row((one.name, cost.name)), row((one.name, quality.name))) for one in view.models)
            entries = [(model, x, y) for model, x, y in rows if x and y and None not in (x["value"], y["value"])]
            found += [(quality, cost, entries)] * (len(entries) > 1)
    return found[:MOST_MEASURES]


def _is_cost(metric: Definition, quality: Definition, view: View) -> bool:
    """Where some measures are grades, another may be one too, unless its direction or its name says otherwise."""
    if not metric.measure or metric.measure == quality.measure:
        return False
    has_grades = any(one.measure is not None and one.better == "higher" for one in view.definitions)
    return not has_grades or metric.better == "lower" or bool(_COSTS.search(metric.measure))


def _front(quality: Definition, cost: Definition, entries: Sequence[Point]) -> list[Point]:
    """The models that no other beats on both, the cheapest first."""
    best = unbeaten([(sign(cost) * x["value"], sign(quality) * y["value"]) for _, x, y in entries])
    return sorted(compress(entries, best), key=lambda entry: -sign(cost) * entry[1]["value"])


def _tradeoff(view: View, quality: Definition, cost: Definition, entries: Sequence[Point]) -> dict[str, Any]:
    def placed(axis: str, row: Mapping[str, Any]) -> dict[str, Any]:
        """A value without an interval gets a whisker of no length, since Vega warns of a layer without rows."""
        ends = {f"{axis}_{end}": row["value" if row[end] is None else end] for end in ("low", "high")}
        return {axis: [row["value"]], **ends}

    rows = [view.series(model, **placed("x", x), **placed("y", y)) for model, x, y in entries]
    front = _front(quality, cost, entries)
    rings = [{"x": x["value"], "y": y["value"], "model": model.name} for model, x, y in front]
    title = f"{capital(quality.title)} against {cost.title}"
    description = f"{title}, with a point and its intervals for each model."
    figure = Chart(_scatter(quality, cost, rings), title, description, {"": rows}, height=300)
    finding = view.readable(_finding(view, quality, cost, front).words)
    # The cheapest of the unbeaten models that is as good is also as cheap.
    beaten = [
        (*one, next(best for best, _, y in front if sign(quality) * (y["value"] - one[2]["value"]) >= 0))
        for one in entries
        if one not in front
    ]
    return {"quality": quality, "cost": cost, "front": front, "beaten": beaten, "figure": figure, "finding": finding}


def _finding(view: View, quality: Definition, cost: Definition, front: Sequence[Point]) -> Finding:
    """What the best model costs, and what a cheaper one gives up."""
    best, price, value = front[-1]
    words = f"{best.name} has the best {quality.title}, {formats.value(value)}, "
    words += f"and its {cost.title} is {formats.value(price)}."
    if len(front) == 1:
        return Finding("Trade-off", f"{words} No model does better on either.", section=Tradeoffs.name)
    verdict = view.verdict
    tied = verdict.tied if verdict and (verdict.metric, *verdict.ranking[:1]) == (quality.name, best.name) else ()
    other, price, value = next((one for one in front[:-1] if one[0].name in tied), front[-2])
    words += f" With {other.name} it is {formats.value(price)}, and the {quality.title} is {formats.value(value)}"
    words += ", a gap that may be luck." if other.name in tied else "."
    saving = view.difference(other.name, best.name, cost.name)
    if other.name in tied and saving and saving["p"] is not None and saving["low"] * saving["high"] > 0:
        clause = f"{other.name} is clearly {'higher' if sign(cost) > 0 else 'lower'} on {cost.title}"
        return Finding("Trade-off", words, "warn", None, clause, Tradeoffs.name)
    return Finding("Trade-off", words, section=Tradeoffs.name)


def _scatter(quality: Definition, cost: Definition, rings: Sequence[dict[str, float]]) -> list[Layer]:
    scale, colour = {"zero": False, "padding": 16}, plots.SERIES_COLOUR
    x, y = plots.axis("x", capital(cost.title), scale), plots.axis("y", capital(quality.title), scale)
    whisker = {"type": "rule", "strokeWidth": 1.5, "opacity": 0.5}
    return [
        plots.layer(whisker, x=x | {"field": "x_low"}, x2="x_high", y=y, color=colour),
        plots.layer(whisker, x=x, y=y | {"field": "y_low"}, y2="y_high", color=colour),
        plots.ring(rings, size=260),
        plots.layer({"type": "circle", "size": 80, "opacity": 1}, x=x, y=y, color=colour, tooltip=plots.tooltip(x, y)),
    ]
