"""Spans and boxes: how often the intervals cover, and the speed beside seqeval, pycocotools and hotcoco.

python -m benchmarks.matching boxes [--trials N] [--only N...]
python -m benchmarks.matching spans [--trials N]
python -m benchmarks.matching speed [--only N]
"""

import argparse
import json
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import yaml

import evalreport
from benchmarks.synthetic import overall
from benchmarks.timing import COMMAND, process, require_agreement
from evalreport.common.errors import Problems
from evalreport.common.hashing import hash_integers
from evalreport.common.resources import Resources
from evalreport.config import load_config
from evalreport.core.batch import Batch, Feed, Prediction
from evalreport.core.task import Model, Task
from evalreport.engine.evaluation import evaluate_task
from evalreport.kinds.detection.boxes import Boxes, Detections, TrueBoxes
from evalreport.kinds.detection.synthetic import HEIGHT, WIDTH, detect, scenes
from evalreport.kinds.spans.reading.tags import Tags
from evalreport.kinds.spans.spans import Annotated
from evalreport.kinds.spans.synthetic import tagged
from evalreport.metrics.selection import Choice

POPULATION = 60_000
GROUP = 10
BOX_METRICS = ["map", "map_50", "map_small", "mar@100"]
SPAN_METRICS = ["f1", "precision", "recall", {"f1": {"average": "macro", "as": "macro_f1"}}]
COCO_METRICS = ["map", "map_50", "map_75", "map_small", "map_medium", "map_large", "mar@1", "mar@10", "mar@100"]
COCO_METRICS += ["mar_small", "mar_medium", "mar_large"]


@dataclass(frozen=True)
class Setting:
    units: int
    classes: int
    model: str = "middling"
    grouped: bool = False

    def __str__(self) -> str:
        classes = f"{self.classes} class{'es' * (self.classes > 1)}"
        return f"{self.units:,}, {classes}, {self.model}" + f", groups of {GROUP}" * self.grouped


DETECTORS = {
    "middling": [{}, {}],
    "weak": [{"skill": -0.5, "margin": 1, "false": 20}] * 2,
    "strong": [{"skill": 3, "margin": 3, "false": 3}] * 2,
    # The first finds more and ranks worse, so few images flatter it more. Their mAPs are nearly equal.
    "unlike": [{"skill": 1.75, "margin": 0}, {"skill": 1.15, "margin": 6}],
}
TAGGERS = {"middling": 0.15, "weak": 0.6, "strong": 0.01}
BOX_SETTINGS = [
    *(Setting(100, 80, model) for model in DETECTORS),
    Setting(100, 10),
    Setting(100, 1),
    Setting(500, 80),
    Setting(500, 80, "unlike"),
    Setting(500, 10, grouped=True),
    Setting(5000, 80),
]
SPAN_SETTINGS = [
    *(Setting(50, 4, model) for model in TAGGERS),
    Setting(500, 4),
    Setting(500, 18),
    Setting(500, 4, grouped=True),
    Setting(5000, 18),
]


def population(kind: str, setting: Setting, size: int, random: np.random.Generator) -> Batch:
    classes = [f"class{index}" for index in range(setting.classes)]
    if kind == "detection":
        truth: Any = scenes(random, size, setting.classes)
        outputs = [detect(random, truth, **keys) for keys in DETECTORS[setting.model]]
    else:
        columns = tagged(random, size, classes, [TAGGERS[setting.model]] * 2)
        true, *outputs = (_spans(Tags.of(column), classes) for column in columns)
        truth = Annotated(true, None, np.zeros(size, int))
    models, details = (Model(name="a"), Model(name="b")), {"in_pixels": True}
    task = Task(dataset="d", kind=kind, rows=size, models=models, classes=classes, details=details)
    predictions = {name: Prediction(values=output) for name, output in zip("ab", outputs, strict=True)}
    return Batch(task, range(size), predictions, target=truth)


def _spans(tags: Tags, classes: list[str]) -> Any:
    spans, places = tags.spans()[0], np.array([classes.index(name) if name else 0 for name in tags.names])
    return replace(spans, classes=len(classes), label=places[spans.label])


