"""The coverage of retrieval's intervals, its false verdicts, its speed beside pytrec_eval, and its memory.

Run `python -m benchmarks.retrieval coverage`, `speed` or `large`. All the data is synthetic.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

import evalreport
from benchmarks.synthetic import numbers_only, overall
from benchmarks.timing import Process, command_from, process, require_agreement
from evalreport.common.errors import Problems
from evalreport.common.resources import Resources
from evalreport.config import load_config
from evalreport.core.batch import Batch, Feed, Prediction
from evalreport.core.task import Slicing, Task
from evalreport.engine.evaluation import evaluate_task
from evalreport.kinds.retrieval.metrics.of_queries import QueryMean
from evalreport.metrics.selection import Choice

METRICS = ["ndcg@10", "map", "mrr", "precision@5", "hit_rate@5"]
MODELS = {"a": {"score": "a"}, "b": {"score": "b"}}
POPULATION, CANDIDATES, DEPTH = 5000, 15, 1000
TREC_EVAL = {"ndcg@10": "ndcg_cut_10", "map": "map", "mrr": "recip_rank", "precision@10": "P_10"}
TREC_EVAL |= {"recall@10": "recall_10", "recall@100": "recall_100"}
PEER = """
import json, sys, pytrec_eval
qrels, run = pytrec_eval.parse_qrel(open(sys.argv[1])), pytrec_eval.parse_run(open(sys.argv[2]))
found = pytrec_eval.RelevanceEvaluator(qrels, set(sys.argv[3:])).evaluate(run).values()
print(json.dumps([sum(one[name] for one in found) / len(qrels) for name in sys.argv[3:]]))
"""


def population(is_graded: bool) -> dict[str, np.ndarray]:
    """Queries by candidates. Each query comes again with the two models swapped, so they are exactly as good."""
    random, shape = np.random.default_rng(0), (POPULATION, CANDIDATES)
    if is_graded:
        grade = random.binomial(2, random.beta(1.5, 8, (POPULATION, 1)), shape)
    else:
        grade = np.tile(np.arange(CANDIDATES) == 0, (POPULATION, 1)).astype(int)
    shared = grade * random.normal(1 if is_graded else 3, 1, (POPULATION, 1)) + random.normal(0, 0.7, shape)
    a, b = (shared + random.normal(0, 0.7, shape) for _ in MODELS)
    return {"grade": np.vstack([grade, grade]), "a": np.vstack([a, b]), "b": np.vstack([b, a])}


def scored(pool: dict[str, np.ndarray]) -> tuple[Task, dict[str, dict[str, np.ndarray]]]:
    """The population's task, and by model and metric each query's value, so that no list is scored twice."""
    frame = pl.DataFrame({name: column.ravel() for name, column in pool.items()})
    frame = frame.with_columns(query=pl.int_range(pl.len()) // CANDIDATES)
    found, compute = {name: {} for name in MODELS}, QueryMean.values

    def kept(metric: QueryMean, units: evalreport.Units) -> np.ndarray:
        return found[units.model.name].setdefault(metric.name, compute(metric, units))

    with patch.object(QueryMean, "values", kept):
        return numbers_only(frame, MODELS, METRICS, task="retrieval", id="query", target="grade").tasks[0], found


def sampled(task: Task, values: dict[str, dict[str, np.ndarray]], queries: np.ndarray) -> list[pl.DataFrame]:
    """The metrics and the comparisons. Each row of `queries` is one sample, and is evaluated as a slice."""
    labels = tuple(map(str, range(len(queries))))
    task = task.model_copy(update={"rows": queries.size, "slicings": (Slicing(name="s", labels=labels, keys=labels),)})
    drawn = {
        name: Prediction(values={key: one[queries.ravel()] for key, one in own.items()}) for name, own in values.items()
    }
    batch = Batch(task, range(queries.size), drawn, slices=(np.arange(queries.size) // queries.shape[1],))
    given = {"datasets": {"d": {}}, "models": MODELS, "metrics": METRICS, "uncertainty": {"replicates": 400}}
    config, _ = load_config(given)
    with patch.object(QueryMean, "values", lambda metric, units: units.prediction[metric.name]):
        tables = evaluate_task(Feed.of(batch), Choice(config, Problems()), [], config, Resources(1 << 32)).tables
    return [
        pl.DataFrame(tables[name], infer_schema_length=None).drop_nulls("slice") for name in ("metrics", "comparisons")
    ]


def coverage(samples: int) -> Iterator[str]:
    yield "| Judgments | Queries | Mean coverage | Lowest | Called different on nDCG@10 | On the worst metric |"
    yield "| --- | ---: | ---: | --- | ---: | ---: |"
    for name, is_graded in (("Graded", True), ("One relevant item, mostly found", False)):
        (task, values), random = scored(population(is_graded)), np.random.default_rng(1)
        truth = pl.col("metric").replace_strict({one: values["a"][one.partition("@")[0]].mean() for one in METRICS})
        for size in (25, 50, 1000):
            rows, pairs = sampled(task, values, random.integers(task.rows, size=(samples, size)))
            covered = rows.group_by("metric").agg(share=truth.is_between("low", "high").mean()).sort("share", "metric")
            different = dict(pairs.group_by("metric").agg((pl.col("p") < 0.05).fill_null(False).mean()).iter_rows())
            yield (
                f"| {name} | {size:,} | {covered['share'].mean():.1%} | {covered[0, 1]:.1%} (`{covered[0, 0]}`) | "
                f"{different['ndcg@10']:.1%} | {max(different.values()):.1%} |"
            )


def write_trec(folder: Path, queries: int, prefix: str = "") -> None:
    """About seven of each query's documents are judged, mostly near the top. Some scores tie."""
    random, at_once = np.random.default_rng(0), 1000
    with (folder / "run").open("wb") as run, (folder / "qrels").open("wb") as qrels:
        for first in range(0, queries, at_once):
            shape, ranks = (at_once, DEPTH), np.tile(np.arange(1, DEPTH + 1), at_once)
            documents = random.permuted(random.integers(8000, size=shape) + 8000 * np.arange(DEPTH), axis=1).ravel()
            rows = pl.select(
                query=pl.Series(np.repeat(np.arange(first, first + at_once), DEPTH) + 100_000),
                round=pl.lit("Q0"),
                document=prefix + pl.Series(documents).cast(pl.String),
                rank=pl.Series(ranks),
                score=pl.Series(np.sort(random.gamma(3, 3, shape))[:, ::-1].ravel()),
                tag=pl.lit("bm25"),
            )
            rows.write_csv(run, separator=" ", include_header=False, float_precision=6)
            judged = rows.filter(random.random(len(rows)) < 0.9 / ranks).select("query", "round", "document")
            judged.with_columns(grade=random.integers(4, size=len(judged))).write_csv(
                qrels, separator=" ", include_header=False
            )


