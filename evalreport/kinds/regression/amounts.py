"""One model's true and predicted amounts, as the statistics of regression read them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.core.batch import Batch, take
from evalreport.core.task import Model
from evalreport.statistics.counting import BLOCK
from evalreport.statistics.sets import Sets


@dataclass(frozen=True)
class Amounts:
    truth: Floats
    predicted: Floats
    quantiles: Mapping[float, Floats]
    """By level."""
    weight: Floats | None
    bucket: Ints
    buckets: int

    @staticmethod
    def of(batch: Batch, model: Model) -> "Amounts":
        given = batch.predictions[model.name]
        quantiles = dict(zip(model.levels, given.quantiles, strict=True))
        return Amounts(batch.target, given.values, quantiles, batch.weight, batch.bucket, batch.buckets)

    def weighted(self, values: Any) -> Any:
        """A row of weight 0 adds nothing, even where its value is not finite."""
        return values if self.weight is None else np.where(self.weight > 0, values * self.weight, 0)

    def blocks(self, sets: Sets) -> Iterator[tuple["Amounts", Sets]]:
        """The rows in parts that stay in the processor's cache."""
        step = max(BLOCK, 128 * sets.count)
        for start in range(0, len(self.bucket), step):
            rows = slice(start, start + step)
            yield take(self, rows), sets.take(rows)


def absolute_errors(batch: Batch, model: Model) -> Floats:
    errors: Floats = abs(batch.predictions[model.name].values - batch.target)
    return errors
