"""A dataset as chunks that are read in turn, in each of several passes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, chain, repeat
from operator import call
from typing import TypeVar

import numpy as np
import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.common.resources import Resources
from evalreport.data.chunks.chunk import UNMATCHED, Block, Chunk, Column, names_in
from evalreport.data.reading.spool import Blocks, Spool
from evalreport.data.tables import Table

Outcome = TypeVar("Outcome")
Piece = Callable[[], Chunk]


@dataclass
class Stream:
    tables: Sequence[Table]
    """The dataset's own, and then those that are joined to it."""
    rows: int
    """The most in one chunk."""
    at_once: int
    """How many chunks this process may work on at a time."""
    resources: Resources
    spool: Spool | None = None
    """Without one, each pass reads the table itself."""
    joined: Sequence[Spool] = ()
    """For each other table, its rows in the order of the dataset's."""
    warnings: Sequence[str] = ()
    sizes: list[int] = field(default_factory=list)
    """The rows of each chunk, once a pass has gone through them."""
    picks: Sequence[Callable[[], pl.DataFrame]] = ()
    """Where long tables are paired: for each chunk, a column of picks for each source."""
    shared: Mapping[int, int] = field(default_factory=dict)
    """For the source of each model of a long table, that table's."""
    stays_here: bool = False
    """Whether this process must make the batches, though there are workers to count them."""

    @property
    def sends_rows(self) -> bool:
        """Whether a piece takes its rows along to a worker, which otherwise reads them itself."""
        return bool(self.spool or self.joined or self.stays_here) or not self.tables[0].is_portable

    def sample(self, columns: Iterable[Column]) -> Chunk:
        """The first chunk that has rows, from which to judge what the columns hold."""
        for piece in self.pieces(columns):
            if len(chunk := piece()):
                return chunk
        raise self._no_rows()

    def pieces(self, columns: Iterable[Column]) -> Iterator[Piece]:
        columns = [
            replace(one, source=self.shared[one.source]) if one.source in self.shared else one for one in columns
        ]
        own = (self.spool.blocks if self.spool else self._blocks)(names_in(columns, 0))
        others = [spool.blocks(names_in(columns, source)) for source, spool in enumerate(self.joined, 1)]
        chunks = zip(zip(own, *others, strict=True), self.picks or repeat(None), strict=False)
        return (partial(_chunk, reads, picks, [*self.shared.values()]) for reads, picks in chunks)

    def counted(self) -> list[int]:
        """The rows of each chunk."""
        return self.sizes or list(self.map(len, [], placed=False))

    def map(
        self, work: Callable[[Chunk], Outcome], columns: Iterable[Column], placed: bool = True
    ) -> Iterator[Outcome]:
        """`placed` says whether the work needs the rows' positions, which may take a pass to learn."""
        table = self.tables[0]
        if placed and not (self.sizes or self.spool) and table.chunk_starts(self.rows) is None:
            self.counted()
        total = len(self.sizes) or -(-table.estimated_rows() // self.rows)
        runs, total = self.resources.runs(self.pieces(columns), total, self.sends_rows)
        outcomes = self.resources.spread(partial(_sized, work), runs, self.at_once)
        sizes = []
        for size, outcome in chain.from_iterable(
            self.resources.progress.track(outcomes, f"Checking {table.name}", total)
        ):
            sizes.append(size)
            yield outcome
        if self.sizes not in ([], sizes):
            raise RefusedError(f"{table.name} changed while it was being read. Run again when it is complete.")
        self.sizes = sizes
        if not any(sizes):
            raise self._no_rows()

    def _blocks(self, names: Sequence[str]) -> Blocks:
        table = self.tables[0]
        starts = table.chunk_starts(self.rows) or chain([0], accumulate(self.sizes), repeat(0))
        for read, start in zip(table.chunks(names, self.rows), starts, strict=False):
            yield partial(_block, table, read, start)

    def _no_rows(self) -> RefusedError:
        return RefusedError(f"No rows of {self.tables[0].name} are left after its `filter`.")


def _block(table: Table, read: Callable[[], pl.DataFrame], start: int) -> Block:
    return Block(table, read(), start)


def _chunk(reads: Sequence[Callable[[], Block]], picks: Callable[[], pl.DataFrame] | None, shared: list[int]) -> Chunk:
    blocks = [read() for read in reads]
    if picks:
        return Chunk([*blocks, *(blocks[source] for source in shared)], [pick.to_numpy() for pick in picks()])
    lacking = [np.False_ if block.places is None else block.places == UNMATCHED for block in blocks]
    return Chunk(blocks, [np.where(rows, UNMATCHED, np.arange(rows.size)) if rows.any() else None for rows in lacking])


def _sized(work: Callable[[Chunk], Outcome], pieces: Sequence[Piece]) -> list[tuple[int, Outcome]]:
    return [(len(chunk), work(chunk)) for chunk in map(call, pieces)]
