"""The table that a kind makes of files that are not yet one row for each unit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from evalreport.config.schema import DatasetSpec, ModelSpec
from evalreport.data.columns.finding import open_layout, wanted_columns
from evalreport.data.columns.layout import Layout
from evalreport.data.columns.sources import Sources
from evalreport.data.tables import frame_table


@dataclass(frozen=True)
class UnitTable:
    """One row for each unit, with the keys that name its columns. `spec.with_keys(...)` makes those."""

    rows: pl.DataFrame | None
    """None keeps the dataset's table, and changes only keys."""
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
        extra = replace(sources.extra, columns={**dict.fromkeys(self.carried, kind), **sources.extra.columns})
        if self.partial_measures:
            extra = replace(extra, partial_measures=frozenset().union(*(one.measures for one in self.models.values())))
        rewritten = Sources(config, name, extra=extra)
        if self.rows is None:
            table = sources.table(wanted=wanted_columns(rewritten)).where(own.filter, sources.where("filter"))
        else:
            table = frame_table(self.rows, name, dataset.filter, dataset.read)
        table.name = config.hide_secrets(", ".join(own.path)) or name
        table.warnings += self.warnings
        fields = {key: dict(self.model_fields.get(key, {})) for key in self.models}
        for key, described in fields.items():
            if (entry := written.models.get(key) or written.models.get(key.partition("[")[0])) and entry.path:
                described.setdefault("source", config.hide_secrets(", ".join(entry.path)))
        stand_ins = {key: frame_table(rows, fields[key]["source"]) for key, rows in self.model_rows.items()}
        layout = open_layout(rewritten, table, stand_ins)
        features = tuple(column for column in layout.features if column.name not in self.carried)
        return replace(layout, features=features, task_fields=self.task_fields, model_fields=fields)
