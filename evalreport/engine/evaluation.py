"""Evaluates one task: counts its rows, and applies the metrics, sections and analyses to the tallies."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from math import isnan

from evalreport.common.arrays import Floats
from evalreport.common.errors import describe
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
from evalreport.engine.collector import Collector, NoLabelsError, Setting, Tallies
from evalreport.engine.counting.counter import Counted, Counter, Request
from evalreport.engine.counting.scopes import EVERYTHING, parts_of, scopes_of
from evalreport.engine.inference.estimates import Calculator
from evalreport.engine.label_bias import label_needs, label_warnings
from evalreport.engine.naive_model import naive_model_requests, naive_model_scores
from evalreport.engine.passes import refuse_what_cannot_stream
from evalreport.engine.retuning import Retuning
from evalreport.engine.tabulator import ScopeResults, Tabulator
from evalreport.engine.verdict import give_verdict
from evalreport.metrics.estimate import MetricSetup
from evalreport.metrics.of_measures import MeasureMetric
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


@dataclass
class Evaluation:
    """One task's share of the results."""

    task: Task
    metrics: Sequence[Named]
    tables: dict[str, list[TableRow]] = field(default_factory=dict)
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
    evaluation = Evaluation(
        task.model_copy(update={"slicings": shown}), choice.for_task(task), warnings=list(feed.warnings)
    )
    for metric in (named.metric for named in evaluation.metrics if isinstance(named.metric, MeasureMetric)):
        metric.check_rows(task, (read() for read in feed.partitions()))
    tabulator = _tabulator(task, evaluation, choice, config)
    setting = Setting(task, config, resources, tabulator.reference, evaluation.metrics)
    collectors = [one for one in collectors if task.kind in (one.kinds or [task.kind])]
    collectors, drawn = _needs(collectors, setting, evaluation)
    evaluation.shows_rows = any(one.uses_examples for one in collectors)
    counter = Counter(feed, resources, BUCKETS if config.uncertainty else 1)
    if not counter.resident:
        refuse_what_cannot_stream(tabulator.calculator, resources.room)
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
    majority: list[TableRow] = []
    with single_threaded_blas():
        for waiting in gathered.passes(resources, drawn + naive_model_requests(task) + retuning.requests()):
            if everything := waiting.pop(EVERYTHING, None):  # first, since it settles which model leads
                evaluation.sections += _collect(collectors, setting, drawn, everything, evaluation)
                majority += naive_model_scores(tabulator.calculator, everything, resources)
                results += gathered.tabulate({EVERYTHING: everything})
                verdict = give_verdict(tabulator, results[0], majority)
                evaluation.verdicts.append(retuning.added_to(verdict, everything))
                del everything
            results += gathered.tabulate(waiting)
        evaluation.warnings += label_warnings(task, gathered)
        for attempt in evaluation.attempts:
            attempt.conclude(gathered)
        gated = {choice.identify(gate.metric) for gate in config.gates if gate.metric}
        _conclude(evaluation, tabulator, results, majority, gated)
    evaluation.tables["slices"] = list(slice_flags(whole, gathered)) if agenda else []
    evaluation.failures += gathered.failures()
    evaluation.ids = IdSketch.of(gathered.tally(None, LowestIds()) or (), task) if ids else None
    evaluation.tables["training"] = _on_training(feed.training, choice, config, resources)
    evaluation.tables["own_rows"] = []
    for alone in (make() for make in feed.alone):
        if alone.task.dropped < task.dropped:
            own = evaluate_task(alone, choice, (), config, resources)
            evaluation.own_tasks.append(own.task)
            evaluation.tables["own_rows"] += own.tables["metrics"]
            evaluation.failures += own.failures
    return evaluation


def _on_training(feed: Feed | None, choice: Choice, config: Config, resources: Resources) -> list[TableRow]:
    """Without intervals, which would say nothing true of rows that a model has seen."""
    if feed is None:
        return []
    seen = evaluate_task(feed, choice, (), config.model_copy(update={"uncertainty": None}), resources)
    return [row for row in seen.tables["metrics"] if row["class"] is None]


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


def _needs(
    collectors: Sequence[Collector], setting: Setting, evaluation: Evaluation
) -> tuple[list[Collector], list[Request]]:
    part, working, requests = parts_of(EVERYTHING, setting.task)[0], [], []
    for collector in collectors if setting.task.working_models else ():
        try:
            requests += [Request(part, model.name, statistic) for model, statistic in collector.needs(setting)]
            working.append(collector)
        except Exception as error:
            evaluation.failures.append(_failure(collector, setting, error))
    return working, requests


def _collect(
    collectors: Sequence[Collector],
    setting: Setting,
    requests: Sequence[Request],
    counted: Counted,
    evaluation: Evaluation,
) -> Iterator[SectionData]:
    tallies, task = Tallies({(one.model, one.statistic): counted[one] for one in requests}), setting.task
    for collector in collectors:
        try:
            # Through JSON, so that a section draws the same now as from the saved file.
            data = json.loads(json.dumps(collector.collect(setting, tallies), allow_nan=False))
        except NoLabelsError:
            continue
        except Exception as error:
            evaluation.failures.append(_failure(collector, setting, error))
            continue
        if data is not None:
            yield SectionData(name=collector.name, dataset=task.dataset, kind=task.kind, data=data)


def _failure(collector: Collector, setting: Setting, error: Exception) -> Failure:
    message = publishable(setting.config, describe(error))
    return Failure(what="section", name=collector.name, dataset=setting.task.dataset, message=message)


def _saved_deviations(task: Task, results: Sequence[ScopeResults], gated: Collection[str | None]) -> dict[str, Floats]:
    """Only gates read them, so those of old periods are kept just for the metrics that have a gate."""
    old = set(list(task.timeline.periods)[:-_PERIODS_WITH_REPLICATES]) if task.timeline else set()
    return {
        row["key"]: found.deviations[row["key"]]
        for found in results
        for row in found.metrics
        if row["key"] in found.deviations and (row["slice"] not in old or row["metric"] in gated)
    }


def _conclude(
    evaluation: Evaluation,
    tabulator: Tabulator,
    results: Sequence[ScopeResults],
    majority: list[TableRow],
    gated: Collection[str | None],
) -> None:
    task, overall = tabulator.calculator.setup.task, results[0]
    evaluation.tables = {
        "metrics": [row for found in results for row in found.metrics],
        "comparisons": [row for found in results for row in found.comparisons],
        "pairs": overall.pairs,
        "majority": majority,
    }
    evaluation.deviations = _saved_deviations(task, results, gated)
    evaluation.class_rows = dict(zip(task.classes, map(int, overall.population.class_rows), strict=True))
    evaluation.failures += [
        Failure(what="model", name=model.name, dataset=task.dataset, message=model.error)
        for model in task.models
        if model.error
    ]
    evaluation.failures += [tabulator.calculator.failures[key] for key in sorted(tabulator.calculator.failures)]
    by_name = {one.name: one for one in evaluation.metrics}
    for row in overall.metrics:
        named, value = by_name[row["metric"]], row["value"]
        if row["class"] is None and not isnan(value) and (warning := named.metric.warning(value)):
            score = f"{named.title} {format_value(value)}"
            evaluation.warnings.append(f"On {task.dataset}, '{row['model']}' has {score}. {warning}")
