"""The sections that show single rows and answers."""

from collections.abc import Iterable, Mapping
from typing import Any

from evalreport.core.task import Model
from evalreport.engine.collector import Setting, Tallies
from evalreport.kinds.classification.models import labelling_models
from evalreport.kinds.classification.statistics.examples import WorstErrors
from evalreport.report.rows.examples import WorstRows, examples, rows_allowed, within
from evalreport.report.rows.images import has_images
from evalreport.report.section import Section
from evalreport.report.view import View
from evalreport.statistics.base import Statistic
from evalreport.statistics.sample import RandomRows

MOST_IMAGES = 48
BYTES = 50_000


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
