"""Charts with a dataset's periods along the bottom."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from evalreport.core.task import Timeline
from evalreport.data.tables import dates
from evalreport.report.charts import plots
from evalreport.report.charts.chart import Group, Layer, rounded
from evalreport.results.digits import format_estimate
from evalreport.results.tables import TableRow

_MOST_STEPS = 10_000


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


def period_axis(timeline: Timeline) -> plots.Channel:
    scale = {"domain": _with_empty_periods(timeline)}
    return plots.axis("period", None, scale, labelAngle=0, grid=False, **plots.SPACED) | {"type": "ordinal"}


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
    x, y = period_axis(timeline), plots.axis("y", None, {"zero": False})
    low = y | {"field": "low"}
    return [
        plots.band(x, low, opacity=0.15),
        plots.layer({"type": "rule", "opacity": 0.35}, x=x, y=low, y2="high", color=plots.SERIES_COLOUR),
        *plots.lines(x, y, dots=True, tip=plots.titled(series=series, period="Period", text="Value")),
    ]
