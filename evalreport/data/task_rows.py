"""A task's rows once they are surveyed."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain

import numpy as np

from evalreport.batch import Batch, Feed, Partition
from evalreport.data.chunk import Chunk, Column
from evalreport.data.classes import Classes
from evalreport.data.dataset import Dataset
from evalreport.data.encoder import Encoder, Predictor
from evalreport.data.features import Features
from evalreport.data.labels import counted
from evalreport.data.needs import Needs
from evalreport.data.source import Held, Outcome, Piece, Source, Whole
from evalreport.data.survey import Survey, survey_chunk
from evalreport.errors import RefusedError
from evalreport.task import Kind, Model, Task

_FEATURE_FIX = " Or leave the column out of `features`, or start a pipeline with sklearn.impute.SimpleImputer."


def base_needs(dataset: Dataset) -> Needs:
    """What every task wants of a row, whatever its models."""
    layout = dataset.layout
    return Needs(
        labels={layout.target: dataset.vocabulary.missing} if layout.target else {},
        numbers=tuple(filter(None, [layout.weight])),
        id=layout.id,
        group=layout.group,
        weight=layout.weight,
        slicers=layout.slicers,
    )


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
            f"`missing: drop` dropped {survey.dropped:,} of {counted(survey.rows + survey.dropped, noun)} "
            f"({survey.lacks()})."
        )
    if needs.weight and survey.extents[needs.weight][1] == 0:
        raise RefusedError(f"{layout.where('weight')}: every weight in column '{needs.weight.name}' is 0.")
    return survey


def _gaps(dataset: Dataset, source: Source, survey: Survey) -> Iterator[str]:
    features = set(dataset.feature_columns)
    for column, gap in list(survey.gaps.items())[:10]:
        fix = "Fill them in, or set `missing: drop` on the dataset to leave those rows out."
        fix += _FEATURE_FIX if column in features else ""
        place = source.tables[gap.first.source].locate(gap.first.row)
        yield f"{place}: the value of '{column.name}' is missing ({counted(gap.rows)} in all). {fix}"


class TaskRows:
    """The complete rows of one task."""

    def __init__(self, dataset: Dataset, needs: Needs) -> None:
        self.dataset, self.needs = dataset, needs
        self.survey = take_survey(dataset, dataset.source, needs)
        self._first: Chunk | None = None
        if needs.id and isinstance(dataset.source, Whole):
            self._warn_of_repeats(needs.id)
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

    def map(self, work: Callable[[Chunk], Outcome]) -> Iterator[Outcome]:
        """One more pass, over every chunk that has rows."""
        outcomes = self.dataset.source.map(partial(_on_complete_rows, self.needs, work), self.needs.columns())
        return chain.from_iterable(outcomes)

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
        slices = [codes for _, codes in self._sliced]
        return Encoder(task, self.needs, layout.target, truth, slices, layout.carried, features, predictors)

    def batch(self, encoder: Encoder) -> Batch:
        [piece] = self._pieces()
        return encoder(piece)

    def feed(self, encoder: Encoder) -> Feed:
        if isinstance(self.dataset.source, Whole):
            return feed_of(self.batch(encoder))

        def partitions() -> Iterator[Partition]:
            return (partial(encoder, piece) for piece in self._pieces(encoder.carried))

        return Feed(encoder.task, partitions, count=sum(map(bool, self.survey.sizes)))

    def _warn_of_repeats(self, column: Column) -> None:
        hashes = np.sort(self.first().hashes(column))
        if repeats := int(np.count_nonzero(hashes[1:] == hashes[:-1])):
            self.dataset.warnings.append(
                f"the id '{column.called}' repeats in {counted(repeats)}. Remove duplicate rows or, if rows "
                "that share it belong together, name it as the `group`."
            )

    def _pieces(self, columns: Sequence[Column] = ()) -> Iterator[Piece]:
        pieces = self.dataset.source.pieces([*self.needs.columns(), *columns])
        return (piece for piece, rows in zip(pieces, self.survey.sizes, strict=True) if rows)

    def _task(self, kind: Kind, classes: Classes, models: Sequence[Model], features: Features) -> Task:
        layout, survey = self.dataset.layout, self.survey
        spec, shape = layout.spec, layout.spec.image.shape if layout.spec.image else None
        if shape and features and len(features.names) != math.prod(shape):
            raise RefusedError(
                f"{layout.where('image')}: the shape {list(shape)} has {math.prod(shape):,} pixels, and "
                f"there are {counted(len(features.names), 'feature')}. List just the pixels under `features`."
            )
        return Task(
            dataset=layout.name,
            kind=kind,
            rows=survey.rows,
            models=tuple(models),
            classes=classes.names,
            classes_declared=bool(spec.classes) and not self.dataset.vocabulary.undeclared,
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
            filtered=bool(spec.filter),
            dropped=survey.dropped,
            fingerprint=survey.fingerprint,
        )


def _on_complete_rows(needs: Needs, work: Callable[[Chunk], Outcome], whole: Chunk) -> list[Outcome]:
    chunk = needs.select(whole).chunk
    return [work(chunk)] if len(chunk) else []


def feed_of(batch: Batch) -> Feed:
    return Feed(batch.task, lambda: iter([Held(batch)]))
