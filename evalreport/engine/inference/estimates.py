"""Applies each metric to its tallies, and averages over folds and repeats."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from evalreport.common.errors import describe
from evalreport.common.plugins import is_built_in
from evalreport.common.threads import cached_property
from evalreport.core.task import Model
from evalreport.engine.counting.counter import Counted, Request
from evalreport.engine.counting.scopes import EVERYTHING, Part, Scope, parts_of
from evalreport.engine.inference.output_digests import OutputDigests
from evalreport.metrics.base import Metric
from evalreport.metrics.estimate import OVERALL, Context, Estimate, Setup, Together, UndefinedError
from evalreport.metrics.selection import Named
from evalreport.results.records import Failure
from evalreport.statistics.base import Statistic
from evalreport.statistics.bayesian_bootstrap import Resampler
from evalreport.statistics.census import Census, Population

_LEAST_WEIGHT, _MOST_WEIGHT = 1e-100, 1e100  # formulas multiply weights, and the products must fit in a float


Found = TypeVar("Found")
_Parts = list[tuple[Any, Context]] | Exception


class _Source(NamedTuple):
    """What a metric is computed from. Metrics with the same one share its tallies and their replicates."""

    statistic: Statistic[Any]
    uses_truth: bool


@dataclass
class Calculator:
    setup: Setup
    metrics: Sequence[Named]
    replicates: int
    """0 for no intervals."""
    failures: dict[tuple[str, str], Failure] = field(default_factory=dict)
    """By metric and model, the first failure."""

    def requests(self, scope: Scope) -> list[Request]:
        return [Request(Part(scope, part.folds, part.uses_truth), model, what) for part, model, what in self._requests]

    @cached_property
    def _requests(self) -> list[Request]:
        """Those of one scope. The others differ in nothing else."""
        task = self.setup.task
        views = {True, *(named.metric.uses_truth for named in self.metrics)}
        wanted = [self._census(part) for view in sorted(views) for part in parts_of(EVERYTHING, task, uses_truth=view)]
        for named in self.metrics:
            for model in task.working_models:
                try:
                    for request in self._requests_for(self._source(named, model), model, EVERYTHING):
                        wanted += [request, self._census(request.part)]
                    wanted += self._signatures(named, model.name, EVERYTHING)
                except Exception:
                    continue  # `estimate` meets the same exception, and reports it
        return list(dict.fromkeys(wanted))

    def population(self, scope: Scope, counted: Counted, uses_truth: bool = True) -> Population | None:
        """The scope's rows, or just the labelled ones, once however many repeats there are."""
        found = (counted[self._census(part)] for part in parts_of(scope, self.setup.task, uses_truth=uses_truth))
        population: Population | Exception | None = next((one for one in found if one is not None), None)
        if isinstance(population, Exception):
            raise population
        return population

    def estimate(self, named: Named, model: Model, scope: Scope, counted: Counted) -> Estimate:
        return self._estimates(self._families([named], model), model, [(scope, counted)])[named.name][0]

    def estimates(self, model: Model, scopes: Sequence[tuple[Scope, Counted]]) -> dict[str, list[Estimate]]:
        """By metric, the estimate of each scope, for one of the task's models."""
        return self._estimates(self._families_by_model[model.name], model, scopes)

    @cached_property
    def _families_by_model(self) -> dict[str, dict[_Source | Exception, list[Named]]]:
        return {model.name: self._families(self.metrics, model) for model in self.setup.task.models}

    def _families(self, metrics: Sequence[Named], model: Model) -> dict[_Source | Exception, list[Named]]:
        families: dict[_Source | Exception, list[Named]] = {}
        for named in metrics:
            families.setdefault(_caught(partial(self._source, named, model)), []).append(named)
        return families

    def _estimates(
        self, families: dict[_Source | Exception, list[Named]], model: Model, scopes: Sequence[tuple[Scope, Counted]]
    ) -> dict[str, list[Estimate]]:
        found: dict[str, list[Estimate]] = {named.name: [] for family in families.values() for named in family}
        with np.errstate(all="ignore"):
            for source, family in families.items():
                jointly = [named for named in family if len(scopes) > 1 and _estimates_together(type(named.metric))]
                parts: Iterable[_Parts] = (
                    source if isinstance(source, Exception) else self._parts(source, model, *scope) for scope in scopes
                )
                known: dict[str, dict[int, Estimate]] = {}
                if jointly:
                    known = _together(jointly, parts := list(parts))
                for place, own in enumerate(parts):  # a scope's metrics follow each other while its replicates last
                    for named in family:
                        estimate = known.get(named.name, {}).get(place) or self._applied(named, model, own)
                        found[named.name].append(estimate)
        return found

    def _applied(self, named: Named, model: Model, parts: _Parts) -> Estimate:
        found = parts if isinstance(parts, Exception) else _caught(partial(_averaged_over, named.metric, parts))
        if isinstance(found, Estimate):
            return found
        if isinstance(found, UndefinedError):
            return Estimate.undefined(str(found))
        message = f"{named.metric.explain(found)} (on the model '{model.name}')"
        failure = Failure(what="metric", name=named.name, dataset=self.setup.task.dataset, message=message)
        self.failures.setdefault((named.name, model.name), failure)
        return Estimate.undefined(f"the metric failed: {describe(found)}")

    def differing(self, named: Named, models: tuple[str, str], scope: Scope, counted: Counted) -> float:
        """In how many buckets two models' outputs differ. Infinite if that is unknown, or if they never do."""
        ours, theirs = ([counted.get(one) for one in self._signatures(named, model, scope)] for model in models)
        if not ours or not all(isinstance(signatures, np.ndarray) for signatures in ours + theirs):
            return np.inf
        return int(np.count_nonzero((np.array(ours) != np.array(theirs)).any(0))) or np.inf

    def _signatures(self, named: Named, model: str, scope: Scope) -> list[Request]:
        """Only for a metric that states which outputs it reads, and only when there are comparisons to make."""
        task, needs = self.setup.task, set(named.metric.needs)
        if not self.replicates or len(task.models) < 2 or not needs or "features" in needs:
            return []
        statistic = OutputDigests(labels_only=needs <= {"labels", "target"})
        return [Request(part, model, statistic) for part in parts_of(scope, task, uses_truth=named.metric.uses_truth)]

    def _census(self, part: Part) -> Request:
        return Request(part, self.setup.task.models[0].name, Census())

    def _source(self, named: Named, model: Model) -> _Source:
        if model.error is not None:
            raise UndefinedError(f"the model failed: {model.error}")
        if reason := named.metric.unavailable(self.setup.task, model):
            raise UndefinedError(reason)
        return _Source(named.metric.statistic(self.setup), named.metric.uses_truth)

    def _requests_for(self, source: _Source, model: Model, scope: Scope) -> list[Request]:
        parts = parts_of(scope, self.setup.task, source.statistic.per_fold, source.uses_truth)
        return [Request(part, model.name, source.statistic) for part in parts]

    def _parts(self, source: _Source, model: Model, scope: Scope, counted: Counted) -> _Parts:
        return _caught(lambda: list(self._each_part(source, model, scope, counted)))

    def _each_part(
        self, source: _Source, model: Model, scope: Scope, counted: Counted
    ) -> Iterator[tuple[Any, Context]]:
        """The tally and the context of each fold or repeat that has rows."""
        task = self.setup.task
        tallies = [
            (one.part, tally) for one in self._requests_for(source, model, scope) if (tally := counted[one]) is not None
        ]
        if not tallies:
            raise UndefinedError("no row has a label yet" if task.target else "the dataset has no target")
        for part, tally in tallies:
            population = counted[self._census(part)]
            if isinstance(tally, Exception):
                raise tally
            if population.weight and not _LEAST_WEIGHT < population.weight < _MOST_WEIGHT:
                raise UndefinedError(f"the weights add up to {population.weight:.0e}, too far from 1: rescale them")
            resampler = None
            if self.replicates and population.weight:
                sharing = min(len(tallies), task.folds) if source.statistic.per_fold else 1
                resampler = Resampler(self.setup.seed, self.replicates, population.pseudo_row_weight, 0.5 / sharing)
            yield tally, Context(self.setup, model, population, resampler)


