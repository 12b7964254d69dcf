"""The second pass over the rows: which are complete, and what do those hold? Scans of chunks add up."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from evalreport.common.arrays import Hashes
from evalreport.common.cache import digest
from evalreport.common.errors import RefusedError
from evalreport.common.threads import in_threads
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.chunks.fingerprint import checksum, checksum_of_cells, checksum_of_factor
from evalreport.data.columns.slices import Cell
from evalreport.data.labels.counts import Counts
from evalreport.data.rows.needs import Gap, RowRequirements

_KEPT_IDS = 1 << 16


@dataclass(frozen=True)
class Repeats:
    """Counts the rows whose id an earlier row has, in memory that does not grow with a stream."""

    rows: int = 0
    lowest: Hashes = field(default_factory=lambda: np.zeros(0, np.uint64))
    """The lowest distinct hashes. They are a random sample of the ids, in which repeats across chunks show."""
    is_exact: bool = True

    @staticmethod
    def of(hashes: Hashes) -> "Repeats":
        ordered = np.sort(hashes)
        distinct = np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
        return Repeats(len(hashes) - len(distinct), distinct[:_KEPT_IDS].copy())

    def __add__(self, later: "Repeats") -> "Repeats":
        if not len(self.lowest):
            return later
        both = Repeats.of(np.concatenate([self.lowest, later.lowest]))
        is_exact = self.is_exact and max(len(self.lowest), len(later.lowest)) < _KEPT_IDS
        return Repeats(self.rows + later.rows + both.rows, both.lowest, is_exact)


@dataclass
class Scan:
    sizes: list[int] = field(default_factory=list)
    """The complete rows of each chunk."""
    dropped: int = 0
    pending: int = 0
    """The complete rows that wait for their truth."""
    gaps: dict[Column, Gap] = field(default_factory=dict)
    repeats: Repeats = field(default_factory=Repeats)
    labels: dict[Column, Counts] = field(default_factory=dict)
    extents: dict[Column, tuple[float, float]] = field(default_factory=dict)
    cells: dict[int, Counter[Cell]] = field(default_factory=dict)
    """For each slicer, the rows in each cell."""
    checksums: Counter[int] = field(default_factory=Counter)

    @property
    def rows(self) -> int:
        return sum(self.sizes)

    @property
    def fingerprint(self) -> str:
        sums = [total % (1 << 64) for _, total in sorted(self.checksums.items())]
        labels = ["\n".join(sorted(filter(None, counts))) for counts in self.labels.values()]
        return digest([self.rows, sums, labels])[:16]

    def add(self, later: "Scan") -> None:
        self.sizes += later.sizes
        self.dropped += later.dropped
        self.pending += later.pending
        self.repeats += later.repeats
        for column, gap in later.gaps.items():
            before = self.gaps.get(column, Gap(0, gap.first))
            self.gaps[column] = Gap(before.rows + gap.rows, before.first)
        for column, counts in later.labels.items():
            self.labels.setdefault(column, Counter()).update(counts)
        for column, (low, high) in later.extents.items():
            lowest, highest = self.extents.get(column, (low, high))
            self.extents[column] = (min(low, lowest), max(high, highest))
        for place, cells in later.cells.items():
            self.cells.setdefault(place, Counter()).update(cells)
        self.checksums.update(later.checksums)

    def lacks(self) -> str:
        lacking = dict.fromkeys(f"{gap.rows:,} without '{column.called}'" for column, gap in self.gaps.items())
        return ", ".join(list(lacking)[:5])


def scan_chunk(needs: RowRequirements, whole: Chunk) -> Scan:
    selection = needs.select(whole)
    chunk = selection.chunk
    labelled = needs.labelled_rows(chunk)

    def having(column: Column) -> Chunk:
        return labelled if column in needs.awaited else chunk

    numbers = (*needs.numbers, *needs.optional_numbers)
    checksums = list(in_threads(lambda one: _checked_sum(having(one), needs, one), numbers, len(chunk)))
    checksums += [checksum(chunk.hashes(column), chunk.position) for column in needs.keys]
    cells = [slicer.factor(chunk) for slicer in needs.slicers]
    checksums += [checksum_of_factor(factor, chunk.position) for factor in cells]
    labels = {column: having(column).labels(column) for column in (*needs.labels, *needs.categories)}
    checksums += [checksum_of_factor(factor, having(column).position) for column, factor in labels.items()]
    summed = {*numbers, *labels}
    others = [column for column in dict.fromkeys([*needs.unparsed, *needs.sets]) if column not in summed]
    checksums += [checksum_of_cells(chunk.cells(column), chunk.position) for column in others]
    return Scan(
        sizes=[len(chunk)],
        dropped=selection.dropped,
        pending=len(chunk) - len(labelled),
        gaps=dict(selection.gaps),
        repeats=Repeats.of(chunk.hashes(needs.id)) if needs.id and not needs.group else Repeats(),
        labels={column: labels[column].counts for column in needs.labels},
        extents={column: having(column).extent(column) for column in needs.numbers},
        cells={place: factor.counts for place, factor in enumerate(cells)},
        checksums=Counter(dict(enumerate(checksums))),
    )


def _checked_sum(chunk: Chunk, needs: RowRequirements, column: Column) -> int:
    if column not in needs.may_be_infinite or column in needs.optional_numbers or column == needs.weight:
        _check_numbers(chunk, column, column == needs.weight)
    return chunk.inspection(column).checksum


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
            f"{chunk.locate(column, row)}: {values[row]:g} in column '{column.name}' is {fault}. "
            "Correct it, or leave such rows out with `filter`."
        )
