"""Keeps a streamed table on disk in a short form, so that its text is parsed once however many passes there are."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import polars as pl

from evalreport.common.arrays import Ints
from evalreport.data.chunks.chunk import Block
from evalreport.data.tables import Table
from evalreport.data.tables.scratch import CELL, Scratch, Shelf

Blocks = Iterator[Callable[[], Block]]
"""The ways to read each of a table's blocks, in order. A worker may be sent one."""

_SAMPLE = 8000
_FEW_VALUES = 2000


@dataclass(frozen=True)
class Stored:
    """One block, with a frame for each column and then one for its `places`, if it has them."""

    shelf: Shelf
    rows: int
    shortened: frozenset[str]
    is_gathered: bool


class Spool:
    """It draws blocks from their source only as far as a pass has come, so a fault is met no later than without it."""

    def __init__(self, table: Table, names: Sequence[str], source: Iterator[Stored]) -> None:
        self._table, self._source = table, source
        self._places = {name: place for place, name in enumerate(names)}
        self._stored: list[Stored] = []
        self._fault: BaseException | None = None

    def blocks(self, names: Sequence[str]) -> Blocks:
        start = 0
        for index in count():
            if index == len(self._stored) and not self._draw():
                return
            stored = self._stored[index]
            columns = {name: stored.shelf[self._places[name]] for name in names}
            places = stored.shelf[len(self._places)] if stored.is_gathered else None
            yield partial(_block, self._table, columns, stored.rows, start, stored.shortened, places)
            start += stored.rows

    def filled(self) -> "Spool":
        while self._draw():
            pass
        return self

    def _draw(self) -> bool:
        if self._fault:  # the source ended with it, which must not pass for the end of the rows
            raise self._fault
        try:
            stored = next(self._source, None)
        except BaseException as fault:
            self._fault = fault
            raise
        self._stored += filter(None, [stored])
        return stored is not None


def store(scratch: Scratch, frame: pl.DataFrame, places: Ints | None = None) -> Stored:
    columns = [_shortened(cells.alias("cell")) for cells in frame]
    changed = [cells.name for cells, short in zip(frame, columns, strict=True) if short.dtype != cells.dtype]
    columns += [] if places is None else [pl.Series(places).shrink_dtype()]
    shelf = scratch.put(cells.to_frame(CELL) for cells in columns)
    return Stored(shelf, frame.height if places is None else len(places), frozenset(changed), places is not None)


def shelved(scratch: Scratch, table: Table, numeric: Collection[str], read: Callable[[], pl.DataFrame]) -> Stored:
    """`numeric` columns are never wanted as text."""
    frame = read()
    parsed = [
        _parsed(table, cells.alias("cell")).alias(cells.name) if cells.name in numeric else cells for cells in frame
    ]
    return replace(store(scratch, pl.DataFrame(parsed)), rows=frame.height)


def _parsed(table: Table, cells: pl.Series) -> pl.Series:
    """Fractions as such. Anything doubtful stays text, for the pass that needs it to judge."""
    if (
        cells.dtype != pl.String
        or (some := _sample(cells)).n_unique() <= _FEW_VALUES
        or not table.holds_fractions(some)
    ):
        return cells
    numbers = table.sound_numbers(cells)
    return cells if numbers is None else numbers


def _shortened(cells: pl.Series) -> pl.Series:
    """Text as codes or as integers, where a cast gives the very same text back."""
    if cells.dtype != pl.String or not cells.count():
        return cells
    sample = _sample(cells)
    if len(values := sample.unique().drop_nulls()) > _FEW_VALUES:
        integers = None if _integers(sample) is None else _integers(cells)
        return cells if integers is None else integers
    coded = cells.cast(pl.Enum(values.sort()), strict=False)
    if coded.null_count() == cells.null_count():
        return coded
    values = pl.concat([values, cells.filter(coded.is_null()).unique().drop_nulls()])
    return cells if len(values) > 10 * _FEW_VALUES else cells.cast(pl.Enum(values.sort()), strict=False)


def _integers(cells: pl.Series) -> pl.Series | None:
    integers = cells.cast(pl.Int64, strict=False)
    return integers.shrink_dtype() if integers.cast(pl.String).equals(cells) else None


def _sample(cells: pl.Series) -> pl.Series:
    return cells.gather_every(len(cells) // _SAMPLE + 1)


def _block(
    table: Table,
    columns: Mapping[str, Callable[[], pl.DataFrame]],
    rows: int,
    start: int,
    shortened: frozenset[str],
    places: Callable[[], pl.DataFrame] | None,
) -> Block:
    frame = pl.DataFrame([read().to_series().alias(name) for name, read in columns.items()] or None, height=rows)
    return Block(table, frame, start, shortened, places().to_series().to_numpy() if places else None)
