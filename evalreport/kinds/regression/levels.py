"""The levels of predicted quantiles, the central intervals between them, and the loss at each."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from evalreport import Floats, Model, RefusedError, Task, listed
from evalreport.data.chunks.chunk import Column

MEDIAN = 0.5
_FIX = "Give each column its level in a map, such as `quantiles: {0.1: p10, 0.5: p50, 0.9: p90}`."


def rounded(level: float) -> float:
    """So that (1 - 0.9) / 2 is 0.05."""
    return round(level, 9)


def columns_by_level(spelled: Mapping[str, Column], where: str) -> dict[float, Column]:
    """Rising. Levels are fractions, or else all percentages that reach the median, so q1, q2, q3 are refused."""
    numbers = {label: _number(label) for label in spelled}
    if all(number == 0 or 1 <= number <= 100 for number in numbers.values()) and max(numbers.values(), default=0) >= 50:
        # 025 is probably 2.5%, and 25% is written without the zero.
        numbers = {label: math.nan if re.match(r"0\d\d", label) else number / 100 for label, number in numbers.items()}
    if strange := [spelled[label].called for label, number in numbers.items() if not 0 <= number <= 1]:
        raise RefusedError(f"{where}: the level of {listed(strange)} is not a number from 0 to 1. {_FIX}")
    columns = {rounded(numbers[label]): spelled[label] for label in sorted(numbers, key=numbers.__getitem__)}
    if len(set(columns.values())) < len(spelled):
        raise RefusedError(f"{where}: a level or a column is named twice. {_FIX}")
    return columns


def _number(label: str) -> float:
    try:
        return float(re.sub("[,_]", ".", label))
    except ValueError:
        return math.nan


def central_levels(model: Model) -> list[float]:
    """The levels of the intervals that leave as much out below as above, rising."""
    lower = [level for level in model.levels if level < MEDIAN and rounded(1 - level) in model.levels]
    return [rounded(1 - 2 * level) for level in reversed(lower)]


def shared_central_level(task: Task) -> float | None:
    """The widest central interval that every model with such intervals has. That of 100% comes last."""
    offered = [set(levels) for model in task.working_models if (levels := central_levels(model))]
    return max(set.intersection(*offered), key=lambda level: level % 1, default=None) if offered else None


def ends_of(central: float, by_level: Mapping[float, Any]) -> tuple[Any, Any]:
    return by_level[rounded((1 - central) / 2)], by_level[rounded((1 + central) / 2)]


def mean_pinball(truth: Floats, quantiles: Mapping[float, Floats]) -> Floats:
    total = np.zeros(len(truth))
    for level, predicted in quantiles.items():
        short = truth - predicted
        if 0 < level < 1:
            total += np.maximum(level * short, (level - 1) * short)
        else:  # a bound costs nothing while it holds, even an infinite one
            total += np.maximum(short if level else -short, 0)
    return total / len(quantiles)
