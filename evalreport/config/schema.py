"""The config's top-level keys."""

import json
import os
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, PrivateAttr, WithJsonSchema, model_validator

from evalreport.common.resources import least_memory
from evalreport.config import forms, secrets
from evalreport.config.alerts import Alerts
from evalreport.config.datasets import DatasetSpec, Image, ReadOptions, SliceSpec, Split
from evalreport.config.document import Keyed, dotted, texts, trail, typed
from evalreport.config.forms import Count, Keys, Name, Names, Number, Numeric, Seed, Text, Value
from evalreport.config.models import ModelSpec, Step

__all__ = [
    "AgainstDataset",
    "AgainstModel",
    "AnalysisSpec",
    "Config",
    "DatasetSpec",
    "EngineOptions",
    "GateSpec",
    "HistoryOptions",
    "Image",
    "MetricSpec",
    "ModelSpec",
    "ReadOptions",
    "ReportOptions",
    "SliceSpec",
    "Split",
    "Step",
    "Uncertainty",
]


class MetricSpec(Keys):
    """A metric's name or a function's import path, with its options."""

    name: Name
    alias: Name | None = None
    options: dict[str, Value] = Field(default={})


class AnalysisSpec(MetricSpec):
    """An analysis's name, with its options."""

    dataset: Name | None = None
    model: Name | None = None


def _named(example: str, common: Mapping[str, str], value: Any) -> Any:
    """`common` maps the keys that are not options to their fields."""
    if isinstance(value, MetricSpec):
        return value
    if isinstance(value, str):
        return {"name": value}
    if isinstance(value, Mapping) and len(value) == 1:
        [(name, given)] = value.items()
        if isinstance(given, Mapping) or typed(given) is None:
            options = dict(given) if isinstance(given, Mapping) else {}
            return {
                "name": name,
                **{field: options.pop(key, None) for key, field in common.items()},
                "options": options,
            }
    raise ValueError(f"should be a name, or one name with its options under it, as in {example}")


_metric = partial(_named, "{f1: {average: weighted}}", {"as": "alias"})
_analysis = partial(_named, "{fairness: {groups: [sex]}}", {"as": "alias", "dataset": "dataset", "model": "model"})


def metric_spec(written: Any) -> MetricSpec:
    return MetricSpec.model_validate(_metric(written))


class Uncertainty(Keys):
    """Intervals and comparisons."""

    level: Annotated[float, Field(ge=0.5, lt=1), Numeric] = Field(
        default=0.95, description="The intervals' confidence level."
    )
    replicates: Annotated[int, Field(ge=20, le=100_000), Numeric] = Field(
        default=1000, description="The number of bootstrap replicates."
    )
    method: Literal["bootstrap", "classical"] = Field(
        default="bootstrap", description="With classical: Wilson, DeLong and McNemar where they apply."
    )
    reference: Name | None = Field(default=None, description="The model to compare with. The first by default.")
    false_alarms: Annotated[float, Field(gt=0, le=0.5), Numeric] = Field(
        default=0.01, description="The chance that noise alone fails any max_drop or analysis gate of a run."
    )


def _uncertainty(value: Any) -> Any:
    switch = forms.as_switch(value)
    return value if switch is None else {} if switch else None


class AgainstModel(Keys):
    """Another model of the same run."""

    model: Name = Field(description="Its name.")


class AgainstDataset(Keys):
    """The same model on another dataset of the same run."""

    dataset: Name = Field(description="Its name.")


def _against(value: Any) -> Any:
    for key in ("model", "dataset"):
        if isinstance(value, Mapping) and list(value) == [key] and isinstance(forms.as_text(value[key]), str):
            return {key: forms.as_text(value[key])}
    if isinstance(value, AgainstModel | AgainstDataset) or value in ("baseline", "previous"):
        return value
    raise ValueError("should be baseline, previous, {model: NAME} or {dataset: NAME}")


class GateSpec(Keys):
    """A condition that a run must meet."""

    metric: Name = Field(default="", description="The metric to check.")
    analysis: Name | None = Field(
        default=None, description="In place of a metric: an analysis that must raise no flag."
    )
    dataset: Name | None = Field(default=None, description="Check this dataset only.")
    model: Name | None = Field(default=None, description="Check this model only.")
    class_: Name | None = Field(default=None, alias="class", description="Check this class's value.")
    slices: forms.SwitchOrNames = Field(default=False, description="Check slices too: true, or a list of them.")
    period: Literal["latest"] | None = Field(
        default=None, description="With latest: check the newest period that is large enough, not all the rows."
    )
    severity: Literal["fail", "warn"] = Field(default="fail", description="What a breach does to the run.")
    min: Number | None = Field(default=None, description="The lowest value that passes.")
    max: Number | None = Field(default=None, description="The highest value that passes.")
    max_drop: Annotated[float, Field(ge=0), Numeric] | None = Field(
        default=None, description="How much worse the value may get, beyond noise."
    )
    against: Annotated[Literal["baseline", "previous"] | AgainstModel | AgainstDataset, BeforeValidator(_against)] = (
        Field(default="baseline", description="What max_drop compares with.")
    )


