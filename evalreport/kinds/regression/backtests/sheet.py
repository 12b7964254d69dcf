"""A table held in memory, with its columns as series, times and numbers."""

from collections.abc import Callable, Sequence

import polars as pl

from evalreport.common.arrays import Floats
from evalreport.common.errors import RefusedError
from evalreport.config.schema import ReadOptions
from evalreport.data.chunks.chunk import Block
from evalreport.data.columns.finding import lacks
from evalreport.data.tables import Table, dates

_QUARTERS = {"-Q1": "-01-01", "-Q2": "-04-01", "-Q3": "-07-01", "-Q4": "-10-01"}
_WEEK = r"^(\d{4})[- ]?[Ww](\d\d?)$"


class Sheet:
    def __init__(
        self,
        table: Table,
        read: ReadOptions,
        where: str,
        load: Callable[[Table, Sequence[str]], pl.DataFrame],
        wanted: Sequence[str] = (),
    ) -> None:
        """Reads the `wanted` columns, or else all."""
        self.table, self.read, self.where = table, read, where
        self.frame = load(table, [self.find(name) for name in wanted] or table.columns)
        self._block = Block(table, self.frame)

    def find(self, called: str) -> str:
        if (name := self.table.find(called)) is None:
            raise RefusedError(f"{self.where}: {lacks(self.table, called)}")
        return name

    def keys(self, columns: Sequence[str]) -> pl.Series:
        """Without columns, every row has the same key."""
        if not columns:
            return pl.repeat("", len(self.frame), eager=True)
        return self._block.keys(*map(self.find, columns)).cast(pl.String)

    def numbers(self, column: str) -> Floats:
        return self._block.numbers(self.find(column))

    def times(self, column: str) -> pl.Series:
        """Numbers that count steps, or else dates with their times of day."""
        name = self.find(column)
        cells = self._block.typed(name)
        if cells.dtype.is_numeric() and not cells.is_between(19_000_101, 21_001_231).all():
            return cells.cast(pl.Float64).fill_nan(None)
        if cells.dtype == pl.String:  # a quarter, as pandas writes a period, stands for its first month
            cells = cells.str.replace(r"^(\d{4})[- ]?Q([1-4])$", "$1-Q$2").str.replace_many(_QUARTERS)
            if (weeks := cells.str.replace(_WEEK, "$1-W$2-1").str.to_date("%G-W%V-%u", strict=False)).count():
                cells = weeks.cast(pl.String).fill_null(cells)  # an ISO week stands for its Monday
        distinct, subject = cells.drop_nulls().unique(), f"{self.where}: the dates in column '{name}'"

        def order() -> str:
            days = filter(dates.readings, dates.days(distinct).unique().cast(pl.String))
            return dates.settle_order(set(days), self.read.dates, subject)

        if (parsed := dates.times(distinct, order)).has_nulls():
            row = int(cells.is_in(distinct.filter(parsed.is_null()).implode()).arg_true()[0])
            raise RefusedError(
                f"{self.table.locate(row)}: '{cells[row]}' in column '{name}' is neither a date nor a number. "
                "Write it like 2026-12-25."
            )
        return cells.replace_strict(distinct, parsed, default=None)
