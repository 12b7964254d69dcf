"""The order of the scores: exact while they fit in memory, and binned with a known error beyond."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from evalreport.common.arrays import Floats, Precision, as_precise
from evalreport.common.hashing import hash_integers, uniform
from evalreport.common.threads import cached_property, in_threads
from evalreport.core.batch import Batch, concatenate, take
from evalreport.core.task import Model, Task
from evalreport.statistics.base import Sets, SetStatistic, Statistic, Summable
from evalreport.statistics.census import Census, Population
from evalreport.statistics.rows import KeptRows, Rows, shuffled
from evalreport.statistics.scores.contests import MANY_COLUMNS, POOLED, ROUND_THRESHOLDS, Contests
from evalreport.statistics.scores.ranked import Contest, ExactlyRanked, Ranked, Ranking, SortedScores

# Edges from this many random rows of each side bound the error of an AUC by about 3e-5.
_EDGES_A_SIDE = 1 << 14
_FEWEST_EDGES = 256
_ROWS_AN_EDGE = 4  # counting costs something for each edge, so rows wait until there are this many


class Binned(Ranked):
    """Scores counted on and between fixed edges. Only the order between two edges is unknown."""

    edges: Floats

    def __init__(self, edges: Floats, cells: Floats, by_bucket: Floats) -> None:
        self.edges, self._cells, self._buckets = edges, cells, by_bucket

    @classmethod
    def of(cls, contest: Contest, edges: Floats, cuts: Floats | None) -> "Binned":
        cells = np.stack([_on_and_between(contest.side(side), edges) for side in (False, True)])
        return cls(edges, cells, np.zeros(0) if cuts is None else contest.count_buckets(cuts))

    def __add__(self, other: "Binned") -> "Binned":
        return Binned(self.edges, self._cells + other._cells, self._buckets + other._buckets)

    def _sort(self) -> Sequence[SortedScores]:
        on_and_above = np.column_stack([self.edges, np.nextafter(self.edges, np.inf)])
        in_each_cell = np.append(np.nextafter(self.edges[0], -np.inf), on_and_above)
        return [SortedScores.of(in_each_cell, weight) for weight in self._cells]

    def count_buckets(self) -> Floats:
        return self._buckets

    def extremes(self) -> tuple[Ranking, ...]:
        tied = Ranking.of_cells(self._cells[1, ::-1], self._cells[0, ::-1])
        is_unknown = np.arange(len(tied.tp)) % 2 == 0
        hidden_tp, hidden_fp = tied.new_tp * is_unknown, tied.new_fp * is_unknown
        if not hidden_tp.any():
            return ()
        untied = replace(tied, new_fp=tied.new_fp - hidden_fp)
        # At best a bin's positives come before its negatives; at worst after them, and counted last.
        return replace(untied, fp=tied.fp - hidden_fp), replace(untied, tp=tied.tp - hidden_tp)


def _on_and_between(side: SortedScores, edges: Floats) -> Floats:
    """The weight below all the ascending edges, then on and just above each. The fewer are sought among the more."""
    values = side.values
    if len(values) <= len(edges):
        above = edges.searchsorted(values)
        cells = 2 * above + (edges.take(above, mode="clip") == values)
        weight = None if side.above is None else -np.diff(side.above)
        return np.bincount(cells, weight, 2 * len(edges) + 1).astype(float)
    bounds = np.empty(2 * len(edges) + 2, np.intp)
    bounds[0], bounds[-1] = 0, len(values)
    bounds[1:-1:2] = bounds[2:-1:2] = reaching = values.searchsorted(edges)
    tied = np.flatnonzero(values.take(reaching, mode="clip") == edges)
    bounds[2 * tied + 2] = values.searchsorted(edges[tied], "right")
    weight_from = side.weight_from(bounds)
    return weight_from[:-1] - weight_from[1:]


@dataclass(frozen=True)
class _Reservoir:
    """A random sample of scores: those of the `most` rows with the lowest random keys."""

    keys: Floats
    scores: Floats
    most: int
    ceiling: float = np.inf
    """A row with a higher key than this cannot enter the sample."""

    def trimmed(self, slack: float = 1) -> "_Reservoir":
        if len(self.keys) <= slack * self.most:
            return self
        kept = np.argpartition(self.keys, self.most - 1)[: self.most]
        return _Reservoir(self.keys[kept], self.scores[kept], self.most, float(self.keys[kept[-1]]))

    def __add__(self, other: "_Reservoir") -> "_Reservoir":
        keys, scores = np.append(self.keys, other.keys), np.append(self.scores, other.scores)
        return _Reservoir(keys, scores, self.most, min(self.ceiling, other.ceiling)).trimmed(slack=1.25)


class _Known(NamedTuple):
    """What a batch is told of the sample, which is too large to send along."""

    by_class: Mapping[int, tuple[Any, Any]]
    """While sampling, each side's ceiling. While binning, the fine edges and the coarse cuts that are resampled."""
    class_weight: Floats | None


