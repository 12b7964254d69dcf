"""Opens the table that a config describes, or a polars or pandas frame that a caller hands over."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from evalreport.common.errors import RefusedError, no_effect
from evalreport.common.threads import few_at_a_time
from evalreport.config.schema import Config, ReadOptions
from evalreport.config.secrets import hide_passwords
from evalreport.data.tables.file import File
from evalreport.data.tables.formats import format_of_file
from evalreport.data.tables.formats.columnar import Arrow, Parquet, through_pyarrow
from evalreport.data.tables.formats.delta import Delta
from evalreport.data.tables.formats.lines import Lines
from evalreport.data.tables.reader import INDEX, Reader, Seekable, column_of
from evalreport.data.tables.sources.files import find_files
from evalreport.data.tables.table import Table

_OPENED_AT_ONCE = 8  # most of the time that a remote file takes to open is spent waiting


class Frame(Seekable):
    unsent = ("frame", "_rows")

    def __init__(self, frame: Any, name: str) -> None:
        if isinstance(frame, pl.DataFrame | pl.LazyFrame):
            header = frame.collect_schema().names()
        elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
            named = [level for level in frame.index.names if level is not None and level not in frame.columns]
            frame = frame.reset_index(named) if named else frame
            if not named and frame.index.nlevels == 1 and INDEX not in frame.columns:
                frame = frame.reset_index(names=INDEX)
            header = [str(column) for column in frame.columns]
        else:
            raise RefusedError(f"{name} should be a polars or pandas DataFrame, not {type(frame).__name__}.")
        super().__init__(name, header)
        self.frame = frame

    @cached_property
    def _rows(self) -> Any:
        # A lazy query may give its rows in another order each time, so it runs once.
        return self.frame.collect() if isinstance(self.frame, pl.LazyFrame) else self.frame

    def estimated_rows(self) -> int:
        return len(self._rows)

    def rows(self, positions: Sequence[int], start: int, length: int | None) -> pl.DataFrame:
        if isinstance(self._rows, pl.DataFrame):
            part = self._rows.slice(start, length)
            return pl.DataFrame([part.to_series(at).alias(str(at)) for at in positions])
        part = self._rows.iloc[start : None if length is None else start + length]
        return pl.DataFrame([_from_pandas(part.iloc[:, at], str(at)) for at in positions])


def _from_pandas(column: Any, name: str) -> pl.Series:
    """polars' own conversion needs pyarrow for anything but plain numbers."""
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_localize(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "M":
        return pl.Series(name, column.to_numpy().astype("datetime64[us]"))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy(), nan_to_null=True)
    if column.dtype == object:  # Factorising would take 1 and True for one value.
        values = column.where(column.notna(), None).tolist()
        return column_of(name, (value.item() if isinstance(value, np.generic) else value for value in values))
    codes, values = column.factorize()
    return column_of(name, [*values.tolist(), None]).gather(np.where(codes < 0, len(values), codes))


def open_table(
    config: Config,
    keys: tuple[str | int, ...],
    *,
    path: Sequence[str] = (),
    database: str | None = None,
    query: str | None = None,
    read: ReadOptions,
    wanted: Sequence[str],
    filter: str | None = None,
) -> Table:
    """The table that the config describes at `keys`.

    `wanted` has the column names that the config mentions. They help to find the header, and may be absent.
    """
    if database and query:
        from evalreport.data.tables.sources.databases import open_query

        readers = [open_query(config, keys, database, query)]
        table = Table(readers[0].name, readers, read)
    else:
        files, warnings = find_files(config, config.where(*keys, "path"), path)
        opened = partial(_open_file, read, [*wanted, *(name.partition(".")[0] for name in wanted if "." in name)])
        readers = list(few_at_a_time(opened, files, _OPENED_AT_ONCE if "://" in files[0].location else 1))
        table = Table(", ".join(map(hide_passwords, path)), readers, read, warnings)
    for reader in readers:
        for column in wanted if reader.repeated else ():
            reader.find(column)
    taken = {"decimal", "dates", "null_values", *(option for reader in readers for option in reader.options)}
    if "split" not in keys:  # A training file borrows the options of the dataset, whose format may differ.
        for key in read.model_dump(exclude_defaults=True, exclude=taken):
            raise no_effect(config.where(*keys, "read", key), f"read.{key}", f"{table.name} has a format without it")
    return table.where(filter, config.where(*keys[:2], "filter"))


def _open_file(read: ReadOptions, wanted: Sequence[str], file: File) -> Reader:
    format_ = Lines if read.lines else Delta if file.is_delta else format_of_file(file)
    try:
        return format_(file, read, wanted)
    except RefusedError:
        if format_ in (Parquet, Arrow) and (reader := through_pyarrow(file, read)):
            return reader
        raise


def frame_table(frame: Any, name: str, filter: str | None = None, read: ReadOptions | None = None) -> Table:
    """A polars or pandas frame as a table."""
    return Table(name, [Frame(frame, name)], read or ReadOptions()).where(filter, name)
