"""Where one classifier is right and another wrong."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalreport import Batch, Floats, Ints, Model, Section, Setting, Statistic, Tallies
from evalreport.kinds.classification.sections.examples import counted, labelling_models
from evalreport.report.rows import examples, rows_allowed, shown_columns, within
from evalreport.report.view import DETAILED_MODELS, View, share
from evalreport.statistics.rows import Selection, places_within, shuffled

ROWS_OF_A_SORT = 4
BYTES = 45_000


@dataclass(frozen=True)
class Disagreement(Statistic[Ints]):
    """Unweighted rows by true class: right in both, fixed by the model, broken by it, and wrong in both."""

    reference: str

    def tally(self, batch: Batch, model: Model, survey: None) -> Ints:
        assert batch.truth is not None
        codes = batch.truth.astype(np.intp) * 4
        codes += batch.predictions[self.reference].labels != batch.truth
        codes += (batch.predictions[model.name].labels != batch.truth) * np.uint8(2)
        return np.bincount(codes, minlength=4 * len(batch.task.classes)).reshape(-1, 4)


@dataclass(frozen=True)
class DisputedRows(Selection):
    """A seeded sample of the rows that the two models label differently: broken, fixed, and wrong in both."""

    reference: str
    seed: int = 0

    def models(self, batch: Batch, model: Model) -> list[str]:
        return [model.name, self.reference]

    def priority(self, batch: Batch, model: Model) -> Floats:
        differ = batch.predictions[model.name].labels != batch.predictions[self.reference].labels
        return counted(batch, np.where(differ, shuffled(batch, self.seed), np.inf))

    def strata(self, batch: Batch, model: Model) -> Ints:
        before, after = (batch.predictions[name].labels != batch.truth for name in (self.reference, model.name))
        return np.asarray(before * (np.uint8(1) + after))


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
        return {"pairs": view.pairs(data["pairs"])}


def _disputed(other: Model, setting: Setting) -> DisputedRows:
    return DisputedRows(ROWS_OF_A_SORT, other.name, setting.config.seed)


def _rows(model: Model, reference: Model, setting: Setting, tallies: Tallies, budget: int) -> dict[str, Any]:
    """The sorts take turns, so that a sample cut short still has some of each."""
    chosen = tallies.of(model, _disputed(reference, setting))
    assert chosen.strata is not None
    rows = chosen.rows.take(np.lexsort((chosen.strata, places_within(chosen.strata))))
    pairs = zip(examples(rows, reference, setting), examples(rows, model, setting), strict=True)
    distinct = {}  # two samples for one question often say the same
    for before, after in pairs:
        # In a long table, each model has its own text in a column.
        texts = zip(before.get("columns", ()), after.get("columns", ()), strict=True)
        row = {"id": after["id"], "truth": after["truth"], "before": before["label"], "after": after["label"]}
        distinct[tuple(row.values())] = row | {"columns": [list(dict.fromkeys(pair)) for pair in texts]}
    kept = within(budget, iter(distinct.values()), least=2)
    kept.sort(key=lambda row: (row["before"] != row["truth"], row["after"] != row["truth"]))
    return {"rows": kept, "columns": shown_columns(rows, setting)}


def _named(counts: Iterable[int]) -> dict[str, int]:
    right, fixed, broken, wrong = map(int, counts)
    return {"rows": right + fixed + broken + wrong, "fixed": fixed, "broken": broken, "wrong": wrong}
