"""Base classes for the mean of a number that each row has."""

import math
from abc import abstractmethod

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from evalreport.batch import Batch
from evalreport.metrics.base import Metric
from evalreport.metrics.estimate import Context, Estimate, Setup, UndefinedError
from evalreport.statistics.means import Mean, Sums
from evalreport.task import Model, Task


class MeanMetric(Metric):
    """The weighted mean of a numpy formula over rows."""

    undefined_when = "some rows have no finite value"

    @abstractmethod
    def values(self, batch: Batch, model: Model) -> ArrayLike:
        """One number for each row."""

    def extremes(self, sums: Sums, rows: float) -> tuple[float, float]:
        """The lowest and highest values that unseen rows may well have."""
        low, high = self.bounds
        return low if math.isfinite(low) else sums.least, high if math.isfinite(high) else sums.most

    def statistic(self, setup: Setup) -> Mean:
        return Mean(self.values)

    def estimate(self, tally: Sums, context: Context) -> Estimate:
        population = context.population
        value = float(tally.total.sum() / population.weight)
        if not math.isfinite(value):
            raise UndefinedError(self.undefined_when)
        if context.resampler is None:
            return Estimate.overall(value)
        extremes = self.extremes(tally, population.counted_rows)
        return Estimate.overall(value, tally.resampled(population.bucket_weight, context.resampler, extremes))


class Row:
    """Polars expressions for what the evaluation knows about a row. `pl.col` reads the dataset's other columns."""

    _PREFIX = "\0"  # keeps these apart from any real column

    truth = pl.col(f"{_PREFIX}truth")
    """The true class, as text."""
    prediction = pl.col(f"{_PREFIX}prediction")
    correct = pl.col(f"{_PREFIX}correct")
    positive = pl.col(f"{_PREFIX}positive")
    """Whether the row is of the positive class."""
    predicted_positive = pl.col(f"{_PREFIX}predicted_positive")
    score = pl.col(f"{_PREFIX}score")
    """The positive class's score, or without a positive class the true class's."""


class RowMetric(MeanMetric):
    """The weighted mean of a polars expression, which may read other columns."""

    @abstractmethod
    def compute(self, row: Row) -> pl.Expr:
        """Each row's number, from that row alone."""

    def _reads(self) -> list[str]:
        return list(dict.fromkeys(self.compute(Row()).meta.root_names()))

    def _known(self) -> set[str]:
        return {name.removeprefix(Row._PREFIX) for name in self._reads() if name.startswith(Row._PREFIX)}

    def columns(self) -> tuple[str, ...]:
        return tuple(name for name in self._reads() if not name.startswith(Row._PREFIX))

    def unavailable(self, task: Task, model: Model) -> str | None:
        known = self._known()
        if known & {"positive", "predicted_positive"} and task.positive is None:
            return "the dataset has no positive class"
        if known & {"prediction", "correct", "predicted_positive"} and model.unlabelled:
            return model.unlabelled
        if "score" in known and model.scores == "none":
            return "the model has no scores"
        return super().unavailable(task, model)

    def values(self, batch: Batch, model: Model) -> ArrayLike:
        prediction = batch.predictions[model.name]
        truth, labels, scores, task = batch.truth, prediction.labels, prediction.scores, batch.task
        assert truth is not None
        makers = {
            "truth": lambda: pl.Series(task.classes).gather(truth),
            "prediction": lambda: pl.Series(task.classes).gather(np.asarray(labels)),
            "correct": lambda: truth == labels,
            "positive": lambda: truth == task.positive,
            "predicted_positive": lambda: labels == task.positive,
            "score": lambda: (
                scores if task.positive is not None else np.asarray(scores)[np.arange(len(truth)), truth]
            ),
        }
        known = [pl.Series(Row._PREFIX + name, makers[name]()) for name in self._known()]  # type: ignore[no-untyped-call]
        own = [] if batch.columns is None else [batch.columns.get_column(name) for name in self.columns()]
        frame = pl.DataFrame([*known, *own], height=len(batch))
        return (
            frame.with_columns(self.compute(Row()).cast(pl.Float64).alias(Row._PREFIX))
            .get_column(Row._PREFIX)
            .to_numpy()
        )
