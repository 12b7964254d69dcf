"""Whether a value fell by more than noise explains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from evalreport.engine.inference.intervals import few_units, standard_error
from evalreport.engine.inference.student import critical, two_sided_p
from evalreport.gates.measurements import Measurement

MISSED = 0.2
"""How often a check misses the drop that it calls detectable."""
_FEWEST_REPLICATES = 20
ROUNDING = 1e-12
# Ranking metrics resample binned scores. Two near-equal scores can swap, which moves the exact value and no
# replicate, so a paired error is never taken for less than this share of the values' own error.
_RESOLUTION = 0.02


@dataclass(frozen=True)
class Noise:
    """The standard error of the difference of two values."""

    error: float
    freedom: float
    method: Literal["paired", "unpaired", "fresh"]
    """`fresh` is a forecast: the error that a night of new rows would have."""


@dataclass(frozen=True)
class Drop:
    """One `max_drop` check."""

    size: float
    allowed: float
    noise: Noise | None
    overall: bool


@dataclass(frozen=True)
class Finding:
    failed: bool
    p: float | None = None
    detectable: float | None = None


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
    error = math.hypot(spread * float(few_units(freedom)), _RESOLUTION * apart)
    return Noise(error, 1 / (1 / freedom + 1 / (shared - 1)), "paired")


def noise_of_fresh_rows(row: Measurement) -> Noise | None:
    return None if row.error is None else Noise(row.error * math.sqrt(2), _freedom(row), "fresh")


def _freedom(row: Measurement) -> float:
    return max(row.n - 1 if row.freedom is None else row.freedom, 1)


def assess(drops: Sequence[Drop], false_alarms: float) -> list[Finding]:
    """One-sided t tests that together raise a false alarm at most `false_alarms` of the time."""
    findings = [Finding(drop.size > drop.allowed + ROUNDING) for drop in drops]
    noisy = {i: drop.noise for i, drop in enumerate(drops) if drop.noise and drop.noise.error > 0}
    if not noisy:
        return findings
    error = np.array([noise.error for noise in noisy.values()])
    freedom = np.array([noise.freedom for noise in noisy.values()])
    allowed = np.array([drops[i].allowed for i in noisy])
    t = (np.array([drops[i].size for i in noisy]) - allowed) / error
    tail = two_sided_p(t, freedom) / 2
    p = np.where(t > 0, tail, 1 - tail)
    share = false_alarms * _shares([drops[i].overall for i in noisy])
    reach = critical(share, freedom) + critical(np.full_like(share, MISSED), freedom)
    for at, i in enumerate(noisy):
        failed = findings[i].failed and bool(p[at] < share[at])
        findings[i] = Finding(failed, float(p[at]), float(allowed[at] + reach[at] * error[at]))
    return findings


def _shares(overall: list[bool]) -> np.ndarray:
    """Weighted Bonferroni: half for the overall checks, so that adding slices hardly blunts them."""
    is_overall = np.array(overall)
    weights = 1 / np.where(is_overall, is_overall.sum(), (~is_overall).sum())
    return np.asarray(weights / weights.sum())
