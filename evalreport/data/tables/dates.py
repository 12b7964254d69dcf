"""Reads dates as people write them. Which number is the day is settled by the whole column, never guessed."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache

import polars as pl

ORDERS = ("ymd", "dmy", "mdy")
_TIME = r"(?i)(T|\s|^)\d{1,2}:\d\d(:\d\d([.,]\d+)?)?(\s*[ap]\.?m\.?)?\s*(z|[a-z]{2,4}\b)?\s*([+-]\d\d(:?\d\d)?)?"
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, None)}
_FILLERS = re.compile(r"st|nd|rd|th|of|at|(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?")


def days(series: pl.Series) -> pl.Series:
    """The column without its times of day, so that few distinct values are left. No zone is converted."""
    if series.dtype == pl.Datetime:
        return series.dt.date()
    if series.dtype == pl.Date:
        return series
    text = series.cast(pl.String).str.strip_chars()
    stamps = text.cast(pl.Float64, strict=False)
    for unit, scale in (("s", 1), ("ms", 1000)):  # Unix times from 2001 to 2096
        if stamps.null_count() == text.null_count() and stamps.is_between(1e9 * scale, 4e9 * scale).all():
            return (stamps * (1000 if unit == "s" else 1)).cast(pl.Int64).cast(pl.Datetime("ms")).dt.date()
    return text.str.replace(_TIME, " ").str.replace(r"^(\d{8})(T?\d{6}Z?|\.0)$", "$1")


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
        if len(y) in (2, 4) and len(d) <= 2:
            year = int(y) if len(y) == 4 else int(y) + (2000 if int(y) < 69 else 1900)
            return date(year, _MONTHS.get(m) or int(m), int(d))
    return None


def possible_orders(texts: Collection[str], whole_months: bool) -> list[str]:
    return [order for order in ORDERS if all(order in readings(text, whole_months) for text in texts)]


def plausible_orders(texts: Collection[str], orders: Sequence[str], whole_months: bool) -> list[str]:
    """Taking the day for a two-digit year scatters a few months over decades, which rules that order out."""
    days = {order: [readings(text, whole_months)[order] for text in texts] for order in orders}
    spans = {order: (max(found) - min(found)).days if found else 0 for order, found in days.items()}
    return [order for order in orders if spans[order] <= 3 * min(spans.values()) + 2 * 366]


def period(day: date, every: str) -> str:
    """`2026-12-25`, `2026-W52` (the ISO week) or `2026-12`."""
    if every == "week":
        year, week, _ = day.isocalendar()
        return f"{year}-W{week:02}"
    return day.isoformat() if every == "day" else day.isoformat()[:7]
