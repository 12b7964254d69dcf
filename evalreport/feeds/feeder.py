"""What the feeds of all kinds share: the task's description, and the making of a batch from a chunk of rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Protocol

import numpy as np
import polars as pl

from evalreport.common.arrays import Bools, spread
from evalreport.common.errors import RefusedError
from evalreport.common.phrases import counted
from evalreport.common.resources import Resources
from evalreport.core.batch import Batch, Feed, Held, Partition, Prediction, take
from evalreport.core.task import Model, Task
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.columns.layout import TARGET_FILE, Layout, several
from evalreport.data.columns.slices import Cell
from evalreport.data.dataset import Dataset
from evalreport.data.features import Features
from evalreport.data.reading.source import Piece, Whole
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.rows.task_rows import TaskRows
from evalreport.data.splits import is_random
from evalreport.feeds.kind import TaskKind
from evalreport.models.fitting.fitter import Fitter
from evalreport.models.fitting.recipes import Recipe
from evalreport.models.ready import ReadyModel

Predictor = Callable[[Chunk], Prediction]


@dataclass(frozen=True)
class Lineup:
    """The models of one kind on one dataset."""

    kind: TaskKind
    names: Sequence[str]
    """Their entries in the config. A sweep counts once."""
    columns: Sequence[str]
    saved: Sequence[ReadyModel]
    """Loaded models and functions."""
    recipes: Sequence[Recipe]

    def only(self, names: Sequence[str]) -> "Lineup":
        columns, saved = [one for one in self.columns if one in names], [one for one in self.saved if one.name in names]
        recipes = [one for one in self.recipes if (one.model.family or one.model.name) in names]
        return Lineup(self.kind, names, columns, saved, recipes)

    def in_order(self, models: Iterable[Model]) -> tuple[Model, ...]:
        return tuple(sorted(models, key=lambda model: self.names.index(model.family or model.name)))


class Target(Protocol):
    """Reads a task's truth from a chunk. It is sent to workers with each piece, so it holds no rows."""

    @property
    def described(self) -> Mapping[str, Any]:
        """The fields of `Task` that it settles."""

    def encode(self, chunk: Chunk) -> Mapping[str, Any]:
        """The fields of `Batch` that hold the truth."""


@dataclass(frozen=True)
class BatchMaker:
    """Turns a piece of the rows into a batch. It is small enough to send to a worker with each."""

    task: Task
    required: RowRequirements
    target: Target
    predictors: Mapping[str, Predictor]
    slices: Sequence[Mapping[Cell, int]]
    carried: Sequence[Column]
    features: Features
    measures: Mapping[str, Mapping[str, Column]]
    """Each model's measures, by their names."""
    member_sources: Mapping[str, int]
    """The source of each model for which the dataset's own table is long."""

    def __call__(self, piece: Piece) -> Batch:
        required, chunk = self.required, self.required.complete_rows(piece())
        sliced = zip(required.slicers, self.slices, strict=True)
        return Batch(
            task=self.task,
            position=chunk.position,
            **self._truth(chunk),
            predictions={name: self._prediction(name, chunk) for name in self.predictors},
            weight=chunk.numbers(required.weight) if required.weight else None,
            id_hash=chunk.hashes(required.id) if required.id else None,
            group_hash=chunk.hashes(required.group) if required.group else None,
            slices=tuple(slicer.factor(chunk).encode(codes) for slicer, codes in sliced),
            feature_columns=self.features.finite_columns(chunk),
            columns=self._carried(chunk, 0),
        )

    def feed(self, rows: TaskRows) -> Feed:
        if isinstance(source := rows.source, Whole):
            return Feed.of(self(next(rows.pieces())))

        def partitions() -> Iterator[Partition]:
            pieces = rows.pieces(self.carried)
            return (Held(self(piece)) if source.stays_here else partial(self, piece) for piece in pieces)

        count = sum(map(bool, rows.scan.sizes))
        return Feed(self.task, partitions, count, at_once=source.at_once, sends_rows=source.sends_rows)

    def _truth(self, chunk: Chunk) -> Mapping[str, Any]:
        if not self.task.pending:
            return self.target.encode(chunk)
        if self.task.pending == self.task.rows:
            return {"labelled": np.zeros(len(chunk), bool)}
        labelled, known = self.required.labelled(chunk), self.target.encode(self.required.labelled_rows(chunk))
        return {"labelled": labelled, **{field: _spread(values, labelled) for field, values in known.items()}}

    def _prediction(self, model: str, chunk: Chunk) -> Prediction:
        """With the model's measures and, in a long table, the other columns of its own rows."""
        prediction = self.predictors[model](chunk)
        if measures := self.measures.get(model):
            prediction = replace(prediction, measures={name: chunk.numbers(one) for name, one in measures.items()})
        if source := self.member_sources.get(model):
            prediction = replace(prediction, columns=self._carried(chunk, source))
        return prediction

    def _carried(self, chunk: Chunk, source: int) -> pl.DataFrame | None:
        def cells(column: Column) -> pl.Series:
            if column == self.required.id:
                return chunk.keys(column)
            return chunk.typed(replace(column, source=column.source or source))

        return pl.DataFrame([cells(column).alias(column.called) for column in self.carried]) if self.carried else None


