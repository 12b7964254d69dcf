"""Classifiers that were fitted elsewhere: which class is each of their labels and scores?"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from evalreport.arrays import Bools
from evalreport.batch import Prediction
from evalreport.data.chunks.chunk import Chunk
from evalreport.data.chunks.factors import Factor
from evalreport.data.dataset import Dataset
from evalreport.data.labels.classes import Classes
from evalreport.data.rows.needs import Needs
from evalreport.data.rows.task_rows import TaskRows
from evalreport.data.spelling import is_integer, unified
from evalreport.models.outputs import Output, Scale, joint_scale
from evalreport.models.saved.inputs import Runner, SavedModel
from evalreport.task import Model
from evalreport.tasks.classification.predictions.deciding import prediction_of


@dataclass(frozen=True)
class SavedPredictor:
    runner: Runner
    names: Mapping[str, str]
    scored: tuple[str, ...]
    """The model's label for each of its scores."""
    classes: Classes
    model: Model

    def __call__(self, chunk: Chunk) -> Prediction:
        output = self.runner(chunk)
        if output.from_one_score and self.model.scores == "margins":
            output = output.as_margins()
        output = replace(output, classes=self.scored, scores=output.scores if self.scored else None)
        return prediction_of(output, self.names, self.classes, self.model.threshold)


class SavedClassifier:
    """Goes through the same steps as a `ColumnModel`."""

    def __init__(self, dataset: Dataset, saved: SavedModel) -> None:
        self.dataset, self.saved, self.name = dataset, saved, saved.name
        self.runner = saved.runner(dataset)
        self._names: dict[str, str] = {}
        self._scored: tuple[str, ...] = ()
        self._scale: Scale = "none"

    def add_needs(self, needs: Needs) -> Needs:
        return self.runner.add_needs(needs)

    def classes(self, rows: TaskRows) -> Iterable[str]:
        # A stream is predicted once beforehand: when the engine is counting, it is too late to fail alone.
        given, scales = zip(*rows.map(partial(_labels_and_scale, self.runner)), strict=True)
        self._scale = joint_scale(scales)
        output, vocabulary, true = self.runner(rows.first()), self.dataset.vocabulary, rows.true_classes()
        usual = {label: name for label, name in vocabulary.spellings().items() if name in true}
        self._scored = output.classes or self._scored_by_agreement(output, usual)
        positive = vocabulary.positive
        if positive and len(true) > 2 and sorted(map(unified, self._scored)) == ["0", "1"]:
            self._names = {
                label: positive if unified(label) == "1" else min(true - {positive}) for label in self._scored
            }
            self._warn(f"knows only 0 and 1, so 1 is taken to mean '{positive}'.")
            return []
        labels = set(self._scored).union(*given)
        self._names = vocabulary.predicted(labels, self.name, self.saved.where, f"model '{self.name}'")
        return self._names.values()

    def predictor(self, rows: TaskRows, classes: Classes) -> SavedPredictor:
        threshold = self.saved.spec.threshold
        if threshold is not None:
            classes.require_positive(self.saved.where, "threshold")
        scale = self._scale if self._scored else "none"
        model = self.saved.model.model_copy(update={"scores": scale, "threshold": threshold})
        predictor = SavedPredictor(self.runner, self._names, self._scored, classes, model)
        predictor(rows.first())  # so that a failure is this model's and not the run's
        return predictor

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
            if len(set(order)) == len(order) == width and all(order[at] == label for at, label in seen.items()):
                return tuple(order)
        self._warn("gives scores that cannot be matched to classes, so only its labels are used.")
        return ()

    def _warn(self, predicate: str) -> None:
        self.dataset.warnings.append(f"model '{self.name}' {predicate}")


def _labels_and_scale(runner: Runner, chunk: Chunk) -> tuple[set[str], Scale]:
    output = runner(chunk)
    if None in output.labels.counts:
        raise ValueError("it gives no label for some rows")
    return set(filter(None, output.labels.counts)), output.scale


def _commonest(output: Output, rows: Bools) -> str:
    [(label, _)] = Factor(output.labels.values, output.labels.codes[rows]).counts.most_common(1)
    return label or ""
