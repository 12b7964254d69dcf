"""How a section asks the engine for the statistics that it draws."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import combinations
from typing import Any, ClassVar, Protocol, cast

from evalreport.common.errors import describe
from evalreport.common.resources import Resources
from evalreport.config.schema import Config
from evalreport.core.task import Model, Task
from evalreport.engine.counting.counter import Counted, Request
from evalreport.engine.counting.scopes import EVERYTHING, parts_of
from evalreport.metrics.selection import Named
from evalreport.models.failures import publishable
from evalreport.results.records import Failure, SectionData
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


class Collection:
    """The sections that suit one task: what they need counted, and what they make of the tallies."""

    def __init__(self, collectors: Sequence[Collector], setting: Setting, failures: list[Failure]) -> None:
        self._setting, self._failures, task = setting, failures, setting.task
        self.working: list[Collector] = []
        self.requests: list[Request] = []
        part = parts_of(EVERYTHING, task)[0]
        for collector in (one for one in collectors if task.working_models and task.kind in (one.kinds or [task.kind])):
            with self._guarded(collector):
                self.requests += [Request(part, model.name, statistic) for model, statistic in collector.needs(setting)]
                self.working.append(collector)

    def collect(self, counted: Counted) -> Iterator[SectionData]:
        tallies, task = Tallies({(one.model, one.statistic): counted[one] for one in self.requests}), self._setting.task
        for collector in self.working:
            with self._guarded(collector), suppress(NoLabelsError):
                # Through JSON, so that a section draws the same now as from the saved file.
                data = json.loads(json.dumps(collector.collect(self._setting, tallies), allow_nan=False))
                if data is not None:
                    yield SectionData(name=collector.name, dataset=task.dataset, kind=task.kind, data=data)

    @contextmanager
    def _guarded(self, collector: Collector) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            message, dataset = publishable(self._setting.config, describe(error)), self._setting.task.dataset
            self._failures.append(Failure(what="section", name=collector.name, dataset=dataset, message=message))
