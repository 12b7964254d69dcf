"""Turns scopes' estimates into rows of the results."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, repeat
from math import isnan, nan
from typing import NamedTuple

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.common.threads import CORES
from evalreport.data.spelling import unified
from evalreport.engine.collector import MODELS_IN_EVERY_PAIR
from evalreport.engine.counting.counter import Counted
from evalreport.engine.counting.scopes import EVERYTHING, Scope
from evalreport.engine.inference.differences import Pair, differences
from evalreport.engine.inference.estimates import Calculator
from evalreport.engine.inference.evidence import Evidence, Support
from evalreport.engine.inference.intervals import Interval, intervals
from evalreport.metrics.base import Metric
from evalreport.metrics.estimate import OVERALL, Estimate, join_notes
from evalreport.metrics.selection import Named
from evalreport.results.tables import TableRow, row_key
from evalreport.statistics.census import Population

_MOST_CLASSES_SAVED = 100
_NUMBERS_AT_ONCE = 1 << 20
_MOST_SCOPES_AT_ONCE = 64
_NO_INTERVAL: Interval = nan, nan, nan, "", np.zeros(0)


@dataclass
class ScopeResults:
    """What one scope adds to the results."""

    scope: Scope
    evidence: Mapping[bool, Evidence]
    """By `Metric.uses_truth`: that of the labelled rows, and that of every row if some metric uses no truth."""
    metrics: list[TableRow] = field(default_factory=list)
    comparisons: list[TableRow] = field(default_factory=list)
    pairs: list[TableRow] = field(default_factory=list)
    deviations: dict[str, Floats] = field(default_factory=dict)
    biases: dict[str, float] = field(default_factory=dict)
    shortages: dict[str, str] = field(default_factory=dict)
    """By row key, why a row is too small to judge."""

    def population_of(self, metric: Metric) -> Population:
        """The rows that the metric used."""
        return self.evidence[metric.uses_truth].population


class _Entry(NamedTuple):
    """One metric's estimate for one model in one scope."""

    results: ScopeResults
    evidence: Evidence
    model: str
    estimate: Estimate


