"""Metrics of labels that exist for each class."""

import math
from typing import Annotated

from pydantic import Field

from evalreport import ClassCounts, ClassMetric, ClassShare, Floats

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


class Support(_Count):
    """The rows of the class."""

    name = "support"
    better = None
    formula = "TP + FN"

    def compute(self, counts: ClassCounts) -> Floats:
        return counts.tp + counts.fn


class TruePositives(_Count):
    """The rows of the class that the model finds."""

    name = "true_positives"
    synonyms = ("tp",)
    formula = "TP"

    def compute(self, counts: ClassCounts) -> Floats:
        return counts.tp


class FalsePositives(_Count):
    """The rows wrongly predicted to be of the class: false alarms, or type I errors."""

    name = "false_positives"
    synonyms = ("fp",)
    better = "lower"
    formula = "FP"

    def compute(self, counts: ClassCounts) -> Floats:
        return counts.fp


class FalseNegatives(_Count):
    """The rows of the class that the model misses: type II errors."""

    name = "false_negatives"
    synonyms = ("fn",)
    better = "lower"
    formula = "FN"

    def compute(self, counts: ClassCounts) -> Floats:
        return counts.fn


class TrueNegatives(_Count):
    """The rows rightly left outside the class."""

    name = "true_negatives"
    synonyms = ("tn",)
    formula = "TN"
    rewards_true_negatives = True

    def compute(self, counts: ClassCounts) -> Floats:
        return counts.tn
