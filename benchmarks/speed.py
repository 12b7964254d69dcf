"""evalreport beside its peers, on the same data in the same run. It stops if their values disagree.

Run `make benchmark`, or `python -m benchmarks.speed` with the `benchmark` extra. `--only` picks rows by name.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import rapidstats
from fairlearn import metrics as fairlearn
from polars.testing import assert_frame_equal
from sklearn import metrics

import evalreport
from benchmarks import monitoring, synthetic
from benchmarks.synthetic import numbers_only, overall
from benchmarks.timing import COMMAND, command_from, process, require_agreement, timed

SCORE = {"m": {"score": "p0"}}
CLUSTER = {"m": {"cluster": "cluster"}}


def line(work: str, ours: float, peer: str, theirs: float, target: float, memory: tuple[str, str] = ("", "")) -> str:
    times = f"{ours:.3g} s{memory[0]} | {peer} {theirs:.3g} s{memory[1]}"
    return f"| {work} | {times} | {theirs / ours:,.1f}× | {target:,g}× |"


def ten_metrics() -> Iterator[str]:
    frame = synthetic.binary(10_000_000)
    y, score = frame["y"].to_numpy(), frame["p0"].to_numpy()

    def with_sklearn() -> dict[str, float]:
        label = (score >= 0.5).astype(int)
        return {
            "roc_auc": metrics.roc_auc_score(y, score),
            "average_precision": metrics.average_precision_score(y, score),
            "log_loss": metrics.log_loss(y, score),
            "brier": metrics.brier_score_loss(y, score),
            "accuracy": metrics.accuracy_score(y, label),
            "precision": metrics.precision_score(y, label),
            "recall": metrics.recall_score(y, label),
            "f1": metrics.f1_score(y, label),
            "mcc": metrics.matthews_corrcoef(y, label),
            "specificity": metrics.recall_score(y, label, pos_label=0),
        }

    def with_rapidstats() -> dict[str, float]:
        truth, scores = frame["y"].cast(pl.Boolean), frame["p0"]
        table = rapidstats.metrics.confusion_matrix(truth, scores >= 0.5)
        return {
            "roc_auc": rapidstats.metrics.roc_auc(truth, scores),
            "average_precision": rapidstats.metrics.average_precision(truth, scores),
            "brier": rapidstats.metrics.brier_loss(truth, scores),
            **{"accuracy": table.acc, "precision": table.precision, "recall": table.tpr},
            **{"f1": table.fbeta, "mcc": table.mcc, "specificity": table.tnr},
        }

    (slow, expected), (quick, also_expected) = timed(with_sklearn), timed(with_rapidstats)
    ours, results = timed(lambda: numbers_only(frame, SCORE, list(expected), target="y"))
    resampled, with_intervals = timed(lambda: numbers_only(frame, SCORE, list(expected), True, target="y"))
    for found, wanted in ((results, expected), (results, also_expected), (with_intervals, expected)):
        require_agreement(overall(found), wanted)
    yield line("Ten binary metrics, 10M rows", ours, "scikit-learn", slow, 70)
    yield line("The same; the peer has no log loss", ours, "rapidstats", quick, 4)
    yield line("The same with intervals; the peer has none", resampled, "scikit-learn", slow, 12)


def auc_interval() -> Iterator[str]:
    frame = synthetic.binary(200_000)
    bootstrap = rapidstats.Bootstrap(iterations=1000, seed=0)
    theirs, (low, _, high) = timed(lambda: bootstrap.roc_auc(frame["y"].cast(pl.Boolean), frame["p0"]))
    ours, results = timed(lambda: numbers_only(frame, SCORE, ["roc_auc"], True, target="y"))
    for end, expected in (("low", low), ("high", high)):  # both are random, so they agree only so far
        require_agreement(overall(results, end), {"roc_auc": expected}, within=0.15 * (high - low))
    yield line("AUC with a 1,000-replicate interval, 200,000 rows", ours, "rapidstats", theirs, 100)


def many_classes() -> Iterator[str]:
    frame = synthetic.multiclass(1_000_000, 10)
    y, scores = frame["y"].to_numpy(), frame.drop("y").to_numpy(order="c")

    def with_sklearn() -> dict[str, float]:
        by_class = metrics.precision_recall_fscore_support(y, scores.argmax(1))
        return {
            **{name: column.mean() for name, column in zip(("precision", "recall", "f1"), by_class, strict=False)},
            "support": by_class[3].sum(),
            "roc_auc": metrics.roc_auc_score(y, scores, multi_class="ovr"),
            "log_loss": metrics.log_loss(y, scores),
        }

    theirs, expected = timed(with_sklearn)
    ours, results = timed(lambda: numbers_only(frame, {"m": {"scores": "p_{class}"}}, list(expected), target="y"))
    require_agreement(overall(results), expected)
    yield line("Per-class table, AUC and log loss, 1M rows of 10 classes", ours, "scikit-learn", theirs, 15)


def clusters() -> Iterator[str]:
    frame = synthetic.blobs(1_000_000)
    labels, features = frame["cluster"].to_numpy(), frame.drop("cluster").to_numpy(order="c")
    functions = {"calinski_harabasz": metrics.calinski_harabasz_score, "davies_bouldin": metrics.davies_bouldin_score}
    theirs, expected = timed(lambda: {name: function(features, labels) for name, function in functions.items()})
    ours, results = timed(lambda: numbers_only(frame, CLUSTER, ["wcss", *expected]))
    expected["wcss"] = sum(features[labels == k].var(0).sum() * (labels == k).sum() for k in range(labels.max() + 1))
    require_agreement(overall(results), expected)
    yield line("WCSS, Calinski-Harabasz and Davies-Bouldin, 1M by 32", ours, "scikit-learn", theirs, 5)


def silhouette() -> Iterator[str]:
    frame = synthetic.blobs(30_000)
    labels, features = frame["cluster"].to_numpy(), frame.drop("cluster").to_numpy(order="c")
    theirs, expected = timed(lambda: metrics.silhouette_score(features, labels))
    ours, results = timed(lambda: numbers_only(frame, CLUSTER, ["silhouette"]))
    require_agreement(overall(results), {"silhouette": expected})
    yield line("Exact silhouette, 30,000 by 32", ours, "scikit-learn", theirs, 5)


def regression() -> Iterator[str]:
    frame = synthetic.amounts(10_000_000)
    y, predicted = frame["y"].to_numpy(), frame["p"].to_numpy()
    functions = {
        "mae": metrics.mean_absolute_error,
        "mse": metrics.mean_squared_error,
        "rmse": metrics.root_mean_squared_error,
        "r2": metrics.r2_score,
        "mape": metrics.mean_absolute_percentage_error,
        "max_error": metrics.max_error,
        "rmsle": metrics.root_mean_squared_log_error,
        "poisson_deviance": metrics.mean_poisson_deviance,
    }
    theirs, expected = timed(lambda: {name: function(y, predicted) for name, function in functions.items()})
    ours, results = timed(lambda: numbers_only(frame, {"m": {"prediction": "p"}}, list(expected), True, target="y"))
    require_agreement(overall(results), expected)
    yield line("Eight regression metrics, 10M rows, with intervals; the peer has none", ours, "scikit-learn", theirs, 3)


def fairness() -> Iterator[str]:
    """Fairlearn's time for a resample is what 20 of them add. Ours is a thousandth of the whole run."""
    frame = synthetic.binary(100_000, slices=4)
    functions = {
        "selection_rate": fairlearn.selection_rate,
        "recall": fairlearn.true_positive_rate,
        "fall_out": fairlearn.false_positive_rate,
        "precision": metrics.precision_score,
    }
    y, label, region = frame["y"].to_numpy(), (frame["p0"] >= 0.5).cast(int).to_numpy(), frame["region"].to_numpy()
    with_fairlearn = partial(
        fairlearn.MetricFrame, metrics=functions, y_true=y, y_pred=label, sensitive_features=region
    )
    plain, expected = timed(with_fairlearn, repeats=1)
    resampled, _ = timed(lambda: with_fairlearn(n_boot=20, ci_quantiles=[0.025, 0.975], random_state=0), repeats=1)
    config = {
        **{"datasets": {"d": {"target": "y"}}, "models": SCORE, "report": {"sections": []}},
        "analyses": [{"fairness": {"groups": ["region"], "metrics": list(functions)}}],
        "uncertainty": {"replicates": 1000},
    }
    ours, results = timed(lambda: evalreport.evaluate(config, {"d": frame}))
    for group, values in expected.by_group.iterrows():
        rows = results.analyses["fairness"].filter(pl.col("low").is_not_null(), slice=f"region={group}")
        require_agreement(dict(zip(rows["metric"], rows["value"], strict=True)), dict(values))
    work = "`fairness` of four metrics in four groups, 100,000 rows, for each resample"
    yield line(work, ours / 1000, "Fairlearn", (resampled - plain) / 20, 10_000)


