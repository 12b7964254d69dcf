import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold

from tests.engine.common import binary, evaluate, row

MODEL = {"m": {"estimator": "sklearn.linear_model.LogisticRegression"}}


@pytest.mark.parametrize("repeats", [1, 2])
def test_labels_pool_rankings_average_over_folds_and_repeats_are_averaged(repeats):
    frame = binary(150).select("y", "a", "b")
    features, y = frame.drop("y").to_numpy(), frame["y"].to_numpy()
    held_out, aucs = np.zeros((repeats, len(y))), []
    splits = RepeatedStratifiedKFold(n_splits=3, n_repeats=repeats, random_state=0).split(features, y)
    for fold, (train, test) in enumerate(splits):
        scores = LogisticRegression().fit(features[train], y[train]).predict_proba(features[test])[:, 1]
        held_out[fold // 3, test] = scores
        aucs.append(metrics.roc_auc_score(y[test], scores))
    found = evaluate(frame, MODEL, ["roc_auc", "f1", "log_loss"], {"split": {"folds": 3, "repeats": repeats}}).metrics
    expected = {
        "roc_auc": np.mean(aucs),
        "f1": np.mean([metrics.f1_score(y, scores > 0.5) for scores in held_out]),
        "log_loss": np.mean([metrics.log_loss(y, scores) for scores in held_out]),
    }
    for metric, value in expected.items():
        overall = row(found, metric=metric)
        assert (overall["value"], overall["n"]) == (pytest.approx(value), 150)
        assert overall["low"] < value < overall["high"]
    for fold, auc in enumerate(aucs, start=1):
        assert row(found, metric="roc_auc", slice=f"cv_fold={fold}")["value"] == pytest.approx(auc)


def test_repeats_do_not_narrow_the_interval_as_new_rows_would():
    frame = binary(300).select("y", "a", "b")
    once, often = (
        row(evaluate(frame, MODEL, ["accuracy"], {"split": {"folds": 3, "repeats": repeats}}).metrics)["error"]
        for repeats in (1, 4)
    )
    assert often == pytest.approx(once, rel=0.15)


def test_a_slice_averages_the_folds_in_which_it_is_defined():
    frame = binary(150).select("y", "a", "b")
    frame = frame.with_columns(rare=(pl.col("y") == 0) | (pl.col("y").cum_sum() == 1))
    found = evaluate(frame, MODEL, ["roc_auc"], {"split": {"folds": 3}, "slices": ["rare"]}).metrics
    assert "1 of 3 folds" in row(found, slice="rare=true")["note"]


def test_only_a_model_that_is_fitted_for_each_fold_is_widened():
    frame, dataset = binary(150).select("y", "a", "b"), {"features": ["a"]}
    given = {"given": {"score": "b"}}
    folded = evaluate(frame, MODEL | given, ["accuracy"], dataset | {"split": {"folds": 5}}).metrics
    alone = evaluate(frame, given, ["accuracy"]).metrics
    assert row(folded, model="given")["error"] == pytest.approx(row(alone)["error"])
    assert row(folded, model="m")["inflation"] == pytest.approx(1.5)
    assert row(folded, model="m", slice="cv_fold=1")["inflation"] == 1
