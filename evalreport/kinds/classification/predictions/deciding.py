"""From what a classifier says about each class to a prediction in the task's terms."""

from collections.abc import Iterable, Mapping

import numpy as np

from evalreport.common.arrays import Bools, Floats, Ints
from evalreport.common.phrases import listed
from evalreport.core.batch import Prediction
from evalreport.data.chunks.factors import narrow
from evalreport.data.labels.classes import Classes
from evalreport.models.outputs import Output, Scale, log_odds

_ABSENT = {"probabilities": 0.0, "margins": -1e9}  # the score of a class that a model does not know
_BLOCK_CELLS = 1 << 17


def prediction_of(
    output: Output, names: Mapping[str | None, str], classes: Classes, threshold: float | None
) -> Prediction:
    """`names` gives the class of each of the estimator's labels."""
    if strange := [label for label in [*output.labels.counts, *output.classes] if label not in names]:
        raise ValueError(f"it gives the labels {listed(strange)}, which are not among its classes")
    if threshold is not None and output.scores is None:
        raise ValueError("`threshold` needs scores, and it has no predict_proba or decision_function")
    columns = zip(output.classes, () if output.scores is None else output.scores.T, strict=False)
    scores = by_class(((names[label], column) for label, column in columns), output.scale)
    if output.scale == "margins" and len(scores) == 2 and not are_normalised(*scores.values()):
        scores = against_the_others(scores)
    labels = output.labels.encode(classes.encoding(names))
    return predict(classes, labels, scores, output.scale, threshold)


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


def are_normalised(one: Floats, other: Floats) -> bool:
    """Whether two classes' scores follow from each other, as margins, percentages and log-probabilities do."""
    with np.errstate(all="ignore"):
        sums = ((one + other, 0, 1e-6), (one + other, 100, 1.01), (np.exp(one) + np.exp(other), 1, 0.011))
        return any(np.all(np.abs(found - total) <= slack) for found, total, slack in sums)


def against_the_others(logits: Mapping[str, Floats]) -> dict[str, Floats]:
    """Adding one number to all of a row's logits changes nothing, so only their differences can rank the rows."""
    return dict(zip(logits, log_odds(np.column_stack(list(logits.values()))).T, strict=True))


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
