"""Makes one table of a back-test's files, with a row for each forecast."""

import operator
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from evalreport import RefusedError, Sources, UnitTable, counted, listed
from evalreport.config.schema import SliceSpec
from evalreport.data.tables import frame_table, open_table
from evalreport.data.tables.cells.parsing import without_absent
from evalreport.kinds.regression.backtests.forecasts import Added
from evalreport.kinds.regression.backtests.history import History
from evalreport.kinds.regression.backtests.quantile_forms import interval_ends, widened
from evalreport.kinds.regression.backtests.sheet import Sheet, spans, steps_ahead
from evalreport.kinds.regression.keys import ForecastKeys, Horizon, RegressorKeys

_BASELINES = {None: None, 1: "naive forecast"}


class Backtest:
    def __init__(self, sources: Sources) -> None:
        self.sources, self.spec, self.models = sources, sources.dataset, sources.models
        self.keys = self.spec.keys_of(ForecastKeys)
        self.sheet: Sheet | None = None
        self.model_rows: dict[str, pl.DataFrame] = {}
        self.warnings: list[str] = []

    def unit_table(self) -> UnitTable:
        self._name_quantiles()
        rows = self.sheet.frame if self.sheet else None
        table = UnitTable(rows, self.spec, self.models, warnings=self.warnings, model_rows=self.model_rows)
        return self._with_backtest(table, self.sheet or self._opened(None)) if self.keys.given else table

    def _with_backtest(self, table: UnitTable, sheet: Sheet) -> UnitTable:
        series = self.keys.series
        added, steps = self._added(sheet)
        carried = [column.alias(f"({name})") for name, column in added.items()]
        rows, changes = sheet.frame.with_columns(carried), dict[str, Any]()
        if series and not self.spec.group:
            changes["group"] = ", ".join(series)
            rows = rows.with_columns(added["series name"].alias(changes["group"])) if series[1:] else rows
        if not self.spec.id_columns and (ids := self._natural_id(sheet)):
            changes["id"] = ids
        if self.keys.horizon:
            rows = rows.with_columns(horizon=steps.fill_nan(None))
            others = [cross for cross in self.spec.slices if cross != (SliceSpec(column="horizon"),)]
            changes["slices"] = [*others, "horizon"]
        season = self.keys.history.season if self.keys.history else None
        details = {"series": list(series), "horizon": bool(self.keys.horizon), "season": season}
        return replace(
            table,
            rows=rows,
            dataset=self.spec.with_keys(**changes),
            task_fields={"details": details, "baseline_name": _BASELINES.get(season, "seasonal naive forecast")},
            carried=[column.name for column in carried],
        )

    def _natural_id(self, sheet: Sheet) -> list[str]:
        """Long tables and models' files are paired on the series and the times, where they have those."""
        horizon, history, models = self.keys.horizon, self.keys.history, self.models
        times = [horizon.cutoff, horizon.time] if isinstance(horizon, Horizon) else [history.time] if history else []
        ids, is_long = [*self.keys.series, *times], any(model.by for model in models.values())
        files = [self.sources.table(name, ids) for name, model in models.items() if model.path]
        all_have_them = all(table.find(one) for table in (sheet.table, *files) for one in ids)
        if not (times and (files or is_long) and all_have_them):
            return []
        by = [column for model in models.values() if not model.path for column in model.by]
        return ids if sheet.keys([*ids, *by]).is_unique().all() else []

    def _opened(self, model: str | None, filtered: bool = False) -> Sheet:
        spec, sources = self.spec, self.sources
        table = sources.table(model, [*spec.id_columns, *self.keys.series, *filter(None, [spec.target])])
        self.warnings += table.warnings
        with suppress(RefusedError):  # the filter is then about a column that is added later, such as the horizon
            table = table.where(spec.filter, sources.where("filter")) if filtered else table
        read = self.models[model].read if model else spec.read
        self.spec = spec.with_keys(read=read.model_copy(update={"decimal": table.decimal})) if not model else spec
        return Sheet(table, read, sources.where(model=model), sources.read_whole)

    def _name_quantiles(self) -> None:
        long: dict[str | None, list[str]] = {}
        for name, spec in self.models.items():
            own = spec.keys_of(RegressorKeys)
            if own.intervals:
                table = self.sources.table(name, [*self.spec.id_columns, *filter(None, [spec.prediction])])
                ends = interval_ends(table, own.intervals, self.sources.where("intervals", model=name))
                self.models[name] = spec.with_keys(intervals=None, quantiles=ends)
            elif own.has_a_row_for_each_level:
                long.setdefault(name if spec.path else None, []).append(name)
        for owner, names in long.items():
            self._widen(owner, names)

    def _widen(self, owner: str | None, names: Sequence[str]) -> None:
        if not self.spec.id_columns:
            raise RefusedError(
                f"{self.sources.where('quantiles', model=names[0])}: a row for each level needs an `id` on dataset "
                f"'{self.sources.name}': the columns that say which forecast a row belongs to."
            )
        sheet, specs = self._opened(owner, filtered=not owner), [self.models[name] for name in names]
        keys = list(dict.fromkeys([*self.spec.id_columns, *(column for spec in specs for column in spec.by)]))
        is_apart = owner or (self.spec.target_spec and self.spec.target_spec.path)
        shared = [name for name in filter(None, [self.spec.target]) if not is_apart and sheet.table.find(name)]
        forms: list[Any] = [spec.keys_of(RegressorKeys).quantiles for spec in specs]
        rows, named = widened(sheet, keys, shared, forms, self.warnings)
        for name, spec, quantiles in zip(names, specs, named, strict=True):
            self.models[name] = spec.with_keys(quantiles=quantiles)
        if owner:
            self.model_rows[owner] = rows
        else:
            table = frame_table(rows, sheet.table.name, read=self.spec.read)
            self.sheet = Sheet(table, self.spec.read, sheet.where, self.sources.read_whole)

    def _added(self, sheet: Sheet) -> tuple[dict[Added, pl.Series], pl.Series]:
        """The columns that metrics and sections read, and each forecast's steps ahead."""
        keys, horizon = self.keys, self.keys.horizon
        named = sheet.keys(keys.series)
        names = named.drop_nulls().unique(maintain_order=True)
        series = named.cast(pl.Enum(names)).to_physical().cast(pl.Int64).fill_null(len(names))
        history = self._history(names)
        cutoffs, times = self._times(sheet, history)
        steps = pl.Series(sheet.numbers(horizon) if isinstance(horizon, str) else np.full(len(series), np.nan))
        order = steps if times is None else times.to_physical().cast(pl.Float64)
        added: dict[Added, pl.Series] = {"series name": named, "series": series, "window": series, "step": order}
        if isinstance(horizon, Horizon):
            assert cutoffs is not None and times is not None
            steps = pl.Series(steps_ahead(series, cutoffs, times, history.rows if history else None))
            if not (steps.fill_nan(None) > 0).any():
                raise RefusedError(
                    f"{self.sources.where('horizon')}: in {sheet.table.name}, '{horizon.time}' is never after "
                    f"'{horizon.cutoff}'. `from` names the cutoff, and `to` the time that was forecast."
                )
            added["window"] = pl.DataFrame({"series": series, "cutoff": cutoffs}).to_struct().rank("dense")
        return added | (self._scaled(sheet, history, series, cutoffs, times) if history else {}), steps

    def _history(self, names: pl.Series) -> History | None:
        given, sources, series = self.keys.history, self.sources, self.keys.series
        if given is None:
            return None
        if not self.spec.target:
            raise RefusedError(f"{sources.where('history')}: `history` needs one column as the dataset's `target`.")
        wanted, at = [*series, given.time, self.spec.target], ("datasets", sources.name, "history")
        shared = {key: value for key, value in self.spec.read.given.items() if key in ("null_values", "dates")}
        read = given.read.model_copy(update=shared | given.read.given)
        table = open_table(sources.config, at, path=given.path, read=read, wanted=wanted)
        sheet = Sheet(table, read, sources.where("history"), sources.read_whole, wanted)
        return History.of(sheet, series, names, given.time, self.spec.target, given.season)

    def _times(self, sheet: Sheet, history: History | None) -> tuple[pl.Series | None, pl.Series | None]:
        """Each forecast's cutoff and the time that it is for, where the table has them."""
        keys, cutoffs, times = self.keys, None, None
        if isinstance(keys.horizon, Horizon):
            cutoffs, times = sheet.times(keys.horizon.cutoff), sheet.times(keys.horizon.time)
        elif keys.history and sheet.table.find(keys.history.time):
            times = sheet.times(keys.history.time)
        found = [one for one in (cutoffs, times, history.rows["time"] if history else None) if one is not None]
        if len({one.dtype for one in found}) > 1:
            raise RefusedError(
                f"{self.sources.where('history' if history else 'horizon')}: some of the times are dates and others "
                "are numbers. Write them alike in every column."
            )
        return cutoffs, times

    def _scaled(
        self, sheet: Sheet, history: History, series: pl.Series, cutoffs: pl.Series | None, times: pl.Series | None
    ) -> dict[Added, pl.Series]:
        """The history may run on through the forecasts, so each is given only the part that it could know."""
        is_forecast, past = self._forecast_rows(sheet), history.rows
        self._refuse_absent(sheet, history.lacks(series) & is_forecast)
        if times is None:
            self._refuse_overlap(sheet, history, series, is_forecast)
            starts, ends = spans(past, series, past["time"].top_k(1).new_from_index(0, len(series)))
        elif cutoffs is None:
            rows = pl.DataFrame({"series": series, "time": times, "made": is_forecast})
            first = rows.select(pl.when("made").then("time").min().over("series")).to_series()
            starts, ends = spans(past, series, first, including=False)
        else:
            starts, ends = spans(past, series, cutoffs)
        last = past["time"].gather((ends - 1).clip(0))  # which may lie well before the cutoff
        steps = np.full(len(series), np.nan) if times is None else steps_ahead(series, last, times, past)
        absolute, squared = map(pl.Series, history.scales(ends, starts))
        if lacking := series.filter(absolute.is_nan() & is_forecast).n_unique():
            self.warnings.append(
                f"the history of {counted(lacking, 'series', 'series')} is absent, flat or no longer than the season "
                "before some or all of the forecasts, or a time is empty. Scaled errors leave those forecasts out."
            )
        naive = pl.Series(history.naive(ends, starts, steps))
        return {"absolute scale": absolute, "squared scale": squared, "naive forecast": naive}

    def _refuse_absent(self, sheet: Sheet, lacking: pl.Series) -> None:
        """Or a scaled error would improve when the hard series vanish from the history."""
        if self.spec.missing == "drop" or not lacking.any():
            return
        with suppress(RefusedError):  # the filter is then about a column that is added later
            if self.spec.filter:
                lacking &= sheet.table.where(self.spec.filter, sheet.where).passing().fill_null(False)
        if self.keys.series and len(names := sheet.keys(self.keys.series).filter(lacking).drop_nulls()):
            raise RefusedError(
                f"{self.sources.where('history')}: the history has no values for the series "
                f"{listed(names.unique(maintain_order=True), 3)}. Add them, or set `missing: drop` on the dataset to "
                "leave such series out of the scaled errors."
            )

    def _refuse_overlap(self, sheet: Sheet, history: History, series: pl.Series, is_forecast: pl.Series) -> None:
        """Without times, only the truths can show that the history runs on through the forecasts."""
        target, ids = self.spec.target, self.spec.id_columns
        if not (self.keys.history and target and sheet.table.find(target)):
            return
        truths = pl.DataFrame({"series": series, "value": sheet.numbers(target)})
        if ids and all(map(sheet.table.find, ids)):  # a long table has each truth once for each model
            is_forecast = is_forecast & sheet.keys(list(dict.fromkeys([*self.keys.series, *ids]))).is_first_distinct()
        if history.ends_with(truths.filter(is_forecast)):
            raise RefusedError(
                f"{self.sources.where('history')}: the history ends with the very values that were forecast, so the "
                f"scale of the errors would know the future. Give {sheet.table.name} the column "
                f"'{self.keys.history.time}', name its times under `horizon: {{from: CUTOFF, to: TIME}}`, or end the "
                "history before the forecasts."
            )

    def _forecast_rows(self, sheet: Sheet) -> pl.Series:
        """A table may start with the history, in rows that no model has a forecast for."""
        named = [not one.path and one.prediction and sheet.table.find(one.prediction) for one in self.models.values()]
        made = [without_absent(sheet.frame[name]).is_not_null() for name in named if name in sheet.frame.columns]
        return reduce(operator.or_, made, pl.repeat(len(made) < len(named), len(sheet.frame), eager=True))
