from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import evalreport
from benchmarks import intervals as simulation
from evalreport.metrics.base import METRICS
from tests.engine.common import MODELS, assert_same_numbers, binary, evaluate, multiclass, row

BUILT_IN = {name: metric.kind for name, metric in METRICS.all().items() if metric.__module__.startswith("evalreport.")}
CLASSIFICATION, CLUSTERING = (
    [name for name, kind in BUILT_IN.items() if kind == wanted] for wanted in ("classification", "clustering")
)


def width(found):
    return found["high"] - found["low"]


@pytest.mark.parametrize(
    ("frame", "models"),
    [(binary(), MODELS), (binary(40, a=9), MODELS), (multiclass(), {"m": {"scores": "p_{class}"}})],
    ids=["binary", "perfect", "multiclass"],
)
def test_every_value_has_an_interval_that_holds_it_within_the_range(frame, models):
    results = evaluate(frame, models, CLASSIFICATION, {"slices": ["region"], "weight": "w"})
    for found in results.metrics.drop_nulls("value").to_dicts():
        lowest, highest = METRICS.get(found["metric"]).bounds
        assert lowest <= found["low"] <= found["value"] <= found["high"] <= highest, found
        assert found["method"] == "bootstrap"


def test_intervals_are_the_same_from_run_to_run_and_in_any_row_order():
    frame, dataset = binary(), {"id": "id"}
    first = evaluate(frame, dataset=dataset)
    assert_frame_equal(first.metrics, evaluate(frame, dataset=dataset).metrics, check_exact=True)
    assert_same_numbers(
        first.metrics, evaluate(frame.sample(fraction=1, shuffle=True, seed=0), dataset=dataset).metrics
    )
    assert not first.metrics["low"].equals(evaluate(frame, dataset=dataset, seed=1).metrics["low"])


def test_a_proportion_is_close_to_jeffreys_interval():
    frame = pl.DataFrame({"y": [1] * 47 + [0] * 403, "said": [1] * 46 + [0] * 404})
    found = row(evaluate(frame, {"m": {"prediction": "said"}}, ["recall"]).metrics)
    assert [found["low"], found["high"]] == pytest.approx(stats.beta(46.5, 1.5).interval(0.95), abs=0.015)


def test_copies_within_a_group_add_no_certainty():
    frame = binary(200)
    copies = pl.concat([frame] * 10)
    once, grouped, naive = (
        width(row(evaluate(rows, metrics=["accuracy"], dataset=dataset).metrics, model="a"))
        for rows, dataset in ((frame, {}), (copies, {"group": "id"}), (copies, {}))
    )
    assert grouped == pytest.approx(once, rel=0.15)
    assert naive < once / 2


def test_the_scale_of_the_weights_is_no_matter():
    frame, dataset = binary(), {"weight": "w"}
    small, large = (evaluate(frame.with_columns(pl.col("w") * scale), dataset=dataset) for scale in (1e-3, 1e6))
    assert small.metrics["low"].to_numpy() == pytest.approx(large.metrics["low"].to_numpy(), abs=0.01)


def test_few_groups_are_too_small_to_judge():
    frame = binary().with_columns(nineteen=pl.col("id") % 19, twenty=pl.col("id") % 20)
    few, enough = (
        row(evaluate(frame, metrics=["f1"], dataset={"group": group}).metrics, model="a")
        for group in ("nineteen", "twenty")
    )
    assert (few["small"], few["note"]) == (True, "too small to judge: only 19 groups")
    assert (enough["small"], enough["note"]) == (False, None)


def test_differences_are_paired():
    frame = binary(4000)
    frame = frame.with_columns(b=(pl.col("a") + np.random.default_rng(1).normal(0, 0.05, 4000)).clip(0, 1))
    results = evaluate(frame, metrics=["roc_auc"])
    assert width(row(results.comparisons)) < width(row(results.metrics, model="a")) / 3


def test_identical_models_do_not_differ():
    comparisons = evaluate(binary().with_columns(b="a")).comparisons
    assert set(comparisons.select("difference", "p").rows()) == {(0, 1)}


@pytest.mark.parametrize(("errors", "is_real"), [(2, False), (4, False), (12, True)])
def test_a_few_errors_tell_models_apart_about_when_an_exact_test_does(errors, is_real):
    frame = binary(500).with_columns(a="y", b=pl.when(pl.col("id") < errors).then(1 - pl.col("y")).otherwise("y"))
    assert (row(evaluate(frame, metrics=["accuracy"]).comparisons)["p"] < 0.05) == is_real


def test_clustering_rows_have_an_interval_or_say_why_not():
    frame = multiclass().with_columns(c=(pl.col("p_0") * 4).floor())
    metrics = evaluate(frame, {"m": {"cluster": "c"}}, CLUSTERING, {"features": ["p_*"]}).metrics
    assert metrics.filter(pl.col("low").is_null())["note"].str.contains("no interval: ").all(ignore_nulls=False)
    assert row(metrics, metric="silhouette")["low"] is None
    found = row(metrics, metric="adjusted_rand")
    assert found["low"] < found["value"] < found["high"]


def test_a_macro_average_over_single_rows_has_no_interval():
    frame = pl.DataFrame({"y": [f"c{n}" for n in range(40)] + ["c0"] * 60}).with_columns(said=pl.col("y").reverse())
    metrics = evaluate(frame, {"m": {"prediction": "said"}}, ["recall", "accuracy"]).metrics
    assert "a single row decides" in row(metrics, metric="recall")["note"]
    assert row(metrics, metric="accuracy")["low"] is not None


