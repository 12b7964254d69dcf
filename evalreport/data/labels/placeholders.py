"""Notices true labels that stand for "not labelled"."""

import re
from collections.abc import Collection, Iterator, Mapping

from evalreport.common.phrases import counted, listed, setting
from evalreport.data.spelling import is_integer, means_no_value

_PLACEHOLDER = re.compile(r"(\d+:)?\?+|-100|-99+|unknown|unlabell?ed|#?n/a|<na>|nan|null", re.IGNORECASE)
_PERHAPS = re.compile(r"-1|9{2,}|[-.–—]+|unk|missing|tbd|todo|pending|not[ _]labell?ed", re.IGNORECASE)


def placeholder_warnings(
    target: str, truth: Mapping[str, int], named: Collection[str], predicted: Collection[str]
) -> Iterator[str]:
    """`named` has the labels that the config mentions, which are meant as classes."""

    def is_placeholder(label: str) -> bool:
        if _PLACEHOLDER.fullmatch(label):
            return not (is_integer(label) and _has_neighbour(label, truth))
        # These are often real classes, so they count only where no model ever gives them.
        doubtful = _PERHAPS.fullmatch(label) or means_no_value(label)
        is_apart = label == "-1" or not (is_integer(label) and _has_neighbour(label, truth))
        return bool(doubtful and is_apart and predicted and label not in predicted and len(truth) > 2)

    if found := [label for label in truth if label not in named and is_placeholder(label)]:
        rows = counted(sum(truth[label] for label in found))
        yield (
            f"the target '{target}' holds {listed(found)} in {rows}, which counts as a class but looks like a "
            f"placeholder. {leaving_out(found)} If it is a class, list it under `classes`."
        )


def looks_like_placeholder(label: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(label)) or label == "NA"


def leaving_out(placeholders: list[str]) -> str:
    return f"To leave those rows out, set {setting('read', {'null_values': placeholders})} and `missing: drop`."


def _has_neighbour(number: str, labels: Collection[str]) -> bool:
    return str(int(number) - 1) in labels or str(int(number) + 1) in labels
