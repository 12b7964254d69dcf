"""The samples of each problem, brought together from wherever they lie in the table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evalreport import Batch, Floats, Model, Task
from evalreport.statistics.base import Sets, SetStatistic

_POOLED = (pl.col("samples", "total", "weight", "partial").sum(), pl.col("group", "first").min())


@dataclass(frozen=True)
class Problems:
    table: pl.DataFrame
    """By the hash of an `id`: its graded `samples`, their `total` grade, their `weight`, how many are `partial`
    credit, the hash of its `group`, and the position of its `first` row."""

    def __add__(self, other: "Problems") -> "Problems":
        return Problems(pl.concat([self.table, other.table]).group_by("id").agg(_POOLED).sort("id"))


@dataclass(frozen=True)
class ByProblem(SetStatistic[Problems]):
    grades: Callable[[Batch, Model], Floats]

    def tally_sets(self, batch: Batch, model: Model, sets: Sets, surveys: Sequence[None]) -> list[Problems]:
        grades = self.grades(batch, model)
        weight = np.ones(len(batch)) if batch.weight is None else batch.weight
        rows = {
            "set": np.array(sets.codes),
            "id": batch.row_hash,
            "samples": np.ones(len(batch), np.int64),
            "total": grades,
            "weight": weight,
            "partial": ((grades != 0) & (grades != 1)).astype(np.int64),
            "group": batch.row_hash if batch.group_hash is None else batch.group_hash,
            "first": np.asarray(batch.position, np.int64),
        }
        pooled = pl.DataFrame(rows).filter(~np.isnan(grades) & (weight > 0)).group_by("set", "id").agg(_POOLED)
        by_set = pooled.sort("id").partition_by("set", as_dict=True, include_key=False)
        return [Problems(by_set.get((index,), pooled.clear().drop("set"))) for index in range(sets.count)]

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 56 * rows
