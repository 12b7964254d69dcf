"""A dataset's multi-label models as one feed."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial

import numpy as np

from evalreport.common.errors import RefusedError
from evalreport.data.chunks.chunk import Chunk
from evalreport.data.rows.needs import RowRequirements
from evalreport.data.rows.task_rows import TaskRows
from evalreport.feeds.supervised import Fitting, ModelPredictor, SupervisedFeeder
from evalreport.kinds.multilabel.reading.cells import MAX_LABELS, too_many
from evalreport.kinds.multilabel.reading.columns import ColumnModel
from evalreport.kinds.multilabel.reading.label_set import LabelSet, LabelTarget
from evalreport.kinds.multilabel.reading.marks import Marks, Reader, marks_in
from evalreport.kinds.multilabel.reading.predicted import FittedTags, ReadyTagger


class LabelFeeder(SupervisedFeeder[LabelTarget]):
    stratified = False
    _labels: LabelSet

    @cached_property
    def given(self) -> list[ColumnModel | ReadyTagger]:
        return [
            *(ColumnModel(self.dataset, name) for name in self.lineup.columns),
            *(ReadyTagger(self.dataset, ready) for ready in self.lineup.saved),
        ]

    @cached_property
    def truth(self) -> Marks | None:
        return marks_in(self.dataset, self.layout.target, self.layout.targets)

    def target_needs(self, needs: RowRequirements) -> RowRequirements:
        return self.truth.add_needs(needs) if self.truth else needs

    def model_needs(self, needs: RowRequirements) -> RowRequirements:
        for model in self.given:
            needs = model.add_needs(needs)
        return needs

    def target(self, rows: TaskRows, training: Chunk | None) -> LabelTarget:
        where = self.layout.where("target")
        true = self.truth.labels(rows, where) if self.truth else []
        labels = self._labels = LabelSet(self.dataset, true)
        for model in self.given:
            self.attempt(model.name, partial(model.add_labels, rows, labels))
        if not labels.places:
            raise RefusedError(f"{where}: no row has any label, so there is nothing to evaluate.")
        if len(labels.places) > MAX_LABELS:
            raise too_many(where, "the target and the models have")
        read = self.truth.reader(labels.places_of(true), len(labels.places)) if self.truth else None
        if read and len(labels.places) > 2:
            self._warn_of_one_label_a_row(rows.first(), read)
        return LabelTarget(tuple(labels.places), labels.declared, read)

    def _warn_of_one_label_a_row(self, chunk: Chunk, read: Reader) -> None:
        """One-hot classes look like labels, but a threshold does not pick the likeliest of them."""
        specs = [self.layout.config.models[name] for name in self.lineup.columns]
        if len(chunk) >= 10 and any(spec.scores and not spec.prediction_columns for spec in specs):
            first = chunk.take(np.arange(min(len(chunk), 2000)))
            if (read(first).sum(axis=1) == 1).all():
                self.dataset.warnings.append(
                    f"each of the first {len(first):,} rows has exactly one true label, yet a row is given every label "
                    "whose score reaches the threshold, which may be none. If the labels are classes that exclude "
                    "each other, give the target as one column of their names."
                )

    def predictors(self, rows: TaskRows, target: LabelTarget) -> Mapping[str, Callable[[], ModelPredictor]]:
        return {model.name: partial(model.predictor, rows, self._labels) for model in self.given}

    def fitting(self, target: LabelTarget) -> Fitting:
        return FittedTags(self.dataset, target, self._labels)
