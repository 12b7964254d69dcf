"""Holds each value that a gate covers to its limit or its reference, or says why it cannot be judged."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from evalreport.common.phrases import counted
from evalreport.data.spelling import unified
from evalreport.engine.inference.evidence import LEAST_GROUPS
from evalreport.gates.drops import ROUNDING, Drop, Measurement
from evalreport.gates.selection import Gate, Place, definition_of, measurements, periods_of
from evalreport.results.digits import format_pair, format_value
from evalreport.results.records import Definition
from evalreport.results.results import Results
from evalreport.results.tables import TableRow, part_of


@dataclass
class Check:
    """One value that a gate covers."""

    gate: Gate
    measured: Measurement
    overall: bool
    """Whether the gate asks for this very value, rather than for each slice or class that turns up."""
    outcome: str = ""
    """Empty while it waits for the test of all the drops."""
    words: str = ""
    """Its sentence, after the subject."""
    reference: Measurement | None = None
    drop: Drop | None = None
    is_whole: bool = False
    """Whether a whole model, dataset or metric has vanished, and not just a slice or a class."""

    def ending(self, outcome: str, words: str) -> "Check":
        return replace(self, outcome=outcome, words=words)

    def as_row(self, remedy: str) -> TableRow:
        """Its row of the gates table, once the drops have been assessed."""
        gate, spec, row, drop = self.gate, self.gate.spec, self.measured.cells, self.drop
        outcome, words = (self.outcome, self.words) if self.outcome else _outcome_of_drop(self)
        failed = outcome in ("failed", "incomparable") or (outcome in ("undefined", "vanished") and self.overall)
        earlier = spec.against if spec.max_drop is not None and isinstance(spec.against, str) else None
        advice = remedy if failed and earlier and outcome in ("incomparable", "vanished") else ""
        if drop and drop.detectable is not None:
            rows = "On new rows, this" if drop.is_forecast else "This"
            advice = f"{rows} much data can detect a drop of about {format_value(drop.detectable)}."
        where = f" ({part_of(row)})" if part_of(row) and not self.is_whole else ""
        brief = f"{row['metric']} of {row['model']} on {row['dataset']}{where} {words}."
        return {
            **{name: row[name] for name in ("dataset", "model", "class", "slice", "key")},
            **{name: getattr(spec, name) for name in ("severity", "min", "max", "max_drop")},
            **({} if drop is None or self.outcome else {"drop": drop.size + 0.0, "p": drop.p}),
            "gate": gate.number,
            "rule": gate.rule,
            "metric": gate.definition.name,
            "overall": self.overall,
            "outcome": outcome,
            "passed": not failed,
            "brief": brief,
            "message": f"{brief} {advice}".rstrip(),
            "value": None if outcome == "vanished" else row["value"],
            "reference": self.reference and self.reference.value,
            "detectable": drop and drop.detectable,
            "earlier": earlier,
        }


def checks_of(gate: Gate, results: Results, earlier: Results | None) -> Iterator[Check]:
    if gate.spec.max_drop is None:
        return _against_limits(gate, results)
    if gate.rival or gate.reference_dataset:
        return _within_the_run(gate, results)
    return _against_run(gate, results, earlier) if earlier else _first_checks(gate)


def _started(gate: Gate, place: Place, row: Measurement, reference: Measurement | None = None) -> Check:
    """A check that already has its outcome if a value is unfit to judge."""
    check = Check(gate, row, gate.is_overall(place))
    if row.small and (gate.spec.period or not check.overall):
        earlier = ", and so is every earlier period" if gate.spec.period else ""
        return check.ending("small", f"is too small to judge ({row.n:,} {row.noun}){earlier}")
    if row.value is None:
        note = (row.cells["note"] or "undefined").rstrip(".")  # which a plugin or an earlier release may have written
        check.reference = reference
        return check.ending("undefined", f"is {note}" if note.startswith("undefined") else f"is undefined: {note}")
    if reference and reference.small and (not check.overall or (gate.reference_dataset and reference.n < LEAST_GROUPS)):
        check.reference = reference
        return check.ending("small", f"was too small to judge in {gate.against} ({reference.n:,} {row.noun})")
    return check


def _against_limits(gate: Gate, results: Results) -> Iterator[Check]:
    """A model that lost rows to a rival's gaps is judged on its own. They may reach a later period too."""
    rows, own, lowest, highest = gate.rows, {}, gate.spec.min, gate.spec.max
    if results.own_tasks:
        own = gate.rows_in(replace(results, metrics=results.own_rows, tasks=results.own_tasks), gate.definition.name)
    if gate.spec.period:
        owners = {place[:2] for place in own}
        rows = {place: row for place, row in rows.items() if place[:2] not in owners}
    for place, row in (rows | own).items():
        check, value = _started(gate, place, row), row.value
        if check.outcome or value is None:
            yield check
            continue
        slack = ROUNDING * abs(value)  # a value that is at its limit but for rounding meets it
        if lowest is not None and value + slack < lowest:
            outcome, words, bound = "failed", "below the floor", lowest
        elif highest is not None and value - slack > highest:
            outcome, words, bound = "failed", "above the ceiling", highest
        else:
            bound = min((one for one in (lowest, highest) if one is not None), key=lambda one: abs(one - value))
            outcome, words = "passed", f"which meets the {'floor' if bound == lowest else 'ceiling'}"
        over = f" over its own {counted(row.n)}" if place in own else ""
        yield check.ending(outcome, f"is {format_pair(value, bound)[0]}{over}, {words} of {bound:.12g}")


