from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalreport import Batch, Chart, Finding, Floats, Model, Section, Selection, Setting, Statistic, Tallies, View
from evalreport.kinds.retrieval.lists import KIND_NAME, SHOWN
from evalreport.kinds.retrieval.metrics.of_queries import Ndcg, QueryMean
from evalreport.report import plots
from evalreport.report.rows import LONGEST_TEXT, identities, rows_allowed, shown_columns, within
from evalreport.statistics.sums import Summed, Units

_STEPS = 10
"""Leads are counted in this many steps up to 1, on each side."""
_QUERIES = 6
_BYTES = 60_000
_NDCG = Ndcg.configured({"k": SHOWN})
_Values = Callable[[Units], Floats]


@dataclass(frozen=True)
class _Lead:
    """Each query's value for a model less that for another. Without another, less a perfect 1."""

    values: _Values
    other: str | None

    @staticmethod
    def over(other: Model | None, values: _Values) -> "_Lead":
        return _Lead(values, other.name if other else None)

    def of(self, units: Units) -> Floats:
        other = next((model for model in units.task.models if model.name == self.other), None)
        theirs = self.values(Units(units.batch, other)) if other else 1
        return (self.values(units) - theirs).round(9)

    def __call__(self, units: Units) -> Mapping[str, Floats]:
        lead = self.of(units)
        step = np.sign(lead) * np.ceil((np.abs(lead) * _STEPS).round(9))
        # These are counts of queries, so the weight that a sum gives each is undone.
        weight = np.ones(len(lead)) if units.batch.weight is None else units.batch.weight
        counts = (step[:, None] == np.arange(-_STEPS, _STEPS + 1)) / np.where(weight, weight, 1)[:, None]
        return {"lead": lead, "counts": counts}


@dataclass(frozen=True)
class _Losses(Selection):
    lead: _Lead

    def priority(self, batch: Batch, model: Model) -> Floats:
        lead = self.lead.of(Units(batch, model))
        return np.where((lead < 0) & (batch.weight is None or batch.weight > 0), lead, np.inf)


