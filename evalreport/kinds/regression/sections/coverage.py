from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from evalreport import Batch, Finding, Floats, Model, Setting, Statistic, View
from evalreport.kinds.regression.amounts import Amounts
from evalreport.kinds.regression.levels import central_levels, ends_of
from evalreport.report import formats, plots
from evalreport.report.charts import Chart, rounded
from evalreport.report.section import ModelSection


class QuantileCoverage(Statistic[Floats]):
    """For each level, the weighted sums of 1, of the quantile, and of the truths that lie under it, at most at it, and
    inside the central interval that starts at it."""

    def tally(self, batch: Batch, model: Model, survey: None) -> Floats:
        rows, sums = Amounts.of(batch, model), []
        for level, own in rows.quantiles.items():
            inside = (own <= rows.truth) & (rows.truth <= rows.quantiles.get(round(1 - level, 9), own))
            columns = (np.ones(len(own)), own, rows.truth < own, rows.truth <= own, inside)
            sums.append([rows.weighted(column).sum() for column in columns])
        return np.array(sums)


class Quantiles(ModelSection):
    """Whether the quantiles mean what they say: an 80% interval should hold 80% of the truths. Among models whose
    points lie on the dashed line, the one with the narrowest intervals is best."""

    name = "quantiles"
    title = "Quantiles"
    order = 250
    kinds = ("regression",)

    def applies(self, model: Model, setting: Setting) -> bool:
        return bool(model.levels)

    def statistics(self, model: Model, setting: Setting) -> list[Statistic[Any]]:
        return [QuantileCoverage()]

    def summarise(self, model: Model, setting: Setting, tallies: list[Any]) -> Any:
        _, means, under, at_most, inside = tallies[0].T / tallies[0][:, 0]
        places = {level: place for place, level in enumerate(model.levels)}
        ends = [ends_of(level, places) for level in central_levels(model)]
        widths = rounded(float(means[high]) - float(means[low]) for low, high in ends)
        return {
            "levels": model.levels,
            # A truth that equals the quantile may count on either side of it.
            "below": rounded(np.clip(model.levels, under, at_most)),
            "central": central_levels(model),
            "inside": rounded(inside[low] for low, _ in ends),
            "width": [width if np.isfinite(width) else None for width in widths],
        }

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        entries = view.detailed(data["models"])

        def chart(title: str, x: dict[str, Any], y: dict[str, Any]) -> Chart:
            rows = [
                view.series(model, **{one["field"]: saved[one["field"]] for one in (x, y)}) for model, saved in entries
            ]
            spec = plots.lines(x, y, dots=True) + ([plots.guide((0, 0), (1, 1))] if y["scale"] else [])
            return Chart(spec, title, f"{y['title']} against the level, with a line for each model.", {"": rows})

        def share(field: str, title: str) -> dict[str, Any]:
            return plots.axis(field, title, plots.UNIT, format="%")

        central = share("central", "Level of the central interval")
        charts = {
            "below": chart("Quantiles", share("levels", "Level of the quantile"), share("below", "Truths below it"))
        }
        if any(one["central"] for _, one in entries):
            charts["inside"] = chart("Coverage of the intervals", central, share("inside", "Truths inside it"))
            charts["width"] = chart("Width of the intervals", central, plots.axis("width", "Mean width"))
        return {"entries": entries, **charts}

    def findings(self, view: View, data: Any) -> Iterator[Finding]:
        """For the best model and the reference: how far off it is, and whether its range holds the truth."""
        error = view.definition("mae")
        for place, (model, entry) in enumerate(view.detailed(data["models"])):
            if place and model.name != view.reference:
                continue
            said, miss = [], view.overall.get((model.name, error.name)) if error else None
            if miss and miss["value"] is not None:
                said.append(f"The forecast of {model.name} misses by {formats.value(miss)} on average.")
            if entry["central"]:
                level, inside = max(zip(entry["central"], entry["inside"], strict=True))
                interval = f"{formats.percent(level)} interval"
                whose = f"Its {interval}" if said else f"The {interval} of {model.name}"
                said.append(f"{whose} holds {formats.percent(inside)} of the truths.")
            if said:
                yield Finding("Forecast", " ".join(said), model=model.name)
