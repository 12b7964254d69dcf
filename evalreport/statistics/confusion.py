"""True labels against predicted labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NoReturn

import numpy as np

from evalreport.common.arrays import Floats, Ints, Shared
from evalreport.common.errors import UndefinedError
from evalreport.common.threads import cached_property
from evalreport.core.batch import BUCKETS, Batch
from evalreport.core.task import Model, Task
from evalreport.statistics.bayesian_bootstrap import NoIntervalError, Resampler
from evalreport.statistics.counting import SparseCounts, count, sum_by
from evalreport.statistics.sets import Sets, SetStatistic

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
    _made: dict[Resampler, "_Replicates"] = field(default_factory=dict)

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
        return self._replicates(resampler).table

    def resampled_classes(self, resampler: Resampler) -> ClassCounts:
        """Replicates of the reported classes, each with pseudo-rows in its own four cells."""
        return self._replicates(resampler).classes

    def _replicates(self, resampler: Resampler) -> "_Replicates":
        if resampler not in self._made:
            self._made[resampler] = _Replicates(self.task, [self.counts], self.observed, self.reported, [resampler])
        return self._made[resampler]


class BinaryTallies:
    """The tallies of several slices as one, so that a formula serves them all in one call."""

    def __init__(self, tallies: Sequence[ConfusionTally], resamplers: Sequence[Resampler]) -> None:
        task, counts = tallies[0].task, [tally.counts for tally in tallies]
        table = SparseCounts.stacked(counts).without_last_axis()
        place, truth, prediction = table.codes
        correct, missed, false_alarms = _margins(truth, prediction, table.weight, 2, place, len(counts)).swapaxes(1, 2)
        self.observed = ConfusionTable(task.classes, None, correct, missed, false_alarms, _no_cells)
        """With an axis for the tallies in front."""
        self.replicates = _Replicates(task, counts, self.observed, np.arange(2), resamplers)


def _no_cells() -> NoReturn:
    raise NotImplementedError("the cells differ from tally to tally")


@dataclass(frozen=True)
class _Replicates:
    """Those of one tally after another. They lie side by side in memory, since numpy is slow along a short axis."""

    task: Task
    counts: Sequence[SparseCounts]
    observed: ConfusionTable
    reported: Ints
    resamplers: Sequence[Resampler]

    @cached_property
    def _margins(self) -> Floats:
        """(Correct, missed, false alarms) by reported classes by tallies by replicates."""
        stacked, size, tallies = SparseCounts.stacked(self.counts), len(self.reported), len(self.counts)
        place, truth, prediction, bucket = stacked.codes
        if size < len(self.task.classes):
            truth, prediction = np.searchsorted(self.reported, [truth, prediction])
        by_bucket = _margins(truth, prediction, stacked.weight, size, place * BUCKETS + bucket, tallies * BUCKETS)
        return self.resamplers[0].sums_along_last(by_bucket.reshape(3, size, tallies, BUCKETS))

    @cached_property
    def classes(self) -> ClassCounts:
        tp, fn, fp = self._margins
        cells = np.array([tp, fp, fn, _remainder((tp + fn).sum(0), tp + fn + fp)])
        for place, (counts, resampler) in enumerate(zip(self.counts, self.resamplers, strict=True)):
            cells[:, :, place] += resampler.pseudo_counts_of(counts.weight, cells.shape[:2]).transpose(1, 2, 0)
        cells *= self.observed.n[..., None] / cells.sum(0)
        return ClassCounts(*cells.reshape(4, len(self.reported), -1).swapaxes(1, 2))

    @cached_property
    def table(self) -> ConfusionTable:
        observed, size, reported = self.observed, len(self.task.classes), self.reported
        others = reported if len(reported) > 1 else np.arange(size)
        mistaken = np.zeros(size, np.intp)  # what a wrong pseudo-row of each class is taken for
        mistaken[others] = np.roll(others, -1)
        pseudo = np.zeros((2, size, *self._margins.shape[2:]))
        for place, actual in enumerate(observed.actual.reshape(-1, size)):
            true = actual.nonzero()[0]
            share = 1.0 if self.task.positive is not None else 1 / len(true)
            drawn = self.resamplers[place].pseudo_counts_of(self.counts[place].weight, (2, len(true)), share)
            pseudo[:, true, place] = drawn.transpose(1, 2, 0)
        pseudo[1] *= size > 1
        margins = np.zeros((3, *pseudo.shape[1:]))
        margins[:, reported] = self._margins
        margins[:2] += pseudo
        margins[2, mistaken[others]] += pseudo[1, others]
        margins *= (scale := observed.n[..., None] / margins[:2].sum((0, 1)))
        # A copy, without what is cached: a cycle would keep the replicates in memory.
        cells = (
            _no_cells
            if observed.n.ndim
            else partial(_resampled_cells, replace(self), mistaken, pseudo[:, :, 0], scale[0])
        )
        correct, missed, false_alarms = margins.reshape(3, size, -1).swapaxes(1, 2)
        return ConfusionTable(observed.classes, observed.places, correct, missed, false_alarms, cells)


def _resampled_cells(of: _Replicates, mistaken: Ints, pseudo: Floats, scale: Floats) -> tuple[Ints, Ints, Floats]:
    [counts], [resampler], observed, size = of.counts, of.resamplers, of.observed, len(of.task.classes)
    if len(observed.truth) * max(BUCKETS, resampler.replicates) > _MOST_RESAMPLED_CELLS:
        raise NoIntervalError("the confusion table has too many cells to resample")
    valid, true = counts.codes[1] < size, observed.actual.nonzero()[0]
    truth, prediction, bucket = (code[valid] for code in counts.codes)
    cell = np.searchsorted(observed.truth * size + observed.prediction, truth * size + prediction)
    seen = resampler.sums(count([bucket, cell], (BUCKETS, len(observed.truth)), counts.weight[valid]))
    return (
        np.concatenate([observed.truth, true, true]),
        np.concatenate([observed.prediction, true, mistaken[true]]),
        np.hstack([seen, pseudo[0, true].T, pseudo[1, true].T]) * scale[:, None],
    )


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
