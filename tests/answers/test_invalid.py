import re

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import evalreport
from evalreport.data.chunks.extracting import extracted
from evalreport.report.page import render_page
from tests.answers.running import evaluated, refusal, row, value, warned

LENIENT = {"m": {"prediction": "p", "invalid": "wrong"}}


def answers(classes, rows=300):
    random = np.random.default_rng(1)
    truth = random.choice(classes, rows)
    given = np.where(random.random(rows) < 0.6, truth, random.choice([*classes, "no idea", "", "2.5"], rows))
    return {"y": truth, "p": given, "w": random.uniform(0.5, 2, rows)}


@pytest.mark.parametrize("engine", [{}, {"memory": "1MB"}])
def test_metrics_equal_scikit_learn_with_the_classes_as_labels(engine, tmp_path):
    classes = ["a", "b", "c"]
    rows = answers(classes, 4000)
    pl.DataFrame(rows).write_csv(tmp_path / "d.csv")
    truth, given, weight = rows.values()
    valid, one_label = np.isin(given, classes), np.where(np.isin(given, classes), given, "invalid")
    expected = {
        "accuracy": sk.accuracy_score(truth, given, sample_weight=weight),
        "mcc": sk.matthews_corrcoef(truth, one_label, sample_weight=weight),
        "cohen_kappa": sk.cohen_kappa_score(truth, one_label, sample_weight=weight),
        "answer_rate": np.average(valid, weights=weight),
        "answered_accuracy": sk.accuracy_score(truth[valid], given[valid], sample_weight=weight[valid]),
    }
    metrics = ["accuracy", "mcc", "cohen_kappa"]
    for average in ("macro", "micro", "weighted"):
        found = sk.precision_recall_fscore_support(truth, given, labels=classes, average=average, sample_weight=weight)
        for name, amount in zip(("precision", "recall", "f1"), found, strict=False):
            metrics.append({name: {"average": average, "as": name + average}})
            expected[name + average] = amount
    dataset = {"path": str(tmp_path / "d.csv"), "weight": "w"}
    results = evaluated(None, dataset, LENIENT, metrics, engine=engine, uncertainty={"replicates": 100})
    assert {name: value(results, name) for name in expected} == pytest.approx(expected, abs=1e-12)
    assert all(row(results, name)["low"] < amount < row(results, name)["high"] for name, amount in expected.items())
    [model] = results.tasks[0].models
    assert (results.tasks[0].classes, model.invalid) == (tuple(classes), (~valid).sum())
    assert dict(model.invalid_answers) == {text: (given == text).sum() for text in ("no idea", "", "2.5")}


@pytest.mark.parametrize("method", ["bootstrap", "classical"])
def test_refusing_a_negative_row_is_no_true_negative(method):
    rows = answers(["no", "yes"])
    names = ["specificity", "npv", "precision", "fall_out", "sklearn.metrics.accuracy_score"]
    results = evaluated(rows, {}, LENIENT, names, uncertainty={"method": method, "replicates": 20})
    precision, recall, _, _ = sk.precision_recall_fscore_support(rows["y"], rows["p"], labels=["no", "yes"])
    left_out = np.where(rows["y"] == "no", rows["p"] == "no", rows["p"] != "yes")
    expected = [
        recall[0],
        np.mean(rows["y"][left_out] == "no"),
        precision[1],
        1 - recall[0],
        np.mean(rows["y"] == rows["p"]),
    ]
    assert [value(results, name) for name in names] == pytest.approx(expected)


def test_declared_classes_make_strays_invalid_but_leave_gaps_missing():
    rows, model = {"y": [1, 2, 3] * 4, "p": [1.0, 2.0, 3.0] * 3 + [1.0, 2.0, 2.5]}, {"m": {"prediction": "p"}}
    assert value(evaluated(rows, {"classes": [1, 2, 3]}, model), "answer_rate") == pytest.approx(11 / 12)
    assert "invalid: wrong" in refusal(rows | {"p": [None, *rows["y"][1:]]}, {"classes": [1, 2, 3]}, model)
    assert "holds scores" in refusal(rows | {"p": [0.1, 0.7, 1.0] * 4}, {"classes": [1, 2, 3]}, model)


def test_a_model_that_never_answers_scores_nothing_and_is_warned_of():
    results = evaluated({"y": list("aabb"), "p": list("xxyy")}, {}, LENIENT, ["accuracy", "f1", "mcc"], uncertainty={})
    assert [value(results, name) for name in ("accuracy", "f1", "mcc", "answered_accuracy")] == [0, 0, None, None]
    assert "no class in 4 of 4 rows" in warned(results)


