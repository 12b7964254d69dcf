"""Reads a dataset's rows: all at once if they fit in memory, and otherwise as a stream of chunks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from evalreport.common.resources import Resources
from evalreport.core.batch import Held
from evalreport.data.chunks.chunk import Block, Chunk, Column, names_in
from evalreport.data.columns.layout import TARGET_FILE, Layout
from evalreport.data.columns.split_column import rows_of_part
from evalreport.data.reading.budget import Budget, CrowdedError, Work
from evalreport.data.reading.joins import match_labels, match_rows, refuse_unlike_twins
from evalreport.data.reading.long import paired
from evalreport.data.reading.spool import Spool
from evalreport.data.reading.stream import Outcome, Piece, Stream
from evalreport.data.tables import Table
from evalreport.data.tables.table import NoRowsError

__all__ = ["Outcome", "Piece", "RowSource", "Whole", "open_source", "read_training"]


class Whole:
    """All the rows, read once for every model."""

    def __init__(self, chunk: Chunk, warnings: Iterable[str] = ()) -> None:
        self.chunk, self.warnings = chunk, list(warnings)
        self.tables = [block.table for block in chunk.blocks]

    def sample(self, columns: Iterable[Column]) -> Chunk:
        return self.chunk

    def pieces(self, columns: Iterable[Column]) -> Iterator[Piece]:
        yield Held(self.chunk)

    def map(
        self, work: Callable[[Chunk], Outcome], columns: Iterable[Column], placed: bool = True
    ) -> Iterator[Outcome]:
        yield work(self.chunk)


RowSource = Whole | Stream


def open_source(layout: Layout, work: Work, resources: Resources) -> RowSource:
    """Stream what would crowd the memory, unless something needs all the rows at once."""
    work = replace(work, columns=[*work.columns, *(column for pair in layout.twins for column in pair)])
    budget = Budget(layout, work, resources)
    if budget.holds_whole():
        with suppress(CrowdedError):
            return _read_whole(layout, list(dict.fromkeys(work.columns)), budget)
    return _stream(layout, work, budget, resources)


def read_training(table: Table, columns: Iterable[Column]) -> Whole:
    """The training file, with its columns spelled as the dataset spells them."""
    names = {table.find(column.called) or column.name: column.name for column in columns}
    frame = table.read(list(names)).rename(names)
    return Whole(Chunk([Block(table, frame)]))


def _may_be_empty(layout: Layout, source: int) -> bool:
    """Until the first label arrives, the target's file may have only its header."""
    return layout.has_target_file and source == TARGET_FILE and layout.spec.missing == "pending"


def _read_whole(layout: Layout, columns: Sequence[Column], budget: Budget) -> Whole:
    members = layout.members
    read = [replace(one, source=members[one.source].source) if one.source in members else one for one in columns]

    def block(source: int) -> Block:
        table, names = layout.tables[source], names_in(read, source)
        try:
            return Block(table, table.read(names, partial(budget.spend, source)))
        except NoRowsError:
            if not _may_be_empty(layout, source):
                raise
            return Block(table, pl.DataFrame(schema=dict.fromkeys(names, pl.String)).clear(1))

    blocks = [block(source) for source in range(len(layout.tables) - len(members))]
    chunk, warnings = paired(layout, blocks, columns, partial(_joined, layout)) if members else _joined(layout, blocks)
    refuse_unlike_twins(layout.twins, chunk)
    return Whole(chunk, warnings)


def _joined(layout: Layout, blocks: Sequence[Block]) -> tuple[Chunk, list[str]]:
    own = Chunk(blocks[:1])
    if len(blocks) == 1:
        return own, []
    needed = rows_of_part(own, layout.part, "test") if layout.part else np.ones(len(own), bool)
    matches = [
        (match_labels(layout, blocks[0], blocks[source]), [])
        if layout.has_target_file and source == TARGET_FILE
        else match_rows(layout, blocks[0], blocks[source], source, needed)
        for source in range(1, len(blocks))
    ]
    chunk = Chunk(blocks, [None, *(pick for pick, _ in matches)])
    return chunk, [warning for _, warnings in matches for warning in warnings]


def _stream(layout: Layout, work: Work, budget: Budget, resources: Resources) -> Stream:
    rows, at_once = budget.chunks()
    numeric, here = _only_numbers(layout, work), replace(resources, workers=None)

    def alone(source: int, resources: Resources) -> Stream:
        table, names, spool = layout.tables[source], names_in(work.columns, source), None
        if table.is_sequential:
            chunks, spread = table.chunks(names, rows, budget.text_bytes), partial(here.spread, at_once=at_once)
            spool = Spool.of(table, names, names_in(numeric, source), chunks, spread)
        return Stream([table], rows, at_once, resources, spool)

    stream = alone(0, resources)
    if len(layout.tables) > 1:
        from evalreport.data.reading.stream_join import joined

        def other(source: int) -> tuple[Stream | None, list[str]]:
            found, given = alone(source, here), list(work.columns)
            given.remove(layout.ids[source])  # once, since it may have another role too
            try:
                next(found.pieces([]))
            except NoRowsError:
                if not _may_be_empty(layout, source):
                    raise
                return None, names_in(given, source)
            return found, names_in(given, source)

        stream = joined(layout, stream, map(other, range(1, len(layout.tables))))
    if layout.twins:
        list(stream.map(partial(refuse_unlike_twins, layout.twins), [one for pair in layout.twins for one in pair]))
    # Users' models are called from the main thread alone, since they may not be safe in others.
    return replace(stream, at_once=1) if work.runs_models else stream


def _only_numbers(layout: Layout, work: Work) -> list[Column]:
    """The columns whose spelling nothing will ask for."""
    if work.runs_models:
        return []
    numbers, spelled = [layout.weight, *layout.features], [layout.group, layout.part, *layout.ids, *layout.carried]
    spelled += [
        *layout.targets.values(),
        *layout.of_kind.holding(),
        *(column for pair in layout.twins for column in pair),
    ]
    (numbers if work.predicts_amounts else spelled).append(layout.target)
    for axis in (axis for slicer in layout.slicers for axis in slicer.axes):
        (numbers if axis.spec.bins else spelled).append(axis.column)
    for own in layout.outputs.values():
        numbers += [own.score, *own.scores.values(), *own.of_kind.holding("numbers"), *own.measures.values()]
        spelled += [own.packed, *own.predictions.values(), *own.of_kind.holding("labels", "cells")]
        (numbers if work.predicts_amounts else spelled).append(own.prediction)
    spelled += [column for column in numbers if column and column.extract]
    taken = {(column.source, name) for column in spelled if column for name in column.names}
    return [column for column in numbers if column and (column.source, column.name) not in taken]
