"""A dataset's classifiers as one feed. Columns, saved models and fitted ones all see the same rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from evalreport.batch import Batch, Feed
from evalreport.cache import digest
from evalreport.config.schema import Split
from evalreport.data import splits
from evalreport.data.chunk import Chunk
from evalreport.data.classes import Classes, settle, usual_positive
from evalreport.data.dataset import Dataset
from evalreport.data.encoder import Encoder
from evalreport.data.features import Features
from evalreport.data.needs import Needs
from evalreport.data.source import Whole
from evalreport.data.task_rows import TaskRows, base_needs, feed_of, take_survey
from evalreport.errors import RefusedError, describe
from evalreport.models.columns import ColumnModel
from evalreport.models.failures import failed
from evalreport.models.lineup import Lineup, matrix_of
from evalreport.models.saved import SavedClassifier
from evalreport.models.training import Targets, fit_classifiers
from evalreport.models.traits import accepts_missing
from evalreport.resources import Resources
from evalreport.task import Model

Result = TypeVar("Result")


class Classification:
    def __init__(self, dataset: Dataset, lineup: Lineup, draws_features: bool, resources: Resources) -> None:
        self.dataset, self.lineup, self.resources = dataset, lineup, resources
        self.layout, self.draws_features = dataset.layout, draws_features
        self.split = self.layout.spec.split or (Split() if lineup.recipes else None)
        self.features = dataset.features if lineup.recipes or draws_features else Features()
        if lineup.recipes:
            dataset.require_features(lineup.recipes[0].model.name)
        self.complete = not all(accepts_missing(recipe.build(), recipe.kind) for recipe in lineup.recipes)
        self.given: list[ColumnModel | SavedClassifier] = [
            *(ColumnModel(dataset, name) for name in lineup.columns),
            *(SavedClassifier(dataset, saved) for saved in lineup.saved),
        ]
        self.models: dict[str, Model] = {}
        self.fingerprints: list[str] = []

    def feed(self) -> Feed:
        rows, training = TaskRows(self.dataset, self._needs()), self._training_rows()
        classes = self._classes(rows, training)
        encoder = self._encoder(rows, classes)
        if self.split is None or not (self.lineup.recipes or splits.is_random(self.split)):
            return rows.feed(encoder)
        return feed_of(self._divide_and_fit(self.split, rows, encoder, Targets(self.dataset, classes), training))

    def _needs(self) -> Needs:
        needs = base_needs(self.dataset).with_features(self.features, self.complete)
        for model in self.given:
            needs = model.add_needs(needs)
        return replace(needs, part=(self.layout.part, "test")) if self.layout.part else needs

    def _training_rows(self) -> Chunk | None:
        """The rows to fit on, when a column or a file of their own sets them apart."""
        layout, source = self.layout, self.dataset.training or self.dataset.source
        if not self.lineup.recipes or not (layout.part or layout.training):
            return None
        assert isinstance(source, Whole)
        needs = Needs(labels=base_needs(self.dataset).labels, part=(layout.part, "train") if layout.part else None)
        needs = needs.with_features(self.features, self.complete)
        self.fingerprints.append(take_survey(self.dataset, source, needs, "training row").fingerprint)
        return needs.select(source.chunk).chunk

    def _classes(self, rows: TaskRows, training: Chunk | None) -> Classes:
        found = rows.true_classes()
        if training and self.layout.target:
            found.update(
                self.dataset.vocabulary.true[str(label)] for label in training.labels(self.layout.target).counts
            )
        usual = usual_positive(found)
        for model in self.given:
            found.update(self._attempt(model, lambda model: model.classes(rows)) or ())
        classes = settle(self.dataset.vocabulary, found)
        if usual and classes.positive is None:
            self.dataset.warnings.append(
                f"the target has two classes, but the task has {len(classes.names)}, so every model's metrics are "
                f"averages over them. Set `positive: {usual}` for the values of that class against the rest."
            )
        for recipe in self.lineup.recipes:
            if recipe.spec.threshold is not None:
                where = self.layout.config.where("models", recipe.model.family or recipe.model.name, "threshold")
                classes.require_positive(where, "threshold")
        return classes

    def _encoder(self, rows: TaskRows, classes: Classes) -> Encoder:
        predictors = {}
        for model in self.given:
            if predictor := self._attempt(model, lambda model: model.predictor(rows, classes)):
                predictors[model.name], self.models[model.name] = predictor, predictor.model
        drawn = self.features if self.draws_features else Features()
        encoder = rows.encoder("classification", classes, self.lineup.in_order(self.models.values()), drawn, predictors)
        words = self.split and splits.in_words(self.split, self._seed(self.split), bool(self.layout.group))
        fingerprint = digest([encoder.task.fingerprint, self.fingerprints])[:16]
        return replace(encoder, task=encoder.task.model_copy(update={"split": words, "fingerprint": fingerprint}))

    def _attempt(
        self, model: ColumnModel | SavedClassifier, step: Callable[[ColumnModel | SavedClassifier], Result]
    ) -> Result | None:
        """A saved model that raises has failed, and the others go on."""
        if model.name in self.models:
            return None
        try:
            return step(model)
        except Exception as error:
            if isinstance(error, RefusedError) or isinstance(model, ColumnModel):
                raise
            self.models[model.name] = failed(self.layout.config, model.saved.model, describe(error))
            return None

    def _seed(self, split: Split) -> int:
        return self.layout.config.seed if split.seed is None else split.seed

    def _divide_and_fit(
        self, split: Split, rows: TaskRows, encoder: Encoder, targets: Targets, training: Chunk | None
    ) -> Batch:
        tested, batch = rows.first(), rows.batch(encoder)
        chunks = [tested, training] if training else [tested]
        truth = np.concatenate([targets.of(chunk) for chunk in chunks])
        folds: Sequence[splits.Fold]
        if training:
            folds = [splits.Fold(np.arange(len(tested), len(truth)), np.arange(len(tested)))]
        else:
            groups = splits.numbered(tested.keys(self.layout.group)) if self.layout.group else None
            folds = splits.random_folds(self.layout, split, self._seed(split), truth, groups)
            if self.lineup.recipes:
                self.dataset.warnings.extend(splits.caveats(split, folds, truth, groups))
            batch = splits.held_out(batch, split, folds)
        if not self.lineup.recipes:
            return batch
        matrix = replace(matrix_of(self.features, chunks), truth=truth)
        models, predictions = fit_classifiers(self.lineup.recipes, targets, matrix, folds, self.resources)
        task = batch.task.model_copy(update={"models": self.lineup.in_order([*batch.task.models, *models])})
        return replace(batch, task=task, predictions={**batch.predictions, **predictions})
