"""Pairs the models of long tables. The result has one row for each id and sample."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from evalreport.common.arrays import Ints
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted
from evalreport.data.chunks.chunk import UNMATCHED, Block, Chunk, Column
from evalreport.data.columns.layout import Layout
from evalreport.data.reading.joins import first_difference, present_ids

Join = Callable[[Sequence[Block]], tuple[Chunk, list[str]]]
"""Lines up tables that have one row for each id."""


@dataclass(frozen=True)
class _Cases:
    """The distinct ids of a long table, numbered in the order in which they first occur."""

    of_row: Ints
    first_row: Ints

    @staticmethod
    def of(ids: pl.Series) -> "_Cases":
        ranks = ids.rank("dense").to_numpy()
        _, firsts, codes = np.unique(ranks, return_index=True, return_inverse=True)
        return _Cases(np.argsort(np.argsort(firsts))[codes], np.sort(firsts))


def paired(layout: Layout, blocks: Sequence[Block], columns: Iterable[Column], join: Join) -> tuple[Chunk, list[str]]:
    """A model's first sample for an id goes with the others' first, its second with their second, and so on."""
    members = layout.members.values()
    cases = {at: _Cases.of(present_ids(layout, blocks[at], at)) for at in {one.source for one in members}}
    joined, warnings = join(
        [Block(one.table, one.frame[cases[at].first_row]) if at in cases else one for at, one in enumerate(blocks)]
    )
    matches = [np.arange(len(joined)) if pick is None else pick for pick in joined.picks]
    samples = [_samples(cases[one.source], one.rows, matches[one.source]) for one in members]
    most = np.maximum.reduce([np.ones(len(joined), np.int64), *(counts for counts, _, _ in samples)])
    case = np.repeat(np.arange(len(joined)), most)
    sample = np.arange(len(case)) - np.repeat(np.cumsum(most) - most, most)
    picks = [match[case] for match in matches]
    for source in cases:
        picks[source] = np.full(len(case), UNMATCHED)
    for member, (counts, starts, rows) in zip(members, samples, strict=True):
        picks.append(np.where(sample < counts[case], rows.take(starts[case] + sample, mode="clip"), UNMATCHED))
        # What is no model's own, such as the target, is read from the first model that has the row.
        picks[member.source] = np.where(picks[member.source] == UNMATCHED, picks[-1], picks[member.source])
    if 0 in cases:
        picks[0] = np.where(picks[0] == UNMATCHED, cases[0].first_row[case], picks[0])
    chunk = Chunk([*blocks, *(blocks[one.source] for one in members)], picks)
    if layout.spec.missing != "drop" and not layout.part:
        _refuse_gaps(layout, chunk, case)
    _refuse_differences(layout, chunk, columns)
    return chunk, warnings


def _samples(cases: _Cases, rows: Ints, match: Ints) -> tuple[Ints, Ints, Ints]:
    """A model's rows sorted by id, after how many it has for each of the dataset's ids and where those start."""
    own = cases.of_row[rows]
    counts = np.bincount(own, minlength=len(cases.first_row))
    starts = np.cumsum(counts) - counts
    return np.where(match == UNMATCHED, 0, counts[match]), starts[match], rows[np.argsort(own, kind="stable")]


def _refuse_gaps(layout: Layout, chunk: Chunk, case: Ints) -> None:
    assert layout.id
    for source, member in layout.members.items():
        if (lacking := np.asarray(chunk.picks[source]) == UNMATCHED).any():
            row = int(lacking.argmax())
            alike = case == case[row]
            raise RefusedError(
                f"{layout.config.where('models', member.model, 'by')}: model '{member.model}' lacks "
                f"{counted(int(lacking.sum()))}. For the id '{chunk.keys(layout.id)[row]}' it has "
                f"{int((alike & ~lacking).sum())} where {int(alike.sum())} should be, and models are compared on "
                "the same rows. Set `missing: drop` on the dataset to evaluate the rows that every model has."
            )


def _refuse_differences(layout: Layout, chunk: Chunk, columns: Iterable[Column]) -> None:
    assert layout.id
    given = [column for outputs in layout.outputs.values() for column in outputs.columns()]
    free = {*layout.ids, *(set(layout.carried) - {*layout.described(), *given})}  # each model keeps its own
    for column in set(columns) - free:
        for source, member in layout.members.items():
            if member.source == column.source:
                own = replace(column, source=source)
                if (row := first_difference(chunk, column, own)) is not None:
                    raise RefusedError(
                        f"{chunk.locate(own, row)}: column '{column.name}' has '{chunk.cells(own)[row]}' for the id "
                        f"'{chunk.keys(layout.id)[row]}', and '{chunk.cells(column)[row]}' in another row. It is "
                        "shared by the models of a long table, so it must be the same for all of them. If those "
                        "rows are different cases, add the column that tells them apart to the dataset's `id`."
                    )
