"""Base classes for metrics of a number that each row has: a formula's, or one of a model's measures."""

import math
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from evalreport.common.arrays import Floats
from evalreport.common.errors import RefusedError, UndefinedError, did_you_mean
from evalreport.common.phrases import setting
from evalreport.core.batch import Batch
from evalreport.core.task import Model, Task
from evalreport.data.tables import wide_integers
from evalreport.metrics.base import Metric
from evalreport.metrics.estimate import Context, Estimate, MetricSetup, Stack
from evalreport.metrics.of_sums import SumsMetric, mean_of_one_column
from evalreport.statistics.sums import Summed, Sums, Units


class MeanMetric(SumsMetric):
    """The weighted mean of a numpy formula over rows. One row without a finite value makes it undefined."""

    undefined_when = "some rows have no finite value"

    @abstractmethod
    def values(self, batch: Batch, model: Model) -> ArrayLike:
        """One number for each row."""

    def extremes(self, sums: Sums, rows: float) -> tuple[float, float]:
        """The lowest and highest values that unseen rows may well have."""
        low, high = self.bounds
        return low if math.isfinite(low) else sums.least, high if math.isfinite(high) else sums.most

    def per_unit(self, units: Units) -> Mapping[str, ArrayLike]:
        values = np.asarray(self.values(units.batch, units.model), dtype=float)
        if values.shape != (len(units),):
            raise ValueError(f"expected one number for each of {len(units)} rows, but got shape {values.shape}")
        return {"values": values}

    @property
    def _formula(self) -> Callable[..., ArrayLike]:
        return mean_of_one_column  # a subclass may have another use for the name `compute`

    def statistic(self, setup: MetricSetup) -> Summed:
        return Summed(self.per_unit, is_mean=True, leaves_out=False, shares_work=False)

    def estimate_stack(self, stack: Stack) -> list[Estimate]:
        if not all(np.isfinite(tally.total).all() for tally in stack.tallies):
            raise UndefinedError(self.undefined_when)
        return super().estimate_stack(stack)

    def _extremes(self, tally: Sums, context: Context, *_: Any) -> tuple[float, float]:
        return self.extremes(tally, context.population.counted_rows)


class Row:
    """Polars expressions for what the evaluation knows about a row. `pl.col` reads the dataset's other columns."""

    _PREFIX = "evalreport.Row."  # keeps these apart from any real column

    truth = pl.col(f"{_PREFIX}truth")
    """The true class as text, or the true amount."""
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
        expression = self.compute(Row())
        if not isinstance(expression, pl.Expr):
            raise TypeError(f"compute returned {type(expression).__name__}, where a polars expression was expected")
        if expression.meta.has_multiple_outputs():  # it would match only the columns that happened to be read
            raise ValueError("name each column with a pl.col of its own, rather than by a list, pattern or selector")
        return list(dict.fromkeys(expression.meta.root_names()))

    def _known(self) -> set[str]:
        return {name.removeprefix(Row._PREFIX) for name in self._reads() if name.startswith(Row._PREFIX)}

    def columns(self) -> tuple[str, ...]:
        try:
            return tuple(name for name in self._reads() if not name.startswith(Row._PREFIX))
        except Exception:
            return ()  # `unavailable` meets the same exception, and then only this metric fails

    def unavailable(self, task: Task, model: Model) -> str | None:
        known = self._known()
        if known and model.is_clusterer:
            return "clusterers have no predicted class or score"
        if "correct" in known and not task.classes:
            return "the dataset has no classes"
        if known & {"positive", "predicted_positive"} and task.positive is None:
            return "the dataset has no positive class"
        if known & {"prediction", "correct", "predicted_positive"} and model.unlabelled:
            return model.unlabelled
        if "score" in known and model.scores == "none":
            return "the model has no scores"
        return super().unavailable(task, model)

    def values(self, batch: Batch, model: Model) -> ArrayLike:
        known = [pl.Series(Row._PREFIX + name, _fact(name, batch, model)) for name in self._known()]
        carried = batch.columns_of(model.name)
        own = [] if carried is None else [_widened(carried.get_column(name)) for name in self.columns()]
        frame = pl.DataFrame([*known, *own] or [pl.zeros(len(batch), eager=True)])  # a constant needs a height too
        expression = self.compute(Row())
        values, middle = _evaluated(expression, frame), len(frame) // 2
        # A sum or a rank would be taken over whichever rows share a batch, and give a plausible wrong number.
        for some in (slice(0, 1), slice(middle, middle + 7), slice(-64, None)):
            if not np.allclose(_evaluated(expression, frame[some]), values[some], rtol=1e-6, atol=0, equal_nan=True):
                raise ValueError("a row's number depends on other rows. Leave out sum, mean, rank, over and the like")
        return values


def _evaluated(expression: pl.Expr, frame: pl.DataFrame) -> Floats:
    return frame.with_columns(expression.cast(pl.Float64).alias(Row._PREFIX)).get_column(Row._PREFIX).to_numpy()


def _fact(name: str, batch: Batch, model: Model) -> Any:
    """The values behind one of `Row`'s expressions."""
    task, prediction = batch.task, batch.predictions[model.name]
    truth, labels, scores = np.asarray(batch.truth), np.asarray(prediction.labels), np.asarray(prediction.scores)
    if batch.truth is None and prediction.values is not None and name in ("truth", "prediction"):
        return batch.target if name == "truth" else prediction.values
    match name:
        case "truth" | "prediction":
            return pl.Series(task.label_names).gather(truth if name == "truth" else labels)
        case "positive" | "predicted_positive":
            return (truth if name == "positive" else labels) == task.positive
        case "correct":
            return truth == labels
    return scores if task.positive is not None else scores[np.arange(len(truth)), truth]


def _widened(column: pl.Series) -> pl.Series:
    """So that a formula's result does not depend on the file's format."""
    if column.dtype.is_integer():
        return wide_integers(column)
    return column.cast(pl.Float64) if column.dtype.is_float() or column.dtype.is_decimal() else column


class MeasureMetric(Metric):
    """A summary of the measure that `of` names."""

    kind = None
    uses_truth = False
    undefined_when = "no row has the measure"

    of: str
    better: Literal["higher", "lower"] | None = None  # type: ignore[misc]

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Only the config knows whether more of a measure is better."""
        return {**super().defaults(), "better": cls.better}

    def summarised(self, measures: Collection[str]) -> str | None:
        """Which of a model's measures it stands for. The others get their mean."""
        return self.of

    def partial_measures(self) -> tuple[str, ...]:
        """Further measures that it reads, and that only some rows need have."""
        return ()

    def check_measures(self, by_model: Sequence[Collection[str]]) -> None:
        """Refuse a config whose models cannot give it a value."""
        known = [name for measures in by_model for name in measures]
        for name in (name for name in (self.of, *self.partial_measures()) if name not in known):
            example = setting("measures", {name: "COLUMN"})
            hint = did_you_mean(name, known) or f" Name its column on the model, as in {example}."
            raise RefusedError(f"No model has the measure '{name}'.{hint}")

    def check_rows(self, task: Task, batches: Iterable[Batch]) -> None:
        """Refuse rows on which its value would mislead. They are read only if it looks at them."""

    def unavailable(self, task: Task, model: Model) -> str | None:
        lacking = [name for name in (self.of, *self.partial_measures()) if name not in model.measures]
        return f"the model has no measure '{lacking[0]}'" if lacking else None

    @property
    def left_out_when(self) -> str:
        return f"'{self.of}' is missing" if self.of else "the grade is missing"
