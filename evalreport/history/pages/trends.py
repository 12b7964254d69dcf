"""A report's values over its runs."""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from evalreport.history.saved.index import TREND_RUNS, Entry, Point
from evalreport.history.saved.timeline import Timeline
from evalreport.report.charts.chart import Chart, Group, rounded
from evalreport.report.charts.colours import model_looks
from evalreport.report.charts.plots import axis, layer, layered, lines
from evalreport.results.results import Results

if TYPE_CHECKING:
    import altair as alt

_HEIGHT = 260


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
    def panels(self) -> dict[tuple[str, str], list[Point]]:
        """By dataset and metric, the latest run's values. Their lines are the ones that are drawn."""
        panels = defaultdict(list)
        for point in next((entry.points for entry in reversed(self.entries) if entry.points), ()):
            panels[point.dataset, point.metric].append(point)
        return panels

    @property
    def labels(self) -> list[str]:
        several = len({dataset for dataset, _ in self.panels}) > 1
        return [f"{metric} on {dataset}" if several else metric for dataset, metric in self.panels]

    def chart(self) -> Chart | None:
        if len(self.entries) < 2 or not self.panels:
            return None
        series = defaultdict(list)
        for place, entry in enumerate(self.entries):
            for point in entry.points:
                series[point.line].append((place, point))
        data = {
            str(panel): [self._series(latest.model, series[latest.line]) for latest in points]
            for panel, points in enumerate(self.panels.values())
        }
        subject = self.labels[0] if len(data) == 1 else "Value"
        return Chart(
            self._spec(),
            f"{subject} in the last {len(self.entries)} runs",
            "A line for each model over the runs, with its interval as a band.",
            data,
            follows="trend",
            height=_HEIGHT,
        )

    def _series(self, model: str, line: list[tuple[int, Point]]) -> Group:
        look = model_looks(self.results).get(model)
        return {
            "series": model,
            "colour": look.colour if look else "var(--faint)",
            "dash": look.variant if look else 0,
            "run": [place for place, _ in line],
            "value": rounded((point.value for _, point in line), 6),
            "low": rounded((point.band[0] for _, point in line), 6),
            "high": rounded((point.band[1] for _, point in line), 6),
            "text": [point.text for _, point in line],
            "when": [f"{self.entries[place].started:%Y-%m-%d %H:%M %Z}" for place, _ in line],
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
            {"domain": [-0.3, len(times) - 0.7], "nice": False, "zero": False},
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

    def _spec(self) -> "alt.LayerChart":
        x, y = self._x(), axis("value", "", {"zero": False})
        line, dots = lines(x, y, dots=len(self.entries) <= 40)
        titles = {"series": "Model", "text": "Value", "when": "Run"}
        dots["encoding"]["tooltip"] = [{"field": field, "title": title} for field, title in titles.items()]
        band = layer(
            {"type": "area", "opacity": 0.14, "aria": False},
            x=x,
            y=y | {"field": "low"},
            y2={"field": "high"},
            color=line["encoding"]["color"],
        )
        marks = [layer(mark, [{"run": at} for at in runs], x=x) for mark, runs in self._marks() if runs]
        return layered(band, *marks, line, dots)
