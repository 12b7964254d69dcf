"""One fit, as it runs in this process or in a worker."""

import pickle
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalreport.arrays import Bools, Floats
from evalreport.data.splits import Fold
from evalreport.errors import describe
from evalreport.models.outputs import Output, amounts, as_labels, classify


@dataclass(frozen=True)
class Outcome:
    output: Output | None = None
    error: str | None = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Matrix:
    """What estimators are fitted on."""

    values: Floats
    names: tuple[str, ...]
    indicators: Bools
    truth: NDArray[Any] | None = None
    """Floats are amounts. Anything else is classes."""


@dataclass(frozen=True)
class Job:
    steps: bytes
    """The unfitted estimators, pickled."""
    matrix: Matrix
    fold: Fold | None
    """None for a clusterer, which sees every row."""


def run_job(job: Job) -> Outcome:
    with warnings.catch_warnings(record=True) as caught, redirect_stdout(sys.stderr):
        warnings.simplefilter("always", UserWarning)
        try:
            steps = pickle.loads(job.steps)
            output = _predict(steps, job.matrix, job.fold) if job.fold else _cluster(steps, job.matrix)
        except (Exception, SystemExit) as error:
            return Outcome(error=describe(error))
    return Outcome(output, warnings=in_words(caught))


def in_words(caught: Sequence[warnings.WarningMessage] | None) -> tuple[str, ...]:
    """The first paragraph of each of the first few warnings."""
    said = (f"{each.category.__name__}: {each.message}".partition("\n\n")[0] for each in caught or ())
    return tuple(dict.fromkeys(" ".join(text.split()) for text in said))[:3]


def _predict(steps: Sequence[Any], matrix: Matrix, fold: Fold) -> Output:
    assert matrix.truth is not None
    train, test, truth = matrix.values[fold.train], matrix.values[fold.test], matrix.truth[fold.train]
    if matrix.indicators.any():  # a category that no training row has is unknown to the model
        known = ~matrix.indicators | (train != 0).any(axis=0)
        train, test = train[:, known], test[:, known]
    train, test = np.ascontiguousarray(train), np.ascontiguousarray(test)
    for step in steps[:-1]:
        train = _fit_transform(step, train, truth)
        test = step.transform(test)
    steps[-1].fit(train, truth)
    if truth.dtype.kind == "f":
        return amounts(steps[-1].predict(test), len(fold.test))
    output = classify(steps[-1], test)
    return replace(output, space=dense(test)) if len(steps) > 1 and test.shape[1] == 2 else output


def _cluster(steps: Sequence[Any], matrix: Matrix) -> Output:
    rows, names = np.array(matrix.values, order="C"), matrix.names
    for step in steps[:-1]:
        rows = _fit_transform(step, rows, None)
        names = names_after(step, names, rows.shape[1])
    space = dense(rows) if len(steps) > 1 else None
    last = steps[-1]
    labels = as_labels(last.fit_predict(rows) if hasattr(last, "fit_predict") else last.fit(rows).labels_)
    if len(labels.codes) != len(matrix.values):
        raise ValueError(f"it gives {len(labels.codes):,} labels for {len(matrix.values):,} rows")
    return Output(labels, space=space, space_names=names if len(steps) > 1 else ())


def _fit_transform(step: Any, rows: Any, truth: Any) -> Any:
    if hasattr(step, "fit_transform"):
        return step.fit_transform(rows, truth)
    step.fit(rows, truth)
    return step.transform(rows)


def dense(rows: Any) -> Floats:
    return np.array(rows.toarray() if hasattr(rows, "toarray") else rows, np.float64)


def names_after(step: Any, names: Sequence[str], width: int) -> tuple[str, ...]:
    if hasattr(step, "get_feature_names_out"):
        return tuple(map(str, step.get_feature_names_out(list(names) or None)))
    return tuple(f"{type(step).__name__.lower()}{place}" for place in range(width))
