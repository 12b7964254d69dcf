"""Models that were fitted elsewhere and saved to a file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from evalreport.batch import Prediction
from evalreport.data.chunk import Chunk, Column
from evalreport.data.classes import Classes
from evalreport.data.dataset import Dataset
from evalreport.data.factors import Factor
from evalreport.data.labels import counted, is_integer, listed
from evalreport.data.layout import lacks
from evalreport.data.roles import Layout
from evalreport.data.rows import Rows
from evalreport.data.survey import Needs
from evalreport.errors import Problems, RefusedError
from evalreport.models.loading import Loaded, load
from evalreport.models.outputs import Output
from evalreport.task import Model

BATCH_ROWS = 16_384


@dataclass(frozen=True)
class Runner:
    """Feeds a loaded model its columns, a batch of rows at a time."""

    loaded: Loaded
    numeric: Mapping[Column, bool]
    """The inputs in the model's order, and whether each is a number."""

    def __call__(self, chunk: Chunk) -> Output:
        return chunk.once(id(self), lambda: self._run(chunk))

    def _run(self, chunk: Chunk) -> Output:
        frame = pl.DataFrame([self._input(chunk, column).alias(column.called) for column in self.numeric])
        parts = [self.loaded.predict(batch) for batch in frame.iter_slices(BATCH_ROWS)]
        offsets = np.cumsum([0, *(len(part.labels.values) for part in parts)])
        codes = np.concatenate(
            [part.labels.codes + offset for part, offset in zip(parts, offsets, strict=False)]
        )
        labels = Factor([value for part in parts for value in part.labels.values], codes)
        scores, space = (
            np.concatenate(arrays) if arrays else None
            for arrays in (
                [p.scores for p in parts if p.scores is not None],
                [p.space for p in parts if p.space is not None],
            )
        )
        return replace(parts[0], labels=labels, scores=scores, space=space)

    def _input(self, chunk: Chunk, column: Column) -> pl.Series:
        if self.numeric[column]:
            return pl.Series(chunk.numbers(column))
        series = chunk.typed(column) if chunk.typed(column).dtype == pl.Boolean else chunk.series(column)
        return series.cast(pl.String) if series.dtype in (pl.Categorical, pl.Enum) else series


@dataclass(frozen=True)
class SavedPredictor:
    runner: Runner
    names: Mapping[str, str]
    column_classes: tuple[str, ...]
    classes: Classes
    model: Model

    def __call__(self, chunk: Chunk) -> Prediction:
        output = self.runner(chunk)
        output = replace(
            output, classes=self.column_classes, scores=output.scores if self.column_classes else None
        )
        return output.prediction(self.names, self.classes, self.model.threshold)


class SavedModel:
    def __init__(self, layout: Layout, name: str) -> None:
        self.name, self.spec = name, layout.config.models[name]
        self.where = layout.config.where("models", name, "load")
        self.loaded = load(layout.config, name)
        self.kind = self.loaded.kind
        self.named = self._by_name(layout, self.loaded.inputs) if self.loaded.inputs else None
        self.model = Model(name=name, source=str(self.spec.load))

    def _by_name(self, layout: Layout, inputs: Sequence[str]) -> list[Column]:
        problems, columns = Problems(), []
        for called in inputs:
            if (found := layout.table.find(called)) is None:
                problems.add(
                    f"{self.where}: a feature of model '{self.name}' is missing: {lacks(layout.table, called)}"
                )
            elif Column(found, called) == layout.target:
                problems.add(f"{self.where}: model '{self.name}' takes the target '{called}' as a feature.")
            else:
                columns.append(Column(found, called))
        Problems(problems.found[:10]).refuse_if_any()
        return columns

    def runner(self, dataset: Dataset) -> Runner:
        columns = self.named or dataset.feature_columns
        if not self.named:
            self._check_width(dataset, columns)
        sample = dataset.sample(columns)
        typed = {column: sample.typed(column).dtype.is_numeric() for column in columns}
        return Runner(
            self.loaded,
            {
                c: typed[c] if (wants := self.loaded.wants_number(c.called)) is None else wants
                for c in columns
            },
        )

    def _check_width(self, dataset: Dataset, columns: Sequence[Column]) -> None:
        names = [column.called for column in columns]
        if not columns or self.loaded.width not in (None, len(columns)):
            raise RefusedError(
                f"{self.where}: model '{self.name}' takes {self.loaded.width or 'some'} unnamed features, and the "
                f"dataset has {len(columns)} ({listed(names, 8)}). List them in the model's order under `features`."
            )
        if not (dataset.layout.spec.features or dataset.layout.spec.builtin):
            dataset.warnings.append(
                f"model '{self.name}' does not name its features, so it gets the columns in the file's order: "
                f"{listed(names)}. List them under `features` to be sure of it."
            )


