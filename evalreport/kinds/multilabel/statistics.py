"""Tallies of true and predicted sets of labels: for each label, each pair of labels and each row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from evalreport import Model, Resampler, Task
from evalreport.common.arrays import Bools, Floats, Hashes, Ints
from evalreport.common.hashing import hash_integers
from evalreport.common.threads import cached_property
from evalreport.core.batch import BUCKETS, Batch, Prediction, concatenate, take
from evalreport.statistics.base import Statistic, Summable
from evalreport.statistics.confusion import ClassCounts, Confusion, ConfusionTally
from evalreport.statistics.counting import SparseCounts, count

_CELLS_AT_ONCE = 1 << 20
_MOST_CELLS_OF_SETS = 2_000_000


@dataclass(frozen=True)
class PartlyKnown:
    """Stands in for the plain matrix of rows by labels in a task that has unknown cells."""

    has_class: Bools
    """False where it is unknown."""
    known: Bools


def marks_of(target: Any) -> tuple[Bools, Bools | None]:
    """Which labels each row has, and which of them are known if not all are."""
    return (target.has_class, target.known) if isinstance(target, PartlyKnown) else (np.asarray(target, bool), None)


def sets_of(batch: Batch, model: Model) -> tuple[Bools, Bools]:
    """The true and the predicted labels, as rows by labels. Neither has a label whose truth is unknown."""
    (truth, known), predicted = marks_of(batch.target), np.asarray(batch.predictions[model.name].values, bool)
    return truth, predicted if known is None else predicted & known


def row_counts(marks: Bools) -> Ints:
    return np.asarray(marks.view(np.uint8).sum(axis=1, dtype=np.uint16))


@dataclass(frozen=True)
class LabelTable:
    """Each label against its absence. It has the methods of a `ConfusionTable`, so the same metrics apply."""

    cells: Floats
    """(tp, fp, fn, tn) by labels, perhaps with an axis for tallies or replicates in front."""

    def class_counts(self, classes: Ints) -> ClassCounts:
        return ClassCounts(*np.moveaxis(self.cells[..., classes], -2, 0))

    @property
    def missed(self) -> Floats:
        return self.cells[..., 2, :]


@dataclass(frozen=True)
class LabelTally(Summable):
    by_bucket: Floats
    """Buckets by (tp, fp, fn, tn) by labels."""
    rows: tuple[()] = ()
    layout: tuple[()] = ()

    @property
    def reported(self) -> Ints:
        return np.arange(self.by_bucket.shape[-1])

    @cached_property
    def observed(self) -> LabelTable:
        return LabelTable(self.by_bucket.sum(0))

    @staticmethod
    def join(tallies: Sequence["LabelTally"], resamplers: Sequence[Resampler]) -> "LabelTallies":
        return LabelTallies(tallies, resamplers)


class LabelTallies:
    """Several tallies and their replicates. It has the methods of `Confusions`."""

    def __init__(self, tallies: Sequence[LabelTally], resamplers: Sequence[Resampler]) -> None:
        self._tallies, self._resamplers, self.reported = tallies, resamplers, tallies[0].reported
        self.observed = (
            LabelTable(np.array([one.observed.cells for one in tallies])) if tallies[1:] else tallies[0].observed
        )
        self._tables: dict[float, LabelTable] = {}

    @cached_property
    def resampled_classes(self) -> ClassCounts:
        return self.resampled_table(len(self.reported)).class_counts(self.reported)

    @cached_property
    def _resampled(self) -> list[Floats]:
        return [self._resamplers[0].sums(tally.by_bucket) for tally in self._tallies]

    def resampled_table(self, pseudo_rows: float = 1) -> LabelTable:
        """Replicates in which the labels share one set of pseudo-rows, times `pseudo_rows`."""
        if pseudo_rows not in self._tables:
            parts, share = [], pseudo_rows / len(self.reported)
            for tally, resampler, seen in zip(self._tallies, self._resamplers, self._resampled, strict=True):
                observed = tally.observed.cells
                cells = seen + resampler.pseudo_counts(resampler.generator(observed), observed.shape, share)
                parts.append(cells * (observed.sum(0) / cells.sum(1, keepdims=True)))
            self._tables[pseudo_rows] = LabelTable(np.concatenate(parts))
        return self._tables[pseudo_rows]


@dataclass(frozen=True)
class ByLabel(Statistic[LabelTally]):
    def tally(self, batch: Batch, model: Model, survey: None) -> LabelTally:
        """Only the cells that are true or predicted are counted, since most are neither."""
        truth, predicted = (marks.T for marks in sets_of(batch, model))
        rows, bucket = len(batch), batch.bucket
        counts = np.empty((batch.buckets, 4, len(truth)))
        step = max(1, _CELLS_AT_ONCE // rows)
        for start in range(0, len(truth), step):
            some = slice(start, start + step)
            outcome = (2 * truth[some].view(np.uint8) + predicted[some].view(np.uint8)).ravel()
            places = np.flatnonzero(outcome != 0)
            label, row = np.divmod(places, rows) if step > 1 else (np.zeros_like(places), places)
            weight = None if batch.weight is None else batch.weight[row]
            found = count([bucket[row], outcome[places], label], counts[..., some].shape, weight)
            counts[:, :3, some] = found[:, [3, 1, 2]]
        total = count([bucket], (batch.buckets,), batch.weight)[:, None]
        if (known := marks_of(batch.target)[1]) is not None:
            total = np.column_stack(
                [count([bucket, one.view(np.uint8)], (batch.buckets, 2), batch.weight)[:, 1] for one in known.T]
            )
        rest = total - counts[:, :3].sum(1)
        counts[:, 3] = np.where(rest > 1e-14 * total, rest, 0)  # drops rounding error
        return LabelTally(counts)

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 32 * BUCKETS * len(task.classes)


@dataclass(frozen=True)
class WholeSets(Confusion):
    """A row is right only if all its labels are. That is a confusion table of two classes."""

    def tally(self, batch: Batch, model: Model, survey: Any) -> ConfusionTally:
        truth, predicted = sets_of(batch, model)
        differs, invalid = (truth != predicted).any(axis=1), batch.predictions[model.name].invalid
        is_wrong = (differs if invalid is None else differs | (invalid > 0)).view(np.uint8)
        task = batch.task.model_copy(update={"classes": ("right", "wrong")})
        rows = replace(batch, task=task, truth=np.zeros_like(is_wrong), predictions={model.name: Prediction(is_wrong)})
        return super().tally(rows, model, survey)

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 2 * rows * self.keep_rows

    def bounded(self) -> "WholeSets":
        return WholeSets()


@dataclass(frozen=True)
class Swaps(Statistic[SparseCounts]):
    """Missed labels by wrongly given labels: the weight of the rows that have both."""

    def tally(self, batch: Batch, model: Model, survey: None) -> SparseCounts:
        from scipy import sparse

        truth, predicted = sets_of(batch, model)
        weight = np.ones(len(batch)) if batch.weight is None else batch.weight
        missed, given = (
            sparse.csr_array((weight[rows] ** power, (labels, rows)), shape=truth.T.shape)
            for marks, power in ((truth > predicted, 1), (truth < predicted, 0))
            for labels, rows in [np.divmod(np.flatnonzero(marks.T), len(batch))]
        )
        pairs = (missed @ given.T).tocoo()
        return SparseCounts.of([pairs.row, pairs.col], pairs.shape, pairs.data)

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 16 * min(len(task.classes) ** 2, 16 * rows)


@dataclass(frozen=True)
class WeightedSets:
    keys: Hashes
    marks: Any
    """Sets by labels, in the type of `Batch.target`. It is None once the sets are too many to keep."""
    weight: Floats

    def __add__(self, other: "WeightedSets") -> "WeightedSets":
        if self.marks is None or other.marks is None:
            return self if self.marks is None else other
        return concatenate([self, other]).distinct()

    def distinct(self) -> "WeightedSets":
        rows = pl.DataFrame({"key": self.keys, "weight": self.weight}).with_row_index()
        sets = rows.group_by("key").agg(pl.first("index"), pl.sum("weight")).sort("key")
        if len(sets) * marks_of(self.marks)[0].shape[1] > _MOST_CELLS_OF_SETS:
            return WeightedSets(np.zeros(0, np.uint64), None, np.zeros(0))
        return replace(take(self, sets["index"].to_numpy()), weight=sets["weight"].to_numpy())


@dataclass(frozen=True)
class TrueSets(Statistic[WeightedSets]):
    """The different sets of true labels, from which the baseline is worked out."""

    def tally(self, batch: Batch, model: Model, survey: None) -> WeightedSets:
        (marks, known), keys = marks_of(batch.target), np.zeros(len(batch), np.uint64)
        marks = marks if known is None else np.hstack([marks, ~known])
        for has, number in zip(marks.T, hash_integers(range(1, marks.shape[1] + 1)), strict=True):
            keys[np.flatnonzero(has)] += number
        weight = np.ones(len(batch)) if batch.weight is None else batch.weight
        return WeightedSets(keys, batch.target, weight).distinct()
