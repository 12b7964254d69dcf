"""Judgments and runs in any form, as blocks of rows with a `query`, an `item` and a `value`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.config.schema import ReadOptions
from evalreport.data.chunks.chunk import Block
from evalreport.data.columns.finding import lacks
from evalreport.data.tables import ROW_NUMBER, Table
from evalreport.data.tables.file import File
from evalreport.data.tables.text_files import estimate_lines
from evalreport.kinds.retrieval.reading import cells, formats

QUERY_NAMES = ("qid", "query_id", "query-id", "q_id")
_ROWS_AT_A_TIME = 1 << 18
_BYTES_AT_A_TIME = 1 << 24
_QUERIES_AT_A_TIME = 100
_MARKS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


@dataclass(frozen=True)
class Origin:
    name: str
    blocks: Callable[[], Iterator[pl.DataFrame]]
    """A value is a grade, or a score of which more is better. A long table's rows also have their `member`.

    A query that has no items has one row, with no `item`. With a value, it is known to have nothing relevant.
    """
    rows: Callable[[], int]
    """Roughly how many there are."""
    is_trec: bool = False


def of_trec(
    files: Sequence[File],
    read: ReadOptions,
    memory: int,
    format_: formats.Format,
    number: str,
    verbatim: bool,
    by: str = "",
) -> Origin:
    """Unless `verbatim`, ids are read as a table's are."""

    def blocks() -> Iterator[pl.DataFrame]:
        for file in files:
            for rows in formats.trec_blocks(file, read, format_, number, memory):
                rows = rows if verbatim else rows.with_columns(map(cells.unfloated, rows.select("query", "item")))
                if format_ == "run":  # trec_eval holds scores in single precision, which decides what is a tie
                    rows = rows.with_columns(-pl.col("value") if number == "rank" else pl.col("value").cast(pl.Float32))
                yield rows.with_columns(member=f"{by}=" + pl.col("tag")) if by else rows

    return Origin(_name(files), blocks, lambda: sum(estimate_lines(file) for file in files), True)


