"""A config as nested containers that remember where each entry was written, made from YAML or from a dict.

PyYAML's loaders would turn `no` into false, let a repeated key win silently and forget the lines, so the containers
are built from its nodes.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, count
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import yaml

from evalreport.common.errors import Problems, RefusedError

MAX_DEPTH = 50
_MOST_EXPANDED, _MOST_VALUES = 5_000_000, 300_000
_VALUE_SIZE = 16
"""What each value counts for besides its text, once aliases are expanded."""
_TOO_DEEP = f"the config is nested more than {MAX_DEPTH} levels deep"
KeyPath = tuple[str | int, ...]

_STANDARD_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map")}
_NESTING = {yaml.SequenceStartEvent: 1, yaml.MappingStartEvent: 1, yaml.SequenceEndEvent: -1, yaml.MappingEndEvent: -1}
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
        self.places: dict[Any, str] = {}
        self.pruned: set[Any] = set()

    def put(self, key: Any, value: Any, place: str) -> None:
        self[key] = value
        self.places[key] = place


class Listed(list[Any]):
    """The same for a list."""

    def __init__(self, items: Sequence[Any], places: list[str]) -> None:
        super().__init__(items)
        self.places = places
        self.pruned: set[Any] = set()


def typed(value: Any) -> Any:
    """Ordinary Python values, with every unquoted scalar given its type."""
    if isinstance(value, Keyed):
        return {typed(key): typed(item) for key, item in value.items()}
    if isinstance(value, Listed):
        return [typed(item) for item in value]
    return value.value if isinstance(value, Plain) else value


def trail(document: Keyed, keys: KeyPath) -> list[tuple[Any, Any]]:
    """Each container and key on the way to an entry, as far as the document has them."""
    steps: list[tuple[Any, Any]] = []
    node: Any = document
    for key in keys:
        if isinstance(node, Keyed) and key not in node:
            if isinstance(key, int):
                continue  # One item was written without a list around it.
            key = key.partition("[")[0]  # One of the several models that an entry makes.
        if key not in _keys(node):
            break
        steps.append((node, key))
        node = node[key]
    return steps


def place_in(document: Keyed, file: Path | None, keys: KeyPath) -> str:
    """Where an entry was written, or else the nearest one around it."""
    places: list[str] = [container.places[key] for container, key in trail(document, keys)]
    return places[-1] if places else file.name if file else _dotted(keys) or "config"


def texts(node: Any, place: str = "") -> Iterator[tuple[str, str]]:
    """Every text value, with its place."""
    if isinstance(node, str):
        yield node, place
    for key in _keys(node):
        yield from texts(node[key], node.places[key])


def _keys(node: Any) -> Any:
    return node.keys() if isinstance(node, Keyed) else range(len(node)) if isinstance(node, Listed) else ()


def _dotted(keys: KeyPath) -> str:
    return ".".join(map(str, keys))


def from_python(config: Mapping[str, Any]) -> Any:
    """A copy of a config given as a dict. Its places are key paths."""
    copied = count()

    def copy(value: Any, keys: KeyPath) -> Any:
        if len(keys) > MAX_DEPTH or next(copied) > _MOST_VALUES:
            raise RefusedError(f"{_dotted(keys[:3])}: {_TOO_DEEP}, or has more than {_MOST_VALUES:,} values.")
        if isinstance(value, Mapping):
            keyed = Keyed()
            for key, item in value.items():
                keyed.put(key, copy(item, (*keys, key)), _dotted((*keys, key)))
            return keyed
        # Tuples and arrays among an estimator's parameters stay what they are.
        if "params" not in keys[2:] and "sweep" not in keys[2:-2]:
            value = list(value) if isinstance(value, tuple | range) else value
            value = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(value, list):
            paths = [(*keys, index) for index in range(len(value))]
            return Listed(list(map(copy, value, paths)), list(map(_dotted, paths)))
        return fspath(value) if isinstance(value, PathLike) else value

    return copy(config, ())


def from_yaml(content: bytes, place_of: Callable[[int], str], problems: Problems) -> Any:
    """Repeated keys are added to `problems`, and anything worse is refused. `place_of` takes a line, counted from 0."""
    size = 0

    def build(node: Any, depth: int) -> Any:
        """Each alias gets a copy, so that overriding or pruning one leaves the others alone."""
        nonlocal size
        is_scalar, place = isinstance(node, yaml.ScalarNode), place_of(node.start_mark.line)
        size += _VALUE_SIZE + len(node.value) * is_scalar
        if depth > MAX_DEPTH or size > _MOST_EXPANDED:
            raise RefusedError(f"{place}: with its aliases expanded, {_TOO_DEEP}, or is over 5 MB.")
        if node.tag and node.tag not in _STANDARD_TAGS:
            raise RefusedError(f"{place}: the YAML tag {node.tag} is not allowed. Write plain values.")
        if is_scalar:
            is_text = node.tag.endswith(":str") if node.tag else node.style
            return node.value if is_text else Plain(node.value)
        if isinstance(node, yaml.SequenceNode):
            places = [place_of(item.start_mark.line) for item in node.value]
            return Listed([build(item, depth + 1) for item in node.value], places)
        entries = [(build(key, depth), build(one, depth + 1), place_of(key.start_mark.line)) for key, one in node.value]
        return _mapping(entries, problems)

    roots = _roots(content, place_of)
    if roots[1:]:
        raise RefusedError(f"{place_of(roots[1].start_mark.line)}: a second config starts here. Give it its own file.")
    return build(roots[0], 0) if roots else Plain("")


class _Loader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
    DEFAULT_SCALAR_TAG = ""


def _roots(content: bytes, place_of: Callable[[int], str]) -> list[Any]:
    """The node of each YAML document that is not empty."""
    try:
        # Composing recurses in C, where a deep enough nest of lists would overflow the stack.
        events = yaml.parse(content, _Loader)
        if any(depth > MAX_DEPTH for depth in accumulate(_NESTING.get(type(event), 0) for event in events)):
            raise RefusedError(f"{place_of(0)}: {_TOO_DEEP}.")
        return [root for root in yaml.compose_all(content, _Loader) if root.value != ""]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        start = error.context_mark.line if error.context_mark else line
        context = f" ({error.context} from line {start + 1})" if start != line else ""
        hint = _hint(b"".join(content.splitlines()[max(line - 1, 0) : line + 1]))
        raise RefusedError(f"{place_of(line)}: not valid YAML: {error.problem}{context}. {hint}") from None
    except yaml.reader.ReaderError as error:
        place = place_of(content.count(b"\n", 0, error.position))
        raise RefusedError(f"{place}: not readable text ({error.reason}). Save it with the encoding UTF-8.") from None


def _hint(line: bytes) -> str:
    if b"\t" in line or "\u00a0".encode() in line:
        return "Indent with ordinary spaces, not tabs or non-breaking ones."
    if re.search(rb"\s&\w", line):
        return "Give each anchor, such as &base, a name of its own."
    if b"${" in line or b"{class}" in line:
        return 'Put quotes around a value that holds braces, as in "p_{class}" or "${DATA}/test.csv".'
    return "Check the indentation and brackets, and put single quotes around text that holds any of \\ : # * [ ] { } ,"


def _mapping(entries: Sequence[tuple[Any, Any, str]], problems: Problems) -> Keyed:
    """From each key, value and place. The keys that `<<` brings in give way to the mapping's own."""
    own, merged = Keyed(), Keyed()
    for key, value, place in entries:
        if not isinstance(key, str):
            raise RefusedError(f"{place}: a key must be text. Put quotes around text in braces or brackets.")
        if key == "<<" and isinstance(key, Plain):
            for source in value if isinstance(value, Listed) else [value]:
                if not isinstance(source, Keyed):
                    raise RefusedError(f"{place}: '<<' takes the alias of a mapping, or a list of them.")
                for new in [name for name in source if name not in merged]:
                    merged.put(new, source[new], source.places[new])
        elif key in own:
            problems.add(f"{place}: '{key}' is already set at {own.places[key]}. Remove or rename one.")
        else:
            own.put(key, value, place)
    merged.update(own)
    merged.places.update(own.places)
    return merged
