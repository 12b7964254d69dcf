"""A back-test's table in memory: its series, its times, and the steps between them."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from evalreport import Floats, Ints, RefusedError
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


def steps_ahead(series: pl.Series, cutoffs: pl.Series, times: pl.Series, history: pl.DataFrame | None) -> Floats:
    """By the calendar where it is regular. Where it skips, as trading days do, a series' own times are counted."""
    forecasts = pl.DataFrame({"series": series, "cutoff": cutoffs, "time": times})
    past = (forecasts.clear() if history is None else history).select("series", "time")
    seen = pl.concat([past, forecasts.select("series", "time")]).drop_nulls().unique().sort("series", "time")
    distinct = seen["time"].unique()
    monthly = _are_months(distinct)

    def ticks(column: str) -> pl.Expr:
        time = pl.col(column)
        return (12 * time.dt.year() + time.dt.month() if monthly else time).cast(pl.Int64)

    gaps = past.select(ticks("time").diff().over("series").drop_nulls().unique()).to_series()
    if len(gaps) > 1 or _skip(distinct):
        counted = spans(seen, series, times)[1] - spans(seen, series, cutoffs)[1]
        return np.where(cutoffs.is_null() | times.is_null(), np.nan, counted)
    ahead = forecasts.select(ticks("time") - ticks("cutoff")).to_series()
    step = math.gcd(*(gaps if len(gaps) else ahead.drop_nulls().unique())) or 1
    return np.asarray(np.ceil(ahead.to_numpy() / step))


def _are_months(times: pl.Series) -> bool:
    if not times.dtype.is_temporal() or len(times) < 2 or times.dt.time().n_unique() > 1:
        return False
    return times.dt.day().n_unique() == 1 or bool((times.dt.month_end() == times).all())


def _skip(times: pl.Series) -> bool:
    """Weekdays do, and so do numbers such as 202652 and 2026.75."""
    if times.dtype.is_temporal():
        return set(times.dt.weekday()) == {1, 2, 3, 4, 5} and not _are_months(times)
    return bool((times != times.round()).any() or times.is_between(190_001, 210_053).all())


def spans(rows: pl.DataFrame, series: pl.Series, until: pl.Series, including: bool = True) -> tuple[Ints, Ints]:
    """Among rows sorted by series and time, where those of each series up to a time start and end. Null has none."""
    held = rows["series"].to_numpy()
    ranks = pl.concat([rows["time"], until]).rank("dense").fill_null(0).to_numpy().astype(np.int64)
    keys = np.concatenate([held, series]).astype(np.int64) * (len(ranks) + 1) + ranks
    ends = keys[: len(held)].searchsorted(keys[len(held) :], "right" if including else "left")
    return held.searchsorted(series.to_numpy()), ends
