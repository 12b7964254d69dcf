"""Finds a saved model's features among a dataset's columns, and feeds them to it in batches."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.columns.finding import lacks
from evalreport.data.columns.layout import Layout
from evalreport.data.dataset import Dataset
from evalreport.data.features import refuse_spoilt_numbers
from evalreport.data.rows.needs import Needs
from evalreport.errors import Problems, RefusedError
from evalreport.models.outputs import Output
from evalreport.models.saved.loading import Loaded, load
from evalreport.task import Model
from evalreport.wording import listed

BATCH_ROWS = 16_384


@dataclass(frozen=True, eq=False)
class Runner:
    loaded: Loaded
    types: Mapping[Column, pl.DataType]
    """The inputs in the model's order, and what to give it for each."""

    def __call__(self, chunk: Chunk) -> Output:
        return chunk.once(self, lambda: self._run(chunk))

    def add_needs(self, needs: Needs) -> Needs:
        numbers = [column for column, dtype in self.types.items() if dtype == pl.Float64]
        needs = replace(needs, unparsed=(*needs.unparsed, *self.types))
        return needs.with_numbers(numbers, required=not self.loaded.accepts_missing)

    def _run(self, chunk: Chunk) -> Output:
        frame = pl.DataFrame([self._input(chunk, column).alias(column.called) for column in self.types])
        return Output.concatenate([self.loaded.predict(batch) for batch in frame.iter_slices(BATCH_ROWS)])

    def _input(self, chunk: Chunk, column: Column) -> pl.Series:
        dtype = self.types[column]
        if dtype == pl.Float64:
            return pl.Series(chunk.numbers(column))
        return (chunk.typed(column) if dtype == pl.Boolean else chunk.series(column)).cast(dtype)


class SavedModel:
    def __init__(self, layout: Layout, name: str) -> None:
        self.name, self.spec = name, layout.config.models[name]
        self.where = layout.config.where("models", name, "load")
        self.loaded = load(layout.config, name)
        self.role = self.loaded.role
        self.named = self._by_name(layout)
        """Its features, unless it does not name them."""
        self.model = Model(name=name, source=str(self.spec.load))

    def runner(self, dataset: Dataset) -> Runner:
        dataset.warnings.extend(f"model '{self.name}' warned: {each}" for each in self.loaded.warnings)
        columns = self.named or self._by_order(dataset)
        sample = dataset.source.sample(columns)
        return Runner(self.loaded, {column: self._type(sample, column) for column in columns})

    def _type(self, sample: Chunk, column: Column) -> pl.DataType:
        typed, wanted = sample.typed(column), self.loaded.wants_number(column.called)
        if typed.dtype == pl.Boolean and wanted is not False:
            return pl.Boolean()
        if wanted or (wanted is None and (typed.dtype.is_numeric() or not typed.count())):
            return pl.Float64()
        if wanted is None:
            refuse_spoilt_numbers(sample, column)
        return typed.dtype if wanted is None and typed.dtype.is_temporal() else pl.String()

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

    def _by_order(self, dataset: Dataset) -> Sequence[Column]:
        columns, spec = dataset.feature_columns, dataset.layout.spec
        names = listed([column.called for column in columns], 8)
        if not columns or self.loaded.width not in (None, len(columns)):
            raise RefusedError(
                f"{self.where}: model '{self.name}' takes {self.loaded.width or 'some'} unnamed features, "
                f"and the dataset has {len(columns)} ({names}). List them, in order, under `features`."
            )
        if not (spec.features or spec.builtin) and len(columns) > 1:
            dataset.warnings.append(
                f"model '{self.name}' does not name its features, so it gets the columns in the file's "
                f"order: {names}. List them under `features` to be sure of it."
            )
        return columns
