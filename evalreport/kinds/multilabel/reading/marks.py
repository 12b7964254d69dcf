"""The columns that say which labels a row has, whether true or predicted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from evalreport.common.arrays import Bools
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import listed, setting
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.dataset import Dataset
from evalreport.data.labels.placeholders import looks_like_placeholder
from evalreport.data.rows.needs import RowRequirements
from evalreport.data.rows.task_rows import TaskRows
from evalreport.data.spelling import NO_VALUE, canonical, natural_order
from evalreport.kinds.multilabel.keys import LabelSetKeys
from evalreport.kinds.multilabel.reading.cells import MAX_LABELS, Contents, contents_of, items_of, too_many
from evalreport.kinds.multilabel.recognising import NO, YES

Reader = Callable[[Chunk], Bools]
"""Gives a chunk's rows by labels, in column order."""
Places = Mapping[str, int]
"""Each label's place among the task's classes, unless it is left out."""

_MISSING = frozenset([None, "NaN", *NO_VALUE, *map(str.upper, NO_VALUE), *map(str.title, NO_VALUE)])
_USUAL_SEPARATORS = "|;,"


class Indicators:
    """A column of yes or no for each label."""

    is_complete = True
    """Whether it names every label that it knows, and not only those that occur."""

    def __init__(self, columns: Mapping[str, Column]) -> None:
        self.columns = {canonical(label): column for label, column in columns.items()}

    def add_needs(self, needs: RowRequirements) -> RowRequirements:
        return replace(needs, labels={**needs.labels, **dict.fromkeys(self.columns.values(), _MISSING)})

    def labels(self, rows: TaskRows, where: str) -> list[str]:
        for column in self.columns.values():
            if strange := [text for text in rows.labels(column) if text.lower() not in YES | NO]:
                raise RefusedError(
                    f"{where}: column '{column.name}' holds {listed(strange, 3)}, but a label's column takes 1 and 0, "
                    "true and false, or yes and no. Scores go under a model's `scores`. To leave another column "
                    "out, use a map from label to column in place of the pattern."
                )
        return list(self.columns)

    def reader(self, places: Places, size: int) -> Reader:
        placed = [(places[label], column) for label, column in self.columns.items() if label in places]
        return partial(_read_indicators, placed, size)


def _read_indicators(columns: Sequence[tuple[int, Column]], size: int, chunk: Chunk) -> Bools:
    marks = np.zeros((size, len(chunk)), bool)
    for place, column in columns:
        cells = chunk.labels(column)
        marks[place] |= cells.among(frozenset(text for text in cells.values if text and text.lower() in YES))
    return marks.T


class Sets:
    """One column whose cells list the labels, or hold a 0 or 1 for each."""

    def __init__(self, dataset: Dataset, column: Column) -> None:
        self.dataset, self.column = dataset, column
        self.separator = dataset.layout.spec.keys_of(LabelSetKeys).label_separator
        self.is_complete = False
        self._found: list[str] = []

    def add_needs(self, needs: RowRequirements) -> RowRequirements:
        return replace(needs, sets=(*needs.sets, self.column))

    def labels(self, rows: TaskRows, where: str) -> list[str]:
        contents = reduce(partial(self._add, where), rows.map(partial(_contents, self.column, self.separator)))
        if length := contents.vector_length:
            self.is_complete, self._found = True, positional_labels(self.dataset, self.column, length, where)
        else:
            self._found = sorted(filter(None, contents.counts), key=natural_order)
            self._warn_of_separators(contents)
            self._warn_of_placeholders()
        return self._found

    def _add(self, where: str, first: Contents, second: Contents) -> Contents:
        if len((both := first + second).counts) > MAX_LABELS:
            raise too_many(where, f"column '{self.column.name}' has")
        return both

    def _warn_of_placeholders(self) -> None:
        if not self.dataset.layout.spec.classes and (
            found := [label for label in self._found if looks_like_placeholder(label)]
        ):
            self.dataset.warnings.append(
                f"column '{self.column.name}' holds {listed(found)}, which counts as a label but looks like a "
                f"placeholder. If such a cell has no labels, set {setting('read', {'null_values': found})}. "
                "Otherwise list the labels to evaluate under `classes`."
            )

    def _warn_of_separators(self, contents: Contents) -> None:
        for mark in _USUAL_SEPARATORS if contents.lengths <= {0, 1} else ():
            if joined := [label for label in self._found if mark in label]:
                self.dataset.warnings.append(
                    f"each cell of column '{self.column.name}' counts as one label, even {listed(joined, 2)}. To "
                    f"divide them, set {setting('label_separator', mark)} on the dataset."
                )

    def reader(self, places: Places, size: int) -> Reader:
        in_order = [places.get(label, size) for label in self._found] if self.is_complete else None
        return _SetReader(self.column, self.separator, dict(places), in_order, size)


def _contents(column: Column, separator: str | None, chunk: Chunk) -> Contents:
    return contents_of(chunk, column, separator)


def positional_labels(dataset: Dataset, column: Column, length: int, where: str) -> list[str]:
    """The labels of a list that has a place for each: those of `classes`, or else 0, 1, 2 and so on."""
    declared = dataset.layout.spec.classes
    if declared and len(declared) != length:
        raise RefusedError(
            f"{where}: the lists in column '{column.name}' have {length:,} places, one for each label, but "
            f"`classes` names {len(declared):,}. List all the labels there, in the lists' order."
        )
    return [canonical(label) for label in declared or map(str, range(length))]


@dataclass(frozen=True)
class _SetReader:
    column: Column
    separator: str | None
    places: Places
    in_order: Sequence[int] | None
    """For lists of zeros and ones, the place of each item."""
    size: int

    def __call__(self, chunk: Chunk) -> Bools:
        items, spare = items_of(chunk, self.column, self.separator), self.size  # takes the labels that are left out
        if self.in_order is None:
            place = items.labels.lookup(np.array([self.places.get(one or "", spare) for one in items.labels.values]))
        else:
            place = np.resize(self.in_order, len(items.labels.codes))
            place[~items.labels.among(frozenset(YES))] = spare
        marks = np.zeros((spare + 1, len(chunk)), bool)
        marks[place, items.rows] = True
        return marks[:spare].T


Marks = Indicators | Sets


def marks_in(dataset: Dataset, column: Column | None, columns: Mapping[str, Column]) -> Marks | None:
    return Sets(dataset, column) if column else Indicators(columns) if columns else None
