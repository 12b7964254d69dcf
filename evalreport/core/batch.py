"""Rows as the engine sees them: arrays of codes and numbers, already checked."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar, cast

import numpy as np
import polars as pl

from evalreport.common.arrays import Bools, Floats, Hashes, Ints
from evalreport.common.hashing import hash_integers, low_bytes_of_hashes
from evalreport.core.task import Task

BUCKETS = 256
NOISE = -1

Kept = TypeVar("Kept")
Joinable = TypeVar("Joinable")


@dataclass(frozen=True)
class Prediction:
    """One model's output for a batch."""

    labels: Ints | None = None
    """Indices into `Task.classes`, or into `Model.clusters` with `NOISE` for no cluster.

    An invalid answer has the index after the last class.
    """
    scores: Floats | None = None
    """Finite float64: the positive class's score, or rows by `Task.classes` (fastest in column order)."""
    projection: Floats | None = None
    """Rows by 2: where a pipeline that reduces to two dimensions put each row."""
    features: Floats | None = None
    """Rows by `Model.features`: what a pipeline gave its clusterer. Metrics prefer it to `Batch.features`."""
    negative_scores: Floats | None = None
    """The other class's score, where `scores` is the positive's and the model gives both."""
    values: Any = None
    """What it predicts for `Batch.target`, in a type of its kind's own."""
    quantiles: tuple[Floats, ...] = ()
    """A column for each of `Model.levels`."""
    confidence: Floats | None = None
    """The probability of the predicted label, where the model gives no other scores."""
    invalid: Ints | None = None
    """Where `values` marks several classes: how many labels it gives besides, which are no classes."""
    measures: Mapping[str, Floats] | None = None
    """For each of `Model.measures`, its numbers, with NaN where a row has none."""
    columns: pl.DataFrame | None = None
    """`Batch.columns` as this model's own rows of a long table have them."""

    def take(self, index: Ints | slice) -> "Prediction":
        return take(self, index)


@dataclass(frozen=True)
class Batch:
    """Some of a task's rows. Codes may have any integer type, so widen them before doing arithmetic."""

    task: Task
    position: Ints | range
    """Each row's place in the whole table, from 0."""
    predictions: Mapping[str, Prediction]
    truth: Ints | None = None
    """Indices into `Task.classes`."""
    weight: Floats | None = None
    id_hash: Hashes | None = None
    group_hash: Hashes | None = None
    slices: tuple[Ints, ...] = ()
    """For each of `Task.slicings`, indices into its labels."""
    fold: Ints | None = None
    """From 0, numbered on through the repeats. Every row occurs once in each repeat."""
    feature_columns: tuple[Floats, ...] = ()
    """For each of `Task.features`, finite float64, with text one-hot encoded. They share the table's memory."""
    columns: pl.DataFrame | None = None
    """The id, the image and the columns that metrics and examples asked for, under the config's names."""
    buckets: int = 1
    """How many buckets to tally apart. The engine makes it `BUCKETS` when intervals are wanted."""
    target: Any = None
    """The truth where it is not one class, in a type of its kind's own.

    That is an array, a list, a polars Series or DataFrame, or a dataclass, tuple or dict of these, with the units along
    the first axis. A class that holds its units in another way needs `take(index)` and `concatenate(parts)`.
    """
    labelled: Bools | None = None
    """Which rows have a truth, or None if all do. Only a statistic that uses no truth is given the others."""

    def __len__(self) -> int:
        return len(self.position)

    @cached_property
    def features(self) -> Floats | None:
        """Rows by `Task.features`. It is a copy, so take the wanted rows first."""
        return np.array(self.feature_columns).T if self.feature_columns else None

    @cached_property
    def row_hash(self) -> Hashes:
        """A random number that stays with the row from run to run."""
        return hash_integers(self.position) if self.id_hash is None else self.id_hash

    @cached_property
    def bucket(self) -> Ints:
        """The unit of resampling. A group's rows share one."""
        if self.buckets == 1:
            return np.broadcast_to(np.uint8(0), len(self))
        hashes = self.id_hash if self.group_hash is None else self.group_hash
        return low_bytes_of_hashes(self.position) if hashes is None else hashes.astype(np.uint8)

    def columns_of(self, model: str) -> pl.DataFrame | None:
        own = self.predictions[model].columns
        return self.columns if own is None else own

    def take(self, index: Ints | slice) -> "Batch":
        taken = take(self, index)
        if self.buckets > 1 and "bucket" in vars(self):
            vars(taken)["bucket"] = _take(self.bucket, index)
        return taken

    def only(self, *models: str) -> "Batch":
        """With just these models' predictions, so that taking rows does not cost more with every other model."""
        kept = replace(self, predictions={name: self.predictions[name] for name in models})
        if "bucket" in vars(self):
            vars(kept)["bucket"] = self.bucket
        return kept

    def labelled_rows(self) -> "Batch":
        if self.labelled is None:
            return self
        return replace(self if self.labelled.all() else self.take(np.flatnonzero(self.labelled)), labelled=None)

    def without_truth(self) -> "Batch":
        """Every row. The truth is left out, since that of an unlabelled row is only a placeholder."""
        return self if self.truth is None and self.target is None else replace(self, truth=None, target=None)

    @staticmethod
    def concatenate(batches: Sequence["Batch"]) -> "Batch":
        return concatenate(batches)


