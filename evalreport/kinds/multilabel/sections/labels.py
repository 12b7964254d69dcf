"""The labels that a model gets wrong: one by one, in pairs, and in single rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalreport import Batch, Finding, Floats, Model, RandomRows, Setting, Statistic, View
from evalreport.kinds.multilabel.statistics import ByLabel, LabelTally, Swaps, row_counts, sets_of
from evalreport.report import formats
from evalreport.report.rows import Example, WorstRows, described
from evalreport.report.section import ModelSection
from evalreport.statistics.scores.cuts import compact

MOST_METRICS = 6
_MOST_LABELS = 12


class Labels(ModelSection):
    """Each label on its own: how many rows have it, how many of those were missed, and how many others got it."""

    name = "labels"
    title = "Labels"
    order = 300
    kinds = ("multilabel",)

    def statistics(self, model: Model, setting: Setting) -> list[Statistic[Any]]:
        return [ByLabel()]

    def summarise(self, model: Model, setting: Setting, tallies: list[Any]) -> Any:
        return _table(tallies[0], self.room(setting, 300, least=10, most=60))

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        entries = view.detailed(data["models"])
        rows, metrics = view.in_classes(view.task.classes[row["label"]] for _, own in entries for row in own)
        return {"entries": entries, "rows": rows, "metrics": metrics[:MOST_METRICS]}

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


class ConfusedLabels(ModelSection):
    """Where a model misses one label and gives another that the row does not have. A frequent pair often means
    that the two labels overlap in meaning."""

    name = "confused_labels"
    title = "Confused labels"
    order = 350
    kinds = ("multilabel",)

    def statistics(self, model: Model, setting: Setting) -> list[Statistic[Any]]:
        return [Swaps(), ByLabel()]

    def summarise(self, model: Model, setting: Setting, tallies: list[Any]) -> Any:
        swaps, missed = tallies[0], tallies[1].observed.missed
        top = np.argsort(-swaps.weight, kind="stable")[: self.room(setting, 200, least=5, most=15)]
        true, given = (codes[top] for codes in swaps.codes)
        columns = true.tolist(), given.tolist(), compact(swaps.weight[top]), compact(missed[true])
        return {"pairs": list(zip(*columns, strict=True)), "all_pairs": len(swaps.weight)}

    def findings(self, view: View, data: Any) -> Iterator[Finding]:
        for model, entry in view.detailed(data["models"])[:1]:
            for missed, given, count, _ in entry["pairs"][:1]:
                swap = f"“{view.task.classes[given]}” in place of “{view.task.classes[missed]}”"
                words = f"The commonest swap of {model.name} is {swap}, in {formats.count(count)} of the rows."
                yield Finding("Most confused", words, model=model.name)


@dataclass(frozen=True)
class MostMistakes(RandomRows):
    """The rows with the most labels missed or wrongly given, at random among equals."""

    def priority(self, batch: Batch, model: Model) -> Floats:
        mistakes = row_counts(np.not_equal(*sets_of(batch, model)))
        counts = (mistakes > 0) & (True if batch.weight is None else batch.weight > 0)
        return np.where(counts, super().priority(batch, model) - mistakes, np.inf)


class LabelErrors(WorstRows):
    """The rows in which a model gets the most labels wrong. They often point to a wrong label or a blind spot."""

    name = "label_errors"
    kinds = ("multilabel",)

    def statistics(self, model: Model, setting: Setting) -> list[Statistic[Any]]:
        return [MostMistakes(self.most, setting.config.seed)]

    def examples(self, rows: Batch, model: Model, setting: Setting) -> Iterator[Example]:
        for example, truth, given in zip(described(rows, model, setting), *sets_of(rows, model), strict=True):
            sides = {"found": truth & given, "missed": truth > given, "false": truth < given}
            yield example | {side: np.flatnonzero(marks)[:_MOST_LABELS].tolist() for side, marks in sides.items()}
