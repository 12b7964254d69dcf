"""What the sections that draw errors have in common."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from evalreport.common.arrays import Floats
from evalreport.core.task import FEWEST_ROWS, Model, Task
from evalreport.engine.collector import Setting, Tallies
from evalreport.kinds.regression.metric_bases import KIND_NAME
from evalreport.kinds.regression.statistics.pictures import ErrorPictures, ErrorTables
from evalreport.report.charts import plots
from evalreport.report.charts.chart import Group, rounded
from evalreport.report.rows.examples import rows_allowed
from evalreport.report.section import Section
from evalreport.statistics.base import Statistic

ERROR_TITLE = "Error (prediction − truth)"


def point_models(task: Task) -> list[Model]:
    return [model for model in task.working_models if model.unlabelled is None]


class ErrorSection(Section):
    """Saves a summary of each model's tables of errors."""

    kinds = (KIND_NAME,)

    def needs(self, setting: Setting) -> Iterable[tuple[Model, Statistic[Any]]]:
        return [(model, _pictures(setting.task)) for model in point_models(setting.task)]

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        tables = {model.name: tallies.of(model, _pictures(setting.task)) for model in point_models(setting.task)}
        found = {name: self.summarise(one, setting) for name, one in tables.items() if one and one.fit.any()}
        return {"models": found} if found else None

    def summarise(self, tables: ErrorTables, setting: Setting) -> Mapping[str, Any]:
        raise NotImplementedError


def _pictures(task: Task) -> ErrorPictures:
    return ErrorPictures(20 if len(task.models) > 6 else 30 if task.labelled_rows < 2000 else 48)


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


def density_layer(x: dict[str, Any], y: dict[str, Any]) -> dict[str, Any]:
    share = {"field": "share", "type": "quantitative", "title": "Share of the rows"}
    return plots.layer(
        {"type": "rect", "aria": False},
        x=x,
        x2={"field": "x2"},
        y=y,
        y2={"field": "y2"},
        color={"field": "colour", "type": "nominal", "scale": None},
        opacity={**share, "legend": None, "scale": {"type": "sqrt", "zero": False, "range": [0.2, 1]}},
        tooltip=[
            *({"field": one["field"], "title": f"{one['title']}, from"} for one in (x, y)),
            {**share, "format": ".2~p"},
        ],
    )
