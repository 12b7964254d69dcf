"""A table's cells as numbers, dates or missing values, with the place of any that is not."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from evalreport.config.schema import ReadOptions
from evalreport.data.tables.cells import dates
from evalreport.data.tables.cells.numbers import (
    NumberError,
    is_absent,
    parse_numbers,
    retype,
    wide_integers,
    without_nan,
)
from evalreport.data.tables.reader import PLACE, is_flat
from evalreport.errors import RefusedError

Use = Literal["text", "number", "time", "day", "label", "ordered", "any"]
Locate = Callable[[int], str]


@dataclass(frozen=True)
class Cells:
    """Series come with a neutral name, and `name` apart, since polars reads some names as patterns."""

    read: ReadOptions
    decimal_seen: str | None

    def with_nulls(self, block: pl.DataFrame) -> pl.DataFrame:
        if not (spellings := [text.strip() for text in self.read.null_values]):
            return block
        numbers = pl.Series(spellings).cast(pl.Float64, strict=False).drop_nulls().implode()
        text = pl.selectors.string() | pl.selectors.categorical() | pl.selectors.enum()
        numeric = pl.selectors.numeric() - pl.selectors.by_name(PLACE, require_all=False)
        return block.with_columns(
            pl.when(~text.cast(pl.String).is_in(spellings)).then(text),
            pl.when(~numeric.cast(pl.Float64).is_in(numbers)).then(numeric),
        )

    def numbers(self, column: pl.Series, name: str, locate: Locate) -> pl.Series:
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
            numbers = column.cast(pl.Float64)
            return without_nan(numbers) if column.dtype.is_float() else numbers
        if not is_flat(column.dtype) or column.dtype == pl.Duration:
            raise RefusedError(f"{locate(0)}: column '{name}' holds {column.dtype}, not one number for each row.")
        try:
            return parse_numbers(column.cast(pl.String), self.read.decimal, self.decimal_seen)
        except NumberError as error:
            raise _bad_cell(column, name, error.row, locate, error.complaint) from None

    def typed(self, column: pl.Series, name: str, locate: Locate) -> pl.Series:
        try:
            return retype(column, self.read.decimal, self.decimal_seen) if column.dtype == pl.String else column
        except NumberError as error:
            raise _bad_cell(column, name, error.row, locate, error.complaint) from None

    def for_use(self, column: pl.Series, name: str, use: Use, locate: Locate, order: Callable[[], str]) -> pl.Series:
        """The column in the type that a filter's use of it needs. `order` settles doubtful dates."""
        if use in ("text", "label") or column.dtype in (pl.Categorical, pl.Enum):
            column = column.cast(pl.String)
        if use in ("text", "label"):
            return column if use == "text" else as_label(column)
        if use in ("time", "day") or (use == "ordered" and _starts_with_date(column)):
            if not column.dtype.is_temporal():
                column = without_absent(column)
            times = dates.times(column, order)
            if len(bad := (times.is_null() & column.is_not_null()).arg_true()):
                raise _bad_cell(column, name, bad[0], locate, "is not a date. Write it like 2026-12-25.")
            return times.dt.truncate("1d") if use == "day" else times
        column = self.typed(column, name, locate)
        if column.dtype.is_integer():
            return wide_integers(column)
        if column.dtype.is_float():  # In its own precision, so that a float32 0.7 is 0.7.
            return without_nan(column)
        if column.dtype == pl.Boolean:
            return column
        if use in ("number", "ordered"):
            return self.numbers(column, name, locate)
        return column if column.count() else column.cast(pl.Null)


def _bad_cell(column: pl.Series, name: str, row: int, locate: Locate, complaint: str) -> RefusedError:
    return RefusedError(f"{locate(row)}, column '{name}': {str(column[row])[:80]!r} {complaint}")


def without_absent(column: pl.Series) -> pl.Series:
    """As text, with null for `NA` and its like."""
    text = column.cast(pl.String)
    return text.set(is_absent(text) | text.eq_missing("NaT"), None)


def _starts_with_date(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return column.dtype in (pl.Date, pl.Datetime)
    return any(map(dates.is_date, column.drop_nulls().head(20)))


def as_label(column: pl.Series) -> pl.Series:
    """Text in which 1, 1.0 and TRUE are spelt alike."""
    text = column.cast(pl.String)
    return text.str.replace(r"^(-?\d+)\.0+$", "$1").str.replace("(?i)^true$", "1").str.replace("(?i)^false$", "0")
