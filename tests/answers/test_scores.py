import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

from evalreport.report.page import render_page
from tests.answers.running import evaluated, pasted, refusal, value, warned

CLASSES = ["dog", "cat", "fox"]
TRUTH = ["dog", "cat", "fox", "cat", "dog"]
SCORES = [[0.7, 0.3, 0.0], [0.2, 0.5, 0.3], [0.0, 0.0, 1.0], [0.6, 0.3, 0.1], [0.5, 0.25, 0.25]]
MAPS = [{name: score for name, score in zip(CLASSES, own, strict=True) if score} for own in SCORES]
PACKED = {"m": {"scores": "p"}}


def spark(own):
    places = [place for place, score in enumerate(own) if score]
    if len(places) == len(own):
        return {"type": 1, "size": None, "indices": None, "values": own}
    return {"type": 0, "size": len(own), "indices": places, "values": [own[place] for place in places]}


def spark_text(vector):
    return str(vector["values"]) if vector["type"] else f"({vector['size']},{vector['indices']},{vector['values']})"


PAIRS = [[{"label": name, "score": score} for name, score in own.items()] for own in MAPS]
FORMS = {
    "list": SCORES,
    "array": np.array(SCORES),
    "JSON list": [json.dumps(own) for own in SCORES],
    "NumPy text": [str(np.array(own)) for own in SCORES],
    "NumPy scalars": [str(list(np.array(own))) for own in SCORES],
    "struct": pl.DataFrame(MAPS).to_struct(),
    "map": pl.Series(MAPS, dtype=pl.Map(pl.String, pl.Float64)),
    "JSON map": [json.dumps(own) for own in MAPS],
    "Python map": [str(own) for own in MAPS],
    "NumPy keys": [str(dict(zip(np.array(CLASSES), np.array(own), strict=True))) for own in SCORES],
    "PostgreSQL array": ["{" + json.dumps(own)[1:-1] + "}" for own in SCORES],
    "tensor": [f"tensor({own}, device='cuda:0')" for own in SCORES],
    "tuples": [str(list(zip(CLASSES, own, strict=True))) for own in SCORES],
    "labels beside scores": [{"sequence": "a", "labels": CLASSES[::-1], "scores": own[::-1]} for own in SCORES],
    "pairs": PAIRS,
    "pairs in a list": [str([own]) for own in PAIRS],
    "JSON pairs": [json.dumps(own) for own in PAIRS],
    "Spark": pl.DataFrame([spark(own) for own in SCORES]).to_struct(),
    "Spark JSON": [json.dumps({k: v for k, v in spark(own).items() if v is not None}) for own in SCORES],
    "Spark text": [spark_text(spark(own)) for own in SCORES],
}


@pytest.mark.parametrize("form", FORMS)
def test_one_column_of_scores_in_any_form(form):
    results = evaluated({"y": TRUTH, "p": FORMS[form]}, {"classes": CLASSES}, PACKED, ["log_loss", "accuracy"])
    expected = sk.log_loss([CLASSES.index(name) for name in TRUTH], SCORES)
    assert (value(results, "log_loss"), value(results, "accuracy")) == pytest.approx((expected, 0.8))
    assert not results.warnings


def test_a_streamed_map_may_show_a_class_late(tmp_path):
    maps = [{"a": -0.1, "b": -2.0}] * 6000 + [{"c": -0.2, "a": -3.0}]
    rows = pl.DataFrame({"y": ["a", "b"] * 3000 + ["c"], "p": map(json.dumps, maps)})
    rows.write_csv(tmp_path / "d.csv")
    results = evaluated(None, {"path": str(tmp_path / "d.csv")}, PACKED, engine={"memory": "1MB"})
    assert value(results, "accuracy") == pytest.approx(3001 / 6001)


@pytest.mark.parametrize(
    ("scores", "keys", "words"),
    [
        (SCORES, {}, "List them under the dataset's `classes`"),
        ([own[:2] for own in SCORES], {"classes": CLASSES}, "`classes` lists 3"),
        ([*SCORES[:4], [0.5, 0.5]], {"classes": CLASSES}, "row 5"),
        ([*SCORES[:4], None], {"classes": CLASSES}, "is missing"),
        ([0.5] * 5, {}, "under `score`"),
        (["[0.5, high]"] * 5, {}, "not a list of numbers"),
        (['{"dog": '] * 5, {}, "not a list of numbers"),
        ([{"dog": 0.5, "cat": 0.5}] * 5, {}, "'fox'"),
    ],
)
def test_scores_that_cannot_be_matched_are_refused(scores, keys, words):
    assert words in refusal({"y": TRUTH, "p": scores}, keys, PACKED)


