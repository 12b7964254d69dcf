import pickle
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from lightgbm import LGBMClassifier
from onnx import TensorProto, helper
from skl2onnx import to_onnx
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from evalreport.models.saved import loading
from tests.data.feeding import CRAMPED, ROOMY, Elsewhere, csv, fed, holds, refusal

IRIS = load_iris(as_frame=True)
ROWS, NAMES = IRIS.data, IRIS.target_names[IRIS.target]
PLAIN = ROWS.to_numpy(np.float32)
SHUFFLED = ROWS.iloc[:, ::-1].assign(y=NAMES, extra=1).to_csv(index=False)
IN_ORDER = ROWS.assign(y=NAMES).to_csv(index=False)


def logistic(rows=ROWS, truth=NAMES):
    return LogisticRegression(max_iter=500).fit(rows, truth)


def saved(folder, model, name="m.joblib", **keys):
    if name.endswith(".onnx"):
        (folder / name).write_bytes(model.SerializeToString())
    else:
        (skops.io.dump if name.endswith(".skops") else joblib.dump)(model, folder / name)
    return {"m": {"load": name, "trust": name.endswith(".joblib"), **keys}}


@pytest.mark.parametrize("name", ["m.joblib", "m.skops"])
def test_features_are_matched_by_name_and_predicted_in_batches(tmp_path, monkeypatch, name):
    monkeypatch.setattr(loading, "BATCH_ROWS", 40)
    model = logistic()
    found = fed(tmp_path, SHUFFLED, models=saved(tmp_path, model, name))
    assert np.allclose(found.scores(), model.predict_proba(ROWS))
    assert found.labels() == model.predict(ROWS).tolist()


def test_lightgbm_whose_feature_names_lost_their_spaces(tmp_path):
    model = LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1).fit(ROWS, NAMES)
    assert np.allclose(fed(tmp_path, SHUFFLED, models=saved(tmp_path, model)).scores(), model.predict_proba(ROWS))


def test_a_pickle_is_not_opened_without_trust(tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "opened").mkdir, ()

    (tmp_path / "m.pkl").write_bytes(pickle.dumps(Marker()))
    assert "trust: true" in refusal(tmp_path, IN_ORDER, models="{m: {load: m.pkl}}")
    assert not (tmp_path / "opened").exists()
    assert "not a classifier" in refusal(tmp_path, IN_ORDER, models="{m: {load: m.pkl, trust: true}}")
    assert (tmp_path / "opened").exists()


def test_skops_needs_trust_for_types_it_does_not_know(tmp_path):
    tree = DecisionTreeClassifier().fit(ROWS, NAMES)
    assert holds(refusal(tmp_path, SHUFFLED, models=saved(tmp_path, tree, "m.skops")), "Tree", "trust: true")
    assert fed(tmp_path, SHUFFLED, models=saved(tmp_path, tree, "m.skops", trust=True)).labels() == list(NAMES)


@pytest.mark.parametrize("name", ["m.onnx", "m.skops", "m.joblib"])
def test_absent_and_damaged_files(tmp_path, name):
    models = {"m": {"load": name, "trust": True}}
    assert "no file" in refusal(tmp_path, IN_ORDER, models=models)
    (tmp_path / name).write_bytes(b"PK cut short")
    assert "cannot be loaded" in refusal(tmp_path, IN_ORDER, models=models)


def test_features_that_the_dataset_cannot_give(tmp_path):
    models = saved(tmp_path, logistic())
    assert "'petal width (cm)'" in refusal(tmp_path, SHUFFLED.replace("petal width", "pw"), models=models)
    for cell, word in (("", "missing"), ("?", "not a number")):
        assert holds(refusal(tmp_path, SHUFFLED.replace("\n0.2,", f"\n{cell},", 1), models=models), "line 2", word)
    leaky = saved(tmp_path, logistic(ROWS.assign(y=IRIS.target)))
    assert "takes the target" in refusal(tmp_path, SHUFFLED, models=leaky)


