"""What a kind of task provides."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from typing import Any, ClassVar, Protocol

from evalreport.common.resources import Resources
from evalreport.config.kind_keys import KindKeys
from evalreport.config.schema import Config
from evalreport.core.batch import Batch, Feed, Prediction
from evalreport.core.kinds import KINDS, instance_of, registered_kinds
from evalreport.core.task import Model, Task
from evalreport.data.columns.finding import ExtraReads
from evalreport.data.columns.layout import Layout
from evalreport.data.dataset import Dataset
from evalreport.data.splits import is_random
from evalreport.feeds.cells import Cells
from evalreport.feeds.example import Example
from evalreport.feeds.lineup import Entrant, Lineup
from evalreport.feeds.supervised import SupervisedFeeder
from evalreport.feeds.unit_table import Sources, UnitTable
from evalreport.feeds.units import UnitFeeder
from evalreport.metrics.base import Metric
from evalreport.statistics.base import Statistic
from evalreport.statistics.census import Population


class Claim(IntEnum):
    """How sure a kind is that a model on a dataset is its own. The surest kind gets the model."""

    NONE = 0
    FALLBACK = 1
    """It can evaluate the model if no other kind wants it."""
    BY_DATA = 2
    BY_TASK_KEY = 3
    BY_MODEL = 4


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
    alternative_keys: ClassVar[Collection[str]] = ()
    """The keys that may name several columns, of which only the first must be filled."""
    takes_estimators: ClassVar[bool] = False
    """Whether its models may be fitted or loaded, and not only be columns and functions."""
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

    def problems(self, entrant: Entrant) -> Iterator[str]:
        """Why a model that it claimed cannot be evaluated, as far as the config and the headers show."""
        layout, spec = entrant.layout, entrant.spec
        fitted = bool(spec.estimator or spec.pipeline)
        if (fitted or spec.load) and not self.takes_estimators:
            yield f"{entrant.where()}: a {self.model_noun} of `task: {self.name}` is given as columns or a `function`."
        if not self.supervised:
            return
        if layout.spec.missing == "pending" and (is_random(layout.spec.split) or (fitted and not layout.spec.split)):
            yield (
                f"{layout.where('missing')}: rows that wait for a label cannot be split at random. Name the "
                "training rows with `split: {train: FILE}` or `split: {column: NAME}`, or set `missing: drop`."
            )
        if not layout.truth_columns and (fitted or is_random(layout.spec.split)):
            yield (
                f"{layout.where()}: dataset '{layout.name}' needs a `target`, the column of true labels, to "
                f"{'fit' if fitted else 'split its rows for'} the {self.model_noun} '{entrant.name}'."
            )
        if not entrant.predicts:
            keys = [key for key in self.shared_keys if key in ("prediction", "score", "scores")]
            named = " or ".join(f"`{key}`" for key in (*keys, *self.model_keys.columns))
            yield f"{entrant.where()}: model '{entrant.name}' needs {named}, to say where its predictions are."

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

    def feeder(self) -> type[SupervisedFeeder[Any]]:
        """What calls the three methods above. A kind that fits estimators has its own."""
        return UnitFeeder

    def feed(self, dataset: Dataset, lineup: Lineup, with_features: bool, resources: Resources) -> Feed:
        return self.feeder()(self, dataset, lineup, with_features, resources).feed()

    def reads_features(self, layout: Layout, lineup: Lineup, demand: ExtraReads) -> bool:
        """Whether its batches carry the features."""
        return self.takes_estimators and demand.features and (layout.declares_features or lineup.fits_on_features)

    def obstacle(self, layout: Layout, lineup: Lineup) -> str | None:
        """What needs all the rows in memory at once, if anything does."""
        return "fitting" if lineup.recipes else "a random split" if is_random(layout.spec.split) else None

    def cells(self, layout: Layout, lineup: Lineup) -> int:
        """How many numbers a row of its batches holds beyond one for each column, for planning the memory."""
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
