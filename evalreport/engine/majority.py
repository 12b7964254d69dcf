"""What a model that knows only the class shares would score."""

from collections.abc import Iterator, Sequence

import numpy as np

from evalreport.batch import Batch, Prediction
from evalreport.data.task_rows import feed_of
from evalreport.engine.counter import Counter
from evalreport.engine.estimator import Estimator
from evalreport.engine.parts import EVERYTHING
from evalreport.engine.tabulator import Row
from evalreport.metrics.choosing import Named
from evalreport.metrics.estimate import Setup
from evalreport.resources import Resources
from evalreport.statistics.census import Population
from evalreport.task import Model, Task

_MOST_CLASSES_SCORED = 2000  # its scores are classes by classes


def majority_baseline(
    task: Task, metrics: Sequence[Named], population: Population, resources: Resources
) -> Iterator[Row]:
    """Evaluates it like any model, on one weighted row for each class."""
    if task.kind != "classification" or not population.weight:
        return
    truth, shares = np.flatnonzero(population.class_weight), population.class_weight / population.weight
    commonest = int(shares.argmax())
    scored = len(shares) <= _MOST_CLASSES_SCORED and any(model.scores != "none" for model in task.models)
    row_scores = shares if task.positive is None else shares[task.positive]
    scores = np.broadcast_to(row_scores, (len(truth), *row_scores.shape)) if scored else None
    model = Model(name="majority", scores="probabilities" if scored else "none")
    alone = task.model_copy(update={"models": (model,), "folds": 1, "repeats": 1, "weight": "rows"})
    prediction = Prediction(np.full(len(truth), commonest), scores)
    batch = Batch(alone, range(len(truth)), {model.name: prediction}, truth, population.class_weight[truth])
    estimator = Estimator(Setup(alone), [named for named in metrics if not named.metric.columns()], replicates=0)
    counted = Counter(feed_of(batch), resources, 1).count(estimator.requests(EVERYTHING))
    for named in estimator.metrics:
        value = float(estimator.estimate(named, model, EVERYTHING, counted).value[0])
        yield {
            "dataset": task.dataset,
            "metric": named.name,
            "class": task.classes[commonest],
            "value": value,
        }
