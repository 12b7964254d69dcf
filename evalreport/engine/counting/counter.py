"""Goes through the batches and adds up their tallies: in memory, as a stream, or on a cluster."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import chain
from operator import add
from typing import Any, NamedTuple, TypeVar

import numpy as np

from evalreport.common.errors import UndefinedError
from evalreport.common.resources import Resources
from evalreport.common.threads import in_threads, single_threaded_blas
from evalreport.core.batch import Feed, Partition
from evalreport.core.task import Model, Task
from evalreport.engine.counting.scopes import EVERYTHING, Part, RowPicker, Scope
from evalreport.statistics.base import SetStatistic, Statistic, counts_sets

_SHARE_FOR_TALLIES = 1 / 4  # the rest is for a batch, and adding two tallies
_RESIDENT_BYTES = 128 << 20  # rows in memory are free to go through again, so little need be held at once

Found = TypeVar("Found")


class Request(NamedTuple):
    part: Part
    model: str
    statistic: Statistic[Any]


Counted = Mapping[Request, Any]
"""Each request's tally; None when its part has no rows to count, or the exception when counting it failed."""
ByScope = Mapping[Scope, Sequence[Request]]


class _Job(NamedTuple):
    part: Part
    model: Model
    statistic: Statistic[Any]
    survey: Any


class Counter:
    def __init__(self, feed: Feed, resources: Resources, buckets: int) -> None:
        self._feed, self._resources, self.buckets = feed, resources, buckets
        self._models = {model.name: model for model in feed.task.models}
        self.resident = feed.count == 1
        """Whether the rows are one batch, which is read once however many passes there are."""
        self._picker = _read(next(feed.partitions()), buckets) if self.resident else None

    def passes(
        self, requests: ByScope, further: Callable[[Sequence[Scope]], ByScope] = lambda _: {}
    ) -> Iterator[dict[Scope, Counted]]:
        """The tallies of as many scopes as fit in memory at a time. Taking a scope out of them frees its tallies.

        `further` says what else to count beside the scopes of one pass.
        """
        room, everything = self._resources.room, chain.from_iterable(requests.values())
        beside_the_rows = min(_RESIDENT_BYTES, max(_RESIDENT_BYTES / 2, room / 16))
        budget = beside_the_rows if self.resident else room * _SHARE_FOR_TALLIES
        bounded = not self.resident and sum(self._size(one, False) for one in everything) > budget
        groups: list[dict[Scope, Sequence[Request]]] = []
        held = 0
        for scope, own in requests.items():
            needed = sum(self._size(one, bounded) for one in own)
            if not groups or held + needed > budget:
                groups.append({})
                held = 0
            groups[-1][scope] = own
            held += needed
        for group in self._resources.progress.track(groups, f"Evaluating {self._feed.task.dataset}", len(groups)):
            yield self._by_scope({**group, **further(list(group))}, bounded)

    def _size(self, request: Request, bounded: bool) -> int:
        task, (part, model, statistic) = self._feed.task, request
        slices = 1 if part.scope.slicing is None else len(task.slicings[part.scope.slicing].labels)
        rows = task.rows * len(part.folds or range(task.folds)) // (slices * task.folds)
        return (statistic.bounded() if bounded else statistic).size(task, self._models[model], rows)

    def _by_scope(self, requests: ByScope, bounded: bool) -> dict[Scope, Counted]:
        counted = self.count(chain.from_iterable(requests.values()), bounded)
        return {scope: {request: counted[request] for request in own} for scope, own in requests.items()}

    def count(self, requests: Iterable[Request], bounded: bool = False) -> Counted:
        """With `bounded`, statistics whose size grows with the rows give way to their stand-ins."""
        actual = {one: _with_statistic(one, one.statistic.bounded() if bounded else one.statistic) for one in requests}
        counted = self._with_surveys(list(dict.fromkeys(actual.values())))
        return {request: counted[stand_in] for request, stand_in in actual.items()}

    def _with_surveys(self, requests: Sequence[Request]) -> dict[Request, Any]:
        surveys = {one: _with_statistic(one, first) for one in requests if (first := one.statistic.surveys())}
        counted = self._with_surveys(list(dict.fromkeys(surveys.values()))) if surveys else {}
        jobs = {}
        for request in requests:
            survey = counted[surveys[request]] if request in surveys else None
            if isinstance(survey, Exception):
                counted[request] = survey
            elif request not in counted:
                jobs[request] = _Job(request.part, self._models[request.model], request.statistic, survey)
        sums = {} if self.resident else _sums_of_slices(jobs, self._feed.task)
        jobs = {request: job for request, job in jobs.items() if request not in sums}
        counted |= dict(zip(jobs, self._pass(list(jobs.values())), strict=True))
        return counted | {whole: reduce(add_tallies, (counted[one] for one in parts)) for whole, parts in sums.items()}

    def _pass(self, jobs: Sequence[_Job]) -> list[Any]:
        totals: list[Any] = [None] * len(jobs)
        if self._picker is not None:
            return _tally(_with_inputs(jobs, totals), self._picker)
        feed, resources = self._feed, self._resources
        runs, count = resources.runs(feed.partitions(), feed.count, feed.sends_rows)
        prepared = ((_with_inputs(jobs, totals), run) for run in runs)
        with single_threaded_blas():
            tallies = resources.spread(partial(_tally_run, self.buckets), prepared, feed.at_once)
            for later in resources.progress.track(tallies, f"Reading {feed.task.dataset}", count):
                _add_into(totals, later)
        return totals


