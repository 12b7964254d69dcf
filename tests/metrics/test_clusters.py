from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import entropy
from sklearn import metrics as sk

from evalreport.kinds.clustering import silhouette
from tests.metrics.oracles import NAN, assert_same, draw_weights, evaluated, ratio, seeds, values_of, weightings

pytestmark = pytest.mark.filterwarnings("ignore")

GEOMETRY = ["wcss", "bcss", "calinski_harabasz", "davies_bouldin", "silhouette", "clusters", "noise_share"]
AGREEMENT = {
    "adjusted_rand": sk.adjusted_rand_score,
    "normalized_mutual_info": sk.normalized_mutual_info_score,
    "adjusted_mutual_info": sk.adjusted_mutual_info_score,
    "homogeneity": sk.homogeneity_score,
    "completeness": sk.completeness_score,
    "v_measure": sk.v_measure_score,
    "fowlkes_mallows": sk.fowlkes_mallows_score,
}


def run(labels, weights, metrics, features=None, truth=None):
    columns = {f"x{index}": column for index, column in enumerate([] if features is None else features.T)}
    dataset = ({"features": list(columns)} if columns else {}) | ({"weight": "w"} if any(weights != 1) else {})
    columns |= {"c": labels} | ({"w": weights} if "weight" in dataset else {}) | ({} if truth is None else {"y": truth})
    return evaluated(columns, {"cluster": "c"}, metrics, dataset)


def geometry(features, labels, weights):
    """Straight from the definitions. Each row is one observation."""
    noise = weights[labels == -1].sum() / weights.sum()
    features, labels, weights = (column[(labels != -1) & (weights > 0)] for column in (features, labels, weights))
    if not len(labels):
        return dict(zip(GEOMETRY, [NAN] * 5 + [0, noise], strict=True))
    own = np.unique(labels, return_inverse=True)[1]
    members = (own == np.arange(own.max() + 1)[:, None]) * weights
    sizes, k, n = members.sum(1), len(members), len(labels)
    centroids = members @ features / sizes[:, None]
    radii = np.linalg.norm(features - centroids[own], axis=1)
    within, between = weights @ radii**2, sizes @ np.square(centroids - weights @ features / weights.sum()).sum(1)
    if not 2 <= k < n:
        return dict(zip(GEOMETRY, [within, between, NAN, NAN, NAN, k, noise], strict=True))
    spread = members @ radii / sizes
    likeness = (spread + spread[:, None]) / (cdist(centroids, centroids) + np.diag([np.inf] * k))
    sums = cdist(features, features) @ members.T
    a = sums[np.arange(n), own] / (sizes[own] - weights)
    b = np.where(members.T > 0, np.inf, sums / sizes).min(1)
    silhouettes = np.where(np.bincount(own)[own] > 1, (b - a) / np.maximum(a, b), 0)
    variance_ratio = between / (k - 1) / (within / (n - k)) if within > 1e-20 else NAN
    values = [
        within,
        between,
        variance_ratio,
        likeness.max(1).mean(),
        np.average(silhouettes, weights=weights),
        k,
        noise,
    ]
    return dict(zip(GEOMETRY, values, strict=True))


def blobs(random, rows, clusters):
    labels = random.integers(-1, clusters, rows)
    labels[0] = 0
    return random.normal(size=(rows, 3)) + 2 * random.normal(size=(clusters + 1, 3))[labels], labels


def overall(expected):
    return {(name, None): value for name, value in expected.items()}


@given(seeds, st.sampled_from([2, 5, 40]), st.sampled_from([1, 2, 6]), weightings, st.sampled_from([0, 1e9]))
def test_metrics_of_features_follow_their_definitions(seed, rows, clusters, weighting, offset):
    random = np.random.default_rng(seed)
    (features, labels), weights = blobs(random, rows, clusters), draw_weights(random, rows, weighting)
    features += offset
    index = np.repeat(np.arange(rows), weights.astype(int)) if weighting == "whole" else np.arange(rows)
    expected = geometry(
        features[index] - offset, labels[index], np.ones(len(index)) if weighting == "whole" else weights
    )
    assert_same(run(labels, weights, GEOMETRY, features), overall(expected))


@pytest.mark.parametrize("each_pair_once", [True, False])
@pytest.mark.parametrize(("rows", "clusters"), [(1100, 2), (1100, 7), (1300, 500)])
def test_several_blocks_and_many_clusters_equal_scikit_learn(rows, clusters, each_pair_once, monkeypatch):
    if not each_pair_once:
        monkeypatch.setattr(silhouette, "_MOST_PENDING_SUMS", 0)
    features, labels = blobs(np.random.default_rng(clusters), rows, clusters)
    found = run(labels, np.ones(rows), GEOMETRY, features)
    assert_same(found, overall(geometry(features, labels, np.ones(rows))))
    for name in ("silhouette", "calinski_harabasz", "davies_bouldin"):
        theirs = getattr(sk, f"{name}_score")(features[labels != -1], labels[labels != -1])
        assert values_of(found)[name, None] == pytest.approx(theirs, rel=1e-7)  # its distances lose digits


