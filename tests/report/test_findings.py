"""The sentences that open sections."""

import numpy as np
import polars as pl

from evalreport.report.page import render_page
from tests.report.pages import binary_rows, run, section, table_rows, text


def test_tradeoffs_say_what_the_best_model_costs_and_what_a_cheaper_one_gives_up():
    rows = binary_rows().with_columns(slow=900, fast=100)
    models = {"new": {"score": "new", "measures": {"ms": "slow"}}, "old": {"score": "old", "measures": {"ms": "fast"}}}
    results = run(rows, models, metrics=["accuracy"], report={"sections": ["tradeoffs"]})
    new, old = results.metrics.filter(metric="accuracy")["value"]
    assert (
        f"new has the best accuracy, {new:.3f}, and its mean ms is 900. "
        f"With old it is 100, and the accuracy is {old:.3f}."
    ) in text(section(render_page(results), "tradeoffs"))


def test_quantiles_say_how_much_the_widest_interval_holds():
    rows = pl.DataFrame({"y": np.arange(200) + 0.5}).with_columns(**{"q_0.05": 20.0, "q_0.5": 90.0, "q_0.95": 140.0})
    page = render_page(run(rows, {"m": {"quantiles": "q_{level}"}}, report={"sections": ["quantiles"]}))
    assert "Its 90% interval holds 60% of the truths." in text(section(page, "quantiles"))


def test_stability_shows_every_model_first_and_the_first_screen_doubts_the_best():
    rows = pl.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), ["a", "b"])
    ward = {"estimator": "sklearn.cluster.AgglomerativeClustering", "sweep": {"n_clusters": [2, 3]}}
    analyses = [{"stability": {"resamples": 10}}]
    results = run(rows, {"ward": ward}, {"target": None}, analyses=analyses, report={"sections": []})
    page, ranking = render_page(results), results.verdicts[0].ranking
    names = [row[0] for row in table_rows(section(page, "analysis-stability"))[1:]]
    assert names == [f"{name} ⚑ not clearly stable" for name in ranking]
    assert f"Cluster stability The clusters of {ranking[0][5:-1]} have" in text(section(page, "summary"))
