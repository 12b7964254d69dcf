"""Compares a metric between slices, which hold different rows."""

from typing import NamedTuple

import numpy as np

from evalreport.common.arrays import Bools, Floats
from evalreport.engine.analysing.values import Values, mean_of_others
from evalreport.engine.inference.intervals import two_sided_p

_ROUNDING = 1e-12
# A few rows flatter a ranking metric, and resampling shows only part of that.
_UNSEEN_BIAS = 2.5


class _Side(NamedTuple):
    """What each slice is compared with."""

    value: Floats
    variance: Floats
    evidence: Floats
    freedom: Floats
    bias: Floats
    deviations: Floats | None
    """Only with groups, since otherwise slices are independent, and estimating their correlation would add noise."""


class Gaps:
    """Each slice of a slicing against something else. NaN stands for undefined.

    A small slice that is extreme by luck also looks more certain than it is: 0 found of 6 has little spread. So the
    tests never use less variance than the slice would have if it were like what it is compared with.
    """

    def __init__(self, values: Values, other: _Side, spread: Floats, comparable: Bools) -> None:
        """`spread` is the variance for each unit of evidence, if both sides are alike."""
        self.values, self.reference, self.difference = values, other.value, values.value - other.value
        self.judged: Bools = comparable & ~values.small & np.isfinite(values.error + other.value)
        """Whether both sides are large enough to test."""
        self._variance = np.fmax(np.square(values.error), spread / values.evidence)
        self._reference_variance = np.fmax(other.variance, spread / other.evidence)
        self._correlation = _correlation(values, other.deviations)
        self._bias = np.nan_to_num(np.abs(_bias(values) - other.bias))
        share = np.nan_to_num(self._variance / (self._variance + self._reference_variance), nan=0.5)
        # Welch's degrees of freedom, less what a limited number of replicates costs.
        unsure = share**2 / values.freedom + (1 - share) ** 2 / np.fmax(other.freedom, 1)
        self._freedom = 1 / (unsure + 1 / max(len(values.deviations), 1))

    @staticmethod
    @np.errstate(all="ignore")
    def from_the_rest(values: Values, overall: Values) -> "Gaps":
        """Against all the other rows. `values` must come from a need with `rest=True`."""
        usable = np.isfinite(values.error)
        shares = values.evidence * usable if values.pooled else values.weight * np.isfinite(values.value)
        own, known = np.square(np.nan_to_num(values.error) * shares), np.nan_to_num(values.freedom) * usable
        rest = _Side(
            value=values.rest,
            variance=np.maximum(own.sum() - own, 0) / np.square(shares.sum() - shares),
            evidence=values.evidence.sum() - values.evidence,
            freedom=np.minimum(known.sum() - known, overall.freedom[0]),  # a few small slices make an unsure rest
            bias=overall.bias[0] if values.pooled and len(own) > 2 else mean_of_others(_bias(values), shares),
            deviations=mean_of_others(np.nan_to_num(values.deviations), shares) if values.grouped else None,
        )
        return Gaps(values, rest, np.square(overall.error[0]) * overall.evidence[0], usable.sum() - usable > 0)

    @staticmethod
    @np.errstate(all="ignore")
    def from_slice(values: Values, index: int) -> "Gaps":
        """Against one of the slices."""
        variance, evidence, at = np.square(values.error), values.evidence, np.full(len(values.value), index)
        deviations = np.nan_to_num(values.deviations[:, [index]]) if values.grouped else None
        other = _Side(values.value[at], variance[at], evidence[at], values.freedom[at], _bias(values)[at], deviations)
        both = variance * np.square(evidence)
        comparable = ~values.small[index] & np.isfinite(variance[index]) & (np.arange(len(at)) != index)
        return Gaps(values, other, (both + both[index]) / (evidence + evidence[index]), comparable)

    @staticmethod
    @np.errstate(all="ignore")
    def between_models(ours: Values, theirs: Values, index: int) -> Floats:
        """Two-sided p-values for whether two models' gaps from the slice `index` differ, on the rows they share."""
        if not len(ours.deviations) or ours.deviations.shape != theirs.deviations.shape:
            return np.full(len(ours.value), np.nan)
        paired, apart = ours.deviations - theirs.deviations, ours.value - theirs.value
        error = (paired - paired[:, [index]]).std(0, ddof=1)
        small, freedom = ours.small | theirs.small, np.fmin(ours.freedom, theirs.freedom)
        t = np.where(np.abs(apart - apart[index]) > _ROUNDING, (apart - apart[index]) / error, 0 * error)
        judged = ~small & ~small[index] & np.isfinite(t) & (np.arange(len(t)) != index)
        freedom = np.nan_to_num(np.fmin(freedom, freedom[index]))
        return np.where(judged, two_sided_p(np.where(judged, t, 0), freedom), np.nan)

    @np.errstate(all="ignore")
    def p(self, tolerated_gap: float = 0, tolerated_ratio: float | Floats = 1) -> Floats:
        """Two-sided, against the claim that the lower side is at least `ratio * the higher side - gap`."""
        value, reference = self.values.value, self.reference
        own, other = (np.where(higher, tolerated_ratio, 1) for higher in (value > reference, value <= reference))
        beyond = np.sign(value - reference) * (own * value - other * reference) - tolerated_gap - self._bias
        beyond -= _ROUNDING * np.abs(value)
        error = self._combined(own * np.sqrt(self._variance), other * np.sqrt(self._reference_variance))
        t = np.where(self.judged & (beyond > 0), beyond / error, 0)
        return np.where(self.judged, two_sided_p(t, np.fmax(self._freedom, 1)), np.nan)

    def interval(self, index: int) -> tuple[Floats, Floats]:
        """For the difference from the slice `index`, put together from each side's own interval (Newcombe's method)."""
        below, above = self.values.value - self.values.low, self.values.high - self.values.value
        down, up = self._combined(below, above[index]), self._combined(above, below[index])
        down[index] = up[index] = 0  # it equals itself for certain
        return self.difference - down, self.difference + up

    @np.errstate(all="ignore")
    def ratio_interval(self, index: int) -> tuple[Floats, Floats]:
        """For the ratio to the slice `index`, of values that are not negative (Donner and Zou's method)."""
        value, reference = self.values.value, self.reference
        below, above = value - self.values.low, self.values.high - value

        def limit(own: Floats, other: Floats, upper: bool) -> Floats:
            """The ratio R at which value - R * reference is as far from 0 as the two sides' intervals allow."""
            first, last = np.square(reference) - np.square(other), np.square(value) - np.square(own)
            middle = value * reference - self._correlation * own * other
            root = middle + np.sqrt(np.maximum(np.square(middle) - first * last, 0))
            found = np.where(first > 0, root / first, np.inf) if upper else np.where(last <= 0, 0, last / root)
            return np.where(np.arange(len(value)) == index, value / reference, found + 0 * (below + below[index]))

        return limit(below, above[index], False), limit(above, below[index], True)

    def _combined(self, first: Floats, second: Floats) -> Floats:
        variance = np.square(first) + np.square(second) - 2 * self._correlation * first * second
        return np.asarray(np.sqrt(np.maximum(variance, 0)))


def holm_adjusted(p: Floats) -> Floats:
    """Holm's p-values. Flagging all that are under some level raises any false flag at most that often."""
    order = np.argsort(p)
    found = np.empty(len(p))
    found[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return found


def _bias(values: Values) -> Floats:
    """How far each slice's size alone may move its value."""
    if not values.ranks:
        return values.bias
    deviations = np.nan_to_num(values.deviations)
    return np.asarray(values.bias + _UNSEEN_BIAS * deviations.sum(0) / max(len(deviations), 1))


def _correlation(values: Values, others: Floats | None) -> Floats | float:
    if others is None or not len(others):
        return 0
    first, second = (one - one.mean(0) for one in (np.nan_to_num(values.deviations), others))
    found = (first * second).sum(0) / np.sqrt(np.square(first).sum(0) * np.square(second).sum(0))
    return np.asarray(np.nan_to_num(found).clip(-1, 0.9))
