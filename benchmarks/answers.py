"""How often the 95% intervals of answers and measures cover the truth, and how often equal prompts are told apart.

Run `python -m benchmarks.answers`. Two equally good prompts answer synthetic questions. A question's difficulty and
length are shared by all its answers, and latency is log-normal.
"""

import argparse
from dataclasses import dataclass
from functools import cache

import numpy as np

from evalreport.common.errors import Problems
from evalreport.common.hashing import hash_integers
from evalreport.common.resources import Resources
from evalreport.config import Config, load_config
from evalreport.core.batch import Batch, Feed, Prediction
from evalreport.core.task import Model, Task
from evalreport.engine.evaluation import Evaluation, evaluate_task
from evalreport.metrics.selection import Choice

METRICS = ("accuracy", "f1", "answer_rate", "answered_accuracy", "mean", "median", "p95")
CLASSES = 4


@dataclass(frozen=True)
class Setting:
    questions: int
    samples: int = 1
    spread: float = 0.5
    """The standard deviation of the latency's logarithm."""


SETTINGS = (Setting(30, 1, 1.5), Setting(30, 5), Setting(200, 1, 1.5), Setting(200, 5))


def draw(setting: Setting, random: np.random.Generator) -> Batch:
    question = np.repeat(np.arange(setting.questions), setting.samples)
    truth = random.integers(CLASSES, size=setting.questions)[question]
    length, models, predictions = random.normal(size=setting.questions)[question], [], {}
    for name in "ab":
        ease = 1 - length + random.normal(size=setting.questions)[question]
        chance = random.random((2, len(question)))
        labels = np.where(chance[0] < 1 / (1 + np.exp(-ease)), truth, random.integers(CLASSES, size=len(question)))
        labels[chance[1] < 0.15 / (1 + np.exp(ease))] = CLASSES
        latency = np.exp(setting.spread * (length + random.normal(size=len(question))) / np.sqrt(2))
        predictions[name] = Prediction(labels, measures={"latency": latency})
        models.append(Model(name=name, invalid=int((labels == CLASSES).sum()), measures=("latency",)))
    grouped = setting.samples > 1
    task = Task(
        dataset="simulated",
        kind="classification",
        rows=len(question),
        models=tuple(models),
        classes=tuple("ABCD"),
        group="question" if grouped else None,
    )
    ids = hash_integers(question + random.integers(1 << 40))
    return Batch(task, range(len(question)), predictions, truth, id_hash=ids, group_hash=ids if grouped else None)


@cache
def settings(with_intervals: bool) -> tuple[Config, Choice]:
    percentiles = [{"percentile": {"of": "latency", "q": q, "as": name}} for name, q in (("median", 50), ("p95", 95))]
    config, _ = load_config(
        {
            "datasets": {"simulated": {"target": "y"}},
            "models": {"a": {"prediction": "p", "measures": "latency"}},
            "metrics": [*METRICS[:4], {"mean": {"of": "latency"}}, *percentiles],
            "uncertainty": with_intervals and {"replicates": 400},
        }
    )
    return config, Choice(config, Problems())


def evaluate(rows: Batch, with_intervals: bool) -> Evaluation:
    config, choice = settings(with_intervals)
    return evaluate_task(Feed.of(rows), choice, [], config, Resources(memory=1 << 32))


def simulate(setting: Setting, trials: int) -> str:
    random = np.random.default_rng([setting.questions, setting.samples])
    exact = evaluate(draw(Setting(1_000_000, 1, setting.spread), random), False).tables["metrics"]
    truth = {row["metric"]: row["value"] for row in exact if row["class"] is None}
    covered: dict[str, list[bool]] = {metric: [] for metric in METRICS}
    alarms = dict.fromkeys(METRICS, 0)
    for _ in range(trials):
        tables = evaluate(draw(setting, random), True).tables
        for row in tables["metrics"]:
            if row["class"] is None and not np.isnan(row["low"]):
                covered[row["metric"]].append(row["low"] <= truth[row["metric"]] <= row["high"])
        for row in tables["comparisons"]:
            alarms[row["metric"]] += row["class"] is None and row["p"] < 0.05
    shares = " | ".join(f"{100 * np.mean(found):.1f}" if found else "none" for found in covered.values())
    most = 100 * max(alarms.values()) / trials
    return f"| {setting.questions} | {setting.samples} | {setting.spread} | {shares} | {most:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500, help="samples for each setting")
    trials = parser.parse_args().trials
    print(f"| Questions | Samples | Spread | {' | '.join(METRICS)} | Called different |")
    print("| ---: " * (len(METRICS) + 4) + "|")
    for setting in SETTINGS:
        print(simulate(setting, trials), flush=True)


if __name__ == "__main__":
    main()
