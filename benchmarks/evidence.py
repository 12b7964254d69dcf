"""How comparisons and drop gates behave on little evidence: few positives, rare classes, uneven groups and folds.

Run `python -m benchmarks.evidence`. In each trial two models are equally good by symmetry, unless a setting says not.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from evalreport.common.errors import Problems
from evalreport.common.hashing import hash_integers
from evalreport.common.resources import Resources
from evalreport.config import load_config
from evalreport.core.batch import Batch, Feed, Prediction
from evalreport.core.task import Model, Task
from evalreport.engine.evaluation import Evaluation, evaluate_task
from evalreport.gates.drops import Drop, Measurement, assess
from evalreport.metrics.selection import Choice
from evalreport.results.tables import TableRow

OF_POSITIVES = ("precision", "recall", "f1", "average_precision")
OF_ALL_ROWS = ("accuracy", "roc_auc")
Random = np.random.Generator


def batch_of(truth: np.ndarray, outputs: Sequence[Prediction], classes: int = 2, **described: object) -> Batch:
    models = [
        Model(name=name, scores="none" if output.scores is None else "probabilities", fitted="folds" in described)
        for name, output in zip("ab", outputs, strict=True)
    ]
    task = Task(
        dataset="simulated",
        kind="classification",
        rows=len(truth),
        models=tuple(models),
        classes=tuple(map(str, range(classes))),
        positive=1 if classes == 2 else None,
    ).model_copy(update=described)
    return Batch(task, range(len(truth)), dict(zip("ab", outputs, strict=True)), truth)


def scored(signal: np.ndarray) -> Prediction:
    return Prediction((signal > 0).astype(int), 1 / (1 + np.exp(-signal)))


def few_positives(positives: int, random: Random, gap: float = 0) -> Batch:
    """Independent models that find half of the positives, which is when they disagree most."""
    truth = random.permutation(200) < positives
    signals = (truth * lead + 2.0 * (truth - 1) + random.normal(size=200) for lead in (gap, -gap))
    return batch_of(truth.astype(int), [scored(signal) for signal in signals])


def two_rows_apart(random: Random) -> Batch:
    """Not equal by symmetry: b is wrong on two positives that a gets right, and is otherwise the same."""
    truth = (np.arange(200) < random.choice([2, 5, 20, 100])).astype(int)
    better = 4.0 * (truth - 0.5) + random.normal(size=200)
    worse = better.copy()
    better[:2], worse[:2] = 4, -4
    order = random.permutation(200)
    return batch_of(truth[order], [scored(better[order]), scored(worse[order])])


def rare_class(random: Random) -> Batch:
    truth = random.permutation(np.repeat([0, 1, 2], [150, 150, random.integers(2, 9)]))
    right = np.where(truth == 2, 0.5, 0.9)
    wrong = np.where(truth == 0, 1, 0)
    return batch_of(truth, [Prediction(np.where(random.random(len(truth)) < right, truth, wrong)) for _ in "ab"], 3)


def zipf_groups(groups: int, exponent: float, random: Random, gap: float = 0) -> Batch:
    """Each model is better in some groups than in others, and the largest groups hold most of the rows."""
    shares = 1 / np.arange(1, groups + 1) ** exponent
    group, truth = random.choice(groups, 2000, p=shares / shares.sum()), (random.random(2000) < 0.3).astype(int)
    strengths = (1.5 + lead + random.normal(0, 0.7, groups)[group] for lead in (gap, -gap))
    outputs = [scored(strength * (truth - 0.5) + random.normal(size=2000)) for strength in strengths]
    return replace(batch_of(truth, outputs, group="g"), group_hash=hash_integers(group + random.integers(2**40)))


def positives_in_few_groups(random: Random) -> Batch:
    """Four of 60 groups hold all 40 positives, and a model tends to find all of a group's or none."""
    group = np.arange(600) // 10
    truth = (group < 4).astype(int)
    signals = (2.0 * (truth - 1) + random.normal(size=60)[group] + random.normal(0, 0.3, 600) for _ in "ab")
    batch = batch_of(truth, [scored(signal) for signal in signals], group="g")
    return replace(batch, group_hash=hash_integers(group + random.integers(2**40)))


