"""Student's t. scipy is imported on first use, so a run without intervals does not load it."""

import numpy as np
from numpy.typing import ArrayLike

from evalreport.common.arrays import Floats


def two_sided_p(t: ArrayLike, freedom: ArrayLike) -> Floats:
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(np.maximum(freedom, 1), -np.abs(t)))


def critical(tail_probability: ArrayLike, freedom: ArrayLike) -> Floats:
    """The t that is exceeded with this probability."""
    from scipy.special import stdtrit

    return np.asarray(-stdtrit(np.maximum(freedom, 1), tail_probability))
