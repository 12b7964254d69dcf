"""The columns that a model receives as they are, with text as text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.columns.finding import lacks
from evalreport.data.columns.layout import Layout
from evalreport.data.features import list_width, refuse_spoilt_numbers, vectors
from evalreport.data.rows.needs import RowRequirements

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


@dataclass(frozen=True)
class InputColumns:
    readings: Mapping[Column, Reading]
    """In the model's order."""
    accepts_missing: bool
    filled: frozenset[Column] = frozenset()
    """The columns whose missing values it fills in, where it does not accept them in all."""

    @staticmethod
    def for_estimator(
        sample: Chunk, columns: Sequence[Column], wants_number: Callable[[int], bool | None], accepts_missing: bool
    ) -> "InputColumns":
        """`wants_number` answers for each position, or gives None to let the values decide."""
        readings = {column: _reading(sample, column, wants_number(place)) for place, column in enumerate(columns)}
        return InputColumns(readings, accepts_missing)

    @staticmethod
    def for_function(sample: Chunk, columns: Sequence[Column]) -> "InputColumns":
        return InputColumns({column: _reading_for_function(sample, column) for column in columns}, True)

    def add_needs(self, needs: RowRequirements) -> RowRequirements:
        numbers = [column for column, reading in self.readings.items() if reading == "numbers"]
        needs = replace(needs, unparsed=(*needs.unparsed, *self.readings))
        optional = [column for column in numbers if self.accepts_missing or column in self.filled]
        return needs.with_numbers(optional, required=False).with_numbers(one for one in numbers if one not in optional)

    def frame(self, chunk: Chunk) -> pl.DataFrame:
        return pl.DataFrame([_read(chunk, *pair).alias(pair[0].called) for pair in self.readings.items()])


def _reading(sample: Chunk, column: Column, wants_number: bool | None) -> Reading:
    if width := list_width(sample.cells(column)):
        return width
    typed = sample.typed(column)
    if typed.dtype == pl.Boolean and wants_number is not False:
        return "booleans"
    if wants_number or (wants_number is None and (typed.dtype.is_numeric() or not typed.count())):
        return "numbers"
    if wants_number is None:
        refuse_spoilt_numbers(sample, column)
    return "unchanged" if wants_number is None and typed.dtype.is_temporal() else "text"


def _reading_for_function(sample: Chunk, column: Column) -> Reading:
    dtype = sample.cells(column).dtype
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return "text" if sample.typed(column).dtype in (pl.String, pl.Categorical, pl.Enum) else "typed"
    return "unchanged"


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
