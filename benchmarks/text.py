"""How often the 95% intervals of the text metrics cover the truth, and how often equal models are told apart.

Run `python -m benchmarks.text`. Test sets are drawn from 50,000 synthetic sentences, whose own scores are the truth.
"""

import argparse

import numpy as np
import polars as pl

import evalreport
from benchmarks import synthetic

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=300, help="samples for each size")
    trials, random = parser.parse_args().trials, np.random.default_rng(0)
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


if __name__ == "__main__":
    main()
