"""Counts and lists as messages write them."""

from collections.abc import Collection, Sequence
from itertools import islice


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
