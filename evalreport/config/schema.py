"""The config's keys."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ByteSize, ConfigDict, Field, PrivateAttr


class Keys(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class ReadOptions(Keys):
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8"
    header: bool | tuple[str, ...] = True
    skip_lines: int | None = None
    sheet: str | int | None = None
    null_values: tuple[str, ...] = ()


class SliceSpec(Keys):
    column: str
    bins: tuple[float, ...] | None = None
    every: Literal["day", "week", "month"] | None = None


class Split(Keys):
    test_size: int | float | None = None
    seed: int | None = None
    stratify: bool = False
    folds: int | None = None
    repeats: int = 1
    column: str | None = None
    train: str | None = None


class Image(Keys):
    shape: tuple[int, ...] | None = None
    column: str | None = None


class DatasetSpec(Keys):
    path: tuple[str, ...] = ()
    builtin: Literal["iris", "digits", "wine", "breast_cancer"] | None = None
    database: str | None = None
    query: str | None = None
    read: ReadOptions = ReadOptions()
    target: str | None = None
    positive: str | None = None
    classes: tuple[str, ...] | None = None
    labels: dict[str, str] = {}
    id: str | None = None
    weight: str | None = None
    group: str | None = None
    features: tuple[str, ...] | None = None
    slices: tuple[tuple[SliceSpec, ...], ...] = ()
    filter: str | None = None
    split: Split | None = None
    missing: Literal["refuse", "drop"] = "refuse"
    image: Image | None = None


class Step(Keys):
    estimator: str
    params: dict[str, Any] = {}


class ModelSpec(Keys):
    datasets: tuple[str, ...] | None = None
    prediction: str | None = None
    score: str | None = None
    threshold: float | None = None
    scores: str | dict[str, str] | None = None
    cluster: str | None = None
    noise: str = "-1"
    path: tuple[str, ...] = ()
    read: ReadOptions = ReadOptions()
    estimator: str | None = None
    params: dict[str, Any] = {}
    pipeline: tuple[Step, ...] = ()
    sweep: dict[str, tuple[Any, ...]] = {}
    load: str | None = None
    trust: bool = False


class MetricSpec(Keys):
    name: str
    alias: str | None = None
    options: dict[str, Any] = {}


class Uncertainty(Keys):
    level: float = 0.95
    replicates: int = 1000
    method: Literal["bootstrap", "classical"] = "bootstrap"
    reference: str | None = None
    false_alarms: float = 0.01


class AgainstModel(Keys):
    model: str


class GateSpec(Keys):
    metric: str
    dataset: str | None = None
    model: str | None = None
    class_: str | None = Field(None, alias="class")
    slices: bool | tuple[str, ...] = False
    severity: Literal["fail", "warn"] = "fail"
    min: float | None = None
    max: float | None = None
    max_drop: float | None = None
    against: Literal["baseline", "previous"] | AgainstModel = "baseline"


class HistoryOptions(Keys):
    keep: int | None = None


class ReportOptions(Keys):
    sections: tuple[str, ...] | None = None
    templates: str | None = None
    embeddings: tuple[Literal["pca", "isomap", "tsne"], ...] | None = None
    examples: Literal[False] | tuple[str, ...] = ()


class EngineOptions(Keys):
    memory: ByteSize | None = None
    dask: str | None = None


class Config(Keys):
    name: str
    title: str | None = None
    description: str | None = None
    seed: int = 0
    datasets: dict[str, DatasetSpec]
    models: dict[str, ModelSpec]
    metrics: tuple[MetricSpec, ...] | None = None
    uncertainty: Uncertainty | None = Uncertainty()
    gates: tuple[GateSpec, ...] = ()
    history: HistoryOptions = HistoryOptions()
    report: ReportOptions = ReportOptions()
    plugins: tuple[str, ...] = ()
    engine: EngineOptions = EngineOptions()

    _folder: Path = PrivateAttr(default_factory=Path.cwd)

    def where(self, *keys: str | int) -> str:
        """The file and line of a key, to start a message with."""
        return ".".join(map(str, keys))

    def resolve(self, path: str) -> Path:
        """A path as the config wrote it, with variables expanded, from the config's folder."""
        return self._folder / path
