"""Errors of forecasts, each scaled by how hard its series is to forecast."""

import math
from dataclasses import replace
from typing import ClassVar

import numpy as np

from evalreport import Batch, Census, Context, Estimate, Floats, Metric, MetricSetup, Model, SumsMetric, Task, Units
from evalreport.common.errors import UndefinedError
from evalreport.common.phrases import counted
from evalreport.kinds.regression.backtests.forecasts import BacktestRows, Forecasts


class _MeanOverSeries(SumsMetric):
    bounds = (0, math.inf)

    def per_unit(self, units: Units) -> dict[str, Floats]:
        return {"error": units.truth}


class _ScaledError(Metric):
    """Each series is summed as if it were one row, with the mean weight of its own rows."""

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


class MeanAbsoluteScaledError(_ScaledError):
    """Each series' absolute error as a multiple of what the seasonal naive forecast made in its history. Under 1 beats
    that, and small series count as much as large ones."""

    name = "mase"
    display_name = "MASE"
    formula = "mean over series of MAE / the seasonal naive forecast's MAE in the history"
    power = 1


class RootMeanSquaredScaledError(_ScaledError):
    """Like MASE, with squared errors, so that large misses count more."""

    name = "rmsse"
    display_name = "RMSSE"
    formula = "mean over series of RMSE / the seasonal naive forecast's RMSE in the history"
    power = 2
