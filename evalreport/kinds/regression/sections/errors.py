"""Pictures of the errors of predicted amounts."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.core.batch import Batch
from evalreport.core.task import FEWEST_ROWS, Model, Task
from evalreport.engine.collector import Setting
from evalreport.kinds.regression.metric_bases import KIND_NAME
from evalreport.kinds.regression.statistics.pictures import ErrorPictures, ErrorTables, LargestErrors
from evalreport.kinds.regression.statistics.rows import predicted_by, truth_of
from evalreport.report.charts import plots
from evalreport.report.charts.chart import Chart, Group, Layer, rounded
from evalreport.report.rows.examples import Example, WorstRows, described, rows_allowed
from evalreport.report.section import ModelSection
from evalreport.report.view import View
from evalreport.statistics.base import Statistic

ERROR_TITLE = "Error (prediction − truth)"


def point_models(task: Task) -> list[Model]:
    return [model for model in task.working_models if model.unlabelled is None]


class ErrorSection(ModelSection):
    """Saves a summary of each model's tables of errors."""

    kinds = (KIND_NAME,)

    def statistics(self, model: Model, setting: Setting) -> list[Statistic[Any]]:
        return [ErrorPictures(20 if len(setting.task.models) > 6 else 30 if setting.task.labelled_rows < 2000 else 48)]

    def summarise(self, model: Model, setting: Setting, tallies: list[Any]) -> Any:
        return self.picture(tallies[0], setting) if tallies[0] and tallies[0].fit.any() else None

    def picture(self, tables: ErrorTables, setting: Setting) -> Mapping[str, Any]:
        raise NotImplementedError


def filled_cells(table: Floats, setting: Setting) -> dict[str, Any]:
    """The cells that hold rows. Where single rows are private, so are cells with only a few."""
    shares = table / table.sum()
    across, up = np.nonzero(shares > (0 if rows_allowed(setting) else (FEWEST_ROWS - 0.5) / setting.task.labelled_rows))
    return {"across": across.tolist(), "up": up.tolist(), "shares": rounded(shares[across, up], 2)}


def density_rows(cells: Mapping[str, Any], x_edges: list[float], y_edges: list[float], colour: str) -> Group:
    across, up = cells["across"], cells["up"]
    return {
        "x": [x_edges[cell] for cell in across],
        "x2": [x_edges[cell + 1] for cell in across],
        "y": [y_edges[cell] for cell in up],
        "y2": [y_edges[cell + 1] for cell in up],
        "share": cells["shares"],
        "colour": colour,
    }


def amount_axis(field: str, title: str, logarithmic: bool = False) -> dict[str, Any]:
    scale = {"type": "log" if logarithmic else "linear", "nice": False} | ({} if logarithmic else {"zero": False})
    return plots.axis(field, title, scale, grid=False)


def density_layer(x: plots.Channel, y: plots.Channel) -> Layer:
    share = {"field": "share", "type": "quantitative", "title": "Share of the rows"}
    opacity = {**share, "legend": None, "scale": {"type": "sqrt", "zero": False, "range": [0.2, 1]}}
    tip = [*plots.titled(x=f"{x['title']}, from", y=f"{y['title']}, from"), {**share, "format": ".2~p"}]
    cells: dict[str, Any] = {"x": x, "x2": "x2", "y": y, "y2": "y2"}
    return plots.layer({"type": "rect"}, **cells, color=plots.OWN_COLOUR, opacity=opacity, tooltip=tip)


class PredictedAgainstActual(ErrorSection):
    """Where the rows lie, by their truth and their prediction. A perfect model has them all on the dashed line."""

    name = "predicted_vs_actual"
    title = "Predicted against actual"
    order = 300

    def picture(self, tables: ErrorTables, setting: Setting) -> Mapping[str, Any]:
        grid = tables.amounts
        return {"edges": grid.edges, "logarithmic": grid.logarithmic, "cells": filled_cells(tables.fit, setting)}

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        entries, figures = view.detailed(data["models"]), {}
        for model, one in entries:
            edges, logarithmic = one["edges"], one["logarithmic"]
            x, y = amount_axis("x", "Truth", logarithmic), amount_axis("y", "Prediction", logarithmic)
            spec = [density_layer(x, y), plots.guide((edges[0], edges[0]), (edges[-1], edges[-1]), colour="var(--ink)")]
            rows = density_rows(one["cells"], edges, edges, view.looks[model.name].colour)
            description = "A grid of truth against prediction, in which fuller cells are darker."
            figures[model.name] = [Chart(spec, "Rows by truth and prediction", description, {"": [rows]}, height=380)]
        return {"entries": entries, "figures": figures}


class Residuals(ErrorSection):
    """What is left after the prediction. A level band around 0 is good. A slope or a bend is something that the
    model has missed, and a widening band means that some predictions are less sure than others."""

    name = "residuals"
    title = "Residuals"
    order = 350

    def picture(self, tables: ErrorTables, setting: Setting) -> Mapping[str, Any]:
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
    spec = [
        density_layer(x, y),
        plots.guide((edges[min(across)], 0), (edges[max(across) + 1], 0), colour="var(--ink)"),
        plots.layer({"type": "line", "color": "var(--ink)", "strokeWidth": 1.5}, points, x=x, y=y),
    ]
    rows = density_rows(one["cells"], edges, one["error_edges"], colour)
    description = "A grid of error against prediction, with a line through the mean error."
    return Chart(spec, "Errors against the prediction", description, {"": [rows]})


def _distribution(one: Mapping[str, Any], colour: str) -> Chart:
    edges, shares = one["error_edges"], one["shares"]
    x, y = amount_axis("x", ERROR_TITLE), plots.axis("y", "Share of the rows", format="%")
    tip = [*plots.titled(x="From", x2="To"), {"field": "y", "title": y["title"], "format": ".2~p"}]
    mark = {"type": "rect", "color": colour, "opacity": 0.8}
    bars = plots.layer(mark, x=x, x2="x2", y=y, y2={"datum": 0}, tooltip=tip)
    spec = [bars, plots.guide((0, 0), (0, max(shares)), colour="var(--ink)")]
    rows = {"x": edges[:-1], "x2": edges[1:], "y": shares}
    return Chart(spec, "Distribution of the errors", "A histogram of the errors.", {"": [rows]})


class ErrorBySize(ErrorSection):
    """Whether a model does better on small or on large amounts. Even a good one predicts too much for the lowest
    truths and too little for the highest, since part of what made them extreme was chance."""

    name = "error_by_size"
    title = "Error by size"
    order = 400

    def picture(self, tables: ErrorTables, setting: Setting) -> Mapping[str, Any]:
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
            spec = plots.lines(x, plots.axis("y", title), dots=True)
            charts[key] = Chart(spec, title, f"{title} against the truth, with a line for each model.", {"": rows})
        return {"entries": entries, **charts}


class LargestMisses(WorstRows):
    """The rows that a model missed by most. They often point to a wrong truth, a wrong unit or a blind spot."""

    name = "largest_errors"
    title = "Largest errors"
    kinds = (KIND_NAME,)

    def statistics(self, model: Model, setting: Setting) -> list[Statistic[Any]]:
        return [LargestErrors(self.most)]

    def examples(self, rows: Batch, model: Model, setting: Setting) -> Iterator[Example]:
        amounts = zip(truth_of(rows).tolist(), predicted_by(rows, model).tolist(), strict=True)
        for example, (truth, predicted) in zip(described(rows, model, setting), amounts, strict=True):
            yield example | {"truth": truth, "prediction": predicted}
