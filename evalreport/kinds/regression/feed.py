"""A dataset's regressors and quantile forecasts as one feed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from evalreport import Floats, Model, Prediction, RefusedError, counted
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.columns.layout import several
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.rows.task_rows import TaskRows, refuse_codes
from evalreport.feeds.supervised import Fitting, SupervisedFeeder
from evalreport.kinds.regression.levels import MEDIAN, columns_by_level
from evalreport.models.fitting.recipes import Recipe
from evalreport.models.outputs import Expected, Output
from evalreport.models.ready import Runner

NO_MEDIAN = "the model has no 0.5 quantile and no `prediction`"
_FEW = 5
_ROUNDING = 0.002  # a total of unrounded amounts differs a little from the sum of the rounded ones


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
class Regressor:
    """A saved model, or the columns of a model's predictions."""

    model: Model
    runner: Runner | None = None
    point: Column | None = None
    quantiles: tuple[Column, ...] = ()

    def __call__(self, chunk: Chunk) -> Prediction:
        if self.runner:
            return Prediction(values=self.runner(chunk).values)
        values = chunk.numbers(self.point) if self.point else None
        return Prediction(values=values, quantiles=tuple(map(chunk.numbers, self.quantiles)))

    def crossings(self, chunk: Chunk) -> int:
        """The rows in which a quantile lies above that of a higher level."""
        return int(np.any([lower > higher for lower, higher in pairwise(self(chunk).quantiles)], 0).sum())


class RegressorFeeder(SupervisedFeeder[AmountTarget]):
    @cached_property
    def regressors(self) -> list[Regressor]:
        found = []
        for name in self.lineup.columns:
            outputs = self.layout.outputs[name]
            where = self.layout.config.where("models", name, "quantiles")
            quantiles = columns_by_level(several(outputs, "quantiles"), where)
            point = outputs.prediction or quantiles.get(MEDIAN)
            source = self.layout.source_of(name, [outputs.prediction, *quantiles.values()])
            model = Model(name=name, source=source, levels=tuple(quantiles), unlabelled=None if point else NO_MEDIAN)
            found.append(Regressor(model, point=point, quantiles=tuple(quantiles.values())))
        for saved in self.lineup.saved:
            expected = Expected("regressor", extract=saved.spec.extract)
            found.append(Regressor(saved.model, saved.runner(self.dataset, expected)))
        return found

    def require_truth(self, required: RowRequirements) -> None:
        required.add_numbers([self.layout.target])

    def require_outputs(self, required: RowRequirements) -> None:
        points = {self.layout.target, *(one.point for one in self.regressors)}
        for one in self.regressors:
            required.add_numbers([one.point, *one.quantiles])
            # A conformal interval has infinite ends where too few rows calibrated it.
            required.may_be_infinite.update(column for column in one.quantiles if column not in points)
            if one.runner:
                one.runner.require(required)

    def target(self, rows: TaskRows, training: Chunk | None) -> AmountTarget:
        if column := self.layout.target:
            refuse_codes(rows, column)
            _refuse_totals(rows, column, [one.point for one in self.regressors[:3] if one.point])
        return AmountTarget(column)

    def predictors(self, rows: TaskRows, target: AmountTarget) -> Mapping[str, Callable[[], Regressor]]:
        if len({one.model.levels for one in self.regressors} - {()}) > 1:
            self.dataset.warnings.append(
                "the models predict quantiles of different levels, so their `wis` and mean `pinball` are not "
                "compared. Give `pinball` a `level`, or name the same levels for all."
            )
        return {one.model.name: partial(self._checked, one, rows) for one in self.regressors}

    def fitting(self, target: AmountTarget) -> AmountTarget:
        return target

    def _checked(self, regressor: Regressor, rows: TaskRows) -> Regressor:
        if regressor.runner:
            regressor.runner.predict_all(rows)
        if regressor.point:
            refuse_codes(rows, regressor.point, regressor.model.name)
        if len(regressor.quantiles) > 1 and (crossed := sum(rows.map(regressor.crossings))):
            self.dataset.warnings.append(
                f"the quantiles of model '{regressor.model.name}' cross in {crossed:,} of {counted(rows.scan.rows)}: "
                "a lower level has the higher value. They are used as given. Sort each row's quantiles to mend it."
            )
        return regressor


def _refuse_totals(rows: TaskRows, target: Column, predictions: Sequence[Column]) -> None:
    """A first or last row that sums the others. Among few rows or signed amounts, a prediction must bear it out."""
    layout, count = rows.dataset.layout, rows.scan.rows - rows.scan.pending
    (low, high), head = rows.scan.extents[target], rows.required.labelled_rows(rows.first()).numbers(target)[:100_000]
    # No row can be the total if the first ones already sum to far more, and that saves a pass.
    if count < 4 or ((low >= 0 or len(rows.scan.sizes) > 1) and max(-low, high) < abs(head.sum()) / 3):
        return
    parts = [one for one in rows.map(partial(_ends_and_sums, rows.required, [target, *predictions])) if one is not None]
    sums = np.sum([part[2] for part in parts], axis=0)
    for place, row in (("first", parts[0][0]), ("last", parts[-1][1])):
        is_total = np.abs(sums - 2 * row) < _ROUNDING * np.abs(row)
        stands_out = count > _FEW + 1 and abs(row[0]) == max(-low, high) and np.count_nonzero(head) > _FEW
        if is_total[0] and (stands_out or (is_total & (row != row[0])).any()):
            raise RefusedError(
                f"{layout.where('target')}: the {place} value of '{target.called}' in {layout.table.name} is the sum "
                "of the others, as in a row of totals. Delete that row, or leave it out with `filter`. If it is an "
                "ordinary row, move it between the others."
            )


def _ends_and_sums(required: RowRequirements, columns: Sequence[Column], chunk: Chunk) -> Floats | None:
    """The first row, the last row and the sums, by columns."""
    found = [required.labelled_rows(chunk).numbers(column) for column in columns]
    return np.array([[one[0], one[-1], one.sum()] for one in found]).T if len(found[0]) else None
