"""Files, a query or a frame as one table."""

import json
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from evalreport.common.arrays import Ints
from evalreport.common.errors import RefusedError
from evalreport.config.schema import ReadOptions
from evalreport.data.tables.cells import dates, nested
from evalreport.data.tables.cells.numbers import CellError
from evalreport.data.tables.cells.parsing import Cells, admit_every_type, plain, without_absent
from evalreport.data.tables.reader import PLACE, ROW_NUMBER, Bulk, FileFormat, Names, Padding, Reader, Seekable

if TYPE_CHECKING:
    from evalreport.data.tables.filter import Filter

admit_every_type()

_ROWS_AT_A_TIME = 200_000
_SAMPLED_ROWS = 1000
_SAMPLED_FILES = 20
Chunks = Iterator[Callable[[], pl.DataFrame]]


class NoRowsError(RefusedError):
    """A table has only its header."""


class _Read(NamedTuple):
    """A block as its reader gave it."""

    reader: Reader
    block: pl.DataFrame
    start: int
    """How many rows of the table come before it, without the filter."""


class Table:
    """Rows under one header. Opening a table reads only as much as it takes to find that header."""

    def __init__(self, name: str, readers: Sequence[Reader], read: ReadOptions, warnings: Sequence[str] = ()) -> None:
        self.name, self._readers, self.warnings = name, readers, list(warnings)
        self._filter: Filter | None = None
        self.columns, self._names = tuple(readers[0].columns), Names(readers[0].columns)
        for reader in readers[1:]:
            if new := [column for column in reader.columns if self._names.find(column) is None]:
                self.columns += tuple(new)
                self._names = Names(self.columns)
        self.streams = all(reader.streams for reader in readers)
        self.is_portable = all(reader.portable for reader in readers)
        """Whether a worker can read any range of its rows."""
        self.is_sequential = not all(isinstance(reader, Seekable) for reader in readers)
        """Whether its rows can only be read from the top, as text must be."""
        self.is_untyped = any(reader.is_untyped for reader in readers)
        self.repeated = {name for reader in readers for name in reader.repeated}
        """The names that several columns have. Reading one is refused."""
        marks = {reader.decimal for reader in readers} - {None}
        self.cells = Cells(read, marks.pop() if len(marks) == 1 else None)
        self.decimal = read.decimal or self.cells.decimal_seen
        """The decimal mark, if the config or the first rows tell."""
        self._paths: dict[str, tuple[str, tuple[nested.Step, ...]]] = {}
        self._date_orders: dict[str, str] = {}

    def where(self, condition: str | None, place: str) -> "Table":
        """The rows that meet a SQL condition, or all for None. `place` is where it was written."""
        table = copy(self)
        table._filter = None
        if condition is not None:
            from evalreport.data.tables.filter import Filter

            table._filter = Filter(condition, place, self.find, self.names_near)
        return table

    def find(self, name: str) -> str | None:
        """The column of this name, or the only one that differs just in spaces and case, or else a dotted path."""
        if name in self._paths:
            return name
        found = self._names.find(name)
        if found is None and name.strip() in self._readers[0].positions:  # an unnamed row index
            return name.strip()
        return found or self._find_path(name)

    def outermost(self, name: str) -> str:
        """The column of the header that a result of `find` lies in."""
        return self._paths[name][0] if name in self._paths else name

    def paths(self, column: str) -> list[str]:
        """The dotted path of every key that a column's first rows hold."""
        return list(nested.paths_in(self._first_values(column), column))

    def names_near(self, name: str) -> list[str]:
        """The columns, after the dotted paths that start as this name or pattern does."""
        return [*(path for column, _ in self._divisions(name) for path in self.paths(column)), *self.columns]

    def estimated_rows(self) -> int:
        """Before the filter. Text files are judged by their start; other counts are exact."""
        return sum(reader.estimated_rows() for reader in self._readers)

    def bulk(self, columns: Sequence[str], negligible: int) -> Bulk:
        """The first file speaks for the rows' size. The others are looked at only if they could hold a large group."""
        first, stored = self._readers[0], self._stored(self._found(columns))
        large = [one for one in self._readers[1:] if isinstance(one, FileFormat) and one.file.size > negligible]
        bulks = [reader.bulk({reader.find(name) or "" for name in stored}) for reader in (first, *large)]
        largest, sizes = max(bulks, key=lambda one: one.group_bytes), [one.row_bytes for one in bulks]
        # Repeated values are stored once, so only decoding some rows shows what they take.
        if isinstance(first, Seekable) and largest.group_bytes <= 2 * negligible:
            rows = first.head(first.positions_of(filter(first.find, stored)), _SAMPLED_ROWS // 4)
            sizes.append(int(rows.estimated_size()) // max(rows.height, 1))
        return largest._replace(row_bytes=max(sizes))

    def read(self, columns: Sequence[str], watch: Callable[[pl.DataFrame], None] | None = None) -> pl.DataFrame:
        """These columns of every row. Formats without types give trimmed text, with null for empty cells.

        `watch` is shown each block of a sequential table, whose size was not known beforehand.
        """
        columns, frames = list(dict.fromkeys(columns)), []
        for frame in self._frames(columns, whole=True):
            if watch and self.is_sequential:
                watch(frame)
            frames.append(frame)
        return stacked(frames, columns)

    def chunks(self, columns: Sequence[str], rows: int, size: float = np.inf) -> Chunks:
        """The same rows, at most `rows` at a time, as functions that can be sent to a worker.

        Where a worker does the reading it also filters, so a chunk may turn out empty. Otherwise a chunk ends early
        once it has `size` bytes.
        """
        columns = list(dict.fromkeys(columns))
        if self.is_portable:
            return (partial(self._range, columns, rows, *start) for start in self._starts(rows))
        return self._batches(columns, rows, size)

    def chunk_sizes(self, rows: int) -> list[int] | None:
        """The rows in each of those chunks, unless only reading them can tell."""
        if self._filter or not self.is_portable:
            return None
        return [min(rows, reader.estimated_rows() - start) for reader, start, _ in self._starts(rows)]

    def paddings(self, columns: Sequence[str]) -> dict[str, Padding]:
        """The spaces that were trimmed from these columns, by the rows of `read`. It reads the table again."""
        changes: dict[str, list[pl.DataFrame]] = {name: [] for name in columns if name not in self._paths}
        if not changes or not any(reader.trims for reader in self._readers):
            return {}
        written, passing, kept = self.where(None, ""), self.passing() if self._filter else None, 0
        written._readers = [reader.untrimmed() for reader in self._readers]
        for read in written._blocks(names := list(changes)):
            frame = written._selected(names, read)
            frame = frame if passing is None else frame.filter(passing.slice(read.start, frame.height))
            for found, cells in zip(changes.values(), frame, strict=True):
                found.append(Padding.changes_in(cells, kept))
            kept += frame.height
        return {name: Padding(pl.concat(found)) for name, found in changes.items()}

    def numbers(self, column: pl.Series, first_row: int | Ints = 0) -> pl.Series:
        """Float64, with null for what is missing. The column starts at row `first_row` of `read`, or has those rows."""
        return self.parsed(self.cells.numbers, column.alias("cell"), column.name, first_row).alias(column.name)

    def single(self, column: pl.Series, first_row: int | Ints = 0) -> pl.Series:
        """One number, date or text in each row. A list of one item is that item."""
        return self.parsed(self.cells.single, column.alias("cell"), column.name, first_row)

    def typed(self, column: pl.Series, first_row: int | Ints = 0) -> pl.Series:
        """A text column as numbers or booleans if every value is one. Codes such as 007 are text."""
        return self.parsed(self.cells.typed, column.alias("cell"), column.name, first_row).alias(column.name)

    def parsed(
        self, parse: Callable[[pl.Series], pl.Series], cells: pl.Series, name: str, first_row: int | Ints
    ) -> pl.Series:
        """Turns a `CellError` into a refusal with the file and line. The cells have a name that is no pattern."""
        try:
            return parse(cells)
        except CellError as error:
            row = first_row + error.row if isinstance(first_row, int) else max(int(first_row[error.row]), 0)
            raise RefusedError(f"{self.locate(row)}, column '{name}': {error.about(cells, name)}") from None

    def locate(self, row: int) -> str:
        """The file and line of a row of `read`, counted from 0. It reads the table again."""
        remaining = row
        for read in self._blocks([]) if all(reader.at_hand for reader in self._readers) else ():
            if remaining < len(places := read.block[PLACE].filter(self._passes(read))):
                return read.reader.describe(places[remaining])
            remaining -= len(places)
        return f"{self.name}, row {row + 1}{' of those that pass the filter' * bool(self._filter)}"

    def passing(self) -> pl.Series:
        """For every row before the filter, whether it passes. It reads the table again."""
        return pl.concat(map(self._passes, self._blocks([], whole=True)))

    def skipped(self) -> list[tuple[int, str]]:
        """The empty rows: how many rows precede each before the filter, and its place. It reads the table again."""
        empty = [np.array(reader.empty_places(), int) for reader in self._readers]
        found, earlier = [], 0
        for reader, places in zip(self._readers, empty, strict=True) if any(map(len, empty)) else ():
            kept = np.concatenate([places[:0], *(block[PLACE] for block in reader.blocks(reader.positions_of([])))])
            for place in np.setdiff1d(places, kept):
                found.append((earlier + int(kept.searchsorted(place)), reader.describe(place)))
            earlier += len(kept)
        return found

    def _divisions(self, name: str) -> Iterator[tuple[str, str]]:
        """Each way to read a name as a column, a dot and a path, the longest column first."""
        for at in reversed(range(len(name))):
            if name[at] == "." and (column := self._names.find(name[:at])):
                yield column, name[at + 1 :]

    def _find_path(self, name: str) -> str | None:
        for column, path in self._divisions(name):
            samples = chain([self._first_values(column)], self._later_values(column, path))
            if steps := next(filter(None, (nested.find_steps(values, path) for values in samples)), None):
                self._paths[found := ".".join([column, *map(str, steps)])] = column, steps
                return found
        return None

    def _first_values(self, column: str) -> list[Any]:
        """The nested values in the first rows, of the first file that has any."""
        for reader in (one for one in self._readers[:_SAMPLED_FILES] if one.find(column)):
            if (cells := reader.column(reader.head(reader.positions_of([column]), _SAMPLED_ROWS), column)).count():
                return nested.decoded(self.parsed(plain, cells, column, 0))
        return []

    def _later_values(self, column: str, path: str) -> Iterator[list[Any]]:
        """Some cells of each block that mention the end of a path, since JSON may have a key in few of its rows."""
        key = next((step for step in reversed(path.split(".")) if not step.isdecimal()), "")
        for reader in (one for one in self._readers if one.find(column)):
            for block in reader.blocks(reader.positions_of([column])):
                if (cells := reader.column(block, column)).dtype != pl.String:
                    break
                mentions = cells.str.contains_any([key, json.dumps(key)], ascii_case_insensitive=True)
                yield nested.decoded(cells.filter(mentions).head(_SAMPLED_ROWS))

    def _found(self, columns: Sequence[str]) -> list[str]:
        return [self.find(name) or name for name in columns]

    def _stored(self, names: Sequence[str]) -> list[str]:
        """The columns of the header that hold these, and those of the filter."""
        filtered = [name for name, _ in self._filter.mentions] if self._filter else []
        return [self.outermost(name) for name in (*names, *filtered) if name != ROW_NUMBER]

    def _blocks(self, names: Sequence[str], whole: bool = False) -> Iterator[_Read]:
        """With `whole`, memory is no concern and `PLACE` may be left out."""
        start = 0
        for reader in self._readers:
            at = reader.positions_of(self._stored(names))
            for block in [reader.rows(at, 0, None)] if whole and isinstance(reader, Seekable) else reader.blocks(at):
                yield _Read(reader, block, start)
                start += block.height

    def _column(self, name: str, read: _Read) -> pl.Series:
        if name == ROW_NUMBER:
            return pl.int_range(read.start + 1, read.start + read.block.height + 1, eager=True)
        column, steps = self._paths.get(name, (name, ()))
        inside, unfiltered = partial(self.cells.inside, steps), self.where(None, "") if self._filter else self
        return unfiltered.parsed(inside, read.reader.column(read.block, column), column, read.start)

    def _passes(self, read: _Read) -> pl.Series:
        if not self._filter:
            return pl.repeat(True, read.block.height, eager=True)
        inputs, unfiltered = [], self.where(None, "")
        for name, use in self._filter.mentions:
            convert = partial(self.cells.for_use, use, partial(unfiltered._date_order, name))
            inputs.append(unfiltered.parsed(convert, self._column(name, read), name, read.start))
        return self._filter.keeps(inputs)

    def _selected(self, names: Sequence[str], read: _Read) -> pl.DataFrame:
        """The rows that pass the filter, with their columns named by number. There is always one."""
        columns = [self._column(name, read).alias(str(at)) for at, name in enumerate(names)]
        frame = pl.DataFrame(columns or [read.block.to_series().alias("0").is_null()])
        return frame.filter(self._passes(read)) if self._filter else frame

    def _frames(self, columns: Sequence[str], whole: bool = False) -> Iterator[pl.DataFrame]:
        """None of them is empty, and there is at least one."""
        names, has_rows = self._found(columns), False
        for read in self._blocks(names, whole):
            if (frame := self._selected(names, read)).height:
                has_rows = True
                yield frame
        if not has_rows:
            raise self.no_rows()

    def no_rows(self) -> RefusedError:
        if self._filter:
            return self._filter.refusal(f"nothing is left: {self.name} has no rows that meet it.")
        return NoRowsError(f"{self.name} has a header but no rows.")

    def _date_order(self, name: str) -> str:
        """From all the rows, so that no chunk reads 01/02/2026 its own way."""
        if name not in self._date_orders:
            texts: set[str] = set()
            for chunk in self.chunks([name], _ROWS_AT_A_TIME):
                cells = without_absent(self.single(chunk().to_series()))
                texts.update(filter(dates.readings, dates.days(cells).drop_nulls().unique().cast(pl.String)))
            subject = f"{self.name}: the dates in column '{name}'"
            self._date_orders[name] = dates.settle_order(texts, self.cells.read.dates, subject)
        return self._date_orders[name]

    def _starts(self, rows: int) -> Iterator[tuple[Any, int, int]]:
        """For each range of rows, its reader, and the rows before it there and in the table."""
        earlier = 0
        for reader in self._readers:
            yield from ((reader, start, earlier + start) for start in range(0, reader.estimated_rows(), rows))
            earlier += reader.estimated_rows()
        if not earlier:
            raise self.no_rows()

    def _range(self, columns: Sequence[str], rows: int, reader: Seekable, start: int, in_table: int) -> pl.DataFrame:
        names = self._found(columns)
        block = reader.rows(reader.positions_of(self._stored(names)), start, rows)
        return stacked([self._selected(names, _Read(reader, block, in_table))], columns)

    def _batches(self, columns: Sequence[str], rows: int, size: float) -> Chunks:
        waiting: list[pl.DataFrame] = []
        held, weight = 0, 0.0
        for frame in self._frames(columns):
            for part in filter(len, [frame.head(rows - held), *frame.slice(rows - held).iter_slices(rows)]):
                waiting.append(part)
                held, weight = held + part.height, weight + part.estimated_size()
                if held == rows or weight >= size:
                    yield stacked(waiting, columns).clone
                    waiting, held, weight = [], 0, 0
        if waiting:
            yield stacked(waiting, columns).clone


def stacked(frames: Sequence[pl.DataFrame], columns: Sequence[str]) -> pl.DataFrame:
    """One frame with these names. Where types differ between files, numbers widen and the rest is text."""
    if all(frame.dtypes == frames[0].dtypes for frame in frames[1:]):
        whole = pl.concat(frames).clone()
    else:
        mixed = [
            name
            for name in frames[0].columns
            if len(kinds := {frame[name].dtype for frame in frames} - {pl.Null()}) > 1
            and not all(kind.is_numeric() for kind in kinds)
        ]
        whole = pl.concat([frame.cast(dict.fromkeys(mixed, pl.String)) for frame in frames], how="vertical_relaxed")
    if not columns:
        return pl.DataFrame(height=whole.height)
    whole.columns = list(columns)
    return whole
