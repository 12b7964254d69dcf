from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from evalreport.engine.collector import Setting, Tallies
from evalreport.report.section import Section
from evalreport.report.view import View, share
from evalreport.statistics.base import Statistic
from evalreport.task import Model
from evalreport.tasks.classification.models import labelling_models
from evalreport.tasks.classification.statistics.disagreement import Disagreement


class WhereModelsDisagree(Section):
    """Two models with one score can still err on different rows. A row is fixed when the reference gets it
    wrong and the model right, and broken when it is the other way round."""

    name = "disagreement"
    title = "Where models disagree"
    order = 250
    kinds = ("classification",)

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        return [(model, Disagreement(setting.reference)) for model in _challengers(setting)]

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        models, found = _challengers(setting), {}
        for model in models:
            counts = tallies.of(model, Disagreement(setting.reference)).counts
            changed = counts[:, 1] + counts[:, 2]
            shown = np.argsort(-changed, kind="stable")[: share(200, models, least=5, most=20)]
            found[model.name] = {
                "total": _named(counts.sum(axis=0)),
                "classes": [{"class": int(index), **_named(counts[index])} for index in shown if changed[index]],
                "changed": int(np.count_nonzero(changed)),
            }
        return {"reference": setting.reference, "models": found} if found else None

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        return {"entries": view.detailed(data["models"])}


def _challengers(setting: Setting) -> list[Model]:
    models = labelling_models(setting.task)
    others = [model for model in models if model.name != setting.reference]
    return others if len(others) < len(models) else []


def _named(counts: Iterable[int]) -> dict[str, int]:
    right, fixed, broken, wrong = map(int, counts)
    return {"rows": right + fixed + broken + wrong, "fixed": fixed, "broken": broken, "wrong": wrong}
