from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from evalreport.common.arrays import Floats
from evalreport.core.task import Model
from evalreport.engine.collector import Setting
from evalreport.report.section import ModelSection
from evalreport.report.view import View
from evalreport.statistics.base import Statistic
from evalreport.statistics.confusion import Confusion
from evalreport.statistics.scores.cuts import compact

RATES = ("precision", "recall", "f1")
MOST_OTHER_METRICS = 4


class Classes(ModelSection):
    """Precision is how often a prediction of the class is right, recall how much of the class is found, and
    F1 balances the two."""

    name = "classes"
    title = "Classes"
    order = 350
    kinds = ("classification",)

    def statistics(self, model: Model, setting: Setting) -> list[Statistic[Any]]:
        return [Confusion()]

    def summarise(self, model: Model, setting: Setting, tallies: list[Any]) -> Any:
        return _table(tallies[0].observed, self.room(setting, 300, least=10, most=60))

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        entries = view.detailed(data["models"])
        shown = {view.task.classes[row["class"]] for _, entry in entries for row in entry["classes"]}
        found = view.metrics.filter(pl.col("slice").is_null(), pl.col("class").is_in(list(shown)))
        per_class = set(found["metric"])
        measured = [one for one in view.definitions if one.name in per_class and one.better]
        others = {one.builtin: one for one in reversed(measured) if one.builtin not in RATES}
        return {
            "entries": entries,
            "rows": {(row["model"], row["metric"], row["class"]): row for row in found.iter_rows(named=True)},
            # Repeats are averaged in the metrics, whereas this table counts the first alone.
            "rates": {
                rate: one if view.task.repeats == 1 else None for rate in RATES for one in [view.definition(rate)]
            },
            "others": list(others.values())[::-1][
                : MOST_OTHER_METRICS if len(entries) <= 8 and view.positive is None else 0
            ],
        }


def _table(counts: Any, most: int) -> dict[str, Any]:
    """The classes in the truth or the predictions. In the averages an undefined rate counts as 0."""
    present = np.flatnonzero(counts.actual + counts.predicted > 0)
    correct, actual, predicted = (one[present] for one in (counts.correct, counts.actual, counts.predicted))
    with np.errstate(invalid="ignore"):
        rates = np.array([correct / predicted, correct / actual, 2 * correct / (actual + predicted)])
    worst = np.lexsort((-actual, rates[2]))
    shown = np.arange(len(present)) if len(present) <= most else worst[:most]
    support, total = compact(actual), compact(actual.sum(keepdims=True))[0]
    return {
        "classes": [{"class": int(present[at]), "support": support[at], **_named(rates[:, at])} for at in shown],
        "macro": {"support": total, **_named(np.nan_to_num(rates).mean(axis=1))},
        "weighted": {"support": total, **_named(np.nan_to_num(rates) @ actual / total)},
        "all": len(present),
        "undefined": bool(np.isnan(rates).any()),
    }


def _named(rates: Floats) -> dict[str, float | None]:
    return {name: None if np.isnan(rate) else float(rate) for name, rate in zip(RATES, rates, strict=True)}
