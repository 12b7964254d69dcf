"""A column that holds the probability of the predicted label, whichever class that is."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.core.batch import Prediction
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.labels.classes import Classes
from evalreport.data.rows.task_rows import TaskRows


def with_confidence(classes: Classes, labels: Ints, confidence: Floats) -> Prediction:
    """With two classes it gives the scores of both. An invalid answer favours neither."""
    if len(classes.names) != 2:
        return Prediction(labels, confidence=confidence)
    # Rounded, so that 1 - 0.7 ties with a confidence of 0.3.
    other = np.round(1 - confidence, 15)
    scores = [np.select([labels == code, labels == 1 - code], [confidence, other], 0.5) for code in (0, 1)]
    positive = classes.positive_code
    return Prediction(labels, np.stack(scores).T if positive is None else scores[positive])


def resembles_confidence(
    rows: TaskRows, classes: Classes, score: Column, labels: Column, codes: Mapping[str | None, int]
) -> bool:
    """The top class's probability is never below an even share, and is as high for one label as for the other.

    `labels` is the model's column of them or, if it has none, the target.
    """
    is_truth, first = labels == rows.dataset.layout.target, rows.first()
    whole = 100 if rows.scan.extents[score][1] > 1.001 else 1  # percentages
    below, most = partial(_rows_below, score, whole / len(classes.original) - 1e-6), 0.01 * rows.scan.rows
    if rows.scan.rows < (10 if is_truth else 4) or below(first) > most or sum(rows.map(below)) > most:
        return False
    first = rows.needs.labelled_rows(first) if is_truth else first
    scores, sides = first.numbers(score) / whole, first.labels(labels).encode(codes)
    positive, others = scores[sides == classes.positive_code], scores[sides == 1 - (classes.positive_code or 0)]
    if not len(others):
        return False
    if is_truth:  # a score that parts the true classes well is what it is said to be
        return bool(len(classes.original) == 2 and len(positive) and np.mean(others > np.median(positive)) > 0.05)
    # A high threshold on a true score would put every other label below every positive one.
    return bool(np.mean(others > max(0.5, positive.min() if len(positive) else 0.5)) > 0.1)


def _rows_below(score: Column, floor: float, chunk: Chunk) -> int:
    return 0 if chunk.extent(score)[0] >= floor else int(np.count_nonzero(chunk.numbers(score) < floor))
