"""Metrics of the predictions alone, which need no target."""

from numpy.typing import ArrayLike

from evalreport import Batch, ClassCounts, MeanMetric, Model, Task


class SelectionRate(MeanMetric):
    """The share of the rows that are predicted to be positive, rightly or not. It needs no target."""

    name = "selection_rate"
    synonyms = ("predicted_positive_rate",)
    better = None
    bounds = (0, 1)
    formula = "(TP + FP) / n"
    needs = ("labels",)
    uses_truth = False

    def unavailable(self, task: Task, model: Model) -> str | None:
        return "the dataset has no positive class" if task.positive is None else super().unavailable(task, model)

    def from_counts(self, counts: ClassCounts) -> ArrayLike:
        """So that a threshold can be chosen for it."""
        return (counts.tp + counts.fp) / counts.n

    def values(self, batch: Batch, model: Model) -> ArrayLike:
        return batch.predictions[model.name].labels == batch.task.positive
