"""How often the slice flags and the analyses cry wolf, and how often they find what was planted.

Run `python -m benchmarks.analyses`, or name some of its tables: slices, fairness, weak_slices.
Every trial takes fresh synthetic rows through the engine.
"""

import argparse
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from evalreport import Batch, Model, Prediction, Task
from evalreport.common.errors import Problems
from evalreport.common.hashing import hash_integers
from evalreport.common.resources import Resources
from evalreport.config import load_config
from evalreport.core.batch import Feed
from evalreport.data.columns.slices import slicing
from evalreport.engine.analysing.agenda import Agenda, Supplied
from evalreport.engine.analysing.concluding import settle
from evalreport.engine.evaluation import evaluate_task
from evalreport.metrics.selection import Choice

GROUP_ROWS = 10
REPLICATES = 400  # as many as the tests of gaps use of a report's 1,000
GATE = 0.01  # the default `uncertainty.false_alarms`
Random = np.random.Generator


@dataclass(frozen=True)
class Setting:
    name: str
    trials: int
    rows: int
    shares: tuple[float, ...] = ()
    """The relative sizes of the slices."""
    positives: float = 0.3
    separation: float = 1.5
    harm: float = 0
    """How much worse the model is on the last slice, or on the planted segment."""
    dependent: bool = False
    """Whether rows have weights, and come in groups that share their slice and their luck."""
    amounts: bool = False

    def by_unit(self, draw: Callable[[int], np.ndarray]) -> np.ndarray:
        size = GROUP_ROWS if self.dependent else 1
        return draw(self.rows // size).repeat(size)

    def batch(self, random: Random, truth: np.ndarray, prediction: Prediction, **more: Any) -> Batch:
        slicings = [slicing(["part"], [(str(place),) for place in range(len(self.shares))])] if self.shares else []
        task = Task(
            dataset="d",
            kind="regression" if self.amounts else "classification",
            rows=self.rows,
            models=(Model(name="m", scores="none" if prediction.scores is None else "probabilities"),),
            slicings=tuple(slicings),
            target="y",
            **({} if self.amounts else {"classes": ("0", "1"), "positive": 1}),
            **({"group": "unit", "weight": "w"} if self.dependent else {}),
        )
        if self.dependent:
            more |= {
                "group_hash": hash_integers(self.by_unit(np.arange)),
                "weight": random.lognormal(0, 0.75, self.rows),
            }
        return Batch(
            task, range(self.rows), {"m": prediction}, **{"target" if self.amounts else "truth": truth}, **more
        )

    def sliced(self, random: Random) -> Batch:
        shares = np.array(self.shares) / sum(self.shares)
        part = self.by_unit(lambda units: random.choice(len(shares), units, p=shares))
        noise = 0.8 * random.normal(size=self.rows) + self.by_unit(lambda units: random.normal(0, 0.6, units))
        harm = self.harm * (part == len(shares) - 1)
        if self.amounts:
            said = random.normal(10, 2, self.rows)
            return self.batch(
                random, said + np.exp(noise + harm) - np.exp(0.5), Prediction(values=said), slices=(part,)
            )
        y = (random.random(self.rows) < self.positives).astype(int)
        signal = noise + self.separation * (y - 0.5) - harm * y
        return self.batch(random, y, Prediction((signal >= 0).astype(int), 1 / (1 + np.exp(-signal))), slices=(part,))

    def segmented(self, random: Random) -> Batch:
        """Ten columns. The error rate is 10%, and `harm` more on the 4% of the rows that are young and basic."""
        age, plan = (
            self.by_unit(lambda units, span=span: random.integers(*span, units)) for span in ((18, 62), (0, 4))
        )
        columns = {"age": age, "plan": pl.Series(["basic", "plus", "pro", "team"]).gather(plan)}
        columns |= {f"x{place}": self.by_unit(lambda units: random.lognormal(size=units)) for place in range(6)}
        columns |= {
            f"k{size}": self.by_unit(lambda units, size=size: random.integers(size, size=units)) for size in (3, 7)
        }
        rate, frame = 0.1 + self.harm * ((age < 25) & (plan == 0)), pl.DataFrame(columns)
        if self.amounts:
            said = random.normal(10, 2, self.rows)
            return self.batch(
                random, said + random.lognormal(size=self.rows) * 10 * rate, Prediction(values=said), columns=frame
            )
        lots = np.where(random.random(self.rows) < 0.5, random.random(self.rows), self.by_unit(random.random))
        y = (random.random(self.rows) < self.positives).astype(int)
        return self.batch(random, y, Prediction(y ^ (lots < rate)), columns=frame)

    def run(
        self, make: Callable[["Setting", Random], Batch], metrics: list[str], analysis: Any = None
    ) -> Iterator[Any]:
        """Each trial's rows of the analysis, or without one of the table `slices`."""
        random = np.random.default_rng(zlib.crc32(self.name.encode()))
        given = {"datasets": {"d": {"target": "y"}}, "models": {"m": {"prediction": "p"}}, "metrics": metrics}
        config, _ = load_config(given | {"analyses": analysis, "uncertainty": {"replicates": REPLICATES}})
        choice, agenda = Choice(config, Problems()), Agenda(config, [], Problems())
        agenda.hidden["d"] = range(0)
        for _ in range(self.trials):
            batch = make(self, random)
            for assignment in agenda.assignments:
                assignment.supplied["d"] = Supplied(() if batch.columns is None else tuple(batch.columns.columns))
            evaluation = evaluate_task(Feed.of(batch), choice, [], config, Resources(1 << 32), agenda)
            settle(evaluation.attempts)
            assert not evaluation.failures and not any(attempt.obstacle for attempt in evaluation.attempts)
            yield evaluation.attempts[0].rows if analysis else evaluation.tables["slices"]


UNEQUAL = (16, 8, 4, 2, 2)
SLICE_METRICS = ["average_precision", "recall"]
SLICES = (
    Setting("5 equal slices, 2,000 rows, 2% positives", 1000, 2000, (1,) * 5, 0.02),
    Setting("5 unequal slices, 5,000 rows, 2% positives", 1000, 5000, UNEQUAL, 0.02),
    Setting("2 slices, 2,000 rows", 400, 2000, (1, 1)),
    Setting("3 slices, 200 weighted groups of 10", 400, 2000, (4, 2, 1), dependent=True),
    Setting("One of 4 slices is worse: recall 0.56 against 0.77", 100, 2000, (1,) * 4, harm=0.6),
)
FAIRNESS = (
    Setting("2 equal groups, 2,000 rows", 500, 2000, (1, 1)),
    Setting("2 groups of 150 and 50 rows", 500, 200, (3, 1)),
    Setting("4 unequal groups, 3,000 rows, 5% positives", 300, 3000, UNEQUAL[:4], 0.05),
    Setting("2 groups, 200 weighted clusters of 10 rows", 500, 2000, (3, 1), dependent=True),
    Setting("2 groups, 1,000 amounts with log-normal errors", 500, 1000, (9, 1), amounts=True),
    Setting("A real gap: recall 0.56 against 0.77, 1,000 rows", 300, 1000, (2, 1), harm=0.6),
)
WEAK_SLICES = (
    Setting("20,000 rows", 400, 20_000),
    Setting("4,000 rows", 400, 4000),
    Setting("500 rows", 400, 500),
    Setting("4,000 rows, 1% positives", 400, 4000, positives=0.01),
    Setting("20,000 rows in weighted groups of 10", 400, 20_000, dependent=True),
    Setting("4,000 amounts with log-normal errors", 400, 4000, amounts=True),
)


def percent(outcomes: Any) -> str:
    return f"{100 * np.mean(outcomes):.1f}"


def slice_flags(setting: Setting) -> list[str]:
    """For each metric, the share of runs with any flag."""
    flagged = [{row["metric"] for row in rows if row["flagged"]} for rows in setting.run(Setting.sliced, SLICE_METRICS)]
    return [percent([metric in found for found in flagged]) for metric in SLICE_METRICS]


def fairness(setting: Setting) -> list[str]:
    """The runs with any flag, those that fail the gate, and how often the intervals hold the true gap and ratio."""
    arguments = Setting.sliced, ["mae" if setting.amounts else "recall"], {"fairness": {"reference": 0}}
    [exact] = replace(setting, rows=4_000_000, trials=1).run(*arguments) if setting.harm else [[]]
    truth = {(row["metric"], row["slice"]): (row["difference"], row["ratio"]) for row in exact}
    runs = list(setting.run(*arguments))
    gaps, ratios = [], []
    for row in (row for rows in runs for row in rows if row["slice"] != row["reference"] and row["low"] is not None):
        gap, ratio = truth.get((row["metric"], row["slice"]), (0, 1))
        gaps.append(row["low"] <= gap <= row["high"])
        if row["ratio"] is not None:
            ratios.append(row["ratio_low"] <= ratio <= (row["ratio_high"] or np.inf))
    least = np.array([min((row["adjusted_p"] for row in rows if row["judged"]), default=1) for rows in runs])
    return [percent(least <= 0.05), percent(least <= GATE), percent(gaps), percent(ratios)]


def weak_slices(setting: Setting) -> list[str]:
    """The clean runs with any flag. Of the planted runs, those that flag its two columns, and those that flag more."""

    def flags(one: Setting) -> list[list[list[str]]]:
        runs = one.run(Setting.segmented, ["mae" if setting.amounts else "accuracy"], "weak_slices")
        return [[row["columns"] for row in rows if row["flagged"]] for rows in runs]

    clean, planted = flags(setting), flags(replace(setting, harm=0.2, trials=setting.trials // 4))
    found = [["age", "plan"] in one for one in planted]
    return [percent(list(map(bool, clean))), percent(found), percent([len(one) > 1 for one in planted])]


TABLES = {
    "slices": (slice_flags, SLICES, SLICE_METRICS),
    "fairness": (fairness, FAIRNESS, ["Any flag", "Gate fails", "Gap covered", "Ratio covered"]),
    "weak_slices": (weak_slices, WEAK_SLICES, ["Clean data flagged", "Planted segment found", "Further flags"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--trials", type=int, help="for each setting; a quarter as many with a planted segment")
    parser.add_argument("--only", type=int, nargs="+", help="the settings to run, numbered from 0")
    arguments = parser.parse_args()
    for simulate, settings, headings in (TABLES[name] for name in arguments.tables):
        print(f"\n| Setting | Trials | {' | '.join(headings)} |\n| --- | ---: {'| ---: ' * len(headings)}|")
        for chosen in [settings[number] for number in arguments.only] if arguments.only else settings:
            setting = replace(chosen, trials=arguments.trials or chosen.trials)
            print(f"| {setting.name} | {setting.trials:,} | {' | '.join(simulate(setting))} |", flush=True)


if __name__ == "__main__":
    main()
