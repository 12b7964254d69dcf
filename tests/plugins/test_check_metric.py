"""Each metric here has one fault, which check_metric must find and name."""

import numpy as np
import polars as pl
import pytest

from evalreport import ClassMetric, ConfusionMetric, MeanMetric, RankingMetric, RowMetric, SilhouetteMetric
from evalreport.testing import check_metric


def made(base, formula, **members):
    method = "values" if base is MeanMetric else "compute"
    return type("Made", (base,), {"name": "made", method: staticmethod(formula), **members})


def positive_or_raise(counts):
    if (counts.tp + counts.fn == 0).any():
        raise ZeroDivisionError
    return counts.tp / counts.n


@pytest.mark.parametrize(
    ("base", "formula", "members", "words"),
    [
        (MeanMetric, lambda batch, model: np.cumsum(batch.truth), {}, "row order"),
        (MeanMetric, lambda batch, model: batch.truth / len(batch), {}, "batching"),
        (RowMetric, lambda row: pl.col("x") / pl.col("x").sum(), {}, "depends on other rows"),
        (SilhouetteMetric, lambda silhouettes, weights: silhouettes.mean(), {}, "weights"),
        (ClassMetric, lambda counts: counts.tp / counts.fp.sum(), {}, "replicate axis"),
        (ConfusionMetric, lambda table: table.correct.sum() / table.n, {}, "replicate axis"),
        (ConfusionMetric, lambda table: table.correct.sum() / table.actual.sum(), {}, "replicate axis"),
        (RankingMetric, lambda ranking: ranking.tp.sum(-1) / ranking.tp.max(), {}, "replicate axis"),
        (ClassMetric, positive_or_raise, {}, "empty input"),
        (ClassMetric, lambda counts: counts.tp, {"bounds": (0, 1)}, "bounds"),
        (ClassMetric, lambda counts: max(counts.tp, counts.fp), {}, "np.maximum"),
        (ClassMetric, lambda counts: counts.tp.__iadd__(1), {}, "read-only"),
        (ClassMetric, lambda counts: counts.tp / 0, {}, "nothing was checked"),
    ],
)
def test_a_fault_is_caught(base, formula, members, words):
    with pytest.raises(AssertionError, match=words):
        check_metric(made(base, formula, **members))


def test_classes_and_columns_can_be_given():
    metric = made(RowMetric, lambda row: (row.truth == "spam") * pl.col("plan").replace_strict({"free": 1, "paid": 9}))
    with pytest.raises(AssertionError, match="ordinary rows"):
        check_metric(metric)
    check_metric(metric, classes=["ham", "spam"], columns={"plan": ["free", "paid"]})
