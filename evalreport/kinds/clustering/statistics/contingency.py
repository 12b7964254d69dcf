"""True classes against clusters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalreport.common.arrays import Floats, Ints, Shared
from evalreport.core.batch import BUCKETS, Batch
from evalreport.core.task import Model, Task
from evalreport.statistics.base import Statistic, Summable
from evalreport.statistics.bayesian_bootstrap import NoIntervalError, Resampler
from evalreport.statistics.census import Population
from evalreport.statistics.counting import SparseCounts, count, sum_by

_MOST_RESAMPLED_CELLS = 10_000


@dataclass(frozen=True)
class Cells(Shared):
    """The cells that have rows. Noise is one more cluster, with the index `NOISE`."""

    truth: Ints
    cluster: Ints
    count: Floats


@dataclass(frozen=True)
class ContingencyTable(Cells):
    """Cells with the classes and clusters that occur numbered from 0. `count` may have a replicate axis in front."""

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


@dataclass(frozen=True)
class ContingencyTally(Summable):
    counts: SparseCounts
    """Truth by cluster plus one by bucket."""

    @cached_property
    def observed(self) -> Cells:
        table = self.counts.without_last_axis()
        return Cells(table.codes[0], table.codes[1] - 1, table.weight)

    def table(self, population: Population) -> ContingencyTable:
        cells = self.observed
        truth, cluster = (np.unique(codes, return_inverse=True)[1] for codes in (cells.truth, cells.cluster))
        self_pairs = population.weight if population.whole_weights else population.squared_weight
        return ContingencyTable(truth, cluster, cells.count, self_pairs, population.whole_weights)

    def resampled(self, population: Population, resampler: Resampler) -> ContingencyTable:
        """Replicates with one pseudo-row shared among all the cells."""
        table = self.table(population)
        shape = (len(table.class_sizes), len(table.cluster_sizes))
        if shape[0] * shape[1] > _MOST_RESAMPLED_CELLS:
            raise NoIntervalError("there are too many classes and clusters to resample")
        if min(shape) < 2:
            raise NoIntervalError("there is only one class or one cluster")
        truth, cluster = (np.unique(codes, return_inverse=True)[1] for codes in self.counts.codes[:2])
        by_bucket = count([self.counts.codes[2], truth, cluster], (BUCKETS, *shape), self.counts.weight)
        cells = resampler.sums(by_bucket.reshape(BUCKETS, -1))
        cells += resampler.pseudo_counts(resampler.generator(table.count), cells.shape[1:], 2 / cells.shape[1])
        cells *= table.n / cells.sum(1, keepdims=True)
        every_truth, every_cluster = np.indices(shape).reshape(2, -1)
        return ContingencyTable(every_truth, every_cluster, cells, table.self_pairs, table.whole)


@dataclass(frozen=True)
class Contingency(Statistic[ContingencyTally]):
    def tally(self, batch: Batch, model: Model, survey: None) -> ContingencyTally:
        labels = batch.predictions[model.name].labels
        assert batch.truth is not None and labels is not None
        shape = (len(batch.task.classes), len(model.clusters) + 1, batch.buckets)
        codes = [batch.truth, labels.astype(np.int32) + 1, batch.bucket]
        return ContingencyTally(SparseCounts.of(codes, shape, batch.weight))

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 16 * min(rows, BUCKETS * len(task.classes) * (len(model.clusters) + 1))
