"""What every file format, database and frame provides: a header whose names can be found, and blocks of rows."""

import json
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl
from pydantic_core import to_json

from evalreport.common.arrays import Ints
from evalreport.common.errors import RefusedError, did_you_mean
from evalreport.common.phrases import listed, setting
from evalreport.config.schema import ReadOptions
from evalreport.data.tables.file import File

# What pandas, readr and Parquet writers call a row index that had no name.
_INDEX = re.compile(r"Unnamed: \d+|__index_level_\d+__|__null_dask_index__|\.\.\.1")
INDEX = "__index_level_0__"
ROW_NUMBER = "evalreport.row_number"
"""A column that any table can give: each row's number before the filter, counted from 1."""
PLACE = "place"
MOST_COLUMNS = 250_000


def fold(name: str) -> str:
    """A name without its spaces and letter case, and without the '# ' with which NumPy starts a header."""
    return "".join(unicodedata.normalize("NFKC", name).removeprefix("# ").casefold().split())


def is_index(name: str) -> bool:
    return _INDEX.fullmatch(name) is not None


class Names:
    def __init__(self, names: Iterable[str]) -> None:
        self._exact = set(names)
        self._folded: dict[str, str | None] = {}
        for name in self._exact:
            self._folded[fold(name)] = None if fold(name) in self._folded else name

    def find(self, name: str) -> str | None:
        """The name itself, or else the only one that differs from it just in spaces and letter case."""
        return name.strip() if name.strip() in self._exact else self._folded.get(fold(name))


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
    """One file, query or frame. Its blocks name columns by position, since polars takes some names for patterns."""

    unit = "row"
    options: tuple[str, ...] = ()
    """The keys of `read` that it takes, besides those that are about cells."""
    streams = True
    portable = False
    """A copy can read any range of rows on another machine that sees the same files."""
    unsent: tuple[str, ...] = ()
    """The attributes that a worker's copy lacks, because they hold rows or a password. Workers are sent chunks."""
    at_hand = True
    """False in such a copy."""
    is_untyped = False
    """Its cells do not tell text from a missing value or a number."""
    trims = False
    """It removes the spaces around cells."""
    decimal: str | None = None
    """The decimal mark that its first rows show, if they show one."""

    def __init__(self, name: str, header: Sequence[str], partitions: Mapping[str, str | None] | None = None) -> None:
        self.name, self._partitions = name, partitions or {}
        self.positions: dict[str, int] = {}
        self.repeated: dict[str, tuple[int, int]] = {}
        """The first two positions of each name that several columns have."""
        names = [cell.strip() for cell in header]
        for at, column in enumerate(names):
            if column and (first := self.positions.setdefault(column, at)) != at:
                self.repeated.setdefault(column, (first, at))
        if not (own := [column for column in self.positions if not is_index(column)]):
            raise RefusedError(f"{name} is empty: it has no columns and no rows.")
        self.columns = [*dict.fromkeys([*own, *self._partitions])]
        """Without an unnamed row index, which is read only for those who ask for it."""
        indexes = [at for at, column in enumerate(names) if is_index(column) or not (column or at)]
        if len(indexes) == 1 and "index" not in map(fold, own):
            self.positions["index"] = indexes[0]
        self._names = Names([*self.positions, *self._partitions])

    def __getstate__(self) -> dict[str, Any]:
        sent = {key: value for key, value in vars(self).items() if key not in self.unsent}
        return sent | {"at_hand": not self.unsent}

    @abstractmethod
    def estimated_rows(self) -> int: ...

    @abstractmethod
    def blocks(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        """These columns, a bounded number of rows at a time, with a `PLACE` column that counts `unit`s."""

    def head(self, positions: Sequence[int], rows: int) -> pl.DataFrame:
        return next(self.blocks(positions), pl.DataFrame(schema=list(map(str, positions)))).head(rows)

    def bulk(self, names: Collection[str]) -> Bulk:
        return Bulk()

    def empty_places(self) -> list[int]:
        """The places under the header where a row of nothing but missing values may stand."""
        return []

    def untrimmed(self) -> "Reader":
        """A reader of the cells as they are written."""
        reader = copy(self) if self.trims else self
        reader.trims = False
        return reader

    def find(self, column: str) -> str | None:
        """The name that a column has here. A name that several columns have is refused."""
        if (name := self._names.find(column)) in self.repeated:
            first, second = self.repeated[name]
            raise RefusedError(
                f"{self.name}: duplicate header: columns {first + 1} and {second + 1} are both named '{name}'. "
                "Rename one, or name the columns with `read.header` if this row is data."
            )
        return name

    def positions_of(self, columns: Iterable[str]) -> list[int]:
        """The positions to read for these columns. There is always at least one, since rows must be counted."""
        needed = {self.positions[name] for name in map(self._own_name, columns) if name in self.positions}
        return sorted(needed) or [min(self.positions.values())]

    def column(self, block: pl.DataFrame, column: str) -> pl.Series:
        if (name := self._own_name(column)) in self.positions:
            return block.get_column(str(self.positions[name]))
        return pl.repeat(self._partitions[name], block.height, dtype=pl.String, eager=True)

    def describe(self, place: int) -> str:
        return f"{self.name}, {self.unit} {place}"

    def _own_name(self, column: str) -> str:
        if (name := self.find(column)) is None:
            raise RefusedError(
                f"{self.name} has no column '{column}'.{did_you_mean(column, self.columns)} "
                "Every file of a table needs the columns that are used."
            )
        return name


class Seekable(Reader):
    """A reader that can read any range of rows by itself."""

    @abstractmethod
    def rows(self, positions: Sequence[int], start: int, length: int | None) -> pl.DataFrame: ...

    def blocks(self, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
        starts = range(0, self.estimated_rows(), 1_000_000)
        return placed(self.rows(positions, start, starts.step) for start in starts)

    def head(self, positions: Sequence[int], rows: int) -> pl.DataFrame:
        return self.rows(positions, 0, rows)


class FileFormat(Reader):
    """Subclasses in `formats/` are found by their `endings`."""

    endings: ClassVar[tuple[str, ...]] = ()

    def __init__(self, file: File, read: ReadOptions, wanted: Sequence[str] = ()) -> None:
        self.file, self.read, self.name = file, read, file.name
        self.wanted = wanted
        """Names that the header probably holds."""
        header = self._open()
        super().__init__(self.name, header, file.partitions)

    @abstractmethod
    def _open(self) -> Sequence[str]:
        """Reads as much of the file as it takes to give the names of its columns."""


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


@dataclass(frozen=True)
class Padding:
    changes: pl.DataFrame
    """Each `row` from which on the cells have other spaces `before` and `after` them."""

    @staticmethod
    def changes_in(cells: pl.Series, first_row: int) -> pl.DataFrame:
        cell = pl.col("cell").cast(pl.String)
        sides = {"before": cell.str.extract(r"^(\s*)\S"), "after": cell.str.extract(r"\S(\s*)$")}
        spaces = cells.to_frame("cell").select(**sides).with_row_index("row", first_row).drop_nulls()
        return spaces.filter(pl.any_horizontal(pl.col(side).ne_missing(pl.col(side).shift()) for side in sides))

    def __bool__(self) -> bool:
        return bool(((self.changes["before"] + self.changes["after"]) != "").any())

    def restore(self, cells: pl.Series, rows: Ints) -> pl.Series:
        spaces = self.changes[(self.changes["row"].to_numpy().searchsorted(rows, "right") - 1).clip(0)]
        return spaces["before"] + cells.str.strip_chars() + spaces["after"]
