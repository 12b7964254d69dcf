"""The steps that all kinds with a target share: check the rows, predict them, split them and fit."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from evalreport.common.arrays import Ints, spread
from evalreport.common.cache import digest
from evalreport.common.errors import RefusedError, describe
from evalreport.common.resources import Resources
from evalreport.config.schema import Split
from evalreport.core.batch import Batch, Feed, Prediction, Rerun
from evalreport.core.task import Model
from evalreport.data import splits
from evalreport.data.chunks.chunk import Chunk
from evalreport.data.dataset import Dataset
from evalreport.data.reading.source import Whole
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.rows.task_rows import TaskRows, basic_requirements
from evalreport.feeds.feeder import BatchMaker, Feeder, Lineup, Target
from evalreport.models.failures import failed, warnings_of
from evalreport.models.fitting.jobs import Outcome, training_sample
from evalreport.models.fitting.recipes import Recipe
from evalreport.models.outputs import Output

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


class SupervisedFeeder(Feeder, Generic[Truth]):
    """Columns, saved models and fitted ones all see the same rows."""

    def __init__(self, dataset: Dataset, lineup: Lineup, resources: Resources) -> None:
        super().__init__(dataset, lineup, resources)
        self.failed: dict[str, Model] = {}

    @abstractmethod
    def require_truth(self, required: RowRequirements) -> None:
        """Add what a row must have to count as labelled."""

    @abstractmethod
    def require_outputs(self, required: RowRequirements) -> None:
        """Add what the columns and the saved models need of a row."""

    @abstractmethod
    def target(self, rows: TaskRows, training: Chunk | None) -> Truth:
        """Settle how the truth is read, now that the rows have been scanned."""

    @abstractmethod
    def predictors(self, rows: TaskRows, target: Truth) -> Mapping[str, Callable[[], ModelPredictor]]:
        """For each model that is not fitted here, a function that makes its predictor."""

    def fitting(self, target: Truth) -> Fitting:
        """Only a kind that takes estimators has one."""
        raise RefusedError(f"{self.layout.where('split')}: no model is fitted here, so remove `split`.")

    def attempt(self, name: str, step: Callable[[], Result]) -> Result | None:
        """A saved model that raises has failed, and the others go on."""
        try:
            return None if name in self.failed else step()
        except Exception as error:
            saved = next((one for one in self.lineup.saved if one.name == name), None)
            if isinstance(error, RefusedError) or saved is None:
                raise
            self.failed[name] = failed(self.layout.config, saved.model, describe(error))
            return None

    def feed(self) -> Feed:
        layout, recipes = self.layout, self.lineup.recipes
        required = self._with_inputs(basic_requirements(self.dataset), "test")
        self.require_outputs(required)
        rows, training = TaskRows(self.dataset, required), None
        if recipes and (layout.part or layout.training):  # a column or a file sets the rows to fit on apart
            required = self._with_inputs(RowRequirements(weight=layout.weight if self.fitter.weighs else None), "train")
            training = TaskRows(self.dataset, required, self.dataset.training or self.dataset.source)
        target = self.target(rows, training.first() if training else None)
        makers = self.predictors(rows, target)
        predictors = {name: found for name, make in makers.items() if (found := self.attempt(name, make))}
        models = [*self.failed.values(), *(one.model for one in predictors.values())]
        maker = self.batch_maker(rows, target, models, predictors)
        split = layout.spec.split or (Split() if recipes else None)
        words = split and splits.in_words(layout, split, bool(rows.required.group), self.stratified, rows.scan.rows)
        fingerprint = digest([maker.task.fingerprint, [training.scan.fingerprint] if training else []])[:16]
        maker = replace(maker, task=maker.task.model_copy(update={"split": words, "fingerprint": fingerprint}))
        if split and (recipes or splits.is_random(split)):
            return self._divide_and_fit(
                split, rows, maker, self.fitting(target), training.first() if training else None
            )
        feed = maker.feed(rows)
        return replace(feed, reruns=self._ready_reruns(rows, maker, None)) if isinstance(rows.source, Whole) else feed

    def _with_inputs(self, required: RowRequirements, part: str) -> RowRequirements:
        """With the truth and what the estimators are given, in the rows of one part."""
        required.part = (self.layout.part, part) if self.layout.part else None
        self.require_truth(required)
        required.add_features(self.features or self.fitter.features, self.fitter.needs_complete_features)
        self.fitter.require(required)
        return required

    def _divide_and_fit(
        self, split: Split, rows: TaskRows, maker: BatchMaker, fitting: Fitting, training: Chunk | None
    ) -> Feed:
        tested, whole, required = rows.first(), maker(next(rows.pieces())), rows.required
        known = fitting.of(required.labelled_rows(tested))  # of the tested rows, only a random split reads it
        truth = known if whole.labelled is None else spread(known, whole.labelled)
        if training:
            chunks, batch, truth = [tested, training], whole, np.concatenate([truth, fitting.of(training)])
            folds = [splits.Fold(np.arange(len(tested), len(truth)), np.arange(len(tested)))]
        else:
            groups = tested.keys(required.group) if required.group else None
            strata = truth if self.stratified else None
            folds = splits.random_folds(self.layout, split, len(truth), strata, groups)
            self.dataset.warnings.extend(splits.caveats(split, strata) if self.lineup.recipes else ())
            chunks, batch = [tested], splits.held_out(whole, split, folds)
        reruns = self._ready_reruns(rows, maker, np.concatenate([fold.test for fold in folds]))
        fit = (chunks, truth, folds, fitting.relabel)
        for recipe in self.lineup.recipes if self.layout.config.analyses else ():
            reruns[recipe.model.name] = partial(self.fitter.rerun, recipe, *fit, fitting.joined)
        fitted = list(zip(self.lineup.recipes, self.fitter.fit(*fit), strict=True))
        batch, seen = self._with_fitted(batch, fitting, fitted), None
        # A threshold that is still to be chosen would apply to the test rows alone, so those models are left out.
        working = [one for one in fitted if one[0].model.name in batch.predictions and not one[0].spec.threshold_choice]
        if outputs := [(recipe, first.on_training) for recipe, (first, *_) in working if first.on_training]:
            sample = training_sample(folds[0])
            if training:
                whole = Batch(whole.task, training.position, {}, **maker.target.encode(training))
            seen = _training_feed(whole.take(sample - len(tested) if training else sample), fitting, outputs)
        return replace(Feed.of(batch), reruns=reruns, training=seen)

    def _ready_reruns(self, rows: TaskRows, maker: BatchMaker, tested: Ints | None) -> dict[str, Callable[[], Rerun]]:
        """Ways to predict again with ready models. They keep the table in memory, so they need a listed analysis."""
        reruns: dict[str, Callable[[], Rerun]] = {}
        for name, predictor in maker.predictors.items():
            if self.layout.config.analyses and (runner := getattr(predictor, "runner", None)):
                tested = np.arange(rows.scan.rows) if tested is None else tested
                reruns[name] = partial(runner.rerun, predictor, rows.first(), tested)
        return reruns

    def _with_fitted(self, batch: Batch, fitting: Fitting, fitted: Sequence[tuple[Recipe, Sequence[Outcome]]]) -> Batch:
        config, models, predictions = self.layout.config, list(batch.task.models), dict(batch.predictions)
        for recipe, outcomes in fitted:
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