def test_a_hair_outside_is_clipped_but_tiny_margins_are_not():
    model = {"m": {"score": "s"}}
    results = evaluated({"y": [1, 0, 1, 0], "s": [1.00001, -1e-7, 0.4, 0.25]}, {}, model, ["brier"])
    assert value(results, "brier") == pytest.approx((0.36 + 0.0625) / 4) and "clipped" in warned(results)
    tiny = evaluated({"y": [1, 0, 1, 0], "s": [-1e-5, -2e-5, 1e-5, -3e-5]}, {}, model, ["roc_auc", "brier"])
    assert (value(tiny, "roc_auc"), value(tiny, "brier")) == (1, None)


def test_infinite_scores_rank_at_the_ends_and_can_be_drawn():
    rows = {"y": [1, 0, 1, 0, 1, 0], "s": [np.inf, -1, 0.5, -np.inf, -np.inf, 1e6]}
    results = evaluated(rows, {}, {"m": {"score": "s", "threshold": -50}}, ["roc_auc", "recall"], report={})
    assert value(results, "roc_auc") == pytest.approx(sk.roc_auc_score(rows["y"], np.clip(rows["s"], -1e9, 1e9)))
    assert value(results, "recall") == pytest.approx(2 / 3)
    assert not results.failures and "infinite scores" in render_page(results)


def classified(classes):
    random = np.random.default_rng(4)
    scores = random.dirichlet([1] * len(classes), 200)
    truth = (scores.cumsum(1) < random.random((200, 1))).sum(1)
    rows = {"y": np.array(classes)[truth], "p": np.array(classes)[scores.argmax(1)], "sure": scores.max(1)}
    return rows | {f"p_{name}": column for name, column in zip(classes, scores.T, strict=True)}


@pytest.mark.parametrize(("classes", "keys"), [("ab", {"positive": "a"}), ("ab", {}), ("abc", {})])
def test_confidence_gives_what_the_full_scores_do(classes, keys):
    models = {"m": {"prediction": "p", "confidence": "sure"}, "full": {"scores": "p_{class}"}}
    results = evaluated(classified(list(classes)), keys, models, ["calibration_error", "roc_auc", "log_loss"])
    assert value(results, "calibration_error") == pytest.approx(value(results, "calibration_error", "full"))
    for name in ("roc_auc", "log_loss"):
        assert value(results, name) == (pytest.approx(value(results, name, "full")) if classes == "ab" else None)


@pytest.mark.parametrize("whole", [1, 100])
@pytest.mark.parametrize("model", [{"prediction": "p", "score": "sure"}, {"score": "sure"}])
def test_a_confidence_given_as_a_score_is_refused_until_a_key_says_what_it_is(model, whole):
    rows = classified(["no", "yes"])
    rows["sure"] = rows["sure"] * whole
    text = refusal(rows, {}, {"m": model})
    assert "`confidence`" in text
    results = evaluated(rows, {}, {"m": pasted(text, "scores")}, ["roc_auc"])
    assert value(results, "roc_auc") == pytest.approx(sk.roc_auc_score(rows["y"], rows["sure"]))


def test_high_scores_that_part_the_classes_are_no_confidence():
    rows = classified(["no", "yes"])
    similar = rows | {"s": 0.7 + 0.1 * (rows["y"] == "yes") + 0.1 * rows["p_yes"]}
    assert value(evaluated(similar, {}, {"m": {"score": "s"}}, ["roc_auc"]), "roc_auc") == 1
    assert not evaluated(rows, {}, {"m": {"prediction": "p", "score": "p_yes"}}).warnings
    strict = rows | {"p": np.where(rows["sure"] > 0.8, "yes", "no")}
    assert not evaluated(strict, {}, {"m": {"prediction": "p", "score": "sure"}}).warnings
    assert "between 0 and 1" in refusal(
        rows | {"sure": rows["sure"] * 100}, {}, {"m": {"prediction": "p", "confidence": "sure"}}
    )


def test_sets_of_labels_take_infinite_scores_too():
    rows = {"y": [["a", "b"], ["a"], ["b"]], "sa": [np.inf, 2, -np.inf], "sb": [1.0, -np.inf, 3]}
    assert value(evaluated(rows, {}, {"m": {"scores": "s{class}", "threshold": -9}}), "accuracy") == 1


