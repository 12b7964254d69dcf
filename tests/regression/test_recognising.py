"""Which data is regression, and how its models are read, fitted and loaded."""

import joblib
import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict

import evalreport
from evalreport.report.page import render_page
from tests.engine.common import config, evaluate, row
from tests.regression.test_amounts import POINT, amounts
from tests.report.pages import text

WHOLE = amounts().select((pl.col("y", "p") * 10).round())


def refusal(frame, *arguments):
    with pytest.raises(evalreport.RefusedError) as refused:
        evaluate(frame, *arguments)
    return str(refused.value)


def test_whole_numbers_that_look_like_amounts_are_refused_until_the_task_is_named():
    frame = WHOLE.with_columns(p="y")
    assert "task: regression" in refusal(frame, POINT)
    for task in ("classification", "regression"):
        results = evaluate(frame, POINT, None, {"task": task}, uncertainty=False)
        assert (results.tasks[0].kind, results.warnings) == (task, ())


def test_a_few_whole_amounts_show_by_predictions_that_the_target_lacks():
    assert "task: regression" in refusal(pl.DataFrame({"y": [120, 45, 300, 87], "p": [118, 50, 280, 90]}), POINT)


def test_many_class_codes_get_no_warning():
    codes = np.random.default_rng(0).integers(40, size=2000)
    assert not evaluate(pl.DataFrame({"y": codes, "p": codes}), POINT, ["accuracy"], uncertainty=False).warnings


def test_fractions_predicted_for_whole_amounts_are_refused_with_the_way_out():
    assert "task: regression" in refusal(WHOLE.with_columns(pl.col("p") + 0.25), POINT)


def test_a_metric_of_amounts_on_whole_numbers_is_refused_with_the_way_out():
    assert "task: regression" in refusal(WHOLE.with_columns(p="y"), POINT, ["mae"])


def test_a_clusterer_beside_a_regressor_ignores_the_amounts():
    frame = amounts().with_columns(c=pl.col("w") > 2)
    results = evaluate(frame, POINT | {"k": {"cluster": "c"}}, ["mae", "wcss"], {"task": "regression"})
    assert results.metrics.drop_nulls("value")["metric"].to_list() == ["mae", "wcss"]


def test_tiny_amounts_can_beat_the_baseline():
    assert evaluate(amounts() * 1e-12, POINT, ["mae"]).verdicts[0].details == ()


def test_a_model_with_quantiles_makes_its_rivals_regressors():
    frame = WHOLE.with_columns((pl.col("p") - 5).alias("q0.1"), (pl.col("y") * 1.1).alias("q0.9"))
    results = evaluate(frame, POINT | {"bands": {"quantiles": "q{level}"}})
    assert [task.kind for task in results.tasks] == ["regression"]
    assert "no 0.5 quantile" in row(results.metrics, model="bands", metric="mae")["note"]
    assert f"cross in {(frame['q0.1'] > frame['q0.9']).sum()} of 300 rows" in " ".join(results.warnings)


@pytest.mark.parametrize("names", [["q1", "q2", "q3"], ["q025", "q500", "q975"], ["q0.5", "q90"], ["q0.5", "q0.50"]])
def test_doubtful_levels_are_refused(names):
    frame = amounts().with_columns(**dict.fromkeys(names, "p"))
    assert "in a map" in refusal(frame, {"m": {"quantiles": "q{level}"}})


def test_a_word_among_the_amounts_is_refused_with_its_place():
    frame = amounts().cast({"y": pl.String})
    frame[4, "y"] = "unknown"
    assert "row 5, column 'y': 'unknown' is not a number" in refusal(frame, POINT)


def test_folds_and_sweeps_give_what_scikit_learn_gives():
    features, truth = load_diabetes(return_X_y=True)
    models = {"m": {"estimator": "sklearn.linear_model.Ridge", "sweep": {"alpha": [0.1, 1000]}}}
    results = evalreport.evaluate({"datasets": {"d": {"builtin": "diabetes", "split": {"folds": 3}}}, "models": models})
    predicted = cross_val_predict(Ridge(0.1), features, truth, cv=KFold(3, shuffle=True, random_state=0))
    assert row(results.metrics, model="m[alpha=0.1]", metric="mae")["value"] == pytest.approx(
        np.abs(predicted - truth).mean()
    )
    page = text(render_page(results))
    assert "alpha=1000 does no better than the best constant on MAE, which scores 65" in page
    assert "3 folds, seed 0" in page


@pytest.mark.parametrize("file", ["m.joblib", "m.onnx"])
def test_a_saved_regressor_is_loaded(tmp_path, file):
    frame = WHOLE.rename({"p": "x"})
    features = frame.select("x").to_numpy()
    model = Ridge().fit(features, frame["y"])
    if file.endswith("onnx"):
        (tmp_path / file).write_bytes(pytest.importorskip("skl2onnx").to_onnx(model, features[:1]).SerializeToString())
    else:
        joblib.dump(model, tmp_path / file)
    results = evaluate(frame, {"m": {"load": str(tmp_path / file), "trust": True}}, ["r2"])
    assert row(results.metrics)["value"] == pytest.approx(model.score(features, frame["y"]))


def test_the_pictures_do_not_grow_with_the_rows_and_can_hide_single_ones():
    def sections(rows, **report):
        results = evalreport.evaluate(config(POINT, ["mae"], report=report, uncertainty=False), {"d": amounts(rows)})
        return {one.name: one.data for one in results.sections}

    assert len(str(sections(100_000))) < 60_000
    private = sections(300, examples=False)
    assert "largest_errors" not in private
    assert min(private["predicted_vs_actual"]["models"]["m"]["cells"]["shares"]) >= 0.016
    y, p, _ = amounts()
    assert sections(300)["largest_errors"]["models"]["m"]["rows"][0]["id"] == str((p - y).abs().arg_max() + 1)
