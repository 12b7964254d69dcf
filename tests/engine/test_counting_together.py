"""All the slices of a batch are counted in one pass, with the results that each would have alone."""

import polars as pl
import pytest

from evalreport import ConfusionMetric
from evalreport.engine.counting import counter
from evalreport.engine.inference import estimates
from evalreport.metrics.base import METRICS
from tests.engine.common import assert_same_numbers, binary, evaluate


@pytest.mark.parametrize("weight", [{}, {"weight": "w"}])
def test_amounts_in_slices_equal_runs_on_their_rows_alone(monkeypatch, weight):
    frame = binary(900).with_columns(y=pl.col("a") * 50 + 1e6 * (pl.col("region") == "east"), w=pl.col("w").floor())
    frame = frame.with_columns(p=pl.col("y") + pl.col("b") ** -2)
    frame[0, "p"] = -2.0
    metrics = ["mae", "rmse", "bias", "max_error", "r2", "pearson", "wape", "rmsle", "median_absolute_error"]
    arguments, dataset = ({"m": {"prediction": "p"}}, metrics), {"id": "id"} | weight
    alone = {name: evaluate(frame.filter(region=name), *arguments, dataset).metrics for name in set(frame["region"])}
    for budget in (1 << 30, 1):  # with 1, each pass has only some of the slices
        monkeypatch.setattr(counter, "_RESIDENT_BYTES", budget)
        sliced = evaluate(frame, *arguments, dataset | {"slices": ["region"]}).metrics
        for region, expected in alone.items():
            assert_same_numbers(sliced.filter(slice=f"region={region}"), expected)


def test_slices_are_estimated_in_bulk_with_the_numbers_of_one_at_a_time(monkeypatch):
    frame = binary(300).with_columns(g=(pl.col("w") ** 2).cast(int))  # some slices lack a class, or have one row
    frame = frame.with_columns(said=pl.when(pl.col("id") % 9 == 0).then(7).otherwise((pl.col("a") > 0.5).cast(int)))
    models = {"a": {"score": "a"}, "b": {"prediction": "said", "invalid": "wrong"}}
    metrics = [
        "f1",
        {"specificity": {"average": "weighted"}},
        "accuracy",
        "mcc",
        "brier",
        {"kappa": {"weights": "linear"}},
    ]
    arguments = models, metrics, {"slices": ["g"], "classes": [0, 1]}
    bulk = evaluate(frame, *arguments)
    monkeypatch.setattr(estimates, "_NUMBERS_IN_A_STACK", 1)
    alone = evaluate(frame, *arguments)
    assert_same_numbers(bulk.metrics, alone.metrics, ("metric", "slice", "class", "value", "low", "high", "note"))
    assert_same_numbers(bulk.slices, alone.slices, ("metric", "slice", "rest", "difference", "p"))


def test_a_plugin_that_sums_over_every_axis_never_mixes_slices():
    class Careless(ConfusionMetric):
        name = "careless"

        def compute(self, table):
            return table.correct.sum() / table.n

    try:
        results = evaluate(
            binary(), metrics=["careless", "accuracy"], dataset={"slices": ["region"]}, uncertainty=False
        )
    finally:
        METRICS.forget(__name__)
    careless, accuracy = (results.metrics.filter(metric=name)["value"].to_list() for name in ("careless", "accuracy"))
    assert careless == pytest.approx(accuracy)
