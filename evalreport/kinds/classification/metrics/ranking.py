"""Metrics of the order of the scores."""

from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from evalreport import Floats, Ranking, RankingMetric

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
