"""Metrics of the predicted labels: for each class, of the whole confusion table, and of the predictions alone."""

import math
from typing import Annotated, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from evalreport import (
    Batch,
    ClassCounts,
    ClassMetric,
    ClassShare,
    ConfusionMetric,
    ConfusionTable,
    Floats,
    MeanMetric,
    Model,
    RowShare,
    Task,
    UndefinedError,
)

_NOT_PREDICTED = "no row is predicted to be of the class"
_NO_ROWS = "the class has no rows"
_ABSENT = "the class is in neither the truth nor the predictions"
_ALL_ROWS = "every row is of the class"


class Precision(ClassShare):
    """Of the rows predicted to be of the class, the share that are."""

    name = "precision"
    synonyms = ("ppv", "positive_predictive_value")
    formula = "TP / (TP + FP)"
    part, whole = "tp", ("tp", "fp")
    undefined_when, undefined_as = _NOT_PREDICTED, 0


class Recall(ClassShare):
    """Of the rows of the class, the share that the model finds."""

    name = "recall"
    synonyms = ("sensitivity", "tpr", "true_positive_rate", "hit_rate")
    formula = "TP / (TP + FN)"
    part, whole = "tp", ("tp", "fn")
    looks_at = "class"
    undefined_when, undefined_as = _NO_ROWS, 0


class Specificity(ClassShare):
    """Of the rows outside the class, the share that the model leaves outside."""

    name = "specificity"
    synonyms = ("tnr", "true_negative_rate", "selectivity")
    formula = "TN / (TN + FP)"
    part, whole = "tn", ("tn", "fp")
    rewards_true_negatives = True
    looks_at = "rest"
    undefined_when = _ALL_ROWS


class FallOut(ClassShare):
    """Of the rows outside the class, the share that raise a false alarm: the type I error rate."""

    name = "fall_out"
    display_name = "false positive rate"
    synonyms = ("fpr", "false_positive_rate", "fallout")
    better = "lower"
    formula = "FP / (FP + TN)"
    part, whole = "fp", ("fp", "tn")
    rewards_true_negatives = True
    looks_at = "rest"
    undefined_when = _ALL_ROWS


class MissRate(ClassShare):
    """Of the rows of the class, the share that the model misses: the type II error rate."""

    name = "miss_rate"
    synonyms = ("fnr", "false_negative_rate")
    better = "lower"
    formula = "FN / (FN + TP)"
    part, whole = "fn", ("fn", "tp")
    looks_at = "class"
    undefined_when = _NO_ROWS


class NegativePredictiveValue(ClassShare):
    """Of the rows predicted to be outside the class, the share that are."""

    name = "npv"
    display_name = "negative predictive value"
    synonyms = ("negative_predictive_value",)
    formula = "TN / (TN + FN)"
    part, whole = "tn", ("tn", "fn")
    rewards_true_negatives = True
    undefined_when = "every row is predicted to be of the class"


class Jaccard(ClassShare):
    """The overlap between the rows of the class and the rows predicted to be."""

    name = "jaccard"
    display_name = "Jaccard index"
    synonyms = ("iou",)
    formula = "TP / (TP + FP + FN)"
    part, whole = "tp", ("tp", "fp", "fn")
    undefined_when = _ABSENT


class F1(ClassMetric):
    """The harmonic mean of precision and recall, which is high only when both are."""

    name = "f1"
    synonyms = ("f1_score", "f_measure", "dice")
    bounds = (0, 1)
    formula = "2 TP / (2 TP + FP + FN)"
    undefined_when = _ABSENT

    def compute(self, counts: ClassCounts) -> Floats:
        return 2 * counts.tp / (2 * counts.tp + counts.fp + counts.fn)


class FBeta(ClassMetric):
    """Like F1, with recall counting beta times as much as precision."""

    name = "fbeta"
    display_name = "F{beta}"
    synonyms = ("f_beta",)
    bounds = (0, 1)
    formula = "(1 + β²) TP / ((1 + β²) TP + β² FN + FP)"
    undefined_when = _ABSENT

    beta: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 1.0

    def compute(self, counts: ClassCounts) -> Floats:
        found = (1 + self.beta**2) * counts.tp
        return found / (found + self.beta**2 * counts.fn + counts.fp)


class Cost(ClassMetric):
    """The mean cost of mistakes for a row, given the price of a false alarm and of a miss."""

    name = "cost"
    better = "lower"
    bounds = (0, math.inf)
    formula = "(false_positive × FP + false_negative × FN) / n"
    rewards_true_negatives = True

    false_positive: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 1.0
    false_negative: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 1.0

    def compute(self, counts: ClassCounts) -> Floats:
        return (self.false_positive * counts.fp + self.false_negative * counts.fn) / counts.n


class _Count(ClassMetric):
    bounds = (0, math.inf)
    grows_with_rows = True
    default_average = "micro"  # the total over the classes
    cells: ClassVar[tuple[str, ...]]

    def compute(self, counts: ClassCounts) -> Floats:
        return np.asarray(sum(getattr(counts, cell) for cell in self.cells))


class Support(_Count):
    """The rows of the class."""

    name = "support"
    better = None
    formula = "TP + FN"
    cells = ("tp", "fn")


class TruePositives(_Count):
    """The rows of the class that the model finds."""

    name = "true_positives"
    synonyms = ("tp",)
    cells = ("tp",)
    formula = "TP"


class FalsePositives(_Count):
    """The rows wrongly predicted to be of the class: false alarms, or type I errors."""

    name = "false_positives"
    synonyms = ("fp",)
    cells = ("fp",)
    better = "lower"
    formula = "FP"


