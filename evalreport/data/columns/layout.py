"""Which column of which table plays which role."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from evalreport.common.errors import RefusedError
from evalreport.common.phrases import listed
from evalreport.config.kind_keys import Contents
from evalreport.config.schema import Config, DatasetSpec
from evalreport.data.chunks.chunk import Block, Chunk, Column
from evalreport.data.columns.slices import Slicer
from evalreport.data.tables import Table

ANY_COLUMN = "{class}"
TARGET_FILE = 1
"""The source of a target that is in a file of its own."""
By = tuple[tuple[str, bool], ...]
"""The columns that say which model a row is from, each with whether its cells count as they are written."""
_SAMPLE_ROWS = 10_000


@dataclass(frozen=True)
class KindColumns:
    """The columns that the keys of kinds name, by key."""

    single: Mapping[str, Column] = field(default_factory=dict)
    several: Mapping[str, Mapping[str, Column]] = field(default_factory=dict)
    """Those of a pattern or a map, by their class or level as the config or the column's name spells it."""
    contents: Mapping[str, Contents] = field(default_factory=dict)

    def holding(self, *contents: Contents) -> list[Column]:
        """Those that hold one of these, or else all."""
        named = [*self.single.items(), *((key, one) for key, some in self.several.items() for one in some.values())]
        return [column for key, column in named if not contents or self.contents[key] in contents]


@dataclass(frozen=True)
class Outputs:
    """The columns that hold one model's predictions."""

    prediction: Column | None = None
    score: Column | None = None
    scores: Mapping[str, Column] = field(default_factory=dict)
    """By the class that each names. With a pattern, these are only candidates."""
    predictions: Mapping[str, Column] = field(default_factory=dict)
    """By class, the columns that say yes or no to it."""
    packed: Column | None = None
    """One column that holds every class's score."""
    measures: Mapping[str, Column] = field(default_factory=dict)
    by: tuple[Column, ...] = ()
    """In a long table, the columns that say which model a row is from."""
    of_kind: KindColumns = field(default_factory=KindColumns)

    def columns(self) -> Iterator[Column]:
        yield from filter(None, [self.prediction, self.score, self.packed])
        yield from self.predictions.values()
        yield from self.scores.values()
        yield from self.of_kind.holding()
        yield from self.measures.values()


@dataclass(frozen=True)
class Member:
    """One model's rows in a long table. It has a source of its own, which shares that table's cells."""

    model: str
    source: int
    """The long table's."""
    by: By
    value: tuple[str | None, ...]


@dataclass(frozen=True)
class Layout:
    """A dataset as its headers show it."""

    config: Config
    name: str
    spec: DatasetSpec
    tables: tuple[Table, ...]
    """The dataset's own, then its target's file if it has one, and then the files of its models."""
    target: Column | None
    features: tuple[Column, ...]
    ids: tuple[Column, ...] = ()
    """One for each table, or none."""
    label_key: Column | None = None
    """The part of the dataset's id that the target's file has too."""
    targets: Mapping[str, Column] = field(default_factory=dict)
    """By class, the columns of a target that has one for each. `target` is then None."""
    weight: Column | None = None
    group: Column | None = None
    part: Column | None = None
    """The column that says train or test."""
    image: Column | None = None
    slicers: tuple[Slicer, ...] = ()
    time_slicer: int | None = None
    """The place among them of the one that `time` makes."""
    outputs: Mapping[str, Outputs] = field(default_factory=dict)
    carried: tuple[Column, ...] = ()
    """What metrics and examples want in `Batch.columns`."""
    training: Table | None = None
    members: Mapping[int, Member] = field(default_factory=dict)
    """By source, the models of long tables."""
    twins: tuple[tuple[Column, Column], ...] = ()
    """Slice columns that the files of two models hold, and on which they must agree."""
    of_kind: KindColumns = field(default_factory=KindColumns)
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
    def id(self) -> Column | None:
        return self.ids[0] if self.ids else None

    @property
    def declares_features(self) -> bool:
        """Whether the features were chosen, and are not just the columns left over."""
        return bool(self.spec.features or self.spec.builtin or (self.spec.image and self.spec.image.shape))

    @property
    def has_target_file(self) -> bool:
        return bool(self.spec.target_spec and self.spec.target_spec.path)

    @property
    def truth_columns(self) -> tuple[Column, ...]:
        return (*filter(None, [self.target]), *self.targets.values(), *self.of_kind.holding())

    @property
    def target_sample(self) -> Chunk | None:
        """The target's first rows that are not all empty, if there are any."""
        return self.sample_of(self.target) if self.target else None

    def sample_of(self, column: Column) -> Chunk | None:
        table = self.tables[column.source]
        if (key := (table, column.source, column.name)) not in self._samples:
            self._samples[key] = None
            with suppress(RefusedError):  # reading all the rows will meet the same fault, and report it
                frames = (read() for read in table.chunks([column.name], _SAMPLE_ROWS))
                if (frame := next((one for one in frames if one.to_series().count()), None)) is not None:
                    self._samples[key] = Chunk(
                        [Block(table, frame)] * (column.source + 1), [None] * (column.source + 1)
                    )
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
        sliced = [axis.column for slicer in self.slicers for axis in slicer.axes]
        return [
            *self.truth_columns,
            *filter(None, [self.weight, self.group, self.part]),
            *self.ids,
            *sliced,
        ]
