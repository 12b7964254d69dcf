"""Lines up a model's own file with the dataset's rows."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl

from evalreport.arrays import Bools, Ints
from evalreport.data.chunks.chunk import UNMATCHED, Block
from evalreport.data.columns.layout import Layout
from evalreport.data.tables import Table, is_flat
from evalreport.errors import RefusedError
from evalreport.wording import counted, listed

_MOST_COMPARED = 5


def match_rows(layout: Layout, own: Block, other: Block, source: int, needed: Bools) -> tuple[Ints | None, list[str]]:
    """For each of the dataset's rows, its row in the other file (None: the same one), and any warnings."""
    ours, theirs = own.table.name, other.table.name
    if not layout.ids:
        rows = _by_position(own, other)
        return rows, list(islice(_signs_of_disorder(layout, other.table, rows), 1))
    left, right = _unique_ids(own, layout.ids[0].name), _unique_ids(other, layout.ids[source].name)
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


def _signs_of_disorder(layout: Layout, other: Table, rows: Ints | None) -> Iterator[str]:
    """Columns of both files that hold the same keys, or the same true labels, in different rows."""
    scored = {column.name for outputs in layout.outputs.values() for column in outputs.columns()}
    pairs = [(name, found) for name in layout.table.columns if (found := other.find(name)) and found not in scored]
    if not (pairs := pairs[:_MOST_COMPARED]):
        return
    try:
        frames = layout.table.read([name for name, _ in pairs]), other.read([name for _, name in pairs])
    except RefusedError:  # only some files of a folder have the column, and the config does not need it
        return
    for name, found in pairs:
        dtypes = frames[0][name].dtype, frames[1][found].dtype
        if not all(is_flat(dtype) and not dtype.is_float() for dtype in dtypes):
            continue
        ours = Block(layout.table, frames[0]).keys(name).cast(pl.String)
        theirs = Block(other, frames[1]).keys(found).cast(pl.String)
        if ours.equals(theirs if rows is None else theirs.gather(rows)):
            continue
        is_key = ours.n_unique() == len(ours) and ours.is_in(theirs.implode()).all()
        if is_key or (layout.target and name == layout.target.name and ours.sort().equals(theirs.sort())):
            yield (
                f"{other.name} is matched by position, but its column '{found}' has the values of "
                f"{layout.table.name} in another order. If the rows are out of step, the results are wrong: "
                "give the dataset an `id` that both hold."
            )


def _unique_ids(block: Block, name: str) -> pl.Series:
    ids = block.keys(name)
    if ids.has_nulls():
        raise RefusedError(
            f"{block.table.locate(ids.is_null().arg_true()[0])}: the id in column '{name}' is missing "
            f"({counted(ids.null_count())} in all). Files are joined on it, so every row needs one."
        )
    if len(repeats := (~ids.is_first_distinct()).arg_true()):
        examples = ids.gather(repeats).unique(maintain_order=True)
        raise RefusedError(
            f"{block.table.locate(repeats[0])}: duplicate id in column '{name}': {listed(examples.head(3))} "
            f"({counted(len(repeats), 'repeat')} in all). Files are joined on it, so it must be unique."
        )
    return ids
