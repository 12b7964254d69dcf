"""The manual's plugins, against their definitions on the rows."""

import html
from typing import Annotated, Literal

import numpy as np
import polars as pl
import pytest
from pydantic import Field
from sklearn.metrics import roc_curve, silhouette_samples

import evalreport
from evalreport import CalibrationMetric, ClassMetric, ContingencyMetric, RowMetric, SilhouetteMetric
from evalreport.metrics.base import METRICS
from evalreport.report.page import render_page
from tests.engine.common import MODELS, assert_same_numbers, binary, config, evaluate, multiclass, row
from tests.history.nights import Project, failures, rows
from tests.plugins.sources import ERROR_COST, documented

ONE = {"a": {"score": "a"}}
OTHER_BASES = """
import numpy as np
from evalreport import ClusterMetric, ConfusionMetric

class Underrated(ConfusionMetric):
    name = "underrated"
    better = "lower"

    def compute(self, table):
        return np.tril(table.matrix, -1).sum(axis=(-2, -1)) / table.n

class LargestCluster(ClusterMetric):
    name = "largest_cluster"
    better = "lower"

    def compute(self, clusters):
        return clusters.sizes.max() / clusters.sizes.sum()
"""


@pytest.fixture
def manual(tmp_path):
    for title in ("error_cost.py", "more_metrics.py"):
        (tmp_path / title).write_text(documented(title))
    (tmp_path / "other_bases.py").write_text(OTHER_BASES)
    return {"plugins": [str(file) for file in tmp_path.glob("*.py")]}


def test_the_manual_and_the_example_package_show_one_plugin():
    assert documented("error_cost.py") == ERROR_COST


def test_a_plugin_gets_the_slices_intervals_and_comparisons_of_a_built_in(manual):
    frame, dataset = binary(), {"slices": ["region"]}
    own = evaluate(frame, MODELS, [{"error_cost": {"miss": 3}}], dataset, **manual)
    built_in = evaluate(frame, MODELS, [{"cost": {"false_negative": 3, "as": "error_cost"}}], dataset)
    assert_same_numbers(own.metrics, built_in.metrics, ("slice", "class", "value"))
    assert_same_numbers(own.comparisons, built_in.comparisons, ("slice", "class", "difference", "low", "high", "p"))
    y, guess = frame.filter(region="north").select("y", pl.col("a") >= 0.5).to_numpy().T
    north = row(own.metrics, model="a", slice="region=north")
    assert north["value"] == pytest.approx(np.mean(3 * (y > guess) + (y < guess)))
    assert north["low"] < north["value"] < north["high"]
    assert own.verdicts[0].ranking == ("a", "b")


def test_a_plugin_gets_gates_and_history(tmp_path):
    project = Project(tmp_path)
    (tmp_path / "error_cost.py").write_text(ERROR_COST)
    gates = [{"metric": "error_cost", "max_drop": 0, "slices": True}]
    assert project.night(plugins=["error_cost.py"], metrics=["error_cost"], gates=gates).status == "passed"
    assert set(project.night(rows(seed=1)).gates["outcome"]) == {"passed"}
    assert {gate["slice"] for gate in failures(project.night(rows(broken="west")))} == {None, "region=west"}
    assert "Average cost of mistakes per row." in (project.report / "index.html").read_text()


def test_a_gate_alone_brings_a_plugin_in(manual):
    results = evaluate(binary(), ONE, gates=[{"metric": "error_cost", "max": 0.01}], **manual)
    assert [gate["metric"] for gate in failures(results)] == ["error_cost"]


def test_a_formula_over_the_whole_table(manual):
    frame = multiclass()
    found = row(evaluate(frame, {"m": {"scores": "p_{class}"}}, ["underrated"], {"weight": "w"}, **manual).metrics)
    guess = frame.select("^p_.*$").to_numpy().argmax(1)
    assert found["value"] == pytest.approx(np.average(guess < frame["y"].to_numpy(), weights=frame["w"]))
    assert found["low"] < found["value"] < found["high"]


