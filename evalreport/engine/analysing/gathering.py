"""Collects the tallies and metric values that analyses ask for, during the passes over the rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from evalreport.core.task import Model, Slicing, Task
from evalreport.engine.analysing.rest import RestEstimator
from evalreport.engine.analysing.values import Measured, Values
from evalreport.engine.counting.counter import Counted, Request
from evalreport.engine.counting.scopes import EVERYTHING, Scope, parts_of, scopes_of
from evalreport.engine.tabulator import ScopeResults, Tabulator
from evalreport.metrics.base import Metric
from evalreport.metrics.selection import Named
from evalreport.results.records import Failure
from evalreport.statistics.base import Statistic, T


@dataclass(frozen=True)
class Need:
    """A statistic to count, or a metric to estimate, on all the rows or on each slice of a slicing."""

    model: Model | None
    """None for a statistic that reads no prediction."""
    what: Statistic[Any] | Metric
    slicing: Slicing | None = None
    rest: bool = False
    """For a metric: whether `Values.rest` is wanted too."""


class Gathered:
    """The answers to some needs."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._tallies: dict[Request, Any] = {}
        self._measured: dict[tuple[Scope, str, str], Measured] = {}
        self._rest: dict[int | None, RestEstimator] = {}
        self._scopes: dict[int | None, list[Scope]] = defaultdict(list)
        for scope in scopes_of(task):
            self._scopes[scope.slicing].append(scope)

    def tally(self, model: Model | None, statistic: Statistic[T]) -> T | None:
        """The tally of all the rows, or None if none counts. With folds, it holds the first repeat's rows."""
        return self.tallies(model, statistic, None)[0]

    def tallies(self, model: Model | None, statistic: Statistic[T], slicing: Slicing | None) -> list[T | None]:
        """The tally of each slice."""
        found = [self._tallies[self._request(model, statistic, scope)] for scope in self._scopes_of(slicing)]
        if error := next((tally for tally in found if isinstance(tally, Exception)), None):
            raise error
        return cast(list[T | None], found)

    def values(self, model: Model, metric: Metric, slicing: Slicing | None = None) -> Values:
        """The metric on each slice with its interval and replicates, or as one entry on all the rows."""
        scopes, identity = self._scopes_of(slicing), metric.identity
        found = [self._measured.get((scope, model.name, identity)) for scope in scopes]
        estimator = self._rest.get(scopes[0].slicing) if scopes else None
        rests = estimator.values.get((model.name, identity)) if estimator else None
        return Values.of(metric, self._task, [scope.label for scope in scopes], found, rests)

    def _scopes_of(self, slicing: Slicing | None) -> list[Scope]:
        if slicing is None:
            return [EVERYTHING]
        return self._scopes[next(place for place, one in enumerate(self._task.slicings) if one is slicing)]

    def _request(self, model: Model | None, statistic: Statistic[Any], scope: Scope) -> Request:
        part = parts_of(scope, self._task, uses_truth=statistic.uses_truth)[0]
        return Request(part, (model or self._task.models[0]).name, statistic)


class Gatherer(Gathered):
    """Keeps what was asked for from each pass. What the report tabulates anyway is not estimated again."""

    def __init__(self, tabulator: Tabulator, needs: Iterable[Need], tabulated: Iterable[Scope], resident: bool) -> None:
        super().__init__(tabulator.calculator.setup.task)
        self._main = tabulator
        self._wanted: dict[Scope, list[Request]] = defaultdict(list)
        shown = {scope.slicing for scope in tabulated}
        known = {named.metric.identity for named in tabulator.calculator.metrics}
        further: dict[int | None, dict[str, Metric]] = defaultdict(dict)
        pooled: dict[int, dict[str, Metric]] = defaultdict(dict)
        for need in needs:
            scopes = self._scopes_of(need.slicing)
            if need.rest and isinstance(need.what, Metric) and scopes and scopes[0].slicing is not None:
                pooled[scopes[0].slicing][need.what.identity] = need.what
            if isinstance(need.what, Statistic):
                for scope in scopes:
                    self._wanted[scope].append(self._request(need.model, need.what, scope))
            elif scopes and not (scopes[0].slicing in shown and need.what.identity in known):
                further[scopes[0].slicing][need.what.identity] = need.what
        self._tabulators = {slicing: _for_metrics(tabulator, metrics) for slicing, metrics in further.items()}
        self._rest = {at: RestEstimator(tabulator.calculator, at, own.values(), resident) for at, own in pooled.items()}

    def further(self, scopes: Sequence[Scope]) -> dict[Scope, list[Request]]:
        """What a pass over these scopes must also count, for the rests of its slices."""
        return {scope: own for estimator in self._rest.values() for scope, own in estimator.requests(scopes).items()}

    def pool(self, counted: dict[Scope, Counted]) -> None:
        """Works out the rests of one pass's slices, and takes out what `further` added to it."""
        for estimator in self._rest.values():
            estimator.take(counted)
        for scope in [scope for scope in counted if scope.outside is not None]:
            del counted[scope]

    def requests(self) -> dict[Scope, list[Request]]:
        requests = defaultdict(list, {scope: list(own) for scope, own in self._wanted.items()})
        for slicing, tabulator in self._tabulators.items():
            for scope in self._scopes[slicing]:
                requests[scope] += tabulator.calculator.requests(scope)
        return requests

    def take(self, scopes: Sequence[tuple[Scope, Counted]], results: Sequence[ScopeResults]) -> None:
        """`results` are the report's own, for those of the scopes that have any."""
        for scope, counted in scopes:
            self._tallies.update({request: counted[request] for request in self._wanted.get(scope, ())})
        self._keep(results, self._main.calculator.metrics)
        for slicing, tabulator in self._tabulators.items():
            if own := [(scope, counted) for scope, counted in scopes if scope.slicing == slicing]:
                self._keep(tabulator.tabulate(own), tabulator.calculator.metrics)

    def failures(self) -> list[Failure]:
        """Of the metrics that only analyses asked for."""
        found = {key: one for each in self._tabulators.values() for key, one in each.calculator.failures.items()}
        return [found[key] for key in sorted(found)]

    def _keep(self, results: Sequence[ScopeResults], metrics: Sequence[Named]) -> None:
        known = {named.name: (named.metric, named.metric.identity) for named in metrics}
        for found in results:
            for row in found.metrics:
                if row["class"] is None:
                    metric, identity = known[row["metric"]]
                    self._measured[found.scope, row["model"], identity] = Measured.of(row, metric, found)


def _for_metrics(tabulator: Tabulator, metrics: Mapping[str, Metric]) -> Tabulator:
    named = [Named(identity, metric) for identity, metric in metrics.items()]
    return replace(tabulator, calculator=replace(tabulator.calculator, metrics=named, failures={}))
