"""The altair charts that the built-in sections share. Their rows come from `Chart.data`."""

from collections.abc import Sequence
from typing import Any

from evalreport.report.charts.colours import DASHES
from evalreport.report.charts.library import Layers

UNIT = {"domain": [0, 1]}


def axis(field: str, title: str, scale: dict[str, Any] | None = None, **look: Any) -> dict[str, Any]:
    """A numeric position channel. Plain dicts cost a fraction of altair's channel classes."""
    return {"field": field, "type": "quantitative", "title": title, "scale": scale or {}, "axis": look}


def by_series(field: str, **more: Any) -> dict[str, Any]:
    """A channel that gives each series the colour or the shape in its own rows."""
    scale = {"range": {"field": field}}
    return {"field": "series", "type": "nominal", "sort": None, "title": None, "scale": scale, **more}


def tooltip(*channels: dict[str, Any], series: str = "Model") -> list[dict[str, Any]]:
    numbers = [{"field": one["field"], "title": one["title"], "format": ",.4~r"} for one in channels]
    return [{"field": "series", "title": series}, *numbers]


def layer(mark: dict[str, Any], data: str | Sequence[dict[str, Any]] = "rows", **encoding: Any) -> dict[str, Any]:
    """One mark over a named dataset, or over rows of its own."""
    source = {"name": data} if isinstance(data, str) else {"values": list(data)}
    return {"mark": mark, "data": source, "encoding": encoding}


def layered(*layers: dict[str, Any], recurs: bool = True) -> Layers:
    return Layers(layers, recurs)


def lines(
    x: dict[str, Any], y: dict[str, Any], *, dots: bool = False, series: str = "Model", **mark: Any
) -> list[dict[str, Any]]:
    """A line for each series, in the order of its rows, with a tooltip at every point."""
    dash = {"field": "dash", "type": "nominal", "legend": None}
    dash_scale = {"domain": list(range(len(DASHES))), "range": DASHES}
    shared: dict[str, Any] = {"x": x, "y": y, "color": by_series("colour", legend={"symbolOpacity": 1})}
    return [
        layer(
            {"type": "line", "strokeWidth": 2, "strokeJoin": "round", "aria": False, **mark},
            order={"field": "step", "type": "quantitative"},
            strokeDash={**dash, "scale": dash_scale},
            **shared,
        ),
        layer(
            {"type": "circle", "size": 45 if dots else 140, "opacity": int(dots), "aria": False},
            tooltip=tooltip(x, y, series=series),
            **shared,
        ),
    ]


def band(x: str = "at") -> dict[str, Any]:
    """Shades each series from its `low` to its `high`. Put it before the lines."""
    return layer(
        {"type": "area", "opacity": 0.11, "aria": False},
        x={"field": x, "type": "quantitative"},
        y={"field": "low", "type": "quantitative"},
        y2={"field": "high"},
        color=by_series("colour", legend={"symbolOpacity": 1}),
    )


def guide(*points: tuple[float, float], colour: str = "var(--faint)") -> dict[str, Any]:
    """A dashed line to compare with, such as what chance would draw."""
    return layer(
        {"type": "line", "color": colour, "strokeWidth": 1, "strokeDash": [4, 4], "aria": False},
        [{"x": x, "y": y} for x, y in points],
        x={"field": "x", "type": "quantitative"},
        y={"field": "y", "type": "quantitative"},
    )


def ring(data: str | Sequence[dict[str, Any]], size: int = 150) -> dict[str, Any]:
    """Points out the `x` and `y` of each row."""
    return layer(
        {"type": "point", "size": size, "strokeWidth": 2, "color": "var(--ink)", "opacity": 1, "aria": False},
        data,
        x={"field": "x", "type": "quantitative"},
        y={"field": "y", "type": "quantitative"},
    )


def roc(*more: dict[str, Any], banded: bool = False) -> Layers:
    x, y = axis("x", "False positive rate", UNIT), axis("y", "Recall (true positive rate)", UNIT)
    return layered(guide((0, 0), (1, 1)), *[band()] * banded, *lines(x, y), *more)


def precision_recall(*more: dict[str, Any], banded: bool = False) -> Layers:
    """Drawn in steps, as average precision is summed: a straight line between points would flatter."""
    x, y = axis("x", "Recall", UNIT), axis("y", "Precision", UNIT)
    return layered(*[band()] * banded, *lines(x, y, interpolate="step-before"), *more)
