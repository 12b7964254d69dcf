"""Models whose predictions are columns of a table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from evalreport.common.arrays import Floats, Ints, as_precise
from evalreport.common.errors import RefusedError, no_effect
from evalreport.common.phrases import counted, listed, setting
from evalreport.core.batch import Prediction
from evalreport.core.task import Model
from evalreport.data.chunks.chunk import Chunk, Column, Labels, Unanswered
from evalreport.data.dataset import Dataset
from evalreport.data.labels.classes import Classes
from evalreport.data.labels.score_columns import overfull_rows, unbalanced_rows
from evalreport.data.labels.vocabulary import INVALID
from evalreport.data.rows.codes import refuse_codes
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.rows.task_rows import TaskRows
from evalreport.kinds.classification.keys import ClassifierKeys
from evalreport.kinds.classification.predictions.deciding import against_the_others, are_normalised, by_class, predict
from evalreport.kinds.classification.predictions.invalid import with_invalid
from evalreport.models.score_range import DEFAULT_THRESHOLD, NO_THRESHOLD, ScoreRange, score_range

_FEWEST, _SAMPLED = 5, 5000
_TOGETHER = 1.5  # the variance of the rows' sums, over what independent columns would give


@dataclass(frozen=True)
class ColumnPredictor:
    classes: Classes
    prediction: Column | None
    codes: Mapping[str | None, int]
    scores: Mapping[Column, str]
    """With the class of each."""
    confidence: Column | None
    range: ScoreRange
    logits: bool
    model: Model

    def __call__(self, chunk: Chunk) -> Prediction:
        labels = chunk.labels(self.prediction).encode(self.codes) if self.prediction else None
        if self.confidence and labels is not None:
            return _with_confidence(self.classes, labels, self.range.clipped(chunk.numbers(self.confidence)))
        columns = ((name, self.range.clipped(chunk.numbers(column))) for column, name in self.scores.items())
        scores = by_class(columns, self.model.scores)
        scores = against_the_others(scores) if self.logits else scores
        if self.model.unlabelled:
            return Prediction(scores=next(iter(scores.values())))
        if (threshold := self.model.threshold) is not None:
            threshold = float(as_precise(threshold, self.model.precision))
        prediction = predict(self.classes, labels, scores, self.model.scores, threshold)
        return replace(prediction, negative_scores=None) if len(scores) == 1 else prediction


class ColumnModel:
    def __init__(self, dataset: Dataset, name: str) -> None:
        self.dataset, self.name = dataset, name
        self.outputs, self.spec = dataset.layout.outputs[name], dataset.layout.config.models[name]
        if self.outputs.prediction and self.spec.threshold is not None:
            raise no_effect(self._where("threshold"), "threshold", "the labels are in `prediction`")
        self.class_of, self.confidence = dataset.scores.get(name, {}), self.outputs.get("confidence")
        self.score = self.outputs.get("score")
        if answers := self.outputs.prediction:
            self._excuse_gaps(answers)
        self.scored = dict.fromkeys(self.class_of.values()).keys()
        self.numbers = (*filter(None, [self.score, self.confidence]), *self.class_of)
        self._names: dict[str | None, str] = {}

    def _excuse_gaps(self, answers: Column) -> None:
        """A model that gives no answer seldom gives a score. Dropping those rows would flatter it."""
        vocabulary, counts = self.dataset.vocabulary, self.dataset.label_counts[answers]
        if vocabulary.is_blank or not (self.score or self.confidence or self.class_of):
            return
        tolerant, empty = self.spec.allows_invalid, vocabulary.missing_in(counts) & counts.keys()
        strange = {label for label in counts.keys() - empty if vocabulary.answer(label or "", tolerant) == INVALID}
        if invalid := (strange | empty if tolerant else strange):
            classes = len(self.class_of) or len({*vocabulary.true.values(), *vocabulary.declared})
            excuse = Unanswered(answers, frozenset(invalid), 1 / max(classes, 2))
            score, confidence = (one and replace(one, unanswered=excuse) for one in (self.score, self.confidence))
            self.score, self.confidence = score, confidence
            self.class_of = {replace(one, unanswered=excuse): name for one, name in self.class_of.items()}

    def require(self, required: RowRequirements) -> None:
        required.add_numbers(self.numbers)
        required.may_be_infinite.update(self.numbers)
        if (column := self.outputs.prediction) and self.spec.allows_invalid:
            required.labels.setdefault(column, frozenset())  # another model may read it, and not allow its gaps
            required.add_cells(column)  # a row that its file lacks is missing, not an empty answer
        elif column:
            required.labels[column] = self.dataset.vocabulary.missing_in(self.dataset.label_counts[column])

    def classes(self, rows: TaskRows) -> Iterable[str]:
        """The classes that it predicts or scores."""
        if column := self.outputs.prediction:
            vocabulary, counts = self.dataset.vocabulary, rows.scan.labels[column]
            what = f"column '{column.name}' of {self.dataset.layout.tables[column.source].name}"
            empty = vocabulary.missing_in(self.dataset.label_counts[column]) & counts.keys()
            given = {label: count for label, count in counts.items() if label and label not in empty}
            names = vocabulary.predicted(given, self.name, self._where("prediction"), what)
            self._names = dict([*names.items(), *dict.fromkeys(empty, INVALID).items()])
        return [*self._names.values(), *self.scored]

    def predictor(self, rows: TaskRows, classes: Classes) -> ColumnPredictor:
        scores, within = self._scores(rows, classes), score_range(rows, self.numbers, [self.spec.threshold or 0])
        if self.score:
            refuse_codes(rows, self.score, self.name)
        confidence, logits = self._confidence(classes, within), self._has_logits(rows, within)
        scale = "margins" if logits else within.scale
        threshold, unlabelled = self.spec.threshold, None
        self._names = classes.admitting(self._names, self.dataset.vocabulary)
        if threshold is not None:
            classes.require_positive(self._where("threshold"), "threshold")
            replace(within, scale=scale).check_threshold(threshold, self._where("threshold"))
        elif len(set(scores.values())) == 1 and classes.positive and not self.outputs.prediction:
            threshold, unlabelled = (DEFAULT_THRESHOLD, None) if scale == "probabilities" else (None, NO_THRESHOLD)
        self.dataset.warnings.extend(within.warnings(self.name))
        if scale == "probabilities" and len(self.scored) > 1 and unbalanced_rows(self.numbers, rows.first()):
            unbalanced = sum(rows.map(partial(unbalanced_rows, self.numbers)))
            self.dataset.warnings.append(f"the scores of model '{self.name}' do not sum to 1 in {counted(unbalanced)}.")
            # Log loss would reward a model for raising all its scores.
            if not classes.against_rest and sum(rows.map(partial(overfull_rows, self.numbers))) > rows.scan.rows / 100:
                scale = "margins"
        self._refuse_other_readings(rows, classes, within)
        confidence_alone = confidence is not None and len(classes.names) != 2
        model = Model(
            name=self.name,
            source=self.dataset.layout.source_of(self.name, [self.outputs.prediction, *self.numbers]),
            scores=scale if scores or (confidence and not confidence_alone) else "none",
            threshold=threshold,
            unlabelled=unlabelled,
            has_confidence=confidence_alone,
        )
        for column in [column for column, name in scores.items() if name == classes.positive][:1]:
            model = model.model_copy(update={"precision": rows.first().precision(column)})
        if self.outputs.prediction:
            model = with_invalid(model, rows, self._names, partial(_answers, self.outputs.prediction))
        codes = classes.encoding(self._names)
        return ColumnPredictor(classes, self.outputs.prediction, codes, scores, confidence, within, logits, model)

    def _confidence(self, classes: Classes, within: ScoreRange) -> Column | None:
        if (column := self.confidence) and within.scale != "probabilities":
            low, high = within.extent
            raise RefusedError(
                f"{self._where('confidence')}: column '{column.name}' runs from {low:g} to {high:g}, and a "
                "confidence is a probability between 0 and 1. Convert it, or remove `confidence`."
            )
        if column and classes.against_rest:
            reason = f"it does not give the probability of '{classes.positive}' against the rest"
            raise no_effect(self._where("confidence"), "confidence", reason)
        return column

    def _scores(self, rows: TaskRows, classes: Classes) -> Mapping[Column, str]:
        if self.score:
            classes.require_positive(self._where("score"), "score")
            return {self.score: str(classes.positive)}
        if set(self.scored) in (set(), {classes.positive}, set(classes.names)):
            return self.class_of
        needed = {*rows.true_classes(), classes.positive}
        if lacking := [name for name in classes.original if name in needed and name not in self.scored]:
            raise RefusedError(
                f"{self._where('scores')}: no score column is named for {listed(lacking)}. There are columns "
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
                f"{self._where('scores')}: these scores rise and fall together from row to row. If they are logits, "
                "which rank the rows as their softmax does, set `logits: true`. If each ranks its class on its own, "
                "set `logits: false`."
            )
        return False

    def _refuse_other_readings(self, rows: TaskRows, classes: Classes, within: ScoreRange) -> None:
        positive, prediction = classes.positive, self.outputs.prediction
        is_binary = set(self._names.values()) == {"0", "1"} and not self.dataset.vocabulary.declared
        if classes.against_rest and is_binary and positive not in ("0", "1"):
            raise RefusedError(
                f"{self._where('prediction')}: model '{self.name}' predicts only 0 and 1. If 1 stands for "
                f"'{positive}', name its column under `score`. If both are other classes, list all the `classes`."
            )
        score, column = self.score, prediction or self.dataset.layout.target
        if score is None or column is None or self.spec.threshold_as_given is not None or within.extent[1] > 100:
            return
        codes = classes.encoding(self._names if prediction else self.dataset.vocabulary.true)
        if _resembles_confidence(rows, classes, score, column, codes):
            raise RefusedError(
                f"{self._where('score')}: column '{score.called}' looks like the confidence in the predicted label, "
                f"since it is high whichever the class is. If so, name it under `confidence`"
                f"{'' if prediction else ', and the labels under `prediction`'}. If it is the score of '{positive}', "
                f"write {setting('scores', {positive: score.called})}."
            )

    def _where(self, key: str) -> str:
        return self.dataset.layout.config.where("models", self.name, key)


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


def _resembles_confidence(
    rows: TaskRows, classes: Classes, score: Column, labels: Column, codes: Mapping[str | None, int]
) -> bool:
    """The top class's probability is never below an even share, and is as high for one label as for the other.

    `labels` is the model's column of them or, if it has none, the target.
    """
    is_truth, first = labels == rows.dataset.layout.target, rows.first()
    whole = 100 if rows.scan.extents[score][1] > 1.001 else 1  # percentages
    below, most = partial(_rows_below, score, whole / len(classes.original) - 1e-6), 0.01 * rows.scan.rows
    if rows.scan.rows < (10 if is_truth else 4) or below(first) > most or sum(rows.map(below)) > most:
        return False
    first = rows.required.labelled_rows(first) if is_truth else first
    scores, sides = first.numbers(score) / whole, first.labels(labels).encode(codes)
    positive, others = scores[sides == classes.positive_code], scores[sides == 1 - (classes.positive_code or 0)]
    if not len(others):
        return False
    if is_truth:  # a score that parts the true classes well is what it is said to be
        return bool(len(classes.original) == 2 and len(positive) and np.mean(others > np.median(positive)) > 0.05)
    # A high threshold on a true score would put every other label below every positive one.
    return bool(np.mean(others > max(0.5, positive.min() if len(positive) else 0.5)) > 0.1)


def _rows_below(score: Column, floor: float, chunk: Chunk) -> int:
    return 0 if chunk.extent(score)[0] >= floor else int(np.count_nonzero(chunk.numbers(score) < floor))
