"""Lines up the files of the models and of the target with the dataset's rows."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np
import polars as pl

from evalreport.common.arrays import Bools, Ints
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted
from evalreport.data.chunks.chunk import UNMATCHED, Block, Chunk, Column
from evalreport.data.columns.layout import TARGET_FILE, Layout
from evalreport.data.reading.ids import Faults, judge_match, refuse_absent, refuse_repeats, rows_of
from evalreport.data.tables import Table, is_flat

_MOST_COMPARED = 20
_FEWEST_TELLING = 5
"""Two columns with fewer distinct values may have as many of each by chance."""


def match_rows(layout: Layout, own: Block, other: Block, source: int, needed: Bools) -> tuple[Ints | None, list[str]]:
    """For each of the dataset's rows, its row in a model's file (None: the same one), and any warnings."""
    if not layout.ids:
        rows = _by_position(own, other)
        _refuse_another_order(layout, other, source, rows)
        return rows, []
    left, right = _unique_ids(layout, own, 0), _unique_ids(layout, other, source)
    pick, unused = rows_of(left, right), np.ones(len(right), bool)
    unused[pick[pick != UNMATCHED]] = False
    lacking, surplus = Faults.of(left, pl.Series((pick == UNMATCHED) & needed)), Faults.of(right, pl.Series(unused))
    return pick, judge_match(layout, source, lacking, surplus, not unused.all())


def match_labels(layout: Layout, own: Block, labels: Block) -> Ints:
    """For each of the dataset's rows, its row in the target's file or `UNMATCHED`. Rows that share an id share it."""
    if len(labels.frame) == 1 and not any(cells.count() for cells in labels.frame):  # no label has come yet
        return np.full(len(own.frame), UNMATCHED)
    assert layout.label_key
    return rows_of(own.keys(*layout.label_key.names), _unique_ids(layout, labels, TARGET_FILE))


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


def _refuse_another_order(layout: Layout, other: Block, source: int, rows: Ints | None) -> None:
    """The sign is a column of both files that holds the same values in different rows."""
    given = {one.name: model for model, own in layout.outputs.items() for one in own.columns() if one.source == source}
    if all(layout.config.models[model].match == "position" for model in given.values()):
        return
    target = layout.target.name if layout.target else None
    signs, numberings, truth_agrees = list[str](), list[str](), False
    for name, ours, theirs in _shared_columns(layout.table, other.table, given):
        is_key = ours.is_unique().all()
        if ours.equals(placed := theirs if rows is None else theirs.gather(rows)):
            if is_key and not _counts_rows(ours):
                return
            truth_agrees |= name == target
        elif is_key and ours.is_in(theirs.implode()).all():
            (numberings if _counts_rows(ours) or _counts_rows(theirs) else signs).append(name)
        elif (name == target or ours.n_unique() >= _FEWEST_TELLING) and ours.sort().equals(placed.sort()):
            signs.append(name)
    for name in signs if truth_agrees else numberings + signs:  # Two files may number the same rows apart.
        raise RefusedError(
            f"{other.table.name} is matched by position, but its column '{name}' has the values of {layout.table.name} "
            "in another order. Set the dataset's `id` to a column that names the rows in both files. If the rows "
            "are in step all the same, set `match: position` on the model."
        )


def _shared_columns(own: Table, other: Table, given: Collection[str]) -> Iterator[tuple[str, pl.Series, pl.Series]]:
    """The name of each, and its values in both files as text."""
    pairs = {name: found for name in own.columns if (found := other.find(name)) and found not in given}
    if not (pairs := dict(list(pairs.items())[:_MOST_COMPARED])):
        return
    try:
        ours, theirs = Block(own, own.read(list(pairs))), Block(other, other.read(list(pairs.values())))
    except RefusedError:  # only some files of a folder have the column, and the config does not need it
        return
    for name, found in pairs.items():
        if is_flat(ours.cells(name).dtype) and is_flat(theirs.cells(found).dtype):
            yield name, ours.keys(name).cast(pl.String), theirs.keys(found).cast(pl.String)


def _counts_rows(keys: pl.Series) -> bool:
    return bool((keys.cast(pl.Int64, strict=False).diff().slice(1).fill_null(0) == 1).all())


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


def present_ids(layout: Layout, block: Block, source: int) -> pl.Series:
    ids = block.keys(*layout.ids[source].names)
    refuse_absent(layout, source, Faults.of(ids, ids.is_null()))
    return ids


def _unique_ids(layout: Layout, block: Block, source: int) -> pl.Series:
    ids = present_ids(layout, block, source)
    refuse_repeats(layout, source, Faults.of(ids, ~ids.is_first_distinct()))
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


def refuse_unlike_twins(twins: Iterable[tuple[Column, Column]], chunk: Chunk) -> None:
    for first, second in twins:
        if (row := first_difference(chunk, first, second)) is not None:
            raise RefusedError(
                f"{chunk.locate(second, row)}: the slice column '{second.name}' has '{chunk.cells(second)[row]}', "
                f"where {chunk.blocks[first.source].table.name} has '{chunk.cells(first)[row]}'. Every model is judged "
                "on the same slices, so give the column another name in one of the files."
            )
