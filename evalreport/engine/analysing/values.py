"""A metric's values on the slices of one slicing, as arrays."""

from collections.abc import Mapping, Sequence

import numpy as np

from evalreport.common.arrays import Bools, Floats, Ints
from evalreport.core.task import Task
from evalreport.engine.tabulator import ScopeResults
from evalreport.metrics.base import Metric
from evalreport.metrics.of_sums import SumsMetric
from evalreport.results.tables import TableRow
from evalreport.statistics.census import Population

Measured = Mapping[int, tuple[TableRow, ScopeResults]]
"""By the place of each slice that has rows, a metric's row and the results that it belongs to."""
_NO_ROWS = {"n": 0, "small": True, "note": "undefined: no rows"}


class Values:
    """One metric for one model, with an entry for each slice. NaN stands for undefined."""

    def __init__(
        self, metric: Metric, task: Task, labels: Sequence[str | None], found: Measured, rest: Floats | None
    ) -> None:
        rows: list[TableRow] = [found[at][0] if at in found else _NO_ROWS for at in range(len(labels))]

        def numbers(field: str) -> Floats:
            return np.array([row.get(field) for row in rows], dtype=float)

        self.labels = tuple(labels)
        self.n: Ints = numbers("n").astype(np.int64)
        self.value, self.low, self.high = numbers("value"), numbers("low"), numbers("high")
        self.error, self.freedom = numbers("error"), numbers("freedom")
        """The standard error, and its degrees of freedom."""
        self.small: Bools = numbers("small") > 0
        """Whether the slice is too small to judge."""
        self.notes: tuple[str | None, ...] = tuple(row["note"] for row in rows)
        drawn = {at: own.deviations[row["key"]] for at, (row, own) in found.items() if row["key"] in own.deviations}
        self.deviations = np.full((max(map(len, drawn.values()), default=0), len(rows)), np.nan)
        """Replicates by slices: the resampled values minus the value. All slices and models share the resampling."""
        for at, column in drawn.items():
            self.deviations[:, at] = column
        self.bias, self.weight = np.zeros(len(rows)), np.zeros(len(rows))
        self.evidence = np.zeros(len(rows))
        """In proportion to the rows that the metric rests on: for recall, the positive ones."""
        for at, (row, own) in found.items():
            population = own.population_of(metric)
            self.bias[at], self.weight[at] = own.biases.get(row["key"], 0), population.weight
            self.evidence[at] = _evidence(metric, task, population)
        self.pooled = rest is not None or len(rows) == 2
        """Whether `rest` is the metric on all the other rows together, or else the mean of the other slices."""
        if rest is None and self.pooled:
            rest = self.value[::-1]
        elif rest is None:
            rest = mean_of_others(np.nan_to_num(self.value), self.weight * np.isfinite(self.value))
        self.rest = rest
        self.ranks = ranks_scores(metric)
        self.grouped = task.group is not None
        """Whether rows come in groups, through which slices may depend on each other."""


def ranks_scores(metric: Metric) -> bool:
    """Pooled rows would credit such a metric with the gaps between their slices."""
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
