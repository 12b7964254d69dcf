"""Hashes that never change. Runs saved years apart are paired through them, which rules out polars' own."""

import numpy as np
import polars as pl

from evalreport.common.arrays import Floats, Hashes, Ints

_BLOCK = 1 << 15  # keeps the temporaries in cache
_GOLDEN = 0x9E3779B97F4A7C15


def hash_integers(values: Ints | range) -> Hashes:
    """The SplitMix64 output function of each value."""
    hashes = np.empty(len(values), np.uint64)
    _hash_into(hashes, values)
    return hashes


def low_bytes_of_hashes(values: Ints | range) -> Ints:
    low_bytes = np.empty(len(values), np.uint8)
    _hash_into(low_bytes, values)
    return low_bytes


def _hash_into(hashes: Ints, values: Ints | range) -> None:
    space, spare = np.empty((2, min(len(values), _BLOCK)), np.uint64)
    steps = np.arange(len(space), dtype=np.uint64)
    if isinstance(values, range):
        steps *= np.uint64(values.step * _GOLDEN % 2**64)
    for start in range(0, len(values), _BLOCK):
        some = values[start : start + _BLOCK]
        block, shifted = space[: len(some)], spare[: len(some)]
        if isinstance(some, range):
            np.add(steps[: len(some)], np.uint64((some.start + 1) * _GOLDEN % 2**64), out=block)
        else:
            np.add(some, np.uint64(1), out=block, dtype=np.uint64, casting="unsafe")
            block *= np.uint64(_GOLDEN)
        block ^= np.right_shift(block, np.uint64(30), out=shifted)
        block *= np.uint64(0xBF58476D1CE4E5B9)
        block ^= np.right_shift(block, np.uint64(27), out=shifted)
        block *= np.uint64(0x94D049BB133111EB)
        block ^= np.right_shift(block, np.uint64(31), out=shifted)
        hashes[start : start + _BLOCK] = block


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
    if lengths.min() == lengths.max():  # as UUIDs are
        return np.asarray(np.einsum("ij,j->i", joined.reshape(len(text), -1), hash_integers(range(int(lengths[0])))))
    starts = np.cumsum(lengths) - lengths
    places = np.arange(len(joined)) - np.repeat(starts, lengths)
    return np.add.reduceat(hash_integers(range(int(lengths.max())))[places] * joined, starts)


def uniform(hashes: Hashes) -> Floats:
    """Turn hashes into numbers strictly between 0 and 1."""
    # 52 bits as the fraction of a float from 1 to 2, which is quicker than converting them and gives the same.
    bits = hashes >> np.uint64(12)
    bits |= np.float64(1).view(np.uint64)
    numbers: Floats = bits.view(np.float64)
    numbers -= 1 - 2.0**-53
    return numbers
