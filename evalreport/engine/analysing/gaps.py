"""Compares a metric between slices, which hold different rows."""

from dataclasses import dataclass

import numpy as np

from evalreport.common.arrays import Bools, Floats
from evalreport.engine.analysing.values import Values, mean_of_others
from evalreport.engine.inference.student import two_sided_p

_ROUNDING = 1e-12
# A few rows flatter a ranking metric, and resampling shows only part of that.
_UNSEEN_BIAS = 2.5


@dataclass(frozen=True)
class Gaps:
    """Each slice of a slicing against something else. NaN stands for undefined.

    A small slice that is extreme by luck also looks more certain than it is: 0 found of 6 has little spread. So the
    tests never use less variance than the slice would have if it were like what it is compared with.
    """

    values: Values
    reference: Floats
    judged: Bools
    """Whether both sides are large enough to test."""
    _variance: Floats
    _reference_variance: Floats
    _correlation: Floats
    _freedom: Floats
    _bias: Floats
    """How much of the gap the sides' sizes alone may explain."""

    @property
    def difference(self) -> Floats:
        return self.values.value - self.reference

    @staticmethod
    def from_the_rest(values: Values, overall: Values) -> "Gaps":
        """Against all the other rows. `values` must come from a need with `rest=True`."""
        with np.errstate(all="ignore"):
            usable = np.isfinite(values.error)
            deviations = np.nan_to_num(values.deviations) * usable
            shares = values.evidence * usable if values.pooled else values.weight * np.isfinite(values.value)
            others = mean_of_others(deviations, shares)
            evidence = values.evidence.sum() - values.evidence
            spread = np.square(overall.error[0]) * overall.evidence[0]
            own = np.square(np.nan_to_num(values.error) * shares)
            variance = np.maximum(own.sum() - own, 0) / np.square(shares.sum() - shares)
            shifts = values.bias + values.ranks * _shift(deviations)
            bias = shifts - (overall.bias[0] if values.pooled and len(shifts) > 2 else mean_of_others(shifts, shares))
            # A rest of one or two small slices is no better known than they are.
            known = np.nan_to_num(values.freedom) * usable
            return Gaps._of(
                values,
                values.rest,
                usable.sum() - usable > 0,
                (np.fmax(np.square(values.error), spread / values.evidence), np.fmax(variance, spread / evidence)),
                _correlation(deviations, others, values.grouped),
                np.minimum(known.sum() - known, overall.freedom[0]),
                bias,
            )

    @staticmethod
    def from_slice(values: Values, index: int) -> "Gaps":
        """Against one of the slices."""
        with np.errstate(all="ignore"):
            variance, evidence = np.square(values.error), values.evidence
            both = variance * np.square(evidence)
            spread = (both + both[index]) / (evidence + evidence[index])
            deviations = np.nan_to_num(values.deviations)
            shifts = values.bias + (values.ranks * _shift(deviations))
            comparable = ~values.small[index] & np.isfinite(variance[index]) & (np.arange(len(variance)) != index)
            return Gaps._of(
                values,
                np.full(len(variance), values.value[index]),
                comparable,
                (np.fmax(variance, spread / evidence), np.fmax(variance[index], spread / evidence[index])),
                _correlation(deviations, deviations[:, [index]], values.grouped),
                np.full(len(variance), values.freedom[index]),
                shifts - shifts[index],
            )

    @staticmethod
    def between_models(ours: Values, theirs: Values, index: int) -> Floats:
        """Two-sided p-values for whether two models' gaps from the slice `index` differ, on the rows they share."""
        if not len(ours.deviations) or ours.deviations.shape != theirs.deviations.shape:
            return np.full(len(ours.value), np.nan)
        paired, apart = ours.deviations - theirs.deviations, ours.value - theirs.value
        error = (paired - paired[:, [index]]).std(0, ddof=1)
        small, freedom = ours.small | theirs.small, np.fmin(ours.freedom, theirs.freedom)
        with np.errstate(all="ignore"):
            t = np.where(np.abs(apart - apart[index]) > _ROUNDING, (apart - apart[index]) / error, 0 * error)
        judged = ~small & ~small[index] & np.isfinite(t) & (np.arange(len(t)) != index)
        return np.where(
            judged, two_sided_p(np.where(judged, t, 0), np.nan_to_num(np.fmin(freedom, freedom[index]))), np.nan
        )

    @staticmethod
    def _of(
        values: Values,
        reference: Floats,
        comparable: Bools,
        variances: tuple[Floats, Floats],
        correlation: Floats,
        freedom: Floats,
        bias: Floats,
    ) -> "Gaps":
        first, second = variances
        share = np.nan_to_num(first / (first + second), nan=0.5)
        # Welch's degrees of freedom, less what a limited number of replicates costs.
        unsure = share**2 / values.freedom + (1 - share) ** 2 / np.fmax(freedom, 1) + 1 / max(len(values.deviations), 1)
        judged = comparable & ~values.small & np.isfinite(values.error + reference)
        return Gaps(values, reference, judged, first, second, correlation, 1 / unsure, np.nan_to_num(np.abs(bias)))

    def p(self, tolerated_gap: float = 0, tolerated_ratio: float | Floats = 1) -> Floats:
        """Two-sided, against the claim that the lower side is at least `ratio * the higher side - gap`."""
        value, reference = self.values.value, self.reference
        with np.errstate(all="ignore"):
            own, other = (np.where(higher, tolerated_ratio, 1) for higher in (value > reference, value <= reference))
            beyond = np.sign(value - reference) * (own * value - other * reference) - tolerated_gap - self._bias
            beyond -= _ROUNDING * np.abs(value)
            error = _combined(
                own * np.sqrt(self._variance), other * np.sqrt(self._reference_variance), self._correlation
            )
            t = np.where(beyond > 0, beyond / error, 0)
            return np.where(self.judged, two_sided_p(np.where(self.judged, t, 0), np.fmax(self._freedom, 1)), np.nan)

    def interval(self, index: int) -> tuple[Floats, Floats]:
        """For the difference from the slice `index`, put together from each side's own interval (Newcombe's method)."""
        below, above = self._reaches()
        return (
            self.difference - _combined(below, above[index], self._correlation),
            self.difference + _combined(above, below[index], self._correlation),
        )

    def ratio_interval(self, index: int) -> tuple[Floats, Floats]:
        """For the ratio to the slice `index`, of values that are not negative (Donner and Zou's method)."""
        (below, above), value, reference = self._reaches(), self.values.value, self.reference

        def limit(own: Floats, other: Floats, upper: bool) -> Floats:
            """The ratio R at which value - R * reference is as far from 0 as the two sides' intervals allow."""
            first, last = np.square(reference) - np.square(other), np.square(value) - np.square(own)
            middle = value * reference - self._correlation * own * other
            root = middle + np.sqrt(np.maximum(np.square(middle) - first * last, 0))
            return np.asarray(
                np.where(first > 0, root / first, np.inf) if upper else np.where(last <= 0, 0, last / root)
            )

        with np.errstate(all="ignore"):
            unknown = 0 * (below + below[index])
            return limit(below, above[index], False) + unknown, limit(above, below[index], True) + unknown

    def _reaches(self) -> tuple[Floats, Floats]:
        return self.values.value - self.values.low, self.values.high - self.values.value


def holm_adjusted(p: Floats) -> Floats:
    """Holm's p-values. Flagging all that are under some level raises any false flag at most that often."""
    order = np.argsort(p)
    found = np.empty(len(p))
    found[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return found


def _shift(deviations: Floats) -> Floats:
    return np.asarray(_UNSEEN_BIAS * deviations.sum(0) / max(len(deviations), 1))


def _combined(first: Floats, second: Floats, correlation: Floats) -> Floats:
    return np.asarray(np.sqrt(np.maximum(np.square(first) + np.square(second) - 2 * correlation * first * second, 0)))


def _correlation(first: Floats, second: Floats, grouped: bool) -> Floats:
    """Slices depend on each other only when a group has rows in several. Otherwise an estimate would add noise."""
    if not grouped or not len(first):
        return np.zeros(first.shape[1])
    first, second = first - first.mean(0), second - second.mean(0)
    found = (first * second).sum(0) / np.sqrt(np.square(first).sum(0) * np.square(second).sum(0))
    return np.asarray(np.nan_to_num(found).clip(-1, 0.9))
