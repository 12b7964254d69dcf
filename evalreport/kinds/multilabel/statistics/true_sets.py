"""The different sets of true labels, from which the baseline is worked out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from evalreport.common.arrays import Floats, Hashes
from evalreport.common.hashing import hash_integers
from evalreport.core.batch import Batch, concatenate, take
from evalreport.core.task import Model
from evalreport.kinds.multilabel.statistics.truth import marks_of
from evalreport.statistics.base import Statistic

_MOST_CELLS = 2_000_000


@dataclass(frozen=True)
class WeightedSets:
    keys: Hashes
    marks: Any
    """Sets by labels, in the type of `Batch.target`."""
    weight: Floats
    is_complete: bool = True
    """False, and empty, once the sets are too many to keep."""

    def __add__(self, other: "WeightedSets") -> "WeightedSets":
        if not (self.is_complete and other.is_complete):
            return other if self.is_complete else self
        keys, weight = np.append(self.keys, other.keys), np.append(self.weight, other.weight)
        return WeightedSets(keys, concatenate([self.marks, other.marks]), weight).distinct()

    def distinct(self) -> "WeightedSets":
        rows = pl.DataFrame({"key": self.keys, "weight": self.weight}).with_row_index()
        sets = rows.group_by("key").agg(pl.first("index"), pl.sum("weight")).sort("key")
        if len(sets) * marks_of(self.marks)[0].shape[1] > _MOST_CELLS:
            return WeightedSets(np.zeros(0, np.uint64), np.zeros((0, 0), bool), np.zeros(0), is_complete=False)
        return WeightedSets(
            sets["key"].to_numpy(), take(self.marks, sets["index"].to_numpy()), sets["weight"].to_numpy()
        )


@dataclass(frozen=True)
class TrueSets(Statistic[WeightedSets]):
    def tally(self, batch: Batch, model: Model, survey: None) -> WeightedSets:
        (marks, known), keys = marks_of(batch.target), np.zeros(len(batch), np.uint64)
        marks = marks if known is None else np.hstack([marks, ~known])
        for has, number in zip(marks.T, hash_integers(range(1, marks.shape[1] + 1)), strict=True):
            keys[np.flatnonzero(has)] += number
        return WeightedSets(
            keys, batch.target, np.ones(len(batch)) if batch.weight is None else batch.weight
        ).distinct()
