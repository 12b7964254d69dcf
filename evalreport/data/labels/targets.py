"""Refuses true labels that may be no classes, such as amounts, ids, tags and placeholders, and names the remedy."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted, listed, setting
from evalreport.config.schema import ReadOptions
from evalreport.core.kinds import DEFAULT_KIND, IF_AMOUNTS
from evalreport.data.columns.layout import Layout
from evalreport.data.spelling import folded, is_fraction, is_integer, is_number, means_no_value, usual_positive

_IF_CLASSES = f"If each is one class, set `task: {DEFAULT_KIND}`."
_PLACEHOLDER = re.compile(r"(\d+:)?\?+|-100|-99+|unknown|unlabell?ed|#?n/a|<na>|nan|null", re.IGNORECASE)
_PERHAPS = re.compile(r"-1|9{2,}|[-.–—]+|unk|missing|tbd|todo|pending|not[ _]labell?ed", re.IGNORECASE)
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


def refuse_unless_classes(layout: Layout, counts: Mapping[str, int]) -> None:
    """Refuses a target that holds lists of tags, amounts or ids. `counts` has the rows of each label."""
    spec, models = layout.spec, layout.models.values()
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
    if not says_classes and len(counts) - len(numbers) <= 3 and _look_like_amounts(numbers):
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


def are_codes(numbers: Collection[str]) -> bool:
    """Whole numbers from about 0, with few gaps."""
    if not all(map(is_integer, numbers)):
        return False
    low, high = min(codes := list(map(int, numbers))), max(codes)
    return -2 <= low <= 1 and high - low < 2 * len(codes)


def _look_like_amounts(counts: Mapping[str, int]) -> bool:
    """Numbers that are probably not codes. Codes run from 0 or 1 with few gaps, and each has several rows."""
    if len(counts) <= 20:
        return False
    values = sorted(counts, key=float)
    rows = np.array([counts[value] for value in values], dtype=float)
    if float(values[0]) not in (0, 1) or float(values[-1]) > 1.05 * len(values) or rows.mean() < 3:
        return True
    # Neighbouring amounts are about as common as each other, which neighbouring codes have no reason to be.
    spread = np.square(np.sqrt(rows) - np.sqrt(rows).mean()).sum()
    return bool(rows.max() > 5 * rows.min() and np.square(np.diff(np.sqrt(rows))).sum() < spread)


def separator_of_tags(labels: Collection[str]) -> str | None:
    """The mark in labels such as `a|b`, if their parts combine freely, as those of `Salem, OR` do not."""
    for mark in "|;,":
        split = [[part.strip() for part in label.split(mark)] for label in labels]
        uses = Counter(part for parts in split for part in parts)
        if mark == "," and all(map(is_number, uses)) and max(map(len, split), default=0) == 2:
            continue  # decimal commas
        several = [parts for parts in split if len(parts) > 1]
        first, later = {parts[0] for parts in split}, {part for parts in several for part in parts[1:]}
        if first & later and 2 * sum(all(uses[part] > 1 for part in parts) for parts in several) > len(several):
            return mark
    return None


def are_continuous(distinct_fractions: int, distinct_values: int, rows: int) -> bool:
    return bool(distinct_fractions > 20 or (distinct_fractions >= 3 and distinct_values > 0.75 * rows))


def refuse_continuous(counts: Mapping[str, int], start: str, fix: str) -> None:
    fractions, rows = [label for label in counts if is_fraction(label)], sum(counts.values())
    if are_continuous(len(fractions), len(counts), rows):
        raise RefusedError(
            f"{start} holds continuous numbers, not classes: {counted(len(counts), 'distinct value')} in "
            f"{counted(rows)}, such as {listed(fractions[:3])}. {fix}"
        )


def refuse_ids(counts: Mapping[str, int], start: str, fix: str) -> None:
    rows = sum(counts.values())
    if rows >= 20 and len(counts) > 0.95 * rows:
        raise RefusedError(
            f"{start} looks like an id or a continuous number, not classes: it has {len(counts):,} distinct "
            f"values in {counted(rows)}, such as {listed(list(counts)[:3])}. {fix}"
        )


def target_options(layout: Layout) -> ReadOptions:
    """How the file that holds the target is read."""
    spec = layout.spec
    return spec.target_spec.read if spec.target_spec and spec.target_spec.path else spec.read


def keeps_placeholders(layout: Layout) -> bool:
    """`null_values: []` says that every cell means what it says."""
    return target_options(layout).given.get("null_values") == ()


def looks_like_placeholder(label: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(label)) or label == "NA"


def placeholder_refusal(layout: Layout, finding: str, found: list[str], otherwise: str) -> RefusedError:
    nulls = setting("read", {"null_values": [*target_options(layout).null_values, *found]})
    owner = "its `target`" if layout.has_target_file else "the dataset"
    keep = "set `null_values: []`" if otherwise == "an amount" else "list it under `classes`"
    return RefusedError(
        f"{layout.where('target')}: {finding}, which looks like a placeholder. If it stands for no value, set {nulls} "
        f"on {owner}. If it is {otherwise}, {keep}."
    )


def refuse_placeholders(layout: Layout, truth: Mapping[str, int], meant: Collection[str], given: bool) -> None:
    """`truth` has the rows of each label. Those in `meant` are named by the config or by a model.

    `given` says whether any model names its classes, so that it tells something when none names a label.
    """
    if layout.target is None or keeps_placeholders(layout):
        return
    target = f"the target '{layout.target.called}' holds"
    if totals := [label for label in truth if _is_total(label, truth) and label not in (layout.spec.classes or ())]:
        raise RefusedError(
            f"{layout.where('target')}: {target} '{totals[0]}' in one row, which looks like a row of totals. Delete "
            "that row, or leave it out with `filter`. If it is a class, list it under `classes`."
        )
    strays = _beside_yes_or_no(truth)
    is_rare = sum(truth[label] for label in strays) <= max((rows := sum(truth.values())) // 100, rows >= 10)

    def is_placeholder(label: str) -> bool:
        in_a_run = is_integer(label) and any(str(int(label) + step) in truth for step in (-1, 1))
        if _PLACEHOLDER.fullmatch(label):
            return not in_a_run
        if (_PERHAPS.fullmatch(label) or means_no_value(label)) and (label == "-1" or not in_a_run):
            return len(truth) > 2 and (given or (label in strays and layout.spec.positive is not None))
        # One stray label would turn a yes-or-no task into an average over three classes.
        return label in strays and is_rare and not in_a_run and not (layout.spec.positive or layout.spec.classes)

    if found := [label for label in truth if label not in meant and is_placeholder(label)]:
        finding = f"{target} {listed(found)} in {counted(sum(truth[label] for label in found))}"
        raise placeholder_refusal(layout, finding, found, "a class")


def _beside_yes_or_no(truth: Mapping[str, int]) -> list[str]:
    """The other labels of a target that holds a yes and a no, such as 1 and 0."""
    for pair in ({"0", "1"}, {"false", "true"}, {"no", "yes"}, {"-1", "1"}):
        if usual_positive([label for label in truth if label.lower() in pair]):
            return [label for label in truth if label.lower() not in pair]
    return []


def _is_total(label: str, truth: Mapping[str, int]) -> bool:
    if truth[label] > 1 or len(truth) > 30 or sum(truth.values()) < 2 * len(truth):
        return False
    if not all(map(is_number, truth)):
        return bool(_TOTAL.fullmatch(label))
    others = {float(other): rows for other, rows in truth.items() if other != label}
    return float(label) == sum(code * rows for code, rows in others.items()) > max(others, default=0) + 1
