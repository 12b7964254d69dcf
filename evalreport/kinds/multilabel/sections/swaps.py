from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from evalreport.core.task import Model
from evalreport.engine.collector import Setting, Tallies
from evalreport.kinds.multilabel.statistics.counts import ByLabel
from evalreport.kinds.multilabel.statistics.swaps import Swaps
from evalreport.report.section import Section
from evalreport.report.view import DETAILED_MODELS, View, share
from evalreport.statistics.base import Statistic
from evalreport.statistics.scores.cuts import compact


class ConfusedLabels(Section):
    """Where a model misses one label and gives another that the row does not have. A frequent pair often means
    that the two labels overlap in meaning."""

    name = "confused_labels"
    title = "Confused labels"
    order = 350
    kinds = ("multilabel",)

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        return [(model, statistic) for model in _models(setting) for statistic in (Swaps(), ByLabel())]

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        models, found = _models(setting), {}
        for model in models:
            swaps, missed = tallies.of(model, Swaps()), tallies.of(model, ByLabel()).observed.missed
            top = np.argsort(-swaps.weight, kind="stable")[: share(200, models[:DETAILED_MODELS], least=5, most=15)]
            true, given = (codes[top] for codes in swaps.codes)
            columns = true.tolist(), given.tolist(), compact(swaps.weight[top]), compact(missed[true])
            found[model.name] = {"pairs": list(zip(*columns, strict=True)), "all_pairs": len(swaps.weight)}
        return {"models": found} if found else None

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        return {"entries": view.detailed(data["models"])}


def _models(setting: Setting) -> list[Model]:
    return [model for model in setting.task.working_models if model.unlabelled is None]
