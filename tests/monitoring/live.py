"""Synthetic rows of a live model."""

from datetime import date, timedelta

import numpy as np
import polars as pl

import evalreport

MONDAY = date(2026, 1, 5)


def scored(rows, seed=0, weeks=1, shift=0.0, flipped=0.0):
    """The score is too sure of itself. A share of the labels is `flipped`, which no score shows."""
    random = np.random.default_rng(seed)
    x = random.normal(1, 2, rows) * (1 - shift)
    y = (random.random(rows) < 1 / (1 + np.exp(-x))) ^ (random.random(rows) < flipped)
    week = np.arange(rows) * weeks // rows
    return pl.DataFrame(
        {
            "id": np.arange(rows),
            "at": [MONDAY + timedelta(weeks=int(one)) for one in week],
            "x": x,
            "plan": random.choice(["free", "paid"], rows),
            "s": 1 / (1 + np.exp(-1.5 * x)),
            "y": y.astype(int),
        }
    )


def unlabelled_from(frame, week):
    return frame.with_columns(pl.when(pl.col("at") < MONDAY + timedelta(weeks=week)).then("y"))


def evaluate(data, live=None, **keys):
    """`live` holds the keys of the dataset of that name."""
    datasets = {name: {"target": "y"} if "y" in frame.columns else {} for name, frame in data.items()}
    datasets["live"] |= live or {}
    config = {
        "datasets": datasets,
        "models": {"m": {"score": "s"}},
        "metrics": ["accuracy"],
        "report": {"sections": []},
    }
    results = evalreport.evaluate(config | keys, data)
    assert not results.failures
    return results


def row(results, metric, label=None):
    rows = results.metrics.filter(
        pl.col("class").is_null(), pl.col("slice").eq_missing(label), metric=metric, dataset="live"
    )
    return rows.row(0, named=True)
