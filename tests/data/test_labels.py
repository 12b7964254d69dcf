from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalreport.common.resources import Resources
from evalreport.data.chunks.factors import factorize
from evalreport.data.spelling import canonical, natural_order
from tests.data.feeding import Elsewhere, csv, fed, holds, refusal


@pytest.mark.parametrize(
    ("spellings", "label"),
    [
        (["1", "1.0", " 1.00 ", "+1", "1.", "1.000000000000000000e+00"], "1"),
        (["0", "-0.0", ".0"], "0"),
        (["100000", "1e+05"], "100000"),
        (["0.50", ".5"], "0.5"),
        (["TRUE", "True", "true"], "true"),
        (["07"], "07"),
        (["2E1"], "2E1"),
        (["9007199254740993.0"], "9007199254740993"),
    ],
)
def test_spellings_of_one_label(spellings, label):
    assert {canonical(text) for text in spellings} == {label}


def test_natural_order():
    labels = ["-1", "2", "10", "a", "B2", "b10"]
    assert sorted(labels[3:] + labels[2::-1], key=natural_order) == labels


@given(
    st.lists(st.none() | st.integers(-128, 127), min_size=1),
    st.sampled_from([pl.Int8, pl.Int64, pl.Int128, pl.Float32, pl.String, pl.Categorical, pl.Decimal(9, 2)]),
    st.sampled_from([1, 10**6]),
)
def test_a_factor_gives_back_its_column(numbers, dtype, scale):
    scale = scale if dtype in (pl.Int64, pl.String) else 1
    numbers = [None if number is None else number * scale for number in numbers]
    series = pl.Series(numbers, dtype=pl.Int64)
    factor = factorize((series.cast(pl.String) if dtype == pl.Categorical else series).cast(dtype), 1000)
    found = [factor.values[code] for code in factor.codes]
    assert [text and Decimal(text) for text in found] == numbers


@pytest.mark.parametrize(
    "predicted",
    [
        [1.0, 0.0, 0.0],
        [True, False, False],
        ["1", " 0", "0.0"],
        ["TRUE", "false", "False"],
        np.uint8([1, 0, 0]),
    ],
)
@pytest.mark.parametrize("truth", [[1, 0, 1], [True, False, True]])
def test_numbers_booleans_and_text_agree(tmp_path, truth, predicted):
    found = fed(tmp_path, pl.DataFrame({"y": truth, "p": predicted}))
    assert found.task.classes == (("false", "true") if truth[0] is True else ("0", "1"))
    assert (found.batch.truth.tolist(), found.batch.predictions["m"].labels.tolist()) == (
        [1, 0, 1],
        [1, 0, 0],
    )
    assert found.task.positive == 1


def test_labels_with_a_decimal_comma(tmp_path):
    assert fed(tmp_path, "y;p\n1;1,0\n0;0,0\n").labels() == ["1", "0"]


def test_leading_zeros_make_another_class(tmp_path):
    assert fed(tmp_path, csv(y=["07", 7], p=[7, 7])).truth == ["07", "7"]


@pytest.mark.parametrize("word", ["NA", "N/A", "None", "null", "nan"])
def test_no_value_is_a_class_among_words_and_missing_among_numbers(tmp_path, word):
    assert fed(tmp_path, csv(y=["a", word], p=[word, word])).labels() == [word, word]
    assert holds(refusal(tmp_path, csv(y=[1, word, 0], p=[1, 1, 0])), "line 3", "'y'", "missing: drop")
    assert "line 4" in refusal(tmp_path, csv(y=[1, 0, 0], p=["true", "false", word]))


def test_a_declared_class_is_never_missing(tmp_path):
    assert fed(tmp_path, csv(y=[1, "NA"], p=[1, "NA"]), "{target: y, classes: [1, NA]}").truth == ["1", "NA"]


def test_predictions_in_another_letter_case(tmp_path):
    found = fed(tmp_path, csv(y=["cat", "dog"], p=["CAT", "Dog"]))
    assert found.labels() == ["cat", "dog"]
    assert holds(found.warnings, "CAT", "letter case")


def test_true_labels_that_differ_in_case_are_one_class_spelled_as_most_rows_spell_it(tmp_path):
    rows = csv(y=["Cat", "CAT", "Cat", "dog"], p=["cat"] * 4)
    assert fed(tmp_path, rows).truth == ["Cat", "Cat", "Cat", "dog"]
    assert fed(tmp_path, rows, "{target: y, classes: [CAT, dog]}").truth == ["CAT", "CAT", "CAT", "dog"]
    assert fed(tmp_path, rows, "{target: y, labels: {cat: 1, dog: 0}}").truth == ["1", "1", "1", "0"]
    assert fed(tmp_path, rows, "{target: y, positive: CAT}").labels() == ["Cat"] * 4


@pytest.mark.parametrize(("truth", "given"), [(["ab", "AB", "c"], ["AB", "ab", "c"]), ("aAc", "aac")])
def test_letter_case_that_may_matter_is_settled_by_the_config(tmp_path, truth, given):
    rows = csv(y=truth, p=given)
    assert holds(refusal(tmp_path, rows), "`labels: {", "`classes`")
    assert fed(tmp_path, rows, {"target": "y", "classes": list(truth)}).truth == list(truth)


