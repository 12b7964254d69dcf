"""What is being evaluated: one dataset's classes, slices and models, without any of its rows."""

from datetime import date, datetime, timedelta
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from evalreport.common.arrays import Precision

Kind = str
"""The name of a `TaskKind`."""
FOLD_SLICING = "cv_fold"
FEWEST_ROWS = 5  # what is said of fewer rows would give those rows away


class Record(BaseModel):
    """An immutable value that is saved with the results."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Model(Record):
    """One model on one dataset, and what it offers."""

    name: str
    source: str = ""
    """A short description: its columns, estimator or file."""
    error: str | None = None
    """Why it failed. A failed model has no predictions."""
    unlabelled: str | None = None
    """Why it has no single prediction for each row, if it has none."""
    scores: Literal["none", "margins", "probabilities"] = "none"
    threshold: float | None = None
    """Set when its labels are `score >= threshold`."""
    thresholds: tuple[float, ...] = ()
    """One for each class, when it gives every label whose score reaches its threshold."""
    precision: Precision = "float64"
    """That of its score column, in which a threshold is compared."""
    has_confidence: bool = False
    """Whether it gives the probability of its own label, and no other scores."""
    invalid: int = 0
    """The rows in which its answer is empty or is not a class."""
    invalid_answers: tuple[tuple[str, int], ...] = ()
    """The commonest of those answers with their rows, unless the config hides examples."""
    measures: tuple[str, ...] = ()
    """The names of the numbers that its rows carry, such as latency."""
    clusters: tuple[str, ...] = ()
    """The names of its clusters, noise aside."""
    has_noise: bool = False
    levels: tuple[float, ...] = ()
    """The levels of the quantiles that it predicts, rising."""
    features: tuple[str, ...] = ()
    """The names of the columns of `Prediction.features`, if it has them."""
    note: str | None = None
    """What a reader should know about how it was measured."""
    fitted: bool = False
    """Whether the run fitted it, and so fitted it again for each fold."""
    family: str | None = None
    """The config entry that a sweep made it from."""
    swept: dict[str, Any] = {}
    """Its values of the swept parameters."""
    details: dict[str, Any] = {}
    """What its kind of task settled about it, as JSON."""

    @property
    def entry(self) -> str:
        """The config's name for the sweep or the long table that it comes from."""
        return self.family or self.name.partition("[")[0]

    @property
    def is_clusterer(self) -> bool:
        return bool(self.clusters) or self.has_noise


class Slicing(Record):
    """A way to divide the rows. Each row is in exactly one of its slices."""

    name: str
    """`region`, or `region, device` for a cross."""
    labels: tuple[str, ...]
    """`region=north` and so on, in natural order."""
    keys: tuple[str, ...]
    """An identity for each slice that is unambiguous whatever the values contain."""
    any_classes: bool = Field(default=False, exclude=True)
    """Whether a mean over rows, such as accuracy, may be judged on a slice that has few rows of some class."""


class Timeline(Record):
    """The periods that a dataset's `time` divides it into."""

    column: str
    every: Literal["day", "week", "month"]
    slicing: int
    """Its place in `Task.slicings`."""
    periods: dict[str, date]
    """By the label of each period's slice, oldest first, the day on which it starts."""
    newest: datetime | None = None
    """The time of the newest row, in UTC. It is only read for `max_age`."""
    max_age: timedelta | None = None

    def name_of(self, label: str) -> str:
        """`2026-W52`, from the label of its slice."""
        return label.removeprefix(f"{self.column}=")


class Task(Record):
    """A dataset with its models of one kind."""

    dataset: str
    kind: Kind
    rows: int
    """Rows evaluated. Cross-validation repeats count once."""
    models: tuple[Model, ...]
    unit: str = "row"
    """What pages and messages call one of the things that `rows` counts, such as a query."""
    units: str = "rows"
    details: dict[str, Any] = {}
    """What its kind settled about the dataset, as JSON."""
    baseline_name: str | None = None
    """What its model that knows nothing is called, if not as its kind calls it."""
    classes: tuple[str, ...] = ()
    """Declared, true and predicted classes. Empty when the target has none, or there is no target."""
    classes_declared: bool = False
    """Whether the config gave the classes' order."""
    classes_numbered: bool = False
    """Whether every class is a number, or stands for one in the data, so that their order has a meaning."""
    positive: int | None = None
    """The positive class's index. Set only when there are exactly two classes."""
    slicings: tuple[Slicing, ...] = ()
    timeline: Timeline | None = None
    folds: int = 1
    repeats: int = 1
    features: tuple[str, ...] = ()
    """The names of the columns of `Batch.features`."""
    target: str | None = None
    id: str | None = None
    weight: str | None = None
    group: str | None = None
    image_shape: tuple[int, ...] | None = None
    image_column: str | None = None
    source: str = ""
    """Where the rows came from, as the config wrote it and without secrets."""
    split: str | None = None
    """The split in words."""
    filtered: bool = False
    """Whether a `filter` chose the rows. Positions then count only those that meet it."""
    dropped: int = 0
    """Rows left out by `missing: drop`."""
    pending: int = 0
    """Those of `rows` that have no label: all of them when models predict a target that the dataset lacks."""
    awaits_labels: bool = False
    """Whether the dataset has `missing: pending`."""
    fingerprint: str = ""
    """Changes when the data does."""

    @property
    def label_names(self) -> tuple[str, ...]:
        """The name of each code that a predicted label can have: the classes, and then an invalid answer."""
        return (*self.classes, "(invalid)")

    @property
    def labelled_rows(self) -> int:
        return self.rows - self.pending

    @property
    def periods(self) -> Slicing | None:
        """The slicing by `time`."""
        return self.slicings[self.timeline.slicing] if self.timeline else None

    @property
    def working_models(self) -> list[Model]:
        return [model for model in self.models if model.error is None]
