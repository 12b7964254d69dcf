"""Base classes for formulas over true and predicted labels."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import isnan
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from evalreport.common.arrays import Bools, Floats
from evalreport.metrics.averaging import Averaged
from evalreport.metrics.base import Metric
from evalreport.metrics.classical import Proportion
from evalreport.metrics.estimate import OVERALL, Context, Estimate, Setup, Together, estimate_whole, numbers
from evalreport.statistics.confusion import ClassCounts, Confusion, ConfusionTable, ConfusionTally

Cell = Literal["tp", "fp", "fn", "tn"]


class ClassMetric(Averaged):
    """A formula over one class's true and false positives and negatives."""

    needs = ("labels",)
    rewards_true_negatives: ClassVar[bool] = False
    """If true, an invalid answer in a task of two classes counts as the wrong class, so that it earns nothing."""

    @abstractmethod
    def compute(self, counts: ClassCounts) -> ArrayLike:
        """Elementwise: the result has the shape of the counts."""

    def statistic(self, setup: Setup) -> Confusion:
        return Confusion(keep_rows=setup.classical)

    def estimate(self, tally: ConfusionTally, context: Context) -> Estimate:
        task, resampler, classes = context.setup.task, context.resampler, tally.reported
        counts, averaging = self._judged(tally.observed.class_counts(classes), context), self.averaging(task)
        by_class = self._by_class(tally, counts, context)
        if averaging == "positive":
            return self._completed(self._positive_only(by_class, task), by_class, task)
        if resampler and averaging != "micro":  # recentring will take one share's effect away again
            resampler = replace(resampler, pseudo_rows=2 * resampler.pseudo_rows)
        table = None if resampler is None else tally.resampled_table(resampler)
        resampled = None if table is None else self._judged(table.class_counts(classes), context)
        if averaging == "micro":
            replicates = None if resampled is None else self._apply(resampled.pooled())[:, 0]
            return self._completed(Estimate.overall(self._apply(counts.pooled())[0], replicates), by_class, task)
        weights = replicate_weights = (counts.tp + counts.fn + counts.fp > 0).astype(float)
        if averaging == "weighted":
            weights, replicate_weights = (some.tp + some.fn for some in (counts, resampled or counts))
        replicates = None if resampled is None else self._apply(resampled)
        return self._completed(self._mean(by_class, replicates, weights, replicate_weights, task), by_class, task)

    def _estimate_together(self, slices: Together) -> list[Estimate] | None:
        context, task = slices.contexts[0], slices.contexts[0].setup.task
        if task.positive is None or self.averaging(task) != "positive" or context.setup.classical:
            return None
        classes, columns = np.array([OVERALL, 0, 1]), [task.positive, 0, 1]
        values = self._apply(self._judged(slices.binary.observed.class_counts(classes[1:]), context))[:, columns]
        if context.resampler is None:
            return [Estimate(classes, own) for own in values]
        drawn = self._apply(self._judged(slices.binary.replicates.classes, context)).T[columns]
        by_slice = drawn.reshape(len(columns), len(values), -1).transpose(1, 2, 0)
        return [Estimate(classes, *own) for own in zip(values, by_slice, strict=True)]

    def _by_class(self, tally: ConfusionTally, counts: ClassCounts, context: Context) -> Estimate:
        resampler = context.resampler
        replicates = (
            None if resampler is None else self._apply(self._judged(tally.resampled_classes(resampler), context))
        )
        return Estimate(tally.reported, self._apply(counts), replicates)

    def _is_strict(self, context: Context) -> bool:
        return self.rewards_true_negatives and context.model.invalid > 0 and len(context.setup.task.classes) == 2

    def _judged(self, counts: ClassCounts, context: Context) -> ClassCounts:
        return counts.strict() if self._is_strict(context) and counts.tp.shape[-1] == 2 else counts

    def _apply(self, counts: ClassCounts) -> Floats:
        return numbers(self.compute(counts), counts.tp.shape)


class ClassShare(ClassMetric):
    """One cell's share of some of a class's four cells. Such a metric also has classical intervals and tests."""

    bounds = (0, 1)
    part: ClassVar[Cell]
    whole: ClassVar[tuple[Cell, ...]]

    def compute(self, counts: ClassCounts) -> ArrayLike:
        return np.asarray(getattr(counts, self.part) / self._trials(counts))

    def _trials(self, counts: ClassCounts) -> Floats:
        return np.asarray(sum(getattr(counts, cell) for cell in self.whole))

    def _by_class(self, tally: ConfusionTally, counts: ClassCounts, context: Context) -> Estimate:
        estimate = super()._by_class(tally, counts, context)
        if not context.setup.classical:
            return estimate
        paired = tally.rows and self.looks_at != "both"  # the truth alone picks the trials
        shares = zip(tally.reported.tolist(), getattr(counts, self.part), self._trials(counts), strict=True)
        classical = {
            index: Proportion(
                hits, trials, partial(self._outcomes, tally, index, self._is_strict(context)) if paired else None
            )
            for index, hits, trials in shares
            if trials
        }
        return replace(estimate, classical=classical)

    def _outcomes(self, tally: ConfusionTally, index: int, strict: bool) -> Bools:
        labels = np.concatenate([labels[(truth == index) == ("tp" in self.whole)] for truth, labels in tally.rows])
        return np.asarray((labels != 1 - index if strict else labels == index) == (self.part in ("tp", "fp")))


class ConfusionMetric(Metric):
    """A formula over the whole confusion table."""

    needs = ("labels",)
    rests_on_each_class = True

    @abstractmethod
    def compute(self, table: ConfusionTable) -> ArrayLike:
        """The result has the shape of `table.n`."""

    def statistic(self, setup: Setup) -> Confusion:
        return Confusion(keep_rows=setup.classical)

    def estimate(self, tally: ConfusionTally, context: Context) -> Estimate:
        return estimate_whole(self.compute, tally.observed, tally.resampled_table, context.resampler)

    def _estimate_together(self, slices: Together) -> list[Estimate] | None:
        context, count = slices.contexts[0], len(slices.tallies)
        if context.setup.task.positive is None or context.setup.classical:
            return None
        values = numbers(self.compute(slices.binary.observed), (count,))
        if context.resampler is None:
            return list(map(Estimate.overall, values))
        drawn = numbers(self.compute(slices.binary.replicates.table), (count * context.resampler.replicates,))
        by_slice = zip(values.tolist(), drawn.reshape(count, -1), strict=True)
        return [Estimate.overall(value, None if isnan(value) else replicates) for value, replicates in by_slice]


class RowShare(ConfusionMetric):
    """The share of rows that are right, or wrong. It also has classical intervals and tests."""

    bounds = (0, 1)
    flatters_majority, rests_on_each_class = True, False
    right: ClassVar[bool]

    def compute(self, table: ConfusionTable) -> ArrayLike:
        return np.asarray((table.correct if self.right else table.missed).sum(-1) / table.n)

    def estimate(self, tally: ConfusionTally, context: Context) -> Estimate:
        estimate = super().estimate(tally, context)
        if not context.setup.classical:
            return estimate
        outcomes: Callable[[], Bools] | None = partial(self._outcomes, tally) if tally.rows else None
        rows = float(tally.observed.n)
        return replace(estimate, classical={OVERALL: Proportion(round(estimate.value[0] * rows), rows, outcomes)})

    _estimate_together = ConfusionMetric._estimate_together  # which leaves the classical methods to `estimate`

    def _outcomes(self, tally: ConfusionTally) -> Bools:
        return np.concatenate([(truth == labels) == self.right for truth, labels in tally.rows])
