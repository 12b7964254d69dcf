"""Weighted counts of rows by their codes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evalreport.arrays import Floats, Ints

BLOCK = 1 << 16  # rows whose temporaries stay in cache
_TABLE_SIZE = 1 << 14


def count(codes: Sequence[Ints], shape: tuple[int, ...], weight: Floats | None) -> Floats:
    """A dense table of the weight at each combination of codes."""
    size = math.prod(shape)
    totals = np.zeros(size)
    step = max(BLOCK, 4 * size)
    for start in range(0, len(codes[0]), step):
        rows = slice(start, start + step)
        cells = _flatten([code[rows] for code in codes], shape)
        totals += np.bincount(cells, None if weight is None else weight[rows], size)
    return totals.reshape(shape)


def _flatten(codes: Sequence[Ints], shape: tuple[int, ...]) -> Ints:
    cells = codes[0].astype(np.int64)
    for code, size in zip(codes[1:], shape[1:], strict=True):
        if size > 1:
            cells *= size
            cells += code
    return cells


@dataclass(frozen=True)
class SparseCounts:
    """A table too large to hold densely: only the cells with weight, in order."""

    shape: tuple[int, ...]
    cells: Ints
    weight: Floats

    @classmethod
    def of(cls, codes: Sequence[Ints], shape: tuple[int, ...], weight: Floats | None) -> "SparseCounts":
        if math.prod(shape) <= max(4096, 4 * len(codes[0])):
            dense = count(codes, shape, weight).ravel()
            return cls(shape, np.flatnonzero(dense), dense[dense != 0])
        return cls._summed(shape, _flatten(codes, shape), weight)

    @classmethod
    def _summed(cls, shape: tuple[int, ...], cells: Ints, weight: Floats | None) -> "SparseCounts":
        if weight is None:
            distinct, rows = np.unique(cells, return_counts=True)
            return cls(shape, distinct, rows.astype(float))
        distinct, index = np.unique(cells[weight > 0], return_inverse=True)
        return cls(shape, distinct, np.bincount(index, weight[weight > 0]).astype(float))

    def __add__(self, other: "SparseCounts") -> "SparseCounts":
        cells, weight = np.concatenate([self.cells, other.cells]), np.concatenate([self.weight, other.weight])
        return self._summed(self.shape, cells, weight)

    @property
    def codes(self) -> tuple[Ints, ...]:
        return np.unravel_index(self.cells, self.shape)

    def without_last_axis(self) -> "SparseCounts":
        return self._summed(self.shape[:-1], self.cells // self.shape[-1], self.weight)


def sum_by(values: Floats, codes: Ints, size: int) -> Floats:
    """Sum the last axis into `size` groups, keeping any axis before it."""
    rows = values.reshape(math.prod(values.shape[:-1]), -1)
    cells = (np.arange(len(rows))[:, None] * size + codes).ravel()
    return np.bincount(cells, rows.ravel(), len(rows) * size).astype(float).reshape(*values.shape[:-1], size)


def cells_of(values: Floats, cuts: Floats) -> Ints:
    """How many of the ascending cuts each value reaches.

    A binary search mispredicts most of its branches, so a table settles the values that are not close to a cut.
    """
    with np.errstate(all="ignore"):
        scale = _TABLE_SIZE / np.ptp(cuts) if len(values) > _TABLE_SIZE else np.inf
    if not 0 < scale < np.inf:
        return cuts.searchsorted(values, "right")

    def entry(numbers: Floats) -> Ints:
        return np.asarray(((numbers.clip(cuts[0], cuts[-1]) - cuts[0]) * scale).astype(np.intp))

    table = entry(cuts).searchsorted(np.arange(_TABLE_SIZE + 1)).astype(np.int16)
    table[entry(cuts)] = -1
    cells = np.empty(len(values), dtype=np.int16)
    for start in range(0, len(values), BLOCK):
        block = values[start : start + BLOCK]
        found = table.take(entry(block), out=cells[start : start + BLOCK], mode="clip")
        close = np.flatnonzero(found < 0)
        found[close] = cuts.searchsorted(block[close], "right")
    return cells
