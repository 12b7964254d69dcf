"""The tables behind the charts. Their size does not depend on the number of rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalreport.common.arrays import Floats, Ints
from evalreport.core.batch import Batch
from evalreport.core.task import Model
from evalreport.kinds.regression.levels import central_levels, ends_of
from evalreport.kinds.regression.statistics.digest import AmountDigests, Digest, Digests
from evalreport.kinds.regression.statistics.rows import absolute_errors, blocks, predicted_by, quantiles_of, truth_of
from evalreport.statistics.base import Statistic, Summable
from evalreport.statistics.counting import count
from evalreport.statistics.sample import Selection

_ENDS = (0.002, 0.998)  # so that a few outliers do not squeeze all the other rows into one cell
_SKEWED = 15  # times the median
_SIZE_GROUPS = 10
_ROWS_A_GROUP = 20


@dataclass(frozen=True)
class Grid:
    """Equal steps, on a plain or a logarithmic scale. Values beyond the ends fall into the outermost cells."""

    start: float
    step: float
    cells: int
    logarithmic: bool = False

    @staticmethod
    def across(cells: int, *digests: Digest, may_be_logarithmic: bool = True) -> "Grid":
        ends = [digest.quantiles([_ENDS[0], 0.5, _ENDS[1]]) for digest in digests]
        (low, _, _), (_, middle, high) = np.min(ends, axis=0), np.max(ends, axis=0)
        if logarithmic := bool(may_be_logarithmic and low > 0 and high > _SKEWED * middle):
            low, high = math.log10(low), math.log10(high)
        wanted = max((high - low) / cells, 1e-12 * abs(high)) if high > low else abs(high) / 100 or 1
        decade = 10.0 ** math.floor(math.log10(wanted))
        step = next(decade * factor for factor in (1, 2, 2.5, 3, 4, 5, 8, 10) if decade * factor >= wanted * 0.999)
        if whole := not logarithmic and all((digest.values == digest.values.round()).all() for digest in digests):
            step = float(math.ceil(step))  # or some cells would hold more whole numbers than their neighbours
        start = math.floor(low / step) * step - (0.5 if whole else 0)
        return Grid(start, step, int((high - start) / step) + 1, logarithmic)

    def cell(self, values: Floats) -> Ints:
        scaled = np.log10(np.maximum(values, 1e-300)) if self.logarithmic else values
        return np.asarray(((scaled - self.start) / self.step + 1e-9).clip(0, self.cells - 1).astype(np.intp))

    @property
    def edges(self) -> list[float]:
        edges = self.start + self.step * np.arange(self.cells + 1)
        if self.logarithmic:
            return [float(f"{edge:.4g}") for edge in 10**edges]
        return [round(edge, 2 - math.floor(math.log10(self.step))) for edge in edges.tolist()]


@dataclass(frozen=True)
class ErrorTables(Summable):
    amounts: Grid
    errors: Grid
    fit: Floats
    """Weight by the cells of truth and prediction."""
    residuals: Floats
    """Weight by the cells of prediction and error."""
    error_totals: Floats
    """By the cell of the prediction, the weighted sum of the errors."""
    size_cuts: Floats
    """The highest truth of each group but the last."""
    by_size: Floats
    """For each group of truths, the weighted sums of 1, the truth, the error and the absolute error."""

    not_summed = ("amounts", "errors", "size_cuts")


@dataclass(frozen=True)
class ErrorPictures(Statistic[ErrorTables]):
    cells: int
    """About how many cells an axis has."""

    def surveys(self) -> AmountDigests:
        return AmountDigests(with_errors=True)

    def tally(self, batch: Batch, model: Model, survey: Digests) -> ErrorTables:
        assert survey.errors
        amounts = Grid.across(self.cells, survey.truth, survey.predicted)
        errors = Grid.across(self.cells, survey.errors, may_be_logarithmic=False)
        groups = min(_SIZE_GROUPS, max(1, batch.task.labelled_rows // _ROWS_A_GROUP))
        cuts = np.unique(survey.truth.quantiles(np.arange(1, groups) / groups))
        fit, residuals = np.zeros((amounts.cells, amounts.cells)), np.zeros((amounts.cells, errors.cells))
        totals, by_size = np.zeros(amounts.cells), np.zeros((4, len(cuts) + 1))
        for block in blocks(batch):
            truth, predicted = truth_of(batch)[block.rows], predicted_by(batch, model)[block.rows]
            error, column, group = predicted - truth, amounts.cell(predicted), np.zeros(len(truth), np.uint8)
            fit += count([amounts.cell(truth), column], fit.shape, block.weight)
            residuals += count([column, errors.cell(error)], residuals.shape, block.weight)
            totals += np.bincount(column, block.weighted(error), amounts.cells)
            for cut in cuts:
                group += truth > cut
            for total, values in zip(by_size, (np.ones(len(truth)), truth, error, np.abs(error)), strict=True):
                total += np.bincount(group, block.weighted(values), len(total))
        return ErrorTables(amounts, errors, fit, residuals, totals, cuts, by_size)


@dataclass(frozen=True)
class QuantileSums(Summable):
    weight: float
    by_level: Floats
    """The weight of the truths under the quantile, that of those at most it, and the weighted sum of the quantile."""
    inside: Floats
    """For each central interval, the weight of the truths inside it."""


@dataclass(frozen=True)
class QuantileCoverage(Statistic[QuantileSums]):
    def tally(self, batch: Batch, model: Model, survey: None) -> QuantileSums:
        def total(values: NDArray[Any]) -> float:
            return float(values.sum() if batch.weight is None else values @ batch.weight)

        truth, quantiles = truth_of(batch), quantiles_of(batch, model)
        by_level = [[total(truth < one), total(truth <= one), total(one)] for one in quantiles.values()]
        ends = (ends_of(level, quantiles) for level in central_levels(model))
        inside = [total((low <= truth) & (truth <= high)) for low, high in ends]
        return QuantileSums(total(np.ones(len(truth))), np.array(by_level), np.array(inside))


@dataclass(frozen=True)
class LargestErrors(Selection):
    def models(self, batch: Batch, model: Model) -> list[str]:
        return [model.name]

    def priority(self, batch: Batch, model: Model) -> Floats:
        errors = absolute_errors(batch, model)
        return np.where(errors > 0 if batch.weight is None else errors * batch.weight > 0, -errors, np.inf)
