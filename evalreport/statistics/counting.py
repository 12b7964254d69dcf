"""Weighted counts of rows by their codes."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from evalreport.common.arrays import Floats, Ints

BLOCK = 1 << 16  # rows whose temporaries stay in cache
_TABLE_SIZE = 1 << 14
_FEW_CELLS = 12


def count(codes: Sequence[Ints], shape: tuple[int, ...], weight: Floats | None) -> Floats:
    """A dense table of the weight at each combination of codes."""
    size, rows = math.prod(shape), len(codes[0])
    if size == 1:
        return np.full(shape, rows if weight is None else weight.sum(), float)
    weight = None if weight is None else np.asarray(weight, float)
    totals, is_few = np.zeros(size), weight is None and size <= _FEW_CELLS
    step = BLOCK * (8 if is_few else 1)
    for block in (slice(start, start + step) for start in range(0, rows, step)):
        cells = _flatten([code[block] for code in codes], shape)
        if is_few:  # a comparison handles dozens of narrow codes at a time
            totals += [np.count_nonzero(cells == cell) for cell in range(size)]
        else:  # quicker than bincount, which first goes through the codes to check them
            np.add.at(totals, cells.astype(np.intp, copy=False), 1.0 if weight is None else weight[block])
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
        if math.prod(shape) <= _dense_limit(len(codes[0])):
            return cls.of_table(count(codes, shape, weight))
        cells = _flatten(codes, shape).astype(np.int64, copy=False)
        if weight is None:
            distinct, rows = np.unique(cells, return_counts=True)
            return cls(shape, distinct, rows.astype(float))
        distinct, index = np.unique(cells[weight > 0], return_inverse=True)
        return cls(shape, distinct, np.bincount(index, weight[weight > 0]).astype(float))

    @classmethod
    def of_table(cls, table: Floats) -> "SparseCounts":
        cells = (table != 0).ravel().nonzero()[0]
        return cls(table.shape, cells, table.take(cells))

    @staticmethod
    def stacked(tables: Sequence["SparseCounts"]) -> "SparseCounts":
        """Tables of one shape, along a new first axis."""
        shape = tables[0].shape
        cells = np.concatenate([table.cells + place * math.prod(shape) for place, table in enumerate(tables)])
        return SparseCounts((len(tables), *shape), cells, np.concatenate([table.weight for table in tables]))

    def _regrouped(self, shape: tuple[int, ...], cells: Ints, weight: Floats) -> "SparseCounts":
        if (size := math.prod(shape)) <= _dense_limit(len(cells)):
            return self.of_table(np.bincount(cells, weight, size).astype(float, copy=False).reshape(shape))
        return replace(self.of([cells], (size,), weight), shape=shape)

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


def _dense_limit(rows: int) -> int:
    """Up to this size, filling a table is quicker than sorting the rows."""
    return max(4096, 4 * rows)


def sum_by(values: Floats, codes: Ints, size: int) -> Floats:
    """Sum the last axis into `size` groups, keeping any axis before it."""
    rows = values.reshape(math.prod(values.shape[:-1]), -1)
    cells = (np.arange(len(rows))[:, None] * size + codes).ravel()
    return np.bincount(cells, rows.ravel(), len(rows) * size).astype(float).reshape(*values.shape[:-1], size)


def cells_of(values: Floats, cuts: Floats) -> Ints:
    """How many of the ascending cuts each value reaches.

    A binary search mispredicts most of its branches, so a table settles the values that are not close to a cut.
    """
    if len(cuts) <= _FEW_CELLS and 1024 < len(values) <= 2 * BLOCK:  # in cache, a comparison with each is quicker yet
        return np.asarray(len(cuts) - (values < cuts[:, None]).view(np.uint8).sum(0, np.uint8), np.int16)
    if len(values) <= _TABLE_SIZE or not len(cuts) or not (slotters := list(_slotters(cuts, values.dtype))):
        return cuts.searchsorted(values, "right")
    sample, tables = values[:: len(values) // 500], [(slot, _table(slot(cuts))) for slot in slotters]
    slot, table = min(tables, key=lambda way: np.count_nonzero(way[1].take(way[0](sample), mode="clip") < 0))
    cells = np.empty(len(values), dtype=table.dtype)
    for start in range(0, len(values), BLOCK):
        block = values[start : start + BLOCK]
        found = table.take(slot(block), out=cells[start : start + BLOCK], mode="clip")
        close = np.flatnonzero(found < 0)
        found[close] = cuts.searchsorted(block[close], "right")
    return cells


def _slotters(cuts: Floats, dtype: np.dtype[Any]) -> Iterator[Callable[[Floats], Ints]]:
    """Rising functions onto the table's slots, with one to spare at each end: evenly spaced, or by magnitude."""
    with np.errstate(all="ignore"):
        step = np.ptp(cuts) / _TABLE_SIZE
        low, high, scale = cuts[0] - 2 * step, cuts[-1] + 2 * step, 1 / step
        is_sound = np.isfinite([high - low, scale]).all()

    def evenly(numbers: Floats) -> Ints:
        slots = numbers.clip(low, high, dtype=float)
        slots -= low
        slots *= scale
        return np.asarray(slots.astype(np.intp))

    if is_sound:
        yield evenly
    if dtype == cuts.dtype == np.float64 and cuts[-1] > 0:
        first, last = cuts[cuts > 0][[0, -1]].view(np.int64).tolist()  # positive floats rise as their bits do
        shift = ((last - first) // _TABLE_SIZE).bit_length()
        before = max(first - (1 << shift), 0)

        def by_magnitude(numbers: Floats) -> Ints:
            slots: Ints = numbers.view(np.int64).clip(before, last + (1 << shift))
            slots -= before
            slots >>= shift
            return slots

        yield by_magnitude


def _table(slots: Ints) -> Ints:
    """For each slot, the cuts below it, or -1 if it has one. The last entry stands for all beyond."""
    lengths = np.diff(slots, prepend=0, append=slots[-1] + 2)
    narrowest: type[np.integer] = np.int16 if len(lengths) < 1 << 15 else np.int32
    table: Ints = np.arange(len(lengths), dtype=narrowest).repeat(lengths)
    table[slots] = -1
    return table
