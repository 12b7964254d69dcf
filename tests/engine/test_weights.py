import polars as pl
import pytest

from tests.engine.common import assert_same_numbers, binary, evaluate, multiclass, row

ONE, WEIGHTED = {"a": {"score": "a"}}, {"weight": "w"}
RANKING = ["roc_auc", "average_precision", "ks"]


@pytest.mark.parametrize("scale", [2.0**-140, 2.0**-80, 2.0**70, 2.0**140])
def test_the_scale_of_the_weights_changes_no_ranking_interval(scale):
    frame = binary(200)
    scaled = evaluate(frame.with_columns(pl.col("w") * scale), ONE, RANKING, WEIGHTED)
    assert_same_numbers(scaled.metrics, evaluate(frame, ONE, RANKING, WEIGHTED).metrics)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_weights_too_extreme_to_multiply_give_a_reason_and_no_number(scale):
    found = row(evaluate(binary(200).with_columns(pl.col("w") * scale), ONE, ["roc_auc"], WEIGHTED).metrics)
    assert found["value"] is None
    assert "rescale" in found["note"]


def test_large_cells_have_the_expected_information_of_the_exact_sum(monkeypatch):
    frame = multiclass(90, classes=3).with_columns(c=pl.col("id") % 2, w=100_000)

    def adjusted():
        results = evaluate(frame, {"m": {"cluster": "c"}}, ["ami"], WEIGHTED, uncertainty=False)
        return row(results.metrics)["value"]

    quick = adjusted()
    monkeypatch.setattr("evalreport.kinds.clustering.metrics.agreement._LARGE_CELL", float("inf"))
    assert quick == pytest.approx(adjusted(), abs=1e-12)