def test_tight_clusters_far_apart_keep_their_digits():
    labels = np.arange(90) % 3
    features = np.random.default_rng(0).normal(size=(90, 2)) + 1e7 * (labels == 2)[:, None]
    expected = geometry(features, labels, np.ones(90))["silhouette"]
    assert_same(run(labels, np.ones(90), ["silhouette"], features), {("silhouette", None): expected})


@pytest.mark.parametrize(
    ("points", "labels"),
    [([-1, 1, -2, 2], [0, 0, 1, 1]), ([0.7] * 12 + [0.1] * 10, [0] * 12 + [1] * 3 + [2] * 7)],
)
def test_davies_bouldin_is_undefined_when_centroids_coincide(points, labels):
    results = run(labels, np.ones(len(labels)), ["davies_bouldin"], np.array(points, float)[:, None])
    assert results.metrics["value", "note"].rows() == [(None, "two centroids coincide")]


def best_matches(table):
    size = max(table.shape)
    square = np.pad(table, [(0, size - length) for length in table.shape])
    matched = max(square[np.arange(size), order].sum() for order in permutations(range(size)))
    return {"purity": table.max(0).sum() / table.sum(), "matched_accuracy": matched / table.sum()}


@st.composite
def partitions(draw):
    random, rows = np.random.default_rng(draw(seeds)), draw(st.sampled_from([1, 3, 6, 40, 300]))
    truth = random.integers(draw(st.integers(1, 4)), size=rows)
    others = random.integers(-1, draw(st.integers(0, 4)), size=rows)
    return random, truth, np.where(random.random(rows) < draw(st.sampled_from([0, 0.6, 1])), truth, others)


@given(partitions(), st.sampled_from(["none", "whole"]))
def test_agreement_equals_scikit_learn_on_repeated_rows(drawn, weighting):
    random, truth, labels = drawn
    weights = draw_weights(random, len(truth), weighting)
    repeated = [np.repeat(column, weights.astype(int)) for column in (truth, labels)]
    table = sk.cluster.contingency_matrix(*repeated)
    expected = {name: function(*repeated) for name, function in AGREEMENT.items()} | best_matches(table)
    if np.count_nonzero(table) == table.shape[0] == table.shape[1]:
        expected = dict.fromkeys(expected, 1)
    elif table.sum(0).max() == 1 or table.sum(1).max() == 1:
        expected["fowlkes_mallows"] = NAN
    expected["noise_share"] = np.mean(repeated[1] == -1)
    assert_same(run(labels, weights, list(expected), truth=truth), overall(expected))


@given(partitions())
def test_agreement_under_sampling_weights_counts_pairs_of_different_rows(drawn):
    random, truth, labels = drawn
    weights = draw_weights(random, len(truth), "fractional")
    table = np.zeros((4, 5))
    np.add.at(table, (truth, labels), weights)
    table = table[table.any(1)][:, table.any(0)]
    pairs, in_class, in_cluster = (
        np.triu(np.outer(weights, weights), 1),
        truth == truth[:, None],
        labels == labels[:, None],
    )
    both, classes, clusters = (pairs[together].sum() for together in (in_class & in_cluster, in_class, in_cluster))
    chance = ratio(classes * clusters, pairs.sum())
    of_classes, of_clusters, joint = (entropy(part) for part in (table.sum(1), table.sum(0), table.ravel()))
    mutual = of_classes + of_clusters - joint
    expected = best_matches(table) | {
        "adjusted_rand": ratio(both - chance, (classes + clusters) / 2 - chance),
        "fowlkes_mallows": ratio(both, np.sqrt(classes * clusters)),
        "normalized_mutual_info": ratio(2 * mutual, of_classes + of_clusters),
        "v_measure": ratio(2 * mutual, of_classes + of_clusters),
        "homogeneity": mutual / of_classes if of_classes else 1,
        "completeness": mutual / of_clusters if of_clusters else 1,
        "adjusted_mutual_info": NAN,
    }
    if np.count_nonzero(table) == table.shape[0] == table.shape[1]:
        expected = dict.fromkeys(expected, 1)
    expected["noise_share"] = np.average(labels == -1, weights=weights)
    assert_same(run(labels, weights, list(expected), truth=truth), overall(expected))


@pytest.mark.parametrize("seed", range(4))
def test_rounding_of_weights_makes_no_pairs(seed):
    weights = np.random.default_rng(seed).uniform(0.1, 2, 20)
    results = run(np.arange(20), weights, ["fowlkes_mallows"], truth=np.arange(20) % 2)
    assert_same(results, {("fowlkes_mallows", None): NAN})


@pytest.mark.parametrize(("rows", "classes", "clusters"), [(20_000, 2, 3), (2000, 30, 200)])
def test_adjusted_mutual_info_of_large_tables(rows, classes, clusters):
    random = np.random.default_rng(0)
    truth = random.integers(classes, size=rows)
    labels = np.where(random.random(rows) < 0.3, truth, random.integers(clusters, size=rows))
    results = run(labels, np.ones(rows), ["adjusted_mutual_info"], truth=truth)
    assert_same(results, {("adjusted_mutual_info", None): sk.adjusted_mutual_info_score(truth, labels)})
