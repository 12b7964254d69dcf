import numpy as np
import polars as pl
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

import evalreport
from evalreport.core.batch import NOISE
from tests.data.feeding import all_fed, config_in, csv, fed, holds, refusal

WINE = {"builtin": "wine"}
K_MEANS = {"estimator": "sklearn.cluster.KMeans", "params": {"n_clusters": 3}}


def test_noise_is_no_cluster(tmp_path):
    rows = csv(x=[1, 2, 4, 8], c=[10, "-1.0", 2, 0])
    found = fed(tmp_path, rows, {}, "{m: {cluster: c}}")
    assert (found.model().clusters, found.model().has_noise) == (("0", "2", "10"), True)
    assert found.batch.predictions["m"].labels.tolist() == [2, NOISE, 1, 0]
    assert fed(tmp_path, rows, {}, "{m: {cluster: c, noise: 0}}").labels() == ["10", "-1", "2", None]
    assert fed(tmp_path, csv(x=[1, 2], c=[1, "NA"]), {}, "{m: {cluster: c, noise: NA}}").labels() == [
        "1",
        None,
    ]


def test_many_clusters_with_noise(tmp_path):
    labels = [-1, *range(200)] * 3
    found = fed(tmp_path, csv(c=labels), {}, "{m: {cluster: c}}")
    assert found.batch.predictions["m"].labels.tolist() == labels


def test_a_measurement_is_no_cluster_column(tmp_path):
    assert "continuous" in refusal(tmp_path, csv(x=[1, 2, 3], c=[0.1, 0.25, 0.7]), {}, "{m: {cluster: c}}")


def test_clusterers_see_every_row_and_every_class_beside_classifiers(tmp_path):
    models = {"m": K_MEANS, "n": {"estimator": "sklearn.dummy.DummyClassifier"}}
    classified, clustered = all_fed(*config_in(tmp_path, None, WINE | {"positive": 1}, models))
    assert (classified.task.rows, clustered.task.rows, len(clustered.task.classes)) == (45, 178, 3)
    expected = KMeans(3, random_state=0).fit_predict(load_wine().data)
    assert np.array_equal(clustered.batch.predictions["m"].labels, expected)
    assert holds(classified.warnings, "different scales", "'proline'")


def test_a_pipeline_is_measured_in_the_space_its_clusterer_saw(tmp_path):
    found = fed(tmp_path, None, WINE, {"m": {"pipeline": ["sklearn.preprocessing.StandardScaler", K_MEANS]}})
    assert np.allclose(found.batch.predictions["m"].features, scale(load_wine().data))
    assert np.array_equal(found.batch.features, load_wine().data)
    assert found.model().features == found.task.features
    assert found.model().note
    assert not found.warnings


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (
            {"estimator": "sklearn.cluster.DBSCAN", "params": {"eps": 2, "min_samples": 2}},
            ["0", "0", "0", None],
        ),
        ({"estimator": "sklearn.mixture.GaussianMixture"}, ["0"] * 4),
    ],
)
def test_other_kinds_of_clusterer(tmp_path, model, labels):
    assert fed(tmp_path, csv(x=[0, 1, 2, 50]), {}, {"m": model}).labels() == labels


def test_gaps_need_an_imputer(tmp_path):
    rows = csv(x=[0, 1, "", 8], z=[0, 1, 5, 9])
    assert "SimpleImputer" in refusal(tmp_path, rows, {}, {"m": K_MEANS})
    found = fed(tmp_path, rows, {}, {"m": {"pipeline": ["sklearn.impute.SimpleImputer", K_MEANS]}})
    assert found.batch.predictions["m"].features[2].tolist() == [3, 5]


def test_too_many_clusters_fail_one_model_of_a_sweep(tmp_path):
    found = fed(tmp_path, csv(x=[0, 1, 5]), {}, {"m": K_MEANS | {"params": {}, "sweep": {"n_clusters": [2, 9]}}})
    assert [model.error is None for model in found.task.models] == [True, False]


def test_a_column_that_no_metric_reads_takes_no_rows_away():
    rows = pl.DataFrame({"y": list("aabbab"), "k": [0, 0, 1, 1, 1, 0], "other": [1.5, 2, 3, 5, None, None]})
    config = {"datasets": {"d": {"target": "y", "missing": "drop"}}, "models": {"m": {"cluster": "k"}}}
    alone = evalreport.evaluate(config | {"metrics": ["adjusted_rand"]}, {"d": rows})
    assert alone.metrics["value"].to_list() == [pytest.approx(adjusted_rand_score(rows["y"], rows["k"]))]
    assert not alone.failures
    assert evalreport.evaluate(config | {"metrics": ["adjusted_rand", "wcss"]}, {"d": rows}).tasks[0].dropped == 2
