"""The way to a dataset's rows: one chunk in memory, or many read one after another."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import TypeVar

import numpy as np
import polars as pl

from evalreport.batch import Held
from evalreport.data.chunks.chunk import Block, Chunk, Column
from evalreport.data.columns.layout import TARGET_FILE, Layout
from evalreport.data.columns.split_column import rows_of_part
from evalreport.data.reading.joins import match_rows, refuse_unlike_twins
from evalreport.data.reading.long import paired
from evalreport.data.reading.target_file import TargetFile, read_labels
from evalreport.data.tables import Table
from evalreport.errors import RefusedError
from evalreport.resources import Resources
from evalreport.wording import counted

Outcome = TypeVar("Outcome")
Piece = Callable[[], Chunk]

_BYTES_A_CELL = 32  # as read, as parsed and as encoded
_BYTES_A_MODEL = 60  # what the engine needs for a row
_MOST_ROWS = 1 << 20
_MOST_BYTES = 1 << 29
_FEWEST_ROWS = 64
_PIECES_FOR_WORKERS = 8


class Whole:
    """All the rows, read once for every model."""

    def __init__(self, chunk: Chunk, warnings: Iterable[str] = ()) -> None:
        self.chunk, self.warnings = chunk, list(warnings)
        self.tables = [block.table for block in chunk.blocks]

    def sample(self, columns: Iterable[Column]) -> Chunk:
        return self.chunk

    def pieces(self, columns: Iterable[Column]) -> Iterator[Piece]:
        yield Held(self.chunk)

    def map(self, work: Callable[[Chunk], Outcome], columns: Iterable[Column]) -> Iterator[Outcome]:
        yield work(self.chunk)


class Stream:
    """Chunks in order, read anew in each pass. The first pass learns where each one starts."""

    def __init__(self, table: Table, rows: int, resources: Resources, truth: TargetFile | None = None) -> None:
        self.table, self.rows, self.resources, self.truth = table, rows, resources, truth
        self.tables = [table, truth.block.table] if truth else [table]
        self.warnings: list[str] = []
        self._sizes: list[int] = []

    def sample(self, columns: Iterable[Column]) -> Chunk:
        """The first chunk that has rows, from which to judge what the columns hold."""
        for piece in self.pieces(columns):
            if len(chunk := piece()):
                return chunk
        raise self._no_rows()

    def pieces(self, columns: Iterable[Column]) -> Iterator[Piece]:
        starts = [0, *accumulate(self._sizes)]
        columns = [*columns, self.truth.own_id] if self.truth else columns
        for index, read in enumerate(self.table.chunks(_names(columns, 0), self.rows)):
            yield partial(_read, self.table, read, starts[min(index, len(starts) - 1)], self.truth)

    def map(self, work: Callable[[Chunk], Outcome], columns: Iterable[Column]) -> Iterator[Outcome]:
        spread = self.resources.workers.map if self.resources.workers else map
        total = len(self._sizes) or -(-self.table.estimated_rows() // self.rows)
        outcomes = spread(partial(_sized, work), self.pieces(columns))
        sizes = []
        for size, outcome in self.resources.progress.track(outcomes, f"Checking {self.table.name}", total):
            sizes.append(size)
            yield outcome
        if self._sizes not in ([], sizes):
            raise RefusedError(f"{self.table.name} changed while it was being read. Run again when it is complete.")
        self._sizes = sizes
        if not any(sizes):
            raise self._no_rows()

    def _no_rows(self) -> RefusedError:
        return RefusedError(f"No rows of {self.table.name} are left after its `filter`.")


RowSource = Whole | Stream


def _read(table: Table, read: Callable[[], pl.DataFrame], start: int, truth: TargetFile | None) -> Chunk:
    own = Block(table, read(), start)
    return Chunk([own, truth.block], [None, truth.rows_for(own)]) if truth else Chunk([own])


def _sized(work: Callable[[Chunk], Outcome], piece: Piece) -> tuple[int, Outcome]:
    chunk = piece()
    return len(chunk), work(chunk)


def open_source(
    layout: Layout, columns: Iterable[Column], models: int, obstacle: str | None, resources: Resources, cells: int = 0
) -> RowSource:
    """Stream what would crowd the memory, unless something (the obstacle) needs all the rows at once."""
    columns = list(dict.fromkeys([*columns, *(column for pair in layout.twins for column in pair)]))
    if layout.members:
        obstacle = obstacle or "pairing the rows of a long table"
    if len(layout.tables) > 1 + layout.has_target_file or not layout.table.streams:
        obstacle = obstacle or ("joining a model's own file" if layout.table.streams else "this file format")
    rows = layout.table.estimated_rows() + (layout.training.estimated_rows() if layout.training else 0)
    # The models of a long table that is the dataset's own share its rows between them.
    sharing = [source for source, member in layout.members.items() if member.source == 0][1:]
    cells += sum(column.source not in sharing for column in columns)
    row_bytes = _BYTES_A_CELL * cells + _BYTES_A_MODEL * (models - len(sharing))
    if obstacle and rows * row_bytes // 2 > resources.memory:
        raise RefusedError(
            f"{layout.where()}: {obstacle} cannot stream: it needs all the rows in memory. About "
            f"{counted(rows)} of {counted(len(columns), 'column')} take {rows * row_bytes / 2e6:,.0f} MB, "
            f"and `engine.memory` is {resources.memory / 1e6:,.0f} MB. Raise it, use fewer rows, or "
            "evaluate prediction columns of one CSV or Parquet table."
        )
    size = min(_MOST_ROWS, min(resources.memory // 6, _MOST_BYTES) // row_bytes)
    if resources.workers:
        size = min(size, -(-rows // _PIECES_FOR_WORKERS))
    if not obstacle and (resources.workers or rows * row_bytes > resources.memory // 2):
        truth = None
        if layout.has_target_file:
            truth = TargetFile.of(layout, read_labels(layout, _names(columns, TARGET_FILE)))
        return Stream(layout.table, max(size, _FEWEST_ROWS), resources, truth)
    return _read_whole(layout, columns)


def read_training(table: Table, columns: Iterable[Column]) -> Whole:
    """The training file, with its columns spelled as the dataset spells them."""
    names = {table.find(column.called) or column.name: column.name for column in columns}
    frame = table.read(list(names)).rename(names)
    return Whole(Chunk([Block(table, frame)]))


def _read_whole(layout: Layout, columns: Sequence[Column]) -> Whole:
    members = layout.members
    read = [replace(one, source=members[one.source].source) if one.source in members else one for one in columns]
    tables = layout.tables[: len(layout.tables) - len(members)]
    blocks = [
        read_labels(layout, _names(read, source))
        if layout.has_target_file and source == TARGET_FILE
        else Block(table, table.read(_names(read, source)))
        for source, table in enumerate(tables)
    ]
    chunk, warnings = paired(layout, blocks, columns, partial(_joined, layout)) if members else _joined(layout, blocks)
    refuse_unlike_twins(layout, chunk)
    return Whole(chunk, warnings)


def _joined(layout: Layout, blocks: Sequence[Block]) -> tuple[Chunk, list[str]]:
    own = Chunk(blocks[:1])
    if len(blocks) == 1:
        return own, []
    needed = rows_of_part(own, layout.part, "test") if layout.part else np.ones(len(own), bool)
    matches = [
        (TargetFile.of(layout, blocks[source]).rows_for(blocks[0]), [])
        if layout.has_target_file and source == TARGET_FILE
        else match_rows(layout, blocks[0], blocks[source], source, needed)
        for source in range(1, len(blocks))
    ]
    chunk = Chunk(blocks, [None, *(pick for pick, _ in matches)])
    return chunk, [warning for _, warnings in matches for warning in warnings]


def _names(columns: Iterable[Column], source: int) -> list[str]:
    return list(dict.fromkeys(name for column in columns if column.source == source for name in column.names))