class Wins(Section):
    """A mean hides that one model helps some queries and hurts others. Here are the wins and losses, and the queries
    on which the better model does worst."""

    name = "queries"
    title = "Query by query"
    order = 300
    kinds = (KIND_NAME,)
    uses_examples = True

    def needs(self, setting: Setting) -> Iterator[tuple[Model, Statistic[Any]]]:
        _, values = _metric(setting)
        for model, other in _pairs(setting):
            yield model, Summed(_Lead.over(other, values), is_mean=True)
            if rows_allowed(setting):
                yield model, _Losses(_QUERIES, _Lead.over(other, values))
                yield from [(other, _Losses(_QUERIES, _Lead.over(model, values)))] if other else []

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        (title, values), pairs, found = _metric(setting), _pairs(setting), []
        for model, other in pairs:
            sums = tallies.of(model, Summed(_Lead.over(other, values), is_mean=True)).columns
            counts = sums["counts"].sum(0).round().astype(int).tolist()
            if other and sums["lead"].sum() < 0:
                model, other, counts = other, model, counts[::-1]
            entry: dict[str, Any] = {"model": model.name, "other": (other or model).name, "counts": counts}
            if rows_allowed(setting):
                rows = tallies.of(model, _Losses(_QUERIES, _Lead.over(other, values))).rows
                shown = _examples(rows, [model, other] if other else [model], values, setting)
                entry["rows"] = within(_BYTES // len(pairs), shown, least=1)
            found.append(entry)
        return {"metric": title, "pairs": found} if found else None

    def draw(self, view: View, data: Any) -> Mapping[str, Any] | None:
        pairs = [pair | _tallied(pair["counts"]) for pair in view.pairs(data["pairs"])]
        if pairs[0]["model"] == pairs[0]["other"]:
            return {"pairs": pairs, "figure": None} if pairs[0].get("rows") else None
        models, edges = {model.name: model for model in view.models}, (np.arange(_STEPS + 1) / _STEPS).tolist()
        rows = {
            pair["key"]: [
                view.series(models[pair["model"]], low=edges[:-1], high=edges[1:], count=pair["counts"][_STEPS + 1 :]),
                view.series(
                    models[pair["other"]],
                    low=[-edge for edge in edges[1:]],
                    high=[-edge for edge in edges[:-1]],
                    count=pair["counts"][_STEPS - 1 :: -1],
                ),
            ]
            for pair in pairs
        }
        y = plots.axis("count", "Queries won", tickMinStep=1, format=",d")
        bars = plots.layer(
            {"type": "bar", "stroke": "var(--surface)", "strokeWidth": 1},
            x=plots.axis("low", f"Lead in {data['metric']}", {"domain": [-1, 1]}, labelExpr="abs(datum.value)"),
            x2="high",
            y=y,
            y2={"datum": 0},
            color=plots.by_series("colour"),
            tooltip=plots.tooltip(y, series="Winner"),
        )
        description = "How many queries each of two models wins, by the size of its lead."
        return {
            "pairs": pairs,
            "figure": Chart([bars], "Wins by their size", description, rows, "pair", 200),
        }

    def findings(self, view: View, data: Any) -> Iterator[Finding]:
        best = view.models[0].name
        rivals = {pair["other"]: pair for pair in data["pairs"] if pair["model"] == best != pair["other"]}
        if other := next((model.name for model in view.models if model.name in rivals), None):
            count = _tallied(rivals[other]["counts"])
            words = (
                f"On {data['metric']}, {best} beats {other} on {view.counted(count['won'])}, loses on "
                f"{count['lost']:,} and ties on {count['tied']:,}."
            )
            yield Finding(label="Wins and losses", words=words, model=best)


def _metric(setting: Setting) -> tuple[str, _Values]:
    """The first metric that has a value for each query and can rank the models."""
    for named in setting.metrics:
        if isinstance(named.metric, QueryMean) and named.metric.better:
            return named.title, named.metric.values
    return f"nDCG@{SHOWN}", _NDCG.values


def _pairs(setting: Setting) -> list[tuple[Model, Model | None]]:
    models = setting.task.working_models
    return [(models[0], None)] if len(models) == 1 else [*setting.pairs(models)] if models else []


def _tallied(counts: list[int]) -> dict[str, Any]:
    return {"lost": sum(counts[:_STEPS]), "tied": counts[_STEPS], "won": sum(counts[_STEPS + 1 :])}


def _examples(rows: Batch, models: list[Model], values: _Values, setting: Setting) -> Iterator[dict[str, Any]]:
    least, names_items = (
        setting.task.details["relevant_from"],
        setting.config.report.shows(setting.task.details["item"]),
    )
    relevant, scores = rows.target.relevant(least), [values(Units(rows, model)) for model in models]
    columns = [*setting.task.details["texts"], *shown_columns(rows, setting)]
    for at, identity in enumerate(identities(rows, setting)):
        texts = [] if rows.columns is None else [rows.columns[at, name] for name in columns]
        lists = [
            [
                [one["above"] + 1, one["grade"], one["item"][:LONGEST_TEXT] if names_items else None]
                for one in _first(rows.predictions[model.name].values.cells[at])
            ]
            for model in models
        ]
        yield {
            "id": identity,
            "texts": list(dict.fromkeys(str(text)[:LONGEST_TEXT] for text in texts if text is not None)),
            "relevant": int(relevant[at]),
            "values": [round(float(one[at]), 6) for one in scores],
            "lists": lists,
        }


def _first(entries: Iterable[dict[str, Any]] | None) -> list[dict[str, Any]]:
    return [one for one in ([] if entries is None else entries) if one["above"] < SHOWN][:SHOWN]
