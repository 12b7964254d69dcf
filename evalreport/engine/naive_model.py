"""What a model that knows nothing about a row would score."""

from collections.abc import Iterator

import numpy as np

from evalreport.common.resources import Resources
from evalreport.core.batch import Feed
from evalreport.core.task import Task
from evalreport.engine.counting.counter import Counted, Counter, Request
from evalreport.engine.counting.scopes import EVERYTHING, parts_of
from evalreport.engine.inference.estimates import Calculator
from evalreport.feeds.kind import kind_named
from evalreport.metrics.estimate import MetricSetup
from evalreport.results.tables import TableRow


def naive_model_requests(task: Task) -> list[Request]:
    statistic = kind_named(task.kind).baseline_statistic(task)
    return [Request(parts_of(EVERYTHING, task)[0], task.models[0].name, statistic)] if statistic else []


def naive_model_scores(of_task: Calculator, counted: Counted, resources: Resources) -> Iterator[TableRow]:
    """Evaluates the naive model like any other, on a few weighted rows that the kind makes up."""
    task, population = of_task.setup.task, of_task.population(EVERYTHING, counted)
    if population is None or not population.weight:
        return
    tally = next((counted[request] for request in naive_model_requests(task)), None)
    if isinstance(tally, Exception):
        raise tally
    metrics = [named for named in of_task.metrics if not named.metric.columns()]
    kind = kind_named(task.kind)
    batch = kind.baseline(task, population, [named.metric for named in metrics], tally)
    if batch is None:
        return
    models = batch.task.models
    labels = batch.predictions[models[0].name].labels
    calculator = Calculator(MetricSetup(batch.task), metrics, replicates=0)
    counted = Counter(Feed.of(batch), resources, 1).count(calculator.requests(EVERYTHING))
    estimates = calculator.estimates([(EVERYTHING, counted)])
    for named in calculator.metrics:
        rivals = models if named.metric.better else models[:1]
        values = [estimates[named.name][model.name][0].value[0] for model in rivals]
        value = float((np.fmax if named.metric.better == "higher" else np.fmin).reduce(values))
        yield {
            "dataset": task.dataset,
            "metric": named.name,
            "class": None if labels is None else task.classes[labels[0]],
            "value": value,
        }
