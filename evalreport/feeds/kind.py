"""What a kind of task provides, and the registry of kinds. Outside `kinds/`, only this file names one."""

from __future__ import annotations

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from evalreport.common.resources import Resources
    from evalreport.core.batch import Batch, Feed, Prediction
    from evalreport.core.task import Model, Task
    from evalreport.data.columns.finding import ExtraReads
    from evalreport.data.columns.layout import Layout
    from evalreport.data.dataset import Dataset
    from evalreport.feeds.lineup import Entrant, Lineup
    from evalreport.guessing.guess import Clues, Guess
    from evalreport.metrics.base import Metric
    from evalreport.report.view import View
    from evalreport.statistics.base import Statistic
    from evalreport.statistics.census import Population

KIND_NAMES = ("classification", "regression", "multilabel", "clustering")
"""Each is a folder of `kinds/`, whose `kind.py` defines `KIND`. A dataset's tasks come in this order."""
DEFAULT_KIND = KIND_NAMES[0]
"""The kind of a metric that names none."""
IF_AMOUNTS = "If the target is an amount to predict, set `task: regression` on the dataset."
"""The advice for numbers that do not look like classes."""


class Claim(IntEnum):
    """How sure a kind is that a model on a dataset is its own. The surest kind gets the model."""

    NONE = 0
    FALLBACK = 1
    """It can evaluate the model if no other kind wants it."""
    BY_DATA = 2
    BY_TASK_KEY = 3
    BY_MODEL = 4


class TaskKind(ABC):
    """All that is particular to one kind of task. Its metrics and sections are found in its folder."""

    name: ClassVar[str]
    model_noun: ClassVar[str]
    """What messages call one of its models."""
    model_keys: ClassVar[frozenset[str]]
    """The keys that its models may have, among those that not every kind uses."""
    baseline_name: ClassVar[str] = "majority baseline"
    supervised: ClassVar[bool] = True
    """Whether its models predict the target."""
    predicts_amounts: ClassVar[bool] = False
    """Whether its target and predictions are read only as numbers, so that a stream need not keep their text."""
    function_inputs: ClassVar[tuple[str, ...]] = ()
    """The values of `input` that make a function one of its metrics."""
    unasked_metrics: ClassVar[Mapping[str, Callable[[Task], bool]]] = {}
    """Metrics that are shown without being listed, each with the test of when."""
    error_metrics: ClassVar[tuple[str, ...]] = ()
    """Metrics that average each row's own error, in order of preference. Weak slices are sought on one."""
    group_metrics: ClassVar[tuple[str, ...]] = ()
    """The metrics on which groups are compared when the config names none."""

    @abstractmethod
    def claims(self, entrant: Entrant) -> Claim:
        """Whether this model, on this dataset, is of this kind."""

    def problems(self, entrant: Entrant) -> Iterator[str]:
        """Why a model that it claimed cannot be evaluated, as far as the config and the headers show."""
        yield from ()

    @abstractmethod
    def reads_features(self, layout: Layout, lineup: Lineup, demand: ExtraReads) -> bool:
        """Whether its batches carry the features."""

    @abstractmethod
    def obstacle(self, layout: Layout, lineup: Lineup) -> str | None:
        """What needs all the rows in memory at once, if anything does."""

    @abstractmethod
    def feed(self, dataset: Dataset, lineup: Lineup, with_features: bool, resources: Resources) -> Feed:
        """Turn the target and the models' raw outputs into batches."""

    @abstractmethod
    def default_metrics(self, task: Task) -> list[str]:
        """What to compute when the config lists no metric of this kind. The first ranks the models."""

    def adopt(self, metric: Metric) -> Metric | None:
        """The metric as this kind computes it, or None if it has no use for it."""
        return metric if metric.kind in (self.name, None) else None

    def counted_as(self, statistic: Statistic[Any]) -> Statistic[Any]:
        """What stands in, for this kind, for a statistic that a shared section asks for."""
        return statistic

    def cells(self, layout: Layout, lineup: Lineup) -> int:
        """How many numbers a row of its batches holds beyond one for each column, for planning the memory."""
        return 0

    def baseline_statistic(self) -> Statistic[Any] | None:
        """What `baseline` must know of the truth besides the population."""
        return None

    def baseline(self, task: Task, population: Population, metrics: Sequence[Metric], tally: Any) -> Batch | None:
        """A few weighted rows on which models that know nothing score what they would on the whole dataset.

        On each metric, the best of these models is the baseline.
        """
        return None

    def guess(self, clues: Clues) -> Iterable[Guess]:
        """The ways to read a table as this kind, for `init`. They come from `guess.py` in its folder."""
        found: Iterable[Guess] = importlib.import_module(f"evalreport.kinds.{self.name}.guess").guesses(clues)
        return found

    def outcomes(self, batch: Batch, model: Model) -> Mapping[str, Any]:
        """For an export: each row's `truth`, `prediction`, `score` and `loss`, where the model has them."""
        return {}

    def thresholded_classes(self, task: Task) -> Sequence[int]:
        """The classes that a row is given when its score for them reaches a threshold."""
        return ()

    def with_thresholds(self, model: Model, thresholds: Sequence[float]) -> Model:
        """The model with a threshold for each of those classes."""
        return model

    def decided(self, task: Task, model: Model, prediction: Prediction) -> Prediction:
        """The prediction with the labels that the model's thresholds give."""
        return prediction

    def facts(self, view: View) -> Mapping[str, str]:
        """What the page says about the dataset besides its size, by heading."""
        return {}

    @abstractmethod
    def example(self, rows: int, classes: Sequence[str]) -> Batch:
        """Synthetic rows with a middling model named `model`, on which metrics, sections and analyses are checked."""


@cache
def kind_named(name: str) -> TaskKind:
    kind: TaskKind = importlib.import_module(f"evalreport.kinds.{name}.kind").KIND
    return kind


def all_kinds() -> list[TaskKind]:
    return [kind_named(name) for name in KIND_NAMES]


def packages_of_kinds(part: str, kinds: Sequence[str] = KIND_NAMES) -> list[str]:
    """Where the kinds keep their `metrics` or their `sections`."""
    return [f"evalreport.kinds.{name}.{part}" for name in kinds]
