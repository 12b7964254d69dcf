"""What a metric of labels would be at each threshold of a ranking."""

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.core.task import Task
from evalreport.metrics.base import Metric
from evalreport.metrics.estimate import numbers
from evalreport.metrics.of_labels import ClassMetric, ConfusionMetric
from evalreport.statistics.confusion import ClassCounts, ConfusionTable


def follows_from_counts(metric: Metric) -> bool:
    return isinstance(metric, ClassMetric | ConfusionMetric) or hasattr(metric, "from_counts")


def at_thresholds(metric: Metric, task: Task, tp: Floats, fp: Floats, positives: Floats, negatives: Floats) -> Floats:
    """The result has the shape of `tp`, to which the totals broadcast. It is NaN where undefined."""
    counts = ClassCounts(tp, fp, (positives - tp).clip(0), (negatives - fp).clip(0))
    with np.errstate(all="ignore"):
        if isinstance(metric, ConfusionMetric):
            return numbers(metric.compute(_table(counts, task)), tp.shape)
        if not isinstance(metric, ClassMetric):
            return numbers(metric.from_counts(counts), tp.shape)  # type: ignore[attr-defined]
        if task.positive is None or metric.averaging(task) == "positive":
            return numbers(metric.compute(counts), tp.shape)
        return _averaged(metric, counts, task)


def _both(first: Floats, second: Floats) -> Floats:
    return np.stack([first, second], axis=-1)


def _averaged(metric: ClassMetric, one: ClassCounts, task: Task) -> Floats:
    counts = ClassCounts(_both(one.tp, one.tn), _both(one.fp, one.fn), _both(one.fn, one.fp), _both(one.tn, one.tp))
    counts = counts.pooled() if metric.averaging(task) == "micro" else counts
    values = numbers(metric.compute(counts), counts.tp.shape)
    weights = counts.tp + counts.fn if metric.averaging(task) == "weighted" else np.ones(values.shape)
    weights = weights * ~np.isnan(values) if metric.undefined_as is None else weights
    return np.asarray((np.nan_to_num(values, nan=metric.undefined_as or 0) * weights).sum(-1) / weights.sum(-1))


def _table(counts: ClassCounts, task: Task) -> ConfusionTable:
    """With the negative class first."""
    classes = task.classes[:: 1 if task.positive else -1] if task.positive is not None else ("without", "with")

    def cells() -> tuple[Ints, Ints, Floats]:
        weights = np.stack([counts.tn, counts.fp, counts.fn, counts.tp], axis=-1)
        return np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]), weights

    correct, missed = _both(counts.tn, counts.tp), _both(counts.fp, counts.fn)
    return ConfusionTable(classes, np.arange(2), correct, missed, missed[..., ::-1], cells)
