"""Warns when the labelled rows are unlike those that still wait, since the metrics rest on the labelled ones."""

from collections.abc import Iterator

from evalreport.engine.counting.counter import Counted, Request
from evalreport.engine.counting.scopes import EVERYTHING, parts_of
from evalreport.statistics.distributions.histograms import Histograms, HistogramTally
from evalreport.statistics.distributions.shifts import shift_between
from evalreport.task import Task
from evalreport.wording import joined

_LEAST_PSI = 0.1
_FALSE_WARNINGS = 0.01
_WAITING, _LABELLED = 0, 1


def label_requests(task: Task) -> list[Request]:
    if not 0 < task.pending < task.rows:
        return []
    part, outputs = parts_of(EVERYTHING, task)[0], Histograms("outputs", "labelled")
    requests = [Request(part, model.name, outputs) for model in task.working_models]
    return [*requests, Request(part, task.models[0].name, Histograms("slices", "labelled"))]


def label_warnings(task: Task, counted: Counted) -> Iterator[str]:
    shifts = {}
    for request in label_requests(task):
        if not isinstance(tally := counted[request], HistogramTally):
            raise tally
        is_output = request.statistic == Histograms("outputs", "labelled")
        for name, histogram in tally.by_name.items():
            shift = shift_between(histogram.of(_LABELLED), histogram.of(_WAITING))
            if shift and shift.p is not None:
                shifts[f"the {name} of '{request.model}'" if is_output else f"'{name}'"] = shift.psi, shift.p
    unlike = {
        name: psi for name, (psi, p) in shifts.items() if psi >= _LEAST_PSI and p * len(shifts) <= _FALSE_WARNINGS
    }
    if unlike:
        named = [f"{name} (PSI {unlike[name]:.2f})" for name in sorted(unlike, key=lambda name: -unlike[name])]
        yield (
            f"On {task.dataset}, the labelled rows ({task.labelled_rows:,}) are unlike the unlabelled ones "
            f"({task.pending:,}) in {joined(named, 4)}. Metrics that need the truth describe only the labelled rows, "
            "and may not hold for the rest."
        )
