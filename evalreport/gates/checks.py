"""Pairs each row that a gate covers with what it is held to, or says why it cannot be judged."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from evalreport.common.phrases import counted
from evalreport.core.task import Task
from evalreport.data.spelling import unified
from evalreport.engine.inference.evidence import LEAST_GROUPS
from evalreport.gates.measurements import Measurement, Place, definition_of, periods_of, rows_of, task_of
from evalreport.gates.selection import Gate, reference_dataset, rival_of
from evalreport.results.records import Definition
from evalreport.results.results import Results

Obstacle = Literal["first", "small", "new", "vanished", "undefined", "incomparable"]


@dataclass(frozen=True)
class Check:
    gate: Gate
    row: Measurement
    reference: Measurement | None = None
    obstacle: Obstacle | None = None
    """Why the row cannot be judged."""
    detail: str = ""
    is_whole: bool = False
    """Whether a whole model, dataset or metric has vanished, and not just a slice or a class."""

    @property
    def overall(self) -> bool:
        return self.is_whole or self.gate.is_overall(self.row.place)

    @property
    def lost_its_value(self) -> bool:
        """Whether it is undefined although its reference was fit to judge, which can itself be the harm."""
        had_one = self.reference is not None and self.reference.value is not None and not self.reference.small
        return self.obstacle == "undefined" and had_one


def checks_of(gate: Gate, results: Results, earlier: Results | None) -> list[Check]:
    rows = gate.rows(results, gate.definition.name)
    if gate.spec.max_drop is None:
        own = gate.rows(replace(results, metrics=results.own_rows, tasks=results.own_tasks), gate.definition.name)
        if gate.spec.period:  # a model's own rows may reach a later period than the shared ones
            owners = {(place.dataset, place.model) for place in own}
            rows = {place: row for place, row in rows.items() if (place.dataset, place.model) not in owners}
        return [
            _unfit(gate, row) or Check(gate, row, detail=f" over its own {counted(row.n)}" if place in own else "")
            for place, row in (rows | own).items()
        ]
    if (rival := rival_of(gate.spec)) is not None:
        return list(_against_model(gate, rows, results, rival))
    if (dataset := reference_dataset(gate.spec)) is not None:
        return list(_against_dataset(gate, rows, results, dataset))
    if earlier is None:
        return [_unfit(gate, row) or Check(gate, row, obstacle="first") for row in rows.values()]
    return list(_against_run(gate, rows, results, earlier))


def _unfit(gate: Gate, row: Measurement) -> Check | None:
    if row.small and (gate.spec.period or not gate.is_overall(row.place)):
        return Check(gate, row, obstacle="small")
    if row.value is None:
        return Check(gate, row, obstacle="undefined", detail=row.note or "")
    return None


def _compare(gate: Gate, row: Measurement, reference: Measurement | None, missing: Obstacle, detail: str = "") -> Check:
    if unfit := _unfit(gate, row):
        return replace(unfit, reference=reference) if unfit.obstacle == "undefined" else unfit
    if reference is not None and reference.small and not gate.is_overall(row.place):
        return Check(gate, row, reference, "small")
    if reference is None or reference.value is None:
        return Check(gate, row, obstacle=missing, detail=detail)
    return Check(gate, row, reference)


def _against_model(gate: Gate, rows: dict[Place, Measurement], results: Results, rival: str) -> Iterator[Check]:
    every = rows_of(results, gate.definition.name, classes=gate.label is not None)
    datasets = {task.dataset for task in results.tasks if any(model.name == rival for model in task.models)}
    for place, row in rows.items():
        if place.dataset in datasets:
            reference = every.get(place._replace(model=rival))
            if change := _other_levels(gate.definition, results, place, results, place._replace(model=rival)):
                yield Check(gate, row, obstacle="incomparable", detail=change)
            else:
                yield _compare(gate, row, reference, "undefined", f"{rival} has no value to compare with")


def _against_dataset(gate: Gate, rows: dict[Place, Measurement], results: Results, dataset: str) -> Iterator[Check]:
    """A period is held to all the other dataset's rows, and any other slice to the same slice there."""
    definition, periods = gate.definition, periods_of(results.tasks)
    every = rows_of(results, definition.name, classes=gate.label is not None)
    for place, row in rows.items():
        is_period = place.slice_key in periods.get(place.dataset, ())
        reference = every.get(place._replace(dataset=dataset, slice_key=None if is_period else place.slice_key))
        theirs, ours = ((task_of(results, name, definition), definition) for name in (dataset, place.dataset))
        if change := _other_classes(theirs, ours, lambda there, here: f"is {there} on {dataset} and {here} here"):
            yield Check(gate, row, obstacle="incomparable", detail=change)
        elif reference and reference.small and reference.n < LEAST_GROUPS:
            yield _unfit(gate, row) or Check(gate, row, reference, "small")
        else:
            # Rows of two datasets that share a bucket have nothing else in common, so they are not paired.
            apart = reference and _apart(reference, row)
            yield _compare(gate, row, apart, "undefined", f"it has no value on {dataset} to compare with")


