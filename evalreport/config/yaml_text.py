"""YAML text to a document, within limits.

PyYAML's loaders would turn `no` into false, let a repeated key win silently and forget the lines,
so the document is built from its parser's events.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from evalreport.common.errors import RefusedError
from evalreport.config.document import MAX_DEPTH, Keyed, Listed, Plain

MAX_BYTES = 1_000_000
MAX_EXPANDED = 5_000_000
"""Characters once aliases are expanded, where each value counts for `_VALUE_SIZE` more than its text."""
_VALUE_SIZE = 16
_STANDARD_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map")}
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def read_file(file: Path, problems: list[str]) -> Any:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise RefusedError(f"{file}: cannot read this config: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise RefusedError(f"{file.name}: a config may be 1 MB at most. Is this a data file?")
    return parse(content, lambda line: f"{file.name}:{line}", problems)


def parse(content: bytes, place_of_line: Callable[[int], str], problems: list[str]) -> Any:
    """The document. Repeated keys are added to `problems`, and anything worse is refused."""
    try:
        return _Builder(content, place_of_line, problems).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        start = error.context_mark.line if error.context_mark else line
        context = f" ({error.context} from line {start + 1})" if start != line else ""
        hint = _hint(b"".join(content.splitlines()[max(line - 1, 0) : line + 1]))
        raise RefusedError(f"{place_of_line(line + 1)}: not valid YAML: {error.problem}{context}. {hint}") from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise RefusedError(
            f"{place_of_line(line)}: not readable text ({error.reason}). Save it with the encoding UTF-8."
        ) from None


def _hint(line: bytes) -> str:
    if b"\t" in line:
        return "Indent with spaces, not tabs."
    if "\u00a0".encode() in line:
        return "Replace the non-breaking spaces with ordinary ones."
    if b"${" in line or b"{class}" in line:
        return 'Put quotes around a value that holds braces, as in "p_{class}" or "${DATA}/test.csv".'
    if b"\\" in line:
        return "Put single quotes around a value that holds backslashes."
    return "Check the indentation and brackets, and put quotes around text that holds any of : # * [ ] { } ,"


class _Builder:
    def __init__(self, content: bytes, place_of_line: Callable[[int], str], problems: list[str]) -> None:
        self.events = yaml.parse(content, _Loader)
        self.place_of_line = place_of_line
        self.problems = problems
        self.anchors: dict[str, Any] = {}
        self.size = 0

    def document(self) -> Any:
        roots = []
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and (root := self.node(event, 0)) != "":
                roots.append(root)
                if len(roots) > 1:
                    raise RefusedError(f"{self.place(event)}: a second config starts here. Give it its own file.")
        return roots[0] if roots else Plain("")

    def place(self, event: Any) -> str:
        return self.place_of_line(event.start_mark.line + 1)

    def count(self, event: Any, depth: int, text: str = "") -> None:
        self.size += _VALUE_SIZE + len(text)
        if depth > MAX_DEPTH:
            raise RefusedError(f"{self.place(event)}: the config is nested more than {MAX_DEPTH} levels deep.")
        if self.size > MAX_EXPANDED:
            raise RefusedError(f"{self.place(event)}: with its aliases expanded, the config is over 5 MB.")

    def node(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise RefusedError(
                    f"{self.place(event)}: the alias *{event.anchor} has no complete anchor before it. "
                    "If it is a pattern, put quotes around it."
                )
            return self.copy(self.anchors[event.anchor], event, depth)
        if event.tag and event.tag not in _STANDARD_TAGS:
            raise RefusedError(f"{self.place(event)}: the YAML tag {event.tag} is not allowed. Write plain values.")
        self.count(event, depth, getattr(event, "value", ""))
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            is_text = event.tag.endswith(":str") if event.tag else bool(event.style)
            value = event.value if is_text else Plain(event.value)
        else:
            value = self.mapping(depth) if isinstance(event, yaml.MappingStartEvent) else self.sequence(depth)
        if event.anchor:
            self.anchors[event.anchor] = value
        return value

    def sequence(self, depth: int) -> Listed:
        listed = Listed()
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            listed.add(self.node(event, depth + 1), self.place(event))
        return listed

    def mapping(self, depth: int) -> Keyed:
        keyed, merged = Keyed(), Keyed()
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key, place = self.node(event, depth + 1), self.place(event)
            value = self.node(next(self.events), depth + 1)
            if not isinstance(key, str):
                raise RefusedError(f"{place}: a key must be text. Put quotes around text in braces or brackets.")
            if key == "<<" and isinstance(key, Plain):
                _merge(merged, value, place)
            elif key in keyed:
                self.problems.append(f"{place}: '{key}' is already set at {keyed.places[key]}. Remove or rename one.")
            else:
                keyed.put(key, value, place)
        merged.update(keyed)
        merged.places.update(keyed.places)
        return merged

    def copy(self, value: Any, alias: Any, depth: int) -> Any:
        """Aliases get copies, so that overriding or pruning one leaves the others alone."""
        self.count(alias, depth, value if isinstance(value, str) else "")
        if isinstance(value, Keyed):
            keyed = Keyed()
            for key, item in value.items():
                keyed.put(self.copy(key, alias, depth), self.copy(item, alias, depth + 1), value.places[key])
            return keyed
        if isinstance(value, Listed):
            listed = Listed()
            for item, place in zip(value, value.places, strict=True):
                listed.add(self.copy(item, alias, depth + 1), place)
            return listed
        return value


def _merge(merged: Keyed, value: Any, place: str) -> None:
    for source in value if isinstance(value, Listed) else [value]:
        if not isinstance(source, Keyed):
            raise RefusedError(f"{place}: '<<' takes the alias of a mapping, or a list of them.")
        for key, item in source.items():
            if key not in merged:
                merged.put(key, item, source.places[key])
