"""Selections of rows to show: the most confident answers, and samples from every class."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.core.batch import Batch
from evalreport.core.task import Model
from evalreport.statistics.base import Statistic
from evalreport.statistics.confusion import Confusion
from evalreport.statistics.sample import Selected, Selection, shuffled


def uncertainty(batch: Batch, model: Model, seed: int) -> Floats:
    """Lowest where the model is surest of its label. Without scores, the order is random."""
    prediction = batch.predictions[model.name]
    scores, labels = prediction.scores, prediction.labels
    if prediction.confidence is not None:
        return -prediction.confidence
    if scores is None or labels is None:
        return shuffled(batch, seed)
    if scores.ndim == 2:
        own = scores[np.arange(len(labels)), np.minimum(labels, scores.shape[1] - 1, dtype=np.intp)]
        return np.asarray(-np.where(labels < scores.shape[1], own, scores.min(axis=1)) if model.invalid else -own)
    middle = 0.5 if model.scores == "probabilities" else model.threshold or 0.0
    beyond = np.asarray(scores - middle)
    beyond *= 1 - 2 * np.asarray(labels == batch.task.positive).view(np.int8)
    return beyond


def cell_codes(batch: Batch, model: Model) -> Ints:
    """Each row's cell of the confusion matrix, counted along its rows."""
    labels = batch.predictions[model.name].labels
    assert batch.truth is not None and labels is not None
    cells = np.multiply(batch.truth, len(batch.task.label_names), dtype=np.int64)
    return np.add(cells, labels, out=cells, dtype=np.int64)


def counted(batch: Batch, priority: Floats) -> Floats:
    """Rule out the rows of weight 0, which are in no count."""
    return priority if batch.weight is None else np.where(batch.weight > 0, priority, np.inf)


@dataclass(frozen=True)
class WorstErrors(Selection):
    """The wrong answers that the model was surest of."""

    seed: int = 0

    def priority(self, batch: Batch, model: Model) -> Floats:
        wrong = batch.truth != batch.predictions[model.name].labels
        return counted(batch, np.where(wrong, uncertainty(batch, model, self.seed), np.inf))

    def tally(self, batch: Batch, model: Model, survey: None) -> Selected:
        batch = batch.only(model.name)
        wrong = np.flatnonzero(batch.truth != batch.predictions[model.name].labels)
        return super().tally(batch.take(wrong) if 0 < len(wrong) < len(batch) // 8 else batch, model, survey)


@dataclass(frozen=True)
class CellExamples(Statistic[Selected]):
    """The surest rows of each cell of the confusion matrix, or only of its `pairs` commonest errors."""

    limit: int
    seed: int = 0
    pairs: int | None = None

    def surveys(self) -> Statistic[Any] | None:
        return None if self.pairs is None else Confusion()

    def tally(self, batch: Batch, model: Model, survey: Any) -> Selected:
        cells, priority = cell_codes(batch, model), counted(batch, uncertainty(batch, model, self.seed))
        if self.pairs is not None:
            table = survey.observed
            top = commonest_errors(table, self.pairs)
            wanted = table.truth[top].astype(np.int64) * len(batch.task.label_names) + table.prediction[top]
            priority = np.where(np.isin(cells, wanted), priority, np.inf)
        return Selected(batch.only(model.name), priority, cells, self.limit).trimmed()


def commonest_errors(table: Any, most: int) -> Ints:
    """Places in a sparse confusion table, largest count first."""
    errors = np.flatnonzero((table.truth != table.prediction) & (table.count > 0))
    order = np.lexsort((table.prediction[errors], table.truth[errors], -table.count[errors]))
    return errors[order[:most]]
