"""Matches the labels and the scores of fitted estimators, saved models and functions to the classes."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport import Floats, Model, listed
from evalreport.common.errors import RefusedError, no_effect
from evalreport.core.batch import Prediction, concatenate
from evalreport.data.chunks.chunk import Chunk, Labels
from evalreport.data.chunks.factors import Factor
from evalreport.data.dataset import Dataset
from evalreport.data.labels.classes import Classes
from evalreport.data.labels.vocabulary import INVALID
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.rows.task_rows import TaskRows
from evalreport.data.spelling import canonical, is_integer, natural_order, unified, usual_positive
from evalreport.kinds.classification.predictions import Names, prediction_of, with_invalid
from evalreport.models.fitting.recipes import Recipe
from evalreport.models.outputs import Expected, Output, Scale, joint_scale
from evalreport.models.ready import ReadyModel, Runner
from evalreport.models.score_range import check_threshold

_CLEAR_AGREEMENT = 0.8


class FittedLabels:
    """What estimators are fitted on: the labels as a user of scikit-learn would have them."""

    def __init__(self, dataset: Dataset, classes: Classes) -> None:
        self.dataset, self.classes = dataset, classes
        true = sorted(set(dataset.vocabulary.true.values()) & set(classes.original))
        codes = dataset.vocabulary.codes()
        self.values: Mapping[str, int | str]
        if classes.against_rest:
            self.values = classes.codes
        elif all(name in codes for name in true):
            self.values = {name: codes[name] for name in true}
        elif all(is_integer(unified(name)) for name in true):
            self.values = {name: int(unified(name)) for name in true}
        else:
            self.values = {name: name for name in true}
        self.names: dict[str | None, str] = {str(value): name for name, value in self.values.items()}

    def of(self, chunk: Chunk) -> NDArray[Any]:
        assert self.dataset.layout.target
        labels, true = chunk.labels(self.dataset.layout.target), self.dataset.vocabulary.true
        unused = next(iter(self.values.values()))
        return np.array([self.values.get(true.get(label or "", ""), unused) for label in labels.values])[labels.codes]

    def relabel(self, label: Any) -> Any:
        """A class as `class_weight` names it."""
        text = canonical(str(label))
        if self.classes.against_rest:
            return {self.classes.names[0]: 0, "0": 0, "1": 1, self.classes.names[1]: 1}.get(text, label)
        return self.values.get(text, self.values.get(self.dataset.vocabulary.name(text), label))

    def joined(self, recipe: Recipe, outputs: Sequence[Output]) -> tuple[Model, Prediction]:
        if len({output.scale for output in outputs}) > 1:
            raise ValueError("it gives one kind of score in some folds and another in others")
        model = recipe.model.model_copy(update={"scores": outputs[0].scale, "threshold": recipe.spec.threshold})
        parts = [prediction_of(output, model, self.classes, self.names) for output in outputs]
        if len(parts) == 1:  # different fits share no space
            return model, replace(parts[0], projection=outputs[0].space)
        if any(part.negative_scores is None for part in parts):  # as when a fold was fitted on one class
            parts = [replace(part, negative_scores=None) for part in parts]
        return model, concatenate(parts)


@dataclass(frozen=True)
class ReadyPredictor:
    model: Model
    runner: Runner
    classes: Classes
    names: Names
    scored: tuple[str, ...]
    """The model's label for each of its scores."""

    def __call__(self, chunk: Chunk) -> Prediction:
        output = self.runner(chunk).as_margins() if self.model.scores == "margins" else self.runner(chunk)
        output = replace(output, classes=output.classes or self.scored, scores=output.scores if self.scored else None)
        return prediction_of(output, self.model, self.classes, self.names)


