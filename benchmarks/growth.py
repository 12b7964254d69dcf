"""What ten times the rows, slices, periods, labels, columns or models costs, for each kind of task and analysis.

python -m benchmarks.growth [WORK...]
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import evalreport
from benchmarks.timing import timed

Keys = dict[str, Any]


@dataclass(frozen=True)
class Size:
    rows: int = 100_000
    slices: int = 0
    periods: int = 0
    labels: int = 2
    columns: int = 0
    models: int = 1


def _scores(size: Size, truth: np.ndarray, random: np.random.Generator, total: bool) -> tuple[Keys, Keys]:
    columns = {}
    for model in range(size.models):
        odds = np.exp(2 * truth + random.normal(size=truth.shape) - 1.5)
        columns |= {f"p{model}_{label}": one for label, one in enumerate(odds / (odds.sum(0) if total else 1 + odds))}
    return columns, {f"m{model}": {"scores": f"p{model}_{{class}}"} for model in range(size.models)}


def classification(size: Size, random: np.random.Generator) -> tuple[Keys, Keys, Keys]:
    """The columns, the dataset's keys and the models."""
    y = random.integers(size.labels, size=size.rows)
    columns, models = _scores(size, y == np.arange(size.labels)[:, None], random, total=True)
    return columns | {"y": y}, {"target": "y"}, models


def multilabel(size: Size, random: np.random.Generator) -> tuple[Keys, Keys, Keys]:
    truth = random.random((size.labels, size.rows)) < 0.1
    columns, models = _scores(size, truth, random, total=False)
    return columns | {f"y_{label}": one for label, one in enumerate(truth)}, {"target": "y_{class}"}, models


def regression(size: Size, random: np.random.Generator) -> tuple[Keys, Keys, Keys]:
    y, names = random.normal(size=size.rows), [f"m{model}" for model in range(size.models)]
    columns = {name: y + random.normal(size=size.rows) for name in names}
    return columns | {"y": y}, {"target": "y"}, {name: {"prediction": name} for name in names}


def clustering(size: Size, random: np.random.Generator) -> tuple[Keys, Keys, Keys]:
    """Its labels are the clusters. The target keeps eight classes."""
    columns = {f"m{model}": random.integers(size.labels, size=size.rows) for model in range(size.models)}
    models = {name: {"cluster": name} for name in columns}
    return columns | {"y": random.integers(8, size=size.rows)}, {"target": "y"}, models


def fitted(estimator: str, params: Keys, size: Size, random: np.random.Generator) -> tuple[Keys, Keys, Keys]:
    models = {f"m{model}": {"estimator": estimator, "params": params} for model in range(size.models)}
    return {"y": random.integers(size.labels, size=size.rows)}, {"target": "y"}, models


@dataclass(frozen=True)
class Work:
    table: Callable[[Size, np.random.Generator], tuple[Keys, Keys, Keys]]
    size: Size
    starts: dict[str, int]
    """The smaller size along each axis."""
    analysis: Callable[[list[str]], Any] | None = None
    """Its entry in the config, given the features."""
    metrics: tuple[str, ...] = ()

    def at(self, size: Size) -> Callable[[], evalreport.Results]:
        random = np.random.default_rng(0)
        columns, dataset, models = self.table(size, random)
        features = {f"x{index}": random.normal(size=size.rows) for index in range(size.columns)}
        columns |= features
        if features:
            dataset["features"] = list(features)
        if size.slices:
            columns["region"] = random.integers(size.slices, size=size.rows)
            dataset |= {} if self.analysis else {"slices": ["region"]}
        if size.periods:
            columns["day"] = np.datetime64("2020-01-01") + random.integers(size.periods, size=size.rows)
            dataset["time"] = {"column": "day", "every": "day"}
        config: Keys = {"datasets": {"d": dataset}, "models": models, "report": {"sections": []}}
        config |= {"metrics": list(self.metrics)} if self.metrics else {}
        if self.analysis:
            config["analyses"] = [self.analysis(list(features))]
        if "reference" in str(config.get("analyses")):
            config["datasets"]["before"] = {key: value for key, value in dataset.items() if key != "time"}
        return partial(evalreport.evaluate, config, dict.fromkeys(config["datasets"], pl.DataFrame(columns)))


AXES = ("rows", "slices", "periods", "labels", "columns", "models")
USUAL = {"rows": 200_000, "slices": 20, "periods": 20, "models": 3}
ONE = ("accuracy",)
WORKS = {
    "classification": Work(classification, Size(), USUAL | {"labels": 10}),
    "regression": Work(regression, Size(), USUAL),
    "multi-label": Work(multilabel, Size(labels=3), USUAL | {"labels": 10}),
    "clustering": Work(
        clustering, Size(labels=8, columns=4), USUAL | {"labels": 10, "columns": 10}, metrics=("adjusted_rand", "wcss")
    ),
    "fairness": Work(
        classification,
        Size(slices=4),
        {"rows": 200_000, "slices": 10, "labels": 3, "models": 3},
        lambda _: {"fairness": {"groups": ["region"]}},
        ONE,
    ),
    "weak_slices": Work(
        classification,
        Size(columns=4),
        {"rows": 100_000, "labels": 3, "columns": 4, "models": 2},
        lambda features: {"weak_slices": {"columns": features}},
        ONE,
    ),
    "drift": Work(
        classification,
        Size(columns=4),
        {"rows": 100_000, "periods": 10, "labels": 3, "columns": 10, "models": 2},
        lambda _: {"drift": {"reference": "before"}},
        ONE,
    ),
    "estimate": Work(
        classification,
        Size(),
        {"rows": 100_000, "periods": 10, "labels": 3, "models": 2},
        lambda _: {"estimate": {"reference": "before"}},
        ONE,
    ),
    "importance": Work(
        partial(fitted, "sklearn.naive_bayes.GaussianNB", {}),
        Size(rows=20_000, columns=4),
        {"rows": 20_000, "labels": 2, "columns": 4, "models": 1},
        lambda _: "importance",
        ONE,
    ),
    "stability": Work(
        partial(fitted, "sklearn.cluster.KMeans", {"n_clusters": 3}),
        Size(rows=1000, columns=4),
        {"rows": 2000, "columns": 4, "models": 1},
        lambda _: "stability",
        ("wcss",),
    ),
}


def cost(work: Work, axis: str) -> str:
    if not (start := work.starts.get(axis)):
        return ""
    seconds = []
    for each in (start, 10 * start):
        took, results = timed(work.at(replace(work.size, **{axis: each})), repeats=2)
        if results.failures:
            raise RuntimeError(results.failures)
        seconds.append(took)
    return f"{seconds[1] / seconds[0]:.1f}× ({seconds[1]:.1f} s for {10 * start:,})"


if __name__ == "__main__":
    print("| Work |", " | ".join(map(str.capitalize, AXES)), "|\n| --- |" + " ---: |" * len(AXES))
    for name in sys.argv[1:] or WORKS:
        print(f"| {name} |", " | ".join(cost(WORKS[name], axis) for axis in AXES), "|", flush=True)
