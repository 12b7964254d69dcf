"""True classes against clusters, and the base class for formulas over that table."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from evalreport import Metric, Model, NoIntervalError, Resampler, Statistic, Task
from evalreport.common.arrays import Floats, Ints, Shared
from evalreport.core.batch import BUCKETS, Batch
from evalreport.metrics.estimate import Context, Estimate, MetricSetup, estimate_whole
from evalreport.statistics.counting import SparseCounts, count, sum_by

_MOST_RESAMPLED_CELLS = 10_000


@dataclass(frozen=True)
class ContingencyTable(Shared):
    """The cells that have rows. The classes and the clusters that occur are numbered from 0, and noise is a cluster."""

    truth: Ints
    cluster: Ints
    count: Floats
    """It may have a replicate axis in front."""
    self_pairs: float
    """The weight of each observation's pair with itself, summed."""
    whole: bool
    """Whether the counts are whole numbers of observations."""

    @cached_property
    def class_sizes(self) -> Floats:
        return sum_by(self.count, self.truth, int(self.truth.max()) + 1)

    @cached_property
    def cluster_sizes(self) -> Floats:
        return sum_by(self.count, self.cluster, int(self.cluster.max()) + 1)

    @cached_property
    def n(self) -> Floats:
        return np.asarray(self.count.sum(-1))

    @property
    def identical(self) -> bool:
        """Whether the clusters are exactly the classes."""
        return bool(len(self.truth) == self.class_sizes.shape[-1] == self.cluster_sizes.shape[-1])


class Contingency(Statistic[SparseCounts]):
    """Counts the rows by their class, their cluster plus one, and their bucket."""

    def tally(self, batch: Batch, model: Model, survey: None) -> SparseCounts:
        labels = batch.predictions[model.name].labels
        assert batch.truth is not None and labels is not None
        shape = (len(batch.task.classes), len(model.clusters) + 1, batch.buckets)
        return SparseCounts.of([batch.truth, labels.astype(np.int32) + 1, batch.bucket], shape, batch.weight)

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 16 * min(rows, BUCKETS * len(task.classes) * (len(model.clusters) + 1))


def _renumbered(counts: SparseCounts) -> list[Ints]:
    """Each cell's class and cluster, among those that occur."""
    return [np.unique(codes, return_inverse=True)[1] for codes in counts.codes[:2]]


def _resampled(counts: SparseCounts, table: ContingencyTable, resampler: Resampler) -> ContingencyTable:
    """Replicates with one pseudo-row shared among all the cells."""
    shape = (len(table.class_sizes), len(table.cluster_sizes))
    if shape[0] * shape[1] > _MOST_RESAMPLED_CELLS:
        raise NoIntervalError("there are too many classes and clusters to resample")
    if min(shape) < 2:
        raise NoIntervalError("there is only one class or one cluster")
    by_bucket = count([counts.codes[2], *_renumbered(counts)], (BUCKETS, *shape), counts.weight)
    cells = resampler.sums(by_bucket.reshape(BUCKETS, -1))
    cells += resampler.pseudo_counts(resampler.generator(table.count), cells.shape[1:], 2 / cells.shape[1])
    cells *= table.n / cells.sum(1, keepdims=True)
    truth, cluster = np.indices(shape).reshape(2, -1)
    return replace(table, truth=truth, cluster=cluster, count=cells)


class ContingencyMetric(Metric):
    """A formula over the table of true classes against clusters."""

    kind = "clustering"
    needs = ("target",)

    @abstractmethod
    def compute(self, table: ContingencyTable) -> ArrayLike:
        """The result has the shape of `table.n`."""

    def statistic(self, setup: MetricSetup) -> Contingency:
        return Contingency()

    def estimate(self, counts: SparseCounts, context: Context) -> Estimate:
        population, cells = context.population, counts.without_last_axis()
        self_pairs = population.weight if population.whole_weights else population.squared_weight
        truth, cluster = _renumbered(cells)
        table = ContingencyTable(truth, cluster, cells.weight, self_pairs, population.whole_weights)
        resample = partial(_resampled, counts, table)
        estimate = estimate_whole(self.compute, table, resample, context.resampler).recentred(2)
        # Only an upward shift is the formula's own bias. A downward one comes from the pseudo-row.
        if estimate.replicates is not None and estimate.bias > 2 * np.nanstd(estimate.replicates):
            note = "no interval: with so few rows in each cell, resampling is biased by more than its spread"
            return Estimate.overall(estimate.value[0], note=note)
        return estimate
