"""Multi-label tasks: how often intervals cover, the memory that 1,000 labels take, and the speed beside scikit-learn.

python -m benchmarks.multilabel coverage [--trials N]
python -m benchmarks.multilabel memory
python -m benchmarks.multilabel speed
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import yaml

import evalreport
from benchmarks.synthetic import numbers_only, overall
from benchmarks.timing import require_agreement, timed

SHARES = np.array([0.4, 0.25, 0.15, 0.08, 0.04])
AVERAGES = ("macro", "micro", "samples")
METRICS = [{"f1": {"average": way, "as": f"f1_{way}"}} for way in AVERAGES]
METRICS += ["accuracy", "hamming_loss", "roc_auc", "average_precision"]
SETTINGS = {"100 rows": (100, 1), "1,000 rows": (1000, 1), "1,000 rows in groups of 10": (1000, 10)}


def table(random: np.random.Generator, rows: int, group: int, shares: np.ndarray = SHARES) -> pl.DataFrame:
    """Two equally good models. A group's rows share their labels, and half the variance of their scores."""
    groups, labels = np.arange(rows) // group, len(shares)
    truth = (random.random((rows, labels), np.float32) < shares)[groups]
    columns = {"group": groups} | {f"true_{label}": truth[:, label] for label in range(labels)}
    for model in "ab":
        noise = random.standard_normal((rows, labels), np.float32)
        noise = (noise + random.standard_normal((rows, labels), np.float32)[groups]) / np.sqrt(2)
        scores = 1 / (1 + np.exp(1.5 - 2.2 * truth - noise))
        columns |= {f"{model}_{label}": scores[:, label] for label in range(labels)}
    return pl.DataFrame(columns)


def evaluate(frame: pl.DataFrame, grouped: bool = False, **keys: object) -> evalreport.Results:
    config = {
        "datasets": {"d": {"target": "true_{class}", "group": "group" if grouped else None}},
        "models": {model: {"scores": f"{model}_{{class}}"} for model in "ab"},
        "metrics": METRICS,
        "report": {"sections": []},
    }
    return evalreport.evaluate(config | keys, {"d": frame})


def coverage(trials: int) -> None:
    random, averaged = np.random.default_rng(0), pl.col("class").is_null()
    whole = evaluate(table(random, 1_000_000, 1), uncertainty=False).metrics.filter(averaged)
    truth = whole.group_by("metric").agg(truth=pl.mean("value"))
    print("| Data | Lowest coverage | Called different | Most for one metric |\n| --- | --- | ---: | ---: |")
    for setting, (rows, group) in SETTINGS.items():
        runs = [evaluate(table(random, rows, group), group > 1, seed=seed) for seed in range(trials)]
        values = pl.concat(run.metrics.filter(averaged) for run in runs).join(truth, "metric")
        covered = values.group_by("metric").agg(covers=pl.col("truth").is_between("low", "high").mean())
        tests = pl.concat(run.comparisons.filter(averaged) for run in runs)
        alarms = tests.group_by("metric").agg(called=(pl.col("p") < 0.05).mean())["called"]
        metric, lowest = covered.sort("covers").row(0)
        print(f"| {setting} | {lowest:.1%} (`{metric}`) | {alarms.mean():.1%} | {alarms.max():.1%} |", flush=True)


def speed() -> None:
    from sklearn import metrics

    frame = table(np.random.default_rng(0), 1_000_000, 1, np.linspace(0.3, 0.02, 20))
    truth, scores = (frame.select(f"^{prefix}_.*$").to_numpy() for prefix in ("true", "a"))

    def with_sklearn() -> dict[str, float]:
        return {
            "f1": metrics.f1_score(truth, scores >= 0.5, average="macro"),
            "roc_auc": metrics.roc_auc_score(truth, scores),
            "average_precision": metrics.average_precision_score(truth, scores),
        }

    theirs, expected = timed(with_sklearn)
    models = {"a": {"scores": "a_{class}"}}
    ours, results = timed(lambda: numbers_only(frame, models, list(expected), target="true_{class}"))
    require_agreement(overall(results), expected)
    print(f"1M rows by 20 labels: {ours:.3g} s, scikit-learn {theirs:.3g} s, {theirs / ours:.1f}×")


def write_wide_table(path: str) -> None:
    frame = table(np.random.default_rng(0), 100_000, 1, 0.3 / np.arange(1, 1001) ** 0.8)
    frame.select("^(true|a)_.*$").write_parquet(path, row_group_size=10_000)


def memory() -> None:
    """The table is made by a process of its own, since a child starts with its parent's peak."""
    with tempfile.TemporaryDirectory() as folder:
        data, config = Path(folder, "d.parquet"), Path(folder, "wide.yaml")
        subprocess.run([sys.executable, "-m", __spec__.name, "write", data], check=True)
        keys = {
            "datasets": {"d": {"path": data.name, "target": "true_{class}"}},
            "models": {"a": {"scores": "a_{class}"}},
        }
        for engine in ({"memory": "2GB"}, {}):
            config.write_text(yaml.safe_dump(keys | {"engine": engine}))
            subprocess.run([sys.executable, "-m", __spec__.name, "peak", config], check=True)


def peak(config: str) -> None:
    results = evalreport.evaluate(config)
    used = resource.getrusage(resource.RUSAGE_SELF)
    engine, seconds = results.provenance.config["engine"], used.ru_utime + used.ru_stime
    print(f"engine {engine}: {used.ru_maxrss / 1e3:,.0f} MB at the peak, {seconds:.0f} CPU seconds", *results.failures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["coverage", "memory", "speed", "write", "peak"])
    parser.add_argument("path", nargs="?")
    parser.add_argument("--trials", type=int, default=1000)
    given = parser.parse_args()
    if given.path:
        {"write": write_wide_table, "peak": peak}[given.what](given.path)
    else:
        {"coverage": partial(coverage, given.trials), "memory": memory, "speed": speed}[given.what]()