@dataclass(frozen=True)
class Held(Generic[Kept]):
    """Hands out what is already in memory."""

    value: Kept

    def __call__(self) -> Kept:
        return self.value


Partition = Callable[[], Batch]
"""Reads one batch. It can be pickled, so a worker may do the reading."""


class Rerun(Protocol):
    """Asks a model again about the rows of a feed's only batch."""

    @property
    def features(self) -> Sequence[str]: ...

    def __call__(self, feature: str | None, donors: Ints) -> Prediction:
        """Each row gets this feature's value from the row that `donors` gives for it. None changes nothing."""


@dataclass(frozen=True)
class Feed:
    """A task and the way to its rows, which may be gone through more than once."""

    task: Task
    partitions: Callable[[], Iterator[Partition]]
    count: int = 1
    """How many partitions there are."""
    warnings: Sequence[str] = ()
    alone: Sequence[Callable[[], "Feed"]] = ()
    """For each gated model that may have lost rows to a rival's gaps, makes the feed that it would have alone."""
    reruns: Mapping[str, Callable[[], Rerun]] | None = None
    """For analyses: by model, the way to ask it again. None when the rows are streamed."""
    refits: Mapping[str, Callable[[Floats], Ints]] = field(default_factory=dict)
    """For analyses: by clusterer, a function that fits it anew on some features, and gives their clusters."""
    training: "Feed | None" = None
    """Some of the rows that a sweep's models were fitted on, with their predictions for them."""
    at_once: int = 1
    """How many partitions one process may read and count at a time."""
    sends_rows: bool = True
    """Whether a partition takes its rows along to a worker, which otherwise reads them itself."""

    @staticmethod
    def of(batch: Batch) -> "Feed":
        return Feed(batch.task, lambda: iter([Held(batch)]))


_SHARED_BY_ALL_ROWS = (type(None), str, int, float, Task)


def _take(rows: Any, index: Ints | slice) -> Any:
    match rows:
        case _ if isinstance(rows, _SHARED_BY_ALL_ROWS):
            return rows
        case Batch() | Prediction():
            return type(rows)(*[_take(getattr(rows, name), index) for name in rows.__match_args__])
        case np.ndarray() | pl.DataFrame() | pl.Series() | range() | list() if isinstance(index, slice):
            return rows[index]
        case np.ndarray() if rows.ndim == 2 and rows.flags.f_contiguous:
            return rows.T.take(np.asarray(index), axis=1).T
        case np.ndarray():
            return rows.take(np.asarray(index), axis=0)
        case pl.DataFrame() | pl.Series():
            return rows[np.asarray(index, np.int64)]
        case range():
            return np.asarray(index, np.int64) * rows.step + rows.start
        case list():
            return [rows[place] for place in np.asarray(index)]
        case tuple():
            return getattr(rows, "_make", tuple)(_take(part, index) for part in rows)
        case Mapping():
            return {name: _take(part, index) for name, part in rows.items()}
        case _ if hasattr(rows, "take") and hasattr(rows, "concatenate"):
            return rows.take(index)
        case _ if is_dataclass(rows) and not isinstance(rows, type):
            return replace(rows, **{one.name: _take(getattr(rows, one.name), index) for one in fields(rows)})
    raise TypeError(f"a batch cannot take rows from a {type(rows).__name__}")


def take(rows: Joinable, index: Ints | slice) -> Joinable:
    """Some units of anything that a batch can hold."""
    return cast(Joinable, _take(rows, index))


def concatenate(parts: Sequence[Joinable]) -> Joinable:
    """Join dataclasses whose arrays all run along the rows."""
    return parts[0] if len(parts) == 1 else cast(Joinable, _concatenate(parts))


def _concatenate(parts: Sequence[Any]) -> Any:
    match first := parts[0]:
        case _ if isinstance(first, _SHARED_BY_ALL_ROWS):
            return first
        case np.ndarray() | range():
            return np.concatenate([np.arange(p.start, p.stop) if isinstance(p, range) else p for p in parts])
        case pl.DataFrame():
            return pl.concat(parts, how="vertical_relaxed")
        case pl.Series():
            return _concatenate([part.to_frame(first.name) for part in parts]).to_series()
        case list():
            return [row for part in parts for row in part]
        case tuple():
            return getattr(first, "_make", tuple)(_concatenate(column) for column in zip(*parts, strict=True))
        case Mapping():
            return {name: _concatenate([part[name] for part in parts]) for name in first}
        case _ if hasattr(first, "take") and hasattr(first, "concatenate") and not isinstance(first, Batch):
            return first.concatenate(parts)
        case _ if is_dataclass(first) and not isinstance(first, type):
            joined = {f.name: _concatenate([getattr(part, f.name) for part in parts]) for f in fields(first)}
            return replace(first, **joined)
    raise TypeError(f"a batch cannot join rows of a {type(first).__name__}")
