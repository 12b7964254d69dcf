"""Greedy one-to-one matching, in all the units at once."""

import numpy as np
from numpy.typing import NDArray

from evalreport.common.arrays import Bools, Ints
from evalreport.kinds.matching.items import places_in_runs

Lanes = NDArray[np.uint64]
"""Each bit stands for a matching of its own, such as that at one IoU threshold."""


def match_greedily(group: Ints, true: Ints, predicted: Ints, allowed: Lanes, reusable: Bools | None = None) -> Lanes:
    """The lanes in which each candidate pair is matched: those that allow it, and in which both its items are free.

    The pairs are sorted by group and then by preference, and no item is in two groups. A pair that is `reusable`
    leaves its true item free. Each step takes the next pair of every group.
    """
    matched = np.zeros_like(allowed)
    if not len(group):
        return matched
    true_taken, predicted_taken = np.zeros(true.max() + 1, np.uint64), np.zeros(predicted.max() + 1, np.uint64)
    step = places_in_runs(group)
    for pairs in np.split(np.argsort(step, kind="stable"), np.bincount(step).cumsum()[:-1]):
        ours, theirs = true[pairs], predicted[pairs]
        matched[pairs] = won = allowed[pairs] & ~(true_taken[ours] | predicted_taken[theirs])
        predicted_taken[theirs] |= won
        true_taken[ours] |= won if reusable is None else won * ~reusable[pairs]
    return matched
