import numpy as np
import polars as pl
import pytest

import evalreport
from evalreport import RefusedError
from evalreport.report.page import with_drawing_failures
from tests.monitoring.live import evaluate, row, scored, unlabelled_from

WEEKLY = {"time": {"column": "at", "every": "week"}}
PENDING = {**WEEKLY, "missing": "pending"}
KINDS = {
    "classification": ({}, {"score": "s"}, pl.col("y")),
    "regression": ({"task": "regression"}, {"prediction": "s"}, pl.col("x")),
    "multilabel": ({"label_separator": "|"}, {"prediction": "plan"}, pl.format("{}|{}", "plan", "y")),
    "clustering": ({"features": ["x"]}, {"cluster": "plan"}, pl.col("y")),
}


@pytest.mark.parametrize("kind", KINDS)
def test_metrics_that_need_the_truth_are_those_of_the_labelled_rows(kind):
    dataset, model, truth = KINDS[kind]
    frame = unlabelled_from(scored(240, weeks=3).with_columns(y=truth), 2)
    keys = {"models": {"m": model}, "metrics": None, "report": {}, "uncertainty": {"replicates": 20}}
    waiting = evaluate({"live": frame}, dataset | PENDING, **keys)
    known = evaluate({"live": frame.drop_nulls()}, dataset | WEEKLY, **keys | {"report": {"sections": []}})
    both = waiting.metrics.join(known.metrics, ["key", "n"]).filter(
        pl.col("slice").is_null(), pl.col("class").is_null()
    )
    assert len(both) >= 3 and set(both["n"]) == {160}
    np.testing.assert_allclose(both["value"], both["value_right"], rtol=1e-12)
    assert row(waiting, "labelled_share")["value"] == pytest.approx(2 / 3)
    assert not with_drawing_failures(waiting).failures


@pytest.mark.parametrize("kind", ["classification", "regression", "multilabel"])
def test_without_a_target_only_what_needs_none_is_computed(kind):
    dataset, model, _ = KINDS[kind]
    results = evaluate({"live": scored(60).drop("y")}, dataset | WEEKLY, models={"m": model}, metrics=None, report={})
    assert row(results, "labelled_share")["value"] == 0
    assert any("no `target`" in warning for warning in results.warnings)
    assert not with_drawing_failures(results).failures


def test_labels_from_a_file_give_the_same_in_memory_and_streamed(tmp_path):
    frame = scored(6000, weeks=3)
    frame.drop("y").write_parquet(tmp_path / "d.parquet")
    frame.head(3500).select("id", "y").reverse().write_csv(tmp_path / "o.csv")
    live = {"path": str(tmp_path / "d.parquet"), "id": "id", "target": {"path": str(tmp_path / "o.csv"), "column": "y"}}
    config = {
        "datasets": {"live": live | PENDING},
        "models": {"m": {"score": "s"}},
        "metrics": ["accuracy", "selection_rate"],
    }
    whole, streamed = (evalreport.evaluate(config | {"engine": {"memory": size}}) for size in ("1GB", "1MB"))
    right = frame.head(3500).select(((pl.col("s") >= 0.5) == (pl.col("y") == 1)).mean()).item()
    assert (row(whole, "accuracy")["n"], row(whole, "accuracy")["value"]) == (3500, pytest.approx(right))
    assert row(whole, "selection_rate")["n"] == 6000
    for field in ("n", "value", "low"):
        np.testing.assert_allclose(streamed.metrics[field], whole.metrics[field], rtol=1e-6)


@pytest.mark.parametrize(("labels", "share"), [("id,y\n", 0), ("id,y\nx,1\n", 0), ("id,y\n1,1\n2,\n", 0.1)])
def test_a_file_with_few_labels_or_none_leaves_the_rows_pending(tmp_path, labels, share):
    (tmp_path / "o.csv").write_text(labels)
    live = {"id": "id", "target": {"path": str(tmp_path / "o.csv"), "column": "y"}, "missing": "pending"}
    results = evaluate({"live": scored(10).drop("y")}, live)
    assert row(results, "labelled_share")["value"] == share
    assert any("no row has a label" in warning for warning in results.warnings) == (share == 0)


