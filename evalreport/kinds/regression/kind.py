"""Regression as a kind of task. It includes forecasts of quantiles."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.config.schema import Config
from evalreport.core.batch import Batch
from evalreport.core.task import Model, Task
from evalreport.data.columns.layout import several
from evalreport.data.columns.sources import BUILTIN_TARGET, Sources
from evalreport.data.labels.targets import are_continuous
from evalreport.feeds.kind import Claim, Entrant, Example, TaskKind
from evalreport.feeds.unit_table import UnitTable
from evalreport.kinds.regression.keys import ForecastKeys, RegressorKeys
from evalreport.kinds.regression.levels import columns_by_level, shared_central_level
from evalreport.kinds.regression.scale import POWERS, MeanSize
from evalreport.metrics.base import Metric
from evalreport.metrics.function import FunctionMetric
from evalreport.statistics.base import Statistic
from evalreport.statistics.census import Population

_CLASS_KEYS = ("classes", "labels", "positive")


class Regression(TaskKind):
    name = "regression"
    order = 2
    model_noun = "regressor"
    dataset_keys, model_keys = ForecastKeys, RegressorKeys
    numeric_keys = ("target", "prediction")
    function_inputs = ("values",)
    error_metrics = ("mae", "pinball")
    group_metrics = ("mae", "bias")
    baseline_name = "best constant"

    def claims(self, entrant: Entrant) -> Claim:
        spec, task = entrant.spec, entrant.layout.spec.task
        if spec.keys_of(RegressorKeys).quantiles or entrant.role == "regressor":
            return Claim.BY_MODEL
        if entrant.role not in (None, "predictor") or spec.score or spec.scores:
            return Claim.NONE
        if task is not None:
            return Claim.BY_TASK_KEY if task == self.name else Claim.NONE
        return Claim.BY_DATA if _holds_amounts(entrant) else Claim.NONE

    def problems(self, entrant: Entrant) -> Iterator[str]:
        layout = entrant.layout
        for key in _class_keys(entrant):
            yield (
                f"{layout.where(key)}: `{key}` is for classes, but model '{entrant.name}' predicts amounts. "
                "Remove it, or keep them apart with the model's `datasets`."
            )
        if (outputs := layout.outputs.get(entrant.name)) and (quantiles := several(outputs, "quantiles")):
            try:
                columns_by_level(quantiles, entrant.where("quantiles"))
            except RefusedError as refusal:
                yield from refusal.problems

    def unit_table(self, sources: Sources) -> UnitTable | None:
        models = [spec.keys_of(RegressorKeys) for spec in sources.models.values()]
        reshaped = any(own.intervals or own.has_a_row_for_each_level for own in models)
        if not (reshaped or sources.dataset.keys_of(ForecastKeys).given):
            return None
        from evalreport.kinds.regression.backtests.table import Backtest

        return Backtest(sources).unit_table()

    def unasked_analyses(self, config: Config) -> list[str]:
        has_ranges = any(spec.keys_of(RegressorKeys).given for spec in config.models.values())
        return ["coverage"] if has_ranges and config.uncertainty else []

    def feeder(self) -> type[Any]:
        from evalreport.kinds.regression.feed import RegressorFeeder

        return RegressorFeeder

    def scale_of(self, metric: Metric) -> tuple[Metric, int] | None:
        return (MeanSize(), POWERS[metric.name]) if metric.name in POWERS else None

    def default_metrics(self, task: Task) -> list[str]:
        models = task.working_models or task.models
        points = ["mae", "rmse", "r2", "bias"] if any(model.unlabelled is None for model in models) else []
        has_points = all(model.unlabelled is None for model in models)
        scaled = ["mase", "rmsse"] if has_points and task.details.get("season") else []
        if not any(model.levels for model in models):
            return [*scaled, *points, "median_absolute_error", "wape"]
        bands = ["pinball", *(["interval_coverage", "interval_width"] if shared_central_level(task) else [])]
        return scaled + (bands + points if len({model.levels for model in models}) == 1 else points + bands)

    def adopt(self, metric: Metric) -> Metric | None:
        """A function of `y_true` and `y_pred` does not say whether it wants classes or amounts."""
        if isinstance(metric, FunctionMetric) and metric.input == "labels":
            return None if getattr(metric.function, "__module__", "") == "sklearn.metrics._classification" else metric
        return super().adopt(metric)

    def baseline_statistic(self, task: Task) -> Statistic[Any]:
        from evalreport.kinds.regression.backtests.forecasts import BacktestRows
        from evalreport.kinds.regression.digest import TruthDigest

        return BacktestRows() if task.baseline_name else TruthDigest()

    def baseline(self, task: Task, population: Population, metrics: Sequence[Metric], truth: Any) -> Batch | None:
        from evalreport.kinds.regression.naive_model import best_constants, seasonal_naive

        return seasonal_naive(task, truth) if task.baseline_name else best_constants(task, metrics, truth)

    def outcomes(self, batch: Batch, model: Model) -> Mapping[str, Any]:
        """The loss is the absolute error or, for quantiles without a median, the mean pinball loss."""
        truth, prediction, loss = batch.target, batch.predictions[model.name], None
        quantiles = dict(zip(model.levels, prediction.quantiles, strict=True))
        if truth is not None and prediction.values is not None:
            loss = np.abs(prediction.values - truth)
        elif truth is not None:
            loss = np.mean([(truth - one) * (level - (truth < one)) for level, one in quantiles.items()], axis=0)
        columns = {f"q{level:g}": one for level, one in quantiles.items()}
        return {"truth": truth, "prediction": prediction.values, "loss": loss, **columns}

    def example(self, rows: int, classes: Sequence[str]) -> Example:
        """The amounts are positive and skewed, with ties."""
        random = np.random.default_rng(1)
        signal = random.normal(size=rows)
        truth = np.exp(3 + 0.5 * signal + 0.3 * random.normal(size=rows)).round(1)
        deviates = {0.1: -1.28, 0.25: -0.67, 0.5: 0, 0.75: 0.67, 0.9: 1.28}
        quantiles = {f"q{level}": np.exp(3 + 0.5 * signal + 0.3 * z).round(1) for level, z in deviates.items()}
        return Example.with_shuffled_rival({"y": truth}, {"target": "y"}, quantiles, {"quantiles": "q{level}"})


def _class_keys(entrant: Entrant) -> list[str]:
    written = entrant.layout.config.datasets[entrant.layout.name]
    return [key for key in _CLASS_KEYS if getattr(written, key)]


def _holds_amounts(entrant: Entrant) -> bool:
    layout = entrant.layout
    if _class_keys(entrant):
        return False
    if layout.spec.builtin == "diabetes" and layout.spec.target == BUILTIN_TARGET:
        return True
    models = layout.models
    if any(spec.keys_of(RegressorKeys).quantiles for spec in models.values()):
        return True
    if any(entrant.known_roles.get(name) == "regressor" for name in models):
        return True
    column, sample = layout.target, entrant.layout.target_sample
    if sample is None and not layout.targets and (outputs := layout.outputs.get(entrant.name)):
        # Until labels arrive, only the predictions can tell.
        column = outputs.prediction
        sample = layout.sample_of(column) if column else None
    if column and sample:
        with suppress(RefusedError, pl.exceptions.InvalidOperationError):  # not one number in each row
            numbers = sample.typed(column).drop_nulls()
            if not numbers.dtype.is_numeric():  # a stray word among amounts gets a refusal that names its line
                numbers = numbers.cast(pl.String).cast(pl.Float64, strict=False).drop_nulls()
                if len(numbers) < 0.9 * sample.cells(column).count():
                    return False
            distinct = numbers.cast(pl.Float64).drop_nans().unique()
            return are_continuous(int((distinct != distinct.round()).sum()), len(distinct), len(numbers))
    return False
