"""Fitted estimators, saved models and functions that give sets of labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import listed
from evalreport.core.batch import Prediction
from evalreport.core.task import Model
from evalreport.data.chunks.chunk import Chunk
from evalreport.data.dataset import Dataset
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.rows.task_rows import TaskRows
from evalreport.feeds.supervised import Fitting
from evalreport.kinds.multilabel.reading.columns import predicted_labels, with_thresholds
from evalreport.kinds.multilabel.reading.label_set import LabelSet, LabelTarget
from evalreport.models.fitting.recipes import Recipe
from evalreport.models.outputs import Expected, Output, Scale, joint_scale
from evalreport.models.ready import ReadyModel, Runner


@dataclass(frozen=True)
class FittedTags(Fitting):
    """Estimators are fitted on a column of 0 and 1 for each label."""

    dataset: Dataset
    target: LabelTarget
    labels: LabelSet

    def of(self, chunk: Chunk) -> Ints:
        assert self.target.read
        return self.target.read(chunk).astype(np.int64)

    def joined(self, recipe: Recipe, outputs: Sequence[Output]) -> tuple[Model, Prediction]:
        output = Output.concatenate(outputs)
        model = with_thresholds(recipe.model, output.scale, True, self.dataset, self.labels)
        return model, predicted_labels(model, output.values, output.scores)


@dataclass(frozen=True)
class ReadyPredictor:
    model: Model
    runner: Runner
    places: Mapping[str, int]
    """Of the labels that it names."""
    size: int
    invalid: frozenset[str | None]

    def __call__(self, chunk: Chunk) -> Prediction:
        output = self.runner(chunk)
        found = predicted_labels(
            self.model, *(self._placed(one, output.classes) for one in (output.values, output.scores))
        )
        if not self.invalid or output.values is None:
            return found
        columns = [place for place, label in enumerate(output.classes) if label in self.invalid]
        return replace(found, invalid=np.count_nonzero(output.values[:, columns], axis=1))

    def _placed(self, matrix: Floats | None, classes: Sequence[str]) -> Floats | None:
        if matrix is None or (not classes and matrix.shape[1]):
            return matrix
        placed = np.full((len(matrix), self.size), -np.inf)
        for label, column in zip(classes, matrix.T, strict=True):
            if (place := self.places.get(label)) is not None:
                placed[:, place] = np.maximum(placed[:, place], column)
        return np.where(np.isinf(placed), 0, placed)


@dataclass(frozen=True)
class _OutputShape:
    """What a model gave for one chunk."""

    classes: tuple[str, ...]
    width: int
    scale: Scale
    gives_labels: bool


def _output_shape(runner: Runner, chunk: Chunk) -> _OutputShape:
    output = runner(chunk)
    matrix = output.scores if output.values is None else output.values
    assert matrix is not None
    return _OutputShape(output.classes, matrix.shape[1], output.scale, output.values is not None)


class ReadyTagger:
    """Goes through the same steps as a `ColumnModel`."""

    def __init__(self, dataset: Dataset, ready: ReadyModel) -> None:
        self.dataset, self.ready, self.name = dataset, ready, ready.name
        widths = frozenset(filter(None, [len(dataset.layout.spec.classes or dataset.layout.targets)]))
        self.runner = ready.runner(dataset, Expected("tagger", widths=widths))
        self._shapes: list[_OutputShape] = []
        self.named: list[str] = []

    def require(self, required: RowRequirements) -> None:
        self.runner.require(required)

    def add_labels(self, rows: TaskRows, labels: LabelSet) -> None:
        self._shapes = list(rows.map(partial(_output_shape, self.runner)))
        self.named = list(dict.fromkeys(label for shape in self._shapes for label in shape.classes))
        if self.named and labels.places and len(labels.unknown(self.named)) == len(self.named):
            raise ValueError(f"it shares no label with the truth: it gives {listed(self.named)}")
        labels.admit(self.named, self.name, has_places=self._shapes[0].scale != "none")

    def predictor(self, rows: TaskRows, labels: LabelSet) -> ReadyPredictor:
        places, size = labels.places_of(self.named), len(labels.places)
        if len({shape.gives_labels for shape in self._shapes}) > 1:
            raise ValueError("it gives labels for some rows and scores for others")
        scale = joint_scale([shape.scale for shape in self._shapes])
        if widths := {shape.width for shape in self._shapes if not shape.classes} - {0}:
            self._check_order(widths, labels)
        elif scale == "margins" and (lacking := labels.lacking(places)):
            raise ValueError(f"it gives no score for {listed(lacking)}")
        model = with_thresholds(self.ready.model, scale, self._shapes[0].gives_labels, self.dataset, labels)
        return ReadyPredictor(model, self.runner, places, size, labels.invalid(self.named, self.name))

    def _check_order(self, widths: set[int], labels: LabelSet) -> None:
        fix = "List them in the model's order under the dataset's `classes`"
        if widths != {len(labels.places)}:
            raise ValueError(f"it gives {max(widths)} unnamed labels, and the task has {len(labels.places)}. {fix}")
        if not labels.declared and list(labels.places) != [str(place) for place in range(len(labels.places))]:
            raise RefusedError(f"{self.ready.where}: model '{self.name}' does not name its labels. {fix}.")
