"""What a task needs of a row, and the rows of a chunk that have it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from evalreport.common.arrays import Bools, Ints
from evalreport.common.threads import in_threads
from evalreport.data.chunks.chunk import UNMATCHED, Chunk, Column, Place
from evalreport.data.columns.slices import Slicer, Window
from evalreport.data.columns.split_column import rows_of_part
from evalreport.data.features import Features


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
class RowRequirements:
    labels: Mapping[Column, frozenset[str | None]] = field(default_factory=dict)
    """The columns in which a row needs a label, each with the labels that mean missing."""
    any_of: Mapping[Column, frozenset[str | None]] = field(default_factory=dict)
    """Columns of which a row needs only one, with the labels that mean missing."""
    numbers: tuple[Column, ...] = ()
    id: Column | None = None
    group: Column | None = None
    weight: Column | None = None
    """It must also be listed in `numbers`."""
    part: tuple[Column, str] | None = None
    """Only the rows of this part count."""
    window: Window | None = None
    """Only the rows of these periods count."""
    awaited: tuple[Column, ...] = ()
    """The columns of the truth, when a row that lacks it stays as an unlabelled one."""
    slicers: tuple[Slicer, ...] = ()
    optional_numbers: tuple[Column, ...] = ()
    may_be_infinite: tuple[Column, ...] = ()
    categories: tuple[Column, ...] = ()
    sets: tuple[Column, ...] = ()
    """Columns whose cells may be empty. Only a row that a joined file lacks is without them."""
    filled: tuple[Column, ...] = ()
    """Those of `sets` in which an empty cell is a missing value."""
    unparsed: tuple[Column, ...] = ()
    """Columns that later stages read. The scan only adds them to the fingerprint."""

    @property
    def keys(self) -> list[Column]:
        return list(filter(None, [self.id, self.group]))

    def columns(self) -> list[Column]:
        sliced = [axis.column for slicer in self.slicers for axis in slicer.axes]
        optional = [*self.optional_numbers, *self.categories, *self.sets, *self.unparsed]
        return [*self.labels, *self.numbers, *self.keys, *sliced, *optional, *(self.part or ())[:1]]

    def with_numbers(self, columns: Iterable[Column], required: bool = True) -> "RowRequirements":
        if required:
            return replace(self, numbers=tuple(dict.fromkeys([*self.numbers, *columns])))
        return replace(self, optional_numbers=tuple(dict.fromkeys([*self.optional_numbers, *columns])))

    def with_features(self, features: Features, required: bool) -> "RowRequirements":
        """Missing text is a category of its own, so only numbers can be required."""
        needs = self.with_numbers(features.numeric, required)
        return replace(needs, categories=tuple(features.text), unparsed=(*self.unparsed, *features.vectors))

    def select(self, chunk: Chunk) -> CompleteRows:
        # A chunk that remembered itself would be a cycle, and outlive its turn in a stream.
        return chunk.once(self, lambda: self._fewer(chunk)) or CompleteRows(chunk, 0, {})

    def labelled(self, chunk: Chunk) -> Bools:
        """Which of some selected rows have the truth that is awaited."""

        def find() -> Bools:
            waiting = np.zeros(len(chunk), bool)
            for _, rows in self._gaps(chunk, awaited=True):
                waiting |= rows
            for column in self.awaited:  # an empty cell may be a truth, but a row that the file lacks is none
                if column.source and (pick := chunk.picks[column.source]) is not None:
                    waiting |= pick == UNMATCHED
            return ~waiting

        return chunk.once((self, "labelled"), find)

    def labelled_rows(self, chunk: Chunk) -> Chunk:
        if not self.awaited or (labelled := self.labelled(chunk)).all():
            return chunk
        return chunk.once((self, "labelled rows"), lambda: chunk.take(np.flatnonzero(labelled)))

    def _fewer(self, whole: Chunk) -> CompleteRows | None:
        chunk = whole.take(np.flatnonzero(rows_of_part(whole, *self.part))) if self.part else whole
        chunk = self.window.rows(chunk) if self.window else chunk
        lacking, gaps = np.zeros(len(chunk), bool), {}
        for column, rows in self._gaps(chunk, awaited=False):
            gaps[column] = Gap(int(rows.sum()), chunk.place(column, int(rows.argmax())))
            lacking |= rows
        if not gaps:
            return None if chunk is whole else CompleteRows(chunk, 0, {})
        kept: Ints = np.flatnonzero(~lacking)
        return CompleteRows(chunk.take(kept), len(chunk) - len(kept), gaps)

    def _gaps(self, chunk: Chunk, awaited: bool) -> Iterator[tuple[Column, Bools]]:
        for column, missing in self.labels.items():
            if (column in self.awaited) == awaited and chunk.labels(column).has_any(missing):
                yield column, chunk.labels(column).among(missing)
        if self.any_of and not awaited:
            unknown = np.all([chunk.labels(column).among(missing) for column, missing in self.any_of.items()], axis=0)
            yield from [(next(iter(self.any_of)), unknown)] if unknown.any() else ()
        numbers = [column for column in self.numbers if (column in self.awaited) == awaited]
        for column, (low, _) in zip(numbers, in_threads(chunk.extent, numbers, len(chunk)), strict=True):
            if np.isnan(low):
                yield column, np.isnan(chunk.numbers(column))
        for column in self.sets:
            if column in self.filled:
                if (column in self.awaited) == awaited and chunk.cells(column).has_nulls():
                    yield column, chunk.cells(column).is_null().to_numpy()
                continue
            if awaited and column in self.awaited and not column.source:
                yield column, chunk.cells(column).is_null().to_numpy()
            pick = None if awaited or column in self.awaited else chunk.picks[column.source]
            if pick is not None and (pick == UNMATCHED).any():
                yield column, pick == UNMATCHED
        for column in () if awaited else self.keys:
            if chunk.short_keys(column).has_nulls():
                yield column, chunk.short_keys(column).is_null().to_numpy()
