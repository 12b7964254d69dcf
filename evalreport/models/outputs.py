"""What a model says about some rows, in its own terms."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from evalreport.common.arrays import Floats
from evalreport.data.chunks.chunk import MAX_CLASSES, Labels
from evalreport.data.chunks.factors import Factor, factorize
from evalreport.data.spelling import canonical
from evalreport.models.traits import Role, innermost_steps, library_of, steps_of

Scale = Literal["none", "margins", "probabilities"]
_NO_LABELS: Labels = Factor((), np.empty(0, np.uint8))


@dataclass(frozen=True)
class Expected:
    """What a task wants of a model that may not say what it gives."""

    role: Role
    labels: frozenset[str] = frozenset()
    """The labels that stand for a class."""
    widths: frozenset[int] = frozenset()
    """How many scores a row may have."""
    extract: str | None = None
    """A regular expression that finds the label in each answer."""


def joint_scale(scales: Sequence[Scale]) -> Scale:
    """The scale of all the parts together. One part's margins can look like probabilities by chance."""
    return "margins" if "margins" in scales else scales[0]


def as_labels(values: Any) -> Labels:
    """What an estimator returned, as canonical labels."""
    if isinstance(values, pl.Series):
        series = values
    else:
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

    labels: Labels = _NO_LABELS
    scale: Scale = "none"
    classes: tuple[str, ...] = ()
    scores: Floats | None = None
    """Rows by `classes`."""
    answers: pl.Series | None = field(default=None, kw_only=True)
    """What a function returned for each row, where that is a label or a text."""
    space: Floats | None = None
    """The rows as a pipeline's last step saw them, where that is of use."""
    space_names: tuple[str, ...] = ()
    from_one_score: bool = False
    """It gave only the second class's score, so the labels depend on what kind of score that is."""
    values: Floats | None = None
    """A regressor's number for each row, or a tagger's 1 or 0 for each row and label. Neither has `labels`."""
    logits: bool = False
    """If its scores are no probabilities, only their differences mean anything."""

    def as_margins(self) -> "Output":
        """Reads the scores as margins, for a model whose scores in these rows or in others are no probabilities."""
        if self.scores is None:
            return self
        if self.from_one_score:
            score = self.scores[:, 1]
            labels: Labels = Factor(self.classes, (score > 0).view(np.uint8))
            return replace(self, labels=labels, scale="margins", scores=np.column_stack([-score, score]))
        return replace(self, scale="margins", scores=log_odds(self.scores) if self.logits else self.scores)

    @staticmethod
    def concatenate(parts: Sequence["Output"]) -> "Output":
        offsets = np.cumsum([0, *(len(part.labels.values) for part in parts[:-1])])
        codes = [part.labels.codes + offset for part, offset in zip(parts, offsets, strict=True)]
        scores = [part.scores for part in parts if part.scores is not None]
        spaces = [part.space for part in parts if part.space is not None]
        values = [part.values for part in parts if part.values is not None]
        return replace(
            parts[0],
            values=np.concatenate(values) if values else None,
            scale=joint_scale([part.scale for part in parts]),
            labels=Factor([value for part in parts for value in part.labels.values], np.concatenate(codes)),
            scores=np.concatenate(scores) if scores else None,
            space=np.concatenate(spaces) if spaces else None,
        )


def classify(estimator: Any, rows: Any) -> Output:
    """Labels from `predict`; scores from `predict_proba`, else from `decision_function`."""
    last = steps_of(getattr(estimator, "best_estimator_", estimator))[-1]
    objective = getattr(last, "objective", None) if library_of(last) == "xgboost" else None
    if objective in ("binary:logitraw", "multi:softprob"):
        # XGBoost takes the first one's logits for probabilities, and gives the second two labels a row for two classes.
        chances = np.asarray(estimator.predict_proba(rows), np.float64)
        if objective == "binary:logitraw":
            chances = np.exp(-np.logaddexp(0, np.outer(chances[:, 1], [1, -1])))
        classes = label_list(estimator.classes_)
        return scored(Factor(classes, chances.argmax(axis=1)), "probabilities", classes, chances)
    labels = as_labels(estimator.predict(rows))
    if len(labels.codes) != rows.shape[0]:
        raise ValueError(f"it gives {len(labels.codes):,} labels for {rows.shape[0]:,} rows")
    if not hasattr(estimator, "classes_"):
        return Output(labels)  # nothing says which score is for which class
    classes = label_list(estimator.classes_)
    scale: Scale
    if hasattr(estimator, "predict_proba"):
        scale, scores = "probabilities", np.asarray(estimator.predict_proba(rows), np.float64)
    elif hasattr(estimator, "decision_function") and not _scores_pairs(estimator):
        scale, scores = "margins", np.asarray(estimator.decision_function(rows), np.float64)
        scores = np.column_stack([-scores, scores]) if scores.size == len(labels.codes) else scores
    else:
        return Output(labels)
    return scored(labels, scale, classes, scores)


def amounts(predicted: Any, rows: int) -> Output:
    """What a regressor returned for this many rows."""
    values = np.asarray(predicted, np.float64)
    if values.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"it gives an array of shape {values.shape}, not one number for each of {rows:,} rows")
    if not np.isfinite(values).all():
        raise ValueError("it gives predictions that are NaN or infinite")
    return Output(values=values.reshape(rows))


