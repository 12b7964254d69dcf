"""Each cluster's size, centre and spread. Noise rows are left out."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalreport.common.arrays import Floats, Ints, Shared
from evalreport.common.threads import in_threads
from evalreport.core.batch import NOISE, Batch
from evalreport.core.task import Model, Task
from evalreport.statistics.base import Statistic, Summable
from evalreport.statistics.counting import count
from evalreport.statistics.rows import features_of

_BLOCK = 1 << 16  # rows: few enough to stay in cache, and enough for threads to seldom wait on the interpreter

Numbers = Callable[[Iterable[Floats], Ints], Iterable[Floats]]
"""From some rows' feature columns and labels to the columns to be summed."""


@dataclass(frozen=True)
class Members:
    """The rows that are in a cluster and have weight."""

    index: Ints | slice
    labels: Ints
    weight: Floats | None
    columns: tuple[Floats, ...]
    """The features of all the batch's rows."""

    @classmethod
    def of(cls, batch: Batch, model: Model) -> "Members":
        labels = batch.predictions[model.name].labels
        assert labels is not None
        counted = labels != NOISE if batch.weight is None else (labels != NOISE) & (batch.weight > 0)
        index = slice(None) if counted.all() else np.flatnonzero(counted)
        weight = None if batch.weight is None else batch.weight[index]
        return cls(index, labels[index], weight, features_of(batch, model))

    def features(self, members: Ints | slice) -> Floats:
        """A copy, members by features."""
        rows, shape = self._rows(members), (len(self.columns), len(self.labels[members]))
        return np.array([column[rows] for column in self.columns]).reshape(shape).T

    def sum_by_cluster(self, clusters: int, origin: Floats, numbers: Numbers) -> Floats:
        """Clusters by `numbers`: their weighted sums, with the features measured from `origin`."""
        step = max(_BLOCK, clusters)

        def sum_block(start: int) -> Floats:
            members = slice(start, start + step)
            labels, rows = self.labels[members].astype(np.intp), self._rows(members)
            shifts = zip(self.columns, origin.tolist(), strict=True)
            found = numbers((column[rows] - shift if shift else column[rows] for column, shift in shifts), labels)
            sums = []
            for values in found if self.weight is None else (values * self.weight[members] for values in found):
                sums.append(np.zeros(clusters))
                np.add.at(sums[-1], labels, values)
            return np.array(sums, float).reshape(len(sums), clusters).T

        starts = range(0, max(1, len(self.labels)), step)
        return np.asarray(sum(in_threads(sum_block, starts, (len(self.labels) - step) * len(self.columns))))

    def _rows(self, members: Ints | slice) -> Ints | slice:
        return members if isinstance(self.index, slice) else self.index[members]


@dataclass(frozen=True)
class Centres:
    rows: Floats
    sizes: Floats
    """Weighted rows."""
    origin: Floats
    """A point near the data. Measuring from it keeps the digits of features that are far from zero."""
    sums: Floats
    whole_weights: bool

    def __add__(self, other: "Centres") -> "Centres":
        origin = self.origin if self.sizes.any() else other.origin
        sums = self.sums + other.sums + other.sizes[:, None] * (other.origin - origin)
        whole = self.whole_weights and other.whole_weights
        return Centres(self.rows + other.rows, self.sizes + other.sizes, origin, sums, whole)

    @property
    def observations(self) -> float:
        """Only whole weights can stand for repeated rows."""
        return float((self.sizes if self.whole_weights else self.rows).sum())

    @cached_property
    def offsets(self) -> Floats:
        """The centroids, from the origin."""
        return self.sums / np.where(self.sizes > 0, self.sizes, 1)[:, None]


def _origin(some_rows: Floats) -> Floats:
    """Zero will do, and saves a subtraction, for features that are not far from it."""
    if not len(some_rows):
        return np.zeros(some_rows.shape[1])
    return np.where(np.abs(some_rows[0]) > 10 * np.abs(some_rows - some_rows[0]).mean(0), some_rows[0], 0)


@dataclass(frozen=True)
class Centroids(Statistic[Centres]):
    def tally(self, batch: Batch, model: Model, survey: None) -> Centres:
        members, clusters = Members.of(batch, model), len(model.clusters)
        rows = count([members.labels], (clusters,), None)
        sizes = rows if members.weight is None else count([members.labels], (clusters,), members.weight)
        origin = _origin(members.features(slice(1000)))
        sums = members.sum_by_cluster(clusters, origin, lambda columns, _: columns)
        whole = members.weight is None or bool((members.weight == np.floor(members.weight)).all())
        return Centres(rows, sizes, origin, sums, whole)


@dataclass(frozen=True)
class Clusters(Shared):
    """The clusters that have rows, along the first axis. Sizes and sums are weighted."""

    sizes: Floats
    centroids: Floats
    """Clusters by features, measured from the mean of all the rows."""
    squares: Floats
    """Each cluster's sum of squared distances to its centroid."""
    distances: Floats
    """Each cluster's sum of distances to its centroid."""
    n: float
    """The number of observations."""


@dataclass(frozen=True)
class ClusterSums(Summable):
    """By `Model.clusters`, those without rows here included."""

    centres: Centres
    sums: Floats
    """Clusters by (squared distances, distances) to the centroid."""

    not_summed = ("centres",)

    @property
    def sizes(self) -> Floats:
        return self.centres.sizes

    @property
    def centroids(self) -> Floats:
        return self.centres.origin + self.centres.offsets

    @cached_property
    def observed(self) -> Clusters:
        centres, used = self.centres, self.sizes > 0
        sizes, offsets = self.sizes[used], centres.offsets[used]
        mean = sizes @ offsets / (sizes.sum() or 1)
        return Clusters(sizes, offsets - mean, self.sums[used, 0], self.sums[used, 1], centres.observations)


@dataclass(frozen=True)
class Moments(Statistic[ClusterSums]):
    def surveys(self) -> Centroids:
        return Centroids()

    def tally(self, batch: Batch, model: Model, survey: Centres) -> ClusterSums:
        offsets = np.ascontiguousarray(survey.offsets.T)

        def squares_and_distance(columns: Iterable[Floats], labels: Ints) -> Iterable[Floats]:
            squares, gap = np.zeros((2, len(labels)))
            for column, centroids in zip(columns, offsets, strict=True):
                centroids.take(labels, out=gap, mode="wrap")
                gap -= column
                squares += np.square(gap, out=gap)
            return squares, np.sqrt(squares)

        members = Members.of(batch, model)
        return ClusterSums(survey, members.sum_by_cluster(len(model.clusters), survey.origin, squares_and_distance))

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 24 * len(model.clusters) * len(task.features)
