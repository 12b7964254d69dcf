"""A dataset's regressors and quantile forecasts as one feed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.common.phrases import counted
from evalreport.core.batch import Prediction
from evalreport.core.task import Model
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.columns.layout import several
from evalreport.data.rows.codes import refuse_codes
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.rows.task_rows import TaskRows
from evalreport.feeds.supervised import Fitting, ModelPredictor, SupervisedFeeder
from evalreport.kinds.regression.levels import MEDIAN, columns_by_level
from evalreport.kinds.regression.totals import refuse_totals
from evalreport.models.fitting.recipes import Recipe
from evalreport.models.outputs import Expected, Output
from evalreport.models.ready import Runner

NO_MEDIAN = "the model has no 0.5 quantile and no `prediction`"


@dataclass(frozen=True)
class AmountTarget(Fitting):
    """One number for each row. It is also what estimators are fitted on."""

    column: Column | None

    @property
    def described(self) -> Mapping[str, Any]:
        return {}

    def encode(self, chunk: Chunk) -> Mapping[str, Any]:
        return {"target": self.of(chunk)} if self.column else {}

    def of(self, chunk: Chunk) -> Floats:
        assert self.column
        return chunk.numbers(self.column)

    def joined(self, recipe: Recipe, outputs: Sequence[Output]) -> tuple[Model, Prediction]:
        return recipe.model, Prediction(values=np.concatenate([np.asarray(output.values) for output in outputs]))


@dataclass(frozen=True)
class ColumnPredictor:
    model: Model
    point: Column | None
    quantiles: tuple[Column, ...]

    def __call__(self, chunk: Chunk) -> Prediction:
        values = chunk.numbers(self.point) if self.point else None
        return Prediction(values=values, quantiles=tuple(map(chunk.numbers, self.quantiles)))

    def crossings(self, chunk: Chunk) -> int:
        """The rows in which a quantile lies above that of a higher level."""
        crossed = np.zeros(len(chunk), bool)
        for lower, higher in pairwise(self.quantiles):
            crossed |= chunk.numbers(lower) > chunk.numbers(higher)
        return int(crossed.sum())


@dataclass(frozen=True)
class SavedPredictor:
    model: Model
    runner: Runner

    def __call__(self, chunk: Chunk) -> Prediction:
        return Prediction(values=self.runner(chunk).values)


class RegressorFeeder(SupervisedFeeder[AmountTarget]):
    @cached_property
    def columns(self) -> list[ColumnPredictor]:
        return [self._of_columns(name) for name in self.lineup.columns]

    @cached_property
    def saved(self) -> list[SavedPredictor]:
        return [
            SavedPredictor(one.model, one.runner(self.dataset, Expected("regressor", extract=one.spec.extract)))
            for one in self.lineup.saved
        ]

    def require_truth(self, required: RowRequirements) -> None:
        required.add_numbers([self.layout.target])

    def require_outputs(self, required: RowRequirements) -> None:
        points = {self.layout.target, *(given.point for given in self.columns)}
        for given in self.columns:
            required.add_numbers([given.point, *given.quantiles])
            # A conformal interval has infinite ends where too few rows calibrated it.
            required.may_be_infinite.update(column for column in given.quantiles if column not in points)
        for saved in self.saved:
            saved.runner.require(required)

    def target(self, rows: TaskRows, training: Chunk | None) -> AmountTarget:
        if column := self.layout.target:
            refuse_codes(rows, column)
            refuse_totals(rows, column, [one.point for one in self.columns[:3] if one.point])
        for name, given in zip(self.lineup.columns, self.columns, strict=True):
            if given.point:
                refuse_codes(rows, given.point, name)
        return AmountTarget(column)

    def predictors(self, rows: TaskRows, target: AmountTarget) -> Mapping[str, Callable[[], ModelPredictor]]:
        if len({one.model.levels for one in self.columns} - {()}) > 1:
            self.dataset.warnings.append(
                "the models predict quantiles of different levels, so their `wis` and mean `pinball` are not "
                "compared. Give `pinball` a `level`, or name the same levels for all."
            )
        return {
            **{one.model.name: partial(self._checked_for_crossings, one, rows) for one in self.columns},
            **{one.model.name: partial(_tried, one, rows) for one in self.saved},
        }

    def fitting(self, target: AmountTarget) -> AmountTarget:
        return target

    def _of_columns(self, name: str) -> ColumnPredictor:
        config, outputs = self.layout.config, self.layout.outputs[name]
        named = several(outputs, "quantiles")
        quantiles = columns_by_level(named, config.where("models", name, "quantiles")) if named else {}
        point = outputs.prediction or quantiles.get(MEDIAN)
        source = self.layout.source_of(name, [outputs.prediction, *quantiles.values()])
        model = Model(name=name, source=source, levels=tuple(quantiles), unlabelled=None if point else NO_MEDIAN)
        return ColumnPredictor(model, point, tuple(quantiles.values()))

    def _checked_for_crossings(self, predictor: ColumnPredictor, rows: TaskRows) -> ColumnPredictor:
        if len(predictor.quantiles) > 1 and (crossed := sum(rows.map(predictor.crossings))):
            self.dataset.warnings.append(
                f"the quantiles of model '{predictor.model.name}' cross in {crossed:,} of {counted(rows.scan.rows)}: "
                "a lower level has the higher value. They are used as given. Sort each row's quantiles to mend it."
            )
        return predictor


def _tried(predictor: SavedPredictor, rows: TaskRows) -> SavedPredictor:
    predictor.runner.predict_all(rows)
    return predictor