def test_unnamed_features_go_by_order(tmp_path):
    models = saved(tmp_path, logistic(PLAIN))
    assert holds(refusal(tmp_path, SHUFFLED, models=models), "4 unnamed", "`features`")
    assert fed(tmp_path, IN_ORDER, models=models).labels() == logistic(PLAIN).predict(PLAIN).tolist()
    found = fed(tmp_path, SHUFFLED, {"target": "y", "features": list(ROWS)}, models)
    assert (found.warnings, found.labels()) == ("", logistic(PLAIN).predict(PLAIN).tolist())


def test_a_models_codes_need_labels(tmp_path):
    models = saved(tmp_path, logistic(truth=IRIS.target))
    assert "`labels`" in refusal(tmp_path, SHUFFLED, models=models)
    found = fed(tmp_path, SHUFFLED, {"target": "y", "labels": {0: "setosa", 1: "versicolor", 2: "virginica"}}, models)
    assert found.labels() == fed(tmp_path, None, {"builtin": "iris"}, models).labels()


@pytest.mark.parametrize("positive", [0, 2])
def test_a_model_trained_on_one_class_against_the_rest(tmp_path, positive):
    model = logistic(truth=(IRIS.target == positive).astype(int))
    found = fed(tmp_path, None, {"builtin": "iris", "positive": positive}, saved(tmp_path, model))
    assert np.allclose(found.scores(), model.predict_proba(ROWS)[:, 1])
    assert np.array_equal(found.batch.predictions["m"].labels, model.predict(ROWS))


@pytest.fixture
def mixed():
    """The encoder ignores what it does not know, so a code read as a number would be lost silently."""
    rows = pd.DataFrame({"zip": ["10", "20"] * 10, "kind": list("uuvv") * 5, "the size": np.arange(20.0)})
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["zip", "kind"]), (StandardScaler(), ["the size"])
    )
    return rows, make_pipeline(encoder, LogisticRegression()).fit(rows, [0, 1] * 10)


@pytest.mark.parametrize("name", ["m.joblib", "m.onnx"])
def test_a_pipeline_gets_text_as_it_was_trained_on_it(tmp_path, mixed, name):
    rows, model = mixed
    exported = to_onnx(model, rows.astype({"the size": np.float32})) if name == "m.onnx" else model
    table = rows.iloc[:, ::-1].assign(y=[0, 1] * 10).to_csv(index=False)
    found = fed(tmp_path, table, models=saved(tmp_path, exported, name))
    assert np.allclose(found.scores(), model.predict_proba(rows)[:, 1], atol=1e-6)


def test_a_pipeline_that_reads_documents(tmp_path):
    texts, truth = ["win money now", "lunch at noon", "win a prize"], ["spam", "ham", "spam"]
    model = make_pipeline(CountVectorizer(), LogisticRegression(C=100)).fit(texts, truth)
    assert fed(tmp_path, csv(y=truth, text=texts), models=saved(tmp_path, model)).labels() == truth


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("rows", [150, 100])
def test_onnx_with_and_without_class_names(tmp_path, zipmap, rows):
    model = logistic(PLAIN)
    exported = to_onnx(model, PLAIN[:1], options={"zipmap": zipmap})
    table = ROWS.assign(y=np.roll(NAMES, 25)).head(rows).to_csv(index=False)
    found = fed(tmp_path, table, models=saved(tmp_path, exported, "m.onnx"))
    assert np.allclose(found.scores(), model.predict_proba(PLAIN[:rows]), atol=1e-5)


@pytest.mark.filterwarnings("ignore::FutureWarning")  # from the exporter
def test_onnx_margins_point_the_right_way(tmp_path):
    truth = (IRIS.target == 2).astype(int)
    model = SVC().fit(PLAIN, truth)
    models = saved(tmp_path, to_onnx(model, PLAIN[:1]), "m.onnx")
    found = fed(tmp_path, ROWS.assign(y=truth).to_csv(index=False), models=models)
    assert found.model().scores == "margins"
    assert np.allclose(found.scores(), model.decision_function(PLAIN), atol=1e-4)


def test_onnx_is_given_no_missing_number(tmp_path):
    models = saved(tmp_path, to_onnx(logistic(PLAIN), PLAIN[:1]), "m.onnx")
    assert holds(refusal(tmp_path, IN_ORDER.replace("\n5.1,", "\n,", 1), models=models), "line 2", "missing")


