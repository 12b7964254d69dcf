import polars as pl
import pytest

import evalreport
from tests.engine.common import binary, evaluate, multiclass, row

LABELS = ["f1", "accuracy", "balanced_accuracy", "precision", "recall", "specificity", "mcc"]
SCORES, PROBABILITIES = ["roc_auc", "average_precision"], ["log_loss", "brier"]
GEOMETRY, AGREEMENT = (
    ["silhouette", "calinski_harabasz", "davies_bouldin", "wcss"],
    ["adjusted_rand", "normalized_mutual_info"],
)
FRAME = binary(80).with_columns(margin=4 * pl.col("a") - 2, guess=pl.col("a").round(), noisy=pl.col("id") % 3 - 1)
ONE = {"m": {"score": "a"}}


def names(*arguments, frame=FRAME, **options):
    return (
        evaluate(frame, *arguments, uncertainty=False, **options)
        .metrics["metric"]
        .unique(maintain_order=True)
        .to_list()
    )


@pytest.mark.parametrize(
    ("models", "dataset", "expected"),
    [
        ({"m": {"prediction": "guess"}}, {}, LABELS),
        ({"m": {"score": "margin", "threshold": 0}}, {}, ["roc_auc", *LABELS, "average_precision"]),
        (ONE, {}, ["roc_auc", *LABELS, "average_precision", *PROBABILITIES]),
        (ONE | {"rule": {"prediction": "guess"}}, {}, LABELS + SCORES + PROBABILITIES),
        ({"m": {"cluster": "region"}}, {"features": ["a"], "target": None}, GEOMETRY),
        ({"m": {"cluster": "region"}}, {"features": ["a"]}, GEOMETRY + AGREEMENT),
        ({"m": {"cluster": "noisy"}}, {"features": ["a"]}, [*GEOMETRY, *AGREEMENT, "noise_share"]),
    ],
)
def test_the_default_metrics_suit_what_the_models_offer(models, dataset, expected):
    assert names(models, None, dataset) == expected


def test_many_classes_are_ranked_by_f1():
    assert names({"m": {"scores": "p_{class}"}}, frame=multiclass(80)) == LABELS + SCORES + PROBABILITIES


def test_a_kind_with_no_metric_listed_keeps_its_defaults():
    assert names(ONE | {"c": {"cluster": "region"}}, ["mcc"], {"features": ["b"]}) == ["mcc", *GEOMETRY, *AGREEMENT]


def keys(*metrics):
    results = evaluate(FRAME, ONE, list(metrics), uncertainty=False)
    return {one.name: row(results.metrics, metric=one.name)["key"] for one in results.definitions}


def test_a_synonym_an_alias_or_a_default_written_out_keeps_the_key():
    assert keys("tpr") == {"tpr": keys("recall")["recall"]}
    assert keys({"sensitivity": {"as": "found"}}) == {"found": keys("recall")["recall"]}
    assert keys({"fbeta": {"beta": 1}}) == keys("fbeta")
    assert keys({"fbeta": {"beta": 2}}) == keys({"fbeta": {"beta": 2.0}}) != keys("fbeta")


def test_one_metric_under_two_names_has_its_rows_twice_and_can_be_gated_by_either():
    gates = [{"metric": "tpr", "min": 0}, {"metric": "recall", "min": 1}]
    results = evaluate(FRAME, ONE, ["recall", "tpr"], gates=gates)
    assert results.gates.select("metric", "passed").rows() == [("tpr", True), ("recall", False)]


@pytest.mark.parametrize(
    ("metrics", "words"),
    [
        (["f1", {"f1": {"average": "macro"}}], "listed twice"),
        (["recal"], "Did you mean 'recall'"),
        (["silhouette"], "no model does clustering"),
    ],
)
def test_a_list_that_cannot_be_met_is_refused(metrics, words):
    with pytest.raises(evalreport.RefusedError, match=words):
        names(ONE, metrics)


def test_the_noise_share_can_be_gated_without_being_listed():
    gates = [{"metric": "noise_share", "max": 0.1}]
    results = evaluate(FRAME, {"m": {"cluster": "noisy"}}, ["wcss"], {"features": ["a"]}, gates=gates)
    assert results.gates.select("metric", "passed").rows() == [("noise_share", False)]
