"""Counts, lists and settings as messages write them."""

import json
import re
from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any

_YAML_WORDS = {"null", "true", "false", "yes", "no", "on", "off"}


def counted(number: int, noun: str = "row", nouns: str | None = None) -> str:
    """`1 row`, or `1,200 rows`."""
    return f"{number:,} {noun if number == 1 else nouns or noun + 's'}"


def listed(values: Collection[object], most: int = 5) -> str:
    """The first few of a user's values, each in quotes."""
    shown = ", ".join(f"'{str(value)[:60]}'" for value in islice(values, most))
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def joined(names: Sequence[str], most: int | None = None, last: str = "and") -> str:
    """`a, b and c`. With more than `most` names, the last item counts the others."""
    if most is not None and len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else "".join(names)


def quoted(value: Any) -> str:
    """One line of YAML that means this value, whatever its text holds."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{quoted(key)}: {quoted(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(quoted, value)) + "]"
    if not isinstance(value, str):
        return json.dumps(value)
    if re.fullmatch(r"[^\W\d][\w./-]*", value) and value.lower() not in _YAML_WORDS:
        return value
    escaped = (f"\\{c}" if c in '"\\' else c if c.isprintable() and c != "`" else f"\\U{ord(c):08x}" for c in value)
    return f'"{"".join(escaped)}"'


def setting(key: str, value: Any) -> str:
    """A line of a config, in backticks, that works when pasted."""
    return f"`{key}: {quoted(value)}`"
