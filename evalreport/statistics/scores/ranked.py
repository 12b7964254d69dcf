"""One class's scores against the rest's, in order."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evalreport.arrays import Bools, Floats, Ints, Shared
from evalreport.batch import BUCKETS
from evalreport.statistics.counting import BLOCK, cells_of, count
from evalreport.statistics.resampling import Resampler
from evalreport.statistics.scores.sorting import ascending, ascending_order
from evalreport.threads import cached_property, in_threads

CUTS = 32  # for each side, evenly by rank and again on a logit scale
_SINGLE_PRECISION_TOTALS = (1e-12, 1e12)  # beyond these, a product of two weights would not fit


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
        """Takes `scores` over, and may sort it in place."""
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
        return self.weight_from(np.searchsorted(self.values, thresholds))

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
        tails = 1 / (1 + np.exp(np.linspace(-1, 1, number) * np.log(2 * rows)))
        shares = np.concatenate([tails, np.arange(number) / number])
        cuts = np.unique(self.values[(shares * rows).astype(int)])
        just_above = np.nextafter(cuts, np.inf)
        is_heavy = self.at_least(cuts) - self.at_least(just_above) > self.total / (4 * number)
        return np.concatenate([cuts, just_above[is_heavy]])


class Ranked(ABC):
    positives: SortedScores
    negatives: SortedScores
    edges: Floats | None = None
    """Set when scores were binned: the only thresholds at which counts are exact."""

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

    @cached_property
    def _by_bucket(self) -> Floats:
        """By falling score, as shares of the total, which single precision holds well at twice the speed."""
        cells = self.count_buckets()
        return np.divide(cells.take(np.flatnonzero(cells.sum((0, 1)))[::-1], axis=-1), self._total).astype(np.float32)

    @property
    def _total(self) -> float:
        return self.positives.total + self.negatives.total

    def extremes(self) -> tuple[Ranking, ...]:
        """The best and the worst ranking that binning may hide."""
        return ()

    def coarse(self) -> Ranking:
        """The observed ranking in the cells that are resampled."""
        negative, positive = self._by_bucket.sum(0, dtype=float) * self._total
        return Ranking.of_cells(positive, negative)

    def resampled(self, resampler: Resampler, shares: Sequence[float]) -> Iterator[Ranking]:
        """Replicates with a share of a pseudo-row of each side at a random place, for each of the shares."""
        seen, random = resampler.sums(self._by_bucket), resampler.generator(self._by_bucket.sum(0))
        least, most = _SINGLE_PRECISION_TOTALS
        total = np.float32(self._total) if least < self._total < most else np.float64(self._total)
        for share in shares:
            cells = seen * total
            places = random.integers(cells.shape[-1], size=(len(cells), 2))
            cells[np.arange(len(cells))[:, None], [0, 1], places] += resampler.pseudo_counts(random, (2,), share)
            yield Ranking.of_cells(cells[:, 1], cells[:, 0])


@dataclass(frozen=True)
class Contest:
    """Rows as one class against the rest sees them."""

    scores: Floats
    is_positive: Bools
    weight: Floats | None
    bucket: Ints
    cuts: int = CUTS

    def side(self, positive: bool) -> SortedScores:
        chosen = self.is_positive if positive else ~self.is_positive
        scores, filled = np.empty(np.count_nonzero(chosen)), 0
        for start in range(0, len(chosen), BLOCK):  # in cache, and without the branches of a mask
            places = np.flatnonzero(chosen[start : start + BLOCK])
            self.scores[start : start + BLOCK].take(places, out=scores[filled : filled + len(places)], mode="clip")
            filled += len(places)
        return SortedScores.of(scores, None if self.weight is None else self.weight[chosen])

    def count_buckets(self, cuts: Floats) -> Floats:
        codes = [self.bucket, self.is_positive.view(np.uint8), cells_of(self.scores, cuts)]
        return count(codes, (BUCKETS, 2, len(cuts) + 1), self.weight)


class ExactlyRanked(Ranked):
    def __init__(self, contest: Contest) -> None:
        self.contest = contest
        self.negatives, self.positives = in_threads(contest.side, (False, True), len(contest.scores))

    def count_buckets(self) -> Floats:
        number = self.contest.cuts
        return self.contest.count_buckets(np.union1d(self.positives.cuts(number), self.negatives.cuts(number)))

    def placements(self) -> tuple[Floats, Floats]:
        """In row order, the share of negatives that each positive beats, and of positives that beat each negative."""
        scores, is_positive = self.contest.scores, self.contest.is_positive

        def beaten_by(side: SortedScores, own: Floats) -> Floats:
            return (side.at_least(own) + side.at_least(np.nextafter(own, np.inf))) / (2 * side.total)

        return 1 - beaten_by(self.negatives, scores[is_positive]), beaten_by(self.positives, scores[~is_positive])
