"""The kinds of value that keys take, each with the forms in which people type it."""

import codecs
import re
from collections.abc import Mapping
from datetime import date
from itertools import pairwise
from numbers import Real
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from evalreport.config.document import Plain, typed

Scalar = str | float | bool


class Keys(BaseModel):
    """A mapping in the config. A key without a value counts as not given."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        known = cls.keys_by_name()
        return {key: value for key, value in given.items() if key not in known or not _is_blank(key, value)}

    @classmethod
    def keys_by_name(cls) -> dict[str, Any]:
        """Each key as users type it, with its type."""
        return {field.alias or name: field.annotation for name, field in cls.model_fields.items()}

    @property
    def given(self) -> dict[str, Any]:
        """The keys that the config sets, as users type them, with their values."""
        return {type(self).model_fields[name].alias or name: getattr(self, name) for name in self.model_fields_set}


def _is_blank(key: str, value: Any) -> bool:
    if isinstance(value, Plain):
        return value in (("", "~") if key in ("positive", "class", "noise") else ("", "~", "null"))
    # In Python, None is also the value that `uncertainty: false` stands for.
    return value is None and key != "uncertainty"


def as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | Real | date) else value


def as_number(value: Any) -> Any:
    number = Plain(value.strip()).value if isinstance(value, str) else value
    if isinstance(number, bool) or not isinstance(number, Real):
        raise ValueError("should be a number, written like 3 or 0.25")
    return number


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | Real | Mapping | BaseModel) else value


def one_or_by_class(value: Any) -> Any:
    """A column, a pattern such as true_{class}, a map from class to column, or columns named like their classes."""
    if value == {"class": ""}:  # What YAML makes of {class} without quotes.
        return "{class}"
    if isinstance(value, list | tuple):
        value = value[0] if len(value) == 1 else {str(as_text(name)): name for name in value}
    if columns := _columns_by_name(value):
        return columns
    if isinstance(text := as_text(value), str):
        return filled(text)
    raise ValueError('should be a column, a pattern such as "true_{class}", or a map from class to column')


def pattern_or_map(value: Any, blank: str, advice: str) -> Any:
    if isinstance(value, str) and f"{{{blank}}}" in value:
        return str(value)
    if value == {blank: ""}:  # What YAML makes of {class} without quotes.
        return f"{{{blank}}}"
    if columns := _columns_by_name(value):
        return columns
    raise ValueError(f"should be a pattern such as {advice}")


def _columns_by_name(value: Any) -> dict[str, str]:
    """Empty unless the value is a map from text to text."""
    columns = {as_text(name): as_text(column) for name, column in value.items()} if isinstance(value, Mapping) else {}
    return columns if all(isinstance(text, str) and text for pair in columns.items() for text in pair) else {}


def shorthand(key: str, keys: type[Keys]) -> BeforeValidator:
    """For a mapping that may be written as the text of its main key alone."""
    return BeforeValidator(lambda one: {key: one} if isinstance(one, str) else one, json_schema_input_type=str | keys)


def regular_expression(pattern: str) -> str:
    import polars as pl

    try:
        pl.Series([""]).str.contains(pattern)
        pl.Series([""]).str.contains(f"({pattern})")
    except pl.exceptions.PolarsError as error:
        reason = next((line[7:] for line in str(error).splitlines() if line.startswith("error: ")), "it is too large")
        raise ValueError(f"should be a regular expression, but {reason}") from None
    return pattern


def one_column(columns: str | Mapping[str, str] | None) -> str | None:
    return columns if isinstance(columns, str) and "{class}" not in columns else None


def as_switch(value: Any) -> bool | None:
    """True or false in any usual spelling, or None for another kind of value."""
    words = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
    if isinstance(value, Plain):
        return words.get(value.lower())
    return value if isinstance(value, bool) else None


def switch_or_names(value: Any) -> Any:
    if (switch := as_switch(value)) is not None:
        return switch
    names = as_list(value)
    if not isinstance(names, list | tuple):
        raise ValueError("should be true, false or a list of names")
    return [", ".join(map(str, name)) if isinstance(name, list | tuple) else str(as_text(name)) for name in names]


def filled(text: str) -> str:
    if not text.strip():
        raise ValueError("should not be empty")
    return text


def distinct(items: tuple[Any, ...]) -> tuple[Any, ...]:
    seen = set()
    for item in items:
        if repr(item) in seen:
            raise ValueError(f"lists {item!r} twice")
        seen.add(repr(item))
    return items


def rising(edges: tuple[float, ...]) -> tuple[float, ...]:
    if any(low >= high for low, high in pairwise(edges)):
        raise ValueError("should go from the lowest edge to the highest, each once")
    return edges


def separator(text: str) -> str:
    names = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
    character = names.get(text.lower(), text)
    if len(character.encode()) != 1 or character in '"\r\n':
        raise ValueError("should be one ASCII character, such as ';', or the word tab")
    return character


def encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError("should be an encoding that Python knows, such as cp1252, latin-1 or utf-16") from None
    return codecs.lookup(name).name


def folder_name(name: str) -> str:
    if re.search(r"[/\\\x00-\x1f\x7f]|^[.\s]|[.\s]$", name) or not 0 < len(name.encode()) <= 200:
        raise ValueError(
            "names the report's folder, so it takes 1 to 200 bytes, no slash, and no dot or space "
            "at either end (`title` takes any text)"
        )
    if name.casefold() == "index.html":
        raise ValueError("is taken by the page that lists the reports")
    return name


Text = Annotated[str, BeforeValidator(as_text, json_schema_input_type=Scalar)]
Name = Annotated[Text, AfterValidator(filled)]
Names = Annotated[tuple[Name, ...], BeforeValidator(as_list, json_schema_input_type=Scalar | list[Scalar])]
SomeNames = Annotated[Names, Field(min_length=1), AfterValidator(distinct)]
OneOrByClass = Annotated[
    str | dict[str, str],
    BeforeValidator(one_or_by_class, json_schema_input_type=Scalar | list[Scalar] | dict[str, Scalar]),
]
RegularExpression = Annotated[Name, AfterValidator(regular_expression)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(as_list, json_schema_input_type=Scalar | list[Scalar])]
Numeric = BeforeValidator(as_number)
Number = Annotated[float, Numeric]
Seed = Annotated[int, Field(ge=0, lt=2**32), Numeric]
Count = Annotated[int, Field(ge=1), Numeric]
Value = Annotated[Any, BeforeValidator(typed)]
Values = Annotated[tuple[Value, ...], Field(min_length=1), BeforeValidator(as_list), AfterValidator(distinct)]
SwitchOrNames = Annotated[
    bool | tuple[str, ...],
    BeforeValidator(switch_or_names, json_schema_input_type=Scalar | list[Scalar | list[Scalar]]),
]
