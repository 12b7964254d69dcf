"""Some rows of a dataset and of the files joined to it, parsed as their roles need."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import polars as pl

from evalreport.common.arrays import Floats, Hashes, Ints, Precision
from evalreport.common.errors import RefusedError
from evalreport.common.hashing import hash_column
from evalreport.core.kinds import FOR_SEVERAL_LABELS
from evalreport.data.chunks.extracting import as_grades, extracted
from evalreport.data.chunks.factors import Factor, factorize
from evalreport.data.chunks.packed import Packed, UnpackingError, unpack
from evalreport.data.spelling import NO, YES, canonical, means_no_value
from evalreport.data.tables import Table
from evalreport.data.tables.cells.dates import plain_times
from evalreport.data.tables.cells.numbers import CellError

MAX_CLASSES = 100_000
UNMATCHED = -1
_DECIMAL_COMMA = re.compile(r"[+-]?(0|[1-9][0-9]*),[0-9]+")
Parsed = TypeVar("Parsed")
Labels = Factor[str | None]


@dataclass(frozen=True)
class Column:
    name: str
    """As the header spells it."""
    called: str = field(compare=False)
    """As the config spells it."""
    source: int = 0
    """0 for the dataset's own table; the models' files follow."""
    parts: tuple[str, ...] = ()
    """If it is made of several columns, their names."""
    extract: str | None = None
    """A regular expression that finds the label in each cell."""
    item: str | None = None
    """Which of the scores in each cell it stands for: a map's key, or a place in a list."""
    unanswered: "Unanswered | None" = None
    """For a score that a row without a valid answer need not have."""
    graded: bool = False
    """Whether words such as pass and fail stand for numbers in it."""
    partial: bool = False
    """For a measure that only some rows need have."""
    one_hot: "tuple[tuple[str, Column], ...]" = ()
    """For labels that are written as a yes or no for each class: each class, with the column of its marks."""

    @property
    def names(self) -> tuple[str, ...]:
        """The columns to read for it."""
        return self.parts or (self.name,)


class Unanswered(NamedTuple):
    answers: Column
    invalid: frozenset[str | None]
    score: float
    """It fills the gaps of those rows."""


def names_in(columns: Iterable[Column], source: int) -> list[str]:
    """What to read from one table."""
    return list(dict.fromkeys(name for column in columns if column.source == source for name in column.names))


class Place(NamedTuple):
    source: int
    row: int


class _Memo:
    def __init__(self) -> None:
        self._found: dict[Hashable, Any] = {}

    def once(self, key: Hashable, parse: Callable[[], Parsed]) -> Parsed:
        if key not in self._found:
            self._found[key] = parse()
        return cast(Parsed, self._found[key])


