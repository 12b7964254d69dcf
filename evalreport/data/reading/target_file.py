"""Labels that are in a file of their own. It is held in memory, and the dataset's rows look theirs up by id."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from evalreport.arrays import Hashes, Ints
from evalreport.data.chunks.chunk import UNMATCHED, Block, Column
from evalreport.data.columns.layout import TARGET_FILE, Layout
from evalreport.data.reading.joins import unique_ids
from evalreport.data.tables.table import NoRowsError
from evalreport.hashing import hash_column


def read_labels(layout: Layout, names: Sequence[str]) -> Block:
    """Until the first label arrives, the file may have only its header. One empty row then stands for it."""
    table = layout.tables[TARGET_FILE]
    try:
        return Block(table, table.read(names))
    except NoRowsError:
        if layout.spec.missing != "pending":
            raise
        return Block(table, pl.DataFrame(schema=dict.fromkeys(names, pl.String)).clear(1))


@dataclass(frozen=True, eq=False)
class TargetFile:
    """Its ids are indexed once, so that a chunk of a stream costs no more than its own rows."""

    block: Block
    own_id: Column
    """The id in the dataset's own table."""
    ids: pl.Series
    hashes: Hashes
    """Those of the ids, sorted."""
    rows: Ints
    """The row of each hash."""

    @staticmethod
    def of(layout: Layout, block: Block) -> "TargetFile":
        fix = "Keep one label for each, or add the column that tells the rows apart to the dataset's `id`."
        is_blank = len(block.frame) == 1 and not any(cells.count() for cells in block.frame)
        ids = pl.Series([""]) if is_blank else unique_ids(block, layout.ids[TARGET_FILE], fix)
        hashes = hash_column(ids)
        rows = np.argsort(hashes)
        return TargetFile(block, layout.ids[0], ids, hashes[rows], rows)

    def rows_for(self, own: Block) -> Ints:
        """For each of the dataset's rows, its row here or `UNMATCHED`. Rows that share an id share a label."""
        wanted = own.keys(*self.own_id.names)
        hashes = hash_column(wanted.fill_null(0 if wanted.dtype.is_integer() else ""))
        order, places = np.argsort(hashes), np.empty(len(hashes), np.intp)
        places[order] = self.hashes.searchsorted(hashes[order])  # many times faster with sorted keys
        rows = self.rows[places.clip(max=len(self.rows) - 1)]
        found = self.ids.gather(rows)
        if found.dtype != wanted.dtype:
            found, wanted = found.cast(pl.String), wanted.cast(pl.String)
        return np.where(found.eq_missing(wanted).to_numpy(), rows, UNMATCHED)
