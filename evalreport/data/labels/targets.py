"""Refuses a target whose labels may be something other than one class each, and names the key for each reading."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import listed, setting
from evalreport.core.kinds import DEFAULT_KIND, IF_AMOUNTS
from evalreport.data.columns.finding import models_on
from evalreport.data.columns.layout import Layout
from evalreport.data.labels.counts import (
    look_like_amounts,
    refuse_continuous,
    refuse_ids,
    separator_of_tags,
)
from evalreport.data.spelling import folded, is_number

_IF_CLASSES = f"If each is one class, set `task: {DEFAULT_KIND}`."


def refuse_unless_classes(layout: Layout, counts: Mapping[str, int]) -> None:
    """`counts` has the rows of each label."""
    spec, models = layout.spec, models_on(layout.config, layout.name).values()
    start = f"{layout.where('target')}: the target '{layout.target and layout.target.called}' in {layout.table.name}"
    numbers = {number: rows for label, rows in counts.items() if is_number(number := folded(label))}
    all_numbers = all(is_number(folded(label)) for label in counts)
    if spec.task is None and not all_numbers and (mark := separator_of_tags(counts)):
        raise RefusedError(
            f"{start} has cells such as {listed([label for label in counts if mark in label], 2)}. If each lists "
            f"several labels, set {setting('label_separator', mark)} on the dataset. {_IF_CLASSES}"
        )
    # Open questions, as in arithmetic, have about as many answers as rows.
    if any(model.allows_invalid for model in models):
        return
    fix = "Name the column of true labels or, if these really are classes, list them under `classes`."
    fix += f" {IF_AMOUNTS}" if all_numbers else ""
    refuse_continuous(counts, start, fix)
    says_classes = spec.task or spec.positive or any(model.scores or "confidence" in model.given for model in models)
    # A few words, such as placeholders, do not make classes of the numbers beside them.
    if not says_classes and len(counts) - len(numbers) <= 3 and look_like_amounts(numbers):
        raise RefusedError(f"{start} holds {len(numbers):,} different numbers. {IF_AMOUNTS} {_IF_CLASSES}")
    if not (all_numbers and spec.task):
        refuse_ids(counts, start, fix)


def refuse_variants(layout: Layout, group: Sequence[str], predicted: Iterable[Collection[str | None]]) -> None:
    """Letter case may be all that parts two classes: in single letters, or where a model gives both spellings."""
    if is_number(folded(group[0])):
        return
    if len(group[0]) == 1 or any(sum(label in given for label in group) > 1 for given in predicted):
        raise RefusedError(
            f"{layout.where('target')}: the true labels {listed(group)} differ only in letter case. If they are one, "
            f"set {setting('labels', dict.fromkeys(group[1:], group[0]))}. If not, list them all under `classes`."
        )
