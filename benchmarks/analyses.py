"""How often the slice flags and the analyses cry wolf, and how often they find what was planted.

Run `python -m benchmarks.analyses`, or name some of its tables: slices, fairness, weak_slices.
Every trial is a whole evaluation of fresh synthetic rows.
"""

import argparse
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

import evalreport

GROUP_ROWS = 10
REPLICATES = 400  # as many as the tests of gaps use of a report's 1,000


@dataclass(frozen=True)
class Setting:
    name: str
    rows: int
    shares: tuple[float, ...] = (1,)
    """The relative sizes of the slices."""
    positives: float = 0.3
    separation: float = 1.5
    harm: float = 0
    """How much lower the last slice's signal is."""
    dataset: dict[str, Any] = field(default_factory=dict)
    """With `group`, rows come in groups that share their slice and their luck. With `task`, the target is an amount."""

    def frame(self, random: np.random.Generator) -> pl.DataFrame:
        size = GROUP_ROWS if "group" in self.dataset else 1
        units = self.rows // size
        shares = np.array(self.shares) / sum(self.shares)
        part = random.choice(len(shares), units, p=shares).repeat(size)
        noise = random.normal(size=self.rows)
        if size > 1:
            noise = 0.8 * noise + 0.6 * random.normal(size=units).repeat(size)
        harm = self.harm * (part == len(shares) - 1)
        columns = {"part": part, "unit": np.arange(self.rows) // size, "w": random.lognormal(0, 0.75, self.rows)}
        if "task" in self.dataset:
            amount = random.normal(10, 2, self.rows)
            return pl.DataFrame(columns | {"y": amount + np.exp(noise + harm) - np.exp(0.5), "output": amount})
        y = (random.random(self.rows) < self.positives).astype(int)
        score = 1 / (1 + np.exp(-(noise + self.separation * (y - 0.5) - harm * y)))
        return pl.DataFrame(columns | {"y": y, "output": score})

    def trials(self, count: int, make: Callable[[np.random.Generator], pl.DataFrame], **config: Any) -> Iterator[Any]:
        random = np.random.default_rng(zlib.crc32(self.name.encode()))
        config = {
            "datasets": {"d": {"target": "y", **self.dataset, **config.pop("dataset", {})}},
            "models": {"m": {"prediction" if "task" in self.dataset else "score": "output"}},
            "metrics": ["mae" if "task" in self.dataset else "accuracy"],
            "uncertainty": {"replicates": REPLICATES},
            "report": {"sections": []},
        } | config
        for seed in range(count):
            results = evalreport.evaluate(config | {"seed": seed}, {"d": make(random)})
            assert not results.failures, results.failures
            yield results


GROUPED, WEIGHTED, AMOUNTS = {"group": "unit"}, {"weight": "w"}, {"task": "regression"}
UNEQUAL = (16, 8, 4, 2, 1, 1)
SLICE_METRICS = ("average_precision", "recall", "roc_auc", "f1", "accuracy")
SLICES = (
    Setting("8 equal slices, 3,200 rows, 2% positives", 3200, (1,) * 8, 0.02),
    Setting("The same with a strong model", 3200, (1,) * 8, 0.02, 3),
    Setting("6 unequal slices, 8,000 rows, 2% positives", 8000, UNEQUAL, 0.02),
    Setting("2 slices, 2,000 rows", 2000, (1, 1)),
    Setting("4 slices, 200 weighted groups of 10", 2000, (4, 2, 1, 1), dataset=GROUPED | WEIGHTED),
    Setting("One of 4 slices is worse, 2,000 rows", 2000, (1,) * 4, harm=0.6),
)
FAIRNESS = (
    Setting("2 equal groups, 2,000 rows", 2000, (1, 1)),
    Setting("2 groups of 150 and 50 rows", 200, (3, 1)),
    Setting("6 unequal groups, 3,000 rows, 5% positives", 3000, UNEQUAL, 0.05),
    Setting("3 groups, a near-perfect model", 1500, (4, 1, 1), separation=4.5),
    Setting("3 groups, 200 weighted clusters of 10", 2000, (2, 1, 1), dataset=GROUPED | WEIGHTED),
    Setting("3 groups, log-normal errors of amounts", 1000, (6, 3, 1), dataset=AMOUNTS),
    Setting("Recall of 0.77 and 0.56, 1,000 rows", 1000, (2, 1), harm=0.6),
)
WEAK_SLICES = (
    Setting("20,000 rows", 20_000),
    Setting("4,000 rows", 4000),
    Setting("500 rows", 500),
    Setting("4,000 rows in weighted groups of 10", 4000, dataset=GROUPED | WEIGHTED),
    Setting("4,000 amounts with log-normal errors", 4000, dataset=AMOUNTS),
)


def percent(outcomes: Any) -> str:
    return f"{100 * np.mean(outcomes):.1f}"


def slice_flags(setting: Setting, trials: int) -> list[str]:
    """For each metric, the share of runs with any flag."""
    runs = setting.trials(trials, setting.frame, dataset={"slices": ["part"]}, metrics=list(SLICE_METRICS))
    flagged = [set(results.slices.filter("flagged")["metric"]) for results in runs]
    return [percent([metric in found for found in flagged]) for metric in SLICE_METRICS]


def fairness(setting: Setting, trials: int) -> list[str]:
    """The runs with any flag, those that fail the gate, and how often the intervals hold the true gap and ratio."""
    config = {"analyses": [{"fairness": {"groups": ["part"], "reference": 0}}], "gates": [{"analysis": "fairness"}]}
    everyone = Setting(**vars(setting) | {"rows": 2_000_000 if setting.harm else 20_000})
    [exact] = everyone.trials(1, everyone.frame, **config)
    truth = exact.analyses["fairness"].select("metric", "slice", gap="difference", times="ratio")
    truth = truth if setting.harm else truth.with_columns(gap=0, times=1)
    runs = [(one.analyses["fairness"], one.status) for one in setting.trials(trials, setting.frame, **config)]
    rows = pl.concat(table for table, _ in runs).filter(pl.col("slice") != pl.col("reference"))
    covered = (
        rows.join(truth, ["metric", "slice"])
        .group_by("metric")
        .agg(
            gaps=pl.col("gap").is_between("low", "high").mean(),
            ratios=pl.col("times")
            .is_between("ratio_low", pl.col("ratio_high").fill_null(np.inf))
            .filter(pl.col("ratio").is_not_null())
            .mean(),
        )
    )
    flagged, failed = [table["flagged"].any() for table, _ in runs], [status == "failed" for _, status in runs]
    return [percent(flagged), percent(failed), percent(covered["gaps"].min()), percent(covered["ratios"].min())]


def segments(setting: Setting, random: np.random.Generator, planted: bool) -> pl.DataFrame:
    """Ten columns. The planted 4% of the rows have 30% errors against 10%, or errors three times as large."""
    rows, size = setting.rows, GROUP_ROWS if "group" in setting.dataset else 1
    units = rows // size
    columns = {"age": random.integers(18, 62, units), "plan": random.choice(["basic", "plus", "pro", "team"], units)}
    columns |= {f"number_{place}": random.lognormal(size=units) for place in range(5)}
    columns |= {f"category_{place}": random.integers(3 + 2 * place, size=units).astype(str) for place in range(3)}
    columns = {name: np.char.add("c", values) if "category" in name else values for name, values in columns.items()}
    columns = {name: values.repeat(size) for name, values in columns.items()}
    weak = planted & (columns["age"] < 25) & (columns["plan"] == "basic")
    columns |= {"unit": np.arange(rows) // size, "w": random.lognormal(0, 0.75, rows)}
    if "task" in setting.dataset:
        amount = random.normal(10, 2, rows)
        return pl.DataFrame(columns | {"y": amount + random.lognormal(size=rows) * (1 + 2 * weak), "output": amount})
    lots = random.random(rows)
    if size > 1:
        lots = np.where(random.random(rows) < 0.5, lots, random.random(units).repeat(size))
    y = random.integers(2, size=rows)
    return pl.DataFrame(
        columns | {"y": y, "output": np.where(lots < np.where(weak, 0.3, 0.1), 0.9 - 0.8 * y, 0.1 + 0.8 * y)}
    )


def weak_slices(setting: Setting, trials: int) -> list[str]:
    """The clean runs with any flag. Of the planted runs, those that flag its two columns, and those that flag more."""
    config = {"analyses": ["weak_slices"], "dataset": {"features": ["age", "plan", "number_*", "category_*"]}}

    def flags(count: int, planted: bool) -> list[list[set[str]]]:
        runs = setting.trials(count, lambda random: segments(setting, random, planted), **config)
        return [list(map(set, one.analyses["weak_slices"].filter("flagged")["columns"].to_list())) for one in runs]

    clean, planted = flags(trials, False), flags(trials // 5, True)
    found = [{"age", "plan"} in one for one in planted]
    return [percent(list(map(bool, clean))), percent(found), percent([len(one) > 1 for one in planted])]


TABLES: dict[str, tuple[Callable[[Setting, int], list[str]], tuple[Setting, ...], tuple[str, ...]]] = {
    "slices": (slice_flags, SLICES, SLICE_METRICS),
    "fairness": (fairness, FAIRNESS, ("Any flag", "Gate fails", "Gap covered", "Ratio covered")),
    "weak_slices": (weak_slices, WEAK_SLICES, ("Clean data flagged", "Planted segment found", "Further flags")),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--trials", type=int, default=1000, help="for each setting; a fifth with a planted segment")
    parser.add_argument("--only", type=int, nargs="+", help="the settings to run, numbered from 0")
    arguments = parser.parse_args()
    for simulate, settings, headings in (TABLES[name] for name in arguments.tables):
        print(f"\n| Setting | {' | '.join(headings)} |\n| --- {'| ---: ' * len(headings)}|")
        for setting in [settings[number] for number in arguments.only] if arguments.only else settings:
            print(f"| {setting.name} | {' | '.join(simulate(setting, arguments.trials))} |", flush=True)


if __name__ == "__main__":
    main()
