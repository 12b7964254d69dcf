"""Whether the difference of two estimates is real, and its interval.

Every function works on columns: `deviations` is replicates by columns, and holds each resampled difference minus
the observed one.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import lru_cache
from math import isnan
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from evalreport.common.arrays import Floats, Ints
from evalreport.common.hashing import hash_integers, uniform
from evalreport.core.batch import Batch
from evalreport.core.task import Model
from evalreport.engine.inference.evidence import Support
from evalreport.engine.inference.intervals import critical, few_units, side_by_side, standard_error, two_sided_p
from evalreport.metrics.estimate import Estimate
from evalreport.results.tables import TableRow
from evalreport.statistics.base import Sets, SetStatistic
from evalreport.statistics.bayesian_bootstrap import bucket_weights

# Ranking metrics resample binned scores. Two near-equal scores can swap, which moves the exact value and no
# replicate, so a paired error is not taken for less than this share of the values' own error.
RESOLUTION = 0.02
_COLUMNS_AT_ONCE = 128
_NOT_FINITE = {"nan": -0.5772156649, "posinf": 3.1415926536, "neginf": -2.7182818285}


class Assessment(NamedTuple):
    low: Floats
    high: Floats
    p: Floats
    """Two-sided, and NaN where too many replicates are undefined."""
    error: Floats


def assess_difference(difference: Floats, deviations: Floats, freedom: ArrayLike, level: float) -> Assessment:
    """Student's t on the replicates' standard error, for estimates from the same rows or from different ones."""
    return _assessed(difference, deviations, standard_error(deviations) * few_units(freedom), freedom, level)


def _assessed(difference: Floats, deviations: Floats, error: Floats, freedom: ArrayLike, level: float) -> Assessment:
    shift = pseudo_row_shift(difference, deviations)
    with np.errstate(all="ignore"):
        t = np.where((difference == 0) & np.isfinite(error), 0, (np.abs(difference) - shift) / error)
    margin = critical((1 - level) / 2, freedom) * error
    low, high = difference - margin - shift * (difference > 0), difference + margin + shift * (difference < 0)
    return Assessment(low, high, two_sided_p(t, freedom), error)


def pseudo_row_shift(difference: Floats, deviations: Floats) -> Floats:
    """How much of a difference the pseudo-rows take away. With few real rows they shrink its error just as much."""
    known = _filled(deviations)
    mean = known.mean(-1)
    chance = np.sqrt((np.vecdot(known, known) / len(deviations) - mean**2).clip(0) / len(deviations))
    return np.asarray(np.clip(-np.sign(difference) * mean - chance, 0, np.abs(difference)))


def deciding_units(difference: Floats, deviations: Floats, seed: int, units: ArrayLike, allowed: float = 0) -> Floats:
    """The fewest independent rows or groups that make up a paired difference, beyond its `allowed` part.

    Each of them could have favoured either side, so j of them agree by chance once in 2^(j - 1) times. What a bucket
    adds is read from how the replicates follow its weight, so saved runs serve as well as fresh ones.
    """
    size, shift = np.abs(difference), pseudo_row_shift(difference, deviations)
    scale = np.where(size > 0, difference, np.inf)[:, None]  # so that single precision, which is quicker, will do
    scaled = np.divide(_filled(deviations), scale, out=np.empty(deviations.shape[::-1], np.float32))
    slopes = (scaled @ _slopes(seed, len(deviations))) * size[:, None]
    with np.errstate(all="ignore"):
        # A slope misses a unit's even share of the difference. Pseudo-rows reveal few units that no count shows,
        # such as the few rows that a model flags.
        share = np.fmax(np.divide(1, units), shift / (size - shift)).clip(0, 1)[:, None]
    steps = np.sort(slopes.clip(0))[:, ::-1] * (1 + share) + size[:, None] * share
    short = steps.cumsum(1) + steps / 2 < (size - allowed)[:, None]
    return np.where(short.all(1), np.inf, 1.0 + short.sum(1))


def _filled(deviations: Floats) -> Floats:
    """Columns by replicates, with 0 for the undefined ones."""
    by_column = np.ascontiguousarray(deviations.T)
    return by_column if np.isfinite(by_column.sum()) else np.where(np.isfinite(by_column), by_column, 0.0)


@lru_cache(maxsize=4)
def _slopes(seed: int, replicates: int) -> Floats:
    """Turns replicates into their regression slope on each bucket's weight."""
    weights = bucket_weights(seed, replicates)
    centred = weights - weights.mean(0)
    return np.asarray(centred / np.square(centred).sum(0), np.float32)


class Pair(NamedTuple):
    """Two estimates from the same rows."""

    model: Estimate
    reference: Estimate
    support: Support
    """Of the model's columns."""
    differing: float = np.inf
    """In how many buckets their outputs differ."""


