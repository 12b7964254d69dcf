"""Reads a dataset's `time` column: which periods it has, which of them stay, and how old its newest row is."""

from calendar import monthrange
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import partial

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted
from evalreport.config.datasets import Time
from evalreport.core.task import Slicing, Timeline
from evalreport.data.chunks.chunk import Chunk
from evalreport.data.columns.layout import Layout
from evalreport.data.columns.slices import Axis
from evalreport.data.columns.window import Window
from evalreport.data.reading.source import RowSource
from evalreport.data.tables import dates

_FARTHEST_AHEAD = timedelta(days=366)
_OFFSET = r"[0-9]:[0-9]{2}(?:[.,][0-9]+)?\s*(?:UTC|GMT)?(?<sign>[+-])(?<hours>[0-9]{2}):?(?<minutes>[0-9]{2})?$"


@dataclass(frozen=True)
class Calendar:
    spec: Time
    slicing: int
    window: Window | None
    starts: Mapping[str, date]
    """By a period's name, its first day."""
    newest: datetime | None

    def timeline(self, slicings: Sequence[Slicing]) -> Timeline:
        labels = {f"{self.spec.column}={name}": start for name, start in self.starts.items()}
        return Timeline(
            column=self.spec.column,
            every=self.spec.every,
            slicing=self.slicing,
            periods={label: labels[label] for label in slicings[self.slicing].labels if label in labels},
            newest=self.newest,
            max_age=self.spec.max_age,
        )


def read_calendar(layout: Layout, source: RowSource, warnings: list[str]) -> Calendar | None:
    if (spec := layout.spec.time) is None or layout.time_slicer is None:
        return None
    [axis] = layout.slicers[layout.time_slicer].axes
    rows: Counter[str | None] = Counter()
    for found in source.map(partial(_rows_by_day, axis), [axis.column]):
        rows.update(found)
    if not (texts := [text for text in rows if text is not None]):
        raise RefusedError(f"{layout.where('time')}: column '{axis.column.name}' of {layout.table.name} has no dates.")
    order = axis.date_order(texts)
    days = {text: dates.readings(text, spec.every == "month")[order] for text in texts}
    names = {text: dates.period(day, spec.every) for text, day in days.items()}
    tomorrow = datetime.now(UTC).date() + timedelta(days=1)  # it is tomorrow already in some time zones
    # A placeholder such as 9999-12-31, or a mistyped year, must not become the latest period.
    sound = {text: day for text, day in days.items() if day - tomorrow <= _FARTHEST_AHEAD}
    sound = sound if 2 * sum(rows[text] for text in sound) >= sum(rows[text] for text in days) else days
    starts = {names[text]: _first_day(day, spec.every) for text, day in sound.items()}
    kept = set(sorted(starts, key=starts.__getitem__)[-(spec.last or len(names)) :])
    window = Window(axis, frozenset(text for text in texts if names[text] in kept)) if spec.last else None
    if rows[None]:
        fate = "`last` leaves them out" if window else "they belong to no period"
        warnings.append(f"'{spec.column}' is empty in {counted(rows[None])}, so {fate}.")
    if future := sum(rows[text] for text, day in days.items() if day > tomorrow):
        fate = " Dates that are over a year ahead make no period." if len(sound) < len(days) else ""
        warnings.append(
            f"'{spec.column}' is in the future in {counted(future)}, as late as {max(days.values())}.{fate}"
        )
    newest = None
    if spec.max_age:  # one mistyped year must not make old data look fresh
        past = {text: day for text, day in days.items() if day <= tomorrow} or days
        newest = _newest(axis, source, past, order)
    return Calendar(spec, layout.time_slicer, window, starts, newest)


def _rows_by_day(axis: Axis, chunk: Chunk) -> Counter[str | None]:
    return axis.factor(chunk).counts


def _first_day(day: date, every: str) -> date:
    return {"day": day, "week": day - timedelta(days=day.weekday()), "month": day.replace(day=1)}[every]


def _newest(axis: Axis, source: RowSource, days: Mapping[str, date], order: str) -> datetime:
    last_day = max(days.values())
    window = Window(axis, frozenset(text for text, day in days.items() if day == last_day))
    newest = max(filter(None, source.map(partial(_latest_time, window, order), [axis.column])), default=None)
    if not any(dates.readings(text) for text in window.days if text):  # only the month is written
        last_day = last_day.replace(day=monthrange(last_day.year, last_day.month)[1])
    return newest or datetime.combine(last_day, time.max, UTC)


def _latest_time(window: Window, order: str, chunk: Chunk) -> datetime | None:
    """In UTC, which a time without a zone is taken to be in. None when the rows have no time of day."""
    series = window.rows(chunk).series(window.axis.column)
    clock = dates.times(series, lambda: order) if len(series) else None
    if clock is None or not (clock.dt.time() != time.min).any():
        return None
    if isinstance(series.dtype, pl.Datetime) and series.dtype.time_zone:
        clock = series.dt.convert_time_zone("UTC")
    elif series.dtype == pl.String:
        minutes = 60 * pl.col("hours").cast(pl.Int64) + pl.col("minutes").cast(pl.Int64).fill_null(0)
        ahead = pl.when(pl.col("sign") == "-").then(-minutes).otherwise(minutes).fill_null(0)
        clock -= series.str.extract_groups(_OFFSET).struct.unnest().select(pl.duration(minutes=ahead)).to_series()
    latest = clock.max()
    assert isinstance(latest, datetime)
    return latest.replace(tzinfo=UTC)
