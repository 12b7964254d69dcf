"""Checks on the rows themselves: that the newest is within `max_age`, and that a change has not just lost some."""

from collections.abc import Iterator, Sequence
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


def unless_rows_were_lost(checks: Sequence[TableRow], given: Results, results: Results) -> Iterator[TableRow]:
    """The checks, with those that passed on a dataset that only lost rows replaced by one that was not judged."""
    lost, told = dict(_lost_rows(given, results)), set()
    for check in checks:
        if check["outcome"] != "passed" or check["dataset"] not in lost:
            yield check
        elif (place := (check["gate"], check["dataset"])) not in told:
            told.add(place)
            brief = f"{lost[check['dataset']]} and shows no new id, so it may pass only for lack of its hard rows."
            yield {name: check.get(name) for name in ("dataset", "metric", "gate", "rule", "severity")} | {
                **{"outcome": "vanished", "passed": False, "overall": True, "brief": brief},
                "message": f"{brief} If it shrinks on purpose, set `history: {{allow_lost_rows: true}}`.",
            }


def _lost_rows(given: Results, results: Results) -> Iterator[tuple[str, str]]:
    before = {(task.dataset, task.kind): task.rows for task in given.tasks}
    for task in results.tasks:
        rows = before.get((task.dataset, task.kind), 0)
        now, then = (run.provenance.id_sketches.get(task.dataset) for run in (results, given))
        if now and task.rows < rows and not (then and now.has_more_than(then)):
            yield task.dataset, f"{task.dataset} lost {rows - task.rows:,} of the baseline's {rows:,} {task.units}"
