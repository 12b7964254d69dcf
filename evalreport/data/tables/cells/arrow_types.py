"""Arrow types that polars carries but cannot work with, as ones that it can."""

import json
import os
import re
from datetime import date, datetime, timedelta

import polars as pl

from evalreport.data.tables.cells.numbers import CellError

_EPOCH = datetime(1970, 1, 1)
_WEEK_ENDS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_SECONDS = {"h": 3600, "min": 60, "t": 60, "s": 1}


def admit_every_type() -> None:
    """By default polars panics at a file with an interval or a zone such as +05:30, even in an unused column."""
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    os.environ.setdefault("POLARS_IMPORT_INTERVAL_AS_STRUCT", "1")
    pl.Config.reload_env_vars()


def plain(cells: pl.Series) -> pl.Series:
    dtype = cells.dtype
    if isinstance(dtype, pl.BaseExtension):
        stored, name = cells.ext.storage(), dtype.ext_name()
        if name == "pandas.period":
            frequency = json.loads(dtype.ext_metadata() or "")["freq"]
            periods = {ordinal: _period(ordinal, frequency) for ordinal in stored.drop_nulls().unique()}
            return stored.replace_strict(periods, default=None, return_dtype=pl.String)
        if name == "pandas.interval":
            return _intervals(stored, json.loads(dtype.ext_metadata() or "")["closed"])
        return plain(stored)
    if isinstance(dtype, pl.Datetime) and (zone := re.fullmatch(r"([+-])(\d\d):?(\d\d)", dtype.time_zone or "")):
        offset = timedelta(hours=int(zone[2]), minutes=int(zone[3])) * int(f"{zone[1]}1")
        clock = cells.to_physical().cast(pl.Datetime(dtype.time_unit)) + offset
        return clock.dt.to_string(f"%F %T%.f{zone[1]}{zone[2]}:{zone[3]}")  # as text, since no type holds the offset
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        try:
            cells.head(1).dt.replace_time_zone(None)
        except pl.exceptions.PolarsError:
            raise CellError(0, "has an unknown time zone. Save the column with a zone such as UTC.") from None
    return cells


def uuids_as_text(cells: pl.Series) -> pl.Series:
    """Parquet keeps a UUID as 16 bytes."""
    if cells.dtype != pl.Binary or not (cells.bin.size() == 16).all():
        return cells
    return cells.bin.encode("hex").str.replace(r"^(.{8})(.{4})(.{4})(.{4})(.{12})$", "$1-$2-$3-$4-$5")


def _period(ordinal: int, frequency: str) -> str:
    """A pandas period, which counts from 1970, as pandas prints it."""
    unit, _, anchor = frequency.lstrip("0123456789").partition("-")
    if unit in ("Y", "A"):
        return str(1970 + ordinal)
    if unit == "Q":
        return f"{1970 + ordinal // 4}Q{ordinal % 4 + 1}"
    if unit == "M":
        return f"{1970 + ordinal // 12}-{ordinal % 12 + 1:02}"
    if unit == "W":
        end = date(1969, 12, 28) + timedelta(days=7 * ordinal + _WEEK_ENDS.index(anchor or "SUN"))
        return f"{end - timedelta(days=6)}/{end}"
    if unit == "D":
        return str(_EPOCH.date() + timedelta(days=ordinal))
    if seconds := _SECONDS.get(unit.lower()):
        return (_EPOCH + timedelta(seconds=seconds * ordinal)).isoformat(" ", "minutes" if seconds > 1 else "seconds")
    return str(ordinal)


def _intervals(bounds: pl.Series, closed: str) -> pl.Series:
    opening, closing = "[" if closed in ("left", "both") else "(", "]" if closed in ("right", "both") else ")"
    left, right = (bounds.struct.field(side).cast(pl.String) for side in ("left", "right"))
    return (opening + left + ", " + right + closing).alias(bounds.name)
