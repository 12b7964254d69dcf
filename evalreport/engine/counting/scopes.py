"""The sets of rows that are counted apart: slices, and within them folds or repeats."""

from dataclasses import dataclass

import numpy as np

from evalreport.arrays import Ints
from evalreport.batch import Batch
from evalreport.task import Task


@dataclass(frozen=True)
class Scope:
    """The rows that a result describes: all of them, or one slice."""

    slicing: int | None = None
    index: int = 0
    label: str | None = None
    key: str | None = None


EVERYTHING = Scope()


@dataclass(frozen=True)
class Part:
    scope: Scope
    folds: range | None = None


def scopes_of(task: Task) -> list[Scope]:
    slices = [
        Scope(number, index, label, key)
        for number, slicing in enumerate(task.slicings)
        for index, (label, key) in enumerate(zip(slicing.labels, slicing.keys, strict=True))
    ]
    return [EVERYTHING, *slices]


def parts_of(scope: Scope, task: Task, per_fold: bool = False) -> list[Part]:
    """The parts whose values are averaged: the folds, or else the repeats."""
    if task.folds == 1 or (task.repeats == 1 and not per_fold):
        return [Part(scope)]
    step = 1 if per_fold else task.folds
    return [Part(scope, range(first, first + step)) for first in range(0, task.folds * task.repeats, step)]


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
        scope, index = part.scope, None
        if scope.slicing is not None:
            index = self._by_slice[scope.slicing][scope.index]
        if part.folds is not None:
            assert self.batch.fold is not None
            fold = self.batch.fold if index is None else self.batch.fold[index]
            inside = np.flatnonzero((fold >= part.folds.start) & (fold < part.folds.stop))
            index = inside if index is None else index[inside]
        return self.batch if index is None else self.batch.take(index)
