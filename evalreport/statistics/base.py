"""The base classes of statistics, whose tallies can be added up."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar, cast

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.common.threads import cached_property
from evalreport.core.batch import Batch
from evalreport.core.task import Model, Task
from evalreport.statistics.counting import count


class Tally(Protocol):
    def __add__(self, other: Self, /) -> Self: ...


T = TypeVar("T", bound=Tally, covariant=True)


class Summable:
    """Gives a dataclass a `+` that adds field by field. Dicts add by key, and a flag holds if it does in both."""

    not_summed: ClassVar[tuple[str, ...]] = ()
    """The fields that keep the first tally's value."""

    def __add__(self, other: Self) -> Self:
        names = (one.name for one in fields(cast(Any, self)) if one.name not in self.not_summed)
        sums = {name: _sum(getattr(self, name), getattr(other, name)) for name in names}
        return cast(Self, replace(cast(Any, self), **sums))


def _sum(first: Any, second: Any) -> Any:
    if first is None or second is None:
        return None
    if isinstance(first, Mapping):
        return {key: part + second[key] for key, part in first.items()}
    return first and second if isinstance(first, bool) else first + second


@dataclass(frozen=True)
class Statistic(ABC, Generic[T]):
    """What to count for one model. Equal statistics are counted once, however many metrics need them.

    The tallies of two batches add up to the tally of their rows together. Batches are never empty.
    """

    per_fold: ClassVar[bool] = False
    """Whether metrics over it are averaged across folds, because different fits share no scale."""
    uses_truth: ClassVar[bool] = True
    """If true, it is given only the labelled rows. If false, it is given every row, without the truth."""

    def surveys(self) -> "Statistic[Any] | None":
        """A statistic that must be known for all the rows before this one can be counted."""
        return None

    def tally_input(self, survey: Any, so_far: Any) -> Any:
        """What `tally` is given as its survey. `so_far` is the tally of some earlier batches, or None."""
        return survey

    @abstractmethod
    def tally(self, batch: Batch, model: Model, survey: Any) -> T:
        """Count one batch. `survey` is the finished tally of `surveys()`."""

    def size(self, task: Task, model: Model, rows: int) -> int:
        """About how many bytes the tally of this many rows takes, for planning a streamed run."""
        return 0

    def bounded(self) -> "Statistic[T]":
        """A stand-in whose size does not grow with the rows, for when memory is short."""
        return self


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
    """Counts all the slices of a batch in one pass over its rows."""

    @abstractmethod
    def tally_sets(self, batch: Batch, model: Model, sets: Sets, surveys: Sequence[Any]) -> Sequence[T]:
        """The tally of each set, given the survey of each. That of an empty set is ignored."""

    def tally(self, batch: Batch, model: Model, survey: Any) -> T:
        return self.tally_sets(batch, model, Sets.one(len(batch)), [survey])[0]


def counts_sets(statistic: Statistic[Any]) -> bool:
    """A subclass with a `tally` of its own must be asked for each set in turn."""
    return isinstance(statistic, SetStatistic) and type(statistic).tally is SetStatistic.tally