def sample(everyone: Batch, setting: Setting, random: np.random.Generator) -> Batch:
    """A group is two units five times each, as the frames of a video or the copies of a text nearly are."""
    repeats = GROUP // 2 if setting.grouped else 1
    rows = everyone.take(random.integers(len(everyone), size=setting.units // repeats).repeat(repeats))
    task = rows.task.model_copy(update={"rows": setting.units, "group": "g" if setting.grouped else None})
    groups = hash_integers(np.arange(setting.units) // GROUP) if setting.grouped else None
    return replace(rows, task=task, position=range(setting.units), group_hash=groups)


def evaluator(metrics: list[Any], uncertainty: Any) -> Callable[[Batch], Any]:
    keys = {"datasets": {"d": {"target": "y"}}, "models": {"a": {"prediction": "p"}}}
    config, _ = load_config(keys | {"metrics": metrics, "uncertainty": uncertainty})
    choice, resources = Choice(config, Problems()), Resources(memory=1 << 32)
    return lambda rows: evaluate_task(Feed.of(rows), choice, [], config, resources).tables


def simulate(kind: str, setting: Setting, metrics: list[Any], trials: int, size: int = POPULATION) -> dict[str, float]:
    """The shares of intervals that cover, and of first metrics' differences whose interval misses the true one."""
    everyone = population(kind, setting, size, random := np.random.default_rng([setting.units, setting.classes]))
    exact = evaluator(metrics, False)(everyone)["metrics"]
    truth = {(row["model"], row["metric"], row["class"]): row["value"] for row in exact}
    evaluate, found = evaluator(metrics, {"replicates": 400}), defaultdict(list)
    for _ in range(trials):
        tables = evaluate(sample(everyone, setting, random))
        for row in tables["metrics"]:
            true, is_first = truth[row["model"], row["metric"], row["class"]], row["metric"] == metrics[0]
            if not np.isnan(row["low"]) and (row["class"] is None or (is_first and not row["small"])):
                found[row["metric"] if row["class"] is None else "One class"].append(row["low"] <= true <= row["high"])
                found["Bias"] += [row["value"] - true] * (is_first and row["class"] is None)
        for row in tables["comparisons"]:
            if row["class"] is None and row["metric"] == metrics[0]:
                true = truth[row["model"], metrics[0], None] - truth[row["reference"], metrics[0], None]
                found["Called different"].append(not row["low"] <= true <= row["high"])
    return {name: float(np.mean(outcomes)) for name, outcomes in found.items()}


def coverage(kind: str, metrics: list[Any], trials: int, settings: list[Setting]) -> Iterator[str]:
    shares = [*(name if isinstance(name, str) else "macro_f1" for name in metrics), "One class", "Called different"]
    yield f"| Setting | Samples | Bias | {' | '.join(shares)} |\n| --- " + "| ---: " * (len(shares) + 2) + "|"
    for setting in settings:
        found = simulate(kind, setting, metrics, samples := trials // 2 if setting.units > 1000 else trials)
        cells = " | ".join(f"{100 * found[name]:.1f}" for name in shares)
        yield f"| {setting} | {samples} | {found['Bias']:.3f} | {cells} |"


def as_coco(truth: TrueBoxes, detections: Detections) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Annotations and results, with images and classes numbered from 1."""

    def entries(boxes: Boxes, **more: np.ndarray) -> list[dict[str, Any]]:
        bbox = np.column_stack([boxes.x, boxes.y, boxes.width, boxes.height]).round(2)
        return pl.DataFrame(
            {"image_id": boxes.unit + 1, "category_id": boxes.label + 1, "bbox": bbox, **more}
        ).to_dicts()

    numbers, areas = np.arange(len(truth.label)) + 1, truth.width.round(2) * truth.height.round(2)
    size = {"width": WIDTH, "height": HEIGHT}
    annotations = {
        "images": [{"id": image + 1, "file_name": f"{image + 1:06}.png", **size} for image in range(len(truth.counts))],
        "categories": [{"id": index + 1, "name": f"class{index + 1}"} for index in range(truth.classes)],
        "annotations": entries(truth, id=numbers, area=areas, iscrowd=truth.crowd.astype(int)),
    }
    return annotations, entries(detections, score=detections.score.round(5))


JOBS = [("spans", 200_000, "sentences"), ("detection", 5000, "images, 300,000 detections")]
SEQEVAL = """
import json, sys
from seqeval.metrics import f1_score, precision_score, recall_score
rows = [json.loads(line) for line in open(sys.argv[1] + "/tags.jsonl")]
true, said = [row["true"] for row in rows], [row["said"] for row in rows]
print([float(score(true, said)) for score in (f1_score, precision_score, recall_score)])
"""
COCO = """
import sys
{}
truth = COCO(sys.argv[1] + "/truth.json")
evaluation = COCOeval(truth, truth.loadRes(sys.argv[1] + "/found.json"), "bbox")
evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
print([float(value) for value in evaluation.stats], flush=True)
"""
PEERS = {
    "spans": {"seqeval": SEQEVAL},
    "detection": {
        "pycocotools": COCO.format("from pycocotools.coco import COCO\nfrom pycocotools.cocoeval import COCOeval"),
        "hotcoco": COCO.format("from hotcoco import COCO, COCOeval"),
    },
}


def write_job(folder: Path, kind: str, units: int) -> list[str]:
    """The files and the config. It gives the metrics."""
    random = np.random.default_rng(0)
    if kind == "spans":
        true, said = tagged(random, units, ["PER", "LOC", "ORG", "MISC"], [0.15])
        pl.DataFrame({"true": true, "said": said}).write_ndjson(folder / "tags.jsonl")
        dataset, model, metrics = {"path": "tags.jsonl", "target": "true"}, {"prediction": "said"}, SPAN_METRICS[:3]
    else:
        truth = scenes(random, units, 80)
        for name, document in zip(("truth", "found"), as_coco(truth, detect(random, truth, false=54)), strict=True):
            (folder / f"{name}.json").write_text(json.dumps(document))
        dataset, model, metrics = {"path": "truth.json"}, {"path": "found.json"}, COCO_METRICS
    config = {"name": "job", "datasets": {"d": dataset}, "models": {"m": model}, "metrics": metrics}
    (folder / "job.yaml").write_text(yaml.safe_dump(config))
    return metrics


def speed(jobs: list[tuple[str, int, str]]) -> Iterator[str]:
    yield "| Job | evalreport | Peer | Times as fast | A tenth of the units |\n| --- | ---: | ---: | ---: | ---: |"
    for kind, units, job in jobs:
        with tempfile.TemporaryDirectory() as name:
            folder, seconds = Path(name), []
            for size in (units // 10, units):
                metrics = write_job(folder, kind, size)
                seconds.append(process([COMMAND, "run", folder / "job.yaml", "--out", folder / "out"]).seconds)
            ours = overall(evalreport.evaluate(folder / "job.yaml"))
            for peer, script in PEERS[kind].items():
                theirs = process([sys.executable, "-c", script, folder], repeats=1)
                printed = next(line for line in theirs.output.splitlines() if line.startswith("["))
                require_agreement(ours, dict(zip(metrics, json.loads(printed), strict=True)))
                times = f"{seconds[1]:.1f} s | {peer} {theirs.seconds:.1f} s | {theirs.seconds / seconds[1]:.1f}"
                yield f"| {units:,} {job} | {times} | {seconds[0]:.1f} s |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["boxes", "spans", "speed"])
    parser.add_argument("--trials", type=int, default=300, help="samples for each setting; half with 5,000 units")
    parser.add_argument("--only", type=int, nargs="+", help="the settings to run, numbered from 0")
    arguments = parser.parse_args()
    settings, lines = {
        "boxes": (BOX_SETTINGS, partial(coverage, "detection", BOX_METRICS, arguments.trials)),
        "spans": (SPAN_SETTINGS, partial(coverage, "spans", SPAN_METRICS, arguments.trials)),
        "speed": (JOBS, speed),
    }[arguments.what]
    for line in lines([settings[number] for number in arguments.only or range(len(settings))]):
        print(line, flush=True)


if __name__ == "__main__":
    main()
