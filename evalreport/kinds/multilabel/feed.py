"""A dataset's multi-label models as one feed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from evalreport import Ints, Model, Prediction, RefusedError, counted, listed
from evalreport.common.resources import Resources
from evalreport.data.chunks.chunk import Chunk
from evalreport.data.dataset import Dataset
from evalreport.data.labels.targets import keeps_placeholders, looks_like_placeholder, placeholder_refusal
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.rows.task_rows import TaskRows, drops_unlabelled
from evalreport.feeds.feeder import Lineup
from evalreport.feeds.supervised import Fitting, ModelPredictor, SupervisedFeeder
from evalreport.kinds.multilabel.cells import MAX_LABELS, too_many
from evalreport.kinds.multilabel.labels import Indicators, LabelSet, Reader, marks_in
from evalreport.kinds.multilabel.statistics import PartlyKnown
from evalreport.kinds.multilabel.taggers import ColumnTagger, ReadyTagger, predicted_labels, with_thresholds
from evalreport.models.fitting.recipes import Recipe
from evalreport.models.outputs import Output

_BYTES_A_LABEL = 75_000  # for its tally and its replicates


@dataclass(frozen=True)
class LabelTarget:
    """Any number of labels for each row. Without a reader, there is no truth."""

    classes: tuple[str, ...]
    declared: bool
    read: Reader | None
    unknown: Reader | None = None
    """Finds the cells that are neither yes nor no, if there are any."""

    @property
    def described(self) -> Mapping[str, Any]:
        return {"classes": self.classes, "classes_declared": self.declared}

    def encode(self, chunk: Chunk) -> Mapping[str, Any]:
        if self.read is None:
            return {}
        marks = self.read(chunk)
        return {"target": PartlyKnown(marks, marks | ~self.unknown(chunk)) if self.unknown else marks}


class LabelFeeder(SupervisedFeeder[LabelTarget], Fitting):
    _labels: LabelSet
    _read: Reader

    def __init__(self, dataset: Dataset, lineup: Lineup, resources: Resources) -> None:
        super().__init__(dataset, lineup, resources)
        self.truth = marks_in(dataset, self.layout.target, self.layout.targets)
        self.given: list[ColumnTagger | ReadyTagger] = [ColumnTagger(dataset, name) for name in lineup.columns]
        self.given += [ReadyTagger(dataset, ready) for ready in lineup.saved]

    def require_truth(self, required: RowRequirements) -> None:
        # An estimator needs every label of the rows that it is fitted on.
        if isinstance(self.truth, Indicators) and drops_unlabelled(self.layout) and not self.lineup.recipes:
            self.truth.require(required, partly=True)
        elif self.truth:
            self.truth.require(required)

    def require_outputs(self, required: RowRequirements) -> None:
        for model in self.given:
            model.require(required)

    def target(self, rows: TaskRows, training: Chunk | None) -> LabelTarget:
        where, truth, given = self.layout.where("target"), self.truth, set[str]()
        true = truth.labels(rows, where) if truth else []
        labels = self._labels = LabelSet(self.dataset, true, truth.counts if truth else {})
        for model in self.given:
            given.update(map(labels.name, self.attempt(model.name, partial(model.add_labels, rows, labels)) or ()))
        if not labels.places:
            raise RefusedError(f"{where}: no row has any label, so there is nothing to evaluate.")
        if len(labels.places) > MAX_LABELS:
            raise too_many(where, "the target and the models have")
        if self.layout.config.uncertainty and (lack := _BYTES_A_LABEL * len(labels.places) - self.resources.room) > 0:
            raise RefusedError(
                f"{where}: the intervals of {counted(len(labels.places), 'label')} do not fit in `engine.memory`, "
                f"however few the rows. Raise it to {-((self.resources.memory + lack) // -(10**6))}MB or more."
            )
        if truth is None:
            return LabelTarget(tuple(labels.places), labels.declared, None)
        found = [label for label in truth.counts if looks_like_placeholder(label) and labels.name(label) not in given]
        if found and not (labels.declared or keeps_placeholders(self.layout)):
            raise placeholder_refusal(self.layout, f"the target holds {listed(found)}", found, "a label")
        self._read, unknown = labels.reader(truth.read, true), None
        if isinstance(truth, Indicators) and (cells := truth.unknown_cells(rows)):
            unknown = labels.reader(partial(truth.read, unknown=True), true)
            self.dataset.warnings.append(
                f"the target has {counted(cells, 'unknown cell')}. Each label is scored on the rows where it is known."
            )
        return LabelTarget(tuple(labels.places), labels.declared, self._read, unknown)

    def predictors(self, rows: TaskRows, target: LabelTarget) -> Mapping[str, Callable[[], ModelPredictor]]:
        return {model.name: partial(model.predictor, rows, self._labels) for model in self.given}

    def fitting(self, target: LabelTarget) -> Fitting:
        return self

    def of(self, chunk: Chunk) -> Ints:
        """Estimators are fitted on a column of 0 and 1 for each label."""
        return self._read(chunk).astype(np.int64)

    def joined(self, recipe: Recipe, outputs: Sequence[Output]) -> tuple[Model, Prediction]:
        output = Output.concatenate(outputs)
        model = with_thresholds(recipe.model, output.scale, True, self.layout.config, self._labels)
        return model, predicted_labels(model, output.values, output.scores)
