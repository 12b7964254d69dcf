"""Exports of skl2onnx, onnxmltools and CatBoost, and networks built with ONNX's own helpers."""

import numpy as np
import onnx
import polars as pl
import pytest
from onnx import helper, numpy_helper
from scipy.special import softmax
from skl2onnx import to_onnx
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import SVC

from tests.data.feeding import CRAMPED, fed, holds, refusal

IRIS = load_iris()
ROWS = IRIS.data.astype(np.float32)
RANDOM = np.random.default_rng(0)
WEIGHTS = {width: RANDOM.normal(size=(4, width)).astype(np.float32) for width in (1, 2, 3, 8)}
BINARY = (IRIS.target == 2).astype(int)


def table(truth=BINARY):
    return pl.DataFrame(ROWS).with_columns(y=truth)


def network(outputs, shape=("batch", 4), dtype=np.float32):
    """One linear layer for each output, given by its name and its weights."""
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    nodes = [helper.make_node("Flatten", ["x"], ["flat"])]
    nodes += [helper.make_node("MatMul", ["flat", f"w{place}"], [name]) for place, name in enumerate(outputs)]
    weights = [numpy_helper.from_array(each.astype(dtype), f"w{place}") for place, each in enumerate(outputs.values())]
    results = [helper.make_tensor_value_info(name, kind, [shape[0], "width"]) for name in outputs]
    graph = helper.make_graph(nodes, "net", [helper.make_tensor_value_info("x", kind, shape)], results, weights)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def saved(folder, graph, **keys):
    onnx.save(graph, folder / "m.onnx")
    return {"m": {"load": "m.onnx", **keys}}


def difference(weights=WEIGHTS[2]):
    return ROWS @ (weights[:, 1] - weights[:, 0])


def test_side_files_are_read_from_beside_the_graph_and_again_when_they_change(tmp_path, monkeypatch):
    def export(folder, weights):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "m.data").unlink(missing_ok=True)
        options = {"save_as_external_data": True, "location": "m.data", "size_threshold": 0}
        onnx.save(network({"logits": weights}), tmp_path / folder / "m.onnx", **options)

    export("a", WEIGHTS[2])
    export("b", -WEIGHTS[2])
    models = {name: {"load": f"{name}/m.onnx"} for name in "ab"}
    monkeypatch.chdir(tmp_path / "a")
    found = fed(tmp_path, table(), models=models)
    assert np.allclose([found.scores("a"), found.scores("b")], [difference(), -difference()], atol=1e-4)
    monkeypatch.chdir(tmp_path)
    export("b", 2 * WEIGHTS[2])
    assert np.allclose(fed(tmp_path, table(), models=models).scores("b"), 2 * difference(), atol=1e-4)
    (tmp_path / "b" / "m.data").unlink()
    assert "m.data" in refusal(tmp_path, table(), models=models)


@pytest.mark.parametrize(
    "outputs",
    [
        {"logits": WEIGHTS[2], "embedding": WEIGHTS[8]},
        {"hidden": -WEIGHTS[2], "out": WEIGHTS[2]},
        {"output_0": WEIGHTS[8], "output_1": WEIGHTS[2], "output_2": WEIGHTS[3]},
        {"logits": WEIGHTS[2], "z": -WEIGHTS[2]},
    ],
)
def test_the_scores_are_chosen_by_name_and_shape_and_two_logits_rank_by_their_difference(tmp_path, outputs):
    found = fed(tmp_path, table(), models=saved(tmp_path, network(outputs)))
    assert np.allclose(found.scores(), difference(), atol=1e-4)


def test_outputs_that_cannot_be_told_apart_are_listed_and_can_be_named(tmp_path):
    graph = network({"left": WEIGHTS[2], "right": -WEIGHTS[2]})
    assert holds(refusal(tmp_path, table(), models=saved(tmp_path, graph)), "'left'", "'right'", "`output: left`")
    found = fed(tmp_path, table(), models=saved(tmp_path, graph, output="right"))
    assert np.allclose(found.scores(), -difference(), atol=1e-4)
    assert "no output 'up'" in refusal(tmp_path, table(), models=saved(tmp_path, graph, output="up"))


def test_more_logits_rank_as_their_softmax(tmp_path):
    found = fed(tmp_path, table(IRIS.target), models=saved(tmp_path, network({"logits": WEIGHTS[3] / 4})))
    assert np.allclose(1 / (1 + np.exp(-found.scores())), softmax(ROWS @ WEIGHTS[3] / 4, axis=1), atol=1e-5)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((1, 4), np.float32),
        ((32, 4), np.float32),
        (("batch", "features"), np.float64),
        (("batch", 1, 2, 2), np.float32),
        (("batch", "steps", 2), np.float32),
        ((None, 4), np.float16),
    ],
)
def test_fixed_batches_symbolic_dimensions_and_half_precision(tmp_path, shape, dtype):
    models = saved(tmp_path, network({"logits": WEIGHTS[2]}, shape, dtype))
    found = fed(tmp_path, table(), models=models, resources=CRAMPED)
    assert found.count > 1
    assert np.allclose(found.scores(), difference(), atol=0.05 if dtype == np.float16 else 1e-4)


