"""From replicates to intervals and standard errors."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from evalreport.arrays import Bools, Floats, Ints
from evalreport.engine.inference.student import critical
from evalreport.metrics.estimate import Estimate

_LEAST_SHARE_DEFINED = 0.9


@dataclass(frozen=True)
class Intervals:
    """Alongside an estimate's columns, with NaN where there is none."""

    low: Floats
    high: Floats
    error: Floats
    methods: list[str]


def standard_error(replicates: Floats) -> Floats:
    """For each column; NaN where too many of its replicates are undefined."""
    defined = np.isfinite(replicates)
    if defined.all() and len(replicates) > 1:
        return np.asarray(
            np.ascontiguousarray(replicates.T).std(-1, ddof=1)
        )  # rows are summed much faster than columns
    count = defined.sum(0)
    with np.errstate(all="ignore"):
        centred = replicates - np.sum(replicates, axis=0, where=defined) / count
        variance = np.sum(np.square(centred), axis=0, where=defined) / (count - 1)
    return np.where(count >= _LEAST_SHARE_DEFINED * len(replicates), np.sqrt(variance), np.nan)


def few_units(freedom: ArrayLike) -> Floats:
    """Exponential weights understate the spread of a mean of few units by this factor."""
    return np.asarray(np.sqrt(1 + np.divide(2, freedom)))


def no_intervals(estimate: Estimate) -> Intervals:
    missing = np.full(len(estimate.value), np.nan)
    return Intervals(missing, missing, missing, [])


def intervals(
    estimate: Estimate, level: float, freedom: Floats, bounds: tuple[float, float], inflation: float = 1
) -> Intervals:
    """Percentiles of the replicates, stretched from normal to Student's t when there are few independent units."""
    value, replicates = estimate.value, estimate.replicates
    low, high, error = np.full((3, len(value)), np.nan)
    if replicates is not None:
        error = standard_error(replicates) * few_units(freedom) * inflation
        ordered = np.sort(replicates.T)  # undefined ones go last
        count = np.isfinite(ordered).sum(1)
        least, low, middle, high, most = _percentiles(ordered, count, [0, (1 - level) / 2, 0.5, (1 + level) / 2, 1])
        stretch = (
            inflation * few_units(freedom) * critical((1 - level) / 2, freedom) / NormalDist().inv_cdf((1 + level) / 2)
        )
        low, high = middle + (low - middle) * stretch, middle + (high - middle) * stretch
        # With no stated bound, only the replicates show what values are possible.
        low = low if np.isfinite(bounds[0]) else np.maximum(low, _farthest(least, middle, inflation))
        high = high if np.isfinite(bounds[1]) else np.minimum(high, _farthest(most, middle, inflation))
        low[0] -= max(estimate.bias, 0) + estimate.margins[0]
        high[0] -= min(estimate.bias, 0) - estimate.margins[1]
        low[np.isnan(error)] = high[np.isnan(error)] = np.nan
    methods = ["bootstrap"] * len(value)
    for index, classical in estimate.classical.items():
        column = int(np.searchsorted(estimate.classes, index))
        low[column], high[column] = classical.interval(level)
        methods[column] = classical.method
    low, high = np.minimum(low.clip(*bounds), value), np.maximum(high.clip(*bounds), value)
    return Intervals(low, high, np.where(np.isnan(value), np.nan, error), methods)


def _farthest(extreme: Floats, middle: Floats, inflation: float) -> Floats:
    return extreme + (extreme - middle) * (inflation - 1)


def _percentiles(ordered: Floats, count: Ints, shares: list[float]) -> Floats:
    place = np.clip(np.outer(shares, count + 1) - 1, 0, np.maximum(count - 1, 0))
    rows, below = np.arange(len(ordered)), place.astype(int)
    lower, upper = ordered[rows, below], ordered[rows, np.ceil(place).astype(int)]
    return np.asarray(lower + (upper - lower) * (place - below))


def holm(p: Floats, alpha: float, family: int | None = None) -> Bools:
    """Which tests reject, with at most `alpha` chance of any false one among `family` of them."""
    order = np.argsort(p)
    rejected = np.zeros(len(p), dtype=bool)
    rejected[order] = np.logical_and.accumulate(p[order] <= alpha / ((family or len(p)) - np.arange(len(p))))
    return rejected
