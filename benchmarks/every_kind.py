"""Files and a config for every kind of task, at any size."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from benchmarks import synthetic
from benchmarks.matching import as_coco
from benchmarks.retrieval import DEPTH, write_trec
from evalreport.kinds.detection.synthetic import detect, scenes
from evalreport.kinds.spans.synthetic import tagged

Keys = dict[str, Any]
_ENTITIES = ["PER", "LOC", "ORG", "MISC"]


class Job(NamedTuple):
    title: str
    row_bytes: int
    """About what a row takes once it is decoded, before any work is done on it."""
    write: Callable[[Path, int], None]
    dataset: Keys
    model: Keys

    def config(self, folder: Path, rows: int, **top: Any) -> Path:
        folder.mkdir()
        self.write(folder, rows)
        config = {"datasets": {"d": {"path": "rows*"} | self.dataset}, "models": {"m": self.model}, **top}
        (path := folder / "job.yaml").write_text(json.dumps(config))
        return path


def table(make: Callable[[int], pl.DataFrame], rows_a_file: int) -> Callable[[Path, int], None]:
    """Each Parquet file has the same rows, under ids of its own."""

    def write(folder: Path, rows: int) -> None:
        part = make(min(rows, rows_a_file))
        for number, start in enumerate(range(0, rows, rows_a_file)):
            own = part.with_columns(pl.col("^id$") + start).head(rows - start - (rows - start) % 4)
            own.write_parquet(folder / f"rows{number:04}.parquet")

    return write


def mostly_zeros(rows: int) -> pl.DataFrame:
    random, scores = np.random.default_rng(0), np.zeros((rows, 200))
    y = random.integers(200, size=rows)
    for chosen, share in ((y, 0.6), (random.integers(200, size=rows), 0.4)):
        scores[np.arange(rows), chosen] += share
    return pl.DataFrame({"y": y, "p": pl.Series(scores).arr.to_list()})


def tags(rows: int) -> pl.DataFrame:
    first, second, third = np.random.default_rng(0).integers(2000, size=(3, rows))
    return pl.DataFrame({"a": first, "b": second, "c": third}).select(
        y=pl.format("t{}|t{}", "a", "b"), p=pl.format("t{}|t{}", "a", "c")
    )


def answers(rows: int) -> pl.DataFrame:
    """Four models answer each question."""
    place, right = pl.int_range(rows), pl.Series(np.random.default_rng(0).random(rows) < 0.7)
    return pl.select(id=place // 4, by=place % 4, y=place // 4 % 3, passed=right)


def replies(rows: int) -> pl.DataFrame:
    said = pl.when("passed").then("y").otherwise((pl.col("y") + 1) % 3)
    return answers(rows).with_columns(
        p=pl.format("{} {} {}Answer: {}", "id", "by", pl.lit("Let me think. " * 285), said)
    )


def sentences_with_tags(rows: int) -> pl.DataFrame:
    return pl.DataFrame(dict(zip("yp", tagged(np.random.default_rng(0), rows, _ENTITIES, [0.15]), strict=True)))


def back_test(rows: int) -> pl.DataFrame:
    return synthetic.amounts(rows).with_columns(id=pl.int_range(rows) // 10, cutoff=0, t=1 + pl.int_range(rows) % 10)


def write_conll(folder: Path, rows: int) -> None:
    lines = ("\n".join(map("word {} {}".format, *row)) + "\n\n" for row in sentences_with_tags(1000).rows())
    block = "".join(lines)
    with (folder / "rows.conll").open("w") as file:
        file.writelines([block] * -(-rows // 1000))


def write_coco(folder: Path, rows: int) -> None:
    """Beyond 2,000 images, the same ones get more detections."""
    truth = scenes(random := np.random.default_rng(0), min(rows, 2000), 80)
    annotations, detections = as_coco(truth, detect(random, truth, false=54))
    (folder / "truth.json").write_text(json.dumps(annotations))
    block = json.dumps(detections)[1:-1]
    with (folder / "found.json").open("w") as file:
        file.writelines(["[", block, *[f", {block}"] * (rows // 2000 - 1), "]"])


Y, P = {"target": "y"}, {"prediction": "p"}
JOBS = {
    "binary": Job(
        "Scores in 20 slices",
        24,
        table(lambda rows: synthetic.binary(rows, slices=20), 2_000_000),
        Y | {"slices": ["region"]},
        {"score": "p0"},
    ),
    "lists": Job("Lists of 200 scores that are mostly 0", 1600, table(mostly_zeros, 300_000), Y, {"scores": "p"}),
    "regression": Job("Amounts", 16, table(synthetic.amounts, 2_000_000), Y | {"task": "regression"}, P),
    "backtest": Job(
        "A back-test",
        40,
        table(back_test, 2_000_000),
        Y | {"series": "id", "horizon": {"from": "cutoff", "to": "t"}},
        P,
    ),
    "clustering": Job("Clusters of 32 features", 264, table(synthetic.blobs, 200_000), {}, {"cluster": "cluster"}),
    "labels": Job("2,000 labels as divided text", 4000, table(tags, 50_000), Y | {"label_separator": "|"}, P),
    "grades": Job(
        "A long table of grades", 25, table(answers, 3_000_000), {"id": "id"}, {"by": "by", "measures": ["passed"]}
    ),
    "replies": Job(
        "A long table of 4 kB replies",
        4000,
        table(replies, 50_000),
        Y | {"id": "id"},
        P | {"by": "by", "extract": r"Answer: (\d)"},
    ),
    "text": Job(
        "Translations",
        220,
        table(synthetic.sentences, 50_000),
        {"target": "reference", "task": "text"},
        {"prediction": "reply"},
    ),
    "retrieval": Job(
        "A TREC run", 40, lambda folder, rows: write_trec(folder, rows // DEPTH), {"path": "qrels"}, {"path": "run"}
    ),
    "spans": Job("Lists of tags", 500, table(sentences_with_tags, 50_000), Y, P),
    "conll": Job("A CoNLL file", 170, write_conll, {}, {"prediction": "column_3"}),
    "detection": Job("COCO files", 9000, write_coco, {"path": "truth.json"}, {"path": "found.json"}),
}
