"""The different sets of true labels, from which the baseline is worked out."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from evalreport.common.arrays import Bools, Floats, Hashes
from evalreport.common.hashing import hash_integers
from evalreport.core.batch import Batch
from evalreport.core.task import Model
from evalreport.statistics.base import Statistic

_MOST_CELLS = 2_000_000


@dataclass(frozen=True)
class WeightedSets:
    keys: Hashes
    marks: Bools
    """Sets by labels."""
    weight: Floats
    is_complete: bool = True
    """False, and empty, once the sets are too many to keep."""

    def __add__(self, other: "WeightedSets") -> "WeightedSets":
        if not (self.is_complete and other.is_complete):
            return other if self.is_complete else self
        keys, weight = np.append(self.keys, other.keys), np.append(self.weight, other.weight)
        return WeightedSets(keys, np.vstack([self.marks, other.marks]), weight).distinct()

    def distinct(self) -> "WeightedSets":
        rows = pl.DataFrame({"key": self.keys, "weight": self.weight}).with_row_index()
        sets = rows.group_by("key").agg(pl.first("index"), pl.sum("weight")).sort("key")
        if len(sets) * self.marks.shape[1] > _MOST_CELLS:
            return WeightedSets(np.zeros(0, np.uint64), np.zeros((0, 0), bool), np.zeros(0), is_complete=False)
        return WeightedSets(sets["key"].to_numpy(), self.marks[sets["index"].to_numpy()], sets["weight"].to_numpy())


@dataclass(frozen=True)
class TrueSets(Statistic[WeightedSets]):
    def tally(self, batch: Batch, model: Model, survey: None) -> WeightedSets:
        marks, keys = np.asarray(batch.target, bool), np.zeros(len(batch), np.uint64)
        for has, number in zip(marks.T, hash_integers(range(1, marks.shape[1] + 1)), strict=True):
            keys[np.flatnonzero(has)] += number
        return WeightedSets(keys, marks, np.ones(len(batch)) if batch.weight is None else batch.weight).distinct()
