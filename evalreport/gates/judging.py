"""Holds a run's results to the config's gates."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal

import polars as pl

from evalreport.common.phrases import joined
from evalreport.config.schema import Config, Uncertainty
from evalreport.gates import sentences
from evalreport.gates.changes import changes_since
from evalreport.gates.checks import Check, checks_of
from evalreport.gates.data_checks import freshness_checks, unless_rows_were_lost
from evalreport.gates.drops import ROUNDING, Drop, DropTest, assess, noise_between, noise_of_fresh_rows
from evalreport.gates.flags import flag_checks, share_of_false_alarms
from evalreport.gates.measurements import periods_of
from evalreport.gates.selection import Identify, select_gates
from evalreport.results.records import EarlierRun
from evalreport.results.results import Results
from evalreport.results.tables import GATES

Earlier = Mapping[Literal["baseline", "previous"], Results]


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
    history = history or {}
    checks = [
        check
        for gate in select_gates(results, config, identify)
        for check in checks_of(
            gate, results, history.get(gate.spec.against) if isinstance(gate.spec.against, str) else None
        )
    ]
    drops = {at: drop for at, check in enumerate(checks) if (drop := _drop(check))}
    false_alarms = (config.uncertainty or Uncertainty()).false_alarms * share_of_false_alarms(config)
    tests = dict(zip(drops, assess(list(drops.values()), false_alarms), strict=True))
    rows = [_row(check, drops.get(at), tests.get(at), remedy) for at, check in enumerate(checks)]
    warnings = list(_warnings(checks, rows, remedy))
    rows += [*flag_checks(results, config, false_alarms), *freshness_checks(results, len(config.gates))]
    warnings += _name_newer_periods(rows, results, config)
    if given and not config.history.allow_lost_rows:
        rows = list(unless_rows_were_lost(rows, given, results))
    return replace(
        results,
        gates=pl.DataFrame(sorted(rows, key=lambda row: row["gate"]), schema=GATES),
        warnings=(*results.warnings, *dict.fromkeys(warnings)),
        earlier=tuple(
            EarlierRun(
                role=role,
                run=run.run or "",
                started=run.provenance.started,
                changes=changes_since(run, results),
            )
            for role, run in history.items()
        ),
    )


def _name_newer_periods(rows: list[dict[str, Any]], results: Results, config: Config) -> Iterator[str]:
    """Adds to each message the periods that its gate had to pass over, and yields the same as warnings."""
    periods = periods_of(results.tasks)
    by_period = {number for number, spec in enumerate(config.gates) if spec.period}
    for row in rows:
        judged = row.pop("period", row.get("slice"))
        labels = list(periods.get(row["dataset"], {}).values())
        if row["gate"] in by_period and judged in labels[:-1]:
            newer = labels[labels.index(judged) + 1 :]
            subject = "A newer period has" if len(newer) == 1 else "Newer periods have"
            words = f"{subject} too few usable rows to be judged: {joined(newer, 12)}."
            row["message"] += f" {words}"
            yield f"On {row['dataset']}, the gate on {results.metric_title(row['metric'])} judged {judged}. {words}"


def _drop(check: Check) -> Drop | None:
    row, reference, allowed = check.row, check.reference, check.gate.spec.max_drop
    if allowed is None:
        return None
    if check.obstacle == "first":
        # Nothing to compare with yet, but a first run can already say what later ones will detect.
        return Drop(0, allowed, noise_of_fresh_rows(row), check.overall)
    if check.obstacle or reference is None or reference.value is None or row.value is None:
        return None
    sign = 1 if check.gate.definition.better == "higher" else -1
    return Drop(sign * (reference.value - row.value), allowed, noise_between(row, reference), check.overall)


def _row(check: Check, drop: Drop | None, test: DropTest | None, remedy: str) -> dict[str, Any]:
    gate, row = check.gate, check.row
    value = None if check.obstacle == "vanished" else row.value
    reference = check.reference.value if check.reference else None
    compared = {}
    if check.obstacle or value is None:
        failed = check.obstacle == "incomparable" or (check.obstacle in ("undefined", "vanished") and check.overall)
        message = sentences.obstacle(check)
    elif drop and test and reference is not None:
        failed, compared = test.failed, {"drop": drop.size + 0.0, "p": test.p}
        message = sentences.comparison(check, drop, test, (value, reference))
    else:
        failed, message = _outside(value, gate.spec.min, gate.spec.max), sentences.limit(check, value)
    against_a_run = gate.spec.max_drop is not None and isinstance(gate.spec.against, str)
    advice = remedy if failed and against_a_run and check.obstacle in ("incomparable", "vanished") else ""
    if drop and test:
        advice = sentences.sensitivity(drop, test)
        compared["detectable"] = test.detectable
    return compared | {
        "dataset": row.place.dataset,
        "model": row.place.model,
        "metric": gate.definition.name,
        "class": row.class_,
        "slice": row.slice,
        "passed": not failed,
        "message": f"{message} {advice}".rstrip(),
        "brief": message,
        "gate": gate.number,
        "rule": sentences.rule(gate),
        "severity": gate.spec.severity,
        "outcome": check.obstacle or ("failed" if failed else "small" if test and test.too_few else "passed"),
        "value": value,
        "reference": reference,
        "key": row.key,
        "overall": check.overall,
        "min": gate.spec.min,
        "max": gate.spec.max,
        "max_drop": gate.spec.max_drop,
        "earlier": gate.spec.against if against_a_run else None,
    }


def _outside(value: float, lowest: float | None, highest: float | None) -> bool:
    """A value that is at its limit but for rounding meets it."""
    slack = ROUNDING * abs(value)
    return (lowest is not None and value + slack < lowest) or (highest is not None and value - slack > highest)


def _warnings(checks: list[Check], rows: list[dict[str, Any]], remedy: str) -> Iterator[str]:
    """A gate that has quietly stopped guarding something is worth a warning in every run."""
    for check, row in zip(checks, rows, strict=True):
        if check.overall and check.obstacle == "new":
            yield f"{row['message']} {remedy}".rstrip()
        elif check.lost_its_value and not check.overall:
            yield f"{row['message']} It is not judged, though {sentences.reference_of(check.gate)} has a value."
        elif "drop" in row and row["p"] is None:
            yield f"'{row['metric']}' has no interval, so its `max_drop` gate cannot allow for noise."
    parts = [row for check, row in zip(checks, rows, strict=True) if not check.overall]
    judged = {row["rule"] for row in parts if row["outcome"] in ("passed", "failed", "first")}
    for row in parts:
        if row["rule"] not in judged:
            what = "classes" if row["slice"] is None else "slices"
            yield f"The gate '{row['rule']}' could judge none of its {what}."
