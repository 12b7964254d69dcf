"""Settles a task's classes, their order and the positive one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import listed
from evalreport.data.chunks.chunk import MAX_CLASSES, Chunk, Column
from evalreport.data.labels.vocabulary import INVALID, REST, Vocabulary
from evalreport.data.spelling import is_number, natural_order, opposite, usual_positive


@dataclass(frozen=True)
class Classes:
    original: tuple[str, ...]
    """Every class in order, before one is set against the rest."""
    positive: str | None = None

    @property
    def against_rest(self) -> bool:
        return self.positive is not None and len(self.original) > 2

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The task's classes."""
        if self.positive is None or not self.against_rest:
            return self.original
        return (_rest(self.positive), self.positive)

    @cached_property
    def codes(self) -> Mapping[str, int]:
        """The index in `names` of each original class."""
        if self.against_rest:
            return {name: int(name == self.positive) for name in self.original}
        return {name: code for code, name in enumerate(self.original)}

    @property
    def positive_code(self) -> int | None:
        return None if self.positive is None else self.codes[self.positive]

    def encoding(self, names: Mapping[str, str] | Mapping[str | None, str]) -> dict[str | None, int]:
        """From labels to codes, given the class of each label."""
        codes = {**self.codes, INVALID: len(self.names)}
        return {label: codes[name] for label, name in names.items() if name in codes}

    def admitting(self, names: Mapping[str | None, str], vocabulary: Vocabulary) -> dict[str | None, str]:
        """The class of each of a model's labels, now that it is known which classes the models' scores add."""
        matched = [(label, vocabulary.match(label)) for label, name in names.items() if label and name == INVALID]
        return {**names, **{label: name for label, name in matched if name in self.codes}}

    def require_positive(self, where: str, key: str) -> None:
        if self.positive is None:
            other = "" if key == "threshold" else ", or give a column for each class under `scores`"
            if key == "score":
                other += ". The probability of the predicted label goes under `confidence`"
            raise RefusedError(
                f"{where}: `{key}` applies to the positive class, and nothing says which of "
                f"{listed(self.original)} that is. Set the dataset's `positive`{other}."
            )


@dataclass(frozen=True)
class ClassTarget:
    """Reads one class for each row. Without a column, there is no truth."""

    column: Column | None
    classes: Classes
    codes: Mapping[str | None, int]
    described: Mapping[str, Any]
    """The fields of `Task` that it settles."""

    @staticmethod
    def of(vocabulary: Vocabulary, classes: Classes) -> "ClassTarget":
        layout, codes = vocabulary.layout, vocabulary.codes()
        described = {
            "classes": classes.names,
            "classes_declared": bool(layout.spec.classes) and not vocabulary.undeclared,
            "classes_numbered": all(name in codes or is_number(name) for name in classes.names),
            "positive": classes.positive_code,
        }
        return ClassTarget(layout.target, classes, classes.encoding(vocabulary.true), described)

    def encode(self, chunk: Chunk) -> Mapping[str, Any]:
        return {"truth": chunk.labels(self.column).encode(self.codes)} if self.column else {}


def in_order(vocabulary: Vocabulary, found: Iterable[str]) -> tuple[str, ...]:
    """Declared classes first. Renaming codes with `labels` leaves their order alone."""
    codes = vocabulary.codes()
    others = set(found) - set(vocabulary.declared)
    if len(others) > MAX_CLASSES:
        raise RefusedError(
            f"{vocabulary.layout.where()}: the truth and the predictions have {len(others):,} classes "
            f"between them, and the limit is {MAX_CLASSES:,}."
        )
    return (*vocabulary.declared, *sorted(others, key=lambda name: natural_order(str(codes.get(name, name)))))


def settle(vocabulary: Vocabulary, found: Iterable[str]) -> Classes:
    """The classes of a task, given those that the truth and the models have."""
    positive = vocabulary.positive
    names = {*found, *vocabulary.declared, *filter(None, [positive])} - {INVALID}
    names = names or {"1"}  # a lone score, and no labels
    if len(names) == 1:
        [only] = names
        names.update(filter(None, [opposite(only) or (positive and _rest(positive))]))
    ordered = in_order(vocabulary, names)
    return Classes(ordered, positive or usual_positive(ordered))


def _rest(positive: str) -> str:
    return f"not {REST}" if positive == REST else REST
