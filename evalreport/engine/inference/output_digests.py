"""Finds out in how many buckets two models' outputs differ, without keeping any rows."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.common.hashing import hash_integers, uniform
from evalreport.core.batch import Batch
from evalreport.core.task import Model
from evalreport.statistics.sets import Sets, SetStatistic


@dataclass(frozen=True)
class OutputDigests(SetStatistic[Floats]):
    """By bucket, a sum that changes when any of a model's outputs does."""

    labels_only: bool

    def tally_sets(self, batch: Batch, model: Model, sets: Sets, surveys: Sequence[None]) -> list[Floats]:
        prediction = batch.predictions[model.name]
        outputs = [getattr(prediction, one.name) for one in fields(prediction)]
        if self.labels_only and prediction.labels is not None:
            outputs = [prediction.labels]
        mixed = np.zeros(len(batch))
        for output in outputs:
            if isinstance(output, np.ndarray) and output.ndim == 1:
                mixed += output
            elif isinstance(output, np.ndarray):  # unlike `@`, einsum does not copy a table of booleans to floats
                mixed += np.einsum("ij,j->i", output, uniform(hash_integers(range(output.shape[1]))))
        return list(
            sets.table([batch.bucket], (batch.buckets,), mixed if batch.weight is None else mixed * batch.weight)
        )
