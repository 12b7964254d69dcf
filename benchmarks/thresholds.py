"""How often the verdict says that a lead survives tuning, for models that differ only in their thresholds.

python -m benchmarks.thresholds [--trials N]
"""

import argparse

import numpy as np
import polars as pl

import evalreport

# Rows, the share of positives, the rows in a group, and the second model's noise. The first model's is 1.
SETTINGS = [(100, 0.3, 1, 1), (2000, 0.3, 1, 1), (2000, 0.02, 1, 1), (2000, 0.3, 10, 1), (2000, 0.3, 1, 1.3)]


def is_called_different(seed: int, rows: int, share: float, group: int, noise: float) -> bool:
    random, groups = np.random.default_rng(seed), np.arange(rows) // group
    truth = (random.random(rows) < share)[groups]
    a, b = ((random.normal(size=rows) + random.normal(size=rows)[groups]) / np.sqrt(2) for _ in range(2))
    frame = pl.DataFrame({"y": truth, "group": groups, "a": 2 * truth - 1 + a, "b": 2 * truth - 2 + noise * b})
    config = {
        "datasets": {"d": {"target": "y", "group": "group" if group > 1 else None}},
        "models": {name: {"score": name, "threshold": 0} for name in "ab"},
        "metrics": ["f1"],
        "seed": seed,
        "report": {"sections": []},
    }
    [verdict] = evalreport.evaluate(config, {"d": frame}).verdicts
    return verdict.survives_tuning is not None and "may be noise" not in verdict.details[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    trials = parser.parse_args().trials
    print("rows, share of positives, rows in a group, noise: called different once tuned")
    for setting in SETTINGS:
        print(*setting, f"{np.mean([is_called_different(seed, *setting) for seed in range(trials)]):.1%}", flush=True)
