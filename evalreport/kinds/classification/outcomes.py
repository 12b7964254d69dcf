"""Each row's truth, prediction, score and loss, for an export."""

from typing import Any

import numpy as np
import polars as pl

from evalreport.core.batch import Batch
from evalreport.core.task import Model

_EPSILON = float(np.finfo(np.float64).eps)


def outcomes(batch: Batch, model: Model) -> dict[str, Any]:
    """The loss is the log loss for probabilities, and otherwise 1 for a wrong label and 0 for a right one."""
    task, truth, prediction = batch.task, batch.truth, batch.predictions[model.name]
    labels, scores, rows = prediction.labels, prediction.scores, np.arange(len(batch))
    names = pl.Series([*task.classes, None], dtype=pl.String)  # an invalid answer is no class
    score: Any = prediction.confidence if scores is None else scores
    loss = None
    if scores is not None and scores.ndim == 2:
        chosen = scores.argmax(1) if labels is None else labels
        of_chosen = scores[rows, chosen.clip(max=len(task.classes) - 1)]
        score = pl.Series(np.where(chosen < len(task.classes), of_chosen, np.nan), nan_to_null=True)
    if truth is not None and scores is not None and model.scores == "probabilities":
        negative = 1 - scores if prediction.negative_scores is None else prediction.negative_scores
        own = scores[rows, truth] if scores.ndim == 2 else np.where(truth == task.positive, scores, negative)
        loss = -np.log(own.clip(_EPSILON, 1 - _EPSILON))
    elif truth is not None and labels is not None:
        loss = (truth != labels).astype(float)
    return {
        "truth": None if truth is None else names.gather(truth),
        "prediction": None if labels is None else names.gather(labels),
        "score": score,
        "loss": loss,
    }
