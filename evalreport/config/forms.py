"""The kinds of value that keys take, each with the forms in which people type it."""

import re
from collections import Counter
from collections.abc import Mapping
from datetime import date
from functools import cache
from numbers import Real
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WrapValidator, model_validator

from evalreport.config.document import Plain, typed

Scalar = str | float | bool
Item = TypeVar("Item")


class UnknownKeyError(ValueError):
    def __init__(self, key: Any, known: Mapping[str, Any]) -> None:
        super().__init__(key)
        self.key, self.known = key, known


def refuse_unknown(given: Mapping[Any, Any], known: Mapping[str, Any]) -> None:
    if unknown := [key for key in given if key not in known]:
        raise UnknownKeyError(unknown[0], known)


class Keys(BaseModel):
    """A mapping in the config. A key without a value counts as not given."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_and_filled(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        refuse_unknown(given, cls.keys_by_name())
        return {key: value for key, value in given.items() if not _is_blank(key, value)}

    @classmethod
    @cache
    def keys_by_name(cls) -> dict[str, Any]:
        """Each key as users type it, with its type."""
        return {field.alias or name: field.annotation for name, field in cls.model_fields.items()}

    @property
    def given(self) -> dict[str, Any]:
        """The keys that the config sets, as users type them, with their values."""
        return {type(self).model_fields[name].alias or name: getattr(self, name) for name in self.model_fields_set}


def optional(description: str, default: Any = None, alias: str | None = None) -> Any:
    """Declares a key that may be left out. Editors and `init` show the description."""
    return Field(default=default, alias=alias, description=description)


def _is_blank(key: str, value: Any) -> bool:
    if isinstance(value, Plain):
        return value in (("", "~") if key in ("positive", "class", "noise") else ("", "~", "null"))
    # In Python, None is also the value that `uncertainty: false` stands for.
    return value is None and key != "uncertainty"


def as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | Real | date) else value


def as_name(value: Any) -> Any:
    if isinstance(value, str) and not value.strip():
        raise ValueError("should not be empty")
    return as_text(value)


def as_number(value: Any) -> Any:
    number = Plain(value.strip()).value if isinstance(value, str) else value
    if isinstance(number, bool) or not isinstance(number, Real):
        raise ValueError("should be a number, written like 3 or 0.25")
    return number


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | Real | Mapping | BaseModel) else value


def column_or_map(form: str, advice: str) -> BeforeValidator:
    """For a text that has this form, such as a pattern of columns, or else a map from names to columns."""

    def read(value: Any) -> Any:
        if value in ({"class": ""}, {"level": ""}):  # What YAML makes of {class} without quotes.
            value = f"{{{next(iter(value))}}}"
        if isinstance(text := as_text(value), str) and re.search(form, text):
            return text
        columns = {as_text(name): as_text(one) for name, one in value.items()} if isinstance(value, Mapping) else {}
        if columns and all(isinstance(text, str) and text for pair in columns.items() for text in pair):
            return columns
        raise ValueError(f"should be {advice}")

    return BeforeValidator(read, json_schema_input_type=Scalar | dict[str, Scalar])


def by_own_names(value: Any) -> Any:
    """A list of columns is a map in which each goes by its own name."""
    return {str(as_text(name)): name for name in value} if isinstance(value, list | tuple) else value


def _one_or_several(value: Any) -> Any:
    return value[0] if isinstance(value, list | tuple) and len(value) == 1 else by_own_names(value)


def shorthand(key: str, keys: type[Keys]) -> BeforeValidator:
    """For a mapping that may be written as the value of its main key alone."""
    return BeforeValidator(
        lambda one: one if isinstance(one, Mapping | keys) else {key: one}, json_schema_input_type=Scalar | keys
    )


def either(advice: str) -> WrapValidator:
    """For a key with several forms, each of which would word a mistake in its own way."""

    def read(value: Any, validate: Any) -> Any:
        try:
            return validate(value)
        except ValueError:
            raise ValueError(f"should be {advice}") from None

    return WrapValidator(read)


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


def distinct(items: tuple[Any, ...]) -> tuple[Any, ...]:
    for item, times in Counter(map(repr, items)).most_common(1):
        if times > 1:
            raise ValueError(f"lists {item} twice")
    return items


Many = Annotated[tuple[Item, ...], BeforeValidator(as_list)]
"""A list, of which one item needs no brackets."""
Text = Annotated[str, BeforeValidator(as_text)]
Name = Annotated[str, BeforeValidator(as_name)]
Names = Many[Name]
SomeNames = Annotated[Names, Field(min_length=1), AfterValidator(distinct)]
OneOrByClass = Annotated[
    str | dict[str, str],
    column_or_map(r"\S", 'a column, a pattern such as "true_{class}", or a map from class to column'),
    BeforeValidator(_one_or_several, json_schema_input_type=Scalar | list[Scalar] | dict[str, Scalar]),
]
RegularExpression = Annotated[Name, AfterValidator(regular_expression)]
Numeric = BeforeValidator(as_number)
Number = Annotated[float, Numeric]
Seed = Annotated[int, Field(ge=0, lt=2**32), Numeric]
Count = Annotated[int, Field(ge=1), Numeric]
Value = Annotated[Any, BeforeValidator(typed)]
Values = Annotated[Many[Value], Field(min_length=1), AfterValidator(distinct)]
SwitchOrNames = Annotated[
    bool | tuple[str, ...],
    BeforeValidator(switch_or_names, json_schema_input_type=Scalar | list[Scalar | list[Scalar]]),
]
