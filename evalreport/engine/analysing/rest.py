"""A metric on all the rows outside each slice, from the other slices' tallies."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.engine.analysing.values import ranks_scores
from evalreport.engine.counting.counter import Counted, Request, add_tallies
from evalreport.engine.counting.scopes import Scope
from evalreport.engine.inference.estimates import Calculator
from evalreport.metrics.selection import Named

# Some tallies grow with the rows, so that the rests of many slices cost slices times rows.
_ALWAYS_POOLED_SLICES = 12
_MOST_POOLED_BYTES = 2_000_000_000
_MOST_RECOUNTED_ROWS = 50_000_000
_BYTES_AT_ONCE, _RESTS_AT_ONCE = 1 << 22, 64

_Tallies = list[Any]


class Rests:
    """For each slice of a slicing, some metrics on all the other rows. Replicates would double a run's time.

    The rows outside a group of slices are counted, and the tallies of the group's other slices are added to them.
    """

    def __init__(self, calculator: Calculator, slicing: int, metrics: Iterable[Named], resident: bool) -> None:
        self._slicing, task = slicing, calculator.setup.task
        self._slices = slices = len(task.slicings[slicing].labels)
        few, added, recounted = slices <= _ALWAYS_POOLED_SLICES, list[Named](), list[Named]()
        for named in metrics if slices > 2 else ():  # the rest of one of two slices is the other
            if ranks_scores(named.metric) or "features" in named.metric.needs:
                continue
            try:
                statistic = named.metric.statistic(calculator.setup)
            except Exception:
                continue  # its own rows report the failure
            # What is counted after a survey depends on the survey's rows, and so does not add up across slices.
            if statistic.surveys() or (not resident and statistic.bounded().surveys()):
                recounted += [named] if few or slices * task.rows <= _MOST_RECOUNTED_ROWS else []
            elif few or slices * statistic.size(task, task.models[0], task.rows) <= _MOST_POOLED_BYTES:
                added.append(named)
        self._added = replace(calculator, metrics=added, replicates=0, failures={})
        self._recounted = replace(calculator, metrics=recounted, replicates=0, failures={})
        self.values: dict[tuple[str, str], Floats] = defaultdict(lambda: np.full(slices, np.nan))
        """By model and metric."""

    def _groups(self, scopes: Iterable[Scope]) -> Iterator[tuple[Calculator, list[Scope], Scope]]:
        """With the scope of the rows outside each. For metrics that do not add up, every slice is a group."""
        own = [scope for scope in scopes if scope.slicing == self._slicing and scope.outside is None]
        for calculator, group in [(self._added, own), *((self._recounted, [scope]) for scope in own)]:
            if group and calculator.metrics:
                yield calculator, group, Scope(self._slicing, outside=frozenset(scope.index for scope in group))

    def requests(self, scopes: Iterable[Scope]) -> dict[Scope, list[Request]]:
        """What else a pass over these scopes must count."""
        found: dict[Scope, list[Request]] = defaultdict(list)
        for calculator, group, outside in self._groups(scopes):
            if len(group) < self._slices:
                found[outside] += calculator.requests(outside)
        return found

    def take(self, counted: Mapping[Scope, Counted]) -> None:
        for calculator, group, outside in self._groups(counted):
            task, requests = calculator.setup.task, calculator.requests(outside)
            leaves = [[counted[scope][request] for request in calculator.requests(scope)] for scope in group]
            rests = _all_but_each(_tree(leaves), [counted.get(outside, {}).get(request) for request in requests])
            size = sum(one.statistic.size(task, task.models[0], task.rows) for one in requests)
            step = max(1, min(_BYTES_AT_ONCE // (size or 1), _RESTS_AT_ONCE))
            for first in range(0, len(group), step):
                places = [scope.index for scope in group[first : first + step]]
                some = [(outside, dict(zip(requests, next(rests), strict=True))) for _ in places]
                for name, by_model in calculator.estimates(some).items():
                    for model, estimates in by_model.items():
                        self.values[model, name][places] = [estimate.value[0] for estimate in estimates]


def _added(first: _Tallies, second: _Tallies) -> _Tallies:
    return list(map(add_tallies, first, second))


def _tree(leaves: Sequence[_Tallies]) -> tuple[Any, ...]:
    """The sum of the leaves, followed by the trees of their two halves."""
    if len(leaves) == 1:
        return (leaves[0],)
    left, right = _tree(leaves[: len(leaves) // 2]), _tree(leaves[len(leaves) // 2 :])
    return _added(left[0], right[0]), left, right


def _all_but_each(tree: tuple[Any, ...], outside: _Tallies) -> Iterator[_Tallies]:
    """Tallies cannot be subtracted, but this takes only two additions for each leaf."""
    if len(tree) == 1:
        yield outside
        return
    _, left, right = tree
    yield from _all_but_each(left, _added(outside, right[0]))
    yield from _all_but_each(right, _added(outside, left[0]))