def differences(
    pairs: Sequence[Pair], level: float, bounds: tuple[float, float], seed: int
) -> Iterator[dict[int, TableRow]]:
    """For each pair, model minus reference in each class where both have a value."""
    step = max(1, _COLUMNS_AT_ONCE // max((len(pair.model.classes) for pair in pairs), default=1))
    for start in range(0, len(pairs), step):
        some = [_aligned(pair) for pair in pairs[start : start + step]]
        columns = iter(_tested(some, level, seed).T.tolist())
        for model, reference, _, _ in some:
            width, found = 1 if model.is_share and reference.is_share else bounds[1] - bounds[0], {}
            for index in model.classes.tolist():
                (difference, low, high, p), method = next(columns), "bootstrap"
                ours, theirs = model.classical.get(index), reference.classical.get(index)
                if ours and theirs and (textbook := ours.minus(theirs, level)):
                    low, high, p, method = textbook
                if not isnan(difference):
                    ends = {"low": min(max(low, -width), difference), "high": max(min(high, width), difference)}
                    found[index] = {"difference": difference, **ends, "p": p, "method": None if isnan(p) else method}
            yield found


def _aligned(pair: Pair) -> Pair:
    """With only the classes that both have."""
    model, reference, support, differing = pair
    if model.classes.tolist() == reference.classes.tolist():
        return pair
    classes, ours, theirs = np.intersect1d(model.classes, reference.classes, assume_unique=True, return_indices=True)

    def kept(one: Estimate, columns: Ints) -> Estimate:
        replicates = None if one.replicates is None else one.replicates[:, columns]
        return replace(one, classes=classes, value=one.value[columns], replicates=replicates)

    support = Support(support.freedom[ours], support.test_freedom[ours], support.units[ours], support.inflation)
    return Pair(kept(model, ours), kept(reference, theirs), support, differing)


def _tested(pairs: Sequence[Pair], level: float, seed: int) -> Floats:
    """(Difference, low, high, p) by the columns of one pair after another."""
    models, references, supports, differing = zip(*pairs, strict=True)
    value, widths = np.concatenate([one.value for one in models]), [len(one.value) for one in models]
    difference, size = value - np.concatenate([one.value for one in references]), np.abs(value)
    own, theirs = side_by_side(models).T, side_by_side(references).T
    if not own.size or not theirs.size:
        return np.vstack([difference, np.full((3, len(difference)), np.nan)])
    deviations = np.subtract(own, theirs, out=theirs)
    deviations -= difference
    # What is left of equal values after rounding is no difference, however small the error.
    gap = np.where(np.abs(difference) <= 1e-12 * size, 0, difference)
    freedom, error = np.concatenate([one.test_freedom for one in supports]), standard_error(deviations)
    least = error * few_units(freedom) * np.repeat([one.inflation for one in supports], widths)
    if (unseen := (gap != 0) & (error <= 1e-6 * size)).any():
        least = np.maximum(least, unseen * RESOLUTION * standard_error(own))
    low, high, p, _ = _assessed(gap, deviations, least, freedom, level)
    # The count from the replicates is rough, and calls one row decisive in any small difference.
    units, deciding, counts = np.concatenate([one.units for one in supports]), np.full(len(p), np.inf), p < 0.5
    deciding[counts] = deciding_units(gap[counts], deviations.T[counts].T, seed, units[counts]).clip(2)
    deciding = np.minimum(deciding, np.repeat(differing, widths))
    # Clopper and Pearson's limit when all of so many units agree. It passes zero just when they are too few.
    turned = gap * np.minimum(2 * ((1 - level) / 2) ** (1 / deciding) - 1, 0)
    low, high = np.where(turned < 0, np.minimum(low, turned), low), np.where(turned > 0, np.maximum(high, turned), high)
    return np.array([difference, low, high, np.maximum(p, 2 ** (1 - deciding))])


@dataclass(frozen=True)
class OutputDigests(SetStatistic[Floats]):
    """By bucket, a sum that changes when any of a model's outputs does. It shows where two models differ."""

    labels_only: bool
    columns: tuple[str, ...] = ()
    """The columns that count too, where a model has its own."""

    def tally_sets(self, batch: Batch, model: Model, sets: Sets, surveys: Sequence[None]) -> list[Floats]:
        given = batch.predictions[model.name]
        outputs = given.labels if self.labels_only and given.labels is not None else replace(given, columns=None)
        own = None if given.columns is None else [given.columns.get_column(name) for name in self.columns]
        mixed = np.zeros(len(batch)) + _number((outputs, *(own or ())))
        weighted = mixed if batch.weight is None else mixed * batch.weight
        return list(sets.table([batch.bucket], (batch.buckets,), weighted))


def _number(output: Any) -> Any:
    """For each unit, a number that follows from its output. It knows the types that `Batch.take` does."""
    match output:
        case None | str() | int() | float():
            return 0.0
        case np.ndarray() if output.dtype.kind in "biuf":
            if output.dtype.kind == "f" and not np.isfinite(output.sum()):
                output = np.nan_to_num(output, **_NOT_FINITE)  # type: ignore[call-overload]
            table = output.reshape(len(output), -1)
            # Unlike `@`, einsum does not copy a table of booleans to floats.
            return output if output.ndim == 1 else np.einsum("ij,j->i", table, _factors(table.shape[1]))
        case pl.Series():
            return uniform(output.hash().to_numpy())
        case pl.DataFrame():
            return _number(tuple(output))
        case np.ndarray() | list():
            return np.array([zlib.crc32(repr(unit).encode()) for unit in output]) / 2**32
        case tuple():
            return sum(factor * _number(part) for factor, part in zip(_factors(len(output)), output, strict=True))
        case Mapping():
            return _number(tuple(output[name] for name in sorted(output)))
        case _ if hasattr(output, "digest"):
            return _number(output.digest())
        case _ if is_dataclass(output) and not hasattr(output, "concatenate"):
            return _number(tuple(getattr(output, one.name) for one in fields(output)))
    raise TypeError(f"a {type(output).__name__} has no `digest`")


def _factors(count: int) -> Floats:
    return 0.5 + uniform(hash_integers(range(count)))
