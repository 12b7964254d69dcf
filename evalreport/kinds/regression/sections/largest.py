from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from evalreport.core.batch import Batch
from evalreport.core.task import Model
from evalreport.engine.collector import Setting, Tallies
from evalreport.kinds.regression.metric_bases import KIND_NAME
from evalreport.kinds.regression.sections.common import point_models
from evalreport.kinds.regression.statistics.pictures import LargestErrors
from evalreport.kinds.regression.statistics.rows import predicted_by, truth_of
from evalreport.report.rows.examples import Example, described, rows_allowed, shown_columns, within
from evalreport.report.section import Section
from evalreport.report.view import DETAILED_MODELS, View
from evalreport.statistics.base import Statistic

_LARGEST = LargestErrors(15)
_BYTES = 40_000


class WorstRows(Section):
    """The rows that a model missed by most. They often point to a wrong truth, a wrong unit or a blind spot."""

    name = "largest_errors"
    title = "Largest errors"
    order = 600
    kinds = (KIND_NAME,)
    uses_examples = True

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        return [(model, _LARGEST) for model in _models(setting)]

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        models, found = _models(setting), {}
        for model in models:
            rows = tallies.of(model, _LARGEST).rows
            kept = within(_BYTES // len(models[:DETAILED_MODELS]), _examples(rows, model, setting), least=3)
            found[model.name] = {"rows": kept, "columns": shown_columns(rows, setting)}
        return {"models": found} if found else None

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        return {"entries": view.detailed(data["models"])}


def _models(setting: Setting) -> list[Model]:
    return point_models(setting.task) if rows_allowed(setting) else []


def _examples(rows: Batch, model: Model, setting: Setting) -> Iterator[Example]:
    amounts = zip(truth_of(rows).tolist(), predicted_by(rows, model).tolist(), strict=True)
    for example, (truth, predicted) in zip(described(rows, model, setting), amounts, strict=True):
        yield example | {"truth": truth, "prediction": predicted}
