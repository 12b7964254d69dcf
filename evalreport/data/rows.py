"""A task's rows once they are surveyed, and the encoder that turns a chunk of them into a batch."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from evalreport.batch import Batch, Feed, Partition, Prediction
from evalreport.cache import digest
from evalreport.data.chunk import Chunk, Column
from evalreport.data.classes import Classes
from evalreport.data.dataset import Dataset
from evalreport.data.features import Features
from evalreport.data.labels import counted
from evalreport.data.slices import Cell, Slicer
from evalreport.data.source import Held, Piece, Source, Whole
from evalreport.data.survey import Needs, Survey, survey_chunk
from evalreport.errors import RefusedError
from evalreport.task import Kind, Model, Task

Predictor = Callable[[Chunk], Prediction]


def base_needs(dataset: Dataset) -> Needs:
    """What every task wants of a row, whatever its models."""
    layout = dataset.layout
    return Needs(
        labels={layout.target: dataset.vocabulary.missing} if layout.target else {},
        numbers=tuple(filter(None, [layout.weight])),
        keys=tuple(filter(None, [layout.id, layout.group])),
        weight=layout.weight,
        slicers=layout.slicers,
    )


def with_features(needs: Needs, features: Features, complete: bool) -> Needs:
    """Also look at the features. With `complete`, a row must have all their numbers."""
    text = tuple(feature.column for feature in features.features if feature.categories is not None)
    if complete:
        return replace(needs, numbers=(*needs.numbers, *features.numeric), optional_labels=text)
    return replace(needs, optional_numbers=tuple(features.numeric), optional_labels=text)


def take_survey(dataset: Dataset, source: Source, needs: Needs, noun: str = "row") -> Survey:
    """Survey the rows, and refuse or count those that are incomplete."""
    layout, survey = dataset.layout, Survey()
    for found in source.map(partial(survey_chunk, needs), needs.columns()):
        survey.add(found)
        for place, slicer in enumerate(needs.slicers):
            slicer.check_size(survey.cells[place])
    if survey.gaps and layout.spec.missing == "refuse":
        raise RefusedError(*_gaps(dataset, source, survey))
    if not survey.rows:
        reason = f"all lack a value ({survey.lacks()})" if survey.gaps else "the split column marks none"
        raise RefusedError(f"{layout.where()}: {layout.table.name} leaves no {noun}s to use: {reason}.")
    if survey.gaps:
        dataset.warnings.append(
            f"dropped {survey.dropped:,} of {counted(survey.rows + survey.dropped, noun)} for missing values "
            f"({survey.lacks()})."
        )
    if needs.weight and survey.extents[needs.weight][1] == 0:
        raise RefusedError(f"{layout.where('weight')}: every weight in column '{needs.weight.name}' is 0.")
    return survey


def _gaps(dataset: Dataset, source: Source, survey: Survey) -> Iterator[str]:
    features = set(dataset.feature_columns)
    for column, gap in list(survey.gaps.items())[:10]:
        fix = "Fill them in, or set `missing: drop` on the dataset to leave those rows out."
        if column in features:
            fix += " Or leave the column out of `features`, or start a pipeline with sklearn.impute.SimpleImputer."
        place = source.tables[gap.first.source].locate(gap.first.row)
        yield f"{place}: the value of '{column.name}' is missing ({counted(gap.rows)} in all). {fix}"


@dataclass(frozen=True)
class Encoder:
    """Small enough to send to a worker with each piece."""

    task: Task
    needs: Needs
    target: Column | None
    truth: Mapping[str | None, int]
    slices: Sequence[tuple[Slicer, Mapping[Cell, int]]]
    id: Column | None
    group: Column | None
    carried: Sequence[Column]
    features: Features
    predictors: Mapping[str, Predictor]

    def __call__(self, piece: Piece) -> Batch:
        chunk = self.needs.select(piece()).chunk
        return Batch(
            task=self.task,
            position=chunk.position,
            predictions={name: predict(chunk) for name, predict in self.predictors.items()},
            truth=chunk.labels(self.target).encode(self.truth) if self.target else None,
            weight=chunk.numbers(self.needs.weight) if self.needs.weight else None,
            id_hash=chunk.hashes(self.id) if self.id else None,
            group_hash=chunk.hashes(self.group) if self.group else None,
            slices=tuple(slicer.factor(chunk).encode(codes) for slicer, codes in self.slices),
            features=self.features.finite_matrix(chunk) if self.features else None,
            columns=pl.DataFrame([self._carried(chunk, column) for column in self.carried])
            if self.carried
            else None,
        )

    def _carried(self, chunk: Chunk, column: Column) -> pl.Series:
        return (chunk.keys(column) if column == self.id else chunk.typed(column)).alias(column.called)


class Rows:
    """The complete rows of one task."""

    def __init__(self, dataset: Dataset, needs: Needs) -> None:
        self.dataset, self.needs = dataset, needs
        self.survey = take_survey(dataset, dataset.source, needs)
        self._first: Chunk | None = None
        self._sliced = [slicer.finish(self.survey.cells[place]) for place, slicer in enumerate(needs.slicers)]

    def labels(self, column: Column) -> list[str]:
        return [label for label in self.survey.labels[column] if label is not None]

    def true_classes(self) -> set[str]:
        target = self.dataset.layout.target
        return {self.dataset.vocabulary.true[label] for label in self.labels(target)} if target else set()

    def first(self) -> Chunk:
        """The first chunk that has rows, which is all of them unless they are streamed."""
        self._first = self._first or self.needs.select(next(self._pieces())()).chunk
        return self._first

    def encoder(
        self,
        kind: Kind,
        classes: Classes,
        models: Sequence[Model],
        features: Features,
        predictors: Mapping[str, Predictor],
    ) -> Encoder:
        layout = self.dataset.layout
        task = self._task(kind, classes, models, features)
        truth = classes.encoding(self.dataset.vocabulary.true)
        slices = [(slicer, codes) for slicer, (_, codes) in zip(layout.slicers, self._sliced, strict=True)]
        return Encoder(
            task,
            self.needs,
            layout.target,
            truth,
            slices,
            layout.id,
            layout.group,
            layout.carried,
            features,
            predictors,
        )

    def batch(self, encoder: Encoder) -> Batch:
        [piece] = self._pieces()
        return encoder(piece)

    def feed(self, encoder: Encoder) -> Feed:
        if isinstance(self.dataset.source, Whole):
            return feed_of(self.batch(encoder))

        def partitions() -> Iterator[Partition]:
            return (partial(encoder, piece) for piece in self._pieces(encoder.carried))

        return Feed(encoder.task, partitions, count=sum(map(bool, self.survey.sizes)))

    def _pieces(self, columns: Sequence[Column] = ()) -> Iterator[Piece]:
        pieces = self.dataset.source.pieces([*self.needs.columns(), *columns])
        return (piece for piece, rows in zip(pieces, self.survey.sizes, strict=True) if rows)

    def _task(self, kind: Kind, classes: Classes, models: Sequence[Model], features: Features) -> Task:
        layout, survey = self.dataset.layout, self.survey
        spec, shape = layout.spec, layout.spec.image.shape if layout.spec.image else None
        if shape and features and len(features.names) != math.prod(shape):
            raise RefusedError(
                f"{layout.where('image')}: the shape {list(shape)} has {math.prod(shape):,} pixels, and there are "
                f"{counted(len(features.names), 'feature')}. List just the pixels under `features`."
            )
        sums = [total % (1 << 64) for _, total in sorted(survey.checksums.items())]
        labels = [sorted(self.labels(column)) for column in survey.labels]
        return Task(
            dataset=layout.name,
            kind=kind,
            rows=survey.rows,
            models=tuple(models),
            classes=classes.names,
            positive=classes.positive_code,
            slicings=tuple(slicing for slicing, _ in self._sliced),
            features=features.names,
            target=spec.target,
            id=spec.id,
            weight=spec.weight,
            group=spec.group,
            image_shape=shape if features else None,
            image_column=spec.image.column if spec.image else None,
            source=layout.table.name + (f" where {spec.filter}" if spec.filter else ""),
            dropped=survey.dropped,
            fingerprint=digest([survey.rows, sums, labels])[:16],
        )


def feed_of(batch: Batch) -> Feed:
    return Feed(batch.task, lambda: iter([Held(batch)]))
