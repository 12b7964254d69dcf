"""A table's cells as numbers, dates or missing values, with the place of any that is not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.config.schema import ReadOptions
from evalreport.data.spelling import is_integer, is_number
from evalreport.data.tables.cells import dates, nested
from evalreport.data.tables.cells.arrow_types import UnknownZoneError, plain, uuids_as_text
from evalreport.data.tables.cells.numbers import CellError, is_absent, parse_numbers, retype, wide_integers
from evalreport.data.tables.reader import is_flat

Use = Literal["text", "words", "number", "time", "day", "label", "ordered", "any"]
"""What a filter needs a column as. `words` is text put in alphabetical order, and `ordered` dates or numbers."""
Locate = Callable[[int], str]


@dataclass(frozen=True)
class Cells:
    """Series come with a neutral name, and `name` apart, since polars reads some names as patterns."""

    read: ReadOptions
    decimal_seen: str | None

    def with_nulls(self, column: pl.Series) -> pl.Series:
        """With null for each of the config's `null_values`."""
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

    def inside(self, column: pl.Series, steps: Sequence[nested.Step], name: str, locate: Locate) -> pl.Series:
        """The values at the end of a dotted path, which has no steps for a column of the header."""
        try:
            return self.with_nulls(plain(nested.follow(plain(column), steps)))
        except CellError as error:
            raise _bad_cell(column, name, error.row, locate, error.complaint) from None
        except UnknownZoneError as zone:
            raise RefusedError(
                f"The column '{name}' has the unknown time zone '{zone}'. Save it with a zone such as UTC."
            ) from None

    def single(self, column: pl.Series, name: str, locate: Locate) -> pl.Series:
        """One number, date or text in each row. A list of one item is that item."""
        if (items := uuids_as_text(nested.only_items(column))) is not column:
            items = self.with_nulls(plain(items))
        if is_flat(items.dtype):
            return items
        row, fix = nested.first_with_several(items), "Give each value a column of its own."
        if items.dtype.is_nested():
            first = next(nested.paths_in(nested.decoded(items.head(100)), name), f"{name}.0")
            fix = f"Name one with a dotted path, such as `{first}`."
        raise RefusedError(
            f"{locate(row)}: column '{name}' holds {items.dtype}, where one number or text is needed in each row. {fix}"
        )

    def numbers(self, column: pl.Series, name: str, locate: Locate) -> pl.Series:
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
            return column.cast(pl.Float64).fill_nan(None)
        if not is_flat(column.dtype) or column.dtype == pl.Duration:
            raise RefusedError(f"{locate(0)}: column '{name}' holds {column.dtype}, not one number for each row.")
        try:
            return parse_numbers(column.cast(pl.String), self.read.decimal, self.decimal_seen)
        except CellError as error:
            raise _bad_cell(column, name, error.row, locate, error.complaint) from None

    def typed(self, column: pl.Series, name: str, locate: Locate) -> pl.Series:
        try:
            return retype(column, self.read.decimal, self.decimal_seen) if column.dtype == pl.String else column
        except CellError as error:
            raise _bad_cell(column, name, error.row, locate, error.complaint) from None

    def for_use(self, column: pl.Series, name: str, use: Use, locate: Locate, order: Callable[[], str]) -> pl.Series:
        """The column in the type that a filter's use of it needs. `order` settles doubtful dates."""
        if use != "any" or not column.dtype.is_nested():
            column = self.single(column, name, locate)
        if use == "words":
            return _words(column, name, locate)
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
            return column.fill_nan(None)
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


def _words(column: pl.Series, name: str, locate: Locate) -> pl.Series:
    """Every date and number sorts before every word, so a mistyped bound would keep all the rows or none."""
    text = column.cast(pl.String)
    first = without_absent(text.head(1000)).drop_nulls().head(20)
    if len(first) and all(is_number(cell) or dates.is_date(cell) for cell in first):
        raise _bad_cell(
            column,
            name,
            text.is_not_null().arg_true()[0],
            locate,
            "is a date or a number, but the filter compares it with other text. Write a date like '2026-12-25', "
            "and a variable like '${NAME}'.",
        )
    return text


def _starts_with_date(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return column.dtype in (pl.Date, pl.Datetime)
    return any(map(dates.is_date, column.drop_nulls().head(20)))


def as_label(column: pl.Series) -> pl.Series:
    """Text in which 1, 1.0 and TRUE are spelt alike."""
    text = column.cast(pl.String)
    return text.str.replace(r"^(-?\d+)\.0+$", "$1").str.replace("(?i)^true$", "1").str.replace("(?i)^false$", "0")
