import re

import numpy as np
import polars as pl
import pytest

import evalreport
from evalreport.engine.counting import counter
from tests.engine.common import MODELS, assert_same_numbers, binary, config, evaluate, multiclass, row

RANKING = ["roc_auc", "average_precision", "ks", "recall_at_precision", "precision_at_recall"]
COUNTED = ["f1", "accuracy", "mcc", "log_loss", "brier", "calibration_error"]


@pytest.fixture
def batches(monkeypatch):
    """The size of each batch that the engine reads."""
    sizes, read = [], counter._read

    def spy(*arguments):
        divider = read(*arguments)
        sizes.append(len(divider.batch))
        return divider

    monkeypatch.setattr(counter, "_read", spy)
    return sizes


def streamed(frame, path, models, metrics, dataset, memory, **top):
    frame.write_csv(path) if path.suffix == ".csv" else frame.write_parquet(path, row_group_size=10_000)
    results = evalreport.evaluate(
        config(models, metrics, dataset | {"path": str(path)}, engine={"memory": memory}, **top)
    )
    assert not results.failures
    return results


@pytest.mark.parametrize("name", ["d.parquet", "d.csv"])
def test_counted_metrics_and_their_intervals_do_not_change(tmp_path, batches, name):
    frame, dataset = binary(60_000), {"slices": ["region"], "weight": "w", "group": "id"}
    found = streamed(frame, tmp_path / name, MODELS, COUNTED, dataset, "5MB")
    assert max(batches) < len(frame) / 2
    whole = evaluate(frame, MODELS, COUNTED, dataset)
    assert_same_numbers(found.metrics, whole.metrics)
    assert_same_numbers(found.comparisons, whole.comparisons, ("difference", "low", "p"))


@pytest.mark.parametrize(
    ("frame", "dataset"),
    [
        (binary(200_000), {"slices": ["region"]}),
        (binary(200_000, positives=0.0005), {}),
        (binary(100_000).with_columns(pl.col("w") ** 4), {"weight": "w"}),
        (binary(100_000).with_columns(0.5 + pl.col("a") * 1e-9), {}),
        (binary(100_000).with_columns(pl.col("a").round(2)), {}),
    ],
    ids=["slices", "rare positives", "uneven weights", "crowded scores", "ties"],
)
def test_binned_rankings_stay_within_the_bound_that_they_state(tmp_path, frame, dataset):
    models = {"a": {"score": "a"}}
    found = streamed(frame, tmp_path / "d.parquet", models, RANKING, dataset, "10MB").metrics
    for binned, exact in zip(
        found.to_dicts(), evaluate(frame, models, RANKING, dataset).metrics.to_dicts(), strict=True
    ):
        # With every positive among the edges, nothing is lost and nothing is noted.
        assert (binned["note"] is None) == (frame["y"].sum() < 1000 or frame["a"].n_unique() < 1000)
        bound = float(re.search(r"binned .* at most (\S+\d)", binned["note"])[1]) if binned["note"] else 1e-12
        assert abs(binned["value"] - exact["value"]) <= bound, binned
        if binned["metric"] == "roc_auc":
            assert bound <= 1e-4
            assert binned["error"] == pytest.approx(exact["error"], rel=0.1)


def test_many_classes_stream_under_every_average(tmp_path):
    frame, models = multiclass(60_000, classes=3), {"m": {"scores": "p_{class}"}}
    options = [{}, {"average": "micro"}, {"multiclass": "ovo"}, {"multiclass": "ovo", "average": "weighted"}]
    metrics = [{"roc_auc": option | {"as": f"auc{number}"}} for number, option in enumerate(options)]
    found = streamed(frame, tmp_path / "d.parquet", models, metrics, {}, "5MB", uncertainty=False).metrics
    exact = evaluate(frame, models, metrics, uncertainty=False).metrics
    assert found["note"].str.contains("binned").all()
    assert found["value"].to_numpy() == pytest.approx(exact["value"].to_numpy(), abs=1e-5)


def test_clusters_stream_and_the_silhouette_says_that_it_was_sampled(tmp_path, batches, monkeypatch):
    monkeypatch.setattr("evalreport.kinds.clustering.silhouette.EXACT_ROWS", 5000)
    monkeypatch.setattr("evalreport.kinds.clustering.silhouette.SAMPLED_ROWS", 2000)
    frame = multiclass(60_000).with_columns(c=np.where(np.arange(60_000) < 3, 9, np.arange(60_000) % 3))
    frame = frame.with_columns(pl.col("p_0") + pl.col("c") + 1e9)
    models, dataset = {"m": {"cluster": "c"}}, {"features": ["p_*"]}
    found = streamed(frame, tmp_path / "d.parquet", models, None, dataset, "5MB")
    assert max(batches) < len(frame) / 2
    assert_same_numbers(found.metrics, evaluate(frame, models, None, dataset).metrics)
    sampled = row(found.metrics, metric="silhouette")
    assert "seeded sample" in sampled["note"]
    exact = row(evaluate(frame[:5000], models, ["silhouette"], dataset).metrics)
    assert sampled["value"] == pytest.approx(exact["value"], abs=0.02)


def test_a_metric_that_needs_every_row_says_so_before_counting(tmp_path, batches, monkeypatch):
    monkeypatch.setattr("evalreport.engine.inference.estimates._ALWAYS_AFFORDABLE", 0)
    with pytest.raises(evalreport.RefusedError, match="hamming_loss' cannot be streamed"):
        streamed(binary(60_000), tmp_path / "d.parquet", MODELS, ["f1", "sklearn.metrics.hamming_loss"], {}, "5MB")
    assert not batches
