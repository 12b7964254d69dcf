"""The table on the first screen: models by metrics."""

import re
from math import ceil

from evalreport.gates.outcome import broken_gates
from evalreport.report import formats
from evalreport.report.formats import Ruler
from evalreport.report.view import View
from evalreport.results.records import Definition
from evalreport.results.tables import OVERALL, TableRow

MOST_MODELS = 100
MOST_NOTES = 20
_TABLE_WIDTH, _BAR_WIDTH = 980.0, 122.0  # pixels, in a window of 1,280
_FAVOUR_MORE_CLUSTERS = ("wcss", "bcss")


class Leaderboard:
    def __init__(self, view: View) -> None:
        self.models = view.models[:MOST_MODELS]
        working = [model.name for model in self.models if model.error is None]
        columns = {one.name: [view.overall.get((name, one.name)) for name in working] for one in view.definitions}
        notes = {name: list(dict.fromkeys(row["note"] for row in rows if row)) for name, rows in columns.items()}
        first = next(iter(columns), "")
        broken = view.own(broken_gates(view.results)).filter(OVERALL).reverse()  # so that a failure replaces a warning

        self.tables = side_by_side(view)
        self.ruler = _ruler(columns.get(first, []), view.majority.get(first))
        """The scale of the first metric's bars. There is none when one bar would stand alone."""
        self.best = {one.name: _best(view, one) for one in view.definitions}
        """By metric, the best value, where the models differ."""
        self.notes = list(dict.fromkeys(note for found in notes.values() for note in found if note))[:MOST_NOTES]
        """The footnotes, each said once."""
        self.shared_notes = {name: found[0] for name, found in notes.items() if len(found) == 1 and found[0]}
        """By metric, a note that holds for its whole column."""
        self.breached = {(row["model"], row["metric"]): row["severity"] for row in broken.to_dicts()}
        """By model and metric, the severity of a gate that the overall value did not pass."""
        self.baselines = {name: _baseline(row["value"], columns.get(name, [])) for name, row in view.majority.items()}
        """By metric, what the model that knows nothing scores."""


def side_by_side(view: View) -> list[list[Definition]]:
    """The task's metrics in the fewest tables that fit a laptop's screen, evenly wide. The first also has bars."""
    names = min(max(9 * max(len(model.name) for model in view.models) + 22, 150), 320)
    widths = [_width(view, metric) for metric in view.definitions]
    room, needed = _TABLE_WIDTH - names, sum(widths) + _BAR_WIDTH
    even = needed / ceil(needed / room)
    tables: list[list[Definition]] = [[]]
    used = _BAR_WIDTH
    for metric, width in zip(view.definitions, widths, strict=True):
        if tables[-1] and (used + width > room or used >= even):
            tables.append([])
            used = 0
        tables[-1].append(metric)
        used += width
    return tables


def _width(view: View, metric: Definition) -> float:
    """In pixels, for a wide font."""
    rows = [row for model in view.models[:MOST_MODELS] if (row := view.overall.get((model.name, metric.name)))]
    cells = (max(10 * len(formats.value(row)), 6.4 * len(formats.interval(row))) for row in rows)
    return 12 + max([7.6 * max(map(len, re.split("[ -]", metric.title))) + 14, *cells])


def _ruler(rows: list[TableRow | None], baseline: TableRow | None) -> Ruler | None:
    """A baseline that is far off stays off the scale, or it would squeeze the intervals to dots."""
    own, wider = Ruler.across(rows), Ruler.across([*rows, baseline])
    if baseline and wider.end - wider.start <= 2 * (own.end - own.start):
        return wider
    return own if len(rows) > 1 else None


def _baseline(value: float | None, column: list[TableRow | None]) -> str:
    """To the digits of the best model's value, unless it is so much larger that it has fewer."""
    best = next((row for row in column if row and row["value"] is not None), None)
    if best and value is not None:
        best = best | {"value": max(abs(best["value"]), abs(value))}
    return formats.value_like(value, best)


def _best(view: View, metric: Definition) -> float | None:
    rows = (view.overall.get((model.name, metric.name)) for model in view.models)
    values: set[float] = {row["value"] for row in rows if row and row["value"] is not None}
    if metric.better is None or len(values) < 2:
        return None
    if metric.builtin in _FAVOUR_MORE_CLUSTERS and len({len(one.clusters) for one in view.task.working_models}) > 1:
        return None
    return max(values) if metric.better == "higher" else min(values)
