"""Gives rows the labels that they will probably get, so that any metric can be computed on them."""

from dataclasses import dataclass, replace

import numpy as np

from evalreport import Batch, Model, Study
from evalreport.analyses.estimate.calibrating import Calibrator

_REPLICATES = 400  # only their spread is used, which takes fewer than their percentiles would


@dataclass(frozen=True)
class ExpectedLabels:
    """Turns a batch into one with the labels that the calibrator expects. It is sent to workers."""

    model: Model
    calibrator: Calibrator
    drawn: bool
    """Whether each row draws one label. Otherwise it counts as every class, with its chances as weights."""
    keeps_columns: bool
    labelled_only: bool = False

    def study(self, study: Study) -> Study:
        task = study.task
        changes = {"models": (self.model,), "target": task.target or "estimate", "pending": 0}
        task = task.model_copy(update=changes | ({} if self.drawn else {"weight": "chance"}))
        return study.transformed(task, self, _REPLICATES * self.drawn)  # only drawn labels vary by chance

    def __call__(self, batch: Batch) -> Batch:
        batch = replace(
            batch,
            predictions={self.model.name: batch.predictions[self.model.name]},
            feature_columns=(),
            columns=batch.columns if self.keeps_columns else None,
            labelled=batch.labelled if self.labelled_only else None,
        )
        chances = self.calibrator.chances(batch, self.model)
        classes, rows = chances.shape
        if self.drawn:
            # A group's rows share one draw, since their real labels may well be correlated.
            unit = batch.row_hash if batch.group_hash is None else batch.group_hash
            draw = ((unit >> np.uint64(12)) + 0.5) / 2.0**52
            return replace(batch, truth=(chances.cumsum(0)[:-1] < draw).sum(0))
        weight = chances if batch.weight is None else chances * batch.weight
        copies = batch.take(np.tile(np.arange(rows), classes))
        return replace(copies, truth=np.repeat(np.arange(classes), rows), weight=weight.ravel())
