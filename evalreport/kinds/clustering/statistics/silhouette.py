"""Each row's silhouette: how much nearer it is to its own cluster than to the next."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.common.threads import in_threads
from evalreport.core.batch import Batch
from evalreport.core.task import Model, Task
from evalreport.kinds.clustering.statistics.clusters import Centres, Centroids, Members
from evalreport.statistics.base import Statistic, Summable
from evalreport.statistics.sample import shuffled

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

    @cached_property
    def _by_cluster(self) -> tuple[Floats, Ints, Floats]:
        features, labels, weights = (np.concatenate(column) for column in zip(*self.parts, strict=True))
        order = np.argsort(labels, kind="stable")
        return features[order], labels[order], weights[order]

    @property
    def labels(self) -> Ints:
        return self._by_cluster[1]

    @property
    def weights(self) -> Floats:
        """What each row stands for, so that every cluster counts in full however it was sampled."""
        _, labels, weights = self._by_cluster
        return weights * self.centres.sizes[labels] / np.bincount(labels, weights)[labels]

    @property
    def note(self) -> str | None:
        rows = int(self.centres.rows.sum())
        if len(self.labels) == rows:
            return None
        return f"from a seeded sample of {len(self.labels):,} of the {rows:,} rows, drawn from every cluster"

    @cached_property
    def values(self) -> Floats:
        """NaN throughout when there are fewer than two clusters."""
        features, labels, weights = self._by_cluster
        used, cluster = np.unique(labels, return_inverse=True)
        if len(used) < 2:
            return np.full(len(labels), np.nan)
        own, nearest = _own_and_nearest(_Points(features), cluster, weights)
        others = np.bincount(cluster, weights)[cluster] - (1 if self.centres.whole_weights else weights)
        with np.errstate(all="ignore"):
            own /= others
            return np.where(others > 0, np.nan_to_num((nearest - own) / np.maximum(own, nearest)), 0.0)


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
        members, rows = Members.of(batch, model), survey.rows.sum()
        kept: Ints | slice = slice(None)
        if rows > EXACT_ROWS:
            rate = np.maximum(SAMPLED_ROWS / rows, _LEAST_FROM_A_CLUSTER / np.maximum(survey.rows, 1))
            kept = np.flatnonzero(shuffled(batch, self.seed)[members.index] < rate[members.labels])
        weights = np.ones(len(members.labels)) if members.weight is None else members.weight
        return SilhouetteTally(survey, ((members.features(kept), members.labels[kept], weights[kept]),))

    def size(self, task: Task, model: Model, rows: int) -> int:
        return 16 * min(rows, EXACT_ROWS) * (2 + len(task.features))
