"""Pointwise bands for the curves that are drawn from counts.

Each starts from Wilson's interval for a share. With weights or groups, the rows count as the number of independent
rows that would vary as much.
"""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evalreport.common.arrays import Floats
from evalreport.engine.collector import Setting
from evalreport.engine.inference.intervals import critical
from evalreport.report.view import View

MOST_BANDS = 4
"""More would hide the lines."""
_ANGLES = np.linspace(0, np.pi / 2, 7)


def needs_effective_rows(setting: Setting) -> bool:
    return bool(setting.config.uncertainty and (setting.task.weight or setting.task.group))


def independent_rows(view: View, saved: Mapping[str, Any], counted: Sequence[float]) -> Sequence[float] | None:
    """What a band rests on, if that is known."""
    return saved.get("effective_rows") if view.task.weight or view.task.group else counted


def effective_rows(parts: Floats, wholes: Floats, setting: Setting) -> float:
    """How many independent rows the shares `parts / wholes` are worth. Both are sums by bucket, on the first axis."""
    assert setting.config.uncertainty
    parts, wholes = parts[wholes > 0] / wholes.sum(), wholes[wholes > 0] / wholes.sum()
    if len(wholes) < 2:
        return 1.0
    shares = parts.sum(0)
    variance = np.square(parts - np.multiply.outer(wholes, shares)).sum() * len(wholes) / (len(wholes) - 1)
    units = 1 / np.square(wholes).sum()
    if variance < 1e-18:  # shares of 0 or 1 show nothing of how the rows hang together
        return float(units)
    level = setting.config.uncertainty.level
    few_units = (_z(level) / critical((1 - level) / 2, units - 1)) ** 2
    return float((shares * (1 - shares)).sum() / variance * few_units)


def share_band(share: ArrayLike, rows: ArrayLike, level: float) -> tuple[Floats, Floats]:
    return _wilson(share, rows, -_z(level)), _wilson(share, rows, _z(level))


def roc_band(at: Floats, fpr: Floats, tpr: Floats, rows: Sequence[float], level: float) -> tuple[Floats, Floats]:
    """The recall at the false positive rates `at`. `rows` are the positives and the negatives."""
    return _swept(at, fpr, tpr, rows[1], rows[0], _z(level))


def precision_band(
    at: Floats, fpr: Floats, tpr: Floats, share: float, rows: Sequence[float], level: float
) -> tuple[Floats, Floats]:
    """The precision at the recalls `at`. `rows` also has the rows behind `share`, the share of positives."""
    fewest, most = (one.clip(1e-12) for one in _swept(at, tpr, fpr, rows[0], rows[1], _z(level)))
    seen = np.interp(at, tpr, fpr).clip(fewest, most)
    # The odds of a right alarm also move with the odds of a positive, which is independent of the curve.
    odds = share / (1 - share)
    prevalence = _z(level) / np.sqrt(rows[2] * share * (1 - share))
    low, high = (
        odds * at / seen * np.exp(sign * np.hypot(np.log(end / seen), prevalence))
        for sign, end in ((-1, most), (1, fewest))
    )
    return low / (1 + low), high / (1 + high)


def _swept(at: Floats, x: Floats, y: Floats, x_rows: float, y_rows: float, z: float) -> tuple[Floats, Floats]:
    """The area that a rising curve sweeps when both its shares move, together by `z` standard errors."""
    ends = []
    for sign, outermost in ((-1, np.min), (1, np.max)):
        moved = [
            (_wilson(x, x_rows, -sign * z * np.sin(angle)), _wilson(y, y_rows, sign * z * np.cos(angle)))
            for angle in _ANGLES
        ]
        ends.append(outermost([np.interp(at + sign * 1e-9, *curve) for curve in moved], axis=0))
    return ends[0], ends[1]


def _wilson(share: ArrayLike, rows: ArrayLike, z: float) -> Floats:
    """The end of the interval that lies `z` standard errors from the share."""
    p, n = np.asarray(share, float), np.asarray(rows, float)
    end = (p + z * z / (2 * n) + z * np.sqrt(p * (1 - p) / n + z * z / (4 * n * n))) / (1 + z * z / n)
    return np.asarray(end.clip(0, 1))


def _z(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)
