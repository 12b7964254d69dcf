"""Which column of which table plays which role."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import listed
from evalreport.config.kind_keys import Contents
from evalreport.config.schema import Config, DatasetSpec, ModelSpec
from evalreport.data.chunks.chunk import Block, Chunk, Column
from evalreport.data.columns.slices import Slicer
from evalreport.data.columns.sources import ExtraReads, models_on
from evalreport.data.tables import Table

ANY_COLUMN = "{class}"
TARGET_FILE = 1
"""The source of a target that is in a file of its own."""
By = tuple[tuple[str, bool], ...]
"""The columns that say which model a row is from, each with whether its cells count as they are written."""
Key = str | tuple[str, str]
"""A config key or, where that names several columns, the key and one column's class, level or measure."""
_SAMPLE_ROWS, _SAMPLE_BYTES = 10_000, 4 << 20


def config_key(key: Key) -> str:
    return key if isinstance(key, str) else key[0]


def several(columns: Mapping[Key, Column], key: str) -> dict[str, Column]:
    """The columns that a pattern or a map names, by their class or level."""
    return {one[1]: column for one, column in columns.items() if isinstance(one, tuple) and one[0] == key}


class Outputs(dict[Key, Column]):
    """The columns that hold one model's predictions and measures, by the keys that name them."""

    @property
    def prediction(self) -> Column | None:
        return self.get("prediction")

    @property
    def predictions(self) -> dict[str, Column]:
        """By class, the columns that say yes or no to it."""
        return several(self, "prediction")

    @property
    def scores(self) -> dict[str, Column]:
        """By the class that each names. With a pattern, these are only candidates."""
        return several(self, "scores")

    @property
    def packed(self) -> Column | None:
        """One column that holds every class's score."""
        return self.get("scores")


@dataclass(frozen=True)
class Member:
    """One model's rows in a long table. It has a source of its own, which shares that table's cells."""

    model: str
    source: int
    """The long table's."""
    by: By
    value: tuple[str | None, ...]


@dataclass
class Layout:
    """A dataset as its headers show it."""

    config: Config
    name: str
    spec: DatasetSpec
    extra: ExtraReads
    tables: tuple[Table, ...]
    """The dataset's own, then its target's file if it has one, and then the files of its models."""
    truth: dict[Key, Column] = field(default_factory=dict)
    """The columns that `target` and the keys of kinds name."""
    outputs: dict[str, Outputs] = field(default_factory=dict)
    """For each model that is given as columns."""
    features: tuple[Column, ...] = ()
    ids: tuple[Column, ...] = ()
    """One for each table, or none."""
    label_key: Column | None = None
    """The part of the dataset's id that the target's file has too."""
    weight: Column | None = None
    group: Column | None = None
    part: Column | None = None
    """The column that says train or test."""
    slicers: tuple[Slicer, ...] = ()
    time_slicer: int | None = None
    """The place among them of the one that `time` makes."""
    twins: tuple[tuple[Column, Column], ...] = ()
    """Slice columns that the files of two models hold, and on which they must agree."""
    carried: tuple[Column, ...] = ()
    """What metrics and examples want in `Batch.columns`."""
    training: Table | None = None
    by: dict[str, list[Column]] = field(default_factory=dict)
    """For each entry that is a long table, the columns that say which model a row is from."""
    members: Mapping[int, Member] = field(default_factory=dict)
    """By source, the models of long tables."""
    task_fields: Mapping[str, Any] = field(default_factory=dict)
    """The fields of `Task` that a kind settled as it made a table of units."""
    model_fields: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Likewise, by model, those of `Model`."""

    _samples: dict[object, Chunk | None] = field(default_factory=dict, compare=False, repr=False)
    """Several kinds look at the same first rows."""

    @property
    def table(self) -> Table:
        return self.tables[0]

    @property
    def models(self) -> dict[str, ModelSpec]:
        return models_on(self.config, self.name)

    @property
    def id(self) -> Column | None:
        return self.ids[0] if self.ids else None

    @property
    def target(self) -> Column | None:
        return self.truth.get("target")

    @property
    def targets(self) -> dict[str, Column]:
        """By class, the columns of a target that has one for each. `target` is then None."""
        return several(self.truth, "target")

    @property
    def sliced(self) -> list[Column]:
        return [column for slicer in self.slicers for column in slicer.columns]

    @property
    def declares_features(self) -> bool:
        """Whether the features were chosen, and are not just the columns left over."""
        return bool(self.spec.features or self.spec.builtin or (self.spec.image and self.spec.image.shape))

    @property
    def has_target_file(self) -> bool:
        return bool(self.spec.target_spec and self.spec.target_spec.path)

    @property
    def target_sample(self) -> Chunk | None:
        """The target's first rows that are not all empty, if there are any. They are read on first use."""
        return self.sample_of(self.target) if self.target else None

    def sample_of(self, column: Column) -> Chunk | None:
        table, sources = self.tables[column.source], column.source + 1
        if (key := (table, column.source, column.name)) not in self._samples:
            self._samples[key] = None
            with suppress(RefusedError):  # reading all the rows will meet the same fault, and report it
                rows = min(_SAMPLE_ROWS, 1 + _SAMPLE_BYTES // (1 + table.bulk([column.name], sys.maxsize).row_bytes))
                frames = (read() for read in table.chunks([column.name], rows, _SAMPLE_BYTES))
                if (frame := next((one for one in frames if one.to_series().count()), None)) is not None:
                    self._samples[key] = Chunk([Block(table, frame)] * sources, [None] * sources)
        return self._samples[key]

    def where(self, *keys: str | int) -> str:
        return self.config.where("datasets", self.name, *keys)

    def source_of(self, model: str, columns: Iterable[Column | None]) -> str:
        """Where a model's predictions are, in words."""
        names = list(dict.fromkeys(column.called for column in columns if column))
        files = self.config.hide_secrets(", ".join(self.config.models[model].path))
        return f"column{'s' * (len(names) > 1)} {listed(names, 4)}" + (f" of {files}" if files else "")

    def described(self) -> list[Column]:
        """The columns that say what a row is, as opposed to what a model makes of it."""
        return [*self.truth.values(), *filter(None, [self.weight, self.group, self.part]), *self.ids, *self.sliced]

    def holding(self, contents: Contents) -> Iterable[Column]:
        """The models' columns that a key of a kind names, and says hold these contents."""
        for name, outputs in self.outputs.items():
            keys = [key for key, (_, held) in self.config.models[name].kind_columns().items() if held == contents]
            yield from (column for key, column in outputs.items() if config_key(key) in keys)
