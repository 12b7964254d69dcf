"""Weighted counts of rows by their codes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from evalreport.arrays import Floats, Ints

BLOCK = 1 << 16  # rows whose temporaries stay in cache
_TABLE_SIZE = 1 << 14
_FEW_CELLS = 12


def count(codes: Sequence[Ints], shape: tuple[int, ...], weight: Floats | None) -> Floats:
    """A dense table of the weight at each combination of codes."""
    size, rows = math.prod(shape), len(codes[0])
    if size == 1:
        return np.full(shape, rows if weight is None else weight.sum(), float)
    step = max(BLOCK * (8 if size <= _FEW_CELLS and weight is None else 1), 4 * size)

    def count_block(start: int) -> Floats:
        cells = _flatten([code[start : start + step] for code in codes], shape)
        if weight is None and size <= _FEW_CELLS:  # a comparison handles dozens of narrow codes at a time
            return np.array([np.count_nonzero(cells == cell) for cell in range(size)], float)
        return np.bincount(cells, None if weight is None else weight[start : start + step], size).astype(float)

    totals = count_block(0)
    for start in range(step, rows, step):
        totals += count_block(start)
    return totals.reshape(shape)


def _flatten(codes: Sequence[Ints], shape: tuple[int, ...]) -> Ints:
    """Each row's cell, in the narrowest type that holds it."""
    size = math.prod(shape)
    dtype = np.uint8 if size < 1 << 8 else np.uint16 if size < 1 << 16 else np.int64
    (first, _), *others = [axis for axis in zip(codes, shape, strict=True) if axis[1] != 1] or [(codes[0], 1)]
    cells: Ints = first.astype(dtype, copy=bool(others))
    for code, length in others:
        cells *= length
        np.add(cells, code, out=cells, dtype=dtype, casting="unsafe")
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
            return cls.of_table(count(codes, shape, weight))
        cells = _flatten(codes, shape).astype(np.int64, copy=False)
        if weight is None:
            distinct, rows = np.unique(cells, return_counts=True)
            return cls(shape, distinct, rows.astype(float))
        distinct, index = np.unique(cells[weight > 0], return_inverse=True)
        return cls(shape, distinct, np.bincount(index, weight[weight > 0]).astype(float))

    @classmethod
    def of_table(cls, table: Floats) -> "SparseCounts":
        cells = np.flatnonzero(table != 0)
        return cls(table.shape, cells, table.take(cells))

    def _regrouped(self, shape: tuple[int, ...], cells: Ints, weight: Floats) -> "SparseCounts":
        return replace(self.of([cells], (math.prod(shape),), weight), shape=shape)

    def __add__(self, other: "SparseCounts") -> "SparseCounts":
        if len(self.cells) == len(other.cells) and (self.cells == other.cells).all():
            return SparseCounts(self.shape, self.cells, self.weight + other.weight)
        cells, weight = np.concatenate([self.cells, other.cells]), np.concatenate([self.weight, other.weight])
        return self._regrouped(self.shape, cells, weight)

    @property
    def codes(self) -> tuple[Ints, ...]:
        return np.unravel_index(self.cells, self.shape)

    def without_last_axis(self) -> "SparseCounts":
        return self._regrouped(self.shape[:-1], self.cells // self.shape[-1], self.weight)

    def along_first_axis(self) -> list["SparseCounts"]:
        shape, size = self.shape[1:], math.prod(self.shape[1:])
        bounds, cells = self.cells.searchsorted(np.arange(self.shape[0] + 1) * size).tolist(), self.cells % size
        return [SparseCounts(shape, cells[start:end], self.weight[start:end]) for start, end in pairwise(bounds)]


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
        scale = _TABLE_SIZE / np.ptp(cuts) if len(values) > _TABLE_SIZE and len(cuts) else np.inf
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
