"""Applies each metric to its tallies, and averages over folds and repeats."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from evalreport.engine.counting.counter import Counted, Request
from evalreport.engine.counting.scopes import Part, Scope, parts_of
from evalreport.engine.inference.signatures import Signatures
from evalreport.errors import describe
from evalreport.metrics.choosing import Named
from evalreport.metrics.estimate import OVERALL, Context, Estimate, Setup, UndefinedError
from evalreport.results.records import Failure
from evalreport.statistics.census import Census, Population
from evalreport.statistics.resampling import Resampler
from evalreport.task import Model

_LEAST_WEIGHT, _MOST_WEIGHT = 1e-100, 1e100  # formulas multiply weights, and the products must fit in a float


@dataclass
class Calculator:
    setup: Setup
    metrics: Sequence[Named]
    replicates: int
    """0 for no intervals."""
    failures: dict[tuple[str, str], Failure] = field(default_factory=dict)
    """By metric and model, the first failure."""

    def requests(self, scope: Scope) -> list[Request]:
        task = self.setup.task
        views = {True, *(named.metric.uses_truth for named in self.metrics)}
        wanted = [self._census(part) for view in sorted(views) for part in parts_of(scope, task, uses_truth=view)]
        for named in self.metrics:
            for model in task.working_models:
                try:
                    for request in self._requests(named, model, scope):
                        wanted += [request, self._census(request.part)]
                    wanted += self._signatures(named, model.name, scope)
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
        if model.error is not None:
            return Estimate.undefined(f"the model failed: {model.error}")
        try:
            with np.errstate(all="ignore"):
                return _averaged(list(self._estimates(named, model, scope, counted)))
        except UndefinedError as reason:
            return Estimate.undefined(str(reason))
        except Exception as error:
            message = f"{named.metric.explain(error)} (on the model '{model.name}')"
            failure = Failure(what="metric", name=named.name, dataset=self.setup.task.dataset, message=message)
            self.failures.setdefault((named.name, model.name), failure)
            return Estimate.undefined(f"the metric failed: {describe(error)}")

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
        statistic = Signatures(labels_only=needs <= {"labels", "target"})
        return [Request(part, model, statistic) for part in parts_of(scope, task, uses_truth=named.metric.uses_truth)]

    def _census(self, part: Part) -> Request:
        return Request(part, self.setup.task.models[0].name, Census())

    def _requests(self, named: Named, model: Model, scope: Scope) -> list[Request]:
        if reason := named.metric.unavailable(self.setup.task, model):
            raise UndefinedError(reason)
        statistic = named.metric.statistic(self.setup)
        parts = parts_of(scope, self.setup.task, statistic.per_fold, named.metric.uses_truth)
        return [Request(part, model.name, statistic) for part in parts]

    def _estimates(self, named: Named, model: Model, scope: Scope, counted: Counted) -> Iterator[Estimate]:
        task = self.setup.task
        requests = [request for request in self._requests(named, model, scope) if counted[request] is not None]
        if not requests:
            raise UndefinedError("no row has a label yet" if task.target else "the dataset has no target")
        for request in requests:
            tally, population = counted[request], counted[self._census(request.part)]
            if isinstance(tally, Exception):
                raise tally
            if not population.weight:
                yield Estimate.undefined("every row has a weight of 0")
                continue
            if not _LEAST_WEIGHT < population.weight < _MOST_WEIGHT:
                raise UndefinedError(f"the weights add up to {population.weight:.0e}, too far from 1: rescale them")
            resampler = None
            if self.replicates:
                sharing = min(len(requests), task.folds) if request.statistic.per_fold else 1
                resampler = Resampler(self.setup.seed, self.replicates, population.pseudo_row_weight, 0.5 / sharing)
            yield named.metric.estimate(tally, Context(self.setup, model, population, resampler))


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
