"""Evaluates one task: counts its rows, and applies the metrics, sections and analyses to the tallies."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from math import isnan

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.common.resources import Resources
from evalreport.common.threads import single_threaded_blas
from evalreport.config.schema import Config
from evalreport.core.batch import BUCKETS, Feed
from evalreport.core.task import FOLD_SLICING, Task
from evalreport.engine.analysing.agenda import Agenda
from evalreport.engine.analysing.concluding import AnalysisAttempt
from evalreport.engine.analysing.gathering import Gathered, Need
from evalreport.engine.analysing.slice_flags import slice_flags, slice_needs
from evalreport.engine.analysing.study import Study
from evalreport.engine.collector import Collection, Collector, Setting
from evalreport.engine.counting.counter import Counted, Counter, Request
from evalreport.engine.counting.scopes import EVERYTHING, parts_of, scopes_of
from evalreport.engine.inference.estimates import Calculator
from evalreport.engine.label_bias import label_needs, label_warnings
from evalreport.engine.retuning import Retuning
from evalreport.engine.tabulator import ScopeResults, Tabulator
from evalreport.engine.verdict import give_verdict
from evalreport.feeds.kind import kind_named
from evalreport.metrics.estimate import MetricSetup
from evalreport.metrics.of_rows import MeasureMetric
from evalreport.metrics.selection import Choice, Named
from evalreport.models.failures import publishable
from evalreport.results.digits import format_value
from evalreport.results.records import Failure, SectionData, Verdict
from evalreport.results.tables import TableRow
from evalreport.statistics.id_sketch import IdSketch, LowestIds

# Replicates times classes is held to this, but never below the least, so that memory grows gently with classes.
_MOST_REPLICATED_CLASSES = 400_000
_LEAST_REPLICATES = 100
_PERIODS_WITH_REPLICATES = 31
_TABLES = ("metrics", "comparisons", "pairs", "majority", "slices", "training", "own_rows")


@dataclass
class Evaluation:
    """One task's share of the results."""

    task: Task
    metrics: Sequence[Named]
    tables: dict[str, list[TableRow]] = field(default_factory=lambda: {name: [] for name in _TABLES})
    deviations: dict[str, Floats] = field(default_factory=dict)
    class_rows: dict[str, int] = field(default_factory=dict)
    verdicts: list[Verdict] = field(default_factory=list)
    sections: list[SectionData] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    attempts: list[AnalysisAttempt] = field(default_factory=list)
    shows_rows: bool = False
    ids: IdSketch | None = None
    own_tasks: list[Task] = field(default_factory=list)


def evaluate_task(
    feed: Feed,
    choice: Choice,
    collectors: Sequence[Collector],
    config: Config,
    resources: Resources,
    agenda: Agenda | None = None,
) -> Evaluation:
    task, hidden = feed.task, agenda.hidden[feed.task.dataset] if agenda else range(0)
    shown = tuple(slicing for place, slicing in enumerate(task.slicings) if place not in hidden)
    evaluation = Evaluation(task.model_copy(update={"slicings": shown}), choice.for_task(task))
    evaluation.warnings += feed.warnings
    for metric in (named.metric for named in evaluation.metrics if isinstance(named.metric, MeasureMetric)):
        metric.check_rows(task, (read() for read in feed.partitions()))
    tabulator = _tabulator(task, evaluation, choice, config)
    setting = Setting(task, config, resources, tabulator.reference, evaluation.metrics)
    sections = Collection(collectors, setting, evaluation.failures)
    evaluation.shows_rows = any(one.uses_examples for one in sections.working)
    counter = Counter(feed, resources, BUCKETS if config.uncertainty else 1)
    if not counter.resident:
        tabulator.calculator.refuse_what_cannot_stream(resources.room)
    own_slicings = [slicing for slicing in shown if slicing.name != FOLD_SLICING]
    whole = Study(task, task.working_models, own_slicings, config, resources, feed, counter, tabulator)
    studies = ((one, one.narrowed(whole)) for one in (agenda.assignments if agenda else ()))
    evaluation.attempts = [AnalysisAttempt(assignment, study) for assignment, study in studies if study]
    needs = [need for attempt in evaluation.attempts for need in attempt.needs]
    needs += [*(slice_needs(whole) if agenda else ()), *label_needs(task)]
    ids = [Need(None, LowestIds())] if task.id and not task.timeline else []
    retuning = Retuning(tabulator)
    scopes = [scope for scope in scopes_of(task) if scope.slicing not in hidden]
    gathered = Gathered(tabulator, counter, needs + ids, scopes)
    results: list[ScopeResults] = []
    majority = evaluation.tables["majority"]
    with single_threaded_blas():
        for waiting in gathered.passes(sections.requests + _naive_model_requests(task) + retuning.requests()):
            if everything := waiting.pop(EVERYTHING, None):  # first, since it settles which model leads
                evaluation.sections += sections.collect(everything)
                majority += _naive_model_scores(tabulator.calculator, everything, resources)
                results += gathered.tabulate({EVERYTHING: everything})
                verdict = give_verdict(tabulator, results[0], majority)
                evaluation.verdicts.append(retuning.added_to(verdict, everything))
                del everything
            results += gathered.tabulate(waiting)
        evaluation.warnings += label_warnings(task, gathered)
        for attempt in evaluation.attempts:
            attempt.conclude(gathered)
    _conclude(evaluation, tabulator.calculator, results)
    gated = {choice.identify(gate.metric) for gate in config.gates if gate.metric}
    evaluation.deviations = _saved_deviations(task, results, gated)
    evaluation.tables["slices"] = list(slice_flags(whole, gathered)) if agenda else []
    evaluation.failures += gathered.failures()
    evaluation.ids = IdSketch.of(gathered.tally(None, LowestIds()) or (), task) if ids else None
    if feed.training:  # without intervals, which would say nothing true of rows that a model has seen
        seen = evaluate_task(feed.training, choice, (), config.model_copy(update={"uncertainty": None}), resources)
        evaluation.tables["training"] = [row for row in seen.tables["metrics"] if row["class"] is None]
    for alone in (make() for make in feed.alone):
        if alone.task.dropped < task.dropped:
            own = evaluate_task(alone, choice, (), config, resources)
            evaluation.own_tasks.append(own.task)
            evaluation.tables["own_rows"] += own.tables["metrics"]
            evaluation.failures += own.failures
    return evaluation


