"""A back-test's rows. Its tables are in memory already, so the tally is the rows themselves."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.common.arrays import Floats, Ints
from evalreport.core.batch import Batch, Prediction, concatenate
from evalreport.core.task import Model, Task
from evalreport.statistics.base import Statistic

Added = Literal["series name", "series", "window", "step", "absolute scale", "squared scale", "naive forecast"]
"""The columns that a back-test's table gains, in brackets. A window is one series' forecasts from one cutoff."""


@dataclass(frozen=True)
class Forecasts:
    truth: Floats
    forecast: Floats
    ends: tuple[Floats, ...]
    """The lowest and the highest quantile, if the model has two."""
    weight: Floats
    bucket: Ints
    columns: pl.DataFrame

    def __add__(self, other: "Forecasts") -> "Forecasts":
        return concatenate([self, other])

    def column(self, name: Added) -> NDArray[Any]:
        return self.columns[f"({name})"].to_numpy()

    def mean_by_series(self, terms: Floats, root: bool = False) -> tuple[Ints, Floats]:
        """A row of each series, and the mean of its terms: first within each cutoff, and then over its cutoffs.

        Rows whose term is NaN are left out.
        """
        rows = np.flatnonzero(~np.isnan(terms) & (self.weight > 0))
        _, firsts, window = np.unique(self.column("window")[rows], return_index=True, return_inverse=True)
        means = np.bincount(window, (terms * self.weight)[rows]) / np.bincount(window, self.weight[rows])
        _, own, series = np.unique(self.column("series")[rows[firsts]], return_index=True, return_inverse=True)
        return rows[firsts[own]], np.bincount(series, np.sqrt(means) if root else means) / np.bincount(series)


class BacktestRows(Statistic[Forecasts]):
    def tally(self, batch: Batch, model: Model, survey: None) -> Forecasts:
        given, carried = batch.predictions.get(model.name, Prediction()), batch.columns
        assert carried is not None
        ends = (given.quantiles[0], given.quantiles[-1]) if len(given.quantiles) > 1 else ()
        weight = np.ones(len(batch)) if batch.weight is None else batch.weight
        return Forecasts(batch.target, given.values, ends, weight, batch.bucket, carried)

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 100 * rows
