"""Precision against recall for every class and IoU threshold at once, and COCO's average precision from it."""

import numpy as np
from numpy.typing import ArrayLike

from evalreport.common.arrays import Floats, Ints
from evalreport.kinds.detection.matches import MatchTally
from evalreport.kinds.matching.greedy import Lanes
from evalreport.kinds.matching.items import places_in_runs

RECALLS = np.linspace(0, 1, 101)


class Curves:
    """Its tables are thresholds by points. A point is a detection that overlaps a true box enough at some threshold.

    The other detections, which are most, are false at every threshold, and so are counted only once.
    """

    def __init__(self, tally: MatchTally, lanes: Lanes) -> None:
        every, ranked = np.bitwise_or.reduce(np.uint64(1) << lanes), tally.detections
        self.tally, self.true = tally, tally.true_boxes(lanes[0])
        self.ranked = ranked = ranked.only(np.flatnonzero((ranked.ignored & every != every) & (ranked.weight > 0)))
        self.is_point = (ranked.hit | ranked.ignored) & every != 0
        self.points = points = ranked.only(np.flatnonzero(self.is_point))
        self.hit = (points.hit >> lanes[:, None] & 1) * points.weight
        self.counted = (~points.ignored >> lanes[:, None] & 1) * points.weight
        self.hits, self.detections = self._down_to_each_point(ranked.label)
        self.precision = _ratio(self.hits, self.detections).clip(max=1)
        apart = (self.precision - 2.0 * points.label)[:, ::-1]  # so that no class reaches into the one before it
        places = np.arange(apart.shape[1]) * (apart == np.maximum.accumulate(apart, axis=1))
        self.peak = apart.shape[1] - 1 - np.maximum.accumulate(places, axis=1)[:, ::-1]
        """The point with the best precision from each one to the end of its class's curve."""
        self.best = np.take_along_axis(self.precision, self.peak, axis=1)

    def average_precision(self) -> Floats:
        """For each class, the mean over 101 recalls of the best precision that reaches it."""
        label = self.points.label
        # Sums of weights are not exact, and a recall of 0.99999 would lose the last of the 101.
        recall = _ratio(self.hits, self.true.sum(1)[label]).round(10)
        reached = RECALLS.searchsorted(recall, "right") * (recall > 0)
        gained = reached - np.roll(reached, 1, axis=1) * (places_in_runs(label) > 0)
        return self._by_class(gained * self.best) / len(RECALLS)

    def credit(self) -> Floats:
        """Classes by buckets: what the detections add to the sum of the precisions at the hits, to first order.

        A hit adds its own precision. It raises that of the hits below it, and a false detection lowers it.
        """
        ranked, ends = self.ranked, self.points.label.searchsorted(np.arange(len(self.true)), "right")
        users = [np.bincount(peak, hit, len(hit)) for peak, hit in zip(self.peak, self.hit, strict=True)]
        slope, own_end = _ratio(np.array(users), self.detections), ends[self.points.label]
        raised, lowered = _running(slope), _running(slope * self.precision)
        in_all = lowered.sum(0)
        credit = (in_all[self.is_point.cumsum()] - in_all[ends][ranked.label]) * ranked.weight
        gains = self.hit * (self.best + raised[:, own_end] - raised[:, :-1])
        credit[self.is_point] = (gains - self.counted * (lowered[:, own_end] - lowered[:, :-1])).sum(0)
        return self.tally.table(ranked, credit / len(self.hit))

    def optimism(self) -> Floats:
        """For each class, by how much so few images flatter it.

        A hit counts itself among the detections that decide its precision, and then takes the best precision below
        it. The precision among the other images' detections has neither advantage.
        """
        ranked, true = self.ranked, self.true.sum(1)
        own_hits, own = self._down_to_each_point(ranked.label.astype(np.uint32) * self.tally.buckets + ranked.bucket)
        has_others = self.detections - own > 1e-6 * own
        fair = _ratio(self.hits - own_hits, (self.detections - own) * has_others)
        share = _ratio(self.hit * has_others, true[self.points.label])
        usual = _ratio((fair * share).sum(1, keepdims=True), share.sum(1, keepdims=True))
        return np.asarray(self._by_class(self.hit * (self.best - np.where(has_others, fair, usual))) / true)

    def _down_to_each_point(self, group: Ints) -> tuple[Floats, Floats]:
        """The hits and the detections of each point's group that rank no lower than it."""
        false = _running_within(group, self.ranked.weight * ~self.is_point)[self.is_point]
        hits, counted = _running_within(group[self.is_point], np.stack([self.hit, self.counted]))
        return hits, counted + false

    def _by_class(self, table: Floats) -> Floats:
        """The sum over each class's points, averaged over the thresholds. NaN for a class without a true box."""
        return np.where(self.true.any(1), np.bincount(self.points.label, table.mean(0), len(self.true)), np.nan)


def _running(amounts: Floats) -> Floats:
    """Along the last axis, the sum before each amount, and then the total."""
    return np.cumulative_sum(amounts, axis=-1, dtype=float, include_initial=True)


def _running_within(group: Ints, amounts: Floats) -> Floats:
    """Along the last axis, the sum of each amount and the earlier ones of its group."""
    order = np.argsort(group.astype(np.min_scalar_type(group.max(initial=0))), kind="stable")
    running, sums = _running(amounts.take(order, -1)), np.empty(amounts.shape)
    sums[..., order] = running[..., 1:] - running.take(np.arange(len(order)) - places_in_runs(group[order]), -1)
    return sums


def _ratio(part: Floats, whole: ArrayLike) -> Floats:
    return np.asarray(np.divide(part, whole, out=np.zeros_like(part, float), where=np.greater(whole, 0)))
