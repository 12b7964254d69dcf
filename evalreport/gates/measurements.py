"""One run's metric values, looked up the way gates need them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from evalreport.common.arrays import Floats
from evalreport.core.task import Task
from evalreport.results.records import Definition
from evalreport.results.results import Results


class Place(NamedTuple):
    """Where a metric was measured. It holds keys, since two slices can share a label and `true` is also `1`."""

    dataset: str
    model: str
    class_key: str | None
    slice_key: str | None


@dataclass(frozen=True)
class Measurement:
    """A row of the metrics table, with its replicates."""

    place: Place
    metric: str
    class_: str | None
    slice: str | None
    key: str
    n: int
    value: float | None
    note: str | None
    error: float | None
    freedom: float | None
    small: bool | None
    replicates: Floats | None
    units: int | None = None
    inflation: float = 1
    seed: int = 0
    noun: str = "rows"
    """What `n` counts."""


def rows_of(results: Results, metric: str, classes: bool) -> dict[Place, Measurement]:
    """The rows of one metric: those for each class if `classes`, else the others."""
    table = results.metrics.filter(pl.col("metric") == metric, pl.col("class").is_not_null() == classes)
    names = ("class", "slice", "key", "n", "value", "note", "error", "freedom", "small", "units")
    fields = table.select(*names, pl.col("inflation").fill_null(1))
    nouns = {(task.dataset, model.name): task.units for task in results.tasks for model in task.models}
    rows = {}
    for cells in fields.iter_rows(named=True):
        dataset, model, _, class_key, slice_key = json.loads(cells["key"])
        place = Place(dataset, model, class_key, slice_key)
        rows[place] = Measurement(
            place,
            metric,
            cells.pop("class"),
            replicates=results.replicates.get(cells["key"]),
            seed=results.provenance.seed,
            noun=nouns.get((dataset, model), "rows"),
            **cells,
        )
    return rows


def definition_of(results: Results, metric: str, dataset: str | None = None) -> Definition | None:
    """Two kinds may each have a metric of one name, and `dataset` then says which is meant."""
    named = [one for one in results.definitions if one.name == metric]
    return min(named, key=lambda one: task_of(results, dataset, one) is None, default=None)


def task_of(results: Results, dataset: str | None, definition: Definition) -> Task | None:
    wanted = (dataset, definition.kind)
    return next((task for task in results.tasks if (task.dataset, task.kind) == wanted), None)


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
