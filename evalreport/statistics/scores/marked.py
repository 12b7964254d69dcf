"""Sorts the positive and the negative rows' scores together, so that counting them needs no binary search.

Floats of 0 or more are in the order of their bits, and have no use for the sign bit. That makes room at the other end
for a mark on the positive rows.
"""

from dataclasses import dataclass

import numpy as np

from evalreport.common.arrays import Bools, Floats, Hashes, Ints
from evalreport.common.threads import in_threads
from evalreport.statistics.counting import BLOCK
from evalreport.statistics.sorting import ascending

_STRETCH = 4 * BLOCK
_ONE = np.uint64(1)


@dataclass(frozen=True)
class MarkedScores:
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

    def positives(self) -> Floats:
        return _scores(self.keys.take(self.places))

    def negatives(self) -> Floats:
        kept, filled = np.empty(len(self.keys) - len(self.places), np.uint64), 0
        for start in range(0, len(self.keys), BLOCK):
            block = self.keys[start : start + BLOCK]
            places = (~_is_marked(block)).nonzero()[0]
            block.take(places, out=kept[filled : filled + len(places)], mode="wrap")
            filled += len(places)
        return _scores(kept)

    def counts(self) -> tuple[Floats, Floats, Floats, Floats]:
        """For each distinct positive score, rising: the positives and negatives at or above it, and those on it."""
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
        return tp, fp, new_tp.astype(float, copy=False), new_fp


def _is_marked(keys: Hashes) -> Bools:
    return (keys.astype(np.uint8) & 1).view(np.bool_)


def _scores(keys: Hashes) -> Floats:
    """It overwrites the keys."""
    return np.right_shift(keys, _ONE, out=keys).view(np.float64)
