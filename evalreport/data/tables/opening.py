"""Opens the table that a config describes."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from evalreport.common.errors import RefusedError, no_effect
from evalreport.config.schema import Config, ReadOptions
from evalreport.config.secrets import hide_passwords
from evalreport.data.tables.file import DeltaFolder
from evalreport.data.tables.formats import format_of_file
from evalreport.data.tables.formats.columnar import Arrow, Parquet
from evalreport.data.tables.formats.delta import Delta
from evalreport.data.tables.formats.lines import Lines
from evalreport.data.tables.formats.through_pyarrow import ThroughPyArrow
from evalreport.data.tables.reader import Request
from evalreport.data.tables.shard import Shard
from evalreport.data.tables.sources.files import find_files
from evalreport.data.tables.sources.frames import Frame
from evalreport.data.tables.table import Table

_OPENED_AT_ONCE = 8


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
    warnings: list[str] = []
    if database and query:
        from evalreport.data.tables.sources.databases import open_query

        reader = open_query(config, keys, database, query)
        name, shards = reader.name, [Shard(reader)]
    else:
        files, warnings = find_files(config, config.where(*keys, "path"), path)
        requests = [
            Request(file, read, (*wanted, *(name.partition(".")[0] for name in wanted if "." in name)))
            for file in files
        ]
        # Most of the time that a remote file takes to open is spent waiting.
        with ThreadPoolExecutor(_OPENED_AT_ONCE if "://" in files[0].location else 1) as threads:
            name, shards = ", ".join(map(hide_passwords, path)), list(threads.map(_open_file, requests))
    for shard in shards:
        for column in wanted if shard.reader.repeated else ():
            shard.find(column)
    taken = {"decimal", "dates", "null_values", *(option for shard in shards for option in shard.reader.options)}
    if "split" not in keys:  # A training file borrows the options of the dataset, whose format may differ.
        for option in read.model_dump(exclude_defaults=True, exclude=taken):
            raise no_effect(config.where(*keys, "read", option), f"read.{option}", f"{name} has a format without it")
    return Table(name, shards, read, warnings).where(filter, config.where(*keys[:2], "filter"))


def _open_file(request: Request) -> Shard:
    file = request.file
    if request.read.lines:
        return Shard(Lines(request), file.partitions)
    format_ = Delta if isinstance(file, DeltaFolder) else format_of_file(file)
    try:
        return Shard(format_(request), file.partitions)
    except RefusedError:
        if format_ in (Parquet, Arrow) and (reader := ThroughPyArrow.attempt(request, format_ is Parquet)):
            return Shard(reader, file.partitions)
        raise


def frame_table(frame: Any, name: str, filter: str | None = None, read: ReadOptions | None = None) -> Table:
    """A polars or pandas frame as a table."""
    return Table(name, [Shard(Frame(frame, name))], read or ReadOptions()).where(filter, name)
