"""Opens the table that a config describes."""

from collections.abc import Sequence
from typing import Any

from evalreport.config.schema import Config, ReadOptions
from evalreport.data.tables.formats import format_of
from evalreport.data.tables.formats.delimited import Delimited
from evalreport.data.tables.reader import Request
from evalreport.data.tables.shard import Shard
from evalreport.data.tables.sources.files import find_files
from evalreport.data.tables.sources.frames import Frame
from evalreport.data.tables.table import Table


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

        reader = open_query(config, keys, database, query)
        name, shards = reader.name, [Shard(reader)]
    else:
        name, shards = ", ".join(path), []
        for file in find_files(config, config.where(*keys, "path"), path):
            format_ = format_of(file.path) or Delimited
            shards.append(Shard(format_(Request(file.path, file.name, read, tuple(wanted))), file.partitions))
    for shard in shards:
        for column in wanted if shard.reader.repeated else ():
            shard.find(column)
    return Table(name, shards, read).where(filter, config.where(*keys[:2], "filter"))


def frame_table(frame: Any, name: str, filter: str | None = None, read: ReadOptions | None = None) -> Table:
    """A polars or pandas frame as a table."""
    return Table(name, [Shard(Frame(frame, name))], read or ReadOptions()).where(filter, name)
