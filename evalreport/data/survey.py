"""The second pass over the rows: which are complete, and what do those hold? Surveys of chunks add up."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from evalreport.arrays import Bools
from evalreport.data.census import Counts
from evalreport.data.chunk import Chunk, Column, Place
from evalreport.data.fingerprint import checksum, checksum_of_factor
from evalreport.data.labels import counted
from evalreport.data.parts import rows_of_part
from evalreport.data.scores import SUM_TOLERANCE, row_sums
from evalreport.data.slices import Cell, Slicer
from evalreport.errors import RefusedError


@dataclass(frozen=True, eq=False)
class Needs:
    """What a row must have to be used, and what else to look at."""

    labels: Mapping[Column, frozenset[str | None]] = field(default_factory=dict)
    """With the labels that mean missing."""
    numbers: tuple[Column, ...] = ()
    keys: tuple[Column, ...] = ()
    weight: Column | None = None
    part: tuple[Column, str] | None = None
    """Only the rows of this part count."""
    slicers: tuple[Slicer, ...] = ()
    sums: Mapping[str, tuple[Column, ...]] = field(default_factory=dict)
    """By model, the scores that should add up to 1."""
    optional_numbers: tuple[Column, ...] = ()
    optional_labels: tuple[Column, ...] = ()
    also: tuple[Column, ...] = ()
    """Read for a saved model, and left as they are."""

    def columns(self) -> list[Column]:
        sliced = [axis.column for slicer in self.slicers for axis in slicer.axes]
        optional = [*self.optional_numbers, *self.optional_labels, *(self.part[:1] if self.part else ())]
        return [*self.labels, *self.numbers, *self.keys, *sliced, *optional, *self.also]

    def select(self, chunk: Chunk) -> "Selection":
        return chunk.once(self, lambda: self._select(chunk))

    def _select(self, chunk: Chunk) -> "Selection":
        if self.part:
            chunk = chunk.take(np.flatnonzero(rows_of_part(chunk, *self.part)))
        lacking, gaps = np.False_, {}
        for column, rows in self._gaps(chunk):
            gaps[column] = Gap(int(rows.sum()), chunk.place(column, int(rows.argmax())))
            lacking = lacking | rows
        kept = chunk.take(np.flatnonzero(~lacking)) if gaps else chunk
        return Selection(kept, len(chunk) - len(kept), gaps)

    def _gaps(self, chunk: Chunk) -> Iterator[tuple[Column, Bools]]:
        for column, missing in self.labels.items():
            if not missing.isdisjoint(chunk.labels(column).counts):
                yield column, chunk.labels(column).among(missing)
        for column in self.numbers:
            if np.isnan(chunk.extent(column)[0]):
                yield column, np.isnan(chunk.numbers(column))
        for column in self.keys:
            if chunk.keys(column).has_nulls():
                yield column, chunk.keys(column).is_null().to_numpy()


@dataclass(frozen=True)
class Gap:
    rows: int
    first: Place


@dataclass(frozen=True)
class Selection:
    chunk: Chunk
    dropped: int
    gaps: Mapping[Column, Gap]


@dataclass
class Survey:
    sizes: list[int] = field(default_factory=list)
    """The complete rows of each chunk."""
    dropped: int = 0
    gaps: dict[Column, Gap] = field(default_factory=dict)
    labels: dict[Column, Counts] = field(default_factory=dict)
    extents: dict[Column, tuple[float, float]] = field(default_factory=dict)
    cells: dict[int, set[Cell]] = field(default_factory=dict)
    """For each slicer."""
    unbalanced: Counter[str] = field(default_factory=Counter)
    """By model, the rows whose scores do not add up to 1."""
    checksums: Counter[int] = field(default_factory=Counter)

    @property
    def rows(self) -> int:
        return sum(self.sizes)

    def add(self, later: "Survey") -> None:
        self.sizes += later.sizes
        self.dropped += later.dropped
        for column, gap in later.gaps.items():
            before = self.gaps.get(column, Gap(0, gap.first))
            self.gaps[column] = Gap(before.rows + gap.rows, before.first)
        for column, counts in later.labels.items():
            self.labels.setdefault(column, Counter()).update(counts)
        for column, (low, high) in later.extents.items():
            lowest, highest = self.extents.get(column, (low, high))
            self.extents[column] = (min(low, lowest), max(high, highest))
        for place, cells in later.cells.items():
            self.cells.setdefault(place, set()).update(cells)
        self.unbalanced.update(later.unbalanced)
        self.checksums.update(later.checksums)

    def lacks(self) -> str:
        return ", ".join(
            f"{gap.rows:,} without '{column.called}'" for column, gap in list(self.gaps.items())[:5]
        )


def survey_chunk(needs: Needs, whole: Chunk) -> Survey:
    selection = needs.select(whole)
    chunk = selection.chunk
    for column in (*needs.numbers, *needs.optional_numbers):
        _check_numbers(chunk, column, column == needs.weight)
    cells = [slicer.factor(chunk) for slicer in needs.slicers]
    labels = {column: chunk.labels(column) for column in (*needs.labels, *needs.optional_labels)}
    words = [*map(chunk.numbers, (*needs.numbers, *needs.optional_numbers)), *map(chunk.hashes, needs.keys)]
    checksums = [checksum(values, chunk.position) for values in words]
    checksums += [checksum_of_factor(factor, chunk.position) for factor in [*labels.values(), *cells]]
    return Survey(
        sizes=[len(chunk)],
        dropped=selection.dropped,
        gaps=dict(selection.gaps),
        labels={column: labels[column].counts for column in needs.labels},
        extents={column: chunk.extent(column) for column in needs.numbers},
        cells={place: set(factor.counts) for place, factor in enumerate(cells)},
        unbalanced=Counter({model: _unbalanced(chunk, columns) for model, columns in needs.sums.items()}),
        checksums=Counter(dict(enumerate(checksums))),
    )


def _unbalanced(chunk: Chunk, columns: tuple[Column, ...]) -> int:
    total = row_sums(chunk, columns)
    slack = SUM_TOLERANCE + 1e-12  # 0.333 three times is just within
    return int(np.count_nonzero(total > 1 + slack) + np.count_nonzero(total < 1 - slack))


def _check_numbers(chunk: Chunk, column: Column, is_weight: bool) -> None:
    low, high = chunk.extent(column)
    if (low >= 0 if is_weight else low > -np.inf) and high < np.inf:
        return
    values = chunk.numbers(column)
    wrong = np.isinf(values) | ((values < 0) & is_weight)
    if wrong.any():
        row = int(wrong.argmax())
        fault = "infinite" if np.isinf(values[row]) else "a negative weight"
        raise RefusedError(
            f"{chunk.locate(column, row)}: {values[row]:g} in column '{column.name}' is {fault} "
            f"({counted(int(wrong.sum()))} like it so far). Correct it, or leave the row out with `filter`."
        )
