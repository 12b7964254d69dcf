"""True labels against predicted labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evalreport.arrays import Floats, Ints, Shared
from evalreport.batch import BUCKETS, Batch
from evalreport.errors import UndefinedError
from evalreport.statistics.counting import SparseCounts, count, sum_by
from evalreport.statistics.resampling import NoIntervalError, Resampler
from evalreport.statistics.sets import Sets, SetStatistic
from evalreport.task import Model, Task
from evalreport.threads import cached_property

_MOST_RESAMPLED_CELLS = 30_000_000
NEEDS_AN_ORDER = "undefined: words have no order, so list every class in the dataset's `classes`, lowest first"


def has_order(task: Task) -> bool:
    return task.classes_declared or task.classes_numbered or len(task.classes) <= 2


@dataclass(frozen=True)
class ClassCounts(Shared):
    """Each class against the rest, in weighted rows. The four arrays have one shape, whatever it is."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats

    @cached_property
    def n(self) -> Floats:
        return self.tp + self.fp + self.fn + self.tn

    def strict(self) -> "ClassCounts":
        """For two classes: a row with an invalid answer counts as given the other class, not as rightly left out."""
        return ClassCounts(self.tp, self.fn[..., ::-1], self.fn, self.tp[..., ::-1])

    def pooled(self) -> "ClassCounts":
        """The classes' counts added up, for a micro average."""
        return ClassCounts(*(part.sum(-1, keepdims=True) for part in (self.tp, self.fp, self.fn, self.tn)))


@dataclass(frozen=True)
class ConfusionTable(Shared):
    """The whole table in weighted rows. Weights may have a replicate axis in front, so reduce with `axis=-1`."""

    classes: tuple[str, ...]
    places: Ints | None
    """The `rank`, if the classes have an order."""
    correct: Floats
    missed: Floats
    """By true class, the rows given another label or an invalid answer."""
    false_alarms: Floats
    """By predicted class, the rows that are of another."""
    cells: Callable[[], tuple[Ints, Ints, Floats]] = field(repr=False)

    @property
    def rank(self) -> Ints:
        """Each class's place on an ordinal scale: in `classes` if declared, else among those that occur."""
        if self.places is None:
            raise UndefinedError(NEEDS_AN_ORDER)
        return self.places

    @cached_property
    def actual(self) -> Floats:
        return self.correct + self.missed

    @cached_property
    def predicted(self) -> Floats:
        return self.correct + self.false_alarms

    @cached_property
    def n(self) -> Floats:
        return np.asarray(self.actual.sum(-1))

    @cached_property
    def invalid(self) -> Floats:
        """The rows with an invalid answer. They are in `missed`, and in no cell or predicted class."""
        return _remainder(self.n, self.predicted.sum(-1), 1e-12)

    @cached_property
    def _cells(self) -> tuple[Ints, Ints, Floats]:
        return self.cells()

    @property
    def truth(self) -> Ints:
        """The true class of each cell that has rows. `prediction` and `count` run alongside."""
        return self._cells[0]

    @property
    def prediction(self) -> Ints:
        return self._cells[1]

    @property
    def count(self) -> Floats:
        return self._cells[2]

    @cached_property
    def matrix(self) -> Floats:
        """Truth by prediction. It grows with the square of the classes; the other fields do not."""
        size = len(self.classes)
        if self.correct.ndim > 1 and self.correct.size * size > _MOST_RESAMPLED_CELLS:
            raise NoIntervalError("the confusion matrix is too large to resample")
        flat = sum_by(self.count, self.truth * size + self.prediction, size * size)
        return flat.reshape(*flat.shape[:-1], size, size)

    def class_counts(self, classes: Ints) -> ClassCounts:
        tp, fp, fn = self.correct, self.false_alarms, self.missed
        if len(classes) == len(self.classes) and classes.tolist() == list(range(len(classes))):
            return self._all_classes
        return self._counts(tp[..., classes], fp[..., classes], fn[..., classes])

    @cached_property
    def _all_classes(self) -> ClassCounts:
        return self._counts(self.correct, self.false_alarms, self.missed)

    def _counts(self, tp: Floats, fp: Floats, fn: Floats) -> ClassCounts:
        return ClassCounts(tp, fp, fn, _remainder(self.n[..., None], tp + fn + fp))


def _remainder(whole: Floats, part: Floats, rounding: float = 1e-14) -> Floats:
    """A difference in which rounding cannot pass for rows."""
    rest = whole - part
    return np.where(rest > rounding * whole, rest, 0.0)


