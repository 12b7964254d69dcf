"""Classifiers whose predictions are columns of a table."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from evalreport import Floats, Ints, Model, Prediction
from evalreport.common.errors import RefusedError, no_effect
from evalreport.common.phrases import counted, listed, setting
from evalreport.data.chunks.chunk import Chunk, Column, Labels, Unanswered
from evalreport.data.dataset import Dataset
from evalreport.data.labels.classes import Classes
from evalreport.data.labels.score_columns import overfull_rows, unbalanced_rows
from evalreport.data.labels.vocabulary import INVALID
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.rows.task_rows import TaskRows, refuse_codes
from evalreport.kinds.classification.keys import ClassifierKeys
from evalreport.kinds.classification.predictions import (
    Names,
    against_the_others,
    are_normalised,
    by_class,
    predict,
    with_invalid,
)
from evalreport.models.score_range import DEFAULT_THRESHOLD, NO_THRESHOLD, ScoreRange, check_threshold, score_range

_FEWEST, _SAMPLED = 5, 5000
_TOGETHER = 1.5  # the variance of the rows' sums, over what independent columns would give


@dataclass(frozen=True)
class ColumnPredictor:
    model: Model
    classes: Classes
    prediction: Column | None
    codes: Mapping[str | None, int]
    scores: Mapping[Column, str]
    """With the class of each."""
    confidence: Column | None
    range: ScoreRange
    logits: bool

    def __call__(self, chunk: Chunk) -> Prediction:
        labels = chunk.labels(self.prediction).encode(self.codes) if self.prediction else None
        if self.confidence and labels is not None:
            return _with_confidence(self.classes, labels, self.range.scores(chunk, self.confidence))
        columns = ((name, self.range.scores(chunk, column)) for column, name in self.scores.items())
        scores = by_class(columns, self.model.scores)
        return predict(self.model, self.classes, labels, against_the_others(scores) if self.logits else scores)


class ColumnModel:
    def __init__(self, dataset: Dataset, name: str) -> None:
        self.dataset, self.name, outputs = dataset, name, dataset.layout.outputs[name]
        self.spec, self.where = dataset.layout.config.models[name], partial(dataset.layout.config.where, "models", name)
        self.prediction, self.score = outputs.prediction, outputs.get("score")
        self.confidence, self.class_of = outputs.get("confidence"), dataset.scores.get(name, {})
        if self.prediction and self.spec.threshold is not None:
            raise no_effect(self.where("threshold"), "threshold", "the labels are in `prediction`")
        counts = dataset.label_counts[self.prediction] if self.prediction else Counter()
        self._missing = dataset.vocabulary.missing_in(counts)
        if self.prediction and (self.score or self.confidence or self.class_of) and not dataset.vocabulary.is_blank:
            self._excuse_gaps(self.prediction, counts.keys())
        self.scored = dict.fromkeys(self.class_of.values()).keys()
        self.numbers = (*filter(None, [self.score, self.confidence]), *self.class_of)
        self._names: Names = {}

    def _excuse_gaps(self, answers: Column, labels: Iterable[str | None]) -> None:
        """A model that gives no answer seldom gives a score. Dropping those rows would flatter it."""
        vocabulary, tolerant = self.dataset.vocabulary, self.spec.allows_invalid
        given, empty = set(labels) - self._missing, set(labels) & self._missing
        strange = {label for label in given if vocabulary.answer(label or "", tolerant) == INVALID}
        if invalid := (strange | empty if tolerant else strange):
            classes = len(self.class_of) or len({*vocabulary.true.values(), *vocabulary.declared})
            excused = partial(replace, unanswered=Unanswered(answers, frozenset(invalid), 1 / max(classes, 2)))
            self.score, self.confidence = (one and excused(one) for one in (self.score, self.confidence))
            self.class_of = {excused(one): name for one, name in self.class_of.items()}

    def require(self, required: RowRequirements) -> None:
        required.add_numbers(self.numbers)
        required.may_be_infinite.update(self.numbers)
        if self.prediction and self.spec.allows_invalid:
            required.labels.setdefault(self.prediction, frozenset())  # another model may read it, and allow no gaps
            required.add_cells(self.prediction)  # a row that its file lacks is missing, not an empty answer
        elif self.prediction:
            required.labels[self.prediction] = self._missing

    def classes(self, rows: TaskRows) -> Iterable[str]:
        """The classes that it predicts or scores."""
        if column := self.prediction:
            counts = rows.scan.labels[column]
            what = f"column '{column.name}' of {self.dataset.layout.tables[column.source].name}"
            given = {label: count for label, count in counts.items() if label and label not in self._missing}
            names = self.dataset.vocabulary.predicted(given, self.name, self.where("prediction"), what)
            self._names = dict([*names.items(), *dict.fromkeys(self._missing & counts.keys(), INVALID).items()])
        return [*self._names.values(), *self.scored]

    def predictor(self, rows: TaskRows, classes: Classes) -> ColumnPredictor:
        scores, within = self._scores(rows, classes), score_range(rows, self.name, self.numbers)
        self._names = classes.admitting(self._names, self.dataset.vocabulary)
        logits, threshold, unlabelled = self._has_logits(rows, within), self.spec.threshold, None
        scale = "margins" if logits else within.scale
        if threshold is not None:
            classes.require_positive(self.where("threshold"), "threshold")
            check_threshold(threshold, scale, self.where("threshold"))
        elif len(set(scores.values())) == 1 and classes.positive and not self.prediction:
            threshold, unlabelled = (DEFAULT_THRESHOLD, None) if scale == "probabilities" else (None, NO_THRESHOLD)
        if scale == "probabilities" and len(self.scored) > 1 and unbalanced_rows(self.numbers, rows.first()):
            unbalanced = sum(rows.map(partial(unbalanced_rows, self.numbers)))
            self.dataset.warnings.append(f"the scores of model '{self.name}' do not sum to 1 in {counted(unbalanced)}.")
            # Log loss would reward a model for raising all its scores.
            if not classes.against_rest and sum(rows.map(partial(overfull_rows, self.numbers))) > rows.scan.rows / 100:
                scale = "margins"
        self._refuse_other_readings(rows, classes, within)
        confidence_alone = self.confidence is not None and len(classes.names) != 2
        positives = [column for column, name in scores.items() if name == classes.positive]
        model = Model(
            name=self.name,
            source=self.dataset.layout.source_of(self.name, [self.prediction, *self.numbers]),
            scores="none" if confidence_alone else scale,
            threshold=threshold,
            precision=rows.first().precision(positives[0]) if positives else "float64",
            unlabelled=unlabelled,
            has_confidence=confidence_alone,
        )
        if self.prediction:
            model = with_invalid(model, rows, self._names, partial(_answers, self.prediction))
        codes = classes.encoding(self._names)
        return ColumnPredictor(model, classes, self.prediction, codes, scores, self.confidence, within, logits)

    def _scores(self, rows: TaskRows, classes: Classes) -> Mapping[Column, str]:
        if self.score:
            classes.require_positive(self.where("score"), "score")
            refuse_codes(rows, self.score, self.name)
            return {self.score: str(classes.positive)}
        needed = {*rows.true_classes(), classes.positive}
        lacking = [name for name in classes.original if name in needed and name not in self.scored]
        if lacking and set(self.scored) not in (set(), {classes.positive}, set(classes.names)):
            raise RefusedError(
                f"{self.where('scores')}: no score column is named for {listed(lacking)}. There are columns "
                f"for {listed(self.scored)}. Add the others, or name them in a map from class to column."
            )
        return self.class_of

    def _has_logits(self, rows: TaskRows, within: ScoreRange) -> bool:
        """More than two scores may as well be margins of each class on its own, unless they move together."""
        stated = self.spec.keys_of(ClassifierKeys).logits
        if len(self.scored) < 2 or stated is not None or within.scale != "margins":
            return bool(stated) and len(self.scored) > 1
        first = rows.first()
        if len(self.class_of) == len(self.scored) == 2:
            return not are_normalised(*map(first.numbers, self.class_of))
        if all("logit" in column.name.lower() for column in self.class_of):
            return True
        scores = np.array([first.numbers(column)[:_SAMPLED] for column in self.class_of])
        if (scores := scores[:, np.isfinite(scores).all(0)]).shape[1] < _FEWEST:
            return False
        are_logarithms = np.allclose(np.logaddexp.reduce(scores), 0, atol=0.02)  # both readings rank those alike
        if scores.sum(0).var() > _TOGETHER * scores.var(1).sum() and not are_logarithms:
            raise RefusedError(
                f"{self.where('scores')}: these scores rise and fall together from row to row. If they are logits, "
                "which rank the rows as their softmax does, set `logits: true`. If each ranks its class on its own, "
                "set `logits: false`."
            )
        return False

    def _refuse_other_readings(self, rows: TaskRows, classes: Classes, within: ScoreRange) -> None:
        positive, score = classes.positive, self.score
        if self.confidence and within.scale != "probabilities":
            low, high = rows.scan.extents[self.confidence]
            raise RefusedError(
                f"{self.where('confidence')}: column '{self.confidence.name}' runs from {low:g} to {high:g}, and a "
                "confidence is a probability between 0 and 1. Convert it, or remove `confidence`."
            )
        if self.confidence and classes.against_rest:
            reason = f"it does not give the probability of '{positive}' against the rest"
            raise no_effect(self.where("confidence"), "confidence", reason)
        is_binary = set(self._names.values()) == {"0", "1"} and not self.dataset.vocabulary.declared
        if classes.against_rest and is_binary and positive not in ("0", "1"):
            raise RefusedError(
                f"{self.where('prediction')}: model '{self.name}' predicts only 0 and 1. If 1 stands for "
                f"'{positive}', name its column under `score`. If both are other classes, list all the `classes`."
            )
        if score and self.spec.threshold_as_given is None and self._resembles_confidence(rows, classes, score):
            raise RefusedError(
                f"{self.where('score')}: column '{score.called}' looks like the confidence in the predicted label, "
                f"since it is high whichever the class is. If so, name it under `confidence`"
                f"{'' if self.prediction else ', and the labels under `prediction`'}. If it is the score of "
                f"'{positive}', write {setting('scores', {positive: score.called})}."
            )

    def _resembles_confidence(self, rows: TaskRows, classes: Classes, score: Column) -> bool:
        """The top class's probability is never below an even share, and is as high for one label as for the other."""
        labels, highest = self.prediction or self.dataset.layout.target, rows.scan.extents[score][1]
        if labels is None or highest > 100 or rows.scan.rows < (4 if self.prediction else 10):
            return False
        whole = 100 if highest > 1.001 else 1  # percentages
        below, most = partial(_rows_below, score, whole / len(classes.original) - 1e-6), 0.01 * rows.scan.rows
        if below(rows.first()) > most or sum(rows.map(below)) > most:
            return False
        first = rows.first() if self.prediction else rows.required.labelled_rows(rows.first())
        codes = classes.encoding(self._names if self.prediction else self.dataset.vocabulary.true)
        scores, sides = first.numbers(score) / whole, first.labels(labels).encode(codes)
        positive, others = scores[sides == classes.positive_code], scores[sides == 1 - (classes.positive_code or 0)]
        if not len(others):
            return False
        if not self.prediction:  # a score that parts the true classes well is what it is said to be
            return bool(len(classes.original) == 2 and len(positive) and np.mean(others > np.median(positive)) > 0.05)
        # A high threshold on a true score would put every other label below every positive one.
        return bool(np.mean(others > max(0.5, positive.min() if len(positive) else 0.5)) > 0.1)


def _answers(column: Column, chunk: Chunk) -> tuple[Labels, pl.Series]:
    return chunk.labels(column), chunk.series(column)


def _with_confidence(classes: Classes, labels: Ints, confidence: Floats) -> Prediction:
    """With two classes, the predicted label's probability gives both scores. An invalid answer favours neither."""
    if len(classes.names) != 2:
        return Prediction(labels, confidence=confidence)
    # Rounded, so that 1 - 0.7 ties with a confidence of 0.3.
    other = np.round(1 - confidence, 15)
    scores = [np.select([labels == code, labels == 1 - code], [confidence, other], 0.5) for code in (0, 1)]
    positive = classes.positive_code
    return Prediction(labels, np.stack(scores).T if positive is None else scores[positive])


def _rows_below(score: Column, floor: float, chunk: Chunk) -> int:
    return 0 if chunk.extent(score)[0] >= floor else int(np.count_nonzero(chunk.numbers(score) < floor))
