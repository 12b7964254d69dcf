"""The table on the first screen: models by metrics."""

from dataclasses import dataclass

from evalreport.report.formats import Ruler
from evalreport.report.view import View
from evalreport.results.records import Definition
from evalreport.task import Model

MOST_MODELS = 100
MOST_NOTES = 20


@dataclass(frozen=True)
class Leaderboard:
    models: list[Model]
    ruler: Ruler
    best: dict[str, float]
    """By metric, the best value, where the models differ."""
    notes: list[str]
    """The footnotes, each said once."""

    @staticmethod
    def of(view: View) -> "Leaderboard":
        models = view.models[:MOST_MODELS]
        rows = [view.overall.get((model.name, one.name)) for model in models for one in view.definitions]
        failed = {model.name for model in models if model.error}
        notes = dict.fromkeys(
            row["note"] for row in rows if row and row["note"] and row["model"] not in failed
        )
        first = view.definitions[0].name if view.definitions else ""
        leading = [*(view.overall.get((model.name, first)) for model in models), view.majority.get(first)]
        best = {one.name: value for one in view.definitions if (value := _best(view, one)) is not None}
        return Leaderboard(models, Ruler.across(leading), best, list(notes)[:MOST_NOTES])


def _best(view: View, metric: Definition) -> float | None:
    rows = (view.overall.get((model.name, metric.name)) for model in view.models)
    values: set[float] = {row["value"] for row in rows if row and row["value"] is not None}
    if metric.better is None or len(values) < 2:
        return None
    return max(values) if metric.better == "higher" else min(values)
