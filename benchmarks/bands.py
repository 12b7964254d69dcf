"""How often the bands of the ROC, precision-recall and calibration curves hold the true curve, point by point.

python -m benchmarks.bands [--trials N]
"""

import argparse

import numpy as np
import polars as pl
from scipy.special import expit, logit, ndtr, ndtri

import evalreport
from evalreport.report.section import SECTIONS
from evalreport.report.view import View

# Rows, the share of positives, the gap between the classes, the rows in a group, and whether rows are weighted.
SETTINGS = [
    (100, 0.3, 1.5, 1, False),
    (2000, 0.3, 1.5, 1, False),
    (2000, 0.02, 1.5, 1, False),
    (500, 0.3, 3.5, 1, False),
    (2000, 0.3, 1.5, 1, True),
    (2000, 0.3, 1.5, 20, False),
]
POINTS = np.array([0.05, 0.1, 0.3, 0.5, 0.7, 0.9])


def covered(seed: int, rows: int, share: float, gap: float, group: int, weighted: bool) -> list[np.ndarray]:
    """For each curve, whether each of its points is held. The scores are true probabilities."""
    random, groups = np.random.default_rng(seed), np.arange(rows) // group
    truth = (random.random(rows) < share)[groups]
    margin = gap * truth + (random.normal(size=rows) + random.normal(size=rows)[groups]) / np.sqrt(2)
    score = expit(gap * margin - gap**2 / 2 + logit(share))
    frame = pl.DataFrame({"y": truth, "p": score, "g": groups, "w": random.lognormal(size=rows)})
    config = {
        "datasets": {"d": {"target": "y", "group": "g" if group > 1 else None, "weight": "w" if weighted else None}},
        "models": {"m": {"score": "p"}},
        "metrics": ["accuracy"],
        "uncertainty": {"replicates": 40},
        "report": {"sections": ["curves", "calibration"]},
    }
    results = evalreport.evaluate(config, {"d": frame})
    view = View(results, results.tasks[0])
    charts = {
        name: chart for one in results.sections for name, chart in SECTIONS.get(one.name)().draw(view, one.data).items()
    }
    roc, precision, bins = (next(iter(charts[name].data.values()))[0] for name in ("roc", "precision", "reliability"))
    alarms = ndtr(ndtri(POINTS) - gap)
    true_curves = (roc, ndtr(gap + ndtri(POINTS))), (precision, 1 / (1 + (1 - share) * alarms / (share * POINTS)))
    found = [[np.interp(POINTS, one["at"], one[end]) for end in ("low", "high")] + [true] for one, true in true_curves]
    found.append([np.array(bins[field]) for field in ("low", "high", "x")])
    return [(low <= true) & (true <= high) for low, high, true in found]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    trials = parser.parse_args().trials
    print("rows, positives, gap, group, weighted: ROC and precision (mean, worst point), calibration (all bins)")
    for setting in SETTINGS:
        roc, precision, bins = zip(*(covered(seed, *setting) for seed in range(trials)), strict=True)
        curves = [f"{np.mean(one):.1%} {np.mean(one, axis=0).min():.1%}" for one in (roc, precision)]
        print(setting, *curves, f"{np.concatenate(bins).mean():.1%}", sep=" | ", flush=True)
