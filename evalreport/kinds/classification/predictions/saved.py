"""Saved classifiers and functions: matches their labels and scores to the classes."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from evalreport.common.arrays import Bools, Floats
from evalreport.common.errors import RefusedError, no_effect
from evalreport.common.phrases import listed
from evalreport.core.batch import Prediction
from evalreport.core.task import Model
from evalreport.data.chunks.chunk import Chunk, Labels
from evalreport.data.chunks.factors import Factor
from evalreport.data.dataset import Dataset
from evalreport.data.labels.classes import Classes
from evalreport.data.labels.vocabulary import INVALID
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.rows.task_rows import TaskRows
from evalreport.data.spelling import is_integer, natural_order, unified, usual_positive
from evalreport.kinds.classification.predictions.deciding import prediction_of
from evalreport.kinds.classification.predictions.invalid import with_invalid
from evalreport.models.outputs import Expected, Output, Scale, joint_scale
from evalreport.models.ready import ReadyModel, Runner

_CLEAR_AGREEMENT = 0.8


@dataclass(frozen=True)
class SavedPredictor:
    runner: Runner
    names: Mapping[str | None, str]
    scored: tuple[str, ...]
    """The model's label for each of its scores."""
    classes: Classes
    model: Model

    def __call__(self, chunk: Chunk) -> Prediction:
        output = self.runner(chunk)
        if self.model.scores == "margins":
            output = output.as_margins()
        output = replace(output, classes=output.classes or self.scored, scores=output.scores if self.scored else None)
        return prediction_of(output, self.names, self.classes, self.model.threshold)


class SavedClassifier:
    """Goes through the same steps as a `ColumnModel`."""

    def __init__(self, dataset: Dataset, saved: ReadyModel) -> None:
        self.dataset, self.saved, self.name = dataset, saved, saved.name
        self.runner = saved.runner(dataset, replace(_expected(dataset), extract=saved.spec.extract))
        self._names: dict[str | None, str] = {}
        self._scored: tuple[str, ...] = ()
        self._scale: Scale = "none"
        self._note = saved.model.note

    def require(self, required: RowRequirements) -> None:
        self.runner.require(required)

    def classes(self, rows: TaskRows) -> Iterable[str]:
        # A stream is predicted once beforehand: when the engine is counting, it is too late to fail alone.
        given, scales = zip(*rows.map(partial(_labels_and_scale, self.runner)), strict=True)
        if any(None in counts for counts in given) and not self.saved.spec.allows_invalid:
            raise ValueError("it gives no label for some rows. Set `invalid: wrong` to count those as wrong answers")
        self._scale = joint_scale(scales)
        output, vocabulary, true = self.runner(rows.first()), self.dataset.vocabulary, rows.true_classes()
        if self.saved.spec.extract and output.answers is None:
            raise no_effect(self.saved.where, "extract", f"model '{self.name}' gives no free text")
        usual = {label: name for label, name in vocabulary.spellings().items() if name in true}
        self._scored = output.classes or self._scored_by_agreement(output, usual)
        if names := self._names_of_numbers(output, true):
            self._names = dict(names.items())
            return [] if len(true) > len(names) else names.values()
        counts = sum(given, Counter[str | None](self._scored))
        labels = {label: count for label, count in counts.items() if label}
        self._names = dict(vocabulary.predicted(labels, self.name, self.saved.where, f"model '{self.name}'").items())
        if None in counts:
            self._names[None] = INVALID
        if self._scored and any(self._names[label] == INVALID for label in self._scored):
            # A class that a model scores is one that it knows, and its share of the probability needs a place.
            self._names |= {label: vocabulary.match(label) for label in self._scored}
        return self._names.values()

    def predictor(self, rows: TaskRows, classes: Classes) -> SavedPredictor:
        threshold = self.saved.spec.threshold
        if threshold is not None:
            classes.require_positive(self.saved.where, "threshold")
        scale = self._scale if self._scored else "none"
        model = self.saved.model.model_copy(update={"scores": scale, "threshold": threshold, "note": self._note})
        self._names = classes.admitting(self._names, self.dataset.vocabulary)
        model = with_invalid(model, rows, self._names, partial(_answers, self.runner))
        predictor = SavedPredictor(self.runner, self._names, self._scored, classes, model)
        predictor(rows.first())  # so that a failure is this model's and not the run's
        return predictor

    def _names_of_numbers(self, output: Output, true: set[str]) -> dict[str, str] | None:
        """For a model that only numbers its classes from 0, where the dataset calls them otherwise."""
        vocabulary, numbers = self.dataset.vocabulary, [str(number) for number in range(len(self._scored))]
        if not numbers or sorted(map(unified, self._scored), key=lambda label: (len(label), label)) != numbers:
            return None
        labels, positive = sorted(self._scored, key=lambda label: int(unified(label))), vocabulary.positive
        if positive and len(true) > len(labels) == 2:
            self._note = f"It knows only 0 and 1, and 1 means '{positive}'."
            return {labels[0]: min(true - {positive}), labels[1]: positive}
        if output.from_one_score and len(true) > 2:
            raise ValueError(f"it gives one score for each row, and the target has {len(true)} classes")
        named = {vocabulary.match(label) for label in labels}
        known = true | set(vocabulary.declared)
        if named <= known or known <= named:
            return None
        positive = positive or usual_positive(known)
        if output.from_one_score and positive and len(known | {positive}) == 2:
            return {labels[0]: min(known - {positive}), labels[1]: positive}
        if len(vocabulary.declared) == len(labels):
            self._note = f"It numbers its classes from 0. They are {listed(vocabulary.declared)}, in that order."
            return dict(zip(labels, vocabulary.declared, strict=True))
        if positive and len(known) == len(labels) == 2 and positive == max(known, key=natural_order):
            # Whether it was trained on sorted codes or on "is positive", 1 is the same class.
            self._note = f"It knows only 0 and 1, and 1 means '{positive}'."
            return {labels[0]: min(known - {positive}), labels[1]: positive}
        if output.from_one_score and len(known) == 2:
            raise RefusedError(
                f"{self.saved.where}: model '{self.name}' gives one score for each row, and the target has "
                f"{listed(sorted(known))}. Say which of them the score is for with the dataset's `positive`."
            )
        if len(known) == len(labels) and named & known:  # as with a target of 1 and 2
            raise RefusedError(
                f"{self.saved.where}: model '{self.name}' numbers its classes from 0, and the target has "
                f"{listed(sorted(known))}. List those in the model's order under the dataset's `classes`."
            )
        return None

    def _scored_by_agreement(self, output: Output, usual: Collection[str]) -> tuple[str, ...]:
        """For a bare matrix of scores: a column is for the label that the model gives when it is highest."""
        if output.scores is None:
            return ()
        top, width = output.scores.argmax(axis=1), output.scores.shape[1]
        seen = {column: _commonest(output, top == column) for column in np.unique(top).tolist()}
        numeric = all(map(is_integer, seen.values()))
        # Columns that were never highest are placed as scikit-learn sorts its classes.
        labels = {*seen.values(), *(label for label in usual if is_integer(label) == numeric)}
        guesses = [list(seen.values()), sorted(labels, key=int) if numeric else sorted(labels)]
        for order in [*guesses, ["0", "1"]]:
            fits = len(set(order)) == len(order) == width and all(order[at] == label for at, label in seen.items())
            if fits and _rank_like_labels(output, output.scores, order):
                return tuple(order)
        self.dataset.warnings.append(
            f"model '{self.name}' gives scores that cannot be matched to classes, so only its labels are used."
        )
        return ()


