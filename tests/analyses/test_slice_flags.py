import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr
from sklearn import metrics

import evalreport
from evalreport.engine.counting import counter
from tests.analyses.common import QUICK
from tests.engine.common import binary, config, evaluate, row

OF_LABELS = {
    "recall": metrics.recall_score,
    "precision": metrics.precision_score,
    "f1": metrics.f1_score,
    "mcc": metrics.matthews_corrcoef,
}


@pytest.mark.parametrize("one_pass", [True, False])
def test_the_rest_is_the_metric_on_all_the_other_rows(monkeypatch, one_pass):
    if not one_pass:
        monkeypatch.setattr(counter, "_RESIDENT_BYTES", 5000)
    frame = binary(1000).with_columns(shop=(pl.col("b") * 7).floor().cast(pl.Int8))
    dataset = {"slices": ["shop"], "weight": "w"}
    found = evaluate(frame, {"a": {"score": "a"}}, list(OF_LABELS), dataset, uncertainty=QUICK).slices
    assert found.height >= 24
    for one in found.to_dicts():
        rest = frame.filter(pl.col("shop") != int(one["slice"][-1]))
        assert one["rest"] == pytest.approx(
            OF_LABELS[one["metric"]](rest["y"], rest["a"] >= 0.5, sample_weight=rest["w"])
        )


def test_the_rest_of_amounts_is_pooled_too():
    frame = binary().with_columns(y=pl.col("a") + pl.col("w"))
    names = ["rmse", "median_absolute_error", "spearman"]
    found = evaluate(frame, {"a": {"prediction": "a"}}, names, {"slices": ["region"]}, uncertainty=QUICK).slices
    rest = frame.filter(pl.col("region") != "east")
    expected = [np.sqrt((rest["w"] ** 2).mean()), rest["w"].median(), spearmanr(rest["y"], rest["a"]).statistic]
    assert found.filter(slice="region=east")["rest"].to_list() == pytest.approx(expected)


def test_a_rest_whose_tallies_do_not_add_up_is_counted_again(tmp_path):
    frame, path = binary(30_000).with_columns(y=pl.col("a") + pl.col("w")), tmp_path / "d.parquet"
    frame.write_parquet(path, row_group_size=10_000)
    dataset, names = {"path": str(path), "slices": ["region"]}, ["mae", "spearman"]
    given = config({"a": {"prediction": "a"}}, names, dataset, uncertainty=QUICK, engine={"memory": "2MB"})
    found = evalreport.evaluate(given).slices.filter(slice="region=east")
    rest = frame.filter(pl.col("region") != "east")
    expected = [rest["w"].mean(), spearmanr(rest["y"], rest["a"]).statistic]
    assert found["rest"].to_list() == pytest.approx(expected, rel=1e-4)


def test_a_ranking_metric_keeps_the_mean_of_the_other_slices():
    results = evaluate(binary(), {"a": {"score": "a"}}, ["roc_auc", "gini"], {"slices": ["region"]}, uncertainty=QUICK)
    others = results.metrics.filter(pl.col("slice") != "region=east", pl.col("class").is_null(), metric="roc_auc")
    expected = np.average(others["value"], weights=others["n"])
    assert row(results.slices, metric="roc_auc", slice="region=east")["rest"] == pytest.approx(expected)
    assert row(results.slices, metric="gini", slice="region=east")["rest"] == pytest.approx(2 * expected - 1)


def test_a_few_missed_positives_are_no_surer_than_an_exact_test_allows():
    """0 of 6 against a recall of a half happens once in 64 times."""
    frame = pl.DataFrame({"y": [1] * 406 + [0] * 200, "said": [0] * 206 + [1] * 200 + [0] * 200})
    frame = frame.with_columns(few=(pl.int_range(pl.len()) < 6) | (pl.int_range(pl.len()) > 560))
    found = evaluate(frame, {"a": {"prediction": "said"}}, ["recall"], {"slices": ["few"]}).slices
    assert row(found, slice="few=true")["p"] > 1 / 64