_SLICES = """
import sys
from benchmarks import synthetic, timing
frame, models = synthetic.binary(1_000_000, slices=500), {"m": {"score": "p0"}}
dataset = {"target": "y", "slices": ["region"]}
seconds, results = timing.timed(lambda: synthetic.numbers_only(frame, models, None, True, **dataset))
results.metrics.write_parquet(sys.argv[1])
print(seconds)
"""


def slices(release: Path) -> Iterator[str]:
    """Each side runs in its own folder, from which Python takes evalreport."""
    seconds, tables = [], []
    with tempfile.TemporaryDirectory() as name:
        for folder in (Path(__file__).parents[1], release):
            saved = Path(name, "metrics.parquet")
            seconds.append(float(subprocess.check_output([sys.executable, "-c", _SLICES, saved], cwd=folder)))
            tables.append(pl.read_parquet(saved).sort("slice", "metric", "class"))
    assert_frame_equal(*(table.select("slice", "metric", "class", "value") for table in tables), rel_tol=1e-9)
    yield line("500 slices of 1M rows, default metrics with intervals", seconds[0], "the release", seconds[1], 2)


def small_report(release: Path) -> Iterator[str]:
    """Each run has a new output folder, so that neither side meets a history."""
    seconds, values = [], []
    with tempfile.TemporaryDirectory() as name:
        config = report_config(Path(name), 1000)
        for side, code in enumerate((Path(__file__).parents[1], release)):
            command = [*command_from(code), "run", config, "--out"]
            outs = [Path(name, f"out{side}-{attempt}") for attempt in range(5)]
            seconds.append(min(process([*command, out], repeats=1).seconds for out in outs))
            values.append(overall(evalreport.read_results(outs[0] / "run")))
    require_agreement(*values)
    yield line("Whole process, Parquet to HTML, 1,000 rows", seconds[0], "the release", seconds[1], 1.7)


