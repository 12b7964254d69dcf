"""A report's values over its runs."""

import json
import math
from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise
from typing import Any
from urllib.parse import quote

from evalreport.common.phrases import capital
from evalreport.history.index import TREND_RUNS, Point
from evalreport.history.runs import History
from evalreport.report.charts import Chart, Group, Layer, layered, rounded
from evalreport.report.formats import readable_slice
from evalreport.report.plots import SERIES_COLOUR, SPACED, Channel, axis, band, layer, lines, titled
from evalreport.report.view import model_looks
from evalreport.results.digits import format_value
from evalreport.results.results import Results

_MOST_SLICE_POINTS = 3000  # about 150 KB of the page
_MOST_WRITTEN = 6
_DESCRIPTION = "A line for each model over the runs, with its interval as a band and each run's limits as level lines."
_TEXT = {"type": "text", "fontSize": 11.5}
_CAPTION = {"field": "caption", "type": "nominal"}


class _TrendChart(Chart):
    def vega_lite(self) -> Any:
        """Its layers hold the times of runs and never recur, so they go into the cached spec of an empty chart."""
        return layered([]) | {"layer": self.spec}


class Trends:
    is_past = False

    def __init__(self, results: Results, timeline: History) -> None:
        self.results, self.timeline, self.entries = results, timeline, timeline.entries[-TREND_RUNS:]
        self.lines: dict[tuple[str, str], list[tuple[int, Point]]] = defaultdict(list)
        """The points of each line, with the place of their run."""
        for place, entry in enumerate(self.entries):
            for point in entry.points:
                self.lines[point.line].append((place, point))
        self.panels = self._panels()

    def _panels(self) -> dict[tuple[str, str, str | None], list[Point]]:
        """By dataset, metric and slice or class, the latest run's values. Their lines are the ones that are drawn."""
        panels = defaultdict(list)
        for point in next((entry.points for entry in reversed(self.entries) if entry.points), ()):
            panels[point.dataset, point.metric, point.part].append(point)
        shown, room = {}, _MOST_SLICE_POINTS
        for panel, points in panels.items():
            room -= sum(len(self.lines[point.line]) for point in points if point.part is not None)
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
        panels = zip(self._names(str), self.panels.values(), strict=True)
        data = {name: list(map(self._series, points)) for name, points in panels}
        title = f"{self.labels[0] if len(data) == 1 else 'Value'} in the last {len(self.entries)} runs"
        return _TrendChart(self._layers(), title, _DESCRIPTION, data, follows="trend", height=260)

    def _series(self, latest: Point) -> Group:
        look, line = model_looks(self.results).get(latest.model), self.lines[latest.line]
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

    def _layers(self) -> list[Layer]:
        x, y = self._x(), axis("value", "", {"zero": False, "padding": 14})
        line, dots = lines(x, y, dots=len(self.entries) <= 40, tip=titled(series="Model", text="Value", when="Run"))
        return [
            band(x, y | {"field": "low"}, opacity=0.14),
            *(layer(mark, [{"run": at} for at in places], x=x) for mark, places in self._marks() if places),
            _level("allowed", x, y, {"strokeDash": [2, 3]}, color=SERIES_COLOUR),
            *(_level(name, x, y, {"strokeDash": [6, 4], "color": "var(--bad)"}) for name in ("floor", "ceiling")),
            *(_caption(name, y) for name in ("floor", "ceiling")),
            line,
            self._values(x, y),
            self._links(dots),
        ]

    def _x(self) -> Channel:
        """Runs are spaced evenly, since reruns come minutes apart and nights a day."""
        times = [entry.started for entry in self.entries]
        one_day = times[0].date() == times[-1].date()
        clock = "%H:%M" if len({f"{time:%H:%M}" for time in times}) == len(times) else "%H:%M:%S"
        labels = [f"{time:{clock}}" if one_day else f"{time.day} {time:%b}" for time in times]
        scale = {"domain": [-0.5, len(times) - 0.5], "nice": False, "zero": False}
        ticks = sorted(range(len(times) - 1, -1, -max(len(times) // 8, 1)))
        look = SPACED | {"labelExpr": f"{json.dumps(labels)}[datum.value]", "labelPadding": 18, "labelFlush": False}
        return axis("run", "", scale, values=ticks, grid=False, **look)

    def _marks(self) -> list[tuple[dict[str, Any], list[int]]]:
        """Each kind of mark, with the runs that get it."""
        runs, baseline = list(enumerate(self.entries)), self.timeline.baseline
        steps = list(enumerate(pairwise(self.entries), start=1))
        rule, point = {"type": "rule"}, {"type": "point", "filled": True, "opacity": 1}
        below = {"shape": "triangle-up", "size": 40, "color": "var(--faint)", "y": {"expr": "height + 9"}}
        above = {"shape": "cross", "angle": 45, "size": 80, "color": "var(--bad)", "y": -8}
        return [
            (rule | {"color": "var(--accent)"}, [at for at, entry in runs if entry.run == baseline]),
            (rule | {"strokeDash": [4, 3]}, [at for at, (old, new) in steps if old.config != new.config]),
            (point | below, [at for at, (old, new) in steps if old.data != new.data]),
            (point | above, [at for at, entry in runs if entry.status != "passed"]),
        ]

    def _values(self, x: Channel, y: Channel) -> Layer:
        """Written beside a few points, counted back from the latest. The others are in the tooltips."""
        last, step = len(self.entries) - 1, math.ceil(len(self.entries) / _MOST_WRITTEN)
        chosen = {"filter": f"({last} - datum.run) % {step} == 0"}
        without_interval = {"calculate": "split(datum.text, ' ')[0]", "as": "caption"}
        return layer(_TEXT | {"dy": -12}, x=x, y=y, text=_CAPTION) | {"transform": [chosen, without_interval]}

    def _links(self, dots: Layer) -> Layer:
        """Each run's time and address are stored once, and looked up for its points."""
        dots["encoding"]["href"] = {"field": "page", "type": "nominal"}
        runs = [
            {"run": place, "when": f"{entry.started:%Y-%m-%d %H:%M %Z}", "page": f"runs/{quote(entry.run)}/index.html"}
            for place, entry in enumerate(self.entries)
        ]
        source = {"data": {"values": runs}, "key": "run", "fields": ["when", "page"]}
        return dots | {"transform": [{"lookup": "run", "from": source}]}


def _at_limit(name: str, mark: dict[str, Any], y: Channel, steps: list[Any], **encoding: Any) -> Layer:
    """Vega warns of a layer without rows, so a point without this limit gets an unseen mark at its own value."""
    opacity = {"condition": {"test": f"isValid(datum.{name})", "value": 1}, "value": 0}
    level = {"calculate": f"isValid(datum.{name}) ? datum.{name} : datum.value", "as": "level"}
    return layer(mark, y=y | {"field": "level"}, opacity=opacity, **encoding) | {"transform": [level, *steps]}


def _level(name: str, x: Channel, y: Channel, look: dict[str, Any], **encoding: Any) -> Layer:
    """A limit, across the width of the run that had it."""
    ends = [{"calculate": "datum.run - 0.5", "as": "from"}, {"calculate": "datum.run + 0.5", "as": "to"}]
    return _at_limit(name, {"type": "rule", **look}, y, ends, x=x | {"field": "from"}, x2="to", **encoding)


def _caption(name: str, y: Channel) -> Layer:
    mark = _TEXT | {"color": "var(--bad)", "align": "right", "x": {"expr": "width"}, "dy": 9}
    words = {"calculate": f"isValid(datum.{name}) ? '{name} ' + datum.{name} : ''", "as": "caption"}
    newest = [{"joinaggregate": [{"op": "max", "field": "run", "as": "last"}]}, {"filter": "datum.run == datum.last"}]
    return _at_limit(name, mark, y, [*newest, words], text=_CAPTION)
