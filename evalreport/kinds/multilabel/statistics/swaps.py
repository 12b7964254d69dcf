"""Which label a model gives in place of one that it misses."""

from dataclasses import dataclass

import numpy as np

from evalreport.core.batch import Batch
from evalreport.core.task import Model, Task
from evalreport.kinds.multilabel.statistics.counts import sets_of
from evalreport.statistics.base import Statistic
from evalreport.statistics.counting import SparseCounts


@dataclass(frozen=True)
class Swaps(Statistic[SparseCounts]):
    """Missed labels by wrongly given labels: the weight of the rows that have both."""

    def tally(self, batch: Batch, model: Model, survey: None) -> SparseCounts:
        from scipy import sparse

        truth, predicted = sets_of(batch, model)
        weight = np.ones(len(batch)) if batch.weight is None else batch.weight
        missed, given = (
            sparse.csr_array((weight[rows] ** power, (labels, rows)), shape=truth.T.shape)
            for marks, power in ((truth > predicted, 1), (truth < predicted, 0))
            for labels, rows in [np.divmod(np.flatnonzero(marks.T), len(batch))]
        )
        pairs = (missed @ given.T).tocoo()
        return SparseCounts.of([pairs.row, pairs.col], pairs.shape, pairs.data)

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 16 * min(len(task.classes) ** 2, 16 * rows)
