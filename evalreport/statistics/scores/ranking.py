"""The order of the scores: exact while they fit in memory, and binned with a known error beyond."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol

import numpy as np

from evalreport.arrays import Bools, Floats, Precision, as_precise
from evalreport.batch import Batch
from evalreport.hashing import hash_integers, uniform
from evalreport.statistics.base import Statistic
from evalreport.statistics.census import Census, Population
from evalreport.statistics.rows import KeptRows, Rows
from evalreport.statistics.sample import shuffled
from evalreport.statistics.scores.ranked import CUTS, Binned, Contest, ExactlyRanked, Ranked, SortedScores
from evalreport.task import Model, Task
from evalreport.threads import cached_property, in_threads

POOLED = -1
ROUND_THRESHOLDS = np.arange(101) / 100
"""Always among the edges of binned scores, so that counts there are exact."""
# Edges from this many random rows of each side bound the error of an AUC by about 3e-5.
_EDGES_A_SIDE = 1 << 14
_MANY_COLUMNS = 128  # beyond this many, each ranking gets a smaller share of the memory
_FEWEST_EDGES, _FEWEST_CUTS = 256, 8

Scheme = Literal["rest", "pairs", "weighted pairs", "pooled"]


class RankingTally(Protocol):
    @property
    def by_class(self) -> dict[int, Ranked]: ...

    def __add__(self, other: Any, /) -> Any: ...


@dataclass(frozen=True)
class Rankings(Statistic[RankingTally]):
    """Each class against the rest. A binary task has only the positive class, unless `every_class`."""

    per_fold = True
    scheme: Scheme = "rest"
    every_class: bool = False

    def tally(self, batch: Batch, model: Model, survey: Any) -> RankingTally:
        return _KeptScores(self, model, KeptRows.of(batch, model))

    def size(self, task: Task, model: Model, rows: int) -> int:
        return rows * self.columns(task) * (40 if task.weight is None else 80)

    def bounded(self) -> "Rankings":
        return _BinnedRankings(self.scheme, self.every_class)

    def columns(self, task: Task) -> int:
        return len(task.classes) if task.positive is None or self.every_class else 1

    def cuts(self, task: Task) -> int:
        return CUTS if self.columns(task) <= _MANY_COLUMNS else _FEWEST_CUTS

    def edges(self, task: Task) -> tuple[int, int]:
        """How many negative and positive rows become edges. With every positive among them, nothing is lost."""
        if self.scheme == "pooled" or (columns := self.columns(task)) <= _MANY_COLUMNS:
            return _EDGES_A_SIDE, _EDGES_A_SIDE
        return _FEWEST_EDGES, max(_FEWEST_EDGES, _EDGES_A_SIDE * _MANY_COLUMNS // columns)

    def contests(self, rows: Rows, model: Model, class_weight: Floats | None) -> Iterator[tuple[int, Contest]]:
        scores, positive = rows.prediction.scores, rows.task.positive
        assert scores is not None
        if self.scheme == "pooled":
            yield POOLED, _pooled(rows, scores, model)
            return
        for index in range(len(rows.task.classes)):
            if positive is None or index == positive or self.every_class:
                column = scores[:, index] if positive is None else scores if index == positive else _negative(rows, 0)
                weight = rows.weight if class_weight is None else self._paired(rows, index, class_weight)
                yield index, Contest(column, _is_of(rows, index), weight, rows.bucket, self.cuts(rows.task))

    def _paired(self, rows: Rows, index: int, class_weight: Floats) -> Floats:
        """A class's mean AUC against each other class is its AUC against a rest in which they count equally."""
        importance = class_weight + class_weight[index] if self.scheme == "weighted pairs" else 1.0
        factor = np.divide(importance, class_weight, out=np.zeros(len(class_weight)), where=class_weight > 0)
        factor[index] = 0
        factor *= (class_weight.sum() - class_weight[index]) / (factor @ class_weight or 1)
        factor[index] = 1
        return factor[rows.truth] if rows.weight is None else factor[rows.truth] * rows.weight


def _is_of(rows: Rows, index: int) -> Bools:
    """A row is of one class, or else it has a yes or no for each."""
    return np.asarray(rows.target, bool)[:, index] if rows.truth is None else np.asarray(rows.truth == index)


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
    weight = None if rows.weight is None else np.tile(rows.weight, size)
    return Contest(scores.ravel("F"), is_positive, weight, np.tile(rows.bucket, size))


