import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_breast_cancer

import evalreport
from evalreport.report.page import render_page

random = np.random.default_rng(0)
CLOUD = random.normal(size=(150, 2))
BLOBS = CLOUD + 10 * np.array([[0, 0], [1, 0], [0, 1]])[np.arange(150) % 3]
KMEANS = {"estimator": "sklearn.cluster.KMeans", "params": {"n_clusters": 3}}
DBSCAN = {"estimator": "sklearn.cluster.DBSCAN", "params": {"eps": 2.5}}


def evaluate(points, model, **dataset):
    frame = pl.DataFrame(points, schema=["x", "y"]).with_columns(given=np.arange(150) % 3, family=np.arange(150) // 10)
    config = {
        "datasets": {"d": {"features": ["x", "y"], **dataset}},
        "models": {"m": model},
        "metrics": ["wcss"],
        "analyses": ["stability"],
        "gates": [{"analysis": "stability"}],
        "report": {"sections": []},
    }
    return evalreport.evaluate(config, {"d": frame})


@pytest.mark.parametrize("model", [KMEANS, DBSCAN])
def test_separated_clusters_are_stable_and_a_cloud_is_flagged(model):
    separated, cloud = evaluate(BLOBS, model), evaluate(CLOUD, model)
    rows = separated.analyses["stability"]
    assert rows["cluster"].to_list() == [None, "0", "1", "2"]
    assert rows["value"].min() > 0.99 > rows["by_chance"].max()
    assert (separated.status, cloud.status) == ("passed", "failed")
    assert "data with no clusters" in render_page(cloud)


@pytest.mark.parametrize(
    ("model", "dataset", "words"),
    [({"cluster": "given"}, {}, "fitted again"), (KMEANS, {"group": "family"}, "too small")],
)
def test_what_cannot_be_judged_says_why(model, dataset, words):
    [row] = evaluate(BLOBS, model, **dataset).analyses["stability"].to_dicts()
    assert (row["judged"], row["flagged"]) == (False, False)
    assert words in row["note"]


def test_overlapping_clusters_that_recover_a_real_label_are_stable():
    steps = [{"estimator": "sklearn.preprocessing.StandardScaler"}, KMEANS | {"params": {"n_clusters": 2}}]
    config = {
        "datasets": {"d": {}},
        "models": {"m": {"pipeline": steps}},
        "metrics": ["wcss"],
        "analyses": ["stability"],
    }
    results = evalreport.evaluate(config | {"report": {"sections": []}}, {"d": pl.DataFrame(load_breast_cancer().data)})
    assert not results.analyses["stability"]["flagged"].any()
