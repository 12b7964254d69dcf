"""The parts that the built-in charts are made of. Their rows come from `Chart.data`, their colours from the theme."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from evalreport.core.task import Timeline
from evalreport.data.tables import dates
from evalreport.report.charts import Group, Layer, rounded
from evalreport.results.digits import format_estimate
from evalreport.results.tables import TableRow

Channel = dict[str, Any]
UNIT = {"domain": [0, 1]}
SPACED: dict[str, Any] = {"labelOverlap": "greedy", "labelSeparation": 10}
"""An axis with this look leaves out the labels that would touch."""
CLASS_COLOURS = 10
DASHES = [[1, 0], [7, 3], [2, 3], [9, 3, 2, 3]]
OWN_COLOUR = {"field": "colour", "type": "nominal", "scale": None}
"""A channel that gives each row the colour that it names."""
_MOST_STEPS = 10_000


def class_colour(index: int) -> str:
    return f"var(--class-{index % CLASS_COLOURS + 1})"


def axis(field: str, title: str | None, scale: dict[str, Any] | None = None, **look: Any) -> Channel:
    """A numeric position channel. Plain dicts cost a fraction of altair's channel classes."""
    return {"field": field, "type": "quantitative", "title": title, "scale": scale or {}, "axis": look}


def by_series(field: str, **more: Any) -> Channel:
    """A channel that gives each series the colour or the shape in its own rows."""
    scale = {"range": {"field": field}}
    return {"field": "series", "type": "nominal", "sort": None, "title": None, "scale": scale, **more}


SERIES_COLOUR = by_series("colour", legend={"symbolOpacity": 1})


def titled(**titles: str | None) -> list[Channel]:
    """A tooltip that shows fields as they are, each under its title. One without a title is left out."""
    return [{"field": field, "title": title} for field, title in titles.items() if title]


def tooltip(*channels: Channel, series: str = "Model") -> list[Channel]:
    """A tooltip with the series, and the numbers of some channels."""
    numbers = [{"field": one["field"], "title": one["title"], "format": ",.4~r"} for one in channels]
    return [*titled(series=series), *numbers]


def layer(mark: dict[str, Any], data: str | Sequence[dict[str, Any]] = "rows", **encoding: Any) -> Layer:
    """One mark over a named dataset, or over rows of its own. A channel may be just the name of a numeric field."""
    for name, channel in encoding.items():
        if isinstance(channel, str):  # the far end of a range takes its type from the near one
            encoding[name] = {"field": channel} | ({} if name in ("x2", "y2") else {"type": "quantitative"})
    source = {"name": data} if isinstance(data, str) else {"values": list(data)}
    return {"mark": mark | {"aria": False}, "data": source, "encoding": encoding}


def lines(x: Channel, y: Channel, *, dots: bool = False, tip: Sequence[Channel] = (), **mark: Any) -> list[Layer]:
    """A line for each series, in the order of its rows, with a tooltip at every point."""
    dash_scale = {"domain": list(range(len(DASHES))), "range": DASHES}
    dash = {"field": "dash", "type": "nominal", "legend": None, "scale": dash_scale}
    line = {"type": "line", "strokeWidth": 2, "strokeJoin": "round", **mark}
    circle = {"type": "circle", "size": 45 if dots else 140, "opacity": int(dots)}
    return [
        layer(line, x=x, y=y, color=SERIES_COLOUR, order="step", strokeDash=dash),
        layer(circle, x=x, y=y, color=SERIES_COLOUR, tooltip=tip or tooltip(x, y)),
    ]


def band(x: Channel | str = "at", low: Channel | str = "low", opacity: float = 0.11) -> Layer:
    """Shades each series from its `low` to its `high`. Put it before the lines."""
    return layer({"type": "area", "opacity": opacity}, x=x, y=low, y2="high", color=SERIES_COLOUR)


def guide(*points: tuple[float, float], colour: str = "var(--faint)") -> Layer:
    """A dashed line to compare with, such as what chance would draw."""
    mark = {"type": "line", "color": colour, "strokeWidth": 1, "strokeDash": [4, 4]}
    return layer(mark, [{"x": x, "y": y} for x, y in points], x="x", y="y")


def ring(data: str | Sequence[dict[str, Any]], size: int = 150) -> Layer:
    """Points out the `x` and `y` of each row."""
    mark = {"type": "point", "size": size, "strokeWidth": 2, "color": "var(--ink)", "opacity": 1}
    return layer(mark, data, x="x", y="y")


def roc(banded: bool = False) -> list[Layer]:
    x, y = axis("x", "False positive rate", UNIT), axis("y", "Recall (true positive rate)", UNIT)
    return [guide((0, 0), (1, 1)), *[band()] * banded, *lines(x, y)]


def precision_recall(banded: bool = False) -> list[Layer]:
    """Drawn in steps, as average precision is summed: a straight line between points would flatter."""
    x, y = axis("x", "Recall", UNIT), axis("y", "Precision", UNIT)
    return [*[band()] * banded, *lines(x, y, interpolate="step-before")]


def period_names(timeline: Timeline) -> list[str]:
    return [timeline.name_of(label) for label in timeline.periods]


def _with_empty_periods(timeline: Timeline) -> list[str]:
    """A time in which nothing was scored must show as a gap, unless such gaps would crowd out the rest."""
    starts = list(timeline.periods.values())
    step = 1 if timeline.every == "day" else 7
    days = range(0, (starts[-1] - starts[0]).days + step, step) if starts else range(0)
    if len(days) > _MOST_STEPS:
        return period_names(timeline)
    names = list(dict.fromkeys(dates.period(starts[0] + timedelta(days=day), timeline.every) for day in days))
    return names if len(names) <= 2 * len(starts) + 12 else period_names(timeline)


def period_axis(timeline: Timeline) -> Channel:
    scale = {"domain": _with_empty_periods(timeline)}
    return axis("period", None, scale, labelAngle=0, grid=False, **SPACED) | {"type": "ordinal"}


def by_period(
    timeline: Timeline, rows: Mapping[str, TableRow], fields: Sequence[str] = ("value", "low", "high")
) -> Group:
    """The `y`, `low` and `high` of each period, from the rows of its slice. A gap in the line is a period without."""
    own = [rows.get(label, {}) for label in timeline.periods]
    columns = {
        name: [None if row.get(field) is None else rounded([row[field]])[0] for row in own]
        for name, field in zip(("y", "low", "high"), fields, strict=False)
    }
    texts = [format_estimate(*(row.get(field) for field in (*fields, "", "")[:3])) for row in own]
    return {"period": period_names(timeline), **columns, "text": texts}


def banded_lines(timeline: Timeline, series: str = "Model") -> list[Layer]:
    x, y = period_axis(timeline), axis("y", None, {"zero": False})
    low = y | {"field": "low"}
    return [
        band(x, low, opacity=0.15),
        layer({"type": "rule", "opacity": 0.35}, x=x, y=low, y2="high", color=SERIES_COLOUR),
        *lines(x, y, dots=True, tip=titled(series=series, period="Period", text="Value")),
    ]
