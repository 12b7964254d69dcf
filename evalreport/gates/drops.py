"""Whether a value fell by more than noise explains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.engine.inference.differences import RESOLUTION, deciding_units, pseudo_row_shift
from evalreport.engine.inference.intervals import few_units, standard_error
from evalreport.engine.inference.student import critical, two_sided_p
from evalreport.gates.measurements import Measurement

MISSED = 0.2
"""How often a check misses the drop that it calls detectable."""
_FEWEST_REPLICATES = 20
ROUNDING = 1e-12
_ALIKE_SIZES = 2  # an error is as likely in either run only if neither has many more rows


@dataclass(frozen=True)
class Pairing:
    """A value minus its reference, replicate by replicate."""

    difference: float
    deviations: Floats
    seed: int
    units: int | None
    """The independent rows or groups behind it. None if the two values rest on very different numbers of rows."""


@dataclass(frozen=True)
class Noise:
    """The standard error of the difference of two values."""

    error: float
    freedom: float
    method: Literal["paired", "unpaired", "fresh"]
    """`fresh` is a forecast: the error that a run on new rows would have."""
    pairing: Pairing | None = None


@dataclass(frozen=True)
class Drop:
    """One `max_drop` check."""

    size: float
    allowed: float
    noise: Noise | None
    overall: bool


@dataclass(frozen=True)
class DropTest:
    failed: bool
    p: float | None = None
    detectable: float | None = None
    too_few: bool = False
    """Whether the drop is large enough to fail, but rests on too few rows or groups to tell from chance."""


def noise_between(row: Measurement, reference: Measurement) -> Noise | None:
    """None when neither value has an error."""
    if row.error is None or reference.error is None:
        known, other = (reference, row) if row.error is None else (row, reference)
        if known.error is None:
            return None
        return Noise(known.error * math.sqrt(1 + known.n / max(other.n, 1)), _freedom(known), "unpaired")
    apart = math.hypot(row.error, reference.error)
    freedom = min(_freedom(row), _freedom(reference))
    if row.replicates is None or reference.replicates is None:
        return Noise(apart, freedom, "unpaired")
    shared = min(len(row.replicates), len(reference.replicates))
    differences = row.replicates[:shared].astype(np.float64) - reference.replicates[:shared]
    spread = float(standard_error(differences)) if shared >= _FEWEST_REPLICATES else math.nan
    if math.isnan(spread):
        return Noise(apart, freedom, "unpaired")
    if row.value == reference.value and spread == 0:
        return Noise(apart, freedom, "fresh")
    inflation = max(row.inflation, reference.inflation)
    error = math.hypot(spread * float(few_units(freedom)) * inflation, RESOLUTION * apart)
    alike = max(row.n, reference.n) <= _ALIKE_SIZES * min(row.n, reference.n)
    units = max(row.units or row.n, reference.units or 0) if alike else None
    pairing = Pairing((row.value or 0) - (reference.value or 0), differences, row.seed, units)
    return Noise(error, 1 / (1 / freedom + 1 / (shared - 1)), "paired", pairing)


def noise_of_fresh_rows(row: Measurement) -> Noise | None:
    return None if row.error is None else Noise(row.error * math.sqrt(2), _freedom(row), "fresh")


def _freedom(row: Measurement) -> float:
    return max(row.n - 1 if row.freedom is None else row.freedom, 1)


def assess(drops: Sequence[Drop], false_alarms: float) -> list[DropTest]:
    """One-sided tests that together raise a false alarm at most `false_alarms` of the time.

    Each is a t test whose p is never below what the rows that make up the drop can support.
    """
    tests = [DropTest(drop.size > drop.allowed + ROUNDING) for drop in drops]
    noisy = {i: drop.noise for i, drop in enumerate(drops) if drop.noise and drop.noise.error > 0}
    if not noisy:
        return tests
    error = np.array([noise.error for noise in noisy.values()])
    freedom = np.array([noise.freedom for noise in noisy.values()])
    allowed = np.array([drops[i].allowed for i in noisy])
    excess = np.array([drops[i].size for i in noisy]) - allowed
    shift, deciding = np.array([_shift_and_deciding_units(drops[i], noise.pairing) for i, noise in noisy.items()]).T
    t = (excess - shift) / error
    tail = two_sided_p(t, freedom) / 2
    p = np.where(t > 0, tail, 1 - tail)
    share = false_alarms * _shares([drops[i].overall for i in noisy])
    reach = critical(share, freedom) + critical(np.full_like(share, MISSED), freedom)
    detectable = allowed + np.maximum(reach * error, excess.clip(0) / deciding * np.ceil(-np.log2(share)))
    supported = np.maximum(p, 2**-deciding)
    for at, i in enumerate(noisy):
        looks_real = tests[i].failed and bool(p[at] < share[at])
        is_real = looks_real and bool(supported[at] < share[at])
        tests[i] = DropTest(is_real, float(supported[at]), float(detectable[at]), looks_real and not is_real)
    return tests


def _shift_and_deciding_units(drop: Drop, pairing: Pairing | None) -> tuple[float, float]:
    """How much of a drop the pseudo-rows take away, and how many units make up the part that is not allowed."""
    if pairing is None or drop.size <= drop.allowed:
        return 0, math.inf
    difference, deviations = np.array([pairing.difference]), pairing.deviations[:, None]
    shift = float(pseudo_row_shift(difference, deviations)[0])
    if pairing.units is None:
        return shift, math.inf
    return shift, float(deciding_units(difference, deviations, pairing.seed, pairing.units, drop.allowed)[0])


def _shares(overall: list[bool]) -> np.ndarray:
    """Weighted Bonferroni: half for the overall checks, so that adding slices hardly blunts them."""
    is_overall = np.array(overall)
    weights = 1 / np.where(is_overall, is_overall.sum(), (~is_overall).sum())
    return np.asarray(weights / weights.sum())
