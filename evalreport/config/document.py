"""A config as nested containers that remember where each entry was written."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from os import PathLike, fspath
from typing import Any

from evalreport.common.errors import RefusedError

MAX_DEPTH = 50
_MOST_VALUES = 300_000
KeyPath = tuple[str | int, ...]

_WORDS: dict[str, Any] = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL", "None"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
    **dict.fromkeys([".inf", ".Inf", ".INF", "+.inf"], math.inf),
    **dict.fromkeys(["-.inf", "-.Inf", "-.INF"], -math.inf),
    **dict.fromkeys([".nan", ".NaN", ".NAN"], math.nan),
}
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}(_[0-9]{3})*")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


class Plain(str):
    """An unquoted YAML scalar. Only its key can tell whether `07` or `no` is a label or a value."""

    __slots__ = ()

    @property
    def value(self) -> Any:
        """What YAML 1.2 makes of it, with Python's `None` as one more spelling of null."""
        if self in _WORDS:
            return _WORDS[self]
        if _INTEGER.fullmatch(self):
            return int(self)
        return float(self) if _FLOAT.fullmatch(self) else str(self)


class Keyed(dict[Any, Any]):
    """A mapping with the place of each key, and the keys that were taken out as mistakes."""

    def __init__(self) -> None:
        super().__init__()
        self.places: dict[Any, str] = {}
        self.pruned: set[Any] = set()

    def put(self, key: Any, value: Any, place: str) -> None:
        self[key] = value
        self.places[key] = place

    def prune(self, key: Any) -> None:
        del self[key]
        self.pruned.add(key)


class Listed(list[Any]):
    """A list with the place of each item."""

    def __init__(self) -> None:
        super().__init__()
        self.places: list[str] = []
        self.pruned: set[Any] = set()

    def add(self, value: Any, place: str) -> None:
        self.append(value)
        self.places.append(place)

    def prune(self, index: int) -> None:
        del self[index], self.places[index]
        self.pruned.add(index)


def typed(value: Any) -> Any:
    """Ordinary Python values, with every unquoted scalar given its type."""
    if isinstance(value, Keyed):
        return {typed(key): typed(item) for key, item in value.items()}
    if isinstance(value, Listed):
        return [typed(item) for item in value]
    return value.value if isinstance(value, Plain) else value


def from_python(config: Mapping[str, Any]) -> Any:
    """A copy of a config given as a dict. Its places are key paths."""
    copied = count()

    def copy(value: Any, keys: KeyPath) -> Any:
        if len(keys) > MAX_DEPTH or next(copied) > _MOST_VALUES:
            raise RefusedError(
                f"{dotted(keys[:3])}: the config is nested more than {MAX_DEPTH} levels deep, "
                f"or has more than {_MOST_VALUES:,} values."
            )
        if isinstance(value, Mapping):
            keyed = Keyed()
            for key, item in value.items():
                keyed.put(key, copy(item, (*keys, key)), dotted((*keys, key)))
            return keyed
        # Tuples and arrays among an estimator's parameters stay what they are.
        if "params" not in keys[2:] and "sweep" not in keys[2:-2]:
            value = list(value) if isinstance(value, tuple | range) else value
            value = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(value, list):
            listed = Listed()
            for index, item in enumerate(value):
                listed.add(copy(item, (*keys, index)), dotted((*keys, index)))
            return listed
        return fspath(value) if isinstance(value, PathLike) else value

    return copy(config, ())


def dotted(keys: Sequence[str | int]) -> str:
    return ".".join(map(str, keys))


def trail(document: Keyed, keys: Sequence[str | int]) -> list[tuple[Any, Any]]:
    """Each container and key on the way to an entry, as far as the document has them."""
    steps: list[tuple[Any, Any]] = []
    node: Any = document
    for key in keys:
        if isinstance(node, Keyed) and isinstance(key, int) and key not in node:
            continue  # One item was written without a list around it.
        if isinstance(node, Keyed) and isinstance(key, str) and key not in node and key.endswith("]"):
            key = key.partition("[")[0]  # One of the several models that an entry makes.
        in_list = isinstance(node, Listed) and isinstance(key, int) and 0 <= key < len(node)
        if not in_list and not (isinstance(node, Keyed) and key in node):
            break
        steps.append((node, key))
        node = node[key]
    return steps


def texts(node: Any, place: str = "") -> Iterator[tuple[str, str]]:
    """Every text value, with its place."""
    if isinstance(node, Keyed):
        for key, item in node.items():
            yield from texts(item, node.places[key])
    elif isinstance(node, Listed):
        for item, item_place in zip(node, node.places, strict=True):
            yield from texts(item, item_place)
    elif isinstance(node, str):
        yield node, place