def needs_of(runner: Runner, needs: Needs) -> Needs:
    numbers = [column for column, numeric in runner.numeric.items() if numeric]
    text = [column for column, numeric in runner.numeric.items() if not numeric]
    needs = replace(needs, also=(*needs.also, *text))
    if runner.loaded.accepts_missing:
        return replace(needs, optional_numbers=tuple(dict.fromkeys([*needs.optional_numbers, *numbers])))
    return replace(needs, numbers=tuple(dict.fromkeys([*needs.numbers, *numbers])))


class SavedClassifier:
    """Has the same steps as a `ColumnModel`."""

    def __init__(self, dataset: Dataset, saved: SavedModel) -> None:
        self.dataset, self.saved, self.name = dataset, saved, saved.name
        self.runner = saved.runner(dataset)
        self._names: dict[str, str] = {}

    def add_needs(self, needs: Needs) -> Needs:
        return needs_of(self.runner, needs)

    def classes(self, rows: Rows) -> Iterable[str]:
        output, vocabulary = self.runner(rows.first()), self.dataset.vocabulary
        labels = {*output.classes, *filter(None, output.labels.counts)}
        true, positive = rows.true_classes(), vocabulary.positive
        if (
            positive
            and len(true) > 2
            and set(output.classes) == {"0", "1"}
            and positive not in map(vocabulary.match, labels)
        ):
            self._names = {"1": positive, "0": min(true - {positive})}
            self.dataset.warnings.append(
                f"model '{self.name}' knows only 0 and 1, so 1 is taken to mean '{positive}'."
            )
            return []
        self._names = vocabulary.predicted(labels, self.name, self.saved.where, f"model '{self.name}'")
        if not output.classes:  # other chunks may bring other labels
            self._names = {
                label: name for label, name in vocabulary.spellings().items() if name in true
            } | self._names
        return self._names.values()

    def predictor(self, rows: Rows, classes: Classes) -> SavedPredictor:
        threshold, output = self.saved.spec.threshold, self.runner(rows.first())
        if threshold is not None:
            classes.require_positive(self.saved.where, "threshold")
        column_classes = output.classes or self._column_classes(output, rows)
        scale = output.scale if column_classes else "none"
        model = self.saved.model.model_copy(update={"scores": scale, "threshold": threshold})
        predictor = SavedPredictor(self.runner, self._names, column_classes, classes, model)
        predictor(rows.first())
        return predictor

    def _column_classes(self, output: Output, rows: Rows) -> tuple[str, ...]:
        """A bare matrix of scores: each column is for the label that the model gives when it is highest."""
        if output.scores is None:
            return ()
        top, width = output.scores.argmax(axis=1), output.scores.shape[1]
        seen = {
            column: Factor(output.labels.values, output.labels.codes[top == column]).counts.most_common(1)[0][
                0
            ]
            for column in np.unique(top).tolist()
        }
        given = {self._names[label] for label in filter(None, seen.values())}
        numeric = all(is_integer(label or "") for label in seen.values())
        unseen = {
            name: label
            for label, name in self._names.items()
            if name not in given and is_integer(label) == numeric
        }
        for order in (
            [seen.get(column) for column in range(width)],
            sorted([*map(str, seen.values()), *unseen.values()], key=int if numeric else str),
        ):
            if len(set(order) - {None}) == len(order) == width and all(
                order[column] == seen[column] for column in seen
            ):
                return tuple(map(str, order))
        self.dataset.warnings.append(
            f"the {counted(width, 'score')} of model '{self.name}' cannot be matched to classes, so only its labels "
            "are used. Export it with the names of its classes (zipmap)."
        )
        return ()