def test_a_number_too_large_for_half_precision_fails_the_model(tmp_path):
    models = saved(tmp_path, network({"logits": WEIGHTS[2]}, dtype=np.float16))
    assert "too large" in fed(tmp_path, table().with_columns(column_0=1e6), models=models).model().error


def test_a_column_of_lists_is_spread_over_the_input(tmp_path):
    rows = pl.DataFrame({"embedding": ROWS, "y": BINARY})
    found = fed(tmp_path, rows, models=saved(tmp_path, network({"logits": WEIGHTS[2]})))
    assert np.allclose(found.scores(), difference(), atol=1e-4)


@pytest.mark.parametrize("truth", [IRIS.target, IRIS.target_names[IRIS.target], BINARY])
def test_an_output_for_each_class(tmp_path, truth):
    model = LogisticRegression(max_iter=500).fit(ROWS, truth)
    found = fed(tmp_path, table(truth), models=saved(tmp_path, to_onnx(model, ROWS[:1], options={"zipmap": "columns"})))
    expected = model.predict_proba(ROWS)
    assert np.allclose(found.scores(), expected[:, 1] if truth is BINARY else expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore::FutureWarning")  # from the exporter
@pytest.mark.parametrize(
    ("truth", "zipmap"), [(IRIS.target, True), (IRIS.target, False), (IRIS.target + BINARY * (ROWS[:, 0] > 6.9), False)]
)
def test_one_against_one_margins_are_not_scores(tmp_path, truth, zipmap):
    for shape, scores in (("ovo", "none"), ("ovr", "margins")):
        model = SVC(decision_function_shape=shape).fit(ROWS, truth)
        found = fed(
            tmp_path, table(truth), models=saved(tmp_path, to_onnx(model, ROWS[:1], options={"zipmap": zipmap}))
        )
        assert (found.model().scores, "pairs" in found.warnings) == (scores, shape == "ovo")
        assert found.labels() == model.predict(ROWS).astype(str).tolist()
    assert np.allclose(found.scores(), model.decision_function(ROWS), atol=1e-3)


def test_a_confidence_beside_the_labels_is_not_the_positive_score(tmp_path):
    graph = to_onnx(LogisticRegression().fit(ROWS, BINARY), ROWS[:1], options={"zipmap": False}, target_opset=13)
    graph.graph.node.append(helper.make_node("ReduceMax", ["probabilities"], ["confidence"], axes=[1]))
    graph.graph.output[1].CopyFrom(helper.make_tensor_value_info("confidence", onnx.TensorProto.FLOAT, [None, 1]))
    found = fed(tmp_path, table(), models=saved(tmp_path, graph))
    assert (found.model().scores, "only its labels" in found.warnings) == ("none", True)


def test_numbered_outputs_follow_the_declared_classes(tmp_path):
    models = saved(tmp_path, network({"logits": WEIGHTS[2]}))
    assert "`classes`" in refusal(tmp_path, table(BINARY + 1), models=models)
    found = fed(tmp_path, table(BINARY + 1), {"target": "y", "classes": [1, 2], "positive": 2}, models)
    assert np.allclose(found.scores(), difference(), atol=1e-4)


def test_regressors(tmp_path):
    amounts, model = table(ROWS[:, 0] * 1.37), Ridge().fit(ROWS, ROWS[:, 1])
    for graph, expected in (
        (to_onnx(model, ROWS[:1]), model.predict(ROWS)),
        (network({"out": WEIGHTS[1], "embedding": WEIGHTS[8]}), ROWS @ WEIGHTS[1][:, 0]),
    ):
        found = fed(tmp_path, amounts, {"target": "y", "task": "regression"}, saved(tmp_path, graph))
        assert np.allclose(found.batch.predictions["m"].values, expected, atol=1e-4)


def test_boosters_exports_take_missing_numbers(tmp_path):
    from catboost import CatBoostClassifier
    from onnxmltools import convert_xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType
    from xgboost import XGBClassifier

    rows = np.where(RANDOM.random(ROWS.shape) < 0.1, np.nan, ROWS).astype(np.float32)
    trees = XGBClassifier(n_estimators=3, n_jobs=1).fit(rows, IRIS.target)
    models = saved(tmp_path, convert_xgboost(trees, initial_types=[("x", FloatTensorType([None, 4]))]))
    cat = CatBoostClassifier(3, silent=True, allow_writing_files=False, thread_count=1).fit(rows, IRIS.target)
    cat.save_model(tmp_path / "c.onnx", format="onnx")
    found = fed(tmp_path, pl.DataFrame(rows).with_columns(y=IRIS.target), models=models | {"c": {"load": "c.onnx"}})
    assert np.allclose(found.scores(), trees.predict_proba(rows), atol=1e-5)
    assert np.allclose(found.scores("c"), cat.predict_proba(rows), atol=1e-5)
