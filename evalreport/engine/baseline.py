"""What a model that knows nothing about a row would score."""

from collections.abc import Iterator, Sequence

from evalreport.batch import Feed
from evalreport.engine.counting.counter import Counter
from evalreport.engine.counting.scopes import EVERYTHING
from evalreport.engine.inference.estimates import Calculator
from evalreport.kinds import kind_named
from evalreport.metrics.choosing import Named
from evalreport.metrics.estimate import Setup
from evalreport.resources import Resources
from evalreport.results.tables import TableRow
from evalreport.statistics.census import Population
from evalreport.task import Task


def majority_baseline(
    task: Task, metrics: Sequence[Named], population: Population, resources: Resources
) -> Iterator[TableRow]:
    """Evaluates it like any model, on the few weighted rows that its kind makes up."""
    batch = kind_named(task.kind).baseline(task, population) if population.weight else None
    if batch is None:
        return
    alone = batch.task
    [model] = alone.models
    labels = batch.predictions[model.name].labels
    calculator = Calculator(Setup(alone), [named for named in metrics if not named.metric.columns()], replicates=0)
    counted = Counter(Feed.of(batch), resources, 1).count(calculator.requests(EVERYTHING))
    for named in calculator.metrics:
        value = float(calculator.estimate(named, model, EVERYTHING, counted).value[0])
        yield {
            "dataset": task.dataset,
            "metric": named.name,
            "class": None if labels is None else task.classes[labels[0]],
            "value": value,
        }
