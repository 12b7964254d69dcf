"""Refuses true amounts that are no measurements: codes such as -999, and a row of totals."""

import re
from functools import partial
from typing import NamedTuple

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.common.errors import RefusedError
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.labels.placeholders import keeps_placeholders, placeholder_refusal
from evalreport.data.rows.needs import RowRequirements
from evalreport.data.rows.task_rows import TaskRows

_CODE = re.compile(r"-1|-100|-99+(\.9+)?|9999+(\.9+)?")
_FEWEST_VALUES = 5
_ROUNDING = 0.002  # a total of unrounded amounts differs a little from the sum of the rounded ones


class _Others(NamedTuple):
    """The amounts other than one suspect value."""

    low: float
    high: float
    total: float
    suspects: int
    """How many rows hold that value."""
    ends: tuple[float, float]
    """The first and the last amount, suspect or not."""


def refuse_strays(rows: TaskRows, column: Column) -> None:
    """Only the lowest and the highest amount are suspects. The first rows tell whether a pass over all is needed."""
    layout, first = rows.dataset.layout, _amounts(rows.needs, column, rows.first())
    if len(np.unique(first[:: len(first) // 1000 + 1])) < _FEWEST_VALUES and len(rows.scan.sizes) == 1:
        return
    for end in filter(np.isfinite, rows.scan.extents[column]):
        is_code = _CODE.fullmatch(code := f"{end:.15g}") and not keeps_placeholders(layout)
        if not (is_code or abs(end) > abs(first.sum()) / 3):
            continue
        parts = list(filter(None, rows.map(partial(_others, rows.needs, column, end))))
        low, high = min(part.low for part in parts), max(part.high for part in parts)
        suspects, total = sum(part.suspects for part in parts), sum(part.total for part in parts)
        # A lone -1 among positive amounts may be a small loss, and several are a code.
        is_lone_negative = end < 0 <= low and (end != -1 or suspects > 1)
        if is_code and low < high and (is_lone_negative or max(low - end, end - high) > high - low):
            raise placeholder_refusal(layout, f"the target '{column.called}' holds {code}", [code], "an amount")
        place = {parts[0].ends[0]: "first", parts[-1].ends[1]: "last"}.get(end)
        if place and suspects == 1 and abs(end) > max(-low, high) and abs(total - end) <= _ROUNDING * abs(end):
            raise RefusedError(
                f"{layout.where('target')}: the {place} value of '{column.called}' in {layout.table.name} is the sum "
                "of the others, as in a row of totals. Delete that row, or leave it out with `filter`. If it is an "
                "ordinary row, move it between the others."
            )


def _amounts(needs: RowRequirements, column: Column, chunk: Chunk) -> Floats:
    return needs.labelled_rows(chunk).numbers(column)


def _others(needs: RowRequirements, column: Column, suspect: float, chunk: Chunk) -> _Others | None:
    if not len(amounts := _amounts(needs, column, chunk)):
        return None
    others = amounts[amounts != suspect]
    low, high = others.min(initial=np.inf), others.max(initial=-np.inf)
    return _Others(low, high, others.sum(), len(amounts) - len(others), (amounts[0], amounts[-1]))
