"""Matches the columns of `scores` to classes, and the scores in a column of lists or maps too."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted, listed
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.columns.finding import named_columns
from evalreport.data.columns.layout import ANY_COLUMN, Layout
from evalreport.data.labels.vocabulary import Vocabulary
from evalreport.data.reading.source import RowSource
from evalreport.data.spelling import canonical, natural_order

_SUM_TOLERANCE = 0.001 + 1e-12  # 0.333 three times is just within


def score_columns(
    layout: Layout, model: str, vocabulary: Vocabulary, sample: Chunk | None, keys: Mapping[str, Column] | None = None
) -> dict[Column, str]:
    """The class of each of the model's score columns. The truth may lack it, and `labels` may give it several.

    The sample shows which of the columns that fit a pattern are scores. `keys` are those of a column of maps.
    """
    candidates, pattern = (keys, None) if keys else (layout.outputs[model].scores, layout.config.models[model].scores)
    where = layout.config.where("models", model, "scores")
    matched = {label: vocabulary.match(canonical(label)) for label in candidates}
    chosen = [label for label, name in matched.items() if vocabulary.knows(name) or vocabulary.is_rest(name)]
    if vocabulary.is_blank and pattern != ANY_COLUMN:
        taken = named_columns(layout, layout.table) if isinstance(pattern, str) else set()
        chosen = [label for label in matched if candidates[label].name not in taken]
    if vocabulary.is_blank and not chosen:
        raise RefusedError(f"{where}: without labels, nothing says which columns are scores. List the `classes`.")
    if not chosen:
        raise RefusedError(
            f"{where}: the score columns are for {listed(candidates, 8)}, and the target has "
            f"{listed(set(vocabulary.true.values()))}. Say which is which with the dataset's `labels`, or "
            "with a map from class to column under `scores`."
        )
    others = sorted(matched.keys() - chosen, key=natural_order)
    if isinstance(pattern, str) and others and sample is not None:
        others = _other_classes(layout, model, pattern, chosen, others, sample)
    if others:
        vocabulary.warnings.append(f"model '{model}' has scores for {listed(others)}, which the target never holds.")
    vocabulary.match_all(map(canonical, chosen), f"the score columns of model '{model}'")
    firsts: dict[str, str] = {}
    for label in [*chosen, *others]:
        first = firsts.setdefault(matched[label], label)
        if first != label and not vocabulary.merges(canonical(first), canonical(label)):
            raise RefusedError(
                f"{where}: columns '{candidates[first].name}' and '{candidates[label].name}' are both for the class "
                f"'{matched[label]}'. Name one column for each class in a map under `scores`, or list both under "
                "`classes`."
            )
    columns = {candidates[label]: matched[label] for label in [*chosen, *others]}
    if len(columns) < len(chosen) + len(others):
        raise RefusedError(f"{where}: one column is named for two classes. Give each its own.")
    return columns


def _other_classes(
    layout: Layout, model: str, pattern: str, known: list[str], others: list[str], sample: Chunk
) -> list[str]:
    """Tell the scores of absent classes from columns that fit the pattern by chance, such as `p_value`."""
    candidates = layout.outputs[model].scores
    taken = named_columns(layout, layout.tables[candidates[known[0]].source]) | {
        column.name
        for other, outputs in layout.outputs.items()
        if isinstance(rival := layout.config.models[other].scores, str) and len(rival) > len(pattern)
        for column in outputs.scores.values()
    }
    free = [label for label in others if candidates[label].name not in taken]
    free = [label for label in free if sample.typed(candidates[label]).dtype.is_numeric()]
    if pattern == ANY_COLUMN:
        free = [label for label in free if not np.any(np.abs(sample.numbers(candidates[label]) - 0.5) > 0.5)]
    if not free:
        return []
    without, together = (
        sum_to_one(sample, [candidates[label] for label in labels]) for labels in (known, known + free)
    )
    if pattern == ANY_COLUMN:
        return free if together and not without else []
    return free if together or not without else []


def sum_to_one(sample: Chunk, columns: Collection[Column]) -> bool:
    off = np.abs(_above_one(columns, sample))
    off = off[~np.isnan(off)]
    return bool(len(off) and np.mean(off <= 20 * _SUM_TOLERANCE) > 0.95)  # rounded exports are a little off


def unbalanced_rows(columns: Collection[Column], chunk: Chunk) -> int:
    return int(np.count_nonzero(np.abs(_above_one(columns, chunk)) > _SUM_TOLERANCE))


def overfull_rows(columns: Collection[Column], chunk: Chunk) -> int:
    """Those whose sum is further above 1 than rounding explains."""
    return int(np.count_nonzero(_above_one(columns, chunk) > 0.1 + _SUM_TOLERANCE))


def _above_one(columns: Iterable[Column], chunk: Chunk) -> Floats:
    with np.errstate(invalid="ignore"):  # infinite scores of both signs
        return sum(map(chunk.numbers, columns), np.full(len(chunk), -1.0))


def packed_scores(
    layout: Layout, model: str, column: Column, vocabulary: Vocabulary, source: RowSource
) -> dict[Column, str]:
    """A column for each score in the cells, with its class."""
    start = f"{layout.config.where('models', model, 'scores')}: column '{column.name}'"
    named, items = packed_items(start, column, source)
    if named:
        return score_columns(layout, model, vocabulary, None, items)
    start += f" holds lists of {counted(len(items), 'score')}"
    classes, true = vocabulary.declared or [vocabulary.name(place) for place in items], set(vocabulary.true.values())
    if len(items) == 1:
        raise RefusedError(f"{start}. The positive class's score goes under `score`.")
    if len(classes) != len(items):
        raise RefusedError(
            f"{start}, and `classes` lists {len(classes):,}. List the class of every score, in the lists' order."
        )
    if not (vocabulary.declared or true <= set(classes)):
        raise RefusedError(
            f"{start}, and nothing says which class each is for. The target has "
            f"{listed(sorted(true, key=natural_order))}. List them under the dataset's `classes`, in the order of "
            "the scores."
        )
    return dict(zip(items.values(), classes, strict=True))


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
