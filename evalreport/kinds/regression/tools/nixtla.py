"""statsforecast, mlforecast and neuralforecast write a row for each series and time, and a column for each model."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from evalreport import DataFile, RefusedError, listed
from evalreport.data.tables import Table
from evalreport.guessing.tools import Keys, Tool
from evalreport.kinds.regression.backtests.sheet import Sheet

_PART = re.compile(r"(?P<model>.+)-(?:(?P<side>lo|hi)-[\d.]+|(?P<quantile>q)-\d+|median)", re.IGNORECASE)
_SEASONS = {1: 24, 24: 7, 7 * 24: 52, 28 * 24: 12, 30 * 24: 12, 31 * 24: 12, 90 * 24: 4, 91 * 24: 4, 92 * 24: 4}
"""By the hours in a step."""


class Nixtla(Tool):
    name = "statsforecast and its siblings"

    def recognises(self, file: DataFile) -> bool:
        is_renamed = "cutoff" in file.columns[1:3] and any(map(_PART.fullmatch, file.columns[4:]))
        return (is_renamed or file.has("unique_id", "ds")) and bool(self._models(file))

    def draft(self, files: Sequence[DataFile]) -> Keys:
        forecasts = [file for file in files if self.recognises(file)]
        first, others = forecasts[0], [file for file in files if file not in forecasts]
        series, time, target = _roles(first)
        if others[1:] or (others and not others[0].has(series, time, target)) or not (others or first.has(target)):
            raise RefusedError(
                f"Beside forecasts, init takes one file of the true series, with {listed([series, time, target])}. "
                f"It needs that file if the forecasts lack '{target}'."
            )
        dataset: Keys = {"task": "regression", "target": target, "id": [series, time], "series": series}
        if first.has("cutoff"):
            dataset |= {"id": [series, "cutoff", time], "horizon": {"from": "cutoff", "to": time}}
        if not first.has(target):
            dataset["target"] = others[0].source | {"column": target}
        if others and len(others[0].cells(series)) > len(first.cells(series, time).unique()):
            dataset["history"] = others[0].source | {"time": time, "season": _season(others[0], time)}
            self.notes.append("Check `history.season`, the steps in one season. It sets the scale of `mase`.")
        elif not others:
            self.notes.append("Give init the earlier values too, to get `mase` and the seasonal naive baseline.")
        return self.paired({file: self._models(file) for file in forecasts}, dataset, [target] * first.has(target))

    def _models(self, file: DataFile) -> Keys:
        """Outside a cross-validation, a column on another scale than the truth is a regressor."""
        roles, models = _roles(file), dict[str, Keys]()
        taken = {file.table.find(name) for name in (*roles, "cutoff", "index")}
        for column in (name for name in file.columns if name not in taken):
            if not (part := _PART.fullmatch(column)):
                has_intervals = any(name.startswith(f"{column}-lo-") for name in file.columns)
                if has_intervals or _could_be_forecasts(file, column, roles[2]):
                    models.setdefault(column, {})["prediction"] = column
            elif part["side"]:
                models.setdefault(part["model"], {})["intervals"] = f"{part['model']}-{{side}}-{{level}}"
            elif part["quantile"]:
                models.setdefault(part["model"], {})["quantiles"] = f"{part['model']}-q-{{level}}"
            else:
                models.setdefault(part["model"], {}).setdefault("prediction", column)
        return models


def _roles(file: DataFile) -> tuple[str, str, str]:
    """The series, the time and the truth. A cross-validation starts with them and the cutoff, under any names."""
    if file.has("unique_id", "ds"):
        is_renamed = file.has("cutoff") and not file.has("y") and len(file.columns) > 4
        return "unique_id", "ds", file.columns[3] if is_renamed else "y"
    series, time, target = (name for name in file.columns[:4] if name != "cutoff")
    return series, time, target


def _could_be_forecasts(file: DataFile, column: str, target: str) -> bool:
    values, *truth = (file.table.typed(one) for one in file.cells(column, *[target] * file.has(target)))
    if not values.dtype.is_numeric() or not truth or not truth[0].dtype.is_numeric() or file.has("cutoff"):
        return values.dtype.is_numeric()
    predicted, true = (one.cast(pl.Float64).to_numpy() for one in (values, truth[0]))
    return bool(0.5 < np.nanmean(np.abs(predicted)) / (np.nanmean(np.abs(true)) or 1) < 2)


def _season(history: DataFile, time: str) -> int:
    times = Sheet(history.table, history.options, history.path, Table.read, [time]).times(time)
    if not times.dtype.is_temporal():
        return 1
    steps = times.unique().sort().diff().dt.total_hours().drop_nulls().mode()
    return _SEASONS.get(steps[0], 1) if len(steps) else 1
