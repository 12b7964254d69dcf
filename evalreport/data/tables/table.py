"""Files, a query or a frame as one table."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from evalreport.config.schema import ReadOptions
from evalreport.data.tables.filters import Filter, Use, as_time
from evalreport.data.tables.names import Names
from evalreport.data.tables.numbers import NumberError, is_absent, parse_numbers, retype, without_nan
from evalreport.data.tables.source import PLACE, Seekable, Source
from evalreport.errors import RefusedError, did_you_mean


@dataclass
class Part:
    """One source of a table, with the columns that its folders' names add."""

    source: Source
    partitions: Mapping[str, str | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.columns = [*dict.fromkeys([*self.source.positions, *self.partitions])]
        self.names = Names(self.columns)

    def own_name(self, column: str) -> str:
        if (name := self.names.find(column)) is None:
            raise RefusedError(
                f"{self.source.name} has no column '{column}'.{did_you_mean(column, self.columns)} "
                "Every file of a table needs the columns that are used."
            )
        return name

    def positions(self, columns: Iterable[str]) -> list[int]:
        """What to read for these columns. Never nothing, since rows must be counted."""
        known = self.source.positions
        needed = {known[name] for name in map(self.own_name, columns) if name in known}
        return sorted(needed) or [min(known.values())]

    def column(self, block: pl.DataFrame, column: str) -> pl.Series:
        name = self.own_name(column)
        if name in self.source.positions:
            return block.get_column(str(self.source.positions[name])).alias(column)
        return pl.repeat(self.partitions[name], block.height, dtype=pl.String, eager=True).alias(column)


class Table:
    """Rows under one header. Opening a table reads only as much as it takes to find that header."""

    def __init__(
        self, name: str, parts: Sequence[Part], read: ReadOptions, condition: Filter | None = None
    ) -> None:
        self.name, self._parts, self._read, self._filter = name, parts, read, condition
        columns = dict.fromkeys(parts[0].columns)
        for part in parts[1:]:
            if new := [name for name in part.columns if name not in columns]:
                known = Names(columns)
                columns |= dict.fromkeys(name for name in new if known.find(name) is None)
        self.columns = tuple(columns)
        self._names = Names(columns)
        self.streams = all(part.source.streams for part in parts)
        marks = {part.source.decimal for part in parts} - {None}
        self._decimal_seen = marks.pop() if len(marks) == 1 else None

    def where(self, condition: str | None, place: str) -> "Table":
        """The rows that meet a SQL condition. `place` is where it was written."""
        if condition is None:
            return self
        return Table(self.name, self._parts, self._read, Filter(condition, self.columns, place))

    def find(self, name: str) -> str | None:
        """The column of this name, or else the only one that differs just in spaces and letter case."""
        return self._names.find(name)

    def estimated_rows(self) -> int:
        """Before the filter. Text files are judged by their start; other counts are exact."""
        return sum(part.source.estimated_rows() for part in self._parts)

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        """These columns of every row. Formats without types give trimmed text, with null for empty cells."""
        columns = list(dict.fromkeys(columns))
        frames = [
            frame
            for part in self._parts
            for frame in self._kept(part, part.source.whole, columns)
            if frame.height
        ]
        if not frames:
            raise self._no_rows()
        return self._stacked(frames, columns)

    def chunks(self, columns: Sequence[str], rows: int) -> Iterator[Callable[[], pl.DataFrame]]:
        """The same rows, at most `rows` at a time, as functions that can be sent to a worker.

        Where a worker does the reading it also filters, so a chunk may turn out empty.
        """
        columns = list(dict.fromkeys(columns))
        empty = True
        for chunk in (
            self._ranges(columns, rows) if self._workers_can_read() else self._batches(columns, rows)
        ):
            empty = False
            yield chunk
        if empty:
            raise self._no_rows()

    def numbers(self, column: pl.Series, first_row: int = 0) -> pl.Series:
        """Float64, with null for what is missing. `first_row` is the row of `read` that the column starts at."""
        return self._numbers(column, lambda row: self.locate(first_row + row))

    def typed(self, column: pl.Series, first_row: int = 0) -> pl.Series:
        """A text column as numbers or booleans if every value is one. Codes such as 007 are text."""
        return self._typed(column, lambda row: self.locate(first_row + row))

    def locate(self, row: int) -> str:
        """The file and line of a row of `read`, counted from 0. It reads the table again."""
        remaining = row
        for part in self._parts:
            if not part.source.at_hand:
                break
            for frame in self._kept(part, part.source.blocks, [], with_places=True):
                if remaining < frame.height:
                    return f"{part.source.name}, {part.source.unit} {frame[PLACE][remaining]}"
                remaining -= frame.height
        return f"{self.name}, row {row + 1}{' of those that pass the filter' * bool(self._filter)}"

    def _no_rows(self) -> RefusedError:
        if self._filter:
            return self._filter.refusal(f"no rows of {self.name} are left.")
        return RefusedError(f"{self.name} has a header but no rows.")

    def _needed(self, part: Part, columns: Sequence[str]) -> list[int]:
        return part.positions(
            [*columns, *(mention.column for mention in (self._filter.mentions if self._filter else ()))]
        )

    def _kept(
        self,
        part: Part,
        blocks: Callable[[Sequence[int]], Iterable[pl.DataFrame]],
        columns: Sequence[str],
        first_row: int = 0,
        with_places: bool = False,
    ) -> Iterator[pl.DataFrame]:
        """The rows of each block that pass the filter, with the columns named by their place in `columns`."""
        for block in blocks(self._needed(part, columns)):
            block = self._with_nulls(block)
            named = [part.column(block, column).alias(str(at)) for at, column in enumerate(columns)]
            frame = block.select(PLACE) if with_places else pl.DataFrame(named or [block.to_series()])
            if self._filter:
                frame = frame.filter(self._filter.keeps(partial(self._for_filter, part, block, first_row)))
            first_row += block.height
            yield frame

    def _with_nulls(self, block: pl.DataFrame) -> pl.DataFrame:
        if not (spellings := [text.strip() for text in self._read.null_values]):
            return block
        numbers = pl.Series(spellings).cast(pl.Float64, strict=False).drop_nulls().implode()
        text, numeric = (
            pl.selectors.string(),
            pl.selectors.numeric() - pl.selectors.by_name(PLACE, require_all=False),
        )
        return block.with_columns(
            pl.when(~text.is_in(spellings)).then(text),
            pl.when(~numeric.cast(pl.Float64).is_in(numbers)).then(numeric),
        )

    def _stacked(self, frames: list[pl.DataFrame], columns: Sequence[str]) -> pl.DataFrame:
        if any(frame.schema != frames[0].schema for frame in frames[1:]):
            frames = _with_common_types(frames)
        stacked = pl.concat(frames, how="vertical_relaxed" if len(frames) > 1 else "vertical")
        return (
            stacked.rename(dict(zip(stacked.columns, columns, strict=True)))
            if columns
            else stacked.drop(pl.all())
        )

    def _workers_can_read(self) -> bool:
        return self.streams and all(
            hasattr(part.source, "path") and isinstance(part.source, Seekable) for part in self._parts
        )

    def _ranges(self, columns: Sequence[str], rows: int) -> Iterator[Callable[[], pl.DataFrame]]:
        for part in self._parts:
            alone = Table(self.name, [part], self._read, self._filter)
            for start in range(0, part.source.estimated_rows(), rows):
                yield partial(alone._range, columns, start, rows)

    def _range(self, columns: Sequence[str], start: int, rows: int) -> pl.DataFrame:
        [part] = self._parts
        assert isinstance(source := part.source, Seekable)
        return self._stacked(
            [*self._kept(part, lambda at: [source.rows(at, start, rows)], columns, start)], columns
        )

    def _batches(self, columns: Sequence[str], rows: int) -> Iterator[Callable[[], pl.DataFrame]]:
        waiting: list[pl.DataFrame] = []
        count = 0
        for frame in (
            frame for part in self._parts for frame in self._kept(part, part.source.blocks, columns)
        ):
            while count + frame.height >= rows:
                yield self._stacked([*waiting, frame.head(rows - count)], columns).clone
                frame, waiting, count = frame.slice(rows - count), [], 0
            if frame.height:
                waiting.append(frame)
                count += frame.height
        if waiting:
            yield self._stacked(waiting, columns).clone

    def _numbers(self, column: pl.Series, locate: Callable[[int], str]) -> pl.Series:
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
            numbers = column.cast(pl.Float64)
            return without_nan(numbers) if column.dtype.is_float() else numbers
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
            raise RefusedError(
                f"{self.name}: column '{column.name}' holds {column.dtype}, not one number for each row."
            )
        return self._converted(parse_numbers, column.cast(pl.String), locate)

    def _typed(self, column: pl.Series, locate: Callable[[int], str]) -> pl.Series:
        return self._converted(retype, column, locate) if column.dtype == pl.String else column

    def _converted(
        self,
        convert: Callable[[pl.Series, str | None, str | None], pl.Series],
        text: pl.Series,
        locate: Callable[[int], str],
    ) -> pl.Series:
        try:
            return convert(text, self._read.decimal, self._decimal_seen).alias(text.name)
        except NumberError as error:
            raise _bad_cell(text, error.row, locate, error.complaint) from None

    def _for_filter(self, part: Part, block: pl.DataFrame, first_row: int, name: str, use: Use) -> pl.Series:
        def locate(row: int) -> str:
            place = block[PLACE][row] if PLACE in block.columns else first_row + row + 1
            return f"{part.source.name}, {part.source.unit} {place}"

        column = part.column(block, name)
        if use == "text" or column.dtype in (pl.Categorical, pl.Enum):
            column = column.cast(pl.String)
        if use == "text":
            return column
        if use == "time" or (use == "number" and as_time(column.drop_nulls().head(1)).count()):
            times = as_time(column)
            if len(bad := (times.is_null() & ~is_absent(column.cast(pl.String))).arg_true()):
                raise _bad_cell(
                    column, bad[0], locate, "is not a date like 2026-12-31, which the filter needs."
                )
            return times
        column = self._typed(column, locate)
        if column.dtype.is_integer() or column.dtype == pl.Boolean:
            return column
        if use != "any" or column.dtype.is_float():
            return self._numbers(column, locate)
        return column if column.count() else column.cast(pl.Null)


def _bad_cell(column: pl.Series, row: int, locate: Callable[[int], str], complaint: str) -> RefusedError:
    return RefusedError(f"{locate(row)}, column '{column.name}': {str(column[row])[:80]!r} {complaint}")


def _with_common_types(frames: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """Text for each column whose types differ between files, unless they are all numbers."""
    mixed = [
        name
        for name in frames[0].columns
        if len(kinds := {frame.schema[name] for frame in frames} - {pl.Null()}) > 1
        and not all(kind.is_numeric() for kind in kinds)
    ]
    return [frame.cast(dict.fromkeys(mixed, pl.String)) for frame in frames]
