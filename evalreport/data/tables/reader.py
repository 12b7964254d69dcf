"""What every file format, database and frame provides."""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl
from pydantic_core import to_json

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import listed, setting
from evalreport.config.schema import ReadOptions
from evalreport.data.tables.file import File
from evalreport.data.tables.names import fold, is_index

PLACE = "place"
MOST_COLUMNS = 250_000


@dataclass(frozen=True)
class Request:
    """A file to open."""

    file: File
    read: ReadOptions
    wanted: tuple[str, ...]
    """Names that the header probably holds."""

    @property
    def name(self) -> str:
        return self.file.name


class SeveralTablesError(RefusedError):
    """A file holds several tables that fit, of which a key of `read` must choose one."""

    def __init__(self, problem: str, option: str, names: Sequence[str]) -> None:
        super().__init__(f"{problem}: {listed(names)}. Choose one, as in {setting('read', {option: names[0]})}.")
        self.option, self.names = option, names


class Bulk(NamedTuple):
    """What a file's own index says about the size of some columns."""

    row_bytes: int = 0
    """For one row, without compression."""
    group_bytes: int = 0
    """The most that must be held in order to read any one row."""
    group_rows: int = 0
    file: str = ""


class Reader(ABC):
    """Rows under one header. Its frames name columns by position, since polars takes some names for patterns."""

    unit = "row"
    options: tuple[str, ...] = ()
    """The keys of `read` that it takes, besides those that are about cells."""
    streams = True
    portable = False
    """A copy can read any range of rows on another machine that sees the same files."""
    at_hand = True
    """False in a copy that was sent to a worker without its rows."""
    is_untyped = False
    """Its cells do not tell text from a missing value or a number."""
    keeps_spaces = True
    """False in formats that trim their cells. Set it on a copy of one to have the cells as they are written."""
    decimal: str | None = None
    """The decimal mark that its first rows show, if they show one."""

    def __init__(self, name: str, header: Sequence[str]) -> None:
        self.name = name
        self.positions: dict[str, int] = {}
        self.repeated: dict[str, tuple[int, int]] = {}
        """The first two positions of each name that several columns have."""
        names = [cell.strip() for cell in header]
        for at, column in enumerate(names):
            if column and (first := self.positions.setdefault(column, at)) != at:
                self.repeated.setdefault(column, (first, at))
        self.columns = [column for column in self.positions if not is_index(column)]
        """Without an unnamed row index, which is read only for those who ask for it."""
        if not self.columns:
            raise RefusedError(f"{name} is empty: it has no columns and no rows.")
        indexes = [at for at, column in enumerate(names) if is_index(column) or not (column or at)]
        if len(indexes) == 1 and "index" not in map(fold, self.columns):
            self.positions["index"] = indexes[0]

    @abstractmethod
    def estimated_rows(self) -> int: ...

    @abstractmethod
    def blocks(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        """These columns, a bounded number of rows at a time, with a `PLACE` column that counts `unit`s."""

    def first_rows(self, position: int, rows: int) -> pl.Series:
        block = next(self.blocks([position]), None)
        return pl.Series() if block is None else block[str(position)].head(rows)

    def whole(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        """The same rows, where memory is no concern. `PLACE` may be left out."""
        return self.blocks(positions)

    def bulk(self, names: Collection[str], negligible: int) -> Bulk:
        """A file of no more than `negligible` bytes is not looked at."""
        return Bulk()

    def empty_places(self) -> list[int]:
        """The places under the header where a row of nothing but missing values may stand."""
        return []


class Seekable(Reader):
    """A reader that can read any range of rows by itself."""

    @abstractmethod
    def rows(self, positions: Sequence[int], start: int, length: int | None) -> pl.DataFrame: ...

    def blocks(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        starts = range(0, self.estimated_rows(), 1_000_000)
        yield from placed(self.rows(positions, start, starts.step) for start in starts)

    def whole(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        yield self.rows(positions, 0, None)

    def first_rows(self, position: int, rows: int) -> pl.Series:
        return self.rows([position], 0, rows).to_series()


class FileFormat(Reader):
    """Subclasses in `formats/` are found by their `endings`."""

    endings: ClassVar[tuple[str, ...]]

    @abstractmethod
    def __init__(self, request: Request) -> None: ...


def placed(blocks: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The blocks with a `PLACE` that counts their rows from 1."""
    first = 1
    for block in blocks:
        yield block.with_columns(pl.int_range(first, first + block.height, eager=True).alias(PLACE))
        first += block.height


def by_position(positions: Sequence[int]) -> list[pl.Expr]:
    return [pl.nth(position).alias(str(position)) for position in positions]


def trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    """Text without the spaces around it, and null where nothing is left."""
    return frame.with_columns(pl.col(pl.String).str.strip_chars()).with_columns(pl.col(pl.String).replace("", None))


def column_of(name: str, values: Iterable[Any]) -> pl.Series:
    """Python values as a column: typed if they are of one kind, JSON text if they are nested, and else text."""
    cells = [None if not isinstance(value, np.ndarray) and value != value else value for value in values]
    cells = [sorted(cell, key=str) if isinstance(cell, set | frozenset) else cell for cell in cells]
    kinds = {type(cell) for cell in cells} - {type(None)}
    if kinds == {int, float}:
        return pl.Series(name, cells, pl.Float64)
    if kinds and kinds <= {list, dict, tuple, np.ndarray}:
        text = to_json(cells, inf_nan_mode="strings", fallback=lambda value: getattr(value, "tolist", value.__str__)())
        return pl.Series(name, [None if cell is None else json.dumps(cell) for cell in json.loads(text)], pl.String)
    if len(kinds) == 1 and not kinds & {list, dict}:
        try:
            column = pl.Series(name, cells)
            if column.dtype != pl.Object:
                return column
        except (OverflowError, TypeError):
            pass  # Such as integers beyond 64 bits, which are exact as text.
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String if kinds else pl.Null)


def is_flat(dtype: pl.DataType) -> bool:
    """Whether each row holds one number, date or text."""
    return not dtype.is_nested() and dtype not in (pl.Object, pl.Binary)