class Feeder(ABC):
    """Makes the feed of a dataset's models of one kind."""

    takes_estimators: ClassVar[bool] = True
    """Whether the models may be fitted or loaded, and not only be columns and functions."""
    stratified: ClassVar[bool] = False
    """Whether each row has one class, whose share a split can keep."""

    def __init__(self, dataset: Dataset, lineup: Lineup, resources: Resources) -> None:
        self.dataset, self.layout, self.lineup, self.resources = dataset, dataset.layout, lineup, resources
        self.fitter = Fitter(dataset, lineup.recipes, resources)
        self.features = dataset.features if self.reads_features(self.layout, lineup) else Features()
        """Those that the batches carry."""

    @classmethod
    def reads_features(cls, layout: Layout, lineup: Lineup) -> bool:
        fits_on_them = any(recipe.spec.takes_matrix for recipe in lineup.recipes)
        return cls.takes_estimators and layout.extra.features and (layout.declares_features or fits_on_them)

    @classmethod
    def obstacle(cls, layout: Layout, lineup: Lineup) -> str | None:
        """What needs all the rows in memory at once, if anything does."""
        return "fitting" if lineup.recipes else "a random split" if is_random(layout.spec.split) else None

    @abstractmethod
    def feed(self) -> Feed: ...

    def batch_maker(
        self, rows: TaskRows, target: Target, models: Iterable[Model], predictors: Mapping[str, Predictor]
    ) -> BatchMaker:
        layout, features = self.layout, self.features
        measures = {name: several(outputs, "measures") for name, outputs in layout.outputs.items()}
        models = [model.model_copy(update={"measures": tuple(measures.get(model.name, ()))}) for model in models]
        fields = {**self._described(rows), **layout.task_fields, **target.described}
        task = Task(**fields, models=self.lineup.in_order(models))
        slices = [codes for _, codes in rows.slices]
        members = {member.model: source for source, member in layout.members.items() if member.source == 0}
        return BatchMaker(task, rows.required, target, predictors, slices, layout.carried, features, measures, members)

    def _described(self, rows: TaskRows) -> dict[str, Any]:
        """The fields of `Task` that do not depend on its truth or its models."""
        layout, kind, scan, warnings = self.layout, self.lineup.kind, rows.scan, self.dataset.warnings
        spec, features = layout.spec, self.features.names
        shape = spec.image.shape if spec.image and features else None
        if shape and len(features) != math.prod(shape):
            raise RefusedError(
                f"{layout.where('image')}: the shape {list(shape)} has {math.prod(shape):,} pixels, and "
                f"there are {counted(len(features), 'feature')}. List just the pixels under `features`."
            )
        pending = scan.rows if not layout.truth and kind.supervised else scan.pending
        if pending == scan.rows:
            warnings.append(_unlabelled_dataset(layout))
        slicings, calendar = tuple(slicing for slicing, _ in rows.slices), self.dataset.calendar
        return {
            "dataset": layout.name,
            "kind": kind.name,
            "unit": kind.unit,
            "units": kind.units,
            "rows": scan.rows,
            "slicings": slicings,
            "timeline": calendar.timeline_of(slicings, scan.dropped, warnings) if calendar else None,
            "features": features,
            "target": spec.target or ", ".join(column.called for column in layout.truth.values()) or None,
            "id": spec.id,
            "weight": spec.weight,
            "group": rows.required.group.called if rows.required.group else None,
            "image_shape": shape,
            "image_column": spec.image.column if spec.image else None,
            "source": layout.table.name + (f" where {spec.filter}" if spec.filter else ""),
            "filtered": bool(spec.filter),
            "dropped": scan.dropped,
            "pending": pending,
            "awaits_labels": bool(rows.required.awaited),
            "fingerprint": scan.fingerprint,
        }


def _unlabelled_dataset(layout: Layout) -> str:
    result = "so only what needs no truth is computed"
    if not layout.truth:
        return f"there is no `target`, {result}."
    if not layout.has_target_file:
        return f"no row has a label yet, {result}."
    return (
        f"no row has a label in {layout.tables[TARGET_FILE].name} yet, {result}. If some should have one, check "
        f"that both tables write the id '{layout.ids[0].called}' alike."
    )


def _spread(truth: Any, labelled: Bools) -> Any:
    """A placeholder for each row that has no truth. In a kind's own type, that is the truth of another row."""
    if isinstance(truth, np.ndarray):
        return spread(truth, labelled)
    return take(truth, np.maximum(labelled.cumsum() - 1, 0)) if labelled.any() else None
