"""Evaluates a frame in this process, with no sections unless a test asks for them."""

import re

import polars as pl
import pytest
import yaml

import evalreport
from evalreport.common.errors import RefusedError


def evaluated(rows, dataset, models, metrics=("accuracy",), **top):
    """`rows` is a frame, its columns, or None for a dataset with a path."""
    config = {"datasets": {"d": {"target": "y", **dataset}}, "models": models, "metrics": list(metrics)}
    config |= {"report": {"sections": []}, "uncertainty": False, **top}
    return evalreport.evaluate(config, None if rows is None else {"d": pl.DataFrame(rows)})


def refusal(*arguments, **top):
    with pytest.raises(RefusedError) as refused:
        evaluated(*arguments, **top)
    return str(refused.value)


def row(results, metric, model="m", slice=None):
    [found] = results.metrics.filter(
        pl.col("class").is_null(), pl.col("slice").eq_missing(slice), metric=metric, model=model
    ).to_dicts()
    return found


def value(*arguments, **keys):
    return row(*arguments, **keys)["value"]


def pasted(text, start):
    """The setting that a message suggests."""
    return yaml.safe_load(re.search(f"`({start}: [^`]*)`", text)[1])


def warned(results):
    return " ".join(results.warnings)
