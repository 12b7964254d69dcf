"""Student's t.

Importing SciPy takes a sixth of a small run, so from 30 degrees of freedom on, Hill's (1970) expansion turns t into a
normal deviate instead. The two agree to six digits or more.
"""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from evalreport.common.arrays import Floats

_LEAST_FREEDOM, _MOST_FREEDOM = 30, 1e12
_erfc = np.frompyfunc(math.erfc, 1, 1)


def two_sided_p(t: ArrayLike, freedom: ArrayLike) -> Floats:
    freedom = np.clip(freedom, 1, _MOST_FREEDOM)
    if (freedom < _LEAST_FREEDOM).any():
        from scipy.special import stdtr

        return np.asarray(2 * stdtr(freedom, -np.abs(t)))
    y = (freedom - 0.5) * np.log1p(np.square(np.clip(t, -1e100, 1e100), dtype=float) / freedom)
    return np.asarray(_erfc(_stretch(y, freedom) * np.sqrt(y / 2)), float)


def critical(tail_probability: ArrayLike, freedom: ArrayLike) -> Floats:
    """The t that is exceeded with this probability."""
    freedom, tail = np.clip(freedom, 1, _MOST_FREEDOM), np.asarray(tail_probability)
    if (freedom < _LEAST_FREEDOM).any() or not ((tail > 0) & (tail < 1)).all():
        from scipy.special import stdtrit

        return np.asarray(-stdtrit(freedom, tail))
    z = -np.asarray(np.frompyfunc(NormalDist().inv_cdf, 1, 1)(tail), float)
    y = np.square(z)
    for _ in range(4):
        y = np.square(z / _stretch(y, freedom))
    return np.asarray(np.sign(z) * np.sqrt(freedom * np.expm1(y / (freedom - 0.5))))


def _stretch(y: Floats, freedom: Floats) -> Floats:
    """The normal deviate over the root of `y`."""
    b = 48 * np.square(freedom - 0.5)
    return np.asarray(((((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b) + y + 3) / b + 1)
