"""Counts a model's invalid answers, and finds the commonest."""

from collections import Counter
from functools import partial

import numpy as np
import polars as pl

from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.rows.task_rows import TaskRows

_SHOWN = 10
_KEPT_FROM_A_CHUNK = 2000
_LONGEST = 200


def commonest_answers(rows: TaskRows, column: Column, labels: frozenset[str | None]) -> tuple[tuple[str, int], ...]:
    """The texts that most often give one of these labels, with their rows."""
    if rows.dataset.layout.config.report.examples is False:
        return ()
    found: Counter[str] = Counter()
    for counts in rows.map(partial(_texts, column, labels)):
        found.update(counts)
    return tuple(sorted(found.items(), key=lambda item: (-item[1], item[0]))[:_SHOWN])


def _texts(column: Column, labels: frozenset[str | None], chunk: Chunk) -> dict[str, int]:
    chosen = np.flatnonzero(chunk.labels(column).among(labels))
    texts = chunk.series(column).gather(chosen).cast(pl.String).fill_null("").str.strip_chars()
    shortened = texts.zip_with(texts.str.len_chars() <= _LONGEST, texts.str.head(_LONGEST - 1) + "…")
    counts = shortened.alias("text").value_counts().sort("count", "text", descending=[True, False])
    return dict(counts.head(_KEPT_FROM_A_CHUNK).iter_rows())