@pytest.mark.parametrize("name", ["m.joblib", "m.onnx"])
@pytest.mark.parametrize("resources", [CRAMPED, replace(ROOMY, workers=Elsewhere())])
def test_saved_models_stream(tmp_path, name, resources):
    model = logistic(PLAIN)
    exported = to_onnx(model, PLAIN[:1], options={"zipmap": False}) if name == "m.onnx" else model
    found = fed(tmp_path, IN_ORDER, models=saved(tmp_path, exported, name), resources=resources)
    assert found.count > 1
    assert np.allclose(found.scores(), model.predict_proba(PLAIN), atol=1e-5)


@pytest.mark.parametrize("name", ["m.joblib", "m.onnx"])
def test_a_saved_clusterer(tmp_path, name):
    model = KMeans(3, random_state=0).fit(PLAIN.astype(float))
    exported = to_onnx(model, PLAIN[:1].astype(float)) if name == "m.onnx" else model
    found = fed(tmp_path, IN_ORDER, models=saved(tmp_path, exported, name))
    assert (found.task.kind, found.labels()) == ("clustering", model.labels_.astype(str).tolist())


def test_a_saved_model_that_raises_fails_alone(tmp_path):
    broken = logistic()
    broken.coef_ = broken.coef_[:, :2]
    models = saved(tmp_path, broken) | {"n": saved(tmp_path, logistic(), "n.skops")["m"]}
    found = fed(tmp_path, SHUFFLED, models=models)
    assert [model.error is None for model in found.task.models] == [False, True]
    assert list(found.batch.predictions) == ["n"]


class Fussy:
    """Has no `classes_`, and behaves otherwise on the long petals that only late rows have."""

    def __init__(self, late):
        self.late = late

    def predict(self, rows):
        if self.late == "raise" and rows[:, 2].max() > 6:
            raise ValueError("too long")
        return np.where(rows[:, 2] > 6, self.late, "setosa")


@pytest.mark.parametrize("resources", [CRAMPED, replace(ROOMY, workers=Elsewhere())])
def test_what_a_saved_model_does_late_in_a_stream_counts_as_if_it_came_first(tmp_path, resources):
    models = {late or "blank": saved(tmp_path, Fussy(late), f"m{late}.joblib")["m"] for late in ("raise", "", "giant")}
    found = fed(tmp_path, IN_ORDER, models=models, resources=resources)
    assert found.count > 1
    assert "too long" in found.model("raise").error
    assert "no label" in found.model("blank").error
    is_invalid = found.batch.predictions["giant"].labels == len(found.task.classes)
    assert is_invalid.tolist() == (Fussy("giant").predict(ROWS.to_numpy()) == "giant").tolist()


def test_text_that_only_a_saved_model_reads_is_in_the_fingerprint(tmp_path):
    models = saved(tmp_path, make_pipeline(CountVectorizer(), LogisticRegression()).fit(["good", "bad"], ["a", "b"]))
    texts = (["good", "bad"], ["good", "bad"], ["good", "so bad"], ["bad", "good"])
    assert len({fed(tmp_path, csv(y="ab", t=text), models=models).task.fingerprint for text in texts}) == 3


@pytest.mark.parametrize("resources", [ROOMY, CRAMPED])
def test_a_last_batch_of_logits_between_zero_and_one_is_still_logits(tmp_path, monkeypatch, resources):
    monkeypatch.setattr(loading, "BATCH_ROWS", 64)
    x, logit = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, 1]) for name in ("x", "logit"))
    graph = helper.make_graph([helper.make_node("Identity", ["x"], ["logit"])], "net", [x], [logit])
    network = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    rows = csv(y=[0, 1] * 64 + [1], x=[-2, 2] * 64 + [0.25])
    found = fed(tmp_path, rows, models=saved(tmp_path, network, "m.onnx"), resources=resources)
    assert (found.model().scores, found.labels()) == ("margins", found.truth)


def test_a_threshold_on_another_scale_than_the_probabilities_is_refused(tmp_path):
    models = saved(tmp_path, logistic(), threshold=50)
    assert "`threshold` of 50" in refusal(tmp_path, IN_ORDER, {"target": "y", "positive": "setosa"}, models)
