"""Parquet and Arrow, which polars reads a range of rows at a time."""

import json
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.config.schema import ReadOptions
from evalreport.data.tables.file import File
from evalreport.data.tables.formats.row_groups import row_groups
from evalreport.data.tables.names import INDEX, is_index
from evalreport.data.tables.reader import Bulk, FileFormat, Seekable, by_position

_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


class Columnar(Seekable, FileFormat):
    def _open(self) -> list[str]:
        self.portable = self.file.portable
        with self._reading():
            return self._scan(0, None).collect_schema().names()

    @abstractmethod
    def _scan(self, start: int, length: int | None) -> pl.LazyFrame: ...

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self.file.unchanged():
            try:
                yield
            except _FAILURES as error:
                raise RefusedError(
                    f"{self.name} cannot be read as {type(self).__name__} ({self.file.reason(error)}). "
                    "It may be empty, truncated or of another format. Export it again. If it is sound, but repeats a "
                    "column's name or has a column of a rare type, `pip install pyarrow` lets it be read."
                ) from None

    @cached_property
    def _count(self) -> int:
        with self._reading():
            return int(self._scan(0, None).select(pl.len()).collect().item())

    def estimated_rows(self) -> int:
        return self._count

    def rows(self, positions: Sequence[int], start: int, length: int | None) -> pl.DataFrame:
        with self._reading():
            return self._scan(start, length).select(by_position(positions)).collect()


class Parquet(Columnar):
    endings = (".parquet", ".pq", ".parq")
    _index: tuple[str, int, int] | None = None
    """pandas keeps an evenly spaced index in the file's metadata alone, as its name, start and step."""

    def _open(self) -> list[str]:
        names = super()._open()
        with self._reading(), suppress(ValueError):
            match json.loads(pl.read_parquet_metadata(self.file.location).get("pandas", "{}")):
                case {"index_columns": [{"kind": "range", "name": name, "start": int(start), "step": int(step)}]}:
                    is_taken = str(name) in names if name else any(map(is_index, names))
                    self._index = None if is_taken else (str(name or INDEX), start, step)
        return [*names, self._index[0]] if self._index else names

    def _scan(self, start: int, length: int | None) -> pl.LazyFrame:
        return pl.scan_parquet(self.file.location, glob=False, hive_partitioning=False).slice(start, length)

    def rows(self, positions: Sequence[int], start: int, length: int | None) -> pl.DataFrame:
        if not self._index or (at := self.positions[self._index[0].strip()]) not in positions:
            return super().rows(positions, start, length)
        stored = super().rows([other for other in positions if other != at] or [0], start, length)
        return stored.with_columns(((pl.int_range(pl.len()) + start) * self._index[2] + self._index[1]).alias(str(at)))

    def bulk(self, names: Collection[str]) -> Bulk:
        with self._reading(), self.file.open() as stream:
            groups = row_groups(stream, self.file.size, names)
        largest = max(((group.stored, group.rows) for group in groups), default=(0, 0))
        return Bulk(sum(group.unpacked for group in groups) // max(1, self._count), *largest, self.name)


class Arrow(Columnar):
    endings = (".arrow", ".arrows", ".feather", ".ipc")

    def _open(self) -> list[str]:
        with self._reading(), self.file.open() as stream:
            self.streams = stream.read(6) == b"ARROW1"  # Arrow's stream layout has no index of its batches.
        names = super()._open()
        self.portable &= self.streams
        # polars meets a repeated name only when it reads a batch. It then fails on every column, not just a rare one.
        if self.streams and names:
            try:
                self.rows([0], 0, 1)
            except RefusedError:
                self.rows([len(names) - 1], 0, 1)
        return names

    def _scan(self, start: int, length: int | None) -> pl.LazyFrame:
        if self.streams:
            return pl.scan_ipc(self.file.location, glob=False, hive_partitioning=False).slice(start, length)
        with self.file.open() as stream:
            return pl.read_ipc_stream(stream.read()).lazy().slice(start, length)


def through_pyarrow(file: File, read: ReadOptions) -> FileFormat | None:
    """For a file that polars cannot open. None if pyarrow is not installed, or cannot open it either."""
    with suppress(ImportError):
        import pyarrow

        with suppress(pyarrow.ArrowException, OSError):
            return _ThroughPyArrow(file, read)
    return None


class _ThroughPyArrow(Seekable, FileFormat):
    """Reads only the columns that are asked for, each of them whole."""

    streams = False
    unsent = ("_columns",)

    def _open(self) -> list[str]:
        from pyarrow import parquet

        with self.file.unchanged(), self.file.open() as stream:
            self._header: list[str] = (
                parquet.read_schema(stream) if self.file.is_parquet else _ipc(stream).schema
            ).names
        self._count, self._columns = len(self._stored(0)), dict[int, pl.Series]()
        return self._header

    def estimated_rows(self) -> int:
        return self._count

    def rows(self, positions: Sequence[int], start: int, length: int | None) -> pl.DataFrame:
        for position in set(positions) - set(self._columns):
            self._columns[position] = self._converted(position)
        return pl.DataFrame([self._columns[position].slice(start, length) for position in positions])

    def _stored(self, position: int) -> Any:
        from pyarrow import parquet

        with self.file.unchanged(), self.file.open() as stream:
            if not self.file.is_parquet:
                return _ipc(stream, [position]).read_all().column(0)
            # Columns are chosen by name, which may also bring others along.
            table = parquet.ParquetFile(stream).read([name := self._header[position]])
            return table.column(table.column_names.index(name))

    def _converted(self, position: int) -> pl.Series:
        import pyarrow
        from pyarrow import types

        try:
            column = self._stored(position)
            if types.is_union(kind := column.type):
                column = pyarrow.array([cell if cell is None else str(cell) for cell in column.to_pylist()], "string")
            elif types.is_run_end_encoded(kind) or types.is_list_view(kind) or types.is_large_list_view(kind):
                column = pyarrow.array(column.to_pylist())
            return pl.Series(str(position), column)
        except (pyarrow.ArrowException, *_FAILURES) as error:
            raise RefusedError(
                f"{self.name}: column '{self._header[position]}' cannot be read ({self.file.reason(error)}). "
                "Export it as numbers, text or lists."
            ) from None


def _ipc(stream: Any, positions: list[int] | None = None) -> Any:
    from pyarrow import ipc

    is_indexed = stream.read(6) == b"ARROW1"
    stream.seek(0)
    return (ipc.open_file if is_indexed else ipc.open_stream)(
        stream, options=ipc.IpcReadOptions(included_fields=positions)
    )
