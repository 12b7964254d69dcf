"""A dataset's classifiers as one feed."""

import re
from collections.abc import Callable, Mapping
from functools import cached_property, partial

from evalreport.common.phrases import setting
from evalreport.data.chunks.chunk import Chunk
from evalreport.data.labels.classes import settle, usual_positive
from evalreport.data.rows.needs import RowRequirements
from evalreport.data.rows.target import ClassTarget, require_class
from evalreport.data.rows.task_rows import TaskRows
from evalreport.feeds.supervised import ModelPredictor, SupervisedFeeder
from evalreport.kinds.classification.predictions.columns import ColumnModel
from evalreport.kinds.classification.predictions.fitted import FittedLabels
from evalreport.kinds.classification.predictions.saved import SavedClassifier

_MARK = r"""\s*["'][^"']+["']\s*:\s*(?:true|false|null|none|[01](?:\.0)?)\s*"""
_MARKS = re.compile(rf"\{{{_MARK},")  # as in {"spam": true, "urgent": false}


class ClassifierFeeder(SupervisedFeeder[ClassTarget]):
    @cached_property
    def given(self) -> list[ColumnModel | SavedClassifier]:
        return [
            *(ColumnModel(self.dataset, name) for name in self.lineup.columns),
            *(SavedClassifier(self.dataset, saved) for saved in self.lineup.saved),
        ]

    def target_needs(self, needs: RowRequirements) -> RowRequirements:
        return require_class(self.dataset, needs)

    def model_needs(self, needs: RowRequirements) -> RowRequirements:
        for model in self.given:
            needs = model.add_needs(needs)
        return needs

    def target(self, rows: TaskRows, training: Chunk | None) -> ClassTarget:
        vocabulary, found = self.dataset.vocabulary, rows.true_classes()
        if training and self.layout.target:
            found.update(vocabulary.true[str(label)] for label in training.labels(self.layout.target).counts)
        if self.layout.spec.label_separator:
            self.dataset.warnings.append("`label_separator` has no effect, since each row has one class. Remove it.")
        if self.layout.target and found and all(_MARKS.match(label.lower()) for label in found):
            self.dataset.warnings.append(
                "the target seems to hold a yes or no for each of several labels, but each combination counts as one "
                f"class. To judge the labels, set {setting('target', self.layout.target.called + '.{class}')}, and "
                "name the models' columns in the same way."
            )
        usual = usual_positive(found)
        for model in self.given:
            found.update(self.attempt(model.name, partial(model.classes, rows)) or ())
        classes = settle(vocabulary, found)
        if usual and classes.positive is None:
            self.dataset.warnings.append(
                f"the target has two classes, but the task has {len(classes.names)}, so every model's metrics are "
                f"averages over them. Set {setting('positive', usual)} for the values of that class against the rest."
            )
        for recipe in self.lineup.recipes:
            if recipe.spec.threshold is not None:
                where = self.layout.config.where("models", recipe.model.family or recipe.model.name, "threshold")
                classes.require_positive(where, "threshold")
        return ClassTarget.of(self.dataset, classes)

    def predictors(self, rows: TaskRows, target: ClassTarget) -> Mapping[str, Callable[[], ModelPredictor]]:
        return {model.name: partial(model.predictor, rows, target.classes) for model in self.given}

    def fitting(self, target: ClassTarget) -> FittedLabels:
        return FittedLabels(self.dataset, target.classes)
