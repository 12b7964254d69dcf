"""Applies each metric to its tallies, and averages over folds and repeats."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.common.errors import Problems, UndefinedError, describe
from evalreport.common.plugins import is_built_in
from evalreport.common.threads import cached_property
from evalreport.core.task import Model
from evalreport.engine.counting.counter import Counted, Request, attempted
from evalreport.engine.counting.scopes import EVERYTHING, Part, Scope, parts_of
from evalreport.engine.inference.differences import OutputDigests
from evalreport.metrics.base import Metric, StackedMetric
from evalreport.metrics.estimate import Context, Estimate, MetricSetup, Stack
from evalreport.metrics.selection import Named
from evalreport.results.records import Failure
from evalreport.statistics.base import Statistic
from evalreport.statistics.bayesian_bootstrap import Resampler
from evalreport.statistics.census import Census, Population
from evalreport.statistics.sums import Summed, Sums

_LEAST_WEIGHT, _MOST_WEIGHT = 1e-100, 1e100  # formulas multiply weights, and the products must fit in a float
_NUMBERS_IN_A_STACK = 1 << 15  # replicates times classes, so that a formula's temporaries stay in cache
_MANY_TALLIES = 100
_ALWAYS_AFFORDABLE = 100_000_000  # what the lowest limit leaves
_MOST_COPIED = 100_000_000  # while a batch is added to one tally
_WEIGHTLESS = "every row has a weight of 0"

Estimates = dict[str, dict[str, list[Estimate]]]
"""By metric and model, the estimate of each scope."""


class _Source(NamedTuple):
    """What a metric is computed from. Metrics with the same one share its tallies and their replicates."""

    statistic: Statistic[Any]
    uses_truth: bool
    models: tuple[str, ...]


class _Piece(NamedTuple):
    """One model's tally of one scope, or of one of its folds or repeats."""

    tally: Any
    model: Model
    population: Population
    pseudo_rows: float
    outcomes: dict[str, Estimate | Exception]
    """By metric."""