def test_the_page_shows_invalid_answers_as_text_unless_examples_are_hidden():
    rows = {
        "y": list("aabbcc"),
        "p": ["a", "<i>no</i>", "b", "<i>no</i>", "a", None],
        "q": list("aabbcb"),
        "x": range(6),
    }
    models = {"m": LENIENT["m"] | {"confidence": "s"}, "other": {"prediction": "q"}}
    rows |= {"s": [0.5] * 6, "z": [3, 1, 2, 5, 4, 0]}
    results = evaluated(rows, {"features": ["x", "z"]}, models, report={"examples": ["p"]})
    page = render_page(results)
    assert not results.failures and "&lt;i&gt;no&lt;/i&gt;" in page and "<i>no</i>" not in page
    found = {section.name: section.data for section in results.sections}
    assert found["confusion"]["models"]["m"]["invalid"] == [1, 1, 1]
    assert {one["id"] for one in found["disagreement"]["pairs"][0]["rows"]} == {"2", "4", "5", "6"}
    assert "no&lt;/i" not in render_page(evaluated(rows, {}, models, report={}))


def test_a_function_may_answer_in_free_text():
    rows = pl.DataFrame({"y": [True, False, True, False], "text": ["TRUE", "TRUE? No: FALSE", "pass", None]})
    model = {"input": {"column": "text"}, "extract": "(TRUE|FALSE)"}
    config = {"datasets": {"d": {"target": "y"}}, "models": {"m": model}, "report": {"sections": []}}
    results = evalreport.evaluate(config, {"d": rows}, models={"m": lambda texts: texts})
    assert (value(results, "accuracy"), value(results, "answer_rate")) == (0.5, 0.5)
    assert dict(results.tasks[0].models[0].invalid_answers) == {"": 1}  # one row said "pass"


PATTERNS = [r"(\d+)", r"\b([ab])\b", r"(?i)A: ?(\w)?", r"(?m)^(\w+)$", r"a(b)|b", r"[ab]+", r"(?P<x>a+)(b)"]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_extract_gives_the_first_group_of_the_last_match(pattern):
    random = np.random.default_rng(0)
    texts = ["".join(random.choice(list("ab12: \n"), length % 14)) for length in range(500)]
    matches = [[None, *re.finditer(pattern, text)][-1] for text in texts]
    assert extracted(pl.Series(texts), pattern).to_list() == [one and one[min(1, one.re.groups)] for one in matches]


def test_extract_finishes_on_patterns_that_make_other_engines_hang():
    assert extracted(pl.Series(["a" * 100_000 + "!"]), r"(a+)+$").to_list() == [None]
    assert extracted(pl.Series(["A" * 100_000]), r"(.*[^A-Z]|[A-Z])").to_list() == ["A"]


def test_extract_finds_an_amount():
    rows, model = (
        {"y": [1.5, 2.0, 3.0], "p": ["1 or 2.5", "It is 2.", "Pass"]},
        {"prediction": "p", "extract": r"\d+(?:\.\d+)?"},
    )
    results = evaluated(rows, {"task": "regression", "missing": "drop"}, {"m": model}, ["mae"])
    assert (value(results, "mae"), results.tasks[0].dropped) == (0.5, 1)


def test_open_questions_may_each_have_their_own_answer():
    truth = [97 * number for number in range(40)]
    replies = [f"So it is {number + (at % 4 == 0):,}." for at, number in enumerate(truth)]
    model = {"m": {"prediction": "p", "extract": r"(\d[\d,]*)"}}
    results = evaluated({"y": truth, "p": replies}, {"task": "classification"}, model)
    assert (value(results, "accuracy"), results.warnings) == (0.75, ())


def test_an_answer_is_found_before_a_last_line_break_and_renamed_in_any_case():
    rows, model = {"y": [1, 0, 1], "p": ["I say Yes\n", "NO", "yes"]}, {"prediction": "p", "extract": r"(\w+)$"}
    assert value(evaluated(rows, {"labels": {"yes": 1, "no": 0}}, {"m": model}), "accuracy") == 1


def test_a_reply_in_brackets_is_searched_as_it_is_written():
    rows = {"y": [7, 3, 5], "p": ["[[7]]", "Rating: [[3]]", '["[[5]]"]']}
    assert value(evaluated(rows, {}, {"m": {"prediction": "p", "extract": r"\[\[(\d)\]\]"}}), "accuracy") == 1


