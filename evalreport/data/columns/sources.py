"""A dataset and its models before any file is opened, and the ways to open their files."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.common.resources import room_within
from evalreport.config.datasets import TargetSpec
from evalreport.config.schema import Config, DatasetSpec, Image, ModelSpec
from evalreport.data.tables import Table, frame_table, open_table
from evalreport.data.tables.file import File
from evalreport.data.tables.sources.files import find_files

BUILTIN_TARGET = "target"
_BYTES_A_CELL = 12
_COPIES = 4  # that sorting and joining make


@dataclass(frozen=True)
class ExtraReads:
    """What the metrics and sections want besides truth and predictions."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """For each column, the name of a metric that reads it."""
    examples: bool = False
    """Some section shows rows."""
    features: bool = False
    """Some section draws the features."""
    distances: bool = False
    """Some listed metric needs the features."""
    lists_for: Callable[[str], bool] = field(default=lambda kind: False)
    """Whether a kind of task gets listed metrics in place of its default ones."""
    partial_measures: frozenset[str] = frozenset()
    """The measures that only some rows need have."""


def models_on(config: Config, dataset: str) -> dict[str, ModelSpec]:
    return {name: spec for name, spec in config.models.items() if dataset in (spec.datasets or [dataset])}


@dataclass(frozen=True)
class Sources:
    """A dataset and its models as the config describes them, before any of their files is opened."""

    config: Config
    name: str
    frame: Any = None
    """The polars or pandas frame that the caller gave in place of the dataset's source."""
    extra: ExtraReads = field(default_factory=ExtraReads)
    _held: Counter[str] = field(default_factory=Counter)

    @property
    def dataset(self) -> DatasetSpec:
        return self.config.datasets[self.name]

    @property
    def models(self) -> dict[str, ModelSpec]:
        return models_on(self.config, self.name)

    @property
    def memory(self) -> int:
        """The bytes that `engine.memory` leaves for the data."""
        return room_within(self.config.engine.limit)

    def hold(self, name: str, size: int) -> None:
        """Counts the bytes of a file that is read whole, and refuses too many. Of earlier files, a third stays."""
        self._held[name] += size
        if (held := (2 * self._held[name] + self._held.total()) // 3) > self.memory:
            raise RefusedError(
                f"{self.where()}: {name} is read whole, which brings the dataset to at least {held / 1e6:,.0f} MB, and "
                f"`engine.memory` leaves {self.memory / 1e6:,.0f} MB. Raise it, or evaluate fewer rows at a time."
            )

    def read_whole(self, table: Table, names: Sequence[str]) -> pl.DataFrame:
        """Some columns of a table, if they fit."""
        usual = _BYTES_A_CELL * len(names)
        self.hold(table.name, _COPIES * max(usual, table.bulk(names, self.memory).row_bytes) * table.estimated_rows())
        return table.read(
            names, lambda rows: self.hold(table.name, _COPIES * max(0, int(rows.estimated_size()) - usual * len(rows)))
        )

    @property
    def mentioned(self) -> list[str]:
        """What the config may read of a unit besides its truth: slices, weights, inputs and the like."""
        names = [*describing(self.dataset), *(self.dataset.features or ()), *self.extra.columns]
        inputs = filter(None, (model.input_column for model in self.models.values()))
        options = _texts_in([one.options for one in self.config.analyses])
        return list(dict.fromkeys([*names, *self.config.example_columns(), *inputs, *filter(None, options)]))

    def where(self, *keys: str | int, model: str | None = None) -> str:
        """The config's file and line of a key of the dataset or of a model, to start a message with."""
        return self.config.where(*(("models", model) if model else ("datasets", self.name)), *keys)

    def files(self, model: str | None = None) -> list[File]:
        """The files that the dataset's `path` names, or a model's. `file.open()` gives the bytes."""
        path = (self.models[model] if model else self.dataset).path
        if not path or (self.frame is not None and not model):
            return []
        return find_files(self.config, self.where("path", model=model), path)[0]

    def table(self, model: str | None = None, wanted: Sequence[str] = ()) -> Table:
        """The dataset's table, before its `filter`, or a model's own. The `wanted` columns help to find the header."""
        if model and (spec := self.models[model]).path:
            return open_table(self.config, ("models", model), path=spec.path, read=spec.read, wanted=wanted)
        own = self.dataset
        if self.frame is not None:
            return frame_table(self.frame, f"data['{self.name}']", read=own.read)
        if not (own.path or own.database):
            keys = "`path` or `database` for this task" if own.builtin else "`path`, `builtin` or `database`"
            raise RefusedError(f"{self.where()}: dataset '{self.name}' needs {keys}.")
        at = ("datasets", self.name)
        return open_table(
            self.config, at, path=own.path, database=own.database, query=own.query, read=own.read, wanted=wanted
        )


def describing(spec: DatasetSpec) -> list[str]:
    """The columns that weigh, group, date, split or slice the rows."""
    names = [spec.weight, spec.group, *(one.column for one in (spec.time, spec.split) if one)]
    return [*filter(None, names), *(axis.column for cross in spec.slices for axis in cross)]


def open_builtin(spec: DatasetSpec) -> tuple[Table, DatasetSpec]:
    """A data set of scikit-learn's, and the dataset's keys with the target, class names and image shape filled in."""
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{spec.builtin}")()
    frame = pl.from_numpy(bunch.data, schema=[str(name) for name in bunch.feature_names], orient="row")
    has_classes = "target_names" in bunch
    target = pl.Series(BUILTIN_TARGET, bunch.target_names[bunch.target] if has_classes else bunch.target)
    defaults: dict[str, object] = {"target_spec": spec.target_spec or TargetSpec(column=BUILTIN_TARGET)}
    if spec.target_columns in (None, BUILTIN_TARGET) and has_classes:
        # scikit-learn's codes work wherever a class is named, and models trained on them need no `labels`.
        codes = {str(code): str(name) for code, name in enumerate(bunch.target_names)}
        final = {name: spec.labels.get(name, spec.labels.get(code, name)) for code, name in codes.items()}
        defaults["labels"] = spec.labels | final | {code: final[name] for code, name in codes.items()}
    if "images" in bunch and spec.image is None and spec.features is None and not spec.slices:
        defaults["image"] = Image(shape=bunch.images.shape[1:])
    table = frame_table(frame.with_columns(target), f"{spec.builtin} (built in)", spec.filter)
    return table, spec.model_copy(update=defaults)


def _texts_in(options: Any) -> Iterator[str]:
    if isinstance(options, str):
        yield options
    elif isinstance(options, Mapping | list | tuple):
        for one in options.values() if isinstance(options, Mapping) else options:
            yield from _texts_in(one)
