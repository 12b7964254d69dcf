"""Random tables, and a short way from one to its numbers."""

import math

import numpy as np
import polars as pl
import pytest
from hypothesis import strategies as st

import evalreport

seeds = st.integers(0, 2**32 - 1)
weightings = st.sampled_from(["none", "whole", "fractional"])
NAN = math.nan


def draw_weights(random, rows, weighting):
    """Both kinds have zeros. The first row counts, and shows that a fractional column is one."""
    if weighting == "none":
        return np.ones(rows)
    weights = random.integers(4, size=rows) * (1.0 if weighting == "whole" else random.uniform(0.1, 2, rows))
    weights[0] = 2 if weighting == "whole" else 0.7
    return weights


def evaluated(columns, model, metrics, dataset=None, shuffle=True, **top):
    frame = pl.DataFrame(columns)
    config = {
        "datasets": {"d": ({"target": "y"} if "y" in columns else {}) | (dataset or {})},
        "models": {"m": model},
        "uncertainty": False,
        "report": {"sections": []},
        **({"metrics": metrics} if metrics else {}),
        **top,
    }
    results = evalreport.evaluate(config, {"d": frame.sample(fraction=1, shuffle=shuffle, seed=1)})
    assert not results.failures
    return results


def name_of(metric, **options):
    return " ".join([metric, *(f"{key}={value}" for key, value in options.items())])


def spec(metric, **options):
    return {metric: {**options, "as": name_of(metric, **options)}}


def values_of(results):
    """By metric and class, with NaN for an undefined value, which must say why."""
    rows = results.metrics.filter(pl.col("slice").is_null())
    assert rows.filter(pl.col("value").is_null() & pl.col("note").is_null()).is_empty()
    return {(row[0], row[1]): NAN if row[2] is None else row[2] for row in rows["metric", "class", "value"].rows()}


def assert_same(results, expected):
    assert values_of(results) == pytest.approx(expected, rel=1e-9, abs=1e-9, nan_ok=True)


def ratio(part, whole):
    return part / whole if whole else NAN


def mean_of_defined(values, weights):
    pairs = [(value, weight) for value, weight in zip(values, weights, strict=True) if not math.isnan(value)]
    return ratio(sum(value * weight for value, weight in pairs), sum(weight for _, weight in pairs))
