"""Turns one scope's estimates into rows of the results."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import isnan

import numpy as np

from evalreport.arrays import Floats
from evalreport.data.spelling import unified
from evalreport.engine.counting.counter import Counted
from evalreport.engine.counting.scopes import EVERYTHING, Scope
from evalreport.engine.inference.differences import differences
from evalreport.engine.inference.estimates import Calculator
from evalreport.engine.inference.evidence import Evidence
from evalreport.engine.inference.intervals import intervals, no_intervals
from evalreport.metrics.base import Metric
from evalreport.metrics.choosing import Named
from evalreport.metrics.estimate import OVERALL, Estimate, join_notes
from evalreport.results.tables import TableRow, row_key
from evalreport.statistics.census import Population

SAVED_REPLICATES = 400
_MOST_CLASSES_SAVED = 100


@dataclass
class Findings:
    """What one scope adds to the results."""

    scope: Scope
    population: Population
    """The labelled rows."""
    everyone: Population | None = None
    """Every row, if some metric uses no truth."""
    metrics: list[TableRow] = field(default_factory=list)
    comparisons: list[TableRow] = field(default_factory=list)
    deviations: dict[str, Floats] = field(default_factory=dict)
    biases: dict[str, float] = field(default_factory=dict)
    shortages: dict[str, str] = field(default_factory=dict)
    """By row key, why a row is too small to judge."""

    def population_of(self, metric: Metric) -> Population:
        """The rows that the metric used."""
        return self.population if metric.uses_truth or self.everyone is None else self.everyone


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

    def tabulate(self, scope: Scope, counted: Counted) -> Findings | None:
        task = self.calculator.setup.task
        views = {True, *(named.metric.uses_truth for named in self.calculator.metrics)}
        nobody = Population.empty(len(task.classes))
        populations = {view: self.calculator.population(scope, counted, view) or nobody for view in views}
        findings = Findings(scope, populations[True], populations.get(False))
        evidences = {view: Evidence(task, population, scope) for view, population in populations.items()}
        waiting = []
        for named in self.calculator.metrics:
            evidence = evidences[named.metric.uses_truth]
            estimates = {
                model.name: evidence.widened(named.metric, self.calculator.estimate(named, model, scope, counted))
                for model in task.models
            }
            for model, estimate in estimates.items():
                self._add_values(findings, evidence, named, model, estimate)
            if scope == EVERYTHING and self.ranked_by is None:
                self._rank(named, estimates)
            waiting.append((evidence, named, estimates))
            while waiting and (self.ranked_by or named is self.calculator.metrics[-1]):
                findings.comparisons += self._comparisons(findings, counted, *waiting.pop(0))
        return findings

    def _rank(self, named: Named, estimates: Mapping[str, Estimate]) -> None:
        """By the first metric that has a direction and a value."""
        values = {model: estimate.value[0] for model, estimate in estimates.items() if np.isfinite(estimate.value[0])}
        if not values or not named.metric.better:
            return
        sizes = {len(model.clusters) for model in self.calculator.setup.task.models if model.name in values}
        # Purity and its like still rank when the config puts them first, since they do measure against the truth.
        is_chosen = named is self.calculator.metrics[0] and "features" not in named.metric.needs
        if named.metric.flatters_many_clusters and len(sizes) > 1 and not is_chosen:
            self.passed_over.append(named.name)
            return
        self.ranked_by = named
        self.ranking = tuple(sorted(values, key=values.__getitem__, reverse=named.metric.better == "higher"))

    def _add_values(self, findings: Findings, evidence: Evidence, named: Named, model: str, estimate: Estimate) -> None:
        task, population, scope = self.calculator.setup.task, findings.population_of(named.metric), findings.scope
        resampled = self.level is not None and population.weight > 0
        support, found = evidence.support(named.metric, estimate.classes, model), no_intervals(estimate)
        if self.level:
            found = intervals(estimate, self.level, support.freedom, named.metric.bounds, support.inflation)
        # A gate passes over a period that is too small, but not over a large one whose value is undefined.
        is_period = task.timeline is not None and scope.slicing == task.timeline.slicing
        identity = named.metric.identity
        saves_classes = named.name in self.gated_by_class or (
            scope == EVERYTHING and len(task.classes) <= _MOST_CLASSES_SAVED
        )
        columns = (part.tolist() for part in (estimate.classes, estimate.value, found.low, found.high, found.error))
        for column, (index, value, low, high, error) in enumerate(zip(*columns, strict=True)):
            class_ = None if index == OVERALL else task.classes[index]
            key = row_key(task.dataset, model, identity, class_ and unified(class_), scope.key)
            note = estimate.notes.get(index)
            defined, has_interval = not isnan(value), not isnan(low)
            shortage = evidence.shortage(named.metric, index) if defined or is_period else None
            if shortage:
                findings.shortages[key] = shortage
            if not defined:
                note = note or f"undefined: {named.metric.undefined_when}"
            elif resampled and not has_interval and "no interval" not in (note or ""):
                note = join_notes(note, "no interval: the metric is undefined in too many replicates")
            findings.metrics.append(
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
                    "freedom": None if isnan(error) else float(support.test_freedom[column]),
                    "small": shortage is not None,
                    "units": None if isnan(error) else round(support.units[column]),
                    "inflation": None if isnan(error) else support.inflation,
                }
            )
            if estimate.replicates is not None and not isnan(error) and (index == OVERALL or saves_classes):
                findings.deviations[key] = (estimate.replicates[:SAVED_REPLICATES, column] - value).astype(np.float32)
                findings.biases[key] = estimate.bias if index == OVERALL else 0

    def _comparisons(
        self, findings: Findings, counted: Counted, evidence: Evidence, named: Named, estimates: Mapping[str, Estimate]
    ) -> Iterator[TableRow]:
        """Every model against the reference, and the leader against the rest."""
        if self.level is None or not findings.population_of(named.metric).weight:
            return
        if self.reference not in estimates:  # an analysis has put other models in the task
            return
        task, others = self.calculator.setup.task, [model for model in estimates if model != self.reference]
        pairs = [(model, self.reference) for model in others]
        pairs += [
            (leader, model) for leader in self.ranking[:1] for model in others if leader not in (model, self.reference)
        ]
        for model, reference in pairs:
            found = differences(
                estimates[model],
                estimates[reference],
                evidence.support(named.metric, estimates[model].classes, model, reference),
                level=self.level,
                bounds=named.metric.bounds,
                seed=self.calculator.setup.seed,
                differing=self.calculator.differing(named, (model, reference), findings.scope, counted),
            )
            columns = (part.tolist() for part in (found.classes, found.difference, found.low, found.high, found.p))
            for index, difference, low, high, p, method in zip(*columns, found.methods, strict=True):
                if not isnan(difference):
                    yield {
                        "dataset": task.dataset,
                        "metric": named.name,
                        "class": None if index == OVERALL else task.classes[index],
                        "slice": findings.scope.label,
                        "model": model,
                        "reference": reference,
                        "difference": difference,
                        "low": low,
                        "high": high,
                        "p": p,
                        "method": None if isnan(p) else method,
                    }
