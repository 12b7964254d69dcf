"""Notices true amounts that are no measurements: codes such as -999, and a row of totals."""

import re
from collections.abc import Iterator

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.data.labels.placeholders import leaving_out

_CODE = re.compile(r"-1|-100|-99+|9999+")
_FEWEST_VALUES = 5


def stray_warnings(target: str, amounts: Floats, extent: tuple[float, float]) -> Iterator[str]:
    """`amounts` are those of the first rows, in the file's order. Their `extent` is NaN if one is missing."""
    if np.isnan(extent[0]):
        amounts = amounts[~np.isnan(amounts)]
        extent = amounts.min(initial=np.inf), amounts.max(initial=-np.inf)
    if len(np.unique(amounts[:1000])) <= _FEWEST_VALUES:
        return
    for end in extent:
        if _CODE.fullmatch(code := f"{end:.15g}"):
            others = amounts[amounts != end]
            gap = np.abs(others - end).min()
            is_lone_negative = end < 0 <= others.min() and (end != -1 or len(amounts) - len(others) > 1)
            if is_lone_negative or gap > np.ptp(others):
                yield (
                    f"the target '{target}' holds {code}, which counts as an amount but looks like a placeholder. "
                    f"{leaving_out([code])}"
                )
    last, above = amounts[-1], amounts[:-1]
    if last in extent and abs(last) > np.abs(above).max() and np.isclose(last, above.sum(), rtol=1e-5, atol=0):
        yield (
            f"the last value of the target '{target}' is the sum of the others, and counts as a row like them. "
            "If it is a total, remove its row."
        )
