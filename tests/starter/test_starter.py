from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import evalreport
from evalreport.cli import main
from evalreport.common.errors import RefusedError
from evalreport.config import load_config
from evalreport.starter import write_config

ROWS = 120
random = np.random.default_rng(0)
CODES = np.arange(ROWS) % 3
ANIMALS = np.array(["cat", "dog", "guinea pig"])
SHARES = random.dirichlet([1, 1, 1], ROWS) * 0.6 + np.eye(3)[CODES] * 0.4
YES = (np.arange(ROWS) % 4 == 0).astype(int)
SCORE = random.random(ROWS) * 0.7 + YES * 0.3
NOISE = random.normal(size=ROWS)
REGION = random.choice(["north", "south"], ROWS)


@pytest.fixture
def init(tmp_path, monkeypatch):
    """Writes the table, and returns its first config after running it."""
    monkeypatch.chdir(tmp_path)

    def config(columns, target=None, **options):
        pl.DataFrame(columns).write_csv("d.csv", **options)
        path, guesses = write_config("d.csv", target, None)
        loaded, problems = load_config(path)
        assert guesses
        assert problems == []
        assert (
            evalreport.evaluate(loaded.written | {"uncertainty": False, "report": {"sections": []}}).status == "passed"
        )
        return loaded.datasets["d"], {
            name: spec.model_dump(exclude_defaults=True, by_alias=True) for name, spec in loaded.models.items()
        }

    return config


@pytest.mark.parametrize("pattern", ["p_{class}", "probability({class})", ".pred_{class}", "{class}", "{class} prob"])
def test_a_score_column_for_each_class(init, pattern):
    scores = {pattern.replace("{class}", name): SHARES[:, at] for at, name in enumerate(ANIMALS)}
    dataset, models = init({".pred_class": ANIMALS[SHARES.argmax(1)], **scores, "animal": ANIMALS[CODES]})
    assert dataset.target == "animal"
    assert models == {"model": {"prediction": ".pred_class", "scores": pattern}}


def test_codes_in_the_target_and_names_in_the_header(init):
    dataset, _ = init({"target": CODES, **{f"p_{name}": SHARES[:, at] for at, name in enumerate(ANIMALS)}})
    assert dataset.labels == {"0": "cat", "1": "dog", "2": "guinea pig"}


def test_names_in_the_target_and_codes_in_the_header(init):
    _, models = init({"label": ANIMALS[CODES], **{f"prob{at}": SHARES[:, at] for at in range(3)}})
    assert models["model"]["scores"] == {"cat": "prob0", "dog": "prob1", "guinea pig": "prob2"}


def test_several_models_with_an_id_slices_and_a_weight(init, tmp_path):
    columns = {"customer_id": np.arange(ROWS), "region": REGION, "churned": YES, "weight": NOISE**2}
    scores = {"p_old": SCORE, "pred_new": (SCORE > 0.4).astype(int), "newScore": SCORE**2}
    dataset, models = init(columns | scores, separator=";", decimal_comma=True)
    assert (dataset.target, dataset.id, dataset.weight, dataset.positive) == (
        "churned",
        "customer_id",
        None,
        None,
    )
    assert [cross[0].column for cross in dataset.slices] == ["region"]
    assert models == {"new": {"prediction": "pred_new", "score": "newScore"}, "old": {"score": "p_old"}}
    assert "# weight: weight" in (tmp_path / "d.yaml").read_text()


@pytest.mark.parametrize(("column", "scores", "positive"), [("p_good", 1 - SCORE, "good"), ("score", SCORE, "bad")])
def test_the_positive_class_is_the_one_that_is_scored(init, column, scores, positive):
    dataset, _ = init({"truth": np.array(["good", "bad"])[YES], column: scores})
    assert dataset.positive == positive


def test_confidence_in_the_predicted_label_is_no_score(init):
    _, models = init({"y": YES, "pred": (SCORE > 0.5).astype(int), "confidence": np.maximum(SCORE, 1 - SCORE)})
    assert models == {"model": {"prediction": "pred", "confidence": "confidence"}}


def test_the_listed_metrics_are_the_default_ones(init, tmp_path):
    init({"y": YES, "score": SCORE})
    listed = load_config("d.yaml")[0].written | {"uncertainty": False, "report": {"sections": []}}
    names = evalreport.evaluate(listed | {"metrics": None}).metrics["metric"].unique(maintain_order=True)
    assert listed["metrics"] == names.to_list()


def test_rows_with_gaps_are_dropped_openly(init):
    dataset, _ = init({"y": YES, "score": [None, *SCORE[1:]]})
    assert dataset.missing == "drop"


def test_features_alone_get_a_baseline_and_two_estimators(init):
    features = {
        "credit_score": SCORE * 800,
        "age": [None, *NOISE[1:]],
        "owner": YES ^ (NOISE > 1),
        "region": REGION,
    }
    dataset, models = init({"id": np.arange(ROWS), **features, "sample_weight": SCORE, "defaulted": YES})
    assert (dataset.target, dataset.features) == ("defaulted", tuple(features))
    assert list(models) == ["baseline", "logistic", "forest"]


def test_a_file_without_a_header_loses_no_row(init):
    dataset, _ = init({"a": REGION, "b": REGION, "c": ANIMALS[CODES]}, include_header=False)
    assert (dataset.read.header, dataset.target) == (False, "column_3")


@pytest.mark.parametrize(("extra", "model"), [({}, "kmeans"), ({"cluster": CODES}, "cluster")])
def test_without_labels_it_is_clustering(init, extra, model):
    dataset, models = init({"x": NOISE, "z": SCORE * 9, **extra})
    assert (dataset.target, list(models)) == (None, [model])


