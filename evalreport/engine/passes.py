"""Decides what is counted together, so that the tallies fit in memory."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain

from evalreport.common.errors import Problems
from evalreport.common.resources import Resources
from evalreport.core.task import Task
from evalreport.engine.counting.counter import Counted, Counter, Request
from evalreport.engine.counting.scopes import Scope
from evalreport.engine.inference.estimates import Calculator

_SHARE_FOR_TALLIES = 1 / 4  # the rest is for a batch, and adding two tallies
_ALWAYS_AFFORDABLE = 100_000_000  # what the lowest limit leaves
_MOST_COPIED = 100_000_000  # while a batch is added to one tally
_RESIDENT_BYTES = 128 << 20  # rows in memory are free to go through again, so little need be held at once


def refuse_what_cannot_stream(calculator: Calculator, room: int) -> None:
    setup, problems = calculator.setup, Problems()
    for named in calculator.metrics:
        models = [model for model in setup.task.working_models if not named.metric.unavailable(setup.task, model)]
        sizes = [named.metric.statistic(setup).bounded().size(setup.task, one, setup.task.rows) for one in models]
        needed = sum(sizes) + min(2 * max(sizes, default=0), _MOST_COPIED)
        if needed > max(room, _ALWAYS_AFFORDABLE):
            problems.add(
                f"The metric '{named.name}' cannot be streamed within `engine.memory` on {setup.task.dataset}: it "
                f"needs about {needed / 1e6:,.0f} MB, and the limit leaves {room / 1e6:,.0f} MB. Raise the memory, "
                "`filter` the rows, or leave the metric out."
            )
    problems.refuse_if_any()


def counted_passes(
    counter: Counter,
    requests: Mapping[Scope, Sequence[Request]],
    task: Task,
    resources: Resources,
    further: Callable[[Sequence[Scope]], Mapping[Scope, Sequence[Request]]],
) -> Iterator[dict[Scope, Counted]]:
    """The tallies of each pass, by scope. Taking a scope out of its dictionary frees its tallies.

    `further` says what else to count beside the scopes of one pass.
    """
    passes, bounded = _plan(requests, task, resources.room, counter.resident)
    for scopes in resources.progress.track(passes, f"Evaluating {task.dataset}", len(passes)):
        yield _count(counter, {**{scope: requests[scope] for scope in scopes}, **further(scopes)}, bounded)


def _count(counter: Counter, requests: Mapping[Scope, Sequence[Request]], bounded: bool) -> dict[Scope, Counted]:
    counted = counter.count(chain.from_iterable(requests.values()), bounded)
    return {scope: {request: counted[request] for request in own} for scope, own in requests.items()}


def _plan(
    requests: Mapping[Scope, Sequence[Request]], task: Task, memory: int, resident: bool
) -> tuple[list[list[Scope]], bool]:
    """The scopes of each pass, and whether the tallies must give way to their bounded stand-ins."""
    models = {model.name: model for model in task.models}

    def size(scope: Scope, bounded: bool) -> int:
        slices = 1 if scope.slicing is None else len(task.slicings[scope.slicing].labels)
        return sum(
            (statistic.bounded() if bounded else statistic).size(
                task, models[model], task.rows * len(part.folds or range(task.folds)) // (slices * task.folds)
            )
            for part, model, statistic in requests[scope]
        )

    budget = min(_RESIDENT_BYTES, max(_RESIDENT_BYTES / 2, memory / 16)) if resident else memory * _SHARE_FOR_TALLIES
    bounded = not resident and sum(size(scope, False) for scope in requests) > budget
    groups: list[list[Scope]] = []
    held = 0
    for scope in requests:
        needed = size(scope, bounded)
        if not groups or held + needed > budget:
            groups.append([])
            held = 0
        groups[-1].append(scope)
        held += needed
    return groups, bounded
