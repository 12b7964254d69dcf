"""Turns a chunk of scanned rows into a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from evalreport.common.arrays import Bools, spread
from evalreport.core.batch import Batch, Prediction, take
from evalreport.core.task import Task
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.columns.slices import Cell
from evalreport.data.features import Features
from evalreport.data.rows.needs import RowRequirements
from evalreport.data.rows.target import Target


@dataclass(frozen=True)
class Encoder:
    """Encodes the truth, weights and slices of a chunk. It is small enough to send to a worker with each piece."""

    task: Task
    needs: RowRequirements
    target: Target
    slices: Sequence[Mapping[Cell, int]]
    carried: Sequence[Column]
    features: Features
    measures: Mapping[str, Mapping[str, Column]]
    """Each model's measures, by their names."""
    member_sources: Mapping[str, int]
    """The source of each model for which the dataset's own table is long."""

    def __call__(self, chunk: Chunk) -> Batch:
        """The batch of some complete rows, as yet without predictions."""
        needs = self.needs
        sliced = zip(needs.slicers, self.slices, strict=True)
        return Batch(
            task=self.task,
            position=chunk.position,
            predictions={},
            **self._truth(chunk),
            weight=chunk.numbers(needs.weight) if needs.weight else None,
            id_hash=chunk.hashes(needs.id) if needs.id else None,
            group_hash=chunk.hashes(needs.group) if needs.group else None,
            slices=tuple(slicer.factor(chunk).encode(codes) for slicer, codes in sliced),
            feature_columns=self.features.finite_columns(chunk),
            columns=self._carried(chunk, 0),
        )

    def completed(self, model: str, prediction: Prediction, chunk: Chunk) -> Prediction:
        """The prediction with the model's measures and, in a long table, the other columns of its own rows."""
        if measures := self.measures.get(model):
            prediction = replace(prediction, measures={name: chunk.numbers(one) for name, one in measures.items()})
        if source := self.member_sources.get(model):
            prediction = replace(prediction, columns=self._carried(chunk, source))
        return prediction

    def _truth(self, chunk: Chunk) -> Mapping[str, Any]:
        if not self.task.pending:
            return self.target.encode(chunk)
        if self.task.pending == self.task.rows:
            return {"labelled": np.zeros(len(chunk), bool)}
        labelled, known = self.needs.labelled(chunk), self.target.encode(self.needs.labelled_rows(chunk))
        return {"labelled": labelled, **{field: _spread(values, labelled) for field, values in known.items()}}

    def _carried(self, chunk: Chunk, source: int) -> pl.DataFrame | None:
        def cells(column: Column) -> pl.Series:
            if column == self.needs.id:
                return chunk.keys(column)
            return chunk.typed(replace(column, source=column.source or source))

        return pl.DataFrame([cells(column).alias(column.called) for column in self.carried]) if self.carried else None


def _spread(truth: Any, labelled: Bools) -> Any:
    """A placeholder for each row that has no truth. In a kind's own type, that is the truth of another row."""
    if isinstance(truth, np.ndarray):
        return spread(truth, labelled)
    return take(truth, np.maximum(labelled.cumsum() - 1, 0)) if labelled.any() else None
