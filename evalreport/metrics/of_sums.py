"""Base classes for formulas over the sums of what each unit adds."""

import inspect
import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from evalreport.common.arrays import Floats
from evalreport.common.errors import UndefinedError
from evalreport.core.batch import BUCKETS
from evalreport.metrics.base import Averaged, StackedMetric
from evalreport.metrics.estimate import Context, Estimate, MetricSetup, Stack, numbers
from evalreport.statistics.bayesian_bootstrap import Resampler
from evalreport.statistics.sums import Summed, Sums, Units

_MOST_STRETCH = 3
_NUDGE = 1e-4


class SumsMetric(StackedMetric):
    """A formula over the sums of some numbers that each unit has.

    The formula is a method `compute`. It takes the sums that it names, and as `n` the number of units. Without it, the
    metric is the mean of its one column.
    """

    unit_range: ClassVar[tuple[float, float] | None] = None
    """The values that one unit may well have, though none was seen to. By default, `bounds`."""
    left_out_when: ClassVar[str] = "it has no value"
    """Completes the note "without the 3 rows where …"."""

    @abstractmethod
    def per_unit(self, units: Units) -> Mapping[str, ArrayLike]:
        """Named columns, with the units along the first axis. A unit with NaN in a column is left out."""

    @property
    def _formula(self) -> Callable[..., ArrayLike]:
        return getattr(self, "compute", mean_of_one_column)

    def statistic(self, setup: MetricSetup) -> Summed:
        return Summed(self.per_unit, *_parameters(self._formula))

    def influence(self, units: Units) -> Floats:
        """How much more each unit pulls the value up than the lowest does. It is NaN for a unit that is left out."""
        wanted, takes_n = _parameters(self._formula)
        given = self.per_unit(units)
        columns = {name: np.asarray(given[name], float) for name in wanted or given}
        if isinstance(self, ClassSumsMetric):
            columns = {name: column.sum(1) for name, column in columns.items()}
        kept = ~np.any([np.isnan(column).reshape(len(units), -1).any(1) for column in columns.values()], 0)
        columns |= {"n": np.ones(len(units))} if takes_n else {}
        nudged = {name: column[kept].sum(0) + _NUDGE * column for name, column in columns.items()}
        with np.errstate(all="ignore"):
            values = np.where(kept, numbers(self._formula(**nudged), (len(units),)), np.nan)
        return np.asarray((values - np.fmin.reduce(values)) * kept.sum() / _NUDGE).round(6)

    def estimate_stack(self, stack: Stack) -> list[Estimate]:
        pairs = list(zip(stack.tallies, stack.contexts, strict=True))
        adding = [context.population.bucket_weight if one.adding is None else one.adding for one, context in pairs]
        values, drawn = self._estimated(stack, [tally.columns for tally in stack.tallies], adding)
        estimates = map(Estimate.overall, values, drawn)
        return [self._noting_left_out(estimate, *pair) for estimate, pair in zip(estimates, pairs, strict=True)]

    def _estimated(
        self, stack: Stack, columns: Sequence[Mapping[str, Floats]], adding: Sequence[Floats]
    ) -> tuple[Floats, Sequence[Floats | None]]:
        """Each tally's value and replicates. Both end in an axis of classes if `adding` does."""
        if not stack.tallies[0].rows:
            raise UndefinedError(f"undefined: in every {stack.contexts[0].setup.task.unit}, {self.left_out_when}")
        takes_n, classes = _parameters(self._formula)[1], adding[0].shape[1:]
        by_bucket = {name: np.array([own[name] for own in columns]) for name in columns[0]} | {"n": np.array(adding)}

        def computed(sums: Mapping[str, Floats], front: tuple[int, ...]) -> Floats:
            given = {name: one for name, one in sums.items() if takes_n or name != "n"}
            return numbers(self._formula(**given), (*front, *classes))

        totals = {name: sums.sum(1) for name, sums in by_bucket.items()}
        observed = totals if stack.shape else {name: one[0] for name, one in totals.items()}
        values = stack.values(computed(observed, stack.shape))
        if not stack.resamplers or np.isnan(values).all():
            return values, [None] * len(values)
        resampled = {name: _resampled(sums, stack.resamplers[0]) for name, sums in by_bucket.items()}
        drawn = stack.replicates(lambda: computed(resampled, resampled["n"].shape[:1]))
        if self.grows_with_rows:
            return values, drawn

        def pulls(place: int) -> Floats:
            """How far each bucket pulls the value."""
            nudged = {name: totals[name][place] + _NUDGE * sums[place] for name, sums in by_bucket.items()}
            return np.asarray((computed(nudged, (BUCKETS,)) - values[place]) / _NUDGE)

        mixed = []
        for place, weight in enumerate(stack.replicates(lambda: resampled["n"])):
            tally, context, resampler = stack.tallies[place], stack.contexts[place], stack.resamplers[place]
            least, most = self._extremes(tally, context, values[place], partial(pulls, place), adding[place])
            # Half a unit at each extreme is mixed in, so that values outside the sample stay possible.
            below, above = resampler.pseudo_counts(resampler.generator(tally.total), (2, *classes)).swapaxes(0, 1)
            mixed.append((drawn[place] * weight + below * least + above * most) / (weight + below + above))
        return values, mixed

    def _extremes(
        self, tally: Sums, context: Context, value: Floats, pulls: Callable[[], Floats], weight: Floats
    ) -> tuple[Any, Any]:
        """The lowest and the highest value that an unseen unit may well have, as if the metric were a mean."""
        low, high = self.unit_range or self.bounds
        if self.unit_range is None and math.isfinite(high - low):
            return low, high
        if self._formula is not mean_of_one_column or value.ndim or math.isnan(tally.least):
            unit = context.population.pseudo_row_weight
            seen = value + pulls() * weight.sum(0) / np.sqrt(unit * np.maximum(weight, unit))
            least, most = _with_long_tail(value, np.fmin.reduce(seen), np.fmax.reduce(seen))
        else:
            least, most = (0, 1) if tally.is_yes_or_no else _with_long_tail(value, tally.least, tally.most)
        least = np.fmin(low, least).clip(self.bounds[0]) if math.isfinite(low) else least
        return least, np.fmax(high, most).clip(max=self.bounds[1]) if math.isfinite(high) else most

    def _noting_left_out(self, estimate: Estimate, tally: Sums, context: Context) -> Estimate:
        """Notes how many units were left out, and limits the population to the others."""
        task, population = context.setup.task, context.population
        if not (lacking := population.counted_rows - tally.rows):
            return estimate
        if tally.adding is not None and tally.adding.ndim == 1 and tally.adding.any():
            estimate = replace(estimate, population=population.part(tally.rows, tally.adding))
        return estimate.noting(
            f"without the {lacking:,} {task.unit if lacking == 1 else task.units} where {self.left_out_when}"
        )