def of_nested(files: Sequence[File], read: ReadOptions, memory: int, are_grades: bool) -> Origin:
    def blocks() -> Iterator[pl.DataFrame]:
        for file in files:
            entries = formats.nested_entries(file, read, memory)
            while some := list(islice(entries, _QUERIES_AT_A_TIME)):
                yield _of_entries(file, some, are_grades)

    return Origin(_name(files), blocks, lambda: sum(file.size for file in files) // 10)


def _of_entries(file: File, entries: list[tuple[str, object]], are_grades: bool) -> pl.DataFrame:
    queries, values = zip(*entries, strict=True)
    for query, value in entries:
        if isinstance(value, dict) and None in value.values():
            raise RefusedError(f"{file.name}: the query '{query}' has an item whose number is null.")
    found = cells.pairs_of(values, lambda row, why: RefusedError(f"{file.name}: the query '{queries[row]}' {why}"))
    return _with_queries(cells.unfloated(pl.Series("query", queries)).to_frame(), found, are_grades)


@dataclass(frozen=True)
class Columns:
    """A table, and which of its columns say what query and what model a row is about."""

    table: Table
    id: Sequence[str]
    """Empty when each row is a query."""
    by: Sequence[str] = ()
    drops: bool = False
    """Whether a row with an empty cell is left out, and not refused."""
    dropped: set[int] = field(default_factory=set, compare=False)
    """The places of such rows, since a table may be read more than once."""

    def chunks(self, *columns: str | None) -> Iterator[tuple[pl.DataFrame, list[pl.Series], int]]:
        """Some rows' `query` and `member`, these columns of theirs, and the first one's place in the table."""
        names, start = list(dict.fromkeys(filter(None, [*(self.id or [ROW_NUMBER]), *self.by, *columns]))), 0
        for read in self.table.chunks(names, _ROWS_AT_A_TIME, _BYTES_AT_A_TIME):
            found = dict(zip(names, read().get_columns(), strict=True))
            parts = [self._ids(found[name], start) for name in self.id or [ROW_NUMBER]]
            about = pl.select(query=pl.concat_str(parts, separator=", ") if len(parts) > 1 else parts[0])
            if self.by:
                settings = [f"{name}=" + self._ids(found[name], start) for name in self.by]
                about = about.with_columns(member=pl.concat_str(settings, separator=", "))
            yield about, [found[name] for name in columns if name], start
            start += len(about)

    def long(self, item: str | None, value: str | None, is_rank: bool = False, may_lack: bool = False) -> Origin:
        """Each row has one item. Without a column for it, each row is an item of its own."""

        def blocks() -> Iterator[pl.DataFrame]:
            for about, (items, *values), start in self.chunks(item or ROW_NUMBER, value):
                numbers = self._numbers(values[0], start, may_lack) if values else pl.lit(1.0)
                rows = about.with_columns(item=self._ids(items, start), value=-numbers if is_rank else numbers)
                is_whole = pl.col("item").is_not_null() & pl.col("value").is_not_null()
                rows = rows.with_columns(pl.when(is_whole).then(name) for name in ("item", "value"))
                yield rows.drop_nulls(about.columns)

        return Origin(self.table.name, blocks, self.table.estimated_rows)

    def lists(self, column: str, separator: str | None, are_grades: bool, repeated: str | None) -> Origin:
        """Each row has all of a query's items. With the advice `repeated`, a query in two rows is refused."""

        def blocks() -> Iterator[pl.DataFrame]:
            seen = []
            for about, (lists,), start in self.chunks(column):
                found = cells.pairs(lists, separator, self._refuser(column, start))
                seen.append(about)
                yield _with_queries(about, found, are_grades).drop_nulls(about.columns)
            every = pl.concat(seen)
            again = every.select(~pl.struct(pl.all()).is_first_distinct() & pl.col("query").is_not_null()).to_series()
            if repeated and again.any():
                row = again.arg_true()[0]
                raise RefusedError(
                    f"{self.table.locate(row)}: the query '{every['query'][row]}' comes again. {repeated}"
                )

        return Origin(self.table.name, blocks, lambda: 100 * self.table.estimated_rows())

    def _refuser(self, column: str, start: int) -> cells.Refuse:
        return lambda row, why: RefusedError(f"{self.table.locate(start + row)}: the value of '{column}' {why}")

    def _ids(self, column: pl.Series, start: int) -> pl.Series:
        ids = Block(self.table, column.to_frame(), start).keys(column.name)
        return self._filled(ids.cast(pl.String), column.name, start)

    def _numbers(self, column: pl.Series, start: int, may_lack: bool) -> pl.Series:
        if column.dtype == pl.String and column.drop_nulls().head(1).str.to_lowercase().is_in(list(_MARKS)).any():
            column = column.str.to_lowercase().replace(_MARKS)
        numbers = self.table.numbers(column, start).fill_nan(None)
        return numbers if may_lack else self._filled(numbers, column.name, start)

    def _filled(self, column: pl.Series, name: str, start: int) -> pl.Series:
        if self.drops:
            self.dropped.update(column.is_null().arg_true() + start)
        elif column.has_nulls():
            reason = "is missing. Fill it in, or set `missing: drop` on the dataset to leave such rows out."
            raise self._refuser(name, start)(column.is_null().arg_true()[0], reason)
        return column


def find(table: Table, where: str, called: str | None, usual: Sequence[str] = (), advice: str = "") -> str:
    """The column that the config names, or else the first with a usual name."""
    if found := next(filter(None, map(table.find, filter(None, [called, *usual]))), None):
        return found
    raise RefusedError(f"{where}: {lacks(table, called or usual[0])} {advice}".strip())


def _with_queries(about: pl.DataFrame, found: pl.DataFrame, are_grades: bool) -> pl.DataFrame:
    valued = cells.graded(found) if are_grades else cells.scored(found)
    return about.with_row_index("row").join(valued, "row", "left", maintain_order="left_right").drop("row")


def _name(files: Sequence[File]) -> str:
    return files[0].name if len(files) == 1 else f"{files[0].name} with the {len(files) - 1:,} files after it"
