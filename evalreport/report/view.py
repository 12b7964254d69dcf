"""One task's share of the results, arranged for drawing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import polars as pl

from evalreport.common.phrases import capital, counted
from evalreport.core.task import Model, Task
from evalreport.feeds.kind import TaskKind, kind_named
from evalreport.report.formats import readable_names
from evalreport.report.plots import DASHES
from evalreport.results.records import Conclusion, Definition, SectionData, Verdict
from evalreport.results.results import Results
from evalreport.results.tables import OVERALL, TableRow

DETAILED_MODELS = 30
_MOST_PAIRS = 45
_MODEL_COLOURS = 8


@dataclass(frozen=True)
class Look:
    """How one model is drawn everywhere. Once the colours run out, dashes and shapes tell models apart."""

    colour: str
    variant: int
    """Which of the `DASHES` its lines have, and which shape its swatch."""


@lru_cache(maxsize=1)
def model_looks(results: Results) -> dict[str, Look]:
    """By the config's order and not by rank, so that a model keeps its colour from night to night."""
    names = dict.fromkeys(model.name for task in results.tasks for model in task.models)
    return {
        name: Look(f"var(--model-{place % _MODEL_COLOURS + 1})", place // _MODEL_COLOURS % len(DASHES))
        for place, name in enumerate(names)
    }


@dataclass(frozen=True)
class View:
    """What a section draws from: one dataset with its models of one kind."""

    results: Results
    task: Task

    @property
    def kind(self) -> TaskKind:
        return kind_named(self.task.kind)

    @property
    def label(self) -> str:
        """The dataset's name, with the kind if the dataset has several."""
        is_alone = sum(one.dataset == self.task.dataset for one in self.results.tasks) == 1
        return self.task.dataset if is_alone else f"{self.task.dataset} ({self.task.kind})"

    def counted(self, number: int) -> str:
        """`1,200 rows`, or as many of whatever the kind counts."""
        return counted(number, self.task.unit, self.task.units)

    def readable(self, text: str) -> str:
        """The text with the keys of models and slices as a person would write them."""
        return readable_names(self.results)(text)

    @cached_property
    def metrics(self) -> pl.DataFrame:
        """This task's rows of `Results.metrics`."""
        return self.own(self.results.metrics)

    def own(self, table: pl.DataFrame) -> pl.DataFrame:
        """This task's rows of any table that has a dataset and a model."""
        names = [model.name for model in self.task.models]
        return table.filter(pl.col("dataset") == self.task.dataset, pl.col("model").is_in(names))

    @cached_property
    def overall(self) -> dict[tuple[str, str], TableRow]:
        """By model and metric, the row for all classes and all slices."""
        return {(row["model"], row["metric"]): row for row in self.metrics.filter(OVERALL).to_dicts()}

    def in_slices(self, labels: Iterable[str]) -> dict[str, dict[str, dict[str, TableRow]]]:
        """By metric, model and slice, the rows for all classes that have a value."""
        found: dict[str, dict[str, dict[str, TableRow]]] = {}
        rows = self.metrics.filter(pl.col("slice").is_in(list(labels)), pl.col("class").is_null())
        for row in rows.drop_nulls("value").to_dicts():
            found.setdefault(row["metric"], {}).setdefault(row["model"], {})[row["slice"]] = row
        return found

    def in_classes(self, labels: Iterable[str]) -> tuple[dict[tuple[str, str, str], TableRow], list[Definition]]:
        """By model, metric and class, the rows for all slices. Then their metrics that have a better direction."""
        rows = self.metrics.filter(pl.col("slice").is_null(), pl.col("class").is_in(list(labels))).to_dicts()
        names = {row["metric"] for row in rows}
        # A class's value is the same whatever the average, so the first of a kind serves them all.
        first = {one.builtin: one for one in reversed(self.definitions) if one.name in names and one.better}
        metrics = [one for one in self.definitions if one in first.values()]
        return {(row["model"], row["metric"], row["class"]): row for row in rows}, metrics

    def latest(self, model: str, metric: str) -> TableRow | None:
        """The row of the newest period that is large enough to be judged."""
        rows = self.metrics.filter(pl.col("class").is_null(), model=model, metric=metric).drop_nulls("value")
        found = {row["slice"]: row for row in rows.to_dicts() if not row["small"]}
        periods = self.task.timeline.periods if self.task.timeline else {}
        return next((found[label] for label in reversed(periods) if label in found), None)

    @cached_property
    def definitions(self) -> list[Definition]:
        """The task's metrics. The one that ranks the models is first, and the gated ones follow."""
        present = {metric for _, metric in self.overall}
        found = [one for one in self.results.definitions if one.kind == self.task.kind and one.name in present]
        ranking, gated = self.verdict and self.verdict.metric, set(self.own(self.results.gates)["metric"])
        return sorted(found, key=lambda one: (one.name != ranking, one.name not in gated))

    @cached_property
    def flags(self) -> dict[str, dict[str, list[str]]]:
        """By metric and slice, the models that do worse there than on the rest."""
        found: dict[str, dict[str, list[str]]] = {}
        flagged = self.own(self.results.slices).filter("flagged")
        for metric, label, model in flagged.select("metric", "slice", "model").iter_rows():
            found.setdefault(metric, {}).setdefault(label, []).append(model)
        return found

    @property
    def shows_ids(self) -> bool:
        """Whether example rows go by their id, and not by their number."""
        return bool(self.task.id) and self.task.dataset not in self.results.provenance.hidden_ids

    @property
    def row_heading(self) -> str:
        """What to call the value that identifies an example row."""
        if self.task.id and self.shows_ids:
            return self.task.id
        return "Row after filter" if self.task.filtered else "Row"

    @cached_property
    def verdict(self) -> Verdict | None:
        return next(filter(self._is_own, self.results.verdicts), None)

    @property
    def conclusions(self) -> list[Conclusion]:
        return list(filter(self._is_own, self.results.conclusions))

    @property
    def sections(self) -> list[SectionData]:
        return list(filter(self._is_own, self.results.sections))

    def _is_own(self, record: Verdict | Conclusion | SectionData) -> bool:
        return (record.dataset, record.kind) == (self.task.dataset, self.task.kind)

    @property
    def ranking_metric(self) -> Definition | None:
        """The metric that ranks the models, if any does."""
        return self.definitions[0] if self.verdict and self.verdict.ranking else None

    def difference(self, model: str, other: str, metric: str) -> TableRow | None:
        """The row of `Results.comparisons` for one model minus another, if the two were compared."""
        if row := self._differences.get((other, model, metric)):
            ends = {"difference": row["difference"], "low": row["high"], "high": row["low"]}
            return row | {"model": model, "reference": other} | {name: end and -end for name, end in ends.items()}
        return self._differences.get((model, other, metric))

    @cached_property
    def _differences(self) -> dict[tuple[str, str, str], TableRow]:
        rows = self.own(pl.concat([self.results.comparisons, self.results.pairs])).filter(OVERALL)
        return {(row["model"], row["reference"], row["metric"]): row for row in rows.iter_rows(named=True)}

    @cached_property
    def models(self) -> list[Model]:
        """The models, best first and failed last."""
        rank = {name: place for place, name in enumerate(self.verdict.ranking if self.verdict else ())}
        return sorted(self.task.models, key=lambda one: (one.error is not None, rank.get(one.name, len(rank))))

    def detailed(self, by_model: Mapping[str, Any]) -> list[tuple[Model, Any]]:
        """Pair the best models, as many as a page has room for, with their entries."""
        found = [(model, by_model[model.name]) for model in self.models if model.name in by_model]
        return found[:DETAILED_MODELS]

    def pairs(self, entries: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """Entries that each have a `model` and an `other`, with a `key` for the pair picker."""
        shown = sorted(entries, key=lambda one: self.place_of_pair(one["model"], one["other"]))[:_MOST_PAIRS]
        return [{**one, "key": " vs ".join(sorted((one["model"], one["other"]), key=self.place))} for one in shown]

    def place_of_pair(self, *pair: str) -> tuple[bool, list[int]]:
        """The best model against the reference is first, and then the pairs of the better models."""
        return {*pair} != {self.models[0].name, self.reference}, sorted(map(self.place, {*pair}), reverse=True)

    @cached_property
    def place(self) -> Callable[[str], int]:
        """Gives a model's place among the models, from its name."""
        return {model.name: place for place, model in enumerate(self.models)}.__getitem__

    def heading(self, metric: str) -> str:
        """A metric's readable name as a heading or a choice: `Log loss`."""
        return capital(self.results.metric_title(metric))

    def definition(self, builtin: str) -> Definition | None:
        """A metric by its name in the registry, whatever the config called it."""
        return next((one for one in self.definitions if one.builtin == builtin), None)

    @property
    def looks(self) -> dict[str, Look]:
        return model_looks(self.results)

    def series(self, model: Model, **columns: Any) -> dict[str, Any]:
        """A group of rows for `Chart.data`, named after a model and in its colour."""
        look = self.looks[model.name]
        return {"series": model.name, "model": model.name, "colour": look.colour, "dash": look.variant, **columns}

    @cached_property
    def majority(self) -> dict[str, TableRow]:
        """By metric, what always predicting the commonest class scores."""
        if not self.kind.supervised:
            return {}
        rows = self.results.majority.filter(pl.col("dataset") == self.task.dataset)
        return {row["metric"]: row for row in rows.iter_rows(named=True)}

    @property
    def baseline_name(self) -> str:
        """What to call the model that knows nothing."""
        return self.task.baseline_name or self.kind.baseline_name

    @property
    def reference(self) -> str | None:
        """The model that the others are compared with."""
        return self.verdict.reference if self.verdict else None

    @property
    def averaging(self) -> list[str]:
        """The ways in which the task's metrics are averaged over classes."""
        found = (one.averaging.get(self.task.dataset) for one in self.definitions)
        return list(dict.fromkeys(filter(None, found)))

    @property
    def positive(self) -> str | None:
        return None if self.task.positive is None else self.task.classes[self.task.positive]


@lru_cache(maxsize=1)
def views_of(results: Results) -> list[View]:
    return [View(results, task) for task in results.tasks]


def sign(metric: Definition) -> int:
    """What turns a rise in the metric into a gain."""
    return 1 if metric.better == "higher" else -1


def share(budget: int, among: Iterable[Any], least: int, most: int) -> int:
    """How much of a section's budget each model or class gets, so that many of them do not bloat the page."""
    return max(least, min(most, budget // max(1, sum(1 for _ in among))))
