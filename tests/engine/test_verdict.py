import numpy as np
import polars as pl
import pytest

from evalreport import holm_adjusted
from tests.engine.common import MODELS, binary, evaluate, row


def test_a_clear_lead_is_named_with_its_size():
    (verdict,) = evaluate(binary(3000, a=1, b=2)).verdicts
    assert (verdict.ranking, verdict.tied, verdict.metric) == (("b", "a"), (), "roc_auc")
    assert verdict.headline.startswith("b is best on ROC AUC with 0.9")
    assert "ahead of a by 0.1" in verdict.headline


def test_lower_is_better_for_a_loss():
    (verdict,) = evaluate(binary(3000, a=1, b=2), metrics=["log_loss"]).verdicts
    assert verdict.ranking == ("b", "a")
    assert "by 0." in verdict.headline


def test_a_lead_within_noise_is_no_lead():
    (verdict,) = evaluate(binary(200, a=1.5, b=1.5)).verdicts
    assert len(verdict.tied) == 1
    assert "cannot tell" in verdict.headline


def test_the_verdict_is_corrected_for_the_number_of_models():
    frame = binary(400).with_columns(a="y", b=pl.when(pl.col("id") < 8).then(1 - pl.col("y")).otherwise("y"))
    crowd = MODELS | {f"copy{number}": {"score": "b"} for number in range(8)}
    assert evaluate(frame, MODELS, ["accuracy"]).verdicts[0].tied == ()
    assert "b" in evaluate(frame, crowd, ["accuracy"]).verdicts[0].tied


def test_holm_stops_at_the_first_test_that_fails():
    assert holm_adjusted(np.array([0.04, 0.001, 0.03])) == pytest.approx([0.06, 0.003, 0.06])


def test_models_meet_the_reference_and_the_leader():
    frame = binary(a=1, b=3).with_columns(c=1 - pl.col("a"))
    results = evaluate(frame, MODELS | {"c": {"score": "c"}}, ["accuracy"], uncertainty={"reference": "c"})
    assert results.comparisons.select("model", "reference").rows() == [("a", "c"), ("b", "c"), ("a", "b")]
    values = dict(results.metrics.select("model", "value").rows())
    assert row(results.comparisons, reference="b")["difference"] == pytest.approx(values["a"] - values["b"])


def test_a_model_no_better_than_the_majority_is_called_out():
    frame = binary(positives=0.1, a=4).with_columns(b=0.1)
    results = evaluate(frame, metrics=["accuracy", "log_loss", "roc_auc"])
    share = frame["y"].mean()
    entropy = -share * np.log(share) - (1 - share) * np.log(1 - share)
    assert results.majority["value"].to_list() == pytest.approx([1 - share, entropy, 0.5])
    assert results.verdicts[0].details[-1].startswith("b does no better than the majority baseline on accuracy")


def test_the_first_metric_with_a_direction_ranks():
    (verdict,) = evaluate(binary(3000, a=1, b=2), metrics=["support", "f1"]).verdicts
    assert (verdict.metric, verdict.ranking) == ("f1", ("b", "a"))


def test_without_intervals_every_level_model_is_named():
    models = MODELS | {"c": {"score": "a"}}
    (verdict,) = evaluate(binary(100).with_columns(b="a"), models, uncertainty=False).verdicts
    assert verdict.headline.startswith("a, b and c are level")


def test_a_lead_that_rests_on_leaving_noise_out_is_qualified():
    frame = binary(100).with_columns(every=pl.col("a").round())
    frame = frame.with_columns(few=pl.when(pl.col("a").is_between(0.2, 0.8)).then(-1).otherwise("every"))
    models = {name: {"cluster": name} for name in ("every", "few")}
    said = {
        metric: " ".join(evaluate(frame, models, [metric], {"features": ["a"]}).verdicts[0].details)
        for metric in ("silhouette", "adjusted_rand")
    }
    assert "leaves out the noise rows of few," in said["silhouette"]
    assert "noise rows" not in said["adjusted_rand"]


def test_a_lead_that_could_not_be_tested_says_so():
    frame = binary(120, a=4).with_columns(good=pl.col("a").round(), pairs=pl.col("id") // 2)
    (verdict,) = evaluate(frame, {name: {"cluster": name} for name in ("good", "pairs")}, ["ari"]).verdicts
    assert verdict.details == ("The lead over pairs has no interval, so it may be noise.",)


def test_a_stray_label_that_ends_a_binary_task_is_pointed_out():
    frame = pl.DataFrame({"y": [0, 1, 1, 0], "sound": [0, 1, 0, 0], "stray": [0, 1, 2, 0]})
    results = evaluate(frame, {name: {"prediction": name} for name in ("sound", "stray")}, ["f1"])
    fix = '`positive: "1"`'
    assert any("every model's metrics are averages" in text and fix in text for text in results.warnings)


def clusterings(metrics, **numbers):
    frame = binary(12).with_columns(**{name: pl.col("id") % number for name, number in numbers.items()})
    (verdict,) = evaluate(frame, {name: {"cluster": name} for name in numbers}, metrics, {"features": ["a"]}).verdicts
    return verdict


@pytest.mark.parametrize("metrics", [["silhouette", "wcss"], ["silhouette", "bcss", "purity"], ["wcss"]])
def test_a_metric_that_more_clusters_always_improve_names_no_winner(metrics):
    verdict = clusterings(metrics, one=1, each=12)
    assert verdict.ranking == ()
    assert verdict.headline.startswith("No model is named best")


def test_wcss_gives_way_to_a_later_metric_unless_the_numbers_of_clusters_are_equal():
    assert clusterings(["wcss", "silhouette"], two=2, four=4).metric == "silhouette"
    assert clusterings(["wcss", "silhouette"], two=2, again=2).metric == "wcss"
    assert "More clusters always improve purity" in " ".join(clusterings(["purity"], two=2, four=4).details)
