"""Pictures of the errors of predicted amounts, from tables whose size does not depend on the number of rows."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from evalreport import Batch, Floats, Ints, Selection, Setting, View
from evalreport.core.task import FEWEST_ROWS, Model
from evalreport.kinds.regression.amounts import AmountDigests, Amounts, Digest, Digests, absolute_errors
from evalreport.report import plots
from evalreport.report.charts import Chart, Group, Layer, rounded
from evalreport.report.rows import Example, WorstRows, described, rows_allowed
from evalreport.report.section import ModelSection
from evalreport.statistics.base import Sets, Statistic, Summable
from evalreport.statistics.counting import cells_of, count

ERROR_TITLE = "Error (prediction − truth)"
_ENDS = (0.002, 0.998)  # so that a few outliers do not squeeze all the other rows into one cell
_SKEWED = 15  # times the median
_SIZE_GROUPS = 10
_ROWS_A_GROUP = 20


@dataclass(frozen=True)
class Grid:
    """Equal steps, on a plain or a logarithmic scale. Values beyond the ends fall into the outermost cells."""

    start: float
    step: float
    cells: int
    logarithmic: bool = False

    @staticmethod
    def across(cells: int, *digests: Digest, may_be_logarithmic: bool = True) -> "Grid":
        ends = [digest.quantiles([_ENDS[0], 0.5, _ENDS[1]]) for digest in digests]
        (low, _, _), (_, middle, high) = np.min(ends, axis=0), np.max(ends, axis=0)
        if logarithmic := bool(may_be_logarithmic and low > 0 and high > _SKEWED * middle):
            low, high = math.log10(low), math.log10(high)
        wanted = max((high - low) / cells, 1e-12 * abs(high)) if high > low else abs(high) / 100 or 1
        decade = 10.0 ** math.floor(math.log10(wanted))
        step = next(decade * factor for factor in (1, 2, 2.5, 3, 4, 5, 8, 10) if decade * factor >= wanted * 0.999)
        if whole := not logarithmic and all((digest.values == digest.values.round()).all() for digest in digests):
            step = float(math.ceil(step))  # or some cells would hold more whole numbers than their neighbours
        start = math.floor(low / step) * step - (0.5 if whole else 0)
        return Grid(start, step, int((high - start) / step) + 1, logarithmic)

    def cell(self, values: Floats) -> Ints:
        scaled = np.log10(np.maximum(values, 1e-300)) if self.logarithmic else values
        return np.asarray(((scaled - self.start) / self.step + 1e-9).clip(0, self.cells - 1).astype(np.intp))

    @property
    def edges(self) -> list[float]:
        edges = self.start + self.step * np.arange(self.cells + 1)
        if self.logarithmic:
            return [float(f"{edge:.4g}") for edge in 10**edges]
        return [round(edge, 2 - math.floor(math.log10(self.step))) for edge in edges.tolist()]


@dataclass(frozen=True)
class ErrorTables(Summable):
    amounts: Grid
    errors: Grid
    fit: Floats
    """Weight by the cells of truth and prediction."""
    residuals: Floats
    """Weight by the cells of prediction and error."""
    error_totals: Floats
    """By the cell of the prediction, the weighted sum of the errors."""
    by_size: Floats
    """For each group of truths, the weighted sums of 1, the truth, the error and the absolute error."""

    not_summed = ("amounts", "errors")


@dataclass(frozen=True)
class ErrorPictures(Statistic[ErrorTables]):
    cells: int
    """About how many cells an axis has."""

    def surveys(self) -> AmountDigests:
        return AmountDigests()

    def tally(self, batch: Batch, model: Model, survey: Digests) -> ErrorTables:
        amounts = Grid.across(self.cells, survey.truth, survey.predicted)
        errors = Grid.across(self.cells, survey.errors, may_be_logarithmic=False)
        groups = min(_SIZE_GROUPS, max(1, batch.task.labelled_rows // _ROWS_A_GROUP))
        highest = np.unique(survey.truth.quantiles(np.arange(1, groups) / groups))

        def tables(rows: Amounts) -> ErrorTables:
            error, column = rows.predicted - rows.truth, amounts.cell(rows.predicted)
            fit = count([amounts.cell(rows.truth), column], (amounts.cells, amounts.cells), rows.weight)
            residuals = count([column, errors.cell(error)], (amounts.cells, errors.cells), rows.weight)
            totals = count([column], (amounts.cells,), rows.weighted(error))
            group = cells_of(rows.truth, np.nextafter(highest, np.inf))
            summed = (rows.weight, *map(rows.weighted, (rows.truth, error, abs(error))))
            by_size = np.array([count([group], (len(highest) + 1,), values) for values in summed])
            return ErrorTables(amounts, errors, fit, residuals, totals, by_size)

        return reduce(add, (tables(rows) for rows, _ in Amounts.of(batch, model).blocks(Sets.one(len(batch)))))


class ErrorSection(ModelSection):
    """Saves a summary of each model's tables of errors."""

    kinds = ("regression",)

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


