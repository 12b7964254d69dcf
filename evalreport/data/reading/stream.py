"""A dataset as chunks that are read in turn, in each of several passes.

Parquet and Arrow are read again each time. Text is parsed once, and then waits on disk in a short form.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, chain, repeat
from typing import TypeVar

import numpy as np
import polars as pl

from evalreport.common.arrays import Ints
from evalreport.common.resources import Resources
from evalreport.data.chunks.chunk import UNMATCHED, Block, Chunk, Column, names_in
from evalreport.data.tables import Table
from evalreport.data.tables.cells.numbers import CellError
from evalreport.data.tables.scratch import Scratch

Outcome = TypeVar("Outcome")
Piece = Callable[[], Chunk]
Read = Callable[[], pl.DataFrame]
Side = Callable[[Sequence[str]], Iterable[Callable[[int], Block]]]
"""One table of a stream. For some columns, it gives the way to read each block, which is told the block's start."""
_SAMPLE = 8000
_FEW_VALUES = 2000


@dataclass(frozen=True)
class Stream:
    tables: Sequence[Table]
    """The dataset's own, and then those that are joined to it."""
    sides: Sequence[Side]
    sizes: Sequence[int]
    """The rows of each chunk. None is empty."""
    at_once: int
    """How many chunks this process may work on at a time."""
    resources: Resources
    warnings: Sequence[str] = ()
    picks: Sequence[Read] = ()
    """Where long tables are paired: for each chunk, a column of picks for each source."""
    shared: Mapping[int, int] = field(default_factory=dict)
    """For the source of each model of a long table, that table's."""
    stays_here: bool = False
    """Whether this process must make the batches, though there are workers to count them."""

    @property
    def sends_rows(self) -> bool:
        """Whether a piece takes its rows along to a worker, which otherwise reads them itself."""
        return len(self.tables) > 1 or self.stays_here or not self.tables[0].is_portable

    def sample(self, columns: Iterable[Column]) -> Chunk:
        """The first chunk, from which to judge what the columns hold."""
        return next(self.pieces(columns))()

    def pieces(self, columns: Iterable[Column]) -> Iterator[Piece]:
        columns = [
            replace(one, source=self.shared[one.source]) if one.source in self.shared else one for one in columns
        ]
        reads = zip(*(side(names_in(columns, source)) for source, side in enumerate(self.sides)), strict=True)
        chunks = zip(reads, accumulate(self.sizes, initial=0), self.picks or repeat(None), strict=False)
        return (partial(_chunk, [*self.shared.values()], *chunk) for chunk in chunks)

    def map(self, work: Callable[[Chunk], Outcome], columns: Iterable[Column]) -> Iterator[Outcome]:
        runs, total = self.resources.runs(self.pieces(columns), len(self.sizes), self.sends_rows)
        outcomes = self.resources.spread(partial(_on_each, work), runs, self.at_once)
        return chain.from_iterable(self.resources.progress.track(outcomes, f"Checking {self.tables[0].name}", total))


def _chunk(shared: list[int], reads: Sequence[Callable[[int], Block]], start: int, picks: Read | None) -> Chunk:
    blocks = [read(start) for read in reads]
    if picks:
        return Chunk([*blocks, *(blocks[source] for source in shared)], [pick.to_numpy() for pick in picks()])
    lacking = [np.False_ if block.places is None else block.places == UNMATCHED for block in blocks]
    return Chunk(blocks, [np.where(rows, UNMATCHED, np.arange(rows.size)) if rows.any() else None for rows in lacking])


def _on_each(work: Callable[[Chunk], Outcome], pieces: Sequence[Piece]) -> list[Outcome]:
    return [work(piece()) for piece in pieces]


