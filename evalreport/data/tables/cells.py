"""A table's cells as numbers, dates or missing values, with the place of any that is not."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from evalreport.config.schema import ReadOptions
from evalreport.data.tables.filters import Use
from evalreport.data.tables.numbers import NumberError, is_absent, parse_numbers, retype, without_nan
from evalreport.data.tables.source import PLACE, is_flat
from evalreport.errors import RefusedError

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

    def for_use(self, column: pl.Series, name: str, use: Use, locate: Locate) -> pl.Series:
        """The column in the type that a filter's use of it needs."""
        if use in ("text", "label") or column.dtype in (pl.Categorical, pl.Enum):
            column = column.cast(pl.String)
        if use in ("text", "label"):
            return column if use == "text" else _as_label(column)
        if use in ("time", "day") or (use == "number" and _as_time(column.drop_nulls().head(1)).count()):
            times = _as_time(column)
            if len(bad := (times.is_null() & ~is_absent(column.cast(pl.String))).arg_true()):
                raise _bad_cell(column, name, bad[0], locate, "is not a date like 2026-12-31, as a filter needs.")
            return times.dt.truncate("1d") if use == "day" else times
        column = self.typed(column, name, locate)
        if column.dtype.is_integer() or column.dtype == pl.Boolean:
            return column
        if use == "number" or column.dtype.is_float():
            return self.numbers(column, name, locate)
        return column if column.count() else column.cast(pl.Null)


def _bad_cell(column: pl.Series, name: str, row: int, locate: Locate, complaint: str) -> RefusedError:
    return RefusedError(f"{locate(row)}, column '{name}': {str(column[row])[:80]!r} {complaint}")


def _as_time(column: pl.Series) -> pl.Series:
    """Times on the clock where they were recorded, and null where text is not an ISO date."""
    if column.dtype.is_temporal():
        zoned = isinstance(column.dtype, pl.Datetime)
        return (column.dt.replace_time_zone(None) if zoned else column).cast(pl.Datetime("us"))
    text = pl.first().cast(pl.String).str.replace_all("/", "-").str.replace("T", " ")
    local = text.str.replace(r"(:\d\d(?:\.\d+)?) ?(Z|UTC|[-+]\d\d(:?\d\d)?)$", "${1}")
    forms = ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M", "%Y-%m-%d")
    times = pl.coalesce(local.str.to_datetime(form, time_unit="us", strict=False) for form in forms)
    return column.to_frame("cell").select(pl.when(text.str.contains(r"^\d{4}-")).then(times)).to_series()


def _as_label(column: pl.Series) -> pl.Series:
    """Text in which 1 and 1.0 are spelt alike, for comparing one column with another."""
    text = column.cast(pl.String)
    return text.str.replace(r"^(-?\d+)\.0+$", "$1").str.replace("(?i)^true$", "1").str.replace("(?i)^false$", "0")
