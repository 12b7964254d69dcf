"""For a kind whose files are not yet one row for each unit: the way to those files, and the table it makes of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from evalreport.common.errors import RefusedError
from evalreport.common.resources import room_within
from evalreport.config.schema import Config, DatasetSpec, ModelSpec, ReadOptions
from evalreport.data.columns.finding import ExtraReads, models_on, open_layout, wanted_columns
from evalreport.data.columns.layout import Layout, Outputs
from evalreport.data.tables import Table, frame_table, open_table
from evalreport.data.tables.file import File
from evalreport.data.tables.sources.files import find_files

_BYTES_A_CELL = 12
_COPIES = 4  # that sorting and joining make


@dataclass(frozen=True)
class Sources:
    """A dataset and its models as the config describes them, before any of their files is opened."""

    config: Config
    name: str
    frame: Any = None
    """The polars or pandas frame that the caller gave in place of the dataset's source."""
    demand: ExtraReads = field(default_factory=ExtraReads)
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
        own, config = self.dataset, self.config
        names = [own.weight, own.group, *(one.column for one in (own.time, own.split) if one)]
        names += [*(axis.column for cross in own.slices for axis in cross), *(own.features or ()), *self.demand.columns]
        names += [*config.example_columns(), *(model.input_column for model in self.models.values())]
        return list(dict.fromkeys(filter(None, [*names, *_texts_in([one.options for one in config.analyses])])))

    def where(self, *keys: str, model: str | None = None) -> str:
        """The config's file and line of a key of the dataset or of a model, to start a message with."""
        return self.config.where(*self._at(model), *keys)

    def files(self, model: str | None = None) -> list[File]:
        """The files that the dataset's `path` names, or a model's. `file.open()` gives the bytes."""
        path = (self.models[model] if model else self.dataset).path
        if not path or (self.frame is not None and not model):
            return []
        return find_files(self.config, self.where("path", model=model), path)[0]

    def table(self, model: str | None = None, wanted: Sequence[str] = ()) -> Table:
        """The dataset's table, before its `filter`, or a model's own. The `wanted` columns help to find the header."""
        if model and (spec := self.models[model]).path:
            return open_table(self.config, self._at(model), path=spec.path, read=spec.read, wanted=wanted)
        own = self.dataset
        if self.frame is not None:
            return frame_table(self.frame, f"data['{self.name}']", read=own.read)
        if not (own.path or own.database):
            raise RefusedError(f"{self.where()}: dataset '{self.name}' needs `path` or `database`.")
        source: dict[str, Any] = {"path": own.path, "database": own.database, "query": own.query}
        return open_table(self.config, self._at(None), **source, read=own.read, wanted=wanted)

    def _at(self, model: str | None) -> tuple[str, str]:
        return ("models", model) if model else ("datasets", self.name)


@dataclass(frozen=True)
class UnitTable:
    """One row for each unit, with the keys that name its columns. `spec.with_keys(...)` makes those."""

    rows: pl.DataFrame | Path | None
    """A frame, or a Parquet file that outlasts the run. None keeps the dataset's table, and changes only keys."""
    dataset: DatasetSpec
    """Its `filter`, `slices` and other keys apply to these rows."""
    models: Mapping[str, ModelSpec]
    """They replace the dataset's models. The members of a long table are named as in `llm[prompt=plain]`."""
    task_fields: Mapping[str, Any] = field(default_factory=dict)
    """Fields of `Task` that are settled already, such as `classes` and `details`."""
    model_fields: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By model, fields of `Model` such as `details` and `note`."""
    warnings: Sequence[str] = ()
    carried: Sequence[str] = ()
    """Columns that the kind's sections read from `Batch.columns`."""
    model_rows: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """By model, a frame that stands in for its own file."""
    partial_measures: bool = False
    """Whether a unit may lack a measure, as one does that is not in the model's file."""

    def layout(self, sources: Sources, kind: str) -> Layout:
        written, name, own = sources.config, sources.name, sources.dataset
        dataset = self.dataset.model_copy(update={"task": kind})
        models = {key: spec for key, spec in written.models.items() if key not in sources.models} | dict(self.models)
        config = written.model_copy(update={"datasets": written.datasets | {name: dataset}, "models": models})
        if self.rows is None:
            table = sources.table(wanted=wanted_columns(config, name)).where(own.filter, sources.where("filter"))
        elif isinstance(self.rows, Path):
            at, path = ("datasets", name), [str(self.rows)]
            table = open_table(config, at, path=path, read=ReadOptions(), wanted=(), filter=dataset.filter)
        else:
            table = frame_table(self.rows, name, dataset.filter, dataset.read)
        table.name = config.hide_secrets(", ".join(own.path)) or name
        table.warnings += self.warnings
        fields = {key: dict(self.model_fields.get(key, {})) for key in self.models}
        for key, described in fields.items():
            if (entry := written.models.get(key) or written.models.get(key.partition("[")[0])) and entry.path:
                described.setdefault("source", config.hide_secrets(", ".join(entry.path)))
        demand = replace(sources.demand, columns={**dict.fromkeys(self.carried, kind), **sources.demand.columns})
        stand_ins = {key: frame_table(rows, fields[key]["source"]) for key, rows in self.model_rows.items()}
        layout = open_layout(config, name, demand, {name: table}, stand_ins)
        if self.partial_measures:
            layout = replace(layout, outputs={key: _with_partial_measures(one) for key, one in layout.outputs.items()})
        features = tuple(column for column in layout.features if column.name not in self.carried)
        return replace(layout, features=features, task_fields=self.task_fields, model_fields=fields)


def _with_partial_measures(outputs: Outputs) -> Outputs:
    return replace(outputs, measures={name: replace(one, partial=True) for name, one in outputs.measures.items()})


def _texts_in(options: Any) -> list[str]:
    if isinstance(options, Mapping | list | tuple):
        return [
            text for one in (options.values() if isinstance(options, Mapping) else options) for text in _texts_in(one)
        ]
    return [options] if isinstance(options, str) else []
