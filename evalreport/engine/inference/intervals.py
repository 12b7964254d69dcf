"""From replicates to intervals and standard errors, with Student's t for few independent units."""

import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from evalreport.common.arrays import Floats, Ints
from evalreport.engine.inference.evidence import Support
from evalreport.metrics.estimate import Estimate

SAVED_REPLICATES = 400
_LEAST_SHARE_DEFINED = 0.9

Interval = tuple[float, float, float, str, Floats]
"""Low, high and the standard error, or NaN for each; the method; and the first few replicates less the value."""
_LEAST_FREEDOM, _MOST_FREEDOM = 30, 1e12
_erfc = np.frompyfunc(math.erfc, 1, 1)


def standard_error(replicates: Floats) -> Floats:
    """For each column; NaN where too many of its replicates are undefined."""
    by_column = np.ascontiguousarray(np.atleast_2d(replicates.T))  # rows are summed much faster than columns
    with np.errstate(all="ignore"):
        centred = by_column - by_column.sum(-1, keepdims=True) / len(replicates)
        error: Floats = np.sqrt(np.vecdot(centred, centred) / max(len(replicates) - 1, 0))
        if len(gappy := np.flatnonzero(np.isnan(error))):
            some, defined = by_column[gappy], np.isfinite(by_column[gappy])
            count = defined.sum(1)
            centred = np.where(defined, some - (np.where(defined, some, 0).sum(1) / count)[:, None], 0)
            found = np.sqrt(np.vecdot(centred, centred) / (count - 1))
            error[gappy] = np.where(count >= max(2, _LEAST_SHARE_DEFINED * len(replicates)), found, np.nan)
    return error.reshape(replicates.shape[1:])


def few_units(freedom: ArrayLike) -> Floats:
    """Exponential weights understate the spread of a mean of few units by this factor."""
    return np.asarray(np.sqrt(1 + np.divide(2, freedom)))


def intervals(
    estimates: Sequence[Estimate], supports: Sequence[Support], level: float, bounds: tuple[float, float]
) -> Iterator[Interval]:
    """For each column: percentiles of its replicates, stretched from normal to Student's t when the units are few."""
    value, widths = np.concatenate([one.value for one in estimates]), [len(one.value) for one in estimates]
    firsts, replicates = np.cumsum(widths) - widths, side_by_side(estimates)
    deviations = (replicates[:, :SAVED_REPLICATES] - value[:, None]).astype(np.float32)
    low, high, error = np.full((3, len(value)), np.nan)
    if replicates.size:
        freedom = np.concatenate([support.freedom for support in supports])
        inflation = np.repeat([support.inflation for support in supports], widths)
        error = standard_error(replicates.T) * few_units(freedom) * inflation
        replicates.sort()  # undefined ones go last
        count = np.count_nonzero(np.isfinite(replicates), axis=1)
        least, low, middle, high, most = _percentiles(replicates, count, [0, (1 - level) / 2, 0.5, (1 + level) / 2, 1])
        distinct, places = np.unique(freedom, return_inverse=True)
        t = critical((1 - level) / 2, distinct)[places]
        stretch = inflation * few_units(freedom) * t / NormalDist().inv_cdf((1 + level) / 2)
        low, high = middle + (low - middle) * stretch, middle + (high - middle) * stretch
        # With no stated bound, only the replicates show what values are possible.
        low = low if np.isfinite(bounds[0]) else np.maximum(low, least + (least - middle) * (inflation - 1))
        high = high if np.isfinite(bounds[1]) else np.minimum(high, most + (most - middle) * (inflation - 1))
        low[firsts] -= [max(one.bias, 0) for one in estimates]
        high[firsts] -= [min(one.bias, 0) for one in estimates]
        low[np.isnan(error)] = high[np.isnan(error)] = np.nan
    methods = ["bootstrap"] * len(value)
    for first, estimate in zip(firsts.tolist(), estimates, strict=True):
        for index, (below, above) in estimate.margins.items():
            column = first + int(np.searchsorted(estimate.classes, index))
            low[column], high[column] = low[column] - below, high[column] + above
        for index, classical in estimate.classical.items():
            column = first + int(np.searchsorted(estimate.classes, index))
            low[column], high[column] = classical.interval(level)
            methods[column] = classical.method
    low, high = np.minimum(low.clip(*bounds), value), np.maximum(high.clip(*bounds), value)
    error = np.where(np.isnan(value), np.nan, error)
    return zip(low.tolist(), high.tolist(), error.tolist(), methods, deviations, strict=True)


def side_by_side(estimates: Sequence[Estimate]) -> Floats:
    """All the columns by replicates, with NaN for an estimate that has none."""
    drawn = max(0 if one.replicates is None else len(one.replicates) for one in estimates)
    replicates, column = np.empty((sum(len(one.value) for one in estimates), drawn)), 0
    for one in estimates:
        replicates[column : column + len(one.value)] = np.nan if one.replicates is None else one.replicates.T
        column += len(one.value)
    return replicates


def _percentiles(ordered: Floats, count: Ints, shares: list[float]) -> Floats:
    place = np.clip(np.outer(shares, count + 1) - 1, 0, np.maximum(count - 1, 0))
    rows, below = np.arange(len(ordered)), place.astype(int)
    lower, upper = ordered[rows, below], ordered[rows, np.ceil(place).astype(int)]
    return np.asarray(lower + (upper - lower) * (place - below))


def two_sided_p(t: ArrayLike, freedom: ArrayLike) -> Floats:
    freedom = np.clip(freedom, 1, _MOST_FREEDOM)
    if (freedom < _LEAST_FREEDOM).any():
        from scipy.special import stdtr

        return np.asarray(2 * stdtr(freedom, -np.abs(t)))
    y = (freedom - 0.5) * np.log1p(np.square(np.clip(t, -1e100, 1e100), dtype=float) / freedom)
    return np.asarray(_erfc(_hill_ratio(y, freedom) * np.sqrt(y / 2)), float)


def critical(tail_probability: ArrayLike, freedom: ArrayLike) -> Floats:
    """The value of Student's t that is exceeded with this probability."""
    freedom, tail = np.clip(freedom, 1, _MOST_FREEDOM), np.asarray(tail_probability)
    if (freedom < _LEAST_FREEDOM).any() or not ((tail > 0) & (tail < 1)).all():
        from scipy.special import stdtrit

        return np.asarray(-stdtrit(freedom, tail))
    z = -np.asarray(np.frompyfunc(NormalDist().inv_cdf, 1, 1)(tail), float)
    y = np.square(z)
    for _ in range(4):
        y = np.square(z / _hill_ratio(y, freedom))
    return np.asarray(np.sign(z) * np.sqrt(freedom * np.expm1(y / (freedom - 0.5))))


def _hill_ratio(y: Floats, freedom: Floats) -> Floats:
    """The normal deviate over the root of `y`, in Hill's (1970) expansion of Student's t.

    Importing SciPy takes a sixth of a small run. From 30 degrees of freedom on, the two agree to six digits or more.
    """
    b = 48 * np.square(freedom - 0.5)
    return np.asarray(((((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b) + y + 3) / b + 1)
