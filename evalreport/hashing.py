"""Hashes that never change. Runs saved years apart are paired through them, which rules out polars' own."""

import numpy as np
import polars as pl

from evalreport.arrays import Floats, Hashes, Ints

_BLOCK = 1 << 15  # keeps the temporaries in cache


def hash_integers(values: Ints | range) -> Hashes:
    """The SplitMix64 output function of each value."""
    if isinstance(values, range):
        hashes = np.arange(values.start, values.stop, values.step, dtype=np.uint64)
    else:
        hashes = values.astype(np.uint64)
    for start in range(0, len(hashes), _BLOCK):
        block = hashes[start : start + _BLOCK]
        block += np.uint64(1)
        block *= np.uint64(0x9E3779B97F4A7C15)
        block ^= block >> np.uint64(30)
        block *= np.uint64(0xBF58476D1CE4E5B9)
        block ^= block >> np.uint64(27)
        block *= np.uint64(0x94D049BB133111EB)
        block ^= block >> np.uint64(31)
    return hashes


def hash_column(column: pl.Series) -> Hashes:
    """Hash a column without nulls. The integer 12 and the text '12' agree, so the file format is no matter."""
    if column.dtype.is_integer() and column.dtype not in (pl.UInt64, pl.Int128):
        return hash_integers(column.to_numpy())
    text = column.cast(pl.String)
    integers = text.cast(pl.Int64, strict=False)
    is_text = integers.cast(pl.String).ne_missing(text)
    numbers = integers.fill_null(0).to_numpy().astype(np.uint64)
    if is_text.any():
        rest = text.filter(is_text)
        blocks = (rest.slice(start, _BLOCK) for start in range(0, len(rest), _BLOCK))
        numbers[is_text.to_numpy()] = np.concatenate([_sum_of_bytes(block) for block in blocks])
    return hash_integers(numbers)


def _sum_of_bytes(text: pl.Series) -> Hashes:
    """Each string's bytes and a closing one, each times a random multiplier for its place, summed."""
    lengths = text.str.len_bytes().to_numpy().astype(np.int64) + 1
    joined = np.frombuffer(f"{text.str.join('|').item()}|".encode(), dtype=np.uint8)
    starts = np.cumsum(lengths) - lengths
    places = np.arange(len(joined)) - np.repeat(starts, lengths)
    return np.add.reduceat(hash_integers(range(int(lengths.max())))[places] * joined, starts)


def uniform(hashes: Hashes) -> Floats:
    """Turn hashes into numbers strictly between 0 and 1."""
    return ((hashes >> np.uint64(12)) + 0.5) / 2.0**52
