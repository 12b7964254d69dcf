"""Summaries of the numbers that a model's rows carry, such as grades, latency and cost."""

import operator
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from evalreport import (
    Batch,
    Context,
    Estimate,
    Floats,
    MeasureMetric,
    MetricSetup,
    Model,
    Ordered,
    OrderedValues,
    RefusedError,
    Stack,
    SumsMetric,
    Task,
    UndefinedError,
    Units,
    counted,
    estimate_quantile,
)
from evalreport.kinds.grades.correction import Checked, Checks, corrected_mean
from evalreport.kinds.grades.randomness import Balanced


@dataclass(frozen=True)
class Measure:
    """Picks one measure out of a batch. Equal ones make equal statistics, which are counted once."""

    name: str

    def __call__(self, batch: Batch, model: Model) -> Floats:
        return Units(batch, model).measures[self.name]


def noting_missing(metric: MeasureMetric, estimate: Estimate, rows: int, context: Context) -> Estimate:
    """Notes how many units lack the measure, when `rows` have it."""
    if not rows:
        raise UndefinedError(f"undefined: {metric.undefined_when}")
    task, lacking = context.setup.task, context.population.counted_rows - rows
    units = task.unit if lacking == 1 else task.units
    return estimate.noting(f"without the {lacking:,} {units} where {metric.left_out_when}" if lacking else None)


class MeanOfMeasure(MeasureMetric, SumsMetric):  # type: ignore[override]
    def per_unit(self, units: Units) -> Mapping[str, Floats]:
        return {"measure": units.measures[self.of]}


class Mean(MeanOfMeasure):
    """The mean of one of the model's measures. Where checks correct it, it estimates their mean over all rows."""

    name = "mean"
    display_name = "mean {of}"
    formula = "Σ measure / n"

    corrected_by: str | None = None

    def of_each(self, units: Units) -> Floats:
        """A judge that needs correcting is not taken at its word on single rows either."""
        return units.measures[self.corrected_by or self.of]

    def summarised(self, measures: Collection[str]) -> str | None:
        return None if self.corrected_by else self.of

    def partial_measures(self) -> tuple[str, ...]:
        return (self.corrected_by,) if self.corrected_by else ()

    def signature(self, task: Task) -> str:
        return f"judge:{self.of}|checks:{self.corrected_by}|method:ppi++" if self.corrected_by else ""

    def statistic(self, setup: MetricSetup) -> Any:
        return Checked(self.of, self.corrected_by) if self.corrected_by else super().statistic(setup)

    def estimate_stack(self, stack: Stack) -> list[Estimate]:
        tallies = stack.tallies
        found = map(self._corrected, tallies, stack.contexts) if self.corrected_by else super().estimate_stack(stack)
        return [replace(one, is_share=bool(tally.is_yes_or_no)) for one, tally in zip(found, tallies, strict=True)]

    def _corrected(self, tally: Checks, context: Context) -> Estimate:
        if not (checked := tally.checked.counted_rows):
            raise UndefinedError(
                f"undefined: no {context.setup.task.unit} has both '{self.of}' and '{self.corrected_by}'"
            )
        found = Estimate.overall(*corrected_mean(tally, context.resampler), f"corrected by {counted(checked, 'check')}")
        return noting_missing(self, replace(found, population=tally.checked), tally.rows, context)

    def check_rows(self, task: Task, batches: Iterable[Batch]) -> None:
        if not self.corrected_by:
            return
        models = [model for model in task.working_models if not self.unavailable(task, model)]
        statistic = Balanced(self.of, self.corrected_by)
        tallies = ([statistic.tally(batch, model, None) for model in models] for batch in batches)
        for model, balance in zip(models, reduce(lambda a, b: [*map(operator.add, a, b)], tallies), strict=True):
            if imbalance := balance.imbalance(task):
                raise RefusedError(
                    f"the {task.units} of '{model.name}' that have '{self.corrected_by}' are not a random part of "
                    f"dataset '{task.dataset}': {imbalance}. Such checks cannot correct '{self.of}'. Check a random "
                    "draw and leave the others empty, or use `filter` to keep the part that they were drawn from."
                )


class Sum(MeanOfMeasure):
    """The total of one of the model's measures. Its interval is for as many other rows of the same sort."""

    name = "sum"
    display_name = "total {of}"
    formula = "Σ measure"

    grows_with_rows = True

    def estimate(self, tally: Any, context: Context) -> Estimate:
        mean = Mean(of=self.of).estimate(tally, context)
        replicates = (
            None if mean.replicates is None else mean.replicates * (mean.population or context.population).weight
        )
        return replace(mean, value=tally.total.sum(keepdims=True), replicates=replicates)


def _percentage(q: object) -> object:
    """NumPy's `quantile` takes 0.95 where `percentile` takes 95, so a number below 1 needs its percent sign."""
    if re.fullmatch(r"0?\.[0-9]*[1-9][0-9]*", text := str(q)):
        raise ValueError(f"should be a percentage: write {100 * float(text):g}, or {text}% if you mean so little")
    return float(text[:-1]) if re.fullmatch(r"[0-9]*\.?[0-9]+ ?%", text) else q


class Percentile(MeasureMetric):
    """The value of one of the model's measures that q percent of the rows stay within."""

    name = "percentile"
    display_name = "{of} at percentile {q}"
    formula = "the value at place (n − 1) q / 100 of the sorted rows, interpolated linearly"

    q: Annotated[float, Field(ge=0, le=100), BeforeValidator(_percentage)] = 50

    def statistic(self, setup: MetricSetup) -> Ordered:
        return Ordered(Measure(self.of))

    def estimate(self, tally: OrderedValues, context: Context) -> Estimate:
        return noting_missing(self, estimate_quantile(tally, self.q / 100, context), tally.rows, context)
