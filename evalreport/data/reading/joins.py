"""Lines up a model's file with the dataset's rows by position, and checks the columns that joined files share."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np
import polars as pl

from evalreport.common.arrays import Ints
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted
from evalreport.data.chunks.chunk import UNMATCHED, Block, Chunk, Column
from evalreport.data.columns.layout import Layout
from evalreport.data.tables import Table, is_flat

_MOST_COMPARED = 20
_FEWEST_TELLING = 5
"""Two columns with fewer distinct values may have as many of each by chance."""


def in_step(layout: Layout, own: Block, other: Block, source: int) -> Ints | None:
    """For each of the dataset's rows, its row (None: the same) in a file that has all, or those the filter keeps."""
    passing = np.ones(len(own.frame), bool) if len(own.frame) == len(other.frame) else own.table.passing().to_numpy()
    if len(passing) == len(other.frame):
        _refuse_unlike_gaps(own.table, other.table, len(other.frame))
        rows = None if len(own.frame) == len(other.frame) else np.flatnonzero(passing)
        _refuse_another_order(layout, other, source, rows)
        return rows
    skipped = [place for table in (own.table, other.table) for _, place in table.skipped()]
    hint = f" Empty rows do not count, such as {skipped[0]}." if skipped else ""
    filtered = f" ({len(own.frame):,} after its filter)" if len(own.frame) < len(passing) else ""
    advice = "Give the dataset an `id` that both hold."
    if layout.spec.read.lines or any(spec.read.lines for spec in layout.config.models.values()):
        advice = "A file of lines needs exactly one for each text, and an empty line counts, even at the end."
    raise RefusedError(
        f"{other.table.name} has {counted(len(other.frame))} and {own.table.name} has {len(passing):,}{filtered}, "
        f"so they cannot be matched by position.{hint} {advice}"
    )


def _refuse_another_order(layout: Layout, other: Block, source: int, rows: Ints | None) -> None:
    """The sign is a column of both files that holds the same values in different rows."""
    given = {one.name: model for model, own in layout.outputs.items() for one in own.values() if one.source == source}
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


def first_difference(chunk: Chunk, first: Column, second: Column) -> int | None:
    """The first row that both columns' tables have, and in which the columns differ."""
    left, right = (chunk.keys(one) if is_flat(chunk.dtype(one)) else chunk.cells(one) for one in (first, second))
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
