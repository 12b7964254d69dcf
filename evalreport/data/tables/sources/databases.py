"""SQLite and PostgreSQL queries."""

import io
import re
import sqlite3
import tempfile
import weakref
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import polars as pl

from evalreport.config.schema import Config
from evalreport.config.secrets import hide, hide_passwords
from evalreport.data.tables.reader import Reader, by_position, column_of, placed
from evalreport.errors import RefusedError

_BATCH_CELLS = 500_000
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}


def open_query(config: Config, keys: tuple[str | int, ...], database: str, query: str) -> Reader:
    name, address = hide_passwords(database), config.expand(database)
    scheme, _, rest = address.partition("://")
    place = config.where(*keys, "query")
    if scheme.lower() == "sqlite" and rest.startswith("/"):
        if not (path := config.resolve(rest[1:])).is_file():
            raise RefusedError(
                f"{config.where(*keys, 'database')}: there is no file at {name}. Three slashes come before a "
                "path from the config's folder, and four before an absolute one."
            )
        return Sqlite(name, place, query, path)
    if re.fullmatch(r"postgres(ql)?(\+\w+)?", scheme.lower()):
        return Postgres(name, place, query, f"postgresql://{rest}")
    raise RefusedError(
        f"{config.where(*keys, 'database')}: {name} should look like sqlite:///file.db or postgresql://user@host/name."
    )


class Query(Reader):
    """Runs once, into a temporary file: a second run might give other rows, or another order."""

    def __init__(self, name: str, place: str, query: str) -> None:
        self.name, self.place, self.query = name, place, query.strip().rstrip(";")
        super().__init__(name, self.header())

    @abstractmethod
    def header(self) -> list[str]: ...

    @abstractmethod
    def fetch(self) -> Iterator[pl.DataFrame]: ...

    def __getstate__(self) -> dict[str, Any]:
        """Workers are sent their chunks, so they need neither the rows nor the password."""
        return {"name": self.name, "positions": self.positions, "at_hand": False}

    def failure(self, reason: str) -> RefusedError:
        return RefusedError(f"{self.place}: the query on {self.name} failed: {' '.join(reason.split())}")

    @cached_property
    def _spool(self) -> tuple[IO[bytes], list[tuple[int, int]], int]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        spans, rows = [], 0
        for batch in self.fetch():
            spans.append((file.tell(), file.write(batch.write_ipc(None, compression="lz4").getvalue())))
            rows += batch.height
        return file, spans, rows

    def estimated_rows(self) -> int:
        return self._spool[2]

    def blocks(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        file, spans, _ = self._spool
        row = 1
        for start, size in spans:
            file.seek(start)
            batch = pl.scan_ipc(io.BytesIO(file.read(size))).select(by_position(positions)).collect()
            yield placed(batch, row)
            row += batch.height


class Sqlite(Query):
    def __init__(self, name: str, place: str, query: str, path: Path) -> None:
        self.path = path
        super().__init__(name, place, query)

    @contextmanager
    def _cursor(self) -> Iterator[sqlite3.Cursor]:
        try:
            with closing(sqlite3.connect(f"{self.path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
                # Read-only mode alone would still let ATTACH and VACUUM INTO create files.
                connection.set_authorizer(
                    lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
                )
                yield connection.execute(self.query)
        except sqlite3.Error as error:
            advice = " It must be one SELECT statement." if "authoriz" in str(error) else ""
            raise self.failure(f"{error}.{advice}") from None

    def header(self) -> list[str]:
        with self._cursor() as cursor:
            return [column[0] for column in cursor.description or ()]

    def fetch(self) -> Iterator[pl.DataFrame]:
        with self._cursor() as cursor:
            while rows := cursor.fetchmany(_BATCH_CELLS // len(cursor.description)):
                yield pl.DataFrame([column_of(str(at), cells) for at, cells in enumerate(zip(*rows, strict=True))])


class Postgres(Query):
    def __init__(self, name: str, place: str, query: str, address: str) -> None:
        self.address = address
        super().__init__(name, place, query)

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        try:
            from adbc_driver_postgresql import dbapi
        except ImportError:
            raise RefusedError(f"{self.place}: PostgreSQL needs `pip install 'evalreport[postgres]'`.") from None
        timeout = "" if "connect_timeout" in self.address else "?&"["?" in self.address] + "connect_timeout=20"
        try:
            with dbapi.connect(self.address + timeout) as connection, connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION READ ONLY")
                yield cursor
        except (dbapi.Error, pl.exceptions.PolarsError) as error:
            # The driver quotes parts of the address, which may come from variables or the password.
            parts = re.split(r"[/:@?&=]", self.address)
            unwritten = {text: "***" for part in parts if part not in self.name for text in (part, unquote(part))}
            raise self.failure(hide(str(error), unwritten)) from None

    def _run(self, cursor: Any, limit: str = "") -> pl.LazyFrame:
        # As a subquery, it can only be one SELECT.
        cursor.execute(f"SELECT * FROM (\n{self.query}\n) AS query {limit}")
        return pl.scan_arrow_c_stream(cursor.fetch_arrow())

    def header(self) -> list[str]:
        with self._cursor() as cursor:
            return self._run(cursor, limit="LIMIT 0").collect().columns

    def fetch(self) -> Iterator[pl.DataFrame]:
        with self._cursor() as cursor:
            for batch in self._run(cursor).collect_batches():
                yield pl.DataFrame([_plain(column.alias(str(at))) for at, column in enumerate(batch)])


def _plain(column: pl.Series) -> pl.Series:
    """The driver wraps NUMERIC, UUID and others in Arrow extension types."""
    if isinstance(column.dtype, pl.BaseExtension):
        column = column.ext.storage()
    if column.dtype == pl.Binary:
        return column.bin.encode("hex").str.replace(r"^(.{8})(.{4})(.{4})(.{4})(.{12})$", "$1-$2-$3-$4-$5")
    return column