def amount_axis(field: str, title: str, logarithmic: bool = False) -> dict[str, Any]:
    scale = {"type": "log" if logarithmic else "linear", "nice": False} | ({} if logarithmic else {"zero": False})
    return plots.axis(field, title, scale, grid=False)


def density(cells: Any, x: Any, xs: list[float], y: Any, ys: list[float], colour: str) -> tuple[Layer, Group]:
    """A layer of rectangles between the edges `xs` and `ys`, and its rows."""
    rows = {"share": cells["shares"], "colour": colour}
    for field, places, edges in (("x", cells["across"], xs), ("y", cells["up"], ys)):
        rows |= {field: [edges[at] for at in places], f"{field}2": [edges[at + 1] for at in places]}
    share = {"field": "share", "type": "quantitative", "title": "Share of the rows"}
    opacity = {**share, "legend": None, "scale": {"type": "sqrt", "zero": False, "range": [0.2, 1]}}
    tip = [*plots.titled(x=f"{x['title']}, from", y=f"{y['title']}, from"), {**share, "format": ".2~p"}]
    ends: dict[str, Any] = {"x": x, "x2": "x2", "y": y, "y2": "y2"}
    return plots.layer({"type": "rect"}, **ends, color=plots.OWN_COLOUR, opacity=opacity, tooltip=tip), rows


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
            cells, rows = density(one["cells"], x, edges, y, edges, view.looks[model.name].colour)
            spec = [cells, plots.guide((edges[0], edges[0]), (edges[-1], edges[-1]), colour="var(--ink)")]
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
        entries, figures = view.detailed(data["models"]), {}
        for model, one in entries:
            colour = view.looks[model.name].colour
            figures[model.name] = [_against_prediction(one, colour), _distribution(one, colour)]
        return {"entries": entries, "figures": figures}


def _against_prediction(one: Mapping[str, Any], colour: str) -> Chart:
    edges, means = one["edges"], one["means"]
    x, y = amount_axis("x", "Prediction", one["logarithmic"]), amount_axis("y", ERROR_TITLE)
    middles = [(edges[cell] + edges[cell + 1]) / 2 for cell in means["across"]]
    points = [{"x": middle, "y": error} for middle, error in zip(middles, means["errors"], strict=True)]
    across = one["cells"]["across"] or [0, len(edges) - 2]
    cells, rows = density(one["cells"], x, edges, y, one["error_edges"], colour)
    zero = plots.guide((edges[min(across)], 0), (edges[max(across) + 1], 0), colour="var(--ink)")
    spec = [cells, zero, plots.layer({"type": "line", "color": "var(--ink)", "strokeWidth": 1.5}, points, x=x, y=y)]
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


class LargestErrors(Selection):
    def models(self, batch: Batch, model: Model) -> list[str]:
        return [model.name]

    def priority(self, batch: Batch, model: Model) -> Floats:
        errors = absolute_errors(batch, model)
        return np.where(errors > 0 if batch.weight is None else errors * batch.weight > 0, -errors, np.inf)


class LargestMisses(WorstRows):
    """The rows that a model missed by most. They often point to a wrong truth, a wrong unit or a blind spot."""

    name = "largest_errors"
    title = "Largest errors"
    kinds = ("regression",)

    def statistics(self, model: Model, setting: Setting) -> list[Statistic[Any]]:
        return [LargestErrors(self.most)]

    def examples(self, rows: Batch, model: Model, setting: Setting) -> Iterator[Example]:
        amounts = zip(rows.target.tolist(), rows.predictions[model.name].values.tolist(), strict=True)
        for example, (truth, predicted) in zip(described(rows, model, setting), amounts, strict=True):
            yield example | {"truth": truth, "prediction": predicted}
