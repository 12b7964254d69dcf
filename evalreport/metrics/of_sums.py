"""Base classes for formulas over the sums of what each unit adds."""

import inspect
import math
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from evalreport.common.arrays import Floats
from evalreport.metrics.averaging import Averaged
from evalreport.metrics.base import Metric
from evalreport.metrics.estimate import Context, Estimate, Setup, UndefinedError, numbers
from evalreport.statistics.bayesian_bootstrap import Resampler
from evalreport.statistics.sums import Summed, Units, UnitSums

_MOST_STRETCH = 3
_NUDGE = 1e-4


class SumsMetric(Metric):
    """A formula over the sums of some numbers that each unit has."""

    unit_range: ClassVar[tuple[float, float] | None] = None
    """The values that one unit may well have, though none was seen to. By default, `bounds`."""
    left_out_when: ClassVar[str] = "it has no value"
    """Completes the note "without the 3 rows where …"."""

    @abstractmethod
    def per_unit(self, units: Units) -> Mapping[str, ArrayLike]:
        """Named columns, with the units along the first axis. A unit with NaN in a column is left out."""

    def _mean_of_one_column(self, n: Floats, **sums: Floats) -> ArrayLike:
        if len(sums) != 1:
            raise TypeError("a metric with several columns needs a `compute` of its own")
        return next(iter(sums.values())) / n

    compute: ClassVar[Callable[..., ArrayLike]] = _mean_of_one_column
    """Takes the sums that it names, and as `n` the number of units. Each may have a replicate axis in front."""

    def statistic(self, setup: Setup) -> Summed:
        wanted, takes_n = _parameters(type(self).compute)
        return Summed(self.per_unit, wanted, takes_n, isinstance(self, ClassSumsMetric))

    def estimate(self, tally: UnitSums, context: Context) -> Estimate:
        value, replicates = self._estimated(tally, tally.columns, tally.adding, context)
        return self._noting_gaps(Estimate.overall(float(value), replicates), tally, context)

    def _estimated(
        self, tally: UnitSums, columns: Mapping[str, Floats], adding: Floats, context: Context
    ) -> tuple[Floats, Floats | None]:
        """The value and its replicates. Both end in an axis of classes if `adding` does."""
        if not tally.rows:
            raise UndefinedError(f"undefined: in every {context.setup.task.unit}, {self.left_out_when}")
        if _parameters(type(self).compute)[1]:
            columns = {**columns, "n": adding}
        totals, resampler = {name: sums.sum(0) for name, sums in columns.items()}, context.resampler
        value = numbers(self.compute(**totals), adding.shape[1:])
        if resampler is None or np.isnan(value).all():
            return value, None
        shape = (resampler.replicates, *value.shape)
        drawn = numbers(self.compute(**{name: resampler.sums(sums) for name, sums in columns.items()}), shape)
        if self.grows_with_rows:
            return value, drawn
        is_mean, (low, high) = type(self).compute is SumsMetric.compute, self.unit_range or self.bounds
        least: Any = tally.least
        most: Any = tally.most
        if not is_mean and (self.unit_range or not math.isfinite(high - low)):
            nudged = self.compute(**{name: totals[name] + _NUDGE * sums for name, sums in columns.items()})
            least, most = _range_of_units(value, numbers(nudged, adding.shape), adding, resampler.pseudo_row_weight)
        least, most = (0, 1) if is_mean and tally.is_yes_or_no else _with_long_tail(value, least, most)
        least = np.fmin(low, least).clip(self.bounds[0]) if math.isfinite(low) else least
        most = np.fmax(high, most).clip(max=self.bounds[1]) if math.isfinite(high) else most
        return value, _with_pseudo_units(drawn, adding, least, most, resampler, next(iter(columns.values())))

    def _noting_gaps(self, estimate: Estimate, tally: UnitSums, context: Context) -> Estimate:
        task, lacking = context.setup.task, context.population.counted_rows - tally.rows
        units = task.unit if lacking == 1 else task.units
        return estimate.noting(f"without the {lacking:,} {units} where {self.left_out_when}" if lacking else None)


