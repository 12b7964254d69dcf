"""Metrics for models that do not always give a valid answer."""

import numpy as np
from numpy.typing import ArrayLike

from evalreport import Batch, ConfusionMetric, ConfusionTable, MeanMetric, Model


class AnswerRate(MeanMetric):
    """The share of rows for which the model gives one of the classes."""

    name = "answer_rate"
    bounds = (0, 1)
    formula = "valid answers / n"
    needs = ("labels",)
    uses_truth = False

    def values(self, batch: Batch, model: Model) -> ArrayLike:
        return np.asarray(batch.predictions[model.name].labels != len(batch.task.classes))


class AnsweredAccuracy(ConfusionMetric):
    """The share of the valid answers that are right. A model can raise it by skipping the hard rows."""

    name = "answered_accuracy"
    display_name = "accuracy when answered"
    bounds = (0, 1)
    formula = "right / valid answers"
    undefined_when = "no answer is valid"
    rests_on_each_class = False

    def compute(self, table: ConfusionTable) -> ArrayLike:
        return np.asarray(table.correct.sum(-1) / table.predicted.sum(-1))
