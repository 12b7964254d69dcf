"""Fitted estimators, saved models and functions on rows with several labels."""

import joblib
import numpy as np
import polars as pl
import pytest
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier
from sklearn.tree import DecisionTreeClassifier

import evalreport
from evalreport.feeds.kind import kind_named
from tests.data.feeding import CRAMPED, fed, refusal

RANDOM = np.random.default_rng(0)
X = RANDOM.random((150, 3)).astype(np.float32)
TRUTH, GIVEN, NAMES = (RANDOM.random(X.shape) < X).astype(int), X >= 0.5, np.array(["bug", "idea", "urgent"])
ROWS = pl.DataFrame(X).with_columns(y=pl.Series([NAMES[row > 0].tolist() for row in TRUTH]))
KEYS = {"target": "y", "classes": NAMES.tolist()}


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x,
        lambda x: x >= 0.5,
        lambda x: (x >= 0.5).astype(int).tolist(),
        lambda x: dict(zip(NAMES[::-1], x.T[::-1], strict=True)),
        lambda x: [set(NAMES[row >= 0.5]) for row in x],
    ],
)
def test_the_forms_that_a_function_returns(function):
    config = {"datasets": {"d": KEYS}, "models": {"m": {"input": "matrix", "batch_size": 1}}, "uncertainty": False}
    config |= {"metrics": [{"f1": {"average": "micro"}}], "report": {"sections": []}}
    results = evalreport.evaluate(config, {"d": ROWS}, {"m": function})
    assert (results.failures, results.warnings) == ((), ())
    assert results.metrics["value"][0] == pytest.approx(f1_score(TRUTH, GIVEN, average="micro"))


@pytest.mark.parametrize("name", ["m.joblib", "m.onnx"])
@pytest.mark.parametrize("wrapper", [MultiOutputClassifier, OneVsRestClassifier])
def test_saved_models_stream_and_take_thresholds(tmp_path, name, wrapper):
    model = wrapper(LogisticRegression()).fit(X, TRUTH)
    scores = np.column_stack([each.predict_proba(X)[:, 1] for each in model.estimators_])
    joblib.dump(model, tmp_path / "m.joblib")
    (tmp_path / "m.onnx").write_bytes(to_onnx(model, X[:1], options={"zipmap": False}).SerializeToString())
    models = {"m": {"load": name, "trust": True}, "eager": {"load": name, "trust": True, "threshold": {"idea": 0.3}}}
    found = fed(tmp_path, ROWS, KEYS, models, resources=CRAMPED, uncertainty=False)
    assert found.count > 1
    assert np.allclose(found.scores(), scores, atol=1e-5)
    assert np.array_equal(found.batch.predictions["m"].values, model.predict(X))
    assert np.array_equal(found.batch.predictions["eager"].values, scores >= [0.5, 0.3, 0.5])


def test_unnamed_labels_must_match_the_task(tmp_path):
    joblib.dump(DecisionTreeClassifier().fit(X, TRUTH), tmp_path / "m.joblib")
    models = {"m": {"load": "m.joblib", "trust": True}}
    assert "`classes`" in refusal(tmp_path, ROWS, {"target": "y"}, models)
    assert "3 unnamed labels" in fed(tmp_path, ROWS, KEYS | {"classes": ["bug", "idea"]}, models).model().error


def test_a_fit_is_what_scikit_learn_gives(tmp_path):
    entry = {"estimator": "sklearn.tree.DecisionTreeClassifier", "params": {"max_depth": 2}}
    rows = ROWS.with_columns(part=np.where(np.arange(150) < 100, "train", "test"))
    found = fed(tmp_path, rows, KEYS | {"split": {"column": "part"}}, {"m": entry})
    model = DecisionTreeClassifier(max_depth=2, random_state=0).fit(X[:100], TRUTH[:100])
    assert np.array_equal(found.batch.predictions["m"].values, model.predict(X[100:]))
    assert np.allclose(found.scores(), np.stack(model.predict_proba(X[100:]))[:, :, 1].T)
    assert fed(tmp_path, ROWS, KEYS | {"split": {"folds": 3}}, {"m": entry}).scores().shape == (150, 3)


@pytest.mark.parametrize(
    ("function", "keys", "words"),
    [
        (lambda x: 9 * x, {"threshold": {"bug": 4}}, "add a threshold for 'idea', 'urgent'"),
        (lambda x: x, {"threshold": 50}, "`threshold` of 50"),
    ],
)
def test_a_function_that_does_not_match_the_labels_is_refused(function, keys, words):
    config = {"datasets": {"d": KEYS}, "models": {"m": {"input": "matrix", **keys}}}
    with pytest.raises(evalreport.RefusedError, match=words):
        evalreport.evaluate(config, {"d": ROWS}, {"m": function})


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: [["other"]] * len(x), "shares no label"),
        (lambda x: {"bug": 9 * x[:, 0], "idea": 9 * x[:, 1]}, "no score for some labels"),
    ],
)
def test_a_function_with_the_wrong_labels_fails_alone(function, words):
    config = {"datasets": {"d": KEYS}, "models": {"m": {"input": "matrix"}}, "report": {"sections": []}}
    results = evalreport.evaluate(config, {"d": ROWS}, {"m": function, "other": lambda rows: [["bug"]] * len(rows)})
    [failure] = results.failures
    assert failure.name == "m" and words in failure.message
    assert results.metrics.filter(model="other")["value"].count()


def test_an_export_names_each_rows_labels(tmp_path):
    found = fed(tmp_path, ROWS, KEYS, {"m": {"scores": dict(zip(NAMES.tolist(), ROWS.columns, strict=False))}})
    outcomes = kind_named("multilabel").outcomes(found.batch, found.model())
    assert outcomes["truth"].to_list() == ROWS["y"].to_list()
    assert outcomes["prediction"].to_list() == [NAMES[row].tolist() for row in GIVEN]
