"""A task's labels, and the columns that say which of them a row has, whether true or predicted."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from evalreport.common.arrays import Bools, Ints
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted, listed, setting
from evalreport.core.kinds import IF_SPANS
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.dataset import Dataset
from evalreport.data.labels.targets import refuse_variants, separator_of_tags
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.rows.task_rows import TaskRows
from evalreport.data.spelling import NO, NO_VALUE, YES, canonical, is_integer, natural_order, variants
from evalreport.kinds.multilabel.cells import MAX_LABELS, Items, too_many
from evalreport.kinds.multilabel.keys import LabelSetKeys

Reader = Callable[[Chunk], Bools]
"""Gives a chunk's rows by labels, in column order."""
Places = Mapping[str, int]
"""Each label's place among the task's classes, unless it is left out."""
_MISSING = frozenset([None, "NaN", *NO_VALUE, *map(str.upper, NO_VALUE), *map(str.title, NO_VALUE)])


class LabelSet:
    """The declared labels if there are any, and otherwise the true ones and then those that models have places for."""

    def __init__(self, dataset: Dataset, true: Sequence[str], rows: Mapping[str, int]) -> None:
        """`rows` counts the true labels that are written in cells, where one label may have several spellings."""
        spec, self._warn = dataset.layout.spec, dataset.warnings.append
        self._renamed = {canonical(old): canonical(new) for old, new in spec.labels.items()}
        self.declared, self._has_truth = bool(spec.classes), bool(true)
        self.places: dict[str, int] = {}
        self._folded: dict[str, list[str]] = {}
        groups = [] if spec.classes else variants({one: n for one, n in rows.items() if one not in self._renamed})
        for group in groups:
            refuse_variants(dataset.layout, group, ())
            self._renamed |= dict.fromkeys(group[1:], group[0])
        for label in map(canonical, spec.classes) if spec.classes else true:
            self._add(self._renamed.get(label, label))
        if left_out := self.unknown(true):
            self._warn(f"the target has the labels {listed(left_out)}, which are not in `classes` and are left out.")

    def _add(self, name: str) -> None:
        if name not in self.places:
            self.places[name] = len(self.places)
            self._folded.setdefault(name.casefold(), []).append(name)

    def name(self, label: str) -> str:
        """A label that is a known one apart from letter case is that one."""
        name = self._renamed.get(label, label)
        alike = self._folded.get(name.casefold(), [])
        return alike[0] if len(alike) == 1 else name

    def unknown(self, labels: Iterable[str]) -> list[str]:
        return [label for label in labels if self.name(label) not in self.places]

    def admit(self, labels: Collection[str], model: str, where: str, has_places: bool) -> None:
        """A label that the target lacks joins if the model has a column or a score for it, or if it is a code."""
        unknown, are_codes = self.unknown(labels), all(map(is_integer, self.places))
        if self.places and len(unknown) == len(labels) > 0:
            raise RefusedError(
                f"{where}: model '{model}' shares no label with the truth. It has {listed(labels)}, and the target has "
                f"{listed(self.places)}. Say which is which with the dataset's `labels` or, for lists of scores, give "
                "their order under `classes`."
            )
        if self.declared:
            return
        new = [one for one in unknown if has_places or not self._has_truth or (are_codes and is_integer(one))]
        if new and self._has_truth:
            self._warn(f"model '{model}' has the labels {listed(new)}, which the target never holds.")
        for label in new:
            self._add(self.name(label))

    def invalid(self, labels: Iterable[str], model: str) -> frozenset[str | None]:
        """Those of a model's labels that are none of the task's, unless `classes` picks some labels out of many."""
        unknown = self.unknown(labels)
        if unknown:
            fate = "`classes` lacks. They are left out" if self.declared else "the target never holds. They are wrong"
            self._warn(f"model '{model}' gives {counted(len(unknown), 'label')} that {fate}.")
        return frozenset(() if self.declared else unknown)

    def require_all(self, labels: Iterable[str], start: str) -> None:
        """`start` begins the refusal, which goes on with the task's labels that are not among these."""
        given = set(map(self.name, labels))
        if lacking := [name for name in self.places if name not in given]:
            fix = "Add those, or list the labels to evaluate under the dataset's `classes`."
            raise RefusedError(f"{start} for {listed(lacking)}. {fix}")

    def places_of(self, labels: Iterable[str]) -> Places:
        return {label: self.places[name] for label in labels if (name := self.name(label)) in self.places}

    def reader(self, read: Callable[[Places, int, Chunk], Bools], labels: Iterable[str]) -> Reader:
        return partial(read, self.places_of(labels), len(self.places))


