"""What all metrics have in common: a name, options, and a formula over a statistic."""

import dataclasses
import inspect
import json
import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, Self, dataclass_transform, get_type_hints

from pydantic import TypeAdapter, ValidationError

from evalreport.errors import Problems, RefusedError, did_you_mean
from evalreport.metrics.estimate import Context, Estimate, Setup
from evalreport.plugins import Registry
from evalreport.statistics.base import Statistic
from evalreport.task import Kind, Model, Task

Needs = Literal["labels", "scores", "probabilities", "features", "target"]


@dataclass_transform(kw_only_default=True, frozen_default=True, eq_default=False)
class _Options:
    """Annotated attributes of a subclass become its options."""

    def __init_subclass__(cls) -> None:
        for name, hint in inspect.get_annotations(cls).items():
            if isinstance(default := vars(cls).get(name), list | dict | set) and "ClassVar" not in str(hint):
                setattr(cls, name, dataclasses.field(default_factory=default.copy))
        dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)


class Metric(_Options, ABC):
    """A subclass with a `name` is in the registry. Its docstring's first paragraph is its help on the page."""

    name: ClassVar[str]
    synonyms: ClassVar[tuple[str, ...]] = ()
    kind: ClassVar[Kind] = "classification"
    better: ClassVar[Literal["higher", "lower"] | None] = "higher"
    bounds: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    formula: ClassVar[str] = ""
    needs: ClassVar[tuple[Needs, ...]] = ()
    undefined_when: ClassVar[str] = "its formula divides by zero"
    grows_with_rows: ClassVar[bool] = False
    """True for a count or a total, by which slices of different sizes cannot be compared."""
    flatters_majority: ClassVar[bool] = False
    """Whether always predicting the commonest class can look good on it, which the verdict then checks for."""
    version: ClassVar[int] = 1
    """Raise it when the meaning changes, so that history does not compare old values with new."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            if cls.better not in ("higher", "lower", None):
                raise RefusedError(
                    f"The metric '{cls.name}' has better = {cls.better!r}. Use 'higher' or 'lower'."
                )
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
            option.name: option.default
            if option.default_factory is dataclasses.MISSING
            else option.default_factory()
            for option in dataclasses.fields(cls)
            if not hasattr(Metric, option.name) and option.name != "name"
        }

    @classmethod
    def configured(cls, options: dict[str, Any]) -> Self:
        """An instance with checked options."""
        known, problems, checked = cls.defaults(), Problems(), {}
        for name, value in options.items():
            if name not in known:
                hint = did_you_mean(name, [*known, "as"]) or f" It takes: {', '.join([*known, 'as'])}."
                problems.add(f"The metric '{cls.name}' has no option '{name}'.{hint}")
                continue
            try:
                checked[name] = TypeAdapter(get_type_hints(cls, include_extras=True)[name]).validate_python(
                    value
                )
            except ValidationError as error:
                problems.add(f"The option '{name}' of '{cls.name}' is {value!r}. {error.errors()[0]['msg']}.")
        for name in known:
            if known[name] is dataclasses.MISSING and name not in options:
                problems.add(f"The metric '{cls.name}' needs the option '{name}'.")
        problems.refuse_if_any()
        return cls(**checked)

    @property
    def identity(self) -> str:
        """Its name with the options that were changed, the same whatever a config calls it."""
        changed = {
            name: value
            for name, default in self.defaults().items()
            if (value := getattr(self, name)) != default
        }
        return self.name + (
            json.dumps(changed, sort_keys=True, separators=(",", ":"), default=str) if changed else ""
        )


METRICS = Registry[Metric]("metric", builtins="evalreport.metrics.builtin", entry_points="evalreport.metrics")
