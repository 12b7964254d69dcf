"""Holds a run's results to the config's gates, and to the checks on its rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Literal

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import capital, counted, joined, listed, readable
from evalreport.config.schema import Config, GateSpec, Uncertainty
from evalreport.gates.changes import changes_since
from evalreport.gates.checks import Check, checks_of
from evalreport.gates.drops import assess
from evalreport.gates.selection import Identify, analysis_named, covers, periods_of, scope_in_words, select_gates
from evalreport.results.records import EarlierRun
from evalreport.results.results import Results
from evalreport.results.tables import GATES, TableRow

Earlier = Mapping[Literal["baseline", "previous"], Results]
_SPANS = {"day": timedelta(days=1), "hour": timedelta(hours=1), "minute": timedelta(minutes=1)}
_MOST_LISTED = 50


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


def flag_checks(results: Results, config: Config, false_alarms: float) -> Iterator[TableRow]:
    """Rows of the gates table: one for each flag that fails a gate, or else one for each dataset and model."""
    for number, spec in ((number, spec) for number, spec in enumerate(config.gates) if spec.analysis):
        name, scope, checks = str(analysis_named(config, str(spec.analysis))), scope_in_words(spec), list[TableRow]()
        for place, rows in _covered(results, name, spec):
            if spec.period:
                if not (periods := list(periods_of(results.tasks, place["dataset"]).values())):
                    continue
                judged = {row.get("slice") for row in rows if row["judged"]}
                period = next((label for label in reversed(periods) if label in judged), periods[-1])
                place |= {"slice": period, "period": period}
                rows = [row for row in rows if row.get("slice") == period or _is_left_out(row)]
            checks += _checks(name, place, rows, false_alarms)
        if not checks and not results.failures:
            raise RefusedError(
                f"{config.where('gates', number)}: '{name}' has no rows{scope}, so the gate matches nothing. "
                "Check the `model` and `dataset` of the gate and of the analysis."
            )
        shared = {"gate": number, "rule": f"no flag from {name}{scope}", "metric": name, "severity": spec.severity}
        yield from (shared | check for check in checks)


def _covered(results: Results, name: str, spec: GateSpec) -> Iterator[tuple[TableRow, list[TableRow]]]:
    """Each dataset and model that the gate covers, with its rows, the surest first."""
    for conclusion in results.conclusions:
        if conclusion.name == name and spec.dataset in (None, conclusion.dataset):
            dataset, rows = conclusion.dataset, results.rows_of(conclusion)
            models = (one for task in results.tasks if task.dataset == dataset for one in task.models)
            has_model = any(covers(spec, dataset, one.name) for one in models)
            for own in rows.partition_by("model") or [rows]:
                model = own["model"].item(0) if own.height else None
                # A row without a model is about the data, or says why nothing was judged.
                counts = not (spec.model and rows["judged"].any()) or (has_model and own["judged"].any())
                if covers(spec, dataset, model) if model else counts:
                    yield {"dataset": dataset, "model": model}, own.sort("adjusted_p", maintain_order=True).to_dicts()


def _is_left_out(row: TableRow) -> bool:
    """Whether the row says why something was not looked at in any period."""
    return not row["judged"] and row.get("slice") is None and row.get("n") is None


def _checks(name: str, place: TableRow, rows: Sequence[TableRow], allowed: float) -> Iterator[TableRow]:
    dataset, model = place["dataset"], place["model"]
    subject = capital(readable(name)) + (f" of {model} on {dataset}" if model else f" on {dataset}")
    failed = [row for row in rows if (row["flagged"] if row["adjusted_p"] is None else row["adjusted_p"] <= allowed)]
    for row in failed[:_MOST_LISTED]:
        about = [row.get(field) for field in ("column", "feature", "cluster", "metric", "slice")]
        yield place | {
            "outcome": "failed",
            "message": f"On {dataset}, {readable(name)} raised a flag. {row['message']}",
            "slice": ", ".join(str(part) for part in about if part is not None) or None,
            **{field: row[field] for field in ("value", "p") if isinstance(row.get(field), float)},
        }
    if failed:
        return
    # A row that is its own reference has nothing to be compared with.
    skipped = [row for row in rows if not row["judged"] and row.get("slice", 0) != (row.get("reference") or "")]
    if judged := sum(row["judged"] for row in rows):
        message = f"{subject} raised no flag in {counted(judged, 'test')}."
        if flagged := sum(row["flagged"] for row in rows):
            message = (
                f"{subject} raised {counted(flagged, 'flag')}, but none is sure enough to fail a gate that may raise "
                f"a false alarm in only {100 * allowed:.2g}% of runs."
            )
        if skipped:
            columns = listed([row["column"] for row in skipped if _is_left_out(row) and row.get("column")], 5)
            message += f" {counted(len(skipped), 'other')} could not be judged" + (f" ({columns})." if columns else ".")
        yield place | {"outcome": "passed", "message": message}
    else:
        notes = (row["note"].rstrip(".") for row in skipped if row["note"])
        reason = max(notes, key=len, default="it has nothing to test")
        yield place | {"outcome": "undefined", "message": f"{subject} could judge nothing: {reason}."}