def read_again(table: Table, columns: Sequence[str], rows: int, at_once: int, resources: Resources) -> Stream:
    """A table whose ranges of rows can be read alone. If its rows must be counted, these `columns` are read."""
    here = replace(resources, workers=None)
    counting = resources if table.is_portable else here
    counted = table.chunk_sizes(rows) or list(counting.spread(_height, table.chunks(columns, rows), at_once))
    if not any(counted):
        raise table.no_rows()

    def side(names: Sequence[str]) -> Iterator[Callable[[int], Block]]:
        chunks = zip(table.chunks(names, rows), counted, strict=True)
        return (partial(_read_block, table, read) for read, size in chunks if size)

    return Stream([table], [side], [size for size in counted if size], at_once, here)


def _height(read: Read) -> int:
    return read().height


def _read_block(table: Table, read: Read, start: int) -> Block:
    return Block(table, read(), start)


class Stored:
    """A block on disk, with a frame for each column and then one for its `places`, if it has them."""

    def __init__(self, scratch: Scratch, table: Table, frame: pl.DataFrame, places: Ints | None = None) -> None:
        columns = [_shortened(cells.alias("cell")) for cells in frame]
        self.rows, self._table = frame.height if places is None else len(places), table
        self._shortened = frozenset(old.name for old, new in zip(frame, columns, strict=True) if new.dtype != old.dtype)
        self._at, self._has_places = {name: at for at, name in enumerate(frame.columns)}, places is not None
        columns += [] if places is None else [pl.Series(places).shrink_dtype()]
        self._shelf = scratch.put(cells.to_frame() for cells in columns)

    def reader(self, names: Sequence[str]) -> Callable[[int], Block]:
        columns = {name: self._shelf[self._at[name]] for name in names}
        places = self._shelf[-1] if self._has_places else None
        return partial(_stored_block, self._table, columns, self.rows, self._shortened, places)


def from_disk(blocks: Sequence[Stored]) -> Side:
    return lambda names: (block.reader(names) for block in blocks)


def parsed(scratch: Scratch, table: Table, numeric: Collection[str], read: Read) -> Stored:
    """A block of text on disk. `numeric` columns are never wanted as text, so their fractions are stored as such."""
    frame = read()
    columns = [_fractions(table, one.alias("cell")).alias(one.name) if one.name in numeric else one for one in frame]
    return Stored(scratch, table, pl.DataFrame(columns) if columns else frame)


def _fractions(table: Table, cells: pl.Series) -> pl.Series:
    """Anything doubtful stays text, for the pass that needs it to judge."""
    if cells.dtype == pl.String and (some := _sample(cells)).n_unique() > _FEW_VALUES:
        with suppress(CellError):
            return table.cells.numbers(cells) if table.cells.typed(some).dtype.is_float() else cells
    return cells


def _shortened(cells: pl.Series) -> pl.Series:
    """Text as codes or as integers, where a cast gives the very same text back. Lists stay text."""
    if cells.dtype != pl.String or not cells.count():
        return cells
    if len(values := _sample(cells).unique().drop_nulls()) > _FEW_VALUES:
        integers = cells.cast(pl.Int64, strict=False)
        return integers.shrink_dtype() if integers.cast(pl.String).equals(cells) else cells
    coded = cells.cast(pl.Enum(values.sort()), strict=False)
    if coded.null_count() > cells.null_count():
        values = pl.concat([values, cells.filter(coded.is_null()).unique().drop_nulls()])
        coded = cells if len(values) > 10 * _FEW_VALUES else cells.cast(pl.Enum(values.sort()))
    return cells if values.str.contains("[", literal=True).any() else coded


def _sample(cells: pl.Series) -> pl.Series:
    return cells.gather_every(len(cells) // _SAMPLE + 1)


def _stored_block(
    table: Table, columns: Mapping[str, Read], rows: int, shortened: frozenset[str], places: Read | None, start: int
) -> Block:
    frame = pl.DataFrame([read().to_series().alias(name) for name, read in columns.items()] or None, height=rows)
    return Block(table, frame, start, shortened, places().to_series().to_numpy() if places else None)