class FalseNegatives(_Count):
    """The rows of the class that the model misses: type II errors."""

    name = "false_negatives"
    synonyms = ("fn",)
    cells = ("fn",)
    better = "lower"
    formula = "FN"


class TrueNegatives(_Count):
    """The rows rightly left outside the class."""

    name = "true_negatives"
    synonyms = ("tn",)
    cells = ("tn",)
    formula = "TN"
    rewards_true_negatives = True


def _predicted_shares(table: ConfusionTable) -> Floats:
    return np.asarray(table.predicted / (table.predicted.sum(-1) + table.invalid)[..., None])


class Accuracy(RowShare):
    """The share of rows that get the right label."""

    name = "accuracy"
    synonyms = ("acc",)
    formula = "right / n"
    right = True


class ErrorRate(RowShare):
    """The share of rows that get a wrong label."""

    name = "error_rate"
    synonyms = ("misclassification_rate",)
    better = "lower"
    formula = "wrong / n"
    right = False


class BalancedAccuracy(ConfusionMetric):
    """The mean recall of the true classes, so that a rare class counts as much as a common one."""

    name = "balanced_accuracy"
    bounds = (0, 1)
    formula = "mean over true classes of TP / (TP + FN)"

    def is_macro(self, task: Task) -> bool:
        return True

    def compute(self, table: ConfusionTable) -> ArrayLike:
        return np.asarray(np.nanmean(table.correct / table.actual, axis=-1))


class MatthewsCorrelation(ConfusionMetric):
    """The correlation between true and predicted labels: 1 is perfect, and 0 is guessing."""

    name = "mcc"
    display_name = "Matthews correlation"
    synonyms = ("matthews_corrcoef", "matthews")
    bounds = (-1, 1)
    formula = "(TP·TN − FP·FN) / √((TP + FP)(TP + FN)(TN + FP)(TN + FN)), and Gorodkin's form for more classes"
    undefined_when = "the truth or the predictions hold only one class"

    def compute(self, table: ConfusionTable) -> ArrayLike:
        n = table.n[..., None]
        actual, predicted = table.actual / n, _predicted_shares(table)
        invalid = table.invalid / table.n  # one more predicted label, which is never true
        covariance = (table.correct / n - actual * predicted).sum(-1)
        spreads = (actual * (1 - actual)).sum(-1) * ((predicted * (1 - predicted)).sum(-1) + invalid * (1 - invalid))
        return np.asarray(covariance / np.sqrt(spreads))


class CohenKappa(ConfusionMetric):
    """Agreement with the truth beyond chance. With `weights`, a label further along the classes' order costs more."""

    name = "cohen_kappa"
    display_name = "Cohen's kappa"
    synonyms = ("kappa",)
    bounds = (-1, 1)
    formula = "1 − observed disagreement / disagreement expected by chance"
    undefined_when = "the truth and the predictions are all one class"

    weights: Literal["linear", "quadratic"] | None = None

    def compute(self, table: ConfusionTable) -> ArrayLike:
        actual, predicted = table.actual / table.n[..., None], _predicted_shares(table)
        if self.weights is None:
            return np.asarray(1 - table.missed.sum(-1) / table.n / (actual * (1 - predicted)).sum(-1))
        if np.any(table.invalid):
            raise UndefinedError("undefined: an invalid answer has no place in the order of the classes")
        gaps = np.abs(table.rank[table.truth] - table.rank[table.prediction])
        observed = table.count @ (gaps if self.weights == "linear" else gaps**2) / table.n
        return np.asarray(1 - observed / self._expected_gap(actual, predicted, table))

    def _expected_gap(self, actual: Floats, predicted: Floats, table: ConfusionTable) -> Floats:
        """From the margins alone, so that many classes need no table of all their pairs."""
        if self.weights == "linear":
            below, predicted_below = actual.cumsum(-1)[..., :-1], predicted.cumsum(-1)[..., :-1]
            return np.asarray((below * (1 - predicted_below) + predicted_below * (1 - below)) @ np.diff(table.rank))
        means = [(shares @ table.rank)[..., None] for shares in (actual, predicted)]
        squares = actual * (table.rank - means[0]) ** 2 + predicted * (table.rank - means[1]) ** 2
        return np.asarray(squares.sum(-1) + (means[0] - means[1])[..., 0] ** 2)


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


class AnswerRate(MeanMetric):
    """The share of rows for which the model gives one of the classes."""

    name = "answer_rate"
    bounds = (0, 1)
    formula = "valid answers / n"
    needs = ("labels",)
    uses_truth = False

    def values(self, batch: Batch, model: Model) -> ArrayLike:
        return np.asarray(batch.predictions[model.name].labels != len(batch.task.classes))


class SelectionRate(MeanMetric):
    """The share of the rows that are predicted to be positive, rightly or not. It needs no target."""

    name = "selection_rate"
    synonyms = ("predicted_positive_rate",)
    better = None
    bounds = (0, 1)
    formula = "(TP + FP) / n"
    needs = ("labels",)
    uses_truth = False

    def unavailable(self, task: Task, model: Model) -> str | None:
        return "the dataset has no positive class" if task.positive is None else super().unavailable(task, model)

    def from_counts(self, counts: ClassCounts) -> ArrayLike:
        """So that a threshold can be chosen for it."""
        return (counts.tp + counts.fp) / counts.n

    def values(self, batch: Batch, model: Model) -> ArrayLike:
        return batch.predictions[model.name].labels == batch.task.positive
