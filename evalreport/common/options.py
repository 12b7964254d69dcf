"""The options of metrics and analyses: declared as annotated attributes, and checked against the config."""

import dataclasses
import inspect
import re
from typing import Any, ClassVar, Literal, Self, dataclass_transform, get_args, get_origin, get_type_hints

import numpy as np
from pydantic import TypeAdapter, ValidationError

from evalreport.common.errors import PluginError, Problems, RefusedError, did_you_mean


@dataclass_transform(kw_only_default=True, frozen_default=True, eq_default=False)
class Configurable:
    """Annotated attributes of a subclass become its options, which the config sets and pydantic checks."""

    name: ClassVar[str]
    noun: ClassVar[str]
    """What messages call it."""
    common_options: ClassVar[tuple[str, ...]] = ("as",)
    """The keys that the config takes beside the options."""

    def __init_subclass__(cls) -> None:
        # Dataclasses would ignore `average = "micro"` in a subclass, for want of an annotation.
        inherited: tuple[dataclasses.Field[Any], ...] = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
        for option in inherited:
            if option.name in vars(cls):
                cls.__annotations__ = {option.name: _hint(cls, option.name), **inspect.get_annotations(cls)}
        for name, hint in inspect.get_annotations(cls).items():
            if isinstance(default := vars(cls).get(name), list | dict | set) and "ClassVar" not in str(hint):
                setattr(cls, name, dataclasses.field(default_factory=default.copy))
        # Making a dataclass is slow, so a class that adds nothing to its parent's options keeps what it inherits.
        adds_to_them = inspect.get_annotations(cls) or cls.__bases__[1:] or "__post_init__" in vars(cls)
        if adds_to_them or not dataclasses.is_dataclass(cls):
            dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)

    @classmethod
    def summary(cls) -> str:
        return " ".join(inspect.cleandoc(vars(cls).get("__doc__") or "").split("\n\n")[0].split())

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Each option's default, which is `dataclasses.MISSING` if the config must give it."""
        return {
            option.name: option.default if option.default_factory is dataclasses.MISSING else option.default_factory()
            for option in dataclasses.fields(cls)  # type: ignore[arg-type]
            if not hasattr(_base(cls), option.name) and option.name != "name"
        }

    @classmethod
    def configured(cls, options: dict[str, Any]) -> Self:
        """An instance with checked options."""
        if lacking := sorted(getattr(cls, "__abstractmethods__", ())):
            raise PluginError(f"The {cls.noun} '{cls.name}' ({cls.__qualname__}) lacks the method `{lacking[0]}`.")
        known, problems, checked = cls.defaults(), Problems(), {}
        for name, value in options.items():
            if name not in known:
                hint = (
                    did_you_mean(name, [*known, *cls.common_options])
                    or f" It takes: {', '.join([*known, *cls.common_options])}."
                )
                if name in vars(cls) and not hasattr(_base(cls), name):
                    hint = f" To make it one, give it a type, as in `{name}: float = ...`."
                problems.add(f"The {cls.noun} '{cls.name}' has no option '{name}'.{hint}")
                continue
            try:
                checked[name] = TypeAdapter(_hint(cls, name)).validate_python(value)
            except ValidationError as error:
                problems.add(f"The option '{name}' of '{cls.name}' is {value!r}. {error.errors()[0]['msg']}.")
                continue
            if isinstance(value, bool) and not isinstance(checked[name], bool):  # pydantic would take it for 1 or 0
                problems.add(f"The option '{name}' of '{cls.name}' is {str(value).lower()}, where a number is needed.")
        for name in known:
            if known[name] is dataclasses.MISSING and name not in options:
                problems.add(f"The {cls.noun} '{cls.name}' needs the option '{name}'.")
        problems.refuse_if_any()
        try:
            return cls(**checked)
        except ValueError as error:  # from its `__post_init__`
            raise RefusedError(f"The options of '{cls.name}' do not go together: {error}") from error


def _base(cls: type) -> type:
    """`Metric` or `Analysis`, whose own attributes are never options."""
    return next(base for base in cls.__mro__ if Configurable in base.__bases__)


def _hint(cls: type, option: str) -> Any:
    """One option's type. The other annotations may name things that only a type checker imports."""
    owner = next(base for base in cls.__mro__ if option in inspect.get_annotations(base))
    annotations = {option: inspect.get_annotations(owner)[option]}
    alone = type(owner.__name__, (), {"__module__": owner.__module__, "__annotations__": annotations})
    return get_type_hints(alone, localns=dict(vars(owner)), include_extras=True)[option]


def option_choices(owner: type, option: str) -> list[Any]:
    """The values that an option's `Literal` allows."""
    hint = _hint(owner, option)
    return [value for part in (hint, *get_args(hint)) if get_origin(part) is Literal for value in get_args(part)]


def plain(value: Any) -> Any:
    """For JSON that is the same in every process: sets are sorted, and no address shows."""
    match value:
        case dict():
            return {str(key): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
        case set() | frozenset():
            return sorted(map(plain, value), key=repr)
        case np.ndarray() | np.generic():
            return plain(value.tolist())
        case float() if value.is_integer():
            return int(value)
        case None | int() | float() | str():
            return value
    return re.sub(r" at 0x[0-9a-fA-F]+", "", str(value))
