"""The metrics of amounts and quantiles against scikit-learn, SciPy and their definitions."""

import re
from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics as sk

import evalreport
from evalreport.testing import check_metric
from tests.engine.common import config, evaluate, row

POINT = {"m": {"prediction": "p"}}
AMOUNTS = {"task": "regression"}
PEERS = {
    "mae": sk.mean_absolute_error,
    "mse": sk.mean_squared_error,
    "rmse": sk.root_mean_squared_error,
    "r2": sk.r2_score,
    "median_absolute_error": sk.median_absolute_error,
    "mape": sk.mean_absolute_percentage_error,
    "rmsle": sk.root_mean_squared_log_error,
    "poisson_deviance": sk.mean_poisson_deviance,
    "gamma_deviance": sk.mean_gamma_deviance,
}


def amounts(rows=300, seed=0):
    random = np.random.default_rng(seed)
    truth = np.exp(random.normal(2, 0.7, rows)).round(1)
    predicted = (truth * np.exp(random.normal(0.05, 0.3, rows))).round(2)
    return pl.DataFrame({"y": truth, "p": predicted, "w": random.gamma(2, size=rows)})


def values(frame, metrics, dataset=AMOUNTS, models=POINT, table="metrics"):
    found = getattr(evaluate(frame, models, metrics, dataset, uncertainty=False), table)
    return dict(found.select("metric", "value").iter_rows())


@pytest.mark.parametrize("weighted", [False, True])
def test_values_equal_scikit_learn(weighted):
    y, p, w = (frame := amounts(40_001))
    peers = PEERS | {f"t{power}": partial(sk.mean_tweedie_deviance, power=power) for power in (-1, 0, 1.5, 3)}
    listed = [*PEERS, *({"tweedie_deviance": {"power": power, "as": f"t{power}"}} for power in (-1, 0, 1.5, 3))]
    expected = {name: peer(y, p, sample_weight=w if weighted else None) for name, peer in peers.items()}
    assert values(frame, listed, {"weight": "w"} if weighted else {}) == pytest.approx(expected, rel=1e-10)


def test_the_others_follow_their_definitions():
    y, p, _ = (column.to_numpy() for column in amounts())
    error = np.abs(p - y)
    expected = {
        "bias": np.mean(p - y),
        "max_error": error.max(),
        "smape": np.mean(2 * error / (y + p)),
        "wape": error.sum() / y.sum(),
        "huber": np.mean(np.where(error <= 2, error**2 / 2, 2 * (error - 1))),
        "within": np.mean(error.round(2) <= 0.1),
        "pearson": stats.pearsonr(y, p)[0],
        "spearman": stats.spearmanr(y, p)[0],
        "ccc": 2 * np.cov(y, p, ddof=0)[0, 1] / (y.var() + p.var() + (y.mean() - p.mean()) ** 2),
    }
    options = {"huber": {"delta": 2}, "within": {"tolerance": 0.1}}
    assert values(amounts(), [{name: options.get(name, {})} for name in expected]) == pytest.approx(expected, rel=1e-10)


def test_values_near_a_billion_lose_nothing():
    small = amounts().select((pl.col("y", "p") * 64).round() / 64)
    unmoved = ["mae", "rmse", "r2", "bias", "pearson", "spearman", "ccc", "median_absolute_error"]
    found = values(small + 1e9, [*unmoved, "poisson_deviance", "gamma_deviance", "rmsle"])
    expected = values(small, unmoved)
    mse = expected["rmse"] ** 2
    assert {name: found[name] for name in unmoved} == pytest.approx(expected, rel=1e-12)
    scaled = [found["poisson_deviance"] * 1e9, found["gamma_deviance"] * 1e18, found["rmsle"] ** 2 * 1e18]
    assert scaled == pytest.approx([mse] * 3, rel=1e-6)


@pytest.mark.parametrize(
    ("y", "p", "undefined"),
    [
        ([0, 1, 2], [0.5, 1, 3], {"mape", "gamma_deviance"}),
        ([0.1, 0.1, 0.1], [1, 2, 3], {"r2", "pearson", "spearman"}),
        ([1, 2, 3], [0.1, 0.1, 0.1], {"pearson", "spearman"}),
        ([-3, 1, 2], [-2, 1, 3], {"rmsle", "poisson_deviance", "gamma_deviance", "tweedie_deviance"}),
        ([1, 2, 3], [0, 1, 3], {"poisson_deviance", "gamma_deviance", "tweedie_deviance"}),
    ],
)
def test_what_has_no_value_is_undefined_unless_the_row_weighs_nothing(y, p, undefined):
    listed = [*PEERS, "pearson", "spearman", "smape", "wape", {"tweedie_deviance": {"power": 1.5}}]
    frame = pl.DataFrame({"y": y, "p": p}, strict=False).cast(pl.Float64).with_columns(w=0.0)
    assert {name for name, value in values(frame, listed).items() if value is None} == undefined
    assert values(pl.concat([frame, amounts(9)]), listed, AMOUNTS | {"weight": "w"}) == pytest.approx(
        values(amounts(9), listed, AMOUNTS | {"weight": "w"})
    )


