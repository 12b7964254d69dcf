"""Notices when a file that is matched by position has its rows in another order."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from evalreport.common.arrays import Floats, Ints
from evalreport.common.errors import RefusedError
from evalreport.data.chunks.chunk import Block
from evalreport.data.columns.layout import Layout
from evalreport.data.tables import Table, is_flat
from evalreport.data.tables.names import is_index

_MOST_COMPARED = 5
_ANY_FILE_MAY_HAVE = re.compile(r"column_\d+|index|level_0|row|", re.IGNORECASE)


def disorder_warnings(layout: Layout, own: Block, other: Block, source: int, rows: Ints | None) -> list[str]:
    """The sign is a column of both files that holds the same keys, or the same true labels, in different rows."""
    given = [one.name for each in layout.outputs.values() for one in each.columns() if one.source == source]
    target = layout.target.name if layout.target and not layout.target.source else None
    placed = np.arange(len(own.frame)) if rows is None else rows
    signs = []
    for name, found, ours, theirs in _shared_columns(layout.table, other.table, given):
        is_key = ours.n_unique() == len(ours)
        if ours.equals(theirs.gather(placed)):
            if name == target or (is_key and not _counts_rows(ours)):
                return []
        elif name == target and ours.sort().equals(theirs.sort()):
            signs.append(found)
        elif is_key and ours.is_in(theirs.implode()).all():
            keyed = ours.to_frame("key").join(
                theirs.to_frame("key").with_row_index().unique("key"), "key", "left", maintain_order="left"
            )
            orders = (placed, keyed["index"].fill_null(0).to_numpy())
            gain = _gain(own.cells(target), other.cells(given[0]), *orders) if target and given else 0
            # Two files often number their rows apart, so such a column counts only if the predictions bear it out.
            if gain > (2 if is_index(found) or _ANY_FILE_MAY_HAVE.fullmatch(found) else -2):
                signs.append(found)
    return [
        f"{other.table.name} is matched by position, but its column '{found}' has the values of "
        f"{own.table.name} in another order. If the rows are out of step, the results are wrong: "
        "give the dataset an `id` that both hold."
        for found in signs[:1]
    ]


def _shared_columns(own: Table, other: Table, given: list[str]) -> Iterator[tuple[str, str, pl.Series, pl.Series]]:
    """Each one's name in both files, and its values in both as text."""
    pairs = [(name, found) for name in own.columns if (found := other.find(name)) and found not in given]
    if not (pairs := pairs[:_MOST_COMPARED]):
        return
    try:
        blocks = (
            Block(own, own.read([name for name, _ in pairs])),
            Block(other, other.read([name for _, name in pairs])),
        )
    except RefusedError:  # only some files of a folder have the column, and the config does not need it
        return
    for name, found in pairs:
        dtypes = blocks[0].cells(name).dtype, blocks[1].cells(found).dtype
        if all(is_flat(dtype) and not dtype.is_float() for dtype in dtypes):
            yield name, found, blocks[0].keys(name).cast(pl.String), blocks[1].keys(found).cast(pl.String)


def _counts_rows(keys: pl.Series) -> bool:
    return bool((keys.cast(pl.Int64, strict=False).diff().slice(1).fill_null(0) == 1).all())


def _gain(truth: pl.Series, output: pl.Series, placed: Ints, keyed: Ints) -> float:
    """How much better the model's output follows the truth in the order of the keys, in standard errors."""
    if not (is_flat(truth.dtype) and is_flat(output.dtype)):
        return 0
    true, given = _as_numbers(truth), _as_numbers(output)
    with np.errstate(all="ignore"):
        before, after = (abs(np.corrcoef(true, given[order])[0, 1]) for order in (placed, keyed))
    return float(np.nan_to_num(after - before) * np.sqrt(len(true)))


def _as_numbers(cells: pl.Series) -> Floats:
    """Ranks, which labels have as well as numbers."""
    numbers = cells.cast(pl.String).cast(pl.Float64, strict=False)
    ranked = numbers if numbers.null_count() == cells.null_count() else cells.cast(pl.String)
    return ranked.rank().fill_null(0).to_numpy()