class ClassSumsMetric(SumsMetric, Averaged):
    """A `SumsMetric` whose columns are units by `task.classes`. `compute` works on each class alone."""

    default_average = "micro"
    support: ClassVar[str] = "true"
    """The column that weighs the classes in a weighted average."""

    average: Literal["macro", "micro", "weighted"] | None = None

    def statistic(self, setup: MetricSetup) -> Summed:
        summed = replace(super().statistic(setup), by_class=True)
        if summed.wanted and self.averaging(setup.task) == "weighted":
            return replace(summed, wanted=(*summed.wanted, self.support))
        return summed

    def estimate_stack(self, stack: Stack) -> list[Estimate]:
        task, tallies, (wanted, takes_n) = stack.contexts[0].setup.task, stack.tallies, _parameters(self._formula)
        classes, averaging = tallies[0].classes, self.averaging(task)
        columns = [{name: one.columns[name][:, classes] for name in wanted or one.columns} for one in tallies]
        found = self._estimated(stack, columns, [one.adding[:, 1 + classes] for one in tallies])
        by_class = [Estimate(classes, *own) for own in zip(*found, strict=True)]
        if averaging == "micro":
            pooled = [{name: sums.sum(1) for name, sums in own.items()} for own in columns]
            adding = [one.adding[:, 1:].sum(1) if takes_n else one.adding[:, 0] for one in tallies]
            overall = list(map(Estimate.overall, *self._estimated(stack, pooled, adding)))
        else:
            overall = list(map(self._averaged, by_class, tallies, stack.contexts))
        return list(map(self._noting_left_out, map(Estimate.with_classes, overall, by_class), tallies, stack.contexts))

    def _averaged(self, by_class: Estimate, tally: Sums, context: Context) -> Estimate:
        task, weights = context.setup.task, np.ones(len(by_class.classes))
        if self.averaging(task) == "positive":
            return self._positive_only(by_class, task)
        drawn: Floats = weights
        if self.averaging(task) == "weighted":
            support = tally.columns[self.support][:, by_class.classes]
            weights, drawn = support.sum(0), context.resampler.sums(support) if context.resampler else drawn
        return self._mean(by_class, by_class.replicates, weights, drawn, task)


def mean_of_one_column(n: Floats, **sums: Floats) -> Floats:
    if len(sums) != 1:
        raise TypeError("a metric with several columns needs a `compute`")
    return next(iter(sums.values())) / n


def _resampled(by_bucket: Floats, resampler: Resampler) -> Floats:
    """From tallies by buckets to one axis of all their replicates."""
    drawn = resampler.sums_along_last(np.moveaxis(by_bucket, (0, 1), (-2, -1)))
    return np.moveaxis(drawn.reshape(*drawn.shape[:-2], len(by_bucket) * resampler.replicates), -1, 0)


@lru_cache(maxsize=256)
def _parameters(formula: Callable[..., Any]) -> tuple[tuple[str, ...] | None, bool]:
    """The columns that a formula names, or None if it takes them all, and whether it takes `n`."""
    parameters = inspect.signature(formula).parameters.values()
    names = [one.name for one in parameters]
    takes_all = any(one.kind is one.VAR_KEYWORD for one in parameters)
    return None if takes_all else tuple(name for name in names if name != "n"), "n" in names


def _with_long_tail(mean: Floats, least: Floats | float, most: Floats | float) -> tuple[Any, Any]:
    """A sample seldom reaches the end of a long tail, so the longer side is stretched."""
    below, above = np.maximum(mean - least, 0), np.maximum(most - mean, 0)
    skew = np.where(below * above > 0, above / below, 1)
    return mean - below * np.clip(1 / skew, 1, _MOST_STRETCH), mean + above * np.clip(skew, 1, _MOST_STRETCH)
