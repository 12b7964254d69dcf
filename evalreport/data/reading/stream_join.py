"""Joins tables that are larger than the memory, on their ids.

Both sides are divided on disk by a hash of the id, into parts that fit. Each part is matched alone, and the matched
rows are then gathered into the dataset's own chunks. So the rows keep their order, as they do in memory.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import pairwise

import numpy as np
import polars as pl

from evalreport.common.arrays import Ints
from evalreport.common.threads import few_at_a_time
from evalreport.data.chunks.chunk import UNMATCHED, Chunk, Column
from evalreport.data.columns.layout import TARGET_FILE, Layout
from evalreport.data.columns.split_column import rows_of_part
from evalreport.data.reading.ids import Faults, judge_match, refuse_absent, refuse_repeats, rows_of
from evalreport.data.reading.spool import Spool, Stored, store
from evalreport.data.reading.stream import Stream
from evalreport.data.tables.scratch import Scratch, Shelf
from evalreport.data.tables.shard import stacked

_FEWEST_ROWS = 1 << 17  # smaller parts save less memory than the libraries take, and cost time for each pair
_ID, _ROW, _NEEDED, _OWN_ROW = "id", "row", "needed", "own row"


@dataclass(frozen=True)
class _Side:
    """One table's rows: their ids and numbers, and whatever else is to travel with them."""

    pieces: Callable[[int], Iterable[pl.DataFrame]]
    """Those of one part, in the table's order."""
    rows: int
    """How many to hold at a time."""
    absent: Faults = field(default_factory=Faults)

    def groups(self, part: int) -> Iterator[pl.DataFrame]:
        """A part is one group, unless very many of its rows share an id."""
        waiting: list[pl.DataFrame] = []
        held = 0
        for piece in self.pieces(part):
            waiting.append(piece)
            if (held := held + piece.height) > 2 * self.rows:
                yield stacked(waiting, piece.columns)
                waiting, held = [], 0
        if waiting:
            yield stacked(waiting, waiting[0].columns)


@dataclass
class _Matched:
    own_repeats: Faults
    repeats: Faults
    lacking: Faults
    surplus: Faults
    rows: int
    shelves: list[tuple[range, Shelf]]
    """The matched rows, with a frame for each of a range of the dataset's chunks."""