@dataclass(frozen=True)
class _ScoreSample:
    sides: dict[int, tuple[_Reservoir, _Reservoir]]
    class_weight: Floats | None
    precision: Precision
    cuts: int

    def __add__(self, other: "_ScoreSample") -> "_ScoreSample":
        sides = {index: (a + other.sides[index][0], b + other.sides[index][1]) for index, (a, b) in self.sides.items()}
        return replace(self, sides=sides)

    @cached_property
    def edges(self) -> _Known:
        grids, round_thresholds = {}, as_precise(ROUND_THRESHOLDS, self.precision)
        for index, sides in self.sides.items():
            drawn = [np.sort(side.trimmed().scores) for side in sides]
            cuts = [SortedScores(scores).cuts(self.cuts) for scores in drawn]
            grids[index] = np.unique(np.concatenate([round_thresholds, *drawn])), np.unique(np.concatenate(cuts))
        return _Known(grids, self.class_weight)


def _edges_a_side(rankings: Contests, task: Task) -> tuple[int, int]:
    """How many negative and positive rows become edges. With every positive among them, nothing is lost."""
    if rankings.scheme == "pooled" or (columns := rankings.columns(task)) <= MANY_COLUMNS:
        return _EDGES_A_SIDE, _EDGES_A_SIDE
    return _FEWEST_EDGES, max(_FEWEST_EDGES, _EDGES_A_SIDE * MANY_COLUMNS // columns)


@dataclass(frozen=True)
class _SampledScores(SetStatistic[_ScoreSample]):
    rankings: Contests

    def surveys(self) -> Census | None:
        return Census() if "pairs" in self.rankings.scheme else None

    def tally_input(self, survey: Population | None, so_far: _ScoreSample | None) -> _Known:
        sides = so_far.sides if so_far else {}
        by_class = {index: (negatives.ceiling, positives.ceiling) for index, (negatives, positives) in sides.items()}
        return _Known(by_class, None if survey is None else survey.class_weight)

    def tally_sets(self, batch: Batch, model: Model, sets: Sets, surveys: Sequence[_Known]) -> list[_ScoreSample]:
        row_keys, most = shuffled(batch), _edges_a_side(self.rankings, batch.task)
        class_weights, cuts = [one.class_weight for one in surveys], self.rankings.cuts(batch.task)
        samples = [_ScoreSample({}, class_weight, model.precision, cuts) for class_weight in class_weights]
        for index, contest, own in self.rankings.contests(Rows.of(batch, model), model, sets, class_weights):
            keys = row_keys
            if index == POOLED:
                columns = np.arange(len(batch.task.classes), dtype=np.uint64)[:, None]
                keys = uniform(hash_integers((batch.row_hash + columns).ravel()))
            if contest.weight is not None:  # heavy rows must be edges more often
                keys = np.divide(-np.log1p(-keys), contest.weight, np.full(len(keys), np.inf), where=contest.weight > 0)
            ceilings = np.array([one.by_class.get(index, (np.inf, np.inf)) for one in surveys])
            # The rarer side has the higher ceilings, so each side's own rules out most rows with a comparison.
            highest = ceilings.max(0)
            rows = np.flatnonzero(
                (keys < highest.min()) | ((contest.is_positive == bool(highest.argmax())) & (keys < highest.max()))
            )
            sides = 2 * own.codes[rows].astype(np.intp) + contest.is_positive[rows]
            candidates = np.flatnonzero(keys[rows] < ceilings.ravel()[sides])
            members = [rows[candidates[some]] for some in Sets(sides[candidates], 2 * sets.count).members]
            drawn = [_Reservoir(keys[some], contest.scores[some], most[at % 2]) for at, some in enumerate(members)]
            for sample, negatives, positives in zip(samples, drawn[::2], drawn[1::2], strict=True):
                sample.sides[index] = negatives.trimmed(), positives.trimmed()
        return samples


@dataclass(frozen=True)
class _BufferedBins:
    """The bins of one class, and the rows that wait to be counted into them."""

    edges: Floats
    cuts: Floats | None
    counted: Binned | None
    waiting: tuple[Contest, ...]
    rows: int

    def __add__(self, other: "_BufferedBins") -> "_BufferedBins":
        counted = self.counted + other.counted if self.counted and other.counted else self.counted or other.counted
        both = replace(self, counted=counted, waiting=self.waiting + other.waiting, rows=self.rows + other.rows)
        return both.flush_if_due()

    def flush_if_due(self) -> "_BufferedBins":
        is_due = self.rows >= _ROWS_AN_EDGE * len(self.edges)
        return replace(self, counted=self.finished(), waiting=(), rows=0) if is_due else self

    def finished(self) -> Binned:
        if self.counted and not self.waiting:
            return self.counted
        newly = Binned.of(concatenate(self.waiting), self.edges, self.cuts)
        return self.counted + newly if self.counted else newly


@dataclass(frozen=True)
class _BinnedScores(Summable):
    buffers: dict[int, _BufferedBins]

    @cached_property
    def by_class(self) -> dict[int, Ranked]:
        return {index: buffer.finished() for index, buffer in self.buffers.items()}


@dataclass(frozen=True)
class _BinnedRankings(SetStatistic[_BinnedScores]):
    """For more scores than fit in memory. One pass draws the edges, and the next counts the rows between them."""

    per_fold = True
    rankings: Contests

    def surveys(self) -> _SampledScores:
        return _SampledScores(self.rankings)

    def tally_input(self, survey: _ScoreSample | None, so_far: _BinnedScores | None) -> _Known | None:
        return survey.edges if survey else None

    def tally_sets(self, batch: Batch, model: Model, sets: Sets, surveys: Sequence[Any]) -> list[_BinnedScores]:
        tallies = [_BinnedScores({}) for _ in surveys]
        class_weights = [survey and survey.class_weight for survey in surveys]
        for index, contest, own in self.rankings.contests(Rows.of(batch, model), model, sets, class_weights):
            divided = [contest] if sets.count == 1 else [take(contest, rows) for rows in own.members]
            for tally, survey, some in zip(tallies, surveys, divided, strict=True):
                if survey:
                    edges, cuts = survey.by_class[index]
                    buffer = _BufferedBins(edges, cuts if batch.buckets > 1 else None, None, (some,), len(some.scores))
                    tally.buffers[index] = buffer.flush_if_due()
        return tallies

    def size(self, task: Task, model: Model, rows: int) -> int:
        columns = 1 if self.rankings.scheme == "pooled" else self.rankings.columns(task)
        return columns * (100 * min(rows, sum(_edges_a_side(self.rankings, task))) + 47_000 * self.rankings.cuts(task))


@dataclass(frozen=True)
class _KeptScores(Summable):
    statistic: Contests
    model: Model
    kept: KeptRows

    not_summed = ("statistic", "model")

    @cached_property
    def by_class(self) -> dict[int, Ranked]:
        rows = self.kept.rows
        class_weight = None
        if "pairs" in self.statistic.scheme and rows.truth is not None:
            class_weight = np.bincount(rows.truth, rows.weight, len(rows.task.classes)).astype(float)
        found = self.statistic.contests(rows, self.model, Sets.one(len(rows.bucket)), [class_weight])
        contests = {index: contest for index, contest, _ in found}
        ranked = in_threads(ExactlyRanked, contests.values(), len(rows.bucket) * (len(contests) - 1))
        return dict(zip(contests, ranked, strict=True))


RankingTally = _KeptScores | _BinnedScores


@dataclass(frozen=True)
class Rankings(Contests, Statistic[RankingTally]):
    """Each class against the rest. A binary task has only the positive class, unless `every_class`."""

    per_fold = True

    def tally(self, batch: Batch, model: Model, survey: Any) -> RankingTally:
        return _KeptScores(self, model, KeptRows.of(batch, model))

    def size(self, task: Task, model: Model, rows: int) -> int:
        return rows * self.columns(task) * (40 if task.weight is None else 80)

    def bounded(self) -> Statistic[RankingTally]:
        return _BinnedRankings(self)
