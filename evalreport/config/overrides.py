"""`--set a.b=value`."""

import os
import re
from typing import Any

from evalreport.common.errors import RefusedError
from evalreport.config.document import MAX_DEPTH, Keyed, Listed, Plain
from evalreport.config.yaml_text import parse

PLACE = "--set"


def apply_override(document: Keyed, override: str, problems: list[str]) -> None:
    path, equals, text = override.partition("=")
    parts = path.strip().split(".")
    if not equals or not all(parts) or len(parts) > MAX_DEPTH:
        raise RefusedError(f"{PLACE}: '{override}' should look like datasets.test.path=new.csv")
    value = parse(os.fsencode(text), lambda _line: PLACE, problems)
    node: Any = document
    while True:
        key, parts = _next_key(node, parts, path)
        if isinstance(node, Listed) and key == len(node):
            node.add(Keyed(), PLACE)
        if not parts:
            break
        if isinstance(node, Keyed) and not isinstance(node.get(key), Keyed | Listed):
            node.put(key, Keyed(), PLACE)
        node = node[key]
    node[key], node.places[key] = value, PLACE


def _next_key(node: Any, parts: list[str], path: str) -> tuple[Any, list[str]]:
    if isinstance(node, Keyed):
        # A name such as `v1.2` spans several parts.
        length = next((n for n in range(len(parts), 1, -1) if ".".join(parts[:n]) in node), 1)
        return Plain(".".join(parts[:length])), parts[length:]
    if not isinstance(node, Listed):
        raise RefusedError(f"{PLACE}: in {path}, what comes before '{parts[0]}' has no keys. Set it as a whole.")
    if not re.fullmatch("[0-9]{1,9}", parts[0]) or int(parts[0]) > len(node):
        raise RefusedError(f"{PLACE}: in {path}, '{parts[0]}' should be a position in a list, from 0 to {len(node)}.")
    return int(parts[0]), parts[1:]