def scored(labels: Labels, scale: Scale, classes: tuple[str, ...], scores: Floats) -> Output:
    if scores.shape != (len(labels.codes), len(classes)):
        raise ValueError(f"its scores have the shape {scores.shape}, not one for each row and class")
    scores = _finite(scores)
    if scale == "probabilities":
        if not _in_unit_interval(scores):
            raise ValueError("its probabilities are not between 0 and 1")
        scores = scores.clip(0, 1)  # rounding, mostly in float32
    return Output(labels, scale, classes, scores)


def from_scores(
    scores: Any, classes: tuple[str, ...] = (), labels: Labels | None = None, logits: bool = False
) -> Output:
    """For rows of scores that do not say whether they are probabilities, and perhaps not which class each is for."""
    scores = _finite(np.asarray(scores, np.float64))
    within, lone = _in_unit_interval(scores), scores.shape[1] == 1
    if lone:  # the score of the second of two classes
        scores = np.hstack([(1 if within else 0) - scores, scores])
    # Rows of a graph that do not add up to 1 may be logits that lie between 0 and 1 by chance.
    summing = np.allclose(scores.sum(axis=1), 1, atol=0.01)
    scale: Scale = "probabilities" if within and (summing or (labels is None and bool(classes))) else "margins"
    from_one_score = lone and labels is None
    if labels is None:
        classes = classes or tuple(map(str, range(scores.shape[1])))
        labels = Factor(classes, (scores[:, 1] >= 0.5).view(np.uint8) if lone else scores.argmax(axis=1))
    elif scale == "margins" and len(classes) == 2:
        # skl2onnx keeps libsvm's sign for a binary SVC, so its scores contradict its labels.
        agreement = np.mean(labels.among(frozenset(classes[1:])) == (scores[:, 1] > scores[:, 0]))
        scores = scores if agreement >= 0.5 else scores[:, ::-1]
    if classes and len(classes) != scores.shape[1]:
        raise ValueError(f"it gives {scores.shape[1]} scores for {len(classes)} classes")
    scores = scores.clip(0, 1) if scale == "probabilities" else scores
    return Output(labels, scale, classes, scores, from_one_score=from_one_score, logits=logits and not lone)


def _finite(scores: Floats) -> Floats:
    if not np.isfinite(scores).all():
        raise ValueError("it gives scores that are NaN or infinite")
    return scores


def _in_unit_interval(scores: Floats) -> bool:
    return bool(scores.min() >= -1e-6 and scores.max() <= 1 + 1e-6)


def log_odds(logits: Floats) -> Floats:
    """Each class against the others, which ranks rows as softmax does. For two classes it is their difference."""
    nothing = np.full((len(logits), 1), -np.inf)
    before = np.logaddexp.accumulate(np.hstack([nothing, logits[:, :-1]]), axis=1)
    after = np.logaddexp.accumulate(np.hstack([nothing, logits[:, :0:-1]]), axis=1)[:, ::-1]
    return np.asarray(logits - np.logaddexp(before, after))


def _scores_pairs(estimator: Any) -> bool:
    last = innermost_steps(estimator)[-1]  # it knows just two classes inside a one-against-the-rest wrapper
    return getattr(last, "decision_function_shape", None) == "ovo" and len(getattr(last, "classes_", ())) > 2


def tags(given: Any, scores: Any, classes: Sequence[str] = (), scale: Scale | None = None) -> Output:
    """A multi-label output. `given` and `scores` are rows by labels, or None. Without `classes`, order decides."""
    values, matrix = (None if each is None else _by_label(each) for each in (given, scores))
    if values is None and matrix is None:
        raise ValueError("it gives neither labels nor scores")
    if values is not None and not np.isin(values, (0, 1)).all():
        raise ValueError("it gives values other than 0 and 1 for its labels")
    if values is not None and matrix is not None and values.shape != matrix.shape:
        raise ValueError(f"it gives {values.shape[1]} labels and {matrix.shape[1]} scores for each row")
    if matrix is not None and scale is None:
        scale = "probabilities" if _in_unit_interval(matrix) else "margins"
    if matrix is not None and scale == "probabilities":
        matrix = matrix.clip(0, 1)  # rounding, mostly in float32
    return Output(scale=scale or "none", classes=tuple(classes), scores=matrix, values=values)


def _by_label(matrix: Any) -> Floats:
    array = np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix)
    if array.ndim != 2:
        raise ValueError("it gives one answer for each row, not one for each row and label")
    return _finite(array.astype(np.float64))


def tag(estimator: Any, rows: Any) -> Output:
    """Labels from `predict`; scores from `predict_proba`, else from `decision_function`."""
    given = _by_label(estimator.predict(rows))
    if hasattr(estimator, "predict_proba"):
        scores = estimator.predict_proba(rows)
        if isinstance(scores, list):  # a table for each label, with a column for each value that it had in training
            pairs = zip(scores, estimator.classes_, strict=True)
            scores = np.column_stack([table[:, np.asarray(values) == 1].sum(axis=1) for table, values in pairs])
        return tags(given, scores, scale="probabilities")
    if hasattr(estimator, "decision_function"):
        return tags(given, estimator.decision_function(rows), scale="margins")
    return tags(given, None)
