"""Settles a task's labels, and matches each model's spelling of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evalreport.common.phrases import listed
from evalreport.data.chunks.chunk import Chunk
from evalreport.data.dataset import Dataset
from evalreport.data.spelling import canonical
from evalreport.kinds.multilabel.reading.marks import Places, Reader


class LabelSet:
    """The declared labels if there are any, and otherwise the true ones and then those that models add."""

    def __init__(self, dataset: Dataset, true: Sequence[str]) -> None:
        spec, self._warn = dataset.layout.spec, dataset.warnings.append
        self._renamed = {canonical(old): canonical(new) for old, new in spec.labels.items()}
        self.declared, self._has_truth = bool(spec.classes), bool(true)
        self.places: dict[str, int] = {}
        self._folded: dict[str, list[str]] = {}
        for label in map(canonical, spec.classes) if spec.classes else true:
            self._add(self._renamed.get(label, label))
        for alike in self._folded.values():
            if len(alike) > 1:
                self._warn(
                    f"the labels {listed(alike)} differ only in letter case, and are counted apart. Join them with "
                    "the dataset's `labels` if they are one."
                )
        self.admit(true, "the target")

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

    def admit(self, labels: Iterable[str], whose: str) -> None:
        if not (new := self.unknown(labels)):
            return
        if self.declared:
            self._warn(f"{whose} has the labels {listed(new)}, which are not in `classes` and are left out.")
            return
        if self._has_truth:
            self._warn(
                f"{whose} has the labels {listed(new)}, which the target never holds. They count in the averages. "
                "Map them to true labels with `labels`, or list the labels to evaluate under `classes`."
            )
        for label in new:
            self._add(self.name(label))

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

    @property
    def described(self) -> Mapping[str, Any]:
        return {"classes": self.classes, "classes_declared": self.declared}

    def encode(self, chunk: Chunk) -> Mapping[str, Any]:
        return {"target": self.read(chunk)} if self.read else {}
