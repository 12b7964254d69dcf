"""A column that holds the probability of the predicted label, whichever class that is."""

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.core.batch import Prediction
from evalreport.data.labels.classes import Classes

_FEWEST_ROWS = 10


def with_confidence(classes: Classes, labels: Ints, confidence: Floats) -> Prediction:
    """With two classes it gives the scores of both. An invalid answer favours neither."""
    if len(classes.names) != 2:
        return Prediction(labels, confidence=confidence)
    # Rounded, so that 1 - 0.7 ties with a confidence of 0.3.
    other = np.round(1 - confidence, 15)
    scores = [np.select([labels == code, labels == 1 - code], [confidence, other], 0.5) for code in (0, 1)]
    positive = classes.positive_code
    return Prediction(labels, np.stack(scores).T if positive is None else scores[positive])


def resembles_confidence(classes: Classes, scores: Floats, labels: Ints | None) -> bool:
    """The top class's probability is never below an even share, and is as high for the other labels."""
    if len(scores) < _FEWEST_ROWS or np.count_nonzero(scores < 1 / len(classes.original) - 1e-6) > 0.01 * len(scores):
        return False
    if labels is None:
        return len(classes.original) == 2 and bool(np.ptp(scores) > 0)
    positive, others = scores[labels == classes.positive_code], scores[labels == 1 - (classes.positive_code or 0)]
    if not len(others):
        return False
    # A high threshold on a true score would put every other label below every positive one.
    return bool(np.mean(others > max(0.5, positive.min() if len(positive) else 0.5)) > 0.1)