def test_na_among_words_is_a_label_that_has_yet_to_come():
    frame = pl.DataFrame({"y": ["yes", "no", "NA", "NULL"], "p": ["yes", "no", "no", "no"]})
    results = evaluate({"live": frame}, {"missing": "pending"}, models={"m": {"prediction": "p"}})
    assert (row(results, "accuracy")["value"], row(results, "labelled_share")["value"]) == (1, 0.5)


def test_two_labels_for_one_id_are_refused(tmp_path):
    (tmp_path / "o.csv").write_text("id,y\n1,1\n1,0\n")
    with pytest.raises(RefusedError, match="duplicate id"):
        evaluate({"live": scored(10)}, {"id": "id", "target": {"path": str(tmp_path / "o.csv"), "column": "y"}})


def test_a_model_is_fitted_on_the_training_rows_and_scores_those_that_wait():
    frame = unlabelled_from(scored(300, weeks=3), 2).with_columns(
        part=pl.when(pl.col("id") < 100).then(pl.lit("train")).otherwise(pl.lit("test"))
    )
    live, models = {"missing": "pending", "features": ["x"]}, {"m": {"estimator": "sklearn.naive_bayes.GaussianNB"}}
    results = evaluate({"live": frame}, live | {"split": {"column": "part"}}, models=models)
    assert row(results, "accuracy")["n"] == 100 and row(results, "accuracy")["value"] > 0.7
    with pytest.raises(RefusedError, match="cannot be split at random"):
        evaluate({"live": frame}, live, models=models)


def test_labels_that_depend_on_the_score_are_warned_of_and_random_ones_are_not():
    for labelled, warned in ((pl.col("s") > 0.5, True), (pl.col("id") % 2 == 0, False)):
        results = evaluate({"live": scored(600).with_columns(pl.when(labelled).then("y"))}, {"missing": "pending"})
        assert any("unlike the unlabelled" in warning for warning in results.warnings) == warned


def test_dropping_the_newest_periods_is_warned_of():
    results = evaluate({"live": unlabelled_from(scored(120, weeks=4), 2)}, WEEKLY | {"missing": "drop"})
    assert any("2026-W04 and 2026-W05" in warning and "missing: pending" in warning for warning in results.warnings)


def test_a_period_whose_first_labels_are_a_special_few_is_named():
    newest = pl.col("id") >= 2700
    frame = scored(3000, weeks=10).with_columns(
        pl.when(pl.when(newest).then(pl.col("s") > 0.9).otherwise(pl.col("id") % 2 == 0)).then("y")
    )
    [warning] = evaluate({"live": frame}, PENDING, uncertainty=False).warnings
    assert "the labelled rows of at=2026-W11 are unlike" in warning


def test_rare_slices_do_not_make_random_labels_look_special():
    frame = scored(1200).with_columns(
        pl.when(pl.col("id") % 2 == 0).then("y"), town=np.random.default_rng(0).integers(900, size=1200)
    )
    results = evaluate({"live": frame}, {"missing": "pending", "slices": ["town"]}, uncertainty=False)
    assert not any("unlike" in warning for warning in results.warnings)


def test_without_labels_the_predictions_or_the_labelled_datasets_show_the_kind():
    models, frame = {"m": {"prediction": "p"}}, scored(200)
    alone = evaluate({"live": frame.select(p="x")}, models=models, metrics=None)
    data = {"live": frame.select(p=pl.col("x").round()), "held": frame.select(y="x", p=pl.col("x").round())}
    beside = evaluate(data, models=models, metrics=None)
    assert [task.kind for task in (*alone.tasks, *beside.tasks)] == ["regression"] * 3
