"""Which rows are ranked against which: each class against the rest, against each other class, or all pooled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from evalreport.common.arrays import Bools, Floats
from evalreport.core.task import Model, Task
from evalreport.statistics.base import Sets
from evalreport.statistics.rows import Rows
from evalreport.statistics.scores.ranked import CUTS, Contest

POOLED = -1
ROUND_THRESHOLDS = np.arange(101) / 100
"""Always among the edges of binned scores, so that counts there are exact."""
MANY_COLUMNS = 128  # beyond this many, each ranking gets a smaller share of the memory
_FEWEST_CUTS, _MANY_ROWS = 8, 20_000


@dataclass(frozen=True)
class Contests:
    scheme: Literal["rest", "pairs", "weighted pairs", "pooled"] = "rest"
    every_class: bool = False

    def columns(self, task: Task) -> int:
        return len(task.classes) if task.positive is None or self.every_class else 1

    def cuts(self, task: Task) -> int:
        return CUTS if self.columns(task) <= MANY_COLUMNS else _FEWEST_CUTS

    def contests(
        self, rows: Rows, model: Model, sets: Sets, class_weights: Sequence[Floats | None]
    ) -> Iterator[tuple[int, Contest, Sets]]:
        """Each ranking's class, its rows, and their sets. Pairs need the weight of each class in each set."""
        task, scores, positive = rows.task, rows.prediction.scores, rows.task.positive
        assert scores is not None
        if self.scheme == "pooled":
            yield POOLED, _pooled(rows, scores, model), Sets(np.tile(sets.codes, len(task.classes)), sets.count)
            return
        # With many rows in a cell, the replicates understate the noise in a difference of average precisions.
        cuts = self.cuts(task) * (4 if self.columns(task) == 1 and len(scores) >= _MANY_ROWS else 1)
        for index in range(len(task.classes)) if positive is None or self.every_class else [positive]:
            column = scores[:, index] if positive is None else scores if index == positive else _negative(rows, 0)
            weight = _weight_in(rows, index)
            if "pairs" in self.scheme:
                by_set = [np.zeros(len(task.classes)) if one is None else one for one in class_weights]
                factor = np.array([self._pair_factors(index, one) for one in by_set])[sets.codes, rows.truth]
                weight = factor if weight is None else factor * weight
            yield index, Contest(column, _is_of(rows, index), weight, rows.bucket, cuts), sets

    def _pair_factors(self, index: int, class_weight: Floats) -> Floats:
        """A class's mean AUC against each other class is its AUC against a rest in which they count equally."""
        importance = class_weight + class_weight[index] if self.scheme == "weighted pairs" else 1.0
        factor = np.divide(importance, class_weight, out=np.zeros(len(class_weight)), where=class_weight > 0)
        factor[index] = 0
        factor *= (class_weight.sum() - class_weight[index]) / (factor @ class_weight or 1)
        factor[index] = 1
        return factor


def _is_of(rows: Rows, index: int) -> Bools:
    """A row is of one class, or else it has a yes or no for each."""
    if rows.truth is not None:
        return np.asarray(rows.truth == index)
    return np.asarray(getattr(rows.target, "has_class", rows.target), bool)[:, index]


def _weight_in(rows: Rows, index: int) -> Floats | None:
    """A row of which it is not `known` whether it has the class counts for nothing."""
    if (known := getattr(rows.target, "known", None)) is None:
        return rows.weight
    return np.asarray(known[:, index] * (1.0 if rows.weight is None else rows.weight))


def _negative(rows: Rows, total: float) -> Floats:
    """The negative class's own scores, or else what the positive's leave of the total."""
    scores, own = rows.prediction.scores, rows.prediction.negative_scores
    assert scores is not None
    return total - scores if own is None else own


def _pooled(rows: Rows, scores: Floats, model: Model) -> Contest:
    size = len(rows.task.classes)
    if scores.ndim == 1:
        negative = _negative(rows, 1 if model.scores == "probabilities" else 0)
        scores = np.column_stack([scores if index == rows.task.positive else negative for index in range(2)])
    is_positive = np.concatenate([_is_of(rows, index) for index in range(size)])
    weights = [weight for index in range(size) if (weight := _weight_in(rows, index)) is not None]
    weight = np.concatenate(weights) if weights else None
    return Contest(scores.ravel("F"), is_positive, weight, np.tile(rows.bucket, size))
