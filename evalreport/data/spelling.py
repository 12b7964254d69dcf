"""When two spellings are one label, and which labels mean that there is none."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from decimal import Decimal

# No leading zero, and no exponent without its sign: 07 and 2E1 are codes.
_NUMBER = re.compile(r"[+-]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-][0-9]{1,3})?")
_DIGITS = re.compile(r"([0-9]{1,30})")
NO_VALUE = frozenset({"na", "n/a", "#n/a", "<na>", "none", "null", "nan"})
BOOLEAN_NUMBERS = {"true": "1", "false": "0"}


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
