"""Metrics that are formulas over sums."""

import math

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score

import evalreport
from evalreport import ClassSumsMetric, RefusedError, SumsMetric
from evalreport.metrics.base import METRICS
from tests.engine.common import evaluate, multiclass, row

MODELS = {name: {"prediction": name} for name in "ab"}
WORK = []


@pytest.fixture(scope="module", autouse=True)
def _metrics():
    class Pooled(SumsMetric):
        name, kind, better, bounds, unit_range = "pooled", "regression", "lower", (0, math.inf), (0, 1)

        def per_unit(self, units):
            size = units.once_for_all_models("size", lambda: WORK.append(units.model.name) or np.abs(units.truth))
            return {"parts": np.column_stack([np.abs(units.prediction - units.truth), size])}

        def compute(self, parts):
            return parts[..., 0] / parts[..., 1]

    class Close(SumsMetric):
        name, kind, left_out_when = "close", "regression", "the truth is under 2"

        def per_unit(self, units):
            return {"close": np.where(units.truth < 2, np.nan, np.abs(units.prediction - units.truth) < 1)}

    class Dice(ClassSumsMetric):
        name, bounds = "summed_dice", (0, 1)

        def per_unit(self, units):
            true, said = (np.eye(len(units.task.classes))[one] for one in (units.truth, units.prediction))
            return {"hits": true * said, "true": true, "both": true + said}

        def compute(self, hits, both):
            return 2 * hits / both

    yield
    METRICS.forget(__name__)


def amounts(rows=200):
    random = np.random.default_rng(0)
    y = random.gamma(3, size=rows).round(1)
    a, b = y + random.normal(size=(2, rows))
    return pl.DataFrame({"y": y, "a": a, "b": b, "w": random.gamma(2, size=rows), "part": np.arange(rows) % 2})


def test_weighted_sums_of_every_slice_share_the_work_on_the_truth():
    frame = amounts()
    WORK.clear()
    results = evaluate(frame, MODELS, ["pooled", "close"], {"weight": "w", "slices": ["part"]})
    y, a, w = frame.filter(part=1).select("y", "a", "w").to_numpy().T
    pooled, close = (row(results.metrics, metric=name, model="a", slice="part=1") for name in ("pooled", "close"))
    assert pooled["low"] < pooled["value"] == pytest.approx(w @ abs(a - y) / (w @ y))
    assert close["value"] == pytest.approx(np.average(abs(a - y)[y >= 2] < 1, weights=w[y >= 2]))
    assert f"without the {(y < 2).sum()} rows where the truth is under 2" in close["note"]
    assert WORK.count("a") + WORK.count("b") == 1


def test_units_without_a_fault_leave_room_for_one():
    frame = amounts(25).with_columns(y=pl.col("y") + 2).with_columns(a="y")
    results = evaluate(frame, MODELS, ["pooled", "close"])
    assert 0.05 < row(results.metrics, metric="pooled", model="a")["high"] < 0.2
    close = row(results.metrics, metric="close", model="a")
    assert 0.8 < close["low"] < 0.95
    assert close["high"] == 1


@pytest.mark.parametrize("average", ["micro", "macro", "weighted"])
def test_classes_and_their_averages(average):
    frame = multiclass().with_columns(a=pl.concat_list("^p_.*$").list.arg_max())
    results = evaluate(frame, {"a": MODELS["a"]}, [{"summed_dice": {"average": average}}, {"f1": {"average": average}}])
    ours, usual = (results.metrics.filter(metric=name) for name in ("summed_dice", "f1"))
    expected = [f1_score(frame["y"], frame["a"], average=average), *f1_score(frame["y"], frame["a"], average=None)]
    assert ours["value"].to_list() == pytest.approx(expected)
    for end in ("low", "high"):
        assert ours[end].to_list() == pytest.approx(usual[end].to_list(), abs=0.01)


def test_one_name_means_each_kinds_own_metric_and_takes_its_k():
    class Near(SumsMetric):
        name, kind, synonyms, display_name, named_at_k = "recall", "regression", ("R",), "nearness", True
        k: int = 1

        def signature(self, task):
            return f"within:{self.k}"

        def per_unit(self, units):
            return {"near": np.abs(units.prediction - units.truth) < self.k}

    frame = amounts().with_columns(high=pl.col("y") > 3, said=pl.col("a") > 3)
    config = {
        "datasets": {"amounts": {"target": "y"}, "classes": {"target": "high"}},
        "models": {"a": {"prediction": "a", "datasets": "amounts"}, "s": {"prediction": "said", "datasets": "classes"}},
        "metrics": ["Recall", "r@2", {"recall": {"k": 3}}],
        "gates": [{"metric": "R@3", "min": 1.5}],
        "report": {"sections": []},
    }
    results = evalreport.evaluate(config, dict.fromkeys(config["datasets"], frame))
    errors = (frame["a"] - frame["y"]).abs()
    assert results.metrics.filter(pl.col("class").is_null()).select("model", "metric", "value").rows() == [
        *(
            ("a", name, pytest.approx((errors < k).mean()))
            for k, name in enumerate(["recall", "recall@2", "recall@3"], 1)
        ),
        ("s", "recall", pytest.approx(frame.filter("high")["said"].mean())),
    ]
    assert (results.definitions[1].title, results.definitions[1].signature) == ("nearness@2", "within:2")
    assert results.gates.select("metric", "outcome").rows() == [("recall@3", "failed")]
    with pytest.raises(RefusedError, match="The option 'k' of 'recall' is 'ten'"):
        evalreport.evaluate(config | {"metrics": ["recall@ten"], "gates": []}, {})
