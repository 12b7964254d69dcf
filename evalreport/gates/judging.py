"""Holds a run's results to the config's gates, and to the checks on its rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Literal

import polars as pl

from evalreport.common.phrases import joined
from evalreport.config.schema import Config, Uncertainty
from evalreport.gates.changes import changes_since
from evalreport.gates.checks import Check, checks_of
from evalreport.gates.drops import assess
from evalreport.gates.flags import flag_checks
from evalreport.gates.selection import Identify, analysis_named, periods_of, select_gates
from evalreport.results.records import EarlierRun
from evalreport.results.results import Results
from evalreport.results.tables import GATES, TableRow

Earlier = Mapping[Literal["baseline", "previous"], Results]
_SPANS = {"day": timedelta(days=1), "hour": timedelta(hours=1), "minute": timedelta(minutes=1)}


def judge(
    results: Results,
    config: Config,
    identify: Identify,
    history: Earlier | None = None,
    remedy: str = "",
    given: Results | None = None,
) -> Results:
    """The results with their gates filled in.

    `history` holds the earlier runs that there are, and `remedy` says how to make this run their replacement.
    `given` is the run that `--baseline` names, whose rows this one must not merely have lost.
    """
    history, checks = history or {}, list[Check]()
    for gate in select_gates(results, config, identify):
        earlier = history.get(gate.spec.against) if isinstance(gate.spec.against, str) else None
        checks += checks_of(gate, results, earlier)
    # Each gated analysis gets an equal share of the false alarms, and so do the `max_drop` gates together.
    analyses = {analysis_named(config, gate.analysis) for gate in config.gates if gate.analysis}
    shares = max(1, len(analyses) + any(gate.max_drop is not None for gate in config.gates))
    false_alarms = (config.uncertainty or Uncertainty()).false_alarms / shares
    assess([check.drop for check in checks if check.drop], false_alarms)
    rows = [check.as_row(remedy) for check in checks]
    warnings = list(_warnings(checks, rows, remedy))
    for row in (*flag_checks(results, config, false_alarms), *_freshness(results, len(config.gates))):
        rows.append(row | {"brief": row["message"], "passed": row["outcome"] != "failed", "overall": True})
    warnings += _name_newer_periods(rows, results, config)
    if given and not config.history.allow_lost_rows:
        rows = list(_unless_rows_were_lost(rows, given, results))
    return replace(
        results,
        gates=pl.DataFrame(sorted(rows, key=lambda row: row["gate"]), schema=GATES) if rows else results.gates,
        warnings=(*results.warnings, *dict.fromkeys(warnings)),
        earlier=tuple(
            EarlierRun(
                role=role, run=run.run or "", started=run.provenance.started, changes=changes_since(run, results)
            )
            for role, run in history.items()
        ),
    )


def _warnings(checks: Sequence[Check], rows: Sequence[TableRow], remedy: str) -> Iterator[str]:
    """A gate that has quietly stopped guarding something is worth a warning in every run."""
    for check, row in zip(checks, rows, strict=True):
        had_a_value = check.reference and check.reference.value is not None and not check.reference.small
        if check.overall and check.outcome == "new":
            yield f"{row['message']} {remedy}".rstrip()
        elif not check.overall and check.outcome == "undefined" and had_a_value:  # which can itself be the harm
            yield f"{row['message']} It is not judged, though {check.gate.against} has a value."
        elif "drop" in row and row["p"] is None:
            yield f"'{row['metric']}' has no interval, so its `max_drop` gate cannot allow for noise."
    parts = [row for row in rows if not row["overall"]]
    judged = {row["rule"] for row in parts if row["outcome"] in ("passed", "failed", "first")}
    for row in (row for row in parts if row["rule"] not in judged):
        yield f"The gate '{row['rule']}' could judge none of its {'classes' if row['slice'] is None else 'slices'}."


def _name_newer_periods(rows: Sequence[TableRow], results: Results, config: Config) -> Iterator[str]:
    """Adds to each message the periods that its gate had to pass over, and yields the same as warnings."""
    by_period = {number for number, spec in enumerate(config.gates) if spec.period}
    for row in (row for row in rows if row["gate"] in by_period):
        judged, labels = row.pop("period", row["slice"]), list(periods_of(results.tasks, row["dataset"]).values())
        if judged in labels[:-1]:
            newer = labels[labels.index(judged) + 1 :]
            subject = "A newer period has" if len(newer) == 1 else "Newer periods have"
            words = f"{subject} too few usable rows to be judged: {joined(newer, 12)}."
            row["message"] += f" {words}"
            yield f"On {row['dataset']}, the gate on {results.metric_title(row['metric'])} judged {judged}. {words}"


def _freshness(results: Results, first_number: int) -> Iterator[TableRow]:
    """The checks of `max_age`, numbered on from the config's gates. Their values are in days."""
    timelines = {task.dataset: task.timeline for task in results.tasks if task.timeline and task.timeline.max_age}
    for number, (dataset, timeline) in enumerate(timelines.items(), first_number):
        assert timeline.newest and timeline.max_age
        age = max(results.provenance.started - timeline.newest, timedelta())
        is_fresh, allowed = age <= timeline.max_age, _in_words(timeline.max_age)
        yield {
            "dataset": dataset,
            "metric": "max_age",
            "message": f"{dataset} is {'fresh' if is_fresh else 'stale'}: its newest row is from "
            f"{timeline.newest:%Y-%m-%d}, {_in_words(age)} ago, and `max_age` is {allowed}.",
            "gate": number,
            "rule": f"the newest row of {dataset} at most {allowed} old",
            "severity": "fail",
            "outcome": "passed" if is_fresh else "failed",
            "value": age / _SPANS["day"],
            "max": timeline.max_age / _SPANS["day"],
        }


def _in_words(span: timedelta) -> str:
    unit = next((name for name, length in _SPANS.items() if span >= length), "minute")
    amount = round(span / _SPANS[unit], 1)
    return f"{amount:g} {unit}{'s' * (amount != 1)}"


def _unless_rows_were_lost(checks: Sequence[TableRow], given: Results, results: Results) -> Iterator[TableRow]:
    """The checks, with those that passed on a dataset that only lost rows replaced by one that was not judged."""
    before, lost, told = {(task.dataset, task.kind): task.rows for task in given.tasks}, {}, set()
    for task in results.tasks:
        rows = before.get((task.dataset, task.kind), 0)
        now, then = (run.provenance.id_sketches.get(task.dataset) for run in (results, given))
        if now and task.rows < rows and not (then and now.has_more_than(then)):
            lost[task.dataset] = f"{task.dataset} lost {rows - task.rows:,} of the baseline's {rows:,} {task.units}"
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
