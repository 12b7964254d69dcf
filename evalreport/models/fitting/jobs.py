"""One fit, as it runs in this process or in a worker."""

import pickle
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.arrays import Bools, Floats
from evalreport.data.splits import Fold
from evalreport.errors import describe
from evalreport.models.outputs import Output, amounts, as_labels, classify, label_list
from evalreport.models.tables import as_column, as_named
from evalreport.models.tagging import tag
from evalreport.models.traits import library_of

Truth = NDArray[Any]
_MOST_DENSE_CELLS = 100_000_000


@dataclass(frozen=True)
class Outcome:
    output: Output | None = None
    error: str | None = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Matrix:
    """What estimators are fitted on."""

    values: Floats | pl.DataFrame | pl.Series
    """The encoded features, or else the columns or the one column that `input` asks for."""
    names: tuple[str, ...]
    indicators: Bools
    truth: Truth | None = None
    """Floats are amounts, a column for each label is sets of labels, and anything else is classes."""
    weight: Floats | None = None

    @property
    def bytes(self) -> int:
        return int(self.values.nbytes if isinstance(self.values, np.ndarray) else self.values.estimated_size())


@dataclass(frozen=True)
class Job:
    steps: bytes
    """The unfitted estimators, pickled."""
    matrix: Matrix
    fold: Fold | None
    """None for a clusterer, which sees every row."""
    numbers_classes: bool = False
    """Whether the estimator takes only the classes 0, 1, 2 and so on."""


def run_job(job: Job) -> Outcome:
    with warnings.catch_warnings(record=True) as caught, redirect_stdout(sys.stderr):
        warnings.simplefilter("always", UserWarning)
        try:
            steps = pickle.loads(job.steps)
            output = _predict(steps, job, job.fold) if job.fold else _cluster(steps, job.matrix)
        except (Exception, SystemExit) as error:
            return Outcome(error=describe(error))
    return Outcome(output, warnings=in_words(caught))


def in_words(caught: Sequence[warnings.WarningMessage] | None) -> tuple[str, ...]:
    """The first paragraph of each of the first few warnings."""
    said = (f"{each.category.__name__}: {each.message}".partition("\n\n")[0] for each in caught or ())
    return tuple(dict.fromkeys(" ".join(text.split()) for text in said))[:3]


def _predict(steps: Sequence[Any], job: Job, fold: Fold) -> Output:
    matrix = job.matrix
    assert matrix.truth is not None
    (train, test), truth = _divided(steps, matrix, fold), matrix.truth[fold.train]
    names: dict[str | None, str] = {}
    if job.numbers_classes and truth.ndim == 1 and truth.dtype.kind != "f":
        classes, truth = np.unique(truth, return_inverse=True)
        names = {str(number): name for number, name in enumerate(label_list(classes))}
    for step in steps[:-1]:
        train = _fit_transform(step, train, truth)
        test = step.transform(test)
    steps[-1].fit(train, truth, **({} if matrix.weight is None else {"sample_weight": matrix.weight[fold.train]}))
    if truth.dtype.kind == "f":
        return amounts(steps[-1].predict(test), len(fold.test))
    if truth.ndim == 2:
        return tag(steps[-1], test)
    output = classify(steps[-1], test)
    if names:
        output = replace(output, labels=output.labels.map(names.get), classes=tuple(names[c] for c in output.classes))
    is_flat = len(steps) > 1 and test.shape[1] == 2 and isinstance(matrix.values, np.ndarray)
    return replace(output, space=dense(test)) if is_flat else output


def _divided(steps: Sequence[Any], matrix: Matrix, fold: Fold) -> tuple[Any, Any]:
    """The training rows and the test rows, as the first step takes them."""
    values = matrix.values
    if isinstance(values, pl.Series):
        return as_column(values[fold.train]), as_column(values[fold.test])
    if isinstance(values, pl.DataFrame):
        text = [series.name for series in values if series.dtype == pl.String and len(steps) == 1]
        if text and library_of(steps[0]) == "catboost":  # it takes no missing text
            values = values.with_columns(values[name].fill_null("nan") for name in text)
            steps[0].set_params(cat_features=steps[0].get_params().get("cat_features") or text)
        elif text and library_of(steps[0]) == "xgboost":
            steps[0].set_params(enable_categorical=True)
        known = {name: values[name][fold.train].drop_nulls().unique().sort().to_list() for name in text}
        known = {} if library_of(steps[0]) == "catboost" else known
        return as_named(values[fold.train], known), as_named(values[fold.test], known)
    train, test = values[fold.train], values[fold.test]
    if matrix.indicators.any():  # a category that no training row has is unknown to the model
        seen = ~matrix.indicators | (train != 0).any(axis=0)
        train, test = train[:, seen], test[:, seen]
    return np.ascontiguousarray(train), np.ascontiguousarray(test)


def _cluster(steps: Sequence[Any], matrix: Matrix) -> Output:
    everything = np.arange(len(matrix.values))
    rows, names = _divided(steps, matrix, Fold(everything, everything[:1]))[0], matrix.names
    if matrix.indicators.any():  # as `_divided` leaves them out
        names = tuple(compress(names, ~matrix.indicators | np.any(np.asarray(matrix.values) != 0, axis=0)))
    for step in steps[:-1]:
        rows = _fit_transform(step, rows, None)
        names = names_after(step, names, rows.shape[1])
    if hasattr(rows, "toarray") and rows.shape[0] * rows.shape[1] > _MOST_DENSE_CELLS:
        raise ValueError(
            f"its {rows.shape[1]:,} sparse features are too many to measure clusters in. "
            "Put sklearn.decomposition.TruncatedSVD before the clusterer"
        )
    space = dense(rows) if len(steps) > 1 else None
    last, options = steps[-1], {} if matrix.weight is None else {"sample_weight": matrix.weight}
    found = last.fit_predict(rows, **options) if hasattr(last, "fit_predict") else last.fit(rows, **options).labels_
    labels = as_labels(found)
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