def test_a_formula_over_the_ranking(manual):
    frame = binary().with_columns(pl.col("a").round(2))
    found = row(evaluate(frame, ONE, [{"recall_at_fall_out": {"budget": 0.1}}], **manual).metrics)
    fall_out, recall, _ = roc_curve(frame["y"], frame["a"], drop_intermediate=False)
    assert found["value"] == pytest.approx(recall[fall_out <= 0.1].max())
    assert found["low"] < found["value"] < found["high"]


@pytest.mark.parametrize("file", ["d.csv", "d.parquet"])
def test_a_formula_over_rows_reads_another_column(manual, tmp_path, file):
    frame = binary().with_columns(revenue=pl.col("id").cast(pl.UInt16))
    (frame.write_csv if file.endswith("csv") else frame.write_parquet)(tmp_path / file)
    dataset = {"path": str(tmp_path / file), "weight": "w"}
    found = row(evalreport.evaluate(config(ONE, ["revenue_lost"], dataset, **manual)).metrics)
    lost = frame.select(pl.col("revenue") * ((pl.col("y") == 1) & (pl.col("a") < 0.5))).to_series()
    assert found["value"] == pytest.approx(np.average(lost, weights=frame["w"]))
    assert found["low"] < found["value"] < found["high"]


def test_a_column_that_a_formula_reads_must_exist(manual):
    with pytest.raises(evalreport.RefusedError, match=r"'revenue'.*Did you mean 'revenues'"):
        evaluate(binary().with_columns(revenues=1), ONE, ["revenue_lost"], **manual)


def test_a_null_in_that_column_is_not_skipped(manual):
    frame = binary().with_columns(revenue=pl.when(pl.col("id") < 300).then(1))
    found = row(evaluate(frame, ONE, ["revenue_lost"], **manual).metrics)
    assert (found["value"], found["note"]) == (None, "some rows have no finite value")


W = pl.col("w")


@pytest.mark.parametrize(
    "expression", [W.sum(), W / W.max(), W.rank(), W.mean().over("id", "y") - W.mean(), W.cum_sum()]
)
def test_a_formula_that_mixes_rows_fails_rather_than_mislead(expression):
    class Mixing(RowMetric):
        name = "mixing"

        def compute(self, row):
            return expression

    results = evalreport.evaluate(config(ONE, ["mixing"]), {"d": binary()})
    assert "depends on other rows" in results.failures[0].message
    assert row(results.metrics)["value"] is None


def test_a_formula_must_name_its_columns():
    class Pattern(RowMetric):
        name = "pattern"

        def compute(self, row):
            return pl.sum_horizontal(pl.col("^[bw]$")) * W

    (failure,) = evalreport.evaluate(config(ONE, ["pattern"]), {"d": binary()}).failures
    assert "name each column" in failure.message


def test_a_formula_may_read_no_column():
    class Flat(RowMetric):
        name = "flat"

        def compute(self, row):
            return pl.lit(3)

    assert row(evaluate(binary(), ONE, ["flat"]).metrics)["value"] == 3


def test_formulas_over_clusters(manual):
    class WorstSilhouette(SilhouetteMetric):
        name = "worst_silhouette"

        def compute(self, silhouettes, weights):
            return silhouettes.min()

    class LargestCell(ContingencyMetric):
        name = "largest_cell"

        def compute(self, table):
            return table.count.max(-1) / table.n

    frame, names = binary(), ["largest_cluster", "worst_silhouette", "largest_cell"]
    results = evaluate(frame, {"m": {"cluster": "region"}}, names, {"features": ["a", "b"]}, **manual)
    assert results.metrics["value"].to_list() == pytest.approx(
        [
            frame.group_by("region").len()["len"].max() / len(frame),
            silhouette_samples(frame.select("a", "b").to_numpy(), frame["region"].to_list()).min(),
            frame.group_by("region", "y").len()["len"].max() / len(frame),
        ]
    )


