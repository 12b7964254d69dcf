"""Where one classifier is right and another wrong."""

from dataclasses import dataclass

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.core.batch import Batch
from evalreport.core.task import Model
from evalreport.kinds.classification.statistics.examples import counted
from evalreport.statistics.base import Statistic
from evalreport.statistics.sample import Selection, shuffled


@dataclass(frozen=True)
class Disagreement(Statistic[Ints]):
    """Unweighted rows by true class: right in both, fixed by the model, broken by it, and wrong in both."""

    reference: str

    def tally(self, batch: Batch, model: Model, survey: None) -> Ints:
        assert batch.truth is not None
        codes = batch.truth.astype(np.intp) * 4
        codes += batch.predictions[self.reference].labels != batch.truth
        codes += (batch.predictions[model.name].labels != batch.truth) * np.uint8(2)
        return np.bincount(codes, minlength=4 * len(batch.task.classes)).reshape(-1, 4)


@dataclass(frozen=True)
class DisputedRows(Selection):
    """A seeded sample of the rows that the two models label differently: broken, fixed, and wrong in both."""

    reference: str
    seed: int = 0

    def models(self, batch: Batch, model: Model) -> list[str]:
        return [model.name, self.reference]

    def priority(self, batch: Batch, model: Model) -> Floats:
        differ = batch.predictions[model.name].labels != batch.predictions[self.reference].labels
        return counted(batch, np.where(differ, shuffled(batch, self.seed), np.inf))

    def strata(self, batch: Batch, model: Model) -> Ints:
        before, after = (batch.predictions[name].labels != batch.truth for name in (self.reference, model.name))
        return np.asarray(before * (np.uint8(1) + after))
