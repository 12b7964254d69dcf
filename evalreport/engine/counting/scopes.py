"""The sets of rows that are counted apart: slices, and within them folds or repeats."""

from dataclasses import dataclass

import numpy as np

from evalreport.arrays import Ints
from evalreport.batch import Batch
from evalreport.task import Task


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


class Divider:
    """Picks a part's rows out of a batch. One sort serves all the slices of a slicing."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self._by_slice: dict[int, list[Ints]] = {}

    def prepare(self, scope: Scope) -> None:
        if scope.slicing is not None and scope.slicing not in self._by_slice:
            size = len(self.batch.task.slicings[scope.slicing].labels)
            codes = self.batch.slices[scope.slicing].astype(np.min_scalar_type(size), copy=False)
            order = np.argsort(codes, kind="stable")  # a radix sort, for narrow codes
            self._by_slice[scope.slicing] = np.split(order, np.cumsum(np.bincount(codes, minlength=size))[:-1])

    def rows(self, part: Part) -> Batch:
        """The part's scope must have been prepared."""
        scope = part.scope
        index: Ints | None = None
        if scope.slicing is not None and scope.outside is not None:
            index = np.flatnonzero(np.isin(self.batch.slices[scope.slicing], list(scope.outside), invert=True))
        elif scope.slicing is not None:
            index = self._by_slice[scope.slicing][scope.index]
        if part.folds is not None:
            assert self.batch.fold is not None
            fold = self.batch.fold if index is None else self.batch.fold[index]
            inside = np.flatnonzero((fold >= part.folds.start) & (fold < part.folds.stop))
            index = inside if index is None else index[inside]
        batch = self.batch if part.uses_truth else self.batch.without_truth()
        rows = batch if index is None else batch.take(index)
        return rows.labelled_rows() if part.uses_truth else rows
