"""Finds the segments whose rows have the highest losses. It only proposes: other rows decide what is real."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import polars as pl

from evalreport import Floats
from evalreport.analyses.weak_slices.conditions import Binned, Condition, Mask, Range, round_edges

MOST_SEGMENTS = 5
MOST_PAIRED_COLUMNS = 24
_FINE_STEPS = 100
_KEPT_SHARE_OF_LOSSES = 0.99
# A score is a squared z. Each choice that the search makes is charged a penalty, as in Schwarz's criterion.
_PRICE_OF_AN_EDGE = 4.0

Segment = tuple[Condition, ...]


def inside(segment: Segment, columns: pl.DataFrame) -> Mask:
    return np.asarray(np.logical_and.reduce([one.holds(columns.get_column(one.column)) for one in segment]))


@dataclass(frozen=True)
class _Scorer:
    sums: Floats
    """For each row: whether it is still searched, its weight, its weighted excess loss, and their squares."""
    least_rows: int

    @staticmethod
    def of(losses: Floats, weight: Floats, searched: Mask, least_rows: int) -> "_Scorer | None":
        weight = np.where(searched & np.isfinite(losses), weight, 0)
        if not weight.any():
            return None
        losses = np.where(weight > 0, losses, 0)
        excess = weight * (losses - weight @ losses / weight.sum())
        return _Scorer(np.array([searched, weight, excess, weight**2, excess**2]), least_rows)

    def score(self, sums: Floats) -> Floats:
        """For sums over candidate segments, how clearly each is worse than the other rows."""
        rows, weight, excess, squared_weight, squared_excess = sums
        all_rows, all_weight, _, all_squared_weight, all_squared_excess = self.sums.sum(1)
        usual = squared_weight * all_squared_excess / all_squared_weight
        # Half its own spread keeps a few wild rows from making a segment.
        variance = np.maximum(usual, (usual + squared_excess) / 2) * (1 - weight / all_weight)
        z = np.where(variance > 0, excess / np.sqrt(variance), 0)
        fits = (rows >= self.least_rows) & (all_rows - rows >= self.least_rows)
        return np.where(fits, z * np.abs(z), -np.inf)

    def by_code(self, codes: np.ndarray, size: int) -> Floats:
        return np.array([np.bincount(codes, one, size) for one in self.sums])


def search(
    columns: pl.DataFrame, binned: Sequence[Binned], losses: Floats, weight: Floats, depth: int, least_rows: int
) -> Iterator[Segment]:
    """The worst segment, then the worst among the rows outside it, and so on. So none repeats an earlier one."""
    searched, losses = np.ones(len(columns), bool), _capped(losses)
    for found in range(MOST_SEGMENTS):
        if not binned or (scorer := _Scorer.of(losses, weight, searched, least_rows)) is None:
            return
        score, parts = _best(scorer, binned, depth)
        if not np.isfinite(score) or (found and score <= 0):
            return
        segment = tuple(condition for _, condition in parts)
        for place, (column, _) in enumerate(parts):
            segment = _refined(segment, place, column, columns, scorer)
        yield segment
        searched = searched & ~inside(segment, columns)


def _capped(losses: Floats) -> Floats:
    above_least = losses[losses > np.nanmin(losses, initial=np.inf)]
    return np.minimum(losses, np.quantile(above_least, _KEPT_SHARE_OF_LOSSES)) if len(above_least) else losses


def _edges(condition: Condition) -> int:
    ranged = isinstance(condition, Range) and condition.only is None
    return 1 + (ranged and math.isfinite(condition.high - condition.low))  # type: ignore[union-attr]


def _best(scorer: _Scorer, binned: Sequence[Binned], depth: int) -> tuple[float, list[tuple[Binned, Condition]]]:
    price_of_a_column = 2 * math.log(len(binned))
    prices = [price_of_a_column + _PRICE_OF_AN_EDGE * np.array([*map(_edges, one.conditions)]) for one in binned]
    candidates = []
    for one, price in zip(binned, prices, strict=True):
        scores = scorer.score(scorer.by_code(one.codes, one.members.shape[1]) @ one.members.T) - price
        candidates.append((float(scores.max()), [(one, one.conditions[scores.argmax()])]))
    promising = sorted(np.argsort([-score for score, _ in candidates], kind="stable")[:MOST_PAIRED_COLUMNS])
    for at_first, at_second in combinations(promising, 2) if depth > 1 else ():
        first, second = binned[at_first], binned[at_second]
        shape = first.members.shape[1], second.members.shape[1]
        cells = scorer.by_code(first.codes * shape[1] + second.codes, math.prod(shape)).reshape(-1, *shape)
        scores = scorer.score(first.members @ cells @ second.members.T) - prices[at_first][:, None] - prices[at_second]
        row, column = divmod(int(scores.argmax()), scores.shape[1])
        candidates.append((float(scores.max()), [(first, first.conditions[row]), (second, second.conditions[column])]))
    return max(candidates, key=lambda candidate: round(candidate[0], 6))


def _refined(segment: Segment, place: int, column: Binned, columns: pl.DataFrame, scorer: _Scorer) -> Segment:
    """Moves one condition's edges to the best of many, since a real edge is seldom at a decile."""
    condition, values = segment[place], column.values
    if values is None or not isinstance(condition, Range):
        return segment
    others = segment[:place] + segment[place + 1 :]
    rows = ~np.isnan(values) & (inside(others, columns) if others else True)
    fine = round_edges(np.sort(values[np.isfinite(values)]), np.arange(1, _FINE_STEPS) / _FINE_STEPS, condition.dates)
    bounds = np.unique([-np.inf, condition.low, *fine, condition.high, np.inf])
    codes = np.where(rows, np.searchsorted(bounds[1:-1], values, "right") + 1, len(bounds))
    below = scorer.by_code(codes, len(bounds) + 1)[:, :-1].cumsum(1)
    scores = scorer.score(below[:, None, :] - below[:, :, None])
    # Among edges that fit about equally well, a short number reads best.
    digits = np.array([len(f"{abs(bound):.15g}".replace(".", "").strip("0")) for bound in bounds]) * (
        not condition.dates
    )
    prices = np.where(np.isfinite(bounds), _PRICE_OF_AN_EDGE + digits, 0)
    scores -= prices[:, None] + prices
    scores[0, -1] = -np.inf
    low, high = divmod(int(scores.round(6).argmax()), len(bounds))
    return (
        *segment[:place],
        replace(condition, low=float(bounds[low]), high=float(bounds[high])),
        *segment[place + 1 :],
    )
