"""Regression as a kind of task. It includes forecasts of quantiles."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from evalreport import Batch, MeanMetric, Metric, Model, Prediction, RefusedError, Statistic, Task, UnitTable
from evalreport.config.schema import Config
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.columns.layout import several
from evalreport.data.columns.sources import BUILTIN_TARGET, Sources
from evalreport.data.labels.targets import are_continuous
from evalreport.feeds.kind import Claim, Entrant, Example, TaskKind
from evalreport.kinds.regression.amounts import Digest, TruthDigest
from evalreport.kinds.regression.backtests.forecasts import BacktestRows, Forecasts
from evalreport.kinds.regression.keys import ForecastKeys, RegressorKeys
from evalreport.kinds.regression.levels import columns_by_level, mean_pinball, shared_central_level
from evalreport.kinds.regression.terms import AmountMetric
from evalreport.metrics.function import FunctionMetric
from evalreport.statistics.census import Population

_CLASS_KEYS = ("classes", "labels", "positive")
_IN_UNITS = ("mae", "rmse", "median_absolute_error", "max_error", "huber", "pinball", "wis", "mse")
"""The metrics that grow with the size of the amounts when the relative errors stay the same."""


class MeanSize(MeanMetric):
    better = None

    @property
    def identity(self) -> str:
        return "mean size of the truth"

    def values(self, batch: Batch, model: Model) -> Any:
        return abs(batch.target)


MeanSize.name = "mean_size"  # only now, to stay out of the registry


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
        try:
            columns_by_level(several(layout.outputs.get(entrant.name, {}), "quantiles"), entrant.where("quantiles"))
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
        return (MeanSize(), 2 if metric.name == "mse" else 1) if metric.name in _IN_UNITS else None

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
        return BacktestRows() if task.baseline_name else TruthDigest()

    def baseline(self, task: Task, population: Population, metrics: Sequence[Metric], truth: Any) -> Batch | None:
        return seasonal_naive(task, truth) if task.baseline_name else best_constants(task, metrics, truth)

    def outcomes(self, batch: Batch, model: Model) -> Mapping[str, Any]:
        """The loss is the absolute error or, for quantiles without a median, the mean pinball loss."""
        truth, prediction, loss = batch.target, batch.predictions[model.name], None
        quantiles = dict(zip(model.levels, prediction.quantiles, strict=True))
        if truth is not None:
            loss = mean_pinball(truth, quantiles) if prediction.values is None else abs(prediction.values - truth)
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
    for name, spec in layout.models.items():
        if spec.keys_of(RegressorKeys).quantiles or entrant.known_roles.get(name) == "regressor":
            return True
    column, sample = layout.target, layout.target_sample
    if sample is None and not layout.targets and (outputs := layout.outputs.get(entrant.name)):
        # Until labels arrive, only the predictions can tell.
        column = outputs.prediction
        sample = layout.sample_of(column) if column else None
    return bool(column and sample and sample.once(("continuous", column), partial(_is_continuous, sample, column)))


def _is_continuous(sample: Chunk, column: Column) -> bool:
    try:  # a stray word among amounts gets a refusal later, which names its line
        cells = sample.typed(column).drop_nulls()
        numbers = (cells if cells.dtype.is_numeric() else cells.cast(pl.String)).cast(pl.Float64, strict=False)
    except (RefusedError, pl.exceptions.InvalidOperationError):  # not one number in each row
        return False
    distinct = numbers.drop_nulls().drop_nans().unique()
    fractions = int((distinct != distinct.round()).sum())
    return numbers.count() >= 0.9 * len(cells) and are_continuous(fractions, len(distinct), numbers.count())


def best_constants(task: Task, metrics: Sequence[Metric], truth: Digest) -> Batch:
    """A model for each constant that is best on some metric. Their quantiles are those of the truth."""
    constants = [float(np.average(truth.values, weights=truth.weights)), float(truth.quantiles(0.5))]
    with np.errstate(all="ignore"):
        for metric in (metric for metric in metrics if metric.better):
            own = isinstance(metric, AmountMetric) and metric.promising_constants
            constants += own(truth) if own else truth.quantiles(np.linspace(0, 1, 21)).tolist()
    rows, levels = len(truth.values), next((model.levels for model in task.models if model.levels), ())
    quantiles = tuple(np.full(rows, value) for value in truth.quantiles(levels))
    predictions = {repr(float(one)): Prediction(values=np.full(rows, one), quantiles=quantiles) for one in constants}
    models = tuple(Model(name=name, levels=levels) for name in predictions)
    weight = "rows" if (truth.weights != 1).any() else None
    alone = task.model_copy(update={"models": models, "folds": 1, "repeats": 1, "weight": weight})
    return Batch(alone, range(rows), predictions, weight=truth.weights if weight else None, target=truth.values)


def seasonal_naive(task: Task, rows: Forecasts) -> Batch | None:
    """None if some series has no history, since a value on the other rows could not be compared with the models'."""
    if np.isnan(forecast := rows.column("naive forecast")).any():
        return None
    alone = task.model_copy(update={"models": (Model(name="naive"),), "folds": 1, "repeats": 1})
    weight, predictions = rows.weight if task.weight else None, {"naive": Prediction(values=forecast)}
    return Batch(alone, range(len(forecast)), predictions, weight=weight, columns=rows.columns, target=rows.truth)
