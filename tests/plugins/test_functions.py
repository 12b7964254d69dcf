import numpy as np
import polars as pl
import pytest

import evalreport
from tests.engine.common import binary, config, evaluate, multiclass, row

ONE = {"a": {"score": "a"}}


def sklearn(name, **options):
    return {f"sklearn.metrics.{name}": options}


def assert_pairs_agree(frame, models, dataset, pairs):
    results = evaluate(frame, models, [one for pair in pairs for one in pair], dataset, uncertainty=False)
    listed = results.definitions[: 2 * len(pairs)]
    values = [row(results.metrics, metric=definition.name)["value"] for definition in listed]
    directions = [definition.better for definition in listed]
    assert None not in values and values[::2] == pytest.approx(values[1::2], rel=1e-9)
    assert directions[::2] == directions[1::2]


@pytest.mark.parametrize("positive", ["cat", "dog"])
def test_a_function_gets_labels_scores_or_probabilities_of_the_positive_class(positive):
    frame = binary().with_columns(pl.col("y").replace_strict({0: "cat", 1: "dog"}))
    pairs = [
        (sklearn("fbeta_score", beta=2), {"fbeta": {"beta": 2}}),
        (sklearn("average_precision_score"), "average_precision"),
        (sklearn("brier_score_loss"), "brier"),
    ]
    assert_pairs_agree(frame, ONE, {"positive": positive, "weight": "w"}, pairs)


def test_a_matrix_of_scores_follows_the_declared_order_of_classes():
    pairs = [
        (sklearn("f1_score", average="macro"), "f1"),
        (sklearn("roc_auc_score", multi_class="ovr"), "roc_auc"),
        (sklearn("log_loss"), "log_loss"),
    ]
    assert_pairs_agree(multiclass(), {"m": {"scores": "p_{class}"}}, {"classes": ["2", "0", "3", "1"]}, pairs)


def test_a_function_of_clusters_gets_the_target_or_the_features_without_noise():
    pairs = [(sklearn("adjusted_rand_score"), "adjusted_rand"), (sklearn("davies_bouldin_score"), "davies_bouldin")]
    frame = binary().with_columns(c=pl.col("id") % 4 - 1)
    assert_pairs_agree(frame, {"m": {"cluster": "c"}}, {"features": ["a", "b"]}, pairs)


@pytest.fixture
def own(tmp_path):
    (tmp_path / "own.py").write_text(
        "import numpy as np\n"
        "def right(truth, guess): return np.mean(truth == guess)\n"
        "def mean(truth, output, times=1): return times * output.mean()\n"
        "def table(truth, guess): return truth == guess\n"
        "def forgetful(truth, guess): truth == guess\n"
    )
    return {"plugins": [str(tmp_path / "own.py")]}


def test_a_function_of_ones_own_gets_slices_intervals_and_comparisons(own):
    results = evaluate(binary(), metrics=["own.right", "accuracy"], dataset={"slices": ["region"]}, **own)
    for table, value in ((results.metrics, "value"), (results.comparisons, "difference")):
        ours, built_in = (table.filter(metric=name) for name in ("own.right", "accuracy"))
        assert len(ours) >= 4 and np.allclose(ours[value], built_in[value])
        assert np.allclose(ours["high"] - ours["low"], built_in["high"] - built_in["low"], rtol=0.3)


def test_options_choose_the_input_and_the_direction_and_pass_the_rest_on(own):
    frame = binary()
    metrics = [{"own.mean": {"input": "scores", "better": "lower", "times": 2}}]
    results = evaluate(frame, ONE, metrics, uncertainty=False, **own)
    assert row(results.metrics)["value"] == pytest.approx(2 * frame["a"].mean())
    assert results.definitions[0].better == "lower"


@pytest.mark.parametrize(
    ("metric", "models", "dataset", "words"),
    [
        ("own.right", ONE, {"weight": "w"}, "takes no sample_weight"),
        (sklearn("recall_score", pos_label=0), ONE, {"positive": "0"}, "leave out 'pos_label'"),
        (
            sklearn("roc_auc_score"),
            {"m": {"scores": {"x": "b", "z": "a"}}},
            {"labels": {0: "x", 1: "z"}},
            "no positive",
        ),
    ],
)
def test_what_a_function_would_get_wrong_is_undefined(own, metric, models, dataset, words):
    found = row(evaluate(binary().with_columns(b=1 - pl.col("a")), models, [metric], dataset, **own).metrics)
    assert found["value"] is None and words in found["note"]


def test_a_slice_that_a_function_rejects_is_undefined():
    frame = binary().with_columns(side="y")
    results = evaluate(frame, ONE, [sklearn("log_loss")], {"slices": ["side"]}, uncertainty=False)
    assert row(results.metrics)["value"] > 0
    assert "undefined for these rows" in row(results.metrics, slice="side=0")["note"]


@pytest.mark.parametrize("name", ["own.table", "own.forgetful"])
def test_a_function_must_return_one_number(own, name):
    (failure,) = evalreport.evaluate(config(ONE, [name], **own), {"d": binary()}).failures
    assert "where one number was expected" in failure.message


def test_many_rows_get_no_interval_and_say_so(own, monkeypatch):
    monkeypatch.setattr("evalreport.metrics.function.MOST_RESAMPLED_ROWS", 599)
    found = row(evaluate(binary(600), ONE, ["own.right"], **own).metrics)
    assert found["low"] is None and "up to 599 rows" in found["note"]


@pytest.mark.parametrize(
    ("metric", "words"),
    [
        ("unlisted.right", "must be listed in `plugins`"),
        (sklearn("no_such_score"), "no_such_score"),
        (sklearn("fbeta_score"), "beta"),
        (sklearn("f1_score", avrage="macro"), "avrage"),
        (sklearn("f1_score", input="label"), "The option 'input'"),
    ],
)
def test_a_wrong_function_or_option_is_refused(metric, words):
    with pytest.raises(evalreport.RefusedError, match=words):
        evaluate(binary(), ONE, [metric])
