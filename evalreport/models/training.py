"""Fits a dataset's classifiers on its training rows, and predicts the rows that were held out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalreport.batch import Prediction, concatenate
from evalreport.data.chunk import Chunk
from evalreport.data.classes import Classes
from evalreport.data.dataset import Dataset
from evalreport.data.labels import canonical, is_integer, unified
from evalreport.data.splits import Fold
from evalreport.errors import describe
from evalreport.models.failures import failed, warnings_of
from evalreport.models.fitting import fit_all
from evalreport.models.jobs import Matrix, Outcome
from evalreport.models.recipes import Recipe
from evalreport.resources import Resources
from evalreport.task import Model


class Targets:
    """What estimators are fitted on: the labels as a user of scikit-learn would have them."""

    def __init__(self, dataset: Dataset, classes: Classes) -> None:
        self.dataset, self.classes = dataset, classes
        true = sorted(set(dataset.vocabulary.true.values()) & set(classes.original))
        codes = dataset.vocabulary.codes()
        self.values: Mapping[str, int | str]
        if classes.against_rest:
            self.values = classes.codes
        elif all(name in codes for name in true):
            self.values = {name: codes[name] for name in true}
        elif all(is_integer(unified(name)) for name in true):
            self.values = {name: int(unified(name)) for name in true}
        else:
            self.values = {name: name for name in true}
        self.names = {str(value): name for name, value in self.values.items()}

    def of(self, chunk: Chunk) -> NDArray[Any]:
        assert self.dataset.layout.target
        labels, true = chunk.labels(self.dataset.layout.target), self.dataset.vocabulary.true
        unused = next(iter(self.values.values()))
        return np.array([self.values.get(true.get(label or "", ""), unused) for label in labels.values])[labels.codes]

    def relabel(self, label: Any) -> Any:
        """A class as `class_weight` names it."""
        text = canonical(str(label))
        if self.classes.against_rest:
            return {self.classes.names[0]: 0, "0": 0, "1": 1, self.classes.names[1]: 1}.get(text, label)
        return self.values.get(text, self.values.get(self.dataset.vocabulary.name(text), label))


def fit_classifiers(
    recipes: Sequence[Recipe], targets: Targets, matrix: Matrix, folds: Sequence[Fold], resources: Resources
) -> tuple[list[Model], dict[str, Prediction]]:
    """The predictions are for the test rows of each fold, one fold after another."""
    config, models, predictions = targets.dataset.layout.config, [], {}
    fitted = fit_all(recipes, matrix, folds, resources, targets.relabel)
    for recipe, outcomes in zip(recipes, fitted, strict=True):
        targets.dataset.warnings.extend(warnings_of(config, recipe.model, outcomes))
        if error := next((outcome.error for outcome in outcomes if outcome.error), None):
            models.append(failed(config, recipe.model, error))
            continue
        try:
            model, predictions[recipe.model.name] = _joined(recipe, targets, outcomes)
        except ValueError as wrong:
            model = failed(config, recipe.model, describe(wrong))
        models.append(model)
    return models, predictions


def _joined(recipe: Recipe, targets: Targets, outcomes: Sequence[Outcome]) -> tuple[Model, Prediction]:
    outputs = [outcome.output for outcome in outcomes if outcome.output]
    if len({output.scale for output in outputs}) > 1:
        raise ValueError("it gives one kind of score in some folds and another in others")
    threshold = recipe.spec.threshold
    parts = [output.prediction(targets.names, targets.classes, threshold) for output in outputs]
    model = recipe.model.model_copy(update={"scores": outputs[0].scale, "threshold": threshold})
    if len(parts) == 1:  # different fits share no space
        return model, replace(parts[0], projection=outputs[0].space)
    return model, concatenate(parts)
