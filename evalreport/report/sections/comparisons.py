from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

from evalreport.report.formats import Ruler
from evalreport.report.section import Section
from evalreport.report.view import DETAILED_MODELS, View, share
from evalreport.results.records import Definition, Verdict
from evalreport.results.tables import OVERALL, TableRow


class Comparisons(Section):
    """Each difference is measured on the same data for both models. Where its interval crosses zero, this
    much data cannot say which is better."""

    name = "comparisons"
    title = "Comparisons"
    order = 100

    def draw(self, view: View, data: Any) -> Mapping[str, Any] | None:
        found = view.own(view.results.comparisons).filter(OVERALL).drop_nulls(["difference", "low", "high"])
        most = share(160, view.definitions, least=10, most=60)
        most_pairs = share(500, view.definitions, least=10, most=45)
        tables = []
        for metric in view.definitions:
            rows = found.filter(metric=metric.name).to_dicts()
            rows.sort(key=lambda row: view.place_of_pair(row["model"], row["reference"]))
            if shown := [{**row, "reading": _reading(row, metric, view.verdict)} for row in rows[:most]]:
                ruler = Ruler.across(shown, "difference", including=0)
                tables.append({"metric": metric, "rows": shown, "all": len(rows), "ruler": ruler})
        names = [model.name for model in view.models[:DETAILED_MODELS]]
        pairs = [
            {"model": model, "other": other, "rows": rows}
            for model, other in (combinations(names, 2) if names[2:] else ())
            if (rows := list(_between(view, model, other)))
        ]
        return {"tables": tables, "pairs": view.pairs(pairs)[:most_pairs]} if tables else None


def _between(view: View, model: str, other: str) -> Iterator[TableRow]:
    for metric in view.definitions:
        if (row := view.difference(model, other, metric.name)) and row["low"] is not None:
            yield {**row, "reading": _reading(row, metric, view.verdict)}


def _reading(row: TableRow, metric: Definition, verdict: Verdict | None) -> str:
    if row["low"] <= 0 <= row["high"]:
        return "cannot tell"
    pair = {row["model"], row["reference"]}
    if verdict and verdict.metric == metric.name and pair in ({verdict.ranking[0], one} for one in verdict.tied):
        return "too close"
    way = "higher" if row["low"] > 0 else "lower"
    return way if metric.better is None else "better" if way == metric.better else "worse"
