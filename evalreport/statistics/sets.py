"""Statistics that count all the slices of a batch in one pass over its rows."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.common.threads import cached_property
from evalreport.core.batch import Batch
from evalreport.core.task import Model
from evalreport.statistics.base import Statistic, T
from evalreport.statistics.counting import count


@dataclass(frozen=True)
class Sets:
    """Divides a batch's rows into sets, some of which may be empty."""

    codes: Ints
    """Each row's set."""
    count: int

    @staticmethod
    def one(rows: int) -> "Sets":
        return Sets(np.broadcast_to(np.uint8(0), rows), 1)

    def take(self, rows: Any) -> "Sets":
        return Sets(self.codes[rows], self.count)

    @cached_property
    def rows(self) -> Ints:
        """How many rows each set has."""
        return self.table([], (), None).astype(np.int64)

    @cached_property
    def members(self) -> list[Ints]:
        """The rows of each set, in their order."""
        narrow = self.codes.astype(np.min_scalar_type(self.count), copy=False)  # for a radix sort
        return np.split(np.argsort(narrow, kind="stable"), np.cumsum(self.rows)[:-1])

    def table(self, codes: Sequence[Ints], shape: tuple[int, ...], weight: Floats | None) -> Floats:
        """For each set, the weight at each combination of codes."""
        return count([self.codes, *codes], (self.count, *shape), weight)

    def require_finite(self, sums: Floats) -> None:
        """One bad row can make a formula return NaN for all rows. After this error, each set is counted alone."""
        if self.count > 1 and not np.isfinite(sums).all():
            raise FloatingPointError("a row of one set may have spoilt the others")

    def extents(self, values: Floats) -> Floats:
        """The lowest and the highest value of each set. They are infinite, and crossed, for an empty one."""
        if self.count == 1:
            return np.array([[values.min(initial=np.inf)], [values.max(initial=-np.inf)]])
        least, most = extents = np.full((2, self.count), [[np.inf], [-np.inf]])
        codes = self.codes.astype(np.intp)
        np.minimum.at(least, codes, values)
        np.maximum.at(most, codes, values)
        return extents


@dataclass(frozen=True)
class SetStatistic(Statistic[T]):
    @abstractmethod
    def tally_sets(self, batch: Batch, model: Model, sets: Sets, surveys: Sequence[Any]) -> Sequence[T]:
        """The tally of each set, given the survey of each. That of an empty set is ignored."""

    def tally(self, batch: Batch, model: Model, survey: Any) -> T:
        return self.tally_sets(batch, model, Sets.one(len(batch)), [survey])[0]


def counts_sets(statistic: Statistic[Any]) -> bool:
    """A subclass with a `tally` of its own must be asked for each set in turn."""
    return isinstance(statistic, SetStatistic) and type(statistic).tally is SetStatistic.tally
