"""Labelled spans, and how the predicted ones pair up with the true ones."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from evalreport.common.arrays import Bools, Ints
from evalreport.kinds.matching.greedy import match_greedily
from evalreport.kinds.matching.items import RIGHT, Items, as_lists, ranges
from evalreport.statistics.sums import Units

WRONG_BOUNDARY, WRONG_TYPE, MISSED, SPURIOUS = range(1, 5)


@dataclass(frozen=True, eq=False)
class Spans(Items):
    """Within a unit they are sorted by their start."""

    start: Ints
    """A token's or a character's place in its unit."""
    end: Ints
    """The place after the last."""
    well_formed: Bools
    """Whether its tags keep strictly to their scheme."""

    def as_lists(self, classes: tuple[str, ...]) -> pl.Series:
        label = pl.Series(classes, dtype=pl.String).gather(self.label)
        return as_lists(pl.DataFrame({"start": self.start, "end": self.end, "label": label}).to_struct(), self.counts)


@dataclass(frozen=True)
class Annotated:
    """The truth of some sentences."""

    spans: Spans
    text: pl.Series | None
    tokens: Ints
    """How many tags each sentence has, which is 0 for offsets."""

    @property
    def has_class(self) -> Bools:
        return self.spans.has_class


class Pairing(NamedTuple):
    truth: Spans
    predicted: Spans
    true_outcome: Ints
    predicted_outcome: Ints

    def mistakes(self) -> Ints:
        """For each unit. A true span and the predicted one that it is paired with make one mistake."""
        wrong = self.truth.only(self.true_outcome != RIGHT).counts
        return wrong + self.predicted.only(self.predicted_outcome == SPURIOUS).counts


def pairing_of(units: Units, strict: bool = False) -> Pairing:
    def pair() -> Pairing:
        sides = units.truth.spans, units.prediction
        return paired(*(spans.only(spans.well_formed) if strict else spans for spans in sides))

    return units.once(("spans", strict), pair)


def paired(truth: Spans, predicted: Spans) -> Pairing:
    """One to one: equal spans first, then those of one class that overlap, and then any that overlap."""
    true, guessed = _overlapping(truth, predicted)
    same_place = (truth.start[true] == predicted.start[guessed]) & (truth.end[true] == predicted.end[guessed])
    same_class = truth.label[true] == predicted.label[guessed]
    outcome = np.where(same_class, np.where(same_place, RIGHT, WRONG_BOUNDARY), WRONG_TYPE)
    unit = truth.unit[true]
    order = np.argsort((unit * MISSED + outcome) * 2 + ~same_place, kind="stable")
    kept = order[match_greedily(unit[order], true[order], guessed[order], np.ones(len(order), np.uint64)) > 0]
    ours, theirs = np.full(len(truth.label), MISSED), np.full(len(predicted.label), SPURIOUS)
    ours[true[kept]] = theirs[guessed[kept]] = outcome[kept]
    return Pairing(truth, predicted, ours, theirs)


def _overlapping(truth: Spans, predicted: Spans) -> tuple[Ints, Ints]:
    """With the units laid end to end, a binary search finds each span's neighbours, however long a document is."""
    length = max(truth.end.max(initial=0), predicted.end.max(initial=0))
    ours, theirs = truth.unit * length, predicted.unit * length
    first = np.maximum.accumulate(ours + truth.end).searchsorted(theirs + predicted.start, "right")
    lengths = (ours + truth.start).searchsorted(theirs + predicted.end) - first
    true, guessed = ranges(first, lengths), np.arange(len(lengths)).repeat(lengths)
    reaches = truth.end[true] > predicted.start[guessed]  # a short span inside a long one may not
    return true[reaches], guessed[reaches]
