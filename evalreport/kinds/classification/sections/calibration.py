from collections.abc import Mapping
from typing import Any

import numpy as np

from evalreport.core.task import FEWEST_ROWS, Model
from evalreport.engine.collector import Setting
from evalreport.report import bands
from evalreport.report.charts import plots
from evalreport.report.charts.chart import Chart, rounded
from evalreport.report.rows.examples import rows_allowed
from evalreport.report.section import ModelSection
from evalreport.report.view import View
from evalreport.statistics.base import Statistic
from evalreport.statistics.scores.calibration import Calibration
from evalreport.statistics.scores.cuts import compact

BINS = 10


class Reliability(ModelSection):
    """Whether a probability means what it says: of the rows given 0.8, about 80% should turn out so. Points
    under the diagonal promise too much."""

    name = "calibration"
    title = "Calibration"
    order = 550
    kinds = ("classification",)

    def applies(self, model: Model, setting: Setting) -> bool:
        return model.scores == "probabilities" or model.has_confidence

    def statistics(self, model: Model, setting: Setting) -> list[Statistic[Any]]:
        return [Calibration(BINS)]

    def summarise(self, model: Model, setting: Setting, tallies: list[Any]) -> Any:
        [tally] = tallies
        bins = tally.observed
        filled = bins.weight > 0
        weight = bins.weight[filled]
        predicted = bins.confidence[filled] / weight
        if not rows_allowed(setting):  # the mean of a bin with one row is that row's score
            predicted = np.where(weight < FEWEST_ROWS, (np.flatnonzero(filled) + 0.5) / BINS, predicted)
        found = {
            "predicted": rounded(predicted, 3),
            "observed": rounded(bins.hits[filled] / weight, 3),
            "rows": compact(weight),
        }
        if bands.needs_effective_rows(setting):
            sums = zip(tally.by_bucket[:, 2].T[filled], tally.by_bucket[:, 0].T[filled], strict=True)
            found["effective_rows"] = rounded(bands.effective_rows(*one, setting) for one in sums)
        return found

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        entries = view.detailed(data["models"])
        rows = [
            view.series(model, x=one["predicted"], y=one["observed"], rows=one["rows"], share=_shares(one["rows"]))
            for model, one in entries
        ]
        level = view.results.provenance.level
        for row, (_, one) in zip(rows[: bands.MOST_BANDS], entries, strict=False):
            if level and (independent := bands.independent_rows(view, one, one["rows"])):
                low, high = bands.share_band(one["observed"], independent, level)
                row |= {"low": rounded(low, 3), "high": rounded(high, 3)}
        binary = view.positive is not None
        x = plots.axis("x", "Predicted probability" if binary else "Probability of the top class", plots.UNIT)
        y = plots.axis("y", "Share that is positive" if binary else "Share that is right", plots.UNIT)
        size = {"field": "rows", "type": "quantitative", "title": "Rows"}
        line, dots = plots.lines(x, y, dots=True, tip=plots.tooltip(x, y, size), strokeWidth=1.5)
        dots["encoding"]["size"] = {**size, "legend": None, "scale": {"range": [12, 240]}}
        reliability = [plots.guide((0, 0), (1, 1)), *[plots.band("x")] * bool(level), line, dots]
        sizes = plots.lines(x, plots.axis("share", "Share of the rows", format="%"), dots=True, strokeWidth=1.5)
        against = "against the predicted probability, with a line for each model."
        return {
            "entries": entries,
            "level": level,
            "most_bands": bands.MOST_BANDS,
            "reliability": Chart(reliability, "Reliability diagram", f"The observed share {against}", {"": rows}),
            "sizes": Chart(sizes, "Rows in each bin", f"The share of the rows {against}", {"": rows}),
        }


def _shares(weights: list[float]) -> list[float]:
    return rounded((weight / sum(weights) for weight in weights), 3)
