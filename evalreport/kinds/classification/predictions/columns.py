"""Models whose predictions are columns of a table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from evalreport.common.arrays import as_precise
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted, listed
from evalreport.core.batch import Prediction
from evalreport.core.task import Model
from evalreport.data.chunks.chunk import Chunk, Column, Labels, Unanswered
from evalreport.data.dataset import Dataset
from evalreport.data.labels.classes import Classes
from evalreport.data.labels.vocabulary import INVALID
from evalreport.data.rows.needs import RowRequirements
from evalreport.data.rows.task_rows import TaskRows
from evalreport.kinds.classification.predictions.confidence import resembles_confidence, with_confidence
from evalreport.kinds.classification.predictions.deciding import by_class, predict
from evalreport.kinds.classification.predictions.invalid import with_invalid
from evalreport.models.outputs import Scale
from evalreport.models.score_range import ScoreRange, score_range

DEFAULT_THRESHOLD = 0.5
NO_THRESHOLD = "Its scores are not between 0 and 1, so it has no labels until it is given a `threshold`."


@dataclass(frozen=True)
class ColumnPredictor:
    classes: Classes
    prediction: Column | None
    codes: Mapping[str | None, int]
    scores: Mapping[Column, str]
    """With the class of each."""
    confidence: Column | None
    range: ScoreRange
    model: Model

    def __call__(self, chunk: Chunk) -> Prediction:
        labels = chunk.labels(self.prediction).encode(self.codes) if self.prediction else None
        if self.confidence and labels is not None:
            return with_confidence(self.classes, labels, self.range.clipped(chunk.numbers(self.confidence)))
        columns = ((name, self.range.clipped(chunk.numbers(column))) for column, name in self.scores.items())
        scores = by_class(columns, self.model.scores)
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
        self.class_of = dataset.scores.get(name, {})
        if self.spec.allows_invalid and (answers := self.outputs.prediction):
            self._excuse_gaps(answers)
        self.scored = dict.fromkeys(self.class_of.values()).keys()
        self.numbers = (*filter(None, [self.outputs.score, self.outputs.confidence]), *self.class_of)
        self._names: dict[str | None, str] = {}

    def _excuse_gaps(self, answers: Column) -> None:
        """A model that gives no answer seldom gives a score. Dropping those rows would flatter it."""
        outputs, vocabulary, counts = self.outputs, self.dataset.vocabulary, self.dataset.label_counts[answers]
        if vocabulary.is_blank or not (outputs.score or outputs.confidence or self.class_of):
            return
        names = {label: vocabulary.match(label) for label in filter(None, counts)}
        strange = {label for label, name in names.items() if not (vocabulary.knows(name) or vocabulary.is_rest(name))}
        if invalid := (vocabulary.missing_in(counts) & counts.keys()) | strange:
            classes = len(self.class_of) or len({*vocabulary.true.values(), *vocabulary.declared})
            excuse = Unanswered(answers, frozenset(invalid), 1 / max(classes, 2))
            score, confidence = (one and replace(one, unanswered=excuse) for one in (outputs.score, outputs.confidence))
            self.outputs = replace(outputs, score=score, confidence=confidence)
            self.class_of = {replace(one, unanswered=excuse): name for one, name in self.class_of.items()}

    def add_needs(self, needs: RowRequirements) -> RowRequirements:
        labels = dict(needs.labels)
        if column := self.outputs.prediction:
            missing = self.dataset.vocabulary.missing_in(self.dataset.label_counts[column])
            # Another model may read the same column and not allow its gaps.
            labels[column] = labels.get(column, frozenset()) if self.spec.allows_invalid else missing
        sums = {self.name: self.numbers} if len(self.scored) > 1 else {}
        needs = replace(needs.with_numbers(self.numbers), may_be_infinite=(*needs.may_be_infinite, *self.numbers))
        if column and self.spec.allows_invalid:  # a row that its file lacks is missing, not an empty answer
            needs = replace(needs, sets=(*needs.sets, column))
        return replace(needs, labels=labels, sums={**needs.sums, **sums})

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
        confidence, scale = self._confidence(classes, within), within.scale
        threshold, unlabelled = None if self.outputs.prediction else self.spec.threshold, None
        if threshold is not None:
            classes.require_positive(self._where("threshold"), "threshold")
        elif len(set(scores.values())) == 1 and classes.positive and not self.outputs.prediction:
            threshold, unlabelled = (DEFAULT_THRESHOLD, None) if scale == "probabilities" else (None, NO_THRESHOLD)
        self.dataset.warnings.extend(within.warnings(self.name))
        self._warn(rows, classes, scale)
        confidence_alone = confidence is not None and len(classes.names) != 2
        model = Model(
            name=self.name,
            source=self._source(),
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
        return ColumnPredictor(classes, self.outputs.prediction, codes, scores, confidence, within, model)

    def _confidence(self, classes: Classes, within: ScoreRange) -> Column | None:
        if (column := self.outputs.confidence) and within.scale != "probabilities":
            low, high = within.extent
            raise RefusedError(
                f"{self._where('confidence')}: column '{column.name}' runs from {low:g} to {high:g}, and a "
                "confidence is a probability between 0 and 1. Convert it, or remove `confidence`."
            )
        if column and classes.against_rest:
            self.dataset.warnings.append(
                f"the `confidence` of model '{self.name}' has no effect, since it does not give the probability of "
                f"'{classes.positive}' against the rest. Remove it, or remove `positive`."
            )
            return None
        return column

    def _scores(self, rows: TaskRows, classes: Classes) -> Mapping[Column, str]:
        if self.outputs.score:
            classes.require_positive(self._where("score"), "score")
            return {self.outputs.score: str(classes.positive)}
        if set(self.scored) in (set(), {classes.positive}, set(classes.names)):
            return self.class_of
        needed = {*rows.true_classes(), classes.positive}
        if lacking := [name for name in classes.original if name in needed and name not in self.scored]:
            raise RefusedError(
                f"{self._where('scores')}: no score column is named for {listed(lacking)}. There are columns "
                f"for {listed(self.scored)}. Add the others, or name them in a map from class to column."
            )
        return self.class_of

    def _warn(self, rows: TaskRows, classes: Classes, scale: Scale) -> None:
        warn, model = self.dataset.warnings.append, f"model '{self.name}'"
        if scale == "probabilities" and (unbalanced := rows.scan.unbalanced[self.name]):
            warn(f"the scores of {model} do not sum to 1 in {counted(unbalanced)}. They are used as given.")
        if scale == "margins" and len(self.class_of) == len(classes.original) == 2:
            one, other = (rows.first().numbers(column)[:2000] for column in self.class_of)
            if (other[np.lexsort([-other, one])] != np.sort(other)[::-1]).any():
                warn(
                    f"the two scores of {model} do not mirror each other, and each class is ranked by its own alone. "
                    "If they are logits, only their difference has a meaning: name a column of it under `score`."
                )
        if self.outputs.prediction and self.spec.threshold is not None:
            warn(f"{model} has its labels in `prediction`, so its `threshold` is not used. Remove one of them.")
        elif scale == "probabilities" and not 0 <= (self.spec.threshold or 0) <= 1:
            warn(f"the scores of {model} lie between 0 and 1, and its threshold does not.")
        if classes.against_rest and set(self._names.values()) == {"0", "1"} and classes.positive not in ("0", "1"):
            warn(
                f"{model} predicts only the classes '0' and '1', and both count as the rest. If 1 stands for "
                f"'{classes.positive}', name its column under `score` instead."
            )
        if (score := self.outputs.score) and scale == "probabilities":
            first, column = rows.first(), self.outputs.prediction
            labels = first.labels(column).encode(classes.encoding(self._names)) if column else None
            if resembles_confidence(classes, first.numbers(score), labels):
                warn(
                    f"the score '{score.called}' of {model} looks like the probability of the predicted label, but "
                    f"is read as that of '{classes.positive}'. If so, the results that use it are wrong: name it "
                    f"under `confidence` instead of `score`{'' if column else ', and the labels under `prediction`'}."
                )

    def _source(self) -> str:
        names = list(dict.fromkeys(column.called for column in filter(None, [self.outputs.prediction, *self.numbers])))
        file = f" of {', '.join(self.spec.path)}" if self.spec.path else ""
        return f"column{'s' if len(names) > 1 else ''} {listed(names, 4)}{file}"

    def _where(self, key: str) -> str:
        return self.dataset.layout.config.where("models", self.name, key)


def _answers(column: Column, chunk: Chunk) -> tuple[Labels, pl.Series]:
    return chunk.labels(column), chunk.series(column)
