"""Metrics of the numbers that a model's rows carry, such as latency, tokens and cost."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from evalreport import (
    Context,
    Estimate,
    Measure,
    MeasureMetric,
    MeasureSums,
    MeasureTotals,
    NoIntervalError,
    Ordered,
    OrderedValues,
    Setup,
)


class Mean(MeasureMetric):
    """The mean of one of the model's measures."""

    name = "mean"
    display_name = "mean {of}"
    formula = "Σ measure / n"

    def statistic(self, setup: Setup) -> MeasureTotals:
        return MeasureTotals(self.of)

    def estimate(self, tally: MeasureSums, context: Context) -> Estimate:
        resampler = context.resampler if tally.rows else None
        replicates = None if resampler is None else tally.resampled_mean(resampler)
        return self._noting_gaps(Estimate.overall(tally.mean, replicates), tally.rows, context)


class Sum(Mean):
    """The total of one of the model's measures. Its interval is for as many other rows of the same sort."""

    name = "sum"
    display_name = "total {of}"
    formula = "Σ measure"
    grows_with_rows = True

    def estimate(self, tally: MeasureSums, context: Context) -> Estimate:
        mean = super().estimate(tally, context)
        replicates = None if mean.replicates is None else mean.replicates * tally.weight.sum()
        return replace(mean, value=tally.sums.total.sum(keepdims=True), replicates=replicates)


class Percentile(MeasureMetric):
    """The value of one of the model's measures that q percent of the rows stay within."""

    name = "percentile"
    display_name = "{of} at percentile {q}"
    formula = "the value at place (n − 1) q / 100 of the sorted rows, interpolated linearly"

    q: Annotated[float, Field(ge=0, le=100)] = 50

    def statistic(self, setup: Setup) -> Ordered:
        return Ordered(Measure(self.of))

    def estimate(self, tally: OrderedValues, context: Context) -> Estimate:
        value, replicates, note = tally.quantile(self.q / 100), None, tally.note
        try:
            if context.resampler and not np.isnan(value):
                replicates = tally.resampled(self.q / 100, context.resampler)
        except NoIntervalError as reason:
            note = f"no interval: {reason}"
        return self._noting_gaps(Estimate.overall(value, replicates, note).noting(tally.note), tally.rows, context)

    def warning(self, value: float) -> str | None:
        return (
            f"Its `q` is a percentage, so write {self.q * 100:g} if you meant {self.q:.0%}." if 0 < self.q < 1 else None
        )
