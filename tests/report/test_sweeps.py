from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from evalreport.report.page import render_page
from tests.report.pages import binary_rows, charts, run, section, text

ROWS = binary_rows().with_columns(part=pl.when(pl.int_range(400) < 300).then(pl.lit("train")).otherwise(pl.lit("test")))
SWEEPS = {"report": {"sections": ["sweeps"]}}


def trees(estimator):
    return {"tree": {"estimator": f"sklearn.tree.{estimator.__name__}", "sweep": {"max_depth": [1, 40]}}}


@pytest.mark.parametrize(
    ("estimator", "target", "metric"), [(DecisionTreeClassifier, "y", "accuracy"), (DecisionTreeRegressor, "old", "r2")]
)
def test_the_training_score_is_that_of_the_fitted_rows(estimator, target, metric):
    dataset = {"target": target, "features": ["new"], "split": {"column": "part"}, "slices": ["region"]}
    results = run(ROWS, trees(estimator), dataset, metrics=[metric], **SWEEPS)
    x, y = ROWS[:300].select("new").to_numpy(), ROWS[:300][target].to_numpy()
    expected = [estimator(max_depth=depth).fit(x, y).score(x, y) for depth in (1, 40)]
    assert results.training["value"].to_list() == pytest.approx(expected)
    page = section(render_page(results), "sweeps")
    assert charts(page)[0]["data"][""][0]["training"] == pytest.approx(expected)
    assert "Overfitting starts at max_depth = 40" in text(page)
    assert "on 300 training rows" in text(page)
    assert "training" not in text(section(render_page(replace(results, training=results.training.clear())), "sweeps"))


def test_with_folds_it_is_that_of_the_first_and_only_a_sweep_has_one():
    models = trees(DecisionTreeClassifier) | {"plain": {"estimator": "sklearn.naive_bayes.GaussianNB"}}
    dataset = {"features": ["new"], "split": {"folds": 4}, "weight": "w"}
    results = run(ROWS.with_columns(pl.col("w") + 1), models, dataset, metrics=["accuracy"], **SWEEPS)
    assert results.training["model"].to_list() == ["tree[max_depth=1]", "tree[max_depth=40]"]
    assert results.training.row(1, named=True).items() >= {"n": 300, "value": 1, "low": None}.items()


def test_a_class_that_only_the_training_rows_have_breaks_nothing():
    rows = ROWS.with_columns(y=np.where(np.arange(400) < 5, 2, ROWS["y"]))
    dataset = {"features": ["new"], "split": {"column": "part"}}
    results = run(rows, trees(DecisionTreeClassifier), dataset, metrics=["accuracy"], **SWEEPS)
    assert not results.failures
    assert results.training["value"][1] == 1