class ClassSumsMetric(SumsMetric, Averaged):
    """A `SumsMetric` whose columns are units by `task.classes`. `compute` works on each class alone."""

    default_average = "micro"
    support: ClassVar[str] = "true"
    """The column that weighs the classes in a weighted average."""

    average: Literal["macro", "micro", "weighted"] | None = None

    def statistic(self, setup: Setup) -> Summed:
        summed = super().statistic(setup)
        if summed.wanted and self.averaging(setup.task) == "weighted":
            return replace(summed, wanted=(*summed.wanted, self.support))
        return summed

    def estimate(self, tally: UnitSums, context: Context) -> Estimate:
        task, resampler, wanted = context.setup.task, context.resampler, _parameters(type(self).compute)[0]
        seen = np.flatnonzero(tally.adding[:, 1:].any(0))
        columns = {name: tally.columns[name][:, seen] for name in wanted or tally.columns}
        by_class = Estimate(seen, *self._estimated(tally, columns, tally.adding[:, 1 + seen], context))
        if (averaging := self.averaging(task)) == "micro":
            pooled = {name: sums.sum(1) for name, sums in columns.items()}
            adding = tally.adding[:, 1:].sum(1) if _parameters(type(self).compute)[1] else tally.adding[:, 0]
            value, replicates = self._estimated(tally, pooled, adding, context)
            overall = Estimate.overall(float(value), replicates)
        else:
            weights = drawn = np.ones(len(seen))
            if averaging == "weighted":
                support = tally.columns[self.support][:, seen]
                weights, drawn = support.sum(0), resampler.sums(support) if resampler else drawn
            overall = self._mean(by_class, by_class.replicates, weights, drawn, task)
        return self._noting_gaps(overall.with_classes(by_class), tally, context)


@cache
def _parameters(compute: Callable[..., Any]) -> tuple[tuple[str, ...] | None, bool]:
    """The columns that a formula names, or None if it takes them all, and whether it takes `n`."""
    _, *parameters = inspect.signature(compute).parameters.values()
    names = [one.name for one in parameters]
    takes_all = any(one.kind is one.VAR_KEYWORD for one in parameters)
    return None if takes_all else tuple(name for name in names if name != "n"), "n" in names


def _range_of_units(value: Floats, nudged: Floats, weight: Floats, unit_weight: float) -> tuple[Floats, Floats]:
    """The values of the most extreme units, as if the metric were a mean, from how far each bucket pulls it."""
    pulls = (nudged - value) / _NUDGE * weight.sum(0) / np.sqrt(unit_weight * np.maximum(weight, unit_weight))
    return value + np.fmin.reduce(pulls), value + np.fmax.reduce(pulls)


def _with_long_tail(mean: Floats, least: ArrayLike, most: ArrayLike) -> tuple[Floats, Floats]:
    """A sample seldom reaches the end of a long tail, so the longer side is stretched."""
    below, above = np.maximum(mean - least, 0), np.maximum(most - mean, 0)
    skew = np.where(below * above > 0, above / below, 1)
    return mean - below * np.clip(1 / skew, 1, _MOST_STRETCH), mean + above * np.clip(skew, 1, _MOST_STRETCH)


def _with_pseudo_units(
    drawn: Floats, weight: Floats, least: Floats, most: Floats, resampler: Resampler, observed: Floats
) -> Floats:
    """Mixes half a unit at each extreme into the replicates, so that what was never seen is still thought possible."""
    below, above = np.moveaxis(resampler.pseudo_counts(resampler.generator(observed), (2, *drawn.shape[1:])), 1, 0)
    weights = resampler.sums(weight)
    return np.asarray((drawn * weights + below * least + above * most) / (weights + below + above))
