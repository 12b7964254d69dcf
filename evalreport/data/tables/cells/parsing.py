"""A table's cells as numbers, dates, text or missing values. A cell that is none raises a `CellError`."""

import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal

import polars as pl

from evalreport.config.schema import ReadOptions
from evalreport.data.spelling import is_integer, is_number
from evalreport.data.tables.cells import dates, nested
from evalreport.data.tables.cells.numbers import CellError, is_absent, parse_numbers, retype, wide_integers
from evalreport.data.tables.reader import is_flat

Use = Literal["text", "words", "number", "time", "day", "label", "ordered", "any"]
"""What a filter needs a column as. `words` is text put in alphabetical order, and `ordered` dates or numbers."""
_EPOCH = datetime(1970, 1, 1)
_WEEK_ENDS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_SECONDS = {"h": 3600, "min": 60, "t": 60, "s": 1}


@dataclass(frozen=True)
class Cells:
    """Series must come with a neutral name, since polars reads some names as patterns."""

    read: ReadOptions
    decimal_seen: str | None

    def inside(self, steps: Sequence[nested.Step], column: pl.Series) -> pl.Series:
        """The values at the end of a dotted path, with null for each of the config's `null_values`."""
        column = plain(nested.follow(plain(column), steps) if steps else column)
        if not (spellings := [text.strip() for text in self.read.null_values]):
            return column
        cell = pl.first()
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            # A column of fractions spells the code -999 as -999.0.
            mark, whole = self.read.decimal or self.decimal_seen or ".", filter(is_integer, spellings)
            padded = [f"{number}{mark}{'0' * zeros}" for number in whole for zeros in range(1, 17)]
            absent = cell.cast(pl.String).is_in([*spellings, *padded])
        elif column.dtype.is_numeric():
            numbers = pl.Series(spellings).cast(pl.Float64, strict=False).drop_nulls()
            absent = cell.cast(pl.Float64).is_in(numbers.implode())
        else:
            return column
        return column.to_frame().select(pl.when(~absent).then(cell)).to_series()

    def single(self, column: pl.Series) -> pl.Series:
        """One number, date or text in each row. A list of one item is that item."""
        if (items := _uuids_as_text(nested.only_items(column))) is not column:
            items = self.inside((), items)
        if is_flat(items.dtype):
            return items
        path = next(nested.paths_in(nested.decoded(items.head(100)), ""), ".0") if items.dtype.is_nested() else ""
        raise CellError(nested.has_several_items(items).arg_max() or 0, "is not one number or text.", path=path)

    def numbers(self, column: pl.Series) -> pl.Series:
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
            return column.cast(pl.Float64).fill_nan(None)
        if not is_flat(column.dtype) or column.dtype == pl.Duration:
            raise CellError(0, "is not one number.")
        return parse_numbers(column.cast(pl.String), self.read.decimal, self.decimal_seen)

    def typed(self, column: pl.Series) -> pl.Series:
        return retype(column, self.read.decimal, self.decimal_seen) if column.dtype == pl.String else column

    def for_use(self, use: Use, order: Callable[[], str], column: pl.Series) -> pl.Series:
        """The column in the type that a filter's use of it needs. `order` settles doubtful dates."""
        if use != "any" or not column.dtype.is_nested():
            column = self.single(column)
        if use in ("text", "words", "label") or column.dtype in (pl.Categorical, pl.Enum):
            column = column.cast(pl.String)
        if use in ("text", "words", "label"):
            return as_label(column) if use == "label" else _words(column) if use == "words" else column
        if use in ("time", "day") or (use == "ordered" and _starts_with_date(column)):
            times = dates.times(column := column if column.dtype.is_temporal() else without_absent(column), order)
            if len(bad := (times.is_null() & column.is_not_null()).arg_true()):
                raise CellError(bad[0], "is not a date. Write it like 2026-12-25.")
            return times.dt.truncate("1d") if use == "day" else times
        column = self.typed(column)
        if column.dtype.is_integer():
            return wide_integers(column)
        if column.dtype.is_float():  # In its own precision, so that a float32 0.7 is 0.7.
            return column.fill_nan(None)
        if use in ("number", "ordered") and column.dtype != pl.Boolean:
            return self.numbers(column)
        return column if column.count() or column.dtype == pl.Boolean else column.cast(pl.Null)


def without_absent(column: pl.Series) -> pl.Series:
    """As text, with null for `NA` and its like."""
    text = column.cast(pl.String)
    return text.set(is_absent(text) | text.eq_missing("NaT"), None)


