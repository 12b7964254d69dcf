"""Gives each estimator its rows in the form that its `input` asks for."""

import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from itertools import accumulate

import numpy as np
import polars as pl

from evalreport.common.arrays import Ints
from evalreport.common.resources import Resources
from evalreport.config.models import Input
from evalreport.core.batch import Prediction
from evalreport.core.task import Model
from evalreport.data.chunks.chunk import Chunk
from evalreport.data.columns.finding import lacks
from evalreport.data.columns.layout import Layout
from evalreport.data.dataset import Dataset
from evalreport.data.features import Features
from evalreport.data.rows.needs import RowRequirements
from evalreport.data.splits import Fold
from evalreport.models.fitting.jobs import Matrix, Outcome, Trained, Truth
from evalreport.models.fitting.recipes import Recipe, Relabel
from evalreport.models.fitting.running import fit_all
from evalreport.models.inputs import InputColumns, input_column
from evalreport.models.outputs import Output
from evalreport.models.traits import accepts_missing, innermost_steps, takes_documents


def fitting_problems(layout: Layout, name: str) -> Iterator[str]:
    """What the headers show to be lacking for a fit."""
    spec, where = layout.config.models[name], layout.config.where("models", name)
    if not layout.features and not spec.input_column:
        yield (
            f"{layout.where('features')}: {layout.table.name} has no features to fit model '{name}' on, "
            "since every column has another role. To use a slice column, name it under `features`."
        )
    if spec.fit_weight and not layout.spec.weight:
        yield f"{where}: `fit_weight` needs a `weight` column on dataset '{layout.name}'."
    for called in filter(None, [spec.input_column, layout.spec.weight if spec.fit_weight else None]):
        if layout.training and layout.training.find(called) is None:
            yield f"{where}: model '{name}' is fitted with '{called}', but {lacks(layout.training, called)}"


class FittedRerun:
    """Predicts the test rows again, with a fit for each fold, and with one feature taken from other rows."""

    def __init__(
        self,
        trained: Sequence[Trained],
        matrix: Matrix,
        columns: Mapping[str, slice],
        folds: Sequence[Fold],
        joined: Callable[[Sequence[Output]], Prediction],
    ) -> None:
        """`columns` says where each feature is in the matrix."""
        self.features, self._columns, self._joined = list(columns), columns, joined
        self._trained = trained
        self._tested = matrix.values[np.concatenate([fold.test for fold in folds])]
        self._ends = np.cumsum([len(fold.test) for fold in folds]).tolist()

    def __call__(self, feature: str | None, donors: Ints) -> Prediction:
        values = self._tested
        if feature is not None and isinstance(values, np.ndarray):
            values = values.copy()
            values[:, self._columns[feature]] = values[donors, self._columns[feature]]
        elif feature is not None and isinstance(values, pl.DataFrame):
            values = values.with_columns(values[feature].gather(donors))
        elif feature is not None:
            values = values[donors]
        spans = zip(self._trained, [0, *self._ends], self._ends, strict=False)
        return self._joined([trained.predict(values[start:end]) for trained, start, end in spans])


