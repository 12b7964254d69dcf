from collections.abc import Mapping
from typing import Any

import numpy as np

from evalreport.core.task import FEWEST_ROWS
from evalreport.engine.collector import Setting
from evalreport.kinds.regression.sections.common import (
    ERROR_TITLE,
    ErrorSection,
    amount_axis,
    density_layer,
    density_rows,
    filled_cells,
)
from evalreport.kinds.regression.statistics.pictures import ErrorTables
from evalreport.report.charts import plots
from evalreport.report.charts.chart import Chart, rounded
from evalreport.report.view import View


class Residuals(ErrorSection):
    """What is left after the prediction. A level band around 0 is good. A slope or a bend is something that the
    model has missed, and a widening band means that some predictions are less sure than others."""

    name = "residuals"
    title = "Residuals"
    order = 350

    def summarise(self, tables: ErrorTables, setting: Setting) -> Mapping[str, Any]:
        weight = tables.residuals.sum(1)
        columns = np.flatnonzero(weight / weight.sum() * setting.task.labelled_rows > FEWEST_ROWS - 0.5)
        return {
            "edges": tables.amounts.edges,
            "logarithmic": tables.amounts.logarithmic,
            "error_edges": tables.errors.edges,
            "cells": filled_cells(tables.residuals, setting),
            "means": {"across": columns.tolist(), "errors": rounded(tables.error_totals[columns] / weight[columns])},
            "shares": rounded(tables.residuals.sum(0) / weight.sum(), 3),
        }

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        entries = view.detailed(data["models"])
        figures = {
            model.name: [draw(one, view.looks[model.name].colour) for draw in (_against_prediction, _distribution)]
            for model, one in entries
        }
        return {"entries": entries, "figures": figures}


def _against_prediction(one: Mapping[str, Any], colour: str) -> Chart:
    edges, means = one["edges"], one["means"]
    x, y = amount_axis("x", "Prediction", one["logarithmic"]), amount_axis("y", ERROR_TITLE)
    middles = [(edges[cell] + edges[cell + 1]) / 2 for cell in means["across"]]
    points = [{"x": middle, "y": error} for middle, error in zip(middles, means["errors"], strict=True)]
    across = one["cells"]["across"] or [0, len(edges) - 2]
    spec = plots.layered(
        density_layer(x, y),
        plots.guide((edges[min(across)], 0), (edges[max(across) + 1], 0), colour="var(--ink)"),
        plots.layer({"type": "line", "color": "var(--ink)", "strokeWidth": 1.5, "aria": False}, points, x=x, y=y),
    )
    rows = density_rows(one["cells"], edges, one["error_edges"], colour)
    description = "A grid of error against prediction, with a line through the mean error."
    return Chart(spec, "Errors against the prediction", description, {"": [rows]})


def _distribution(one: Mapping[str, Any], colour: str) -> Chart:
    edges, shares = one["error_edges"], one["shares"]
    x, y = amount_axis("x", ERROR_TITLE), plots.axis("y", "Share of the rows", format="%")
    bars = plots.layer(
        {"type": "rect", "color": colour, "opacity": 0.8, "aria": False},
        x=x,
        x2={"field": "x2"},
        y=y,
        y2={"datum": 0},
        tooltip=[
            {"field": "x", "title": "From"},
            {"field": "x2", "title": "To"},
            {"field": "y", "title": y["title"], "format": ".2~p"},
        ],
    )
    spec = plots.layered(bars, plots.guide((0, 0), (0, max(shares)), colour="var(--ink)"))
    rows = {"x": edges[:-1], "x2": edges[1:], "y": shares}
    return Chart(spec, "Distribution of the errors", "A histogram of the errors.", {"": [rows]})
