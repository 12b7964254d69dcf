"""A dataset's `time.max_age`, which fails the run like a gate when the newest row is older."""

from collections.abc import Iterator
from datetime import timedelta

from evalreport.results.results import Results
from evalreport.results.tables import TableRow

_DAY = timedelta(days=1)


def freshness_checks(results: Results, first_number: int) -> Iterator[TableRow]:
    """Rows of the gates table, numbered on from the config's gates. Their values are in days."""
    timelines = {task.dataset: task.timeline for task in results.tasks if task.timeline and task.timeline.max_age}
    for number, (dataset, timeline) in enumerate(timelines.items(), first_number):
        assert timeline.newest and timeline.max_age
        age = max(results.provenance.started - timeline.newest, timedelta())
        is_fresh, allowed = age <= timeline.max_age, _in_words(timeline.max_age)
        message = (
            f"{dataset} is {'fresh' if is_fresh else 'stale'}: its newest row is from {timeline.newest:%Y-%m-%d}, "
            f"{_in_words(age)} ago, and `max_age` is {allowed}."
        )
        yield {
            "dataset": dataset,
            "metric": "max_age",
            "passed": is_fresh,
            "message": message,
            "brief": message,
            "gate": number,
            "rule": f"the newest row of {dataset} at most {allowed} old",
            "severity": "fail",
            "outcome": "passed" if is_fresh else "failed",
            "value": age / _DAY,
            "max": timeline.max_age / _DAY,
            "overall": True,
        }


def _in_words(span: timedelta) -> str:
    units = {"day": _DAY, "hour": timedelta(hours=1), "minute": timedelta(minutes=1)}
    unit = next((name for name, length in units.items() if span >= length), "minute")
    amount = round(span / units[unit], 1)
    return f"{amount:g} {unit}{'s' * (amount != 1)}"
