"""How many steps lie between a cutoff and the time that was forecast."""

import math

import numpy as np
import polars as pl

from evalreport.common.arrays import Floats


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
        return _counted(forecasts, seen)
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


def _counted(forecasts: pl.DataFrame, seen: pl.DataFrame) -> Floats:
    places = seen.with_columns(place=pl.int_range(1, pl.len() + 1).over("series"))

    def place(column: str) -> pl.Series:
        asked = forecasts.select("series", time=column).with_row_index("row").sort("time")
        found = asked.join_asof(places, on="time", by="series", check_sortedness=False).sort("row")
        return found.select(pl.when(pl.col("time").is_not_null()).then(pl.col("place").fill_null(0))).to_series()

    return (place("time") - place("cutoff")).cast(pl.Float64).to_numpy()
