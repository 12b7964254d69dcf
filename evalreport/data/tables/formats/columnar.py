"""Parquet and Arrow, which polars reads a range of rows at a time.

polars does not tell the sizes of Parquet's row groups, so those are taken from the file's footer.
"""

import io
import json
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import IO, Any, NamedTuple

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.config.schema import ReadOptions
from evalreport.data.tables.file import File
from evalreport.data.tables.reader import INDEX, Bulk, FileFormat, Seekable, by_position, is_index

_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
# The numbers of the fields in parquet.thrift.
_ROW_GROUPS, _COLUMNS, _ROWS, _METADATA, _PATH, _UNPACKED, _STORED = 4, 1, 3, 3, 3, 6, 7
_FIRST_PAGE, _DICTIONARY_PAGE, _PAGE_SIZE = 9, 11, 2
_SMALL_COLUMN = 8 << 20
# The types of Thrift's compact protocol.
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)


class Columnar(Seekable, FileFormat):
    def _open(self) -> list[str]:
        self.portable = self.file.portable
        with self._reading():
            return list(self._scan(0, None).collect_schema())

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
            schema = parquet.read_schema(stream) if self.file.is_parquet else _ipc(stream).schema
        self._header = list(map(str, schema.names))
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
    options = ipc.IpcReadOptions(included_fields=positions)
    return (ipc.open_file if is_indexed else ipc.open_stream)(stream, options=options)


class RowGroup(NamedTuple):
    rows: int
    stored: int
    """The bytes in the file, with the room to unpack a large first page, such as a dictionary."""
    unpacked: int
    """The bytes without compression."""


def row_groups(file: IO[bytes], size: int, names: Collection[str]) -> list[RowGroup]:
    """What these columns take. Nothing if the footer is damaged or encrypted, which reading the rows will report."""

    def sizes(group: Any) -> RowGroup:
        stored = unpacked = 0
        for column in (one[_METADATA] for one in group[_COLUMNS] if one[_METADATA][_PATH][0].decode().strip() in names):
            stored, unpacked = stored + column[_STORED], unpacked + column[_UNPACKED]
            if column[_UNPACKED] > _SMALL_COLUMN:
                file.seek(column.get(_DICTIONARY_PAGE) or column[_FIRST_PAGE])
                stored += 2 * _value(file, _STRUCT)[_PAGE_SIZE]
        return RowGroup(group[_ROWS], stored, unpacked)

    try:
        file.seek(size - 8)
        file.seek(size - 8 - (length := int.from_bytes(file.read(4), "little")))
        footer = io.BytesIO(file.read(length))
        for field, kind in _fields(footer):
            if field == _ROW_GROUPS:  # one at a time, since there may be millions of columns in all
                return [sizes(_value(footer, _STRUCT)) for _ in range(_list_header(footer)[0])]
            _value(footer, kind)
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError):
        pass
    return []


def _fields(content: IO[bytes]) -> Any:
    """The number and type of each field of a Thrift struct. The caller reads its value."""
    field = 0
    while header := content.read(1)[0]:
        field = field + (header >> 4) if header >> 4 else _value(content, _I16)
        yield field, header & 15


def _list_header(content: IO[bytes]) -> tuple[int, int]:
    length, kind = divmod(content.read(1)[0], 16)
    return _unsigned(content) if length == 15 else length, max(kind, _BYTE)


def _value(content: IO[bytes], kind: int) -> Any:
    if _I16 <= kind <= _I64:
        return (zigzag := _unsigned(content)) >> 1 ^ -(zigzag & 1)
    if kind == _STRUCT:
        return {field: _value(content, of_field) for field, of_field in _fields(content)}
    if kind in (_LIST, _SET):
        length, of_items = _list_header(content)
        return [_value(content, of_items) for _ in range(length)]
    if kind in (_BYTE, _DOUBLE):  # these and the booleans are only passed over
        return content.read(1 if kind == _BYTE else 8)[0]
    return content.read(_unsigned(content)) if kind == _BINARY else None


def _unsigned(content: IO[bytes]) -> int:
    number = shift = 0
    while (byte := content.read(1)[0]) >= 128:
        number, shift = number | (byte - 128) << shift, shift + 7
    return number | byte << shift
