"""Each row's silhouette: how much nearer it is to its own cluster than to the next."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from evalreport import Floats, Ints, Metric, Model, Task, UndefinedError
from evalreport.common.threads import in_threads
from evalreport.core.batch import NOISE, Batch, concatenate, take
from evalreport.kinds.clustering.centroids import Centres, Centroids
from evalreport.metrics.estimate import NEEDS_REFITTING, Context, Estimate, MetricSetup, numbers
from evalreport.statistics.base import Statistic, Summable
from evalreport.statistics.rows import features_of, shuffled

EXACT_ROWS = 50_000
SAMPLED_ROWS = 20_000
_LEAST_FROM_A_CLUSTER = 20
_BLOCK = 256  # a block of distances fits the second-level cache
_MOST_PENDING_SUMS = 10_000_000
# A squared distance this small beside the squared norms has lost too many digits to cancellation.
_SUSPECT = 1e-6


@dataclass(frozen=True)
class SilhouetteTally(Summable):
    centres: Centres
    parts: tuple[tuple[Floats, Ints, Floats], ...]
    """Each batch's features, labels and weights."""

    not_summed = ("centres",)

    @property
    def note(self) -> str | None:
        kept, rows = sum(len(labels) for _, labels, _ in self.parts), int(self.centres.rows.sum())
        sampled = f"from a seeded sample of {kept:,} of the {rows:,} rows, drawn from every cluster"
        return None if kept == rows else sampled

    @cached_property
    def rows(self) -> tuple[Floats, Ints, Floats]:
        """The silhouettes, the labels, and weights by which every cluster counts in full, however it was sampled.

        The silhouettes are NaN when there are fewer than two clusters.
        """
        features, labels, weights = concatenate(self.parts)
        features, labels, weights = take((features, labels, weights), np.argsort(labels, kind="stable"))
        used, cluster = np.unique(labels, return_inverse=True)
        if len(used) < 2:
            return np.full(len(labels), np.nan), labels, weights
        own, nearest = _own_and_nearest(_Points(features), cluster, weights)
        sizes = np.bincount(cluster, weights)[cluster]
        others = sizes - (1 if self.centres.whole_weights else weights)
        with np.errstate(all="ignore"):
            own /= others
            values = np.where(others > 0, np.nan_to_num((nearest - own) / np.maximum(own, nearest)), 0.0)
        return values, labels, weights * self.centres.sizes[labels] / sizes


class _Points:
    """Euclidean distances at the speed of a matrix product, without its loss of digits for close points."""

    def __init__(self, points: Floats) -> None:
        self._points = np.ascontiguousarray(points)
        centred = self._points - self._points.mean(0)
        self._norms = np.einsum("ij,ij->i", centred, centred)
        ones = np.ones(len(centred))
        self._left = np.column_stack([-2 * centred, self._norms, ones])
        self._right = np.column_stack([centred, ones, self._norms])

    def distances(self, rows: slice, columns: slice, space: Floats) -> Floats:
        """Rows by columns, written into `space`: fresh memory for each block would cost more than the sums."""
        left, right = self._left[rows], self._right[columns]
        squared = np.matmul(left, right.T, out=space[: len(left) * len(right)].reshape(len(left), len(right)))
        # Two close points have about the same norm, so the smaller block maximum bounds theirs.
        limit = _SUSPECT * min(self._norms[rows].max(), self._norms[columns].max())
        if squared.min() <= limit:
            row, column = np.nonzero(squared <= limit)
            step = max(1, (1 << 20) // self._points.shape[1])
            for start in range(0, len(row), step):
                some = slice(start, start + step)
                gaps = self._points[rows][row[some]] - self._points[columns][column[some]]
                squared[row[some], column[some]] = np.einsum("ij,ij->i", gaps, gaps)
        return np.asarray(np.sqrt(squared, out=squared))


def _own_and_nearest(points: _Points, cluster: Ints, weights: Floats) -> tuple[Floats, Floats]:
    """For rows sorted by cluster: the summed distance to their own, and the least mean distance to another."""
    rows, sizes = len(cluster), np.bincount(cluster, weights)
    blocks = [slice(start, min(start + _BLOCK, rows)) for start in range(0, rows, _BLOCK)]
    spans = [slice(cluster[block][0], cluster[block][-1] + 1) for block in blocks]
    members = [
        (cluster[block, None] == np.arange(span.start, span.stop)) * weights[block, None]
        for block, span in zip(blocks, spans, strict=True)
    ]
    # Visiting each pair of blocks once halves the work, if the sums owed to later rows fit in memory.
    once = rows * len(sizes) <= _MOST_PENDING_SUMS
    pending = np.zeros((rows if once else 0, len(sizes)))

    def visit(index: int) -> tuple[Floats, Floats]:
        block = blocks[index]
        sums = np.zeros((block.stop - block.start, len(sizes)))
        owed = np.zeros((len(pending), members[index].shape[1]))
        space = np.empty(_BLOCK * _BLOCK)
        for other in range(index if once else 0, len(blocks)):
            distances = points.distances(block, blocks[other], space)
            sums[:, spans[other]] += distances @ members[other]
            if once and other > index:
                owed[blocks[other]] = (members[index].T @ distances).T
        return sums, owed

    own, nearest = np.empty(rows), np.empty(rows)
    visits = in_threads(visit, range(len(blocks)), rows * rows // 16)
    for block, span, (sums, owed) in zip(blocks, spans, visits, strict=True):
        if once:
            pending[:, span] += owed
            sums += pending[block]
        at_own = (np.arange(len(sums)), cluster[block])
        own[block] = sums[at_own]
        sums[at_own] = np.inf
        nearest[block] = (sums / sizes).min(1)
    return own, nearest


@dataclass(frozen=True)
class Silhouettes(Statistic[SilhouetteTally]):
    seed: int = 0

    def surveys(self) -> Centroids:
        return Centroids()

    def tally(self, batch: Batch, model: Model, survey: Centres) -> SilhouetteTally:
        labels, columns = np.asarray(batch.predictions[model.name].labels), features_of(batch, model)
        weights = np.ones(len(batch)) if batch.weight is None else batch.weight
        kept = (labels != NOISE) & (weights > 0)
        if (rows := survey.rows.sum()) > EXACT_ROWS:
            rate = np.maximum(SAMPLED_ROWS / rows, _LEAST_FROM_A_CLUSTER / np.maximum(survey.rows, 1))
            kept &= shuffled(batch, self.seed) < rate[labels]
        features = np.reshape([column[kept] for column in columns], (len(columns), kept.sum())).T
        return SilhouetteTally(survey, ((features, labels[kept], weights[kept]),))

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 16 * min(rows, EXACT_ROWS) * (2 + len(task.features))


class SilhouetteMetric(Metric):
    """A formula over the rows' silhouettes."""

    kind = "clustering"
    needs = ("features",)
    undefined_when = "there are fewer than two clusters, or each row is a cluster of its own"

    @abstractmethod
    def compute(self, silhouettes: Floats, weights: Floats) -> ArrayLike:
        """One number."""

    def statistic(self, setup: MetricSetup) -> Silhouettes:
        return Silhouettes(setup.seed)

    def estimate(self, tally: SilhouetteTally, context: Context) -> Estimate:
        if not 2 <= np.count_nonzero(tally.centres.sizes) < tally.centres.observations:
            raise UndefinedError(self.undefined_when)
        silhouettes, _, weights = tally.rows
        value = float(numbers(self.compute(silhouettes.copy(), weights.copy()), ()))
        return Estimate.overall(value, note=tally.note).noting(NEEDS_REFITTING if context.resampler else None)
