"""A dataset's classifiers as one feed."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial

from evalreport.common.phrases import setting
from evalreport.data.chunks.chunk import Chunk
from evalreport.data.labels.classes import ClassTarget, settle
from evalreport.data.labels.targets import refuse_placeholders
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.rows.task_rows import TaskRows
from evalreport.data.spelling import usual_positive
from evalreport.feeds.supervised import ModelPredictor, SupervisedFeeder
from evalreport.kinds.classification.column_models import ColumnModel
from evalreport.kinds.classification.estimators import FittedLabels, ReadyClassifier


class ClassifierFeeder(SupervisedFeeder[ClassTarget]):
    stratified = True

    @cached_property
    def given(self) -> list[ColumnModel | ReadyClassifier]:
        return [
            *(ColumnModel(self.dataset, name) for name in self.lineup.columns),
            *(ReadyClassifier(self.dataset, saved) for saved in self.lineup.saved),
        ]

    def require_truth(self, required: RowRequirements) -> None:
        if column := self.layout.target:
            required.labels[column] = self.dataset.vocabulary.missing

    def require_outputs(self, required: RowRequirements) -> None:
        for model in self.given:
            model.require(required)

    def target(self, rows: TaskRows, training: Chunk | None) -> ClassTarget:
        vocabulary, column = self.dataset.vocabulary, self.layout.target
        truth = rows.labels(column)
        if training and column:
            truth.update({str(label): count for label, count in training.labels(column).counts.items()})
        given: set[str] = set()
        for model in self.given:
            given.update(self.attempt(model.name, partial(model.classes, rows)) or ())
        meant = {label for label in truth if label in vocabulary.typed or vocabulary.true[label] in given}
        refuse_placeholders(self.layout, truth, meant, given=bool(given))
        true = {vocabulary.true[label] for label in truth}
        usual, classes = usual_positive(true), settle(vocabulary, true | given)
        if usual and classes.positive is None:
            self.dataset.warnings.append(
                f"the target has two classes, but the task has {len(classes.names)}, so every model's metrics are "
                f"averages over them. Set {setting('positive', usual)} for the values of that class against the rest."
            )
        for recipe in self.lineup.recipes:
            if recipe.spec.threshold is not None:
                where = self.layout.config.where("models", recipe.model.family or recipe.model.name, "threshold")
                classes.require_positive(where, "threshold")
        return ClassTarget.of(vocabulary, classes)

    def predictors(self, rows: TaskRows, target: ClassTarget) -> Mapping[str, Callable[[], ModelPredictor]]:
        return {model.name: partial(model.predictor, rows, target.classes) for model in self.given}

    def fitting(self, target: ClassTarget) -> FittedLabels:
        return FittedLabels(self.dataset, target.classes)
