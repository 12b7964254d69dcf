"""Metrics of the scores: of their order, and of each row's probabilities."""

import math
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from evalreport import Batch, CalibrationMetric, Floats, MeanMetric, Model, Ranking, RankingMetric, Reliability, Sums

_EPSILON = float(np.finfo(np.float64).eps)
_ROUNDING = 1e-12  # so that 9 of 10 weighted rows count as 0.9
Share = Annotated[float, Field(gt=0, le=1)]


def _dot(first: Floats, second: Floats) -> Floats:
    """Unlike `vecdot`, this is quick whichever axis runs along the memory."""
    return np.asarray(np.einsum("...i,...i->...", first, second))


class RocAuc(RankingMetric):
    """The chance that a row of the class scores higher than one outside it: 1 is perfect, and 0.5 is guessing."""

    name = "roc_auc"
    synonyms = ("auc", "auroc", "auc_roc")
    bounds = (0, 1)
    formula = "area under recall against fall-out; ties count half"
    delong = True

    multiclass: Literal["ovr", "ovo"] = "ovr"

    def __post_init__(self) -> None:
        if self.multiclass == "ovo" and self.average == "micro":
            raise ValueError("pairs of classes have no micro average. Use macro or weighted.")

    def by_pairs(self) -> bool:
        return self.multiclass == "ovo"

    def compute(self, ranking: Ranking) -> ArrayLike:
        lost = _dot(ranking.new_tp, ranking.fp) - _dot(ranking.new_tp, ranking.new_fp) / 2
        return np.asarray(1 - lost / ranking.positives / ranking.negatives)

    def warning(self, value: float) -> str | None:
        if value >= 0.5 - _ROUNDING:
            return None
        return "An AUC under 0.5 is worse than guessing. Check that the scores belong to the positive class."


class Gini(RankingMetric):
    """The AUC on the scale that credit scoring uses: 1 is perfect, and 0 is guessing."""

    name = "gini"
    synonyms = ("accuracy_ratio", "somers_d")
    bounds = (-1, 1)
    formula = "2 × AUC − 1"

    def compute(self, ranking: Ranking) -> ArrayLike:
        return np.asarray(2 * np.asarray(RocAuc().compute(ranking)) - 1)


class AveragePrecision(RankingMetric):
    """The precision on the way to finding every row of the class. Guessing scores the class's share of the rows."""

    name = "average_precision"
    synonyms = ("ap", "pr_auc", "auprc")
    bounds = (0, 1)
    formula = "Σ over thresholds of precision × gain in recall"
    undefined_when = "the class has no rows"
    needs_negatives = False

    def compute(self, ranking: Ranking) -> ArrayLike:
        return np.asarray(_dot(ranking.new_tp, ranking.precision) / ranking.positives)

    def overshoot(self, value: Floats, positives: Floats) -> Floats:
        """Each row counts itself in its own precision. The form comes from simulation."""
        return (1 - value) / (positives + 3)


class KolmogorovSmirnov(RankingMetric):
    """The widest gap between the score distributions of the class and of the rest."""

    name = "ks"
    display_name = "KS statistic"
    synonyms = ("kolmogorov_smirnov",)
    bounds = (0, 1)
    formula = "max over thresholds of |recall − fall-out|"
    optimised = True

    def compute(self, ranking: Ranking) -> ArrayLike:
        gap = ranking.recall - ranking.fall_out
        step = ranking.new_tp / ranking.positives[..., None] - ranking.new_fp / ranking.negatives[..., None]
        return np.asarray(np.maximum(gap.max(-1), (step - gap).max(-1)))  # at each threshold, and just above it


class RecallAtPrecision(RankingMetric):
    """The highest recall at any threshold that reaches the given precision, or 0 if none does."""

    name = "recall_at_precision"
    display_name = "recall at precision {precision}"
    bounds = (0, 1)
    formula = "max recall where precision ≥ p"
    undefined_when = "the class has no rows"
    needs_negatives, optimised = False, True

    precision: Share = 0.9

    def compute(self, ranking: Ranking) -> ArrayLike:
        return np.asarray((ranking.recall * (ranking.precision >= self.precision - _ROUNDING)).max(-1))


class PrecisionAtRecall(RankingMetric):
    """The highest precision at any threshold that reaches the given recall."""

    name = "precision_at_recall"
    display_name = "precision at recall {recall}"
    bounds = (0, 1)
    formula = "max precision where recall ≥ r"
    undefined_when = "the class has no rows"
    needs_negatives, optimised = False, True

    recall: Share = 0.9

    def compute(self, ranking: Ranking) -> ArrayLike:
        return np.asarray((ranking.precision * (ranking.recall >= self.recall - _ROUNDING)).max(-1))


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
