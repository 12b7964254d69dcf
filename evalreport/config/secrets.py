"""Variables in paths and connection strings, and keeping their values and passwords out of sight."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

from evalreport.common.errors import RefusedError
from evalreport.config.document import Plain

HIDDEN = "***"
VARIABLE = re.compile(r"\$\{(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^${}]*))?\}")
_PASSWORDS = (
    # Up to the last @, since people leave @ and / in passwords unescaped.
    re.compile(r"(://(?:\$\{[^${}]*\}|[^\s:/$]|\$(?!\{))*+:)(\S{1,500}|[^\n/@]{1,100})(?=@)"),
    re.compile(r"(password\s*=\s*)('[^']*'|[^\s&]+)", re.IGNORECASE),
    # A signed address keeps its credential in the query, and some hosts take a token for the user's name.
    re.compile(r"(https?://[^\n?]{0,2000}+\?)([^\s'\"`]*[^\s'\"`.,:;)])", re.IGNORECASE),
    re.compile(r"(https?://)([^\s/:@]+)(?=@)", re.IGNORECASE),
)
_SECRET_KEY = re.compile(r"(^|_)(password|passwd|secret|token|api_?key)$", re.IGNORECASE)
_SHORTEST_SECRET = 4
"""Shorter values turn up in any message by chance, and replacing them there would give them away."""


def value_of(variable: re.Match[str], place: str) -> str:
    """What a match of `VARIABLE` stands for."""
    name = variable["name"]
    if (found := os.environ.get(name) or variable["default"]) is None:
        raise RefusedError(
            f"{place}: the environment variable {name} is not set, or empty. "
            f"Set it, or give a default, as in ${{{name}:-value}}."
        )
    return found


def hide_passwords(text: str) -> str:
    """The text without the passwords of connection strings. A variable in a password's place stays."""

    def hide(match: re.Match[str]) -> str:
        variable = VARIABLE.fullmatch(match[2])
        return match[0] if variable and not variable["default"] else match[1] + HIDDEN

    for pattern in _PASSWORDS:
        text = pattern.sub(hide, text)
    return text


def hide_unless_variable(secret: str) -> str:
    """For a text that is secret as a whole, such as a webhook's URL."""
    variable = VARIABLE.fullmatch(secret)
    return secret if variable and not variable["default"] else HIDDEN


def secrets_in(texts: Iterable[str]) -> dict[str, str]:
    """Each password and value of a variable that the texts use, with what to show instead."""
    secrets = {}
    for text in texts:
        for variable in VARIABLE.finditer(text):
            value = os.environ.get(variable["name"], "")
            secrets[value] = secrets[value.rstrip("/")] = f"${{{variable['name']}}}"
        expanded = VARIABLE.sub(lambda match: os.environ.get(match["name"]) or match["default"] or "", text)
        for pattern in _PASSWORDS:
            for _, password in pattern.findall(expanded):
                secrets[password] = secrets[unquote(password).strip("'")] = HIDDEN
    return secrets


def hide(text: str, secrets: Mapping[str, str]) -> str:
    longest_first = sorted((s for s in secrets if len(s) >= _SHORTEST_SECRET), key=len, reverse=True)
    if longest_first:
        whole_words = "|".join(
            r"(?<![^\W_])" * secret[0].isalnum() + re.escape(secret) + r"(?![^\W_])" * secret[-1].isalnum()
            for secret in longest_first
        )
        text = re.sub(whole_words, lambda match: secrets[match[0]], text)
    return hide_passwords(text)


def publishable(value: Any) -> Any:
    """A document as strict JSON can hold it, without passwords."""
    if isinstance(value, Mapping):
        return {
            str(key): HIDDEN if _SECRET_KEY.search(str(key)) and isinstance(item, str) else publishable(item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [publishable(item) for item in value]
    if isinstance(value, Plain) and not re.match(r"0\d|None", value):
        value = value.value
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return hide_passwords(str(value))
