"""Turns scopes' estimates into rows of the results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from math import isnan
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
from evalreport.engine.inference.intervals import Intervals, intervals, no_intervals
from evalreport.metrics.base import Metric
from evalreport.metrics.estimate import OVERALL, Estimate, join_notes
from evalreport.metrics.selection import Named
from evalreport.results.tables import TableRow, row_key
from evalreport.statistics.census import Population

_MOST_CLASSES_SAVED = 100
_NUMBERS_AT_ONCE = 1 << 20
_MOST_SCOPES_AT_ONCE = 64


@dataclass
class ScopeResults:
    """What one scope adds to the results."""

    scope: Scope
    population: Population
    """The labelled rows."""
    everyone: Population | None = None
    """Every row, if some metric uses no truth."""
    metrics: list[TableRow] = field(default_factory=list)
    comparisons: list[TableRow] = field(default_factory=list)
    pairs: list[TableRow] = field(default_factory=list)
    deviations: dict[str, Floats] = field(default_factory=dict)
    biases: dict[str, float] = field(default_factory=dict)
    shortages: dict[str, str] = field(default_factory=dict)
    """By row key, why a row is too small to judge."""

    def population_of(self, metric: Metric) -> Population:
        """The rows that the metric used."""
        return self.population if metric.uses_truth or self.everyone is None else self.everyone


class _Entry(NamedTuple):
    """One metric's estimate for one model in one scope."""

    results: ScopeResults
    evidence: Evidence
    model: str
    estimate: Estimate
    support: Support


class _ScopeEntries(NamedTuple):
    """One metric's estimates for all the models in one scope."""

    results: ScopeResults
    counted: Counted
    entries: Mapping[str, _Entry]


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
        calculator, task = self.calculator, self.calculator.setup.task
        blanks = [self._blank_results(*scope) for scope in scopes]
        estimates = calculator.estimates(scopes)
        by_scope: dict[str, list[_ScopeEntries]] = {named.name: [] for named in calculator.metrics}
        for named in calculator.metrics:
            metric = named.metric
            for place, (results, evidences) in enumerate(blanks):
                entries = {}
                for model, found in estimates[named.name].items():
                    own = found[place].population
                    evidence = Evidence(task, own, results.scope) if own else evidences[metric.uses_truth]
                    estimate = evidence.widened(metric, found[place])
                    support = evidence.support(metric, estimate.classes, model)
                    entries[model] = _Entry(results, evidence, model, estimate, support)
                if self.ranked_by is None and results.scope == EVERYTHING:
                    self._rank(named, {model: entry.estimate for model, entry in entries.items()})
                by_scope[named.name].append(_ScopeEntries(results, scopes[place][1], entries))
            self._add_values(named, [entry for one in by_scope[named.name] for entry in one.entries.values()])
        for named in calculator.metrics:  # only now is the leader known
            self._add_comparisons(named, by_scope[named.name])
        return [results for results, _ in blanks]

    def _blank_results(self, scope: Scope, counted: Counted) -> tuple[ScopeResults, dict[bool, Evidence]]:
        """Blank results, and the evidence for the metrics that use the truth and for those that do not."""
        task = self.calculator.setup.task
        views = {True, *(named.metric.uses_truth for named in self.calculator.metrics)}
        found = {view: self.calculator.population(scope, counted, view) for view in views}
        populations = {view: population or Population.empty(len(task.classes)) for view, population in found.items()}
        evidences = {view: Evidence(task, population, scope) for view, population in populations.items()}
        return ScopeResults(scope, populations[True], populations.get(False)), evidences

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
        estimates = [entry.estimate for entry in entries]
        found = no_intervals(sum(len(estimate.value) for estimate in estimates))
        if self.level and entries:
            found = intervals(estimates, [entry.support for entry in entries], self.level, named.metric.bounds)
        first, identity = 0, named.metric.identity
        for entry in entries:
            self._add_rows(named, identity, entry, found, first)
            first += len(entry.estimate.value)

    def _add_rows(self, named: Named, identity: str, entry: _Entry, found: Intervals, first: int) -> None:
        """The entry's columns are those of `found` from `first` on."""
        results, evidence, model, estimate, support = entry
        task, population, scope = self.calculator.setup.task, results.population_of(named.metric), results.scope
        resampled = self.level is not None and population.weight > 0
        # A gate passes over a period that is too small, but not over a large one whose value is undefined.
        is_period = task.timeline is not None and scope.slicing == task.timeline.slicing
        saves_classes = named.name in self.gated_by_class or (
            scope.slicing is None and len(task.classes) <= _MOST_CLASSES_SAVED
        )
        own = slice(first, first + len(estimate.value))
        parts = estimate.classes, estimate.value, found.low[own], found.high[own], found.error[own]
        columns = [part.tolist() for part in (*parts, support.test_freedom, support.units)]
        for column, (index, value, low, high, error, freedom, units) in enumerate(zip(*columns, strict=True), first):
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
                    "method": found.methods[column] if has_interval else None,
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
                results.deviations[key] = found.deviations[column].copy()
                results.biases[key] = estimate.bias if index == OVERALL else 0

    def _add_comparisons(self, named: Named, by_scope: Sequence[_ScopeEntries]) -> None:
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
        for results, counted, entries in by_scope if rivals else ():
            if results.population_of(named.metric).weight:
                digests = self.calculator.digests(named, results.scope, counted)
                own = [(results.comparisons, rivals), (results.pairs, further * (results.scope == EVERYTHING))]
                for table, (model, other) in ((table, both) for table, group in own for both in group):
                    wanted.append((table, results.scope.label, model, other))
                    pairs.append(_paired(named.metric, entries[model], entries[other], digests))
        for found in differences(pairs, level=self.level, bounds=named.metric.bounds, seed=self.calculator.setup.seed):
            parts = found.pairs, found.classes, found.difference, found.low, found.high, found.p
            for place, index, difference, low, high, p, method in zip(
                *map(np.ndarray.tolist, parts), found.methods, strict=True
            ):
                if not isnan(difference):
                    table, label, model, reference = wanted[place]
                    table.append(
                        {
                            "dataset": task.dataset,
                            "metric": named.name,
                            "class": None if index == OVERALL else task.classes[index],
                            "slice": label,
                            "model": model,
                            "reference": reference,
                            "difference": difference,
                            "low": low,
                            "high": high,
                            "p": p,
                            "method": None if isnan(p) else method,
                        }
                    )


def _paired(metric: Metric, ours: _Entry, theirs: _Entry, digests: Mapping[str, Floats]) -> Pair:
    """A difference gets the evidence of the value that has fewer units."""
    evidence = min(ours.evidence, theirs.evidence, key=lambda one: one.groups)
    support, differing = evidence.support(metric, ours.estimate.classes, ours.model, theirs.model), 0
    if ours.model in digests and theirs.model in digests:
        differing = int((digests[ours.model] != digests[theirs.model]).any(1).sum())
    return Pair(ours.estimate, theirs.estimate, support, differing or np.inf)
