"""A metric on all the rows outside each slice, from the other slices' tallies."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from evalreport.engine.analysing.values import ranks_scores
from evalreport.engine.counting.counter import Counted, Request, add_tallies
from evalreport.engine.counting.scopes import Scope
from evalreport.engine.inference.estimates import Calculator
from evalreport.metrics.base import Metric
from evalreport.metrics.selection import Named

# Some tallies grow with the rows, so that the rests of many slices cost slices times rows.
_ALWAYS_POOLED_SLICES = 12
_MOST_POOLED_BYTES = 2_000_000_000
_MOST_RECOUNTED_ROWS = 50_000_000
_BYTES_AT_ONCE, _RESTS_AT_ONCE = 1 << 22, 64

_Tallies = list[Any]


class RestEstimator:
    """For each slice of a slicing, the metrics on all the other rows. Replicates would double a run's time."""

    def __init__(self, calculator: Calculator, slicing: int, metrics: Iterable[Metric], resident: bool) -> None:
        self._slicing, task = slicing, calculator.setup.task
        self._slices = len(task.slicings[slicing].labels)
        added, recounted = list[Named](), list[Named]()
        for metric in metrics:
            if (method := self._method(metric, calculator, resident)) is not None:
                (added if method == "add" else recounted).append(Named(metric.identity, metric))
        self._added = replace(calculator, metrics=added, replicates=0, failures={})
        self._recounted = replace(calculator, metrics=recounted, replicates=0, failures={})
        self.values: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
        """By model and the metric's identity, the rest of each slice."""

    def _method(self, metric: Metric, calculator: Calculator, resident: bool) -> str | None:
        task = calculator.setup.task
        if self._slices <= 2 or ranks_scores(metric) or "features" in metric.needs:
            return None  # the rest of one of two slices is the other
        try:
            statistic = metric.statistic(calculator.setup)
        except Exception:
            return None  # its own rows report the failure
        few = self._slices <= _ALWAYS_POOLED_SLICES
        # What is counted after a survey depends on the survey's rows, and so does not add up across slices.
        if statistic.surveys() or (not resident and statistic.bounded().surveys()):
            return "recount" if few or self._slices * task.rows <= _MOST_RECOUNTED_ROWS else None
        size = statistic.size(task, task.models[0], task.rows)
        return "add" if few or self._slices * size <= _MOST_POOLED_BYTES else None

    def requests(self, scopes: Iterable[Scope]) -> dict[Scope, list[Request]]:
        """What else a pass over these scopes must count."""
        own = [scope for scope in scopes if scope.slicing == self._slicing]
        found = {}
        if self._added.metrics and 0 < len(own) < self._slices:
            others = self._outside(own)
            found[others] = self._added.requests(others)
        for scope in own if self._recounted.metrics else ():
            others = self._outside([scope])
            found[others] = found.get(others, []) + self._recounted.requests(others)
        return found

    def take(self, counted: Mapping[Scope, Counted]) -> None:
        own = [scope for scope in counted if scope.slicing == self._slicing and scope.outside is None]
        if own and self._added.metrics:
            others = self._outside(own)
            requests = self._added.requests(others)

            def tallies(scope: Scope) -> _Tallies:
                return [counted[scope][request] for request in self._added.requests(scope)]

            start = tallies(others) if len(own) < self._slices else [None] * len(requests)
            rests = _all_but_each(_tree(list(map(tallies, own))), start)
            task = self._added.setup.task
            size = sum(one.statistic.size(task, task.models[0], task.rows) for one in requests)
            step = max(1, min(_BYTES_AT_ONCE // (size or 1), _RESTS_AT_ONCE))
            for some in (own[first : first + step] for first in range(0, len(own), step)):
                found = [(others, dict(zip(requests, next(rests), strict=True))) for _ in some]
                self._estimate(self._added, some, found)
        for scope in own if self._recounted.metrics else ():
            self._estimate(self._recounted, [scope], [(self._outside([scope]), counted[self._outside([scope])])])

    def _outside(self, scopes: Sequence[Scope]) -> Scope:
        return Scope(self._slicing, outside=frozenset(scope.index for scope in scopes))

    def _estimate(
        self, calculator: Calculator, scopes: Sequence[Scope], rests: Sequence[tuple[Scope, Counted]]
    ) -> None:
        for name, by_model in calculator.estimates(rests).items():
            for model, estimates in by_model.items():
                for scope, estimate in zip(scopes, estimates, strict=True):
                    self.values[model, name][scope.index] = float(estimate.value[0])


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
