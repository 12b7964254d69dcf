"""How a task's truth becomes arrays in a batch."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.dataset import Dataset
from evalreport.data.labels.classes import Classes
from evalreport.data.rows.needs import RowRequirements
from evalreport.data.spelling import is_number


class Target(Protocol):
    """Reads a task's truth from a chunk. It is sent to workers with each piece, so it holds no rows."""

    @property
    def described(self) -> Mapping[str, Any]:
        """The fields of `Task` that it settles."""

    def encode(self, chunk: Chunk) -> Mapping[str, Any]:
        """The fields of `Batch` that hold the truth."""


@dataclass(frozen=True)
class ClassTarget:
    """One class for each row. Without a column, there is no truth."""

    column: Column | None
    classes: Classes
    codes: Mapping[str | None, int]
    declared: bool
    numbered: bool = False

    @staticmethod
    def of(dataset: Dataset, classes: Classes) -> "ClassTarget":
        layout, vocabulary = dataset.layout, dataset.vocabulary
        declared = bool(layout.spec.classes) and not vocabulary.undeclared
        codes = vocabulary.codes()
        numbered = all(name in codes or is_number(name) for name in classes.names)
        return ClassTarget(layout.target, classes, classes.encoding(vocabulary.true), declared, numbered)

    @property
    def described(self) -> Mapping[str, Any]:
        classes = self.classes
        return {
            "classes": classes.names,
            "classes_declared": self.declared,
            "classes_numbered": self.numbered,
            "positive": classes.positive_code,
        }

    def encode(self, chunk: Chunk) -> Mapping[str, Any]:
        return {"truth": chunk.labels(self.column).encode(self.codes)} if self.column else {}


def require_class(dataset: Dataset, needs: RowRequirements) -> RowRequirements:
    """Every row must have a true class, if the dataset has a target."""
    column, missing = dataset.layout.target, dataset.vocabulary.missing
    return replace(needs, labels={**needs.labels, column: missing}) if column else needs
