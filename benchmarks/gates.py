"""How often a `max_drop: 0` gate cries wolf, and how often it catches harm, on synthetic nights.

Run `python -m benchmarks.gates`. Every night goes through `evalreport.evaluate` and the real gate.
"""

import argparse
from collections import deque
from collections.abc import Iterator
from math import sqrt
from statistics import NormalDist

import numpy as np
import polars as pl

import evalreport
from evalreport.config import load_config
from evalreport.gates.judging import judge

ROWS, SMALL_SLICE, POSITIVES, AUC = 20_000, 400, 0.2, 0.92
BASELINES_A_NIGHT = 10
FIXED_TOLERANCE = 0.01
EVALUATION = {
    "datasets": {"test": {"target": "y", "id": "id", "slices": ["region"]}},
    "models": {"model": {"score": "score", "threshold": 1.0}},
    "metrics": ["roc_auc"],
    "uncertainty": {"replicates": 400},  # a run saves no more than these for its gates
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


def retrained(random: np.random.Generator, rows: pl.DataFrame) -> pl.DataFrame:
    """An equally good model, whose errors correlate 0.95 with the first one's."""
    signal = separation(AUC) * rows["y"].to_numpy()
    error = 0.95 * (rows["score"].to_numpy() - signal) + sqrt(1 - 0.95**2) * random.normal(size=ROWS)
    return rows.with_columns(score=signal + error)


def scrambled(random: np.random.Generator, rows: pl.DataFrame) -> pl.DataFrame:
    score = rows["score"].to_numpy().copy()
    random.shuffle(score[:SMALL_SLICE])
    return rows.with_columns(score=score)


def blurred(random: np.random.Generator, rows: pl.DataFrame) -> pl.DataFrame:
    """Just enough noise on the scores to lower the true AUC by 0.005."""
    spread = sqrt((separation(AUC) / separation(AUC - 0.005)) ** 2 - 1)
    return rows.with_columns(score=rows["score"].to_numpy() + random.normal(0, spread, ROWS))


def evaluated(rows: pl.DataFrame) -> evalreport.Results:
    return evalreport.evaluate(EVALUATION, {"test": rows})


def comparisons(nights: int, slices: int) -> Iterator[tuple[str, evalreport.Results, evalreport.Results]]:
    """Scenarios, each with a night and its baseline. Every harmless night is a baseline for later ones."""
    random = np.random.default_rng(slices)
    baselines = deque([evaluated(draw_rows(random, slices, first_id=0))], maxlen=BASELINES_A_NIGHT)
    for night in range(1, nights + 1):
        rows = draw_rows(random, slices, first_id=night * ROWS)
        harmless = evaluated(rows)
        yield from (("fresh", harmless, baseline) for baseline in baselines)
        if night % 5 == 1:
            yield "retrained", evaluated(retrained(random, rows)), harmless
        yield "scrambled", evaluated(scrambled(random, rows)), baselines[-1]
        yield "blurred", evaluated(blurred(random, rows)), harmless
        baselines.append(harmless)


# Each scenario's title, and the checks that count: a catch has to point at the harm.
SCENARIOS = {
    "fresh": ("No harm, new rows", pl.lit(True)),
    "retrained": ("No harm, same rows, an equally good model", pl.lit(True)),
    "scrambled": ("A slice of 400 rows scrambled, new rows", pl.col("slice") == "region=0"),
    "blurred": ("AUC down by 0.005, same rows", pl.col("slice").is_null()),
}


def simulate(nights: int, slices: int) -> pl.DataFrame:
    """By scenario: the comparisons, the share that the gate failed, and the share a fixed tolerance would."""
    config, _ = load_config(EVALUATION | GATES)
    alarms = []
    for scenario, night, baseline in comparisons(nights, slices):
        checks = judge(night, config, str, {"baseline": baseline}).gates.filter(SCENARIOS[scenario][1])
        alarms.append((scenario, not checks["passed"].all(), (checks["drop"] > FIXED_TOLERANCE).any()))
    table = pl.DataFrame(alarms, schema=["scenario", "gate", "fixed"], orient="row")
    return table.group_by("scenario", maintain_order=True).agg(pl.len(), pl.mean("gate", "fixed"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=500)
    nights = parser.parse_args().nights
    print(f"| RunLifecycle | Slices | Comparisons | The gate failed | A fixed tolerance of {FIXED_TOLERANCE} would |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for slices in (5, 50):
        for scenario, count, gate, fixed in simulate(nights, slices).rows():
            print(f"| {SCENARIOS[scenario][0]} | {slices} | {count:,} | {gate:.1%} | {fixed:.1%} |", flush=True)


if __name__ == "__main__":
    main()