def joined(layout: Layout, own: Stream, files: Iterable[tuple[Stream | None, Sequence[str]]]) -> Stream:
    """`files` has each joined table as a stream of its own, or None if it has no rows, and the columns it gives."""
    local = replace(own, resources=replace(own.resources, workers=None))
    _count(local)
    others = list(files)
    has_models = len(others) > layout.has_target_file
    size = max(own.rows, _FEWEST_ROWS)
    unique = [other for other, _ in others if other] + [local] * has_models
    parts = max(1, -(-max(map(_count, unique), default=0) // size))

    @cache
    def own_side(key: Column) -> _Side:
        keyed = partial(_keyed, key, layout.part if has_models else None, ())
        columns = [key, *filter(None, [layout.part])]
        if parts == 1 and not has_models:  # few labels: the dataset's ids need not go to disk
            return _Side(lambda _: (rows for rows, _ in local.map(keyed, columns)), size)
        return _divided(local, keyed, columns, parts, size)

    bounds = np.cumsum([0, *local.sizes])
    spools, warnings = [], []
    for source, (other, names) in enumerate(others, 1):
        given = [Column(name, name) for name in names]
        theirs, key = _Side(lambda _: [], size), replace(layout.ids[source], source=0)
        if other:
            theirs = _divided(other, partial(_keyed, key, None, given), [key, *given], parts, size)
        is_model = not (layout.has_target_file and source == TARGET_FILE)
        ours = own_side(layout.label_key if layout.label_key and not is_model else layout.ids[0])
        match = partial(_match, ours, theirs, is_model, bounds, Scratch())
        outcomes = few_at_a_time(match, range(parts), min(own.at_once, parts))
        found = list(own.resources.progress.track(outcomes, f"Joining {layout.tables[source].name}", parts))
        warnings += _judge(layout, source, ours, theirs, found, is_model)
        gather = partial(_gather, [shelf for one in found for shelf in one.shelves], names, bounds, Scratch())
        spools.append(Spool(layout.tables[source], names, few_at_a_time(gather, range(len(local.sizes)), own.at_once)))
        spools[-1].filled()  # which frees the files of the stages before it
    return replace(own, tables=layout.tables, joined=spools, warnings=warnings, sizes=local.sizes)


def _count(stream: Stream) -> int:
    return sum(stream.sizes) or sum(stream.map(len, [], placed=False))


def _keyed(key: Column, part: Column | None, given: Sequence[Column], chunk: Chunk) -> tuple[pl.DataFrame, Faults]:
    """The rows that have an id, and those that have none."""
    ids, start = chunk.short_keys(key), chunk.blocks[0].start
    rows = pl.DataFrame(
        {
            _ID: ids,
            _ROW: pl.int_range(start, start + len(chunk), eager=True),
            **({_NEEDED: rows_of_part(chunk, part, "test")} if part else {}),
            **{str(place): chunk.cells(column) for place, column in enumerate(given)},
        }
    )
    if not ids.has_nulls():
        return rows, Faults()
    return rows.drop_nulls(_ID), _faults(rows, ids.is_null())


def _faults(rows: pl.DataFrame, at_fault: pl.Series) -> Faults:
    return Faults.of(rows[_ID], at_fault, rows[_ROW])


def _divided(
    stream: Stream, keyed: Callable[[Chunk], tuple[pl.DataFrame, Faults]], columns: list[Column], parts: int, size: int
) -> _Side:
    scratch = Scratch()

    def divide(chunk: Chunk) -> tuple[Shelf, Faults]:
        rows, absent = keyed(chunk)
        part = (_hashes(rows[_ID]).to_numpy() % parts).astype(np.min_scalar_type(parts))
        ends = np.bincount(part, minlength=parts).cumsum()
        return scratch.put(_cut(rows[np.argsort(part, kind="stable")], [0, *ends.tolist()])), absent

    shelves, absent = zip(*stream.map(divide, columns), strict=True)
    return _Side(lambda part: (shelf[part]() for shelf in shelves), size, sum(absent, Faults()))


def _hashes(ids: pl.Series) -> pl.Series:
    """The same for an integer and its text, since a file of each kind may hold the id."""
    integers = ids.cast(pl.Int64, strict=False)
    if not integers.has_nulls():
        return integers.hash()
    return integers.hash().zip_with(integers.is_not_null(), ids.cast(pl.String).hash())


def _cut(rows: pl.DataFrame, bounds: Iterable[int]) -> Iterator[pl.DataFrame]:
    return (rows.slice(start, end - start) for start, end in pairwise(bounds))


def _distinct(groups: Iterable[pl.DataFrame]) -> tuple[pl.DataFrame, Faults]:
    """The first row of each id, and the repeats."""
    kept, repeats = None, Faults()
    for group in groups:
        kept = group if kept is None else stacked([kept, group], group.columns)
        if kept[_ID].n_unique() < kept.height:
            is_first = kept[_ID].is_first_distinct()
            kept, repeats = kept.filter(is_first), repeats + _faults(kept, ~is_first)
    return pl.DataFrame(schema={_ID: pl.Int64, _ROW: pl.Int64}) if kept is None else kept.rechunk(), repeats


def _match(ours: _Side, theirs: _Side, is_model: bool, bounds: Ints, scratch: Scratch, part: int) -> _Matched:
    other, repeats = _distinct(theirs.groups(part))
    groups: Iterable[pl.DataFrame] = ours.groups(part)
    found = _Matched(Faults(), repeats, Faults(), Faults(), 0, [])
    if is_model:
        only, found.own_repeats = _distinct(groups)
        groups = [only]
    unused = np.ones(other.height, bool)
    for own in groups:
        pick = rows_of(own[_ID], other[_ID])
        has = pick != UNMATCHED
        if is_model and not has.all():
            found.lacking += _faults(own, pl.Series(~has) & own.get_column(_NEEDED, default=True))
        if len(rows := own[_ROW].to_numpy()[has]):
            unused[pick := pick[has]] = False
            first, last = (bounds.searchsorted(rows[[0, -1]], "right") - 1).tolist()
            matched = other.drop(_ID)[pick].with_columns(pl.Series(_OWN_ROW, rows))
            shelf = scratch.put(_cut(matched, rows.searchsorted(bounds[first : last + 2]).tolist()))
            found.shelves.append((range(first, last + 1), shelf))
            found.rows += len(rows)
    if is_model and unused.any():
        found.surplus = _faults(other, pl.Series(unused))
    return found


def _judge(layout: Layout, source: int, ours: _Side, theirs: _Side, found: list[_Matched], is_model: bool) -> list[str]:
    """The refusals come in the order that they have in memory."""
    if is_model:
        refuse_absent(layout, 0, ours.absent)
        refuse_repeats(layout, 0, sum((one.own_repeats for one in found), Faults()))
    refuse_absent(layout, source, theirs.absent)
    refuse_repeats(layout, source, sum((one.repeats for one in found), Faults()))
    lacking, surplus = sum((one.lacking for one in found), Faults()), sum((one.surplus for one in found), Faults())
    return judge_match(layout, source, lacking, surplus, any(one.rows for one in found)) if is_model else []


def _gather(
    shelves: Sequence[tuple[range, Shelf]], names: Sequence[str], bounds: Ints, scratch: Scratch, chunk: int
) -> Stored:
    """The other table's row for each of a chunk's rows, or an empty one."""
    start, size = int(bounds[chunk]), int(bounds[chunk + 1] - bounds[chunk])
    places = np.full(size, UNMATCHED)
    pieces = [shelf[chunk - chunks.start]() for chunks, shelf in shelves if chunk in chunks]
    pieces = pieces or [shelf[0]().clear() for _, shelf in shelves[:1]]  # for the columns' types
    if not pieces:
        return store(scratch, pl.DataFrame(schema=dict.fromkeys(names, pl.String)).clear(size), places)
    matched, order = stacked(pieces, pieces[0].columns).rechunk(), np.full(size, UNMATCHED)
    rows = matched[_OWN_ROW].to_numpy() - start
    places[rows], order[rows] = matched[_ROW].to_numpy(), np.arange(len(rows))
    index = pl.Series(order).cast(pl.UInt32, strict=False)  # null where unmatched
    return store(
        scratch, pl.DataFrame([matched[str(at)].gather(index).alias(one) for at, one in enumerate(names)]), places
    )
