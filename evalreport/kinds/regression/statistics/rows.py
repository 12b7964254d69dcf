"""A batch's amounts, a cache-sized block at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.core.batch import Batch
from evalreport.core.task import Model
from evalreport.statistics.counting import BLOCK
from evalreport.statistics.sets import Sets


def truth_of(batch: Batch) -> Floats:
    assert batch.target is not None
    return np.asarray(batch.target, dtype=float)


def predicted_by(batch: Batch, model: Model) -> Floats:
    values: Floats = batch.predictions[model.name].values
    return values


def quantiles_of(batch: Batch, model: Model, rows: slice | Ints = slice(None)) -> dict[float, Floats]:
    columns = batch.predictions[model.name].quantiles
    return {level: column[rows] for level, column in zip(model.levels, columns, strict=True)}


def absolute_errors(batch: Batch, model: Model) -> Floats:
    errors = predicted_by(batch, model) - truth_of(batch)
    return np.abs(errors, out=errors)


class Block(NamedTuple):
    """Some rows, without those of weight 0, which must not make a metric undefined."""

    rows: slice | Ints
    weight: Floats | None
    sets: Sets
    cells: Ints | None
    """Each row's place in a table of sets by buckets, unless that has only one."""

    def weighted(self, values: Floats) -> Floats:
        return values if self.weight is None else values * self.weight

    def add_to(self, table: Floats, weighted: Floats | None) -> None:
        """None stands for ones."""
        if self.cells is None:
            table += len(self.sets.codes) if weighted is None else weighted.sum()
        else:
            np.add.at(table.reshape(-1), self.cells, 1.0 if weighted is None else weighted)


def blocks(batch: Batch, sets: Sets | None = None) -> Iterator[Block]:
    sets = sets or Sets.one(len(batch))
    step = max(BLOCK, 128 * sets.count)
    for start in range(0, len(batch), step):
        rows: slice | Ints = slice(start, start + step)
        if batch.weight is not None and not batch.weight[rows].all():
            rows = start + np.flatnonzero(batch.weight[rows])
            if not len(rows):
                continue
        own, cells = sets.take(rows), None if batch.buckets == 1 else batch.bucket[rows].astype(np.intp)
        if sets.count > 1:
            cells = own.codes.astype(np.intp) * batch.buckets + (0 if cells is None else cells)
        yield Block(rows, None if batch.weight is None else batch.weight[rows], own, cells)
