"""Parquet and Arrow."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import polars as pl

from evalreport.data.tables.reader import FileFormat, Reader, Request, Seekable, by_position
from evalreport.errors import RefusedError


class Columnar(Seekable):
    portable = True

    def __init__(self, request: Request) -> None:
        self.path, self.name = request.path, request.name
        with self._reading():
            Reader.__init__(self, request.name, self.scan().collect_schema().names())

    @abstractmethod
    def scan(self) -> pl.LazyFrame: ...

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            reason = str(error).partition("\n")[0].replace(str(self.path), self.name)
            raise RefusedError(
                f"{self.name} cannot be read as {type(self).__name__} ({reason}). "
                "It may be empty, truncated or of another format. Export it again."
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

    def scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.path, glob=False, hive_partitioning=False)


class Arrow(Columnar, FileFormat):
    endings = (".arrow", ".arrows", ".feather", ".ipc")

    def scan(self) -> pl.LazyFrame:
        with self.path.open("rb") as file:
            # Arrow's stream layout has no index of its batches.
            self.streams = self.portable = file.read(6) == b"ARROW1"
        if self.streams:
            return pl.scan_ipc(self.path, glob=False, hive_partitioning=False)
        return pl.read_ipc_stream(self.path).lazy()
