"""The base class of statistics, whose tallies can be added up."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar, cast

from evalreport.core.batch import Batch
from evalreport.core.task import Model, Task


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
