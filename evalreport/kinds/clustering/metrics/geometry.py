"""Metrics of clusters and features. Noise rows are left out."""

import math

import numpy as np
from numpy.typing import ArrayLike

from evalreport import (
    NOISE,
    Batch,
    ClusterMetric,
    Clusters,
    Floats,
    MeanMetric,
    Model,
    SilhouetteMetric,
    UndefinedError,
)


def _between(clusters: Clusters) -> float:
    return float(clusters.sizes @ np.square(clusters.centroids).sum(1))


def _require_several(clusters: Clusters) -> None:
    if not 2 <= len(clusters.sizes) < clusters.n:
        raise UndefinedError("there are fewer than two clusters, or each row is a cluster of its own")


class WithinSquares(ClusterMetric):
    """How far rows lie from their own cluster's centre. It falls as clusters are added, so look for an elbow."""

    name = "wcss"
    display_name = "within-cluster sum of squares"
    synonyms = ("inertia",)
    better = "lower"
    bounds = (0, math.inf)
    flatters_many_clusters = True
    formula = "Σ over rows of ‖row − centroid‖²"

    def compute(self, clusters: Clusters) -> ArrayLike:
        return float(clusters.squares.sum())


class BetweenSquares(ClusterMetric):
    """How far the clusters' centres lie from the centre of all the rows."""

    name = "bcss"
    display_name = "between-cluster sum of squares"
    bounds = (0, math.inf)
    flatters_many_clusters = True
    formula = "Σ over clusters of size × ‖centroid − overall mean‖²"

    def compute(self, clusters: Clusters) -> ArrayLike:
        return _between(clusters)


class CalinskiHarabasz(ClusterMetric):
    """The spread between clusters against the spread within them, allowing for their number."""

    name = "calinski_harabasz"
    display_name = "Calinski-Harabasz index"
    synonyms = ("variance_ratio",)
    bounds = (0, math.inf)
    formula = "(BCSS / (k − 1)) / (WCSS / (n − k))"
    undefined_when = "there are fewer than two clusters, or every row lies on its centroid"

    def compute(self, clusters: Clusters) -> ArrayLike:
        _require_several(clusters)
        k, between, within = len(clusters.sizes), _between(clusters), clusters.squares.sum()
        if within <= 1e-26 * between:  # only rounding is left
            raise UndefinedError("every row lies on its centroid")
        return float(between / (k - 1) / (within / (clusters.n - k)))


class DaviesBouldin(ClusterMetric):
    """How much each cluster resembles its nearest rival, on average."""

    name = "davies_bouldin"
    display_name = "Davies-Bouldin index"
    better = "lower"
    bounds = (0, math.inf)
    formula = "mean over i of max over j of (sᵢ + sⱼ) / ‖cᵢ − cⱼ‖, where s is the mean distance to the centroid c"
    undefined_when = "there are fewer than two clusters, or two centroids coincide"

    def compute(self, clusters: Clusters) -> ArrayLike:
        _require_several(clusters)
        spread, worst = clusters.distances / clusters.sizes, []
        rounding = 1e-13 * np.abs(clusters.centroids).max()
        for index, centroid in enumerate(clusters.centroids):
            apart = np.linalg.norm(clusters.centroids - centroid, axis=1)
            apart[index] = np.inf
            if (apart <= rounding + 1e-12 * (spread + spread[index])).any():
                raise UndefinedError("two centroids coincide")
            worst.append(((spread + spread[index]) / apart).max())
        return float(np.mean(worst))


class Silhouette(SilhouetteMetric):
    """How much nearer rows are to their own cluster than to the next: 1 is well apart, and 0 is overlapping."""

    name = "silhouette"
    bounds = (-1, 1)
    formula = "mean of (b − a) / max(a, b); a is the mean distance within the cluster, b to the nearest other"

    def compute(self, silhouettes: Floats, weights: Floats) -> ArrayLike:
        return float(np.average(silhouettes, weights=weights))


class ClusterCount(ClusterMetric):
    """The number of clusters, noise aside."""

    name = "clusters"
    synonyms = ("n_clusters",)
    better = None
    bounds = (0, math.inf)
    formula = "k"
    needs = ()

    def compute(self, clusters: Clusters) -> ArrayLike:
        return len(clusters.sizes)


class NoiseShare(MeanMetric):
    """The share of rows in no cluster. The metrics on features leave them out, so more noise can flatter those."""

    name = "noise_share"
    kind = "clustering"
    better = "lower"
    bounds = (0, 1)
    formula = "noise rows / n"

    def values(self, batch: Batch, model: Model) -> ArrayLike:
        return np.asarray(batch.predictions[model.name].labels == NOISE)