def _tabulator(task: Task, evaluation: Evaluation, choice: Choice, config: Config) -> Tabulator:
    options = config.uncertainty
    working = task.working_models or task.models
    wanted = options and options.reference
    named = [model for model in working if wanted and (model.name == wanted or model.name.startswith(f"{wanted}["))]
    reference = (named or working)[0]
    if wanted and not named and len(working) > 1:
        evaluation.warnings.append(
            f"On {task.dataset}, the reference for {task.kind} is '{reference.name}', "
            f"since '{wanted}' has no such results there."
        )
    replicates = classical = 0
    if options:
        affordable = max(_LEAST_REPLICATES, _MOST_REPLICATED_CLASSES // max(1, len(task.classes)))
        replicates = options.replicates if len(task.classes) <= 100 else min(options.replicates, affordable)
        if replicates < options.replicates:
            evaluation.warnings.append(
                f"With {len(task.classes):,} classes, the intervals on {task.dataset} use {replicates} replicates."
            )
        classical = options.method == "classical"
        if classical and (task.weight or task.group):
            evaluation.warnings.append(
                f"Classical methods know no weights or groups, so {task.dataset} uses the bootstrap."
            )
            classical = False
    setup = MetricSetup(task, config.seed, bool(classical))
    # Cached, so that a metric that fails in every slice is logged once.
    calculator = Calculator(setup, evaluation.metrics, replicates, cache(partial(publishable, config)))
    by_class = frozenset(choice.identify(gate.metric) or "" for gate in config.gates if gate.class_ is not None)
    return Tabulator(calculator, options.level if options else None, reference.name, by_class)


def _saved_deviations(task: Task, results: Sequence[ScopeResults], gated: Container[str | None]) -> dict[str, Floats]:
    """Only gates read them, so those of old periods are kept just for the metrics that have a gate."""
    old = set(list(task.timeline.periods)[:-_PERIODS_WITH_REPLICATES]) if task.timeline else set()
    return {
        row["key"]: found.deviations[row["key"]]
        for found in results
        for row in found.metrics
        if row["key"] in found.deviations and (row["slice"] not in old or row["metric"] in gated)
    }


def _conclude(evaluation: Evaluation, calculator: Calculator, results: Sequence[ScopeResults]) -> None:
    task, overall = calculator.setup.task, results[0]
    evaluation.tables["metrics"] = [row for found in results for row in found.metrics]
    evaluation.tables["comparisons"] = [row for found in results for row in found.comparisons]
    evaluation.tables["pairs"] = overall.pairs
    class_rows = overall.evidence[True].population.class_rows
    evaluation.class_rows = dict(zip(task.classes, map(int, class_rows), strict=True))
    errors = [(model.name, model.error) for model in task.models if model.error]
    evaluation.failures += [Failure(what="model", name=name, dataset=task.dataset, message=why) for name, why in errors]
    evaluation.failures += [calculator.failures[key] for key in sorted(calculator.failures)]
    by_name = {one.name: one for one in evaluation.metrics}
    for row in overall.metrics:
        named, value = by_name[row["metric"]], row["value"]
        if row["class"] is None and not isnan(value) and (warning := named.metric.warning(value)):
            score = f"{named.title} {format_value(value)}"
            evaluation.warnings.append(f"On {task.dataset}, '{row['model']}' has {score}. {warning}")


def _naive_model_requests(task: Task) -> list[Request]:
    statistic = kind_named(task.kind).baseline_statistic(task)
    return [Request(parts_of(EVERYTHING, task)[0], task.models[0].name, statistic)] if statistic else []


def _naive_model_scores(of_task: Calculator, counted: Counted, resources: Resources) -> Iterator[TableRow]:
    """Evaluates a model that knows nothing about a row like any other, on a few rows that the kind makes up."""
    task, population = of_task.setup.task, of_task.population(EVERYTHING, counted)
    if population is None or not population.weight:
        return
    tally = next((counted[request] for request in _naive_model_requests(task)), None)
    if isinstance(tally, Exception):
        raise tally
    metrics = [named for named in of_task.metrics if not named.metric.columns()]
    kind = kind_named(task.kind)
    batch = kind.baseline(task, population, [named.metric for named in metrics], tally)
    if batch is None:
        return
    models = batch.task.models
    labels = batch.predictions[models[0].name].labels
    always = None if labels is None else task.classes[labels[0]]
    calculator = Calculator(MetricSetup(batch.task), metrics, replicates=0)
    counted = Counter(Feed.of(batch), resources, 1).count(calculator.requests(EVERYTHING))
    estimates = calculator.estimates([(EVERYTHING, counted)])
    for named in calculator.metrics:
        rivals = models if named.metric.better else models[:1]
        values = [estimates[named.name][model.name][0].value[0] for model in rivals]
        value = float((np.fmax if named.metric.better == "higher" else np.fmin).reduce(values))
        yield {"dataset": task.dataset, "metric": named.name, "class": always, "value": value}
