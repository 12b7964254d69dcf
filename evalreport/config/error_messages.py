"""Pydantic's errors in the words of someone who wrote YAML."""

import re
import reprlib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any, get_args

from pydantic_core import ErrorDetails

from evalreport.common.errors import did_you_mean
from evalreport.config.document import Keyed, KeyPath, trail, typed
from evalreport.config.forms import Keys
from evalreport.config.rules import Mistake
from evalreport.config.schema import Config

_EXPECTED = {
    "string_type": "should be one name or text",
    "tuple_type": "should be a list",
    "dict_type": "should hold keys with values",
    "model_type": "should hold keys with values",
    "bool_parsing": "should be true or false",
    "bool_type": "should be true or false",
    "int_from_float": "should be a whole number",
    "byte_size": "should be a size such as 2GB",
    "byte_size_unit": "should be a size such as 2GB",
    "too_short": "should list at least {min_length}",
    "too_long": "should list at most {max_length}",
    "greater_than": "should be above {gt:g}",
    "greater_than_equal": "should be at least {ge:g}",
    "less_than": "should be below {lt:.10g}",
    "less_than_equal": "should be at most {le:g}",
    "literal_error": "should be {expected}",
    "value_error": "{error}",
}
# What other tools call our keys, where spelling alone would not find them.
_OTHER_WORDS = {
    "file": "path",
    "label": "target",
    "truth": "target",
    "pos_label": "positive",
    "pred": "prediction",
    "probability": "score",
    "proba": "score",
    "sep": "separator",
    "delimiter": "separator",
    "random_state": "seed",
    "where": "filter",
    "sql": "query",
}
_short = reprlib.Repr()
_short.maxstring, _short.maxlevel = 60, 2


def explain(error: ErrorDetails, document: Keyed) -> Mistake:
    keys, context = error["loc"], error.get("ctx", {})
    if error["type"] == "extra_forbidden":
        return Mistake(keys, _unknown_key(keys))
    if error["type"] == "missing":
        return Mistake(keys[:-1], f"`{keys[-1]}` is missing.", lack=True)
    expected = _EXPECTED.get(error["type"])
    complaint = expected.format(**context) if expected else error["msg"].removeprefix("Input ")
    given, hint = error["input"], ""
    if error["type"] == "literal_error":
        hint = did_you_mean(str(given), re.findall("'(.*?)'", context["expected"]))
    shown = "empty" if given in ("", None) else _short.repr(typed(given))
    if keys[:1] == ("notify",):  # any value there may be a secret URL that was put in the wrong place
        return Mistake(keys, f"{_subject(keys, document)} {complaint}.{hint}")
    # Pydantic also counts the items that it has just rejected as absent.
    if error["type"] == "too_short" and len(given) >= context["min_length"]:
        return Mistake((), None)
    return Mistake(
        keys,
        f"{_subject(keys, document)} {complaint}, but it is {shown}.{hint}",
        lack=error["type"] == "too_short",
    )


def intended_key(keys: KeyPath) -> str | None:
    """The key that an unknown one was probably meant to be."""
    known, key = _known_keys(keys[:-1]), str(keys[-1]).casefold()
    if _OTHER_WORDS.get(key) in known:
        return _OTHER_WORDS[key]
    closest = next(iter(get_close_matches(key, known, n=1, cutoff=0.7)), None)
    # `separator` is a key of `read`, rather than a slip for `label_separator`.
    return None if closest and closest.endswith(f"_{key}") and _parent_of(key, known) else closest


def _parent_of(key: str, known: Mapping[str, Any]) -> str | None:
    """The known key under which this one belongs."""
    key = _OTHER_WORDS.get(key, key)
    return next((one for one in known if any(key in inner.keys_by_name() for inner in _mappings(known[one]))), None)


def _unknown_key(keys: KeyPath) -> str:
    key, known = str(keys[-1]), _known_keys(keys[:-1])
    if "://" in key:
        return "a URL stands where a key should. Write it as `url: ...`, in quotes."
    if meant := intended_key(keys):
        return f"unknown key '{key}'. Did you mean '{meant}'?"
    if ":" in key:
        return f"unknown key '{key}'. Put a space after the colon."
    if parent := _parent_of(key, known):
        return f"unknown key '{key}' here. Did you mean to put it under `{parent}`?"
    return f"unknown key '{key}'. The keys here are: {', '.join(known)}."


def _subject(keys: KeyPath, document: Keyed) -> str:
    written = [key for _, key in trail(document, keys)]
    name = next((key for key in reversed(written) if isinstance(key, str)), "")
    return f"an item of `{name}`" if written and isinstance(written[-1], int) else f"`{name}`"


def _known_keys(keys: KeyPath) -> dict[str, Any]:
    known, names_next = Config.keys_by_name(), False
    for depth, key in enumerate(keys):
        if not names_next and key in known:
            known = next((inner.keys_by_name() for inner in _mappings(known[str(key)])), known)
        names_next = depth == 0 and key in ("datasets", "models")
    return known


def _mappings(annotation: Any) -> Iterator[type[Keys]]:
    if isinstance(annotation, type) and issubclass(annotation, Keys):
        yield annotation
    for argument in get_args(annotation):
        yield from _mappings(argument)
