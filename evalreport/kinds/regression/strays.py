"""Refuses true amounts that are no measurements: codes such as -999, and a row of totals."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.common.errors import RefusedError
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.labels.placeholders import keeps_placeholders, placeholder_refusal
from evalreport.data.rows.needs import RowRequirements
from evalreport.data.rows.task_rows import TaskRows

_CODE = re.compile(r"-99+(\.9+)?")
_PERHAPS = re.compile(r"-1|-100|9999+(\.9+)?")
_FEW = 5
_ROUNDING = 0.002  # a total of unrounded amounts differs a little from the sum of the rounded ones


def refuse_codes(rows: TaskRows, target: Column) -> None:
    """Only the lowest and the highest amount are suspects, and only if they lie apart from the others."""
    layout, first = rows.dataset.layout, _amounts(rows.needs, target, rows.first())
    is_varied = len(np.unique(first[:: len(first) // 1000 + 1])) > _FEW
    for end in () if keeps_placeholders(layout) else rows.scan.extents[target]:
        if _CODE.fullmatch(code := f"{end:.15g}") or (is_varied and _PERHAPS.fullmatch(code)):
            lows, highs, counts = zip(*rows.map(partial(_others, rows.needs, target, end)), strict=True)
            low, high = min(lows), max(highs)
            # A lone -1 among positive amounts may be a small loss, and several are a code.
            is_lone_negative = end < 0 <= low and (end != -1 or sum(counts) > 1)
            if low <= high and (is_lone_negative or max(low - end, end - high) > high - low):
                raise placeholder_refusal(layout, f"the target '{target.called}' holds {code}", [code], "an amount")


def refuse_totals(rows: TaskRows, target: Column, predictions: Sequence[Column]) -> None:
    """A first or last row that sums the others. Among few rows or signed amounts, a prediction must bear it out."""
    layout, count = rows.dataset.layout, rows.scan.rows - rows.scan.pending
    low, high = rows.scan.extents[target]
    is_streamed = len(rows.scan.sizes) > 1
    if count < 4 or (is_streamed and max(-low, high) < abs(_amounts(rows.needs, target, rows.first()).sum()) / 3):
        return
    parts = [part for part in rows.map(partial(_ends_and_sums, rows.needs, [target, *predictions])) if part is not None]
    sums = np.sum([part[2] for part in parts], axis=0)
    is_sparse = np.count_nonzero(_amounts(rows.needs, target, rows.first())[:100_000]) <= _FEW  # mostly zeros
    for place, row in (("first", parts[0][0]), ("last", parts[-1][1])):
        is_total = np.abs(sums - 2 * row) < _ROUNDING * np.abs(row)
        stands_out = count > _FEW + 1 and abs(row[0]) == max(-low, high) and not is_sparse
        if is_total[0] and (stands_out or (is_total & (row != row[0])).any()):
            raise RefusedError(
                f"{layout.where('target')}: the {place} value of '{target.called}' in {layout.table.name} is the sum "
                "of the others, as in a row of totals. Delete that row, or leave it out with `filter`. If it is an "
                "ordinary row, move it between the others."
            )


def _amounts(needs: RowRequirements, column: Column, chunk: Chunk) -> Floats:
    return needs.labelled_rows(chunk).numbers(column)


def _others(needs: RowRequirements, column: Column, suspect: float, chunk: Chunk) -> tuple[float, float, int]:
    """The lowest and the highest of the other amounts, and how many rows hold the suspect."""
    amounts = _amounts(needs, column, chunk)
    others = amounts[amounts != suspect]
    return others.min(initial=np.inf), others.max(initial=-np.inf), len(amounts) - len(others)


def _ends_and_sums(needs: RowRequirements, columns: Sequence[Column], chunk: Chunk) -> Floats | None:
    """The first row, the last row and the sums, by columns."""
    found = [_amounts(needs, column, chunk) for column in columns]
    return np.array([[one[0], one[-1], one.sum()] for one in found]).T if len(found[0]) else None
