import numpy as np
import polars as pl
import pytest
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score

from evalreport import evaluate
from evalreport.data.chunks.packed import UnpackingError, unpack
from tests.data.feeding import csv, fed, holds, refusal

SCORE = "{m: {score: s}}"
PATTERN = {"m": {"scores": "p_{class}"}}


def test_a_score_on_the_threshold_is_positive(tmp_path):
    rows = csv(y=[0, 1, 1], s=[0.2, 0.5, 0.7])
    assert fed(tmp_path, rows, models=SCORE).labels() == ["0", "1", "1"]
    assert fed(tmp_path, rows, models="{m: {score: s, threshold: 0.7}}").labels() == ["0", "0", "1"]
    assert fed(tmp_path, rows, models="{m: {score: s, threshold: 0}}").labels() == ["1", "1", "1"]


def test_a_positive_class_that_sorts_first(tmp_path):
    rows, keys = csv(y=["bad", "good"], p_bad=[0.9, 0.3], p_good=[0.1, 0.7]), "{target: y, positive: bad}"
    for models in (PATTERN, "{m: {score: p_bad}}", "{m: {scores: {bad: p_bad}}}"):
        found = fed(tmp_path, rows, keys, models)
        assert (found.scores().tolist(), found.labels()) == ([0.9, 0.3], ["bad", "good"])
    assert holds(refusal(tmp_path, rows, models="{m: {score: p_bad}}"), "positive", "bad", "good")


def test_scores_outside_zero_and_one_stay_as_they_are(tmp_path):
    rows = csv(y=[0, 1], s=[-3, 60])
    found = fed(tmp_path, rows, models=SCORE)
    assert (found.model().scores, found.scores().tolist()) == ("margins", [-3, 60])
    assert found.batch.predictions["m"].labels is None
    assert "threshold" in found.model().unlabelled
    assert fed(tmp_path, rows, models="{m: {score: s, threshold: 0}}").labels() == ["0", "1"]


def test_the_prediction_column_outranks_the_score(tmp_path):
    rows = csv(y=[0, 1], p=[1, 0], s=[0.1, 0.9])
    assert fed(tmp_path, rows, models="{m: {prediction: p, score: s}}").labels() == ["1", "0"]
    both = "{m: {prediction: p, score: s, threshold: 0.3}}"
    assert holds(refusal(tmp_path, rows, models=both), "`threshold` has no effect", "`prediction`")


def test_columns_match_classes_by_name_and_ties_go_to_the_first(tmp_path):
    rows = csv(y="abc", p_c=[0.4, 0.1, 0.6], P_A=[0.4, 0.2, 0.2], p_b=[0.2, 0.7, 0.2])
    found = fed(tmp_path, rows, models=PATTERN)
    assert found.scores()[0].tolist() == [0.4, 0.2, 0.4]
    assert found.labels() == ["a", "b", "c"]
    assert "letter case" in found.warnings
    assert fed(tmp_path, rows, "{target: y, classes: [c, b, a]}", PATTERN).labels() == ["c", "b", "c"]


@pytest.mark.parametrize("classes", [3, 255, 256, 1000])
def test_the_label_is_the_first_highest(tmp_path, classes):
    scores = np.random.default_rng(0).integers(0, 50, (2 * classes, classes)) / 50
    frame = pl.from_numpy(scores, [f"p_{n}" for n in range(classes)], orient="row")
    found = fed(tmp_path, frame.with_columns(y=np.arange(2 * classes) % classes), models=PATTERN)
    assert np.array_equal(found.batch.predictions["m"].labels, scores.argmax(axis=1))


def test_against_the_rest_the_label_comes_from_all_classes(tmp_path):
    rows = csv(y="abc", p_a=[0.4, 0.2, 0.3], p_b=[0.3, 0.5, 0.3], p_c=[0.3, 0.3, 0.4])
    found = fed(tmp_path, rows, "{target: y, positive: a}", PATTERN)
    assert (found.labels(), found.scores().tolist()) == (["a", "rest", "rest"], [0.4, 0.2, 0.3])


@pytest.mark.parametrize("prefix", ["p_", ""])
def test_a_class_that_the_truth_lacks_still_competes(tmp_path, prefix):
    columns = {f"{prefix}a": [0.6, 0.1], f"{prefix}b": [0.3, 0.2], f"{prefix}c": [0.1, 0.7]}
    found = fed(tmp_path, csv(y="ab", age=[30, 40], **columns), models={"m": {"scores": prefix + "{class}"}})
    assert found.labels() == ["a", "c"]


def test_columns_that_fit_the_pattern_by_chance_are_no_classes(tmp_path):
    rows = csv(y="ab", p_a=[0.6, 0.1], p_b=[0.4, 0.9], p_value=[0.99, 0.99], p_note=["x", "y"])
    assert fed(tmp_path, rows, models=PATTERN).task.classes == ("a", "b")


def test_a_longer_pattern_keeps_its_columns(tmp_path):
    rows = csv(y="ab", p_a=[2, -1], p_b=[0, 3], p_new_a=[0, 9], p_new_b=[5, 1])
    found = fed(tmp_path, rows, models=PATTERN | {"new": {"scores": "p_new_{class}"}})
    assert (found.labels(), found.labels("new")) == (["a", "b"], ["b", "a"])


def test_score_columns_follow_the_labels_map(tmp_path):
    rows = csv(y=["dog", "cat"], **{"p_0.0": [0.1, 0.8], "p_1.0": [0.9, 0.2]})
    assert holds(refusal(tmp_path, rows, models=PATTERN), "cat", "labels")
    assert fed(tmp_path, rows, "{target: y, labels: {0: cat, 1: dog}}", PATTERN).labels() == ["dog", "cat"]


