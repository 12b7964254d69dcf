"""How often a model is right, by how confident it is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evalreport.common.arrays import Floats, Shared
from evalreport.core.batch import BUCKETS, Batch
from evalreport.core.task import Model, Task
from evalreport.statistics.base import Sets, SetStatistic, Summable
from evalreport.statistics.bayesian_bootstrap import Resampler
from evalreport.statistics.counting import cells_of


@dataclass(frozen=True)
class Reliability(Shared):
    """Weighted sums in bins of confidence, along the last axis."""

    weight: Floats
    confidence: Floats
    hits: Floats


@dataclass(frozen=True)
class CalibrationTally(Summable):
    by_bucket: Floats
    """Buckets by (weight, confidence, hits) by bins."""

    @property
    def observed(self) -> Reliability:
        return Reliability(*self.by_bucket.sum(0))

    def resampled(self, resampler: Resampler) -> Reliability:
        """Replicates with a pseudo-hit and a pseudo-miss spread over the bins in use."""
        weight, confidence, hits = np.moveaxis(resampler.sums(self.by_bucket), 1, 0)
        observed = self.observed
        spread = observed.weight / observed.weight.sum()
        hit, miss = resampler.pseudo_counts(resampler.generator(observed.hits), (2,)).T[..., None]
        pseudo_confidence = (hit + miss) * observed.confidence / observed.weight.sum()
        return Reliability(weight + (hit + miss) * spread, confidence + pseudo_confidence, hits + hit * spread)


@dataclass(frozen=True)
class Calibration(SetStatistic[CalibrationTally]):
    """Equal-width bins of the positive class's probability, or else of the top class's."""

    bins: int = 10

    def tally_sets(self, batch: Batch, model: Model, sets: Sets, surveys: Sequence[None]) -> list[CalibrationTally]:
        prediction = batch.predictions[model.name]
        if (scores := prediction.scores) is None:
            assert prediction.confidence is not None
            confidence, hit = prediction.confidence, batch.truth == prediction.labels
        else:
            confidence = scores if scores.ndim == 1 else scores.max(1)
            hit = batch.truth == (batch.task.positive if scores.ndim == 1 else scores.argmax(1))
        # Against the edges themselves, since 0.29 * 100 rounds to just under 29.
        codes = [batch.bucket, cells_of(confidence, np.arange(1, self.bins) / self.bins)]
        weight, shape = batch.weight, (batch.buckets, self.bins)
        by_outcome = sets.table([*codes, np.asarray(hit).view(np.uint8)], (*shape, 2), weight)
        confidences = sets.table(codes, shape, confidence if weight is None else weight * confidence)
        return list(map(CalibrationTally, np.stack([by_outcome.sum(-1), confidences, by_outcome[..., 1]], axis=2)))

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 24 * BUCKETS * self.bins