def _apart(reference: Measurement, row: Measurement) -> Measurement:
    """A reference that is not paired with the row.

    A small one that is good by luck also looks more certain than it is, as it lacks the rare large errors. So its
    error is never taken for less than the row's would be with as few rows.
    """
    error, fewer = reference.error, (row.units or row.n) / max(reference.units or reference.n, 1)
    if error is not None and row.error is not None and fewer > 1:
        error = max(error, row.error * math.sqrt(fewer))
    return replace(reference, replicates=None, error=error)


def _against_run(gate: Gate, rows: dict[Place, Measurement], results: Results, earlier: Results) -> Iterator[Check]:
    then = _earlier_definition(gate.definition, earlier)
    references = gate.rows(earlier, then.name) if then else {}
    if gate.spec.period:  # each run's latest period stands for it
        latest = {place._replace(slice_key=None): place for place in rows}
        references = {latest.get(place._replace(slice_key=None), place): row for place, row in references.items()}
    changes = {name: _redefinition(gate, results, earlier, name) for name in {place.dataset for place in rows}}
    models = {place[:2] for place in rows}
    if not references and (predecessor := _predecessor(gate, results, earlier)):
        yield Check(gate, predecessor, predecessor, "vanished", is_whole=True)
    for place, row in rows.items():
        if not (change := changes[place.dataset] or _other_levels(gate.definition, results, place, earlier, place)):
            reference = references.get(place)
            if gate.spec.period and reference and row.n > 2 * reference.n:  # that period had only just begun
                reference = _apart(reference, row)
            yield _compare(gate, row, reference, "new")
        elif place.slice_key is None or gate.spec.period:
            yield Check(gate, row, obstacle="incomparable", detail=change)
    listed = set()
    for place, reference in references.items():
        # A whole model or dataset that is gone gets one row, not one for each of its slices and classes.
        if place not in rows and place[:2] not in listed and not changes.get(place.dataset):
            yield Check(gate, reference, reference, "vanished", is_whole=place[:2] not in models)
            listed |= {place[:2]} - models


def _predecessor(gate: Gate, results: Results, earlier: Results) -> Measurement | None:
    """For a gate that finds nothing in the earlier run, a value that was gated or like its own, and is gone.

    Otherwise renaming a model, a dataset or a metric in the gate too would switch the gate off.
    """
    kept = set(results.metrics["key"])
    gated = earlier.gates.filter(pl.col("max_drop").is_not_null())["metric"]
    for metric in dict.fromkeys([gate.definition.name, *gated]):
        for place, row in rows_of(earlier, metric, classes=False).items():
            if place.slice_key is None and row.value is not None and row.key not in kept:
                return row
    return None


def _earlier_definition(now: Definition, earlier: Results) -> Definition | None:
    """The same metric under any name, else what had this name, else its formula with other options."""
    own_kind_first = sorted(earlier.definitions, key=lambda then: then.kind != now.kind)
    same = (then for then in own_kind_first if then.identity == now.identity)
    akin = (then for then in own_kind_first if then.builtin == now.builtin)
    return next(same, None) or definition_of(earlier, now.name) or next(akin, None)


def _redefinition(gate: Gate, results: Results, earlier: Results, dataset: str) -> str:
    """How the metric's meaning changed on a dataset, if it did."""
    now = definition_of(results, gate.definition.name, dataset) or gate.definition
    if (then := _earlier_definition(now, earlier)) is None:
        return ""
    task, earlier_task = task_of(results, dataset, now), task_of(earlier, dataset, then)
    if task is None or earlier_task is None:
        return ""
    if now.identity != then.identity:
        return f"it was {then.identity} and is now {now.identity}"
    if now.revision != then.revision:
        return "its formula or a default changed"
    return _other_classes((earlier_task, then), (task, now), lambda old, new: f"was {old} and is now {new}")


def _other_levels(definition: Definition, results: Results, place: Place, others: Results, other: Place) -> str:
    """How the quantiles that a metric averages over differ between two models, if they do."""
    if not definition.depends_on_levels:
        return ""
    levels = [
        ", ".join(f"{level:g}" for level in model.levels)
        for run, where in ((results, place), (others, other))
        if (task := task_of(run, where.dataset, definition))
        for model in task.models
        if model.name == where.model and model.levels
    ]
    return f"its quantiles are {levels[0]}, and those of the other are {levels[1]}" if len(set(levels)) > 1 else ""


def _other_classes(
    first: tuple[Task | None, Definition], second: tuple[Task | None, Definition], differs: Callable[[str, str], str]
) -> str:
    """How a metric is about other classes in one task than in another, if it is."""
    sides = [(task, definition) for task, definition in (first, second) if task]
    positives = [task.classes[task.positive] for task, _ in sides if task.positive is not None and task.target]
    if len(set(map(unified, positives))) > 1:
        return "the positive class " + differs(f"'{positives[0]}'", f"'{positives[1]}'")
    averages = [definition.averaging.get(task.dataset) for task, definition in sides]
    if None not in averages and len(set(averages)) > 1:
        return "its averaging " + differs(f"'{averages[0]}'", f"'{averages[1]}'")
    return ""
