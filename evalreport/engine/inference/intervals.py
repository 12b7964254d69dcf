"""From replicates to intervals, standard errors and paired differences."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from evalreport.arrays import Bools, Floats, Ints
from evalreport.engine.inference.student import critical, two_sided_p
from evalreport.metrics.estimate import Estimate

_LEAST_SHARE_DEFINED = 0.9


@dataclass(frozen=True)
class Intervals:
    """Alongside an estimate's columns, with NaN where there is none."""

    low: Floats
    high: Floats
    error: Floats
    methods: list[str]


@dataclass(frozen=True)
class Differences:
    classes: Ints
    difference: Floats
    low: Floats
    high: Floats
    p: Floats
    methods: list[str]


def standard_error(replicates: Floats) -> Floats:
    """For each column; NaN where too many of its replicates are undefined."""
    defined = np.isfinite(replicates)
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


def intervals(estimate: Estimate, level: float, freedom: Floats, bounds: tuple[float, float]) -> Intervals:
    """Percentiles of the replicates, stretched from normal to Student's t when there are few independent units."""
    value, replicates = estimate.value, estimate.replicates
    low, high, error = np.full((3, len(value)), np.nan)
    if replicates is not None:
        error = standard_error(replicates) * few_units(freedom)
        ordered = np.sort(replicates.T)  # undefined ones go last
        count = np.isfinite(ordered).sum(1)
        least, low, middle, high, most = _percentiles(ordered, count, [0, (1 - level) / 2, 0.5, (1 + level) / 2, 1])
        stretch = few_units(freedom) * critical((1 - level) / 2, freedom) / NormalDist().inv_cdf((1 + level) / 2)
        low, high = middle + (low - middle) * stretch, middle + (high - middle) * stretch
        # With no stated bound, only the replicates show what values are possible.
        low = low if np.isfinite(bounds[0]) else np.maximum(low, least)
        high = high if np.isfinite(bounds[1]) else np.minimum(high, most)
        low[0] -= max(estimate.bias, 0)
        high[0] -= min(estimate.bias, 0)
        low[np.isnan(error)] = high[np.isnan(error)] = np.nan
    methods = ["bootstrap"] * len(value)
    for index, classical in estimate.classical.items():
        column = int(np.searchsorted(estimate.classes, index))
        low[column], high[column] = classical.interval(level)
        methods[column] = classical.method
    low, high = np.minimum(low.clip(*bounds), value), np.maximum(high.clip(*bounds), value)
    return Intervals(low, high, np.where(np.isnan(value), np.nan, error), methods)


def _percentiles(ordered: Floats, count: Ints, shares: list[float]) -> Floats:
    place = np.clip(np.outer(shares, count + 1) - 1, 0, np.maximum(count - 1, 0))
    rows, below = np.arange(len(ordered)), place.astype(int)
    lower, upper = ordered[rows, below], ordered[rows, np.ceil(place).astype(int)]
    return np.asarray(lower + (upper - lower) * (place - below))


def differences(
    model: Estimate, reference: Estimate, level: float, freedom: Floats, bounds: tuple[float, float]
) -> Differences:
    """Model minus reference, with a t test on the paired replicates' standard error."""
    classes, ours, theirs = np.intersect1d(model.classes, reference.classes, assume_unique=True, return_indices=True)
    difference, freedom = model.value[ours] - reference.value[theirs], freedom[ours]
    error = np.full(len(classes), np.nan)
    if model.replicates is not None and reference.replicates is not None:
        error = standard_error(model.replicates[:, ours] - reference.replicates[:, theirs]) * few_units(freedom)
    # What is left of equal values after rounding is no difference, however small the error.
    rounding = 1e-12 * np.abs(model.value[ours])
    with np.errstate(all="ignore"):
        p = two_sided_p(np.where((np.abs(difference) <= rounding) & np.isfinite(error), 0, difference / error), freedom)
    margin = critical((1 - level) / 2, freedom) * error
    low, high, methods = difference - margin, difference + margin, ["bootstrap"] * len(classes)
    for index in model.classical.keys() & reference.classical.keys():
        if textbook := model.classical[index].minus(reference.classical[index], level):
            column = int(np.searchsorted(classes, index))
            low[column], high[column], p[column], methods[column] = textbook
    width = bounds[1] - bounds[0]
    low, high = np.minimum(low.clip(-width), difference), np.maximum(high.clip(None, width), difference)
    return Differences(classes, difference, low, high, p, methods)


def holm(p: Floats, alpha: float, family: int | None = None) -> Bools:
    """Which tests reject, with at most `alpha` chance of any false one among `family` of them."""
    order = np.argsort(p)
    rejected = np.zeros(len(p), dtype=bool)
    rejected[order] = np.logical_and.accumulate(p[order] <= alpha / ((family or len(p)) - np.arange(len(p))))
    return rejected
