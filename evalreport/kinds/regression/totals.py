"""Refuses a row of totals among the true amounts."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.common.errors import RefusedError
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.rows.task_rows import TaskRows

_FEW = 5
_ROUNDING = 0.002  # a total of unrounded amounts differs a little from the sum of the rounded ones


def refuse_totals(rows: TaskRows, target: Column, predictions: Sequence[Column]) -> None:
    """A first or last row that sums the others. Among few rows or signed amounts, a prediction must bear it out."""
    layout, count = rows.dataset.layout, rows.scan.rows - rows.scan.pending
    low, high = rows.scan.extents[target]
    is_streamed = len(rows.scan.sizes) > 1
    if count < 4 or (is_streamed and max(-low, high) < abs(_amounts(rows.required, target, rows.first()).sum()) / 3):
        return
    parts = [
        part for part in rows.map(partial(_ends_and_sums, rows.required, [target, *predictions])) if part is not None
    ]
    sums = np.sum([part[2] for part in parts], axis=0)
    is_sparse = np.count_nonzero(_amounts(rows.required, target, rows.first())[:100_000]) <= _FEW  # mostly zeros
    for place, row in (("first", parts[0][0]), ("last", parts[-1][1])):
        is_total = np.abs(sums - 2 * row) < _ROUNDING * np.abs(row)
        stands_out = count > _FEW + 1 and abs(row[0]) == max(-low, high) and not is_sparse
        if is_total[0] and (stands_out or (is_total & (row != row[0])).any()):
            raise RefusedError(
                f"{layout.where('target')}: the {place} value of '{target.called}' in {layout.table.name} is the sum "
                "of the others, as in a row of totals. Delete that row, or leave it out with `filter`. If it is an "
                "ordinary row, move it between the others."
            )


def _amounts(required: RowRequirements, column: Column, chunk: Chunk) -> Floats:
    return required.labelled_rows(chunk).numbers(column)


def _ends_and_sums(required: RowRequirements, columns: Sequence[Column], chunk: Chunk) -> Floats | None:
    """The first row, the last row and the sums, by columns."""
    found = [_amounts(required, column, chunk) for column in columns]
    return np.array([[one[0], one[-1], one.sum()] for one in found]).T if len(found[0]) else None
