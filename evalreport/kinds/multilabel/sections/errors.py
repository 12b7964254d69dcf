from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.core.batch import Batch
from evalreport.core.task import Model
from evalreport.engine.collector import Setting, Tallies
from evalreport.kinds.multilabel.statistics.counts import row_counts, sets_of
from evalreport.report.rows.examples import Example, described, rows_allowed, shown_columns, within
from evalreport.report.section import Section
from evalreport.report.view import DETAILED_MODELS, View
from evalreport.statistics.base import Statistic
from evalreport.statistics.sample import RandomRows

_MOST_ROWS, _MOST_LABELS, _BYTES = 15, 12, 40_000


@dataclass(frozen=True)
class MostMistakes(RandomRows):
    """The rows with the most labels missed or wrongly given, at random among equals."""

    def priority(self, batch: Batch, model: Model) -> Floats:
        mistakes = row_counts(np.not_equal(*sets_of(batch, model)))
        counts = (mistakes > 0) & (True if batch.weight is None else batch.weight > 0)
        return np.where(counts, super().priority(batch, model) - mistakes, np.inf)


class LabelErrors(Section):
    """The rows in which a model gets the most labels wrong. They often point to a wrong label or a blind spot."""

    name = "label_errors"
    title = "Worst errors"
    order = 600
    kinds = ("multilabel",)
    uses_examples = True

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        models = [model for model in setting.task.working_models if model.unlabelled is None and rows_allowed(setting)]
        return [(model, MostMistakes(_MOST_ROWS, setting.config.seed)) for model in models]

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        needs, found = list(self.needs(setting)), {}
        for model, statistic in needs:
            rows = tallies.of(model, statistic).rows
            kept = within(_BYTES // len(needs[:DETAILED_MODELS]), _examples(rows, model, setting), least=3)
            found[model.name] = {"rows": kept, "columns": shown_columns(rows, setting)}
        return {"models": found} if found else None

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        return {"entries": view.detailed(data["models"])}


def _examples(rows: Batch, model: Model, setting: Setting) -> Iterator[Example]:
    for example, truth, given in zip(described(rows, model, setting), *sets_of(rows, model), strict=True):
        sides = {"found": truth & given, "missed": truth > given, "false": truth < given}
        yield example | {side: np.flatnonzero(marks)[:_MOST_LABELS].tolist() for side, marks in sides.items()}
