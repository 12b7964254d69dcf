"""A dataset's multi-label models as one feed."""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property, partial

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted, listed
from evalreport.data.chunks.chunk import Chunk
from evalreport.data.labels.targets import keeps_placeholders, looks_like_placeholder, placeholder_refusal
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.rows.task_rows import TaskRows, drops_unlabelled
from evalreport.feeds.supervised import Fitting, ModelPredictor, SupervisedFeeder
from evalreport.kinds.multilabel.reading.cells import MAX_LABELS, too_many
from evalreport.kinds.multilabel.reading.columns import ColumnModel
from evalreport.kinds.multilabel.reading.label_set import LabelSet, LabelTarget
from evalreport.kinds.multilabel.reading.marks import Indicators, Marks, marks_in
from evalreport.kinds.multilabel.reading.predicted import FittedTags, ReadyTagger

_BYTES_A_LABEL = 75_000  # for its tally and its replicates


class LabelFeeder(SupervisedFeeder[LabelTarget]):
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
        where = self.layout.where("target")
        true = self.truth.labels(rows, where) if self.truth else []
        labels = self._labels = LabelSet(self.dataset, true, self.truth.counts if self.truth else {})
        for model in self.given:
            self.attempt(model.name, partial(model.add_labels, rows, labels))
        if not labels.places:
            raise RefusedError(f"{where}: no row has any label, so there is nothing to evaluate.")
        if len(labels.places) > MAX_LABELS:
            raise too_many(where, "the target and the models have")
        if self.layout.config.uncertainty and (lack := _BYTES_A_LABEL * len(labels.places) - self.resources.room) > 0:
            raise RefusedError(
                f"{where}: the intervals of {counted(len(labels.places), 'label')} do not fit in `engine.memory`, "
                f"however few the rows. Raise it to {-((self.resources.memory + lack) // -(10**6))}MB or more."
            )
        if self.truth is None:
            return LabelTarget(tuple(labels.places), labels.declared, None)
        self._refuse_placeholders(self.truth.counts)
        places, size, unknown = labels.places_of(true), len(labels.places), None
        if isinstance(self.truth, Indicators) and (cells := self.truth.unknown_cells(rows)):
            unknown = self.truth.reader(places, size, unknown=True)
            self.dataset.warnings.append(
                f"the target has {counted(cells, 'unknown cell')}. Each label is scored on the rows where it is known."
            )
        return LabelTarget(tuple(labels.places), labels.declared, self.truth.reader(places, size), unknown)

    def _refuse_placeholders(self, true: Collection[str]) -> None:
        given = {self._labels.name(label) for model in self.given for label in model.named}
        found = [label for label in true if looks_like_placeholder(label) and self._labels.name(label) not in given]
        if found and not (self._labels.declared or keeps_placeholders(self.layout)):
            raise placeholder_refusal(self.layout, f"the target holds {listed(found)}", found, "a label")

    def predictors(self, rows: TaskRows, target: LabelTarget) -> Mapping[str, Callable[[], ModelPredictor]]:
        return {model.name: partial(model.predictor, rows, self._labels) for model in self.given}

    def fitting(self, target: LabelTarget) -> Fitting:
        return FittedTags(self.dataset, target, self._labels)
