"""The coverage and the width of regression's intervals, and its false alarms.

Run `python -m benchmarks.regression`. Samples are drawn from a synthetic population, whose own values are the truth.
A width is the median interval's, over the range that holds 95% of the samples' values.
"""

import argparse
import re
from dataclasses import dataclass, replace
from statistics import NormalDist
from unittest.mock import patch

import numpy as np
import polars as pl

from evalreport.common.errors import Problems
from evalreport.common.hashing import hash_integers
from evalreport.common.resources import Resources
from evalreport.config import load_config
from evalreport.core.batch import Batch, Feed, Prediction
from evalreport.core.task import Model, Task
from evalreport.engine.evaluation import Evaluation, evaluate_task
from evalreport.feeds.kind import kind_named
from evalreport.metrics.selection import Choice

METRICS = [
    *("mae", "rmse", "mse", "r2", "bias", "median_absolute_error", "mape", "smape", "wape", "rmsle", "huber"),
    *("pearson", "spearman", "ccc", "poisson_deviance", "gamma_deviance", {"tweedie_deviance": {"power": 1.5}}),
    *({"within": {"tolerance": 1}}, "pinball", "wis", "interval_coverage", "interval_width"),
]
LEVELS = (0.1, 0.5, 0.9)
POPULATION, GROUP_ROWS = 1_000_000, 10


@dataclass(frozen=True)
class Setting:
    errors: str
    rows: int
    grouped: bool = False
    weighted: bool = False

    def __str__(self) -> str:
        return f"{self.errors}, {self.rows:,} rows" + ", in groups of 10" * self.grouped + ", weights" * self.weighted


SETTINGS = [
    *(Setting(errors, rows) for errors in ("normal", "log-normal", "proportional") for rows in (100, 2000)),
    Setting("proportional", 1000, grouped=True),
    Setting("log-normal", 500, weighted=True),
]


def draw(setting: Setting, rows: int, seed: int) -> Batch:
    """Two equally good models. Part of each error is the truth's own, so the models share it."""
    random = np.random.default_rng([seed, rows])
    group = np.arange(rows) // GROUP_ROWS
    noise = random.normal(size=rows)
    if setting.grouped:
        noise = (noise + random.normal(size=group[-1] + 1)[group]) / np.sqrt(2)
    signal = 30 + 3 * random.normal(size=rows)
    truth = signal + (noise if setting.errors == "normal" else np.exp(noise) - 1)
    if setting.errors == "proportional":  # as with sales, large errors come with large amounts
        signal = signal * np.exp(0.5 * random.normal(size=rows)[group if setting.grouped else ...])
        truth = signal * np.exp(0.3 * noise)
    predictions = {}
    for name in "ab":
        point = signal + 0.3 * random.normal(size=rows)
        quantiles = tuple(point + NormalDist().inv_cdf(level) * signal / 30 for level in LEVELS)
        predictions[name] = Prediction(values=point, quantiles=quantiles)
    task = Task(
        dataset="d",
        kind="regression",
        rows=rows,
        models=tuple(Model(name=name, levels=LEVELS) for name in predictions),
        target="y",
        group="group" if setting.grouped else None,
        weight="weight" if setting.weighted else None,
    )
    batch = Batch(task, range(rows), predictions, target=truth)
    return replace(
        batch,
        group_hash=hash_integers(group) if setting.grouped else None,
        weight=random.gamma(2, size=rows) if setting.weighted else None,
    )


def evaluated(batch: Batch, replicates: int, seed: int = 0) -> Evaluation:
    given = {"datasets": {"d": {"target": "y"}}, "models": {"a": {"prediction": "a"}}, "metrics": METRICS, "seed": seed}
    config, _ = load_config(given | {"uncertainty": replicates > 0 and {"replicates": replicates}})
    with patch.object(kind_named("regression"), "baseline", return_value=None):  # it would take most of the time
        return evaluate_task(Feed.of(batch), Choice(config, Problems()), [], config, Resources(1 << 32))


def simulate(setting: Setting, samples: int) -> pl.DataFrame:
    """By metric, the coverage, the width, and how often the two models are called different."""
    whole = evaluated(draw(setting, POPULATION, 0), 0).tables["metrics"]
    truth = {row["metric"]: row["value"] for row in whole if row["model"] == "a"}
    values, tests = [], []
    for seed in range(1, samples + 1):
        tables = evaluated(draw(setting, setting.rows, seed), 400, seed).tables
        tests += [(row["metric"], row["p"] < 0.05) for row in tables["comparisons"]]
        values += [
            (one["metric"], truth[one["metric"]], one["value"], one["low"], one["high"]) for one in tables["metrics"]
        ]
    found = pl.DataFrame(values, ["metric", "truth", "value", "low", "high"], orient="row")
    spread = pl.quantile("value", 0.975, "linear") - pl.quantile("value", 0.025, "linear")
    by_metric = found.group_by("metric").agg(
        covered=pl.col("truth").is_between("low", "high").mean(),
        width=(pl.col("high") - pl.col("low")).median() / spread,
    )
    return by_metric.join(pl.DataFrame(tests, ["metric", "alarms"], orient="row").group_by("metric").mean(), "metric")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=400)
    parser.add_argument("--only", default="", help="a pattern that the settings to run must match")
    options = parser.parse_args()
    print("| Errors | Mean coverage | Lowest | Mean width | R² covered | R² width | Called different |")
    for setting in (one for one in SETTINGS if re.search(options.only, str(one))):
        found = simulate(setting, options.samples).sort("covered")
        lowest, mean, r2 = (one.row(0, named=True) for one in (found, found.mean(), found.filter(metric="r2")))
        covered = f"{mean['covered']:.1%} | {lowest['covered']:.1%} (`{lowest['metric']}`) | {mean['width']:.2f}"
        print(f"| {setting} | {covered} | {r2['covered']:.1%} | {r2['width']:.2f} | {mean['alarms']:.1%} |", flush=True)