@dataclass(frozen=True)
class ConfusionTally:
    task: Task
    counts: SparseCounts
    """Truth by prediction by bucket. A prediction after the last class is an invalid answer."""
    rows: tuple[tuple[Ints, Ints], ...] = ()
    """Each batch's truth and labels, if they were kept."""
    _made: dict[tuple[str, Resampler], Any] = field(default_factory=dict)

    def __add__(self, other: "ConfusionTally") -> "ConfusionTally":
        return ConfusionTally(self.task, self.counts + other.counts, self.rows + other.rows)

    @cached_property
    def observed(self) -> ConfusionTable:
        table, size = self.counts.without_last_axis(), len(self.task.classes)
        truth, prediction = table.codes
        correct, missed, false_alarms = margins = _margins(truth, prediction, table.weight, size, 0, 1)[..., 0]
        rank = np.arange(size) if self.task.classes_declared else margins.any(0).cumsum() - 1
        valid = prediction < size
        cells = (truth[valid], prediction[valid], table.weight[valid])
        return ConfusionTable(
            self.task.classes, rank if has_order(self.task) else None, correct, missed, false_alarms, lambda: cells
        )

    @cached_property
    def present(self) -> Ints:
        """The classes in the truth or the predictions."""
        return np.flatnonzero(self.observed.actual + self.observed.predicted)

    @cached_property
    def reported(self) -> Ints:
        """The classes that get a row: those present, and always both in a binary task."""
        return self.present if self.task.positive is None else np.arange(2)

    def resampled_table(self, resampler: Resampler) -> ConfusionTable:
        """Replicates that share a right and a wrong pseudo-row among the classes."""
        if ("table", resampler) not in self._made:
            self._made["table", resampler] = self._resample_table(resampler)
        table: ConfusionTable = self._made["table", resampler]
        return table

    def resampled_classes(self, resampler: Resampler) -> ClassCounts:
        """Replicates of the reported classes, each with pseudo-rows in its own four cells."""
        if ("classes", resampler) not in self._made:
            tp, fn, fp = self._resampled_margins(resampler)
            cells = np.array([tp, fp, fn, _remainder((tp + fn).sum(0), tp + fn + fp)])
            cells += resampler.pseudo_counts_of(self.counts.weight, (4, len(self.reported))).transpose(1, 2, 0)
            cells *= self.observed.n / cells.sum(0)
            self._made["classes", resampler] = ClassCounts(*cells.transpose(0, 2, 1))
        counts: ClassCounts = self._made["classes", resampler]
        return counts

    def _resampled_margins(self, resampler: Resampler) -> Floats:
        """The replicates come last here, and stay so in memory, since numpy is slow along a short axis."""
        if ("margins", resampler) not in self._made:
            truth, prediction, bucket = self.counts.codes
            if len(self.reported) < len(self.task.classes):
                truth, prediction = np.searchsorted(self.reported, [truth, prediction])
            by_bucket = _margins(truth, prediction, self.counts.weight, len(self.reported), bucket, BUCKETS)
            self._made["margins", resampler] = resampler.sums(by_bucket.transpose(2, 0, 1)).transpose(1, 2, 0).copy()
        return np.asarray(self._made["margins", resampler])

    def _resample_table(self, resampler: Resampler) -> ConfusionTable:
        observed, size = self.observed, len(self.task.classes)
        true = observed.actual.nonzero()[0]
        others = self.reported if len(self.reported) > 1 else np.arange(size)
        mistaken = others.take(others.searchsorted(true) + 1, mode="wrap")
        share = 1.0 if self.task.positive is not None else 1 / len(true)
        pseudo = resampler.pseudo_counts_of(self.counts.weight, (2, len(true)), share).transpose(1, 2, 0).copy()
        pseudo[1, mistaken == true] = 0
        margins = np.zeros((3, size, resampler.replicates))
        margins[:, self.reported] = self._resampled_margins(resampler)
        margins[:2, true] += pseudo
        margins[2, mistaken] += pseudo[1]
        scale = observed.n / margins[:2].sum((0, 1))

        def cells() -> tuple[Ints, Ints, Floats]:
            if len(observed.truth) * max(BUCKETS, resampler.replicates) > _MOST_RESAMPLED_CELLS:
                raise NoIntervalError("the confusion table has too many cells to resample")
            valid = self.counts.codes[1] < size
            truth, prediction, bucket = (code[valid] for code in self.counts.codes)
            cell = np.searchsorted(observed.truth * size + observed.prediction, truth * size + prediction)
            seen = resampler.sums(count([bucket, cell], (BUCKETS, len(observed.truth)), self.counts.weight[valid]))
            return (
                np.concatenate([observed.truth, true, true]),
                np.concatenate([observed.prediction, true, mistaken]),
                np.hstack([seen, pseudo[0].T, pseudo[1].T]) * scale[:, None],
            )

        correct, missed, false_alarms = (margins * scale).transpose(0, 2, 1)
        return ConfusionTable(observed.classes, observed.places, correct, missed, false_alarms, cells)


def _margins(truth: Ints, prediction: Ints, weight: Floats, size: int, bucket: Ints | int, buckets: int) -> Floats:
    """(Correct, missed, false alarms) by classes by buckets."""
    wrong = truth != prediction
    by_truth = np.bincount((wrong * size + truth) * buckets + bucket, weight, 2 * size * buckets)
    alarms = np.bincount(prediction * buckets + bucket, weight * wrong, size * buckets)[: size * buckets]
    return np.concatenate([by_truth, alarms], dtype=float).reshape(3, size, buckets)


@dataclass(frozen=True)
class Confusion(SetStatistic[ConfusionTally]):
    keep_rows: bool = False
    """McNemar's test needs to know which rows each model got right."""

    def tally_sets(self, batch: Batch, model: Model, sets: Sets, surveys: Sequence[None]) -> list[ConfusionTally]:
        truth, labels, size = batch.truth, batch.predictions[model.name].labels, len(batch.task.classes)
        assert truth is not None and labels is not None
        shape = (sets.count, size, size + bool(model.invalid), batch.buckets)
        counts = SparseCounts.of([sets.codes, truth, labels, batch.bucket], shape, batch.weight).along_first_axis()
        kept = [((truth[rows], labels[rows]),) for rows in sets.members] if self.keep_rows else [()] * sets.count
        return [ConfusionTally(batch.task, *own) for own in zip(counts, kept, strict=True)]

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 16 * min(rows, BUCKETS * len(task.classes) ** 2) + 8 * rows * self.keep_rows

    def bounded(self) -> "Confusion":
        return Confusion()