def test_a_formula_over_bins_of_confidence():
    class Overconfidence(CalibrationMetric):
        name = "overconfidence"

        def compute(self, bins):
            return (bins.confidence - bins.hits).sum(-1) / bins.weight.sum(-1)

    frame = binary()
    found = row(evaluate(frame, ONE, ["overconfidence"]).metrics)
    assert found["value"] == pytest.approx(frame["a"].mean() - frame["y"].mean())


def test_a_failing_formula_is_located_and_the_others_finish():
    class Scalar(ClassMetric):
        name = "scalar"

        def compute(self, counts):
            return counts.tp if counts.fp > 0 else counts.fn

    results = evalreport.evaluate(config(ONE, ["scalar", "f1"]), {"d": binary()})
    (failure,) = results.failures
    assert "test_base_classes.py, line" in failure.message and "np.where" in failure.message
    assert results.status == "error" and row(results.metrics, metric="f1")["value"] > 0


def test_a_formula_may_say_why_it_has_no_value():
    class Never(ClassMetric):
        name = "never"

        def compute(self, counts):
            raise evalreport.UndefinedError("prices are unknown")

    assert row(evaluate(binary(), ONE, ["never", "f1"]).metrics, metric="never")["note"] == "prices are unknown"


def test_a_misspelt_compute_is_named():
    class Misspelt(ClassMetric):
        name = "misspelt"

        def comptue(self, counts):
            return counts.tp

    with pytest.raises(evalreport.PluginError, match=r"'misspelt'.*lacks the method `compute`"):
        evaluate(binary(), ONE, ["misspelt"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "needs the option 'price'"),
        ({"price": -1}, "greater than 0"),
        ({"price": True}, "is true, where a number is needed"),
        ({"price": 1, "sied": "fp"}, "Did you mean 'side'"),
        ({"price": 1, "side": "tp"}, "'fp' or 'fn'"),
        ({"price": 1, "rate": 2}, "give it a type"),
        ({"price": 9, "side": "fn"}, "do not go together: too dear"),
    ],
)
def test_options_are_checked(options, words):
    class Priced(ClassMetric):
        name = "priced"
        price: Annotated[float, Field(gt=0)]
        side: Literal["fp", "fn"] = "fp"
        rate = 1

        def __post_init__(self):
            if self.side == "fn" and self.price > 5:
                raise ValueError("too dear")

        def compute(self, counts):
            return self.price * getattr(counts, self.side)

    with pytest.raises(evalreport.RefusedError, match=words):
        METRICS.get("priced").configured(options)


def test_a_notebook_shows_the_report_in_a_frame_of_its_own():
    results = evaluate(binary(), title='"><script>alert(1)</script>')
    shown = results._repr_html_()
    assert shown.startswith("<iframe") and shown.count("<") == 2 and "allow-same-origin" not in shown
    page = html.unescape(shown.partition('srcdoc="')[2].partition('"')[0])
    assert page == render_page(results)


def test_a_term_is_not_given_rows_of_weight_zero(tmp_path, monkeypatch):
    monkeypatch.setattr("evalreport.kinds.regression.amounts.BLOCK", 1)  # so that a whole block has no weight
    source = "from evalreport import ErrorMetric\nclass Ratio(ErrorMetric):\n    name = 'ratio'\n"
    source += "    def term(self, truth, predicted):\n        assert truth.all()\n        return predicted / truth\n"
    (tmp_path / "ratio.py").write_text(source)
    table = pl.DataFrame({"y": [0.0] * 200 + [1.5, 3.0], "p": 3.0, "w": [0] * 200 + [1, 3]})
    keys = {"datasets": {"d": {"target": "y", "weight": "w", "task": "regression"}}, "metrics": ["ratio", "r2"]}
    keys |= {"models": {"m": {"prediction": "p"}}, "plugins": [str(tmp_path / "ratio.py")]}
    results = evalreport.evaluate(keys, {"d": table})
    assert not results.failures and results.metrics.filter(metric="ratio")["value"].to_list() == [1.25]
