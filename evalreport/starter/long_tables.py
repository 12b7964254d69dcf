"""Notices a table that has a row for each case and model."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from evalreport.guessing.fields import Field
from evalreport.guessing.guess import Guess

_MOST_MODELS = 50
_MOST_SAMPLES = 64
_LEAST_FILLED = 0.6
_MEASURE_WORDS = {"latency", "ms", "seconds", "secs", "duration", "elapsed", "tokens", "cost", "usd"}


@dataclass(frozen=True)
class LongTable:
    id: list[Field]
    by: list[Field]
    varying: list[Field]
    """The other fields that differ between a case's rows, and so cannot be slices."""
    is_complete: bool
    """Whether every model has every case."""


def find_long_table(fields: Sequence[Field], guess: Guess) -> LongTable | None:
    """A case's rows share the truth, and most cases have a row for most values of another column."""
    outputs = {one for model in guess.models for one in model.fields}
    others = [one for one in fields if one not in outputs and one not in guess.truth and one.distinct > 1]
    if not guess.truth or not outputs or len(others) > 200 or any(one.values.dtype.is_nested() for one in guess.truth):
        return None
    rows = len(guess.truth[0].values)
    keys = [one for one in others if not one.is_fractional and not one.values.has_nulls()]
    models = [one for one in keys if one.distinct <= _MOST_MODELS and one.classes]
    singles = [[one] for one in keys if rows / (_MOST_MODELS * _MOST_SAMPLES) < one.distinct <= rows / 1.5]
    singles.sort(key=lambda id_: (-id_[0].distinct, "id" not in id_[0].words))
    texts = sorted(models, key=lambda one: (one.numbers is not None, "model" not in one.words))
    several = [[one for one in keys if one is not model and not is_measure(one)] for model in texts[:5]]
    for id_ in filter(None, [*singles[:5], *several]):
        if found := _with_id(id_, models, others, guess.truth):
            return found
    return None


def _with_id(id_: list[Field], models: list[Field], others: list[Field], truth: list[Field]) -> LongTable | None:
    fields = [*others, *truth]
    frame = pl.DataFrame({str(place): one.values for place, one in enumerate(fields)})
    counts = frame.group_by(str(fields.index(one)) for one in id_).agg(pl.all().n_unique(), rows=pl.len())
    spread = {one: counts[str(place)] for place, one in enumerate(fields) if one not in id_}
    # With few cases, or few repeats among many, the truth would agree within them by chance or by a shared cause.
    if len(counts) < 4 * min(max(one.distinct for one in truth), 3) or any((spread[one] > 1).any() for one in truth):
        return None
    by = [
        one
        for one in models
        if one in spread and spread[one].sum() / len(counts) >= max(1.5, _LEAST_FILLED * one.distinct)
    ]
    by = [one for one in by if not is_measure(one)]
    by = [one for one in by if one.numbers is None] or by[:1]  # a number beside a name counts the samples
    # A column of names that differs within a case, as every model's does, is in each case about equally often.
    by = [one for one in by if _is_balanced(frame, [fields.index(key) for key in (*id_, one)])]
    varying = [one for one in others if one in spread and (spread[one] > 1).any() and one not in by]
    if not by:
        return None
    entrants, pairs = (frame.n_unique([str(fields.index(one)) for one in some]) for some in (by, [*id_, *by]))
    return LongTable(id_, by, varying, pairs == entrants * len(counts))


def _is_balanced(frame: pl.DataFrame, places: list[int]) -> bool:
    sizes = frame.group_by(map(str, places)).len()["len"]
    return bool((sizes == sizes.mode().min()).sum() >= 0.9 * len(sizes))


def is_measure(one: Field) -> bool:
    return one.numbers is not None and bool(_MEASURE_WORDS & set(one.words))
