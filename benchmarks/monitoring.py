"""How often drift, estimates and gates on the latest period are right.

python -m benchmarks.monitoring [drift | estimate | gates | labels] [--trials N]
"""

import argparse
from collections.abc import Callable, Iterator
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import evalreport

Random = np.random.Generator
_QUICK = {"report": {"sections": []}, "models": {"m": {"score": "s"}}, "metrics": ["accuracy"]}
_NIGHTS = 20
_DRIFT = [{"drift": {"reference": "held"}}]


def weeks_of(rows: int, weeks: int) -> pl.Series:
    return pl.Series(np.datetime64(date(2026, 1, 5)) + 7 * (np.arange(rows) * weeks // rows))


def inputs(random: Random, rows: int, shift: float = 0, repeats: int = 1) -> pl.DataFrame:
    """Twenty columns: normal, skewed, counts, rare marks, gaps, and few or many categories. The first may shift."""
    units = rows // repeats
    columns: list[Any] = [random.normal(shift * (place == 0), 1, units) for place in range(10)]
    columns += [random.lognormal(0, 2, units), random.poisson(0.3, units), random.poisson(4, units)]
    columns += [(random.random(units) < 0.01) * 1, np.where(random.random(units) < 0.05, np.nan, random.random(units))]
    codes = [random.integers(0, size, units) for size in (2, 8, 300)]
    codes += [random.geometric(0.3, units), random.zipf(1.7, units).clip(max=500)]
    columns += ["c" + pl.Series(one).cast(pl.String) for one in codes]
    frame = pl.DataFrame({f"x{place}": one for place, one in enumerate(columns)} | {"s": random.random(units)})
    return frame if repeats == 1 else frame.with_row_index("g")[np.repeat(np.arange(units), repeats)]


def drift_trial(random: Random, held: int, live: int, weeks: int = 1, shift: float = 0, repeats: int = 1) -> list[bool]:
    """Whether a column is flagged (with a shift, the shifted one), and whether one would be with `min_psi: 0`."""
    data = {"held": inputs(random, held, 0, repeats), "live": inputs(random, live * weeks, shift, repeats)}
    datasets: dict[str, Any] = {name: {"group": "g"} if repeats > 1 else {} for name in data}
    if weeks > 1:
        data["live"], datasets["live"]["time"] = data["live"].with_columns(at=weeks_of(live * weeks, weeks)), "at"
    config = _QUICK | {"datasets": datasets, "analyses": _DRIFT, "uncertainty": False}
    rows = evalreport.evaluate(config, data).analyses["drift"]
    beyond_noise = pl.col("p") * rows["p"].count() <= 0.05
    rows = rows.filter(column="x0") if shift else rows
    return [rows["flagged"].any(), rows.select(beyond_noise.any()).item()]


def drift(trials: int) -> Iterator[str]:
    yield "| Reference against live | Flagged | With `min_psi: 0` |"
    cases: dict[str, dict[str, Any]] = {
        "No drift, 1,000 against 1,000 rows": {"held": 1000, "live": 1000},
        "No drift, 5,000 against 200 rows": {"held": 5000, "live": 200},
        "No drift, 200 against 2,000 rows": {"held": 200, "live": 2000},
        "No drift, 1,000 against 8 weeks of 30 rows": {"held": 1000, "live": 30, "weeks": 8},
        "No drift, 60 against 60 groups of 20 equal rows": {"held": 1200, "live": 1200, "repeats": 20},
        "One column shifts, 1,000 against 1,000 rows": {"held": 1000, "live": 1000, "shift": 0.5},
        "One column shifts, 5,000 against 200 rows": {"held": 5000, "live": 200, "shift": 0.5},
    }
    for name, case in cases.items():
        flagged, beyond_noise = repeated(partial(drift_trial, **case), trials).mean(0)
        yield f"| {name} | {flagged:.1%} | {beyond_noise:.1%} |"


def scored(
    random: Random, rows: int, mean: float = 0, spread: float = 2, noise: float = 0, repeats: int = 1
) -> pl.DataFrame:
    """A model that is too sure of itself. `noise` moves the labels in a way that no score shows."""
    x = random.normal(mean, spread, rows // repeats)
    y = random.logistic(size=len(x)) < x + noise * random.normal(size=len(x))
    frame = pl.DataFrame({"s": 1 / (1 + np.exp(-1.5 * x - 0.3)), "y": y.astype(int)}).with_row_index("g")
    return frame[np.repeat(np.arange(len(x)), repeats)]


def estimate_trial(random: Random, held: dict[str, Any], live: dict[str, Any]) -> list[float]:
    """The labels are there, but only the check of the estimates reads them."""
    keys = {"target": "y"} | ({"group": "g"} if "repeats" in held else {})
    config = _QUICK | {
        "datasets": {"held": keys, "live": keys},
        "metrics": ["accuracy", "roc_auc", "f1"],
        "analyses": [{"estimate": {"reference": "held"}}],
        "uncertainty": {"replicates": 100},
    }
    rows = evalreport.evaluate(config, {"held": scored(random, **held), "live": scored(random, **live)}).analyses[
        "estimate"
    ]
    covered = rows["actual"].is_between(rows["low"], rows["high"]).fill_null(False)
    return [*(rows["value"] - rows["actual"]).abs(), *covered, rows["flagged"].any(), rows["missed"].any()]


def estimate(trials: int) -> Iterator[str]:
    yield "| Change | Mean error | Covered | Flagged | Contradicted |"
    large, rare, groups = {"rows": 5000}, {"rows": 5000, "mean": -5}, {"rows": 2000, "repeats": 10}
    cases: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
        "None": (large, {"rows": 2000}),
        "The inputs shift": (large, {"rows": 2000, "mean": 0.5, "spread": 1}),
        "The inputs shift, with 500 and 200 rows": ({"rows": 500}, {"rows": 200, "mean": 0.5, "spread": 1}),
        "The inputs shift, with 3% positives": (rare, {"rows": 2000, "mean": -4}),
        "None, with 200 groups of 10 equal rows": (groups, groups),
        "The relation to the labels changes": (large, {"rows": 2000, "noise": 3}),
    }
    for name, (held, live) in cases.items():
        means = np.nanmean(repeated(partial(estimate_trial, held=held, live=live), trials), axis=0)
        errors, covered = (
            ", ".join(f"{one:{form}}" for one in part) for part, form in ((means[:3], ".3f"), (means[3:6], ".0%"))
        )
        yield f"| {name} | {errors} | {covered} | {means[6]:.1%} | {means[7]:.1%} |"


def nights(random: Random, rows: int, amounts: bool, **shape: Any) -> pl.DataFrame:
    """A column for each of several models, which share nothing but the truth."""
    repeats = shape.pop("repeats", 1)
    units = rows // repeats
    if amounts:
        y = random.normal(10, 2, units)
        said = y - random.lognormal(size=(_NIGHTS, units))
    else:
        pool = scored(random, 30_000, **shape)
        y, by_class = pool["y"].to_numpy()[:units], [pool.filter(y=one)["s"].to_numpy() for one in (1, 0)]
        said = np.where(y, *(random.choice(scores, (_NIGHTS, units)) for scores in by_class))
    frame = pl.DataFrame({"y": y, "at": weeks_of(units, 1), **{f"m{place}": one for place, one in enumerate(said)}})
    return frame.with_row_index("g")[np.repeat(np.arange(units), repeats)]


def gate_trial(
    random: Random, rows: int, held: int = 2000, metric: str = "roc_auc", noise: float = 0, **shape: Any
) -> list[float]:
    """Each model stands for a night. They share so many false alarms that each has the usual 1%."""
    keys, amounts = {"target": "y"} | ({"group": "g"} if "repeats" in shape else {}), metric == "mae"
    data = {"live": nights(random, rows, amounts, noise=noise, **shape), "held": nights(random, held, amounts, **shape)}
    config = _QUICK | {
        "datasets": {"held": keys, "live": keys | {"time": "at"}},
        "models": {f"m{place}": {"prediction" if amounts else "score": f"m{place}"} for place in range(_NIGHTS)},
        "metrics": [metric],
        "gates": [{"metric": metric, "period": "latest", "max_drop": 0, "against": {"dataset": "held"}}],
        "uncertainty": {"replicates": 200, "false_alarms": _NIGHTS / 100},
    }
    outcomes = evalreport.evaluate(config, data).gates["outcome"].to_numpy()
    return [np.mean(outcomes == "failed"), np.mean(outcomes == "small")]


def gates(trials: int) -> Iterator[str]:
    yield "| Change | Metric | Rows in the period | Rows in the reference | Failed | Too small to judge |"
    cases: list[tuple[str, dict[str, Any]]] = [
        ("None", {"rows": 500}),
        ("None", {"rows": 40}),
        ("None", {"rows": 2000, "held": 60}),
        ("None, with 3% positives", {"rows": 500, "mean": -5}),
        ("None, with 3% positives", {"rows": 2000, "held": 300, "mean": -5}),
        ("None, with 3% positives", {"rows": 2000, "held": 300, "mean": -5, "metric": "accuracy"}),
        ("None, in groups of 10 equal rows", {"rows": 500, "repeats": 10}),
        ("None, with log-normal errors", {"rows": 100, "metric": "mae"}),
        ("None, with log-normal errors", {"rows": 2000, "held": 100, "metric": "mae"}),
        ("AUC falls by about 0.1", {"rows": 500, "noise": 2.5}),
    ]
    for name, case in cases:
        failed, small = repeated(partial(gate_trial, **case), max(1, trials // 8)).mean(0)
        sizes = f"{case['rows']:,} | {case.get('held', 2000):,}"
        yield f"| {name} | `{case.get('metric', 'roc_auc')}` | {sizes} | {failed:.1%} | {small:.0%} |"


def label_trial(
    random: Random, rows: int, share: float, weeks: int = 1, bias: float = 0, repeats: int = 1
) -> list[bool]:
    """With a `bias`, the labels of the newest week come sooner where the score is higher."""
    frame, units = scored(random, rows, repeats=repeats), rows // repeats
    week, score = np.arange(rows) * weeks // rows, frame["s"].to_numpy()
    luck = random.random(units).repeat(repeats) - bias * (week == weeks - 1) * (score > 0.5)
    towns = pl.Series(random.zipf(1.3, units).clip(max=100).repeat(repeats))
    frame = frame.with_columns(pl.when(pl.Series(luck < share)).then("y"), at=weeks_of(rows, weeks), town=towns)
    keys = {"target": "y", "missing": "pending", "time": "at", "slices": ["town"]}
    config = _QUICK | {"datasets": {"live": keys | ({"group": "g"} if repeats > 1 else {})}, "uncertainty": False}
    return [any("unlike the unlabelled" in one for one in evalreport.evaluate(config, {"live": frame}).warnings)]


def labels(trials: int) -> Iterator[str]:
    yield "| Which rows are labelled | Warned |"
    cases: dict[str, dict[str, Any]] = {
        "Half of 100 rows, at random": {"rows": 100, "share": 0.5},
        "5% of 1,000 rows, at random": {"rows": 1000, "share": 0.05},
        "Half of 8 weeks of 100 rows, at random": {"rows": 800, "share": 0.5, "weeks": 8},
        "Half of 100 groups of 10 equal rows, at random": {"rows": 1000, "share": 0.5, "repeats": 10},
        "Of 1,000 rows, 50% with high scores and 25% with low ones": {"rows": 1000, "share": 0.25, "bias": 0.25},
        "The same, in only the last of 4 such weeks": {"rows": 4000, "share": 0.25, "bias": 0.25, "weeks": 4},
    }
    for name, case in cases.items():
        yield f"| {name} | {repeated(partial(label_trial, **case), trials).mean():.1%} |"


def repeated(trial: Callable[[Random], list[Any]], trials: int) -> Any:
    return np.array([trial(np.random.default_rng(seed)) for seed in range(trials)], dtype=float)


def main() -> None:
    simulations = {"drift": drift, "estimate": estimate, "gates": gates, "labels": labels}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(simulations))
    parser.add_argument("--trials", type=int, default=200)
    arguments = parser.parse_args()
    for part in arguments.parts:
        for line in simulations[part](arguments.trials):
            print(line, flush=True)


if __name__ == "__main__":
    main()
