"""Ways to lay many features out on a plane."""

import warnings

import numpy as np

from evalreport.common.arrays import Floats

TITLES = {"pca": "PCA", "isomap": "Isomap", "tsne": "t-SNE"}
FEWEST_ROWS = 5


def standardised(features: Floats) -> Floats:
    centred = features - features.mean(axis=0)
    deviation = centred.std(axis=0)
    return np.asarray(centred / np.where(np.ptp(features, axis=0) > 0, deviation, np.inf))


def pca(features: Floats) -> tuple[Floats, list[float]]:
    """The first two components, and the share of the variance in each. It needs no scikit-learn."""
    centred = features - features.mean(axis=0)
    wide = centred.shape[1] > len(centred)
    variances, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    top, directions = variances[::-1][:2].clip(min=0), vectors[:, ::-1][:, :2]
    points = directions * np.sqrt(top) if wide else centred @ directions
    points *= np.where(points.max(axis=0) >= -points.min(axis=0), 1, -1)  # the sign is arbitrary, so fix it
    return points, (top / (variances.sum() or 1)).tolist()


def manifold(method: str, features: Floats, seed: int) -> Floats:
    from sklearn.manifold import TSNE, Isomap

    others = len(features) - 1
    if method == "isomap":
        estimator = Isomap(n_neighbors=min(10, others), eigen_solver="dense")  # the other solver is unseeded
    else:
        estimator = TSNE(perplexity=min(30, others / 3), random_state=seed % 2**32)
    with warnings.catch_warnings(action="ignore"):  # well-parted classes make a graph in pieces, which it joins
        return np.asarray(estimator.fit_transform(features), float)
