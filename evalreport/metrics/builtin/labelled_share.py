import numpy as np
from numpy.typing import ArrayLike

from evalreport import Batch, MeanMetric, Model, Task


class LabelledShare(MeanMetric):
    """The share of rows whose label has arrived."""

    name = "labelled_share"
    kind = None
    better = None
    bounds = (0, 1)
    formula = "labelled rows / all rows"
    uses_truth = False

    def unavailable(self, task: Task, model: Model) -> str | None:
        if task.dropped and not task.awaits_labels:
            return "`missing: drop` took rows out, so set `missing: pending` to count those without a label"
        return None

    def values(self, batch: Batch, model: Model) -> ArrayLike:
        return np.full(len(batch), batch.task.target is not None) if batch.labelled is None else batch.labelled
