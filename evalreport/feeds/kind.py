"""What a kind of task provides."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, Protocol

import numpy as np
import polars as pl

from evalreport.config.kind_keys import KindKeys
from evalreport.config.schema import Config, ModelSpec
from evalreport.core.batch import Batch, Prediction
from evalreport.core.kinds import KINDS, instance_of, registered_kinds
from evalreport.core.task import Model, Task
from evalreport.data.columns.layout import Layout, config_key
from evalreport.data.columns.sources import Sources
from evalreport.feeds.cells import Cells
from evalreport.feeds.unit_table import UnitTable
from evalreport.metrics.base import Metric
from evalreport.models.traits import Role
from evalreport.statistics.base import Statistic
from evalreport.statistics.census import Population


@dataclass(frozen=True)
class Entrant:
    """One entry of the config's models, on one dataset."""

    layout: Layout
    name: str
    role: Role | None
    """What its estimator is, or None for columns."""
    known_roles: Mapping[str, Role | None]
    """The roles of the config's models, as far as they are known."""

    @property
    def spec(self) -> ModelSpec:
        return self.layout.config.models[self.name]

    def where(self, *keys: str) -> str:
        return self.layout.config.where("models", self.name, *keys)

    @property
    def predicts(self) -> bool:
        """Whether the config says where its predictions are."""
        outputs = self.layout.outputs.get(self.name)
        return outputs is None or any(config_key(key) != "measures" for key in outputs)


class Claim(IntEnum):
    """How sure a kind is that a model on a dataset is its own. The surest kind gets the model."""

    NONE = 0
    FALLBACK = 1
    """It can evaluate the model if no other kind wants it."""
    BY_DATA = 2
    BY_TASK_KEY = 3
    BY_MODEL = 4


@dataclass(frozen=True)
class Example:
    """A few made-up units to check metrics on: a table with one row for each, and the keys that name its columns."""

    table: pl.DataFrame
    dataset: Mapping[str, Any]
    models: Mapping[str, Mapping[str, Any]]
    """A middling model named `model`, and a worse one named `rival`."""

    @staticmethod
    def with_shuffled_rival(
        truth: Mapping[str, Any], dataset: Mapping[str, Any], outputs: Mapping[str, Any], model: Mapping[str, str]
    ) -> "Example":
        """From the columns and the keys of a dataset and of one model. The rival mixes up a third of its outputs."""
        own, random = pl.DataFrame(dict(outputs)), np.random.default_rng(0)
        mixed = np.where(random.random(len(own)) < 1 / 3, random.permutation(len(own)), np.arange(len(own)))
        table = pl.DataFrame(dict(truth)).hstack(own).hstack(own[mixed].select(pl.all().name.prefix("rival_")))
        return Example(table, dataset, {"model": model, "rival": {key: f"rival_{name}" for key, name in model.items()}})


class Shown(Protocol):
    """A task on its page."""

    @property
    def task(self) -> Task: ...

    @property
    def averaging(self) -> list[str]: ...


