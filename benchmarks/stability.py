"""How often `stability` flags data with no clusters, and data with separated ones.

python -m benchmarks.stability [--trials N]
"""

import argparse

import numpy as np
import polars as pl

import evalreport

# The shape, rows, features and k.
SETTINGS = [
    ("separated", 60, 2, 2),
    ("separated", 300, 5, 4),
    ("overlapping", 440, 6, 2),
    ("skewed", 300, 5, 2),
    ("box and noise", 300, 5, 2),
    ("gaussian", 300, 2, 3),
    ("stretched", 300, 5, 2),
    ("uniform", 300, 2, 4),
    ("uniform", 60, 2, 2),
    ("long box", 60, 2, 2),
]


def points(random: np.random.Generator, shape: str, rows: int, features: int, k: int) -> np.ndarray:
    """Separated clusters lie six standard deviations apart, and overlapping ones three, with a third in the second."""
    if shape in ("uniform", "long box"):
        return random.random((rows, features)) * (1 if shape == "uniform" else np.linspace(3, 1, features))
    cloud = random.normal(size=(rows, features))
    if shape == "overlapping":
        return cloud + 3 / np.sqrt(features) * (np.arange(rows) % 3 == 0)[:, None]
    if shape == "skewed":
        return np.exp(0.5 * (cloud + random.normal(size=(rows, 1))))
    if shape == "box and noise":
        return np.column_stack([8 * random.random(rows), cloud[:, 1:]])
    if shape == "separated":
        return cloud + 6 / np.sqrt(2) * np.eye(features)[np.arange(rows) % k]
    return cloud * (np.linspace(3, 1, features) if shape == "stretched" else 1)


def is_flagged(seed: int, shape: str, rows: int, features: int, k: int) -> bool:
    config = {
        "datasets": {"d": {}},
        "models": {"m": {"estimator": "sklearn.cluster.KMeans", "params": {"n_clusters": k}}},
        "metrics": ["wcss"],
        "analyses": ["stability"],
        "seed": seed,
        "report": {"sections": []},
    }
    frame = pl.DataFrame(points(np.random.default_rng([1, seed]), shape, rows, features, k))
    return bool(evalreport.evaluate(config, {"d": frame}).analyses["stability"]["flagged"].any())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40)
    trials = parser.parse_args().trials
    print("shape, rows, features, k: flagged")
    for setting in SETTINGS:
        print(*setting, f"{np.mean([is_flagged(seed, *setting) for seed in range(trials)]):.0%}", flush=True)
