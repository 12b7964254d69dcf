"""Reads dates as people write them. Which number is the day is settled by the whole column, never guessed."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import listed

ORDERS = ("ymd", "dmy", "mdy")
_SERIAL_OF_1970 = 25_569
_TIME = (
    r"(?i)(?:T|\s|^)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:[.,][0-9]+)?))?"
    r"(?:\s*(?P<half>[ap])\.?m\.?)?\s*(?:z|[a-z]{2,4}\b)?\s*(?:[+-]\d\d(?::?\d\d)?)?"
)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, None)}
_FILLERS = re.compile(r"st|nd|rd|th|of|at|(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?")


def plain_times(text: pl.Series) -> pl.Series:
    """One spelling for the ISO timestamps that pandas, polars and R write. Other text stays as it is."""
    if not text.str.contains(":", literal=True).any():
        return text
    moment = r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[T ]([0-9]{2}:[0-9]{2}:[0-9]{2})"
    return (
        text.str.replace(moment + r"(?:(\.[0-9]*[1-9])0*|\.0+)?([Z+-].*)?$", "$1 $2$3$4")
        .str.replace(moment + r"(\.[0-9]+)?Z$", "$1 $2$3+00:00")
        .str.replace(moment + r"(\.[0-9]+)?([+-][0-9]{2})([0-9]{2})$", "$1 $2$3$4:$5")
        .str.replace(r"^([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00:00$", "$1")
    )


def days(series: pl.Series) -> pl.Series:
    """The column without its times of day, so that few distinct values are left. No zone is converted."""
    if series.dtype == pl.Datetime:
        return series.dt.date()
    if series.dtype == pl.Date:
        return series
    text = series.cast(pl.String).str.strip_chars()
    if (stamps := _unix_times(text)) is not None:
        return stamps.dt.date()
    return _without_serials(text).str.replace(_TIME, " ").str.replace(r"^(\d{8})(T?\d{6}Z?|\.0)$", "$1")


def _unix_times(text: pl.Series) -> pl.Series | None:
    """The times, if all the cells are Unix seconds, or all milliseconds, from 2001 to 2096."""
    stamps = text.cast(pl.Float64, strict=False)
    for scale in (1, 1000):
        if stamps.null_count() == text.null_count() and stamps.is_between(1e9 * scale, 4e9 * scale).all():
            return (stamps * (1e6 / scale)).cast(pl.Int64).cast(pl.Datetime("us"))
    return None


def _without_serials(text: pl.Series) -> pl.Series:
    """Rewrites Excel's counts of days since 1899 as dates, for the years 1954 to 2119."""
    if not (fits := text.str.contains(r"^[2-7][0-9]{4}([.,][0-9]+)?$").fill_null(False)).any():
        return text
    serials = text.filter(fits).str.replace(",", ".", literal=True).cast(pl.Float64)
    moments = ((serials - _SERIAL_OF_1970) * 86_400).round().cast(pl.Int64) * 1000
    return text.clone().scatter(fits.arg_true(), moments.cast(pl.Datetime("ms")).dt.to_string("%F %T"))


@lru_cache(maxsize=1 << 14)
def readings(text: str, whole_months: bool = False) -> Mapping[str, date]:
    """The date under each order of day, month and year that makes one of it."""
    tokens = [token for token in re.findall(r"[0-9]+|[^\W\d_]+", text.lower()) if not _FILLERS.fullmatch(token)]
    if len(tokens) == 1 and len(tokens[0]) == 8:
        tokens = [tokens[0][:4], tokens[0][4:6], tokens[0][6:]]
    if len(tokens) == 2 and whole_months and any(len(token) == 4 and token.isdigit() for token in tokens):
        tokens = [*sorted(tokens, key=lambda token: len(token) != 4 or not token.isdigit()), "1"]
    if len(tokens) != 3:
        return {}
    found = {order: day for order in ORDERS if (day := _date(**dict(zip(order, tokens, strict=True))))}
    if len(found) > 1 and "dmy" in found and (tokens[1] in _MONTHS or re.match(r"[0-9]+\.", text)):
        return dict.fromkeys(ORDERS, found["dmy"])  # 1.2.2026 and 1-Feb-26 are only written day first
    if found and (len(tokens[0]) == 4 or not all(map(str.isdigit, tokens))):
        return dict.fromkeys(ORDERS, next(iter(found.values())))
    return found


