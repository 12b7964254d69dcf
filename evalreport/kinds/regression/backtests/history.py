"""The values before the forecasts, which give each forecast its scale and its naive rival."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evalreport import Floats, Ints, RefusedError, listed
from evalreport.kinds.regression.backtests.sheet import Sheet

_CODES = [-99.0, -99.9, -999.0, -999.9, -9999.0, -99999.0]


@dataclass(frozen=True)
class History:
    rows: pl.DataFrame
    """`series`, `time` and `value`, sorted by the first two."""
    season: int

    @staticmethod
    def of(sheet: Sheet, series: Sequence[str], names: pl.Series, time: str, target: str, season: int) -> "History":
        """`names` are those of the series that were forecast, in the order of their numbers."""
        own = sheet.keys(series)
        columns = {"series": own.cast(pl.Enum(names), strict=False).to_physical().cast(pl.Int64)}
        rows = pl.DataFrame(columns | {"time": sheet.times(time), "value": sheet.numbers(target)})
        rows = rows.with_columns(written=sheet.frame.get_column(sheet.find(time))).with_row_index("row")
        if (rows := rows.drop_nulls(["series", "time"])).is_empty():
            raise RefusedError(
                f"{sheet.where}: {sheet.table.name} has none of the series that were forecast. Its series are "
                f"{listed(own.unique(maintain_order=True), 3)}, and the forecasts have {listed(names, 3)}."
            )
        _refuse_strays(sheet, rows, target)
        # As written, since a clock shows one hour twice when summer time ends.
        if len(repeated := rows.filter(~pl.struct("series", "written").is_first_distinct())):
            raise RefusedError(
                f"{sheet.table.locate(repeated['row'][0])}: an earlier row has the same series and the same '{time}'. "
                "Name every column that sets a series apart under `series`, or remove the repeated rows."
            )
        return History(rows.select("series", "time", "value").sort("series", "time", maintain_order=True), season)

    def lacks(self, series: pl.Series) -> pl.Series:
        return ~series.is_in(self.rows.filter(pl.col("value").is_not_nan())["series"].unique().implode())

    def ends_with(self, truths: pl.DataFrame) -> bool:
        """Whether most series end with their own `value`s among these. One that stands still shows nothing."""
        value = pl.col("value").cast(pl.Float32)
        wanted = truths.drop_nans().group_by("series").agg(truths=value.sort())
        both = wanted.join(self.rows.drop_nans("value").group_by("series").agg(value), "series")
        count = pl.col("truths").list.len().cast(pl.Int64)
        moves = pl.concat_list("truths", pl.col("value").list.tail(count + 1)).list.n_unique() > 1
        same = both.filter(moves).select(pl.col("value").list.tail(count).list.sort() == pl.col("truths")).to_series()
        return 2 * same.sum() > len(same)

    def scales(self, ends: Ints, starts: Ints) -> tuple[Floats, Floats]:
        """The mean absolute and the mean squared error of the seasonal naive forecast. NaN where it has none."""
        error = (pl.col("value") - pl.col("value").shift(self.season)).fill_nan(None)
        # Summed within each series, so that a huge one does not drown the digits of the next.
        terms = {"absolute": error.abs(), "squared": error**2, "count": error.is_not_null().cast(pl.Float64)}
        sums = self.rows.select(**{name: term.fill_null(0).cum_sum().over("series") for name, term in terms.items()})
        absolute, squared, count = sums.to_numpy()[ends - 1].T
        count = np.where((ends > starts) & (absolute > 0), count, np.nan)
        return absolute / count, squared / count

    def naive(self, ends: Ints, starts: Ints, steps: Floats) -> Floats:
        """The last known value from the same point of the season, or the very last if there is none."""
        value = pl.col("value").fill_nan(None)
        point = pl.int_range(pl.len()).over("series") % self.season
        rows = self.rows.with_columns(point=point).select(
            seasonal=value.forward_fill().over("series", "point"), last=value.forward_fill().over("series")
        )
        places = ends - self.season + (np.nan_to_num(steps).astype(np.int64) - 1) % self.season
        seasonal = np.where(places >= starts, rows["seasonal"].to_numpy()[places.clip(0)], np.nan)
        found = np.where(np.isnan(seasonal), rows["last"].to_numpy()[ends - 1], seasonal)
        return np.where((ends > starts) & (np.isfinite(steps) | (self.season == 1)), found, np.nan)


def _refuse_strays(sheet: Sheet, rows: pl.DataFrame, target: str) -> None:
    """One such value would swell a series' scale, and so make any forecast of it look good."""
    values = rows["value"].fill_nan(None)
    is_code = values.is_in(_CODES) & (sheet.read.given.get("null_values") != ())
    is_apart = is_code & (values < 2 * min(values.filter(~is_code).to_numpy().min(initial=0), 0))
    if len(strays := rows.filter(is_apart | values.is_infinite())):
        raise RefusedError(
            f"{sheet.table.locate(strays['row'][0])}: '{target}' is {strays['value'][0]:g}, which looks like a "
            "placeholder. If it stands for no value, list it under the `read.null_values` of `history`. If it is an "
            "amount, set those to []."
        )
