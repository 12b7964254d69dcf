from collections.abc import Mapping
from typing import Any

from evalreport.engine.collector import Setting
from evalreport.kinds.regression.sections.common import (
    ErrorSection,
    amount_axis,
    density_layer,
    density_rows,
    filled_cells,
)
from evalreport.kinds.regression.statistics.pictures import ErrorTables
from evalreport.report.charts import plots
from evalreport.report.charts.chart import Chart
from evalreport.report.view import View


class PredictedAgainstActual(ErrorSection):
    """Where the rows lie, by their truth and their prediction. A perfect model has them all on the dashed line."""

    name = "predicted_vs_actual"
    title = "Predicted against actual"
    order = 300

    def summarise(self, tables: ErrorTables, setting: Setting) -> Mapping[str, Any]:
        grid = tables.amounts
        return {"edges": grid.edges, "logarithmic": grid.logarithmic, "cells": filled_cells(tables.fit, setting)}

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        entries, figures = view.detailed(data["models"]), {}
        for model, one in entries:
            edges, logarithmic = one["edges"], one["logarithmic"]
            x, y = amount_axis("x", "Truth", logarithmic), amount_axis("y", "Prediction", logarithmic)
            spec = plots.layered(
                density_layer(x, y), plots.guide((edges[0], edges[0]), (edges[-1], edges[-1]), colour="var(--ink)")
            )
            rows = density_rows(one["cells"], edges, edges, view.looks[model.name].colour)
            description = "A grid of truth against prediction, in which fuller cells are darker."
            figures[model.name] = [Chart(spec, "Rows by truth and prediction", description, {"": [rows]}, height=380)]
        return {"entries": entries, "figures": figures}
