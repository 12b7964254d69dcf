"""The fields of each table in the results."""

import json
from functools import lru_cache
from typing import Any

import polars as pl

TableRow = dict[str, Any]
"""One row of a table, by field."""
OVERALL = pl.col("class").is_null() & pl.col("slice").is_null()
"""Picks the rows that are for all classes and all slices."""

_TEXT, _NUMBER, _COUNT, _FLAG = pl.String(), pl.Float64(), pl.Int64(), pl.Boolean()
_PLACE = dict.fromkeys(("dataset", "model", "metric", "class", "slice"), _TEXT)

METRICS = pl.Schema(
    {
        **_PLACE,
        "n": _COUNT,
        "value": _NUMBER,
        "low": _NUMBER,
        "high": _NUMBER,
        "method": _TEXT,
        "note": _TEXT,
        "key": _TEXT,
        "error": _NUMBER,  # the standard error
        "freedom": _NUMBER,  # that error's degrees of freedom
        "small": _FLAG,  # too small to judge
        "units": _COUNT,  # the independent rows or groups that can tell two such values apart
        "inflation": _NUMBER,  # how much the error was widened because folds share their training rows
    }
)
COMPARISONS = pl.Schema(
    {
        "dataset": _TEXT,
        "metric": _TEXT,
        "class": _TEXT,
        "slice": _TEXT,
        "model": _TEXT,
        "reference": _TEXT,
        "difference": _NUMBER,
        "low": _NUMBER,
        "high": _NUMBER,
        "p": _NUMBER,
        "method": _TEXT,
    }
)
SLICES = pl.Schema(
    {
        "dataset": _TEXT,
        "model": _TEXT,
        "metric": _TEXT,
        "slice": _TEXT,
        "rest": _NUMBER,  # the mean of the slicing's other slices, weighted by their size
        "difference": _NUMBER,
        "p": _NUMBER,
        "flagged": _FLAG,  # worse than the rest beyond noise, corrected for the number of slices
    }
)
MAJORITY = pl.Schema({"dataset": _TEXT, "metric": _TEXT, "class": _TEXT, "value": _NUMBER})
THRESHOLDS = pl.Schema(
    {
        "dataset": _TEXT,  # the one that it was chosen on
        "model": _TEXT,
        "class": _TEXT,
        "value": _NUMBER,
        "rule": _TEXT,  # what it was chosen for, in words
        "note": _TEXT,
    }
)
GATES = pl.Schema(
    {
        **_PLACE,
        "passed": _FLAG,
        "message": _TEXT,
        "gate": _COUNT,  # its place in the config's list, from 0
        "rule": _TEXT,  # the gate in words
        "severity": _TEXT,
        "outcome": _TEXT,  # passed, failed, or why the row was not judged
        "value": _NUMBER,
        "reference": _NUMBER,  # the value that `max_drop` compared it with
        "drop": _NUMBER,  # positive when the value is worse than the reference
        "p": _NUMBER,  # one-sided and unadjusted
        "detectable": _NUMBER,  # the drop that this check catches four times in five
        "key": _TEXT,
        "brief": _TEXT,  # the message without the advice that follows it
        "overall": _FLAG,  # the gate asks for this very row, and not for each slice or class that turns up
        "min": _NUMBER,
        "max": _NUMBER,
        "max_drop": _NUMBER,
        "earlier": _TEXT,  # baseline or previous, when the reference is an earlier run
    }
)
ANALYSIS = pl.Schema(  # what the rows of every analysis have
    {
        "dataset": _TEXT,
        "model": _TEXT,
        "flagged": _FLAG,
        "note": _TEXT,
        "judged": _FLAG,
        "adjusted_p": _NUMBER,  # its `p`, corrected over all the analysis's rows
        "message": _TEXT,  # the row as a sentence
    }
)
TABLES = {
    "metrics": METRICS,
    "comparisons": COMPARISONS,
    "pairs": COMPARISONS,
    "slices": SLICES,
    "majority": MAJORITY,
    "gates": GATES,
    "own_rows": METRICS,
    "thresholds": THRESHOLDS,
    "training": METRICS,
}


def row_key(dataset: str, model: str, identity: str, class_: str | None, slice_key: str | None) -> str:
    """What history matches rows on: a JSON list, so that no name can be mistaken for a separator."""
    return f"[{_in_json(dataset)},{_in_json(model)},{_in_json(identity)},{_in_json(class_)},{_in_json(slice_key)}]"


@lru_cache(maxsize=4096)
def _in_json(name: str | None) -> str:
    return json.dumps(name, ensure_ascii=False)


def part_of(row: TableRow) -> str:
    """The class and the slice that a row is for, in words. An overall row has none."""
    return ", ".join(filter(None, [None if row["class"] is None else f"class {row['class']}", row["slice"]]))
