"""How often a back-test's intervals hold the truth, and how often it raises a false verdict or a false coverage flag.

python -m benchmarks.backtests [--trials N]

The series differ in size and in how hard they are, and the errors of one series go together.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import evalreport

PAST, AHEAD, DEVIATE = 30, 6, 1.2816


def drawn(random: np.random.Generator, series: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The histories, two equally good models' errors, and their standard deviation."""
    size = random.lognormal(3, 1.5, (series, 1))
    spread = size * random.lognormal(0, 0.6, (series, 1))
    errors = spread * (0.8 * random.normal(size=(2, series, 1)) + 0.6 * random.normal(size=(2, series, AHEAD)))
    return size * random.normal(size=(series, PAST)).cumsum(1), errors, spread


def true_values() -> dict[str, float]:
    past, errors, _ = drawn(np.random.default_rng(0), 400_000)
    steps = np.diff(past)
    mase = np.abs(errors).mean(2) / np.abs(steps).mean(1)
    return {"mase": mase.mean(), "rmsse": np.sqrt((errors**2).mean(2) / (steps**2).mean(1)).mean()}


def trial(seed: int, series: int, truth: dict[str, float], folder: Path) -> list[bool]:
    past, errors, spread = drawn(np.random.default_rng([series, seed]), series)
    names, times = np.indices(past.shape).reshape(2, -1)
    pl.DataFrame({"s": names, "t": times, "y": past.ravel()}).write_parquet(folder / "history.parquet")
    names, steps = np.indices((series, AHEAD)).reshape(2, -1)
    columns = {"s": names, "cutoff": PAST - 1, "t": PAST + steps, "y": past[names, -1]}
    for model, error in zip("ab", errors, strict=True):
        ends = {model: 0, f"{model}-lo-80": -DEVIATE, f"{model}-hi-80": DEVIATE}
        columns |= {name: (past[:, -1:] + error + deviate * spread).ravel() for name, deviate in ends.items()}
    history = {"path": str(folder / "history.parquet"), "time": "t"}
    config = {
        "datasets": {"d": {"target": "y", "series": "s", "horizon": {"from": "cutoff", "to": "t"}, "history": history}},
        "models": {model: {"prediction": model, "intervals": f"{model}-{{side}}-{{level}}"} for model in "ab"},
        "metrics": list(truth),
        "uncertainty": {"replicates": 400},
        "report": {"sections": []},
    }
    results = evalreport.evaluate(config, {"d": pl.DataFrame(columns)})
    rows = results.metrics.filter(pl.col("slice").is_null(), model="a").iter_rows(named=True)
    held = [row["low"] <= truth[row["metric"]] <= row["high"] for row in rows]
    return [*held, not results.verdicts[0].tied, results.analyses["coverage"]["flagged"].any()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    trials, truth = parser.parse_args().trials, true_values()
    print("series: mase held, rmsse held, false verdicts, false coverage flags")
    with tempfile.TemporaryDirectory() as folder:
        for series in (12, 40, 400):
            rates = np.mean([trial(seed, series, truth, Path(folder)) for seed in range(trials)], axis=0)
            print(f"{series}:", *(f"{rate:.1%}" for rate in rates), flush=True)
