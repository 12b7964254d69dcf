"""The textbook intervals and tests that papers ask for. They assume independent rows of equal weight."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, ClassVar, NamedTuple

import numpy as np

from evalreport.common.arrays import Bools, Floats


class Difference(NamedTuple):
    """From another model on the same rows."""

    low: float
    high: float
    p: float
    method: str


def _z(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)


@dataclass(frozen=True)
class Proportion:
    method: ClassVar[str] = "wilson"
    hits: float
    trials: float
    outcomes: Callable[[], Bools] | None = None
    """Each trial's outcome, where all models face the same trials."""

    def interval(self, level: float) -> tuple[float, float]:
        z, misses = _z(level), self.trials - self.hits
        centre, margin = self.hits + z * z / 2, z * math.sqrt(self.hits * misses / self.trials + z * z / 4)
        return (centre - margin) / (self.trials + z * z), (centre + margin) / (self.trials + z * z)

    def minus(self, other: Any, level: float) -> Difference | None:
        """McNemar's exact test, with Agresti and Min's interval."""
        if self.outcomes is None or other.outcomes is None:
            return None
        ours, theirs = self.outcomes(), other.outcomes()
        won, lost, trials = int((ours & ~theirs).sum()), int((theirs & ~ours).sum()), len(ours) + 2
        margin = _z(level) * math.sqrt(won + lost + 1 - (won - lost) ** 2 / trials)
        low, high = (won - lost - margin) / trials, (won - lost + margin) / trials
        return Difference(low, high, _sign_test(won, lost), "mcnemar")


def _sign_test(won: int, lost: int) -> float:
    counts = np.arange(min(won, lost))
    log_choices = np.append(0, np.cumsum(np.log((won + lost - counts) / (counts + 1))))
    return min(1.0, 2 * float(np.exp(log_choices - (won + lost) * math.log(2)).sum()))


@dataclass(frozen=True)
class Placements:
    """DeLong's components of an AUC: one for each positive row, and one for each negative."""

    method: ClassVar[str] = "delong"
    positives: Floats
    negatives: Floats

    @property
    def error(self) -> float:
        return math.sqrt(sum(float(side.var(ddof=1)) / len(side) for side in (self.positives, self.negatives)))

    def interval(self, level: float) -> tuple[float, float]:
        centre, margin = float(self.positives.mean()), _z(level) * self.error
        return centre - margin, centre + margin

    def minus(self, other: Any, level: float) -> Difference | None:
        gaps = Placements(self.positives - other.positives, self.negatives - other.negatives)
        if gaps.error == 0:
            return None
        p = math.erfc(abs(float(gaps.positives.mean())) / gaps.error / math.sqrt(2))
        return Difference(*gaps.interval(level), p, self.method)


Classical = Proportion | Placements
