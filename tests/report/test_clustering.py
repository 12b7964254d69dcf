import numpy as np
import polars as pl
import pytest
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_samples

from evalreport import evaluate
from evalreport.report.findings.story import story_of
from evalreport.report.page import render_page
from evalreport.report.sections.embeddings import pca
from evalreport.report.sections.sweeps import knee
from tests.report.pages import run, saved, section, table_rows, text


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    cluster = np.repeat([2, 0, 1, 3, -1], [50, 30, 20, 1, 9])
    truth = np.repeat(["x", "y", "z"], [48, 32, 30])
    a, b = random.normal(cluster * 3), random.normal(1e9 - cluster)
    return pl.DataFrame({"y": truth, "found": cluster, "a": a, "b": b, "constant": 1.5})


@pytest.fixture(scope="module")
def results(rows):
    return run(rows, {"m": {"cluster": "found"}})


def test_cluster_sizes_and_profiles(results, rows):
    found = saved(results, "clusters")["models"]["m"]
    assert ([one["size"] for one in found["clusters"]], found["noise"]) == ([30, 20, 50, 1], 9)
    first = rows.filter(found=0)
    assert found["clusters"][0]["means"][0] == pytest.approx(first["a"].mean(), rel=1e-5)
    distances = [(first[name].mean() - rows[name].mean()) / rows[name].std(ddof=0) for name in "ab"]
    assert found["clusters"][0]["distances"] == pytest.approx([*distances, 0], rel=0.05)


def test_a_tiny_cluster_gives_no_row_away(results):
    assert saved(results, "clusters")["models"]["m"]["clusters"][3]["means"] is None


def test_the_silhouette_profile(results, rows):
    members = rows.filter(pl.col("found") >= 0).with_columns(pl.col("b") - 1e9)
    values = silhouette_samples(members.select("a", "b"), members["found"])
    found = saved(results, "silhouette")["models"]["m"]
    assert found["mean"] == pytest.approx(values.mean(), abs=1e-3)
    own, blade = values[members["found"] == 0], found["clusters"][0]["values"]
    assert (blade[0], blade[-1]) == pytest.approx((own.max(), own.min()), abs=0.006)


def test_clusters_stand_under_their_commonest_class(results):
    assert table_rows(section(render_page(results), "contingency")) == [
        ["Cluster → True ↓", "2", "0", "1", "3", "noise", "Total"],
        ["x", "48", "", "", "", "", "48"],
        ["y", "2", "30", "", "", "", "32"],
        ["z", "", "", "20", "1", "9", "30"],
    ]


def test_each_metric_names_the_k_it_prefers():
    kmeans = {
        "estimator": "sklearn.cluster.KMeans",
        "params": {"n_init": 5},
        "sweep": {"n_clusters": [6, 2, 3, 4, 5]},
    }
    results = evaluate({"name": "k", "datasets": {"iris": {"builtin": "iris"}}, "models": {"kmeans": kmeans}})
    shown = text(section(render_page(results), "sweeps"))
    for finding in (
        "sum of squares has its knee at k = 3",
        "Silhouette prefers k = 2",
        "Calinski-Harabasz index prefers k = 3",
        "Davies-Bouldin index prefers k = 2",
        "The metrics disagree: k = 2 (silhouette, Davies-Bouldin index); k = 3 (the elbow",
    ):
        assert finding in shown
    assert "largest k tried" not in shown


@pytest.fixture(scope="module")
def short_sweep():
    """The page for three clear clusters, from a sweep that stops at three."""
    points = np.random.default_rng(0).normal(np.repeat(20 * np.eye(3), 30, axis=0))
    rows = pl.DataFrame(points, ["a", "b", "c"]).with_columns(constant=1.0)
    kmeans = {"estimator": "sklearn.cluster.KMeans", "sweep": {"n_clusters": [2, 3]}}
    return render_page(run(rows, {"kmeans": kmeans}, {"target": None}))


