"""What all metrics have in common: a name, options, and a formula over a statistic."""

import json
import math
import re
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np

from evalreport.common.arrays import Floats, Ints
from evalreport.common.errors import RefusedError
from evalreport.common.options import Configurable, plain
from evalreport.common.plugins import Registry, describe_in
from evalreport.core.kinds import DEFAULT_KIND, packages_of_kinds
from evalreport.core.task import Kind, Model, Task
from evalreport.metrics.estimate import OVERALL, Context, Estimate, MetricSetup, Stack
from evalreport.statistics.base import Statistic

Requirement = Literal["labels", "scores", "probabilities", "features", "target"]
Side = Literal["class", "rest", "both"]

_NEEDS_A_SCALAR = re.compile(r"truth value of an array|to Python scalars|numpy.ndarray doesn't define")
_USE_NUMPY = ". A formula is given arrays: use np.where, np.maximum and np.sqrt in place of if, max and math.sqrt."
Average = Literal["macro", "micro", "weighted", "samples"]


class Metric(Configurable, ABC):
    """A subclass with a `name` is in the registry. Its docstring's first paragraph is its help on the page."""

    noun = "metric"
    display_name: ClassVar[str] = ""
    """What pages call it in the middle of a sentence, if its name reads badly. `{k}` stands for the option `k`."""
    synonyms: ClassVar[tuple[str, ...]] = ()
    named_at_k: ClassVar[bool] = False
    """Whether its option `k` is part of its name in the results, as in `ndcg@10`, however the config wrote it."""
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
    flatters_many_clusters: ClassVar[bool] = False
    """Whether splitting clusters always improves it, so that it cannot choose their number."""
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
    def statistic(self, setup: MetricSetup) -> Statistic[Any]:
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

    def signature(self, task: Task) -> str:
        """The conventions that a reader needs to get the same number elsewhere, such as `tok:13a|case:mixed`."""
        return ""

    def depends_on_levels(self) -> bool:
        """Whether it means something else for a model that predicts other quantiles."""
        return False

    def is_macro(self, task: Task) -> bool:
        """Whether every class counts equally in the overall value, however few its rows."""
        return self.averaging(task) == "macro"

    def allows_for_rare_classes(self, task: Task) -> bool:
        """Whether the overall value can be judged however few rows some classes have."""
        return False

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
                "margins": "the model's scores are not probabilities",
            }.get(model.scores),
            "features": None if task.features or model.features else "the dataset has no features",
            "target": None if task.classes else "the dataset has no target",
        }
        return next((reason for need in self.needs if (reason := lacks[need])), None)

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


class StackedMetric(Metric):
    """Estimates many slices and models in one call. A subclass with an `estimate` of its own gets one at a time."""

    @abstractmethod
    def estimate_stack(self, stack: Stack) -> list[Estimate]:
        """An estimate for each tally. If it raises, the engine asks for each alone."""

    def estimate(self, tally: Any, context: Context) -> Estimate:
        return self.estimate_stack(Stack([tally], [context]))[0]


METRICS = Registry[Metric](
    "metric", builtins=["evalreport.metrics.builtin", *packages_of_kinds("metrics")], entry_points="evalreport.metrics"
)


class Averaged(Metric):
    """A metric that exists for each class, and the ways from their values to an overall one."""

    rests_on_each_class = True
    default_average: ClassVar[Average] = "macro"
    undefined_as: ClassVar[float | None] = None
    """What a class without a value counts as in an average. By default it is left out."""

    average: Average | None = None

    def averaging(self, task: Task) -> str:
        return self.average or ("positive" if task.positive is not None else self.default_average)

    def _positive_only(self, by_class: Estimate, task: Task) -> Estimate:
        index = task.positive
        assert index is not None
        column = by_class.classes.searchsorted(index)
        replicates = None if by_class.replicates is None else by_class.replicates[:, column]
        overall = Estimate.overall(by_class.value[column], replicates, by_class.notes.get(index))
        classical = {OVERALL: by_class.classical[index]} if index in by_class.classical else {}
        margins = {OVERALL: by_class.margins[index]} if index in by_class.margins else {}
        return replace(overall, classical=classical, margins=margins)

    def _mean(
        self, by_class: Estimate, drawn: Floats | None, weights: Floats, drawn_weights: Floats, task: Task
    ) -> Estimate:
        """The weighted mean over classes. Which classes have a value is settled by the observed rows."""
        undefined = np.isnan(by_class.value)

        def mean(values: Floats, shares: Floats) -> Floats:
            if undefined.any():
                shares = shares * ~undefined if self.undefined_as is None else shares
                values = np.where(undefined, self.undefined_as or 0, values)
            return np.asarray((values @ shares if shares.ndim == 1 else (values * shares).sum(-1)) / shares.sum(-1))

        replicates = None if drawn is None else mean(drawn, drawn_weights)
        overall = Estimate.overall(float(mean(by_class.value, weights)), replicates)
        if np.isfinite(overall.value[0]) and (skipped := undefined & (weights > 0)).any():
            treatment = "left out of" if self.undefined_as is None else f"counted as {self.undefined_as:g} in"
            names = _class_names(by_class.classes[skipped], task)
            overall = overall.noting(f"undefined for {names}, and {treatment} the average")
        return overall.recentred()

    def _completed(self, overall: Estimate, by_class: Estimate, task: Task) -> Estimate:
        if len(task.classes) == 2 and task.positive is None and self.average is None:
            overall = overall.noting(f"no class is positive, so this is the {self.default_average} average of both")
        return overall.with_classes(by_class)


def _class_names(classes: Ints, task: Task) -> str:
    names = ", ".join(f"'{task.classes[index]}'" for index in classes[:3])
    return f"class {names}" if len(classes) == 1 else f"{len(classes):,} classes ({names}{', …' * (len(classes) > 3)})"
