"""How a section asks the engine for the statistics that it draws."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, ClassVar, Protocol, cast

from evalreport.common.resources import Resources
from evalreport.config.schema import Config
from evalreport.core.task import Model, Task
from evalreport.metrics.selection import Named
from evalreport.statistics.base import Statistic, T

MODELS_IN_EVERY_PAIR = 8


@dataclass(frozen=True)
class Setting:
    """One task in one run."""

    task: Task
    config: Config
    resources: Resources
    reference: str
    """The model that the others are compared with."""
    metrics: Sequence[Named] = ()
    """The task's metrics, in the config's order."""

    def pairs(self, models: Sequence[Model]) -> list[tuple[Model, Model]]:
        """Every two of the first eight models, and each further one with the reference, which is always second."""
        ordered = sorted(models, key=lambda model: model.name != self.reference)
        first, further = ordered[:MODELS_IN_EVERY_PAIR], ordered[MODELS_IN_EVERY_PAIR:]
        return [(model, other) for other, model in combinations(first, 2)] + [(model, first[0]) for model in further]


class NoLabelsError(Exception):
    """A statistic that uses the truth has no tally, because no row is labelled. Its section is left out."""


@dataclass(frozen=True)
class Tallies:
    """The finished tallies of all of a task's rows; with folds, the held-out rows of the first repeat."""

    found: Mapping[tuple[str, Statistic[Any]], Any]

    def of(self, model: Model, statistic: Statistic[T]) -> T:
        tally = self.found[model.name, statistic]
        if isinstance(tally, Exception):
            raise tally
        if tally is None:
            raise NoLabelsError
        return cast(T, tally)


class Collector(Protocol):
    """The members of a `Section` that the engine uses."""

    name: ClassVar[str]
    kinds: ClassVar[tuple[str, ...]]
    uses_examples: ClassVar[bool]

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]: ...

    def collect(self, setting: Setting, tallies: Tallies) -> Any: ...
