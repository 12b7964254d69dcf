"""Base classes for formulas over true and predicted labels."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from math import isnan
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from evalreport.common.arrays import Bools, Floats, Ints
from evalreport.metrics.base import Averaged, StackedMetric
from evalreport.metrics.classical import Classical, Proportion
from evalreport.metrics.estimate import OVERALL, Context, Estimate, MetricSetup, Stack, numbers
from evalreport.statistics.bayesian_bootstrap import NoIntervalError
from evalreport.statistics.confusion import ClassCounts, Confusion, ConfusionTable, ConfusionTally

Cell = Literal["tp", "fp", "fn", "tn"]


class ClassMetric(Averaged, StackedMetric):
    """A formula over one class's true and false positives and negatives."""

    needs = ("labels",)
    rewards_true_negatives: ClassVar[bool] = False
    """If true, an invalid answer in a task of two classes counts as the wrong class, so that it earns nothing."""

    @abstractmethod
    def compute(self, counts: ClassCounts) -> ArrayLike:
        """Elementwise: the result has the shape of the counts."""

    def statistic(self, setup: MetricSetup) -> Confusion:
        return Confusion(keep_rows=setup.classical)

    def estimate_stack(self, stack: Stack) -> list[Estimate]:
        joined, context, task = stack.joined, stack.contexts[0], stack.contexts[0].setup.task
        classes, averaging = joined.reported, self.averaging(task)
        counts = self._judged(joined.observed.class_counts(classes), context)
        values = stack.values(self._apply(counts))
        drawn = stack.replicates(lambda: self._apply(self._judged(joined.resampled_classes, context)))
        by_class = [
            Estimate(classes, value, replicates, classical=self._classical(tally, classes, context))
            for value, replicates, tally in zip(values, drawn, stack.tallies, strict=True)
        ]

        def shared(pseudo_rows: float) -> ClassCounts:
            return self._judged(joined.resampled_table(pseudo_rows).class_counts(classes), context)

        if averaging == "positive":
            overall = [self._positive_only(one, task) for one in by_class]
        elif averaging == "micro":
            drawn = stack.replicates(lambda: self._apply(shared(1).pooled())[:, 0])
            overall = list(map(Estimate.overall, stack.values(self._apply(counts.pooled()))[:, 0], drawn))
        else:  # with twice the pseudo-rows, since recentring takes the effect of one share away again
            drawn = stack.replicates(lambda: self._apply(shared(2)))
            weights = stack.values((counts.tp + counts.fn + counts.fp > 0).astype(float))
            drawn_weights: Any = weights
            if averaging == "weighted":
                weights = stack.values(counts.tp + counts.fn)
                drawn_weights = stack.replicates(lambda: shared(2).tp + shared(2).fn)
            overall = [self._mean(*own, task) for own in zip(by_class, drawn, weights, drawn_weights, strict=True)]
        return [self._completed(*own, task) for own in zip(overall, by_class, strict=True)]

    def _classical(self, tally: ConfusionTally, classes: Ints, context: Context) -> dict[int, Classical]:
        return {}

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

    def _classical(self, tally: ConfusionTally, classes: Ints, context: Context) -> dict[int, Classical]:
        if not context.setup.classical:
            return {}
        counts, strict = self._judged(tally.observed.class_counts(classes), context), self._is_strict(context)
        paired = tally.rows and self.looks_at != "both"  # the truth alone picks the trials

        def outcomes(index: int) -> Bools:
            given = np.concatenate([labels[(truth == index) == ("tp" in self.whole)] for truth, labels in tally.rows])
            return np.asarray((given != 1 - index if strict else given == index) == (self.part in ("tp", "fp")))

        shares = zip(classes.tolist(), getattr(counts, self.part), self._trials(counts), strict=True)
        return {at: Proportion(hits, n, partial(outcomes, at) if paired else None) for at, hits, n in shares if n}


class ConfusionMetric(StackedMetric):
    """A formula over the whole confusion table."""

    needs = ("labels",)
    rests_on_each_class = True

    @abstractmethod
    def compute(self, table: ConfusionTable) -> ArrayLike:
        """The result has the shape of `table.n`."""

    def statistic(self, setup: MetricSetup) -> Confusion:
        return Confusion(keep_rows=setup.classical)

    def estimate_stack(self, stack: Stack) -> list[Estimate]:
        def applied(table: ConfusionTable) -> Floats:
            return numbers(self.compute(table), table.n.shape)

        values = stack.values(applied(stack.joined.observed)).tolist()
        try:
            drawn = stack.replicates(lambda: applied(stack.joined.resampled_table()))
        except NoIntervalError as reason:
            if stack.shape:
                raise
            return [Estimate.overall(values[0], note=f"no interval: {reason}")]
        return [Estimate.overall(one, None if isnan(one) else own) for one, own in zip(values, drawn, strict=True)]


class RowShare(ConfusionMetric):
    """The share of rows that are right, or wrong. It also has classical intervals and tests."""

    bounds = (0, 1)
    flatters_majority, rests_on_each_class = True, False
    right: ClassVar[bool]

    def compute(self, table: ConfusionTable) -> ArrayLike:
        return np.asarray((table.correct if self.right else table.missed).sum(-1) / table.n)

    def estimate_stack(self, stack: Stack) -> list[Estimate]:
        return list(map(self._with_classical, super().estimate_stack(stack), stack.tallies, stack.contexts))

    def _with_classical(self, estimate: Estimate, tally: ConfusionTally, context: Context) -> Estimate:
        if not context.setup.classical:
            return estimate
        rows, outcomes = float(tally.observed.n), partial(self._outcomes, tally) if tally.rows else None
        return replace(estimate, classical={OVERALL: Proportion(round(estimate.value[0] * rows), rows, outcomes)})

    def _outcomes(self, tally: ConfusionTally) -> Bools:
        return np.concatenate([(truth == labels) == self.right for truth, labels in tally.rows])
