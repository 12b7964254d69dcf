"""What all metrics have in common: a name, options, and a formula over a statistic."""

import dataclasses
import inspect
import json
import math
import re
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, Self, dataclass_transform, get_args, get_origin, get_type_hints

import numpy as np
from pydantic import TypeAdapter, ValidationError

from evalreport.errors import PluginError, Problems, RefusedError, did_you_mean
from evalreport.kinds import DEFAULT_KIND, packages_of_kinds
from evalreport.metrics.estimate import Context, Estimate, Setup
from evalreport.plugins import Registry, describe_in
from evalreport.statistics.base import Statistic
from evalreport.task import Kind, Model, Task

Requirement = Literal["labels", "scores", "probabilities", "features", "target"]
Side = Literal["class", "rest", "both"]

_NEEDS_A_SCALAR = re.compile(r"truth value of an array|to Python scalars|numpy.ndarray doesn't define")
_USE_NUMPY = ". A formula is given arrays: use np.where, np.maximum and np.sqrt in place of if, max and math.sqrt."


@dataclass_transform(kw_only_default=True, frozen_default=True, eq_default=False)
class _Options:
    """Annotated attributes of a subclass become its options."""

    def __init_subclass__(cls) -> None:
        # Dataclasses would ignore `average = "micro"` in a subclass, for want of an annotation.
        inherited: tuple[dataclasses.Field[Any], ...] = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
        for option in inherited:
            if option.name in vars(cls):
                cls.__annotations__ = {option.name: _hint(cls, option.name), **inspect.get_annotations(cls)}
        for name, hint in inspect.get_annotations(cls).items():
            if isinstance(default := vars(cls).get(name), list | dict | set) and "ClassVar" not in str(hint):
                setattr(cls, name, dataclasses.field(default_factory=default.copy))
        dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)


def _hint(cls: type, option: str) -> Any:
    """One option's type. The other annotations may name things that only a type checker imports."""
    owner = next(base for base in cls.__mro__ if option in inspect.get_annotations(base))
    annotations = {option: inspect.get_annotations(owner)[option]}
    alone = type(owner.__name__, (), {"__module__": owner.__module__, "__annotations__": annotations})
    return get_type_hints(alone, localns=dict(vars(owner)), include_extras=True)[option]


def option_choices(metric: type, option: str) -> list[Any]:
    """The values that an option's `Literal` allows."""
    hint = _hint(metric, option)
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


class Metric(_Options, ABC):
    """A subclass with a `name` is in the registry. Its docstring's first paragraph is its help on the page."""

    name: ClassVar[str]
    synonyms: ClassVar[tuple[str, ...]] = ()
    kind: ClassVar[Kind | None] = DEFAULT_KIND
    """None for a metric that suits every kind of task."""
    better: ClassVar[Literal["higher", "lower"] | None] = "higher"
    bounds: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    formula: ClassVar[str] = ""
    needs: ClassVar[tuple[Requirement, ...]] = ()
    uses_truth: ClassVar[bool] = True
    """If true, it is computed on the labelled rows. If false, on every row, and it is not given the truth."""
    undefined_when: ClassVar[str] = "its formula divides by zero"
    grows_with_rows: ClassVar[bool] = False
    """True for a count or a total, by which slices of different sizes cannot be compared."""
    flatters_majority: ClassVar[bool] = False
    """Whether always predicting the commonest class can look good on it, which the verdict then checks for."""
    rests_on_each_class: ClassVar[bool] = False
    """Whether a class with few rows weighs heavily in it, so that its intervals allow for that."""
    looks_at: ClassVar[Side] = "both"
    """Whose rows a class's value depends on. Only those must be numerous enough to judge it."""
    version: ClassVar[int] = 1
    """Raise it when the meaning changes, so that history does not compare old values with new."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            if cls.better not in ("higher", "lower", None):
                raise RefusedError(f"The metric '{cls.name}' has better = {cls.better!r}. Use 'higher' or 'lower'.")
            if isinstance(cls.synonyms, str) or "." in cls.name:
                raise RefusedError(f"The metric '{cls.name}' needs a name without dots, and a tuple as `synonyms`.")
            METRICS.add(cls)

    @abstractmethod
    def statistic(self, setup: Setup) -> Statistic[Any]:
        """What must be counted."""

    @abstractmethod
    def estimate(self, tally: Any, context: Context) -> Estimate:
        """The values and replicates, from the finished tally."""

    def columns(self) -> tuple[str, ...]:
        """The dataset's own columns that it reads."""
        return ()

    def averaging(self, task: Task) -> str | None:
        """How the overall value comes from the classes', if the metric exists for each class."""
        return None

    def is_macro(self, task: Task) -> bool:
        """Whether every class counts equally in the overall value, however few its rows."""
        return self.averaging(task) == "macro"

    def warning(self, value: float) -> str | None:
        """What to tell the user when the overall value suggests a mistake."""
        return None

    def unavailable(self, task: Task, model: Model) -> str | None:
        """Why the model does not offer what this metric needs."""
        lacks = {
            "labels": model.unlabelled,
            "scores": "the model has no scores" if model.scores == "none" else None,
            "probabilities": {
                "none": "the model has no probabilities",
                "margins": "the model's scores are not probabilities between 0 and 1",
            }.get(model.scores),
            "features": None if task.features or model.features else "the dataset has no features",
            "target": None if task.classes else "the dataset has no target",
        }
        return next((reason for need in self.needs if (reason := lacks[need])), None)

    @classmethod
    def summary(cls) -> str:
        return " ".join(inspect.cleandoc(vars(cls).get("__doc__") or "").split("\n\n")[0].split())

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Each option's default, which is `dataclasses.MISSING` if the config must give it."""
        return {
            option.name: option.default if option.default_factory is dataclasses.MISSING else option.default_factory()
            for option in dataclasses.fields(cls)
            if not hasattr(Metric, option.name) and option.name != "name"
        }

    @classmethod
    def configured(cls, options: dict[str, Any]) -> Self:
        """An instance with checked options."""
        if lacking := sorted(cls.__abstractmethods__):
            raise PluginError(f"The metric '{cls.name}' ({cls.__qualname__}) lacks the method `{lacking[0]}`.")
        known, problems, checked = cls.defaults(), Problems(), {}
        for name, value in options.items():
            if name not in known:
                hint = did_you_mean(name, [*known, "as"]) or f" It takes: {', '.join([*known, 'as'])}."
                if name in vars(cls) and not hasattr(Metric, name):
                    hint = f" To make it one, give it a type, as in `{name}: float = ...`."
                problems.add(f"The metric '{cls.name}' has no option '{name}'.{hint}")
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
                problems.add(f"The metric '{cls.name}' needs the option '{name}'.")
        problems.refuse_if_any()
        try:
            return cls(**checked)
        except ValueError as error:  # from its `__post_init__`
            raise RefusedError(f"The options of '{cls.name}' do not go together: {error}") from error

    @property
    def identity(self) -> str:
        """Its name with the options that were changed, the same whatever a config calls it."""
        changed = {
            name: value for name, default in self.defaults().items() if (value := getattr(self, name)) != default
        }
        return self.name + (json.dumps(plain(changed), sort_keys=True, separators=(",", ":")) if changed else "")

    def explain(self, error: Exception) -> str:
        """A failure in one line, with its place in the plugin's own code."""
        return describe_in(type(self).__module__, error) + (_USE_NUMPY if _NEEDS_A_SCALAR.search(str(error)) else "")


METRICS = Registry[Metric](
    "metric", builtins=["evalreport.metrics.builtin", *packages_of_kinds("metrics")], entry_points="evalreport.metrics"
)
