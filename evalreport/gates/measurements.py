"""One run's metric values, looked up the way gates need them."""

import json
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
    low: float | None
    high: float | None
    note: str | None
    error: float | None
    freedom: float | None
    small: bool | None
    replicates: Floats | None
    units: int | None = None
    inflation: float | None = None
    seed: int = 0


def rows_of(results: Results, metric: str, classes: bool) -> dict[Place, Measurement]:
    """The rows of one metric: those for each class if `classes`, else the others."""
    table = results.metrics.filter(pl.col("metric") == metric, pl.col("class").is_not_null() == classes)
    fields = table.select(
        "class", "slice", "key", "n", "value", "low", "high", "note", "error", "freedom", "small", "units", "inflation"
    )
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
            **cells,
        )
    return rows


def definition_of(results: Results, metric: str) -> Definition | None:
    return next((definition for definition in results.definitions if definition.name == metric), None)


def task_of(results: Results, dataset: str, definition: Definition) -> Task | None:
    wanted = (dataset, definition.kind)
    return next((task for task in results.tasks if (task.dataset, task.kind) == wanted), None)
