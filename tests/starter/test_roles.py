"""What becomes of the other columns, of several files, and of the command's flags."""

import io
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from sklearn.metrics import roc_auc_score

from evalreport import RefusedError
from evalreport.cli import main

ROWS = 120
random = np.random.default_rng(0)
IDS, YES = np.arange(ROWS), random.integers(2, size=ROWS)
OLD, NEW = (random.random(ROWS) * 0.7 + YES * 0.3 for _ in range(2))
NOISE, REGION = random.normal(size=ROWS), random.choice(["north", "south"], ROWS)
DAYS = [str(date(2026, 3, 1) + timedelta(row // 4)) for row in range(ROWS)]


def auc(scores, rows=IDS):
    return pytest.approx(roc_auc_score(YES[rows], scores[rows]))


def test_several_models_with_an_id_slices_a_weight_and_gaps(init):
    columns = {"customer_id": IDS, "region": REGION, "churned": YES, "weight": NOISE**2}
    drafted = init(columns | {"p_old": [None, *OLD[1:]], "pred_new": (NEW > 0.4) * 1, "new_proba": NEW})
    assert drafted.dataset == {
        "path": "d.jsonl",
        "target": "churned",
        "id": "customer_id",
        "slices": ["region"],
        "missing": "drop",
    }
    assert drafted.models == {"new": {"prediction": "pred_new", "score": "new_proba"}, "old": {"score": "p_old"}}
    assert "# If 'weight' holds sample weights" in drafted.text


@pytest.mark.parametrize(("column", "scores", "positive"), [("p_good", 1 - OLD, "good"), ("score", OLD, "bad")])
def test_the_positive_class_is_the_one_that_is_scored(init, column, scores, positive):
    assert init({"truth": np.array(["good", "bad"])[YES], column: scores}).dataset["positive"] == positive


def test_a_column_that_follows_from_the_labels_is_no_slice(init):
    said = (OLD > 0.5) * 1
    columns = {"y": YES, "pred": said, "y_text": np.array(["ham", "spam"])[YES], "ok": said == YES, "region": REGION}
    assert init(columns).dataset["slices"] == ["region"]


def test_naming_the_codes_keeps_one_as_the_positive_class(init):
    dataset = init({"label": YES, "prob_ham": 1 - OLD, "prob_spam": OLD}).dataset
    assert (dataset["labels"], dataset["positive"]) == ({"0": "ham", "1": "spam"}, "spam")


def test_training_rows_are_never_scored(init):
    part = np.array(["train", "train", "valid", "test"])[IDS % 4]
    overfitted = np.where(part == "train", YES * 0.9 + 0.05, NEW)
    found = init({"label": YES, "split": part, "new_proba": overfitted}).values("roc_auc", by="dataset")
    assert found == {"test": auc(NEW, part == "test"), "valid": auc(NEW, part == "valid")}
    found = init({"label": YES, "is_train": part == "train", "new_proba": overfitted}).values("roc_auc", by="dataset")
    assert found == {"test": auc(NEW, part != "train")}


@pytest.mark.parametrize("order", [["train", "test"], ["test", "train"]])
def test_a_split_is_seen_whole_in_a_file_that_is_not(init, monkeypatch, order):
    monkeypatch.setattr("evalreport.guessing.fields._MOST_CELLS", 0)
    drafted = init({"y": np.tile(YES, 20), "p": np.tile(OLD, 20), "split": np.repeat(order, 10 * ROWS)})
    assert (drafted.dataset["filter"], "the first 1,000 rows" in drafted.said) == ("split = 'test'", True)


def test_files_with_several_samples_of_each_problem_are_paired(init):
    drafted = init(*({"task_id": IDS // 3, "passed": scores > 0.5} for scores in (OLD, NEW)))
    assert drafted.dataset["group"] == "task_id"
    assert drafted.values("mean_grade") == pytest.approx({"d": (OLD > 0.5).mean(), "a": (NEW > 0.5).mean()})


def test_estimators_learn_from_the_training_rows_and_are_tested_on_the_test_rows(init):
    part = np.array(["train", "train", "valid", "test"])[IDS % 4]
    features = {"credit_score": OLD * 800, "age": [None, *NOISE[1:]], "region": REGION}
    others = {"id": IDS, "mail": [f"{row}@example.com" for row in IDS], "sample_weight": NEW, "set": part}
    drafted = init(features | others | {"defaulted": YES}, fit=True)
    assert (drafted.dataset["features"], [*drafted.models]) == ([*features], ["baseline", "logistic", "forest"])
    del drafted.models["forest"]
    assert set(drafted.run().metrics.filter(pl.col("slice").is_null(), pl.col("class").is_null())["n"]) == {ROWS // 4}


def test_a_dated_log_without_labels_is_a_model_to_monitor(init):
    drafted = init({"trip_id": IDS, "scored_at": DAYS, "line": REGION, "delay": (OLD * 99).round(), "score": OLD})
    assert (drafted.models, "target" in drafted.dataset) == ({"model": {"score": "score"}}, False)
    assert {row["column"] for row in drafted.run().analyses["drift"].to_dicts()} >= {"score", "line"}
    late = {"scored_at": DAYS, "is_late": YES, "score": OLD}
    assert init.answers(late)[:2] == [{"target": "is_late"}, {"no_target": True}]


def test_a_log_waits_for_the_labels_in_another_file(init):
    drafted = init({"id": IDS, "scored_at": DAYS, "p": OLD}, {"id": IDS[79::-1], "churned": YES[79::-1]})
    assert (drafted.dataset["missing"], drafted.dataset["time"]["every"]) == ("pending", "week")
    assert drafted.values("roc_auc") == {"model": auc(OLD, IDS[:80])}


def test_a_small_code_is_a_slice_and_no_feature_of_the_clusters(init):
    customers = {"Channel": 1 + YES, "Fresh": IDS % 3 * 4e4 + NOISE * 2e3, "Milk": IDS % 3 % 2 + OLD / 9, "day": DAYS}
    assert {"no_target": True} in init.answers(customers)
    drafted = init(customers, no_target=True)
    assert (drafted.dataset["features"], drafted.dataset["slices"]) == (["Fresh", "Milk"], ["Channel"])
    drafted.models["kmeans"]["sweep"] = {"n_clusters": [2, 3, 4]}
    assert drafted.run().verdicts[0].ranking[0] == "kmeans[n_clusters=3]"
    assert init(customers | {"cluster": IDS % 3}).models == {"cluster": {"cluster": "cluster"}}


def test_each_file_is_a_model_paired_on_the_id(init):
    old, new = (pl.DataFrame({"id": IDS, "y": YES, "score": scores}) for scores in (OLD, NEW))
    files = init.saved("run_old.csv", old), init.saved("run_new.csv", new.reverse())
    assert init(*files).values("roc_auc") == {"old": auc(OLD), "new": auc(NEW)}
    init.saved("run_new.csv", new.with_columns(y=1 - YES, score=1 - NEW))
    with pytest.raises(RefusedError, match="differ in 'y' for the same id"):
        init(*files)
    apart = [init.saved(f"{name}.csv", one) for name, one in (("old", old.drop("y")), ("new", new.drop("y")[::-1]))]
    assert init(*apart, old.drop("score")).values("roc_auc") == {"old": auc(OLD), "new": auc(NEW)}


def test_files_named_after_the_parts_of_a_split_are_datasets(init):
    rows = pl.DataFrame({"y": YES, "score": OLD})
    files = [init.saved(f"preds_{name}.csv", rows[at::3]) for at, name in enumerate(("train", "valid", "test"))]
    assert init(*files).values("roc_auc", by="dataset") == {"valid": auc(OLD, IDS[1::3]), "test": auc(OLD, IDS[2::3])}


def test_a_training_file_is_named_from_the_configs_folder(init):
    files = [init.saved(f"{name}.csv", {"x": OLD, "y": YES}) for name in ("train", "test")]
    assert main(["init", *files, "--fit", "-o", "configs/c.yaml"]) == 0
    assert 'split: {train: "../train.csv"}' in Path("configs/c.yaml").read_text()


def test_a_file_without_a_header_loses_no_row(init):
    pl.DataFrame({"a": REGION, "b": REGION, "c": np.array(["x", "y"])[YES]}).write_csv("d.csv", include_header=False)
    dataset = init("d.csv", fit=True).dataset
    assert (dataset["read"], dataset["target"]) == ({"header": False}, "column_3")


def test_names_stay_text(init):
    target, region = 'a: "b"\nplugins: [x] # \u2028!', "no"
    dataset = init({target: np.array(["null", "*x"])[YES], "score": OLD, region: REGION}, target=target).dataset
    assert (dataset["target"], dataset["positive"], dataset["slices"]) == (target, "*x", [region])


def test_a_sheet_is_chosen_by_a_flag_and_nothing_is_overwritten(init, capsys):
    with xlsxwriter.Workbook("my data.xlsx") as book:
        for sheet in ("May", "June 2"):
            pl.DataFrame({"y": YES, "score": OLD}).write_excel(book, sheet)
    assert main(["init", "my data.xlsx"]) == 2
    assert "--sheet 'June 2'" in capsys.readouterr().err
    assert main(command := ["init", "my data.xlsx", "--sheet", "June 2", "-o", "configs/c.yaml"]) == 0
    assert 'path: "../my data.xlsx"' in Path("configs/c.yaml").read_text()
    Path("configs/c.yaml").write_text("mine")
    assert (main(command), Path("configs/c.yaml").read_text()) == (2, "mine")


def test_another_encoding_is_an_option_that_the_refusal_names(init, capsys):
    table = pl.DataFrame({"y": YES, "score": OLD, "région": REGION}).write_csv(separator=";", decimal_comma=True)
    Path("d.csv").write_text(f"Export;;\n{table}", encoding="cp1252")
    assert main(["init", "d.csv"]) == 2
    assert "`--encoding cp1252`" in capsys.readouterr().err
    assert main(["init", "d.csv", "--encoding", "cp9999"]) == 2
    assert "an encoding that Python knows" in capsys.readouterr().err
    assert "région=north" in init("d.csv", encoding="cp1252").run().metrics["slice"]


@pytest.mark.parametrize(("typed", "status"), [("9\n2\n", 0), ("\n", 2), ("", 2)])
def test_a_terminal_is_asked(init, monkeypatch, typed, status):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr("sys.stdin", Terminal(typed))
    monkeypatch.setattr("sys.stderr", shown := Terminal())
    assert main(["init", init.saved("d.csv", {"ann": YES, "bob": (OLD > 0.5) * 1})]) == status
    assert "2.  --target ann" in shown.getvalue()
    assert "target: ann" in Path("d.yaml").read_text() if status == 0 else not Path("d.yaml").exists()
