from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from evalreport import Section, Setting, Statistic, Tallies, counted
from evalreport.core.task import FEWEST_ROWS, Model, Timeline
from evalreport.report import plots
from evalreport.report.charts import Chart, Group, Layer, rounded
from evalreport.report.view import View, share
from evalreport.statistics.distributions.histograms import Histogram, Histograms, Volume

_OUTPUTS = Histograms("outputs", "period", ranges=5)
_MOST_POINTS = 12_000
_LOW_TO_HIGH = ("var(--model-1)", "var(--cool)", "var(--faint)", "var(--hot)", "var(--model-6)")


class TimelineSection(Section):
    """Each metric by period, with how much data there was and what the models predicted."""

    name = "timeline"
    title = "Timeline"
    order = 50

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        if setting.task.timeline:
            yield setting.task.models[0], Volume()
            yield from ((model, _OUTPUTS) for model in setting.task.working_models)

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        task = setting.task
        if not (task.timeline and task.periods and task.timeline.periods):
            return None
        parts = [task.periods.labels.index(label) for label in task.timeline.periods]
        waiting, labelled = tallies.of(task.models[0], Volume())[parts].astype(int).T
        outputs = {}
        for model in task.working_models[: share(_MOST_POINTS // 10, parts, least=2, most=30)]:
            for name, histogram in list(tallies.of(model, _OUTPUTS).by_name.items())[:1]:
                outputs[model.name] = {"name": name, **_shares(histogram, parts)}
        return {"labelled": labelled.tolist(), "waiting": waiting.tolist(), "outputs": outputs}

    def draw(self, view: View, data: Any) -> Mapping[str, Any] | None:
        timeline = view.task.timeline
        assert timeline
        found = view.in_slices(timeline.periods)
        metrics = [metric for metric in view.definitions if metric.name in found]
        most = share(_MOST_POINTS // max(1, len(metrics)), timeline.periods, least=2, most=8)
        models = [model for model in view.models if model.error is None][:most]
        lines = {
            metric.name: [
                view.series(model, **plots.by_period(timeline, found[metric.name][model.name]))
                for model in models
                if model.name in found[metric.name]
            ]
            for metric in metrics
        }
        entries, units = view.detailed(data["outputs"]), view.task.units.capitalize()
        output = entries[0][1]["name"] if len({output["name"] for _, output in entries}) == 1 else "output"
        description = "Each model's value in each period."
        return {
            "finding": _finding(view, timeline, data, metrics[0].name if metrics else ""),
            "metrics": metrics,
            "models": models,
            "entries": entries,
            "periods": list(zip(timeline.periods, data["labelled"], data["waiting"], strict=True)),
            "found": found,
            "lines": Chart(plots.banded_lines(timeline), "By period", description, lines, "metric"),
            "volume": Chart(
                _stacked_bars(timeline, units, ",d"),
                f"{units} and labels",
                "How many rows each period has, and how many of them are labelled.",
                {"": _volume(timeline, data)},
                height=190,
            ),
            "outputs": Chart(
                _stacked_bars(timeline, "Share", ".0%"),
                f"Distribution of the {output}",
                "The share of each period's rows in each range or category of the model's output.",
                {model.name: _stack(timeline, output) for model, output in entries},
                "model",
                height=190,
            ),
        }


def _shares(histogram: Histogram, parts: list[int]) -> dict[str, Any]:
    """By bin, its share of each period. Rare categories share the last bin."""
    bins = histogram.bins
    shares = np.array([histogram.of(part).shares * (histogram.rows[part].sum() >= FEWEST_ROWS) for part in parts]).T
    used = [place for place in range(len(bins.labels)) if shares[place].any()]
    named = used if bins.edges else used[: plots.CLASS_COLOURS - 1]
    found = [(bins.labels[place], rounded(shares[place], 3)) for place in named]
    if (others := np.delete(shares, named, axis=0).sum(0)).any():
        found.append(("(other)", rounded(others, 3)))
    return {"ordered": bins.edges is not None, "shares": found}


def _stacked_bars(timeline: Timeline, title: str, number_format: str) -> list[Layer]:
    x, y = plots.period_axis(timeline), plots.axis("y", title, format=number_format)
    tip = [*plots.titled(period="Period", series="Rows"), {"field": "y", "title": title, "format": number_format}]
    return [plots.layer({"type": "bar"}, x=x, y=y, color=plots.by_series("colour"), order="place", tooltip=tip)]


def _stack(timeline: Timeline, output: Mapping[str, Any]) -> list[Group]:
    steps = np.linspace(0, len(_LOW_TO_HIGH) - 1, len(output["shares"])).round().astype(int)
    is_ramp = output["ordered"] and len(steps) <= len(_LOW_TO_HIGH)
    return [
        _bars(timeline, label, _LOW_TO_HIGH[steps[place]] if is_ramp else plots.class_colour(place), place, shares)
        for place, (label, shares) in enumerate(output["shares"])
    ]


def _volume(timeline: Timeline, data: Any) -> list[Group]:
    sides = (("Labelled", "var(--accent)", data["labelled"]), ("No label", "var(--faint)", data["waiting"]))
    return [_bars(timeline, name, colour, place, rows) for place, (name, colour, rows) in enumerate(sides) if any(rows)]


def _bars(timeline: Timeline, name: str, colour: str, place: int, heights: list[float]) -> Group:
    """One series, with its place in the stack."""
    periods = plots.period_names(timeline)
    return {"series": name, "colour": colour, "shape": "square", "place": place, "period": periods, "y": heights}


def _finding(view: View, timeline: Timeline, data: Any, metric: str) -> dict[str, Any]:
    """The leader's value in the newest period that is large enough, and how far the labels lag."""
    lag = next((place for place, rows in enumerate(reversed(data["labelled"])) if rows), 0)
    late = counted(lag, timeline.every) if lag > 1 else timeline.every
    return {"row": view.latest(view.models[0].name, metric), "lag": lag and late}
