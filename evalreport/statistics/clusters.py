"""Each cluster's size, centre and spread. Noise rows are left out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalreport.arrays import Floats, Ints, Shared
from evalreport.batch import NOISE, Batch
from evalreport.statistics.base import Statistic
from evalreport.statistics.counting import count
from evalreport.statistics.rows import features_of
from evalreport.task import Model, Task
from evalreport.threads import CORES, in_threads

_BLOCK_NUMBERS = 1 << 16
_FEW_CLUSTERS = 48  # up to here, a matrix product sums by cluster faster than bincount


@dataclass(frozen=True)
class Members:
    """The rows that are in a cluster and have weight."""

    index: Ints | slice
    labels: Ints
    weight: Floats | None
    features: Floats

    @classmethod
    def of(cls, batch: Batch, model: Model) -> "Members":
        labels, features = batch.predictions[model.name].labels, features_of(batch, model)
        assert labels is not None
        counted = labels != NOISE if batch.weight is None else (labels != NOISE) & (batch.weight > 0)
        index = slice(None) if counted.all() else np.flatnonzero(counted)
        features = np.empty((len(batch), 0)) if features is None else features
        return cls(index, labels[index], None if batch.weight is None else batch.weight[index], features[index])

    def sum_by_cluster(self, clusters: int, origin: Floats, numbers: Callable[[Floats, Ints], Floats]) -> Floats:
        """Weighted sums of `numbers`, which is given blocks of features by rows, measured from `origin`."""
        rows, width = self.features.shape
        step = max(256, _BLOCK_NUMBERS // max(1, width), clusters)

        def sum_block(start: int) -> Floats:
            labels = self.labels[start : start + step]
            block = self.features[start : start + step].T
            values = numbers(block - origin[:, None] if origin.any() else block, labels)
            if self.weight is not None:
                values = values * self.weight[start : start + step]
            if clusters <= _FEW_CLUSTERS:
                return np.asarray((labels == np.arange(clusters)[:, None]).astype(float) @ values.T)
            return np.array([np.bincount(labels, row, clusters) for row in values], float).reshape(-1, clusters).T

        starts = range(0, max(1, rows), step)
        shares = [starts[core::CORES] for core in range(CORES)]
        return np.asarray(sum(in_threads(lambda share: sum(map(sum_block, share)), shares, rows * width)))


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
        origin = _origin(members.features[:1000])
        sums = members.sum_by_cluster(clusters, origin, lambda block, _: block)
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
class Spread:
    """By `Model.clusters`, those without rows here included."""

    centres: Centres
    sums: Floats
    """Clusters by each feature's squares, then the distances."""

    def __add__(self, other: "Spread") -> "Spread":
        return Spread(self.centres, self.sums + other.sums)

    @property
    def sizes(self) -> Floats:
        return self.centres.sizes

    @property
    def centroids(self) -> Floats:
        return self.centres.origin + self.centres.offsets

    @property
    def squares(self) -> Floats:
        return self.sums[:, :-1]

    @cached_property
    def observed(self) -> Clusters:
        centres, used = self.centres, self.sizes > 0
        sizes, offsets = self.sizes[used], centres.offsets[used]
        mean = sizes @ offsets / (sizes.sum() or 1)
        return Clusters(sizes, offsets - mean, self.squares[used].sum(1), self.sums[used, -1], centres.observations)


@dataclass(frozen=True)
class Moments(Statistic[Spread]):
    def surveys(self) -> Centroids:
        return Centroids()

    def tally(self, batch: Batch, model: Model, survey: Centres) -> Spread:
        offsets = np.ascontiguousarray(survey.offsets.T)

        def squares_and_distance(block: Floats, labels: Ints) -> Floats:
            numbers = np.empty((len(block) + 1, len(labels)))
            squares = offsets.take(labels, axis=1, out=numbers[:-1], mode="clip")
            np.square(np.subtract(block, squares, out=squares), out=squares)
            np.sqrt(squares.sum(0), out=numbers[-1])
            return numbers

        members = Members.of(batch, model)
        return Spread(survey, members.sum_by_cluster(len(model.clusters), survey.origin, squares_and_distance))

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 24 * len(model.clusters) * len(task.features)
