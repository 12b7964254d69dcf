"""How often a `max_drop: 0` gate cries wolf, and how often it catches harm, on synthetic nights.

Run `python benchmarks/gates.py`. Every night goes through `evalreport.evaluate` and the real gate.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist

import numpy as np
import polars as pl

import evalreport
from evalreport.config import load_config
from evalreport.nightly import judge

ROWS, SMALL_SLICE, POSITIVES, AUC = 20_000, 400, 0.2, 0.92
NIGHTS_PER_BASELINE = 5
FIXED_TOLERANCE = 0.01
EVALUATION = {
    "datasets": {"test": {"target": "y", "id": "id", "slices": ["region"]}},
    "models": {"model": {"score": "score", "threshold": 1.0}},
    "metrics": ["roc_auc"],
    "report": {"sections": []},
}
GATES = {"gates": [{"metric": "roc_auc", "max_drop": 0, "slices": True}]}


def separation(auc: float) -> float:
    """The distance between two unit normal score distributions that gives this AUC."""
    return sqrt(2) * NormalDist().inv_cdf(auc)


def draw_rows(random: np.random.Generator, slices: int, first_id: int) -> pl.DataFrame:
    """Region 0 has 400 rows, and the others share the rest."""
    y = (random.random(ROWS) < POSITIVES).astype(np.int8)
    region = np.concatenate([np.zeros(SMALL_SLICE, int), 1 + np.arange(ROWS - SMALL_SLICE) % (slices - 1)])
    score = separation(AUC) * y + random.normal(size=ROWS)
    return pl.DataFrame({"id": first_id + np.arange(ROWS), "y": y, "region": region, "score": score})


def fresh(random: np.random.Generator, baseline: pl.DataFrame) -> pl.DataFrame:
    return draw_rows(random, baseline["region"].n_unique(), first_id=int(random.integers(1, 10**9)) * ROWS)


def retrained(random: np.random.Generator, baseline: pl.DataFrame) -> pl.DataFrame:
    """An equally good model, whose errors correlate 0.95 with the baseline's."""
    signal = separation(AUC) * baseline["y"].to_numpy()
    error = 0.95 * (baseline["score"].to_numpy() - signal) + sqrt(1 - 0.95**2) * random.normal(size=ROWS)
    return baseline.with_columns(score=signal + error)


def scrambled(random: np.random.Generator, baseline: pl.DataFrame) -> pl.DataFrame:
    night = fresh(random, baseline)
    score = night["score"].to_numpy().copy()
    random.shuffle(score[:SMALL_SLICE])
    return night.with_columns(score=score)


def blurred(random: np.random.Generator, baseline: pl.DataFrame) -> pl.DataFrame:
    """Just enough noise on the scores to lower the true AUC by 0.005."""
    spread = sqrt((separation(AUC) / separation(AUC - 0.005)) ** 2 - 1)
    return baseline.with_columns(score=baseline["score"].to_numpy() + random.normal(0, spread, ROWS))


@dataclass(frozen=True)
class Scenario:
    title: str
    night: Callable[[np.random.Generator, pl.DataFrame], pl.DataFrame]
    target: str
    culprit: pl.Expr
    """The failed checks that count. A catch has to point at the harm."""


SCENARIOS = {
    "fresh": Scenario("No harm, new rows", fresh, "at most 2%", pl.lit(True)),
    "retrained": Scenario("No harm, same rows, model retrained", retrained, "at most 2%", pl.lit(True)),
    "scrambled": Scenario(
        "A slice of 400 rows scrambled, new rows", scrambled, "at least 99%", pl.col("slice") == "region=0"
    ),
    "blurred": Scenario("AUC down 0.005, same rows", blurred, "at least 95%", pl.col("slice").is_null()),
}


def simulate(nights: int, slices: int, seed: int = 0) -> pl.DataFrame:
    """For each scenario, the nights on which the gate failed, and those on which a fixed tolerance would."""
    random = np.random.default_rng([seed, slices])
    config, _ = load_config(EVALUATION | GATES)
    alarms = []
    for night in range(nights):
        if night % NIGHTS_PER_BASELINE == 0:
            rows = draw_rows(random, slices, first_id=0)
            baseline = evalreport.evaluate(EVALUATION, {"test": rows})
        for name, scenario in SCENARIOS.items():
            results = evalreport.evaluate(EVALUATION, {"test": scenario.night(random, rows)})
            checks = judge(results, config, str, {"baseline": baseline}).gates.filter(scenario.culprit)
            alarms.append((name, not checks["passed"].all(), (checks["drop"] > FIXED_TOLERANCE).any()))
    table = pl.DataFrame(alarms, schema=["scenario", "gate", "fixed"], orient="row")
    return table.group_by("scenario", maintain_order=True).sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=500)
    nights = parser.parse_args().nights
    print(f"| Night | Slices | Gate failed | Target | A fixed tolerance of {FIXED_TOLERANCE} failed |")
    print("| --- | ---: | ---: | --- | ---: |")
    for slices in (5, 50):
        for name, gate, fixed in simulate(nights, slices).rows():
            scenario = SCENARIOS[name]
            cells = [scenario.title, slices, f"{gate / nights:.1%}", scenario.target, f"{fixed / nights:.1%}"]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