def test_names_against_codes(tmp_path):
    rows = csv(y=["cat", "dog"], p=[0, "1.0"])
    assert holds(refusal(tmp_path, rows), "cat", "labels")
    assert fed(tmp_path, rows, "{target: y, labels: {0: cat, 1: dog}}").labels() == ["cat", "dog"]


def test_renaming_keeps_the_order_of_codes_and_takes_either_name(tmp_path):
    rows, labels = csv(y=[0, 1, 2], p=[2, 1, 0]), {0: "low", 1: "mid", 2: "high"}
    assert fed(tmp_path, rows, {"target": "y", "labels": labels}).task.classes == ("low", "mid", "high")
    for positive in (2, "high"):
        assert fed(tmp_path, rows, {"target": "y", "labels": labels, "positive": positive}).positive == "high"


def test_labels_can_swap_and_merge(tmp_path):
    found = fed(tmp_path, csv(y=[0, 1, 2], p=[0, 1, 1]), "{target: y, labels: {0: 1, 1: 0, 2: 0}}")
    assert (found.truth, found.positive) == (["1", "0", "0"], "1")


@pytest.mark.parametrize("scores", [[0.0, 0.7, 1.0] * 10, list(range(30))])
def test_scores_are_no_predictions(tmp_path, scores):
    assert holds(refusal(tmp_path, csv(y=[0, 1] * 15, p=scores)), "scores", "`score`")


@pytest.mark.parametrize(
    ("labels", "positive"),
    [((0, 1), "1"), ((-1, 1), "1"), (("No", "Yes"), "Yes"), (("FALSE", "TRUE"), "true"), ((1, 2), None)],
)
def test_the_usual_positive_class(tmp_path, labels, positive):
    assert fed(tmp_path, csv(y=labels, p=labels)).positive == positive


def test_a_named_positive_class(tmp_path):
    rows = csv(y=["no", "yes"], p=["no", "no"])
    assert fed(tmp_path, rows, {"target": "y", "positive": "no"}).positive == "no"
    assert fed(tmp_path, rows, {"target": "y", "positive": "No"}).positive == "no"
    assert holds(refusal(tmp_path, rows, "{target: y, positive: yess}"), "c.yaml:", "Did you mean 'yes'")


@pytest.mark.parametrize(
    ("truth", "predicted", "keys", "classes", "positive"),
    [
        (1, 1, {}, ("0", "1"), "1"),
        (0, 1, {}, ("0", "1"), "1"),
        ("No", "No", {}, ("No", "Yes"), "Yes"),
        ("fraud", "fraud", {"positive": "fraud"}, ("fraud", "rest"), "fraud"),
        ("ok", "fraud", {"positive": "fraud"}, ("fraud", "ok"), "fraud"),
    ],
)
def test_a_binary_task_keeps_two_classes_when_one_is_absent(tmp_path, truth, predicted, keys, classes, positive):
    found = fed(tmp_path, csv(y=[truth] * 2, p=[predicted] * 2), {"target": "y", **keys})
    assert (found.task.classes, found.positive) == (classes, positive)


@pytest.mark.parametrize(("positive", "classes"), [("b", ("rest", "b")), ("rest", ("not rest", "rest"))])
def test_one_class_against_the_rest(tmp_path, positive, classes):
    labels = ["a", "b", "rest"]
    found = fed(tmp_path, csv(y=labels, p=labels), {"target": "y", "positive": positive})
    assert found.task.classes == classes
    assert found.batch.truth.tolist() == [label == positive for label in labels]
    assert found.labels() == found.truth


def test_declared_classes(tmp_path):
    rows = csv(y=["a", "b"], p=["a", "b"])
    task = fed(tmp_path, rows, "{target: y, classes: [c, b, a]}").task
    assert (task.classes, task.classes_declared) == (("c", "b", "a"), True)


@pytest.mark.parametrize(
    ("truth", "word"), [([0.13, 2.7, 3.14, 1.9], "continuous"), ([f"u{n}" for n in range(40)], "an id")]
)
def test_a_target_that_holds_no_classes(tmp_path, truth, word):
    rows = csv(y=truth, p=truth)
    assert holds(refusal(tmp_path, rows, "{target: y, task: classification}"), "'y'", word)
    assert len(fed(tmp_path, rows, {"target": "y", "classes": truth}).task.classes) == len(truth)


def test_half_star_ratings_are_classes(tmp_path):
    stars = [0.5, 1.0, 1.5, 2.0, 2.5] * 4
    assert fed(tmp_path, csv(y=stars, p=stars)).task.classes == ("0.5", "1", "1.5", "2", "2.5")


def test_ten_thousand_classes_work_and_the_limit_is_refused(tmp_path):
    labels = np.arange(30_000) % 10_000
    found = fed(tmp_path, pl.DataFrame({"y": labels, "p": labels[::-1].astype(str)}))
    assert np.array_equal(found.batch.predictions["m"].labels, labels[::-1])
    labels = np.arange(600_000) % 300_000
    assert "100,000" in refusal(tmp_path, pl.DataFrame({"y": labels, "p": labels}))