class TaskKind:
    """A kind of task. A subclass registers itself under its `name`, which is what a dataset's `task` then takes.

    It needs `name`, `truth`, `prediction` and `default_metrics`. Every other member has a default.
    """

    name: ClassVar[str]
    unit: ClassVar[str] = "row"
    """What pages and messages call one of the things that are sampled independently."""
    units: ClassVar[str] = "rows"
    model_noun: ClassVar[str] = "model"
    """What messages call one of its models."""
    order: ClassVar[int] = 100
    """A dataset's tasks come in this order, and of equal claims the first wins."""

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            KINDS.add(cls)

    # Its keys in the config

    dataset_keys: ClassVar[type[KindKeys]] = KindKeys
    model_keys: ClassVar[type[KindKeys]] = KindKeys
    shared_keys: ClassVar[Collection[str]] = ("prediction", "extract")
    """Which of `prediction`, `score`, `scores`, `threshold`, `invalid` and `extract` its models may have."""
    numeric_keys: ClassVar[Collection[str]] = ()
    """Which of `target`, `prediction` and `scores` hold numbers."""
    optional_keys: ClassVar[Collection[str]] = ()
    """The keys whose cells may be empty. Any other empty cell is a missing value."""
    supervised: ClassVar[bool] = True
    """Whether its models predict the target."""

    def claims(self, entrant: Entrant) -> Claim:
        """Whether this model, on this dataset, is of this kind."""
        if entrant.role not in (None, "predictor"):
            return Claim.NONE
        if entrant.layout.spec.task:
            return Claim.BY_TASK_KEY if entrant.layout.spec.task == self.name else Claim.NONE
        own = (entrant.layout.spec.keys_of(self.dataset_keys), entrant.spec.keys_of(self.model_keys))
        return Claim.BY_DATA if any(keys.given.keys() & keys.columns.keys() for keys in own) else Claim.NONE

    def problems(self, entrant: Entrant) -> Iterable[str]:
        """Why a model that it claimed cannot be evaluated, as far as the config and the headers show."""
        return ()

    # From the tables to batches

    def unit_table(self, sources: Sources) -> UnitTable | None:
        """One row for each unit, from files that have several for each or a format of their own.

        It is asked before any table is opened, if the dataset's `task` is this kind or is not given. None means that
        the files are to be read as they are.
        """
        return None

    def reread(self, layout: Layout) -> Layout:
        """The layout as this kind reads it, where it sees its own data in another kind's form. It precedes `claims`."""
        return layout

    def survey(self, parts: Iterable[tuple[Cells, Sequence[Cells]]]) -> Mapping[str, Any]:
        """The fields of `Task`, such as `classes` and `details`, that only all the units can settle.

        Each part has the dataset's cells and each model's. Rows are read for it only if it looks at the parts.
        """
        return {}

    def truth(self, cells: Cells) -> Any:
        """`Batch.target` for some units: an array, a list, a polars Series or frame, or a dataclass of those."""
        raise NotImplementedError(f"the kind '{self.name}' needs a method `truth`")

    def prediction(self, cells: Cells) -> Any:
        """One model's `Prediction.values` for some units, in such a type, or else its whole `Prediction`."""
        raise NotImplementedError(f"the kind '{self.name}' needs a method `prediction`")

    def feeder(self) -> type[Any] | None:
        """A `Feeder` of its own, in place of the one that calls the three methods above. Estimators need one."""
        return None

    def numbers_per_unit(self, layout: Layout, models: Sequence[str]) -> int:
        """How many numbers its batches hold for a unit beyond one for each column, for planning the memory."""
        return 0

    def example(self, rows: int, classes: Sequence[str]) -> Example:
        """Made-up units for `check_metric`. A kind without classes ignores them."""
        raise NotImplementedError(f"the kind '{self.name}' has no `example` to check a metric on")

    # Its metrics

    function_inputs: ClassVar[tuple[str, ...]] = ()
    """The values of `input` that make a function one of its metrics."""
    unasked_metrics: ClassVar[Mapping[str, Callable[[Task], bool]]] = {}
    """Metrics that are shown without being listed, each with the test of when."""
    error_metrics: ClassVar[tuple[str, ...]] = ()
    """Metrics that average each unit's own error, in order of preference. Weak slices are sought on one."""
    group_metrics: ClassVar[tuple[str, ...]] = ()
    """The metrics on which groups are compared when the config names none."""

    def default_metrics(self, task: Task) -> list[Any]:
        """What to compute when the config lists no metric of this kind. The first ranks the models."""
        raise NotImplementedError(f"the kind '{self.name}' needs a method `default_metrics`")

    def unasked_analyses(self, config: Config) -> list[str]:
        """The analyses that run on this config without being listed."""
        return []

    def adopt(self, metric: Metric) -> Metric | None:
        """The metric as this kind computes it, or None if it has no use for it."""
        return metric if metric.kind in (self.name, None) else None

    def scale_of(self, metric: Metric) -> tuple[Metric, int] | None:
        """What an error grows with anyway, such as the mean amount, and with which power. Flags allow for that."""
        return None

    def counted_as(self, statistic: Statistic[Any]) -> Statistic[Any]:
        """What stands in, for this kind, for a statistic that a shared section asks for."""
        return statistic

    # The model that knows nothing

    baseline_name: ClassVar[str] = "majority baseline"

    def baseline_statistic(self, task: Task) -> Statistic[Any] | None:
        """What `baseline` must know of the truth besides the population."""
        return None

    def baseline(self, task: Task, population: Population, metrics: Sequence[Metric], tally: Any) -> Batch | None:
        """A few weighted rows on which models that know nothing score what they would on the whole dataset.

        On each metric, the best of these models is the baseline.
        """
        return None

    # Thresholds

    def thresholded_classes(self, task: Task) -> Sequence[int]:
        """The classes that a row is given when its score for them reaches a threshold."""
        return ()

    def with_thresholds(self, model: Model, thresholds: Sequence[float]) -> Model:
        """The model with a threshold for each of those classes."""
        return model

    def decided(self, task: Task, model: Model, prediction: Prediction) -> Prediction:
        """The prediction with the labels that the model's thresholds give."""
        return prediction

    # Outputs

    def outcomes(self, batch: Batch, model: Model) -> Mapping[str, Any]:
        """For an export: each unit's `truth`, `prediction`, `score` and `loss`, where the model has them."""
        return {}

    def facts(self, view: Shown) -> Mapping[str, str]:
        """What the page says about the dataset besides its size, by heading."""
        return {}


def kind_named(name: str) -> TaskKind:
    """A saved run may be of a kind whose plugin is not loaded. Its pages need only the defaults."""
    kind: TaskKind = instance_of(KINDS.get(name) if KINDS.knows(name) else TaskKind)
    return kind


def all_kinds() -> list[TaskKind]:
    return registered_kinds()
