"""Turns a chunk of scanned rows into a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from evalreport.batch import Batch
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.columns.slices import Cell
from evalreport.data.features import Features
from evalreport.data.rows.needs import Needs
from evalreport.data.rows.target import Target
from evalreport.task import Task


@dataclass(frozen=True)
class Encoder:
    """Small enough to send to a worker with each piece."""

    task: Task
    needs: Needs
    target: Target
    slices: Sequence[Mapping[Cell, int]]
    carried: Sequence[Column]
    features: Features

    def __call__(self, chunk: Chunk) -> Batch:
        """The batch of some complete rows, as yet without predictions."""
        needs = self.needs
        sliced = zip(needs.slicers, self.slices, strict=True)
        carried = [self._carried(chunk, column).alias(column.called) for column in self.carried]
        return Batch(
            task=self.task,
            position=chunk.position,
            predictions={},
            **self.target.encode(chunk),
            weight=chunk.numbers(needs.weight) if needs.weight else None,
            id_hash=chunk.hashes(needs.id) if needs.id else None,
            group_hash=chunk.hashes(needs.group) if needs.group else None,
            slices=tuple(slicer.factor(chunk).encode(codes) for slicer, codes in sliced),
            feature_columns=self.features.finite_columns(chunk),
            columns=pl.DataFrame(carried) if carried else None,
        )

    def _carried(self, chunk: Chunk, column: Column) -> pl.Series:
        return chunk.keys(column) if column == self.needs.id else chunk.typed(column)
