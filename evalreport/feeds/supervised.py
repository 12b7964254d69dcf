"""The steps that all kinds with a target share: check the rows, predict them, split them and fit."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from evalreport.common.arrays import Ints, spread
from evalreport.common.cache import digest
from evalreport.common.errors import RefusedError, describe
from evalreport.common.resources import Resources
from evalreport.config.schema import Split
from evalreport.core.batch import Batch, Feed, Prediction, Rerun
from evalreport.core.task import Model, Task
from evalreport.data import splits
from evalreport.data.chunks.chunk import Chunk
from evalreport.data.dataset import Dataset
from evalreport.data.features import Features
from evalreport.data.reading.source import Whole
from evalreport.data.rows.needs import RowRequirements
from evalreport.data.rows.target import Target
from evalreport.data.rows.task_rows import NamedKind, TaskRows, base_needs, scan_rows
from evalreport.feeds.lineup import Lineup
from evalreport.feeds.predicting import BatchMaker
from evalreport.models.failures import failed, warnings_of
from evalreport.models.fitting.inputs import Fitter
from evalreport.models.fitting.jobs import Outcome, training_sample
from evalreport.models.fitting.recipes import Recipe
from evalreport.models.outputs import Output
from evalreport.models.ready import ReadyRerun

Truth = TypeVar("Truth", bound=Target)
Result = TypeVar("Result")


class ModelPredictor(Protocol):
    @property
    def model(self) -> Model: ...

    def __call__(self, chunk: Chunk) -> Prediction: ...


class Fitting(Protocol):
    """What estimators are fitted on, and how their outputs are read."""

    def of(self, chunk: Chunk) -> NDArray[Any]:
        """The `y` of these rows."""

    def relabel(self, label: Any) -> Any:
        """A class that an estimator's params name, as `y` spells it."""
        return label

    def joined(self, recipe: Recipe, outputs: Sequence[Output]) -> tuple[Model, Prediction]:
        """The prediction for the test rows of each fold, one fold after another. A ValueError fails the model."""


