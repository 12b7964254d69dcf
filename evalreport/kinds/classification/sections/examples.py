"""The sections that show single rows and answers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalreport import Batch, Floats, Model, Section, Setting, Statistic, Tallies, Task, View
from evalreport.report.rows import WorstRows, examples, has_images, rows_allowed, within
from evalreport.statistics.rows import RandomRows, shuffled

MOST_IMAGES = 48
BYTES = 50_000


def labelling_models(task: Task) -> list[Model]:
    return [model for model in task.working_models if model.unlabelled is None]


def uncertainty(batch: Batch, model: Model, seed: int) -> Floats:
    """Lowest where the model is surest of its label. Without scores, the order is random."""
    prediction = batch.predictions[model.name]
    scores, labels = prediction.scores, prediction.labels
    if prediction.confidence is not None:
        return -prediction.confidence
    if scores is None or labels is None:
        return shuffled(batch, seed)
    if scores.ndim == 2:
        own = scores[np.arange(len(labels)), np.minimum(labels, scores.shape[1] - 1, dtype=np.intp)]
        return np.asarray(-np.where(labels < scores.shape[1], own, scores.min(axis=1)) if model.invalid else -own)
    middle = 0.5 if model.scores == "probabilities" else model.threshold or 0.0
    beyond = np.asarray(scores - middle)
    beyond *= 1 - 2 * np.asarray(labels == batch.task.positive).view(np.int8)
    return beyond


def counted(batch: Batch, priority: Floats) -> Floats:
    """Rule out the rows of weight 0, which are in no count."""
    return priority if batch.weight is None else np.where(batch.weight > 0, priority, np.inf)


@dataclass(frozen=True)
class WorstErrors(RandomRows):
    """The wrong answers that the model was surest of."""

    def priority(self, batch: Batch, model: Model) -> Floats:
        wrong = batch.truth != batch.predictions[model.name].labels
        return counted(batch, np.where(wrong, uncertainty(batch, model, self.seed), np.inf))

    def tally(self, batch: Batch, model: Model, survey: None) -> Any:
        """Where errors are few, it is much quicker to rank them alone."""
        wrong = np.flatnonzero(batch.truth != batch.predictions[model.name].labels)
        own = batch.only(model.name)
        return super().tally(own.take(wrong) if 0 < len(wrong) < len(batch) // 8 else own, model, survey)


class Errors(WorstRows):
    """The rows that a model got wrong while sure of itself. They often point to a wrong label or a blind
    spot."""

    name = "errors"
    kinds = ("classification",)

    def statistics(self, model: Model, setting: Setting) -> list[Statistic[Any]]:
        return [WorstErrors(self.most, setting.config.seed)]


class InvalidAnswers(Section):
    """An answer that is empty or is not one of the classes counts as wrong. The commonest ones show whether
    the model refused, or answered in a form that was not recognised."""

    name = "invalid"
    title = "Invalid answers"
    order = 280
    kinds = ("classification",)

    def draw(self, view: View, data: Any) -> Mapping[str, Any] | None:
        invalid = {model.name: model.invalid_answers for model in view.task.models if model.invalid}
        return {"entries": view.detailed(invalid), "invalid": invalid} if invalid else None


class Gallery(Section):
    """A random sample of the evaluated images with their predicted labels. Wrong ones have a cross, a dashed
    frame and the true label."""

    name = "gallery"
    title = "Gallery"
    order = 650
    kinds = ("classification",)
    uses_examples = True
    uses_features = True  # they may be the pixels

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        return [(model, RandomRows(MOST_IMAGES, setting.config.seed)) for model in _models(setting)[:1]]

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        if not (models := _models(setting)):
            return None
        rows = tallies.of(models[0], RandomRows(MOST_IMAGES, setting.config.seed)).rows
        shown = within(BYTES, examples(rows, models[0], setting))
        labels = {model.name: rows.predictions[model.name].labels for model in models}
        return {
            "rows": [{key: one.get(key) for key in ("id", "truth", "image")} for one in shown],
            "models": {name: found[: len(shown)].tolist() for name, found in labels.items() if found is not None},
        }

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        return {"entries": view.detailed(data["models"])}


def _models(setting: Setting) -> list[Model]:
    return labelling_models(setting.task) if rows_allowed(setting) and has_images(setting) else []
