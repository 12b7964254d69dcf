"""Lines up a model's own file with the dataset's rows."""

import numpy as np
import polars as pl

from evalreport.arrays import Bools, Ints
from evalreport.data.chunks.chunk import UNMATCHED, Block, Chunk, Column
from evalreport.data.columns.layout import Layout
from evalreport.data.reading.disorder import disorder_warnings
from evalreport.data.tables import Table, is_flat
from evalreport.errors import RefusedError
from evalreport.wording import counted, listed

_NAME_THE_MODELS = "If a column says which model each row is from, name it under the model's `by`."


def match_rows(layout: Layout, own: Block, other: Block, source: int, needed: Bools) -> tuple[Ints | None, list[str]]:
    """For each of the dataset's rows, its row in the other file (None: the same one), and any warnings."""
    ours, theirs = own.table.name, other.table.name
    if not layout.ids:
        rows = _by_position(own, other)
        return rows, disorder_warnings(layout, own, other, source, rows)
    left, right = unique_ids(own, layout.ids[0]), unique_ids(other, layout.ids[source])
    if left.dtype != right.dtype:
        left, right = left.cast(pl.String), right.cast(pl.String)
    joined = left.to_frame("id").join(right.to_frame("id").with_row_index(), "id", "left", maintain_order="left")
    pick = joined["index"].cast(pl.Int64).fill_null(UNMATCHED).to_numpy()
    unused = np.ones(len(right), bool)
    unused[pick[pick != UNMATCHED]] = False
    lacking = left.filter((pick == UNMATCHED) & needed)
    surplus = right.clear() if layout.spec.filter else right.filter(unused)
    if unused.all() or (layout.spec.missing == "refuse" and len(lacking) + len(surplus)):
        faults = [
            f"{counted(len(ids), 'id')} of {holder} not in {lacker} ({listed(ids.head(3))})"
            for ids, holder, lacker in ((lacking, ours, theirs), (surplus, theirs, ours))
            if len(ids)
        ]
        fix = "" if unused.all() else ", or set `missing: drop` to evaluate the rows that are in both"
        raise RefusedError(f"The ids do not match: {'; '.join(faults)}. Make them agree{fix}.")
    left_out = f"{theirs} has {counted(len(surplus))} whose id {ours} lacks, which are left out."
    return pick, [left_out] if len(surplus) else []


def _by_position(own: Block, other: Block) -> Ints | None:
    """The other file has the rows that pass the filter, or else all of them."""
    if len(own.frame) == len(other.frame):
        _refuse_unlike_gaps(own.table, other.table, len(other.frame))
        return None
    passing = own.table.passing().to_numpy()
    if len(passing) == len(other.frame):
        _refuse_unlike_gaps(own.table, other.table, len(other.frame))
        return np.flatnonzero(passing)
    skipped = [place for table in (own.table, other.table) for _, place in table.skipped()]
    hint = f" Empty rows do not count, such as {skipped[0]}." if skipped else ""
    filtered = f" ({len(own.frame):,} after its filter)" if len(own.frame) < len(passing) else ""
    raise RefusedError(
        f"{other.table.name} has {counted(len(other.frame))} and {own.table.name} has {len(passing):,}{filtered}, "
        f"so they cannot be matched by position.{hint} Give the dataset an `id` that both hold."
    )


def _refuse_unlike_gaps(own: Table, other: Table, rows: int) -> None:
    """Skipping a missing value in each file keeps their lengths equal, and shifts the rows in between."""
    if not (theirs := other.skipped()) or not (ours := own.skipped()):
        return
    inner = [[before for before, _ in gaps if before < rows] for gaps in (ours, theirs)]
    if inner[0] != inner[1]:
        raise RefusedError(
            f"{own.name} and {other.name} are matched by position, but have empty rows in different places, "
            f"starting at {ours[0][1]} and {theirs[0][1]}. If those are missing values, the rows are out of step "
            "without them. Give the dataset an `id` that both hold, or delete the empty rows if they mean nothing."
        )


def present_ids(block: Block, column: Column) -> pl.Series:
    ids = block.keys(*column.names)
    if ids.has_nulls():
        raise RefusedError(
            f"{block.table.locate(ids.is_null().arg_true()[0])}: the id in column '{column.name}' is missing "
            f"({counted(ids.null_count())} in all). Rows are joined on it, so every row needs one."
        )
    return ids


def unique_ids(block: Block, column: Column, fix: str = _NAME_THE_MODELS) -> pl.Series:
    ids = present_ids(block, column)
    if len(repeats := (~ids.is_first_distinct()).arg_true()):
        examples = ids.gather(repeats).unique(maintain_order=True)
        raise RefusedError(
            f"{block.table.locate(repeats[0])}: duplicate id in column '{column.name}': {listed(examples.head(3))} "
            f"({counted(len(repeats), 'repeat')} in all). Files are joined on it, so it must be unique. {fix}"
        )
    return ids


def first_difference(chunk: Chunk, first: Column, second: Column) -> int | None:
    """The first row that both columns' tables have, and in which the columns differ."""
    left, right = (chunk.keys(one) if is_flat(chunk.cells(one).dtype) else chunk.cells(one) for one in (first, second))
    if left.dtype != right.dtype:
        left, right = left.cast(pl.String), right.cast(pl.String)
    differ = left.ne_missing(right).to_numpy()
    for pick in (chunk.picks[first.source], chunk.picks[second.source]):
        differ = differ if pick is None else differ & (pick != UNMATCHED)
    return int(differ.argmax()) if differ.any() else None


def refuse_unlike_twins(layout: Layout, chunk: Chunk) -> None:
    for first, second in layout.twins:
        if (row := first_difference(chunk, first, second)) is not None:
            raise RefusedError(
                f"{chunk.locate(second, row)}: the slice column '{second.name}' has '{chunk.cells(second)[row]}', "
                f"where {layout.tables[first.source].name} has '{chunk.cells(first)[row]}'. Every model is judged "
                "on the same slices, so give the column another name in one of the files."
            )