def test_no_uncertainty_gives_no_intervals_or_comparisons():
    results = evaluate(binary(), uncertainty=False)
    assert results.metrics["low"].is_null().all()
    assert results.comparisons.is_empty()


@pytest.mark.parametrize(
    "setting",
    [
        simulation.Setting(200, 0.1),
        simulation.Setting(500, 0.1, separation=simulation.NEAR_PERFECT),
        simulation.Setting(200, 0.3, grouped=True),
    ],
    ids=str,
)
def test_simulated_intervals_cover_the_truth(setting):
    coverage, alarms = simulation.simulate(setting, trials=100, replicates=200)
    assert coverage.min() >= 0.9
    assert 0.93 <= coverage.mean() <= 0.99
    assert alarms.mean() <= 0.06


def test_the_interval_of_a_flattered_macro_average_reaches_the_truth():
    setting, random = simulation.Setting(500, classes=100, separation=1), np.random.default_rng(0)
    everyone = simulation.population(setting, random)
    truth, estimate = (
        next(row for row in evaluation.tables["metrics"] if row["metric"] == "average_precision")
        for evaluation in (
            simulation.evaluate(everyone),
            simulation.evaluate(simulation.sample(everyone, setting, random), replicates=200),
        )
    )
    assert estimate["low"] + estimate["error"] < truth["value"] < estimate["value"] - 3 * estimate["error"]


@pytest.mark.parametrize("rows", [300, 3000])
def test_one_class_of_a_single_row_does_not_drown_a_macro_average(rows):
    truth = np.append(np.arange(rows) % 4, 4)
    said = np.where(np.random.default_rng(0).random(rows + 1) < 0.8, truth, (truth + 1) % 4)
    found = row(evaluate(pl.DataFrame({"y": truth, "said": said}), {"m": {"prediction": "said"}}, ["recall"]).metrics)
    # That row moves the average by a fifth.
    assert 0.2 < found["high"] - found["low"] < 0.6
    assert "rough: a single row decides 1 of the 5 classes" in found["note"]


def test_r2_of_sales_has_an_interval_like_a_plain_bootstraps():
    """A plain bootstrap of the products gives 0.52 to 0.69."""
    frame = pl.read_csv(Path(__file__).parents[2] / "configs/data/synthetic_demand.csv").rename({"sold": "y"})
    results = evaluate(
        frame, {"m": {"prediction": "production_0.5"}}, ["r2"], {"group": "product", "task": "regression"}
    )
    found = row(results.metrics)
    assert 0.35 < found["low"] < 0.52 < 0.69 < found["high"] < 0.8


@pytest.mark.parametrize(("questions", "has_interval"), [(30, False), (60, True)])
def test_a_percentile_needs_three_groups_beyond_it(questions, has_interval):
    frame = binary(5 * questions).with_columns(g=pl.col("id") // 5)
    models, metrics = {"m": {"score": "a", "measures": "w"}}, [{"percentile": {"of": "w", "q": 95}}]
    found = row(evaluate(frame, models, metrics, {"group": "g"}).metrics, metric="percentile")
    assert (found["low"] is not None) == has_interval


def test_old_periods_keep_replicates_only_for_gated_metrics():
    frame = binary(33 * 30).with_columns(day=pl.Series(np.datetime64("2026-01-01") + np.arange(33 * 30) // 30))
    dataset, gates = {"time": {"column": "day", "every": "day"}}, [{"metric": "acc", "min": 0}]
    results = evaluate(frame, {"m": {"score": "a"}}, ["accuracy", "brier"], dataset, gates=gates)
    kept = results.metrics.filter(pl.col("key").is_in(list(results.replicates)), pl.col("slice").is_not_null())
    assert dict(kept["metric"].value_counts().rows()) == {"accuracy": 33, "brier": 31}


def test_a_difference_of_average_precisions_on_many_rows_has_the_error_of_its_influence_function():
    random, found, expected = np.random.default_rng(0), [], []

    def influence(truth, scores):
        order = np.argsort(-scores)
        hit, rank = truth[order], np.arange(1, len(truth) + 1)
        precision = hit.cumsum() / rank
        gained, lost = ((hit * term / rank)[::-1].cumsum()[::-1] for term in (1, precision))
        return ((hit * (precision - precision[hit].mean() + gained) - lost) / hit.sum())[np.argsort(order)]

    for _ in range(12):
        truth = random.random(100_000) < 0.01
        a, b = 1.5 * truth + 0.8 * random.normal(size=len(truth)) + 0.6 * random.normal(size=(2, len(truth)))
        config = {"datasets": {"d": {"target": "y"}}, "models": {name: {"score": name} for name in "ab"}}
        config |= {"metrics": ["average_precision"], "report": {"sections": []}}
        frame = pl.DataFrame({"y": truth, "a": a, "b": b})
        row = evalreport.evaluate(config, {"d": frame}).comparisons.row(0, named=True)
        found.append((row["high"] - row["low"]) / 2 / 1.97)
        expected.append(np.linalg.norm(influence(truth, a) - influence(truth, b)))
    assert np.mean(found) / np.mean(expected) == pytest.approx(1, abs=0.035)