def _caught(work: Callable[[], Found]) -> Found | Exception:
    """One metric's failure must not stop the others."""
    try:
        return work()
    except UndefinedError as reason:
        return reason.with_traceback(None)  # which would keep the tally alive
    except Exception as error:
        return error


@cache
def _estimates_together(metric: type[Metric]) -> bool:
    """A plugin's formula is promised one slice at a time, and a subclass may have an `estimate` of its own."""
    owner = next(base for base in metric.__mro__ if "estimate" in vars(base))
    return is_built_in(metric) and "_estimate_together" in vars(owner)


def _together(metrics: Sequence[Named], parts: Sequence[_Parts]) -> dict[str, dict[int, Estimate]]:
    """By metric and place, the estimates that can be made in bulk. Anything unusual is left to `estimate`."""
    plain = {
        place: own[0]
        for place, own in enumerate(parts)
        if not isinstance(own, Exception) and len(own) == 1 and own[0][1].population.weight
    }
    slices = Together([tally for tally, _ in plain.values()], [context for _, context in plain.values()])
    able: dict[str, Any] = {named.name: named.metric for named in metrics if plain}
    found = {name: _caught(partial(metric._estimate_together, slices)) for name, metric in able.items()}
    return {name: dict(zip(plain, own, strict=True)) for name, own in found.items() if isinstance(own, list)}


def _averaged_over(metric: Metric, parts: Sequence[tuple[Any, Context]]) -> Estimate:
    return _averaged(
        [
            metric.estimate(tally, context)
            if context.population.weight
            else Estimate.undefined("every row has a weight of 0")
            for tally, context in parts
        ]
    )


def _averaged(estimates: Sequence[Estimate]) -> Estimate:
    """The mean over folds or repeats, of those in which each value is defined."""
    if len(estimates) == 1:
        return estimates[0]
    classes = np.unique(np.concatenate([estimate.classes for estimate in estimates]))
    drawn = next((estimate.replicates for estimate in estimates if estimate.replicates is not None), None)
    values, parts = np.zeros(len(classes)), np.zeros(len(classes))
    replicates = np.zeros((0 if drawn is None else len(drawn), len(classes)))
    for estimate in estimates:
        defined = np.isfinite(estimate.value)
        columns = np.searchsorted(classes, estimate.classes[defined])
        values[columns] += estimate.value[defined]
        parts[columns] += 1
        replicates[:, columns] += np.nan if estimate.replicates is None else estimate.replicates[:, defined]
    notes = {index: note for estimate in estimates for index, note in estimate.notes.items()}
    for index, defined_in in zip(classes.tolist(), parts, strict=True):
        if 0 < defined_in < len(estimates):
            notes[index] = (
                f"the mean of the {defined_in:.0f} of {len(estimates)} folds or repeats in which it is defined"
            )
    assert classes[0] == OVERALL
    bias = float(np.mean([estimate.bias for estimate in estimates]))
    below, above = np.mean([estimate.margins for estimate in estimates], axis=0).tolist()
    averaged = None if drawn is None else replicates / parts
    return Estimate(classes, values / parts, averaged, bias, notes, margins=(below, above))
