"""The weighted mean of a number that each row has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evalreport.common.arrays import Floats
from evalreport.core.batch import Batch
from evalreport.core.task import Model
from evalreport.statistics.bayesian_bootstrap import Resampler
from evalreport.statistics.counting import BLOCK
from evalreport.statistics.sets import Sets, SetStatistic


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
        return np.asarray(resampled_means([self], [bucket_weight], [resampler], [extremes])[0])


def resampled_means(
    tallies: Sequence[Sums],
    bucket_weights: Sequence[Floats],
    resamplers: Sequence[Resampler],
    extremes: Sequence[tuple[float, float]],
) -> Floats:
    """Tallies by replicates. The resamplers differ only in their pseudo-rows."""
    totals, weights = resamplers[0].sums_along_last(np.array([[tally.total for tally in tallies], bucket_weights]))
    drawn = [
        one.pseudo_counts(one.generator(tally.total), (2,)) for tally, one in zip(tallies, resamplers, strict=True)
    ]
    (below, above), (least, most) = np.array(drawn).transpose(2, 0, 1), np.array(extremes).T[..., None]
    return np.asarray((totals + below * least + above * most) / (weights + below + above))


@dataclass(frozen=True)
class Mean(SetStatistic[Sums]):
    values: Callable[[Batch, Model], ArrayLike]

    @property
    def counts_together(self) -> bool:
        """A plugin's formula has never been shown another slice's rows, and might be swayed by them."""
        return str(getattr(self.values, "__module__", "")).startswith("evalreport.")

    def tally_sets(self, batch: Batch, model: Model, sets: Sets, surveys: Sequence[None]) -> list[Sums]:
        """A block at a time, so that the formula's temporaries stay in cache."""
        own, bucket = replace(batch, predictions={model.name: batch.predictions[model.name]}), batch.bucket
        total = np.zeros((sets.count, batch.buckets))
        least, most = np.full((2, sets.count), [[np.inf], [-np.inf]])
        step = max(BLOCK, total.size)
        for start in range(0, len(batch), step):
            rows = slice(start, start + step)
            block, within = own.take(rows) if step < len(batch) else own, sets.take(rows)
            weighted = values = np.asarray(self.values(block, model), dtype=float)
            if values.shape != (len(block),):
                raise ValueError(f"expected one number for each of {len(block)} rows, but got shape {values.shape}")
            if block.weight is not None:
                weighted = np.where(block.weight > 0, values, 0) * block.weight
            total += within.table([bucket[rows]], (batch.buckets,), weighted)
            counted: Any = slice(None) if block.weight is None else block.weight > 0
            if sets.count > 1 and (low := least.max()) <= (high := most.min()):  # few rows can still widen a set
                outside = ~((values >= low) & (values <= high))
                counted = np.flatnonzero(outside if block.weight is None else outside & counted)
            lows, highs = within.take(counted).extents(values[counted])
            least, most = np.minimum(least, lows), np.maximum(most, highs)
        sets.require_finite(total)
        return list(map(Sums, total, least.tolist(), most.tolist()))