class Indicators:
    """A column of yes or no for each label."""

    has_places = is_complete = True
    counts: Mapping[str, int] = {}

    def __init__(self, columns: Mapping[str, Column]) -> None:
        self.columns = {canonical(label): column for label, column in columns.items()}

    def require(self, required: RowRequirements, partly: bool = False) -> None:
        """With `partly`, a row stays as long as one of its labels is known."""
        required.labels |= dict.fromkeys(self.columns.values(), frozenset() if partly else _MISSING)
        required.any_of |= dict.fromkeys(self.columns.values() if partly else (), _MISSING)

    def unknown_cells(self, rows: TaskRows) -> int:
        return sum(rows.scan.labels[column][label] for column in self.columns.values() for label in _MISSING)

    def labels(self, rows: TaskRows, where: str, true: Collection[str] = ()) -> list[str]:
        for column in self.columns.values():
            strange = [text for text in rows.labels(column) if text.lower() not in YES | NO and text not in _MISSING]
            if strange:
                raise RefusedError(
                    f"{where}: column '{column.name}' holds {listed(strange, 3)}, but a label's column takes 1 and 0, "
                    "true and false, or yes and no. A code for unknown goes under `read.null_values`, and scores "
                    "under a model's `scores`. To leave another column out, use a map in place of the pattern."
                )
        return list(self.columns)

    def read(self, places: Places, size: int, chunk: Chunk, unknown: bool = False) -> Bools:
        """The cells that say yes, or else those that are `unknown`."""
        marks = np.zeros((size, len(chunk)), bool)
        for label, place in places.items():
            cells = chunk.labels(self.columns[label])
            yes = frozenset(text for text in cells.values if text and text.lower() in YES)
            marks[place] |= cells.among(_MISSING if unknown else yes)
        return marks.T