def test_names_stay_text(init):
    target, region = 'a: "b"\nplugins: [x] # \u2028!', "no"
    dataset, _ = init({target: np.array(["null", "*x"])[YES], "score": SCORE, region: REGION}, target)
    assert (dataset.target, dataset.positive, dataset.slices[0][0].column) == (target, "*x", region)


def test_the_path_starts_from_the_config_and_nothing_is_overwritten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with xlsxwriter.Workbook("my data.xlsx") as book:
        pl.DataFrame({"y": YES, "score": SCORE}).write_excel(book)
    path, _ = write_config("my data.xlsx", None, tmp_path / "configs/c.yaml")
    dataset = load_config(path)[0].datasets["my_data"]
    assert dataset.path == ("../my data.xlsx",)
    path.write_text("mine")
    with pytest.raises(RefusedError, match="already exists"):
        write_config("my data.xlsx", None, path)
    assert path.read_text() == "mine"


@pytest.mark.parametrize(
    ("target", "words"), [("scroe", "Did you mean 'score'"), ("day", "neither classes nor amounts")]
)
def test_a_wrong_target_is_refused(init, tmp_path, target, words):
    with pytest.raises(RefusedError, match=words):
        init({"y": YES, "score": SCORE, "day": [f"day {row}" for row in range(ROWS)]}, target)
    assert not (tmp_path / "d.yaml").exists()


def test_predictions_as_codes_are_not_taken_for_a_feature(init):
    dataset, models = init({"label": ANIMALS[CODES], "pred": SHARES.argmax(1)})
    assert (dataset.labels["2"], models) == ("guinea pig", {"model": {"prediction": "pred"}})


def test_roles_are_found_from_values_in_any_language(init):
    words = np.array(["nein", "ja"])
    columns = {
        "Betrag": NOISE,
        "Wahr": words[YES],
        "Vorhersage": words[(SCORE > 0.6) * 1],
        "Alter": SCORE * 90,
    }
    dataset, models = init(columns)
    assert (dataset.target, models) == ("Wahr", {"vorhersage": {"prediction": "Vorhersage"}})


def test_a_score_for_class_zero(init):
    assert init({"y": YES, "proba_0": 1 - SCORE})[0].positive == "0"


def test_doubtful_numbers_are_left_out(init):
    dataset, _ = init({"y": YES, "x": CODES, "amount": ["1,234"] * ROWS})
    assert dataset.features == ("x",)


def test_a_continuous_target_is_not_clustered(init):
    dataset, models = init({"x": NOISE, "target": SCORE * 9})
    assert (dataset.task, list(models)) == ("regression", ["linear", "forest"])


def test_dates_and_categories_do_not_drown_the_clusters(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    days = [f"2026-{1 + row % 10:02}-{1 + row % 7:02}" for row in range(ROWS)]
    columns = {"income": CODES * 4e4 + NOISE * 2e3, "share": CODES % 2 + SCORE / 9, "day": days, "region": REGION}
    pl.DataFrame(columns).write_csv("d.csv")
    assert main(["init", "d.csv", "--no-target"]) == 0
    assert "Left out of the features: [day, region]" in capsys.readouterr().out
    results = evalreport.evaluate(load_config("d.yaml")[0].written | {"report": {"sections": []}})
    assert results.verdicts[0].ranking[0] == "kmeans[n_clusters=3]"


def test_classifiers_keep_categories_but_not_free_text(init):
    dataset, _ = init({"x": NOISE, "mail": [f"{row}@example.com" for row in range(ROWS)], "region": REGION, "y": YES})
    assert dataset.features == ("x", "region")


def test_another_encoding_is_an_option_that_the_refusal_names(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = pl.DataFrame({"y": YES, "score": SCORE, "région": REGION}).write_csv(separator=";")
    (tmp_path / "d.csv").write_text(f"Export;;\n{table}", encoding="cp1252")
    assert main(["init", "d.csv"]) == 2
    assert "`--encoding cp1252`" in capsys.readouterr().err
    assert main(["init", "d.csv", "--encoding", "cp9999"]) == 2
    assert "error: --encoding" in capsys.readouterr().err
    assert main(["init", "d.csv", "--encoding", "cp1252"]) == 0
    assert "région=north" in evalreport.evaluate("d.yaml").metrics["slice"]


def test_predictions_for_training_rows_are_not_evaluated(init):
    dataset, _ = init({"y": YES, "score": SCORE, "set": ["train"] * 80 + ["test"] * 40})
    assert (dataset.split.column, dataset.slices) == ("set", ())


def test_naming_the_codes_keeps_one_as_the_positive_class(init):
    dataset, _ = init({"label": YES, "prob_ham": 1 - SCORE, "prob_spam": SCORE})
    assert (dataset.labels, dataset.positive) == ({"0": "ham", "1": "spam"}, "spam")


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ("prompts", ["target: correct", "id: question", "prediction: reply", "by: prompt"]),
        ("tickets", ["model keyword: prediction: keyword_tags\n", 'scores: "p_{class}"']),
        ("live_scored", ["'p_churn' looks like a model's output"]),
    ],
)
def test_the_data_of_the_examples(data, said, tmp_path):
    file = Path(__file__).parents[2] / f"configs/data/synthetic_{data}.csv"
    guesses = "\n".join(write_config(str(file), None, tmp_path / "c.yaml")[1])
    assert [part for part in said if part not in guesses] == []
