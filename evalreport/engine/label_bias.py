"""Warns when the labelled rows are unlike those that still wait, since the metrics rest on the labelled ones."""

from collections.abc import Iterator
from dataclasses import replace

from evalreport.common.phrases import joined
from evalreport.core.task import Task
from evalreport.engine.counting.counter import Counted, Request
from evalreport.engine.counting.scopes import EVERYTHING, parts_of
from evalreport.statistics.distributions.histograms import Histogram, Histograms, HistogramTally
from evalreport.statistics.distributions.shifts import Shift, shift_between

_LEAST_PSI = 0.1
_FALSE_WARNINGS = 0.01


def label_requests(task: Task) -> list[Request]:
    if not 0 < task.pending < task.rows:
        return []
    part, outputs = parts_of(EVERYTHING, task)[0], Histograms("outputs", "labelled")
    requests = [Request(part, model.name, outputs) for model in task.working_models]
    return [*requests, Request(part, task.models[0].name, Histograms("slices", "labelled"))]


def label_warnings(task: Task, counted: Counted) -> Iterator[str]:
    """All the rows are tested, and so is each period: there, the first labels to arrive are often a special few."""
    histograms = {}
    for request in label_requests(task):
        if not isinstance(tally := counted[request], HistogramTally):
            raise tally
        is_output = request.statistic == Histograms("outputs", "labelled")
        for name, histogram in tally.by_name.items():
            histograms[f"the {name} of '{request.model}'" if is_output else f"'{name}'"] = histogram
    periods = task.periods.labels if task.periods else ()
    parts: dict[str | None, range] = {None: range(len(periods) or 1)}
    parts |= {label: range(place, place + 1) for place, label in enumerate(periods) if len(periods) > 1}
    shifts = {
        (period, name): (shift.psi, shift.p)
        for period, part in parts.items()
        for name, histogram in histograms.items()
        if (shift := _between_sides(histogram, part)) and shift.p is not None
    }
    unlike: dict[str | None, list[str]] = {}
    for (period, name), (psi, p) in sorted(shifts.items(), key=lambda item: -item[1][0]):
        if psi >= _LEAST_PSI and p * len(shifts) <= _FALSE_WARNINGS:
            unlike.setdefault(period, []).append(f"{name} (PSI {psi:.2f})")
    advice = "Metrics that need the truth describe only the labelled rows, and may not hold for the rest."
    if None in unlike:
        yield (
            f"On {task.dataset}, the labelled rows ({task.labelled_rows:,}) are unlike the unlabelled ones "
            f"({task.pending:,}) in {joined(unlike[None], 4)}. {advice}"
        )
    elif found := [period for period in reversed(periods) if period in unlike]:
        others = f" So are those of {joined(found[1:], 4)}." if found[1:] else ""
        yield (
            f"On {task.dataset}, the labelled rows of {found[0]} are unlike the unlabelled ones of that period in "
            f"{joined(unlike[found[0]], 4)}.{others} {advice}"
        )


def _between_sides(histogram: Histogram, waiting: range) -> Shift | None:
    half = len(histogram.rows) // 2
    labelled = histogram.of(range(half + waiting.start, half + waiting.stop))
    # The bins come from both sides' rows, so no category is new to either.
    bins = replace(histogram.bins, lone_rows=(0,) * len(histogram.bins.lone_rows), new_variance=1)
    return shift_between(replace(labelled, bins=bins), histogram.of(waiting))
