from collections.abc import Mapping
from typing import Any

from evalreport.core.task import FEWEST_ROWS
from evalreport.engine.collector import Setting
from evalreport.kinds.regression.sections.common import ErrorSection, amount_axis
from evalreport.kinds.regression.statistics.pictures import ErrorTables
from evalreport.report.charts import plots
from evalreport.report.charts.chart import Chart, rounded
from evalreport.report.rows.examples import rows_allowed
from evalreport.report.view import View


class ErrorBySize(ErrorSection):
    """Whether a model does better on small or on large amounts. Even a good one predicts too much for the lowest
    truths and too little for the highest, since part of what made them extreme was chance."""

    name = "error_by_size"
    title = "Error by size"
    order = 400

    def summarise(self, tables: ErrorTables, setting: Setting) -> Mapping[str, Any]:
        weight = tables.by_size[0]
        shown = weight / weight.sum() * setting.task.labelled_rows > (0 if rows_allowed(setting) else FEWEST_ROWS - 0.5)
        truth, bias, error = tables.by_size[1:, shown] / weight[shown]
        logarithmic = tables.amounts.logarithmic and bool((truth > 0).all())
        return {"truth": rounded(truth, 12), "bias": rounded(bias), "mae": rounded(error), "logarithmic": logarithmic}

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        entries = view.detailed(data["models"])
        x, charts = amount_axis("x", "Truth", entries[0][1]["logarithmic"]), {}
        for key, title in (("mae", "Mean absolute error"), ("bias", "Bias (prediction − truth)")):
            rows = [view.series(model, x=one["truth"], y=one[key]) for model, one in entries]
            spec = plots.layered(*plots.lines(x, plots.axis("y", title), dots=True))
            charts[key] = Chart(spec, title, f"{title} against the truth, with a line for each model.", {"": rows})
        return {"entries": entries, **charts}