class Sets:
    """One column whose cells list the labels, or hold a 0 or 1 for each."""

    def __init__(self, column: Column, separator: str | None) -> None:
        self.column, self.separator = column, separator
        self.has_places = False
        """Whether it says no to the labels that a row lacks."""
        self.is_complete = False
        """Whether it has a place for every label that it knows, and not only for those that occur."""
        self.counts = Counter[str]()
        """The rows of each label that the cells list."""
        self._found: list[str] = []

    def require(self, required: RowRequirements) -> None:
        required.add_cells(self.column)

    def items(self, chunk: Chunk) -> Items:
        return chunk.once(("items", self.column), partial(Items, chunk, self.column, self.separator))

    def _contents(self, chunk: Chunk) -> tuple[Counter[str | None], list[int], frozenset[str]]:
        items = self.items(chunk)
        return items.labels.counts, np.unique(items.lengths).tolist(), items.keys

    def labels(self, rows: TaskRows, where: str, true: Collection[str] = ()) -> list[str]:
        """Takes a pass over the rows. For a model's column, `true` has the target's labels."""
        counts, lengths, keys = Counter[str | None](), set[int](), set[str]()
        for own_counts, own_lengths, own_keys in rows.map(self._contents):
            counts.update(own_counts)
            lengths.update(filter(None, own_lengths))
            keys.update(own_keys)
            if len(counts) > MAX_LABELS:
                raise too_many(where, f"column '{self.column.name}' has")
        are_marks = not keys and counts.keys() <= {"0", "1", "true", "false"}
        self.is_complete = are_marks and len(lengths) == 1 and min(lengths) > 1
        self.has_places = self.is_complete or bool(keys)
        if self.is_complete:
            self._found = positional_labels(rows.dataset, self.column, min(lengths), where)
        else:
            self.counts = Counter({label: count for label, count in counts.items() if label})
            self._found = sorted({*self.counts, *keys}, key=natural_order)
        if not self.has_places:
            self._refuse_sequences(rows, f"{where}: column '{self.column.name}' holds")
            self._refuse_undivided(true, lengths <= {1}, where)
        return self._found

    def _refuse_sequences(self, rows: TaskRows, start: str) -> None:
        """As sets, the tags of a sentence's words would be right whichever words they were on."""
        if "O" in self._found and any(label[:2] in ("B-", "I-") for label in self._found):
            raise RefusedError(f"{start} a tag for each word, such as {listed(self._found, 3)}. {IF_SPANS}")
        items = self.items(rows.first())
        sampled = items.lengths[:1000].sum()
        distinct = set(zip(items.rows[:sampled].tolist(), items.labels.codes[:sampled].tolist(), strict=True))
        repeats = len(distinct) < (1 if "O" in self._found else 0.75) * sampled
        if repeats and not (self.separator or rows.dataset.layout.spec.task):
            raise RefusedError(
                f"{start} lists in which labels repeat, as the tags of a sentence's words do. {IF_SPANS} If each "
                "list is a set of labels, set `task: multilabel`."
            )

    def _refuse_undivided(self, true: Collection[str], one_in_each_cell: bool, where: str) -> None:
        own = [label for label in self._found if label not in true]
        usual = "|;" if one_in_each_cell and not self.separator else ""
        for mark in [separator_of_tags([*own, *true]), *usual] if one_in_each_cell or true else ():
            if joined := [label for label in own if mark and mark in label]:
                raise RefusedError(
                    f"{where}: column '{self.column.name}' has labels such as {listed(joined, 2)}. To divide them, "
                    f"set {setting('label_separator', mark)} on the dataset. If each is one label, set it to a mark "
                    "that no label has."
                )

    def count_among(self, labels: frozenset[str | None], chunk: Chunk) -> Ints:
        """How many of these labels each row has."""
        items = self.items(chunk)
        return np.bincount(items.rows[items.labels.among(labels)], minlength=len(chunk))

    def read(self, places: Places, size: int, chunk: Chunk) -> Bools:
        items, spare = self.items(chunk), size  # one more row takes the labels that are left out
        if self.is_complete:
            place = np.resize([places.get(label, spare) for label in self._found], len(items.labels.codes))
            place[~items.labels.among(frozenset(YES))] = spare
        else:
            place = items.labels.lookup(np.array([places.get(label or "", spare) for label in items.labels.values]))
        marks = np.zeros((size + 1, len(chunk)), bool)
        marks[place, items.rows] = True
        return marks[:size].T


def positional_labels(dataset: Dataset, column: Column, length: int, where: str) -> list[str]:
    """The labels of a list that has a place for each: those of `classes`, or else 0, 1, 2 and so on."""
    declared = dataset.layout.spec.classes
    if declared and len(declared) != length:
        raise RefusedError(
            f"{where}: the lists in column '{column.name}' have {length:,} places, one for each label, but "
            f"`classes` names {len(declared):,}. List all the labels there, in the lists' order."
        )
    return [canonical(label) for label in declared or map(str, range(length))]


def marks_in(dataset: Dataset, column: Column | None, columns: Mapping[str, Column]) -> Indicators | Sets | None:
    separator = dataset.layout.spec.keys_of(LabelSetKeys).label_separator
    return Sets(column, separator) if column else Indicators(columns) if columns else None
