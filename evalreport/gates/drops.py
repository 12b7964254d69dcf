"""Whether a value fell by more than noise explains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.engine.inference.differences import RESOLUTION, deciding_units, pseudo_row_shift
from evalreport.engine.inference.intervals import critical, few_units, standard_error, two_sided_p
from evalreport.results.tables import TableRow

ROUNDING = 1e-12
_ROUNDING_OF_REPLICATES = 1e-4  # they are saved in single precision
_MISSED = 0.2  # how often a check misses the drop that it calls detectable
_FEWEST_REPLICATES = 20
_ALIKE_SIZES = 2  # an error is as likely in either run only if neither has many more rows


class Measurement:
    """A row of the metrics table, with its replicates. `noun` is what `n` counts."""

    def __init__(self, row: TableRow, replicates: Floats | None, seed: int = 0, noun: str = "rows") -> None:
        self.cells, self.replicates, self.seed, self.noun = row, replicates, seed, noun
        self.n: int = row["n"]
        self.value: float | None = row["value"]
        self.error: float | None = row["error"]
        self.freedom: float = max(self.n - 1 if row["freedom"] is None else row["freedom"], 1)
        self.units: int = row["units"] or self.n
        self.small = bool(row["small"])

    def unpaired_from(self, other: "Measurement") -> "Measurement":
        """As the reference of a value on other rows.

        A small reference that is good by luck also looks more certain than it is, as it lacks the rare large errors.
        So its error is never taken for less than the other's would be with as few rows.
        """
        error, fewer = self.error, other.units / max(self.units, 1)
        if error is not None and other.error is not None and fewer > 1:
            error = max(error, other.error * math.sqrt(fewer))
        return Measurement(self.cells | {"error": error}, None, self.seed, self.noun)


@dataclass
class Drop:
    """One `max_drop` check. `assess` fills in `failed` and the fields after it."""

    size: float
    allowed: float
    overall: bool
    error: float = 0
    """The standard error of the size, or 0 where there is no interval."""
    freedom: float = 1
    is_forecast: bool = False
    """Whether the error is the one that a run on new rows would have."""
    shift: float = 0
    """How much of the drop the pseudo-rows take away."""
    deciding_units: float = math.inf
    """How many independent rows or groups make up the part that is not allowed."""
    failed: bool = False
    p: float | None = None
    detectable: float | None = None
    too_few: bool = False
    """Whether it is large enough to fail, but rests on too few units to tell from chance."""

    def find_noise(self, now: Measurement, then: Measurement) -> None:
        if now.error is None or then.error is None:
            known, other = (then, now) if now.error is None else (now, then)
            self.error, self.freedom = (known.error or 0) * math.sqrt(1 + known.n / max(other.n, 1)), known.freedom
            return
        self.error, self.freedom = math.hypot(now.error, then.error), min(now.freedom, then.freedom)
        if now.replicates is None or then.replicates is None:
            return
        shared = min(len(now.replicates), len(then.replicates))
        deviations = now.replicates[:shared].astype(np.float64) - then.replicates[:shared]
        spread = float(standard_error(deviations)) if shared >= _FEWEST_REPLICATES else math.nan
        self.is_forecast = now.value == then.value and spread <= _ROUNDING_OF_REPLICATES * self.error
        if math.isnan(spread) or self.is_forecast:
            return
        inflation = max(one.cells["inflation"] or 1 for one in (now, then))
        self.error = math.hypot(spread * float(few_units(self.freedom)) * inflation, RESOLUTION * self.error)
        self.freedom = 1 / (1 / self.freedom + 1 / (shared - 1))
        if self.size > self.allowed:
            paired = np.array([(now.value or 0) - (then.value or 0)]), deviations[:, None]
            self.shift = float(pseudo_row_shift(*paired)[0])
            if max(now.n, then.n) <= _ALIKE_SIZES * min(now.n, then.n):
                units = max(now.units, then.cells["units"] or 0)
                self.deciding_units = float(deciding_units(*paired, now.seed, units, self.allowed)[0])


def assess(drops: Sequence[Drop], false_alarms: float) -> None:
    """One-sided tests that together raise a false alarm at most `false_alarms` of the time.

    Each is a t test whose p is never below what the rows that make up the drop can support.
    """
    for drop in drops:
        drop.failed = drop.size > drop.allowed + ROUNDING
    if not (noisy := [drop for drop in drops if drop.error > 0]):
        return
    size, allowed, shift, error, freedom, deciding = np.array(
        [(one.size, one.allowed, one.shift, one.error, one.freedom, one.deciding_units) for one in noisy]
    ).T
    # Weighted Bonferroni: half for the overall checks, so that adding slices hardly blunts them.
    is_overall = np.array([drop.overall for drop in noisy])
    weights = 1 / np.where(is_overall, is_overall.sum(), (~is_overall).sum())
    share, excess = false_alarms * weights / weights.sum(), size - allowed
    tail = two_sided_p((excess - shift) / error, freedom) / 2
    p = np.where(excess > shift, tail, 1 - tail)
    reach = critical(share, freedom) + critical(np.full_like(share, _MISSED), freedom)
    detectable = allowed + np.maximum(reach * error, excess.clip(0) / deciding * np.ceil(-np.log2(share)))
    for at, drop in enumerate(noisy):
        looks_real = drop.failed and bool(p[at] < share[at])
        drop.p, drop.detectable = float(max(p[at], 2 ** -deciding[at])), float(detectable[at])
        drop.failed = looks_real and bool(drop.p < share[at])
        drop.too_few = looks_real and not drop.failed
