"""Whether some rows are too few to judge by."""

import numpy as np

from evalreport.metrics.estimate import OVERALL
from evalreport.statistics.census import Population
from evalreport.task import Task

LEAST_CLASS_ROWS = 5
LEAST_GROUPS = 20
_TOLERATED_SHARE_OF_RARE_CLASSES = 0.2  # Cochran's rule for sparse tables


class Evidence:
    def __init__(self, task: Task, population: Population) -> None:
        self._task, self._rows = task, population.class_rows
        self._total = population.counted_rows
        self._few_units = None
        if population.groups < LEAST_GROUPS:
            self._few_units = _some(population.groups, "group" if task.group else "row")

    def shortage(self, index: int) -> str | None:
        """What a class, or the overall value, has too few of."""
        lack = self._few_units or (self._of_all() if index == OVERALL else self._of_class(index))
        return lack and f"too small to judge: {lack}"

    def _of_class(self, index: int) -> str | None:
        rows = self._rows[index]
        if rows < LEAST_CLASS_ROWS:
            return f"{_some(rows, 'row')} of class '{self._task.classes[index]}'"
        if self._total - rows < LEAST_CLASS_ROWS:
            return f"{_some(self._total - rows, 'row')} outside class '{self._task.classes[index]}'"
        return None

    def _of_all(self) -> str | None:
        if self._task.kind == "clustering":
            return None
        if len(self._rows) == 2:
            return self._of_class(int(self._rows.argmin()))
        present = self._rows[self._rows > 0]
        rare = np.count_nonzero(present < LEAST_CLASS_ROWS)
        if rare > _TOLERATED_SHARE_OF_RARE_CLASSES * len(present):
            return f"under {LEAST_CLASS_ROWS} rows in {rare:,} of the {len(present):,} classes"
        return None


def _some(count: float, noun: str) -> str:
    return f"no {noun}s" if not count else f"only {count:.0f} {noun}{'s' * bool(count != 1)}"
