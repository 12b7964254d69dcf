"""Joins tables that are larger than the memory, on their ids.

Every table is divided on disk by a hash of the id, into parts that fit, and each part is matched as in memory.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import accumulate, pairwise

import numpy as np
import polars as pl

from evalreport.common.threads import few_at_a_time
from evalreport.data.chunks.chunk import UNMATCHED, Block, Chunk, Column, gathered
from evalreport.data.columns.layout import Layout
from evalreport.data.reading.budget import Budget
from evalreport.data.reading.joins import ID, ROW, Matching, keyed
from evalreport.data.reading.long import paired
from evalreport.data.reading.stream import Outcome, Read, Stored, Stream, from_disk
from evalreport.data.tables.scratch import Scratch, Shelf
from evalreport.data.tables.table import stacked

_FEWEST_ROWS = 1 << 17  # smaller parts save less memory than the libraries take, and cost time for each pair
_OWN_ROW = "own row"
Parts = Callable[[int], Iterable[pl.DataFrame]]
"""Gives the keyed rows of one part of a table, in the table's order, with a frame for each of its chunks."""


@dataclass(frozen=True)
class StreamJoin:
    layout: Layout
    own: Stream
    others: Sequence[Stream | None]
    """Each other table as a stream of its own, or None if it has no rows."""
    names: Sequence[Sequence[str]]
    """The columns that each table gives, starting with the dataset's."""
    budget: Budget

    def in_order(self, rows: int) -> Stream:
        """The matched rows are gathered into the dataset's own chunks, so they keep their order."""
        layout, own, matching, size = self.layout, self.own, Matching(self.layout), max(rows, _FEWEST_ROWS)
        unique = [*filter(None, self.others), *[own] * (len(self.others) > layout.has_target_file)]
        parts = -(-max((sum(one.sizes) for one in unique), default=1) // size)
        ours = cache(partial(_divided, own, layout.part, (), parts))

        def match(source: int, ours: Parts, theirs: Parts, scratch: Scratch, part: int) -> Shelf:
            """For each chunk of the dataset, its rows in this part with what they match."""
            other, pieces = self._whole(source, theirs(part)), ours(part)
            groups = [self.budget.of_few_ids(0, pieces)] if matching.is_model(source) else _groups(pieces, size)
            return scratch.put(one for group in groups for one in _matches(matching, source, group, other))

        sides, warnings = [*own.sides], []
        for source, other in enumerate(self.others, 1):
            theirs = _divided(other, None, self.names[source], parts, layout.ids[source])
            work = partial(match, source, ours(matching.own_key(source)), theirs, Scratch())
            shelves = self._each(work, parts, f"Joining {layout.tables[source].name}")
            warnings += matching.judge(source)
            gather = partial(self._gather, source, shelves, Scratch())
            sides.append(from_disk(self._each(gather, len(own.sizes), f"Ordering {layout.tables[source].name}")))
        return replace(own, tables=layout.tables, sides=sides, warnings=warnings)

    def by_part(self) -> Stream:
        """For long tables. Each part has all the rows of some ids, so it is paired alone and becomes a chunk."""
        layout, streams, matching, scratch = self.layout, [self.own, *self.others], Matching(self.layout), Scratch()
        parts = max(len(stream.sizes) for stream in streams if stream)
        divided = [_divided(one, None, self.names[at], parts, layout.ids[at]) for at, one in enumerate(streams)]

        def block(source: int, part: int) -> Block:
            rows = self._whole(source, divided[source](part)).rechunk()
            frame = stacked([rows.drop(ID, ROW)], self.names[source])
            return Block(layout.tables[source], frame, places=rows[ROW].to_numpy())

        def pair(part: int) -> tuple[int, list[Stored], Read]:
            picks = paired(layout, blocks := [block(source, part) for source in range(len(streams))], matching)
            stored = [Stored(scratch, one.table, one.frame, one.places) for one in map(Block.never_empty, blocks)]
            return len(picks[0]), stored, scratch.put([pl.DataFrame(picks, orient="col")])[0]

        sizes, stored, picks = zip(*(one for one in self._each(pair, parts, "Pairing models") if one[0]), strict=True)
        sides = [from_disk(blocks) for blocks in zip(*stored, strict=True)]
        warnings = [warning for source in range(1, len(streams)) for warning in matching.judge(source)]
        shared = {source: member.source for source, member in layout.members.items()}
        return Stream(layout.tables, sides, sizes, self.own.at_once, self.own.resources, warnings, picks, shared)

    def _each(self, work: Callable[[int], Outcome], count: int, title: str) -> list[Outcome]:
        outcomes = few_at_a_time(work, range(count), min(self.own.at_once, count))
        return list(self.own.resources.progress.track(outcomes, title, count))

    def _whole(self, source: int, pieces: Iterable[pl.DataFrame]) -> pl.DataFrame:
        held = self.budget.of_few_ids(source, pieces)
        return stacked(held, held[0].columns)

    def _gather(self, source: int, shelves: Sequence[Shelf], scratch: Scratch, chunk: int) -> Stored:
        """The other table's row for each of a chunk's rows, or an empty one."""
        pieces = [shelf[chunk]() for shelf in shelves]
        matched = stacked(pieces, pieces[0].columns).rechunk()
        rows, order = matched[_OWN_ROW].to_numpy(), np.arange(matched.height)
        order[rows - rows.min()] = np.arange(matched.height)
        matched = matched.drop(_OWN_ROW)[order]
        frame, places = stacked([matched.drop(ROW)], self.names[source]), matched[ROW].fill_null(UNMATCHED).to_numpy()
        return Stored(scratch, self.layout.tables[source], frame, places)


def _divided(stream: Stream | None, split: Column | None, given: Sequence[str], parts: int, key: Column) -> Parts:
    """Puts a table on disk, in parts by a hash of the id."""
    if stream is None:
        schema = {ID: pl.String, ROW: pl.Int64, **{str(at): pl.String for at in range(len(given))}}
        return lambda _: [pl.DataFrame(schema=schema)]
    scratch = Scratch()

    def divide(chunk: Chunk) -> Shelf:
        rows = keyed(key, split, given, chunk)
        part = (_hashes(rows[ID]).to_numpy() % parts).astype(np.min_scalar_type(parts))
        return scratch.put(_cut(rows[np.argsort(part, kind="stable")], np.bincount(part, minlength=parts).tolist()))

    columns = [Column(name, name) for name in (*key.names, *(split.names if split else ()), *given)]
    shelves = list(stream.map(divide, columns))
    return lambda part: (shelf[part]() for shelf in shelves)


def _hashes(ids: pl.Series) -> pl.Series:
    """The same for an integer and its text, since a file of each kind may hold the id."""
    integers = ids.cast(pl.Int64, strict=False)
    if not integers.has_nulls():
        return integers.hash()
    return integers.hash().zip_with(integers.is_not_null(), ids.cast(pl.String).fill_null("").hash())


def _cut(rows: pl.DataFrame, sizes: Iterable[int]) -> Iterator[pl.DataFrame]:
    return (rows.slice(start, end - start) for start, end in pairwise(accumulate(sizes, initial=0)))


def _groups(pieces: Iterable[pl.DataFrame], rows: int) -> Iterator[list[pl.DataFrame]]:
    """Any number of the dataset's rows may share a label, so a part of them need not fit in memory."""
    group: list[pl.DataFrame] = []
    held = 0
    for piece in pieces:
        if held > 2 * rows:
            yield group
            group, held = [], 0
        group.append(piece)
        held += piece.height
    yield group


def _matches(matching: Matching, source: int, own: list[pl.DataFrame], other: pl.DataFrame) -> Iterator[pl.DataFrame]:
    rows = stacked(own, own[0].columns)
    pick = matching.pick(source, rows, other)
    matched = [gathered(cells, pick) for cells in other.drop(ID).rechunk()]
    return _cut(pl.DataFrame([*matched, rows[ROW].alias(_OWN_ROW)]), map(len, own))
