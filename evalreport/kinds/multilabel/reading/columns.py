"""Models whose labels or scores are columns of a table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from evalreport.common.arrays import Floats, Ints, as_precise
from evalreport.common.errors import RefusedError, did_you_mean, no_effect
from evalreport.common.phrases import listed, setting
from evalreport.core.batch import Prediction
from evalreport.core.task import Model
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.columns.layout import ANY_COLUMN
from evalreport.data.dataset import Dataset
from evalreport.data.labels.score_columns import packed_items
from evalreport.data.labels.targets import separator_of_tags
from evalreport.data.rows.requirements import RowRequirements
from evalreport.data.rows.task_rows import TaskRows
from evalreport.data.spelling import canonical, is_fraction
from evalreport.kinds.multilabel.reading.label_set import LabelSet
from evalreport.kinds.multilabel.reading.marks import Reader, Sets, marks_in, positional_labels
from evalreport.models.outputs import Scale
from evalreport.models.score_range import DEFAULT_THRESHOLD, NO_THRESHOLD, ScoreRange, score_range


@dataclass(frozen=True)
class ColumnPredictor:
    model: Model
    read: Reader | None
    scores: tuple[Column, ...]
    """One for each label."""
    range: ScoreRange
    count_invalid: Callable[[Chunk], Ints] | None

    def __call__(self, chunk: Chunk) -> Prediction:
        columns = [self.range.clipped(chunk.numbers(column)) for column in self.scores]
        scores: Floats | None = np.stack(columns).T if columns else None
        prediction = predicted_labels(self.model, None, scores)
        invalid = self.count_invalid(chunk) if self.count_invalid else None
        return replace(prediction, values=self.read(chunk), invalid=invalid) if self.read else prediction


class ColumnModel:
    def __init__(self, dataset: Dataset, name: str) -> None:
        self.dataset, self.name = dataset, name
        self.outputs, self.spec = dataset.layout.outputs[name], dataset.layout.config.models[name]
        self.marks = marks_in(dataset, self.outputs.prediction, self.outputs.predictions)
        self.scores = {canonical(label): column for label, column in self.outputs.scores.items()}
        self._predicted: list[str] = []
        if self.marks and self.spec.thresholds is not None:
            raise no_effect(self._where("threshold"), "threshold", "the labels are in `prediction`")
        if self.outputs.packed:
            self.scores = self._unpacked(self.outputs.packed)

    @property
    def named(self) -> list[str]:
        """The labels that it gives or scores."""
        return [*self._predicted, *self.scores]

    def _unpacked(self, column: Column) -> dict[str, Column]:
        where = self._where("scores")
        named, items = packed_items(f"{where}: column '{column.name}'", column, self.dataset.source)
        labels = list(items) if named else positional_labels(self.dataset, column, len(items), where)
        return dict(zip(map(canonical, labels), items.values(), strict=True))

    def require(self, required: RowRequirements) -> None:
        if self.marks:
            self.marks.require(required)
        required.add_numbers(self.scores.values())
        required.may_be_infinite.update(self.scores.values())

    def add_labels(self, rows: TaskRows, labels: LabelSet) -> None:
        whose = f"model '{self.name}'"
        if self.marks:
            self._predicted = self.marks.labels(rows, self._where("prediction"))
        if len(fractions := list(filter(is_fraction, labels.unknown(self._predicted)))) > 1:
            raise RefusedError(
                f"{self._where('prediction')}: {whose} has scores, not labels: {listed(fractions, 3)}. "
                "Name its column under `scores` instead of `prediction`."
            )
        for key, given in (("prediction", self._predicted), ("scores", list(self.scores))):
            if given and labels.places and len(labels.unknown(given)) == len(given):
                raise RefusedError(
                    f"{self._where(key)}: {whose} shares no label with the truth. It has {listed(given)}, and the "
                    f"target has {listed(labels.places)}. Say which is which with the dataset's `labels` or, "
                    "for lists of scores, give their order under `classes`."
                )
        unknown = labels.unknown(self._predicted)
        mark = separator_of_tags([*unknown, *labels.places])
        if mark and (joined := [label for label in unknown if mark in label]):
            raise RefusedError(
                f"{self._where('prediction')}: {whose} has labels such as {listed(joined, 2)}. To divide them, "
                f"set {setting('label_separator', mark)} on the dataset."
            )
        labels.admit(self._predicted, self.name, has_places=bool(self.marks and self.marks.has_places))
        labels.admit(() if self.spec.scores == ANY_COLUMN else self.scores, self.name, has_places=True)

    def predictor(self, rows: TaskRows, labels: LabelSet) -> ColumnPredictor:
        columns = self._score_columns(labels)
        given = self.spec.thresholds or 0
        within = score_range(rows, columns, given.values() if isinstance(given, Mapping) else [given])
        self.dataset.warnings.extend(within.warnings(self.name))
        source = self.dataset.layout.source_of(self.name, self.outputs.values())
        model = Model(
            name=self.name, source=source, precision=rows.first().precision(columns[0]) if columns else "float64"
        )
        model = with_thresholds(model, within.scale, bool(self.marks), self.dataset, labels)
        for threshold in model.thresholds:
            within.check_threshold(threshold, self._where("threshold"))
        invalid = labels.invalid(self._predicted, self.name)
        count = self.marks.counter(invalid) if invalid and isinstance(self.marks, Sets) else None
        return ColumnPredictor(model, self._reader(labels), columns, within, count)

    def _reader(self, labels: LabelSet) -> Reader | None:
        if not self.marks:
            return None
        places = labels.places_of(self._predicted)
        if self.marks.is_complete and (lacking := labels.lacking(places)):
            raise RefusedError(
                f"{self._where('prediction')}: model '{self.name}' has no column for {listed(lacking)}. Add those "
                "columns, or list the labels to evaluate under the dataset's `classes`."
            )
        return self.marks.reader(places, len(labels.places))

    def _score_columns(self, labels: LabelSet) -> tuple[Column, ...]:
        places = labels.places_of(self.scores)
        if self.scores and (lacking := labels.lacking(places)):
            raise RefusedError(
                f"{self._where('scores')}: no score column is named for {listed(lacking)}. Add those columns, or "
                "list the labels to evaluate under the dataset's `classes`."
            )
        if len(places) > len(labels.places):
            raise RefusedError(f"{self._where('scores')}: two score columns are for one label. Keep one for each.")
        return tuple(self.scores[label] for label in sorted(places, key=places.__getitem__))

    def _where(self, key: str) -> str:
        return self.dataset.layout.config.where("models", self.name, key)


def with_thresholds(model: Model, scale: Scale, gives_labels: bool, dataset: Dataset, labels: LabelSet) -> Model:
    """A `threshold` decides the labels; else they are as given; else a probability of one half does."""
    config, name = dataset.layout.config, model.family or model.name
    given, thresholds = config.models[name].thresholds, tuple[float, ...]()
    if given is not None and scale == "none":
        raise ValueError("`threshold` needs scores, and it gives none")
    if given is not None or not gives_labels:
        default = DEFAULT_THRESHOLD if scale == "probabilities" else None
        thresholds = _label_thresholds(given, labels, default, config.where("models", name, "threshold"))
    unlabelled = None if gives_labels or thresholds else NO_THRESHOLD
    return model.model_copy(update={"scores": scale, "thresholds": thresholds, "unlabelled": unlabelled})


def predicted_labels(model: Model, given: Floats | None, scores: Floats | None) -> Prediction:
    scores = None if scores is None else np.asfortranarray(scores)
    if scores is not None and model.thresholds:
        return Prediction(scores=scores, values=scores >= as_precise(model.thresholds, model.precision))
    return Prediction(scores=scores, values=None if given is None else np.asfortranarray(given > 0))


def _label_thresholds(
    given: float | Mapping[str, float] | None, labels: LabelSet, default: float | None, where: str
) -> tuple[float, ...]:
    if not isinstance(given, Mapping):
        one = default if given is None else given
        return () if one is None else (one,) * len(labels.places)
    by_label = {labels.name(canonical(label)): value for label, value in given.items()}
    for label in labels.unknown(by_label):
        hint = did_you_mean(label, labels.places) or f" The labels are {listed(labels.places)}."
        raise RefusedError(f"{where}: there is no label '{label}'.{hint}")
    if default is None and (lacking := [label for label in labels.places if label not in by_label]):
        raise RefusedError(
            f"{where}: the scores are not between 0 and 1, so every label needs a threshold. Add {listed(lacking)}."
        )
    return tuple(by_label.get(label, default or 0) for label in labels.places)
