import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evalreport.metrics.classical import Proportion
from tests.engine.common import MODELS, binary, evaluate, multiclass, row

CLASSICAL = {"method": "classical", "level": 0.9, "replicates": 50}


@pytest.fixture(scope="module")
def tied():
    frame = binary(200).with_columns(pl.col("a", "b").round(1))
    names = ["roc_auc", "accuracy", "error_rate", "recall", "miss_rate", "specificity", "fall_out", "precision"]
    return frame, evaluate(frame, MODELS, [*names, "npv", "jaccard", "f1"], uncertainty=CLASSICAL)


def outcomes(frame, metric, model):
    y, guess = frame["y"].to_numpy() == 1, frame[model].to_numpy() >= 0.5
    return {
        "accuracy": y == guess,
        "error_rate": y != guess,
        "recall": guess[y],
        "miss_rate": ~guess[y],
        "specificity": ~guess[~y],
        "fall_out": guess[~y],
        "precision": y[guess],
        "npv": ~y[~guess],
        "jaccard": (y & guess)[y | guess],
    }[metric]


PAIRED = ["accuracy", "error_rate", "recall", "miss_rate", "specificity", "fall_out"]


@pytest.mark.parametrize("metric", [*PAIRED, "precision", "npv", "jaccard"])
def test_wilson_equals_scipy(tied, metric):
    frame, results = tied
    found, trials = row(results.metrics, model="a", metric=metric), outcomes(frame, metric, "a")
    expected = stats.binomtest(int(trials.sum()), len(trials)).proportion_ci(0.9, "wilson")
    assert found["method"] == "wilson" and (found["low"], found["high"]) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("metric", PAIRED)
def test_mcnemar_is_the_exact_test_on_the_rows_where_models_differ(tied, metric):
    frame, results = tied
    ours, theirs = outcomes(frame, metric, "b"), outcomes(frame, metric, "a")
    won, lost = int((ours > theirs).sum()), int((ours < theirs).sum())
    found = row(results.comparisons, model="b", metric=metric)
    assert found["method"] == "mcnemar" and found["p"] == pytest.approx(stats.binomtest(won, won + lost).pvalue)
    # Agresti and Min: the Wald interval after adding half a row to each of the four cells.
    gaps, weights = np.array([1, -1, 0]), np.array([won + 0.5, lost + 0.5, len(ours) - won - lost + 1])
    error = np.sqrt(np.cov(gaps, aweights=weights, ddof=0) / weights.sum())
    expected = stats.norm.interval(0.9, np.average(gaps, weights=weights), error)
    assert (found["low"], found["high"]) == pytest.approx(expected)


@given(st.integers(0, 3000), st.integers(0, 3000))
def test_mcnemar_holds_for_any_counts(won, lost):
    ours = np.repeat([True, False, True], [won, lost, 1])
    theirs = np.repeat([False, True, True], [won, lost, 1])
    found = Proportion(won + 1, len(ours), lambda: ours).minus(Proportion(lost + 1, len(ours), lambda: theirs), 0.95)
    assert found.p == pytest.approx(stats.binomtest(won, won + lost).pvalue if won + lost else 1, rel=1e-8, abs=1e-300)


def delong(y, scores):
    """The AUCs and their covariance, from every pair of a positive and a negative row."""
    wins = np.array([(np.sign(one[y, None] - one[~y]) + 1) / 2 for one in scores])
    return wins.mean((1, 2)), np.cov(wins.mean(2)) / y.sum() + np.cov(wins.mean(1)) / (~y).sum()


def test_delong_follows_its_definition_with_ties(tied):
    frame, results = tied
    areas, covariance = delong(frame["y"].to_numpy() == 1, frame.select("a", "b").to_numpy().T)
    for table, model, contrast in ((results.metrics, "a", [1, 0]), (results.comparisons, "b", [-1, 1])):
        found, error = row(table, model=model, metric="roc_auc"), np.sqrt(covariance @ contrast @ contrast)
        assert found["method"] == "delong"
        assert (found["low"], found["high"]) == pytest.approx(stats.norm.interval(0.9, areas @ contrast, error))
    assert found["p"] == pytest.approx(2 * stats.norm.sf(abs(areas @ contrast) / error))


def test_each_of_many_classes_has_delong_and_their_average_has_not():
    frame = multiclass(200)
    results = evaluate(frame, {"m": {"scores": "p_{class}"}}, ["roc_auc"], uncertainty=CLASSICAL)
    (area,), variance = delong(frame["y"].to_numpy() == 2, [frame["p_2"].to_numpy()])
    found = row(results.metrics, **{"class": "2"})
    assert (found["low"], found["high"]) == pytest.approx(stats.norm.interval(0.9, area, np.sqrt(variance)))
    assert row(results.metrics)["method"] == "bootstrap"


def test_the_bootstrap_takes_over_where_no_textbook_method_applies(tied):
    frame, results = tied
    assert row(results.metrics, model="a", metric="f1")["method"] == "bootstrap"
    assert row(results.comparisons, model="b", metric="precision")["method"] == "bootstrap"
    for dataset in ({"weight": "w"}, {"group": "id"}):
        results = evaluate(frame, MODELS, ["roc_auc", "accuracy"], dataset, uncertainty=CLASSICAL)
        assert {*results.metrics["method"], *results.comparisons["method"]} == {"bootstrap"}
    perfect = evaluate(frame.with_columns(a=pl.col("y") / 2), {"m": {"score": "a"}}, ["roc_auc"], uncertainty=CLASSICAL)
    assert row(perfect.metrics)["method"] == "bootstrap" and row(perfect.metrics)["low"] < 1
