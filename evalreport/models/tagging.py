"""What a model says about rows that may each have several labels. `Output.values` is 1 where it gives a label."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.data.chunks.factors import Factor
from evalreport.models.outputs import Output, Scale


def tags(given: Any, scores: Any, classes: Sequence[str] = (), scale: Scale | None = None) -> Output:
    """Each of `given` and `scores` is rows by labels, or None. Without `classes`, the labels go by position."""
    values, scored = (None if each is None else _by_label(each) for each in (given, scores))
    if values is None and scored is None:
        raise ValueError("it gives neither labels nor scores")
    if values is not None and not np.isin(values, (0, 1)).all():
        raise ValueError("it gives values other than 0 and 1 for its labels")
    if values is not None and scored is not None and values.shape != scored.shape:
        raise ValueError(f"it gives {values.shape[1]} labels and {scored.shape[1]} scores for each row")
    if scored is not None and scale is None:
        scale = "probabilities" if scored.min() >= -1e-6 and scored.max() <= 1 + 1e-6 else "margins"
    if scored is not None and scale == "probabilities":
        scored = scored.clip(0, 1)  # rounding, mostly in float32
    return Output(Factor((), np.empty(0, np.uint8)), scale or "none", tuple(classes), scored, values=values)


def _by_label(matrix: Any) -> Floats:
    array = np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix)
    if array.ndim != 2:
        raise ValueError("it gives one answer for each row, not one for each row and label")
    if not np.isfinite(numbers := array.astype(np.float64)).all():
        raise ValueError("it gives scores that are NaN or infinite")
    return numbers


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
