"""Hits and mistakes, counted for each label and for each row."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from evalreport.common.arrays import Bools, Floats, Ints
from evalreport.common.threads import cached_property
from evalreport.core.batch import BUCKETS, Batch, Prediction
from evalreport.core.task import Model, Task
from evalreport.kinds.multilabel.statistics.truth import marks_of
from evalreport.statistics.base import Statistic
from evalreport.statistics.bayesian_bootstrap import Resampler
from evalreport.statistics.confusion import ClassCounts, Confusion, ConfusionTally
from evalreport.statistics.counting import SparseCounts, count

_CELLS_AT_ONCE = 1 << 20
_MOST_INVALID = 1000  # labels in one row


def sets_of(batch: Batch, model: Model) -> tuple[Bools, Bools]:
    """The true and the predicted labels, as rows by labels. Neither has a label whose truth is unknown."""
    (truth, known), predicted = marks_of(batch.target), np.asarray(batch.predictions[model.name].values, bool)
    return truth, predicted if known is None else predicted & known


def row_counts(marks: Bools) -> Ints:
    return np.asarray(marks.view(np.uint8).sum(axis=1, dtype=np.uint16))


@dataclass(frozen=True)
class LabelTable:
    """Each label against its absence. It answers as a `ConfusionTable` does, so the same metrics apply."""

    cells: Floats
    """(tp, fp, fn, tn) by labels, perhaps with a replicate axis in front."""

    def class_counts(self, classes: Ints) -> ClassCounts:
        return ClassCounts(*np.moveaxis(self.cells[..., classes], -2, 0))

    @property
    def missed(self) -> Floats:
        return self.cells[..., 2, :]


@dataclass(frozen=True)
class LabelTally:
    by_bucket: Floats
    """Buckets by (tp, fp, fn, tn) by labels."""
    rows: tuple[()] = ()
    _made: dict[tuple[float, Resampler], LabelTable] = field(default_factory=dict)

    def __add__(self, other: "LabelTally") -> "LabelTally":
        return LabelTally(self.by_bucket + other.by_bucket)

    @property
    def reported(self) -> Ints:
        return np.arange(self.by_bucket.shape[-1])

    @cached_property
    def observed(self) -> LabelTable:
        return LabelTable(self.by_bucket.sum(0))

    def resampled_table(self, resampler: Resampler) -> LabelTable:
        """Replicates for an average, in which the labels share one set of pseudo-rows."""
        return self._resampled(resampler, 1 / len(self.reported))

    def resampled_classes(self, resampler: Resampler) -> ClassCounts:
        return self._resampled(resampler, 1).class_counts(self.reported)

    def _resampled(self, resampler: Resampler, share: float) -> LabelTable:
        if (share, resampler) not in self._made:
            observed = self.observed.cells
            cells = resampler.sums(self.by_bucket)
            cells += resampler.pseudo_counts(resampler.generator(observed), observed.shape, share)
            cells *= observed.sum(0) / cells.sum(1, keepdims=True)
            self._made[share, resampler] = LabelTable(cells)
        return self._made[share, resampler]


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
        counts[:, 3] = np.where(rest > 1e-14 * total, rest, 0)  # rounding must not pass for rows
        return LabelTally(counts)

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 32 * BUCKETS * len(task.classes)


@dataclass(frozen=True)
class ByRow(Statistic[SparseCounts]):
    """The weight of the rows with each number of hits, false alarms, misses and unknown labels, by bucket."""

    def tally(self, batch: Batch, model: Model, survey: None) -> SparseCounts:
        truth, predicted = sets_of(batch, model)
        hits, size = row_counts(truth & predicted), len(batch.task.classes) + 1
        known = marks_of(batch.target)[1]
        unknown = np.zeros_like(hits) if known is None else row_counts(~known)
        wrong, invalid = row_counts(predicted) - hits, batch.predictions[model.name].invalid
        wrong = wrong if invalid is None else wrong + np.minimum(invalid, _MOST_INVALID)
        shape = size, size + _MOST_INVALID * (invalid is not None), size, 1 if known is None else size, batch.buckets
        codes = [hits, wrong, row_counts(truth) - hits, unknown, batch.bucket]
        return SparseCounts.of(codes, shape, batch.weight)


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
