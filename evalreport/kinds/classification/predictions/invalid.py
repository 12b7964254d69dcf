"""Counts a model's invalid answers, and finds the commonest."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import polars as pl

from evalreport.common.phrases import counted
from evalreport.core.task import FEWEST_ROWS, Model
from evalreport.data.chunks.chunk import Chunk, Labels
from evalreport.data.labels.vocabulary import INVALID
from evalreport.data.rows.task_rows import TaskRows

Answers = Callable[[Chunk], tuple[Labels, pl.Series]]
"""Gives each row's label, and the answer that it was read from."""

_SHOWN = 10
_KEPT_FROM_A_CHUNK = 2000
_LONGEST = 200


def with_invalid(model: Model, rows: TaskRows, names: Mapping[str | None, str], answers: Answers) -> Model:
    """`names` has the class of each of the model's labels. If any is invalid, this takes a pass over the rows."""
    if not (invalid := frozenset(label for label, name in names.items() if name == INVALID)):
        return model
    total, texts = 0, Counter[str]()
    for count, found in rows.map(partial(_texts, answers, invalid)):
        total += count
        texts.update(found)
    config = rows.dataset.layout.config
    column = spec.prediction if (spec := config.models.get(model.entry)) else None
    least = 1 if config.report.shows(column) else FEWEST_ROWS
    shown = [] if config.report.examples is False else [one for one in texts.items() if one[1] >= least or not one[0]]
    commonest = sorted(shown, key=lambda item: (-item[1], item[0]))[:_SHOWN]
    spec = rows.dataset.layout.config.models[model.family or model.name]
    if total == rows.scan.rows or not (spec.allows_invalid or rows.dataset.vocabulary.declared):
        rows.dataset.warnings.append(
            f"model '{model.name}' gives an answer that is no class in {total:,} of {counted(rows.scan.rows)}, and "
            "each counts as wrong. The dataset's `labels` can map answers to classes, and `classes` can add some."
        )
    return model.model_copy(update={"invalid": total, "invalid_answers": tuple(commonest)})


def _texts(answers: Answers, invalid: frozenset[str | None], chunk: Chunk) -> tuple[int, dict[str, int]]:
    labels, given = answers(chunk)
    texts = given.gather(np.flatnonzero(labels.among(invalid))).cast(pl.String).fill_null("").str.strip_chars()
    shortened = texts.zip_with(texts.str.len_chars() <= _LONGEST, texts.str.head(_LONGEST - 1) + "…")
    counts = shortened.alias("text").value_counts().sort("count", "text", descending=[True, False])
    return len(texts), dict(counts.head(_KEPT_FROM_A_CHUNK).iter_rows())
