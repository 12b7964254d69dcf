"""Metrics of each row's scores."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from evalreport import Batch, CalibrationMetric, Floats, MeanMetric, Model, Reliability, Sums

_EPSILON = float(np.finfo(np.float64).eps)


def _scores(batch: Batch, model: Model) -> tuple[Floats, Floats]:
    """All the scores, in any order, and the true class's. A lone score leaves 1 minus itself to the other class."""
    prediction = batch.predictions[model.name]
    scores = prediction.scores
    assert scores is not None
    if (negative := prediction.negative_scores) is not None:
        return np.stack([negative, scores]).T, np.where(batch.truth == batch.task.positive, scores, negative)
    if scores.ndim == 1:
        return scores, np.abs((batch.truth != batch.task.positive) - scores)
    return scores, scores[np.arange(len(batch)), batch.truth]


class LogLoss(MeanMetric):
    """How surprised the model is by the truth. It punishes confident mistakes hard."""

    name = "log_loss"
    synonyms = ("cross_entropy", "logloss")
    better = "lower"
    bounds = (0, math.inf)
    formula = "mean of −ln p(true class), with p clipped to [ε, 1 − ε] for float64"
    needs = ("probabilities",)

    def values(self, batch: Batch, model: Model) -> ArrayLike:
        return np.asarray(-np.log(_scores(batch, model)[1].clip(_EPSILON, 1 - _EPSILON)))

    def extremes(self, sums: Sums, rows: float) -> tuple[float, float]:
        """A mistake too rare to be among these rows would have been given a probability of about 1 / rows."""
        return sums.least, max(sums.most, math.log(2 * rows))


class Brier(MeanMetric):
    """The mean squared error of the probabilities."""

    name = "brier"
    display_name = "Brier score"
    synonyms = ("brier_score",)
    better = "lower"
    bounds = (0, math.inf)
    formula = "mean of (p − y)² for two classes; for more, summed over the classes"
    needs = ("probabilities",)

    def values(self, batch: Batch, model: Model) -> ArrayLike:
        scores, own = _scores(batch, model)
        if scores.ndim == 1:
            return np.square(1 - own)
        errors = (np.einsum("ij,ij->i", scores, scores) - own**2).clip(0) + (1 - own) ** 2
        return np.asarray(errors / (2 if scores.shape[1] == 2 else 1))

    def extremes(self, sums: Sums, rows: float) -> tuple[float, float]:
        return 0, max(1, sums.most)


class TopKAccuracy(MeanMetric):
    """The share of rows whose true class is among the k highest scores. Ties share the credit."""

    name = "top_k_accuracy"
    display_name = "top-{k} accuracy"
    bounds = (0, 1)
    formula = "mean of (k − classes scoring higher) / classes tied with the true one, kept within [0, 1]"
    needs = ("scores",)

    k: Annotated[int, Field(ge=1)] = 2

    def values(self, batch: Batch, model: Model) -> ArrayLike:
        scores, own = _scores(batch, model)
        if scores.ndim == 2:
            return np.asarray((self.k - (scores > own[:, None]).sum(1)) / (scores == own[:, None]).sum(1)).clip(0, 1)
        if self.k > 1:
            return np.ones(len(batch))
        lead = np.sign(scores - (0.5 if model.scores == "probabilities" else 0))
        return np.asarray((1 + np.where(batch.truth == batch.task.positive, lead, -lead)) / 2)


class CalibrationError(CalibrationMetric):
    """How far the probabilities of the positive class, or else of the top one, are from how often they come true."""

    name = "calibration_error"
    synonyms = ("ece",)
    better = "lower"
    bounds = (0, 1)
    formula = "Σ over bins of share of rows × |mean probability − share right|"

    def compute(self, bins: Reliability) -> ArrayLike:
        return np.asarray(np.abs(bins.confidence - bins.hits).sum(-1) / bins.weight.sum(-1))
