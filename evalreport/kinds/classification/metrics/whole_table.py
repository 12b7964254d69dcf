"""Metrics of the whole confusion table."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from evalreport import ConfusionMetric, ConfusionTable, Floats, RowShare, Task, UndefinedError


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
