"""The keys that kinds of task add to datasets and models."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, ClassVar, Literal, Self, TypeVar

from pydantic import ModelWrapValidatorHandler, PrivateAttr, model_validator

from evalreport.config.forms import Keys, refuse_unknown
from evalreport.core.kinds import registered_kinds

LINES_COLUMN = "text"
"""The one column of a file of lines, which need not be named."""
Contents = Literal["numbers", "labels", "cells"]
"""What a column holds: numbers, a few labels that recur, or anything, such as texts and lists."""


class KindKeys(Keys):
    """The keys that one kind of task adds to a dataset or to a model. Each is a pydantic field with a default."""

    columns: ClassVar[Mapping[str, Contents]] = {}
    """The keys that name a column, a map of columns or a pattern such as `q{level}`, with what those hold.

    A dataset's are part of its truth, and a model's are its predictions. In a pattern, `{class}` stands for any text
    and any other blank for a number.
    """
    only_with: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """For a key, the keys of which one must stand beside it."""
    not_with: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """For a key, the keys that must not stand beside it."""
    may_name_target: ClassVar[bool] = False
    """Whether a model's column may be the target itself, which is otherwise refused as a slip."""

    @classmethod
    @cache
    def unset(cls) -> Self:
        return cls.model_construct()


Own = TypeVar("Own", bound=KindKeys)


class OpenKeys(Keys):
    """A mapping in the config that also takes the keys of every kind of task."""

    declared_as: ClassVar[str]
    """The member of `TaskKind` that holds a kind's keys for this mapping."""
    _of_kinds: Mapping[str, Any] = PrivateAttr(default={})

    @model_validator(mode="wrap")
    @classmethod
    def _without_keys_of_kinds(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(given, Mapping) or given.keys() <= cls.keys_by_name().keys():
            return validate(given)
        of_kinds = {key: form for keys in cls.keys_of_kinds() for key, form in keys.keys_by_name().items()}
        refuse_unknown(given, cls.keys_by_name() | of_kinds)
        taken = {key: value for key, value in given.items() if key in of_kinds}
        spec = validate({key: value for key, value in given.items() if key not in taken})
        spec._of_kinds = taken
        list(spec.kind_keys())  # their mistakes are reported as this mapping's
        return spec

    @classmethod
    def keys_of_kinds(cls) -> list[type[KindKeys]]:
        return [keys for kind in registered_kinds() if (keys := getattr(kind, cls.declared_as)) is not KindKeys]

    def keys_of(self, keys: type[Own]) -> Own:
        """One kind's keys, with the defaults of those that the config leaves out."""
        given = {key: self._of_kinds[key] for key in keys.keys_by_name() if key in self._of_kinds}
        return keys.model_validate(given) if given else keys.unset()

    def kind_keys(self) -> Iterator[KindKeys]:
        """The keys of each kind of which the config sets any."""
        for keys in self.keys_of_kinds() if self._of_kinds else ():
            if (own := self.keys_of(keys)).given:
                yield own

    def kind_columns(self) -> dict[str, tuple[str | Mapping[str, str], Contents]]:
        """For each key of a kind that names columns, its value and what they hold."""
        return {
            key: (named, own.columns[key])
            for own in self.kind_keys()
            for key, named in own.given.items()
            if key in own.columns
        }

    @property
    def given(self) -> dict[str, Any]:
        return super().given | {key: value for own in self.kind_keys() for key, value in own.given.items()}

    def with_keys(self, **keys: Any) -> Self:
        """A copy with these keys, written as in a config. None takes a key out."""
        return self.model_validate({**super().given, **self._of_kinds, **keys})