@pytest.mark.parametrize("common", ["a", 0.5, None])
@pytest.mark.parametrize("categorical", [False, True])
def test_a_value_that_occurs_once_in_a_long_column_is_found(common, categorical):
    rare = 0.25 if common == 0.5 else "b"
    series = pl.Series([common, rare, *[common] * 50_000])
    factor = factorize(series.cast(pl.String).cast(pl.Categorical) if categorical else series, 10)
    assert factor.counts == {common and str(common): 50_001, str(rare): 1}


def test_whole_numbers_that_rarely_repeat_may_be_a_quantity(tmp_path):
    prices = [*range(100, 180), *range(100, 120)]
    assert "task: regression" in refusal(tmp_path, csv(y=prices, p=prices))


def test_a_comma_in_a_label_is_a_decimal_mark_only_where_the_file_has_those(tmp_path):
    labels = ["1", "1,000", "1,1", "1,10"]
    quoted = [f'"{label}"' for label in labels]
    for others in ([1] * 4, [0.5] * 4):
        assert fed(tmp_path, csv(y=quoted, p=quoted, x=others)).truth == labels
    german = "y;p;x\n" + "".join(f"{label};{label};0,5\n" for label in labels)
    assert fed(tmp_path, german).truth == ["1", "1", "1.1", "1.1"]


@pytest.mark.parametrize(
    ("positive", "twin"),
    [("spam", "spam."), ("not ok", "not_ok"), ("1", "01"), ("yes", "1"), ("yes", "Y")],
)
def test_a_lookalike_of_the_positive_class_does_not_join_the_rest_silently(tmp_path, positive, twin):
    labels = [positive, twin, "other"]
    rows, keys = csv(y=labels, p=labels), {"target": "y", "positive": positive}
    assert holds(refusal(tmp_path, rows, keys), f"'{twin}'", "positive class", "`labels: {")
    assert fed(tmp_path, rows, keys | {"classes": labels}).truth == [positive, "rest", "rest"]
    assert fed(tmp_path, rows, keys | {"labels": {twin: positive}}).truth == [positive, positive, "other"]


@pytest.mark.parametrize("labels", [["1", "-1", "0"], ["A+", "A-", "A"], ["15", "1.5", "1-5"], ["1", "y", "t"]])
def test_signs_and_digits_keep_classes_apart_from_the_positive(tmp_path, labels):
    assert not fed(tmp_path, csv(y=labels, p=labels), {"target": "y", "positive": labels[0]}).warnings


def test_accents_and_spaces_are_the_same_however_unicode_spells_them(tmp_path):
    assert fed(tmp_path, csv(y=["caf\u00e9", "a b"], p=["cafe\u0301", "a\u00a0b"])).labels() == ["caf\u00e9", "a b"]


def test_true_labels_that_classes_lacks_come_last_unless_it_misspells_them(tmp_path):
    rows = csv(y=["low", "high", "mid"], p=["low", "high", "mid"])
    found = fed(tmp_path, rows, "{target: y, classes: [mid, low]}")
    assert (found.task.classes, found.task.classes_declared) == (("mid", "low", "high"), False)
    assert holds(found.warnings, "'high'", "`classes`")
    found = fed(tmp_path, rows, "{target: y, classes: [Low, Mid, High]}")
    assert (found.task.classes, found.task.classes_declared) == (("low", "mid", "high"), True)
    assert "letter case" in found.warnings
    assert holds(refusal(tmp_path, rows, "{target: y, classes: [low, mid, hihg]}"), "'hihg'", "'high'")


@pytest.mark.parametrize(
    ("stray", "given", "words"), [("Total", "Total", "totals"), (10, 10, "totals"), ("l", 1, "'l'")]
)
def test_a_stray_label_or_a_row_of_totals_in_a_binary_target_is_refused(tmp_path, stray, given, words):
    rows = csv(y=[0, 1] * 10 + [stray], p=[0, 1] * 10 + [given])
    assert words in refusal(tmp_path, rows)
    assert len(fed(tmp_path, rows, {"target": "y", "classes": [0, 1, stray]}).task.classes) == 3


def test_a_rare_third_code_is_a_class(tmp_path):
    assert fed(tmp_path, csv(y=[0, 1] * 10 + [2], p=[0, 1] * 10 + [1])).task.classes == ("0", "1", "2")


def test_a_file_from_numpys_savetxt(tmp_path):
    assert fed(tmp_path, "# y,p\n1.000000e+00,1.0e+00\n0.000000e+00,1.0e+00\n").truth == ["1", "0"]


def test_a_stream_with_too_many_classes_is_refused_without_reading_on(tmp_path):
    workers = Elsewhere()
    rows = pl.DataFrame({"y": np.arange(880_000), "p": 0})
    assert "100,000" in refusal(tmp_path, rows, resources=Resources(1 << 32, workers))
    assert workers.jobs == 1
