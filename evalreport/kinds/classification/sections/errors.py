from collections.abc import Iterable, Mapping
from typing import Any

from evalreport.core.task import Model
from evalreport.engine.collector import Setting, Tallies
from evalreport.kinds.classification.models import labelling_models
from evalreport.kinds.classification.statistics.examples import WorstErrors
from evalreport.report.rows.examples import examples, rows_allowed, shown_columns, within
from evalreport.report.section import Section
from evalreport.report.view import DETAILED_MODELS, View
from evalreport.statistics.base import Statistic

MOST_ROWS = 15
BYTES = 40_000


class Errors(Section):
    """The rows that a model got wrong while sure of itself. They often point to a wrong label or a blind
    spot."""

    name = "errors"
    title = "Worst errors"
    order = 600
    kinds = ("classification",)
    uses_examples = True

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        return [(model, WorstErrors(MOST_ROWS, setting.config.seed)) for model in _models(setting)]

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        models, found = _models(setting), {}
        for model in models:
            rows = tallies.of(model, WorstErrors(MOST_ROWS, setting.config.seed)).rows
            budget = BYTES // len(models[:DETAILED_MODELS])
            kept = within(budget, examples(rows, model, setting), least=3)
            found[model.name] = {"rows": kept, "columns": shown_columns(rows, setting)}
        return {"models": found} if found else None

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        return {"entries": view.detailed(data["models"])}


def _models(setting: Setting) -> list[Model]:
    return labelling_models(setting.task) if rows_allowed(setting) else []