def nearest_mean(features: np.ndarray, truth: np.ndarray, tested: np.ndarray) -> np.ndarray:
    low, high = (features[truth == label].mean(0) for label in (0, 1))
    return np.asarray((tested - (low + high) / 2) @ (high - low))


def nearest_neighbour(features: np.ndarray, truth: np.ndarray, tested: np.ndarray) -> np.ndarray:
    distances = np.square(features).sum(1) - 2 * tested @ features.T
    return np.asarray(distances[:, truth == 0].min(1) - distances[:, truth == 1].min(1)) / 4


def tree(features: np.ndarray, truth: np.ndarray, tested: np.ndarray) -> np.ndarray:
    from sklearn.tree import DecisionTreeClassifier

    fitted = DecisionTreeClassifier(max_depth=3, random_state=0).fit(features, truth)
    return np.asarray(6 * fitted.predict_proba(tested)[:, 1] - 3)


def cross_validated(
    learner: Callable[..., np.ndarray], signal: float, folds: int, repeats: int, random: Random, gap: float = 0
) -> Batch:
    """One learner on two sets of ten features that are equally telling, on 100 rows."""
    truth = random.permutation(100) % 2
    fold = np.array([random.permutation(100) % folds for _ in range(repeats)])
    outputs = []
    for lead in (gap, -gap):
        features = random.normal(size=(100, 10)) + (signal + lead) * (truth[:, None] - 0.5)
        held_out = np.zeros(fold.shape)
        for repeat, number in np.ndindex(repeats, folds):
            tested = fold[repeat] == number
            held_out[repeat, tested] = learner(features[~tested], truth[~tested], features[tested])
        outputs.append(scored(held_out.ravel()))
    batch = batch_of(np.tile(truth, repeats), outputs, rows=100, folds=folds, repeats=repeats)
    numbered_on = fold + folds * np.arange(repeats)[:, None]
    return replace(batch, position=np.tile(np.arange(100), repeats), fold=numbered_on.ravel())


@dataclass(frozen=True)
class Setting:
    title: str
    draw: Callable[[Random], Batch]
    metrics: tuple[str, ...] = OF_POSITIVES
    class_: str | None = None
    """A class whose rows of the results count as well as the overall ones."""


def folded(title: str, learner: Callable[..., np.ndarray], signal: float, folds: int, repeats: int = 1) -> Setting:
    return Setting(title, partial(cross_validated, learner, signal, folds, repeats), OF_ALL_ROWS)


SETTINGS = (
    Setting("Two rows apart, with 2 to 100 positives", two_rows_apart, OF_POSITIVES + OF_ALL_ROWS),
    *(Setting(f"{count} positives in 200 rows", partial(few_positives, count)) for count in (3, 5, 8, 20)),
    Setting("A class of 2 to 8 rows beside two of 150", rare_class, ("recall", "f1"), "2"),
    Setting("All the positives in 4 of 60 groups", positives_in_few_groups, ("recall", "f1", "average_precision")),
    Setting("100 groups of Zipf sizes, exponent 1", partial(zipf_groups, 100, 1), ("recall", "f1", *OF_ALL_ROWS)),
    Setting("500 groups of Zipf sizes, exponent 1.2", partial(zipf_groups, 500, 1.2), ("accuracy", "f1")),
    folded("5 folds, nearest mean, weak features", nearest_mean, 0.15, 5),
    folded("10 folds, nearest neighbour", nearest_neighbour, 0.4, 10),
    folded("5 folds, a tree", tree, 0.4, 5),
    folded("3 folds twice, nearest mean, no signal", nearest_mean, 0, 3, repeats=2),
    Setting("Unequal: 20 positives, recall 0.73 and 0.27", partial(few_positives, 20, gap=0.6), ("recall",)),
    Setting("Unequal: 100 Zipf groups, accuracy 0.81 and 0.71", partial(zipf_groups, 100, 1, gap=0.35), ("accuracy",)),
    Setting(
        "Unequal: 5 folds, accuracy 0.88 and 0.65",
        partial(cross_validated, nearest_mean, 0.575, 5, 1, gap=0.225),
        ("accuracy",),
    ),
)


