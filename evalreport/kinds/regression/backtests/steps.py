"""How many steps lie between a cutoff and the time that was forecast."""

import math

import numpy as np
import polars as pl

from evalreport.common.arrays import Floats, Ints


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