@dataclass(frozen=True)
class _KeptScores:
    statistic: Rankings
    model: Model
    kept: KeptRows

    def __add__(self, other: "_KeptScores") -> "_KeptScores":
        return replace(self, kept=self.kept + other.kept)

    @cached_property
    def by_class(self) -> dict[int, Ranked]:
        rows = self.kept.rows
        class_weight = None
        if "pairs" in self.statistic.scheme and rows.truth is not None:
            class_weight = np.bincount(rows.truth, rows.weight, len(rows.task.classes)).astype(float)
        contests = dict(self.statistic.contests(rows, self.model, class_weight))
        ranked = in_threads(ExactlyRanked, contests.values(), len(rows.bucket) * (len(contests) - 1))
        return dict(zip(contests, ranked, strict=True))


@dataclass(frozen=True)
class _Drawn:
    """Scores of randomly drawn rows, with the lots that drew them."""

    lots: Floats
    scores: Floats
    most: int

    def trimmed(self) -> "_Drawn":
        kept = np.flatnonzero(np.isfinite(self.lots))
        if len(kept) > self.most:
            kept = kept[np.argpartition(self.lots[kept], self.most)[: self.most]]
        return _Drawn(self.lots[kept], self.scores[kept], self.most)

    def __add__(self, other: "_Drawn") -> "_Drawn":
        return _Drawn(np.append(self.lots, other.lots), np.append(self.scores, other.scores), self.most).trimmed()


@dataclass(frozen=True)
class _ScoreSample:
    sides: dict[int, tuple[_Drawn, _Drawn]]
    class_weight: Floats | None
    precision: Precision
    cuts: int

    def __add__(self, other: "_ScoreSample") -> "_ScoreSample":
        sides = {index: (a + other.sides[index][0], b + other.sides[index][1]) for index, (a, b) in self.sides.items()}
        return replace(self, sides=sides)

    @cached_property
    def grids(self) -> dict[int, tuple[Floats, Floats]]:
        """By class, the fine edges for the value and the coarse cuts for resampling."""
        round_thresholds = as_precise(ROUND_THRESHOLDS, self.precision)
        return {
            index: (
                np.unique(np.concatenate([round_thresholds, *(side.scores for side in sides)])),
                np.unique(np.concatenate([SortedScores(np.sort(side.scores)).cuts(self.cuts) for side in sides])),
            )
            for index, sides in self.sides.items()
        }


@dataclass(frozen=True)
class _SampledScores(Statistic[_ScoreSample]):
    rankings: Rankings

    def surveys(self) -> Census | None:
        return Census() if "pairs" in self.rankings.scheme else None

    def tally(self, batch: Batch, model: Model, survey: Population | None) -> _ScoreSample:
        class_weight = None if survey is None else survey.class_weight
        row_lots, sides, edges = shuffled(batch), {}, self.rankings.edges(batch.task)
        for index, contest in self.rankings.contests(Rows.of(batch, model), model, class_weight):
            lots = row_lots
            if index == POOLED:
                columns = np.arange(len(batch.task.classes), dtype=np.uint64)[:, None]
                lots = uniform(hash_integers((batch.row_hash + columns).ravel()))
            if contest.weight is not None:  # heavy rows must be edges more often
                lots = np.divide(-np.log1p(-lots), contest.weight, np.full(len(lots), np.inf), where=contest.weight > 0)
            negatives, positives = (
                _Drawn(np.where(side, lots, np.inf), contest.scores, most).trimmed()
                for side, most in zip((~contest.is_positive, contest.is_positive), edges, strict=True)
            )
            sides[index] = negatives, positives
        return _ScoreSample(sides, class_weight, model.precision, self.rankings.cuts(batch.task))


@dataclass(frozen=True)
class _BinnedScores:
    binned: dict[int, Binned]

    def __add__(self, other: "_BinnedScores") -> "_BinnedScores":
        return _BinnedScores({index: binned + other.binned[index] for index, binned in self.binned.items()})

    @property
    def by_class(self) -> dict[int, Ranked]:
        return dict(self.binned)


@dataclass(frozen=True)
class _BinnedRankings(Rankings):
    def surveys(self) -> _SampledScores:
        return _SampledScores(Rankings(self.scheme, self.every_class))

    def tally(self, batch: Batch, model: Model, survey: _ScoreSample) -> RankingTally:
        binned = {}
        for index, contest in self.contests(Rows.of(batch, model), model, survey.class_weight):
            edges, cuts = survey.grids[index]
            binned[index] = Binned.of(contest, edges, cuts if batch.buckets > 1 else None)
        return _BinnedScores(binned)

    def size(self, task: Task, model: Model, rows: int) -> int:
        columns = 1 if self.scheme == "pooled" else self.columns(task)
        return columns * (100 * min(rows, sum(self.edges(task))) + 47_000 * self.cuts(task))
