import re

import numpy as np
import polars as pl
import pytest

import evalreport
from evalreport.report.page import render_page
from tests.answers.running import evaluated, pasted, refusal, row, value, warned

MODEL = {"m": {"prediction": "p"}}
ROWS = {"y": [0, 1] * 10, "p": [0, 1, 1, 1] * 5, "x": np.arange(20.0) ** 2, "z": np.arange(20.0) % 7 * 50}


@pytest.mark.parametrize(
    ("classes", "placeholder"),
    [("ab", "?"), (["1:a", "2:b"], "1:?"), ([0, 1, 2], -100), ("ab", "Unknown"), ([0, 1], -1)],
)
def test_a_placeholder_in_the_target_gets_a_fix_that_works(classes, placeholder):
    rows = {"y": [*classes, *classes, placeholder], "p": [*classes, *classes, classes[0]]}
    fixed = evaluated(rows, pasted(refusal(rows, {}, MODEL), "read"), MODEL)
    assert value(fixed, "accuracy") == 1 and "dropped 1 of" in warned(fixed)
    for keys in ({"classes": [*classes, placeholder]}, {"read": {"null_values": []}}):
        assert value(evaluated(rows, keys, MODEL), "accuracy") == pytest.approx(1 - 1 / len(rows["y"]))


@pytest.mark.parametrize("classes", [[-1, 0, 1], ["none", "mild", "severe"], [98, 99, 100]])
def test_a_class_that_only_resembles_a_placeholder_is_left_alone(classes):
    assert "placeholder" not in warned(evaluated({"y": classes * 2, "p": classes * 2}, {}, MODEL))


def test_repeated_ids_form_groups_across_the_chunks_of_a_stream(tmp_path):
    rows = pl.DataFrame({"who": [*range(5000)] * 2, "y": [0, 1] * 5000, "p": 1})
    rows.write_parquet(tmp_path / "d.parquet")
    keys = {"path": str(tmp_path / "d.parquet"), "id": "who"}
    top = {"engine": {"memory": "1MB"}, "uncertainty": {"replicates": 100}}
    found, grouped = (evaluated(None, keys | more, MODEL, **top) for more in ({}, {"group": "who"}))
    assert "repeats in 5,000 rows" in warned(found) and not grouped.warnings
    assert found.tasks[0].group == "who" and row(found, "accuracy") == row(grouped, "accuracy")


KMEANS = {"estimator": "sklearn.cluster.KMeans", "params": {"n_clusters": 2, "n_init": 1}}


@pytest.mark.parametrize(
    ("key", "dataset", "model", "top"),
    [
        ("split.folds", {"split": {"folds": 2}}, KMEANS, {}),
        ("positive", {"positive": 1}, KMEANS, {}),
        ("params.n_clusters", {}, KMEANS | {"sweep": {"n_clusters": [3]}}, {}),
        ("split.stratify", {"split": {"folds": 2, "stratify": False}}, MODEL["m"], {}),
        ("label_separator", {"task": "classification", "label_separator": ";"}, MODEL["m"], {}),
        ("read.dates", {"read": {"dates": "dmy"}}, MODEL["m"], {}),
        ("invalid", {"task": "regression"}, MODEL["m"] | {"invalid": "wrong"}, {}),
        ("uncertainty.reference", {}, MODEL["m"], {"uncertainty": {"reference": "m"}}),
        ("uncertainty.false_alarms", {}, MODEL["m"], {"uncertainty": {"false_alarms": 0.05}}),
    ],
)
def test_a_key_without_effect_is_refused(key, dataset, model, top):
    [problem] = refusal(
        ROWS,
        dataset,
        {"m": model},
        ["adjusted_rand" if "estimator" in model else "mae" if key == "invalid" else "accuracy"],
        **top,
    ).splitlines()
    assert f"`{key}` has no effect" in problem


def test_a_dataset_that_no_model_lists_is_refused():
    config = {"datasets": {"d": {"target": "y"}, "e": {"target": "y"}}, "models": {"m": MODEL["m"] | {"datasets": "d"}}}
    with pytest.raises(evalreport.RefusedError, match="`e` has no effect"):
        evalreport.evaluate(config, dict.fromkeys("de", pl.DataFrame(ROWS)))


