"""Settles a task's labels, and matches each model's spelling of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evalreport.common.phrases import counted, listed
from evalreport.data.chunks.chunk import Chunk
from evalreport.data.dataset import Dataset
from evalreport.data.labels.targets import refuse_variants
from evalreport.data.spelling import canonical, is_integer, variants
from evalreport.kinds.multilabel.reading.marks import Places, Reader
from evalreport.kinds.multilabel.statistics.truth import PartlyKnown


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

    def admit(self, labels: Iterable[str], model: str, has_places: bool) -> None:
        """A label that the target lacks joins if the model has a column or a score for it, or if it is a code."""
        if self.declared:
            return
        are_codes = all(map(is_integer, self.places))
        new = [
            one for one in self.unknown(labels) if has_places or not self._has_truth or (are_codes and is_integer(one))
        ]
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

    def lacking(self, places: Places) -> list[str]:
        taken = set(places.values())
        return [name for name, place in self.places.items() if place not in taken]

    def places_of(self, labels: Iterable[str]) -> Places:
        return {label: self.places[name] for label in labels if (name := self.name(label)) in self.places}


@dataclass(frozen=True)
class LabelTarget:
    """Any number of labels for each row. Without a reader, there is no truth."""

    classes: tuple[str, ...]
    declared: bool
    read: Reader | None
    unknown: Reader | None = None
    """Finds the cells that are neither yes nor no, if there are any."""

    @property
    def described(self) -> Mapping[str, Any]:
        return {"classes": self.classes, "classes_declared": self.declared}

    def encode(self, chunk: Chunk) -> Mapping[str, Any]:
        if self.read is None:
            return {}
        marks = self.read(chunk)
        return {"target": PartlyKnown(marks, marks | ~self.unknown(chunk)) if self.unknown else marks}
