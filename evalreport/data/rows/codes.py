"""Refuses numbers that stand for no value, such as -999, among amounts, predictions and scores."""

import re
from functools import partial

import numpy as np

from evalreport.common.errors import RefusedError
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.labels.targets import keeps_placeholders, placeholder_refusal
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.rows.task_rows import TaskRows

_CODE = re.compile(r"-99+(\.9+)?")
_PERHAPS = re.compile(r"-1|-100|9999+(\.9+)?")
_FEW = 5


def refuse_codes(rows: TaskRows, column: Column, model: str | None = None) -> None:
    """Only the lowest and the highest number are suspects, and only if they lie apart from the others."""
    layout = rows.dataset.layout
    spec = layout.config.models[model] if model else None
    if keeps_placeholders(layout) or (spec and spec.read.given.get("null_values") == ()):
        return
    for end in rows.scan.extents[column]:
        is_code = _CODE.fullmatch(code := f"{end:.15g}")
        if not (is_code or (_PERHAPS.fullmatch(code) and _is_varied(rows, column))):
            continue
        lows, highs, counts = zip(*rows.map(partial(_others, rows.required, column, end)), strict=True)
        low, high = min(lows), max(highs)
        # A lone -1 among positive amounts may be a small loss, and several are a code. A model may well undershoot.
        is_lone_negative = end < 0 <= low and (end != -1 or sum(counts) > 1) and (not spec or high <= 1 or end < -100)
        if low <= high and (is_lone_negative or max(low - end, end - high) > high - low):
            if not spec:
                raise placeholder_refusal(layout, f"the target '{column.called}' holds {code}", [code], "an amount")
            raise RefusedError(
                f"{layout.config.where('models', str(model))}: column '{column.called}' holds {code}, which looks like "
                f"a placeholder. If it stands for no value, set `read: {{null_values: [{code}]}}` on the "
                f"{'model' if spec.path else 'dataset'}. The dataset's `missing: drop` then leaves those rows out. If "
                "it is meant, set `null_values: []`."
            )


def _is_varied(rows: TaskRows, column: Column) -> bool:
    first = rows.required.labelled_rows(rows.first()).numbers(column)
    return len(np.unique(first[:: len(first) // 1000 + 1])) > _FEW


def _others(required: RowRequirements, column: Column, suspect: float, chunk: Chunk) -> tuple[float, float, int]:
    """The lowest and the highest of the other numbers, and how many rows hold the suspect."""
    numbers = required.labelled_rows(chunk).numbers(column)
    others = numbers[numbers != suspect]
    return others.min(initial=np.inf), others.max(initial=-np.inf), len(numbers) - len(others)
