import numpy as np
import polars as pl
import pytest

from tests.engine.common import MODELS, assert_same_numbers, binary, evaluate, multiclass, row

OF_SCORES = ["roc_auc", "average_precision", "ks", "log_loss", "brier", "calibration_error", "top_k_accuracy"]
OF_LABELS = ["f1", "accuracy", "balanced_accuracy", "precision", "mcc", {"cohen_kappa": {"weights": "linear"}}]


@pytest.mark.parametrize("weight", [{}, {"weight": "w"}])
@pytest.mark.parametrize(("frame", "models"), [(binary(), MODELS), (multiclass(), {"m": {"scores": "p_{class}"}})])
def test_a_slice_equals_a_run_on_its_rows_alone(frame, models, weight):
    dataset = {"id": "id"} | weight
    whole = evaluate(frame, models, OF_SCORES + OF_LABELS, dataset | {"slices": ["region"]})
    for region in ("north", "south", "east"):
        alone = evaluate(frame.filter(region=region), models, OF_SCORES + OF_LABELS, dataset)
        assert_same_numbers(whole.metrics.filter(slice=f"region={region}"), alone.metrics)


def test_a_slice_that_lacks_a_class_is_averaged_over_its_own():
    frame = multiclass().with_columns(said=pl.col("y").shift(1, fill_value=0))
    frame = frame.with_columns(low=(pl.col("y") != 2) & (pl.col("said") != 2))
    models, metrics = {"m": {"prediction": "said"}}, OF_LABELS
    whole = evaluate(frame, models, metrics, {"slices": ["low"]}).metrics.filter(slice="low=true")
    assert_same_numbers(whole, evaluate(frame.filter("low"), models, metrics).metrics, ("metric", "class", "value"))


def test_a_slice_of_clusters_equals_a_run_on_its_rows_alone():
    frame = multiclass().with_columns(c=(pl.col("p_0") * 5).floor())
    dataset, models = {"features": ["p_*"]}, {"m": {"cluster": "c"}}
    whole = evaluate(frame, models, None, dataset | {"slices": ["region"]}).metrics.filter(slice="region=east")
    alone = evaluate(frame.filter(region="east"), models, None, dataset).metrics
    assert_same_numbers(whole, alone, ("metric", "n", "value"))


def test_only_the_harmed_slice_is_flagged():
    frame = binary(3000, a=2.5, b=2.5)
    frame = frame.with_columns(a=pl.when(region="east").then(pl.col("a").shuffle(0)).otherwise("a"))
    slices = evaluate(frame, metrics=["roc_auc", "log_loss", "true_positives"], dataset={"slices": ["region"]}).slices
    assert set(slices.filter("flagged").select("model", "metric", "slice").rows()) == {
        ("a", "roc_auc", "region=east"),
        ("a", "log_loss", "region=east"),
    }


def test_the_rest_is_the_other_rows_for_accuracy():
    frame = binary()
    found = row(evaluate(frame, MODELS, ["accuracy"], {"slices": ["region"]}).slices, model="a", slice="region=east")
    rest = frame.filter(pl.col("region") != "east")
    assert found["rest"] == pytest.approx(((rest["a"] >= 0.5) == rest["y"]).mean())


def test_many_equal_slices_are_rarely_flagged():
    def flags_any(seed):
        frame = binary(4000, seed).with_columns(shop=np.arange(4000) % 40)
        results = evaluate(frame, {"a": {"score": "a"}}, ["f1"], {"slices": ["shop"]}, uncertainty={"replicates": 200})
        assert (results.slices["p"] < 0.3).any()
        return results.slices["flagged"].any()

    assert sum(map(flags_any, range(20))) <= 2


def test_a_tiny_slice_is_marked_and_never_flagged():
    frame = binary(2000, a=4).with_columns(tiny=pl.col("id") < 8)
    frame = frame.with_columns(a=pl.when("tiny").then(1 - pl.col("y")).otherwise("a"))
    results = evaluate(frame, {"a": {"score": "a"}}, ["accuracy"], {"slices": ["tiny"]})
    found = row(results.metrics, slice="tiny=true")
    assert (found["value"], found["small"]) == (0, True)
    assert "too small to judge" in found["note"]
    assert not results.slices["flagged"].any()


def test_a_slice_without_weight_is_undefined():
    frame = binary().with_columns(w=pl.when(region="east").then(0).otherwise("w"))
    results = evaluate(frame, metrics=["accuracy", "roc_auc"], dataset={"slices": ["region"], "weight": "w"})
    east = results.metrics.filter(slice="region=east")
    assert east["value"].is_null().all()
    assert set(east["note"]) == {"every row has a weight of 0"}


def test_a_slice_of_positives_alone_is_judged_on_recall():
    frame = binary(2000, a=4).with_columns(scam=(pl.col("id") < 200) & (pl.col("y") == 1))
    frame = frame.with_columns(a=pl.when("scam").then(0.1).otherwise("a"))
    results = evaluate(frame, {"a": {"score": "a"}}, ["recall", "f1"], {"slices": ["scam"]})
    assert results.slices.filter("flagged").select("metric", "slice").rows() == [("recall", "scam=true")]
    assert row(results.metrics, metric="f1", slice="scam=true")["note"] == "too small to judge: no rows of class '0'"
