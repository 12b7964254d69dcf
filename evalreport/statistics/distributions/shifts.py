"""How far two distributions are apart, and whether chance explains it."""

from dataclasses import dataclass

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.statistics.distributions.binning import MISSING, UNSEEN
from evalreport.statistics.distributions.histograms import Distribution

LEAST_UNITS = 20
_MOST_CATEGORIES = 20
_LEAST_EXPECTED = 5


@dataclass(frozen=True)
class Shift:
    labels: tuple[str, ...]
    """Of the bins that either side has rows in. Rare categories share one."""
    before: Floats
    after: Floats
    """Each bin's share of the weight."""
    psi: float
    """The population stability index, less what chance adds to it with this many rows."""
    p: float | None
    """None when a side has fewer than `LEAST_UNITS` independent rows or groups."""


@dataclass(frozen=True)
class _Side:
    """One distribution over some sets of its bins."""

    shares: Floats
    rows: int
    units: float
    """The effective number of independent rows or groups, as far as the buckets show it."""
    design_effect: Floats
    """How many times weights and groups enlarge the variance of each share."""

    @staticmethod
    def of(weight: Floats, distribution: Distribution) -> "_Side":
        """The first column of `weight` is the set of all bins."""
        rows = int(distribution.rows.sum())
        total, whole = weight[:, 0].sum(), weight[:, :1]
        shares = (weight[:, 1:].sum(0) / total).clip(0, 1)
        if len(weight) == 1:
            return _Side(shares, rows, rows, np.ones(len(shares)))
        units = total**2 / np.square(whole).sum()
        variance = np.square(weight[:, 1:] - whole * shares).sum(0) / total**2 * units / max(units - 1, 1)
        independent = shares * (1 - shares) / rows
        effect = np.divide(variance, independent, out=np.ones(len(shares)), where=independent > 1e-15 / rows)
        return _Side(shares, rows, units, effect.clip(1))


def shift_between(reference: Distribution, current: Distribution) -> Shift | None:
    """Both must have the reference's bins. None when one has no weight.

    Each bin is tested against the rest, and for numbers also all that lies below each edge. The lowest p counts,
    times the number of tests. One chi-squared test would raise false alarms on rare categories and in small periods.
    """
    if not (reference.weight.any() and current.weight.any()):
        return None
    labels, weights = _merged(reference, current)
    used = np.asarray(weights[0].any(0) | weights[1].any(0))
    sets = [np.ones((len(used), 1)), np.eye(len(used))[:, used]]
    if reference.bins.edges is not None:
        below = np.triu(np.ones((len(used), len(used))))[:, :UNSEEN]
        sets.append(below[:, used[:UNSEEN]][:, 1:-2])
    before, after = (
        _Side.of(weight @ np.hstack(sets), one) for weight, one in zip(weights, (reference, current), strict=True)
    )
    # A side that has no row in a bin cannot show how its rows would clump there.
    effect = np.maximum(before.design_effect, after.design_effect)
    n, m = before.rows / effect, after.rows / effect
    # How the rare values divide into old and new ones is only estimated.
    estimated_bins = [UNSEEN] if reference.bins.edges else [UNSEEN - 1, UNSEEN]
    n[np.flatnonzero(np.isin(np.flatnonzero(used) - len(used), estimated_bins))] /= reference.bins.new_variance
    own = slice(int(used.sum()))
    p = None
    if (units := min(before.units, after.units)) >= LEAST_UNITS:
        estimated = [side.units for side, weight in zip((before, after), weights, strict=True) if len(weight) > 1]
        tests = 1 if len(effect) == 2 else len(effect)
        p = min(1.0, tests * _lowest_p(before.shares, n, after.shares, m, min(estimated, default=units + 1e6) - 1))
    names = tuple(label for label, kept in zip(labels, used, strict=True) if kept)
    psi = _psi(before.shares[own], n[own], after.shares[own], m[own])
    return Shift(names, before.shares[own], after.shares[own], psi, p)


def _merged(reference: Distribution, current: Distribution) -> tuple[list[str], list[Floats]]:
    """The labels, and both sides' weights, with the rare categories in one bin."""
    bins, before = reference.bins, reference.weight.copy()
    if bins.edges is not None:
        return [*bins.labels, "(new)" if bins.known else "(not a number)", "(missing)"], [before, current.weight]
    # Chosen by both sides' rows, or the reference's luckiest categories would always seem to shrink. Each must be so
    # common that the reference could hardly have lacked it.
    rows = reference.rows + current.rows
    rows, least = rows[:UNSEEN], _LEAST_EXPECTED * rows.sum() / _Side.of(before.sum(1, keepdims=True), reference).units
    named = np.argsort(-rows, kind="stable")[:_MOST_CATEGORIES]
    named = np.sort(named[rows[named] >= least])
    # Good and Turing: new categories turn up by chance as often as the reference has categories that occur once.
    lone = before[:, :UNSEEN] * (np.array(bins.lone_rows) / reference.rows[:UNSEEN].clip(1)).clip(0, 1)
    lone[:, named] = 0
    before[:, UNSEEN] += lone.sum(1)
    before[:, :UNSEEN] -= lone
    others = np.setdiff1d(np.arange(len(rows)), named)
    labels = [*(bins.labels[place] for place in named), "(other)", "(new)", "(missing)"]
    return labels, [
        np.column_stack([weight[:, named], weight[:, others].sum(1), weight[:, UNSEEN], weight[:, MISSING]])
        for weight in (before, current.weight)
    ]


def _psi(before: Floats, n: Floats, after: Floats, m: Floats) -> float:
    """An empty bin counts as half a row, but never as more than the other side has."""
    old = np.where(before > 0, before, np.minimum(0.5 / n, after))
    new = np.where(after > 0, after, np.minimum(0.5 / m, before))
    by_chance = (1 - (before + after) / 2) * (1 / n + 1 / m)
    return max(0.0, float(((new - old) * np.log(new / old) - by_chance).sum()))


def _lowest_p(before: Floats, n: Floats, after: Floats, m: Floats, freedom: float) -> float:
    """The likelihood ratio test of two shares, with Yates's correction. Far in the tail it stays close to Fisher's."""
    from scipy.special import rel_entr, stdtr

    pooled = (before * n + after * m) / (n + m)
    excess = (after - pooled) * m
    excess = np.sign(excess) * (np.abs(excess) - 0.5).clip(0)
    expected = np.array([pooled * m, (1 - pooled) * m, pooled * n, (1 - pooled) * n]).clip(0)
    observed = (expected + np.array([[1], [-1], [-1], [1]]) * excess).clip(0)
    ratio = 2 * np.where(expected > 0, rel_entr(observed, expected), 0).sum(0)
    return float(2 * stdtr(freedom, -np.sqrt(max(ratio.max(), 0))))
