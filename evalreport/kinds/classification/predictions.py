"""From what a classifier says to a prediction in the task's classes, and to a count of its invalid answers."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import partial

import numpy as np
import polars as pl

from evalreport import Prediction, counted, listed
from evalreport.common.arrays import Bools, Floats, Ints, as_precise
from evalreport.core.task import FEWEST_ROWS, Model
from evalreport.data.chunks.chunk import Chunk, Labels
from evalreport.data.chunks.factors import narrow
from evalreport.data.labels.classes import Classes
from evalreport.data.labels.vocabulary import INVALID
from evalreport.data.rows.task_rows import TaskRows
from evalreport.models.outputs import Output, Scale, log_odds

Names = Mapping[str | None, str]
"""The class of each of a model's labels."""
Answers = Callable[[Chunk], tuple[Labels, pl.Series]]
"""Gives each row's label, and the answer that it was read from."""

_ABSENT = {"probabilities": 0.0, "margins": -1e9}  # the score of a class that a model does not know
_BLOCK_CELLS = 1 << 17
_ANSWERS_SHOWN, _ANSWERS_FROM_A_CHUNK, _LONGEST_ANSWER = 10, 2000, 200


def prediction_of(output: Output, model: Model, classes: Classes, names: Names) -> Prediction:
    if strange := [label for label in [*output.labels.counts, *output.classes] if label not in names]:
        raise ValueError(f"it gives the labels {listed(strange)}, which are not among its classes")
    if model.threshold is not None and output.scores is None:
        raise ValueError("`threshold` needs scores, and it has no predict_proba or decision_function")
    columns = zip(output.classes, () if output.scores is None else output.scores.T, strict=False)
    scores = by_class(((names[label], column) for label, column in columns), model.scores)
    if model.scores == "margins" and len(scores) == 2 and not are_normalised(*scores.values()):
        scores = against_the_others(scores)
    return predict(model, classes, output.labels.encode(classes.encoding(names)), scores)


def predict(model: Model, classes: Classes, labels: Ints | None, scores: Mapping[str, Floats]) -> Prediction:
    """A threshold decides the labels; else they are as given; else the first class with the highest score."""
    if not scores:
        return Prediction(labels)
    absent = np.broadcast_to(_ABSENT[model.scores], len(next(iter(scores.values()))))
    columns = [scores.get(name, absent) for name in classes.original]
    if classes.positive is None:
        matrix = np.stack(columns)
        return Prediction(_first_highest(matrix) if labels is None else labels, matrix.T)
    place, code = classes.original.index(classes.positive), classes.codes[classes.positive]
    score = np.ascontiguousarray(columns[place])
    if model.threshold is not None:
        labels = binary_labels(score >= as_precise(model.threshold, model.precision), code)
    elif labels is None and not model.unlabelled:
        labels = binary_labels(_first_highest(np.stack(columns)) == place, code)
    negative = scores[classes.names[1 - code]] if scores.keys() == set(classes.names) else None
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


def binary_labels(is_positive: Bools, positive: int) -> Ints:
    return (is_positive if positive else ~is_positive).view(np.uint8)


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


def with_invalid(model: Model, rows: TaskRows, names: Names, answers: Answers) -> Model:
    """Adds the number of its invalid answers and the commonest. If it has any, this takes a pass over the rows."""
    if not (invalid := frozenset(label for label, name in names.items() if name == INVALID)):
        return model
    total, texts = 0, Counter[str]()
    for count, found in rows.map(partial(_invalid_texts, answers, invalid)):
        total += count
        texts.update(found)
    config = rows.dataset.layout.config
    spec, entry = config.models[model.name], config.models.get(model.entry)
    least = 1 if config.report.shows(entry.prediction if entry else None) else FEWEST_ROWS
    shown = [] if config.report.examples is False else [one for one in texts.items() if one[1] >= least or not one[0]]
    commonest = sorted(shown, key=lambda item: (-item[1], item[0]))[:_ANSWERS_SHOWN]
    if total == rows.scan.rows or not (spec.allows_invalid or rows.dataset.vocabulary.declared):
        rows.dataset.warnings.append(
            f"model '{model.name}' gives an answer that is no class in {total:,} of {counted(rows.scan.rows)}, and "
            "each counts as wrong. The dataset's `labels` can map answers to classes, and `classes` can add some."
        )
    return model.model_copy(update={"invalid": total, "invalid_answers": tuple(commonest)})


def _invalid_texts(answers: Answers, invalid: frozenset[str | None], chunk: Chunk) -> tuple[int, dict[str, int]]:
    labels, given = answers(chunk)
    texts = given.gather(np.flatnonzero(labels.among(invalid))).cast(pl.String).fill_null("").str.strip_chars()
    shortened = texts.zip_with(texts.str.len_chars() <= _LONGEST_ANSWER, texts.str.head(_LONGEST_ANSWER - 1) + "…")
    counts = shortened.alias("text").value_counts().sort("count", "text", descending=[True, False])
    return len(texts), dict(counts.head(_ANSWERS_FROM_A_CHUNK).iter_rows())