def _date(y: str, m: str, d: str) -> date | None:
    with suppress(ValueError):
        if len(y) in (2, 4) and len(d) <= 2 and (len(m) <= 2 or m in _MONTHS):
            year = int(y) if len(y) == 4 else int(y) + (2000 if int(y) < 69 else 1900)
            return date(year, _MONTHS.get(m) or int(m), int(d))
    return None


def is_date(text: str, whole_months: bool = False) -> bool:
    """Whether the text is written as a date. A bare number does not count, since it may be anything."""
    return not re.fullmatch(r"[0-9]*\.?[0-9]*", text) and bool(readings(re.sub(_TIME, " ", text), whole_months))


def may_be_version(text: str) -> bool:
    """2026.1.2 and 1.2.10 read as dates too."""
    return re.fullmatch(r"[0-9]+([._-][0-9]{1,2}){2}", text) is not None and not starts_like_iso(text)


def starts_like_iso(text: str) -> bool:
    return re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}\b", text) is not None


def settle_order(texts: Collection[str], declared: str | None, subject: str, every: str = "day") -> str:
    """The order of day, month and year in a column, as far as it matters to periods of this length."""
    found = {text: readings(text, every == "month") for text in sorted(texts)}
    orders = [order for order in ORDERS if declared in (None, order) and all(order in each for each in found.values())]
    if not orders:
        odd = {tuple(each): text for text, each in found.items()}
        raise RefusedError(
            f"{subject} are not all in {declared or 'one'} order of day, month and year: {listed(odd.values())}. "
            "Write them like 2026-12-25."
        )
    orders = _plausible({order: [each[order] for each in found.values()] for order in orders})
    for text, each in found.items():
        if len({period(each[order], every) for order in orders}) > 1:
            raise RefusedError(
                f"{subject} are ambiguous: nothing shows which number is the day in '{text}'. Give the dataset "
                f"{' or '.join(f'`read: {{dates: {order}}}`' for order in orders)}."
            )
    return orders[0]


def _plausible(days_by_order: Mapping[str, Sequence[date]]) -> list[str]:
    """Taking the day for a two-digit year scatters a few months over decades, which rules that order out."""
    spans = {order: (max(found) - min(found)).days if found else 0 for order, found in days_by_order.items()}
    return [order for order, span in spans.items() if span <= 3 * min(spans.values()) + 2 * 366]


def times(series: pl.Series, order: Callable[[], str]) -> pl.Series:
    """Times on the clock where they were recorded, and null for what is none. `order` is asked only in doubt."""
    if series.dtype in (pl.Date, pl.Datetime):
        local = series.dt.replace_time_zone(None) if series.dtype == pl.Datetime else series
        return local.cast(pl.Datetime("us"))
    text = series.cast(pl.String).str.strip_chars()
    if (stamps := _unix_times(text)) is not None:
        return stamps
    written = days(text := _without_serials(text))
    found = {day: each for day in written.drop_nulls().unique() if (each := readings(day, whole_months=True))}
    clear = all(len(each) == len(ORDERS) and len(set(each.values())) == 1 for each in found.values())
    chosen = ORDERS[0] if clear else order()
    midnights = written.replace_strict(
        {day: each[chosen] for day, each in found.items()}, default=None, return_dtype=pl.Date
    )
    hour, minute, second, half = (pl.col(name) for name in ("hour", "minute", "second", "half"))
    hours = pl.when(half.is_null()).then(hour.cast(pl.Int64)).otherwise(hour.cast(pl.Int64) % 12)
    hours += 12 * half.is_in(["p", "P"]).fill_null(False).cast(pl.Int64)
    seconds = (hours * 60 + minute.cast(pl.Int64)) * 60 + second.str.replace(",", ".").cast(pl.Float64).fill_null(0)
    clock = text.str.replace(r"^(\d{8})T?(\d\d)(\d\d)(\d\d)Z?$", "$2:$3:$4").str.extract_groups(_TIME).struct.unnest()
    elapsed = clock.select((seconds * 1e6).round().fill_null(0).cast(pl.Int64).cast(pl.Duration("us"))).to_series()
    return midnights.cast(pl.Datetime("us")) + elapsed


def period(day: date, every: str) -> str:
    """`2026-12-25`, `2026-W52` (the ISO week) or `2026-12`."""
    if every == "week":
        year, week, _ = day.isocalendar()
        return f"{year}-W{week:02}"
    return day.isoformat() if every == "day" else day.isoformat()[:7]
