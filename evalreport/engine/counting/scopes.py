"""The sets of rows that are counted apart: slices, and within them folds or repeats."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evalreport.common.arrays import Ints
from evalreport.core.batch import Batch
from evalreport.core.task import Task
from evalreport.statistics.base import Sets


@dataclass(frozen=True)
class Scope:
    """The rows that a result describes: all of them, one slice, or those outside some slices."""

    slicing: int | None = None
    index: int = 0
    label: str | None = None
    key: str | None = None
    outside: frozenset[int] | None = None


EVERYTHING = Scope()


@dataclass(frozen=True)
class Part:
    scope: Scope
    folds: range | None = None
    uses_truth: bool = True
    """If true, only the labelled rows belong to it. If false, every row does, without its truth."""


def scopes_of(task: Task) -> list[Scope]:
    slices = [
        Scope(number, index, label, key)
        for number, slicing in enumerate(task.slicings)
        for index, (label, key) in enumerate(zip(slicing.labels, slicing.keys, strict=True))
    ]
    return [EVERYTHING, *slices]


def parts_of(scope: Scope, task: Task, per_fold: bool = False, uses_truth: bool = True) -> list[Part]:
    """The parts whose values are averaged: the folds, or else the repeats."""
    per_fold = per_fold and task.folds < task.rows  # one row has no ranking of its own
    if task.folds == 1 or (task.repeats == 1 and not per_fold):
        return [Part(scope, None, uses_truth)]
    step = 1 if per_fold else task.folds
    firsts = range(0, task.folds * task.repeats, step)
    return [Part(scope, range(first, first + step), uses_truth) for first in firsts]


class RowPicker:
    """Picks parts' rows out of a batch. One sort serves all the slices of a slicing."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        _ = batch.bucket  # computed once, so that each thread does not
        slicings = zip(batch.slices, batch.task.slicings, strict=False)
        self._slices = [Sets(codes, len(slicing.labels)) for codes, slicing in slicings]

    def prepare(self, parts: Sequence[Part]) -> None:
        """Computes the slices' members once, so that each thread does not."""
        for slicing in {part.scope.slicing for part in parts if part.scope.outside is None}:
            _ = slicing is None or self._slices[slicing].members

    def rows(self, part: Part) -> Batch:
        scope = part.scope
        index: Ints | None = None
        if scope.slicing is not None and scope.outside is not None:
            is_outside = np.ones(self._slices[scope.slicing].count, bool)
            is_outside[list(scope.outside)] = False
            index = np.flatnonzero(is_outside.take(self.batch.slices[scope.slicing]))
        elif scope.slicing is not None:
            index = self._slices[scope.slicing].members[scope.index]
        return self._among(index, part)

    def together(self, parts: Sequence[Part]) -> tuple[Batch, Sets]:
        """The rows of parts that differ only in their slice, which ascends, and which part each row is in."""
        slicing = parts[0].scope.slicing
        assert slicing is not None
        slices, chosen = self._slices[slicing], [part.scope.index for part in parts]
        if len(chosen) == slices.count:
            rows = self._among(None, parts[0])
            return rows, slices if len(rows) == len(self.batch) else replace(slices, codes=rows.slices[slicing])
        rows = self._among(np.concatenate([slices.members[index] for index in chosen]), parts[0])
        places = np.zeros(slices.count, np.min_scalar_type(len(chosen)))
        places[chosen] = np.arange(len(chosen))
        return rows, Sets(places.take(rows.slices[slicing]), len(chosen))

    def _among(self, index: Ints | None, part: Part) -> Batch:
        if part.folds is not None:
            assert self.batch.fold is not None
            fold = self.batch.fold if index is None else self.batch.fold[index]
            inside = np.flatnonzero((fold >= part.folds.start) & (fold < part.folds.stop))
            index = inside if index is None else index[inside]
        batch = self.batch if part.uses_truth else self.batch.without_truth()
        rows = batch if index is None else batch.take(index)
        return rows.labelled_rows() if part.uses_truth else rows
