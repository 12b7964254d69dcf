"""Sums columns of numbers over the units, by bucket."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from threading import RLock
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from evalreport.common.arrays import Floats, Ints
from evalreport.core.batch import BUCKETS, Batch
from evalreport.core.task import Model, Task
from evalreport.statistics.base import Sets, SetStatistic
from evalreport.statistics.counting import BLOCK

Made = TypeVar("Made")


@dataclass(frozen=True)
class Units:
    """Some of a task's units, with one model's predictions for them."""

    batch: Batch
    model: Model

    def __len__(self) -> int:
        return len(self.batch)

    @property
    def task(self) -> Task:
        return self.batch.task

    @property
    def truth(self) -> Any:
        """In the kind's own type. For classification, indices into `task.classes`."""
        return self.batch.target if self.batch.truth is None else self.batch.truth

    @property
    def prediction(self) -> Any:
        """In the kind's own type. For classification, indices into `task.classes`."""
        own = self.batch.predictions[self.model.name]
        return own.labels if own.values is None else own.values

    @property
    def measures(self) -> Mapping[str, Floats]:
        """The model's measures, with NaN where a unit has none."""
        return self.batch.predictions[self.model.name].measures or {}

    def once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """Share work on these units between the metrics of this model. The key must hold the options that it uses."""
        return self._remembered((self.model.name, key), make)

    def once_for_all_models(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """Share work on the truth between all the metrics and models."""
        return self._remembered((None, key), make)

    def _remembered(self, key: Hashable, make: Callable[[], Made]) -> Made:
        lock, made = vars(self.batch).setdefault("memo", {}).setdefault(key, (RLock(), []))
        with lock:  # metrics are counted in threads
            if not made:
                made.append(make())
        return cast(Made, made[0])


@dataclass(frozen=True)
class Sums:
    columns: Mapping[str, Floats]
    """Each column's weighted sums, with the buckets along the first axis."""
    adding: Floats | None
    """By bucket, the weight of the units that add to some sum, or None where that is every unit.

    With classes, it has a column for the units that add to any class, and then one for each class.
    """
    rows: int
    """The units with a weight above 0 that were not left out."""
    least: float
    most: float
    """The range of the values, if there is just one for each unit."""
    is_yes_or_no: bool

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            {name: sums + other.columns[name] for name, sums in self.columns.items()},
            None if self.adding is None or other.adding is None else self.adding + other.adding,
            self.rows + other.rows,
            np.minimum(self.least, other.least),
            np.maximum(self.most, other.most),
            self.is_yes_or_no & other.is_yes_or_no,
        )

    @property
    def total(self) -> Floats:
        """By bucket, the sums of the first column."""
        return next(iter(self.columns.values()))

    @property
    def classes(self) -> Ints:
        """Those that some unit adds to."""
        has_classes = self.adding is not None and self.adding.ndim == 2
        return np.flatnonzero(np.asarray(self.adding)[:, 1:].any(0) if has_classes else [])

    @property
    def layout(self) -> Hashable:
        return self.rows > 0, self.classes.tobytes()

    def digest(self) -> Floats:
        return np.column_stack([sums.reshape(len(sums), -1) for sums in self.columns.values()])