@dataclass
class Calculator:
    setup: MetricSetup
    metrics: Sequence[Named]
    replicates: int
    """0 for no intervals."""
    publishable: Callable[[str], str] = str
    """Cuts from the text of an exception what may quote a cell."""
    failures: dict[tuple[str, str], Failure] = field(default_factory=dict)
    """By metric and model, the first failure."""

    @cached_property
    def _obstacles(self) -> dict[tuple[str, str], Exception]:
        """By metric and model, why there is nothing to count."""
        pairs = product(self.metrics, self.setup.task.models)
        found = {(named.name, model.name): attempted(self._check, named, model) for named, model in pairs}
        return {key: obstacle for key, obstacle in found.items() if obstacle is not None}

    def _check(self, named: Named, model: Model) -> None:
        if model.error is not None:
            raise UndefinedError(f"the model failed: {model.error}")
        if reason := named.metric.unavailable(self.setup.task, model):
            raise UndefinedError(reason)
        hash(named.metric.statistic(self.setup))

    @cached_property
    def _sources(self) -> dict[str, _Source]:
        """By metric, of those that some model can have."""
        found, names = {}, [model.name for model in self.setup.task.models]
        for named in self.metrics:
            if models := tuple(name for name in names if (named.name, name) not in self._obstacles):
                found[named.name] = _Source(named.metric.statistic(self.setup), named.metric.uses_truth, models)
        return found

    def refuse_what_cannot_stream(self, room: int) -> None:
        task, problems = self.setup.task, Problems()
        for name, (statistic, _, models) in self._sources.items():
            sizes = [statistic.bounded().size(task, model, task.rows) for model in task.models if model.name in models]
            needed = sum(sizes) + min(2 * max(sizes), _MOST_COPIED)
            if needed > max(room, _ALWAYS_AFFORDABLE):
                problems.add(
                    f"The metric '{name}' cannot be streamed within `engine.memory` on {task.dataset}: it needs about "
                    f"{needed / 1e6:,.0f} MB, and the limit leaves {room / 1e6:,.0f} MB. Raise the memory, `filter` "
                    "the rows, or leave the metric out."
                )
        problems.refuse_if_any()

    def requests(self, scope: Scope) -> list[Request]:
        parts = {part: Part(scope, part.folds, part.uses_truth) for part in {one.part for one in self._requests}}
        return [Request(parts[part], model, statistic) for part, model, statistic in self._requests]

    @cached_property
    def _requests(self) -> list[Request]:
        """The requests for all the rows. Another scope's differ only in their scope."""
        task = self.setup.task
        views = {True, *(named.metric.uses_truth for named in self.metrics)}
        wanted = [self._census(part) for view in sorted(views) for part in parts_of(EVERYTHING, task, uses_truth=view)]
        for source in dict.fromkeys([*self._sources.values(), *self._digest_sources.values()]):
            for part in self._parts(source, EVERYTHING):
                wanted += [self._census(part), *(Request(part, model, source.statistic) for model in source.models)]
        return list(dict.fromkeys(wanted))

    def _parts(self, source: _Source, scope: Scope) -> list[Part]:
        return parts_of(scope, self.setup.task, source.statistic.per_fold, source.uses_truth)

    def _census(self, part: Part) -> Request:
        return Request(part, self.setup.task.models[0].name, Census())

    def population(self, scope: Scope, counted: Counted, uses_truth: bool = True) -> Population | None:
        """The scope's rows, or just the labelled ones, once however many repeats there are."""
        found = (counted[self._census(part)] for part in parts_of(scope, self.setup.task, uses_truth=uses_truth))
        population: Population | Exception | None = next((one for one in found if one is not None), None)
        if isinstance(population, Exception):
            raise population
        return population

    def estimate(self, named: Named, model: Model, scope: Scope, counted: Counted) -> Estimate:
        return self.estimates([(scope, counted)], [model])[named.name][model.name][0]

    def estimates(self, scopes: Sequence[tuple[Scope, Counted]], models: Sequence[Model] = ()) -> Estimates:
        """Of these models, or of all. Tallies that are alike are estimated together, whatever their model or scope."""
        models, families = models or self.setup.task.models, defaultdict(list)
        for named in self.metrics:
            families[self._sources.get(named.name)].append(named)
        found: Estimates = {named.name: {} for named in self.metrics}
        for source, family in families.items():
            able = [model for model in models if source and model.name in source.models]
            pieces = {one.name: [attempted(self._pieces, source, one, *scope) for scope in scopes] for one in able}
            self._apply(family, chain.from_iterable(own for own in chain(*pieces.values()) if isinstance(own, list)))
            for named, model in product(family, models):
                by_scope = pieces.get(model.name) or [self._obstacles[named.name, model.name]] * len(scopes)
                found[named.name][model.name] = [self._combined(named, model, own) for own in by_scope]
        return found

    def _pieces(self, source: _Source, model: Model, scope: Scope, counted: Counted) -> list[_Piece]:
        """One for each fold or repeat that has rows."""
        task, parts = self.setup.task, self._parts(source, scope)
        found = [(part, counted[Request(part, model.name, source.statistic)]) for part in parts]
        if not (tallies := [(tally, counted[self._census(part)]) for part, tally in found if tally is not None]):
            raise UndefinedError("no row has a label yet" if task.target else "the dataset has no target")
        for tally, population in tallies:
            if isinstance(tally, Exception):
                raise tally
            if population.weight and not _LEAST_WEIGHT < population.weight < _MOST_WEIGHT:
                raise UndefinedError(f"the weights add up to {population.weight:.0e}, too far from 1: rescale them")
        sharing = min(len(tallies), task.folds) if source.statistic.per_fold else 1
        return [_Piece(tally, model, population, 0.5 / sharing, {}) for tally, population in tallies]

    def _apply(self, family: Sequence[Named], pieces: Iterable[_Piece]) -> None:
        """Fills in the outcomes. All the metrics run on one stack before the next, to share its replicates."""
        by_layout: dict[Hashable, list[_Piece]] = defaultdict(list)
        for piece in (piece for piece in pieces if piece.population.weight):
            by_layout[getattr(piece.tally, "layout", id(piece))].append(piece)  # without a layout, it stays alone
        step = max(1, _NUMBERS_IN_A_STACK // (max(self.replicates, 100) * max(len(self.setup.task.classes), 1)))
        for some in (alike[at : at + step] for alike in by_layout.values() for at in range(0, len(alike), step)):
            stack = Stack([piece.tally for piece in some], [self._context(piece) for piece in some])
            for named in family:
                for piece, outcome in zip(some, _outcomes(named.metric, stack), strict=True):
                    piece.outcomes[named.name] = outcome

    def _context(self, piece: _Piece) -> Context:
        task, unit = self.setup.task, piece.population.pseudo_row_weight
        tallies = len(task.models) * sum(len(slicing.labels) for slicing in task.slicings)
        resampler = Resampler(self.setup.seed, self.replicates, unit, piece.pseudo_rows, tallies > _MANY_TALLIES)
        return Context(self.setup, piece.model, piece.population, resampler if self.replicates else None)

    def _combined(self, named: Named, model: Model, pieces: list[_Piece] | Exception) -> Estimate:
        problem = pieces
        if isinstance(pieces, list):
            outcomes = [one.outcomes.get(named.name) or Estimate.undefined(_WEIGHTLESS) for one in pieces]
            if len(estimates := [one for one in outcomes if isinstance(one, Estimate)]) == len(outcomes):
                return _averaged(estimates)
            problem = next(one for one in outcomes if isinstance(one, Exception))
        assert isinstance(problem, Exception)
        if isinstance(problem, UndefinedError):
            return Estimate.undefined(str(problem))
        shown = self.publishable(whole := describe(problem))
        message = f"{named.metric.explain(problem).replace(whole, shown)} (on the model '{model.name}')"
        failure = Failure(what="metric", name=named.name, dataset=self.setup.task.dataset, message=message)
        self.failures.setdefault((named.name, model.name), failure)
        return Estimate.undefined(f"the metric failed: {shown}")

    @cached_property
    def _digest_sources(self) -> dict[str, _Source]:
        """By metric, the statistic that shows in which buckets two models differ. A metric over sums uses its own."""
        found = {}
        for named in self.metrics if self.replicates else ():
            source, needs = self._sources.get(named.name), set(named.metric.needs)
            if source and len(source.models) > 1 and "features" not in needs:
                digests = OutputDigests(bool(needs) and needs <= {"labels", "target"}, named.metric.columns())
                is_summed = isinstance(source.statistic, Summed)
                found[named.name] = source if is_summed else source._replace(statistic=digests)
        return found

    def digests(self, named: Named, scope: Scope, counted: Counted) -> Mapping[str, Floats]:
        """By model, numbers for each bucket that change when what the metric reads of the model does."""
        if (source := self._digest_sources.get(named.name)) is None:
            return {}
        parts, found = self._parts(source, scope), {}
        for model in source.models:
            tallies = [counted[Request(part, model, source.statistic)] for part in parts]
            if all(isinstance(one, Sums | np.ndarray) for one in tallies):
                found[model] = np.column_stack([one.digest() if isinstance(one, Sums) else one for one in tallies])
        return found


def _outcomes(metric: Metric, stack: Stack) -> Sequence[Estimate | Exception]:
    """Estimates the whole stack in one call. If that raises, it takes the tallies singly, so only the bad ones fail."""
    if isinstance(metric, StackedMetric) and type(metric).estimate is StackedMetric.estimate:
        found = attempted(metric.estimate_stack, stack)
        if not stack.shape:
            return found if isinstance(found, list) else [found]
        if isinstance(found, list) and (is_built_in(type(metric)) or _matches_single_estimates(metric, stack, found)):
            return found
    return [attempted(metric.estimate, *one) for one in zip(stack.tallies, stack.contexts, strict=True)]


def _matches_single_estimates(metric: Metric, stack: Stack, found: Sequence[Estimate]) -> bool:
    """Whether a plugin's values are those of each tally alone. A formula that sums over every axis would mix them."""
    for tally, context, estimate in zip(stack.tallies, stack.contexts, found, strict=True):
        alone = attempted(metric.estimate, tally, replace(context, resampler=None))
        if isinstance(alone, Exception) or not np.allclose(alone.value, estimate.value, 1e-12, 0, equal_nan=True):
            return False
    return True


@np.errstate(all="ignore")
def _averaged(estimates: Sequence[Estimate]) -> Estimate:
    """The mean over folds or repeats, of those in which each value is defined."""
    if len(estimates) == 1:
        return estimates[0]
    classes = np.unique(np.concatenate([estimate.classes for estimate in estimates]))
    drawn = next((estimate.replicates for estimate in estimates if estimate.replicates is not None), None)
    values, parts = np.zeros(len(classes)), np.zeros(len(classes), int)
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
            notes[index] = f"the mean of the {defined_in} of {len(estimates)} folds or repeats in which it is defined"
    averaged = None if drawn is None else replicates / parts
    margins = {index: np.mean([one.margins.get(index, (0, 0)) for one in estimates], 0) for index in classes.tolist()}
    bias, population = float(np.mean([estimate.bias for estimate in estimates])), estimates[0].population
    return Estimate(classes, values / parts, averaged, bias, notes, margins=margins, population=population)
