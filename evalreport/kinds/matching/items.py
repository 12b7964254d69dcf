"""Any number of labelled items for each unit, held in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from evalreport.common.arrays import Bools, Floats, Ints
from evalreport.common.threads import cached_property

RIGHT, NOT_COUNTED = 0, -1
"""An item's outcome is one of these, or else the number of its mistake's cause, from 1."""


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """The numbers of several ranges, one range after another."""
    return np.asarray(np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths))


def places_in_runs(groups: Ints) -> Ints:
    """For each of some sorted group numbers, how many equal ones come before it."""
    places = np.arange(len(groups))
    return places - np.maximum.accumulate(places * (groups != np.roll(groups, 1)))


def as_lists(items: pl.Series, counts: Ints) -> pl.Series:
    """A list for each unit, from the items of one unit after another."""
    units = pl.DataFrame({"unit": np.repeat(np.arange(len(counts)), counts), "item": items})
    lists = units.with_columns(pl.col("unit").set_sorted()).group_by("unit", maintain_order=True).agg("item")["item"]
    filled = counts > 0
    places = np.where(filled, filled.cumsum() - 1, filled.sum())
    return lists.append(pl.Series([[]], dtype=lists.dtype)).gather(places)


@dataclass(frozen=True, eq=False)
class Items:
    """The items of one unit after another. Every array but `counts` has an entry for each item."""

    classes: int
    counts: Ints
    """How many items each unit has."""
    label: Ints
    """Indices into `Task.classes`."""

    @cached_property
    def unit(self) -> Ints:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @cached_property
    def has_class(self) -> Bools:
        """Units by classes, from which the engine knows the rare classes."""
        marks = np.zeros((len(self.counts), self.classes), bool, order="F")
        marks[self.unit, self.label] = True
        return marks

    def only(self, chosen: Bools | Ints) -> Self:
        """All the units, with some of their items. The chosen items must stay in the order of their units."""
        return self._with(np.bincount(self.unit[chosen], minlength=len(self.counts)), chosen)

    def take(self, index: Ints | slice) -> Self:
        counts = self.counts[index]
        return self._with(counts, ranges((np.cumsum(self.counts) - self.counts)[index], counts))

    def concatenate(self, parts: Sequence[Self]) -> Self:
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in self.__match_args__[1:]
        }
        return replace(self, **joined)

    def digest(self) -> Floats:
        """For each unit, a number that changes when its items do."""
        arrays = (getattr(self, name) for name in self.__match_args__[2:])
        mixed = 1 + sum(np.sqrt(place) * array for place, array in enumerate(arrays, 2))
        return np.bincount(self.unit, np.square(mixed), len(self.counts)).astype(float)

    def _with(self, counts: Ints, chosen: Bools | Ints) -> Self:
        return replace(self, counts=counts, **{name: getattr(self, name)[chosen] for name in self.__match_args__[2:]})
