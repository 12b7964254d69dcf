"""Picks a bounded set of thresholds from a ranking. The counts at each of them are exact."""

from dataclasses import dataclass

import numpy as np

from evalreport.common.arrays import Floats, Precision
from evalreport.statistics.scores.ranked import Ranked, SortedScores
from evalreport.statistics.sorting import distinct

_MOST_DIGITS = 17


@dataclass(frozen=True)
class Cuts:
    """Ascending thresholds."""

    values: Floats
    complete: bool
    """Whether they give every outcome that any threshold can."""


def spread(ranked: Ranked, most: int) -> Cuts:
    """At most `most` of the scores, such that neither class moves far between two of them."""
    sides = [side.values for side in _with_rows(ranked)]
    if ranked.edges is None and all(np.count_nonzero(np.diff(side)) < most for side in sides):
        every = np.unique(np.concatenate([distinct(side) for side in sides]))
        if len(every) <= most:
            return Cuts(every, True)
    values = np.unique(np.concatenate([_quantiles(one, most // len(sides)) for one in _with_rows(ranked)]))
    return Cuts(on_edges(values, ranked), False)


def _with_rows(ranked: Ranked) -> list[SortedScores]:
    return [side for side in (ranked.positives, ranked.negatives) if len(side.values)]


def _quantiles(scores: SortedScores, count: int) -> Floats:
    """Evenly spaced by weight, and closer together at the top, where precision is decided by few rows."""
    size = len(scores.values)
    top = size - np.geomspace(1, size, count // 5).astype(np.int64)
    grid = scores.values[np.linspace(0, size - 1, min(size, 16 * count)).astype(np.int64)]
    wanted = np.linspace(scores.total, 0, count - len(top))
    even = np.searchsorted(-scores.at_least(grid), -wanted).clip(max=len(grid) - 1)
    return np.concatenate([grid[even], scores.values[top]])


def on_edges(values: Floats, ranked: Ranked) -> Floats:
    """Binned scores have exact counts only at the bins' edges, so move each threshold down to one."""
    if ranked.edges is None:
        return values
    return np.unique(ranked.edges[(np.searchsorted(ranked.edges, values, side="right") - 1).clip(min=0)])


def as_typed(values: Floats, precision: Precision) -> Floats:
    """The shortest decimals that are these values in that precision."""
    limit = np.finfo(precision).max
    return values.clip(-limit, limit).astype(precision).astype(str).astype(float)


def shortest_between(low: Floats, high: Floats) -> Floats:
    """For each pair, a number with few decimals that is above `low` and at most `high`."""
    found, pending = high.copy(), np.ones(len(high), bool)
    with np.errstate(over="ignore", invalid="ignore"):
        for digits in range(_MOST_DIGITS):
            for near in (np.round(low / 2 + high / 2, digits), np.round(high, digits)):
                fits = pending & (low < near) & (near <= high)
                found[fits] = near[fits]
                pending &= ~fits
    return found + 0.0  # no negative zero


def round_steps(low: float, high: float, most: int) -> Floats:
    """Multiples of a round step that reach from `low` or below to above `high`."""
    rough = (high / most - low / most) or max(abs(high), 1) / most
    rough = max(rough, abs(high) * 1e-14, abs(low) * 1e-14, 1e-290)
    power = int(np.floor(np.log10(rough)))
    step = next(size for size in (1, 2, 5, 10) if size * 10.0**power >= rough * (1 - 1e-9))
    first, last = (int(np.floor(end / (step * 10.0**power))) for end in (low, high))
    steps = np.array([float(f"{place * step}e{power}") for place in range(first - 1, last + 3)])
    return steps[np.searchsorted(steps, low, side="right") - 1 : np.searchsorted(steps, high, side="right") + 1]


def score_range(ranked: Ranked) -> tuple[float, float]:
    sides = _with_rows(ranked)
    return float(min(side.values[0] for side in sides)), float(max(side.values[-1] for side in sides))


def compact(counts: Floats) -> list[float]:
    """Counts for saving: whole numbers as such, and weights without the noise of their summing."""
    return [int(count) if count.is_integer() else float(f"{count:.10g}") for count in map(float, counts)]