class SupervisedFeeder(ABC, Generic[Truth]):
    """A dataset's models of one kind as one feed. Columns, saved models and fitted ones all see the same rows."""

    stratified: ClassVar[bool] = True
    """Whether each row has one class, whose share a split can keep."""

    def __init__(
        self, kind: NamedKind, dataset: Dataset, lineup: Lineup, with_features: bool, resources: Resources
    ) -> None:
        self.kind, self.dataset, self.lineup, self.resources = kind, dataset, lineup, resources
        self.layout, self.with_features = dataset.layout, with_features
        self.split = self.layout.spec.split or (Split() if lineup.recipes else None)
        self.fitter = Fitter(dataset, lineup.recipes, resources)
        self.features = dataset.features if with_features else self.fitter.features
        self._failed: dict[str, Model] = {}
        self._fingerprints: list[str] = []

    @abstractmethod
    def target_needs(self, needs: RowRequirements) -> RowRequirements:
        """Add what a row must have to count as labelled."""

    @abstractmethod
    def model_needs(self, needs: RowRequirements) -> RowRequirements:
        """Add what the columns and the saved models need of a row."""

    @abstractmethod
    def target(self, rows: TaskRows, training: Chunk | None) -> Truth:
        """Settle how the truth is read, now that the rows have been scanned."""

    @abstractmethod
    def predictors(self, rows: TaskRows, target: Truth) -> Mapping[str, Callable[[], ModelPredictor]]:
        """For each model that is not fitted here, a function that makes its predictor."""

    def fitting(self, target: Truth) -> Fitting | None:
        """None for a kind that takes no estimators."""
        return None

    def feed(self) -> Feed:
        rows, training = TaskRows(self.dataset, self._needs()), self._training_rows()
        target = self.target(rows, training)
        maker = self._maker(rows, target)
        if self.split is None or not (self.lineup.recipes or splits.is_random(self.split)):
            feed = maker.feed(rows)
            is_whole = isinstance(self.dataset.source, Whole)
            return replace(feed, reruns=self._ready_reruns(rows, maker, None)) if is_whole else feed
        if (fitting := self.fitting(target)) is None:
            raise RefusedError(f"{self.layout.where('split')}: no model is fitted here, so remove `split`.")
        return self._divide_and_fit(self.split, rows, maker, fitting, training)

    def attempt(self, name: str, step: Callable[[], Result]) -> Result | None:
        """A saved model that raises has failed, and the others go on."""
        if name in self._failed:
            return None
        try:
            return step()
        except Exception as error:
            saved = next((one for one in self.lineup.saved if one.name == name), None)
            if isinstance(error, RefusedError) or saved is None:
                raise
            self._failed[name] = failed(self.layout.config, saved.model, describe(error))
            return None

    def _needs(self) -> RowRequirements:
        needs = self._with_inputs(self.target_needs(base_needs(self.dataset)))
        needs = self.model_needs(needs)
        return replace(needs, part=(self.layout.part, "test")) if self.layout.part else needs

    def _with_inputs(self, needs: RowRequirements) -> RowRequirements:
        return self.fitter.add_needs(needs.with_features(self.features, self.fitter.needs_complete_features))

    def _training_rows(self) -> Chunk | None:
        """The rows to fit on, when a column or a file of their own sets them apart."""
        layout, source = self.layout, self.dataset.training or self.dataset.source
        if not self.lineup.recipes or not (layout.part or layout.training):
            return None
        assert isinstance(source, Whole)
        needs = self.target_needs(RowRequirements(part=(layout.part, "train") if layout.part else None))
        needs = replace(self._with_inputs(needs), weight=layout.weight if self.fitter.weighs else None)
        self._fingerprints.append(scan_rows(self.dataset, source, needs, "training row").fingerprint)
        return needs.select(source.chunk).chunk

    def _maker(self, rows: TaskRows, target: Truth) -> BatchMaker:
        makers = self.predictors(rows, target).items()
        predictors = {name: found for name, make in makers if (found := self.attempt(name, make))}
        models = self.lineup.in_order([*self._failed.values(), *(one.model for one in predictors.values())])
        encoder = rows.encoder(self.kind, target, models, self.features if self.with_features else Features())
        words = self.split and splits.in_words(
            self.split, self._seed(self.split), bool(rows.needs.group), self.stratified, encoder.task.rows
        )
        fingerprint = digest([encoder.task.fingerprint, self._fingerprints])[:16]
        task = encoder.task.model_copy(update={"split": words, "fingerprint": fingerprint})
        return BatchMaker(replace(encoder, task=task), predictors)

    def _seed(self, split: Split) -> int:
        return self.layout.config.seed if split.seed is None else split.seed

    def _divide_and_fit(
        self, split: Split, rows: TaskRows, maker: BatchMaker, fitting: Fitting, training: Chunk | None
    ) -> Feed:
        tested, batch = rows.first(), maker.whole(rows)
        chunks = [tested, training] if training else [tested]
        known = fitting.of(rows.needs.labelled_rows(tested))  # of the tested rows, only a random split reads it
        truth = known if batch.labelled is None else spread(known, batch.labelled)
        truth = np.concatenate([truth, fitting.of(training)]) if training else truth
        folds: Sequence[splits.Fold]
        whole = batch
        if training:
            folds = [splits.Fold(np.arange(len(tested), len(truth)), np.arange(len(tested)))]
        else:
            groups = splits.numbered(tested.keys(rows.needs.group)) if rows.needs.group else None
            strata = truth if self.stratified else None
            folds = splits.random_folds(self.layout, split, self._seed(split), len(truth), strata, groups)
            if self.lineup.recipes:
                self.dataset.warnings.extend(splits.caveats(split, strata))
            batch = splits.held_out(batch, split, folds)
        reruns = self._ready_reruns(rows, maker, np.concatenate([fold.test for fold in folds]))
        for recipe in self.lineup.recipes if self.layout.config.analyses else ():
            fit = (chunks, truth, folds, fitting.relabel, fitting.joined)
            reruns[recipe.model.name] = partial(self.fitter.rerun, recipe, *fit)
        if not self.lineup.recipes:
            return replace(Feed.of(batch), reruns=reruns)
        fitted = self.fitter.fit(chunks, truth, folds, fitting.relabel)
        batch, seen = self._with_fitted(batch, fitting, fitted), None
        if outputs := self._training_outputs(batch.task, fitted):
            sample = training_sample(folds[0])
            if training:
                whole = Batch(whole.task, training.position, {}, **maker.encoder.target.encode(training))
            seen = _training_feed(whole.take(sample - len(tested) if training else sample), fitting, outputs)
        return replace(Feed.of(batch), reruns=reruns, training=seen)

    def _training_outputs(self, task: Task, fitted: Sequence[Sequence[Outcome]]) -> list[tuple[Recipe, Output]]:
        """A threshold that is still to be chosen would apply to the test rows alone, so those models are left out."""
        working = {model.name for model in task.working_models}
        return [
            (recipe, output)
            for recipe, (first, *_) in zip(self.lineup.recipes, fitted, strict=True)
            if (output := first.on_training) and recipe.model.name in working and not recipe.spec.threshold_choice
        ]

    def _ready_reruns(self, rows: TaskRows, maker: BatchMaker, tested: Ints | None) -> dict[str, Callable[[], Rerun]]:
        """Ways to predict again with ready models. They keep the table in memory, so they need a listed analysis."""
        runners = {name: getattr(one, "runner", None) for name, one in maker.predictors.items()}
        if not (self.layout.config.analyses and any(runners.values())):
            return {}
        chunk = rows.first()
        tested = np.arange(len(chunk)) if tested is None else tested
        return {
            name: partial(ReadyRerun, maker.predictors[name], runner, chunk, tested)
            for name, runner in runners.items()
            if runner
        }

    def _with_fitted(self, batch: Batch, fitting: Fitting, fitted: Sequence[Sequence[Outcome]]) -> Batch:
        config, recipes = self.layout.config, self.lineup.recipes
        models, predictions = list(batch.task.models), dict(batch.predictions)
        for recipe, outcomes in zip(recipes, fitted, strict=True):
            self.dataset.warnings.extend(warnings_of(config, recipe.model, outcomes))
            if error := next((outcome.error for outcome in outcomes if outcome.error), None):
                models.append(failed(config, recipe.model, error))
                continue
            try:
                model, predictions[recipe.model.name] = fitting.joined(recipe, [o.output for o in outcomes if o.output])
            except ValueError as wrong:
                model = failed(config, recipe.model, describe(wrong))
            models.append(model)
        task = batch.task.model_copy(update={"models": self.lineup.in_order(models)})
        return replace(batch, task=task, predictions=predictions)


def _training_feed(rows: Batch, fitting: Fitting, outputs: Sequence[tuple[Recipe, Output]]) -> Feed | None:
    try:
        joined = [fitting.joined(recipe, [output]) for recipe, output in outputs]
    except ValueError:  # the training rows may hold a class that the task lacks
        return None
    weight = None if rows.weight is None else rows.task.weight
    alone = {"rows": len(rows), "slicings": (), "timeline": None, "pending": 0, "weight": weight, "group": None}
    task = rows.task.model_copy(update=alone | {"models": tuple(model for model, _ in joined)})
    return Feed.of(replace(rows, task=task, slices=(), predictions={model.name: one for model, one in joined}))
