"""How much some rows can tell: their degrees of freedom, and whether they are too few to judge by."""

from dataclasses import replace

import numpy as np

from evalreport.arrays import Floats, Ints
from evalreport.kinds import kind_named
from evalreport.metrics.base import Metric, Side
from evalreport.metrics.estimate import OVERALL, Estimate
from evalreport.statistics.census import Population
from evalreport.task import Task
from evalreport.wording import counted

LEAST_CLASS_ROWS = 5
LEAST_GROUPS = 20
_LEAST_SHARE_OF_VARIANCE = 0.05
_FOUND_IN_TWO_ROWS = 1 / 3
_TOLERATED_SHARE_OF_RARE_CLASSES = 0.2  # Cochran's rule for sparse tables


class Evidence:
    def __init__(self, task: Task, population: Population) -> None:
        self._task, self._rows = task, population.class_rows
        self._total = population.counted_rows
        self._freedom = population.freedom if population.weight else 1.0
        self._few_units = None
        if population.groups < LEAST_GROUPS:
            self._few_units = _some(population.groups, "group" if task.group else "row")

    def freedom(self, metric: Metric, classes: Ints) -> Floats:
        """For each column. The spread of a class's few rows is itself uncertain, and resampling understates it.

        Twice the class's rows makes up for that: in simulation it holds coverage down to 5 rows a class.
        """
        freedom = np.full(len(classes), self._freedom)
        present = self._rows[self._rows > 0]
        if not metric.rests_on_each_class or not len(present):
            return freedom
        overall = present.min() if len(self._rows) == 2 else self._total
        rows = np.where(classes == OVERALL, overall, np.minimum(self._rows, self._total - self._rows)[classes])
        return np.where(rows > 0, np.minimum(freedom, 2 * np.maximum(rows, LEAST_CLASS_ROWS)), freedom)

    def widened(self, metric: Metric, estimate: Estimate) -> Estimate:
        """Resampling finds only (m - 1) / (m + 1) of the variance in a class of m rows. A macro average makes it up."""
        rows = self._rows[self._rows > 0]
        if estimate.replicates is None or len(self._rows) <= 2 or not len(rows) or not metric.is_macro(self._task):
            return estimate
        found = float(((rows - 1) / (rows + 1) / rows).sum() / (1 / rows).sum())
        replicates, lone = estimate.replicates.copy(), np.count_nonzero(rows == 1)
        decided = f"a single row decides {lone:,} of the {len(rows):,} classes in the average"
        if found < _FOUND_IN_TWO_ROWS and 0 < lone <= _TOLERATED_SHARE_OF_RARE_CLASSES * len(rows):
            # Their spread comes from the pseudo-rows. Scaling that up as well would drown the other classes.
            found, estimate = _FOUND_IN_TWO_ROWS, estimate.noting(f"the interval is rough: {decided}")
        elif found < _LEAST_SHARE_OF_VARIANCE:
            replicates[:, 0] = np.nan
            return replace(estimate, replicates=replicates).noting(f"no interval: {decided}")
        replicates[:, 0] = estimate.value[0] + (replicates[:, 0] - estimate.value[0]) / np.sqrt(found)
        return replace(estimate, replicates=replicates, bias=estimate.bias / found)

    def shortage(self, metric: Metric, index: int) -> str | None:
        """What a class, or the overall value, has too few of."""
        if index == OVERALL and self._task.positive is not None and metric.averaging(self._task) == "positive":
            index = self._task.positive
        lack = self._few_units or (self._of_all() if index == OVERALL else self._of_class(index, metric.looks_at))
        return lack and f"too small to judge: {lack}"

    def _of_class(self, index: int, side: Side = "both") -> str | None:
        rows = self._rows[index]
        if rows < LEAST_CLASS_ROWS and side != "rest":
            return f"{_some(rows, 'row')} of class '{self._task.classes[index]}'"
        if self._total - rows < LEAST_CLASS_ROWS and side != "class":
            if len(self._rows) == 2:
                return self._of_class(1 - index, "class")
            return f"{_some(self._total - rows, 'row')} outside class '{self._task.classes[index]}'"
        return None

    def _of_all(self) -> str | None:
        if not kind_named(self._task.kind).supervised:
            return None
        if len(self._rows) == 2:
            return self._of_class(int(self._rows.argmin()))
        present = self._rows[self._rows > 0]
        rare = np.count_nonzero(present < LEAST_CLASS_ROWS)
        if rare > _TOLERATED_SHARE_OF_RARE_CLASSES * len(present):
            return f"under {LEAST_CLASS_ROWS} rows in {rare:,} of the {len(present):,} classes"
        return None


def _some(count: float, noun: str) -> str:
    return f"no {noun}s" if not count else f"only {counted(round(count), noun)}"
