"""The second pass over the rows: which are complete, and what do those hold? Scans of chunks add up."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from evalreport.common.arrays import Hashes
from evalreport.common.cache import digest
from evalreport.common.errors import RefusedError
from evalreport.common.threads import in_threads
from evalreport.data.chunks.chunk import Chunk, Column, Place
from evalreport.data.chunks.fingerprint import checksum, checksum_of_cells, checksum_of_factor
from evalreport.data.columns.slices import Cell
from evalreport.data.labels.counts import Counts
from evalreport.data.rows.requirements import RowRequirements

_KEPT_IDS = 1 << 16


@dataclass
class Scan:
    sizes: list[int]
    """The complete rows of each chunk."""
    dropped: int
    pending: int
    """The complete rows that wait for their truth."""
    gaps: Counter[Column]
    first_gaps: dict[Column, Place]
    repeats: int
    """The rows whose id an earlier row has."""
    lowest_ids: Hashes
    """The lowest distinct hashes. They are a random sample of the ids, in which repeats across chunks show."""
    labels: dict[Column, Counts]
    extents: dict[Column, tuple[float, float]]
    cells: list[Counter[Cell]]
    """For each slicer, the rows in each cell."""
    checksums: list[int]

    @property
    def rows(self) -> int:
        return sum(self.sizes)

    @property
    def saw_every_repeat(self) -> bool:
        return len(self.sizes) == 1 or len(self.lowest_ids) < _KEPT_IDS

    @property
    def fingerprint(self) -> str:
        labels = ["\n".join(sorted(filter(None, counts))) for counts in self.labels.values()]
        return digest([self.rows, [total % (1 << 64) for total in self.checksums], labels])[:16]

    def add(self, later: "Scan") -> None:
        self.sizes += later.sizes
        self.dropped += later.dropped
        self.pending += later.pending
        self.gaps.update(later.gaps)
        self.first_gaps = later.first_gaps | self.first_gaps
        across, self.lowest_ids = _repeats(np.concatenate([self.lowest_ids, later.lowest_ids]))
        self.repeats += later.repeats + across
        for column, (low, high) in self.extents.items():
            self.extents[column] = (min(later.extents[column][0], low), max(later.extents[column][1], high))
        for column, counts in self.labels.items():
            counts.update(later.labels[column])
        for cells, more in zip(self.cells, later.cells, strict=True):
            cells.update(more)
        self.checksums = [one + other for one, other in zip(self.checksums, later.checksums, strict=True)]


def scan_chunk(required: RowRequirements, whole: Chunk) -> Scan:
    eligible, chunk = required.eligible_rows(whole), required.complete_rows(whole)
    labelled = required.labelled_rows(chunk)

    def having(column: Column) -> Chunk:
        return labelled if column in required.awaited else chunk

    # Saved runs hold the fingerprint, so the order of the checksums must not change.
    numbers = (*required.numbers, *required.optional_numbers)
    checksums = list(in_threads(lambda one: _checked_sum(having(one), required, one), numbers, len(chunk)))
    checksums += [checksum(chunk.hashes(column), chunk.position) for column in required.keys]
    cells = [slicer.factor(chunk) for slicer in required.slicers]
    checksums += [checksum_of_factor(factor, chunk.position) for factor in cells]
    labels = {column: having(column).labels(column) for column in (*required.labels, *required.categories)}
    checksums += [checksum_of_factor(factor, having(column).position) for column, factor in labels.items()]
    summed = {*numbers, *labels}
    others = [column for column in dict.fromkeys([*required.unparsed, *required.cells]) if column not in summed]
    checksums += [checksum_of_cells(chunk.cells(column), chunk.position) for column in others]
    gaps = dict(required.gaps(eligible)) if len(chunk) < len(eligible) else {}
    repeats, lowest = _repeats(chunk.hashes(required.id) if required.id and not required.group else np.zeros(0, "u8"))
    return Scan(
        sizes=[len(chunk)],
        dropped=len(eligible) - len(chunk),
        pending=len(chunk) - len(labelled),
        gaps=Counter({column: int(rows.sum()) for column, rows in gaps.items()}),
        first_gaps={column: eligible.place(column, int(rows.argmax())) for column, rows in gaps.items()},
        repeats=repeats,
        lowest_ids=lowest,
        labels={column: labels[column].counts.copy() for column in required.labels},
        extents={column: having(column).extent(column) for column in required.numbers},
        cells=[factor.counts.copy() for factor in cells],
        checksums=checksums,
    )


def _repeats(hashes: Hashes) -> tuple[int, Hashes]:
    """How many are repeats, and the lowest distinct ones."""
    ordered = np.sort(hashes)
    distinct = np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
    return len(hashes) - len(distinct), distinct[:_KEPT_IDS].copy()


def _checked_sum(chunk: Chunk, required: RowRequirements, column: Column) -> int:
    """Refuses infinite numbers and negative weights."""
    (low, high), is_weight = chunk.extent(column), column == required.weight
    is_sound = (low >= 0 if is_weight else low > -np.inf) and high < np.inf
    if not is_sound and (is_weight or column not in required.may_be_infinite or column in required.optional_numbers):
        values = chunk.numbers(column)
        for row in np.flatnonzero(np.isinf(values) | ((values < 0) & is_weight))[:1].tolist():
            fault = "infinite" if np.isinf(values[row]) else "a negative weight"
            raise RefusedError(
                f"{chunk.locate(column, row)}: {values[row]:g} in column '{column.name}' is {fault}. "
                "Correct it, or leave such rows out with `filter`."
            )
    return chunk.inspection(column).checksum
