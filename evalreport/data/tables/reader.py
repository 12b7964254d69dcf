"""What every file format, database and frame provides."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import polars as pl

from evalreport.config.schema import ReadOptions
from evalreport.data.tables.names import is_index
from evalreport.errors import RefusedError

PLACE = "place"


@dataclass(frozen=True)
class Request:
    """A file to open."""

    path: Path
    name: str
    """For messages: as the config wrote it."""
    read: ReadOptions
    wanted: tuple[str, ...]
    """Names that the header probably holds."""


class Reader(ABC):
    """Rows under one header. Frames name their columns by position, since polars reads names as patterns."""

    unit = "row"
    streams = True
    portable = False
    """A copy can read any range of rows on another machine that sees the same files."""
    at_hand = True
    """False in a copy that was sent to a worker without its rows."""
    decimal: str | None = None
    """The decimal mark that its first rows show, if they show one."""
    warnings: Sequence[str] = ()

    def __init__(self, name: str, header: Sequence[str], wanted: Sequence[str] = ()) -> None:
        self.name = name
        names = [cell.strip() for cell in header]
        if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
            first, second = [at + 1 for at, name in enumerate(names) if name == repeated[0]][:2]
            raise RefusedError(
                f"{name}: duplicate header: columns {first} and {second} are both named '{repeated[0]}'. "
                "Rename one, or name the columns with `read.header` if this row is data."
            )
        self.positions = {name: at for at, name in enumerate(names) if name and (name in wanted or not is_index(name))}
        if not self.positions:
            raise RefusedError(f"{name} is empty: it has no columns and no rows.")

    @abstractmethod
    def estimated_rows(self) -> int: ...

    @abstractmethod
    def blocks(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        """These columns, a bounded number of rows at a time, with a `PLACE` column that counts `unit`s."""

    def whole(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        """The same rows, where memory is no concern. `PLACE` may be left out."""
        return self.blocks(positions)

    def empty_places(self) -> list[int]:
        """The places under the header where a row of nothing but missing values may stand."""
        return []


class Seekable(Reader):
    """A reader that can read any range of rows by itself."""

    @abstractmethod
    def rows(self, positions: Sequence[int], start: int, length: int | None) -> pl.DataFrame: ...

    def blocks(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        for start in range(0, self.estimated_rows(), step := 1_000_000):
            yield placed(self.rows(positions, start, step), start + 1)

    def whole(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        yield self.rows(positions, 0, None)


class FileFormat(Reader):
    """Subclasses in `formats/` are found by their `endings`."""

    endings: ClassVar[tuple[str, ...]]

    @abstractmethod
    def __init__(self, request: Request) -> None: ...


def placed(frame: pl.DataFrame, first: int) -> pl.DataFrame:
    return frame.with_columns(pl.int_range(first, first + frame.height, eager=True).alias(PLACE))


def by_position(positions: Sequence[int]) -> list[pl.Expr]:
    return [pl.nth(position).alias(str(position)) for position in positions]


def trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    """Text without the spaces around it, and null where nothing is left."""
    return frame.with_columns(pl.col(pl.String).str.strip_chars()).with_columns(pl.col(pl.String).replace("", None))


def column_of(name: str, values: Iterable[Any]) -> pl.Series:
    """Python values as a column: typed if they are of one kind, else text."""
    cells = [None if value != value else value for value in values]
    kinds = {type(cell) for cell in cells} - {type(None)}
    if kinds == {int, float}:
        return pl.Series(name, cells, pl.Float64)
    if len(kinds) == 1 and not kinds & {list, dict, bytes}:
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
