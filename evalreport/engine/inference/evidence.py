"""Works out a scope's degrees of freedom, and whether its rows are too few to judge by."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.common.threads import cached_property
from evalreport.core.task import FOLD_SLICING, Task
from evalreport.engine.counting.scopes import EVERYTHING, Scope
from evalreport.feeds.kind import kind_named
from evalreport.metrics.base import Metric, Side
from evalreport.metrics.estimate import OVERALL, Estimate
from evalreport.metrics.of_sums import SumsMetric
from evalreport.statistics.census import Population

LEAST_CLASS_ROWS = 5
LEAST_GROUPS = 20
_LEAST_SHARE_OF_VARIANCE = 0.05
_FOUND_IN_TWO_ROWS = 1 / 3
_TOLERATED_SHARE_OF_RARE_CLASSES = 0.2  # Cochran's rule for sparse tables
_LEAST_FREEDOM_OF_AVERAGES = 4
_MOST_FREEDOM_OF_FOLDS = 20  # the noise of fitting has heavier tails than that of testing


@dataclass(frozen=True)
class Support:
    """How much evidence there is for each column of an estimate."""

    freedom: Floats
    """Of an interval."""
    test_freedom: Floats
    """Of a difference."""
    units: Floats
    """The independent rows or groups that can tell two models apart."""
    inflation: float
    """The factor by which the real error exceeds the replicates'."""


