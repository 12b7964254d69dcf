"""Opens a model's file, and finds its inputs among the columns. What can run code as it loads needs `trust: true`."""

import importlib.util
import re
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import polars as pl

from evalreport.common.arrays import Ints
from evalreport.common.errors import Problems, RefusedError, describe, did_you_mean
from evalreport.common.phrases import listed
from evalreport.config.schema import Config
from evalreport.data.chunks.chunk import Column
from evalreport.data.columns.finding import lacks
from evalreport.data.columns.layout import Layout
from evalreport.data.dataset import Dataset
from evalreport.data.features import list_width
from evalreport.models.fitting.jobs import in_words
from evalreport.models.inputs import Reading, reading_for_estimator
from evalreport.models.outputs import Expected, Output
from evalreport.models.ready import ReadyModel, Runner
from evalreport.models.saved import boosters
from evalreport.models.saved.categories import matched_categories
from evalreport.models.saved.estimator import FittedEstimator
from evalreport.models.saved.onnx import OnnxModel
from evalreport.models.traits import role_of, steps_of

BATCH_ROWS = 16_384
_PACKAGES = {"onnx": ("onnxruntime", "onnx"), "skops": ("skops",)}


def check_file(config: Config, name: str) -> tuple[Path, str]:
    """The file and its format. Refuses what shows without loading it."""
    spec, where = config.models[name], config.where("models", name, "load")
    path = config.resolve(str(spec.load))
    if not path.is_file():
        others = [each.name for each in path.parent.iterdir()] if path.parent.is_dir() else []
        raise RefusedError(f"{where}: there is no file '{spec.load}'.{did_you_mean(path.name, others)}")
    ending = path.suffix.lower()[1:]
    form = ending if ending in _PACKAGES else boosters.library_that_wrote(path) or "pickle"
    if form == "pickle" and not spec.trust:
        raise RefusedError(
            f"{where}: '{spec.load}' would be read as a joblib or pickle file, which can run any code as it "
            "loads. If you know who made it, add `trust: true`; otherwise ask for a .onnx or .skops file."
        )
    for module in _PACKAGES.get(form, [form]):
        if importlib.util.find_spec(module) is None:
            package = f"evalreport[{form}]" if form in _PACKAGES else form
            raise RefusedError(f"{where}: '{spec.load}' needs {module}. Install {package}.")
    if spec.output and form != "onnx":
        raise RefusedError(f"{config.where('models', name, 'output')}: only an ONNX graph has outputs. Remove it.")
    return path, form


class SavedModel(ReadyModel):
    def __init__(self, layout: Layout, name: str) -> None:
        super().__init__(layout, name)
        self.loaded = self._load(layout.config)
        self.role, inputs = self.loaded.role, self.loaded.inputs
        if self.named and len(inputs) > 1:
            raise RefusedError(
                f"{layout.config.where('models', name, 'input')}: model '{name}' takes the features "
                f"{listed(inputs)}, not one column. Remove its `input`."
            )
        if inputs:
            self.named = [Column(self.named[0].name, inputs[0])] if self.named else self._by_name(layout)

    def _load(self, config: Config) -> FittedEstimator | OnnxModel:
        start = f"{self.where}: '{self.spec.load}'"
        try:
            with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
                held = config.objects[self.name] if self.name in config.objects else self._read(config)
                if isinstance(held, OnnxModel):
                    return held
                fitted = boosters.as_estimator(held)
            if not hasattr(fitted, "predict") or (role := role_of(steps_of(fitted)[-1])) is None:
                wanted = "a classifier, regressor or clusterer that has `predict`"
                raise RefusedError(f"{start} holds a {type(fitted).__name__}, not {wanted}.")
            return FittedEstimator(fitted, role, self.spec.input, in_words(caught))
        except RefusedError:
            raise
        except Exception as error:
            reason = describe(error).partition(" Stack trace:")[0]
            raise RefusedError(f"{start} cannot be loaded ({reason}). Save the model again.") from None

    def _read(self, config: Config) -> Any:
        path, form = check_file(config, self.name)
        if form == "onnx":
            return OnnxModel(path, self.where, self.spec.output)
        if form != "skops":
            return joblib.load(path) if form == "pickle" else boosters.read(path, form)
        from skops import io

        untrusted = io.get_untrusted_types(file=path)
        if untrusted and not self.spec.trust:
            raise RefusedError(
                f"{self.where}: '{path.name}' holds types that skops does not trust: {listed(untrusted)}. "
                "If you know who made it, add `trust: true`."
            )
        return io.load(path, trusted=untrusted)

    def runner(self, dataset: Dataset, expected: Expected) -> Runner:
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
        return Runner(readings, optional, partial(_in_batches, partial(loaded.predict, expected=expected)))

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
