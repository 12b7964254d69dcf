"""The feed of a kind that reads its own truth and predictions from `Cells`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from evalreport.core.batch import Prediction
from evalreport.core.task import Model
from evalreport.data.chunks.chunk import Chunk
from evalreport.data.chunks.extracting import extracted
from evalreport.data.columns.layout import Key, config_key
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.rows.task_rows import TaskRows
from evalreport.feeds.cells import Cells
from evalreport.feeds.feeder import Feeder
from evalreport.feeds.kind import TaskKind
from evalreport.feeds.supervised import ModelPredictor, SupervisedFeeder
from evalreport.models.outputs import Expected
from evalreport.models.ready import Runner


def feeder_of(kind: TaskKind) -> type[Feeder]:
    return kind.feeder() or CellFeeder


@dataclass(frozen=True)
class CellTarget:
    kind: TaskKind
    cells: Cells
    described: Mapping[str, Any]

    def encode(self, chunk: Chunk) -> Mapping[str, Any]:
        return {"target": self.kind.truth(self.cells.of(chunk))} if self.cells.columns else {}


@dataclass(frozen=True)
class CellPredictor:
    kind: TaskKind
    model: Model
    cells: Cells
    runner: Runner | None = None
    extract: str | None = None

    def __call__(self, chunk: Chunk) -> Prediction:
        predicted = self.kind.prediction(self.read(chunk))
        return predicted if isinstance(predicted, Prediction) else Prediction(values=predicted)

    def read(self, chunk: Chunk) -> Cells:
        replies = self.runner(chunk).answers if self.runner else None
        if self.extract and replies is not None:
            replies = extracted(replies, self.extract)
        return self.cells.of(chunk, replies)


class CellFeeder(SupervisedFeeder[CellTarget]):
    takes_estimators = False

    @cached_property
    def truth(self) -> Cells:
        layout, keys = self.layout, self.layout.spec.keys_of(self.lineup.kind.dataset_keys)
        return Cells(layout.name, keys, layout.truth, layout.task_fields, spec=layout.spec)

    @cached_property
    def given(self) -> list[CellPredictor]:
        layout, kind, given = self.layout, self.lineup.kind, []
        for name in self.lineup.columns:
            columns = {key: column for key, column in layout.outputs[name].items() if config_key(key) != "measures"}
            source = layout.source_of(name, (columns or layout.outputs[name]).values())
            model = Model(**{"name": name, "source": source, **layout.model_fields.get(name, {})})
            cells = Cells(name, layout.config.models[name].keys_of(kind.model_keys), columns, dataset=self.truth)
            given.append(CellPredictor(kind, model, cells))
        for function in self.lineup.saved:
            cells = Cells(function.name, function.spec.keys_of(kind.model_keys), {}, dataset=self.truth)
            runner = function.runner(self.dataset, Expected("predictor"))
            given.append(CellPredictor(kind, function.model, cells, runner, function.spec.extract))
        return given

    def must_be_filled(self, key: Key) -> bool:
        return config_key(key) not in self.lineup.kind.optional_keys

    def require_truth(self, required: RowRequirements) -> None:
        self._require(required, self.truth)

    def require_outputs(self, required: RowRequirements) -> None:
        for one in self.given:
            self._require(required, one.cells)
            if one.runner:
                one.runner.require(required)

    def target(self, rows: TaskRows, training: Chunk | None) -> CellTarget:
        for one in self.given:
            if one.runner:
                self.attempt(one.model.name, partial(one.runner.predict_all, rows))
        working = [one for one in self.given if one.model.name not in self.failed]

        def parts() -> Iterator[tuple[Cells, Sequence[Cells]]]:
            for piece in rows.pieces():
                chunk = rows.required.complete_rows(piece())
                yield self.truth.of(rows.required.labelled_rows(chunk)), [one.read(chunk) for one in working]

        settled = {**self.truth.settled, **self.lineup.kind.survey(parts())}
        return CellTarget(self.lineup.kind, replace(self.truth, settled=settled), settled)

    def predictors(self, rows: TaskRows, target: CellTarget) -> Mapping[str, Callable[[], ModelPredictor]]:
        def settled(one: CellPredictor) -> CellPredictor:
            return replace(one, cells=replace(one.cells, settled=target.described, dataset=target.cells))

        return {one.model.name: partial(settled, one) for one in self.given}

    def _require(self, required: RowRequirements, cells: Cells) -> None:
        numeric = {"score", *self.lineup.kind.numeric_keys}
        for key, column in cells.columns.items():
            if config_key(key) in numeric or cells.keys.columns.get(config_key(key)) == "numbers":
                required.add_numbers([column], self.must_be_filled(key))
            else:
                required.add_cells(column, self.must_be_filled(key))