class Block(_Memo):
    """Rows of one table: those from `start` on, or those that a join gathered from `places`."""

    def __init__(
        self,
        table: Table,
        frame: pl.DataFrame,
        start: int = 0,
        shortened: frozenset[str] = frozenset(),
        places: Ints | None = None,
    ) -> None:
        super().__init__()
        self.table, self.frame, self.start, self.places = table, frame, start, places
        self._shortened = shortened
        """The columns of text that the frame holds as codes or integers."""
        self._origin = start if places is None else places

    def row_in_table(self, row: int) -> int:
        return self.start + row if self.places is None else int(self.places[row])

    def never_empty(self) -> "Block":
        """With an empty row if it has none, since a pick of `UNMATCHED` looks at the last."""
        return self if self.frame.height else Block(self.table, self.frame.clear(1), places=np.array([UNMATCHED]))

    def cells(self, name: str) -> pl.Series:
        """Under a neutral name, since polars reads some names as patterns. Durations become seconds."""
        cells = self.frame.get_column(name).alias("cell")
        if name in self._shortened:
            return cells.cast(pl.String)
        return cells.dt.total_microseconds() / 1e6 if cells.dtype == pl.Duration else cells

    def series(self, name: str) -> pl.Series:
        return self._parsed(self.table.cells.single, name)

    def typed(self, name: str) -> pl.Series:
        return self._parsed(self.table.cells.typed, name)

    def _parsed(self, parse: Callable[[pl.Series], pl.Series], name: str) -> pl.Series:
        return self.once((parse.__name__, name), lambda: self.table.parsed(parse, self.cells(name), name, self._origin))

    def _answers(self, name: str, extract: str | None) -> pl.Series:
        """Codes and integers stay short, unless their text must be looked into."""
        if extract is not None:
            items, cells = self.series(name), self.cells(name)
            found = extracted(items, extract)
            if cells.dtype != pl.String:
                return found
            # A reply such as [[7]] may be meant as it is written, and not as a list of one item.
            return found.fill_null(extracted(cells.set(cells.eq_missing(items), None), extract))
        return self.frame.get_column(name).alias("cell") if name in self._shortened else self.series(name)

    def numbers(self, name: str, extract: str | None = None, graded: bool = False) -> Floats:
        def parse() -> Floats:
            series = self._answers(name, extract)
            series = as_grades(series) if graded else series
            if series.dtype.is_float():  # NaN already stands for missing, so nothing need be looked at
                return series.cast(pl.Float64).to_numpy()
            if name in self._shortened and isinstance(series.dtype, pl.Enum):
                with suppress(CellError):  # reading every row will name the one at fault
                    return self.table.cells.numbers(series.dtype.categories).gather(series.to_physical()).to_numpy()
            return self.table.parsed(self.table.cells.numbers, series, name, self._origin).to_numpy()

        return self.once(("numbers", name, extract, graded), parse)

    def packed(self, name: str) -> Packed:
        try:
            return self.once(("packed", name), lambda: unpack(self.cells(name)))
        except UnpackingError as error:
            place = self.table.locate(self.row_in_table(error.row)) if error.row else self.table.name
            raise RefusedError(f"{place}: column '{name}' is named under `scores`, but {error}.") from None

    def labels(self, name: str, limit: int, extract: str | None = None) -> Labels:
        # One value may be spelled in several ways, so the exact limit is left to whoever counts them.
        return self.once(
            ("labels", name, extract), lambda: factorize(self._answers(name, extract), 2 * limit).map(self._label)
        )

    def _label(self, text: str | None) -> str | None:
        if text and self.table.decimal == "," and _DECIMAL_COMMA.fullmatch(text):
            text = text.replace(",", ".")
        return canonical(text or "") or None

    def keys(self, *names: str) -> pl.Series:
        """Ids or groups as integers or trimmed text, with `12.0` as `12`. Several columns are joined by commas."""
        if len(names) == 1:
            return self._keys(names[0])
        first, *others = (self._keys(name).cast(pl.String).str.replace_all(r"[,\\]", r"\$0") for name in names)
        return reduce(lambda joined, part: joined + ", " + part, others, first)

    def short_keys(self, *names: str) -> pl.Series:
        """The same, but text that spells integers may come as those."""
        if len(names) == 1 and names[0] in self._shortened and self.frame.schema[names[0]].is_integer():
            return self.frame.get_column(names[0]).alias("cell")
        return self.once(("keys", names), lambda: self.keys(*names))

    def _keys(self, name: str) -> pl.Series:
        series = self.series(name)
        if self.frame.get_column(name).dtype.is_integer() or series.dtype.is_integer():
            return series
        if series.dtype.is_float():
            series = series.fill_nan(None)
            if (whole := series.cast(pl.Int64, strict=False)).eq_missing(series).all():
                return whole
        text = series.cast(pl.String).str.strip_chars()
        if text.str.ends_with(".0").any():
            text = text.str.replace(r"^(-?[0-9]+)\.0$", "$1")
        if text.str.contains("e+", literal=True).any():  # R writes 100000 as 1e+05
            round_numbers = text.filter(text.str.contains(r"^[1-9](\.[0-9]+)?e\+[0-9]{2}$")).unique()
            text = text.replace({number: canonical(number) for number in round_numbers})
        return plain_times(text).replace("", None)


