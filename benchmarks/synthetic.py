"""Seeded synthetic tables, and the configs that evaluate them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

import evalreport


def binary(rows: int, models: int = 1, slices: int = 1, seed: int = 0, positives: float = 0.3) -> pl.DataFrame:
    """`y`, `region`, and calibrated scores `p0`, `p1`... with an AUC of about 0.86."""
    random = np.random.default_rng(seed)
    y = (random.random(rows) < positives).astype(np.int64)
    signals = (1.5 * (y - 0.5) + random.normal(size=rows) for _ in range(models))
    scores = {f"p{m}": 1 / (1 + (1 / positives - 1) * np.exp(-1.5 * signal)) for m, signal in enumerate(signals)}
    return pl.DataFrame({"y": y, "region": random.integers(slices, size=rows), **scores})


def multiclass(rows: int, classes: int) -> pl.DataFrame:
    """`y`, and a probability `p_0`, `p_1`... for each class."""
    random = np.random.default_rng(0)
    y, odds = random.integers(classes, size=rows), random.normal(size=(classes, rows))
    odds[y, np.arange(rows)] += 2
    odds = np.exp(2 * odds)
    return pl.DataFrame({"y": y, **{f"p_{index}": column for index, column in enumerate(odds / odds.sum(0))}})


def amounts(rows: int) -> pl.DataFrame:
    """Skewed positive amounts `y`, and predictions `p` that are off by about 30%."""
    random = np.random.default_rng(0)
    y = random.lognormal(3, 1, rows)
    return pl.DataFrame({"y": y, "p": y * random.lognormal(0, 0.3, rows)})


def blobs(rows: int, features: int = 32, clusters: int = 8) -> pl.DataFrame:
    """`cluster`, and the features `x0`, `x1`..."""
    random = np.random.default_rng(0)
    cluster = random.integers(clusters, size=rows)
    columns = (random.normal(size=clusters)[cluster] + random.normal(size=rows) for _ in range(features))
    return pl.DataFrame({"cluster": cluster, **{f"x{index}": column for index, column in enumerate(columns)}})


def sentences(rows: int, models: Sequence[str] = ("reply",)) -> pl.DataFrame:
    """A `reference` of about 17 words and 95 characters from a Zipf vocabulary, in which each model alters 30%."""
    random, ranks, letters = np.random.default_rng(0), np.arange(1, 30_001), list("etaoinshrdlucmfwyp")
    vocabulary = pl.Series(["".join(random.choice(letters, 2 + int(np.log(rank) / 1.7))) for rank in ranks])
    row = np.arange(rows).repeat(3 + random.geometric(1 / 14, rows))

    def words() -> pl.Series:
        return vocabulary.gather(random.choice(len(ranks), len(row), p=1 / ranks / (1 / ranks).sum()))

    wanted = words() + pl.Series(random.choice(["", ",", "'s", " 1,450"], len(row), p=[0.9, 0.07, 0.02, 0.01]))
    table, difficulty = pl.DataFrame({"row": row, "reference": wanted}), random.beta(1.2, 2.8, rows)[row]
    for model in models:  # an error replaces a word, drops it, or adds one
        chance, other = pl.Series(random.random(len(row)) / difficulty), words()
        said = (
            pl.when(chance < 0.6).then(other).when(chance < 0.8).then(None).when(chance < 1).then(wanted + " " + other)
        )
        table = table.with_columns(said.otherwise(wanted).alias(model))
    return table.group_by("row", maintain_order=True).agg(pl.all().str.join(" ") + ".").drop("row")


def numbers_only(
    frame: pl.DataFrame,
    models: dict[str, Any],
    metrics: Sequence[str] | None,
    intervals: bool = False,
    **dataset: Any,
) -> evalreport.Results:
    """Evaluate a frame without sections."""
    config = {"datasets": {"d": dataset}, "models": models, "uncertainty": intervals, "report": {"sections": []}}
    return evalreport.evaluate(config | ({"metrics": list(metrics)} if metrics else {}), {"d": frame})


def overall(results: evalreport.Results, field: str = "value") -> dict[str, float]:
    rows = results.metrics.filter(pl.col("class").is_null(), pl.col("slice").is_null())
    return dict(zip(rows["metric"], rows[field], strict=True))
