"""Models whose predictions are columns of a table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from evalreport.arrays import as_precise
from evalreport.batch import Prediction
from evalreport.data.chunks.chunk import Chunk, Column
from evalreport.data.dataset import Dataset
from evalreport.data.labels.classes import Classes
from evalreport.data.rows.needs import Needs
from evalreport.data.rows.task_rows import TaskRows
from evalreport.errors import RefusedError
from evalreport.models.outputs import Scale
from evalreport.task import Model
from evalreport.tasks.classification.predictions.deciding import by_class, predict
from evalreport.wording import counted, listed

DEFAULT_THRESHOLD = 0.5
NO_THRESHOLD = "Its scores are not between 0 and 1, so it has no labels until it is given a `threshold`."


@dataclass(frozen=True)
class ColumnPredictor:
    classes: Classes
    prediction: Column | None
    codes: Mapping[str | None, int]
    scores: Mapping[Column, str]
    """With the class of each."""
    model: Model

    def __call__(self, chunk: Chunk) -> Prediction:
        labels = chunk.labels(self.prediction).encode(self.codes) if self.prediction else None
        scores = by_class(((name, chunk.numbers(column)) for column, name in self.scores.items()), self.model.scores)
        if self.model.unlabelled:
            return Prediction(scores=next(iter(scores.values())))
        if (threshold := self.model.threshold) is not None:
            threshold = float(as_precise(threshold, self.model.precision))
        prediction = predict(self.classes, labels, scores, self.model.scores, threshold)
        return replace(prediction, negative_scores=None) if len(scores) == 1 else prediction


class ColumnModel:
    def __init__(self, dataset: Dataset, name: str) -> None:
        self.dataset, self.name = dataset, name
        self.outputs, self.spec = dataset.layout.outputs[name], dataset.layout.config.models[name]
        self.class_of = dataset.scores.get(name, {})
        self.scored = dict.fromkeys(self.class_of.values()).keys()
        self.numbers = (*filter(None, [self.outputs.score]), *self.class_of)
        self._names: dict[str, str] = {}

    def add_needs(self, needs: Needs) -> Needs:
        labels = dict(needs.labels)
        if column := self.outputs.prediction:
            labels[column] = self.dataset.vocabulary.missing_in(self.dataset.label_counts[column])
        sums = {self.name: self.numbers} if len(self.scored) > 1 else {}
        return replace(needs.with_numbers(self.numbers), labels=labels, sums={**needs.sums, **sums})

    def classes(self, rows: TaskRows) -> Iterable[str]:
        """The classes that it predicts or scores."""
        if column := self.outputs.prediction:
            what = f"column '{column.name}' of {self.dataset.layout.tables[column.source].name}"
            where = self._where("prediction")
            self._names = self.dataset.vocabulary.predicted(rows.labels(column), self.name, where, what)
        return [*self._names.values(), *self.scored]

    def predictor(self, rows: TaskRows, classes: Classes) -> ColumnPredictor:
        scores, scale = self._scores(rows, classes), self._scale(rows)
        threshold, unlabelled = None if self.outputs.prediction else self.spec.threshold, None
        if threshold is not None:
            classes.require_positive(self._where("threshold"), "threshold")
        elif len(set(scores.values())) == 1 and classes.positive and not self.outputs.prediction:
            threshold, unlabelled = (DEFAULT_THRESHOLD, None) if scale == "probabilities" else (None, NO_THRESHOLD)
        self._warn(rows, classes, scale)
        model = Model(name=self.name, source=self._source(), scores=scale, threshold=threshold, unlabelled=unlabelled)
        for column in [column for column, name in scores.items() if name == classes.positive][:1]:
            model = model.model_copy(update={"precision": rows.first().precision(column)})
        return ColumnPredictor(classes, self.outputs.prediction, classes.encoding(self._names), scores, model)

    def _scores(self, rows: TaskRows, classes: Classes) -> Mapping[Column, str]:
        if self.outputs.score:
            classes.require_positive(self._where("score"), "score")
            return {self.outputs.score: str(classes.positive)}
        if set(self.scored) in (set(), {classes.positive}, set(classes.names)):
            return self.class_of
        needed = {*rows.true_classes(), classes.positive}
        if lacking := [name for name in classes.original if name in needed and name not in self.scored]:
            raise RefusedError(
                f"{self._where('scores')}: no score column is named for {listed(lacking)}. There are columns "
                f"for {listed(self.scored)}. Add the others, or name them in a map from class to column."
            )
        return self.class_of

    def _scale(self, rows: TaskRows) -> Scale:
        if not self.numbers:
            return "none"
        extents = [rows.scan.extents[column] for column in self.numbers]
        return "probabilities" if all(low >= 0 and high <= 1 for low, high in extents) else "margins"

    def _warn(self, rows: TaskRows, classes: Classes, scale: Scale) -> None:
        warn, model = self.dataset.warnings.append, f"model '{self.name}'"
        if scale == "probabilities" and (unbalanced := rows.scan.unbalanced[self.name]):
            warn(f"the scores of {model} do not sum to 1 in {counted(unbalanced)}. They are used as given.")
        if self.outputs.prediction and self.spec.threshold is not None:
            warn(f"{model} has its labels in `prediction`, so its `threshold` is not used. Remove one of them.")
        elif scale == "probabilities" and not 0 <= (self.spec.threshold or 0) <= 1:
            warn(f"the scores of {model} lie between 0 and 1, and its threshold does not.")
        if classes.against_rest and set(self._names.values()) == {"0", "1"} and classes.positive not in ("0", "1"):
            warn(
                f"{model} predicts only the classes '0' and '1', and both count as the rest. If 1 stands for "
                f"'{classes.positive}', name its column under `score` instead."
            )

    def _source(self) -> str:
        names = [column.called for column in filter(None, [self.outputs.prediction, *self.numbers])]
        file = f" of {', '.join(self.spec.path)}" if self.spec.path else ""
        return f"column{'s' if len(names) > 1 else ''} {listed(names, 4)}{file}"

    def _where(self, key: str) -> str:
        return self.dataset.layout.config.where("models", self.name, key)
