"""Metrics of clusters against the true classes. Noise counts as one more cluster."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from evalreport import ContingencyMetric, ContingencyTable, Floats, UndefinedError

_LARGE_CELL = 1e6  # from here, a cell's expected information follows from its variance to within 1e-12


class _Agreement(ContingencyMetric):
    bounds: ClassVar[tuple[float, float]] = (0, 1)

    def compute(self, table: ContingencyTable) -> ArrayLike:
        return np.ones_like(table.n) if table.identical else self.of_different(table)

    def of_different(self, table: ContingencyTable) -> ArrayLike:
        raise NotImplementedError


def _pairs(table: ContingencyTable) -> list[Floats]:
    """Ordered pairs of observations in one cell, in one class, in one cluster, and in all."""
    parts = (table.count, table.class_sizes, table.cluster_sizes, table.n[..., None])
    pairs = (np.square(sizes).sum(-1) - table.self_pairs for sizes in parts)
    return [np.where(some > 1e-13 * table.self_pairs, some, 0) for some in pairs]  # rounding is no pair


def _entropy(sizes: Floats) -> Floats:
    shares = sizes / sizes.sum(-1, keepdims=True)
    return np.asarray(-(shares * np.log(np.where(shares > 0, shares, 1))).sum(-1))


def _information(table: ContingencyTable) -> tuple[Floats, Floats, Floats]:
    """The mutual information, and the entropies of the classes and of the clusters."""
    classes, clusters = _entropy(table.class_sizes), _entropy(table.cluster_sizes)
    mutual = np.clip(classes + clusters - _entropy(table.count), 0, np.minimum(classes, clusters))
    return mutual, classes, clusters


class AdjustedRand(_Agreement):
    """How often two rows are together, or apart, in both the classes and the clusters, beyond chance."""

    name = "adjusted_rand"
    display_name = "adjusted Rand index"
    synonyms = ("ari",)
    bounds = (-1, 1)
    formula = "(pairs together in both − expected) / (mean of pairs together in each − expected)"

    def of_different(self, table: ContingencyTable) -> ArrayLike:
        both, classes, clusters, everyone = _pairs(table)
        expected = classes * clusters / everyone
        return (both - expected) / ((classes + clusters) / 2 - expected)


class FowlkesMallows(_Agreement):
    """The geometric mean of precision and recall over pairs of rows."""

    name = "fowlkes_mallows"
    display_name = "Fowlkes-Mallows index"
    synonyms = ("fmi",)
    formula = "pairs together in both / √(pairs in one class × pairs in one cluster)"
    undefined_when = "no two rows share a class, or no two share a cluster"

    def of_different(self, table: ContingencyTable) -> ArrayLike:
        both, classes, clusters, _ = _pairs(table)
        return np.divide(both, np.sqrt(classes * clusters))


class NormalizedMutualInfo(_Agreement):
    """How much the clusters tell about the classes, from 0 to 1. More clusters raise it by chance."""

    name = "normalized_mutual_info"
    display_name = "normalized mutual information"
    synonyms = ("nmi",)
    formula = "I(classes; clusters) / mean(H(classes), H(clusters))"

    def of_different(self, table: ContingencyTable) -> ArrayLike:
        mutual, classes, clusters = _information(table)
        return 2 * mutual / (classes + clusters)


class VMeasure(NormalizedMutualInfo):
    """The harmonic mean of homogeneity and completeness."""

    name = "v_measure"
    display_name = "V-measure"
    formula = "2 × homogeneity × completeness / (homogeneity + completeness)"


class AdjustedMutualInfo(_Agreement):
    """How much the clusters tell about the classes, beyond chance."""

    name = "adjusted_mutual_info"
    display_name = "adjusted mutual information"
    synonyms = ("ami",)
    bounds = (-np.inf, 1)
    formula = "(I − E[I]) / (mean(H(classes), H(clusters)) − E[I])"
    undefined_when = "the weights are not whole numbers"

    def of_different(self, table: ContingencyTable) -> ArrayLike:
        if not table.whole:
            raise UndefinedError(self.undefined_when)
        mutual, classes, clusters = _information(table)
        # Replicates share the expectation at their mean sizes, since it is slow and hardly varies.
        sizes = (np.atleast_2d(part).mean(0).round().clip(1) for part in (table.class_sizes, table.cluster_sizes))
        expected = _expected_information(*sizes)
        return (mutual - expected) / ((classes + clusters) / 2 - expected)


def _expected_information(class_sizes: Floats, cluster_sizes: Floats) -> float:
    """Under the hypergeometric law, summed only where it has weight and once for each pair of sizes."""
    n, expected = max(class_sizes.sum(), cluster_sizes.sum()), 0.0
    for a, classes in zip(*np.unique(class_sizes, return_counts=True), strict=True):
        for b, clusters in zip(*np.unique(cluster_sizes, return_counts=True), strict=True):
            mean = a * b / n
            if mean > _LARGE_CELL:
                expected += classes * clusters * (1 - a / n) * (1 - b / n) / (2 * (n - 1))
                continue
            reach = 12 * np.sqrt(mean) + 40
            cell = np.arange(max(0, a + b - n, np.floor(mean - reach)), min(a, b, np.ceil(mean + reach)) + 1)
            step = (a - cell[:-1]) * (b - cell[:-1]) / (cell[1:] * (n - a - b + cell[1:]))
            log_chance = np.append(0, np.cumsum(np.log(step)))
            chance = np.exp(log_chance - log_chance.max())
            expected += classes * clusters * (cell / n * np.log(cell.clip(1) / mean)) @ chance / chance.sum()
    return float(expected)


class Homogeneity(_Agreement):
    """Whether each cluster holds only one class. With a single class it is 1."""

    name = "homogeneity"
    flatters_many_clusters = True
    formula = "I(classes; clusters) / H(classes)"

    def of_different(self, table: ContingencyTable) -> ArrayLike:
        mutual, classes, _ = _information(table)
        return np.where(classes > 0, mutual / classes, 1)


class Completeness(_Agreement):
    """Whether each class lies in only one cluster. With a single cluster it is 1."""

    name = "completeness"
    formula = "I(classes; clusters) / H(clusters)"

    def of_different(self, table: ContingencyTable) -> ArrayLike:
        mutual, _, clusters = _information(table)
        return np.where(clusters > 0, mutual / clusters, 1)


class Purity(_Agreement):
    """The accuracy if each cluster were named after its commonest class. More clusters always raise it."""

    name = "purity"
    flatters_many_clusters = True
    formula = "Σ over clusters of the largest class's rows / n"

    def of_different(self, table: ContingencyTable) -> ArrayLike:
        order = np.argsort(table.cluster, kind="stable")
        starts = np.flatnonzero(np.diff(table.cluster[order], prepend=-1))
        return np.asarray(np.maximum.reduceat(table.count[..., order], starts, axis=-1).sum(-1) / table.n)


class MatchedAccuracy(_Agreement):
    """The accuracy under the best pairing of clusters with classes, one to one."""

    name = "matched_accuracy"
    synonyms = ("clustering_accuracy",)
    formula = "rows in the best one-to-one matching / n"

    def of_different(self, table: ContingencyTable) -> ArrayLike:
        from scipy.optimize import linear_sum_assignment

        matrix, matched = np.zeros((table.truth.max() + 1, table.cluster.max() + 1)), []
        for count in np.atleast_2d(table.count):
            matrix[table.truth, table.cluster] = count
            matched.append(matrix[linear_sum_assignment(matrix, maximize=True)].sum())
        return np.divide(np.reshape(matched, table.n.shape), table.n)