class Evidence:
    def __init__(self, task: Task, population: Population, scope: Scope = EVERYTHING) -> None:
        self._task, self.population, self._rows = task, population, population.class_rows
        # Two classes divide the rows between them, but two labels need not.
        self._is_binary = len(self._rows) == 2 and self._rows.sum() == population.counted_rows
        self._total, self.groups = population.counted_rows, population.groups
        self._freedom = population.freedom if population.weight else 1.0
        self._class_units, self._rest_units = self._rows, np.minimum(self._total - self._rows, self.groups)
        if population.class_buckets is not None:
            self._class_units = population.class_buckets.sum(1).astype(float)
            self._rest_units = self._class_units[::-1] if self._is_binary else self._rest_units
        slicing = None if scope.slicing is None else task.slicings[scope.slicing]
        is_one_fold = slicing is not None and slicing.name == FOLD_SLICING
        self._refitted = set() if task.folds == 1 or is_one_fold else {one.name for one in task.models if one.fitted}
        # One class's labels often arrive first, so a period that lacks the other may only be waiting for them.
        may_wait = task.pending and (self._rows > 0).sum() < 2
        self._any_classes = slicing is not None and (slicing.any_classes or (slicing is task.periods and not may_wait))
        self._supports: dict[Hashable, Support] = {}
        self._present = self._class_units[self._class_units > 0]
        self._unit, units = ("group", "groups") if task.group else (task.unit, task.units)
        self._few_units = _some(self.groups, self._unit, units) if self.groups < LEAST_GROUPS else None

    def support(self, metric: Metric, classes: Ints, *models: str) -> Support:
        """For one model's estimate, or for the difference of two.

        Folds share their training rows, so their errors go together, which resampling the test rows cannot show.
        Nadeau and Bengio's correction adds the ratio of test rows to training rows for each fold.
        """
        is_refitted = not self._refitted.isdisjoint(models)
        traits = metric.rests_on_each_class, metric.looks_at, metric.averaging(self._task), metric.is_macro(self._task)
        if (key := (*traits, is_refitted, classes.tobytes())) not in self._supports:
            self._supports[key] = self._support(metric, classes, is_refitted)
        return self._supports[key]

    def _support(self, metric: Metric, classes: Ints, is_refitted: bool) -> Support:
        freedom, inflation = self._freedoms(metric, classes), 1.0
        if is_refitted:
            folds = self._task.folds
            freedom, inflation = np.minimum(freedom, _MOST_FREEDOM_OF_FOLDS), float(np.sqrt(1 + folds / (folds - 1)))
        test_freedom, present = freedom.copy(), self._present
        # Welch and Satterthwaite: a rare class may hold the variance.
        if len(present) > 2 and metric.is_macro(self._task):
            pooled = (1 / present).sum() ** 2 / (1 / present**2 / np.maximum(present - 1, 1)).sum()
            test_freedom[0] = min(freedom[0], max(pooled, _LEAST_FREEDOM_OF_AVERAGES))
        return Support(freedom, test_freedom, self._units(metric, classes), inflation)

    def _units(self, metric: Metric, classes: Ints) -> Floats:
        if not metric.rests_on_each_class or not len(self._rows):
            return np.full(len(classes), self.groups, dtype=float)
        sides = {"class": self._class_units, "rest": self._rest_units}
        by_class = sides.get(metric.looks_at, 2 * np.minimum(self._class_units, self._rest_units))
        units = np.where(classes == OVERALL, self.groups, by_class[classes])
        if self._task.positive is not None and metric.averaging(self._task) in ("positive", None):
            units[classes == OVERALL] = by_class[self._task.positive]
        return np.where(units > 0, np.minimum(units, self.groups), self.groups)

    def _freedoms(self, metric: Metric, classes: Ints) -> Floats:
        """For each column. The spread of a class's few rows is itself uncertain, and resampling understates it.

        Twice the class's rows makes up for that: in simulation it holds coverage down to 5 rows a class.
        """
        freedom = np.full(len(classes), self._freedom)
        if not metric.rests_on_each_class or not len(self._present):
            return freedom
        overall = self._present.min() if self._is_binary else self._total
        rows = np.where(classes == OVERALL, overall, np.minimum(self._class_units, self._rest_units)[classes])
        return np.where(rows > 0, np.minimum(freedom, 2 * np.maximum(rows, LEAST_CLASS_ROWS)), freedom)

    def widened(self, metric: Metric, estimate: Estimate) -> Estimate:
        """Resampling finds only (m - 1) / (m + 1) of the variance in a class of m rows. A macro average makes it up."""
        rows = self._present
        if estimate.replicates is None or len(self._rows) <= 2 or not len(rows) or not metric.is_macro(self._task):
            return estimate
        found = float(((rows - 1) / (rows + 1) / rows).sum() / (1 / rows).sum())
        replicates, lone = estimate.replicates.copy(), np.count_nonzero(rows == 1)
        decided = f"a single {self._unit} decides {lone:,} of the {len(rows):,} classes in the average"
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
        lack, is_mean = self._few_units, metric.flatters_majority or isinstance(metric, SumsMetric)
        if len(self._rows) and not (lack or (self._any_classes and is_mean and not metric.rests_on_each_class)):
            overall = self._of_any if metric.allows_for_rare_classes(self._task) else self._of_all
            lack = overall if index == OVERALL else self._of_class(index, metric.looks_at)
        return lack and f"too small to judge: {lack}"

    def _of_class(self, index: int, side: Side = "both") -> str | None:
        rows = self._rows[index]
        if rows < LEAST_CLASS_ROWS and side != "rest":
            return f"{_some(rows, self._task.unit, self._task.units)} of class '{self._task.classes[index]}'"
        if self._total - rows < LEAST_CLASS_ROWS and side != "class":
            if self._is_binary:
                return self._of_class(1 - index, "class")
            others = _some(self._total - rows, self._task.unit, self._task.units)
            return f"{others} outside class '{self._task.classes[index]}'"
        return None

    @cached_property
    def _of_any(self) -> str | None:
        some = _some(self._rows.sum(), self._task.unit, self._task.units)
        return f"{some} with a class" if self._rows.sum() < LEAST_CLASS_ROWS else None

    @cached_property
    def _of_all(self) -> str | None:
        if not kind_named(self._task.kind).supervised:
            return None
        if self._is_binary:
            return self._of_class(int(self._rows.argmin()))
        present = self._rows[self._rows > 0]
        rare = np.count_nonzero(present < LEAST_CLASS_ROWS)
        if rare > _TOLERATED_SHARE_OF_RARE_CLASSES * len(present):
            return f"under {LEAST_CLASS_ROWS} {self._task.units} in {rare:,} of the {len(present):,} classes"
        return None


def _some(count: float, one: str, several: str) -> str:
    return f"only {round(count):,} {one if round(count) == 1 else several}" if count else f"no {several}"