def _first_checks(gate: Gate) -> Iterator[Check]:
    """There is nothing to compare with yet, but a first run can already say what later ones will detect."""
    for place, row in gate.rows.items():
        if not (check := _started(gate, place, row)).outcome:
            error = (row.error or 0) * math.sqrt(2)
            check.drop = Drop(0, gate.spec.max_drop or 0, check.overall, error, row.freedom, is_forecast=True)
            check = check.ending("first", "has no earlier passing run to be compared with")
        yield check


def _compared(gate: Gate, place: Place, reference: Measurement | None, change: str) -> Check:
    row = gate.rows[place]
    if change:
        words = f"cannot be compared with {gate.against}: {change}"
        return Check(gate, row, gate.is_overall(place), "incomparable", words)
    if (check := _started(gate, place, row, reference)).outcome or row.value is None:
        return check
    if reference is None or reference.value is None:
        if gate.rival or gate.reference_dataset:
            return check.ending("undefined", f"is undefined: {gate.against} has no value to compare with")
        return check.ending("new", f"is new: {gate.against} has no value for it, so it is not judged")
    sign = 1 if gate.definition.better == "higher" else -1
    drop = Drop(sign * (reference.value - row.value), gate.spec.max_drop or 0, check.overall)
    drop.find_noise(row, reference)
    return replace(check, reference=reference, drop=drop)


def _outcome_of_drop(check: Check) -> tuple[str, str]:
    drop, value, against = check.drop, check.measured.value, check.gate.against
    assert drop and value is not None and check.reference and check.reference.value is not None
    outcome = "failed" if drop.failed else "small" if drop.too_few else "passed"
    now, then = format_pair(value, check.reference.value)
    if abs(drop.size) <= ROUNDING * abs(value):
        return outcome, f"is {now}, the same as {against}"
    words = f"is {now}, {format_value(abs(drop.size))} {'worse' if drop.size > 0 else 'better'} than {against} ({then})"
    allowed = f"the allowed {drop.allowed:.12g}"
    if drop.too_few:
        few = f"Too few {check.measured.noun} or groups"
        words += f". {few} make up that drop to tell it from chance, so it is not judged"
    elif drop.failed and drop.p is None:
        words += f", more than {allowed}. It has no interval, so this may be noise"
    elif drop.failed:
        words += f", {f'past {allowed} by ' if drop.allowed else ''}more than noise can explain"
    elif drop.size > 0:
        words += f", within {allowed}" if drop.size <= drop.allowed or drop.p is None else ", which noise can explain"
    return outcome, words


def _within_the_run(gate: Gate, results: Results) -> Iterator[Check]:
    """Against a rival on the same rows, or against another dataset, where a period is held to all the rows."""
    every = measurements(results, gate.definition.name, gate.spec.class_ is not None)
    has_rival = {task.dataset for task in results.tasks if any(model.name == gate.rival for model in task.models)}
    periods = {task.dataset: periods_of(results.tasks, task.dataset) for task in results.tasks}
    for place, row in gate.rows.items():
        if gate.reference_dataset:
            slice_key = None if place.slice_key in periods[place.dataset] else place.slice_key
            other = place._replace(dataset=gate.against, slice_key=slice_key)
            # Rows of two datasets that share a bucket have nothing else in common, so they are not paired.
            reference = every[other].unpaired_from(row) if other in every else None
        elif place.dataset in has_rival:
            other = place._replace(model=gate.against)
            reference = every.get(other)
        else:
            continue
        meanings = _meaning(results, gate.definition, other), _meaning(results, gate.definition, place)
        yield _compared(gate, place, reference, _change(*meanings, "{} is {} there and {} here"))