def _words(text: pl.Series) -> pl.Series:
    """Every date and number sorts before every word, so a mistyped bound would keep all the rows or none."""
    first = without_absent(text.head(1000)).drop_nulls().head(20)
    if len(first) and all(is_number(cell) or dates.is_date(cell) for cell in first):
        raise CellError(
            text.is_not_null().arg_true()[0],
            "is a date or a number, but the filter compares it with other text. Write a date like '2026-12-25', "
            "and a variable like '${NAME}'.",
        )
    return text


def _starts_with_date(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return column.dtype in (pl.Date, pl.Datetime)
    return any(map(dates.is_date, column.drop_nulls().head(20)))


def as_label(text: pl.Series) -> pl.Series:
    """Text in which 1, 1.0 and TRUE are spelt alike."""
    return text.str.replace(r"^(-?\d+)\.0+$", "$1").str.replace("(?i)^true$", "1").str.replace("(?i)^false$", "0")


def admit_every_type() -> None:
    """By default polars panics at a file with an interval or a zone such as +05:30, even in an unused column."""
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    os.environ.setdefault("POLARS_IMPORT_INTERVAL_AS_STRUCT", "1")
    pl.Config.reload_env_vars()


def plain(cells: pl.Series) -> pl.Series:
    """Arrow types that polars carries but cannot work with, as ones that it can."""
    dtype = cells.dtype
    if isinstance(dtype, pl.BaseExtension):
        stored, name = cells.ext.storage(), dtype.ext_name()
        if name == "pandas.period":
            frequency = json.loads(dtype.ext_metadata() or "")["freq"]
            periods = {ordinal: _period(ordinal, frequency) for ordinal in stored.drop_nulls().unique()}
            return stored.replace_strict(periods, default=None, return_dtype=pl.String)
        if name == "pandas.interval":
            return _intervals(stored, json.loads(dtype.ext_metadata() or "")["closed"])
        return plain(stored)
    if isinstance(dtype, pl.Datetime) and (zone := re.fullmatch(r"([+-])(\d\d):?(\d\d)", dtype.time_zone or "")):
        offset = timedelta(hours=int(zone[2]), minutes=int(zone[3])) * int(f"{zone[1]}1")
        clock = cells.to_physical().cast(pl.Datetime(dtype.time_unit)) + offset
        return clock.dt.to_string(f"%F %T%.f{zone[1]}{zone[2]}:{zone[3]}")  # as text, since no type holds the offset
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        try:
            cells.head(1).dt.replace_time_zone(None)
        except pl.exceptions.PolarsError:
            raise CellError(0, "has an unknown time zone. Save the column with a zone such as UTC.") from None
    return cells


def _uuids_as_text(cells: pl.Series) -> pl.Series:
    """Parquet keeps a UUID as 16 bytes."""
    if cells.dtype != pl.Binary or not (cells.bin.size() == 16).all():
        return cells
    return cells.bin.encode("hex").str.replace(r"^(.{8})(.{4})(.{4})(.{4})(.{12})$", "$1-$2-$3-$4-$5")


def _period(ordinal: int, frequency: str) -> str:
    """A pandas period, which counts from 1970, as pandas prints it."""
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    if unit in ("Y", "A"):
        return str(1970 + ordinal)
    if unit == "Q":
        return f"{1970 + ordinal // 4}Q{ordinal % 4 + 1}"
    if unit == "M":
        return f"{1970 + ordinal // 12}-{ordinal % 12 + 1:02}"
    if unit == "W":
        end = date(1969, 12, 28) + timedelta(days=7 * ordinal + _WEEK_ENDS.index(anchor or "SUN"))
        return f"{end - timedelta(days=6)}/{end}"
    if unit == "D":
        return str(_EPOCH.date() + timedelta(days=ordinal))
    if seconds := _SECONDS.get(unit.lower()):
        return (_EPOCH + timedelta(seconds=seconds * ordinal)).isoformat(" ", "minutes" if seconds > 1 else "seconds")
    return str(ordinal)


def _intervals(bounds: pl.Series, closed: str) -> pl.Series:
    opening, closing = "[" if closed in ("left", "both") else "(", "]" if closed in ("right", "both") else ")"
    left, right = (bounds.struct.field(side).cast(pl.String) for side in ("left", "right"))
    return (opening + left + ", " + right + closing).alias(bounds.name)
