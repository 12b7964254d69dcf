"""What a task needs of a row, and the rows of a chunk that have it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from evalreport.arrays import Bools, Ints
from evalreport.data.chunks.chunk import Chunk, Column, Place
from evalreport.data.columns.slices import Slicer
from evalreport.data.columns.split_column import rows_of_part
from evalreport.data.features import Features
from evalreport.threads import in_threads


@dataclass(frozen=True)
class Gap:
    """The missing values of one column."""

    rows: int
    first: Place


@dataclass(frozen=True)
class CompleteRows:
    chunk: Chunk
    dropped: int
    gaps: Mapping[Column, Gap]


@dataclass(frozen=True, eq=False)
class Needs:
    labels: Mapping[Column, frozenset[str | None]] = field(default_factory=dict)
    """With the labels that mean missing."""
    numbers: tuple[Column, ...] = ()
    id: Column | None = None
    group: Column | None = None
    weight: Column | None = None
    """One of `numbers`."""
    part: tuple[Column, str] | None = None
    """Only the rows of this part count."""
    slicers: tuple[Slicer, ...] = ()
    sums: Mapping[str, tuple[Column, ...]] = field(default_factory=dict)
    """By model, the scores that should add up to 1."""
    optional_numbers: tuple[Column, ...] = ()
    categories: tuple[Column, ...] = ()
    unparsed: tuple[Column, ...] = ()
    """Read for later, and scanned only for the fingerprint."""

    @property
    def keys(self) -> list[Column]:
        return list(filter(None, [self.id, self.group]))

    def columns(self) -> list[Column]:
        sliced = [axis.column for slicer in self.slicers for axis in slicer.axes]
        optional = [*self.optional_numbers, *self.categories, *self.unparsed]
        return [*self.labels, *self.numbers, *self.keys, *sliced, *optional, *(self.part or ())[:1]]

    def with_numbers(self, columns: Iterable[Column], required: bool = True) -> "Needs":
        if required:
            return replace(self, numbers=tuple(dict.fromkeys([*self.numbers, *columns])))
        return replace(self, optional_numbers=tuple(dict.fromkeys([*self.optional_numbers, *columns])))

    def with_features(self, features: Features, required: bool) -> "Needs":
        """Missing text is a category of its own, so only numbers can be required."""
        needs = self.with_numbers(features.numeric, required)
        return replace(needs, categories=tuple(features.text), unparsed=(*self.unparsed, *features.vectors))

    def select(self, chunk: Chunk) -> CompleteRows:
        # A chunk that remembered itself would be a cycle, and outlive its turn in a stream.
        return chunk.once(self, lambda: self._fewer(chunk)) or CompleteRows(chunk, 0, {})

    def _fewer(self, chunk: Chunk) -> CompleteRows | None:
        if self.part:
            chunk = chunk.take(np.flatnonzero(rows_of_part(chunk, *self.part)))
        lacking, gaps = np.zeros(len(chunk), bool), {}
        for column, rows in self._gaps(chunk):
            gaps[column] = Gap(int(rows.sum()), chunk.place(column, int(rows.argmax())))
            lacking |= rows
        if not gaps:
            return CompleteRows(chunk, 0, {}) if self.part else None
        kept: Ints = np.flatnonzero(~lacking)
        return CompleteRows(chunk.take(kept), len(chunk) - len(kept), gaps)

    def _gaps(self, chunk: Chunk) -> Iterator[tuple[Column, Bools]]:
        for column, missing in self.labels.items():
            if not missing.isdisjoint(chunk.labels(column).counts):
                yield column, chunk.labels(column).among(missing)
        for column, (low, _) in zip(self.numbers, in_threads(chunk.extent, self.numbers, len(chunk)), strict=True):
            if np.isnan(low):
                yield column, np.isnan(chunk.numbers(column))
        for column in self.keys:
            if chunk.keys(column).has_nulls():
                yield column, chunk.keys(column).is_null().to_numpy()
