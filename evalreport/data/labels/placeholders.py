"""Refuses true labels that are no classes: placeholders for "not labelled", and a row of totals."""

import re
from collections.abc import Collection, Mapping

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted, listed, setting
from evalreport.config.schema import ReadOptions
from evalreport.data.columns.layout import Layout
from evalreport.data.spelling import is_integer, is_number, means_no_value, usual_positive

_PLACEHOLDER = re.compile(r"(\d+:)?\?+|-100|-99+|unknown|unlabell?ed|#?n/a|<na>|nan|null", re.IGNORECASE)
_PERHAPS = re.compile(r"-1|9{2,}|[-.–—]+|unk|missing|tbd|todo|pending|not[ _]labell?ed", re.IGNORECASE)
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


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
