"""The columns that say which labels a row has, whether true or predicted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from evalreport.common.arrays import Bools, Ints
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import listed, setting
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.dataset import Dataset
from evalreport.data.labels.targets import separator_of_tags
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.rows.task_rows import TaskRows
from evalreport.data.spelling import NO, NO_VALUE, YES, canonical, natural_order
from evalreport.kinds.multilabel.keys import LabelSetKeys
from evalreport.kinds.multilabel.reading.cells import MAX_LABELS, Contents, contents_of, items_of, too_many

Reader = Callable[[Chunk], Bools]
"""Gives a chunk's rows by labels, in column order."""
Places = Mapping[str, int]
"""Each label's place among the task's classes, unless it is left out."""

_IF_SPANS = "Set `task: spans` on the dataset to judge the entities that they mark."
_MISSING = frozenset([None, "NaN", *NO_VALUE, *map(str.upper, NO_VALUE), *map(str.title, NO_VALUE)])


class Indicators:
    """A column of yes or no for each label."""

    is_complete = True
    """Whether it names every label that it knows, and not only those that occur."""

    def __init__(self, columns: Mapping[str, Column]) -> None:
        self.columns = {canonical(label): column for label, column in columns.items()}
        self.counts: Mapping[str, int] = {}
        self.has_places = True

    def require(self, required: RowRequirements, partly: bool = False) -> None:
        """With `partly`, a row stays as long as one of its labels is known."""
        required.labels |= dict.fromkeys(self.columns.values(), frozenset() if partly else _MISSING)
        required.any_of |= dict.fromkeys(self.columns.values() if partly else (), _MISSING)

    def unknown_cells(self, rows: TaskRows) -> int:
        return sum(rows.scan.labels[column][label] for column in self.columns.values() for label in _MISSING)

    def labels(self, rows: TaskRows, where: str) -> list[str]:
        for column in self.columns.values():
            if strange := [
                text for text in rows.labels(column) if text.lower() not in YES | NO and text not in _MISSING
            ]:
                raise RefusedError(
                    f"{where}: column '{column.name}' holds {listed(strange, 3)}, but a label's column takes 1 and 0, "
                    "true and false, or yes and no. A code for unknown goes under `read.null_values`, and scores "
                    "under a model's `scores`. To leave another column "
                    "out, use a map from label to column in place of the pattern."
                )
        return list(self.columns)

    def reader(self, places: Places, size: int, unknown: bool = False) -> Reader:
        """A function that finds the cells that say yes, or else those that are `unknown`."""
        placed = [(places[label], column) for label, column in self.columns.items() if label in places]
        return partial(_read_indicators, placed, size, unknown)


def _read_indicators(columns: Sequence[tuple[int, Column]], size: int, unknown: bool, chunk: Chunk) -> Bools:
    marks = np.zeros((size, len(chunk)), bool)
    for place, column in columns:
        cells = chunk.labels(column)
        yes = frozenset(text for text in cells.values if text and text.lower() in YES)
        marks[place] |= cells.among(_MISSING if unknown else yes)
    return marks.T


class Sets:
    """One column whose cells list the labels, or hold a 0 or 1 for each."""

    def __init__(self, dataset: Dataset, column: Column) -> None:
        self.dataset, self.column = dataset, column
        self.separator = dataset.layout.spec.keys_of(LabelSetKeys).label_separator
        self.is_complete = False
        self.counts: Mapping[str, int] = {}
        """The rows of each label that the cells list."""
        self.has_places = False
        """Whether it says no to the labels that a row lacks."""
        self._found: list[str] = []

    def require(self, required: RowRequirements) -> None:
        required.add_cells(self.column)

    def labels(self, rows: TaskRows, where: str) -> list[str]:
        contents = reduce(partial(self._add, where), rows.map(partial(contents_of, self.column, self.separator)))
        self.has_places = bool(contents.keys or contents.vector_length)
        if length := contents.vector_length:
            self.is_complete, self._found = True, positional_labels(self.dataset, self.column, length, where)
        else:
            self.counts = {label: count for label, count in contents.counts.items() if label}
            self._found = sorted({*self.counts, *contents.keys}, key=natural_order)
            if not contents.keys:
                self._refuse_sequences(rows.first(), where)
                self._refuse_undivided(contents, where)
        return self._found

    def _add(self, where: str, first: Contents, second: Contents) -> Contents:
        if len((both := first + second).counts) > MAX_LABELS:
            raise too_many(where, f"column '{self.column.name}' has")
        return both

    def _refuse_sequences(self, chunk: Chunk, where: str) -> None:
        """As sets, the tags of a sentence's words would be right whichever words they were on."""
        start, items = f"{where}: column '{self.column.name}' holds", items_of(chunk, self.column, self.separator)
        lengths = items.lengths[:1000]
        pairs = (
            np.repeat(np.arange(len(lengths)), lengths) * len(items.labels.values) + items.labels.codes[: lengths.sum()]
        )
        repeats = len(np.unique(pairs)) < (1 if "O" in self._found else 0.75) * len(pairs)
        if "O" in self._found and any(label[:2] in ("B-", "I-") for label in self._found):
            raise RefusedError(f"{start} a tag for each word, such as {listed(self._found, 3)}. {_IF_SPANS}")
        if repeats and not (self.separator or self.dataset.layout.spec.task):
            raise RefusedError(
                f"{start} lists in which labels repeat, as the tags of a sentence's words do. {_IF_SPANS} If each "
                "list is a set of labels, set `task: multilabel`."
            )

    def _refuse_undivided(self, contents: Contents, where: str) -> None:
        marks = [separator_of_tags(self._found), *(() if self.separator else "|;")]
        for mark in filter(None, marks) if contents.lengths <= {0, 1} else ():
            if joined := [label for label in self._found if mark in label]:
                raise RefusedError(
                    f"{where}: column '{self.column.name}' has labels such as {listed(joined, 2)}. To divide them, "
                    f"set {setting('label_separator', mark)} on the dataset. If each is one label, set it to a mark "
                    "that no label has."
                )

    def counter(self, labels: frozenset[str | None]) -> Callable[[Chunk], Ints]:
        """A function that counts how many of these labels each row has."""
        return partial(_count_among, self.column, self.separator, labels)

    def reader(self, places: Places, size: int) -> Reader:
        in_order = [places.get(label, size) for label in self._found] if self.is_complete else None
        return _SetReader(self.column, self.separator, dict(places), in_order, size)


def _count_among(column: Column, separator: str | None, labels: frozenset[str | None], chunk: Chunk) -> Ints:
    items = items_of(chunk, column, separator)
    return np.bincount(items.rows[items.labels.among(labels)], minlength=len(chunk))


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
