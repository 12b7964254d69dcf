"""Sorts of many numbers."""

import functools
import timeit
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.common.arrays import Floats, Ints
from evalreport.common.hashing import hash_integers
from evalreport.common.threads import in_threads, spare_cores

Numbers = TypeVar("Numbers", bound=NDArray[Any])

_FEW = 50_000
_MANY = 2_000_000
_TRIAL_SIZE = 1 << 14


def ascending(values: Numbers) -> Numbers:
    """Sorts in place. A few million are first split at the middle, so that two cores can share the work."""
    if len(values) > _FEW and _numpy_is_slow():
        values[:] = pl.Series(values).sort().to_numpy()
    elif len(values) > _MANY and spare_cores():
        values.partition(middle := len(values) // 2)
        list(in_threads(np.ndarray.sort, [values[:middle], values[middle:]], len(values)))
    else:
        values.sort()
    return values


def distinct(ordered: Numbers) -> Numbers:
    """`np.unique` for values that are sorted already."""
    return cast(Numbers, np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]]))


def ascending_order(values: Floats) -> Ints:
    """A stable argsort. A plain sort is five times quicker, so each value's last bits give way to its place."""
    if len(values) < _TRIAL_SIZE:
        return np.argsort(values, kind="stable")
    places = (1 << len(values).bit_length()) - 1
    keys = np.add(values, 0, dtype=float).view(np.int64)  # without negative zero
    keys ^= (keys >> 63) & np.iinfo(np.int64).max  # negative floats run the other way
    keys &= ~places
    keys |= np.arange(len(values))
    order = np.bitwise_and(ascending(keys), places, out=keys)
    nearly = values.take(order)
    # Only values that differ in the lost bits alone can be out of order, and a merge sort mends few faults quickly.
    return order if (nearly[1:] >= nearly[:-1]).all() else order.take(np.argsort(nearly, kind="stable"))


@functools.cache
def _numpy_is_slow() -> bool:
    """numpy's sort is usually the quicker, but some processors run its vector instructions slowly or lack them.

    A trial of a few milliseconds settles it, on one thread so that a busy machine cannot sway it. The result of a sort
    is the same either way.
    """
    trial = hash_integers(range(_TRIAL_SIZE))
    sorts = (lambda: np.sort(trial), lambda: pl.Series(trial).sort(multithreaded=False))
    with_numpy, with_polars = (min(timeit.repeat(sort, number=1, repeat=5)) for sort in sorts)
    return with_numpy > 1.5 * with_polars  # numpy sorts in place, so it wins a close race
