"""The weighted mean of a number that each row has."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np
from numpy.typing import ArrayLike

from evalreport.arrays import Floats, Ints
from evalreport.batch import Batch
from evalreport.statistics.base import Statistic
from evalreport.statistics.counting import BLOCK, count
from evalreport.statistics.resampling import Resampler
from evalreport.task import Model


@dataclass(frozen=True)
class Sums:
    total: Floats
    """By bucket, the weighted sum of the values."""
    least: float
    most: float

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.total + other.total, min(self.least, other.least), max(self.most, other.most))

    def resampled(self, bucket_weight: Floats, resampler: Resampler, extremes: tuple[float, float]) -> Floats:
        """Replicates of the mean, with a pseudo-row at each extreme."""
        pseudo = resampler.pseudo_counts(resampler.generator(self.total), (2,))
        total = resampler.sums(self.total) + pseudo @ extremes
        return np.asarray(total / (resampler.sums(bucket_weight) + pseudo.sum(1)))


@dataclass(frozen=True)
class Mean(Statistic[Sums]):
    values: Callable[[Batch, Model], ArrayLike]

    def tally(self, batch: Batch, model: Model, survey: None) -> Sums:
        """A block at a time, so that the formula's temporaries stay in cache."""
        own = replace(batch, predictions={model.name: batch.predictions[model.name]})
        blocks = (slice(start, start + BLOCK) for start in range(0, len(batch), BLOCK))
        return reduce(add, (self._sums(own.take(block), batch.bucket[block], model) for block in blocks))

    def _sums(self, batch: Batch, bucket: Ints, model: Model) -> Sums:
        values = np.asarray(self.values(batch, model), dtype=float)
        if values.shape != (len(batch),):
            raise ValueError(f"expected one number for each of {len(batch)} rows, but got shape {values.shape}")
        weighted = values
        if batch.weight is not None:
            weighted = np.where(batch.weight > 0, values, 0) * batch.weight
            values = values[batch.weight > 0]
        total = weighted.sum(keepdims=True) if batch.buckets == 1 else count([bucket], (batch.buckets,), weighted)
        return Sums(total, float(values.min(initial=np.inf)), float(values.max(initial=-np.inf)))
