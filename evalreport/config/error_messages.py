"""Pydantic's errors in the words of someone who wrote YAML."""

import re
import reprlib
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import ValidationError

from evalreport.common.errors import did_you_mean
from evalreport.config.document import Keyed, KeyPath, trail, typed
from evalreport.config.forms import Keys, UnknownKeyError
from evalreport.config.rules import Mistake

_EXPECTED = {
    "string_type": "should be one name or text",
    "tuple_type": "should be a list",
    **dict.fromkeys(["dict_type", "model_type"], "should hold keys with values"),
    **dict.fromkeys(["bool_type", "bool_parsing"], "should be true or false"),
    **dict.fromkeys(["byte_size", "byte_size_unit"], "should be a size such as 2GB"),
    "int_from_float": "should be a whole number",
    "too_short": "should list at least {min_length}",
    "too_long": "should list at most {max_length}",
    "value_error": "{error}",
}
"""Where pydantic's own words speak of Python's types."""
_OTHER_WORDS = {"file": "path", "label": "target", "pred": "prediction", "proba": "score", "sep": "separator"}
"""What other tools call our keys, where spelling alone would find none or the wrong one."""
_short = reprlib.Repr()
_short.maxstring, _short.maxlevel = 60, 2


def explain(invalid: ValidationError, document: Keyed) -> Mistake:
    """One of the errors. A missing key comes last, since nothing more can be checked in the entry that lacks it."""
    error = min(invalid.errors(include_url=False), key=lambda one: one["type"] == "missing")
    keys, context, given = error["loc"], error.get("ctx", {}), error["input"]
    if isinstance(unknown := context.get("error"), UnknownKeyError):
        return _unknown_key((*keys, unknown.key), unknown.known)
    if error["type"] == "missing":
        return Mistake(keys[:-1], f"`{keys[-1]}` is missing.", lack=True)
    expected = _EXPECTED.get(error["type"])
    complaint = expected.format(**context) if expected else error["msg"].removeprefix("Input ")
    if keys[:1] != ("notify",):  # any value there may be a secret URL that was put in the wrong place
        complaint += f", but it is {'empty' if given in ('', None) else _short.repr(typed(given))}"
    hint = did_you_mean(str(given), re.findall("'(.*?)'", context.get("expected", "")))
    written = [key for _, key in trail(document, keys)]
    name = next((key for key in reversed(written) if isinstance(key, str)), "")
    subject = f"an item of `{name}`" if written and isinstance(written[-1], int) else f"`{name}`"
    return Mistake(keys, f"{subject} {complaint}.{hint}", lack=error["type"] == "too_short")


def _unknown_key(keys: KeyPath, known: Mapping[str, Any]) -> Mistake:
    key = str(keys[-1])
    ours = _OTHER_WORDS.get(key.casefold(), key.casefold())
    parent = next((name for name, form in known.items() if ours in _keys_within(form)), None)
    close = [ours] if ours in known else get_close_matches(key.casefold(), known, n=1, cutoff=0.7)
    if "://" in key:
        return Mistake(keys, "a URL stands where a key should. Write it as `url: ...`, in quotes.")
    if close and not (parent and close[0].endswith(f"_{ours}")):  # `separator` is no slip for `label_separator`
        return Mistake(keys, f"unknown key '{key}'. Did you mean '{close[0]}'?", meant=close[0])
    if ":" in key:
        return Mistake(keys, f"unknown key '{key}'. Put a space after the colon.")
    hint = f"Did you mean to put it under `{parent}`?" if parent else f"The keys here are: {', '.join(known)}."
    return Mistake(keys, f"unknown key '{key}'. {hint}")


def _keys_within(form: Any) -> list[str]:
    if isinstance(form, type) and issubclass(form, Keys):
        return list(form.keys_by_name())
    return [key for part in get_args(form) for key in _keys_within(part)]
