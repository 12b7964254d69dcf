"""Comparisons and drop gates where few rows or groups tell two models apart."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

from benchmarks import evidence as simulation
from evalreport import Batch, Model, Prediction, Task
from evalreport.config import load_config
from evalreport.core.batch import BUCKETS
from evalreport.engine.inference.differences import OutputDigests, assess_difference
from evalreport.gates.judging import judge
from tests.engine.common import binary, config, evaluate, row

LABELS = {name: {"prediction": name} for name in "ab"}


def missing(positives, missed, rows=300):
    """b misses some positives that a finds, and they disagree on many negatives too."""
    place = np.arange(rows)
    y = place < positives
    return pl.DataFrame({"y": y, "a": y | (place % 7 == 0), "b": np.where(y, place >= missed, place % 5 == 0)})


@pytest.mark.parametrize(("positives", "missed"), [(2, 2), (3, 3), (5, 5), (8, 2), (8, 5), (100, 2), (100, 3)])
def test_p_is_never_below_the_exact_test_and_the_interval_holds_zero(positives, missed):
    results = evaluate(missing(positives, missed), LABELS, ["recall"])
    found = row(results.comparisons)
    assert found["p"] >= stats.binomtest(0, missed).pvalue
    assert found["low"] < 0 < found["high"]
    assert results.verdicts[0].tied == ("b",)


@pytest.mark.parametrize(("positives", "missed"), [(8, 8), (30, 9), (100, 9)])
def test_enough_rows_do_tell_models_apart(positives, missed):
    found = row(evaluate(missing(positives, missed), LABELS, ["recall"]).comparisons)
    assert found["p"] < 0.03
    assert found["high"] < 0


@pytest.mark.parametrize("changed", [1, 2])
def test_no_metric_finds_a_difference_in_one_or_two_rows(changed):
    frame = binary(60, positives=0.1, a=5).sort("a", descending=True)
    frame = frame.with_columns(b=pl.when(pl.int_range(60) < changed).then(0.001).otherwise("a"))
    comparisons = evaluate(frame).comparisons
    assert comparisons["difference"].abs().max() > 0.1
    assert comparisons["p"].min() >= 2 ** (1 - changed)


@pytest.mark.parametrize("metric", [{"mean": {"of": "cost"}}, {"percentile": {"of": "cost", "q": 90}}, "pinball"])
def test_one_row_apart_in_a_measure_or_a_quantile_is_no_evidence(metric):
    frame = pl.DataFrame({"y": np.arange(40) / 7, "a": np.arange(40) / 9})
    frame = frame.with_columns(b=pl.when(pl.int_range(40) == 3).then(50).otherwise("a"))
    models = {name: {"quantiles": {0.5: name}, "measures": {"cost": name}} for name in "ab"}
    found = evaluate(frame, models, [metric]).comparisons.filter(pl.col("difference") != 0)
    assert set(found["p"]) == {1}


def test_outputs_of_a_kinds_own_type_have_digests():
    task = Task(dataset="d", kind="own", rows=3, models=(Model(name="a"), Model(name="b")))
    values = {
        name: {"text": pl.Series(["x", text, "z"]), "items": [[1], [2], items], "rest": np.array([np.nan, 1, 2])}
        for name, text, items in (("a", "y", [3]), ("b", "other", [3, 4]))
    }
    batch = Batch(task, range(3), {name: Prediction(values=own) for name, own in values.items()}, buckets=BUCKETS)
    ours, theirs = (OutputDigests(labels_only=True).tally(batch, model, None) for model in task.models)
    assert set(np.flatnonzero(ours != theirs)) == set(batch.bucket[1:])


def test_the_rows_of_one_group_count_once():
    frame = missing(40, 30).with_columns(g=pl.int_range(300) // 10)
    assert row(evaluate(frame, LABELS, ["recall"]).comparisons)["p"] < 0.001
    assert row(evaluate(frame, LABELS, ["recall"], {"group": "g"}).comparisons)["p"] >= 0.25


def test_a_model_that_wins_in_every_group_wins_however_uneven_they_are():
    batch = simulation.zipf_groups(40, 1.5, np.random.default_rng(0), gap=1.5)
    scores = {name: output.scores for name, output in batch.predictions.items()}
    frame = pl.DataFrame({"y": batch.truth, "g": batch.group_hash, **scores})
    assert evaluate(frame, metrics=["accuracy"], dataset={"group": "g"}).verdicts[0].tied == ()


def test_with_much_evidence_the_test_is_students():
    deviations = np.random.default_rng(0).normal(0, 0.01, (4000, 1))
    found = assess_difference(np.array([0.025]), deviations, 1e6, 0.95)
    assert found.p[0] == pytest.approx(2 * stats.norm.sf(2.5), rel=0.15)
    assert (found.low[0], found.high[0]) == pytest.approx((0.0054, 0.0446), abs=0.001)


@pytest.mark.parametrize("released", [False, True], ids=["saved by this version", "saved without units"])
@pytest.mark.parametrize(
    ("positives", "missed", "outcome"), [(100, 2, "passed"), (3, 3, "small"), (6, 6, "small"), (100, 14, "failed")]
)
def test_a_gate_fails_only_on_a_drop_that_enough_rows_make_up(positives, missed, outcome, released):
    frame, model = missing(positives, missed), {"m": {"prediction": "said"}}
    baseline, tonight = (evaluate(frame.with_columns(said=name), model, ["recall"]) for name in "ab")
    if released:
        baseline = replace(baseline, metrics=baseline.metrics.with_columns(units=None, inflation=None))
    gated, _ = load_config(config(model, ["recall"], gates=[{"metric": "recall", "max_drop": 0}]))
    (check,) = judge(tonight, gated, str, {"baseline": baseline}).gates.to_dicts()
    assert check["outcome"] == outcome
    assert check["p"] >= 2**-missed
    assert ("not judged" in check["message"]) == (check["outcome"] == "small")


@pytest.mark.parametrize(("title", "metric"), [("3 positives", "recall"), ("5 folds, nearest mean", "accuracy")])
def test_simulated_equal_models_are_seldom_called_different(title, metric):
    setting = next(setting for setting in simulation.SETTINGS if setting.title.startswith(title))
    found = simulation.simulate(replace(setting, metrics=(metric,)), trials=100, replicates=200)
    assert (found.p < 0.05).mean() <= 0.06
    assert found.gate_failed.mean() <= 0.02
    if "folds" in title:  # only there is the true value known
        assert found.covered.mean() >= 0.93
