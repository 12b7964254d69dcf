"""How often the 95% intervals of a corrected judge and of pass@k cover the truth.

Run `python -m benchmarks.judges`. Two equally good models give synthetic answers. A synthetic judge grades them all,
and the true grades of a random few are known.
"""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from evalreport.common.errors import Problems, RefusedError
from evalreport.common.hashing import hash_integers
from evalreport.common.resources import Resources
from evalreport.config import Config, load_config
from evalreport.core.batch import Batch, Feed, Prediction
from evalreport.core.task import Model, Task
from evalreport.engine.evaluation import evaluate_task
from evalreport.metrics.selection import Choice

ROWS, GROUP = 4000, 5
CHECKED = (30, 100, 1000)
METRICS = {
    "judge": (
        {"mean": {"of": "judge", "corrected_by": "check", "as": "corrected"}},
        {"mean": {"of": "check", "as": "alone"}},
    ),
    "passed": ("pass@1", "pass@5", "pass_all@5"),
}


@dataclass(frozen=True)
class Judge:
    title: str
    lenient: float
    """How often it gives the top grade whatever the answer."""
    careless: float
    """How often it gives the grade of another answer."""
    shares: Sequence[float] = (0.3, 0.7)
    """Of the true grades 0, 1 and so on."""
    grouped: str = ""
    """"rows" or "groups", for what is drawn to be checked. A group's grades go together, as do the judge's errors."""


JUDGES = (
    Judge("Good", 0, 0.2),
    Judge("Biased: passes half of the failures", 0.5, 0.1),
    Judge("Useless", 0, 1),
    Judge("Nearly perfect, so the checks often all agree", 0.1, 0),
    Judge("Good, and 97% of the answers pass", 0, 0.2, (0.03, 0.97)),
    Judge("Biased, on five grades", 0.1, 0.2, (0.05, 0.1, 0.15, 0.3, 0.4)),
    Judge("Biased, in groups of 5", 0.3, 0.1, grouped="rows"),
    Judge("Biased, and whole groups are checked", 0.3, 0.1, grouped="groups"),
)


def batch_of(measures: Mapping[str, Mapping[str, Any]], ids: Any, grouped: bool) -> Batch:
    models = tuple(Model(name=name, measures=tuple(own)) for name, own in measures.items())
    task = Task(dataset="d", kind="grades", rows=len(ids), models=models, id="id", group="id" if grouped else None)
    predictions = {name: Prediction(measures=own) for name, own in measures.items()}
    return Batch(task, range(len(ids)), predictions, id_hash=ids, group_hash=ids if grouped else None)


def judged(judge: Judge, checked: int, random: np.random.Generator) -> Batch:
    size, measures = GROUP if judge.grouped else 1, {}

    def chances() -> Any:
        """Uniform, and in half of the rows the same as their group's."""
        return np.where(random.random(ROWS) < 0.5, random.random(ROWS // size).repeat(size), random.random(ROWS))

    drawn = GROUP if judge.grouped == "groups" else 1
    is_checked = (random.permutation(ROWS // drawn) < checked // drawn).repeat(drawn)
    for name in "ab":
        truth = np.searchsorted(np.cumsum(judge.shares), chances()).astype(float)
        given = np.where(chances() < judge.careless, random.permutation(truth), truth)
        given[chances() < judge.lenient] = len(judge.shares) - 1
        measures[name] = {"judge": given, "check": np.where(is_checked, truth, np.nan)}
    return batch_of(measures, hash_integers(np.arange(ROWS) // size + random.integers(1 << 40)), size > 1)


@cache
def settings(measure: str) -> tuple[Config, Choice]:
    models = {"a": {"measures": ["judge", "check", "passed"]}}
    written = {"datasets": {"d": {}}, "models": models, "metrics": METRICS[measure], "uncertainty": {"replicates": 400}}
    config, _ = load_config(written)
    return config, Choice(config, Problems())


def tables(rows: Batch, measure: str) -> dict[str, Any]:
    config, choice = settings(measure)
    return evaluate_task(Feed.of(rows), choice, [], config, Resources(memory=1 << 32)).tables


def simulate(judge: Judge, checked: int, trials: int) -> tuple[float, float, float, int]:
    """The coverage, the mean width over that of the checks alone, the false differences, and the false refusals."""
    random, truth = np.random.default_rng(checked), np.dot(judge.shares, range(len(judge.shares)))
    covered, widths, alarms, refusals = [], {"corrected": 0.0, "alone": 0.0}, [], 0
    for _ in range(trials):
        try:
            found = tables(judged(judge, checked, random), "judge")
        except RefusedError:
            refusals += 1
            continue
        for row in (row for row in found["metrics"] if row["metric"] in widths):
            widths[row["metric"]] += row["high"] - row["low"]
            covered += [row["low"] <= truth <= row["high"]] * (row["metric"] == "corrected")
        alarms += [row["p"] < 0.05 for row in found["comparisons"] if row["metric"] == "corrected"][:1]
    return float(np.mean(covered)), widths["corrected"] / widths["alone"], float(np.mean(alarms)), refusals


def passing(problems: int, ease: float, trials: int) -> str:
    """Ten samples of each problem, whose chance of passing follows a U-shaped beta distribution with this mean."""
    random, shape = np.random.default_rng(problems), (ease, 1 - ease)
    many = random.beta(*shape, 1_000_000)
    truth = {"pass@1": ease, "pass@5": 1 - np.mean((1 - many) ** 5), "pass_all@5": np.mean(many**5)}
    covered: dict[str, list[bool]] = {name: [] for name in truth}
    alarms = dict.fromkeys(truth, 0)
    for _ in range(trials):
        chances = {name: random.beta(*shape, problems).repeat(10) for name in "ab"}
        measures = {name: {"passed": 1.0 * (random.random(len(own)) < own)} for name, own in chances.items()}
        ids = hash_integers(np.arange(problems).repeat(10) + random.integers(1 << 40))
        found = tables(batch_of(measures, ids, True), "passed")
        for row in found["metrics"]:
            covered[row["metric"]].append(row["low"] <= truth[row["metric"]] <= row["high"])
        for row in found["comparisons"]:
            alarms[row["metric"]] += row["p"] < 0.05
    shares = " | ".join(f"{100 * np.mean(one):.1f}" for one in covered.values())
    return f"| {problems} | {ease} | {shares} | {100 * max(alarms.values()) / trials:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400, help="samples for each setting")
    trials, refusals = parser.parse_args().trials, 0
    print(f"| Judge | {' | '.join(f'{count:,} checked' for count in CHECKED)} | Called different |")
    print("| --- " + "| ---: " * (len(CHECKED) + 1) + "|")
    for judge in JUDGES:
        found = [simulate(judge, checked, trials) for checked in CHECKED]
        cells = " | ".join(f"{100 * coverage:.1f} ({width:.2f})" for coverage, width, _, _ in found)
        refusals += sum(one[3] for one in found)
        print(f"| {judge.title} | {cells} | {100 * max(one[2] for one in found):.1f} |", flush=True)
    print(f"\nRefused as not random: {refusals} of {trials * len(CHECKED) * len(JUDGES):,}\n")
    print("| Problems | Pass rate | pass@1 | pass@5 | pass_all@5 | Called different |\n" + "| ---: " * 6 + "|")
    for problems, ease in ((20, 0.5), (50, 0.95), (200, 0.3)):
        print(passing(problems, ease, trials // 2), flush=True)


if __name__ == "__main__":
    main()
