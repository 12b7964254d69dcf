"""The text metrics on synthetic sentences.

`python -m benchmarks.text speed` times them beside their peers. Without `speed`, it counts how often the 95% intervals
of test sets that are drawn from 50,000 sentences cover the scores of all of those, and how often equal models are told
apart.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import evalreport
from benchmarks import synthetic, text_peers
from benchmarks.synthetic import numbers_only, overall
from benchmarks.timing import COMMAND, process, require_agreement, timed

METRICS = ["exact_match", "token_f1", "bleu", "chrf", "rouge_l", "wer", "cer"]
SIZES = (20, 200)


def evaluate(frame: pl.DataFrame, uncertainty: object) -> evalreport.Results:
    config = {
        "datasets": {"d": {"task": "text", "target": "reference"}},
        "models": {name: {"prediction": name} for name in "ab"},
        "metrics": METRICS,
        "uncertainty": uncertainty,
        "report": {"sections": []},
    }
    return evalreport.evaluate(config, {"d": frame})


def coverage(trials: int) -> None:
    random = np.random.default_rng(0)
    everything = synthetic.sentences(50_000, "ab")
    truth = evaluate(everything, False).metrics.select("model", "metric", truth="value")
    print(f"| Texts | {' | '.join(METRICS)} | Called different |\n" + "| ---: " * (len(METRICS) + 2) + "|")
    for size in SIZES:
        runs = [evaluate(everything[random.integers(len(everything), size=size)], True) for _ in range(trials)]
        rows = pl.concat(one.metrics for one in runs).join(truth, on=["model", "metric"])
        covered = dict(rows.group_by("metric").agg(pl.col("truth").is_between("low", "high").mean()).rows())
        alarms = pl.concat(one.comparisons for one in runs).group_by("metric").agg((pl.col("p") < 0.05).mean())
        shares = " | ".join(f"{100 * share:.1f}" for share in [*map(covered.get, METRICS), alarms["p"].max()])
        print(f"| {size} | {shares} |", flush=True)


def line(work: str, ours: float, peer: str, theirs: float, target: float, memory: tuple[str, str] = ("", "")) -> str:
    times = f"{ours:.3g} s{memory[0]} | {peer} {theirs:.3g} s{memory[1]}"
    return f"| {work} | {times} | {theirs / ours:.3g}× | {target:g}× |"


def speed(few: int = 40_000) -> Iterator[str]:
    names = ["bleu", "chrf", *text_peers.ROUGES, "wer", "cer"]
    frame, dataset = synthetic.sentences(10 * few), {"task": "text", "target": "reference"}
    models, runs = {"m": {"prediction": "reply"}}, []
    with tempfile.TemporaryDirectory() as name:
        pairs, config = Path(name, "pairs.jsonl"), Path(name, "run.yaml")
        written = {"datasets": {"d": dataset | {"path": pairs.name}}, "models": models, "metrics": names}
        config.write_text(json.dumps(written))
        for size in (10 * few, few):
            frame.head(size).write_ndjson(pairs)
            runs.append(process([COMMAND, "run", config, "--out", Path(name, f"out{size}")], 1 if size > few else 3))
        (many, ours), theirs = runs, process([sys.executable, text_peers.__file__, pairs], repeats=1)
        require_agreement(overall(evalreport.read_results(Path(name, f"out{few}/run"))), json.loads(theirs.output))
    memory = [f", {one.megabytes:,.0f} MB" for one in (ours, theirs, many)]
    work = f"Whole process, BLEU, chrF, ROUGE, WER and CER of {few:,} pairs, with intervals and the page"
    yield line(work, ours.seconds, "sacreBLEU, rouge-score and jiwer", theirs.seconds, 10, (memory[0], memory[1]))
    yield line(f"The same for {10 * few:,}", many.seconds, f"{few:,}", ours.seconds, 0.1, (memory[2], memory[0]))
    frame = frame.head(few)
    for peer, title in ((text_peers.bleuscore, "BLEU"), (text_peers.rouge_rust, "ROUGE")):
        seconds, expected = timed(partial(peer, *(column.to_list() for column in frame)), 2)
        own, results = timed(partial(numbers_only, frame, models, list(expected), **dataset), 2)
        require_agreement(overall(results), expected)
        yield line(f"{title} alone, {few:,} pairs", own, peer.__name__.replace("_", "-"), seconds, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="?", choices=["coverage", "speed"], default="coverage")
    parser.add_argument("--trials", type=int, default=300, help="samples for each size")
    arguments = parser.parse_args()
    if arguments.work == "coverage":
        coverage(arguments.trials)
    else:
        print(*speed(), sep="\n")


if __name__ == "__main__":
    main()
