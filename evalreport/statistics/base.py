"""A statistic is a tally that can be added up."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

from evalreport.core.batch import Batch
from evalreport.core.task import Model, Task


class Tally(Protocol):
    def __add__(self, other: Self, /) -> Self: ...


T = TypeVar("T", bound=Tally, covariant=True)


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

    def briefing(self, survey: Any, so_far: Any) -> Any:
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
