"""Clusters described in the dataset's own features, whatever space a pipeline clustered them in."""

from dataclasses import dataclass, replace

import numpy as np

from evalreport.arrays import Floats
from evalreport.batch import Batch, Prediction
from evalreport.statistics.base import Statistic
from evalreport.statistics.clusters import Centres, Centroids
from evalreport.task import Model

_BLOCK_NUMBERS = 1 << 16


@dataclass(frozen=True)
class FeatureMeans(Centroids):
    def tally(self, batch: Batch, model: Model, survey: None) -> Centres:
        labels_alone = {model.name: Prediction(batch.predictions[model.name].labels)}
        return super().tally(replace(batch, predictions=labels_alone), model, survey)


@dataclass(frozen=True)
class Scatter:
    """Each feature's weighted mean and sum of squared deviations."""

    weight: float
    mean: Floats
    squares: Floats

    def __add__(self, other: "Scatter") -> "Scatter":
        if not (self.weight and other.weight):
            return self if self.weight else other
        gap, total = other.mean - self.mean, self.weight + other.weight
        between = gap**2 * (self.weight * other.weight / total)
        return Scatter(total, self.mean + gap * (other.weight / total), self.squares + other.squares + between)

    @property
    def deviation(self) -> Floats:
        return np.asarray(np.sqrt(self.squares / self.weight))


@dataclass(frozen=True)
class FeatureScatter(Statistic[Scatter]):
    """Over all rows, so it is the same for every model."""

    def tally(self, batch: Batch, model: Model, survey: None) -> Scatter:
        features = np.empty((len(batch), 0)) if batch.features is None else batch.features
        weight = np.ones(len(batch)) if batch.weight is None else batch.weight
        step = max(256, _BLOCK_NUMBERS // max(1, features.shape[1]))
        blocks = (_scatter(features[at : at + step], weight[at : at + step]) for at in range(0, len(batch), step))
        return sum(blocks, next(blocks))


def _scatter(features: Floats, weight: Floats) -> Scatter:
    total, shifted = float(weight.sum()), features - features[0]
    offset = weight @ shifted / (total or 1)
    return Scatter(total, features[0] + offset, weight @ (shifted - offset) ** 2)
