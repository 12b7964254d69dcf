"""Counts the rows whose id an earlier row has, in memory that does not grow with a stream."""

from dataclasses import dataclass, field

import numpy as np

from evalreport.common.arrays import Hashes

_KEPT = 1 << 16


@dataclass(frozen=True)
class Repeats:
    rows: int = 0
    lowest: Hashes = field(default_factory=lambda: np.zeros(0, np.uint64))
    """The lowest distinct hashes. They are a random sample of the ids, in which repeats across chunks show."""
    is_exact: bool = True

    @staticmethod
    def of(hashes: Hashes) -> "Repeats":
        ordered = np.sort(hashes)
        distinct = np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
        return Repeats(len(hashes) - len(distinct), distinct[:_KEPT].copy())

    def __add__(self, later: "Repeats") -> "Repeats":
        if not len(self.lowest):
            return later
        both = Repeats.of(np.concatenate([self.lowest, later.lowest]))
        is_exact = self.is_exact and max(len(self.lowest), len(later.lowest)) < _KEPT
        return Repeats(self.rows + later.rows + both.rows, both.lowest, is_exact)
