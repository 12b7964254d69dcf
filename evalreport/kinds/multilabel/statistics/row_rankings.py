"""The mean over rows of a formula that ranks each row's own labels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evalreport.common.arrays import Bools, Floats, Ints
from evalreport.core.batch import Batch
from evalreport.core.task import Model
from evalreport.kinds.multilabel.statistics.truth import marks_of
from evalreport.statistics.base import Statistic
from evalreport.statistics.counting import count
from evalreport.statistics.means import Sums
from evalreport.statistics.scores.ranked import Ranking

_CELLS_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class RowValues:
    """The rows whose value is defined."""

    sums: Sums
    weight: Floats
    """By bucket."""

    @classmethod
    def of(cls, values: Floats, weight: Floats, bucket: Ints, buckets: int) -> "RowValues":
        kept = np.isfinite(values) & (weight > 0)
        values, weight, codes = values[kept], weight[kept], [bucket[kept]]
        total = count(codes, (buckets,), values * weight)
        sums = Sums(total, float(values.min(initial=np.inf)), float(values.max(initial=-np.inf)))
        return cls(sums, count(codes, (buckets,), weight))

    def __add__(self, other: "RowValues") -> "RowValues":
        return RowValues(self.sums + other.sums, self.weight + other.weight)


@dataclass(frozen=True)
class RowRankings(Statistic[RowValues]):
    formula: Callable[[Ranking], Floats]
    needs_negatives: bool

    def tally(self, batch: Batch, model: Model, survey: None) -> RowValues:
        (truth, known), scores = marks_of(batch.target), np.asarray(batch.predictions[model.name].scores)
        step = max(1, _CELLS_AT_ONCE // truth.shape[1])
        blocks = (slice(start, start + step) for start in range(0, len(batch), step))
        values = np.concatenate(
            [self._values(truth[block], scores[block], known if known is None else known[block]) for block in blocks]
        )
        weight = np.ones(len(batch)) if batch.weight is None else batch.weight
        return RowValues.of(values, weight, batch.bucket, batch.buckets)

    def _values(self, truth: Bools, scores: Floats, known: Bools | None) -> Floats:
        order = np.argsort(-scores, axis=1)
        falling, is_true = np.take_along_axis(scores, order, 1), np.take_along_axis(truth, order, 1)
        cell = np.cumsum(np.diff(falling, axis=1, prepend=falling[:, :1]) < 0, axis=1)  # tied scores share one
        row = np.repeat(np.arange(len(scores)), scores.shape[1])
        weight = None if known is None else np.take_along_axis(known, order, 1).ravel().astype(float)
        false, true = count(
            [is_true.ravel().view(np.uint8), row, np.ravel(cell).astype(np.int64)], (2, *scores.shape), weight
        )
        ranking = Ranking.of_cells(true, false)
        defined = (ranking.positives > 0) & ((ranking.negatives > 0) | (not self.needs_negatives))
        return np.where(defined, self.formula(ranking), np.nan)
