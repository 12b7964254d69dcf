"""Warns when the labelled rows are unlike those that still wait, since the metrics rest on the labelled ones."""

from collections.abc import Iterator
from dataclasses import replace

from evalreport.common.phrases import joined
from evalreport.core.task import Task
from evalreport.engine.analysing.gathering import Gathered, Need
from evalreport.statistics.distributions.histograms import Histograms
from evalreport.statistics.distributions.shifts import shifts_from

_LEAST_PSI = 0.1
_FALSE_WARNINGS = 0.01
_OUTPUTS, _SLICES = Histograms("outputs", "labelled"), Histograms("slices", "labelled")


def label_needs(task: Task) -> list[Need]:
    if not 0 < task.pending < task.rows:
        return []
    return [*(Need(model, _OUTPUTS) for model in task.working_models), Need(None, _SLICES)]


def label_warnings(task: Task, gathered: Gathered) -> Iterator[str]:
    """All the rows are tested, and so is each period: there, the first labels to arrive are often a special few."""
    periods, shifts = task.periods.labels if task.periods else (), {}
    half = len(periods) or 1  # the parts with a label follow those without
    parts: dict[str | None, range] = {None: range(half)}
    parts |= {label: range(place, place + 1) for place, label in enumerate(periods) if half > 1}
    for model in (need.model for need in label_needs(task)):
        tally = gathered.tally(model, _OUTPUTS if model else _SLICES)
        for name, histogram in tally.by_name.items() if tally else ():
            # The bins come from both sides' rows, so no category is new to either.
            bins = replace(histogram.bins, lone_rows=(0,) * len(histogram.bins.lone_rows), new_variance=1)
            for period, part in parts.items():
                labelled = replace(histogram.of(range(half + part.start, half + part.stop)), bins=bins)
                if (shift := next(shifts_from(labelled, [histogram.of(part)]))) and shift.p is not None:
                    shifts[period, f"the {name} of '{model.name}'" if model else f"'{name}'"] = shift.psi, shift.p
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
