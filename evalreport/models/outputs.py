"""From what a classifier says about each class to a prediction in the task's terms."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from evalreport.arrays import Bools, Floats, Ints
from evalreport.batch import Prediction
from evalreport.data.chunk import MAX_CLASSES, Labels
from evalreport.data.classes import Classes
from evalreport.data.factors import Factor, factorize, narrow
from evalreport.data.labels import canonical, listed

Scale = Literal["none", "margins", "probabilities"]
_ABSENT = {"probabilities": 0.0, "margins": -1e9}  # the score of a class that a model does not know
_BLOCK_CELLS = 1 << 17


def predict(
    classes: Classes, labels: Ints | None, scores: Mapping[str, Floats], scale: Scale, threshold: float | None
) -> Prediction:
    """A threshold decides the labels; else they are as given; else the first class with the highest score."""
    if not scores:
        return Prediction(labels)
    absent = np.broadcast_to(_ABSENT[scale], len(next(iter(scores.values()))))
    columns = [scores.get(name, absent) for name in classes.original]
    if classes.positive is None:
        matrix = np.stack(columns)
        return Prediction(_first_highest(matrix) if labels is None else labels, matrix.T)
    place = classes.original.index(classes.positive)
    score = np.ascontiguousarray(columns[place])
    if threshold is not None:
        labels = _binary_labels(classes, score >= threshold)
    elif labels is None:
        labels = _binary_labels(classes, _first_highest(np.stack(columns)) == place)
    if classes.against_rest:
        negative = scores[classes.names[0]] if scores.keys() == set(classes.names) else None
    else:
        negative = columns[1 - place]
    return Prediction(labels, score, negative_scores=negative)


def by_class(columns: Iterable[tuple[str, Floats]], scale: Scale) -> dict[str, Floats]:
    """Where `labels` joins classes, their probabilities add up, and of other scores the highest counts."""
    scores: dict[str, Floats] = {}
    for name, column in columns:
        if name not in scores:
            scores[name] = column
        elif scale == "probabilities":
            scores[name] = np.minimum(scores[name] + column, 1)
        else:
            scores[name] = np.maximum(scores[name], column)
    return scores


def _binary_labels(classes: Classes, is_positive: Bools) -> Ints:
    return (is_positive if classes.positive_code else ~is_positive).view(np.uint8)


def _first_highest(by_class: Floats) -> Ints:
    """`argmax(axis=0)`, which numpy would do by transposing everything first."""
    count, rows = by_class.shape
    countdown = narrow(range(count, 0, -1))[:, None]
    labels = np.empty(rows, countdown.dtype)
    step = max(_BLOCK_CELLS // count, 256)
    for start in range(0, rows, step):
        block = by_class[:, start : start + step]
        labels[start : start + step] = count - ((block == block.max(axis=0)) * countdown).max(axis=0)
    return labels


def joint_scale(scales: Sequence[Scale]) -> Scale:
    """Some rows' scores can look like probabilities by chance."""
    return "margins" if "margins" in scales else scales[0]


def as_labels(values: Any) -> Labels:
    """What an estimator returned, as canonical labels."""
    array = np.asarray(values)
    array = array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array
    if array.ndim != 1:
        raise ValueError(f"it gives an array of shape {array.shape}, not one label for each row")
    series = pl.Series(array.astype(str) if array.dtype == object else array)
    return factorize(series, MAX_CLASSES).map(lambda text: canonical(text or "") or None)


def label_list(values: Any) -> tuple[str, ...]:
    labels = as_labels(values)
    return tuple(labels.values[code] or "" for code in labels.codes)


@dataclass(frozen=True)
class Output:
    """What an estimator said about some rows, in its own labels."""

    labels: Labels
    scale: Scale = "none"
    classes: tuple[str, ...] = ()
    scores: Floats | None = None
    """Rows by `classes`."""
    space: Floats | None = None
    """The rows as a pipeline's last step saw them, where that is of use."""
    space_names: tuple[str, ...] = ()
    from_one_score: bool = False
    """It gave only the second class's score, so the labels depend on what kind of score that is."""

    def as_margins(self) -> "Output":
        """For a lone score that other rows show to be no probability."""
        assert self.scores is not None
        score = self.scores[:, 1]
        labels: Labels = Factor(self.classes, (score > 0).view(np.uint8))
        return replace(self, labels=labels, scale="margins", scores=np.column_stack([-score, score]))

    @staticmethod
    def concatenate(parts: Sequence["Output"]) -> "Output":
        offsets = np.cumsum([0, *(len(part.labels.values) for part in parts[:-1])])
        codes = [part.labels.codes + offset for part, offset in zip(parts, offsets, strict=True)]
        scores = [part.scores for part in parts if part.scores is not None]
        spaces = [part.space for part in parts if part.space is not None]
        return replace(
            parts[0],
            scale=joint_scale([part.scale for part in parts]),
            labels=Factor([value for part in parts for value in part.labels.values], np.concatenate(codes)),
            scores=np.concatenate(scores) if scores else None,
            space=np.concatenate(spaces) if spaces else None,
        )

    def prediction(self, names: Mapping[str, str], classes: Classes, threshold: float | None) -> Prediction:
        """`names` gives the class of each of the estimator's labels."""
        if strange := [label for label in [*self.labels.counts, *self.classes] if label not in names]:
            raise ValueError(f"it gives the labels {listed(strange)}, which are not among its classes")
        if threshold is not None and self.scores is None:
            raise ValueError("`threshold` needs scores, and it has no predict_proba or decision_function")
        columns = zip(self.classes, () if self.scores is None else self.scores.T, strict=False)
        scores = by_class(((names[label], column) for label, column in columns), self.scale)
        labels = self.labels.encode(classes.encoding(names))
        return predict(classes, labels, scores, self.scale, threshold)


def classify(estimator: Any, rows: Any) -> Output:
    """Labels from `predict`; scores from `predict_proba`, else from `decision_function`."""
    labels = as_labels(estimator.predict(rows))
    if len(labels.codes) != rows.shape[0]:
        raise ValueError(f"it gives {len(labels.codes):,} labels for {rows.shape[0]:,} rows")
    if not hasattr(estimator, "classes_"):
        return Output(labels)  # nothing says which score is for which class
    classes = label_list(estimator.classes_)
    scale: Scale
    if hasattr(estimator, "predict_proba"):
        scale, scores = "probabilities", np.asarray(estimator.predict_proba(rows), np.float64)
    elif hasattr(estimator, "decision_function") and not _scores_pairs(estimator, len(classes)):
        scale, scores = "margins", np.asarray(estimator.decision_function(rows), np.float64)
        scores = np.column_stack([-scores, scores]) if scores.size == len(labels.codes) else scores
    else:
        return Output(labels)
    return scored(labels, scale, classes, scores)


def scored(labels: Labels, scale: Scale, classes: tuple[str, ...], scores: Floats) -> Output:
    if scores.shape != (len(labels.codes), len(classes)):
        raise ValueError(f"its scores have the shape {scores.shape}, not one for each row and class")
    if not np.isfinite(scores).all():
        raise ValueError("it gives scores that are NaN or infinite")
    if scale == "probabilities":
        if scores.min() < -1e-6 or scores.max() > 1 + 1e-6:
            raise ValueError("its probabilities are not between 0 and 1")
        scores = scores.clip(0, 1)  # rounding, mostly in float32
    return Output(labels, scale, classes, scores)


def _scores_pairs(estimator: Any, classes: int) -> bool:
    last = estimator[-1] if hasattr(estimator, "steps") else estimator
    return classes > 2 and getattr(last, "decision_function_shape", None) == "ovo"
