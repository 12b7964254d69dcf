"""A report's values over its runs."""

import json
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any
from urllib.parse import quote

from evalreport.common.metric_titles import capital
from evalreport.history.saved.index import TREND_RUNS, Entry, Point
from evalreport.history.saved.timeline import Timeline
from evalreport.report.charts.chart import Chart, Group, rounded
from evalreport.report.charts.colours import model_looks
from evalreport.report.charts.plots import axis, layer, layered, lines
from evalreport.report.names import readable_slice
from evalreport.results.digits import format_value
from evalreport.results.results import Results

_HEIGHT = 260
_MOST_SLICE_POINTS = 3000  # about 150 KB of the page
_MOST_WRITTEN = 6
_TEXT = {"type": "text", "fontSize": 11.5, "aria": False}
_CAPTION = {"field": "caption", "type": "nominal"}


@dataclass(frozen=True)
class Past:
    """Stands for the history on a run's own page, which only links back, so that pruning breaks no link."""

    is_past = True


@dataclass(frozen=True)
class Trends:
    results: Results
    timeline: Timeline
    is_past = False

    @cached_property
    def entries(self) -> list[Entry]:
        return list(self.timeline.entries[-TREND_RUNS:])

    @cached_property
    def _lines(self) -> dict[tuple[str, str], list[tuple[int, Point]]]:
        """The points of each line, with the place of their run."""
        lines = defaultdict(list)
        for place, entry in enumerate(self.entries):
            for point in entry.points:
                lines[point.line].append((place, point))
        return lines

    @cached_property
    def panels(self) -> dict[tuple[str, str, str | None], list[Point]]:
        """By dataset, metric and slice or class, the latest run's values. Their lines are the ones that are drawn."""
        panels = defaultdict(list)
        for point in next((entry.points for entry in reversed(self.entries) if entry.points), ()):
            panels[point.dataset, point.metric, point.part].append(point)
        shown, room = {}, _MOST_SLICE_POINTS
        for panel, points in panels.items():
            room -= sum(len(self._lines[point.line]) for point in points if point.part is not None)
            if panel[2] is None or room >= 0:
                shown[panel] = points
        return shown

    @property
    def labels(self) -> list[str]:
        return self._names(lambda metric: capital(self.results.metric_title(metric)))

    def _names(self, name_of: Callable[[str], str]) -> list[str]:
        several = len({dataset for dataset, _, _ in self.panels}) > 1
        return [
            name_of(metric) + (f" on {dataset}" if several else "") + (f" in {readable_slice(part)}" if part else "")
            for dataset, metric, part in self.panels
        ]

    def chart(self) -> Chart | None:
        if len(self.entries) < 2 or not self.panels:
            return None
        # By name, so that a link to one trend still finds it when the next run puts another first.
        data = {
            name: list(map(self._series, points))
            for name, points in zip(self._names(str), self.panels.values(), strict=True)
        }
        subject = self.labels[0] if len(data) == 1 else "Value"
        return Chart(
            self._spec(),
            f"{subject} in the last {len(self.entries)} runs",
            "A line for each model over the runs, with its interval as a band and each run's limits as level lines.",
            data,
            follows="trend",
            height=_HEIGHT,
        )

    def _series(self, latest: Point) -> Group:
        look, line = model_looks(self.results).get(latest.model), self._lines[latest.line]
        allowed = latest.limits.get("allowed")
        return {
            "series": latest.model,
            "model": latest.model,
            "remark": latest.text + ("" if allowed is None else f", drop limit {format_value(allowed)}"),
            **{name: [point.limits.get(name) for _, point in line] for name in ("allowed", "floor", "ceiling")},
            "colour": look.colour if look else "var(--faint)",
            "dash": look.variant if look else 0,
            "run": [place for place, _ in line],
            "value": rounded((point.value for _, point in line), 6),
            "low": rounded((point.band[0] for _, point in line), 6),
            "high": rounded((point.band[1] for _, point in line), 6),
            "text": [point.text for _, point in line],
        }

    def _x(self) -> dict[str, Any]:
        """Runs are spaced evenly, since reruns come minutes apart and nights a day."""
        times = [entry.started for entry in self.entries]
        one_day = times[0].date() == times[-1].date()
        clock = "%H:%M" if len({f"{time:%H:%M}" for time in times}) == len(times) else "%H:%M:%S"
        labels = [f"{time:{clock}}" if one_day else f"{time.day} {time:%b}" for time in times]
        return axis(
            "run",
            "",
            {"domain": [-0.5, len(times) - 0.5], "nice": False, "zero": False},
            values=sorted(range(len(times) - 1, -1, -max(len(times) // 8, 1))),
            labelExpr=f"{json.dumps(labels)}[datum.value]",
            labelOverlap="greedy",
            labelSeparation=10,
            labelPadding=18,
            labelFlush=False,
            grid=False,
        )

    def _marks(self) -> list[tuple[dict[str, Any], list[int]]]:
        """Each kind of mark, with the runs that get it."""
        runs = list(enumerate(self.entries))
        steps = list(enumerate(pairwise(self.entries), start=1))
        point = {"type": "point", "filled": True, "opacity": 1}
        below = {"shape": "triangle-up", "size": 40, "color": "var(--faint)", "y": {"expr": "height + 9"}}
        above = {"shape": "cross", "angle": 45, "size": 80, "color": "var(--bad)", "y": -8}
        return [
            (
                {"type": "rule", "color": "var(--accent)"},
                [at for at, e in runs if e.run == self.timeline.baseline],
            ),
            (
                {"type": "rule", "strokeDash": [4, 3]},
                [at for at, (old, new) in steps if old.config != new.config],
            ),
            (point | below, [at for at, (old, new) in steps if old.data != new.data]),
            (point | above, [at for at, entry in runs if entry.status != "passed"]),
        ]

    def _spec(self) -> Any:
        x, y = self._x(), axis("value", "", {"zero": False, "padding": 14})
        line, dots = lines(x, y, dots=len(self.entries) <= 40)
        colour = line["encoding"]["color"]
        area = {"type": "area", "opacity": 0.14, "aria": False}
        band = layer(area, x=x, y=y | {"field": "low"}, y2={"field": "high"}, color=colour)
        return layered(
            band,
            *(layer(mark, [{"run": at} for at in places], x=x) for mark, places in self._marks() if places),
            _level("allowed", x, y, {"strokeDash": [2, 3]}, color=colour),
            *(_level(name, x, y, {"strokeDash": [6, 4], "color": "var(--bad)"}) for name in ("floor", "ceiling")),
            *(_caption(name, y) for name in ("floor", "ceiling")),
            line,
            self._values(x, y),
            self._links(dots),
            recurs=False,
        )

    def _values(self, x: dict[str, Any], y: dict[str, Any]) -> dict[str, Any]:
        """Written beside a few points, counted back from the latest. The others are in the tooltips."""
        last, step = len(self.entries) - 1, math.ceil(len(self.entries) / _MOST_WRITTEN)
        chosen = {"filter": f"({last} - datum.run) % {step} == 0"}
        without_interval = {"calculate": "split(datum.text, ' ')[0]", "as": "caption"}
        return layer(_TEXT | {"dy": -12}, x=x, y=y, text=_CAPTION) | {"transform": [chosen, without_interval]}

    def _links(self, dots: dict[str, Any]) -> dict[str, Any]:
        """Each run's time and address are stored once, and looked up for its points."""
        titles = {"series": "Model", "text": "Value", "when": "Run"}
        dots["encoding"]["tooltip"] = [{"field": field, "title": title} for field, title in titles.items()]
        dots["encoding"]["href"] = {"field": "page", "type": "nominal"}
        runs = [
            {"run": place, "when": f"{entry.started:%Y-%m-%d %H:%M %Z}", "page": f"runs/{quote(entry.run)}/index.html"}
            for place, entry in enumerate(self.entries)
        ]
        source = {"data": {"values": runs}, "key": "run", "fields": ["when", "page"]}
        return dots | {"transform": [{"lookup": "run", "from": source}]}


def _at_limit(name: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Vega warns of a layer without rows, so a point without this limit gets an unseen mark at its own value."""
    opacity = {"condition": {"test": f"isValid(datum.{name})", "value": 1}, "value": 0}
    return opacity, {"calculate": f"isValid(datum.{name}) ? datum.{name} : datum.value", "as": "level"}


def _level(name: str, x: dict[str, Any], y: dict[str, Any], look: dict[str, Any], **encoding: Any) -> dict[str, Any]:
    """A limit, across the width of the run that had it."""
    opacity, level = _at_limit(name)
    ends = [{"calculate": f"datum.run {sign} 0.5", "as": end} for sign, end in (("-", "from"), ("+", "to"))]
    channels = {"x": x | {"field": "from"}, "x2": {"field": "to"}, "y": y | {"field": "level"}, "opacity": opacity}
    return layer({"type": "rule", "aria": False, **look}, "rows", **channels, **encoding) | {
        "transform": [level, *ends]
    }


def _caption(name: str, y: dict[str, Any]) -> dict[str, Any]:
    opacity, level = _at_limit(name)
    mark = _TEXT | {"color": "var(--bad)", "align": "right", "x": {"expr": "width"}, "dy": 9}
    words = {"calculate": f"isValid(datum.{name}) ? '{name} ' + datum.{name} : ''", "as": "caption"}
    newest = [{"joinaggregate": [{"op": "max", "field": "run", "as": "last"}]}, {"filter": "datum.run == datum.last"}]
    return layer(mark, y=y | {"field": "level"}, opacity=opacity, text=_CAPTION) | {
        "transform": [*newest, level, words]
    }
