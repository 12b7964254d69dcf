"""The labels that classifiers are fitted on, and the way back from their outputs to classes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalreport.core.batch import Prediction, concatenate
from evalreport.core.task import Model
from evalreport.data.chunks.chunk import Chunk
from evalreport.data.dataset import Dataset
from evalreport.data.labels.classes import Classes
from evalreport.data.spelling import canonical, is_integer, unified
from evalreport.kinds.classification.predictions.deciding import prediction_of
from evalreport.models.fitting.recipes import Recipe
from evalreport.models.outputs import Output


class FittedLabels:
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
        self.names: dict[str | None, str] = {str(value): name for name, value in self.values.items()}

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

    def joined(self, recipe: Recipe, outputs: Sequence[Output]) -> tuple[Model, Prediction]:
        if len({output.scale for output in outputs}) > 1:
            raise ValueError("it gives one kind of score in some folds and another in others")
        threshold = recipe.spec.threshold
        parts = [prediction_of(output, self.names, self.classes, threshold) for output in outputs]
        model = recipe.model.model_copy(update={"scores": outputs[0].scale, "threshold": threshold})
        if len(parts) == 1:  # different fits share no space
            return model, replace(parts[0], projection=outputs[0].space)
        return model, concatenate(parts)
