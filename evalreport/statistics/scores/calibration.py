"""How often a model is right, by how confident it is."""

from dataclasses import dataclass

import numpy as np

from evalreport.arrays import Floats, Shared
from evalreport.batch import BUCKETS, Batch
from evalreport.statistics.base import Statistic
from evalreport.statistics.counting import count
from evalreport.statistics.resampling import Resampler
from evalreport.task import Model, Task


@dataclass(frozen=True)
class Reliability(Shared):
    """Weighted sums in bins of confidence, along the last axis."""

    weight: Floats
    confidence: Floats
    hits: Floats


@dataclass(frozen=True)
class CalibrationTally:
    by_bucket: Floats
    """Buckets by (weight, confidence, hits) by bins."""

    def __add__(self, other: "CalibrationTally") -> "CalibrationTally":
        return CalibrationTally(self.by_bucket + other.by_bucket)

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
class Calibration(Statistic[CalibrationTally]):
    """Equal-width bins of the positive class's probability, or else of the top class's."""

    bins: int = 10

    def tally(self, batch: Batch, model: Model, survey: None) -> CalibrationTally:
        prediction = batch.predictions[model.name]
        if (scores := prediction.scores) is None:
            assert prediction.confidence is not None
            confidence, hit = prediction.confidence, batch.truth == prediction.labels
        else:
            confidence = scores if scores.ndim == 1 else scores.max(1)
            hit = batch.truth == (batch.task.positive if scores.ndim == 1 else scores.argmax(1))
        # Against the edges themselves, since 0.29 * 100 rounds to just under 29.
        codes = [batch.bucket, np.searchsorted(np.arange(1, self.bins) / self.bins, confidence, "right")]
        weight = np.ones(len(batch)) if batch.weight is None else batch.weight
        sums = [count(codes, (batch.buckets, self.bins), weight * part) for part in (1, confidence, hit)]
        return CalibrationTally(np.stack(sums, axis=1))

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 24 * BUCKETS * self.bins
