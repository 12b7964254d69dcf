"""Models that give sets of labels: columns of a table, saved models and functions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from evalreport import Model, Prediction, listed
from evalreport.common.arrays import Bools, Floats, Ints, as_precise
from evalreport.common.errors import RefusedError, did_you_mean, no_effect
from evalreport.config.schema import Config
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.columns.layout import ANY_COLUMN
from evalreport.data.dataset import Dataset
from evalreport.data.labels.score_columns import packed_items
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.rows.task_rows import TaskRows
from evalreport.data.spelling import canonical, is_fraction
from evalreport.kinds.multilabel.labels import LabelSet, Places, Reader, Sets, marks_in, positional_labels
from evalreport.models.outputs import Expected, Scale, joint_scale
from evalreport.models.ready import ReadyModel, Runner
from evalreport.models.score_range import DEFAULT_THRESHOLD, NO_THRESHOLD, ScoreRange, check_threshold, score_range


def with_thresholds(model: Model, scale: Scale, gives_labels: bool, config: Config, labels: LabelSet) -> Model:
    """A `threshold` decides the labels; else they are as given; else a probability of one half does."""
    name = model.family or model.name
    given, where = config.models[name].thresholds, config.where("models", name, "threshold")
    if given is None and (gives_labels or scale != "probabilities"):
        return model.model_copy(update={"scores": scale, "unlabelled": None if gives_labels else NO_THRESHOLD})
    if scale == "none":
        raise ValueError("`threshold` needs scores, and it gives none")
    if isinstance(given, Mapping):
        by_label = {labels.name(canonical(label)): value for label, value in given.items()}
    else:
        by_label = dict.fromkeys(labels.places, DEFAULT_THRESHOLD if given is None else given)
    for label, threshold in by_label.items():
        if label not in labels.places:
            hint = did_you_mean(label, labels.places) or f" The labels are {listed(labels.places)}."
            raise RefusedError(f"{where}: there is no label '{label}'.{hint}")
        check_threshold(threshold, scale, where)
    if scale != "probabilities" and (lacking := [label for label in labels.places if label not in by_label]):
        raise RefusedError(f"{where}: the scores are not between 0 and 1, so add a threshold for {listed(lacking)}.")
    thresholds = tuple(by_label.get(label, DEFAULT_THRESHOLD) for label in labels.places)
    return model.model_copy(update={"scores": scale, "thresholds": thresholds})


def predicted_labels(model: Model, given: Floats | Bools | None, scores: Floats | None) -> Prediction:
    scores = None if scores is None else np.asfortranarray(scores)
    if scores is not None and model.thresholds:
        return Prediction(scores=scores, values=scores >= as_precise(model.thresholds, model.precision))
    return Prediction(scores=scores, values=None if given is None else np.asfortranarray(given, bool))


@dataclass(frozen=True)
class TagColumns:
    model: Model
    read: Reader | None
    scores: Sequence[Column]
    """One for each label."""
    range: ScoreRange
    count_invalid: Callable[[Chunk], Ints] | None

    def __call__(self, chunk: Chunk) -> Prediction:
        scores = np.stack([self.range.scores(chunk, column) for column in self.scores]).T if self.scores else None
        prediction = predicted_labels(self.model, self.read(chunk) if self.read else None, scores)
        return replace(prediction, invalid=self.count_invalid(chunk)) if self.count_invalid else prediction


class ColumnTagger:
    def __init__(self, dataset: Dataset, name: str) -> None:
        self.dataset, self.name, self.outputs = dataset, name, dataset.layout.outputs[name]
        self.spec, self.where = dataset.layout.config.models[name], partial(dataset.layout.config.where, "models", name)
        self.marks = marks_in(dataset, self.outputs.prediction, self.outputs.predictions)
        if self.marks and self.spec.thresholds is not None:
            raise no_effect(self.where("threshold"), "threshold", "the labels are in `prediction`")
        scores = self._unpacked(self.outputs.packed) if self.outputs.packed else self.outputs.scores
        self.scores = {canonical(label): column for label, column in scores.items()}
        self._predicted: list[str] = []

    def _unpacked(self, column: Column) -> Mapping[str, Column]:
        where = self.where("scores")
        named, items = packed_items(f"{where}: column '{column.name}'", column, self.dataset.source)
        labels = items if named else positional_labels(self.dataset, column, len(items), where)
        return dict(zip(labels, items.values(), strict=True))

    def require(self, required: RowRequirements) -> None:
        if self.marks:
            self.marks.require(required)
        required.add_numbers(self.scores.values())
        required.may_be_infinite.update(self.scores.values())

    def add_labels(self, rows: TaskRows, labels: LabelSet) -> list[str]:
        """Returns the labels that it gives or scores."""
        if self.marks:
            self._predicted = self.marks.labels(rows, self.where("prediction"), labels.places)
            if len(fractions := list(filter(is_fraction, labels.unknown(self._predicted)))) > 1:
                raise RefusedError(
                    f"{self.where('prediction')}: model '{self.name}' has scores, not labels: {listed(fractions, 3)}. "
                    "Name its column under `scores` instead of `prediction`."
                )
            labels.admit(self._predicted, self.name, self.where("prediction"), self.marks.has_places)
        if self.spec.scores != ANY_COLUMN:
            labels.admit(self.scores, self.name, self.where("scores"), has_places=True)
        return [*self._predicted, *self.scores]

    def predictor(self, rows: TaskRows, labels: LabelSet) -> TagColumns:
        if self.marks and self.marks.is_complete:
            labels.require_all(self._predicted, f"{self.where('prediction')}: model '{self.name}' has no column")
        if self.scores:
            labels.require_all(self.scores, f"{self.where('scores')}: no score column is named")
        if len(places := labels.places_of(self.scores)) > len(labels.places):
            raise RefusedError(f"{self.where('scores')}: two score columns are for one label. Keep one for each.")
        columns = [self.scores[label] for label in sorted(places, key=places.__getitem__)]
        layout, within = self.dataset.layout, score_range(rows, self.name, columns)
        precision = rows.first().precision(columns[0]) if columns else "float64"
        model = Model(name=self.name, source=layout.source_of(self.name, self.outputs.values()), precision=precision)
        model = with_thresholds(model, within.scale, bool(self.marks), layout.config, labels)
        invalid = labels.invalid(self._predicted, self.name)
        count = partial(self.marks.count_among, invalid) if invalid and isinstance(self.marks, Sets) else None
        read = labels.reader(self.marks.read, self._predicted) if self.marks else None
        return TagColumns(model, read, columns, within, count)


@dataclass(frozen=True)
class TagPredictor:
    model: Model
    runner: Runner
    places: Places
    """Of the labels that it names."""
    size: int
    invalid: frozenset[str | None]

    def __call__(self, chunk: Chunk) -> Prediction:
        output = self.runner(chunk)
        given, scores = (self._placed(matrix, output.classes) for matrix in (output.values, output.scores))
        found = predicted_labels(self.model, given, scores)
        if not self.invalid or output.values is None:
            return found
        columns = [place for place, label in enumerate(output.classes) if label in self.invalid]
        return replace(found, invalid=np.count_nonzero(output.values[:, columns], axis=1))

    def _placed(self, matrix: Floats | None, classes: Sequence[str]) -> Floats | None:
        if matrix is None or (not classes and matrix.shape[1]):
            return matrix
        placed = np.full((len(matrix), self.size), -np.inf)
        for label, column in zip(classes, matrix.T, strict=True):
            if (place := self.places.get(label)) is not None:
                placed[:, place] = np.maximum(placed[:, place], column)
        return np.where(np.isinf(placed), 0, placed)


def _shape(runner: Runner, chunk: Chunk) -> tuple[tuple[str, ...], int, Scale, bool]:
    """The labels that a model names, how many it does not name, its scale and whether it decides the labels."""
    output = runner(chunk)
    width = np.asarray(output.scores if output.values is None else output.values).shape[1]
    return output.classes, width - len(output.classes), output.scale, output.values is not None


class ReadyTagger:
    """A saved model or a function. It goes through the same steps as a `ColumnTagger`."""

    def __init__(self, dataset: Dataset, ready: ReadyModel) -> None:
        self.config, self.ready, self.name = dataset.layout.config, ready, ready.name
        widths = frozenset(filter(None, [len(dataset.layout.spec.classes or dataset.layout.targets)]))
        self.runner = ready.runner(dataset, Expected("tagger", widths=widths))

    def require(self, required: RowRequirements) -> None:
        self.runner.require(required)

    def add_labels(self, rows: TaskRows, labels: LabelSet) -> list[str]:
        named, unnamed, scales, decides = zip(*rows.map(partial(_shape, self.runner)), strict=True)
        if len(set(decides)) > 1:
            raise ValueError("it gives labels for some rows and scores for others")
        self._named = list(dict.fromkeys(label for some in named for label in some))
        self._widths, self._scale, self._decides = set(unnamed) - {0}, joint_scale(scales), decides[0]
        if labels.places and len(labels.unknown(self._named)) == len(self._named) > 0:
            raise ValueError(f"it shares no label with the truth: it gives {listed(self._named)}")
        labels.admit(self._named, self.name, self.ready.where, has_places=self._scale != "none")
        return self._named

    def predictor(self, rows: TaskRows, labels: LabelSet) -> TagPredictor:
        places, size = labels.places_of(self._named), len(labels.places)
        fix = "List them in the model's order under the dataset's `classes`"
        if self._widths - {size}:
            raise ValueError(f"it gives {max(self._widths)} unnamed labels, and the task has {size}. {fix}")
        if self._widths and not labels.declared and list(labels.places) != list(map(str, range(size))):
            raise RefusedError(f"{self.ready.where}: model '{self.name}' does not name its labels. {fix}.")
        if not self._widths and self._scale == "margins" and len(set(places.values())) < size:
            raise ValueError("it gives no score for some labels, which only probabilities can do")
        model = with_thresholds(self.ready.model, self._scale, self._decides, self.config, labels)
        return TagPredictor(model, self.runner, places, size, labels.invalid(self._named, self.name))
