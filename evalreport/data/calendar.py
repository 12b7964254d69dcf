"""Reads a dataset's `time` column: which periods it has, which of them stay, and how old its newest row is."""

import re
from calendar import monthrange
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import partial
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted, joined
from evalreport.config.datasets import Time
from evalreport.core.task import Slicing, Timeline
from evalreport.data.chunks.chunk import Chunk
from evalreport.data.columns.layout import Layout
from evalreport.data.columns.slices import Axis, Window
from evalreport.data.reading.source import RowSource
from evalreport.data.tables import dates

_FARTHEST_AHEAD = timedelta(days=366)
_ZONE = (
    r"(?i)[0-9]:[0-9]{2}(?::[0-9]{2})?(?:[.,][0-9]+)?(?:\s*[ap]\.?m\.?)?\s*"
    r"((?:[a-z]{1,4})?\s*[+-][0-9]{2}(?::?[0-9]{2})?\b|[a-z]{1,4}\b)?"
)
_EASTERNMOST = timedelta(hours=14)
_CLOCK_SKEW = timedelta(minutes=10)


@dataclass(frozen=True)
class Calendar:
    timeline: Timeline
    """With every period that the column has."""
    window: Window | None

    def timeline_of(self, slicings: Sequence[Slicing], dropped: int, warnings: list[str]) -> Timeline:
        """With the periods of a task. Warns if the newest lost all their rows, since they matter most."""
        whole = self.timeline
        periods = {label: whole.periods[label] for label in slicings[whole.slicing].labels if label in whole.periods}
        newest = max(periods.values(), default=date.min)
        gone = sorted(whole.name_of(label) for label, start in whole.periods.items() if start > newest)
        if dropped and gone:
            warnings.append(
                f"`missing: drop` left out every row of the newest {counted(len(gone), whole.every)} of "
                f"'{whole.column}' ({joined(gone, 4)}), so the results and the gates say nothing about "
                "that time. If those rows wait for their labels, set `missing: pending` to keep them."
            )
        return whole.model_copy(update={"periods": periods})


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
        newest = _newest(axis, source, past, order, spec, layout.where("time"))
    periods = {f"{spec.column}={name}": start for name, start in starts.items()}
    timeline = Timeline(column=spec.column, every=spec.every, slicing=layout.time_slicer, periods=periods)
    return Calendar(timeline.model_copy(update={"newest": newest, "max_age": spec.max_age}), window)


def _rows_by_day(axis: Axis, chunk: Chunk) -> Counter[str | None]:
    return axis.factor(chunk).counts


def _first_day(day: date, every: str) -> date:
    return {"day": day, "week": day - timedelta(days=day.weekday()), "month": day.replace(day=1)}[every]


def _newest(axis: Axis, source: RowSource, days: Mapping[str, date], order: str, spec: Time, where: str) -> datetime:
    """The time of the newest row, in UTC. A date without a time counts as the end of that day."""
    last_day, now = max(days.values()), datetime.now(UTC)
    # Where zones differ, the newest row may be written with the day before.
    window = Window(axis, frozenset(text for text, day in days.items() if (last_day - day).days <= 1))
    found = [one for some in source.map(partial(_latest_times, window, order), [axis.column]) for one in some]
    if not found:
        if not any(dates.readings(text) for text in window.days if text):  # only the month is written
            last_day = last_day.replace(day=monthrange(last_day.year, last_day.month)[1])
        found = [("", datetime.combine(last_day, time.max))]
    elif not spec.zone and (clock := max((clock for zone, clock in found if not zone), default=None)):
        ahead = clock.replace(tzinfo=UTC) - now
        if spec.max_age and _CLOCK_SKEW < ahead < _EASTERNMOST - spec.max_age:
            raise RefusedError(
                f"{where}: the newest time in '{spec.column}' has no zone and is ahead of UTC, so its age is not "
                "known. Give `time` a `zone`, such as Asia/Tokyo."
            )
    return max(clock.replace(tzinfo=_zone(zone, clock, spec, where)) for zone, clock in found).astimezone(UTC)


def _latest_times(window: Window, order: str, chunk: Chunk) -> list[tuple[str, datetime]]:
    """Each zone as it is written, with the latest time on its clock. Empty when the rows have no time of day."""
    series = chunk.series(window.axis.column).filter(window.holds(chunk))
    clock = dates.times(series, lambda: order) if len(series) else None
    if clock is None or not (clock.dt.time() != time.min).any():
        return []
    text = series.cast(pl.String)
    zone = pl.coalesce(
        text.str.extract(_ZONE), pl.when(text.str.contains(r"^[0-9]{10,13}(\.[0-9]*)?$|[0-9]Z$")).then(pl.lit("Z"))
    )
    zones = pl.select(zone=zone.fill_null(""), clock=clock).drop_nulls()
    return zones.group_by("zone").agg(pl.max("clock")).rows()


def _zone(written: str, clock: datetime, spec: Time, where: str) -> tzinfo:
    """An offset, or an abbreviation such as JST. Nothing stands for the config's `zone`, or else for UTC."""
    if offset := re.search(r"([+-])([0-9]{2}):?([0-9]{2})?", written):
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    if (name := written.upper()) in ("Z", "UT", "UTC", "GMT") or not (name or spec.zone):
        return UTC
    if spec.zone and not name:
        return ZoneInfo(spec.zone)
    # Manila shares PST with the Pacific coast, which is what logs mean by it.
    places = [spec.zone] if spec.zone else available_timezones() - {"Asia/Manila"}
    seasons = (datetime(clock.year, month, 15, tzinfo=ZoneInfo(place)) for place in places for month in (1, 7))
    offsets = {one.utcoffset() or timedelta() for one in seasons if one.tzname() == name}
    if len(offsets) != 1:
        raise RefusedError(
            f"{where}: the times in '{spec.column}' are in {name}, which does not tell their offset from UTC. "
            "Give `time` the `zone` that uses this name, such as Asia/Kolkata for IST."
        )
    return timezone(offsets.pop())
