"""Each cluster's size, centre and spread, and the base class for formulas over them. Noise rows are left out."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from evalreport import Batch, Model, Task, UndefinedError
from evalreport.common.arrays import Floats, Ints, Shared
from evalreport.common.threads import in_threads
from evalreport.metrics.base import Metric, Requirement
from evalreport.metrics.estimate import NEEDS_REFITTING, Context, Estimate, MetricSetup, numbers
from evalreport.statistics.base import Statistic, Summable
from evalreport.statistics.counting import BLOCK, count
from evalreport.statistics.rows import features_of


def _sum_by_cluster(
    batch: Batch, model: Model, origin: Floats, summed: Callable[[Iterable[Floats], Ints], Iterable[Floats]]
) -> Floats:
    """Clusters by the weighted sums of what `summed` makes of some rows' features, less `origin`, and labels plus 1."""
    labels, features = np.asarray(batch.predictions[model.name].labels), features_of(batch, model)
    size = len(model.clusters) + 1
    step = max(BLOCK, size)

    def sum_block(start: int) -> Floats:
        rows, shifts = slice(start, start + step), zip(features, origin.tolist(), strict=True)
        codes = np.add(labels[rows], 1, dtype=np.intp)
        columns = summed((column[rows] - shift if shift else column[rows] for column, shift in shifts), codes)
        weighted = columns if batch.weight is None else (column * batch.weight[rows] for column in columns)
        return np.reshape([np.bincount(codes, column, size) for column in weighted], (-1, size)).T[1:].astype(float)

    return np.asarray(sum(in_threads(sum_block, range(0, len(batch), step), (len(batch) - step) * len(features))))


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

    @property
    def mean(self) -> Floats:
        return np.asarray(self.origin + self.sums.sum(0) / self.sizes.sum())

    @property
    def offsets(self) -> Floats:
        """The centroids, from the origin."""
        return self.sums / np.where(self.sizes > 0, self.sizes, 1)[:, None]


class Centroids(Statistic[Centres]):
    def tally(self, batch: Batch, model: Model, survey: None) -> Centres:
        codes, weight = np.asarray(batch.predictions[model.name].labels, np.int32) + 1, batch.weight
        shape = (len(model.clusters) + 1,)
        sizes = count([codes], shape, weight)[1:]
        rows = sizes if weight is None else count([codes[weight > 0]], shape, None)[1:]
        # Zero will do, and saves a subtraction, for features that are not far from it.
        firsts = (column[:1000] for column in features_of(batch, model))
        origin = np.array([one[0] if abs(one[0]) > 10 * abs(one - one[0]).mean() else 0.0 for one in firsts])
        whole = weight is None or not (weight[codes > 0] % 1).any()
        return Centres(rows, sizes, origin, _sum_by_cluster(batch, model, origin, lambda columns, _: columns), whole)


@dataclass(frozen=True)
class Clusters(Shared, Summable):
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

    not_summed = ("sizes", "centroids", "n")


class Moments(Statistic[Clusters]):
    def surveys(self) -> Centroids:
        return Centroids()

    def tally(self, batch: Batch, model: Model, survey: Centres) -> Clusters:
        by_feature = np.pad(survey.offsets, ((1, 0), (0, 0))).T.copy()  # the first is that of noise

        def squares_and_distance(columns: Iterable[Floats], codes: Ints) -> Iterable[Floats]:
            squares, gap = np.zeros((2, len(codes)))
            for column, centroids in zip(columns, by_feature, strict=True):
                centroids.take(codes, out=gap, mode="wrap")
                gap -= column
                squares += np.square(gap, out=gap)
            return squares, np.sqrt(squares)

        used = survey.sizes > 0
        sizes, offsets = survey.sizes[used], survey.offsets[used]
        squares, distances = _sum_by_cluster(batch, model, survey.origin, squares_and_distance)[used].T
        return Clusters(sizes, offsets - sizes @ offsets / (sizes.sum() or 1), squares, distances, survey.observations)

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 24 * len(model.clusters) * len(task.features)


class ClusterMetric(Metric):
    """A formula over each cluster's size, centroid and spread."""

    kind = "clustering"
    needs: ClassVar[tuple[Requirement, ...]] = ("features",)

    @abstractmethod
    def compute(self, clusters: Clusters) -> ArrayLike:
        """One number."""

    def statistic(self, setup: MetricSetup) -> Moments:
        return Moments()

    def estimate(self, clusters: Clusters, context: Context) -> Estimate:
        if "features" in self.needs and not len(clusters.sizes):
            raise UndefinedError("every row is noise")
        value = float(numbers(self.compute(clusters), ()))
        return Estimate.overall(value, note=NEEDS_REFITTING if context.resampler and np.isfinite(value) else None)
