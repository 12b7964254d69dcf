from collections.abc import Mapping
from statistics import fmean, stdev
from typing import Any

from evalreport import Section, TableRow
from evalreport.core.task import FOLD_SLICING
from evalreport.report.formats import Ruler
from evalreport.report.leaderboard import side_by_side
from evalreport.report.view import DETAILED_MODELS, View
from evalreport.results.digits import decimals, format_value

MOST_DOTS = 50


class Folds(Section):
    """The mean over the folds says how good a model is, and the standard deviation how steady."""

    name = "folds"
    title = "Folds"
    order = 150

    def draw(self, view: View, data: Any) -> Mapping[str, Any] | None:
        labels = [label for one in view.task.slicings if one.name == FOLD_SLICING for label in one.labels]
        values = {
            (model, metric): [row["value"] for row in rows.values()]
            for metric, by_model in view.in_slices(labels).items()
            for model, rows in by_model.items()
        }
        if not values:
            return None
        models = [model for model in view.models[:DETAILED_MODELS] if model.error is None]
        dots = {model.name: values.get((model.name, view.definitions[0].name), [])[:MOST_DOTS] for model in models}
        return {
            "models": models,
            "tables": side_by_side(view),
            "folds": len(labels),
            "spread": {key: _spread(found) for key, found in values.items()},
            "dots": dots,
            "ruler": Ruler.across({"value": value} for found in dots.values() for value in found),
        }


def _spread(values: list[float]) -> TableRow:
    """The mean and the sample standard deviation, to the same digits."""
    mean, deviation = fmean(values), stdev(values) if len(values) > 1 else 0.0
    ends = mean - deviation, mean + deviation
    shown = f"± {deviation:,.{decimals(mean, *ends)}f}" if len(values) > 1 else ""
    return {"value": mean, "mean": format_value(mean, *ends), "deviation": shown, "folds": len(values)}
