"""Parquet and Arrow files that polars cannot open, because of a repeated name or the type of one column."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.data.tables.reader import Reader, Request, Seekable


class ThroughPyArrow(Seekable):
    """Reads only the columns that are asked for, each of them whole."""

    streams = False

    @staticmethod
    def attempt(request: Request, is_parquet: bool) -> Reader | None:
        """None if pyarrow is not installed, or cannot open the file either."""
        with suppress(ImportError):
            import pyarrow

            with suppress(pyarrow.ArrowException, OSError):
                return ThroughPyArrow(request, is_parquet)
        return None

    def __init__(self, request: Request, is_parquet: bool) -> None:
        from pyarrow import parquet

        self.file, self._is_parquet = request.file, is_parquet
        self._columns: dict[int, pl.Series] = {}
        with self.file.unchanged(), self.file.open() as stream:
            self._names = (parquet.read_schema(stream) if is_parquet else _batches(stream).schema).names
        super().__init__(request.name, self._names)
        self._count = len(self._stored(0))

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_columns": {}, "at_hand": False}

    def estimated_rows(self) -> int:
        return self._count

    def rows(self, positions: Sequence[int], start: int, length: int | None) -> pl.DataFrame:
        for position in set(positions) - set(self._columns):
            self._columns[position] = self._converted(position)
        return pl.DataFrame([self._columns[position].slice(start, length) for position in positions])

    def _stored(self, position: int) -> Any:
        from pyarrow import parquet

        with self.file.unchanged(), self.file.open() as stream:
            if not self._is_parquet:
                return _batches(stream, [position]).read_all().column(0)
            # Columns are chosen by name, which may also bring others along.
            table = parquet.ParquetFile(stream).read([name := self._names[position]])
            return table.column(table.column_names.index(name))

    def _converted(self, position: int) -> pl.Series:
        import pyarrow
        from pyarrow import compute, types

        try:
            column = self._stored(position)
            if types.is_run_end_encoded(column.type):
                column = compute.run_end_decode(column)
            elif types.is_list_view(column.type) or types.is_large_list_view(column.type):
                column = pyarrow.array(column.to_pylist(), pyarrow.large_list(column.type.value_type))
            elif types.is_union(column.type):
                column = pyarrow.array([cell if cell is None else str(cell) for cell in column.to_pylist()], "string")
            return pl.Series(str(position), column)
        except (pyarrow.ArrowException, pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise RefusedError(
                f"{self.name}: column '{self._names[position]}' cannot be read ({self.file.reason(error)}). "
                "Export it as numbers, text or lists."
            ) from None


def _batches(stream: Any, positions: list[int] | None = None) -> Any:
    from pyarrow import ipc

    is_indexed = stream.read(6) == b"ARROW1"
    stream.seek(0)
    options = ipc.IpcReadOptions(included_fields=positions)
    return (ipc.open_file if is_indexed else ipc.open_stream)(stream, options=options)