@dataclass
class Tabulator:
    """The whole dataset must be tabulated before its slices, since it settles which model leads."""

    calculator: Calculator
    level: float | None
    reference: str
    gated_by_class: frozenset[str]
    ranked_by: Named | None = None
    ranking: tuple[str, ...] = ()
    passed_over: list[str] = field(default_factory=list)
    """The metrics that did not rank because they would only pick the model with the most clusters."""

    def in_groups(self, scopes: Sequence[Scope]) -> list[Sequence[Scope]]:
        """As many scopes at a time as keeps their replicates small."""
        calculator, task = self.calculator, self.calculator.setup.task
        numbers = calculator.replicates * len(calculator.metrics) * len(task.models) * (len(task.classes) + 1)
        step = max(1, min(_NUMBERS_AT_ONCE // (numbers or 1), _MOST_SCOPES_AT_ONCE, -(-len(scopes) // CORES)))
        return [scopes[start : start + step] for start in range(0, len(scopes), step)]

    def tabulate(self, scopes: Sequence[tuple[Scope, Counted]]) -> list[ScopeResults]:
        """The intervals of a metric are worked out for all the scopes and models together."""
        found = [self._blank_results(*scope) for scope in scopes]
        estimates, entries = self.calculator.estimates(scopes), {}
        for named in self.calculator.metrics:
            entries[named.name] = [
                {model: self._entry(named, results, model, own[at]) for model, own in estimates[named.name].items()}
                for at, results in enumerate(found)
            ]
            if self.ranked_by is None and found[0].scope == EVERYTHING:
                self._rank(named, {model: entry.estimate for model, entry in entries[named.name][0].items()})
            self._add_values(named, [entry for by_model in entries[named.name] for entry in by_model.values()])
        tallies = [counted for _, counted in scopes]
        for named in self.calculator.metrics:  # only now is the leader known
            self._add_comparisons(named, zip(tallies, entries[named.name], strict=True))
        return found

    def _blank_results(self, scope: Scope, counted: Counted) -> ScopeResults:
        task, evidence = self.calculator.setup.task, {}
        for uses_truth in {True, *(named.metric.uses_truth for named in self.calculator.metrics)}:
            population = self.calculator.population(scope, counted, uses_truth) or Population.empty(len(task.classes))
            evidence[uses_truth] = Evidence(task, population, scope)
        return ScopeResults(scope, evidence)

    def _entry(self, named: Named, results: ScopeResults, model: str, estimate: Estimate) -> _Entry:
        evidence = results.evidence[named.metric.uses_truth]
        if estimate.population:
            evidence = Evidence(self.calculator.setup.task, estimate.population, results.scope)
        return _Entry(results, evidence, model, evidence.widened(named.metric, estimate))

    def compares(self, named: Named, *models: str) -> bool:
        """A mean over quantiles is another quantity for each set of levels."""
        own = (one.levels for one in self.calculator.setup.task.models if one.name in models and one.levels)
        return not named.metric.depends_on_levels() or len(set(own)) < 2

    def _rank(self, named: Named, estimates: Mapping[str, Estimate]) -> None:
        """By the first metric that has a direction and a value."""
        values = {model: estimate.value[0] for model, estimate in estimates.items() if np.isfinite(estimate.value[0])}
        if not values or not named.metric.better or not self.compares(named, *values):
            return
        sizes = {len(model.clusters) for model in self.calculator.setup.task.models if model.name in values}
        # Purity and its like still rank when the config puts them first, since they do measure against the truth.
        is_chosen = named is self.calculator.metrics[0] and "features" not in named.metric.needs
        if named.metric.flatters_many_clusters and len(sizes) > 1 and not is_chosen:
            self.passed_over.append(named.name)
            return
        self.ranked_by = named
        self.ranking = tuple(sorted(values, key=values.__getitem__, reverse=named.metric.better == "higher"))

    def _add_values(self, named: Named, entries: Sequence[_Entry]) -> None:
        supports = [entry.evidence.support(named.metric, entry.estimate.classes, entry.model) for entry in entries]
        found: Iterator[Interval] = repeat(_NO_INTERVAL)
        if self.level and entries:
            found = intervals([entry.estimate for entry in entries], supports, self.level, named.metric.bounds)
        identity = named.metric.identity
        for entry, support in zip(entries, supports, strict=True):
            self._add_rows(named, identity, entry, support, found)

    def _add_rows(self, named: Named, identity: str, entry: _Entry, support: Support, each: Iterator[Interval]) -> None:
        """One for each of the entry's columns, with the next of `each` as its interval."""
        results, evidence, model, estimate = entry
        task, population, scope = self.calculator.setup.task, results.population_of(named.metric), results.scope
        resampled = self.level is not None and population.weight > 0
        # A gate passes over a period that is too small, but not over a large one whose value is undefined.
        is_period = task.timeline is not None and scope.slicing == task.timeline.slicing
        saves_classes = named.name in self.gated_by_class or (
            scope.slicing is None and len(task.classes) <= _MOST_CLASSES_SAVED
        )
        columns = (part.tolist() for part in (estimate.classes, estimate.value, support.test_freedom, support.units))
        for index, value, freedom, units in zip(*columns, strict=True):
            low, high, error, method, deviations = next(each)
            class_ = None if index == OVERALL else task.classes[index]
            key = row_key(task.dataset, model, identity, class_ and unified(class_), scope.key)
            note = estimate.notes.get(index)
            defined, has_interval = not isnan(value), not isnan(low)
            shortage = evidence.shortage(named.metric, index) if defined or is_period else None
            if shortage:
                results.shortages[key] = shortage
            if not defined:
                note = note or f"undefined: {named.metric.undefined_when}"
            elif resampled and not has_interval and "no interval" not in (note or ""):
                note = join_notes(note, "no interval: the metric is undefined in too many replicates")
            results.metrics.append(
                {
                    "dataset": task.dataset,
                    "model": model,
                    "metric": named.name,
                    "class": class_,
                    "slice": scope.label,
                    "n": population.rows,
                    "value": value,
                    "low": low,
                    "high": high,
                    "method": method if has_interval else None,
                    "note": join_notes(note, shortage) if resampled else note,
                    "key": key,
                    "error": error,
                    "freedom": None if isnan(error) else freedom,
                    "small": shortage is not None,
                    "units": None if isnan(error) else round(units),
                    "inflation": None if isnan(error) else support.inflation,
                }
            )
            if not isnan(error) and (index == OVERALL or saves_classes):
                results.deviations[key] = deviations.copy()
                results.biases[key] = estimate.bias if index == OVERALL else 0

    def _add_comparisons(self, named: Named, by_scope: Iterable[tuple[Counted, Mapping[str, _Entry]]]) -> None:
        """Every model against the reference and the leader. On all the rows, also the best among themselves."""
        task, models = self.calculator.setup.task, [model.name for model in self.calculator.setup.task.models]
        if self.level is None or self.reference not in models:  # an analysis may have put other models in the task
            return
        others = [model for model in models if model != self.reference]
        rivals = [(model, self.reference) for model in others]
        rivals += [
            (model, leader) for leader in self.ranking[:1] for model in others if leader not in (model, self.reference)
        ]
        rivals = [pair for pair in rivals if self.compares(named, *pair)]
        best = [model for model in self.ranking[1:MODELS_IN_EVERY_PAIR] if model != self.reference]
        further = [pair[::-1] for pair in combinations(best, 2) if self.compares(named, *pair)]
        wanted, pairs = [], []
        for counted, entries in by_scope if rivals else ():
            results = entries[self.reference].results
            if results.population_of(named.metric).weight:
                digests = self.calculator.digests(named, results.scope, counted)
                for model, other in rivals + further * (results.scope == EVERYTHING):
                    place = {"slice": results.scope.label, "model": model, "reference": other}
                    wanted.append((results.pairs if (model, other) in further else results.comparisons, place))
                    pairs.append(_paired(named.metric, entries[model], entries[other], digests))
        found = differences(pairs, self.level, named.metric.bounds, self.calculator.setup.seed)
        for (table, place), by_class in zip(wanted, found, strict=True):
            for index, row in by_class.items():
                class_ = None if index == OVERALL else task.classes[index]
                table.append({"dataset": task.dataset, "metric": named.name, "class": class_, **place, **row})


def _paired(metric: Metric, ours: _Entry, theirs: _Entry, digests: Mapping[str, Floats]) -> Pair:
    """A difference gets the evidence of the value that has fewer units."""
    evidence = min(ours.evidence, theirs.evidence, key=lambda one: one.groups)
    support, differing = evidence.support(metric, ours.estimate.classes, ours.model, theirs.model), 0
    if ours.model in digests and theirs.model in digests:
        differing = int((digests[ours.model] != digests[theirs.model]).any(1).sum())
    return Pair(ours.estimate, theirs.estimate, support, differing or np.inf)
