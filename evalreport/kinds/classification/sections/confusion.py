"""The sections that show the confusion table: cell by cell, and class by class."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalreport import Batch, Finding, Floats, Ints, Model, Setting, Statistic, Task
from evalreport.kinds.classification.sections.examples import counted, labelling_models, uncertainty
from evalreport.report import formats
from evalreport.report.rows import examples, rows_allowed, shown_columns, within
from evalreport.report.section import ModelSection
from evalreport.report.view import DETAILED_MODELS, View, share
from evalreport.statistics.confusion import Confusion, ConfusionTally
from evalreport.statistics.counting import count
from evalreport.statistics.rows import Selected, places_within
from evalreport.statistics.scores.cuts import compact

MOST_CLASSES = 26
MOST_CELLS = 4000
EXAMPLES_IN_A_CELL = 6
EXAMPLE_BYTES = 60_000
RATES = ("precision", "recall", "f1")
MOST_OTHER_METRICS = 4


@dataclass(frozen=True)
class CellExamples(Statistic[Selected]):
    """The surest rows of each cell of the confusion matrix, or only of its `pairs` commonest errors."""

    seed: int
    pairs: int | None

    def surveys(self) -> Statistic[Any] | None:
        return None if self.pairs is None else Confusion()

    def tally(self, batch: Batch, model: Model, survey: Any) -> Selected:
        width, labels = len(batch.task.label_names), batch.predictions[model.name].labels
        cells = np.add(np.asarray(batch.truth, np.int64) * width, np.asarray(labels), dtype=np.int64)
        priority = counted(batch, uncertainty(batch, model, self.seed))
        if self.pairs is not None:
            table = survey.observed
            wanted = (table.truth.astype(np.int64) * width + table.prediction)[_commonest_errors(table, self.pairs)]
            priority = np.where(np.isin(cells, wanted), priority, np.inf)
        return Selected(batch.only(model.name), priority, cells, EXAMPLES_IN_A_CELL).trimmed()


def _commonest_errors(table: Any, most: int) -> Ints:
    """Places in a sparse confusion table, largest count first."""
    errors = np.flatnonzero((table.truth != table.prediction) & (table.count > 0))
    order = np.lexsort((table.prediction[errors], table.truth[errors], -table.count[errors]))
    return errors[order[:most]]


class ConfusionMatrix(ModelSection):
    """What the rows of each true class were taken for."""

    name = "confusion"
    title = "Confusion matrix"
    order = 300
    kinds = ("classification",)
    uses_examples = True

    def statistics(self, model: Model, setting: Setting) -> list[Statistic[Any]]:
        cells = CellExamples(setting.config.seed, _pairs(setting.task))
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
    top = _commonest_errors(table, most)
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
        rows, metrics = view.in_classes(view.task.classes[row["class"]] for _, one in entries for row in one["classes"])
        # Repeats are averaged in the metrics, whereas this table counts the first alone.
        rates = {rate: view.definition(rate) if view.task.repeats == 1 else None for rate in RATES}
        room = MOST_OTHER_METRICS if len(entries) <= 8 and view.positive is None else 0
        others = [one for one in metrics if one.builtin not in RATES][:room]
        return {"entries": entries, "rows": rows, "rates": rates, "others": others}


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
