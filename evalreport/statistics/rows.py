"""Statistics that keep the rows, for metrics that cannot be computed from a summary."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evalreport.common.arrays import Bools, Floats, Ints
from evalreport.core.batch import Batch, Prediction, concatenate
from evalreport.core.task import Model, Task
from evalreport.statistics.base import Statistic, Summable


@dataclass(frozen=True)
class Rows:
    """The part of a batch that concerns one model."""

    task: Task
    truth: Ints | None
    prediction: Prediction
    weight: Floats | None
    bucket: Ints
    target: Floats | Bools | None = None

    @classmethod
    def of(cls, batch: Batch, model: Model) -> "Rows":
        return cls(batch.task, batch.truth, batch.predictions[model.name], batch.weight, batch.bucket, batch.target)


@dataclass(frozen=True)
class KeptRows(Summable):
    parts: tuple[Rows, ...]

    @classmethod
    def of(cls, batch: Batch, model: Model) -> "KeptRows":
        return cls((Rows.of(batch, model),))

    @cached_property
    def rows(self) -> Rows:
        return concatenate(self.parts)


@dataclass(frozen=True)
class AllRows(Statistic[KeptRows]):
    def tally(self, batch: Batch, model: Model, survey: None) -> KeptRows:
        rows = Rows.of(batch, model)
        features = np.array(features_of(batch, model)).T if model.is_clusterer else None
        prediction = replace(rows.prediction, projection=None, features=features)
        return KeptRows((replace(rows, prediction=prediction),))

    def size(self, task: Task, model: Model, rows: int) -> int:
        return rows * 16 * (2 + len(task.classes) + len(task.features))


@dataclass(frozen=True)
class AllRowsByFold(AllRows):
    per_fold = True


def features_of(batch: Batch, model: Model) -> tuple[Floats, ...]:
    """The columns that a clusterer is judged on: its pipeline's own, or else the dataset's."""
    own = batch.predictions[model.name].features
    return batch.feature_columns if own is None else tuple(own.T)
