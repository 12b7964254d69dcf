"""Finds out which classes a column of lists or maps has scores for."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted, listed
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.columns.layout import Layout
from evalreport.data.labels.score_columns import score_columns
from evalreport.data.labels.vocabulary import Vocabulary
from evalreport.data.reading.source import RowSource
from evalreport.data.spelling import natural_order


def packed_scores(
    layout: Layout, model: str, column: Column, vocabulary: Vocabulary, source: RowSource
) -> dict[Column, str]:
    """A column for each score in the cells, with its class."""
    start = f"{layout.config.where('models', model, 'scores')}: column '{column.name}'"
    named, items = packed_items(start, column, source)
    if named:
        return score_columns(layout, model, vocabulary, None, items)
    return dict(zip(items.values(), _classes_in_order(start, list(items), vocabulary), strict=True))


def packed_items(start: str, column: Column, source: RowSource) -> tuple[bool, dict[str, Column]]:
    """Whether the cells are maps, and a column for each key or place. It takes a pass, since maps may differ by row."""
    forms = {form for form in source.map(partial(_form, column), [column]) if form[1]}
    if not forms:
        raise RefusedError(f"{start} holds no scores.")
    named = all(named for named, _ in forms)
    if not named and len(forms) > 1:
        raise RefusedError(f"{start} has {listed(sorted(len(keys) for _, keys in forms))} scores in different rows.")
    keys = sorted({key for _, found in forms for key in found}, key=natural_order)
    return named, {key: replace(column, item=key) for key in keys}


def _form(column: Column, chunk: Chunk) -> tuple[bool, tuple[str, ...]]:
    packed = chunk.packed(column)
    return packed.named, tuple(packed.keys)


def _classes_in_order(start: str, places: Sequence[str], vocabulary: Vocabulary) -> Sequence[str]:
    start += f" holds lists of {counted(len(places), 'score')}"
    if len(places) == 1:
        raise RefusedError(f"{start}. The positive class's score goes under `score`.")
    if declared := vocabulary.declared:
        if len(declared) != len(places):
            raise RefusedError(
                f"{start}, and `classes` lists {len(declared):,}. List the class of every score, in the lists' order."
            )
        return declared
    numbered = [vocabulary.name(place) for place in places]
    if not set(vocabulary.true.values()) <= set(numbered):
        true = sorted(set(vocabulary.true.values()), key=natural_order)
        raise RefusedError(
            f"{start}, and nothing says which class each is for. The target has "
            f"{listed(true)}. "
            "List them under the dataset's `classes`, in the order of the scores."
        )
    return numbered