def test_metrics_that_agree_on_the_last_k_suggest_a_longer_sweep(short_sweep):
    finding = "agree on k = 3 (silhouette, Calinski-Harabasz index, Davies-Bouldin index). 3 is the largest k tried"
    assert finding in text(section(short_sweep, "sweeps"))


def test_the_most_clusters_do_not_win_on_the_sum_of_squares(short_sweep):
    summary = section(short_sweep, "summary")
    assert table_rows(summary)[0][-1].endswith("sum of squares ↓")
    assert summary.count('class="best"') == 3


def test_a_page_without_intervals_names_no_reference_and_explains_none(short_sweep):
    assert "reference" not in text(section(short_sweep, "summary"))
    assert "interval" not in text(section(short_sweep, "metrics"))


def test_each_cluster_has_its_medians_and_a_sentence(results, rows):
    found = saved(results, "clusters")["models"]["m"]
    assert [one["medians"][0] for one in found["clusters"][:3]] == pytest.approx(
        [rows.filter(found=cluster)["a"].median() for cluster in range(3)], rel=1e-3
    )
    told = {one.label: one for one in story_of(results).findings}
    assert told["Cluster 0"].words.startswith("Its 30 rows (27.3%) have ")
    assert "low a (" in told["Cluster 0"].words and "high a (" in told["Cluster 2"].words
    assert "cluster 3 has 1 of the rows" in told["Tiny clusters"].words
    assert "Skewed features" not in told


def test_clusters_by_slice_and_skewed_features(rows):
    spend = np.exp(np.random.default_rng(0).normal(size=len(rows)) * 2)
    results = run(
        rows.with_columns(spend=spend), {"m": {"cluster": "found"}}, {"slices": ["y"], "features": ["a", "spend"]}
    )
    by_slice = section(render_page(results), "clusters").partition("by slice")[2]
    assert table_rows(by_slice)[2] == ["y=y", "32", "93.8%", "0%", "6.2%", "0%"]
    assert "values of spend can" in next(one.words for one in story_of(results).findings if "Skewed" in one.label)


@pytest.mark.parametrize("y", [[4, 3, 2, 1], [4, 3.9, 3.5, 1], [1, 1, 1, 1], [1, 0, 3, 4]])
def test_a_curve_without_an_elbow_has_no_knee(y):
    assert knee([1, 2, 3, 4], y) is None


@pytest.mark.parametrize("shape", [(40, 6), (6, 40)])
def test_pca_equals_scikit_learns(shape):
    features = np.random.default_rng(0).normal(size=shape)
    points, shares = pca(features)
    theirs = PCA(2).fit(features)
    assert np.abs(points) == pytest.approx(np.abs(theirs.transform(features)))
    assert shares == pytest.approx(theirs.explained_variance_ratio_)


def test_a_feature_that_the_sample_lacks_is_measured_on_all_rows(monkeypatch):
    monkeypatch.setattr("evalreport.kinds.clustering.sections.clusters._SAMPLED_ROWS", 5)
    rare = (np.arange(1000) < 6).astype(int)
    rows = pl.DataFrame({"found": (np.arange(1000) < 500).astype(int), "a": rare * 1.0})
    results = run(rows, {"m": {"cluster": "found"}}, {"target": None})
    [distance] = saved(results, "clusters")["models"]["m"]["clusters"][1]["distances"]
    assert distance == pytest.approx((rare[:500].mean() - rare.mean()) / rare.std(), rel=0.05)


def test_the_embedding_sample_is_seeded_bounded_and_holds_the_rare_class():
    random = np.random.default_rng(0)
    truth = np.repeat([0, 1], [19_990, 10])
    rows = pl.DataFrame({"y": truth, "guess": truth, "a": random.random(20_000), "b": random.random(20_000)})

    def sample(seed):
        return saved(
            run(rows, {"m": {"prediction": "guess"}}, {"features": ["a", "b"]}, seed=seed, uncertainty=False),
            "embeddings",
        )

    assert sum(sample(0)["truth"]) == 10
    assert len(sample(0)["ids"]) <= 1000
    assert sample(0) == sample(0) != sample(1)