@pytest.mark.parametrize("keys", [{"score": "s"}, {"confidence": "c"}, {"scores": "both"}])
def test_an_invalid_answer_stays_though_it_has_no_score(keys):
    scores = {"s": [0.25, 0.75], "c": [0.75, 0.75], "both": [[0.75, 0.25], [0.25, 0.75]]}
    rows = {"y": [0, 1, 0, 1, 1], "p": ["0", "1", "no idea", None, "1"]}
    rows |= {name: [*given, None, None, None] for name, given in scores.items()}
    results = evaluated(rows, {"missing": "drop"}, {"m": LENIENT["m"] | keys}, ["accuracy", "brier"])
    assert (row(results, "accuracy")["n"], value(results, "accuracy")) == (4, 0.5)
    assert value(results, "brier") == pytest.approx((0.25**2 + 0.5**2) / 2)


PLAIN = {"m": {"prediction": "p"}}


def test_a_label_that_the_target_lacks_is_an_invalid_answer_that_no_warning_quotes():
    results = evaluated({"y": list("aaabbbccc"), "p": [*"aabbb", "I cannot tell", *"cca"]}, {}, PLAIN, ["f1"])
    assert (value(results, "f1"), value(results, "answer_rate")) == pytest.approx((32 / 45, 8 / 9))
    assert "1 of 9 rows" in warned(results) and "cannot tell" not in warned(results)


def test_a_stray_answer_without_a_score_is_not_dropped():
    rows = {"y": ["no", "yes", "yes"], "p": ["no", "yes", "pass"], "s": [0.1, 0.9, None]}
    results = evaluated(rows, {"missing": "drop"}, {"m": {"prediction": "p", "score": "s"}})
    assert value(results, "accuracy") == pytest.approx(2 / 3)


def test_a_label_that_another_model_scores_is_a_class():
    rows = {"y": ["a", "b"], "p": ["a", "c"], "s_a": [0.8, 0.1], "s_b": [0.1, 0.8], "s_c": [0.1, 0.1]}
    task = evaluated(rows, {}, PLAIN | {"n": {"scores": "s_{class}"}}).tasks[0]
    assert (task.classes, task.models[0].invalid) == (("a", "b", "c"), 0)


def test_a_whole_number_code_that_the_target_lacks_is_a_class_as_in_scikit_learn():
    rows = {"y": [0, 0, 1, 1, 2], "p": [0, 0, 1, 3, 1]}
    expected = sk.f1_score(rows["y"], rows["p"], average="macro")
    assert value(evaluated(rows, {}, PLAIN, ["f1"]), "f1") == pytest.approx(expected)


@pytest.mark.parametrize(("truth", "given"), [([0, 1, 2], [1, 2, 3]), ([0, 1], [-1, 1])])
def test_codes_that_count_from_another_start_are_refused(truth, given):
    assert "in another way" in refusal({"y": truth * 10, "p": given * 10}, {}, PLAIN)


NUMBER = {"m": {"prediction": "p", "extract": r"Answer: (\$?-?[0-9.,]*[0-9])"}}


def test_a_number_matches_however_its_thousands_are_written():
    given = ["Answer: 1,200", "Answer: 1450", "Answer: $1,450.00", "Answer: 72.", "Answer: 72"]
    results = evaluated({"y": ["1200", "1,450", "1450", "72", "7"], "p": given}, {}, NUMBER)
    assert (value(results, "accuracy"), results.warnings) == (0.8, ())


def test_a_wrong_number_is_an_answer_to_an_open_question():
    given = [*(f"Answer: {number}" for number in (18, 3, 180, 2.5, 64)), "I am not sure"]
    results = evaluated({"y": ["18", "3", "540", "20", "64", "1/2"], "p": given}, {}, NUMBER)
    found = [value(results, name) for name in ("accuracy", "answer_rate", "answered_accuracy")]
    assert found == pytest.approx([0.5, 5 / 6, 0.6]) and "180" not in results.tasks[0].classes


def test_a_number_off_a_rating_scale_is_no_answer():
    given = [f"Answer: {number}" for number in (1, 2, 4, 5, 1, 2, 3, 70)]
    assert value(evaluated({"y": [1, 2, 4, 5] * 2, "p": given}, {}, NUMBER), "answer_rate") == 7 / 8


def test_the_examples_of_400_classes_are_drawn_though_a_model_gives_only_the_first():
    rows = {"y": [f"c{n}" for n in range(400)] * 4, "x": np.arange(1600) % 7}
    model, report = {"estimator": "sklearn.dummy.DummyClassifier"}, {"sections": ["confusion", "errors"]}
    results = evaluated(rows, {}, {"m": model}, report=report)
    assert not results.failures and {one.name for one in results.sections} == {"confusion", "errors"}
