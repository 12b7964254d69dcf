import numpy as np
import polars as pl
import pytest
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression

import evalreport

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(4000, 3))
KIND = RANDOM.choice(["a", "b", "c"], 4000)
Y = 2 * X[:, 0] + X[:, 1] + RANDOM.normal(size=4000)
ROWS = pl.DataFrame(X, schema=["strong", "weak", "idle"]).with_columns(y=Y)
LINEAR = {"estimator": "sklearn.linear_model.LinearRegression"}


def importance(rows, dataset=None, models=None, objects=None, metric="mse", **top):
    config = {"datasets": {"d": {"target": "y"} | (dataset or {})}, "metrics": [metric], "analyses": ["importance"]}
    config |= {"report": {"sections": []}} | ({"models": models} if models else {}) | top
    results = evalreport.evaluate(config, {"d": rows}, objects)
    assert not results.failures
    return {(row["model"], row["feature"]): row for row in results.analyses["importance"].to_dicts()}


def test_fitted_saved_and_function_models_agree_with_scikit_learn():
    part = np.where(np.arange(4000) < 1000, "train", "test")
    fitted = LinearRegression().fit(X[:1000], Y[:1000])
    objects = {"saved": fitted, "function": lambda rows: fitted.predict(rows.to_numpy())}
    models = {"fitted": LINEAR, "frame": LINEAR | {"input": "frame"}}
    found = importance(ROWS.with_columns(part=part), {"split": {"column": "part"}}, models, objects)
    peer = permutation_importance(fitted, X[1000:], Y[1000:], scoring="neg_mean_squared_error", random_state=0)
    for feature, expected in zip(["strong", "weak", "idle"], peer.importances_mean, strict=True):
        row = found["fitted", feature]
        assert row["low"] < expected < row["high"] and row["value"] == pytest.approx(expected, rel=0.05, abs=0.005)
        assert [found[name, feature]["value"] for name in ("frame", *objects)] == pytest.approx([row["value"]] * 3)
    assert not any(row["flagged"] for row in found.values())


def test_an_unused_feature_is_zero_and_one_that_misleads_is_flagged():
    found = importance(ROWS[:600], objects={"m": lambda rows: 2 * rows["strong"] - rows["weak"]})
    assert [found["m", "idle"][field] for field in ("low", "value", "high", "flagged")] == [0, 0, 0, False]
    assert (found["m", "weak"]["high"] < 0, found["m", "weak"]["flagged"]) == (True, True)


def test_a_text_feature_is_shuffled_whole_over_repeated_folds_of_groups():
    rows = ROWS[:300].select("idle", kind=KIND[:300], y=KIND[:300] == "b", g=np.arange(300) // 3)
    models = {"m": {"estimator": "sklearn.tree.DecisionTreeClassifier"}}
    found = importance(rows, {"group": "g", "split": {"folds": 2, "repeats": 2}}, models, metric="accuracy")
    assert list(found) == [("m", "kind"), ("m", "idle")]
    assert 0 < found["m", "kind"]["low"] < 4 / 9 < found["m", "kind"]["high"]


def test_what_cannot_be_measured_says_why():
    assert "columns" in importance(ROWS[:50], models={"m": {"prediction": "weak"}})["m", None]["note"]
    few = importance(ROWS[:12], objects={"m": lambda rows: rows["strong"]})["m", "strong"]
    assert (few["low"], few["note"]) == (None, "too few rows")
    [streamed] = importance(
        pl.concat([ROWS] * 3), objects={"m": lambda rows: rows["strong"]}, engine={"memory": "1MB"}
    ).values()
    assert "in memory" in streamed["note"]
