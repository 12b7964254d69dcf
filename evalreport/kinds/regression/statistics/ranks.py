"""The spreads of the ranks of truth and prediction. A stream ranks narrow cells of values in place of rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.core.batch import Batch, Prediction
from evalreport.core.task import Model, Task
from evalreport.kinds.regression.statistics.digest import POINTS, AmountDigests, Digests
from evalreport.kinds.regression.statistics.rows import predicted_by, truth_of
from evalreport.kinds.regression.statistics.spreads import CentredSums, centred_sums
from evalreport.statistics.base import Statistic, Summable
from evalreport.statistics.sorting import ascending_order


def _pair(batch: Batch, model: Model) -> tuple[Floats, Floats]:
    return truth_of(batch), predicted_by(batch, model)


def _mid_ranks(weights: Floats) -> Floats:
    """For cells in order, the share of the weight below each one's middle."""
    return np.asarray((np.cumsum(weights) - weights / 2) / weights.sum())


def _ranks(values: Floats, weight: Floats | None) -> Floats:
    order = ascending_order(values)
    ordered = values[order]
    tie = np.append(0, np.cumsum(ordered[1:] != ordered[:-1]))
    ranks = np.empty(len(values))
    ranks[order] = _mid_ranks(np.bincount(tie, None if weight is None else weight[order]).astype(float))[tie]
    return ranks


@dataclass(frozen=True)
class KeptPairs(Summable):
    parts: tuple[Batch, ...]
    error_bound = 0.0

    @cached_property
    def ranked(self) -> CentredSums:
        batch = Batch.concatenate(self.parts)
        [model] = batch.task.models
        return centred_sums(batch, *(_ranks(values, batch.weight) for values in _pair(batch, model)))


@dataclass(frozen=True)
class Ranks(Statistic[KeptPairs]):
    def tally(self, batch: Batch, model: Model, survey: None) -> KeptPairs:
        kept = Batch(
            batch.task.model_copy(update={"models": (model,)}),
            batch.position,
            {model.name: Prediction(values=predicted_by(batch, model))},
            weight=batch.weight,
            id_hash=batch.id_hash,
            group_hash=batch.group_hash,
            buckets=batch.buckets,
            target=batch.target,
        )
        return KeptPairs((kept,))

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 100 * rows

    def bounded(self) -> "Statistic[KeptPairs]":
        return CellRanks()  # type: ignore[return-value]  # its tally has `ranked` and `error_bound` too


def _cells(values: Floats, cuts: Floats) -> Ints:
    """A value that equals a cut has an odd cell, which holds nothing else. Even cells lie between the cuts."""
    below = cuts.searchsorted(values)
    return np.asarray(2 * below + (cuts.take(below, mode="clip") == values))


@dataclass(frozen=True)
class _Cells:
    cuts: tuple[Floats, ...]
    weights: tuple[Floats, ...]

    def __add__(self, other: "_Cells") -> "_Cells":
        return _Cells(self.cuts, tuple(map(np.add, self.weights, other.weights)))

    @property
    def error_bound(self) -> float:
        """The most by which the correlation of the cells' ranks can differ from that of the rows' ranks.

        A cell's rank is the mean of its rows' ranks, so it is their projection. The variance that can be lost
        within cells bounds the angle between the two, and the two angles bound the change in the correlation.
        """
        angles = 0.0
        for weights in self.weights:
            shares = weights / weights.sum()
            lost, kept = np.sum(shares[::2] ** 3), 1 - np.sum(shares**3)
            angles += float(np.arctan2(np.sqrt(lost), np.sqrt(max(kept, 0))))
        return angles


@dataclass(frozen=True)
class _WeighCells(Statistic[_Cells]):
    def surveys(self) -> AmountDigests:
        return AmountDigests()

    def tally(self, batch: Batch, model: Model, survey: Digests) -> _Cells:
        cuts = tuple(
            digest.values if len(digest.values) else np.zeros(1) for digest in (survey.truth, survey.predicted)
        )
        weights = (
            np.bincount(_cells(values, own), batch.weight, 2 * len(own) + 1).astype(float)
            for values, own in zip(_pair(batch, model), cuts, strict=True)
        )
        return _Cells(cuts, tuple(weights))


@dataclass(frozen=True)
class RankedCells(Summable):
    ranked: CentredSums
    error_bound: float

    not_summed = ("error_bound",)


@dataclass(frozen=True)
class CellRanks(Statistic[RankedCells]):
    def surveys(self) -> _WeighCells:
        return _WeighCells()

    def tally(self, batch: Batch, model: Model, survey: _Cells) -> RankedCells:
        columns = zip(_pair(batch, model), survey.cuts, survey.weights, strict=True)
        ranks = (_mid_ranks(weights)[_cells(values, cuts)] for values, cuts, weights in columns)
        return RankedCells(centred_sums(batch, *ranks), survey.error_bound)

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 100 * min(rows, POINTS)
