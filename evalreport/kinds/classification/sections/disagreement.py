from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from evalreport.core.task import Model
from evalreport.engine.collector import Setting, Tallies
from evalreport.kinds.classification.models import labelling_models
from evalreport.kinds.classification.statistics.disagreement import Disagreement, DisputedRows
from evalreport.report.rows.examples import examples, rows_allowed, shown_columns, within
from evalreport.report.section import Section
from evalreport.report.view import DETAILED_MODELS, View, share
from evalreport.statistics.base import Statistic
from evalreport.statistics.sample import places_within

ROWS_OF_A_SORT = 4
BYTES = 45_000


class WhereModelsDisagree(Section):
    """Two models with one score can still err on different rows. A model fixes a row when the other gets it
    wrong and it does not, and breaks one when it is the other way round."""

    name = "disagreement"
    title = "Where models disagree"
    order = 250
    kinds = ("classification",)
    uses_examples = True

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        for model, other in setting.pairs(labelling_models(setting.task)):
            yield model, Disagreement(other.name)
            if rows_allowed(setting):
                yield model, _disputed(other, setting)

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        pairs, found = setting.pairs(labelling_models(setting.task)), []
        for model, other in pairs:
            counts = tallies.of(model, Disagreement(other.name))
            changed = counts[:, 1] + counts[:, 2]
            shown = np.argsort(-changed, kind="stable")[: share(200, pairs, least=5, most=20)]
            entry = {
                "model": model.name,
                "other": other.name,
                "total": _named(counts.sum(axis=0)),
                "classes": [{"class": int(index), **_named(counts[index])} for index in shown if changed[index]],
                "changed": int(np.count_nonzero(changed)),
            }
            budget = BYTES // len(pairs[:DETAILED_MODELS])
            found.append(entry | (_rows(model, other, setting, tallies, budget) if rows_allowed(setting) else {}))
        return {"pairs": found} if found else None

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        # Earlier releases saved each model against the reference.
        saved = [{"model": name, "other": data["reference"], **entry} for name, entry in data.get("models", {}).items()]
        return {"pairs": view.pairs(saved or data["pairs"])}


def _disputed(other: Model, setting: Setting) -> DisputedRows:
    return DisputedRows(ROWS_OF_A_SORT, other.name, setting.config.seed)


def _rows(model: Model, reference: Model, setting: Setting, tallies: Tallies, budget: int) -> dict[str, Any]:
    """The sorts take turns, so that a sample cut short still has some of each."""
    chosen = tallies.of(model, _disputed(reference, setting))
    assert chosen.strata is not None
    rows = chosen.rows.take(np.lexsort((chosen.strata, places_within(chosen.strata))))
    pairs = zip(examples(rows, reference, setting), examples(rows, model, setting), strict=True)
    # Two samples for one question often say the same.
    distinct = {(one["id"], one["label"], other["label"]): _side_by_side(one, other) for one, other in pairs}
    kept = within(budget, iter(distinct.values()), least=2)
    kept.sort(key=lambda row: (row["before"] != row["truth"], row["after"] != row["truth"]))
    return {"rows": kept, "columns": shown_columns(rows, setting)}


def _side_by_side(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
    """In a long table, each model has its own text in a column."""
    texts = zip(before.get("columns", ()), after.get("columns", ()), strict=True)
    columns = [list(dict.fromkeys(pair)) for pair in texts]
    return {
        "id": after["id"],
        "truth": after["truth"],
        "before": before["label"],
        "after": after["label"],
        "columns": columns,
    }


def _named(counts: Iterable[int]) -> dict[str, int]:
    right, fixed, broken, wrong = map(int, counts)
    return {"rows": right + fixed + broken + wrong, "fixed": fixed, "broken": broken, "wrong": wrong}
