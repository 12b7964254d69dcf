"""True labels against predicted labels."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from evalreport.common.arrays import Floats, Ints, Shared
from evalreport.common.errors import UndefinedError
from evalreport.common.threads import cached_property
from evalreport.core.batch import BUCKETS, Batch
from evalreport.core.task import Model, Task
from evalreport.statistics.base import Sets, SetStatistic, Summable
from evalreport.statistics.bayesian_bootstrap import NoIntervalError, Resampler
from evalreport.statistics.counting import SparseCounts, count, sum_by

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
    """`whole - part`, or 0 where that is only rounding error."""
    rest = whole - part
    return np.where(rest > rounding * whole, rest, 0.0)


@dataclass(frozen=True)
class ConfusionTally(Summable):
    task: Task
    counts: SparseCounts
    """Truth by prediction by bucket. A prediction after the last class is an invalid answer."""
    rows: tuple[tuple[Ints, Ints], ...] = ()
    """Each batch's truth and labels, if they were kept."""

    not_summed = ("task",)

    @cached_property
    def observed(self) -> ConfusionTable:
        return self.join([self], []).observed

    @property
    def layout(self) -> Hashable:
        """Tallies can be joined if they have the same true classes, and the same classes in all."""
        (size, labels, buckets), cells = self.counts.shape, self.counts.cells
        truth, prediction = np.divmod(cells // buckets, labels)
        true = np.bincount(truth, minlength=size) > 0
        return labels, true.tobytes(), (true | (np.bincount(prediction, minlength=size)[:size] > 0)).tobytes()

    @staticmethod
    def join(tallies: Sequence["ConfusionTally"], resamplers: Sequence[Resampler]) -> "Confusions":
        return Confusions(tallies[0].task, [tally.counts for tally in tallies], resamplers)


class Confusions:
    """Tallies of one layout and their replicates. These lie side by side, since numpy is slow along a short axis."""

    def __init__(self, task: Task, counts: Sequence[SparseCounts], resamplers: Sequence[Resampler]) -> None:
        self._task, self._counts, self._resamplers = task, SparseCounts.stacked(counts), resamplers
        self._seeds = list(zip(resamplers, (own.weight for own in counts), strict=False))
        self._tables: dict[float, ConfusionTable] = {}
        table, size = self._counts.without_last_axis(), len(task.classes)
        place, truth, prediction = table.codes
        margins = _margins(truth, prediction, table.weight, size, place, len(counts))
        is_present, self._n = margins.any((0, 2)), margins[:2].sum((0, 1))[:, None]
        self._true = np.flatnonzero(margins[:2].any((0, 2)))
        self.reported = np.flatnonzero(is_present) if task.positive is None else np.arange(2)
        """The classes that get a row: those in the truth or the predictions, and always both in a binary task."""
        rank = np.arange(size) if task.classes_declared else is_present.cumsum() - 1
        correct, missed, alarms = margins.swapaxes(1, 2) if len(counts) > 1 else margins[..., 0]
        cells = partial(_observed_cells, table)
        self.observed = ConfusionTable(task.classes, rank if has_order(task) else None, correct, missed, alarms, cells)

    @cached_property
    def _resampled(self) -> Floats:
        """(Correct, missed, false alarms) by reported classes by tallies by replicates."""
        (place, truth, prediction, bucket), size, tallies = self._counts.codes, len(self.reported), len(self._n)
        if size < len(self._task.classes):
            truth, prediction = np.searchsorted(self.reported, [truth, prediction])
        by_bucket = _margins(truth, prediction, self._counts.weight, size, place * BUCKETS + bucket, tallies * BUCKETS)
        return self._resamplers[0].sums_along_last(by_bucket.reshape(3, size, tallies, BUCKETS))

    def _drawn(self, cells: int, share: float) -> Floats:
        return np.array([one.pseudo_counts(one.generator(own), (cells,), share).ravel() for one, own in self._seeds])

    @cached_property
    def _drawn_whole(self) -> Floats:
        """Drawing is slow, so a table of two classes reuses the first of the numbers drawn for its classes."""
        return self._drawn(4 * len(self.reported), 1)

    def _pseudo_counts(self, shape: tuple[int, int], share: float) -> Floats:
        """`shape` by tallies by replicates."""
        cells, replicates = shape[0] * shape[1], self._resamplers[0].replicates
        drawn = self._drawn_whole[:, : replicates * cells] if share == 1 else self._drawn(cells, share)
        return drawn.reshape(-1, replicates, *shape).transpose(2, 3, 0, 1).copy()

    @cached_property
    def resampled_classes(self) -> ClassCounts:
        """Replicates of the reported classes, each with pseudo-rows in its own four cells."""
        tp, fn, fp = self._resampled
        cells = self._pseudo_counts((4, len(self.reported)), 1)
        for cell, seen in zip(cells, (tp, fp, fn, _remainder((tp + fn).sum(0), tp + fn + fp)), strict=True):
            cell += seen
        cells *= self._n / cells.sum(0)
        return ClassCounts(*cells.reshape(4, len(self.reported), -1).swapaxes(1, 2))

    def resampled_table(self, pseudo_rows: float = 1) -> ConfusionTable:
        """Replicates in which the classes share a right and a wrong pseudo-row, times `pseudo_rows`."""
        if pseudo_rows in self._tables:
            return self._tables[pseudo_rows]
        size, true = len(self._task.classes), self._true
        others = self.reported if len(self.reported) > 1 else np.arange(size)
        mistaken = np.roll(others, -1)[others.searchsorted(true)]  # what a wrong pseudo-row of each class is taken for
        pseudo = self._pseudo_counts((2, len(true)), pseudo_rows / (len(true) if self._task.positive is None else 1))
        pseudo[1] *= size > 1
        margins = np.zeros((3, size, *pseudo.shape[2:]))
        margins[:, self.reported] = self._resampled
        margins[:2, true] += pseudo
        margins[2, mistaken] += pseudo[1]
        margins *= (scale := self._n / margins[:2].sum((0, 1)))
        cells = partial(_resampled_cells, self._counts, self._resamplers[0], (true, mistaken, pseudo), scale)
        correct, missed, alarms = margins.reshape(3, size, -1).swapaxes(1, 2)
        table = ConfusionTable(self._task.classes, self.observed.places, correct, missed, alarms, cells)
        return self._tables.setdefault(pseudo_rows, table)


def _valid_cells(counts: SparseCounts, most: float = np.inf) -> tuple[Ints, Ints, Floats]:
    """The truth and the prediction of each cell that any tally has, and its weights by tally and any further axis."""
    (tallies, size, _, *further), valid = counts.shape, counts.codes[2] < counts.shape[1]
    place, truth, prediction, *others = (code[valid] for code in counts.codes)
    cells, cell = np.unique(truth * size + prediction, return_inverse=True)
    if len(cells) * tallies > most:
        raise NoIntervalError("the confusion table has too many cells to resample")
    shape = (len(cells), tallies, *further)
    return *np.divmod(cells, size), count([cell, place, *others], shape, counts.weight[valid])


def _observed_cells(table: SparseCounts) -> tuple[Ints, Ints, Floats]:
    truth, prediction, weight = _valid_cells(table)
    return truth, prediction, weight.T if table.shape[0] > 1 else weight[:, 0]


def _resampled_cells(
    counts: SparseCounts, resampler: Resampler, pseudo_rows: tuple[Ints, Ints, Floats], scale: Floats
) -> tuple[Ints, Ints, Floats]:
    truth, prediction, by_bucket = _valid_cells(counts, _MOST_RESAMPLED_CELLS / max(BUCKETS, resampler.replicates))
    true, mistaken, pseudo = pseudo_rows
    weight = np.concatenate([resampler.sums_along_last(by_bucket), *pseudo]) * scale
    cells = np.concatenate([truth, true, true]), np.concatenate([prediction, true, mistaken])
    return *cells, weight.reshape(len(weight), -1).T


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
