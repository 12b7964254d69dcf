"""Statistics that keep rows: all of them, or a bounded selection such as a sample or the worst errors."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evalreport.common.arrays import Bools, Floats, Hashes, Ints
from evalreport.common.hashing import hash_integers, uniform
from evalreport.core.batch import Batch, Prediction, concatenate, take
from evalreport.core.task import Model, Task
from evalreport.statistics.base import Statistic, Summable


@dataclass(frozen=True)
class Rows:
    """The part of a batch that concerns one model."""

    task: Task
    truth: Ints | None
    prediction: Prediction
    weight: Floats | None
    bucket: Ints
    target: Floats | Bools | None = None

    @classmethod
    def of(cls, batch: Batch, model: Model) -> "Rows":
        return cls(batch.task, batch.truth, batch.predictions[model.name], batch.weight, batch.bucket, batch.target)


@dataclass(frozen=True)
class KeptRows(Summable):
    parts: tuple[Rows, ...]

    @classmethod
    def of(cls, batch: Batch, model: Model) -> "KeptRows":
        return cls((Rows.of(batch, model),))

    @cached_property
    def rows(self) -> Rows:
        return concatenate(self.parts)


@dataclass(frozen=True)
class AllRows(Statistic[KeptRows]):
    """For metrics that cannot be computed from a summary."""

    def tally(self, batch: Batch, model: Model, survey: None) -> KeptRows:
        rows = Rows.of(batch, model)
        features = np.array(features_of(batch, model)).T if model.is_clusterer else None
        prediction = replace(rows.prediction, projection=None, features=features)
        return KeptRows((replace(rows, prediction=prediction),))

    def size(self, task: Task, model: Model, rows: int) -> int:
        return rows * 16 * (2 + len(task.classes) + len(task.features))


@dataclass(frozen=True)
class AllRowsByFold(AllRows):
    per_fold = True


def features_of(batch: Batch, model: Model) -> tuple[Floats, ...]:
    """The columns that a clusterer is judged on: its pipeline's own, or else the dataset's."""
    own = batch.predictions[model.name].features
    return batch.feature_columns if own is None else tuple(own.T)


def lowest(priority: Floats, size: int, strata: Ints | None = None, ties: Hashes | None = None) -> Ints:
    """Indices of the `size` lowest finite priorities in each stratum, lowest first. `ties` orders equal ones."""
    candidates = _candidates(priority, size, strata)
    if ties is not None:
        candidates = candidates[np.argsort(ties[candidates], kind="stable")]
    candidates = candidates[np.argsort(priority[candidates], kind="stable")]
    return candidates[:size] if strata is None else candidates[places_within(strata[candidates]) < size]


def _candidates(priority: Floats, size: int, strata: Ints | None) -> Ints:
    """Rule out most rows without sorting them: a stratum's cut-off in some rows bounds that in all."""
    finite = np.isfinite(priority)
    codes = np.zeros(len(priority), np.uint8) if strata is None else strata
    if len(priority) < 16 * max(size, 128) or codes.min() < 0 or codes.max() > len(codes):
        return np.flatnonzero(finite)
    some = lowest(priority[::8], size, codes[::8]) * 8
    filled = np.bincount(codes[some], minlength=int(codes.max()) + 1) == size
    cutoff = np.where(filled, -np.inf, np.inf)
    np.maximum.at(cutoff, codes[some], priority[some])
    return np.flatnonzero(finite & (priority <= (cutoff[0] if strata is None else cutoff.take(codes))))


def shuffled(batch: Batch, seed: int = 0) -> Floats:
    """A seeded priority between 0 and 1 for each row, which does not depend on the batching."""
    return uniform(hash_integers(batch.row_hash ^ np.uint64(seed)))


@dataclass(frozen=True)
class Selected:
    """The chosen rows, lowest priority first."""

    rows: Batch
    priority: Floats
    strata: Ints | None
    size: int

    def trimmed(self) -> "Selected":
        return take(self, lowest(self.priority, self.size, self.strata, self.rows.id_hash))

    def __add__(self, other: "Selected") -> "Selected":
        return concatenate([self, other]).trimmed()


@dataclass(frozen=True)
class Selection(Statistic[Selected]):
    """Keeps the `limit` rows of lowest priority in each stratum."""

    limit: int

    @abstractmethod
    def priority(self, batch: Batch, model: Model) -> Floats:
        """Lower goes first. A row with infinity is never chosen."""

    def strata(self, batch: Batch, model: Model) -> Ints | None:
        return None

    def models(self, batch: Batch, model: Model) -> Iterable[str]:
        """Whose predictions the chosen rows keep."""
        return batch.predictions

    def tally(self, batch: Batch, model: Model, survey: None) -> Selected:
        kept = batch.only(*self.models(batch, model))
        return Selected(kept, self.priority(batch, model), self.strata(batch, model), self.limit).trimmed()


def places_within(strata: Ints) -> Ints:
    """For each row, how many rows of its stratum come before it."""
    order = np.argsort(strata, kind="stable")
    places = np.empty(len(order), np.intp)
    places[order] = np.arange(len(order)) - np.searchsorted(strata[order], strata[order])
    return places


@dataclass(frozen=True)
class RandomRows(Selection):
    """A seeded sample."""

    seed: int = 0

    def priority(self, batch: Batch, model: Model) -> Floats:
        return shuffled(batch, self.seed)


@dataclass(frozen=True)
class StratifiedRows(RandomRows):
    """A seeded sample from each true class, or without a target from each of the model's clusters."""

    def strata(self, batch: Batch, model: Model) -> Ints | None:
        if batch.truth is not None:
            return batch.truth
        clusters = batch.predictions[model.name].labels
        return None if clusters is None else clusters.astype(np.int64) + 1