class Fitter:
    """Fits a dataset's estimators of one kind."""

    def __init__(self, dataset: Dataset, recipes: Sequence[Recipe], resources: Resources) -> None:
        self.dataset, self.recipes, self.resources = dataset, recipes, resources
        self.groups: dict[tuple[Input, bool], list[Recipe]] = {}
        """The recipes that are fitted on the same rows, by their `input` and `fit_weight`."""
        for recipe in recipes:
            self.groups.setdefault((recipe.spec.input or "matrix", recipe.spec.fit_weight), []).append(recipe)
        encoded = [recipe for recipe in recipes if recipe.spec.takes_matrix]
        if encoded:
            dataset.require_features(encoded[0].model.name)
        self.features = dataset.features if encoded else Features()
        self.needs_complete_features = not _accept_missing(encoded)
        self.weighs = any(recipe.spec.fit_weight for recipe in recipes)
        self._columns = {key: self._unencoded(group) for key, group in self.groups.items() if key[0] != "matrix"}

    def add_needs(self, needs: RowRequirements) -> RowRequirements:
        """Adds the weight and the unencoded columns. The caller adds the encoded features, which it may need too."""
        for columns in self._columns.values():
            needs = columns.add_needs(needs)
        weight = self.dataset.layout.weight
        return needs.with_numbers([weight]) if weight and self.weighs else needs

    def fit(
        self,
        chunks: Sequence[Chunk],
        truth: Truth | None = None,
        folds: Sequence[Fold | None] = (None,),
        relabel: Relabel = lambda label: label,
    ) -> list[list[Outcome]]:
        """For each recipe, the outcome of each fold. The folds index the chunks' rows, one chunk after another."""
        outcomes: dict[str, list[Outcome]] = {}
        for key, group in self.groups.items():
            fitted = fit_all(group, self._matrix(key, chunks, truth), folds, self.resources, relabel)
            outcomes.update(zip([recipe.model.name for recipe in group], fitted, strict=True))
        return [outcomes[recipe.model.name] for recipe in self.recipes]

    def rerun(
        self,
        recipe: Recipe,
        chunks: Sequence[Chunk],
        truth: Truth,
        folds: Sequence[Fold],
        relabel: Relabel,
        joined: Callable[[Recipe, Sequence[Output]], tuple[Model, Prediction]],
    ) -> FittedRerun:
        matrix = self._matrix((recipe.spec.input or "matrix", recipe.spec.fit_weight), chunks, truth)
        widths = dict.fromkeys(matrix.names, 1)
        if recipe.spec.takes_matrix:
            widths = {feature.column.called: len(feature.names) for feature in self.features.features}
        ends = zip(widths.items(), accumulate(widths.values()), strict=True)
        columns = {name: slice(end - width, end) for (name, width), end in ends}
        with warnings.catch_warnings(action="ignore"), redirect_stdout(sys.stderr):  # the first fit said it all
            trained = [Trained.fit(recipe.build(relabel), matrix, fold.train, recipe.numbers_classes) for fold in folds]
        return FittedRerun(trained, matrix, columns, folds, lambda outputs: joined(recipe, outputs)[1])

    def _matrix(self, key: tuple[Input, bool], chunks: Sequence[Chunk], truth: Truth | None) -> Matrix:
        (form, weighted), column = key, self.dataset.layout.weight
        weight = np.concatenate([chunk.numbers(column) for chunk in chunks]) if weighted and column else None
        if form == "matrix":
            parts = [self.features.matrix(chunk) for chunk in chunks]
            values = parts[0] if len(parts) == 1 else np.concatenate(parts)
            return Matrix(values, self.features.names, self.features.indicators, truth, weight)
        frame = pl.concat([self._columns[key].frame(chunk) for chunk in chunks], how="vertical_relaxed")
        cells = frame if form == "frame" else frame.to_series()
        return Matrix(cells, tuple(frame.columns), np.zeros(0, bool), truth, weight)

    def _unencoded(self, group: Sequence[Recipe]) -> InputColumns:
        dataset, model = self.dataset, group[0].model
        column = input_column(dataset.layout, model.family or model.name)
        columns = [column] if column else dataset.feature_columns
        reads_text = any(takes_documents(innermost_steps(recipe.build()[0])[0]) for recipe in group)
        sample = (dataset.training or dataset.source).sample(columns)
        wants_number = False if reads_text else None
        return InputColumns.for_estimator(sample, columns, lambda place: wants_number, _accept_missing(group))


def _accept_missing(recipes: Sequence[Recipe]) -> bool:
    return all(
        accepts_missing([inner for step in recipe.build() for inner in innermost_steps(step)], recipe.role)
        for recipe in recipes
    )
