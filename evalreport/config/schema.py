"""The config's top-level keys."""

import json
import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, PrivateAttr, WithJsonSchema

from evalreport.common.resources import default_memory
from evalreport.config import forms, secrets
from evalreport.config.datasets import DatasetSpec, Image, ReadOptions, SliceSpec, Split
from evalreport.config.document import Keyed, place_in, texts, typed
from evalreport.config.forms import Count, Keys, Many, Name, Names, Number, Numeric, Seed, Text, Value, optional
from evalreport.config.models import ModelSpec

__all__ = ["Config", "DatasetSpec", "Image", "ModelSpec", "ReadOptions", "SliceSpec", "Split"]


class MetricSpec(Keys):
    """A metric's name or a function's import path, with its options."""

    name: Name
    alias: Name | None = None
    options: dict[str, Value] = Field(default={})


class AnalysisSpec(MetricSpec):
    """An analysis's name, with its options."""

    dataset: Name | None = None
    model: Name | None = None


def _named(value: Any, example: str, common: Mapping[str, str]) -> dict[str, Any]:
    """A name with its options. `common` maps the keys that are not options to their fields."""
    if isinstance(value, str):
        return {"name": value}
    if isinstance(value, Mapping) and len(value) == 1:
        [(name, given)] = value.items()
        if isinstance(given, Mapping) or typed(given) is None:
            options = dict(given) if isinstance(given, Mapping) else {}
            return {"name": name, "options": options} | {field: options.pop(key, None) for key, field in common.items()}
    raise ValueError(f"should be a name, or one name with its options under it, as in {example}")


def metric_spec(written: Any) -> MetricSpec:
    return MetricSpec.model_validate(_named(written, "{f1: {average: weighted}}", {"as": "alias"}))


def _analysis(written: Any) -> dict[str, Any]:
    return _named(written, "{fairness: {groups: [sex]}}", {"as": "alias", "dataset": "dataset", "model": "model"})


_NameWithOptions = str | Annotated[dict[str, dict[str, Any] | None], Field(min_length=1, max_length=1)]
_Metric = Annotated[MetricSpec, BeforeValidator(metric_spec, json_schema_input_type=_NameWithOptions)]
_Analysis = Annotated[AnalysisSpec, BeforeValidator(_analysis, json_schema_input_type=_NameWithOptions)]


