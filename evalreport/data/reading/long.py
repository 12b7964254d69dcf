"""Pairs the models of long tables. The result has one row for each id and sample."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from evalreport.common.arrays import Ints
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted
from evalreport.data.chunks.chunk import UNMATCHED, Block, Chunk, Column
from evalreport.data.columns.layout import Layout
from evalreport.data.columns.long import rows_by_value
from evalreport.data.reading.joins import ID, ROW, Matching, first_difference, keyed, rows_of


def paired(layout: Layout, blocks: Sequence[Block], matching: Matching) -> list[Ints]:
    """Each source's pick. A model's first sample for an id goes with the others' first, and so on."""
    members, cases, tables = layout.members.values(), {}, [Chunk([block]) for block in blocks]
    for source in {one.source for one in members}:
        rows = keyed(layout.ids[source], None, (), tables[source])
        firsts = matching.distinct(source, rows, may_repeat=True)
        cases[source] = rows_of(rows[ID], firsts[ID])
        tables[source] = tables[source].take(rows[ROW].to_numpy().searchsorted(firsts[ROW].to_numpy()))
    size, samples = len(tables[0]), []
    matches = [np.arange(size), *(matching.matched(at, tables[0], tables[at]) for at in range(1, len(tables)))]
    for one in members:
        own = rows_by_value(blocks[one.source], one.by).get(one.value, np.zeros(0, np.intp))
        samples.append(_samples(own, cases[one.source][own], len(tables[one.source]), matches[one.source]))
    most = np.maximum.reduce([np.ones(size, np.int64), *(counts for counts, _, _ in samples)])
    case = np.repeat(np.arange(size), most)
    sample = np.arange(len(case)) - np.repeat(np.cumsum(most) - most, most)
    picks = [np.full(len(case), UNMATCHED) if at in cases else match[case] for at, match in enumerate(matches)]
    for member, (counts, starts, ordered) in zip(members, samples, strict=True):
        picks.append(np.where(sample < counts[case], ordered.take(starts[case] + sample, mode="clip"), UNMATCHED))
        # What is no model's own, such as the target, is read from the first model that has the row.
        picks[member.source] = np.where(picks[member.source] == UNMATCHED, picks[-1], picks[member.source])
    if (first_rows := tables[0].picks[0]) is not None:
        picks[0] = np.where(picks[0] == UNMATCHED, first_rows[case], picks[0])
    return picks


def _samples(rows: Ints, cases: Ints, count: int, match: Ints) -> tuple[Ints, Ints, Ints]:
    """A model's rows sorted by id, after how many it has for each of the dataset's ids and where those start."""
    counts = np.bincount(cases, minlength=count + 1)  # `UNMATCHED` finds the last, which is 0
    starts = np.cumsum(counts) - counts
    return counts[match], starts[match], np.append(rows[np.argsort(cases, kind="stable")], UNMATCHED)


def checked(layout: Layout, columns: Sequence[Column], each_chunk: Callable[..., Iterator[Any]]) -> Layout:
    """Refuses gaps, and shared cells that differ. Where a model has several samples for an id, they form a group."""
    assert layout.id
    given = [column for outputs in layout.outputs.values() for column in outputs.values()]
    free = {*layout.ids, *(set(layout.carried) - {*layout.described(), *given})}  # each model keeps its own
    shared = [column for column in dict.fromkeys(columns) if column not in free and column.source not in layout.members]
    twins = [
        (one, replace(one, source=at)) for one in shared for at, of in layout.members.items() if of.source == one.source
    ]
    complete = list(layout.members) if layout.spec.missing != "drop" and not layout.part else []
    found = list(each_chunk(partial(_survey, layout.id, complete, twins), [layout.id, *(one for one, _ in twins)]))
    for source in complete:
        if gaps := sorted(own[source] for _, own in found if source in own):
            model = layout.members[source].model
            raise RefusedError(
                f"{layout.config.where('models', model, 'by')}: model '{model}' lacks "
                f"{counted(sum(rows for *_, rows in gaps))}. {gaps[0][1]}, and models are compared on "
                "the same rows. Set `missing: drop` on the dataset to evaluate the rows that every model has."
            )
    if layout.group or not any(has_samples for has_samples, _ in found):
        return layout
    return replace(layout, group=layout.id, spec=layout.spec.model_copy(update={"group": layout.spec.id}))


def _survey(
    key: Column, complete: Iterable[int], twins: Iterable[tuple[Column, Column]], chunk: Chunk
) -> tuple[bool, Mapping[int, tuple[int, str, int]]]:
    """Whether an id repeats and, for each source that has gaps, the first one's row, its words, and their number."""
    ids, gaps = chunk.keys(key), {}
    for source in complete:
        if (lacking := np.asarray(chunk.picks[source]) == UNMATCHED).any():
            alike = (ids == ids[row := int(lacking.argmax())]).to_numpy()
            words = f"For the id '{ids[row]}' it has {(alike & ~lacking).sum()} where {alike.sum()} should be"
            gaps[source] = int(chunk.position[row]), words, int(lacking.sum())
    for column, own in () if gaps else twins:
        if (differing := first_difference(chunk, column, own)) is not None:
            raise RefusedError(
                f"{chunk.locate(own, differing)}: column '{column.name}' has '{chunk.cells(own)[differing]}' for the "
                f"id '{ids[differing]}', and '{chunk.cells(column)[differing]}' in another row. It is "
                "shared by the models of a long table, so it must be the same for all of them. If those "
                "rows are different cases, add the column that tells them apart to the dataset's `id`."
            )
    return ids.n_unique() < len(ids), gaps
