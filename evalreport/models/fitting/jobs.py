"""One fit, as it runs in this process or in a worker."""

import pickle
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from evalreport.common.arrays import Bools, Floats, Ints
from evalreport.common.cache import digest
from evalreport.common.errors import describe
from evalreport.data.splits import Fold
from evalreport.models.inputs import Values, as_column, as_named
from evalreport.models.outputs import Output, as_labels, dense, label_list, output_of
from evalreport.models.traits import Role, library_of

Truth = NDArray[Any]
CRASHED = "Its process died while fitting, from too little memory or a crash in compiled code."
_MOST_DENSE_CELLS = 100_000_000
_MOST_TRAINING_ROWS = 5000


@dataclass(frozen=True)
class Outcome:
    output: Output | None = None
    error: str | None = None
    warnings: tuple[str, ...] = ()
    on_training: Output | None = None
    """For the rows that `training_sample` gives, if the job asked for them."""


@dataclass(frozen=True)
class Matrix:
    """What estimators are fitted on."""

    values: Values
    names: tuple[str, ...]
    indicators: Bools
    truth: Truth | None = None
    """Floats are amounts, a column for each label is sets of labels, and anything else is classes."""
    weight: Floats | None = None

    @property
    def bytes(self) -> int:
        return int(self.values.nbytes if isinstance(self.values, np.ndarray) else self.values.estimated_size())

    @cached_property
    def identity(self) -> str:
        values = self.values
        cells = values.T if isinstance(values, np.ndarray) else pl.DataFrame(values).hash_rows().to_numpy()
        return digest([cells, type(values), self.names, self.indicators, self.truth, self.weight])


@dataclass(frozen=True)
class Job:
    steps: bytes
    """The unfitted estimators, pickled."""
    matrix: Matrix
    fold: Fold | None
    """None for a clusterer, which sees every row."""
    numbers_classes: bool = False
    """Whether the estimator takes only the classes 0, 1, 2 and so on."""
    predicts_training: bool = False


def run_job(job: Job) -> Outcome:
    with warnings.catch_warnings(record=True) as caught, redirect_stdout(sys.stderr):
        warnings.simplefilter("always", UserWarning)
        try:
            steps = pickle.loads(job.steps)
            outcome = _predict(steps, job, job.fold) if job.fold else Outcome(_cluster(steps, job.matrix))
        except (Exception, SystemExit) as error:
            return Outcome(error=describe(error))
    return replace(outcome, warnings=in_words(caught))


def in_words(caught: Sequence[warnings.WarningMessage] | None) -> tuple[str, ...]:
    """The first paragraph of each of the first few warnings."""
    said = (f"{each.category.__name__}: {each.message}".partition("\n\n")[0] for each in caught or ())
    return tuple(dict.fromkeys(" ".join(text.split()) for text in said))[:3]


def _predict(steps: Sequence[Any], job: Job, fold: Fold) -> Outcome:
    trained, values = Trained(steps, job.matrix, fold.train, job.numbers_classes), job.matrix.values
    seen = trained.predict(values[training_sample(fold)]) if job.predicts_training else None
    return Outcome(trained.predict(values[fold.test]), on_training=seen)


def training_sample(fold: Fold) -> Ints:
    """Enough of the training rows to show overfitting, since predicting them all can cost more than the fit."""
    if len(fold.train) <= _MOST_TRAINING_ROWS:
        return fold.train
    return np.sort(np.random.default_rng(0).choice(fold.train, _MOST_TRAINING_ROWS, replace=False))


class Trained:
    """A pipeline that is fitted on some rows of a matrix."""

    def __init__(self, steps: Sequence[Any], matrix: Matrix, rows: Ints, numbers_classes: bool) -> None:
        assert matrix.truth is not None
        train, truth = matrix.values[rows], matrix.truth[rows]
        self.steps, self.prepare = steps, _preparation(steps, train, matrix.indicators)
        self.role: Role = "regressor" if truth.dtype.kind == "f" else "tagger" if truth.ndim == 2 else "classifier"
        self.names: dict[str | None, str] = {}
        """The label of each class, if the classes were numbered for the fit."""
        if numbers_classes and self.role == "classifier":
            classes, truth = np.unique(truth, return_inverse=True)
            self.names = {str(number): name for number, name in enumerate(label_list(classes))}
        train = self.prepare(train)
        for step in steps[:-1]:
            train = _fit_transform(step, train, truth)
        steps[-1].fit(train, truth, **({} if matrix.weight is None else {"sample_weight": matrix.weight[rows]}))

    def predict(self, values: Values) -> Output:
        rows = self.prepare(values)
        for step in self.steps[:-1]:
            rows = step.transform(rows)
        output = output_of(self.steps[-1], rows, self.role)
        if self.names:
            classes = tuple(self.names[number] for number in output.classes)
            output = replace(output, labels=output.labels.map(self.names.get), classes=classes)
        is_flat = len(self.steps) > 1 and isinstance(values, np.ndarray) and rows.shape[1] == 2
        return replace(output, space=dense(rows)) if is_flat and self.role == "classifier" else output


def _preparation(steps: Sequence[Any], train: Any, indicators: Bools) -> Callable[[Any], Any]:
    """The function that turns the training rows, and any others, into what the first step takes."""
    if isinstance(train, pl.Series):
        return as_column
    if isinstance(train, pl.DataFrame):
        text = [series.name for series in train if series.dtype == pl.String and len(steps) == 1]
        if text and library_of(steps[0]) == "catboost":  # it takes no missing text
            steps[0].set_params(cat_features=steps[0].get_params().get("cat_features") or text)
            return lambda rows: as_named(rows.with_columns(rows[name].fill_null("nan") for name in text), {})
        if text and library_of(steps[0]) == "xgboost":
            steps[0].set_params(enable_categorical=True)
        return partial(as_named, categories={name: train[name].drop_nulls().unique().sort().to_list() for name in text})
    if not indicators.any():
        return np.ascontiguousarray
    seen = ~indicators | (train != 0).any(axis=0)  # a category that no training row has is unknown to the model
    return lambda rows: np.ascontiguousarray(rows[:, seen])


def _cluster(steps: Sequence[Any], matrix: Matrix) -> Output:
    values, names = matrix.values, matrix.names
    prepare = np.ndarray.copy if isinstance(values, np.ndarray) else _preparation(steps, values, matrix.indicators)
    rows: Any = prepare(values)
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
    if len(labels.codes) != len(values):
        raise ValueError(f"it gives {len(labels.codes):,} labels for {len(values):,} rows")
    return Output(labels, space=space, space_names=names if len(steps) > 1 else ())


def _fit_transform(step: Any, rows: Any, truth: Any) -> Any:
    if hasattr(step, "fit_transform"):
        return step.fit_transform(rows, truth)
    step.fit(rows, truth)
    return step.transform(rows)


def names_after(step: Any, names: Sequence[str], width: int) -> tuple[str, ...]:
    if hasattr(step, "get_feature_names_out"):
        return tuple(map(str, step.get_feature_names_out(list(names) or None)))
    return tuple(f"{type(step).__name__.lower()}{place}" for place in range(width))