class ReadyClassifier:
    """A saved model or a function. It goes through the same steps as a `ColumnModel`."""

    def __init__(self, dataset: Dataset, ready: ReadyModel) -> None:
        self.dataset, self.ready, self.name, vocabulary = dataset, ready, ready.name, dataset.vocabulary
        count = len({*vocabulary.true.values(), *vocabulary.declared})
        widths = frozenset([count, 1, 2] if count <= 2 or vocabulary.positive else [count])
        labels = frozenset([*vocabulary.spellings(), *vocabulary.declared])
        self.runner = ready.runner(dataset, Expected("classifier", labels, widths, ready.spec.extract))
        self._names: dict[str | None, str] = {}
        self._scored: tuple[str, ...] = ()
        self._found: dict[str, Any] = {"threshold": ready.spec.threshold}
        """The fields of its `Model` that are settled here."""

    def require(self, required: RowRequirements) -> None:
        self.runner.require(required)

    def classes(self, rows: TaskRows) -> Iterable[str]:
        # A stream is predicted once beforehand: when the engine is counting, it is too late to fail alone.
        given, scales = zip(*rows.map(partial(_labels_and_scale, self.runner)), strict=True)
        if any(None in counts for counts in given) and not self.ready.spec.allows_invalid:
            raise ValueError("it gives no label for some rows. Set `invalid: wrong` to count those as wrong answers")
        output, vocabulary, true = self.runner(rows.first()), self.dataset.vocabulary, rows.true_classes()
        if self.ready.spec.extract and output.answers is None:
            raise no_effect(self.ready.where, "extract", f"model '{self.name}' gives no free text")
        self._scored = output.classes or self._scored_by_agreement(output, true)
        self._found["scores"] = joint_scale(scales) if self._scored else "none"
        if numbered := self._classes_of_numbers(output, true):
            self._names = {label: numbered[int(unified(label))] for label in self._scored}
            return [] if len(true) > len(numbered) else numbered
        counts = sum(given, Counter[str | None](self._scored))
        labels = {label: count for label, count in counts.items() if label}
        self._names = dict(vocabulary.predicted(labels, self.name, self.ready.where, f"model '{self.name}'").items())
        if None in counts:
            self._names[None] = INVALID
        if any(self._names[label] == INVALID for label in self._scored):
            # A class that a model scores is one that it knows, and its share of the probability needs a place.
            self._names |= {label: vocabulary.match(label) for label in self._scored}
        return self._names.values()

    def predictor(self, rows: TaskRows, classes: Classes) -> ReadyPredictor:
        model = self.ready.model.model_copy(update=self._found)
        if model.threshold is not None:
            classes.require_positive(self.ready.where, "threshold")
            check_threshold(model.threshold, model.scores, self.ready.where)
        names = classes.admitting(self._names, self.dataset.vocabulary)
        model = with_invalid(model, rows, names, partial(_answers_of, self.runner))
        predictor = ReadyPredictor(model, self.runner, classes, names, self._scored)
        predictor(rows.first())  # so that a failure is this model's and not the run's
        return predictor

    def _classes_of_numbers(self, output: Output, true: set[str]) -> Sequence[str]:
        """The class of 0, 1, 2 and so on, if the model numbers classes that the dataset calls otherwise."""
        vocabulary, size, lone = self.dataset.vocabulary, len(self._scored), output.from_one_score
        if not size or set(map(unified, self._scored)) != set(map(str, range(size))):
            return ()
        named, known = set(map(vocabulary.match, self._scored)), true | set(vocabulary.declared)
        against_rest = vocabulary.positive and len(true) > size == 2
        if lone and len(true) > 2 and not against_rest:
            raise ValueError(f"it gives one score for each row, and the target has {len(true)} classes")
        if (named <= known or known <= named) and not against_rest:
            return ()
        positive = vocabulary.positive or usual_positive(known)
        if lone and positive and len(known | {positive}) == 2:
            return min(known - {positive}), positive
        if len(vocabulary.declared) == size and not against_rest:
            order = listed(vocabulary.declared)
            self._found["note"] = f"It numbers its classes from 0. They are {order}, in that order."
            return vocabulary.declared
        # Whether it was trained on sorted codes or on "is positive", 1 is a positive class that sorts last.
        if positive and (against_rest or (len(known) == size == 2 and positive == max(known, key=natural_order))):
            self._found["note"] = f"It knows only 0 and 1, and 1 means '{positive}'."
            return min(known - {positive}), positive
        start, target = f"{self.ready.where}: model '{self.name}'", f"and the target has {listed(sorted(known))}"
        if lone and len(known) == 2:
            fix = "Say which of them the score is for with the dataset's `positive`."
            raise RefusedError(f"{start} gives one score for each row, {target}. {fix}")
        if len(known) == size and named & known:  # as with a target of 1 and 2
            fix = "List those in the model's order under the dataset's `classes`."
            raise RefusedError(f"{start} numbers its classes from 0, {target}. {fix}")
        return ()

    def _scored_by_agreement(self, output: Output, true: set[str]) -> tuple[str, ...]:
        """For a bare matrix of scores: a column is for the label that the model gives when it is highest."""
        if output.scores is None:
            return ()
        top, width = output.scores.argmax(axis=1), output.scores.shape[1]
        given = {at: Factor(output.labels.values, output.labels.codes[top == at]) for at in np.unique(top).tolist()}
        seen = {at: labels.counts.most_common(1)[0][0] or "" for at, labels in given.items()}
        numeric = all(map(is_integer, seen.values()))
        # Columns that were never highest are placed as scikit-learn sorts its classes.
        usual = [label for label, name in self.dataset.vocabulary.spellings().items() if name in true]
        labels = {*seen.values(), *(label for label in usual if is_integer(label) == numeric)}
        for order in (list(seen.values()), sorted(labels, key=int) if numeric else sorted(labels), ["0", "1"]):
            fits = len(set(order)) == len(order) == width and all(order[at] == label for at, label in seen.items())
            if fits and _rank_like_labels(output, output.scores, order):
                return tuple(order)
        self.dataset.warnings.append(
            f"model '{self.name}' gives scores that cannot be matched to classes, so only its labels are used."
        )
        return ()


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


def _answers_of(runner: Runner, chunk: Chunk) -> tuple[Labels, pl.Series]:
    output = runner(chunk)
    if output.answers is not None:
        return output.labels, output.answers
    return output.labels, pl.Series(output.labels.values, dtype=pl.String).gather(output.labels.codes)
