"""How far two distributions are apart, and whether chance explains it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import compress, islice

import numpy as np

from evalreport.common.arrays import Bools, Floats
from evalreport.core.batch import BUCKETS
from evalreport.statistics.distributions.binning import MISSING, UNSEEN
from evalreport.statistics.distributions.histograms import Distribution

LEAST_UNITS = 20
_MOST_CATEGORIES = 20
_LEAST_EXPECTED = 5
_NUMBERS_AT_ONCE, _FEWEST_AT_ONCE = 1 << 20, 16  # with groups and a thousand categories, a distribution takes 2 MB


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


class _Side:
    """Distributions along the first axis, over some sets of their bins."""

    def __init__(self, weight: Floats, rows: Floats) -> None:
        """`weight` is distributions by buckets by sets, and its first set holds all the bins."""
        whole, rows = weight[..., :1], rows.sum(1, keepdims=True)
        total = whole.sum(1)
        self.rows, self.shares = rows, (weight[..., 1:].sum(1) / total).clip(0, 1)
        self.units = rows if weight.shape[1] == 1 else total**2 / np.square(whole).sum(1)
        """The effective number of independent rows or groups, as far as the buckets show it."""
        self.design_effect = np.ones(self.shares.shape)
        """How many times weights and groups enlarge the variance of each share."""
        if weight.shape[1] > 1:
            squares = np.square(weight[..., 1:] - whole * self.shares[:, None]).sum(1)
            variance = squares / total**2 * self.units / (self.units - 1).clip(1)
            independent = self.shares * (1 - self.shares) / rows
            self.design_effect = np.where(independent > 1e-15 / rows, variance / independent, 1).clip(1)


def shift_between(reference: Distribution, current: Distribution) -> Shift | None:
    """`shifts_from` for a single distribution."""
    return next(shifts_from(reference, [current]))


def shifts_from(reference: Distribution, others: Iterable[Distribution]) -> Iterator[Shift | None]:
    """For each of the others, which must have the reference's bins. None when a side has no weight."""
    others, at_once = iter(others), max(_FEWEST_AT_ONCE, _NUMBERS_AT_ONCE // (BUCKETS * reference.bins.size))
    while some := list(islice(others, at_once)):
        with np.errstate(all="ignore"):
            found = list(_shifts(reference, some))
        yield from found


def _shifts(reference: Distribution, others: Sequence[Distribution]) -> Iterator[Shift | None]:
    """Each bin is tested against the rest, and for numbers also all that lies below each edge.

    The lowest p counts, times the number of tests. One chi-squared test would raise false alarms on rare categories
    and in small periods.
    """
    from scipy.special import stdtr

    bins, rows = reference.bins, np.array([one.rows for one in others], float)
    labels, weights = _merged(reference, rows, np.array([one.weight for one in others]))
    tested = used = np.asarray(weights[0].any(1) | weights[1].any(1))
    size = used.shape[1]
    sets = [np.ones((size, 1)), np.eye(size)]
    if bins.edges is not None:
        sets.append(np.triu(np.ones((size, size)))[:, :UNSEEN])
        place = used[:, :UNSEEN].cumsum(1)
        tested = np.hstack([used, used[:, :UNSEEN] & (place > 1) & (place <= place[:, -1:] - 2)])
    before, after = map(_Side, (one @ np.hstack(sets) for one in weights), (reference.rows[None] * 1.0, rows))
    # A side that has no row in a bin cannot show how its rows would clump there.
    effect = np.maximum(before.design_effect, after.design_effect)
    n, m = before.rows / effect, after.rows / effect
    # How the rare values divide into old and new ones is only estimated.
    n[:, size + UNSEEN - (not bins.edges) : size + MISSING] /= bins.new_variance
    units = np.minimum(before.units, after.units)
    estimated = [side.units for side, weight in zip((before, after), weights, strict=True) if weight.shape[1] > 1]
    freedom, tests = reduce(np.minimum, estimated or [units + 1e6])[:, 0] - 1, tested.sum(1)
    largest = (_likelihood_ratio(before.shares, n, after.shares, m) * tested).max(1)
    p = np.minimum(1, np.where(tests == 2, 1, tests) * 2 * stdtr(freedom, -np.sqrt(largest.clip(0))))
    psi = _psi(before.shares[:, :size], n[:, :size], after.shares[:, :size], m[:, :size], used)
    weighs = np.isfinite(before.shares + after.shares).all(1)
    for at, kept in enumerate(used):
        shares = before.shares[at, :size][kept], after.shares[at, :size][kept]
        judged = float(p[at]) if units[at, 0] >= LEAST_UNITS else None
        yield Shift(tuple(compress(labels[at], kept)), *shares, float(psi[at]), judged) if weighs[at] else None


def _merged(reference: Distribution, rows: Floats, weight: Floats) -> tuple[list[list[str]], list[Floats]]:
    """For each of the others, the labels and both sides' weights, with the rare categories in one bin."""
    bins = reference.bins
    # Good and Turing: new values turn up by chance as often as the reference has values that occur once.
    lone = (np.array(bins.lone_rows or 0) / reference.rows[:UNSEEN].clip(1)).clip(0, 1)
    if bins.edges is not None:
        before = reference.weight * np.append(1 - lone, [1, 1])
        before[:, UNSEEN] += reference.weight[:, :UNSEEN] @ lone
        labels = [*bins.labels, "(new)" if bins.known else "(not a number)", "(missing)"]
        return [labels] * len(rows), [np.broadcast_to(before, (len(rows), *before.shape)), weight]
    # Chosen by both sides' rows, or the reference's luckiest categories would always seem to shrink. Each must be so
    # common that the reference could hardly have lacked it.
    rows = reference.rows + rows
    units = _Side(reference.weight.sum(1)[None, :, None], reference.rows[None] * 1.0).units
    named = np.sort(np.argsort(-rows[:, :UNSEEN], kind="stable")[:, :_MOST_CATEGORIES])
    is_common = np.take_along_axis(rows, named, 1) >= _LEAST_EXPECTED * rows.sum(1, keepdims=True) / units
    size = named.shape[1] + 3
    places = np.tile([*[size + UNSEEN - 1] * len(bins.labels), size + UNSEEN, size + MISSING], (len(rows), 1))
    np.put_along_axis(places, named, np.where(is_common, np.arange(size - 3), size + UNSEEN - 1), 1)
    merging = np.eye(size)[places]
    lone = merging[:, :UNSEEN, UNSEEN - 1] * lone
    for_reference = merging.copy()
    for_reference[:, :UNSEEN, UNSEEN - 1] -= lone
    for_reference[:, :UNSEEN, UNSEEN] += lone
    names = [[*(bins.labels[place] for place in own), "(other)", "(new)", "(missing)"] for own in named.tolist()]
    return names, [reference.weight @ for_reference, weight @ merging]


def _psi(before: Floats, n: Floats, after: Floats, m: Floats, used: Bools) -> Floats:
    """An empty bin counts as half a row, but never as more than the other side has."""
    old = np.where(before > 0, before, np.minimum(0.5 / n, after))
    new = np.where(after > 0, after, np.minimum(0.5 / m, before))
    by_chance = (1 - (before + after) / 2) * (1 / n + 1 / m)
    ratio = np.divide(new, old, out=np.ones(old.shape), where=used)
    return np.asarray((((new - old) * np.log(ratio) - by_chance) * used).sum(1).clip(0))


def _likelihood_ratio(before: Floats, n: Floats, after: Floats, m: Floats) -> Floats:
    """The statistic of the test of two shares, with Yates's correction. Far in the tail it stays close to Fisher's."""
    from scipy.special import rel_entr

    pooled = (before * n + after * m) / (n + m)
    excess = (after - pooled) * m
    excess = np.sign(excess) * (np.abs(excess) - 0.5).clip(0)
    expected = np.array([pooled * m, (1 - pooled) * m, pooled * n, (1 - pooled) * n]).clip(0)
    observed = (expected + np.array([excess, -excess, -excess, excess])).clip(0)
    return np.asarray(2 * np.where(expected > 0, rel_entr(observed, expected), 0).sum(0))
