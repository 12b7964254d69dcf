"""The feed of a kind that reads its own truth and predictions from `Cells`."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Protocol

from evalreport.config.kind_keys import Contents, KindKeys
from evalreport.core.batch import Prediction
from evalreport.core.task import Model
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.chunks.extracting import extracted
from evalreport.data.columns.layout import KindColumns
from evalreport.data.rows.needs import RowRequirements
from evalreport.data.rows.task_rows import NamedKind, TaskRows
from evalreport.feeds.cells import Cells, Key
from evalreport.feeds.supervised import ModelPredictor, SupervisedFeeder
from evalreport.models.outputs import Expected
from evalreport.models.ready import Runner


class ReadsCells(NamedKind, Protocol):
    """The part of `TaskKind` that this feed calls."""

    dataset_keys: ClassVar[type[KindKeys]]
    model_keys: ClassVar[type[KindKeys]]
    numeric_keys: ClassVar[Collection[str]]
    optional_keys: ClassVar[Collection[str]]
    alternative_keys: ClassVar[Collection[str]]

    def survey(self, parts: Iterable[tuple[Cells, Sequence[Cells]]]) -> Mapping[str, Any]: ...

    def truth(self, cells: Cells) -> Any: ...

    def prediction(self, cells: Cells) -> Any: ...


@dataclass(frozen=True)
class UnitTarget:
    kind: ReadsCells
    cells: Cells

    @property
    def described(self) -> Mapping[str, Any]:
        return self.cells.settled

    def encode(self, chunk: Chunk) -> Mapping[str, Any]:
        return {"target": self.kind.truth(self.cells.of(chunk))} if self.cells.columns else {}


@dataclass(frozen=True)
class UnitPredictor:
    kind: ReadsCells
    model: Model
    cells: Cells
    runner: Runner | None = None
    extract: str | None = None

    def __call__(self, chunk: Chunk) -> Prediction:
        predicted = self.kind.prediction(self.read(chunk))
        return predicted if isinstance(predicted, Prediction) else Prediction(values=predicted)

    def read(self, chunk: Chunk) -> Cells:
        replies = self.runner(chunk).answers if self.runner else None
        return self.cells.of(
            chunk, replies if replies is None or not self.extract else extracted(replies, self.extract)
        )


class UnitFeeder(SupervisedFeeder[UnitTarget]):
    stratified = False
    kind: ReadsCells

    @cached_property
    def truth(self) -> Cells:
        layout = self.layout
        columns = _by_key({"target": layout.target}, {"target": layout.targets}, layout.of_kind)
        return Cells(
            layout.name, layout.spec.keys_of(self.kind.dataset_keys), columns, layout.task_fields, spec=layout.spec
        )

    @cached_property
    def given(self) -> list[UnitPredictor]:
        return [*map(self._of_columns, self.lineup.columns), *self._of_functions()]

    def target_needs(self, needs: RowRequirements) -> RowRequirements:
        return self._requiring(needs, self.truth, self.layout.of_kind.contents)

    def model_needs(self, needs: RowRequirements) -> RowRequirements:
        for one in self.given:
            if one.runner:
                needs = one.runner.add_needs(needs)
            else:
                needs = self._requiring(needs, one.cells, self.layout.outputs[one.model.name].of_kind.contents)
        return needs

    def target(self, rows: TaskRows, training: Chunk | None) -> UnitTarget:
        for one in self.given:
            if one.runner:
                self.attempt(one.model.name, partial(one.runner.predict_all, rows))
        working = [one for one in self.given if one.model.name not in self._failed]

        def parts() -> Iterator[tuple[Cells, Sequence[Cells]]]:
            for piece in rows.pieces():
                chunk = rows.needs.select(piece()).chunk
                yield self.truth.of(rows.needs.labelled_rows(chunk)), [one.read(chunk) for one in working]

        return UnitTarget(self.kind, replace(self.truth, settled={**self.truth.settled, **self.kind.survey(parts())}))

    def predictors(self, rows: TaskRows, target: UnitTarget) -> Mapping[str, Callable[[], ModelPredictor]]:
        return {
            one.model.name: partial(
                replace, one, cells=replace(one.cells, settled=target.described, dataset=target.cells)
            )
            for one in self.given
        }

    def _of_columns(self, name: str) -> UnitPredictor:
        spec, outputs = self.layout.config.models[name], self.layout.outputs[name]
        single = {"prediction": outputs.prediction, "score": outputs.score, "scores": outputs.packed}
        columns = _by_key(single, {"prediction": outputs.predictions, "scores": outputs.scores}, outputs.of_kind)
        source = self.layout.source_of(name, (columns or outputs.measures).values())
        model = Model(**{"name": name, "source": source, **self.layout.model_fields.get(name, {})})
        return UnitPredictor(
            self.kind, model, Cells(name, spec.keys_of(self.kind.model_keys), columns, dataset=self.truth)
        )

    def _of_functions(self) -> Iterator[UnitPredictor]:
        for one in self.lineup.saved:
            cells = Cells(one.name, one.spec.keys_of(self.kind.model_keys), {}, dataset=self.truth)
            yield UnitPredictor(
                self.kind, one.model, cells, one.runner(self.dataset, Expected("predictor")), one.spec.extract
            )

    def _requiring(self, needs: RowRequirements, cells: Cells, contents: Mapping[str, Contents]) -> RowRequirements:
        for named, column in cells.columns.items():
            key = named if isinstance(named, str) else named[0]
            is_further = key in self.kind.alternative_keys and named not in (key, (key, *cells.several(key)[:1]))
            required = key not in self.kind.optional_keys and not is_further
            if key in self.kind.numeric_keys or key == "score" or contents.get(key) == "numbers":
                needs = needs.with_numbers([column], required)
            else:
                needs = replace(needs, sets=(*needs.sets, column), filled=needs.filled + (column,) * required)
        return needs


def _by_key(
    single: Mapping[str, Column | None], several: Mapping[str, Mapping[str, Column]], of_kind: KindColumns
) -> dict[Key, Column]:
    columns: dict[Key, Column] = {key: column for key, column in {**single, **of_kind.single}.items() if column}
    for key, some in {**several, **of_kind.several}.items():
        columns.update({(key, name): column for name, column in some.items()})
    return columns
