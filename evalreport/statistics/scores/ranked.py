"""One class's scores against the rest's, in order."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalreport.common.arrays import Bools, Floats, Hashes, Ints, Shared
from evalreport.common.threads import cached_property, in_threads
from evalreport.core.batch import BUCKETS
from evalreport.statistics.bayesian_bootstrap import Resampler
from evalreport.statistics.counting import BLOCK, SparseCounts, cells_of, count
from evalreport.statistics.sorting import ascending, ascending_order, distinct

CUTS = 32  # for each side, evenly by rank and again on a logit scale
_SINGLE_PRECISION_TOTALS = (1e-12, 1e12)  # beyond these, a product of two weights would not fit
_STRETCH = 4 * BLOCK
_ONE = np.uint64(1)


@dataclass(frozen=True)
class Ranking(Shared):
    """Weighted rows at falling thresholds, along the last axis. Tied scores are one threshold.

    A threshold that adds no positive row may be left out. There may be a replicate axis in front.
    """

    tp: Floats
    """Positive rows that score at least the threshold."""
    fp: Floats
    new_tp: Floats
    """Positive rows that score exactly the threshold."""
    new_fp: Floats
    positives: Floats
    """All the positive rows, without the threshold axis."""
    negatives: Floats

    @classmethod
    def of_cells(cls, new_tp: Floats, new_fp: Floats) -> "Ranking":
        """From the weight of each side in cells of falling score."""
        tp, fp = new_tp.cumsum(-1), new_fp.cumsum(-1)
        return cls(tp, fp, new_tp, new_fp, tp[..., -1], fp[..., -1])

    @cached_property
    def recall(self) -> Floats:
        return self.tp / self.positives[..., None]

    @cached_property
    def fall_out(self) -> Floats:
        return self.fp / self.negatives[..., None]

    @cached_property
    def precision(self) -> Floats:
        """0 above the highest score, where there is no row."""
        flagged = self.tp + self.fp
        flagged += np.finfo(flagged.dtype).tiny
        return np.asarray(np.divide(self.tp, flagged, out=flagged))


@dataclass(frozen=True)
class SortedScores:
    values: Floats
    """Ascending."""
    above: Floats | None = None
    """The weight from each place to the end, then 0. None when every row weighs 1."""

    @classmethod
    def of(cls, scores: Floats, weight: Floats | None) -> "SortedScores":
        """It may sort `scores` in place."""
        if weight is None:
            return cls(ascending(scores))
        scores, weight = scores[weight > 0], weight[weight > 0]
        order = ascending_order(scores)
        return cls(scores[order], np.append(np.cumsum(weight[order[::-1]])[::-1], 0))

    @property
    def total(self) -> float:
        return float(len(self.values) if self.above is None else self.above[0])

    def weight_from(self, places: Ints) -> Floats:
        return np.subtract(len(self.values), places, dtype=float) if self.above is None else self.above[places]

    def at_least(self, thresholds: Floats) -> Floats:
        return self.weight_from(self.values.searchsorted(thresholds))

    def at(self, scores: Floats) -> tuple[Floats, Floats]:
        """For ascending scores, the weight at or above each, and the weight exactly on it."""
        at_least, tied = np.zeros(len(scores)), np.zeros(len(scores))

        def fill(start: int) -> None:
            # Searching only the stretch that a block spans keeps the search in cache.
            block = scores[start : start + 4096]
            low, high = self.values.searchsorted(block[0]), self.values.searchsorted(block[-1], "right")
            stretch = self.values[low:high]
            places = stretch.searchsorted(block)
            at_least[start : start + 4096] = self.weight_from(places + low)
            if len(stretch) and len(ties := np.flatnonzero(stretch.take(places, mode="clip") == block)):
                beyond = self.weight_from(stretch.searchsorted(block[ties], "right") + low)
                tied[start + ties] = at_least[start + ties] - beyond

        list(in_threads(fill, range(0, len(scores), 4096), len(scores) // 4))
        return at_least, tied

    def cuts(self, number: int = CUTS) -> Floats:
        """Scores that divide this side into cells for resampling, finely in its tails, where the sides overlap."""
        rows = len(self.values)
        if not rows:
            return self.values
        logits, even = np.linspace(-1, 1, number), np.arange(number) / number
        shares = np.concatenate([1 / (1 + np.exp(logits * np.log(2 * rows))), even])
        cuts = distinct(np.sort(self.values[(shares * rows).astype(int)]))
        just_above = np.nextafter(cuts, np.inf)
        is_heavy = self.at_least(cuts) - self.at_least(just_above) > self.total / (4 * number)
        return np.concatenate([cuts, just_above[is_heavy]])


@dataclass(frozen=True)
class MarkedScores:
    """The positive and the negative rows' scores sorted together, so that counting them needs no binary search.

    Floats of 0 or more are in the order of their bits, and have no use for the sign bit. That makes room at the other
    end for a mark on the positive rows.
    """

    keys: Hashes
    """Ascending. Among equal scores, the positive rows come last."""
    places: Ints
    """Where the positive rows are."""

    @staticmethod
    def of(scores: Floats, is_positive: Bools) -> "MarkedScores | None":
        """None if a score is below 0."""
        if scores.dtype != np.float64 or scores[:1000].min() < 0:
            return None
        keys, starts = np.empty(len(scores), np.uint64), range(0, len(scores), _STRETCH)

        def mark(start: int) -> bool:
            rows = slice(start, start + _STRETCH)
            block = np.left_shift(scores[rows].view(np.uint64), _ONE, out=keys[rows])
            block |= is_positive[rows]
            return bool(scores[rows].min() >= 0)

        def find(start: int) -> Ints:
            places = _is_marked(keys[start : start + _STRETCH]).nonzero()[0]
            return np.add(places, start, out=places)

        if not all(list(in_threads(mark, starts, len(keys)))):
            return None
        ascending(keys)
        return MarkedScores(keys, np.concatenate(list(in_threads(find, starts, len(keys)))))

    def sides(self) -> tuple[SortedScores, SortedScores]:
        negatives, positives = _picked(self.keys, ~_is_marked(self.keys)), self.keys.take(self.places)
        return SortedScores(_scores(negatives)), SortedScores(_scores(positives))

    def ranking(self) -> Ranking:
        places, positives = self.places, len(self.places)
        steps = self.keys.take(places)
        steps -= self.keys.take(places - 1, mode="wrap")  # 0 after an equal positive, and 1 after an equal negative
        steps[:1][places[:1] == 0] = 2
        tp, new_tp = np.arange(positives, 0, -1, dtype=float), np.ones(positives)
        if not steps.all():
            firsts = steps.nonzero()[0]
            places, steps, tp, new_tp = places[firsts], steps[firsts], tp[firsts], np.diff(firsts, append=positives)
        fp, new_fp = np.subtract(len(self.keys), places, dtype=float), np.zeros(len(places))
        fp -= tp
        if len(ties := (steps == 1).nonzero()[0]):
            new_fp[ties] = places[ties] - self.keys.searchsorted(self.keys[places[ties] - 1])
            fp[ties] += new_fp[ties]
        totals = np.array(positives, float), np.array(len(self.keys) - positives, float)
        return Ranking(tp[::-1], fp[::-1], new_tp.astype(float, copy=False)[::-1], new_fp[::-1], *totals)


def _picked(values: Any, chosen: Bools) -> Any:
    """`values[chosen]`, in cache and without the branches of a mask."""
    picked, filled = np.empty(np.count_nonzero(chosen), values.dtype), 0
    for start in range(0, len(chosen), BLOCK):
        places = np.flatnonzero(chosen[start : start + BLOCK])
        values[start : start + BLOCK].take(places, out=picked[filled : filled + len(places)], mode="clip")
        filled += len(places)
    return picked


def _is_marked(keys: Hashes) -> Bools:
    return (keys.astype(np.uint8) & 1).view(np.bool_)


def _scores(keys: Hashes) -> Floats:
    """It overwrites the keys."""
    return np.right_shift(keys, _ONE, out=keys).view(np.float64)


class Ranked(ABC):
    edges: Floats | None = None
    """Set when scores were binned: the only thresholds at which counts are exact."""

    @abstractmethod
    def _sort(self) -> Sequence[SortedScores]:
        """The negatives and the positives."""

    @cached_property
    def _sides(self) -> Sequence[SortedScores]:
        return self._sort()

    @property
    def negatives(self) -> SortedScores:
        return self._sides[0]

    @property
    def positives(self) -> SortedScores:
        return self._sides[1]

    @cached_property
    def totals(self) -> tuple[float, float]:
        """The weight of the positives and of the negatives."""
        return self.positives.total, self.negatives.total

    @cached_property
    def observed(self) -> Ranking:
        values = self.positives.values
        is_first = np.ones(len(values), dtype=bool)
        np.not_equal(values[1:], values[:-1], out=is_first[1:])
        from_each = self.positives.weight_from(np.flatnonzero(np.append(is_first, True)))
        fp, new_fp = self.negatives.at(values if is_first.all() else values[is_first])
        totals = np.array(self.positives.total), np.array(self.negatives.total)
        return Ranking(from_each[-2::-1], fp[::-1], (from_each[:-1] - from_each[1:])[::-1], new_fp[::-1], *totals)

    @abstractmethod
    def count_buckets(self) -> Floats:
        """Buckets by (negative, positive) by cells of rising score."""

    def _filled_buckets(self) -> SparseCounts:
        """The same counts, as cells of falling score by (negative, positive) by buckets."""
        return SparseCounts.of_table(self.count_buckets().T[::-1].copy())

    @cached_property
    def _by_bucket(self) -> SparseCounts:
        """Without the empty cells, and as shares of the total, which single precision holds well at twice the speed."""
        counts = self._filled_buckets()
        cell, within = np.divmod(counts.cells, 2 * BUCKETS)
        place = np.concatenate([[0], (cell[1:] != cell[:-1]).cumsum()])
        shares = (counts.weight / sum(self.totals)).astype(np.float32)
        return SparseCounts((int(place[-1]) + 1, 2, BUCKETS), place * (2 * BUCKETS) + within, shares)

    def _shares(self, dtype: type[np.floating[Any]]) -> Floats:
        """(Negative, positive) by cells."""
        shares = np.zeros(self._by_bucket.shape[:2], dtype)
        np.add.at(shares.reshape(-1), self._by_bucket.cells // BUCKETS, self._by_bucket.weight.astype(dtype))
        return shares.T

    def extremes(self) -> tuple[Ranking, ...]:
        """The best and the worst ranking that binning may hide."""
        return ()

    @cached_property
    def coarse(self) -> Ranking:
        """The observed ranking in the cells that are resampled."""
        negative, positive = self._shares(np.float64) * sum(self.totals)
        return Ranking.of_cells(positive, negative)

    def resampled(self, resampler: Resampler, shares: Sequence[float]) -> Iterator[Ranking]:
        """Replicates with a share of a pseudo-row of each side at a random place, for each of the shares.

        The replicates lie side by side in memory, so that every step handles all of them at once.
        """
        (least, most), total, counts = _SINGLE_PRECISION_TOTALS, sum(self.totals), self._by_bucket
        weight = counts.weight * (np.float32(total) if least < total < most else np.float64(total))
        seen = resampler.sparse_sums(SparseCounts(counts.shape, counts.cells, weight))
        random, width = resampler.generator(self._shares(np.float32)), 2 * resampler.replicates
        for left, share in enumerate(shares, 1 - len(shares)):
            cells = seen.copy() if left else seen
            places = random.integers(len(cells), size=(resampler.replicates, 2)).T.ravel() * width + np.arange(width)
            cells.reshape(-1)[places] += resampler.pseudo_counts(random, (2,), share).T.ravel()
            (fp, tp), (new_fp, new_tp) = _cumulative(cells).transpose(1, 2, 0), cells.transpose(1, 2, 0)
            yield Ranking(tp, fp, new_tp, new_fp, tp[:, -1], fp[:, -1])


def _cumulative(cells: Floats, run: int = 10) -> Floats:
    """`cumsum(0)`, which would take one replicate at a time. It sums within short runs, and then across them."""
    reached = np.empty_like(cells)
    reached[::run] = cells[::run]
    for place in range(1, min(run, len(cells))):
        np.add(reached[place - 1 : -1 : run], cells[place::run], out=reached[place::run])
    for start in range(run, len(cells), run):
        reached[start : start + run] += reached[start - 1]
    return reached


@dataclass(frozen=True)
class Contest:
    """The rows of one ranking: their scores for a class, and whether they are of it."""

    scores: Floats
    is_positive: Bools
    weight: Floats | None
    bucket: Ints
    cuts: int = CUTS

    def side(self, positive: bool) -> SortedScores:
        chosen = self.is_positive if positive else ~self.is_positive
        return SortedScores.of(_picked(self.scores, chosen), None if self.weight is None else self.weight[chosen])

    def count_buckets(self, cuts: Floats) -> Floats:
        codes = [self.bucket, self.is_positive.view(np.uint8), cells_of(self.scores, cuts)]
        return count(codes, (BUCKETS, 2, len(cuts) + 1), self.weight)


class ExactlyRanked(Ranked):
    def __init__(self, contest: Contest) -> None:
        self.contest = contest
        self._marked = MarkedScores.of(contest.scores, contest.is_positive) if contest.weight is None else None
        if self._marked is None:
            self._sides = self._sort()
        else:
            self.observed = self._marked.ranking()
            self.totals = float(self.observed.positives), float(self.observed.negatives)

    def _sort(self) -> Sequence[SortedScores]:
        """Beside marked scores only charts and intervals need the sides, which then replace them in memory."""
        marked, self._marked, contest = self._marked, None, self.contest
        return marked.sides() if marked else list(in_threads(contest.side, (False, True), len(contest.scores)))

    def _cuts(self) -> Floats:
        cuts = [side.cuts(self.contest.cuts) for side in (self.positives, self.negatives)]
        return distinct(np.sort(np.concatenate(cuts)))

    def count_buckets(self) -> Floats:
        return self.contest.count_buckets(self._cuts())

    def _filled_buckets(self) -> SparseCounts:
        contest, cuts = self.contest, self._cuts()
        codes = [len(cuts) - cells_of(contest.scores, cuts), contest.is_positive.view(np.uint8), contest.bucket]
        return SparseCounts.of(codes, (len(cuts) + 1, 2, BUCKETS), contest.weight)

    def placements(self) -> tuple[Floats, Floats]:
        """In row order, the share of negatives that each positive beats, and of positives that beat each negative."""
        scores, is_positive = self.contest.scores, self.contest.is_positive

        def beaten_by(side: SortedScores, own: Floats) -> Floats:
            return (side.at_least(own) + side.at_least(np.nextafter(own, np.inf))) / (2 * side.total)

        return 1 - beaten_by(self.negatives, scores[is_positive]), beaten_by(self.positives, scores[~is_positive])
