"""A batch's amounts, a cache-sized block at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evalreport.arrays import Floats, Ints
from evalreport.batch import Batch
from evalreport.task import Model

_BLOCK = 1 << 15


def truth_of(batch: Batch) -> Floats:
    assert batch.target is not None
    return np.asarray(batch.target, dtype=float)


def predicted_by(batch: Batch, model: Model) -> Floats:
    values = batch.predictions[model.name].values
    assert values is not None
    return values


def quantiles_of(batch: Batch, model: Model, rows: slice | Ints = slice(None)) -> dict[float, Floats]:
    columns = batch.predictions[model.name].quantiles
    return {level: column[rows] for level, column in zip(model.levels, columns, strict=True)}


def absolute_errors(batch: Batch, model: Model) -> Floats:
    errors = predicted_by(batch, model) - truth_of(batch)
    return np.abs(errors, out=errors)


class Block(NamedTuple):
    """Rows with a weight above 0. The others must not make a metric undefined."""

    rows: slice | Ints
    size: int
    weight: Floats | None
    bucket: Ints | None

    def weighted(self, values: Floats) -> Floats:
        return values if self.weight is None else values * self.weight

    def weights(self, buckets: int) -> Floats:
        if self.bucket is None:
            return np.array([self.size if self.weight is None else self.weight.sum()], dtype=float)
        return np.asarray(np.bincount(self.bucket, self.weight, buckets), dtype=float)

    def sums(self, weighted: Floats, buckets: int) -> Floats:
        if self.bucket is None:
            return np.asarray(weighted.sum(keepdims=True))
        return np.asarray(np.bincount(self.bucket, weighted, buckets), dtype=float)


def blocks(batch: Batch) -> Iterator[Block]:
    for start in range(0, len(batch), _BLOCK):
        rows: slice | Ints = slice(start, start + _BLOCK)
        if batch.weight is not None and not batch.weight[rows].all():
            rows = start + np.flatnonzero(batch.weight[rows])
            if not len(rows):
                continue
        bucket = None if batch.buckets == 1 else batch.bucket[rows].astype(np.intp)
        weight = None if batch.weight is None else batch.weight[rows]
        yield Block(rows, min(_BLOCK, len(batch) - start) if weight is None else len(weight), weight, bucket)
