"""Checksums of columns. They notice a changed or moved value, and add up over chunks in any batching."""

import zlib
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from evalreport.common.arrays import Floats, Hashes, Ints
from evalreport.common.hashing import hash_integers
from evalreport.data.chunks.factors import Factor

_LANES = 4093  # a prime, so that no round number of rows maps a lane onto itself
_MULTIPLIERS = hash_integers(range(_LANES)) | np.uint64(1)


def checksum(values: Floats | Hashes | Ints, position: Ints | range) -> int:
    """Sum every row into the lane of its position, which runs at the speed of memory, and weigh the lanes."""
    words = values.view(f"u{values.itemsize}")
    if not isinstance(position, range):
        return int(words.astype(np.uint64, copy=False) @ _MULTIPLIERS[position % _LANES])
    whole = len(words) - len(words) % _LANES
    lanes = words[:whole].reshape(-1, _LANES).sum(axis=0, dtype=np.uint64)
    lanes[: len(words) - whole] += words[whole:]
    return int(np.roll(lanes, position.start % _LANES) @ _MULTIPLIERS)


def checksum_of_factor(factor: Factor[Any], position: Ints | range) -> int:
    hashes = [zlib.crc32(repr(value).encode()) & 0xFFFF for value in factor.values]
    return checksum(factor.lookup(np.array(hashes, np.uint16)), position)


def checksum_of_cells(cells: pl.Series, position: Ints | range) -> int:
    """The checksum of free text or nested values, which have no codes."""
    if cells.dtype.is_nested() and not _holds_numbers(cells.dtype):
        cells = cells.to_frame("cell").select(pl.struct("cell").struct.json_encode()).to_series()
    if cells.dtype.is_nested():
        lists = cells.cast(pl.List(pl.Float64))
        ends = lists.list.len().fill_null(0).cum_sum().to_list()
        values = np.ascontiguousarray(lists.explode(empty_as_null=False, keep_nulls=False).to_numpy())
        rows: Iterable[Any] = (values[start:end] for start, end in pairwise([0, *ends]))
    else:
        rows = cells.cast(pl.String).fill_null("").cast(pl.Binary)
    return checksum(np.fromiter(map(zlib.crc32, rows), np.uint32, len(cells)), position)


def _holds_numbers(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.List | pl.Array) and (dtype.inner.is_numeric() or dtype.inner == pl.Boolean)
