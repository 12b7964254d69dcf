"""How often 95% intervals cover a known truth, and how often two equally good models are called different.

Run `python -m benchmarks.intervals`. Samples are drawn from a synthetic population, whose own values are the truth.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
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

METRICS = ("accuracy", "precision", "recall", "f1", "mcc", "roc_auc", "average_precision", "log_loss")
# How far apart the classes' signals are: binary AUCs of 0.64, 0.86 and 0.9993.
WEAK, GOOD, NEAR_PERFECT = 0.5, 1.5, 4.5
GROUP_ROWS = 10


@dataclass(frozen=True)
class Setting:
    rows: int
    positives: float = 0.5
    classes: int = 2
    separation: float = GOOD
    weighted: bool = False
    grouped: bool = False

    def __str__(self) -> str:
        traits = [
            f"{self.rows:,} rows",
            f"{self.positives:.0%} positives" if self.classes == 2 else f"{self.classes} classes",
            "weak" * (self.separation < (GOOD if self.classes == 2 else 2)),
            "near-perfect" * (self.separation >= NEAR_PERFECT),
            "weights" * self.weighted,
            f"{self.rows // GROUP_ROWS} groups" * self.grouped,
        ]
        return ", ".join(filter(None, traits))


SETTINGS = (
    Setting(50),
    Setting(50, 0.1),
    Setting(500, 0.01),
    Setting(500, 0.1, separation=NEAR_PERFECT),
    Setting(5000, 0.01),
    Setting(100_000, 0.01),
    Setting(100, 0.2, weighted=True),
    Setting(2000, 0.1, weighted=True),
    Setting(200, 0.3, grouped=True),
    Setting(50, classes=10, separation=1),
    Setting(1000, classes=10, separation=2.5),
    Setting(3000, classes=100, separation=3),
)


def population(setting: Setting, random: np.random.Generator) -> Batch:
    """Two models, equally good by symmetry: each row has a twin on which they swap outputs."""
    classes = setting.classes
    half = min(500_000, 5_000_000 // classes)
    prior = np.array([1 - setting.positives, setting.positives]) if classes == 2 else np.full(classes, 1 / classes)
    truth = random.choice(classes, half, p=prior)
    strength = np.full(half, setting.separation)
    if setting.grouped:  # a group's rows tend to share a class, and are hard or easy together
        truth = np.where(random.random(half) < 0.5, truth[::GROUP_ROWS].repeat(GROUP_ROWS), truth)
        strength += random.normal(0, 0.5, half // GROUP_ROWS).repeat(GROUP_ROWS)
    shape = (half,) if classes == 2 else (half, classes)
    shared = random.normal(size=shape)
    first, second = (
        _predict(setting, truth, strength, prior, 0.8 * shared + 0.6 * random.normal(size=shape)) for _ in range(2)
    )
    task = Task(
        dataset="simulated",
        kind="classification",
        rows=2 * half,
        models=tuple(Model(name=name, scores="probabilities") for name in "ab"),
        classes=tuple(map(str, range(classes))),
        positive=1 if classes == 2 else None,
        weight="w" if setting.weighted else None,
        group="g" if setting.grouped else None,
    )
    weight = random.lognormal(0, 0.75, half) if setting.weighted else None
    twins = [{"a": first, "b": second}, {"a": second, "b": first}]
    return Batch.concatenate([Batch(task, range(half), outputs, truth, weight) for outputs in twins])


def _predict(
    setting: Setting, truth: np.ndarray, strength: np.ndarray, prior: np.ndarray, noise: np.ndarray
) -> Prediction:
    """Calibrated probabilities. A binary model flags as many rows as are positive."""
    apart = setting.separation
    if setting.classes == 2:
        signal = noise + strength * (truth - 0.5)
        scores = 1 / (1 + prior[0] / prior[1] * np.exp(-apart * signal))
        return Prediction((signal > np.quantile(signal, prior[0])).astype(int), scores)
    noise[np.arange(len(truth)), truth] += strength
    odds = np.exp(apart * noise)
    return Prediction(noise.argmax(1), odds / odds.sum(1, keepdims=True))


def sample(everyone: Batch, setting: Setting, random: np.random.Generator) -> Batch:
    size = GROUP_ROWS if setting.grouped else 1
    units = random.integers(len(everyone) // size, size=setting.rows // size)
    rows = everyone.take((units[:, None] * size + np.arange(size)).ravel())
    groups = hash_integers(np.arange(setting.rows) // size) if setting.grouped else None
    task = everyone.task.model_copy(update={"rows": setting.rows})
    return replace(rows, task=task, position=range(setting.rows), group_hash=groups)


@cache
def _config(replicates: int | None) -> tuple[Config, Choice]:
    config, _ = load_config(
        {
            "datasets": {"simulated": {"target": "y"}},
            "models": {"a": {"score": "s"}},
            # Ranked on a metric of scores, the models are not also compared at their best thresholds.
            "metrics": list(reversed(METRICS)),
            "uncertainty": {"replicates": replicates} if replicates else False,
        }
    )
    return config, Choice(config, Problems())


def evaluate(rows: Batch, replicates: int | None = None) -> Evaluation:
    config, choice = _config(replicates)
    return evaluate_task(Feed.of(rows), choice, [], config, Resources(memory=1 << 32))


def simulate(setting: Setting, trials: int, replicates: int = 1000) -> tuple[np.ndarray, np.ndarray]:
    """For each metric, the share of intervals that cover, and the share of comparisons with p under 0.05."""
    random = np.random.default_rng([setting.rows, setting.classes, int(setting.positives * 100)])
    everyone = population(setting, random)
    exact = evaluate(everyone).tables["metrics"]
    truth = {row["metric"]: row["value"] for row in exact if row["class"] is None}
    covered: dict[str, list[bool]] = {metric: [] for metric in METRICS}
    different: dict[str, list[bool]] = {metric: [] for metric in METRICS}
    for _ in range(trials):
        tables = evaluate(sample(everyone, setting, random), replicates).tables
        for row in tables["metrics"]:
            if row["class"] is None and not np.isnan(row["value"]):
                covered[row["metric"]].append(row["low"] <= truth[row["metric"]] <= row["high"])
        for row in tables["comparisons"]:
            if row["class"] is None:
                different[row["metric"]].append(row["p"] < 0.05)
    return tuple(np.array([np.mean(found[metric]) for metric in METRICS]) for found in (covered, different))


def table(settings: Sequence[Setting], trials: int, replicates: int) -> Iterator[str]:
    yield f"| Setting | Samples | {' | '.join(METRICS)} | Called different | Most for one metric |"
    yield "| --- " + "| ---: " * (len(METRICS) + 3) + "|"
    coverages = []
    for setting in settings:
        samples = trials // 4 if setting.classes > 10 else trials
        coverage, alarms = simulate(setting, samples, replicates)
        coverages.append(coverage)
        shares = " | ".join(f"{100 * share:.1f}" for share in coverage)
        yield f"| {setting} | {samples:,} | {shares} | {100 * alarms.mean():.1f} | {100 * alarms.max():.1f} |"
    yield "| Mean | | " + " | ".join(f"{100 * share:.1f}" for share in np.mean(coverages, axis=0)) + " | | |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="samples for each setting; a quarter with 100 classes")
    parser.add_argument("--replicates", type=int, default=400, help="fewer than a report's, for speed")
    parser.add_argument("--only", type=int, nargs="+", help="the settings to run, numbered from 0")
    arguments = parser.parse_args()
    settings = [SETTINGS[number] for number in arguments.only] if arguments.only else SETTINGS
    for line in table(settings, arguments.trials, arguments.replicates):
        print(line, flush=True)


if __name__ == "__main__":
    main()
