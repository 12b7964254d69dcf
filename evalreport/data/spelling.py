"""When two spellings are one label, and which labels mean that there is none."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal

# No leading zero, and no exponent without its sign: 07 and 2E1 are codes.
_NUMBER = re.compile(r"[+-]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-][0-9]{1,3})?")
_DIGITS = re.compile(r"([0-9]{1,30})")
NO_VALUE = frozenset({"na", "n/a", "#n/a", "<na>", "none", "null", "nan"})
BOOLEAN_NUMBERS = {"true": "1", "false": "0"}
YES, NO = frozenset({"1", "true", "t", "yes", "y"}), frozenset({"0", "false", "f", "no", "n"})
OPPOSITES = {"1": "0", "true": "false", "yes": "no"}
NEGATIVES = {"0": "1", "-1": "1", "false": "true", "no": "yes"}
_WRITTEN_AMOUNT = re.compile(r"-?\$?(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|0|[1-9][0-9]*)(?:\.[0-9]*)?")


def canonical(text: str) -> str:
    """The one spelling of a label: `1` for `1.0`, `true` for `TRUE`, and otherwise the trimmed text."""
    text = unicodedata.normalize("NFC", text.strip()).replace("\N{NO-BREAK SPACE}", " ")
    if text.lower() in BOOLEAN_NUMBERS:
        return text.lower()
    if not is_number(text):
        return text
    plain = format(Decimal(text), "f")
    plain = plain.rstrip("0").rstrip(".") if "." in plain else plain
    return "0" if plain == "-0" else plain


def unified(label: str) -> str:
    """A canonical label with booleans as 1 and 0, for comparing."""
    return BOOLEAN_NUMBERS.get(label, label)


def folded(label: str) -> str:
    """A canonical label without what seldom makes a difference: letter case, and the `$` and commas of a number."""
    if ("," in label or "$" in label) and _WRITTEN_AMOUNT.fullmatch(label):
        return canonical(label.replace(",", "").replace("$", ""))
    return label.casefold()


def variants(rows: Mapping[str, int]) -> list[list[str]]:
    """The groups of labels that are alike when folded. The one with the most rows is first in each."""
    groups = defaultdict(list)
    for label in rows:
        groups[folded(label)].append(label)
    several = (group for group in groups.values() if len(group) > 1)
    return [sorted(group, key=lambda label: (-rows[label], label.isupper(), label.swapcase())) for group in several]


def opposite(label: str) -> str | None:
    """The usual other class of a yes-or-no label, in the same letter case."""
    other = (OPPOSITES | NEGATIVES).get(label.lower())
    if other is None or label == label.lower():
        return other
    return other.upper() if label.isupper() else other.title()


def usual_positive(names: Collection[str]) -> str | None:
    """Of two classes that say yes and no, the one that says yes."""
    positives = [name for name in names if name.lower() in OPPOSITES]
    negatives = [name for name in names if name.lower() in NEGATIVES]
    return positives[0] if len(names) == 2 and positives and negatives else None


def is_number(label: str) -> bool:
    return _NUMBER.fullmatch(label) is not None


def is_fraction(label: str) -> bool:
    return "." in label and is_number(label)


def is_integer(label: str) -> bool:
    return "." not in label and len(label) < 19 and is_number(label)


def means_no_value(label: str) -> bool:
    return label.lower() in NO_VALUE


def missing_labels(found: Iterable[str | None], known: Collection[str] = ()) -> frozenset[str | None]:
    """The empty cell, and `NA` and its like where every other label is a number or a boolean."""
    labels = {label for label in found if label is not None}
    words = {label for label in labels if means_no_value(label) and label not in known}
    if words and all(is_number(unified(label)) for label in labels - words):
        return frozenset({None, *words})
    return frozenset({None})


def natural_order(label: str) -> tuple[object, ...]:
    """A sort key: numbers by value, then text with `b2` before `b10`."""
    if is_number(label):
        return (0, Decimal(label))
    parts = _DIGITS.split(label.casefold())
    return (1, [int(part) if place % 2 else part for place, part in enumerate(parts)], label)
