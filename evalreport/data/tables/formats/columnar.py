"""Parquet and Arrow, which polars reads a range of rows at a time."""

import json
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.data.tables.reader import Bulk, FileFormat, Reader, Request, Seekable, by_position
from evalreport.data.tables.row_groups import row_groups


class Columnar(Seekable):
    def __init__(self, request: Request) -> None:
        self.file, self.name, self.portable = request.file, request.name, request.file.portable
        with self._reading():
            header = self.scan().collect_schema().names()
        Reader.__init__(self, request.name, header)

    @abstractmethod
    def scan(self) -> pl.LazyFrame: ...

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self.file.unchanged():
            try:
                yield
            except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
                raise RefusedError(
                    f"{self.name} cannot be read as {type(self).__name__} ({self.file.reason(error)}). "
                    "It may be empty, truncated or of another format. Export it again. If it is sound, but repeats a "
                    "column's name or has a column of a rare type, `pip install pyarrow` lets it be read."
                ) from None

    @cached_property
    def _count(self) -> int:
        with self._reading():
            return int(self.scan().select(pl.len()).collect().item())

    def estimated_rows(self) -> int:
        return self._count

    def rows(self, positions: Sequence[int], start: int, length: int | None) -> pl.DataFrame:
        with self._reading():
            return self.scan().slice(start, length).select(by_position(positions)).collect()


class Parquet(Columnar, FileFormat):
    endings = (".parquet", ".pq", ".parq")

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        with self._reading():
            index = _range_index(pl.read_parquet_metadata(self.file.location).get("pandas"))
        self._index = index
        if index and (name := str(index["name"] or "index")) not in self.positions:
            self.positions[name] = _INDEX
            self.columns += [name] if index["name"] else []

    def scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.file.location, glob=False, hive_partitioning=False)

    def bulk(self, names: Collection[str], negligible: int) -> Bulk:
        if self.file.size <= negligible:
            return Bulk()
        with self._reading(), self.file.open() as stream:
            groups = row_groups(stream, self.file.size)
        unpacked = sum(group.unpacked[name] for group in groups for name in names)
        largest = max(((sum(group.stored[name] for name in names), group.rows) for group in groups), default=(0, 0))
        return Bulk(unpacked // max(1, sum(group.rows for group in groups)), *largest, self.name)

    def rows(self, positions: Sequence[int], start: int, length: int | None) -> pl.DataFrame:
        if _INDEX not in positions or not (index := self._index):
            return super().rows(positions, start, length)
        stored = super().rows([at for at in positions if at != _INDEX] or [0], start, length)
        counted = (pl.int_range(pl.len()) + start) * index["step"] + index["start"]
        return stored.with_columns(counted.alias(str(_INDEX))).select(map(str, positions))


_INDEX = 1 << 31
"""The position of a column that the file does not store."""


def _range_index(pandas_metadata: str | None) -> Any:
    """pandas keeps an evenly spaced index in the file's metadata alone, as its start and step."""
    try:
        described = json.loads(pandas_metadata or "{}")
    except ValueError:
        return None
    match described:
        case {"index_columns": [{"kind": "range", "name": _, "start": int(), "step": int()} as index]}:
            return index
    return None


class Arrow(Columnar, FileFormat):
    endings = (".arrow", ".arrows", ".feather", ".ipc")

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        # polars meets a repeated name only when it reads a batch. It then fails on every column, not just a rare one.
        if self._is_indexed:
            try:
                self.rows([0], 0, 1)
            except RefusedError:
                self.rows([max(self.positions.values())], 0, 1)

    @cached_property
    def _is_indexed(self) -> bool:
        """Arrow's stream layout has no index of its batches."""
        with self.file.open() as stream:
            return stream.read(6) == b"ARROW1"

    def scan(self) -> pl.LazyFrame:
        if self._is_indexed:
            return pl.scan_ipc(self.file.location, glob=False, hive_partitioning=False)
        self.streams = self.portable = False
        with self.file.open() as stream:
            return pl.read_ipc_stream(stream.read()).lazy()
