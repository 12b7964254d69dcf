"""The Bayesian bootstrap: a replicate is the same tally with its buckets weighted at random."""

import math
import zlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar, cast

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.common.hashing import hash_integers, uniform
from evalreport.core.batch import BUCKETS
from evalreport.statistics.counting import SparseCounts

_DENSE = 1 / 6  # with this share of its cells filled, a plain matrix product is as quick as a sparse one
_FEW_ROWS = 256  # and for this few, it is quicker than importing SciPy, unless there are many such tables
Made = TypeVar("Made")


class NoIntervalError(Exception):
    """No interval is valid here. The message says why."""


@lru_cache(maxsize=4)
def bucket_weights(seed: int, replicates: int, bytes_each: int = 8) -> Floats:
    """Exponential weights, replicates by buckets: the same for every model, slice and run."""
    counters = np.arange(replicates * BUCKETS, dtype=np.uint64) + hash_integers(np.array([seed % 2**63]))
    return -np.log(uniform(hash_integers(counters))).reshape(replicates, BUCKETS).astype(f"f{bytes_each}")


@lru_cache(maxsize=4)
def _weights_by_bucket(seed: int, replicates: int, bytes_each: int) -> Floats:
    return np.ascontiguousarray(bucket_weights(seed, replicates).T, f"f{bytes_each}")


def bucket_repeats(seed: int, replicates: int) -> Ints:
    """Poisson counts from the same random numbers, for what can only be resampled by repeating rows."""
    at_most = np.cumsum([math.exp(-1) / math.factorial(repeats) for repeats in range(16)])
    return np.searchsorted(at_most, -np.expm1(-bucket_weights(seed, replicates)))


@dataclass(frozen=True)
class Resampler:
    seed: int
    replicates: int
    pseudo_row_weight: float
    pseudo_rows: float = 0.5
    """The prior: how many pseudo-rows of each outcome a replicate holds on average."""
    is_one_of_many: bool = False
    _made: dict[Hashable, Any] = field(default_factory=dict, compare=False, repr=False, init=False)

    def once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """The metrics of one tally are given one resampler, through which they share what is drawn from it."""
        if key not in self._made:
            self._made[key] = make()
        return cast(Made, self._made[key])

    def sums(self, by_bucket: Floats) -> Floats:
        """Replace the leading bucket axis with a replicate axis."""
        weights = bucket_weights(self.seed, self.replicates, by_bucket.itemsize)
        return (weights @ by_bucket.reshape(BUCKETS, -1)).reshape(self.replicates, *by_bucket.shape[1:])

    def sums_along_last(self, by_bucket: Floats) -> Floats:
        """Replace the last axis, of buckets, with a replicate axis."""
        weights = _weights_by_bucket(self.seed, self.replicates, by_bucket.itemsize)
        return (by_bucket.reshape(-1, BUCKETS) @ weights).reshape(*by_bucket.shape[:-1], self.replicates)

    def sparse_sums(self, counts: SparseCounts) -> Floats:
        """The same for a table that may be mostly empty, as that of a small slice is."""
        shape, rows = (*counts.shape[:-1], self.replicates), math.prod(counts.shape[:-1])
        if len(counts.cells) > _DENSE * rows * BUCKETS or (rows <= _FEW_ROWS and not self.is_one_of_many):
            table = np.zeros((rows, BUCKETS), counts.weight.dtype)
            table.put(counts.cells, counts.weight)
            return self.sums_along_last(table).reshape(shape)
        from scipy.sparse import csr_array

        weights = _weights_by_bucket(self.seed, self.replicates, counts.weight.itemsize)
        starts = counts.cells.searchsorted(np.arange(rows + 1) * BUCKETS)
        sparse = csr_array((counts.weight, counts.cells % BUCKETS, starts), (rows, BUCKETS))
        return np.asarray(sparse @ weights).reshape(shape)

    def generator(self, observed: Floats) -> np.random.Generator:
        """Seeded by the tally, since two models that differ on the real rows may differ on the pseudo-rows too."""
        return np.random.default_rng([self.seed % 2**63, zlib.crc32(observed.astype(np.float32).tobytes())])

    def pseudo_counts(self, random: np.random.Generator, shape: tuple[int, ...], share: float = 1) -> Floats:
        """The weights of pseudo-rows, which give a chance to outcomes that the sample lacks.

        An unchanged tally gets the draws that it got in saved runs, so their order must stay as it is.
        """
        return random.gamma(self.pseudo_rows * share, self.pseudo_row_weight, (self.replicates, *shape))