class HistoryOptions(Keys):
    """Earlier runs."""

    keep: Count | None = Field(default=None, description="How many runs to keep. All by default.")
    allow_lost_rows: bool = Field(
        default=False, description="With run --baseline: judge a dataset that only lost rows of the baseline."
    )


_QUOTATION = re.compile(r"""(?<!\w)(['"])(?:(.*?)\1)?|[\[{]""")
_NAMES_AN_ERROR = re.compile(r"\w+(Error|Warning|Exception): ")
_WITHHELD = " … (withheld, as it could quote a row: see the log)"
_Embedding = Literal["pca", "isomap", "tsne"]


class ReportOptions(Keys):
    """What the page shows."""

    sections: Names | None = Field(default=None, description="The sections to show. All that apply by default.")
    templates: Name | None = Field(default=None, description="A folder of templates that replace the built-in ones.")
    embeddings: (
        Annotated[
            tuple[_Embedding, ...],
            BeforeValidator(forms.as_list, json_schema_input_type=_Embedding | list[_Embedding]),
        ]
        | None
    ) = Field(default=None, description="The projections of the features to draw. PCA by default.")
    examples: forms.SwitchOrNames = Field(
        default=(),
        description="What example rows show: true for ids and texts, a list of columns, or false for no rows.",
    )

    def shows(self, column: str | None = None) -> bool:
        """Whether outputs may hold this column's cells of single rows. Without a column: any text that a task reads."""
        return self.examples is True or column in self.example_columns

    @property
    def example_columns(self) -> tuple[str, ...]:
        """The columns that `examples` lists."""
        return () if isinstance(self.examples, bool) else self.examples


_Memory = Annotated[ByteSize, WithJsonSchema({"type": ["string", "integer"]})]


def _enough_memory(size: ByteSize) -> ByteSize:
    if size < (least := max(least_memory(), 10**6)):
        raise ValueError(
            f"should be {least // 10**6}MB or more, with its unit, as in 2GB. The libraries take most of that"
        )
    return size