def whole_command(folder: Path, repeats: int, **top: object) -> tuple[Process, dict[str, float]]:
    config = {"datasets": {"d": {"path": "qrels"}}, "models": {"m": {"path": "run"}}, **top}
    (folder / "run.yaml").write_text(json.dumps(config))
    command = [*command_from(Path(__file__).parents[1]), "run", folder / "run.yaml", "--out"]
    runs = [process([*command, folder / f"out{attempt}"], repeats=1) for attempt in range(repeats)]
    return min(runs, key=lambda run: run.seconds), overall(evalreport.read_results(folder / "out0" / "run"))


def speed() -> Iterator[str]:
    with tempfile.TemporaryDirectory() as name:
        write_trec(folder := Path(name), 7000)
        ours, values = whole_command(folder, repeats=3)
        theirs = process([sys.executable, "-c", PEER, folder / "qrels", folder / "run", *TREC_EVAL.values()], 2)
    require_agreement(values, dict(zip(TREC_EVAL, json.loads(theirs.output), strict=True)))
    yield (
        f"| Whole process, TREC files of 7,000 queries by 1,000 documents; the peer has no intervals or page | "
        f"{ours.seconds:.3g} s, {ours.megabytes:,.0f} MB | pytrec_eval {theirs.seconds:.3g} s, "
        f"{theirs.megabytes:,.0f} MB | {theirs.seconds / ours.seconds:.1f}× | 5× |"
    )


def large(queries: int) -> Iterator[str]:
    """Every judged document is in its list, so the run is whole only if each query with a relevant one finds it."""
    with tempfile.TemporaryDirectory() as name:
        write_trec(folder := Path(name), queries, prefix="passage_00_")
        metrics = [*TREC_EVAL, "hit_rate"]
        ours, values = whole_command(folder, repeats=1, engine={"memory": "1GB"}, metrics=metrics)
        qrels = pl.read_csv(
            folder / "qrels", separator=" ", has_header=False, new_columns=["query", "_", "item", "grade"]
        )
    require_agreement(values, {"hit_rate": qrels.group_by("query").agg(pl.max("grade") > 0)["grade"].mean()})
    yield f"{queries * DEPTH:,} lines take {ours.seconds:.1f} s and {ours.megabytes:,.0f} MB."


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["coverage", "speed", "large"])
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--queries", type=int, default=100_000, help="for `large`: a multiple of 1,000")
    given = parser.parse_args()
    for line in {"coverage": coverage(given.samples), "speed": speed(), "large": large(given.queries)}[given.job]:
        print(line, flush=True)
