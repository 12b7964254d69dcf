"""The columns that a model receives unencoded, and the forms in which other libraries take them."""

import importlib.util
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.common.arrays import Floats, Ints
from evalreport.common.errors import RefusedError
from evalreport.core.batch import Prediction
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.columns.finding import lacks
from evalreport.data.columns.layout import Layout
from evalreport.data.features import list_width, refuse_spoilt_numbers, vectors
from evalreport.data.rows.requirements import RowRequirements

Values = Floats | pl.DataFrame | pl.Series
"""The encoded features, or else the columns or the one column that `input` asks for."""
Reading = Literal["numbers", "booleans", "text", "unchanged", "typed"] | int | Callable[[Chunk, Column], pl.Series]
"""How a column is read. A number is the length of each row's list."""


def input_column(layout: Layout, model: str) -> Column | None:
    """The column that the model's `input` names, if it names one."""
    called, where = layout.config.models[model].input_column, layout.config.where("models", model, "input")
    if called is None:
        return None
    if (name := layout.table.find(called)) is None:
        raise RefusedError(f"{where}: {lacks(layout.table, called)}")
    if Column(name, called) == layout.target:
        raise RefusedError(f"{where}: '{called}' is the target, so it cannot be the input of model '{model}'.")
    return Column(name, called)


@dataclass(frozen=True, eq=False)
class InputColumns:
    readings: Mapping[Column, Reading]
    """In the model's order."""
    optional: Collection[Column]
    """Those in which the model accepts a missing number."""

    @property
    def accepts_missing(self) -> bool:
        return self.readings.keys() <= set(self.optional)

    def require(self, required: RowRequirements) -> None:
        numbers = [column for column, reading in self.readings.items() if reading == "numbers"]
        required.unparsed += self.readings
        required.add_numbers((one for one in numbers if one in self.optional), filled=False)
        required.add_numbers(one for one in numbers if one not in self.optional)

    def frame(self, chunk: Chunk) -> pl.DataFrame:
        return pl.DataFrame([_read(chunk, *pair).alias(pair[0].called) for pair in self.readings.items()])


@dataclass(frozen=True)
class Permuter:
    """Predicts the test rows again, with one feature taken from other rows."""

    values: Values
    owners: Sequence[str]
    """The feature that each column of `values` comes from."""
    predict: Callable[[Values], Prediction]

    @property
    def features(self) -> Sequence[str]:
        return list(dict.fromkeys(self.owners))

    def __call__(self, feature: str | None, donors: Ints) -> Prediction:
        if feature is None:
            return self.predict(self.values)
        if isinstance(self.values, pl.Series):
            return self.predict(self.values[donors])
        if isinstance(self.values, pl.DataFrame):
            return self.predict(self.values.with_columns(self.values[feature].gather(donors)))
        values, own = self.values.copy(), np.array(self.owners) == feature
        values[:, own] = values[:, own][donors]
        return self.predict(values)


def reading_for_estimator(sample: Chunk, column: Column, wants_number: bool | None) -> Reading:
    """Where `wants_number` is None, the values decide."""
    if width := list_width(sample.cells(column)):
        return width
    typed = sample.typed(column)
    if typed.dtype == pl.Boolean and wants_number is not False:
        return "booleans"
    if wants_number is not None:
        return "numbers" if wants_number else "text"
    if typed.dtype.is_numeric() or not typed.count():
        return "numbers"
    refuse_spoilt_numbers(sample, column)
    return "unchanged" if typed.dtype.is_temporal() else "text"


def reading_for_function(sample: Chunk, column: Column) -> Reading:
    if sample.cells(column).dtype not in (pl.String, pl.Categorical, pl.Enum):
        return "unchanged"
    return "text" if sample.typed(column).dtype in (pl.String, pl.Categorical, pl.Enum) else "typed"


def _read(chunk: Chunk, column: Column, reading: Reading) -> pl.Series:
    match reading:
        case int():
            return pl.Series(vectors(chunk, column, reading)).arr.to_list()
        case "numbers":
            return pl.Series(chunk.numbers(column))
        case "booleans":
            return chunk.typed(column).cast(pl.Boolean)
        case "text":
            return chunk.series(column).cast(pl.String)
        case "typed":  # a later chunk of a stream must not turn numbers into text
            return chunk.typed(column) if chunk.typed(column).dtype != pl.String else pl.Series(chunk.numbers(column))
        case "unchanged":
            return chunk.cells(column)
    return reading(chunk, column)


def as_matrix(frame: pl.DataFrame) -> NDArray[Any]:
    """Rows by columns. A column of lists becomes one column for each place."""
    if not any(dtype.is_nested() for dtype in frame.dtypes):
        return frame.to_numpy()
    return np.column_stack([_spread(series) if series.dtype.is_nested() else series.to_numpy() for series in frame])


def _spread(lists: pl.Series) -> NDArray[Any]:
    return lists.list.to_array(len(lists[0])).to_numpy()


def as_column(series: pl.Series) -> NDArray[Any]:
    """One column alone. Missing text is empty, since no vectorizer takes anything else."""
    if series.dtype.is_nested():
        return _spread(series)
    return (series.fill_null("") if series.dtype == pl.String else series).to_numpy()


def as_named(frame: pl.DataFrame, categories: Mapping[str, Any]) -> Any:
    """A pandas frame, since many pipelines work with nothing else, or the polars frame where pandas is not installed.

    The columns in `categories` become categoricals, with those categories or, for None, their own.
    """
    if importlib.util.find_spec("pandas") is None:
        return frame
    import pandas as pd

    rows = pd.DataFrame({series.name: series.to_numpy() for series in frame}).fillna(float("nan"))
    for name, known in categories.items():
        if known is None:
            rows[name] = rows[name].astype("category")
        else:  # a category that the model never saw counts as missing
            index = pd.Index(known)
            kind = object if frame[name].dtype == pl.String else float  # pandas does not match 1 with True
            codes = index.astype(kind).get_indexer(rows[name].astype(kind))
            rows[name] = pd.Categorical.from_codes(codes, index)
    return rows
