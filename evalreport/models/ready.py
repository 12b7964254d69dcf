"""Models that are ready to predict: saved ones, fitted objects and functions."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from evalreport.common.arrays import Ints
from evalreport.common.errors import Problems, RefusedError
from evalreport.common.phrases import listed
from evalreport.common.resources import Resources
from evalreport.core.batch import Prediction
from evalreport.core.task import Model
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.columns.finding import lacks
from evalreport.data.columns.layout import Layout
from evalreport.data.dataset import Dataset
from evalreport.data.features import list_width
from evalreport.data.reading.source import Whole
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.rows.task_rows import TaskRows
from evalreport.models.inputs import InputColumns, Reading, input_column, reading_for_estimator, reading_for_function
from evalreport.models.outputs import Expected, Output
from evalreport.models.traits import Role

BATCH_ROWS = 16_384


@dataclass(frozen=True, eq=False)
class Runner:
    """Predicts each chunk once. It is sent to workers with each piece."""

    inputs: InputColumns
    predict: Callable[[pl.DataFrame, Ints | range], Output]
    """Takes the inputs and each row's position."""

    def __call__(self, chunk: Chunk) -> Output:
        return chunk.once(self, lambda: self.predict(self.inputs.frame(chunk), chunk.position))

    def predict_all(self, rows: TaskRows) -> int:
        """Predict every row beforehand, and count them. Once the engine is counting, a model cannot fail alone."""
        return sum(rows.map(self._predicted_rows))

    def _predicted_rows(self, chunk: Chunk) -> int:
        self(chunk)
        return len(chunk)

    def require(self, required: RowRequirements) -> None:
        self.inputs.require(required)


@dataclass(frozen=True)
class ReadyRerun:
    """Predicts a batch again with one feature taken from other rows."""

    predictor: Callable[[Chunk], Prediction]
    runner: Runner
    chunk: Chunk
    rows: Ints
    """The batch's rows, as places in the chunk."""

    @property
    def features(self) -> Sequence[str]:
        return [column.called for column in self.runner.inputs.readings]

    def __call__(self, feature: str | None, donors: Ints) -> Prediction:
        if feature is None:
            return self.predictor(self.chunk).take(self.rows)
        chunk = self.chunk.take(self.rows)
        frame = self.runner.inputs.frame(chunk)
        frame = frame.with_columns(frame[feature].gather(donors))
        chunk.once(self.runner, lambda: self.runner.predict(frame, chunk.position))  # where the predictor will look
        return self.predictor(chunk)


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


class FunctionModel(ReadyModel):
    role = "predictor"

    def __init__(self, layout: Layout, name: str, resources: Resources) -> None:
        super().__init__(layout, name)
        self.resources = resources

    def runner(self, dataset: Dataset, expected: Expected) -> Runner:
        from evalreport.models.functions import Caller

        if not (columns := self.named or dataset.feature_columns):
            raise RefusedError(
                f"{self.where}: model '{self.name}' has nothing to predict from, since every column has another "
                "role. Name its columns under the dataset's `features`."
            )
        caller = Caller(dataset.layout.config, self.name, self.resources, not isinstance(dataset.source, Whole))
        sample = dataset.source.sample(columns)
        inputs = InputColumns({one: reading_for_function(sample, one) for one in columns}, frozenset(columns))
        return Runner(inputs, partial(caller, expected=expected))


class SavedModel(ReadyModel):
    def __init__(self, layout: Layout, name: str) -> None:
        from evalreport.models.saved.loading import load

        super().__init__(layout, name)
        self.loaded = load(layout.config, name)
        self.role, inputs = self.loaded.role, self.loaded.inputs
        if self.named and len(inputs) > 1:
            raise RefusedError(
                f"{layout.config.where('models', name, 'input')}: model '{name}' takes the features "
                f"{listed(inputs)}, not one column. Remove its `input`."
            )
        if inputs:
            self.named = [Column(self.named[0].name, inputs[0])] if self.named else self._by_name(layout)

    def runner(self, dataset: Dataset, expected: Expected) -> Runner:
        from evalreport.models.saved.categories import matched_categories

        loaded, columns = self.loaded, self.named or dataset.feature_columns
        dataset.warnings.extend(f"model '{self.name}' warned: {each}" for each in loaded.warnings)
        sample = dataset.source.sample(columns)
        if not loaded.inputs:
            self._check_width(columns, sum(list_width(sample.cells(column)) or 1 for column in columns))
        loaded.categories, texts = matched_categories(loaded.find_categories, dataset, columns, self.name)
        readings: dict[Column, Reading] = {}
        for place, column in enumerate(columns):
            reading = reading_for_estimator(sample, column, loaded.wants_number(place))
            readings[column] = texts[place] if reading == "text" else reading
        optional = frozenset(column for place, column in enumerate(columns) if loaded.accepts_missing(place))
        return Runner(
            InputColumns(readings, optional), partial(_in_batches, partial(loaded.predict, expected=expected))
        )

    def _by_name(self, layout: Layout) -> list[Column]:
        table, problems, columns = layout.table, [], []
        # LightGBM and ONNX put underscores in the place of other characters.
        plain = {re.sub(r"\W", "_", name): name for name in table.columns}
        for called in self.loaded.inputs:
            found = table.find(called) or plain.get(re.sub(r"\W", "_", called))
            if found is None:
                problems.append(f"a feature of model '{self.name}' is missing: {lacks(table, called)}")
            elif Column(found, called) == layout.target:
                problems.append(f"model '{self.name}' takes the target '{called}' as a feature.")
            else:
                columns.append(Column(found, called))
        Problems(f"{self.where}: {problem}" for problem in problems[:10]).refuse_if_any()
        return columns

    def _check_width(self, columns: Sequence[Column], width: int) -> None:
        names = listed([column.called for column in columns], 8)
        if not columns or self.loaded.width not in (None, width):
            raise RefusedError(
                f"{self.where}: model '{self.name}' takes {self.loaded.width or 'some'} unnamed features, and "
                f"{'its `input`' if self.named else 'the dataset'} has {width} ({names}). List them, in order, under "
                f"`features`{', and remove the `input`' if self.named else ''}."
            )


def _in_batches(predict: Callable[[pl.DataFrame], Output], frame: pl.DataFrame, position: Ints | range) -> Output:
    return Output.concatenate([predict(batch) for batch in frame.iter_slices(BATCH_ROWS)])
