from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from evalreport.core.task import Model
from evalreport.engine.collector import Setting, Tallies
from evalreport.kinds.multilabel.statistics.counts import ByLabel
from evalreport.kinds.multilabel.statistics.swaps import Swaps
from evalreport.report import formats
from evalreport.report.section import Section
from evalreport.report.view import DETAILED_MODELS, View, share
from evalreport.results.finding import Finding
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

    def findings(self, view: View, data: Any) -> Iterator[Finding]:
        for model, entry in view.detailed(data["models"])[:1]:
            for missed, given, count, _ in entry["pairs"][:1]:
                swap = f"“{view.task.classes[given]}” in place of “{view.task.classes[missed]}”"
                words = f"The commonest swap of {model.name} is {swap}, in {formats.count(count)} of the rows."
                yield Finding("Most confused", words, model=model.name)


def _models(setting: Setting) -> list[Model]:
    return [model for model in setting.task.working_models if model.unlabelled is None]