@pytest.mark.parametrize(
    ("key", "dataset", "report"),
    [
        ("features", {"features": ["x"]}, {"sections": []}),
        ("image", {"image": {"column": "x"}}, {"sections": []}),
        ("report.embeddings", {}, {"embeddings": "tsne"}),
        ("report.examples", {}, {"examples": "x", "sections": "classes"}),
        ("silhouette", {}, {"sections": "silhouette"}),
    ],
)
def test_a_key_that_only_the_page_would_use_is_named(key, dataset, report):
    [warning] = evaluated(ROWS, dataset, MODEL, report=report).warnings
    assert f"`{key}`" in warning


@pytest.mark.parametrize("name", ["Id", "PassengerId", "row_id", "Unnamed: 0"])
def test_a_row_number_does_not_give_the_classes_of_a_sorted_file_away(name):
    rows = {name: range(200), "noise": np.random.default_rng(0).random(200), "y": np.arange(200) // 100}
    tree = {"m": {"estimator": "sklearn.tree.DecisionTreeClassifier"}}
    assert value(evaluated(rows, {}, tree), "accuracy") < 0.7
    assert value(evaluated(rows, {"features": [name]}, tree), "accuracy") > 0.95


def test_an_id_is_no_clustering():
    rows = {"y": [0, 1] * 100, "c": range(200)}
    assert "looks like an id" in refusal(rows, {}, {"m": {"cluster": "c"}}, ["adjusted_rand"])


def own_file(folder, **columns):
    pl.DataFrame(columns).write_csv(folder / "own.csv")
    return str(folder / "own.csv")


def test_a_models_file_takes_no_feature_of_the_same_name(tmp_path):
    models = {"m": {"path": own_file(tmp_path, x=ROWS["p"]), "cluster": "x"}}
    assert evaluated(ROWS, {}, models, ["silhouette"]).tasks[0].features == ("p", "x", "z")


def test_two_files_must_agree_on_a_slice_column(tmp_path):
    (tmp_path / "b").mkdir()
    files = [own_file(folder, p=ROWS["p"], g=g) for folder, g in ((tmp_path, ROWS["y"]), (tmp_path / "b", ROWS["p"]))]
    models = {name: {"path": path, "prediction": "p"} for name, path in zip("mn", files, strict=True)}
    assert value(evaluated(ROWS, {"slices": "g"}, {"m": models["m"]}), "accuracy", slice="g=0") == 0.5
    assert "same slices" in refusal(ROWS, {"slices": "g"}, models)


def test_a_floor_judges_a_model_on_its_own_rows(tmp_path):
    rows = {
        "y": [0, 1] * 50,
        "p": [0, 1] * 30 + [1, 0] * 20,
        "shy": [0, 1] * 30 + [None] * 40,
        "g": ["a"] * 60 + ["b"] * 40,
    }
    models, gate = MODEL | {"shy": {"prediction": "shy"}}, {"metric": "accuracy", "min": 0.9, "slices": True}
    results = evaluated(rows, {"missing": "drop", "slices": "g"}, models, gates=[gate])
    assert value(results, "accuracy") == 1 and "40 rows to gaps of model 'shy'" in warned(results)
    failed = results.gates.filter(passed=False)
    assert failed.select("model", "slice", "value").rows() == [("m", None, 0.6), ("m", "g=b", 0)]
    assert "100 rows" in failed["message"][0]


@pytest.mark.parametrize("mark", ["|", "; ", ","])
def test_a_target_of_divided_tags_gets_a_fix_that_works(mark):
    tags = [cell.replace("|", mark) for cell in ("a", "a|b", "b|c", "c")]
    rows = {"y": tags, "p": [*tags[:3], "a"]}
    fixed = evaluated(rows, pasted(refusal(rows, {}, MODEL), "label_separator"), MODEL, ["hamming_loss"])
    assert value(fixed, "hamming_loss") == pytest.approx(2 / 12)


@pytest.mark.parametrize("classes", [["Salem, OR", "Bend, OR"], ["Yes", "Yes, often", "No"], ["1", "1,5", "5", "5,1"]])
def test_a_comma_in_a_class_is_no_sign_of_tags(classes):
    assert "label_separator" not in warned(evaluated({"y": classes * 2, "p": classes * 2}, {}, MODEL))


AMOUNTS = [2.5, 40.25, 7.5, 120.5, 33.0, 18.5]


@pytest.mark.parametrize("code", [-999, -100, 99999])
def test_a_code_among_amounts_gets_a_fix_that_works(code):
    rows = {"y": [code * 1.0, *AMOUNTS], "p": [1.0, *AMOUNTS]}
    text = refusal(rows, {}, MODEL, ["mae"])
    assert value(evaluated(rows, pasted(text, "read"), MODEL, ["mae"]), "mae") == 0
    kept = evaluated(rows, {"read": pasted(text, "null_values")}, MODEL, ["mae"])
    assert value(kept, "mae") == pytest.approx(abs(code - 1) / 7)


@pytest.mark.parametrize("amounts", [[*AMOUNTS, sum(AMOUNTS)], [sum(AMOUNTS) + 0.1, *AMOUNTS]])
def test_a_row_of_totals_is_refused(amounts):
    assert "row of totals" in refusal({"y": amounts, "p": amounts}, {}, MODEL, ["mae"])


@pytest.mark.parametrize("amounts", [[12.5, 30.1, 7.2], [120.5, -90.1, 7.2, 5.5, -3.1], [1.0, 2.0, 0.0] * 10])
def test_the_total_of_few_or_signed_amounts_shows_in_the_predictions_too(amounts):
    given = [amount + 1.5 for amount in amounts]
    rows = {"y": [*amounts, sum(amounts)], "p": [*given, sum(given)]}
    assert "row of totals" in refusal(rows, {"task": "regression"}, MODEL, ["mae"])


@pytest.mark.parametrize("amounts", [[1, 2, 3, 4, 10], [5, 0, 0, 0, 0, 0, 0, 5]])
def test_a_sum_by_chance_is_no_total(amounts):
    rows = {"y": amounts, "p": [amount + 1 for amount in amounts]}
    assert value(evaluated(rows, {"task": "regression"}, MODEL, ["mae"]), "mae") == 1


def test_a_code_is_left_out_however_it_is_padded_and_though_its_row_has_no_prediction(tmp_path):
    (tmp_path / "d.csv").write_text("y,p\n1.0,1\n2.0,3\n-999.00,2\n-999.0,\n")
    keys = {"path": str(tmp_path / "d.csv"), "task": "regression"}
    text = refusal(None, keys | {"missing": "drop"}, MODEL, ["mae"])
    assert value(evaluated(None, keys | pasted(text, "read"), MODEL, ["mae"]), "mae") == 0.5


def test_signed_amounts_are_no_codes():
    signed = [-100.0, -60.5, *AMOUNTS]
    assert value(evaluated({"y": signed, "p": signed}, {}, MODEL, ["mae"]), "mae") == 0


@pytest.mark.parametrize(("last", "words"), [(np.sum, "row of totals"), (lambda _: -999, "placeholder")])
def test_the_last_row_of_a_stream_is_looked_at_too(last, words, tmp_path):
    amounts = np.random.default_rng(0).uniform(1, 9, 20_000)
    pl.DataFrame({"y": [*amounts, float(last(amounts))], "p": 1.5}).write_parquet(tmp_path / "d.parquet")
    assert words in refusal(None, {"path": str(tmp_path / "d.parquet")}, MODEL, ["mae"], engine={"memory": "1MB"})


def test_a_placeholder_among_tags_gets_a_fix_that_works():
    rows, keys = {"y": ["a|b", "NA", "b"], "p": ["a|b", "", "b"]}, {"label_separator": "|"}
    assert value(evaluated(rows, keys | pasted(refusal(rows, keys, MODEL), "read"), MODEL), "accuracy") == 1


def test_a_percentile_below_one_needs_its_percent_sign():
    model = {"m": MODEL["m"] | {"measures": "x"}}
    assert "write 95" in refusal(ROWS, {}, model, [{"percentile": {"of": "x", "q": 0.95}}])
    results = evaluated(ROWS, {}, model, [{"percentile": {"of": "x", "q": "0.95%", "as": "low"}}])
    assert value(results, "low") == pytest.approx(np.percentile(ROWS["x"], 0.95))


def test_the_share_of_positive_rows_leaves_out_those_without_a_label():
    results = evaluated({"y": [1, 0, 0, 0] + [None] * 4, "p": [1] * 8}, {"missing": "pending"}, MODEL)
    assert re.search(r"25(\.0)?% of labelled rows", render_page(results))


def test_rows_that_share_an_id_stay_on_one_side_of_a_split():
    random = np.random.default_rng(0)
    rows = {"who": [*range(100)] * 4, "x": [*random.random(100)] * 4, "y": [*random.integers(0, 2, 100)] * 4}
    tree = {"m": {"estimator": "sklearn.tree.DecisionTreeClassifier"}}
    assert value(evaluated(rows, {"id": "who"}, tree), "accuracy") < 0.8
