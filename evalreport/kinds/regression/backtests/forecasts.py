"""A back-test's rows, and the base class for scaled errors."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
import polars as pl

from evalreport.common.arrays import Floats, Ints
from evalreport.common.errors import UndefinedError
from evalreport.common.phrases import counted
from evalreport.core.batch import Batch, Prediction, concatenate
from evalreport.core.task import Model, Task
from evalreport.metrics.base import Metric
from evalreport.metrics.estimate import Context, Estimate, MetricSetup
from evalreport.metrics.of_sums import SumsMetric
from evalreport.statistics.base import Statistic
from evalreport.statistics.census import Census
from evalreport.statistics.sums import Units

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

    def column(self, name: Added) -> Any:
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
    """The tables are in memory already, so the tally is the rows themselves."""

    def tally(self, batch: Batch, model: Model, survey: None) -> Forecasts:
        given, carried = batch.predictions.get(model.name, Prediction()), batch.columns
        assert carried is not None
        ends = (given.quantiles[0], given.quantiles[-1]) if len(given.quantiles) > 1 else ()
        weight = np.ones(len(batch)) if batch.weight is None else batch.weight
        return Forecasts(batch.target, given.values, ends, weight, batch.bucket, carried)

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 100 * rows


class _MeanOverSeries(SumsMetric):
    bounds = (0, math.inf)

    def per_unit(self, units: Units) -> dict[str, Floats]:
        return {"error": units.truth}


class ScaledErrorMetric(Metric):
    """The mean of the series' scaled errors. Each counts as one row, with the mean weight of its own rows."""

    kind = "regression"
    better = "lower"
    bounds = (0, math.inf)
    needs = ("labels",)
    power: ClassVar[int]

    def unavailable(self, task: Task, model: Model) -> str | None:
        return super().unavailable(task, model) if task.details.get("season") else "the dataset has no `history`"

    def signature(self, task: Task) -> str:
        return f"season:{task.details['season']}" if task.details.get("season") else ""

    def statistic(self, setup: MetricSetup) -> BacktestRows:
        return BacktestRows()

    def estimate(self, rows: Forecasts, context: Context) -> Estimate:
        scale = rows.column("squared scale" if self.power == 2 else "absolute scale")
        terms = np.abs(rows.truth - rows.forecast) ** self.power / scale
        firsts, errors = rows.mean_by_series(terms, root=self.power == 2)
        if not len(errors):
            raise UndefinedError("undefined: every history is flat, or no longer than the season")
        task, series = context.setup.task, rows.column("series")
        lacking = len(np.unique(series[rows.weight > 0])) - len(errors)
        note = f"without {counted(lacking, 'series', 'series')} whose history is flat or too short" if lacking else None
        if len(errors) == 1:
            return Estimate.overall(float(errors[0]), note=note or "no interval: there is only one series")
        weight = np.bincount(series, rows.weight)[series[firsts]] / np.bincount(series)[series[firsts]]
        hashes, buckets = rows.bucket[firsts].astype(np.uint64), len(context.population.bucket_weight)
        alone = Batch(task, range(len(errors)), {}, weight=weight, id_hash=hashes, buckets=buckets, target=errors)
        mean, population = _MeanOverSeries(), Census().tally(alone, context.model, None)
        # What was not seen is a whole series, and not a row of one.
        resampler = context.resampler and replace(context.resampler, pseudo_row_weight=population.pseudo_row_weight)
        sums = mean.statistic(context.setup).tally(alone, context.model, None)
        return mean.estimate(sums, replace(context, population=population, resampler=resampler)).noting(note)
