"""Judgments and ranked lists as a batch holds them, and each query's value of the metrics.

Where scores are equal, every formula gives the mean over all the orders of the tied items.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from evalreport.common.arrays import Bools, Floats, Ints
from evalreport.common.threads import cached_property

KIND_NAME = "retrieval"
SHOWN = 10
"""How many items of a list the page shows."""
JUDGMENTS = pl.List(pl.Struct({"item": pl.String, "grade": pl.Float64}))
ENTRIES = pl.List(pl.Struct({"item": pl.String, "grade": pl.Float64, "above": pl.UInt32, "tied": pl.UInt32}))
"""Of each list, best first, only the items that matter: the first few, the judged ones and the last.

`above` counts the items with a better score, and `tied` those with the same, itself included. An unjudged item has no
grade.
"""
_ALL = 2**40


@dataclass(frozen=True)
class ByQuery:
    """For each query, a list of `JUDGMENTS` or of `ENTRIES`. The arrays run along all their items."""

    cells: pl.Series

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def items(self) -> pl.DataFrame:
        return self.cells.explode(empty_as_null=False, keep_nulls=False).struct.unnest()

    @cached_property
    def counts(self) -> Ints:
        return self.cells.list.len().fill_null(0).to_numpy().astype(np.int64)

    @cached_property
    def query(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.counts)

    @cached_property
    def grade(self) -> Floats:
        return self.items["grade"].to_numpy()

    def sum(self, values: Floats | Bools) -> Floats:
        return np.asarray(np.bincount(self.query, values, len(self)), float)

    def before(self, marked: Bools) -> Ints:
        """For each item, how many of those before it in its list are marked."""
        earlier = np.concatenate([[0], np.cumsum(marked)])
        return np.asarray(earlier[:-1] - earlier[np.cumsum(self.counts) - self.counts][self.query])


class Judgments(ByQuery):
    def relevant(self, least: float) -> Floats:
        return self.sum(self.grade >= least)

    def ideal_dcg(self, k: int | None, exponential: bool) -> Floats:
        """The judgments come with the highest grade first."""
        place = self.before(np.ones(len(self.query), bool))
        return self.sum(_gains(self.grade, exponential) / np.log2(place + 2) * (place < (k or _ALL)))


class Lists(ByQuery):
    @cached_property
    def above(self) -> Ints:
        return self.items["above"].to_numpy().astype(np.int64)

    @cached_property
    def tied(self) -> Ints:
        return self.items["tied"].to_numpy().astype(np.int64)

    @cached_property
    def length(self) -> Ints:
        length = np.zeros(len(self), np.int64)
        length[self.counts > 0] = (self.above + self.tied)[np.cumsum(self.counts)[self.counts > 0] - 1]
        return length

    def within(self, k: int | Ints | None) -> Ints:
        """For each item, how many of the ranks that it may take are in the top k."""
        return np.asarray(np.clip((_ALL if k is None else k) - self.above, 0, self.tied))

    def found(self, marked: Bools, k: int | Ints | None) -> Floats:
        """How many marked items each top k holds."""
        return self.sum(marked * self.within(k) / self.tied)

    def dcg(self, k: int | None, exponential: bool) -> Floats:
        discounts = self._over_ranks(1 / np.log2(self._ranks + 1), k)
        return self.sum(_gains(self.grade, exponential) * discounts / self.tied)

    def sum_of_precisions(self, least: float, k: int | None) -> Floats:
        """The precision at each relevant item of the top k, added up."""
        relevant = self.grade >= least
        earlier, among = self._around(relevant)
        harmonic = self._over_ranks(1 / self._ranks, k)
        # Each tied rank that an item gives up goes to another relevant item with this chance.
        chance = (among - 1) / np.maximum(self.tied - 1, 1)
        total = (earlier + 1) * harmonic + chance * (self.within(k) - (self.above + 1) * harmonic)
        return self.sum(relevant * total / self.tied)

    def first_hit(self, least: float, k: int | None) -> tuple[Floats, Floats]:
        """Whether the top k holds a relevant item, and the reciprocal rank of the first."""
        relevant = self.grade >= least
        first = np.flatnonzero(relevant & (self.before(relevant) == 0) & (self.within(k) > 0))
        hit, reciprocal = np.zeros((2, len(self)))
        hit[self.query[first]], reciprocal[self.query[first]] = 1, 1 / (self.above[first] + 1)
        if len(first := first[self.tied[first] > 1]):
            ties = np.column_stack([self.above, self.tied, self._around(relevant)[1], self.within(k)])[first]
            distinct, which = np.unique(ties, axis=0, return_inverse=True)
            means = np.array([_first_of_tied(*one) for one in distinct.tolist()])
            hit[self.query[first]], reciprocal[self.query[first]] = means[which.ravel()].T
        return hit, reciprocal

    def preferences(self, least: float, relevant: Floats, irrelevant: Floats) -> Floats:
        """The numerator of bpref, from how many judgments of each sort a query has. A negative grade is neither."""
        earlier, among = self._around((self.grade >= 0) & (self.grade < least))
        most = relevant[self.query]
        # From none to all of the tied irrelevant items come first, each number as often.
        room = np.clip(most - earlier, 0, among)
        ahead = np.minimum(earlier, most) + room * (among - (room - 1) / 2) / (among + 1)
        return self.sum((self.grade >= least) * (1 - ahead / np.maximum(np.minimum(most, irrelevant[self.query]), 1)))

    @cached_property
    def _ranks(self) -> Ints:
        return np.arange(1, self.length.max(initial=0) + 1)

    def _over_ranks(self, by_rank: Floats, k: int | None) -> Floats:
        """For each item, the sum over the ranks in the top k that it may take."""
        running = np.concatenate([[0], np.cumsum(by_rank)])
        within = self.within(k)
        return np.where(within == 1, by_rank[self.above], running[self.above + within] - running[self.above])

    @cached_property
    def _tie(self) -> tuple[Ints, Ints]:
        """Each item's set of equal scores, and the first item of each set."""
        starts = (np.diff(self.above, prepend=-1) != 0) | (np.diff(self.query, prepend=-1) != 0)
        return np.cumsum(starts) - 1, np.flatnonzero(starts)

    def _around(self, marked: Bools) -> tuple[Ints, Ints]:
        """For each item, how many marked ones have a better score, and how many have the same."""
        tie, firsts = self._tie
        return self.before(marked)[firsts][tie], np.bincount(tie, marked).astype(np.int64)[tie]


def _gains(grade: Floats, exponential: bool) -> Floats:
    gain = np.fmax(grade, 0)
    return np.asarray(np.exp2(gain) - 1 if exponential else gain)


def _first_of_tied(above: int, tied: int, relevant: int, within: int) -> tuple[float, float]:
    step = np.arange(min(within, tied - relevant + 1))
    still_none = np.cumprod(1 - relevant / (tied - step))
    return 1 - still_none[-1], float(-np.diff(still_none, prepend=1) @ (1 / (above + 1 + step)))
