"""What is being evaluated: one dataset's classes, slices and models, without any of its rows."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from evalreport.arrays import Precision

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


class Task(Record):
    """A dataset with its models of one kind."""

    dataset: str
    kind: Kind
    rows: int
    """Rows evaluated. Cross-validation repeats count once."""
    models: tuple[Model, ...]
    classes: tuple[str, ...] = ()
    """Declared, true and predicted classes. Empty when the target has none, or there is no target."""
    classes_declared: bool = False
    """Whether the config gave the classes' order."""
    classes_numbered: bool = False
    """Whether every class is a number, or stands for one in the data, so that their order has a meaning."""
    positive: int | None = None
    """The positive class's index. Set only when there are exactly two classes."""
    slicings: tuple[Slicing, ...] = ()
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
    fingerprint: str = ""
    """Changes when the data does."""

    @property
    def label_names(self) -> tuple[str, ...]:
        """The name of each code that a predicted label can have: the classes, and then an invalid answer."""
        return (*self.classes, "(invalid)")

    @property
    def working_models(self) -> list[Model]:
        return [model for model in self.models if model.error is None]
