"""SQLite and PostgreSQL queries."""

import os
import re
import sqlite3
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cached_property, partial
from pathlib import PurePath
from typing import Any
from urllib.parse import quote, unquote

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.config.schema import Config
from evalreport.config.secrets import hide, hide_passwords
from evalreport.data.tables.reader import Reader, by_position, column_of, placed
from evalreport.data.tables.scratch import Scratch, Shelf

_BATCH_CELLS = 500_000
_POSTGRES_AS_IS = ("boolean", "smallint", "integer", "bigint", "real", "double precision", "text", "character varying")
_POSTGRES_FORMS = {
    **dict.fromkeys([*_POSTGRES_AS_IS, *(f"{name}[]" for name in _POSTGRES_AS_IS)], "{0}"),
    **dict.fromkeys(
        ["date", "timestamp without time zone", "timestamp with time zone"], "CASE WHEN isfinite({0}) THEN {0} END"
    ),
    "interval": "extract(epoch FROM {0})::float8",
    "bytea": "encode({0}, 'hex')",
}
"""How to select each type so that the driver and polars can take it. Any other is selected as text."""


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
        return Sqlite(name, place, query, f"{file_uri(path.absolute())}?mode=ro")
    if re.fullmatch(r"postgres(ql)?(\+\w+)?", scheme.lower()):
        return Postgres(name, place, query, f"postgresql://{rest}")
    raise RefusedError(
        f"{config.where(*keys, 'database')}: {name} should look like sqlite:///file.db or postgresql://user@host/name."
    )


class Query(Reader):
    """Runs once, into a temporary file: a second run might give other rows, or another order."""

    unsent = ("address", "_fetched")

    def __init__(self, name: str, place: str, query: str, address: str) -> None:
        self.name, self.place, self.query, self.address = name, place, query.strip().rstrip(";"), address
        super().__init__(name, self.header())

    @abstractmethod
    def header(self) -> list[str]: ...

    @abstractmethod
    def fetch(self) -> Iterator[pl.DataFrame]: ...

    def failure(self, reason: str) -> RefusedError:
        return RefusedError(f"{self.place}: the query on {self.name} failed: {' '.join(reason.split())}")

    @cached_property
    def _fetched(self) -> list[tuple[Shelf, int]]:
        scratch = Scratch()
        return [(scratch.put([batch], "lz4"), batch.height) for batch in self.fetch()]

    def estimated_rows(self) -> int:
        return sum(rows for _, rows in self._fetched)

    def blocks(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        yield from placed(shelf[0]().select(by_position(positions)) for shelf, _ in self._fetched)


def file_uri(path: PurePath) -> str:
    """Unlike Path.as_uri, this keeps the server of a UNC path out of the host's place, where SQLite refuses it."""
    text = quote(os.fsencode(path.as_posix()), safe="/:")
    return f"file://{text}" if text.startswith("/") else f"file:///{text}"


class _OnlySelect:
    """Read-only mode alone would still let ATTACH and VACUUM INTO create files.

    Within a SELECT, json_each and full-text tables prepare statements of their own, which must pass.
    """

    selecting = False

    def __call__(self, action: int, *_: object) -> int:
        self.selecting |= action == sqlite3.SQLITE_SELECT
        return sqlite3.SQLITE_OK if self.selecting and action != sqlite3.SQLITE_ATTACH else sqlite3.SQLITE_DENY


class Sqlite(Query):
    @contextmanager
    def _cursor(self) -> Iterator[sqlite3.Cursor]:
        try:
            with closing(sqlite3.connect(self.address, uri=True)) as connection:
                # By default, one text that is not UTF-8 fails the query, whatever column it is in.
                connection.text_factory = partial(str, encoding="utf-8", errors="backslashreplace")
                connection.execute("PRAGMA query_only = ON")
                connection.set_authorizer(_OnlySelect())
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

    def _run(self, cursor: Any, selected: str, joined: str) -> pl.LazyFrame:
        # As a subquery, it can only be one SELECT.
        cursor.execute(f"SELECT {selected} FROM " + joined.format(f"(\n{self.query}\n)"))
        return pl.scan_arrow_c_stream(cursor.fetch_arrow())

    def header(self) -> list[str]:
        """One row of nulls tells the names and types, which the driver cannot for repeated names and rare types."""
        nulls = "(SELECT) AS one LEFT JOIN (SELECT * FROM {0} AS query LIMIT 0) AS query"
        with self._cursor() as cursor:
            row = f"(SELECT query.* FROM {nulls} ON true) AS nulls"
            names = self._run(cursor, "json_object_keys(row_to_json(nulls.*))", row).collect().to_series().to_list()
            self._aliases = [f"c{at}" for at in range(len(names))]
            types = ", ".join(f"pg_typeof({alias})::text AS {alias}" for alias in self._aliases)
            self._types = self._run(cursor, types, f"{nulls}({', '.join(self._aliases)}) ON true").collect().row(0)
        return names

    def fetch(self) -> Iterator[pl.DataFrame]:
        selected = (
            _POSTGRES_FORMS.get(name, "to_json({0})::text" if name.endswith("[]") else "{0}::text").format(alias)
            + f' AS "{at}"'
            for at, (alias, name) in enumerate(zip(self._aliases, self._types, strict=True))
        )
        with self._cursor() as cursor:
            rows = self._run(cursor, ", ".join(selected), f"{{0}} AS query({', '.join(self._aliases)})")
            yield from rows.collect_batches()
