"""Clusters described in the dataset's own features, whatever space a pipeline clustered them in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.core.batch import Batch, Prediction
from evalreport.core.task import Model
from evalreport.kinds.clustering.statistics.clusters import Centres, Centroids
from evalreport.statistics.base import Statistic
from evalreport.statistics.counting import count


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

    @classmethod
    def of(cls, columns: Sequence[Floats], weight: Floats) -> "Scatter":
        total, (mean, squares) = float(weight.sum()), np.zeros((2, len(columns)))
        for index, column in enumerate(columns):
            shifted = column - column[0]
            offset = weight @ shifted / (total or 1)
            shifted -= offset
            mean[index], squares[index] = column[0] + offset, weight @ np.square(shifted, out=shifted)
        return cls(total, mean, squares)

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
        return Scatter.of(batch.feature_columns, np.ones(len(batch)) if batch.weight is None else batch.weight)


@dataclass(frozen=True)
class BySlice(Statistic[Floats]):
    """The weight of each slice of every slicing, by the noise and then the clusters."""

    def tally(self, batch: Batch, model: Model, survey: None) -> Floats:
        clusters, size = np.asarray(batch.predictions[model.name].labels, np.int64) + 1, len(model.clusters) + 1
        tables = [
            count([codes, clusters], (len(slicing.labels), size), batch.weight)
            for slicing, codes in zip(batch.task.slicings, batch.slices, strict=True)
        ]
        return np.concatenate([np.empty((0, size)), *tables])
