"""How many rows each period has."""

from dataclasses import dataclass

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.core.batch import Batch
from evalreport.core.task import Model
from evalreport.statistics.base import Statistic
from evalreport.statistics.counting import count


@dataclass(frozen=True)
class Volume(Statistic[Floats]):
    """For each slice of `Task.periods`, the rows without a label and the rows with one."""

    uses_truth = False

    def tally(self, batch: Batch, model: Model, survey: None) -> Floats:
        timeline, periods = batch.task.timeline, batch.task.periods
        assert timeline and periods
        labelled = np.full(len(batch), batch.task.target is not None) if batch.labelled is None else batch.labelled
        return count([batch.slices[timeline.slicing], labelled.view(np.uint8)], (len(periods.labels), 2), None)
