"""A summary of a dataset's ids, from which a later run can tell whether it has new ones."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from evalreport.core.batch import Batch
from evalreport.core.task import Model, Record, Task
from evalreport.statistics.base import Statistic

_MOST_CELLS = 2048


class IdSketch(Record):
    """How many ids' hashes lie in each of the lowest cells of their range.

    A cell holds one or two ids on average, whichever they are, so the counts cannot confirm that an id was there.
    """

    shift: int
    """A hash without this many low bits is its cell."""
    counts: tuple[int, ...]
    hashes: tuple[int, ...] = Field(default=(), exclude=True)
    """Those that were counted. They are never saved."""

    @staticmethod
    def of(hashes: tuple[int, ...], task: Task) -> "IdSketch":
        shift, cells = _cells(task)
        return IdSketch(shift=shift, counts=tuple(_counts(hashes, shift, cells)), hashes=hashes)

    def has_more_than(self, earlier: "IdSketch") -> bool:
        """Whether it surely has an id that the earlier one lacks."""
        counts = _counts(self.hashes, earlier.shift, len(earlier.counts))
        return any(now > then for now, then in zip(counts, earlier.counts, strict=True))


@dataclass(frozen=True)
class LowestIds(Statistic[tuple[int, ...]]):
    """The hashes that `IdSketch` counts."""

    uses_truth = False

    def tally(self, batch: Batch, model: Model, survey: None) -> tuple[int, ...]:
        shift, cells = _cells(batch.task)
        return tuple(batch.row_hash[batch.row_hash <= np.uint64((cells << shift) - 1)].tolist())


def _cells(task: Task) -> tuple[int, int]:
    bits = max(task.rows.bit_length() - 1, 0)
    return 64 - bits, min(2**bits, _MOST_CELLS)


def _counts(hashes: tuple[int, ...], shift: int, cells: int) -> list[int]:
    inside = [cell for one in hashes if (cell := one >> shift) < cells]
    return list(np.bincount(np.array(inside, np.int64), minlength=cells).tolist())
