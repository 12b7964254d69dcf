"""How well some labels or scores follow a target."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from evalreport.common.arrays import Floats, Ints
from evalreport.data.spelling import is_integer, natural_order
from evalreport.guessing.fields import Field, key_of

CLEAR = 0.3
"""A skill that a column seldom has by chance."""
_MOST_MATCHED = 200


def kappa(truth: Ints, given: Ints) -> float:
    """Both are places among the target's classes, or negative for none."""
    truth, given = truth[truth >= 0], given[truth >= 0]
    if not len(truth):
        return 0
    chance = float((np.bincount(truth) / len(truth)).take(given[(given >= 0) & (given <= truth.max())]).sum())
    chance /= len(truth)
    return float(((truth == given).mean() - chance) / (1 - chance)) if chance < 1 else 0


def lead(target: Field, scores: Floats) -> float:
    """From -1, when the first of two classes always scores higher, to 1, when the second does."""
    known = (target.codes >= 0) & ~np.isnan(scores)
    is_second, ranks = target.codes[known] == 1, pl.Series(scores[known]).rank().to_numpy()
    if is_second.all() or not is_second.any():
        return 0
    return float(2 * (ranks[is_second].mean() - ranks[~is_second].mean()) / len(ranks))


def noise(target: Field) -> float:
    """A skill that chance alone seldom exceeds in this many rows."""
    rows = np.bincount(target.codes[target.codes >= 0], minlength=1)
    return float(1.5 / np.sqrt(max(rows.sum() - rows.max(), 1)))


def places_by_name(target: Field, labels: Sequence[str]) -> Ints:
    """Each label's place among the target's classes, or -1."""
    places = {key_of(label): place for place, label in enumerate(target.classes)}
    return np.array([places.get(key_of(label), -1) for label in labels], np.int64)


def translated(codes: Ints, places: Ints) -> Ints:
    return np.append(places, -1)[codes]


def places_by_behaviour(target: Field, labels: Sequence[str], codes: Ints) -> tuple[Ints, bool]:
    """For labels that are not the target's: each one's class, and whether that is just the usual order."""
    size = len(target.classes)
    order: Ints = np.argsort(sorted(range(len(labels)), key=lambda at: natural_order(labels[at])))
    numbers = [label.rstrip("0123456789") != label and label[len(label.rstrip("0123456789")) :] for label in labels]
    if all(numbers) and len(set(numbers)) == len(labels):  # as in LABEL_0, or plain codes
        same = places_by_name(target, [str(int(number)) for number in numbers])
        from_zero = np.array([int(number) for number in numbers])
        order = same if (same >= 0).sum() == min(size, len(labels)) else order if len(labels) >= size else from_zero
    elif all(map(is_integer, target.classes)):  # names for the target's codes come in the codes' order
        order = np.arange(len(labels))
    usual = np.where(order < size, order, -1)
    if max(size, len(labels)) > _MOST_MATCHED:
        return usual, True
    from scipy.optimize import linear_sum_assignment

    known = (target.codes >= 0) & (codes >= 0)
    table = np.bincount(codes[known] * size + target.codes[known], minlength=len(labels) * size)
    best = np.full(len(labels), -1)
    own, true = linear_sum_assignment(table.reshape(len(labels), size), maximize=True)
    best[own] = true
    gain = kappa(target.codes, translated(codes, best)) - kappa(target.codes, translated(codes, usual))
    return (best, False) if gain > CLEAR else (usual, True)