def _sums_of_slices(jobs: Mapping[Request, _Job], task: Task) -> dict[Request, list[Request]]:
    """The requests about all the rows that need no counting, since the same is counted for each slice of a slicing."""
    by_slice: dict[tuple[Request, int], list[Request]] = defaultdict(list)
    for request, job in jobs.items():
        scope = request.part.scope
        if scope.slicing is not None and scope.outside is None and job.survey is None and counts_sets(job.statistic):
            by_slice[request._replace(part=replace(request.part, scope=EVERYTHING)), scope.slicing].append(request)
    return {
        whole: parts
        for (whole, slicing), parts in by_slice.items()
        if whole in jobs
        and len({one.part.scope.index for one in parts}) == len(parts) == len(task.slicings[slicing].labels)
    }


def _with_inputs(jobs: Sequence[_Job], totals: Sequence[Any]) -> list[_Job]:
    return [
        job._replace(survey=job.statistic.tally_input(job.survey, None if isinstance(total, Exception) else total))
        for job, total in zip(jobs, totals, strict=True)
    ]


def _add_into(totals: list[Any], tallies: list[Any]) -> None:
    for number in reversed(range(len(totals))):  # one at a time, so that no third copy builds up
        totals[number] = add_tallies(totals[number], tallies.pop())


def _with_statistic(request: Request, statistic: Statistic[Any]) -> Request:
    """The same request for another statistic, which gets the unlabelled rows too if it uses no truth."""
    part = request.part if statistic.uses_truth else replace(request.part, uses_truth=False)
    return request._replace(part=part, statistic=statistic)


def _read(partition: Partition, buckets: int) -> RowPicker:
    return RowPicker(replace(partition(), buckets=buckets))


def _tally_run(buckets: int, run: tuple[Sequence[_Job], Sequence[Partition]]) -> list[Any]:
    jobs, partitions = run
    totals: list[Any] = [None] * len(jobs)
    with single_threaded_blas():
        for partition in partitions:
            _add_into(totals, _tally(jobs, _read(partition, buckets)))
    return totals


def _tally(jobs: Sequence[_Job], picker: RowPicker) -> list[Any]:
    tallies: dict[int, Any] = {}
    for numbers in _by_slices(jobs):
        tallies |= _tally_together(jobs, numbers, picker)
    by_part: dict[Part, list[int]] = defaultdict(list)
    for number, job in enumerate(jobs):
        if number not in tallies:
            by_part[job.part].append(number)
    picker.prepare(list(by_part))

    def tally_part(part: Part) -> None:
        def tally_job(number: int) -> None:
            _, model, statistic, survey = jobs[number]
            tallies[number] = attempted(statistic.tally, rows, model, survey)

        if len(rows := picker.rows(part)):
            list(in_threads(tally_job, by_part[part], len(rows) // len(by_part)))

    list(in_threads(tally_part, by_part, len(picker.batch) // len(by_part) * 4 if len(by_part) > 1 else 0))
    return [tallies.get(number) for number in range(len(jobs))]


def _by_slices(jobs: Sequence[_Job]) -> Iterable[list[list[int]]]:
    """For the same rows, each statistic's jobs that one pass can count, since they differ only in their slice."""
    alike: dict[Hashable, dict[int, int]] = defaultdict(dict)
    for number, (part, model, statistic, _) in enumerate(jobs):
        if part.scope.slicing is not None and part.scope.outside is None and counts_sets(statistic):
            alike[part.scope.slicing, part.folds, part.uses_truth, model.name, statistic][part.scope.index] = number
    found: dict[Hashable, list[list[int]]] = defaultdict(list)
    for by_slice in alike.values():
        slices = tuple(sorted(by_slice))
        found[jobs[by_slice[slices[0]]].part, slices].append([by_slice[index] for index in slices])
    return found.values()


def _tally_together(jobs: Sequence[_Job], numbers: Sequence[Sequence[int]], picker: RowPicker) -> dict[int, Any]:
    """Leaves out the jobs of a statistic that raises. They are then counted singly, so only the bad slices fail."""
    rows, sets = picker.together([jobs[number].part for number in numbers[0]])
    if not len(rows):
        return {}
    is_filled = (sets.rows > 0).tolist()

    def tally(own: Sequence[int]) -> dict[int, Any]:
        _, model, statistic, _ = jobs[own[0]]
        assert isinstance(statistic, SetStatistic)
        found = attempted(statistic.tally_sets, rows, model, sets, [jobs[number].survey for number in own])
        if isinstance(found, Exception):
            return {}
        return {number: one if filled else None for number, one, filled in zip(own, found, is_filled, strict=True)}

    return {number: one for found in in_threads(tally, numbers, len(rows)) for number, one in found.items()}


def add_tallies(total: Any, tally: Any) -> Any:
    """Either may be None, for no rows, or the exception that counting it raised."""
    if total is None or isinstance(tally, Exception):
        return tally
    return total if tally is None or isinstance(total, Exception) else attempted(add, total, tally)


def attempted(work: Callable[..., Found], *arguments: Any) -> Found | Exception:
    """The outcome, or the exception: one metric's failure must not stop the others."""
    try:
        with np.errstate(all="ignore"):
            return work(*arguments)
    except UndefinedError as reason:
        return reason.with_traceback(None)  # which would keep the tally alive
    except Exception as error:
        return error
