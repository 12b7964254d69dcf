"""Files, a query or a frame as one table."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import partial
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from evalreport.common.arrays import Ints
from evalreport.common.errors import RefusedError
from evalreport.config.schema import ReadOptions
from evalreport.data.tables.cells import dates, nested
from evalreport.data.tables.cells.arrow_types import admit_every_type, plain
from evalreport.data.tables.cells.numbers import CellError, parse_numbers, retype
from evalreport.data.tables.cells.parsing import Cells, Locate, without_absent
from evalreport.data.tables.filters.condition import Filter
from evalreport.data.tables.names import ROW_NUMBER, Names
from evalreport.data.tables.padding import Padding
from evalreport.data.tables.reader import PLACE, Bulk, Seekable
from evalreport.data.tables.shard import Shard, stacked, united_columns

admit_every_type()

_ROWS_AT_A_TIME = 200_000
_SAMPLED_ROWS = 1000
_SAMPLED_SHARDS = 20
Blocks = Callable[[Sequence[int]], Iterable[pl.DataFrame]]
Readings = Sequence[tuple[Shard, Blocks]]
"""Shards, each with the way to read it."""
Chunks = Iterator[Callable[[], pl.DataFrame]]


class _Start(NamedTuple):
    """How many rows come before a block."""

    in_shard: int
    in_table: int


_TOP = _Start(0, 0)


class NoRowsError(RefusedError):
    """A table has only its header."""


class Table:
    """Rows under one header. Opening a table reads only as much as it takes to find that header."""

    def __init__(self, name: str, shards: Sequence[Shard], read: ReadOptions, warnings: Sequence[str] = ()) -> None:
        self.name, self._shards = name, shards
        self._filter: Filter | None = None
        self.columns = united_columns(shards)
        self.streams = all(shard.reader.streams for shard in shards)
        self.is_portable = all(shard.reader.portable for shard in shards)
        """Whether a worker can read any range of its rows."""
        self.is_sequential = not all(isinstance(shard.reader, Seekable) for shard in shards)
        """Whether its rows can only be read from the top, as text must be."""
        self.is_untyped = any(shard.reader.is_untyped for shard in shards)
        self.repeated = {name for shard in shards for name in shard.reader.repeated}
        """The names that several columns have. Reading one is refused."""
        self._names = Names(self.columns)
        self._paths: dict[str, tuple[str, tuple[nested.Step, ...]]] = {}
        marks = {shard.reader.decimal for shard in shards} - {None}
        self._cells = Cells(read, marks.pop() if len(marks) == 1 else None)
        self._date_orders: dict[str, str] = {}
        self.decimal = read.decimal or self._cells.decimal_seen
        """The decimal mark, if the config or the first rows tell."""
        self.warnings = list(warnings)

    def where(self, condition: str | None, place: str) -> "Table":
        """The rows that meet a SQL condition. `place` is where it was written."""
        if condition is None:
            return self
        from evalreport.data.tables.filters.translation import translate

        return self._with(self._shards, translate(condition, place, self.find, self.names_near))

    def find(self, name: str) -> str | None:
        """The column of this name, or the only one that differs just in spaces and case, or else a dotted path."""
        if name in self._paths:
            return name
        found = self._names.find(name)
        if found is None and name.strip() in self._shards[0].reader.positions:  # an unnamed row index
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
        return sum(shard.reader.estimated_rows() for shard in self._shards)

    def bulk(self, columns: Sequence[str], negligible: int) -> Bulk:
        """The first file speaks for the rows' size. The others are looked at only if they could hold a large group."""
        filtered = [mention.column for mention in self._filter.mentions] if self._filter else []
        outer = {self.outermost(self.find(name) or name) for name in (*columns, *filtered)}
        bulks = [
            shard.reader.bulk({shard.find(name) or "" for name in outer}, negligible if place else 0)
            for place, shard in enumerate(self._shards)
        ]
        largest, sizes = max(bulks, key=lambda one: one.group_bytes), [one.row_bytes for one in bulks]
        first = self._shards[0]
        # Repeated values are stored once, so only decoding some rows shows what they take.
        if isinstance(first.reader, Seekable) and largest.group_bytes <= 2 * negligible:
            rows = first.reader.rows(first.positions(filter(first.find, outer)), 0, _SAMPLED_ROWS // 4)
            sizes.append(int(rows.estimated_size()) // max(rows.height, 1))
        return largest._replace(row_bytes=max(sizes))

    def read(self, columns: Sequence[str], watch: Callable[[pl.DataFrame], None] | None = None) -> pl.DataFrame:
        """These columns of every row. Formats without types give trimmed text, with null for empty cells.

        `watch` is shown each block of a sequential table, whose size was not known beforehand.
        """
        columns, frames = list(dict.fromkeys(columns)), []
        for frame in self._kept(self._whole(), columns):
            if watch and self.is_sequential:
                watch(frame)
            frames += [frame] if frame.height else []
        if not frames:
            raise self._no_rows()
        return stacked(frames, columns)

    def chunks(self, columns: Sequence[str], rows: int, size: float = np.inf) -> Chunks:
        """The same rows, at most `rows` at a time, as functions that can be sent to a worker.

        Where a worker does the reading it also filters, so a chunk may turn out empty. A chunk of a sequential table
        ends early once it has `size` bytes.
        """
        divide = self._ranges if self.is_portable else partial(self._batches, size=size)
        chunks = divide(list(dict.fromkeys(columns)), rows)
        if (first := next(chunks, None)) is None:
            raise self._no_rows()
        yield first
        del first
        yield from chunks

    def chunk_starts(self, rows: int) -> Iterator[int] | None:
        """The row of `read` at which each of the chunks starts, unless only reading them can tell."""
        if not self.is_portable:
            return count(0, rows)
        return None if self._filter else (start.in_table for _, start in self._starts(rows))

    def paddings(self, columns: Sequence[str]) -> dict[str, Padding]:
        """The spaces that were trimmed from these columns, by the rows of `read`. It reads the table again."""
        columns = [name for name in columns if name not in self._paths]
        if not columns or all(shard.reader.keeps_spaces for shard in self._shards):
            return {}
        shards = [Shard(copy(shard.reader), shard.partitions) for shard in self._shards]
        for shard in shards:
            shard.reader.keeps_spaces = True
        passing, seen, kept = self.passing() if self._filter else None, 0, 0
        changes: dict[str, list[pl.DataFrame]] = {name: [] for name in columns}
        for block in self._with(shards, None)._kept([(shard, shard.reader.blocks) for shard in shards], list(changes)):
            frame = block if passing is None else block.filter(passing.slice(seen, block.height))
            for found, cells in zip(changes.values(), frame, strict=True):
                found.append(Padding.changes_in(cells, kept))
            seen, kept = seen + block.height, kept + frame.height
        return {name: Padding(pl.concat(found)) for name, found in changes.items()}

    def sound_numbers(self, text: pl.Series) -> pl.Series | None:
        """What `numbers` gives, or None where it would refuse."""
        try:
            return parse_numbers(text.alias("cell"), self._cells.read.decimal, self._cells.decimal_seen)
        except CellError:
            return None

    def holds_fractions(self, text: pl.Series) -> bool:
        """Whether `typed` would give floats."""
        try:
            return retype(text.alias("cell"), self._cells.read.decimal, self._cells.decimal_seen).dtype.is_float()
        except CellError:
            return False

    def numbers(self, column: pl.Series, first_row: int | Ints = 0) -> pl.Series:
        """Float64, with null for what is missing. The column starts at row `first_row` of `read`, or has those rows."""
        numbers = self._cells.numbers(column.alias("cell"), column.name, self._locator(first_row))
        return numbers.alias(column.name)

    def single(self, column: pl.Series, first_row: int | Ints = 0) -> pl.Series:
        """One number, date or text in each row. A list of one item is that item."""
        return self._cells.single(column.alias("cell"), column.name, self._locator(first_row))

    def typed(self, column: pl.Series, first_row: int | Ints = 0) -> pl.Series:
        """A text column as numbers or booleans if every value is one. Codes such as 007 are text."""
        typed = self._cells.typed(column.alias("cell"), column.name, self._locator(first_row))
        return typed.alias(column.name)

    def locate(self, row: int) -> str:
        """The file and line of a row of `read`, counted from 0. It reads the table again."""
        remaining = row
        for shard in self._shards if all(shard.reader.at_hand for shard in self._shards) else ():
            for frame in self._kept([(shard, shard.reader.blocks)], []):
                if remaining < frame.height:
                    return shard.locate(frame, 0, remaining)
                remaining -= frame.height
        return f"{self.name}, row {row + 1}{' of those that pass the filter' * bool(self._filter)}"

    def passing(self) -> pl.Series:
        """For every row before the filter, whether it passes. It reads the table again."""
        judged = self._judged(self._whole(), [])
        return pl.concat(pl.repeat(True, len(block), eager=True) if keeps is None else keeps for block, keeps in judged)

    def skipped(self) -> list[tuple[int, str]]:
        """The empty rows: how many rows precede each before the filter, and its place. It reads the table again."""
        empty = [np.array(shard.reader.empty_places(), int) for shard in self._shards]
        if not any(map(len, empty)):
            return []
        found, earlier = [], 0
        for shard, places in zip(self._shards, empty, strict=True):
            blocks = (block[PLACE].to_numpy() for block in shard.reader.blocks(shard.positions([])))
            kept = np.concatenate([places[:0], *blocks])
            for place in np.setdiff1d(places, kept):
                found.append((earlier + int(kept.searchsorted(place)), shard.describe(place)))
            earlier += len(kept)
        return found

    def _locator(self, first_row: int | Ints) -> Locate:
        return lambda row: self.locate(first_row + row if isinstance(first_row, int) else max(int(first_row[row]), 0))

    def _with(self, shards: Sequence[Shard], condition: Filter | None) -> "Table":
        table = copy(self)
        table._shards, table._filter = shards, condition
        return table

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
        """The nested values in the first rows, of the first shard that has any."""
        for shard in self._shards[:_SAMPLED_SHARDS]:
            position = shard.reader.positions.get(shard.find(column) or "")
            cells = pl.Series() if position is None else plain(shard.reader.first_rows(position, _SAMPLED_ROWS))
            if cells.count():
                return nested.decoded(cells)
        return []

    def _later_values(self, column: str, path: str) -> Iterator[list[Any]]:
        """Some cells of each block that mention the end of a path, since JSON may have a key in few of its rows."""
        key = next((step for step in reversed(path.split(".")) if not step.isdecimal()), "")
        for shard in self._shards:
            position = shard.reader.positions.get(shard.find(column) or "")
            for block in () if position is None else shard.reader.blocks([position]):
                if (cells := block[str(position)]).dtype != pl.String:
                    break
                mentions = cells.str.contains_any([key, json.dumps(key)], ascii_case_insensitive=True)
                yield nested.decoded(cells.filter(mentions).head(_SAMPLED_ROWS))

    def _no_rows(self) -> RefusedError:
        if self._filter:
            return self._filter.refusal(f"nothing is left: {self.name} has no rows that meet it.")
        return NoRowsError(f"{self.name} has a header but no rows.")

    def _whole(self) -> list[tuple[Shard, Blocks]]:
        return [(shard, shard.reader.whole) for shard in self._shards]

    def _kept(self, readings: Readings, columns: Sequence[str], start: _Start = _TOP) -> Iterator[pl.DataFrame]:
        """Each block's rows that pass the filter: the columns, named by number, or else just the places."""
        for frame, keeps in self._judged(readings, columns, start):
            yield frame if keeps is None else frame.filter(keeps)

    def _judged(
        self, readings: Readings, columns: Sequence[str], start: _Start = _TOP
    ) -> Iterator[tuple[pl.DataFrame, pl.Series | None]]:
        """Each block before the filter, and which of its rows pass if there is one."""
        mentions = self._filter.mentions if self._filter else []
        needed = [name for name in (*columns, *(mention.column for mention in mentions)) if name != ROW_NUMBER]
        ways = {name: self._paths.get(self.find(name) or name, (name, ())) for name in needed}
        in_table = start.in_table
        for shard, blocks in readings:
            in_shard = start.in_shard
            for block in blocks(shard.positions(column for column, _ in ways.values())):
                locate = partial(shard.locate, block, in_shard)
                cells = {
                    name: self._cells.inside(shard.column(block, column), steps, column, locate)
                    for name, (column, steps) in ways.items()
                }
                if ROW_NUMBER in columns:
                    cells[ROW_NUMBER] = pl.int_range(in_table + 1, in_table + block.height + 1, eager=True)
                inputs = [
                    self._cells.for_use(cells[name], name, use, locate, partial(self._date_order, name))
                    for name, use in mentions
                ]
                in_shard, in_table = in_shard + block.height, in_table + block.height
                named = [cells[name].alias(str(at)) for at, name in enumerate(columns)]
                frame = pl.DataFrame(named or [block.get_column(PLACE, default=block.to_series())])
                yield frame, self._filter.keeps(inputs) if self._filter else None

    def _date_order(self, name: str) -> str:
        """From all the rows, so that no chunk reads 01/02/2026 its own way."""
        if name not in self._date_orders:
            texts: set[str] = set()
            for chunk in self._with(self._shards, None).chunks([name], _ROWS_AT_A_TIME):
                cells = without_absent(self.single(chunk().to_series()))
                texts.update(filter(dates.readings, dates.days(cells).drop_nulls().unique().cast(pl.String)))
            subject = f"{self.name}: the dates in column '{name}'"
            self._date_orders[name] = dates.settle_order(texts, self._cells.read.dates, subject)
        return self._date_orders[name]

    def _starts(self, rows: int) -> Iterator[tuple[Shard, _Start]]:
        earlier = 0
        for shard in self._shards:
            for start in range(0, length := shard.reader.estimated_rows(), rows):
                yield shard, _Start(start, earlier + start)
            earlier += length

    def _ranges(self, columns: Sequence[str], rows: int) -> Chunks:
        for shard, start in self._starts(rows):
            yield partial(self._with([shard], self._filter)._range, columns, start, rows)

    def _range(self, columns: Sequence[str], start: _Start, rows: int) -> pl.DataFrame:
        [shard] = self._shards
        reader = shard.reader
        assert isinstance(reader, Seekable)
        return stacked(
            [*self._kept([(shard, lambda at: [reader.rows(at, start.in_shard, rows)])], columns, start)], columns
        )

    def _batches(self, columns: Sequence[str], rows: int, size: float) -> Chunks:
        waiting: list[pl.DataFrame] = []
        held, weight = 0, 0.0
        for frame in self._kept([(shard, shard.reader.blocks) for shard in self._shards], columns):
            while held + frame.height >= rows:
                yield stacked([*waiting, frame.head(rows - held)], columns).clone
                frame, waiting, held, weight = frame.slice(rows - held), [], 0, 0
            if frame.height:
                waiting.append(frame)
                held, weight = held + frame.height, weight + frame.estimated_size()
            if weight >= size:
                yield stacked(waiting, columns).clone
                waiting, held, weight = [], 0, 0
        if waiting:
            yield stacked(waiting, columns).clone
