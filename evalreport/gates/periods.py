"""Which period a gate with `period: latest` judges."""

from collections.abc import Mapping, Sequence

from evalreport.common.phrases import joined
from evalreport.core.task import Task
from evalreport.gates.measurements import Measurement, Place


def periods_of(tasks: Sequence[Task]) -> dict[str, dict[str, str]]:
    """By dataset, the label of each period's key, oldest first."""
    return {
        task.dataset: {
            key: label
            for key, label in zip(task.periods.keys, task.periods.labels, strict=True)
            if label in task.timeline.periods
        }
        for task in tasks
        if task.timeline and task.periods
    }


def latest_rows(rows: Mapping[Place, Measurement], tasks: Sequence[Task]) -> dict[Place, Measurement]:
    """For each model and class, the newest period that is large enough, or else just the newest."""
    periods, found = periods_of(tasks), {}
    for series in dict.fromkeys(place._replace(slice_key=None) for place in rows):
        places = (series._replace(slice_key=key) for key in periods.get(series.dataset, ()))
        if own := [rows[place] for place in places if place in rows]:
            row = next((row for row in reversed(own) if not row.small), own[-1])
            found[row.place] = row
    return found


def passed_over(labels: Sequence[str], judged: str | None) -> str:
    """A sentence that names the periods after the one that was judged, if there are any."""
    newer = list(labels[labels.index(judged) + 1 :]) if judged in labels else []
    if not newer:
        return ""
    subject = "A newer period has" if len(newer) == 1 else "Newer periods have"
    return f"{subject} too few usable rows to be judged: {joined(newer, 12)}."