def test_every_true_class_needs_a_column_but_a_declared_one_does_not(tmp_path):
    assert "'c'" in refusal(tmp_path, csv(y="abc", p_a=[1, 0, 0], p_b=[0, 1, 1]), models=PATTERN)
    found = fed(tmp_path, csv(y="ab", p_a=[1, 0], p_b=[0, 1]), "{target: y, classes: [c, a, b]}", PATTERN)
    assert found.scores().tolist() == [[0, 1, 0], [0, 0, 1]]


def test_rows_that_do_not_sum_to_one(tmp_path):
    assert not fed(tmp_path, csv(y="abc", **{f"p_{c}": [0.333] * 3 for c in "abc"}), models=PATTERN).warnings
    found = fed(tmp_path, csv(y="ab", p_a=[0.6, 0.5], p_b=[0.6, 0.5]), models=PATTERN)
    assert "do not sum to 1 in 1 row" in found.warnings
    assert found.scores()[0].tolist() == [0.6, 0.6]


def test_a_threshold_needs_a_positive_class(tmp_path):
    models = {"m": {"scores": "p_{class}", "threshold": 0.3}}
    rows = csv(y="ab", p_a=[0.35, 0.1], p_b=[0.65, 0.9])
    assert "`positive`" in refusal(tmp_path, rows, models=models)
    assert fed(tmp_path, rows, "{target: y, positive: a}", models).labels() == ["a", "b"]


@pytest.mark.filterwarnings("ignore:The y_prob values do not sum to one")
@pytest.mark.parametrize("positive", ["a", "b"])
def test_both_columns_of_a_binary_task_count_as_given(positive):
    truth, scores = np.array(list("abbaab")), np.random.default_rng(0).uniform(0.05, 0.45, (6, 2))
    frame = pl.DataFrame({"y": truth, "p_a": scores[:, 0], "p_b": scores[:, 1]})
    assert values_of(frame, positive, ["log_loss", "brier", {"top_k_accuracy": {"k": 1}}]) == pytest.approx(
        [log_loss(truth, scores), brier_score_loss(truth, scores), np.mean(scores.argmax(1) == (truth == "b"))]
    )


def test_against_the_rest_the_other_class_gets_what_the_positive_leaves():
    truth, scores = np.array(list("abcabc")), np.random.default_rng(0).dirichlet(np.ones(3), 6).round(2)
    frame = pl.from_numpy(scores, ["p_a", "p_b", "p_c"], orient="row").with_columns(y=truth)
    expected = [oracle(truth == "b", scores[:, 1]) for oracle in (log_loss, brier_score_loss, roc_auc_score)]
    assert values_of(frame, "b", ["log_loss", "brier", "roc_auc", "accuracy"]) == pytest.approx(
        [
            *expected,
            np.mean((scores.argmax(1) == 1) == (truth == "b")),
        ]
    )


def values_of(frame, positive, metrics):
    config = {"datasets": {"d": {"target": "y", "positive": positive}}, "models": PATTERN, "metrics": metrics}
    results = evaluate(config | {"uncertainty": False, "report": {"sections": []}}, {"d": frame})
    return results.metrics.filter(pl.col("class").is_null())["value"].to_list()


def test_a_float32_score_on_a_threshold_an_edge_or_a_filters_bound_counts_as_on_it(tmp_path):
    frame = pl.DataFrame({"y": [1, 0, 1], "s": pl.Series([0.7, 0.1, 0.9], dtype=pl.Float32)})
    keys = {"target": "y", "slices": {"column": "s", "bins": [0.7]}}
    found = fed(tmp_path, frame, keys, "{m: {score: s, threshold: 0.7}}")
    assert (found.labels(), found.slices()[0]) == (["1", "0", "1"], "s=[0.7, inf)")
    assert fed(tmp_path, frame, "{target: y, filter: s >= 0.7}", SCORE).task.rows == 2


def test_classes_that_labels_merges_have_their_probabilities_added(tmp_path):
    rows = csv(y="abc", p_a=[0.25, 0.5, 0], p_b=[0.375, 0.25, 0.25], p_c=[0.375, 0.25, 0.75])
    found = fed(tmp_path, rows, "{target: y, labels: {a: b}}", PATTERN)
    assert (found.scores()[:, 0].tolist(), found.labels(), found.warnings) == ([0.625, 0.75, 0.25], list("bbc"), "")
    twice = csv(y=[0, 1], p_0=[1, 0], p_1=[0, 1], p_true=[0, 1])
    assert "both for the class" in refusal(tmp_path, twice, models=PATTERN)
    assert "two classes" in refusal(tmp_path, twice, models="{m: {scores: {0: p_1, 1: p_1}}}")


def test_a_model_of_one_class_against_the_rest_may_speak_of_the_rest(tmp_path):
    rows = csv(y="abc", p_a=[0.75, 0.5, 0], p_rest=[0.25, 0.625, 1], p=[1, 0, 0])
    keys = {"target": "y", "positive": "a"}
    found = fed(tmp_path, rows, keys, PATTERN)
    assert found.labels() == found.truth
    assert found.batch.predictions["m"].negative_scores.tolist() == [0.25, 0.625, 1]
    assert "`labels: {1: a, 0: rest}`" in refusal(tmp_path, rows, keys)
    assert fed(tmp_path, rows, keys | {"labels": {1: "a", 0: "rest"}}).labels() == found.truth


@pytest.mark.parametrize("cell", [{"a": {"x": 1.0, "y": 2.0}, "b": 1.0}, {"a": [1.0]}, [{"k": "a", "v": {"x": 1.0}}]])
def test_nested_values_are_no_scores(cell):
    with pytest.raises(UnpackingError, match="class"):
        unpack(pl.Series([cell, cell]))
