"""The section that divides a model's mistakes by their cause, for each class."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
import polars as pl

from evalreport import Batch, Finding, Floats, Ints, Model, Section, Setting, Statistic, Tallies
from evalreport.kinds.matching.items import NOT_COUNTED, Items
from evalreport.report import formats
from evalreport.report.view import DETAILED_MODELS, View, share
from evalreport.statistics.counting import count
from evalreport.statistics.scores.cuts import compact

_MOST_METRICS = 3
_FEWEST_FOR_A_FINDING = 10


def by_outcome(batch: Batch, items: Items, outcome: Ints, causes: int) -> Floats:
    """Outcomes by classes: the weight of the items."""
    kept = outcome != NOT_COUNTED
    weight = None if batch.weight is None else batch.weight[items.unit[kept]]
    return count([outcome[kept], items.label[kept]], (1 + causes, items.classes), weight)


class MistakesSection(Section):
    order = 300
    items: ClassVar[str]
    """What is counted, in the plural."""
    causes: ClassVar[Mapping[str, str]]
    """Each heading, with what it means."""

    @abstractmethod
    def statistic(self) -> Statistic[Floats]:
        """Its tally has a column for each class. The rows are the true items, the right ones, and then the causes."""

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        return [(model, self.statistic()) for model in setting.task.working_models]

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        models, found = setting.task.working_models, {}
        most = share(300, models[:DETAILED_MODELS], least=10, most=80)
        for model in models:
            table = tallies.of(model, self.statistic())
            present = np.flatnonzero(table.any(0))
            shown = present[np.argsort(-table[2:, present].sum(0), kind="stable")[:most]].tolist()
            classes = [[index, *compact(table[:, index])] for index in shown]
            found[model.name] = {"all": compact(table.sum(1)), "classes": classes, "present": len(present)}
        return {"models": found} if found and setting.task.classes else None

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        rows, entries = self._by_class(view), view.detailed(data["models"])
        # A class's value is the same whatever the average, so one column serves them all.
        metrics = {one.builtin: one for one in reversed(view.definitions) if one.name in set(rows["metric"])}
        return {
            "entries": entries,
            "items": self.items,
            "causes": self.causes,
            "largest": max(max(entry["all"][2:]) for _, entry in entries) or 1,
            "rows": {(row["model"], row["metric"], row["class"]): row for row in rows.iter_rows(named=True)},
            "metrics": [one for one in view.definitions if one in metrics.values()][:_MOST_METRICS],
        }

    def findings(self, view: View, data: Any) -> Iterator[Finding]:
        model, entry = view.detailed(data["models"])[0]
        mistakes = dict(zip(self.causes, entry["all"][2:], strict=True))
        cause, total = max(mistakes, key=mistakes.__getitem__), sum(mistakes.values())
        if total >= _FEWEST_FOR_A_FINDING:
            words = (
                f"{formats.percent(mistakes[cause] / total)} of the mistakes of {model.name} are {self.causes[cause]}."
            )
            yield Finding("Commonest mistake", words, model=model.name)
        if never := [row for row in entry["classes"] if row[1] >= _FEWEST_FOR_A_FINDING and not row[2]]:
            name, true = view.task.classes[never[0][0]], formats.count(never[0][1])
            words = f"{model.name} finds none of the {true} true {self.items} of '{name}'."
            yield Finding(
                "Class never found", f"{words} If it has another name for it, set `labels`.", "warn", model.name
            )
        elif (metric := view.ranking_metric) and metric.better == "higher":
            own = self._by_class(view).filter(~pl.col("small"), model=model.name, metric=metric.name)
            if len(judged := own.drop_nulls("value").sort("value")) > 1:
                row, overall = judged.row(0, named=True), view.overall[model.name, metric.name]
                words = f"{model.name} does worst on '{row['class']}', with {metric.title} {formats.value(row)}"
                yield Finding("Weakest class", f"{words} against {formats.value(overall)} overall.", model=model.name)

    def _by_class(self, view: View) -> pl.DataFrame:
        return view.metrics.filter(pl.col("slice").is_null(), pl.col("class").is_not_null())