@pytest.mark.parametrize("rows", [200, 60_000])
def test_the_baseline_is_the_best_constant_on_each_metric(rows):
    frame = amounts(rows).with_columns(y=pl.col("y") + pl.col("w") / 10)
    y = frame["y"].to_numpy()
    found = values(frame, ["mae", "rmse", "r2", "mape", "rmsle", "max_error"], table="majority")
    by_inverse = np.quantile(y, 0.5, weights=1 / y, method="inverted_cdf")
    expected = {
        "mae": np.abs(y - np.median(y)).mean(),
        "rmse": y.std(),
        "r2": 0,
        "mape": np.mean(np.abs(y - by_inverse) / y),
        "rmsle": np.log1p(y).std(),
        "max_error": np.ptp(y) / 2,
    }
    assert found == pytest.approx(expected, rel=1e-6, abs=1e-12)


def test_streamed_order_statistics_stay_within_the_bounds_that_they_state(tmp_path):
    frame = amounts(60_000).with_columns(y=pl.when(pl.col("w") < 1).then(0).otherwise(pl.col("y") + pl.col("w")))
    frame.sort("y").write_parquet(tmp_path / "d.parquet")
    listed = ["median_absolute_error", "spearman"]
    results = evalreport.evaluate(
        config(POINT, listed, AMOUNTS | {"path": str(tmp_path / "d.parquet")}, engine={"memory": "8MB"})
    )
    exact, (median, spearman) = values(frame, listed), results.metrics.to_dicts()
    assert "at most 0.1%" in median["note"]
    assert median["value"] == pytest.approx(exact["median_absolute_error"], rel=1e-3)
    assert abs(spearman["value"] - exact["spearman"]) <= float(re.search(r"up to (\S+)", spearman["note"])[1]) < 1e-3
    assert all(one["low"] < exact[one["metric"]] < one["high"] for one in (median, spearman))


def test_an_interval_that_hangs_on_a_huge_error_says_so():
    frame = amounts().with_columns(p=pl.col("y") + np.random.default_rng(0).normal(size=300))
    assert row(evaluate(frame, POINT, ["rmse"]).metrics)["note"] is None
    frame[7, "p"] = 100.0
    assert all(
        "few huge errors" in note for note in evaluate(frame, POINT, ["rmse", "mae", "r2", "bias"]).metrics["note"]
    )


def test_quantiles_are_scored_at_their_levels():
    frame = amounts().with_columns(p10=pl.col("p") * 0.7, p50="p", p90=pl.col("p") * 1.4)
    frame[0, "p90"] = frame[0, "y"] = 1000.0
    y, low, middle, high = frame.select("y", "p10", "p50", "p90")
    losses = [
        sk.mean_pinball_loss(y, column, alpha=level) for level, column in ((0.1, low), (0.5, middle), (0.9, high))
    ]
    expected = {
        "pinball": np.mean(losses),
        "upper": losses[2],
        "wis": 2 * np.mean(losses),
        "interval_coverage": ((low <= y) & (y <= high)).mean(),
        "interval_width": (high - low).mean(),
        "mae": sk.mean_absolute_error(y, middle),
        "absent": None,
    }
    listed = ["pinball", {"pinball": {"level": 0.9, "as": "upper"}}, "wis", {"interval_coverage": {"level": 0.8}}]
    listed += ["interval_width", "mae", {"interval_coverage": {"level": 0.9, "as": "absent"}}]
    for named in ("p{level}", {0.9: "p90", 0.1: "p10", 0.5: "p50"}):
        assert values(frame, listed, {}, {"m": {"quantiles": named}}) == pytest.approx(expected)


def test_functions_and_row_metrics_get_the_amounts():
    class Over(evalreport.RowMetric):
        kind = "regression"

        def compute(self, row):
            return row.prediction > row.truth

    Over.name = "over"
    check_metric(Over)
    y, p, _ = frame = amounts()
    found = evaluate(frame, POINT, ["sklearn.metrics.explained_variance_score"]).metrics
    assert row(found)["low"] < row(found)["value"] == pytest.approx(sk.explained_variance_score(y, p))


def test_check_metric_finds_a_term_that_depends_on_other_rows():
    class Scaled(evalreport.ErrorMetric):
        def term(self, truth, predicted):
            return np.abs(predicted - truth) / truth.mean()

    Scaled.name = "scaled"
    with pytest.raises(AssertionError, match="check of batching: "):
        check_metric(Scaled)
