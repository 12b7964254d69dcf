"""From a value for each class to one overall value."""

from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.core.task import Task
from evalreport.metrics.base import Metric
from evalreport.metrics.estimate import OVERALL, Estimate

Average = Literal["macro", "micro", "weighted", "samples"]


class Averaged(Metric):
    """A metric that exists for each class."""

    rests_on_each_class = True
    default_average: ClassVar[Average] = "macro"
    undefined_as: ClassVar[float | None] = None
    """What a class without a value counts as in an average. By default it is left out."""

    average: Average | None = None

    def averaging(self, task: Task) -> str:
        return self.average or ("positive" if task.positive is not None else self.default_average)

    def _positive_only(self, by_class: Estimate, task: Task) -> Estimate:
        assert task.positive is not None
        column = by_class.classes.searchsorted(task.positive)
        replicates = None if by_class.replicates is None else by_class.replicates[:, column]
        overall = Estimate.overall(by_class.value[column], replicates, by_class.notes.get(task.positive))
        classical, overshoots = (
            {OVERALL: known[task.positive]} if task.positive in known else {}
            for known in (by_class.classical, by_class.overshoots)
        )
        return replace(overall, classical=classical, overshoots=overshoots)  # type: ignore[arg-type]

    def _mean(
        self,
        by_class: Estimate,
        replicates: Floats | None,
        weights: Floats,
        replicate_weights: Floats,
        task: Task,
    ) -> Estimate:
        """The weighted mean over classes. Which classes have a value is settled by the observed rows."""
        undefined = np.isnan(by_class.value)

        def mean(values: Floats, shares: Floats) -> Floats:
            if undefined.any():
                shares = shares * ~undefined if self.undefined_as is None else shares
                values = np.where(undefined, self.undefined_as or 0, values)
            return np.asarray((values @ shares if shares.ndim == 1 else (values * shares).sum(-1)) / shares.sum(-1))

        overall = Estimate.overall(
            float(mean(by_class.value, weights)),
            None if replicates is None else mean(replicates, replicate_weights),
        )
        if np.isfinite(overall.value[0]) and (skipped := undefined & (weights > 0)).any():
            treatment = "left out of" if self.undefined_as is None else f"counted as {self.undefined_as:g} in"
            overall = overall.noting(
                f"undefined for {_class_names(by_class.classes[skipped], task)}, and {treatment} the average"
            )
        return overall.recentred()

    def _completed(self, overall: Estimate, by_class: Estimate, task: Task) -> Estimate:
        if len(task.classes) == 2 and task.positive is None and self.average is None:
            overall = overall.noting(f"no class is positive, so this is the {self.default_average} average of both")
        return overall.with_classes(by_class)


def _class_names(classes: Ints, task: Task) -> str:
    names = ", ".join(f"'{task.classes[index]}'" for index in classes[:3])
    return f"class {names}" if len(classes) == 1 else f"{len(classes):,} classes ({names}{', …' * (len(classes) > 3)})"