@dataclass(frozen=True)
class Outcomes:
    """Each array is trials by the metrics' rows."""

    p: np.ndarray
    gate_failed: np.ndarray
    covered: np.ndarray | None
    """Under cross-validation, whether an interval holds the learner's mean value over all the trials."""


def gate_fails(evaluation: Evaluation, tonight: TableRow, baseline: TableRow) -> bool:
    """One `max_drop: 0` check, from just what a saved run holds."""
    if not (drop := baseline["value"] - tonight["value"]) > 0:
        return False
    saved = []
    for row in (tonight, baseline):
        known = {name: None if isinstance(cell, float) and np.isnan(cell) else cell for name, cell in row.items()}
        saved.append(Measurement(known, evaluation.deviations.get(row["key"])))
    check = Drop(drop, 0, overall=True)
    check.find_noise(*saved)
    assess([check], 0.01)
    return check.failed


def simulate(setting: Setting, trials: int, replicates: int = 400) -> Outcomes:
    config, _ = load_config(
        {
            "datasets": {"simulated": {"target": "y"}},
            "models": {"a": {"score": "s"}},
            "metrics": list(setting.metrics),
            "uncertainty": {"replicates": replicates},
        }
    )
    choice, random = Choice(config, Problems()), np.random.default_rng(list(setting.title.encode()))
    found: dict[str, list[list[object]]] = defaultdict(list)
    for _ in range(trials):
        evaluation = evaluate_task(Feed.of(setting.draw(random)), choice, [], config, Resources(memory=1 << 32))
        rows = {(row["metric"], row["class"], row["model"]): row for row in evaluation.tables["metrics"]}
        p = {(row["metric"], row["class"]): row["p"] for row in evaluation.tables["comparisons"]}
        places = [(metric, class_) for metric in setting.metrics for class_ in dict.fromkeys([None, setting.class_])]
        found["p"].append([p.get(place, np.nan) for place in places])
        found["gate"].append([gate_fails(evaluation, rows[*place, "b"], rows[*place, "a"]) for place in places])
        for name in ("value", "low", "high"):
            found[name].append([rows[*place, "a"][name] for place in places])
    value, low, high = (np.array(found[name]) for name in ("value", "low", "high"))
    covered = (low <= value.mean(0)) & (value.mean(0) <= high) if evaluation.task.folds > 1 else None
    return Outcomes(np.array(found["p"]), np.array(found["gate"]), covered)


def table(settings: Sequence[Setting], trials: int) -> Iterator[str]:
    yield "| Setting | Trials | Called different | Gate failed | Covered | Lowest p |"
    yield "| --- " + "| ---: " * 5 + "|"
    for setting in settings:
        found = simulate(setting, trials)
        covered = "" if found.covered is None else f"{found.covered.mean(0).min():.1%}"
        rates = f"{(found.p < 0.05).mean(0).max():.1%} | {found.gate_failed.mean(0).max():.1%} | {covered}"
        yield f"| {setting.title} | {trials:,} | {rates} | {np.nanmin(found.p):.2g} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--only", type=int, nargs="+", help="the settings to run, numbered from 0")
    arguments = parser.parse_args()
    settings = [SETTINGS[number] for number in arguments.only] if arguments.only else SETTINGS
    for line in table(settings, arguments.trials):
        print(line, flush=True)


if __name__ == "__main__":
    main()
