"""Where one classifier is right and another wrong."""

from dataclasses import dataclass

import numpy as np

from evalreport.arrays import Ints
from evalreport.batch import Batch
from evalreport.statistics.base import Statistic
from evalreport.task import Model


@dataclass(frozen=True)
class Outcomes:
    counts: Ints
    """Rows by true class: right in both, fixed by the model, broken by it, and wrong in both."""

    def __add__(self, other: "Outcomes") -> "Outcomes":
        return Outcomes(self.counts + other.counts)


@dataclass(frozen=True)
class Disagreement(Statistic[Outcomes]):
    """Counts rows, whatever their weight."""

    reference: str

    def tally(self, batch: Batch, model: Model, survey: None) -> Outcomes:
        assert batch.truth is not None
        codes = batch.truth.astype(np.intp) * 4
        codes += batch.predictions[self.reference].labels != batch.truth
        codes += (batch.predictions[model.name].labels != batch.truth) * np.uint8(2)
        return Outcomes(np.bincount(codes, minlength=4 * len(batch.task.classes)).reshape(-1, 4))