def _against_run(gate: Gate, results: Results, earlier: Results) -> Iterator[Check]:
    then = _earlier_definition(gate.definition, earlier)
    references = gate.rows_in(earlier, then.name) if then else {}
    if gate.spec.period:  # each run's latest period stands for it
        latest = {place._replace(slice_key=None): place for place in gate.rows}
        references = {latest.get(place._replace(slice_key=None), place): row for place, row in references.items()}
    if not references and (predecessor := _predecessor(gate, results, earlier)):
        yield _vanished(gate, predecessor, overall=True, is_whole=True)
    changes: dict[tuple[str, str], str] = {}
    for place, row in gate.rows.items():
        if place[:2] not in changes:
            now = definition_of(results, gate.definition.name, place.dataset) or gate.definition
            meanings = _meaning(earlier, _earlier_definition(now, earlier), place), _meaning(results, now, place)
            changes[place[:2]] = _change(*meanings, "{} was {} and is now {}")
        reference = references.get(place)
        if gate.spec.period and reference and row.n > 2 * reference.n:  # that period had only just begun
            reference = reference.unpaired_from(row)
        if not changes[place[:2]] or place.slice_key is None or gate.spec.period:
            yield _compared(gate, place, reference, changes[place[:2]])
    # A model that is incomparable or wholly gone gets one row, and not one for each of its slices and classes.
    told = {model for model, change in changes.items() if change}
    for place, reference in references.items():
        if place not in gate.rows and place[:2] not in told:
            is_whole = place[:2] not in changes
            yield _vanished(gate, reference, is_whole or gate.is_overall(place), is_whole)
            told |= {place[:2]} - changes.keys()


def _vanished(gate: Gate, reference: Measurement, overall: bool, is_whole: bool) -> Check:
    words = f"has vanished: {gate.against} had {reference.n:,} {reference.noun} of it"
    if overall:
        words = f"is in {gate.against} and has vanished since, so the gate cannot tell whether it got worse"
    return Check(gate, reference, overall, "vanished", words, reference, is_whole=is_whole)


def _predecessor(gate: Gate, results: Results, earlier: Results) -> Measurement | None:
    """For a gate that finds nothing in the earlier run, a value that was gated or like its own, and is gone.

    Otherwise renaming a model, a dataset or a metric in the gate too would switch the gate off.
    """
    kept = set(results.metrics["key"])
    gated = earlier.gates.filter(pl.col("max_drop").is_not_null())["metric"]
    for metric in dict.fromkeys([gate.definition.name, *gated]):
        for place, row in measurements(earlier, metric, classes=False).items():
            if place.slice_key is None and row.value is not None and row.cells["key"] not in kept:
                return row
    return None


def _earlier_definition(now: Definition, earlier: Results) -> Definition | None:
    """The same metric under any name, else what had this name, else its formula with other options."""
    own_kind_first = sorted(earlier.definitions, key=lambda then: then.kind != now.kind)
    same = (then for then in own_kind_first if then.identity == now.identity)
    akin = (then for then in own_kind_first if then.builtin == now.builtin)
    return next(same, None) or definition_of(earlier, now.name) or next(akin, None)


def _meaning(results: Results, definition: Definition | None, place: Place) -> dict[str, str]:
    """What two values must have in common to be compared, as far as it is known of this one."""
    by_kind = {task.kind: task for task in results.tasks if task.dataset == place.dataset}
    if definition is None or (task := by_kind.get(definition.kind)) is None:
        return {}
    found = {"it": definition.identity, "revision": definition.revision}
    if task.positive is not None and task.target:
        found["the positive class"] = f"'{unified(task.classes[task.positive])}'"
    if averaging := definition.averaging.get(task.dataset):
        found["its averaging"] = f"'{averaging}'"
    for model in task.models if definition.depends_on_levels else ():
        if model.name == place.model and model.levels:
            found["its list of quantiles"] = ", ".join(f"{level:g}" for level in model.levels)
    return found


def _change(theirs: dict[str, str], ours: dict[str, str], wording: str) -> str:
    """The first thing in which two meanings differ, if any."""
    for what, own in ours.items():
        if theirs.get(what, own) != own:
            return "its formula or a default changed" if what == "revision" else wording.format(what, theirs[what], own)
    return ""
