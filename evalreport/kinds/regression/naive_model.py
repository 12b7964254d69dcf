"""What a regressor that knows nothing predicts."""

from collections.abc import Sequence

import numpy as np

from evalreport.core.batch import Batch, Prediction
from evalreport.core.task import Model, Task
from evalreport.kinds.regression.amounts import Digest
from evalreport.kinds.regression.backtests.forecasts import Forecasts
from evalreport.kinds.regression.terms import AmountMetric
from evalreport.metrics.base import Metric


def best_constants(task: Task, metrics: Sequence[Metric], truth: Digest) -> Batch:
    """A model for each constant that is best on some metric. Their quantiles are those of the truth."""
    constants = [float(np.average(truth.values, weights=truth.weights)), float(truth.quantiles(0.5))]
    with np.errstate(all="ignore"):
        for metric in (metric for metric in metrics if metric.better):
            own = isinstance(metric, AmountMetric) and metric.promising_constants
            constants += own(truth) if own else truth.quantiles(np.linspace(0, 1, 21)).tolist()
    rows, levels = len(truth.values), next((model.levels for model in task.models if model.levels), ())
    quantiles = tuple(np.full(rows, value) for value in truth.quantiles(levels))
    predictions = {repr(float(one)): Prediction(values=np.full(rows, one), quantiles=quantiles) for one in constants}
    models = tuple(Model(name=name, levels=levels) for name in predictions)
    weight = "rows" if (truth.weights != 1).any() else None
    alone = task.model_copy(update={"models": models, "folds": 1, "repeats": 1, "weight": weight})
    return Batch(alone, range(rows), predictions, weight=truth.weights if weight else None, target=truth.values)


def seasonal_naive(task: Task, rows: Forecasts) -> Batch | None:
    """None if some series has no history, since a value on the other rows could not be compared with the models'."""
    if np.isnan(forecast := rows.column("naive forecast")).any():
        return None
    alone = task.model_copy(update={"models": (Model(name="naive"),), "folds": 1, "repeats": 1})
    weight, predictions = rows.weight if task.weight else None, {"naive": Prediction(values=forecast)}
    return Batch(alone, range(len(forecast)), predictions, weight=weight, columns=rows.columns, target=rows.truth)