def report_config(folder: Path, rows: int) -> Path:
    synthetic.binary(rows).write_parquet(folder / "d.parquet")
    config = {"datasets": {"d": {"path": "d.parquet", "target": "y"}}, "models": SCORE}
    (folder / "run.yaml").write_text(json.dumps(config))
    return folder / "run.yaml"


def drift(evidently: Path) -> Iterator[str]:
    """The two measure drift differently, so they can agree only on which columns have drifted."""
    with tempfile.TemporaryDirectory() as name:
        folder, random = Path(name), np.random.default_rng(0)
        for dataset, shift in (("held", 0), ("live", 0.5)):
            monitoring.inputs(random, 1_000_000, shift).write_parquet(folder / f"{dataset}.parquet")
        datasets = {dataset: {"path": f"{dataset}.parquet"} for dataset in ("held", "live")}
        config = {"datasets": datasets, "models": {"m": {"score": "s"}}, "analyses": [{"drift": {"reference": "held"}}]}
        (folder / "run.yaml").write_text(json.dumps(config))
        ours = process([COMMAND, "run", folder / "run.yaml", "--out", folder / "out"])
        theirs = process([evidently, Path(__file__).with_name("evidently_drift.py"), folder], repeats=1)
        found = evalreport.read_results(folder / "out" / "run").analyses["drift"].filter("flagged")["column"].to_list()
    if not found == json.loads(theirs.output) == ["x0"]:
        raise AssertionError(f"x0 has shifted. evalreport flags {found}, and the peer {theirs.output}")
    memory = (f", {ours.megabytes:,.0f} MB", f", {theirs.megabytes:,.0f} MB")
    work = "Whole process, `drift` of 20 columns and a score, 1M rows a side"
    yield line(work, ours.seconds, "Evidently", theirs.seconds, 10, memory)


def whole_process(evidently: Path) -> Iterator[str]:
    for rows, target in ((1_000_000, 5), (1000, 3.5)):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            config = report_config(folder, rows)
            script = Path(__file__).with_name("evidently_report.py")
            theirs = process([evidently, script, folder / "d.parquet", folder / "evidently.html"])
            ours = process([COMMAND, "run", config, "--out", folder / "out"])
            require_agreement(overall(evalreport.read_results(folder / "out" / "run")), json.loads(theirs.output))
        memory = (f", {ours.megabytes:.0f} MB", f", {theirs.megabytes:.0f} MB")
        work = f"Whole process, Parquet to HTML, {rows:,} rows"
        yield line(work, ours.seconds, "Evidently", theirs.seconds, target, memory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--evidently", type=Path, help="a Python that has Evidently; without it, those rows are left out"
    )
    parser.add_argument(
        "--release", type=Path, help="a folder that holds the last release; without it, those rows are left out"
    )
    parser.add_argument("--only", nargs="+", help="names of functions in this file")
    arguments = parser.parse_args()
    suites: dict[str, Callable[[], Iterator[str]]] = {
        suite.__name__: suite
        for suite in (ten_metrics, auc_interval, many_classes, clusters, silhouette, regression, fairness)
    }
    if arguments.release:
        suites["slices"] = partial(slices, arguments.release)
        suites["small_report"] = partial(small_report, arguments.release)
    if arguments.evidently:
        suites["drift"] = partial(drift, arguments.evidently)
        suites["whole_process"] = partial(whole_process, arguments.evidently)
    if unknown := set(arguments.only or ()) - set(suites):
        parser.error(f"with these options there is no {', '.join(sorted(unknown))}. Choose from {', '.join(suites)}")
    print("| Work | evalreport | Peer | Ratio | Target |\n| --- | ---: | ---: | ---: | ---: |")
    for name in arguments.only or suites:
        for row in suites[name]():
            print(row, flush=True)
    print(f"\n`evalreport --help` takes {process([COMMAND, '--help']).seconds:.2f} s.")


if __name__ == "__main__":
    main()
