"""What differs between two runs besides their metrics: the usual suspects when a gate fails."""

import json
import math
from collections.abc import Iterator, Mapping
from statistics import NormalDist
from typing import Any, Literal

import polars as pl

from evalreport.common.phrases import joined
from evalreport.data.spelling import unified
from evalreport.results.records import Change
from evalreport.results.results import Results

Counts = dict[tuple[str, str], dict[str, tuple[str, int]]]
"""By dataset, way of dividing its rows and key of a part, that part's name and rows."""
_FALSE_ALARMS = 0.01
_SMALLEST_SHIFT = 0.1
"""A share has to move by this much of itself to matter, however many rows prove that it moved."""


def changes_since(earlier: Results, results: Results) -> tuple[Change, ...]:
    classes = _mix("class balance", _class_rows(earlier), _class_rows(results))
    slices = _mix("slice mix", _slice_rows(earlier), _slice_rows(results))
    return _config(earlier, results), _data(earlier, results), *classes, *slices


def _config(earlier: Results, results: Results) -> Change:
    if earlier.provenance.config_fingerprint == results.provenance.config_fingerprint:
        return Change(what="config", changed=False, message="The config is the same.")
    keys = list(_differing_keys(earlier.provenance.config, results.provenance.config))
    message = f"The config changed: {joined(keys, most=5)}." if keys else "The config changed."
    return Change(what="config", changed=True, message=message)


def _differing_keys(then: Mapping[str, Any], now: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key in {**then, **now}:
        old, new = then.get(key), now.get(key)
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            yield from _differing_keys(old, new, f"{prefix}{key}.")
        # As text, since a saved config has lists where a live one may have tuples.
        elif json.dumps(old, default=str) != json.dumps(new, default=str):
            yield f"{prefix}{key}"


def _data(earlier: Results, results: Results) -> Change:
    then = {(task.dataset, task.kind): task for task in earlier.tasks}
    now = {(task.dataset, task.kind): task for task in results.tasks}
    found = {key[0]: f"{key[0]} is gone" for key in then if key not in now}
    for key, task in now.items():
        if key not in then:
            found[task.dataset] = f"{task.dataset} is new"
        elif then[key].rows != task.rows:
            found[task.dataset] = f"{task.dataset} went from {then[key].rows:,} to {task.rows:,} {task.units}"
        elif then[key].fingerprint != task.fingerprint:
            found[task.dataset] = f"{task.dataset} still has {task.rows:,} {task.units}, but other values"
    message = f"The data changed: {joined(list(found.values()), most=5)}." if found else "The data is the same."
    return Change(what="data", changed=bool(found), message=message)


def _class_rows(results: Results) -> Counts:
    return {
        (dataset, "class"): {unified(label): (f"class {label}", count) for label, count in rows.items()}
        for dataset, rows in results.provenance.class_rows.items()
    }


def _slice_rows(results: Results) -> Counts:
    sliced = results.metrics.filter(pl.col("class").is_null(), pl.col("slice").is_not_null())
    sizes = {(dataset, label): n for dataset, label, n in sliced.group_by("dataset", "slice").agg(pl.max("n")).rows()}
    return {
        (task.dataset, slicing.name): {
            key: (label, sizes.get((task.dataset, label)) or 0)
            for key, label in zip(slicing.keys, slicing.labels, strict=True)
        }
        for task in results.tasks
        for slicing in task.slicings
    }


def _mix(what: Literal["class balance", "slice mix"], then: Counts, now: Counts) -> list[Change]:
    """The shares that moved by more than a fresh sample of the same population would, the clearest first."""
    shifts = []
    for key in now.keys() & then.keys():
        old_total, new_total = (sum(rows for _, rows in run[key].values()) for run in (then, now))
        for part, (name, _) in (then[key] | now[key]).items() if old_total and new_total else ():
            old, new = (run[key][part][1] if part in run[key] else 0 for run in (then, now))
            pooled = (old + new) / (old_total + new_total)
            error = math.sqrt(pooled * (1 - pooled) * (1 / old_total + 1 / new_total))
            before, after = old / old_total, new / new_total
            shifts.append((abs(after - before) / (error or 1), before, after, f"{name} in {key[0]}"))
    if not shifts:
        return []
    noise = -NormalDist().inv_cdf(_FALSE_ALARMS / 2 / len(shifts))
    moved = [
        f"{part} from {old:.1%} to {new:.1%}"
        for z, old, new, part in sorted(shifts, reverse=True)
        if z > noise and abs(new - old) > _SMALLEST_SHIFT * min(old, 1 - old)
    ]
    message = f"The {what} changed: {joined(moved, most=5)}." if moved else f"The {what} is about the same."
    return [Change(what=what, changed=bool(moved), message=message)]