class Chunk(_Memo):
    """The same rows of each table. A pick lists them within a block; None means all of it."""

    def __init__(self, blocks: Sequence[Block], picks: Sequence[Ints | None] = (None,)) -> None:
        super().__init__()
        self.blocks, self.picks = blocks, picks
        own, pick = blocks[0], picks[0]
        self.position = range(own.start, own.start + len(own.frame)) if pick is None else pick + own.start
        if own.places is not None:
            self.position = (own.places if pick is None else own.places[pick]).astype(np.int64)

    def __len__(self) -> int:
        return len(self.position)

    def take(self, rows: Ints) -> "Chunk":
        return Chunk(self.blocks, [rows if pick is None else pick[rows] for pick in self.picks])

    def numbers(self, column: Column) -> Floats:
        """Float64, with NaN where there is no value."""
        block, pick = self.blocks[column.source], self.picks[column.source]

        def picked() -> Floats:
            if excuse := column.unanswered:
                given = self.numbers(replace(column, unanswered=None))
                excused = np.isnan(given) & self.labels(excuse.answers).among(excuse.invalid)
                return np.where(excused, excuse.score, given)
            values = (
                block.numbers(column.name, column.extract, column.graded)
                if column.item is None
                else self.packed(column).of(column.item)
            )
            return values if pick is None else np.where(pick == UNMATCHED, np.nan, values[pick])

        return self.once(("numbers", column), picked)

    def packed(self, column: Column) -> Packed:
        """The scores in a column of lists or maps, for all the rows of its block."""
        return self.blocks[column.source].packed(column.name)

    def extent(self, column: Column) -> tuple[float, float]:
        """The lowest and highest number, or NaN if one is missing."""
        values = self.numbers(column)
        return self.once(
            ("extent", column), lambda: (float(values.min(initial=np.inf)), float(values.max(initial=-np.inf)))
        )

    def dtype(self, column: Column) -> pl.DataType:
        return self.blocks[column.source].frame.get_column(column.name).dtype

    def precision(self, column: Column) -> Precision:
        dtype = self.dtype(column)
        return "float32" if dtype == pl.Float32 else "float16" if dtype == pl.Float16 else "float64"

    def labels(self, column: Column, limit: int = MAX_CLASSES) -> Labels:
        """Canonical labels, with None for an empty cell."""
        if column.one_hot:
            return self.once(("labels", column), lambda: self._marked_classes(column))
        whole, pick = self.blocks[column.source].labels(column.name, limit, column.extract), self.picks[column.source]
        if pick is None:
            return whole

        def picked() -> Labels:
            codes = whole.codes[pick].astype(np.min_scalar_type(len(whole.values)))
            codes[pick == UNMATCHED] = len(whole.values)
            return Factor([*whole.values, None], codes)

        return self.once(("labels", column), picked)

    def marks(self, column: Column) -> Floats:
        """1 for yes, 0 for no and NaN for no value. Any other cell counts as more than one yes."""
        if column.item is not None:
            numbers = self.numbers(column)
            return np.where((numbers != 0) & (numbers != 1) & ~np.isnan(numbers), 2, numbers)
        cells = self.labels(column).map(lambda text: (text or "nan").lower())
        values = [1 if one in YES else 0 if one in NO else np.nan if means_no_value(one) else 2 for one in cells.values]
        return np.array(values, float)[cells.codes]

    def _marked_classes(self, column: Column) -> Labels:
        """A row without a yes has no label."""
        marks = np.nan_to_num([self.marks(one) for _, one in column.one_hot])
        if (several := (yeses := marks.sum(axis=0)) > 1).any():
            raise RefusedError(
                f"{self.locate(column, int(several.argmax()))}: '{column.called}' should say yes to one class and no "
                f"to the others. If a row may have several labels, {FOR_SEVERAL_LABELS}."
            )
        codes = np.where(yeses == 1, marks.argmax(axis=0), len(marks)).astype(np.min_scalar_type(len(marks)))
        return Factor([*(label for label, _ in column.one_hot), None], codes)

    def cells(self, column: Column) -> pl.Series:
        """The values as they were read, which may be lists."""
        return self._picked(self.blocks[column.source].cells(column.name), column)

    def series(self, column: Column) -> pl.Series:
        """One value in each row. A list of one item is that item."""
        return self._picked(self.blocks[column.source].series(column.name), column)

    def typed(self, column: Column) -> pl.Series:
        """Numbers if every value is one."""
        return self._picked(self.blocks[column.source].typed(column.name), column)

    def keys(self, column: Column) -> pl.Series:
        block = self.blocks[column.source]
        return self._picked(block.once(("keys", column.names), lambda: block.keys(*column.names)), column)

    def short_keys(self, column: Column) -> pl.Series:
        """For hashing and matching, which take an integer and its text for the same."""
        return self._picked(self.blocks[column.source].short_keys(*column.names), column)

    def hashes(self, column: Column) -> Hashes:
        return self.once(("hashes", column), lambda: hash_column(self.short_keys(column)))

    def place(self, column: Column, row: int) -> Place:
        block, pick = self.blocks[column.source], self.picks[column.source]
        if pick is not None and pick[row] == UNMATCHED:
            return Place(0, int(self.position[row]))
        return Place(column.source, block.row_in_table(row if pick is None else int(pick[row])))

    def locate(self, column: Column, row: int) -> str:
        """The file and line of a value, to start a refusal with. It reads the file again."""
        source, row = self.place(column, row)
        return self.blocks[source].table.locate(row)

    def _picked(self, series: pl.Series, column: Column) -> pl.Series:
        pick = self.picks[column.source]
        return series if pick is None else gathered(series, pick)


def gathered(cells: pl.Series, pick: Ints) -> pl.Series:
    """With null for `UNMATCHED`, which the cast sees to."""
    return cells.gather(pl.Series(pick).cast(pl.UInt32, strict=False))
