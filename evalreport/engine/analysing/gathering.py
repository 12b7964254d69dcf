"""Goes through the rows for the report's own tables, and for the tallies and metric values that analyses ask for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, cast

from evalreport.common.threads import in_threads
from evalreport.core.task import Model, Slicing
from evalreport.engine.analysing.rest import Rests
from evalreport.engine.analysing.values import Values
from evalreport.engine.counting.counter import Counted, Counter, Request
from evalreport.engine.counting.scopes import EVERYTHING, Scope, parts_of, scopes_of
from evalreport.engine.tabulator import ScopeResults, Tabulator
from evalreport.metrics.base import Metric
from evalreport.metrics.selection import Named
from evalreport.results.records import Failure
from evalreport.results.tables import TableRow
from evalreport.statistics.base import Statistic, T


@dataclass(frozen=True)
class Need:
    """A statistic to count, or a metric to estimate, on all the rows or on each slice of a slicing."""

    model: Model | None
    """None for a statistic that reads no prediction."""
    what: Statistic[Any] | Metric
    slicing: Slicing | None = None
    rest: bool = False
    """For a metric: whether `Values.rest` should be its value on all the other rows."""


class Gathered:
    """The answers to some needs, once the engine has given each of its `passes` to `tabulate`.

    `shown` are the scopes of the report's own tables, whose metrics are not estimated a second time.
    """

    def __init__(self, tabulator: Tabulator, counter: Counter, needs: Iterable[Need], shown: Sequence[Scope]) -> None:
        calculator = tabulator.calculator
        self._task, self._main, self._counter, self._shown = calculator.setup.task, tabulator, counter, set(shown)
        self._scopes: dict[int | None, list[Scope]] = defaultdict(list)
        for scope in scopes_of(self._task):
            self._scopes[scope.slicing].append(scope)
        self._tallies: dict[Scope, dict[Request, Any]] = defaultdict(dict)
        self._measured: dict[tuple[int | None, str, str], dict[int, tuple[TableRow, ScopeResults]]] = defaultdict(dict)
        known = set(product({scope.slicing for scope in shown}, [one.metric.identity for one in calculator.metrics]))
        further: dict[int | None, dict[str, Named]] = defaultdict(dict)
        pooled: dict[int, dict[str, Named]] = defaultdict(dict)
        for need in needs:
            place = self._place(need.slicing)
            if isinstance(need.what, Statistic):
                for scope in self._scopes[place]:
                    self._tallies[scope][self._request(need.model, need.what, scope)] = None
                continue
            named = Named(need.what.identity, need.what)
            if (place, named.name) not in known:
                further[place][named.name] = named
            if need.rest and place is not None:
                pooled[place][named.name] = named
        self._tabulators = {
            place: replace(tabulator, calculator=replace(calculator, metrics=list(own.values()), failures={}))
            for place, own in further.items()
        }
        self._rests = {place: Rests(calculator, place, own.values(), counter.resident) for place, own in pooled.items()}

    def tally(self, model: Model | None, statistic: Statistic[T]) -> T | None:
        """The tally of all the rows, or None if none counts. With folds, it holds the first repeat's rows."""
        return self.tallies(model, statistic, None)[0]

    def tallies(self, model: Model | None, statistic: Statistic[T], slicing: Slicing | None) -> list[T | None]:
        """The tally of each slice."""
        scopes = self._scopes[self._place(slicing)]
        found = [self._tallies[scope][self._request(model, statistic, scope)] for scope in scopes]
        if error := next((tally for tally in found if isinstance(tally, Exception)), None):
            raise error
        return cast(list[T | None], found)

    def values(self, model: Model, metric: Metric, slicing: Slicing | None = None) -> Values:
        """The metric on each slice with its interval and replicates, or as one entry on all the rows."""
        place, key = self._place(slicing), (model.name, metric.identity)
        rest = self._rests[place].values.get(key) if place in self._rests else None
        return Values(metric, self._task, slicing.labels if slicing else [None], self._measured[place, *key], rest)

    def passes(self, further: Sequence[Request] = ()) -> Iterator[dict[Scope, Counted]]:
        """The tallies of as many scopes as fit in memory at a time. `further` requests are about all the rows."""
        requests = {}
        for scope in scopes_of(self._task):
            own = [request for one in self._tabulators_of(scope) for request in one.calculator.requests(scope)]
            if own := [*own, *self._tallies.get(scope, ()), *(further if scope == EVERYTHING else ())]:
                requests[scope] = list(dict.fromkeys(own))

        def for_rests(scopes: Sequence[Scope]) -> dict[Scope, list[Request]]:
            return {scope: own for rests in self._rests.values() for scope, own in rests.requests(scopes).items()}

        for counted in self._counter.passes(requests, for_rests):
            for rests in self._rests.values():
                rests.take(counted)
            for scope in [scope for scope in counted if scope.outside is not None]:
                del counted[scope]
            yield counted

    def tabulate(self, waiting: dict[Scope, Counted]) -> list[ScopeResults]:
        """Keeps what was asked for, and returns the results of the scopes that are shown."""

        def of_group(scopes: Sequence[Scope]) -> list[ScopeResults]:
            # They are taken out, since a tally keeps the replicates drawn from it, which are many times its size.
            counted = [(scope, waiting.pop(scope)) for scope in scopes]
            for scope, tallies in counted:
                self._tallies[scope] = {request: tallies[request] for request in self._tallies[scope]}
            for place, tabulator in self._tabulators.items():
                self._measure(tabulator, [one for one in counted if one[0].slicing == place])
            return self._measure(self._main, [one for one in counted if one[0] in self._shown])

        numbers = self._task.rows + len(waiting) * self._main.calculator.replicates * 100
        return [one for found in in_threads(of_group, self._main.in_groups(list(waiting)), numbers) for one in found]

    def failures(self) -> list[Failure]:
        """Of the metrics that only analyses asked for."""
        found = {key: one for each in self._tabulators.values() for key, one in each.calculator.failures.items()}
        return [found[key] for key in sorted(found)]

    def _measure(self, tabulator: Tabulator, counted: Sequence[tuple[Scope, Counted]]) -> list[ScopeResults]:
        identities = {named.name: named.metric.identity for named in tabulator.calculator.metrics}
        found = tabulator.tabulate(counted) if counted else []
        for results in found:
            for row in (row for row in results.metrics if row["class"] is None):
                key = results.scope.slicing, row["model"], identities[row["metric"]]
                self._measured.setdefault(key, {})[results.scope.index] = row, results
        return found

    def _tabulators_of(self, scope: Scope) -> Iterator[Tabulator]:
        return filter(None, [self._main if scope in self._shown else None, self._tabulators.get(scope.slicing)])

    def _place(self, slicing: Slicing | None) -> int | None:
        return None if slicing is None else [one is slicing for one in self._task.slicings].index(True)

    def _request(self, model: Model | None, statistic: Statistic[Any], scope: Scope) -> Request:
        part = parts_of(scope, self._task, uses_truth=statistic.uses_truth)[0]
        return Request(part, (model or self._task.models[0]).name, statistic)
