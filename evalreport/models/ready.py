"""What the models that are ready to predict share: saved ones, fitted objects and functions."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from evalreport.common.arrays import Ints
from evalreport.core.batch import Prediction
from evalreport.core.task import Model
from evalreport.data.chunks.chunk import Chunk
from evalreport.data.columns.layout import Layout
from evalreport.data.dataset import Dataset
from evalreport.data.rows.task_rows import TaskRows
from evalreport.models.inputs import InputColumns, Permuter, input_column
from evalreport.models.outputs import Expected, Output
from evalreport.models.traits import Role


@dataclass(frozen=True, eq=False)
class Runner(InputColumns):
    """Predicts each chunk once from its input columns. It is sent to workers with each piece."""

    predict: Callable[[pl.DataFrame, Ints | range], Output]
    """Takes the inputs and each row's position."""

    def __call__(self, chunk: Chunk) -> Output:
        return chunk.once(self, lambda: self.predict(self.frame(chunk), chunk.position))

    def predict_all(self, rows: TaskRows) -> int:
        """Predict every row beforehand, and count them. Once the engine is counting, a model cannot fail alone."""
        return sum(rows.map(self._predicted_rows))

    def _predicted_rows(self, chunk: Chunk) -> int:
        self(chunk)
        return len(chunk)

    def rerun(self, predictor: Callable[[Chunk], Prediction], chunk: Chunk, rows: Ints) -> Permuter:
        """For some rows of a chunk. `predictor` makes a prediction of this runner's output."""
        frame = self.frame(chunk.take(rows))

        def predict(values: Any) -> Prediction:
            if values is frame:
                return predictor(chunk).take(rows)
            changed = chunk.take(rows)
            changed.once(self, lambda: self.predict(values, changed.position))  # where the predictor will look
            return predictor(changed)

        return Permuter(frame, frame.columns, predict)


class ReadyModel(ABC):
    role: Role

    def __init__(self, layout: Layout, name: str) -> None:
        self.name, self.spec = name, layout.config.models[name]
        self.where = layout.config.where("models", name, "function" if self.spec.function else "load")
        self.model = Model(name=name, source=str(self.spec.function or self.spec.load))
        self.named = list(filter(None, [input_column(layout, name)]))
        """Its inputs, unless it takes the dataset's features."""

    @abstractmethod
    def runner(self, dataset: Dataset, expected: Expected) -> Runner: ...
