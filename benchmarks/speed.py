"""evalreport beside its peers, on the same data in the same run. It stops if their values disagree.

Run `make benchmark`, or `python -m benchmarks.speed` with the `benchmark` extra.
"""

import argparse
import json
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl
import rapidstats
from sklearn import metrics

import evalreport
from benchmarks import synthetic
from benchmarks.synthetic import numbers_only, overall
from benchmarks.timing import COMMAND, process, require_agreement, timed

SCORE = {"m": {"score": "p0"}}
CLUSTER = {"m": {"cluster": "cluster"}}


def line(work: str, ours: float, peer: str, theirs: float, target: float, memory: tuple[str, str] = ("", "")) -> str:
    times = f"{ours:.3g} s{memory[0]} | {peer} {theirs:.3g} s{memory[1]}"
    return f"| {work} | {times} | {theirs / ours:.1f}× | {target:g}× |"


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
    yield line("Ten binary metrics, 10M rows", ours, "scikit-learn", slow, 40)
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
    yield line("Per-class table, AUC and log loss, 1M rows of 10 classes", ours, "scikit-learn", theirs, 10)


def clusters() -> Iterator[str]:
    frame = synthetic.blobs(1_000_000)
    labels, features = frame["cluster"].to_numpy(), frame.drop("cluster").to_numpy(order="c")
    functions = {"calinski_harabasz": metrics.calinski_harabasz_score, "davies_bouldin": metrics.davies_bouldin_score}
    theirs, expected = timed(lambda: {name: function(features, labels) for name, function in functions.items()})
    ours, results = timed(lambda: numbers_only(frame, CLUSTER, ["wcss", *expected]))
    expected["wcss"] = sum(features[labels == k].var(0).sum() * (labels == k).sum() for k in range(labels.max() + 1))
    require_agreement(overall(results), expected)
    yield line("WCSS, Calinski-Harabasz and Davies-Bouldin, 1M by 32", ours, "scikit-learn", theirs, 5)

    theirs, silhouette = timed(lambda: metrics.silhouette_score(features[:30_000], labels[:30_000]))
    ours, results = timed(lambda: numbers_only(frame[:30_000], CLUSTER, ["silhouette"]))
    require_agreement(overall(results), {"silhouette": silhouette})
    yield line("Exact silhouette, 30,000 by 32", ours, "scikit-learn", theirs, 5)


def whole_process(evidently: Path) -> Iterator[str]:
    for rows, target in ((1_000_000, 5), (1000, 3.5)):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            synthetic.binary(rows).write_parquet(folder / "d.parquet")
            config = {"datasets": {"d": {"path": "d.parquet", "target": "y"}}, "models": SCORE}
            (folder / "run.yaml").write_text(json.dumps(config))
            script = Path(__file__).with_name("evidently_report.py")
            theirs = process([evidently, script, folder / "d.parquet", folder / "evidently.html"])
            ours = process([COMMAND, "run", folder / "run.yaml", "--out", folder / "out"])
            require_agreement(overall(evalreport.read_results(folder / "out" / "run")), json.loads(theirs.output))
        memory = (f", {ours.megabytes:.0f} MB", f", {theirs.megabytes:.0f} MB")
        work = f"Whole process, Parquet to HTML, {rows:,} rows"
        yield line(work, ours.seconds, "Evidently", theirs.seconds, target, memory)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--evidently", type=Path, help="a Python that has Evidently; without it, those rows are left out"
    )
    parser.add_argument("--only", nargs="+", help="names of functions in this file")
    arguments = parser.parse_args()
    suites: dict[str, Callable[[], Iterator[str]]] = {
        suite.__name__: suite for suite in (ten_metrics, auc_interval, many_classes, clusters)
    }
    if arguments.evidently:
        suites["whole_process"] = partial(whole_process, arguments.evidently)
    print("| Work | evalreport | Peer | Ratio | Target |\n| --- | ---: | ---: | ---: | ---: |")
    for name in arguments.only or suites:
        for row in suites[name]():
            print(row, flush=True)
    print(f"\n`evalreport --help` takes {process([COMMAND, '--help']).seconds:.2f} s.")


if __name__ == "__main__":
    main()