def _expected(dataset: Dataset) -> Expected:
    vocabulary = dataset.vocabulary
    count = len({*vocabulary.true.values(), *vocabulary.declared})
    widths = {count, *((1, 2) if count <= 2 or vocabulary.positive else ())}
    return Expected("classifier", frozenset([*vocabulary.spellings(), *vocabulary.declared]), frozenset(widths))


def _rank_like_labels(output: Output, scores: Floats, order: Sequence[str]) -> bool:
    """Whether the rows that get a class tend to score highest for it. A confidence or an embedding does not."""
    agreeing = pairs = 0
    for label, column in zip(order, scores.T if len(order) > 2 else (scores - scores[:, ::-1]).T, strict=True):
        given = output.labels.among(frozenset([label]))
        agreeing += int(np.searchsorted(np.sort(column[~given]), column[given], side="right").sum())
        pairs += int(given.sum()) * int((~given).sum())
    return agreeing >= _CLEAR_AGREEMENT * pairs


def _labels_and_scale(runner: Runner, chunk: Chunk) -> tuple[Counter[str | None], Scale]:
    output = runner(chunk)
    return output.labels.counts + Counter[str | None](output.classes), output.scale


def _answers(runner: Runner, chunk: Chunk) -> tuple[Labels, pl.Series]:
    output = runner(chunk)
    if output.answers is not None:
        return output.labels, output.answers
    return output.labels, pl.Series(output.labels.values, dtype=pl.String).gather(output.labels.codes)


def _commonest(output: Output, rows: Bools) -> str:
    [(label, _)] = Factor(output.labels.values, output.labels.codes[rows]).counts.most_common(1)
    return label or ""
