"""What a task requires of a row, and the rows of a chunk that have it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from evalreport.common.arrays import Bools
from evalreport.common.threads import in_threads
from evalreport.data.chunks.chunk import UNMATCHED, Chunk, Column
from evalreport.data.columns.slices import Slicer, Window, rows_of_part
from evalreport.data.features import Features


@dataclass(eq=False)
class RowRequirements:
    """The target and each model add to it before the rows are scanned."""

    id: Column | None = None
    group: Column | None = None
    weight: Column | None = None
    """It must also be listed in `numbers`."""
    part: tuple[Column, str] | None = None
    """Only the rows of this part count."""
    window: Window | None = None
    """Only the rows of these periods count."""
    awaited: frozenset[Column] = frozenset()
    """The columns of the truth, when a row that lacks it stays as an unlabelled one."""
    slicers: tuple[Slicer, ...] = ()
    labels: dict[Column, frozenset[str | None]] = field(default_factory=dict)
    """The columns in which a row needs a label, each with the labels that mean missing."""
    any_of: dict[Column, frozenset[str | None]] = field(default_factory=dict)
    """Columns of which a row needs only one, with the labels that mean missing."""
    numbers: list[Column] = field(default_factory=list)
    optional_numbers: list[Column] = field(default_factory=list)
    may_be_infinite: set[Column] = field(default_factory=set)
    categories: list[Column] = field(default_factory=list)
    cells: dict[Column, bool] = field(default_factory=dict)
    """Columns of any type, each with whether an empty cell is missing. A row that a joined file lacks always is."""
    unparsed: list[Column] = field(default_factory=list)
    """Columns that later stages read. The scan only adds them to the fingerprint."""

    @property
    def keys(self) -> list[Column]:
        return list(filter(None, [self.id, self.group]))

    def columns(self) -> list[Column]:
        sliced = [column for slicer in self.slicers for column in slicer.columns]
        optional = [*self.optional_numbers, *self.categories, *self.cells, *self.unparsed]
        return [*self.labels, *self.numbers, *self.keys, *sliced, *optional, *(self.part or ())[:1]]

    def add_numbers(self, columns: Iterable[Column | None], filled: bool = True) -> None:
        listing = self.numbers if filled else self.optional_numbers
        listing[:] = dict.fromkeys([*listing, *filter(None, columns)])

    def add_cells(self, column: Column, filled: bool = False) -> None:
        # Where labels are awaited in the dataset's own table, an empty cell is all that can stand for one.
        self.cells[column] = filled or self.cells.get(column, False) or (column in self.awaited and not column.source)

    def add_features(self, features: Features, filled: bool) -> None:
        """Missing text is a category of its own, so only numbers can be required."""
        self.add_numbers(features.numeric, filled)
        self.categories += features.text
        self.unparsed += features.vectors

    def eligible_rows(self, chunk: Chunk) -> Chunk:
        """Those of the right part and periods."""

        def inside() -> Bools:
            of_part = rows_of_part(chunk, *self.part) if self.part else np.ones(len(chunk), bool)
            return of_part & self.window.holds(chunk) if self.window else of_part

        return self._kept("eligible", chunk, inside) if self.part or self.window else chunk

    def complete_rows(self, whole: Chunk) -> Chunk:
        """The eligible rows that lack nothing, unless it is awaited."""
        chunk = self.eligible_rows(whole)
        return self._kept("complete", chunk, lambda: self._without_gaps(chunk, awaited=False))

    def labelled(self, chunk: Chunk) -> Bools:
        """Which of some complete rows have the truth that is awaited."""
        return chunk.once((self, "has truth"), lambda: self._without_gaps(chunk, awaited=True))

    def labelled_rows(self, chunk: Chunk) -> Chunk:
        return self._kept("labelled", chunk, lambda: self.labelled(chunk)) if self.awaited else chunk

    def gaps(self, chunk: Chunk, awaited: bool = False) -> Iterator[tuple[Column, Bools]]:
        """Of the columns that are awaited, or else of the others, each that has gaps, with the rows that lack it."""

        def asked(columns: Iterable[Column]) -> list[Column]:
            return [column for column in columns if (column in self.awaited) == awaited]

        for column in asked(self.labels):
            if chunk.labels(column).has_any(self.labels[column]):
                yield column, chunk.labels(column).among(self.labels[column])
        if columns := asked(self.any_of):
            unknown = np.all([chunk.labels(column).among(self.any_of[column]) for column in columns], axis=0)
            yield from [(columns[0], unknown)] if unknown.any() else ()
        numbers = asked(self.numbers)
        for column, (low, _) in zip(numbers, in_threads(chunk.extent, numbers, len(chunk)), strict=True):
            if np.isnan(low):
                yield column, np.isnan(chunk.numbers(column))
        for column in asked([*self.cells, *self.awaited]):
            if self.cells.get(column) and chunk.cells(column).has_nulls():
                yield column, chunk.cells(column).is_null().to_numpy()
            elif (pick := chunk.picks[column.source]) is not None and (pick == UNMATCHED).any():
                yield column, pick == UNMATCHED
        for column in asked(self.keys):
            if chunk.short_keys(column).has_nulls():
                yield column, chunk.short_keys(column).is_null().to_numpy()

    def _without_gaps(self, chunk: Chunk, awaited: bool) -> Bools:
        whole = np.ones(len(chunk), bool)
        for _, lacking in self.gaps(chunk, awaited):
            whole &= ~lacking
        return whole

    def _kept(self, name: str, chunk: Chunk, keep: Callable[[], Bools]) -> Chunk:
        """Some rows, which are chosen once for each chunk."""
        # A chunk that remembered itself would be a cycle, and outlive its turn in a stream.
        fewer = chunk.once((self, name), lambda: None if (kept := keep()).all() else chunk.take(np.flatnonzero(kept)))
        return chunk if fewer is None else fewer
