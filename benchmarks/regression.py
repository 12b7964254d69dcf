"""The coverage of regression's intervals, its false alarms, and its speed beside scikit-learn.

Run `python -m benchmarks.regression coverage` or `python -m benchmarks.regression speed`. Samples are drawn from a
synthetic population, whose own values are the truth.
"""

import argparse
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist
from unittest.mock import patch

import numpy as np
import polars as pl

from benchmarks.synthetic import numbers_only, overall
from benchmarks.timing import require_agreement, timed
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
    *(Setting(errors, rows) for errors in ("normal", "log-normal") for rows in (30, 100, 2000)),
    Setting("log-normal", 500, grouped=True),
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


def coverage(samples: int, only: str, verbose: bool) -> Iterator[str]:
    yield "| Errors | Mean coverage | Lowest | Noted | Coverage if not noted | Equal models called different |"
    yield "| --- | --- | --- | --- | --- | --- |"
    for setting in (one for one in SETTINGS if re.search(only, str(one))):
        whole = evaluated(draw(setting, POPULATION, 0), 0).tables["metrics"]
        truth = {row["metric"]: row["value"] for row in whole if row["model"] == "a"}
        found, alarms = [], []
        for seed in range(1, samples + 1):
            tables = evaluated(draw(setting, setting.rows, seed), 400, seed).tables
            alarms += [row["p"] < 0.05 for row in tables["comparisons"]]
            found += [
                (row["metric"], row["low"] <= truth[row["metric"]] <= row["high"], "huge" in (row["note"] or ""))
                for row in tables["metrics"]
                if row["model"] == "a"
            ]
        frame = pl.DataFrame(found, ["metric", "covers", "noted"], orient="row")
        by_metric = frame.group_by("metric").mean().sort("covers")
        (worst, lowest, _), mean = by_metric.row(0), by_metric.mean().row(0)
        plain = frame.filter(~pl.col("noted"))["covers"].mean()
        covered = f"{mean[1]:.1%} | {lowest:.1%} (`{worst}`)"
        yield f"| {setting} | {covered} | {mean[2]:.1%} | {plain:.1%} | {np.mean(alarms):.1%} |"
        if verbose:
            yield ", ".join(f"{name} {covers:.0%} ({noted:.0%})" for name, covers, noted in by_metric.iter_rows())


def speed(rows: int) -> Iterator[str]:
    from sklearn import metrics

    random = np.random.default_rng(0)
    truth = np.exp(random.normal(3, 0.5, rows))
    predicted = truth * np.exp(random.normal(0, 0.2, rows))
    peers = {
        "mae": metrics.mean_absolute_error,
        "mse": metrics.mean_squared_error,
        "rmse": metrics.root_mean_squared_error,
        "r2": metrics.r2_score,
        "mape": metrics.mean_absolute_percentage_error,
        "max_error": metrics.max_error,
        "rmsle": metrics.root_mean_squared_log_error,
        "poisson_deviance": metrics.mean_poisson_deviance,
    }
    frame, models = pl.DataFrame({"y": truth, "p": predicted}), {"m": {"prediction": "p"}}
    theirs, expected = timed(lambda: {name: peer(truth, predicted) for name, peer in peers.items()})
    yield f"scikit-learn, eight metrics on {rows:,} rows: {theirs:.2f} s"
    for intervals in (False, True):
        ours, results = timed(lambda on=intervals: numbers_only(frame, models, list(peers), on, target="y"))
        require_agreement(overall(results), expected)
        yield f"evalreport {'with' if intervals else 'without'} intervals: {ours:.2f} s, {theirs / ours:.1f}× as fast"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["coverage", "speed"])
    parser.add_argument("--samples", type=int, default=500)
    parser.add_argument("--only", default="", help="a pattern that the settings to run must match")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--verbose", action="store_true", help="each metric's coverage, and how often it is noted")
    options = parser.parse_args()
    for line in (
        coverage(options.samples, options.only, options.verbose) if options.what == "coverage" else speed(options.rows)
    ):
        print(line, flush=True)
