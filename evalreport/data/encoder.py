"""Turns a chunk of surveyed rows into a batch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from evalreport.batch import Batch, Prediction
from evalreport.data.chunk import Chunk, Column
from evalreport.data.features import Features
from evalreport.data.needs import Needs
from evalreport.data.slices import Cell
from evalreport.data.source import Piece
from evalreport.task import Task

Predictor = Callable[[Chunk], Prediction]


@dataclass(frozen=True)
class Encoder:
    """Small enough to send to a worker with each piece."""

    task: Task
    needs: Needs
    target: Column | None
    truth: Mapping[str | None, int]
    slices: Sequence[Mapping[Cell, int]]
    carried: Sequence[Column]
    features: Features
    predictors: Mapping[str, Predictor]

    def __call__(self, piece: Piece) -> Batch:
        needs = self.needs
        chunk = needs.select(piece()).chunk
        sliced = zip(needs.slicers, self.slices, strict=True)
        carried = [self._carried(chunk, column).alias(column.called) for column in self.carried]
        return Batch(
            task=self.task,
            position=chunk.position,
            predictions={name: predict(chunk) for name, predict in self.predictors.items()},
            truth=chunk.labels(self.target).encode(self.truth) if self.target else None,
            weight=chunk.numbers(needs.weight) if needs.weight else None,
            id_hash=chunk.hashes(needs.id) if needs.id else None,
            group_hash=chunk.hashes(needs.group) if needs.group else None,
            slices=tuple(slicer.factor(chunk).encode(codes) for slicer, codes in sliced),
            feature_columns=self.features.finite_columns(chunk),
            columns=pl.DataFrame(carried) if carried else None,
        )

    def _carried(self, chunk: Chunk, column: Column) -> pl.Series:
        return chunk.keys(column) if column == self.needs.id else chunk.typed(column)
