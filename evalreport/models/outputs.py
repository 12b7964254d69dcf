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


def joint_scale(scales: Sequence[Scale]) -> Scale:
    """The scale of all the parts together. One part's margins can look like probabilities by chance."""
    return "margins" if "margins" in scales else scales[0]


def as_labels(values: Any) -> Labels:
    """What a model returned, as canonical labels."""
    if not isinstance(values, pl.Series):
        array = np.asarray(values)
        if array.shape[1:] not in ((), (1,)):
            raise ValueError(f"it gives an array of shape {array.shape}, not one label for each row")
        values = pl.Series((array.astype(str) if array.dtype == object else array).ravel())
    return factorize(values, MAX_CLASSES).map(lambda text: canonical(text or "") or None)


def label_list(values: Any) -> tuple[str, ...]:
    labels = as_labels(values)
    return tuple(labels.values[code] or "" for code in labels.codes)


def output_of(estimator: Any, rows: Any, role: Role) -> Output:
    """Labels or amounts from `predict`, and scores from `predict_proba` or else from `decision_function`."""
    if role == "regressor":
        return amounts(estimator.predict(rows), rows.shape[0])
    return _tag(estimator, rows) if role == "tagger" else _classify(estimator, rows)


def _scores_of(estimator: Any, rows: Any) -> tuple[Scale, Any]:
    if hasattr(estimator, "predict_proba"):
        return "probabilities", estimator.predict_proba(rows)
    last = innermost_steps(estimator)[-1]  # it knows just two classes inside a one-against-the-rest wrapper
    of_pairs = getattr(last, "decision_function_shape", None) == "ovo" and len(getattr(last, "classes_", ())) > 2
    if hasattr(estimator, "decision_function") and not of_pairs:
        return "margins", estimator.decision_function(rows)
    return "none", None


def _tag(estimator: Any, rows: Any) -> Output:
    scale, scores = _scores_of(estimator, rows)
    if isinstance(scores, list):  # a table for each label, with a column for each value that it had in training
        pairs = zip(scores, estimator.classes_, strict=True)
        scores = np.column_stack([table[:, np.asarray(values) == 1].sum(axis=1) for table, values in pairs])
    return tags(estimator.predict(rows), scores, scale=scale)


def _classify(estimator: Any, rows: Any) -> Output:
    last = steps_of(getattr(estimator, "best_estimator_", estimator))[-1]
    objective = getattr(last, "objective", None) if library_of(last) == "xgboost" else None
    if objective in ("binary:logitraw", "multi:softprob"):
        # XGBoost takes the first one's logits for probabilities, and gives the second two labels a row for two classes.
        chances = _finite(estimator.predict_proba(rows))
        if objective == "binary:logitraw":
            chances = np.exp(-np.logaddexp(0, np.outer(chances[:, 1], [1, -1])))
        return from_scores(chances, label_list(estimator.classes_))
    labels = as_labels(estimator.predict(rows))
    if len(labels.codes) != rows.shape[0]:
        raise ValueError(f"it gives {len(labels.codes):,} labels for {rows.shape[0]:,} rows")
    if not hasattr(estimator, "classes_"):
        return Output(labels)  # nothing says which score is for which class
    scale, found = _scores_of(estimator, rows)
    if found is None:
        return Output(labels)
    classes, scores = label_list(estimator.classes_), _finite(found)
    if scale == "margins" and scores.size == len(labels.codes):
        scores = np.column_stack([-scores, scores])
    if scores.shape != (len(labels.codes), len(classes)):
        raise ValueError(f"its scores have the shape {scores.shape}, not one for each row and class")
    return Output(labels, scale, classes, _clipped(scores, scale))


def amounts(predicted: Any, rows: int) -> Output:
    """What a regressor returned for this many rows."""
    values = _finite(predicted, "predictions")
    if values.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"it gives an array of shape {values.shape}, not one number for each of {rows:,} rows")
    return Output(values=values.reshape(rows))


def from_scores(
    given: Any, classes: tuple[str, ...] = (), labels: Labels | None = None, logits: bool = False
) -> Output:
    """For rows of scores that do not say whether they are probabilities, and perhaps not which class each is for."""
    scores = _finite(given)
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
    scores = _clipped(scores, scale)
    return Output(labels, scale, classes, scores, from_one_score=from_one_score, logits=logits and not lone)


def tags(given: Any, scores: Any, classes: Sequence[str] = (), scale: Scale | None = None) -> Output:
    """A multi-label output. `given` and `scores` are rows by labels, or None. Without `classes`, order decides."""
    values, matrix = (None if each is None else _finite(dense(each)) for each in (given, scores))
    shapes = {each.shape for each in (values, matrix) if each is not None}
    if [len(shape) for shape in shapes] != [2]:
        raise ValueError(f"its labels and scores are not one for each row and label, but of shape {sorted(shapes)}")
    if values is not None and not np.isin(values, (0, 1)).all():
        raise ValueError("it gives values other than 0 and 1 for its labels")
    if matrix is None:
        return Output(classes=tuple(classes), values=values)
    scale = scale or ("probabilities" if _in_unit_interval(matrix) else "margins")
    return Output(scale=scale, classes=tuple(classes), scores=_clipped(matrix, scale), values=values)


def dense(rows: Any) -> Floats:
    return np.array(rows.toarray() if hasattr(rows, "toarray") else rows, np.float64)


def _finite(given: Any, what: str = "scores") -> Floats:
    numbers = np.asarray(given, np.float64)
    if not np.isfinite(numbers).all():
        raise ValueError(f"it gives {what} that are NaN or infinite")
    return numbers


def _in_unit_interval(scores: Floats) -> bool:
    return bool(scores.min() >= -1e-6 and scores.max() <= 1 + 1e-6)


def _clipped(scores: Floats, scale: Scale) -> Floats:
    """Rounding, mostly in float32, leaves probabilities a little outside their range."""
    if scale == "probabilities" and not _in_unit_interval(scores):
        raise ValueError("its probabilities are not between 0 and 1")
    return scores.clip(0, 1) if scale == "probabilities" else scores


def log_odds(logits: Floats) -> Floats:
    """Each class against the others, which ranks rows as softmax does. For two classes it is their difference."""
    nothing = np.full((len(logits), 1), -np.inf)
    before = np.logaddexp.accumulate(np.hstack([nothing, logits[:, :-1]]), axis=1)
    after = np.logaddexp.accumulate(np.hstack([nothing, logits[:, :0:-1]]), axis=1)[:, ::-1]
    return np.asarray(logits - np.logaddexp(before, after))
