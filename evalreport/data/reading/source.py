"""Reads a dataset's rows: all at once if they fit in memory, and otherwise as a stream of chunks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

import polars as pl

from evalreport.common.arrays import Ints
from evalreport.common.resources import Resources
from evalreport.core.batch import Held
from evalreport.data.chunks.chunk import Block, Chunk, Column, names_in
from evalreport.data.columns.layout import TARGET_FILE, Layout, several
from evalreport.data.reading import long
from evalreport.data.reading.budget import Budget, CrowdedError, Work
from evalreport.data.reading.joins import Matching, in_step, refuse_unlike_twins
from evalreport.data.reading.stream import Outcome, Piece, Stream, from_disk, parsed, read_again
from evalreport.data.reading.stream_join import StreamJoin
from evalreport.data.tables import Table
from evalreport.data.tables.scratch import Scratch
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

    def map(self, work: Callable[[Chunk], Outcome], columns: Iterable[Column]) -> Iterator[Outcome]:
        yield work(self.chunk)


RowSource = Whole | Stream


def open_source(layout: Layout, work: Work, resources: Resources) -> tuple[Layout, RowSource]:
    """Stream what would crowd the memory, unless something needs all the rows at once."""
    twins, members = [column for pair in layout.twins for column in pair], layout.members
    columns = [*work.columns, *twins]
    read = [replace(one, source=members[one.source].source) if one.source in members else one for one in columns]
    read += dict.fromkeys(Column(name, name, one.source) for one in members.values() for name, _ in one.by)
    budget, source = Budget(layout, work := replace(work, columns=read), resources), None
    if budget.holds_whole():
        with suppress(CrowdedError):
            source = _read_whole(layout, read, budget)
    found = source or _stream(layout, work, budget, resources)
    layout = long.checked(layout, columns, found.map) if members else layout
    if twins:
        list(found.map(partial(refuse_unlike_twins, layout.twins), twins))
    return layout, found


def read_training(table: Table, columns: Iterable[Column]) -> Whole:
    """The training file, with its columns spelled as the dataset spells them."""
    names = {table.find(column.called) or column.name: column.name for column in columns}
    frame = table.read(list(names)).rename(names)
    return Whole(Chunk([Block(table, frame)]))


def _awaits_rows(layout: Layout, source: int) -> bool:
    """Until the first label arrives, the target's file may have only its header."""
    if layout.has_target_file and source == TARGET_FILE and layout.spec.missing == "pending":
        try:
            next(layout.tables[source].chunks([], 1))
        except NoRowsError:
            return True
    return False


def _read_whole(layout: Layout, columns: Sequence[Column], budget: Budget) -> Whole:
    def block(source: int) -> Block:
        table, names = layout.tables[source], names_in(columns, source)
        if _awaits_rows(layout, source):
            return Block(table, pl.DataFrame(schema=dict.fromkeys(names, pl.String)))
        return Block(table, table.read(names, partial(budget.spend, source)))

    blocks, matching = [block(source) for source in range(len(layout.tables) - len(layout.members))], Matching(layout)
    others, own = range(1, len(blocks)), blocks[0]
    if not layout.ids:
        return Whole(Chunk(blocks, [None, *(in_step(layout, own, blocks[source], source) for source in others)]))
    picks: Sequence[Ints | None]
    if layout.members:
        picks = long.paired(layout, blocks, matching)
    else:
        picks = [None, *(matching.matched(source, Chunk([own]), Chunk([blocks[source]])) for source in others)]
    blocks += [blocks[member.source] for member in layout.members.values()]
    warnings = [warning for source in others for warning in matching.judge(source)]
    return Whole(Chunk([one.never_empty() for one in blocks], picks), warnings)


def _stream(layout: Layout, work: Work, budget: Budget, resources: Resources) -> Stream:
    rows, at_once = budget.chunks()
    numeric, here = _only_numbers(layout, work), replace(resources, workers=None)

    def alone(source: int) -> Stream:
        table, names = layout.tables[source], names_in(work.columns, source)
        if not table.is_sequential:
            return read_again(table, names[:1], rows, at_once, resources)
        # A join may write parsed chunks as text again, with points, among those that stayed text.
        may_parse = source == 0 or table.decimal == "."
        keep = partial(parsed, Scratch(), table, names_in(numeric, source) if may_parse else ())
        outcomes = here.spread(keep, table.chunks(names, rows, budget.text_bytes), at_once)
        stored = list(here.progress.track(outcomes, f"Reading {table.name}", -(-table.estimated_rows() // rows)))
        return Stream([table], [from_disk(stored)], [one.rows for one in stored], at_once, here)

    stream, sources = alone(0), range(len(layout.tables) - len(layout.members))
    if len(layout.tables) > 1:
        given = list(work.columns)
        for key in () if layout.members else layout.ids[1:]:
            given.remove(key)  # once, since it may have another role too
        others = [None if _awaits_rows(layout, source) else alone(source) for source in sources[1:]]
        join = StreamJoin(layout, stream, others, [names_in(given, source) for source in sources], budget)
        stream = join.by_part() if layout.members else join.in_order(rows)
    # A function's answers wait in a temporary folder, where every pass must find them.
    stays = work.calls_functions and resources.workers and not resources.workers.share_temporary_files
    # Users' models are called from the main thread alone, since they may not be safe in others.
    stream = replace(stream, at_once=1) if work.runs_models else stream
    return replace(stream, stays_here=True) if stays else replace(stream, resources=resources)


def _only_numbers(layout: Layout, work: Work) -> list[Column]:
    """The columns whose spelling nothing will ask for."""
    if work.runs_models or layout.members:
        return []
    numbers = [layout.weight, *layout.features, *layout.holding("numbers")]
    spelled = [layout.group, layout.part, *layout.ids, *layout.carried, *chain.from_iterable(layout.twins)]
    spelled += [*layout.holding("labels"), *layout.holding("cells")]
    for axis in (axis for slicer in layout.slicers for axis in slicer.axes):
        (numbers if axis.bins else spelled).append(axis.column)
    for key, column in layout.truth.items():
        (numbers if key == "target" and work.predicts_amounts else spelled).append(column)
    for own in layout.outputs.values():
        numbers += [own.get("score"), *own.scores.values(), *several(own, "measures").values()]
        spelled += [own.packed, *own.predictions.values()]
        (numbers if work.predicts_amounts else spelled).append(own.prediction)
    spelled += [column for column in numbers if column and column.extract]
    taken = {(column.source, name) for column in spelled if column for name in column.names}
    return [column for column in numbers if column and (column.source, column.name) not in taken]