class Uncertainty(Keys):
    """Intervals and comparisons."""

    level: Annotated[float, Field(ge=0.5, lt=1), Numeric] = optional("The intervals' confidence level.", default=0.95)
    replicates: Annotated[int, Field(ge=20, le=100_000), Numeric] = optional(
        "The number of bootstrap replicates.", default=1000
    )
    method: Literal["bootstrap", "classical"] = optional(
        "With classical: Wilson, DeLong and McNemar where they apply.", default="bootstrap"
    )
    reference: Name | None = optional("The model to compare with. The first by default.")
    false_alarms: Annotated[float, Field(gt=0, le=0.5), Numeric] = optional(
        "The chance that noise alone fails any max_drop or analysis gate of a run.", default=0.01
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


_Against = Literal["baseline", "previous"] | AgainstModel | AgainstDataset


class GateSpec(Keys):
    """A condition that a run must meet."""

    metric: Name = optional("The metric to check.", default="")
    analysis: Name | None = optional("In place of a metric: an analysis that must raise no flag.")
    dataset: Name | None = optional("Check this dataset only.")
    model: Name | None = optional("Check this model only.")
    class_: Name | None = optional("Check this class's value.", alias="class")
    slices: forms.SwitchOrNames = optional("Check slices too: true, or a list of them.", default=False)
    period: Literal["latest"] | None = optional(
        "With latest: check the newest period that is large enough, not all the rows."
    )
    severity: Literal["fail", "warn"] = optional("What a breach does to the run.", default="fail")
    min: Number | None = optional("The lowest value that passes.")
    max: Number | None = optional("The highest value that passes.")
    max_drop: Annotated[float, Field(ge=0), Numeric] | None = optional(
        "How much worse the value may get, beyond noise."
    )
    against: Annotated[_Against, forms.either("baseline, previous, {model: NAME} or {dataset: NAME}")] = optional(
        "What max_drop compares with.", default="baseline"
    )


class AlertSpec(Keys):
    """Somewhere to send the outcome of a run."""

    url: Name = Field(repr=False, description="An Apprise URL. Keep it in a variable, as in ${SLACK_URL}.")
    when: Literal["failed", "changed", "always"] = optional("Which runs send an alert.", default="failed")
    link: Name | None = optional("The address of the published site.")


class HistoryOptions(Keys):
    """Earlier runs."""

    keep: Count | None = optional("How many runs to keep. All by default.")
    allow_lost_rows: bool = optional(
        "With run --baseline: judge a dataset that only lost rows of the baseline.", default=False
    )


_QUOTATION = re.compile(r"""(?<!\w)(['"])(?:(.*?)\1)?|[\[{]""")
_NAMES_AN_ERROR = re.compile(r"\w+(Error|Warning|Exception): ")
_WITHHELD = " … (withheld, as it could quote a row: see the log)"


class ReportOptions(Keys):
    """What the page shows."""

    sections: Names | None = optional("The sections to show. All that apply by default.")
    templates: Name | None = optional("A folder of templates that replace the built-in ones.")
    embeddings: Many[Literal["pca", "isomap", "tsne"]] | None = optional(
        "The projections of the features to draw. PCA by default."
    )
    examples: forms.SwitchOrNames = optional(
        "What example rows show: true for ids and texts, a list of columns, or false for no rows.", default=()
    )

    def shows(self, column: str | None = None) -> bool:
        """Whether outputs may hold this column's cells of single rows. Without a column: any text that a task reads."""
        return self.examples is True or column in self.example_columns

    @property
    def example_columns(self) -> tuple[str, ...]:
        """The columns that `examples` lists."""
        return () if isinstance(self.examples, bool) else self.examples


class EngineOptions(Keys):
    """What a run may use."""

    memory: Annotated[ByteSize, WithJsonSchema({"type": ["string", "integer"]})] | None = optional(
        "The memory to stay within, such as 2GB. Half of what is available by default."
    )
    dask: Name | None = optional("local, or a Dask scheduler's address: tcp://host:port.")

    @cached_property
    def limit(self) -> int:
        return int(self.memory or default_memory())


def _table_file(path: str) -> str:
    if not path.lower().endswith((".parquet", ".csv")) or "://" in path:
        raise ValueError("should be a local file that ends in .parquet or .csv")
    return path


class Export(Keys):
    """Files to write besides the report. They are never published."""

    rows: Annotated[Name, AfterValidator(_table_file)] = Field(
        description="A Parquet or CSV file for every row's truth, prediction, score and loss."
    )


def folder_name(name: str) -> str:
    if re.search(r"[/\\\x00-\x1f\x7f]|^[.\s]|[.\s]$", name) or not 0 < len(name.encode()) <= 200:
        raise ValueError(
            "names the report's folder, so it takes 1 to 200 bytes, no slash, and no dot or space "
            "at either end (`title` takes any text)"
        )
    if name.casefold() == "index.html":
        raise ValueError("is taken by the page that lists the reports")
    return name


class Config(Keys):
    """What to evaluate, and how to judge and report it."""

    name: Annotated[Text, AfterValidator(folder_name)] = optional(
        "The report's folder. By default, the config file's name without its ending.", default="report"
    )
    title: Text | None = optional("The page's heading.")
    description: Text | None = optional("A paragraph under the heading.")
    seed: Seed = optional("Seeds splits, estimators, samples and the bootstrap.", default=0)
    datasets: dict[Name, DatasetSpec] = Field(min_length=1, description="The data to evaluate on, by name.")
    models: dict[Name, ModelSpec] = Field(min_length=1, description="The models to evaluate, by name.")
    metrics: Annotated[Many[_Metric], Field(min_length=1)] | None = optional(
        "The metrics to compute. The first ranks the models."
    )
    analyses: Many[_Analysis] = optional("Further questions to answer, such as fairness.", default=())
    uncertainty: Annotated[
        Uncertainty | None, BeforeValidator(_uncertainty, json_schema_input_type=bool | Uncertainty | None)
    ] = Field(default_factory=Uncertainty, description="Options for intervals and comparisons, or false for none.")
    gates: Many[GateSpec] = optional("Conditions that fail the run when they are not met.", default=())
    history: HistoryOptions = Field(default_factory=HistoryOptions, description="Which earlier runs stay.")
    notify: Many[Annotated[AlertSpec, forms.shorthand("url", AlertSpec)]] = optional(
        "Where to send an alert when a run fails.", default=()
    )
    report: ReportOptions = Field(default_factory=ReportOptions, description="Sections, templates and examples.")
    export: Export | None = optional("Where to write every row's results.")
    plugins: Names = optional("Python files or modules that add metrics, analyses or sections.", default=())
    engine: EngineOptions = Field(default_factory=EngineOptions, description="Memory and workers.")

    _folder: Path = PrivateAttr(default_factory=Path.cwd)
    _file: Path | None = PrivateAttr(default=None)
    _document: Keyed = PrivateAttr(default_factory=Keyed)
    _objects: Mapping[str, Any] = PrivateAttr(default_factory=dict)

    def read_from(self, document: Keyed, file: Path | None, objects: Mapping[str, Any] | None = None) -> Self:
        """Remember what this config was made from."""
        self._document, self._file, self._objects = document, file, objects or {}
        if file:
            self._folder = file.absolute().parent
        return self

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
