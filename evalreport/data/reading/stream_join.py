"""Joins tables that are larger than the memory, on their ids.

Both sides are divided on disk by a hash of the id, into parts that fit. Each part is matched alone, and the matched
rows are then gathered into the dataset's own chunks. So the rows keep their order, as they do in memory.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain, pairwise

import numpy as np
import polars as pl

from evalreport.common.arrays import Ints
from evalreport.common.threads import few_at_a_time
from evalreport.data.chunks.chunk import UNMATCHED, Chunk, Column
from evalreport.data.columns.layout import Layout
from evalreport.data.reading.ids import ID, ROW, Matching, keyed
from evalreport.data.reading.spool import Spool, Stored, store
from evalreport.data.reading.stream import Stream
from evalreport.data.tables.scratch import Scratch, Shelf
from evalreport.data.tables.shard import stacked

_FEWEST_ROWS = 1 << 17  # smaller parts save less memory than the libraries take, and cost time for each pair
_OWN_ROW = "own row"
Side = Callable[[int], Iterable[pl.DataFrame]]
"""Gives the keyed rows of one part of a table, in the table's order."""
_Matched = tuple[range, Shelf]
"""Matched rows, with a frame for each of a range of the dataset's chunks."""


def joined(layout: Layout, own: Stream, others: Sequence[tuple[Stream | None, Sequence[str]]]) -> Stream:
    """`others` has each joined table as a stream of its own, or None if it has no rows, and the columns it gives."""
    matching = Matching(layout)
    bounds, has_models = np.cumsum([0, *own.counted()]), len(others) > layout.has_target_file
    size, split = max(own.rows, _FEWEST_ROWS), layout.part if has_models else None
    unique = [other for other, _ in others if other] + [own] * has_models
    parts = max(1, -(-max((sum(one.counted()) for one in unique), default=0) // size))

    @cache
    def own_side(key: Column) -> Side:
        if parts == 1 and not has_models:  # few labels: the dataset's ids need not go to disk
            return lambda _: own.map(partial(keyed, key, None, ()), [key])
        return divided(own, key, split, (), parts)

    def match(source: int, ours: Side, theirs: Side, scratch: Scratch, part: int) -> list[_Matched]:
        groups: Iterable[pl.DataFrame] = _groups(ours(part), size)
        groups = [matching.distinct(0, groups)] if matching.is_model(source) else groups
        other = matching.distinct(source, _groups(theirs(part), size))
        return [
            one for rows in groups for one in _shelved(rows, other, matching.pick(source, rows, other), bounds, scratch)
        ]

    spools, warnings = [], []
    for source, (other, names) in enumerate(others, 1):
        theirs = divided(other, layout.ids[source], None, names, parts)
        work = partial(match, source, own_side(matching.own_key(source)), theirs, Scratch())
        outcomes = few_at_a_time(work, range(parts), min(own.at_once, parts))
        found = [*chain(*own.resources.progress.track(outcomes, f"Joining {layout.tables[source].name}", parts))]
        warnings += matching.judge(source)
        gather = partial(_gather, found, names, bounds, Scratch())
        spools.append(Spool(layout.tables[source], names, few_at_a_time(gather, range(len(own.sizes)), own.at_once)))
        spools[-1].filled()  # which frees the files of the stages before it
    return replace(own, tables=layout.tables, joined=spools, warnings=warnings)


def divided(stream: Stream | None, key: Column, split: Column | None, given: Sequence[str], parts: int) -> Side:
    """Puts a table on disk, in parts by a hash of the id."""
    scratch = Scratch()

    def divide(chunk: Chunk) -> Shelf:
        rows = keyed(key, split, given, chunk)
        part = (_hashes(rows[ID]).to_numpy() % parts).astype(np.min_scalar_type(parts))
        ends = np.bincount(part, minlength=parts).cumsum()
        return scratch.put(_cut(rows[np.argsort(part, kind="stable")], [0, *ends.tolist()]))

    columns = [Column(name, name) for name in (*key.names, *(split.names if split else ()), *given)]
    shelves = list(stream.map(divide, columns)) if stream else []
    return lambda part: (shelf[part]() for shelf in shelves)


def _hashes(ids: pl.Series) -> pl.Series:
    """The same for an integer and its text, since a file of each kind may hold the id."""
    integers = ids.cast(pl.Int64, strict=False)
    if not integers.has_nulls():
        return integers.hash()
    return integers.hash().zip_with(integers.is_not_null(), ids.cast(pl.String).fill_null("").hash())


def _cut(rows: pl.DataFrame, bounds: Iterable[int]) -> Iterator[pl.DataFrame]:
    return (rows.slice(start, end - start) for start, end in pairwise(bounds))


def _groups(pieces: Iterable[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    """A part is one group, unless very many of its rows share an id."""
    waiting: list[pl.DataFrame] = []
    held = 0
    for piece in pieces:
        waiting.append(piece)
        if (held := held + piece.height) > 2 * rows:
            yield stacked(waiting, piece.columns)
            waiting, held = [], 0
    if waiting:
        yield stacked(waiting, waiting[0].columns)


def _shelved(own: pl.DataFrame, other: pl.DataFrame, pick: Ints, bounds: Ints, scratch: Scratch) -> Iterator[_Matched]:
    if len(rows := own[ROW].to_numpy()[has := pick != UNMATCHED]):
        first, last = (bounds.searchsorted(rows[[0, -1]], "right") - 1).tolist()
        matched = other.drop(ID)[pick[has]].with_columns(pl.Series(_OWN_ROW, rows))
        yield range(first, last + 1), scratch.put(_cut(matched, rows.searchsorted(bounds[first : last + 2]).tolist()))


def _gather(shelves: Sequence[_Matched], names: Sequence[str], bounds: Ints, scratch: Scratch, chunk: int) -> Stored:
    """The other table's row for each of a chunk's rows, or an empty one."""
    start, size = int(bounds[chunk]), int(bounds[chunk + 1] - bounds[chunk])
    places = np.full(size, UNMATCHED)
    pieces = [shelf[chunk - chunks.start]() for chunks, shelf in shelves if chunk in chunks]
    pieces = pieces or [shelf[0]().clear() for _, shelf in shelves[:1]]  # for the columns' types
    if not pieces:
        return store(scratch, pl.DataFrame(schema=dict.fromkeys(names, pl.String)).clear(size), places)
    matched, order = stacked(pieces, pieces[0].columns).rechunk(), np.full(size, UNMATCHED)
    rows = matched[_OWN_ROW].to_numpy() - start
    places[rows], order[rows] = matched[ROW].to_numpy(), np.arange(len(rows))
    index = pl.Series(order).cast(pl.UInt32, strict=False)  # null where unmatched
    return store(
        scratch, pl.DataFrame([matched[str(at)].gather(index).alias(one) for at, one in enumerate(names)]), places
    )