class EngineOptions(Keys):
    """What a run may use."""

    memory: Annotated[_Memory, AfterValidator(_enough_memory)] | None = Field(
        default=None,
        description="The memory to stay within, such as 2GB. Half of what is available by default.",
    )
    dask: Name | None = Field(default=None, description="local, or a Dask scheduler's address: tcp://host:port.")

    @model_validator(mode="after")
    def _room_for_a_worker(self) -> Self:
        if self.dask == "local" and self.memory and self.memory < 2 * least_memory():
            raise ValueError(f"`dask: local` needs a `memory` of {2 * least_memory() // 10**6}MB or more")
        return self

    @property
    def limit(self) -> int:
        import psutil

        return int(self.memory or psutil.virtual_memory().available // 2)


_MetricForm = str | Annotated[dict[str, dict[str, Any] | None], Field(min_length=1, max_length=1)]
_Metrics = Annotated[
    tuple[Annotated[MetricSpec, BeforeValidator(_metric)], ...],
    Field(min_length=1),
    BeforeValidator(forms.as_list, json_schema_input_type=_MetricForm | list[_MetricForm]),
]

_Analyses = Annotated[
    tuple[Annotated[AnalysisSpec, BeforeValidator(_analysis)], ...],
    BeforeValidator(forms.as_list, json_schema_input_type=_MetricForm | list[_MetricForm]),
]


def _table_file(path: str) -> str:
    if not path.lower().endswith((".parquet", ".csv")) or "://" in path:
        raise ValueError("should be a local file that ends in .parquet or .csv")
    return path


class Export(Keys):
    """Files to write besides the report. They are never published."""

    rows: Annotated[Name, AfterValidator(_table_file)] = Field(
        description="A Parquet or CSV file for every row's truth, prediction, score and loss."
    )


class Config(Keys):
    """What to evaluate, and how to judge and report it."""

    name: Annotated[Text, AfterValidator(forms.folder_name)] = Field(
        default="report",
        description="The report's folder. By default, the config file's name without its ending.",
    )
    title: Text | None = Field(default=None, description="The page's heading.")
    description: Text | None = Field(default=None, description="A paragraph under the heading.")
    seed: Seed = Field(default=0, description="Seeds splits, estimators, samples and the bootstrap.")
    datasets: dict[Name, DatasetSpec] = Field(min_length=1, description="The data to evaluate on, by name.")
    models: dict[Name, ModelSpec] = Field(min_length=1, description="The models to evaluate, by name.")
    metrics: _Metrics | None = Field(default=None, description="The metrics to compute. The first ranks the models.")
    analyses: _Analyses = Field(default=(), description="Further questions to answer, such as fairness.")
    uncertainty: Annotated[
        Uncertainty | None, BeforeValidator(_uncertainty, json_schema_input_type=bool | Uncertainty | None)
    ] = Field(default_factory=Uncertainty, description="Options for intervals and comparisons, or false for none.")
    gates: Annotated[
        tuple[GateSpec, ...], BeforeValidator(forms.as_list, json_schema_input_type=GateSpec | list[GateSpec])
    ] = Field(default=(), description="Conditions that fail the run when they are not met.")
    history: HistoryOptions = Field(default_factory=HistoryOptions, description="Which earlier runs stay.")
    notify: Alerts = Field(default=(), description="Where to send an alert when a run fails.")
    report: ReportOptions = Field(default_factory=ReportOptions, description="Sections, templates and examples.")
    export: Export | None = Field(default=None, description="Where to write every row's results.")
    plugins: Names = Field(default=(), description="Python files or modules that add metrics, analyses or sections.")
    engine: EngineOptions = Field(default_factory=EngineOptions, description="Memory and workers.")

    _folder: Path = PrivateAttr(default_factory=Path.cwd)
    _file: Path | None = PrivateAttr(default=None)
    _document: Keyed = PrivateAttr(default_factory=Keyed)
    _objects: Mapping[str, Any] = PrivateAttr(default_factory=dict)

    def read_from(self, document: Keyed, file: Path | None, objects: Mapping[str, Any] | None = None) -> None:
        """Remember what this config was made from."""
        self._document, self._file, self._objects = document, file, objects or {}
        if file:
            self._folder = file.absolute().parent

    @property
    def file(self) -> Path | None:
        """The config's file, unless it was given as a dict."""
        return self._file

    @property
    def objects(self) -> Mapping[str, Any]:
        """The fitted models and functions that were given from memory, by name."""
        return self._objects

    @property
    def written(self) -> dict[str, Any]:
        """The config as written and overridden, fit for JSON: variables unexpanded, passwords hidden."""
        written = dict(self._document)
        if self.notify:
            written["notify"] = [
                alert.model_dump(exclude_unset=True) | {"url": secrets.hide_unless_variable(alert.url)}
                for alert in self.notify
            ]
        return dict(secrets.publishable(written))

    def example_columns(self) -> list[str]:
        """The columns beside example rows: those listed, or with `examples: true` the models' inputs and replies."""
        if self.report.examples is not True:
            return list(self.report.example_columns)
        inputs = [model.input_column for model in self.models.values()]
        replies = [model.prediction for model in self.models.values() if model.extract]
        return list(dict.fromkeys(filter(None, [*inputs, *replies])))

    def without_cells(self, message: str) -> str:
        """Cut a message at its first quotation that is not from the config, since that may be a row's cell."""
        if self.report.shows():
            return message
        if self.report.examples is False:
            return f"{message.partition(':')[0] if _NAMES_AN_ERROR.match(message) else ''}{_WITHHELD}".strip()
        written = json.dumps(self.written, ensure_ascii=False)
        for quotation in _QUOTATION.finditer(message):
            if not quotation[2] or f'"{quotation[2]}"' not in written:
                return f"{message[: quotation.start()].rstrip()}{_WITHHELD}"
        return message

    def variables(self, with_alerts: bool = True) -> dict[str, bool]:
        """The environment variables that the config names, and whether each must be set for lack of a default."""
        parts = [part for key, part in self._document.items() if with_alerts or key != "notify"]
        found = [match for part in parts for held, _ in texts(part) for match in secrets.VARIABLE.finditer(held)]
        return {one["name"]: False for one in found} | {one["name"]: True for one in found if one["default"] is None}

    def where(self, *keys: str | int) -> str:
        """The file and line of a key, or of the nearest key around it, to start a message with."""
        return place_in(self._document, self._file, keys)

    def expand(self, text: str) -> str:
        """The text with `${VAR}` and `${VAR:-default}` filled in from the environment."""

        def value(variable: re.Match[str]) -> str:
            place = next((at for held, at in texts(self._document) if variable[0] in held), self.where())
            return secrets.value_of(variable, place)

        return secrets.VARIABLE.sub(value, text)

    def resolve(self, path: str) -> Path:
        """A path as the config wrote it, with variables and ~ expanded, from the config's folder."""
        # Unlike Path.expanduser, this leaves a name such as ~old.csv alone.
        return self._folder / os.path.expanduser(self.expand(path))  # noqa: PTH111

    def hide_secrets(self, text: str) -> str:
        """The text without passwords, and with `${VAR}` in place of each variable's value."""
        return secrets.hide(text, secrets.secrets_in(held for held, _ in texts(self._document)))


def place_in(document: Keyed, file: Path | None, keys: tuple[str | int, ...]) -> str:
    if steps := trail(document, keys):
        container, key = steps[-1]
        return str(container.places[key])
    return file.name if file else dotted(keys) or "config"