@dataclass(frozen=True)
class Summed(SetStatistic[Sums]):
    per_unit: Callable[[Units], Mapping[str, ArrayLike]]
    wanted: tuple[str, ...] | None = None
    """The columns to sum. None for all of them."""
    is_mean: bool = False
    """Whether the sums will be divided by the number of units, so that a unit of zeros counts like any other."""
    by_class: bool = False
    leaves_out: bool = True
    """Whether a unit with NaN in some column is left out. Otherwise it makes the sums NaN."""
    shares_work: bool = True
    """Whether `Units.once` is used. If not, the units come a block at a time, which stays in the processor's cache."""

    def tally_sets(self, batch: Batch, model: Model, sets: Sets, surveys: Sequence[None]) -> list[Sums]:
        step = len(batch) if self.shares_work else max(BLOCK, sets.count * batch.buckets)
        blocks: Iterable[tuple[Batch, Sets]] = [(batch, sets)]
        if step < len(batch):
            own = batch.only(model.name)
            ranges = (slice(start, start + step) for start in range(0, len(batch), step))
            blocks = ((own.take(rows), sets.take(rows)) for rows in ranges)
        found: Any = reduce(add, (self._of_every_set(Units(block, model), within) for block, within in blocks))
        sets.require_finite(found.total)
        columns = [dict(zip(found.columns, own, strict=True)) for own in zip(*found.columns.values(), strict=True)]
        adding = [None] * sets.count if found.adding is None else found.adding
        facts = (one.tolist() for one in (found.rows, found.least, found.most, found.is_yes_or_no))
        return list(map(Sums, columns, adding, *facts))

    def _of_every_set(self, units: Units, sets: Sets) -> Sums:
        """Every field has an axis for the sets in front."""
        columns, weight, bucket = self._columns(units), units.batch.weight, units.batch.bucket
        kept = np.True_ if weight is None else weight > 0
        for column in columns.values():
            if self.leaves_out and column.dtype.kind == "f":
                kept = kept & ~_any(np.isnan(column))
        if not kept.all():
            columns = {name: column[kept] for name, column in columns.items()}
            sets, bucket, weight = sets.take(kept), bucket[kept], None if weight is None else weight[kept]

        def summed(column: Any) -> Floats:
            parts = column.reshape(len(column), math.prod(column.shape[1:])).T
            weighted = parts if weight is None else (one * weight for one in parts)
            tables = [sets.table([bucket], (units.batch.buckets,), one) for one in weighted]
            return np.stack(tables, -1).reshape(*tables[0].shape, *column.shape[1:])

        adding = None
        if self.by_class:
            adds = np.any([column != 0 for column in columns.values()], 0)
            adding = summed(np.column_stack([_any(adds), adds]) | self.is_mean)
        elif not self.is_mean:
            adding = summed(np.any([_any(column) for column in columns.values()], 0))
        elif self.leaves_out:
            adding = sets.table([bucket], (units.batch.buckets,), weight)
        first = next(iter(columns.values()))
        extents, is_yes_or_no = np.full((2, sets.count), np.nan), np.zeros(sets.count, bool)
        if len(columns) == first.ndim == 1:
            extents = sets.extents(first.astype(float, copy=False))
            is_yes_or_no = np.isin(extents, (0, 1)).all(0) | (sets.rows == 0)
            if first.dtype.kind == "f" and is_yes_or_no.any():
                is_yes_or_no &= sets.table([], (), first * (1 - first)) == 0
        facts: Any = sets.rows, *extents, is_yes_or_no
        return Sums({name: summed(column) for name, column in columns.items()}, adding, *facts)

    def _columns(self, units: Units) -> dict[str, Any]:
        given = self.per_unit(units)
        if not isinstance(given, Mapping) or not given:
            raise TypeError(f"per_unit returned {type(given).__name__}, where a dict of columns was expected")
        if lacking := [name for name in self.wanted or () if name not in given]:
            raise ValueError(f"compute takes '{lacking[0]}', but per_unit gave only {', '.join(given)}")
        columns = {name: np.asarray(given[name]) for name in self.wanted or given}
        shape = (len(units), len(units.task.classes)) if self.by_class else (len(units),)
        for name, column in columns.items():
            if (column.shape if self.by_class else column.shape[:1]) != shape:
                raise ValueError(f"the column '{name}' has shape {column.shape}, where {shape} was expected")
        return {name: one if one.dtype.kind in "biuf" else one.astype(float) for name, one in columns.items()}

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 8 * BUCKETS * (len(self.wanted or "_") + 1) * (len(task.classes) if self.by_class else 1)


def _any(column: Any) -> Any:
    """For each unit, whether any of its numbers is not 0."""
    return column.any(tuple(range(1, column.ndim)))
