"""Sums of a measure, over the rows that have it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.core.batch import Batch
from evalreport.core.task import Model
from evalreport.statistics.bayesian_bootstrap import Resampler
from evalreport.statistics.means import Sums
from evalreport.statistics.sets import Sets, SetStatistic

_MOST_STRETCH = 3


@dataclass(frozen=True)
class Measure:
    """Picks one measure out of a batch. Equal ones make equal statistics, which are counted once."""

    name: str

    def __call__(self, batch: Batch, model: Model) -> Floats:
        return (batch.predictions[model.name].measures or {})[self.name]


@dataclass(frozen=True)
class MeasureSums:
    sums: Sums
    weight: Floats
    """By bucket."""
    rows: int

    def __add__(self, other: "MeasureSums") -> "MeasureSums":
        return MeasureSums(self.sums + other.sums, self.weight + other.weight, self.rows + other.rows)

    @property
    def mean(self) -> float:
        return float(self.sums.total.sum() / self.weight.sum())

    def resampled_mean(self, resampler: Resampler) -> Floats:
        """Latency and cost have a long tail, whose end the rows seldom reach, so a pseudo-row lies beyond it."""
        below, above = max(self.mean - self.sums.least, 0), max(self.sums.most - self.mean, 0)
        if below and above:
            below, above = (
                below * np.clip(below / above, 1, _MOST_STRETCH),
                above * np.clip(above / below, 1, _MOST_STRETCH),
            )
        return self.sums.resampled(self.weight, resampler, (self.mean - below, self.mean + above))


@dataclass(frozen=True)
class MeasureTotals(SetStatistic[MeasureSums]):
    uses_truth = False

    name: str

    def tally_sets(self, batch: Batch, model: Model, sets: Sets, surveys: Sequence[None]) -> list[MeasureSums]:
        values = Measure(self.name)(batch, model)
        weight = np.where(np.isnan(values), 0, 1.0 if batch.weight is None else batch.weight)
        totals, weights = (
            sets.table([batch.bucket], (batch.buckets,), one) for one in (np.nan_to_num(values) * weight, weight)
        )
        counted = sets.take(weight > 0)
        sums = map(Sums, totals, *counted.extents(values[weight > 0]).tolist())
        return list(map(MeasureSums, sums, weights, counted.rows.tolist()))
