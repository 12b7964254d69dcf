from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from evalreport.core.task import Model
from evalreport.engine.collector import Setting, Tallies
from evalreport.kinds.multilabel.statistics.counts import ByLabel, LabelTally
from evalreport.report import formats
from evalreport.report.section import Section
from evalreport.report.view import DETAILED_MODELS, View, share
from evalreport.results.finding import Finding
from evalreport.statistics.base import Statistic
from evalreport.statistics.scores.cuts import compact

MOST_METRICS = 6


class Labels(Section):
    """Each label on its own: how many rows have it, how many of those were missed, and how many others got it."""

    name = "labels"
    title = "Labels"
    order = 300
    kinds = ("multilabel",)

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        return [(model, ByLabel()) for model in setting.task.working_models if model.unlabelled is None]

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        models = [model for model, _ in self.needs(setting)]
        most = share(300, models[:DETAILED_MODELS], least=10, most=60)
        found = {model.name: _table(tallies.of(model, ByLabel()), most) for model in models}
        return {"models": found} if found else None

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        entries = view.detailed(data["models"])
        shown = {view.task.classes[row["label"]] for _, rows in entries for row in rows}
        found = view.metrics.filter(pl.col("slice").is_null(), pl.col("class").is_in(list(shown)))
        by_label = set(found["metric"])
        # A label's value is the same whatever the average, so one column serves them all.
        metrics = {one.builtin: one for one in reversed(view.definitions) if one.name in by_label and one.better}
        return {
            "entries": entries,
            "rows": {(row["model"], row["metric"], row["class"]): row for row in found.iter_rows(named=True)},
            "metrics": [one for one in view.definitions if one in metrics.values()][:MOST_METRICS],
        }

    def findings(self, view: View, data: Any) -> Iterator[Finding]:
        for model, labels in view.detailed(data["models"])[:1]:
            one = min((one for one in labels if one["support"]), key=_f1, default=None)
            if one and _f1(one) < 1:
                missed, support, false = (formats.count(one[name]) for name in ("missed", "support", "false"))
                among = " among those with the most mistakes" * (len(labels) < len(view.task.classes))
                words = (
                    f"The weakest label of {model.name}{among} is “{view.task.classes[one['label']]}”, with an F1 of "
                    f"{_f1(one):.3f}. It is missed in {missed} of its {support} rows, and wrongly given to {false}."
                )
                yield Finding("Weakest label", words, model=model.name)


def _f1(label: Mapping[str, float]) -> float:
    hits = label["support"] - label["missed"]
    return 2 * hits / (hits + label["support"] + label["false"])


def _table(tally: LabelTally, most: int) -> list[dict[str, float]]:
    """All the labels in order or, if they are too many, those with the most mistakes."""
    tp, fp, fn, _ = tally.observed.cells
    shown = tally.reported if len(tp) <= most else np.argsort(-(fp + fn), kind="stable")[:most]
    columns = shown.tolist(), *(compact(counts[shown]) for counts in (tp + fn, fn, fp))
    return [dict(zip(("label", "support", "missed", "false"), row, strict=True)) for row in zip(*columns, strict=True)]