@pytest.mark.parametrize("spell", [dict, list])
def test_numbered_classes_as_python_prints_them(spell):
    rows = {"y": [0, 1, 1], "p": [str(spell(enumerate([1 - p, p]))) for p in (0.2, 0.7, 0.4)]}
    assert value(evaluated(rows, {}, PACKED, ["brier"]), "brier") == pytest.approx((0.04 + 0.09 + 0.36) / 3)


@pytest.mark.parametrize("form", [{"scores": "p"}, {"scores": "s{class}"}])
def test_two_logits_are_ranked_by_their_difference(form):
    random = np.random.default_rng(0)
    truth = random.integers(0, 2, 100)
    logits = random.normal(size=(100, 2)) + np.eye(2)[truth] + 5 * random.normal(size=(100, 1))
    rows = {"y": truth, "p": logits, "s0": logits[:, 0], "s1": logits[:, 1]}
    results = evaluated(rows, {}, {"m": form}, ["roc_auc", "accuracy"])
    assert value(results, "roc_auc") == pytest.approx(sk.roc_auc_score(truth, logits[:, 1] - logits[:, 0]))
    assert value(results, "accuracy") == pytest.approx(np.mean(logits.argmax(1) == truth))


def test_a_threshold_on_two_percentages_applies_to_the_positive_one():
    rows = {"y": [0, 1, 1], "p": [[45.0, 55.0], [35.0, 65.0], [10.0, 90.0]]}
    assert value(evaluated(rows, {}, {"m": {"scores": "p", "threshold": 60}}), "accuracy") == 1


def test_more_logits_rank_as_their_softmax_does():
    rows = classified(list("abc"))
    scores = np.column_stack([rows[f"p_{name}"] for name in "abc"])
    rows["logits"] = np.log(scores) + np.random.default_rng(0).normal(0, 5, (200, 1))
    results = evaluated(rows, {"classes": list("abc")}, {"m": {"scores": "logits"}}, ["roc_auc"])
    assert value(results, "roc_auc") == pytest.approx(sk.roc_auc_score(rows["y"], scores, multi_class="ovr"))


def test_scores_that_move_together_need_to_be_called_logits_or_not():
    rows = classified(list("abc"))
    scores = np.column_stack([rows[f"p_{name}"] for name in "abc"])
    rows["p"] = np.log(scores) + np.random.default_rng(0).normal(0, 5, (200, 1))
    assert "`logits: true`" in refusal(rows, {"classes": list("abc")}, PACKED)
    for logits, ranked in ((True, scores), (False, rows["p"])):
        results = evaluated(rows, {"classes": list("abc")}, {"m": {"scores": "p", "logits": logits}}, ["roc_auc"])
        expected = sk.roc_auc_score(np.array(rows["y"])[:, None] == list("abc"), ranked)
        assert value(results, "roc_auc") == pytest.approx(expected)


def test_raising_every_score_earns_no_log_loss():
    rows = {"y": [0, 1, 2], "p": 0.9 + np.eye(3) / 10}
    results = evaluated(rows, {}, PACKED, ["log_loss", "roc_auc"])
    assert (value(results, "log_loss"), value(results, "roc_auc")) == (None, 1)


@pytest.mark.parametrize(
    ("truth", "dataset", "key", "metric", "right"),
    [([0, 1] * 2, {}, "score", "roc_auc", 1), ([0.5, 0.9, 0.1, 0.7], {"task": "regression"}, "prediction", "mae", 0.1)],
)
def test_a_code_among_a_models_numbers_is_refused(tmp_path, truth, dataset, key, metric, right):
    pl.DataFrame({"y": truth, "p": [0.2, 0.9, 0.1, -999]}).write_csv(path := tmp_path / "d.csv")
    dataset, models = dataset | {"path": str(path)}, {"m": {key: "p"}}
    dataset |= pasted(refusal(None, dataset, models, [metric]), "read") | {"missing": "drop"}
    assert value(evaluated(None, dataset, models, [metric]), metric) == pytest.approx(right)


def test_a_threshold_on_another_scale_is_refused():
    assert "`threshold` of 50" in refusal({"y": [0, 1], "s": [0.2, 0.7]}, {}, {"m": {"score": "s", "threshold": 50}})
