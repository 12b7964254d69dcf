"""The sums of what each unit adds, by bucket."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from threading import RLock
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from evalreport.common.arrays import Floats
from evalreport.core.batch import Batch
from evalreport.core.task import Model, Task
from evalreport.statistics.sets import Sets, SetStatistic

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
class UnitSums:
    columns: Mapping[str, Floats]
    """Each column's weighted sums, with the buckets along the first axis."""
    weight: Floats
    """By bucket, the weight of the units that were not left out."""
    adding: Floats
    """By bucket, and by class if there are any, the weight of the units that add to some sum."""
    rows: int
    """The units with a weight above 0 that were not left out."""
    least: float
    most: float
    """The range of the values, if there is just one for each unit."""
    is_yes_or_no: bool

    def __add__(self, other: "UnitSums") -> "UnitSums":
        return UnitSums(
            {name: sums + other.columns[name] for name, sums in self.columns.items()},
            self.weight + other.weight,
            self.adding + other.adding,
            self.rows + other.rows,
            min(self.least, other.least),
            max(self.most, other.most),
            self.is_yes_or_no and other.is_yes_or_no,
        )


@dataclass(frozen=True)
class Summed(SetStatistic[UnitSums]):
    """A unit with NaN in any column is left out."""

    per_unit: Callable[[Units], Mapping[str, ArrayLike]]
    wanted: tuple[str, ...] | None = None
    """The columns to sum. None for all of them."""
    is_mean: bool = False
    """Whether the sums will be divided by the number of units, so that a unit of zeros counts like any other."""
    by_class: bool = False

    def tally_sets(self, batch: Batch, model: Model, sets: Sets, surveys: Sequence[None]) -> list[UnitSums]:
        columns, weight, bucket = self._columns(Units(batch, model)), batch.weight, batch.bucket
        kept = np.ones(len(batch), bool) if weight is None else weight > 0
        for column in columns.values():
            if column.dtype.kind == "f":
                kept &= ~np.isnan(column).reshape(len(batch), -1).any(1)
        if not kept.all():
            columns = {name: column[kept] for name, column in columns.items()}
            sets, bucket, weight = sets.take(kept), bucket[kept], None if weight is None else weight[kept]

        def summed(column: Any) -> Floats:
            parts = column.reshape(len(column), int(np.prod(column.shape[1:]))).T
            tables = [sets.table([bucket], (batch.buckets,), one if weight is None else one * weight) for one in parts]
            return np.stack(tables, -1).reshape(sets.count, batch.buckets, *column.shape[1:])

        sums = {name: summed(column) for name, column in columns.items()}
        adding = weights = sets.table([bucket], (batch.buckets,), weight)
        if self.by_class:
            adds = np.any([column != 0 for column in columns.values()], 0)
            adding = summed(np.column_stack([adds.any(1), adds]) | self.is_mean)
        elif not self.is_mean:
            adding = summed(np.any([one.any(tuple(range(1, one.ndim))) for one in columns.values()], 0))
        first = next(iter(columns.values()))
        least, most, others = np.full((3, sets.count), np.nan)
        if len(columns) == first.ndim == 1:
            (least, most), others = sets.extents(first.astype(float)), sets.table([], (), (first != 0) & (first != 1))
        own = [{name: table[index] for name, table in sums.items()} for index in range(sets.count)]
        ranges = least.tolist(), most.tolist(), (others == 0).tolist()
        return list(map(UnitSums, own, weights, adding, sets.rows.tolist(), *ranges))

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
        return 2048 * (len(self.wanted or "_") + 2) * (len(task.classes) if self.by_class else 1)
