"""How large the amounts are, against which errors in the target's units are judged."""

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.core.batch import Batch
from evalreport.core.task import Model
from evalreport.metrics.of_rows import MeanMetric

POWERS = dict.fromkeys(["mae", "rmse", "median_absolute_error", "max_error", "huber", "pinball", "wis"], 1) | {"mse": 2}
"""By metric, the power of the amounts' size with which it grows when the relative errors stay the same."""


class MeanSize(MeanMetric):
    better = None

    @property
    def identity(self) -> str:
        return "mean size of the truth"

    def values(self, batch: Batch, model: Model) -> Floats:
        return np.asarray(abs(batch.target))


MeanSize.name = "mean_size"  # only now, to stay out of the registry
