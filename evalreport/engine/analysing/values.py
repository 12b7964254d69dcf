"""A metric's values on the slices of one slicing, as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evalreport.common.arrays import Bools, Floats, Ints
from evalreport.core.task import Task
from evalreport.engine.tabulator import ScopeResults
from evalreport.metrics.base import Metric
from evalreport.metrics.of_sums import SumsMetric
from evalreport.results.tables import TableRow
from evalreport.statistics.census import Population


@dataclass(frozen=True)
class Measured:
    """One metric for one model on one set of rows."""

    row: TableRow
    population: Population
    deviations: Floats | None
    bias: float

    @staticmethod
    def of(row: TableRow, metric: Metric, results: ScopeResults) -> "Measured":
        key = row["key"]
        return Measured(row, results.population_of(metric), results.deviations.get(key), results.biases.get(key, 0))


@dataclass(frozen=True)
class Values:
    """One metric for one model, with an entry for each slice. NaN stands for undefined."""

    labels: tuple[str | None, ...]
    n: Ints
    value: Floats
    low: Floats
    high: Floats
    error: Floats
    """The standard error."""
    freedom: Floats
    bias: Floats
    small: Bools
    """Whether the slice is too small to judge."""
    notes: tuple[str | None, ...]
    deviations: Floats
    """Replicates by slices: the resampled values minus the value. All slices and models share the resampling."""
    weight: Floats
    evidence: Floats
    """In proportion to the rows that the metric rests on: for recall, the positive ones."""
    rest: Floats
    """The metric on all the other rows, if the need asked for it. Otherwise the mean of the other slices."""
    pooled: bool
    """Whether `rest` is the former."""
    ranks: bool
    """Whether the metric ranks scores. Pooled rows would credit it with the gaps between their slices."""
    grouped: bool
    """Whether rows come in groups, through which slices may depend on each other."""

    @staticmethod
    def of(
        metric: Metric,
        task: Task,
        labels: Sequence[str | None],
        found: Sequence[Measured | None],
        rests: Mapping[int, float] | None,
    ) -> "Values":
        """None stands for a slice without rows."""
        rows: list[TableRow] = [
            one.row if one else {"n": 0, "small": True, "note": "undefined: no rows"} for one in found
        ]
        drawn = {place: one.deviations for place, one in enumerate(found) if one and one.deviations is not None}
        deviations = np.full((max(map(len, drawn.values()), default=0), len(found)), np.nan)
        for place, column in drawn.items():
            deviations[:, place] = column

        def numbers(field: str) -> Floats:
            return np.array([row.get(field) for row in rows], dtype=float)

        value, weight = numbers("value"), np.array([one.population.weight if one else 0 for one in found], dtype=float)
        if rests is None:
            rest = mean_of_others(np.nan_to_num(value), weight * np.isfinite(value))
            rest = value[::-1] if len(value) == 2 else rest
        else:
            rest = np.array([rests.get(place, np.nan) for place in range(len(found))])
        return Values(
            tuple(labels),
            np.array([row["n"] for row in rows], dtype=np.int64),
            value,
            numbers("low"),
            numbers("high"),
            numbers("error"),
            numbers("freedom"),
            np.array([one.bias if one else 0 for one in found], dtype=float),
            np.array([row["small"] for row in rows], dtype=bool),
            tuple(row["note"] for row in rows),
            deviations,
            weight,
            np.array([_evidence(metric, task, one.population) if one else 0 for one in found], dtype=float),
            rest,
            rests is not None or len(found) == 2,
            ranks_scores(metric),
            task.group is not None,
        )


def ranks_scores(metric: Metric) -> bool:
    return "scores" in metric.needs and not isinstance(metric, SumsMetric)


def mean_of_others(own: Floats, shares: Floats) -> Floats:
    """For each entry of the last axis, the weighted mean of all the others."""
    with np.errstate(all="ignore"):
        return np.asarray(((own @ shares)[..., None] - own * shares) / (shares.sum() - shares))


def _evidence(metric: Metric, task: Task, population: Population) -> float:
    if not population.weight:
        return 0
    rows = population.weight**2 / population.squared_weight
    if not metric.rests_on_each_class or task.positive is None:
        return rows
    share = population.class_rows[task.positive] / population.counted_rows
    side = metric.looks_at if metric.averaging(task) == "positive" else "both"
    # Half a row keeps a slice of one class from counting for nothing.
    return float(max(rows * {"class": share, "rest": 1 - share, "both": share * (1 - share)}[side], 0.5))
