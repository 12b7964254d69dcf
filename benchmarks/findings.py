"""How often two equal models are said to differ: on some metric, or in a gap between groups.

python -m benchmarks.findings [--trials N]
"""

import argparse

import numpy as np
import polars as pl

import evalreport
from evalreport.report.findings.story import story_of

CONFIG = {
    "datasets": {"d": {"target": "y"}},
    "models": {"a": {"score": "a"}, "b": {"score": "b"}},
    "metrics": ["roc_auc", "f1", "precision", "recall", "log_loss"],
    "analyses": [{"fairness": {"groups": ["region"], "metrics": ["recall", "fall_out"]}}],
    "report": {"sections": []},
}


def alarms(seed: int, rows: int, positives: float) -> tuple[bool, bool]:
    """Both models score one region higher, so there is a gap, and it is the same for both."""
    random = np.random.default_rng(seed)
    truth, region = random.random(rows) < positives, random.integers(0, 3, rows)
    shared = 2.0 * truth - 1 + 0.7 * (region == 0) + random.normal(size=rows)
    a, b = 1 / (1 + np.exp(-shared - 0.5 * random.normal(size=(2, rows))))
    frame = pl.DataFrame({"y": truth.astype(int), "region": region, "a": a, "b": b})
    results = evalreport.evaluate(CONFIG | {"seed": seed}, {"d": frame})
    disagree = any(one.label == "Metrics disagree" for one in story_of(results).findings)
    return disagree, bool((results.analyses["fairness"]["rival_p"] <= 0.05).any())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    trials = parser.parse_args().trials
    print("| Rows | Positives | Metrics disagree | The gaps differ |")
    for rows, positives in ((200, 0.3), (1500, 0.05)):
        shares = np.mean([alarms(seed, rows, positives) for seed in range(trials)], axis=0)
        print(f"| {rows:,} | {positives:.0%} | {shares[0]:.0%} | {shares[1]:.0%} |", flush=True)
