from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from evalreport.core.task import Model, Task
from evalreport.engine.collector import Setting
from evalreport.kinds.classification.models import labelling_models
from evalreport.kinds.classification.statistics.examples import CellExamples, commonest_errors
from evalreport.report import formats
from evalreport.report.rows.examples import examples, rows_allowed, shown_columns, within
from evalreport.report.section import ModelSection
from evalreport.report.view import DETAILED_MODELS, View, share
from evalreport.results.finding import Finding
from evalreport.statistics.base import Statistic
from evalreport.statistics.confusion import Confusion, ConfusionTally
from evalreport.statistics.counting import count
from evalreport.statistics.sample import places_within
from evalreport.statistics.scores.cuts import compact

MOST_CLASSES = 26
MOST_CELLS = 4000
EXAMPLES_IN_A_CELL = 6
EXAMPLE_BYTES = 60_000


class ConfusionMatrix(ModelSection):
    """What the rows of each true class were taken for."""

    name = "confusion"
    title = "Confusion matrix"
    order = 300
    kinds = ("classification",)
    uses_examples = True

    def statistics(self, model: Model, setting: Setting) -> list[Statistic[Any]]:
        cells = CellExamples(EXAMPLES_IN_A_CELL, setting.config.seed, _pairs(setting.task))
        return [Confusion(), cells] if rows_allowed(setting) else [Confusion()]

    def summarise(self, model: Model, setting: Setting, tallies: list[Any]) -> Any:
        found = _counts(tallies[0].observed, setting.task)
        if model.invalid and "matrix" in found:
            found["invalid"] = _invalid(tallies[0], setting.task)
        for chosen in tallies[1:]:
            # Every cell's first example comes before any cell's second, and errors before right answers.
            right = chosen.strata % (len(setting.task.label_names) + 1) == 0
            rows = chosen.rows.take(np.lexsort((right, places_within(chosen.strata))))
            kept = within(self.room(setting, EXAMPLE_BYTES, 0, EXAMPLE_BYTES), examples(rows, model, setting))
            found |= {"examples": kept, "columns": shown_columns(rows, setting)}
        return found

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        entries = view.detailed(data["models"])
        cases = {model.name: entry["examples"] for model, entry in entries if "examples" in entry}
        used = {one[side] for found in cases.values() for one in found for side in ("truth", "label")}
        saved = {
            "examples": cases,
            "scored": [model.name for model, _ in entries if model.scores != "none" or model.has_confidence],
            "classes": {str(index): view.task.label_names[index] for index in used},
            "columns": entries[0][1].get("columns", []),
            "id": view.row_heading,
            "weighted": view.task.weight is not None,
        }
        positive = view.task.positive
        order = range(len(view.task.classes)) if positive is None else [1 - positive, positive]
        return {"entries": entries, "order": order, "saved": saved if cases else None}

    def findings(self, view: View, data: Any) -> Iterator[Finding]:
        for model, entry in view.detailed(data["models"])[:1] if len(view.task.classes) > 2 else ():
            cells = entry.get("pairs") or [
                (truth, label, rows, sum(row) + entry.get("invalid", [0] * len(row))[truth])
                for truth, row in enumerate(entry.get("matrix", ()))
                for label, rows in enumerate(row)
                if rows and truth != label
            ]
            for truth, label, rows, size, *_ in sorted(cells, key=lambda cell: -cell[2])[:1]:
                true, taken = (f"“{view.task.classes[index]}”" for index in (truth, label))
                often = f"{formats.count(rows)} of the {formats.count(size)} {view.task.units} of {true}"
                words = f"The commonest error of {model.name} is to take {true} for {taken}, in {often}."
                yield Finding("Most confused", words, model=model.name)


def _pairs(task: Task) -> int | None:
    """How many confused pairs to list, or None where the whole matrix fits."""
    models, size = labelling_models(task)[:DETAILED_MODELS], len(task.classes)
    fits = size <= MOST_CLASSES and size * size * len(models) <= MOST_CELLS
    return None if fits else share(300, models, least=10, most=25)


def _counts(table: Any, task: Task) -> dict[str, Any]:
    if (most := _pairs(task)) is None:
        return {"matrix": [compact(row) for row in table.matrix]}
    top = commonest_errors(table, most)
    truth, label = table.truth[top], table.prediction[top]
    counts = (compact(one) for one in (table.count[top], table.actual[truth], table.predicted[label]))
    wrong = table.count[table.truth != table.prediction]
    return {
        "pairs": list(map(list, zip(truth.tolist(), label.tolist(), *counts, strict=True))),
        "all_pairs": int(np.count_nonzero(wrong)),
        "errors": float(wrong.sum()),
    }


def _invalid(tally: ConfusionTally, task: Task) -> list[float]:
    """By true class, the rows with an invalid answer."""
    (truth, label, _), size = tally.counts.codes, len(task.classes)
    return compact(count([truth], (size,), tally.counts.weight * (label == size)))
