"""The pictures of a back-test: the error by horizon, and the series that each model wins or misses."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from evalreport import Finding, Model, Section, Setting, Statistic, Tallies, View, format_value
from evalreport.core.batch import take
from evalreport.kinds.regression.backtests.forecasts import BacktestRows, Forecasts
from evalreport.report import plots
from evalreport.report.charts import Chart, rounded
from evalreport.report.rows import rows_allowed

_DRAWN_MODELS, _DRAWN_SERIES, _DRAWN_STEPS = 8, 4, 200


class ByHorizon(Section):
    """How each metric changes as the forecast reaches further ahead."""

    name = "horizon"
    title = "By horizon"
    order = 60
    kinds = ("regression",)

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        return {} if setting.task.details.get("horizon") else None

    def _rows(self, view: View) -> pl.DataFrame:
        at = pl.col("slice").str.extract(r"^horizon=(-?[0-9.]+)$").cast(pl.Float64)
        return view.metrics.with_columns(at=at).drop_nulls(["at", "value"]).sort("at")

    def draw(self, view: View, data: Any) -> Mapping[str, Any] | None:
        own = self._rows(view).partition_by("metric", "model", as_dict=True)
        lines: dict[str, list[Any]] = {}
        for metric in view.definitions:
            for model in view.models[:_DRAWN_MODELS]:
                if (rows := own.get((metric.name, model.name))) is not None:
                    drawn = rows.select("at", pl.col("value", "low", "high").round_sig_figs(4), step="at")
                    lines.setdefault(metric.name, []).append(view.series(model, **drawn.to_dict(as_series=False)))
        x = plots.axis("at", "Steps ahead", {"zero": False, "nice": False}, tickMinStep=1, format="d")
        spec = [plots.band(), *plots.lines(x, plots.axis("value", "Value", {"zero": False}), dots=True)]
        chart = Chart(spec, "By horizon", "Each model's value at each horizon.", lines, "metric")
        return {"lines": chart, "metrics": [one for one in view.definitions if one.name in lines]} if lines else None

    def findings(self, view: View, data: Any) -> Iterable[Finding]:
        metric, best = view.ranking_metric, view.models[0].name
        if metric and len(rows := self._rows(view).filter(metric=metric.name, model=best)) > 1:
            near, far = (f"{format_value(rows['value'][at])} at horizon {rows['at'][at]:g}" for at in (0, -1))
            yield Finding("Horizon", f"The {metric.title} of {best} goes from {near} to {far}.", model=best)


class BySeries(Section):
    """A mean can hide that a model wins only a few of the series. A series is won by the smallest absolute error."""

    name = "series"
    title = "By series"
    order = 70
    kinds = ("regression",)

    def needs(self, setting: Setting) -> list[tuple[Model, Statistic[Forecasts]]]:
        models = setting.task.working_models if setting.task.details.get("series") else []
        return [(model, BacktestRows()) for model in models if model.unlabelled is None]

    def collect(self, setting: Setting, tallies: Tallies) -> Any:
        if not (found := {model.name: tallies.of(model, rows) for model, rows in self.needs(setting)}):
            return None
        rows, has_history = next(iter(found.values())), bool(setting.task.details["season"])

        def by_series(forecast: Any) -> Any:
            return rows.mean_by_series(np.nan_to_num(np.abs(forecast - rows.truth), nan=np.inf))[1]

        errors = np.array([by_series(one.forecast) for one in found.values()])
        best = errors <= errors.min(0) * (1 + 1e-9)
        models = {name: {"wins": float(share)} for name, share in zip(found, (best / best.sum(0)).mean(1), strict=True)}
        if has_history and (known := np.isfinite(naive := by_series(rows.column("naive forecast")))).any():
            for own, error in zip(models.values(), errors, strict=True):
                own["beats_naive"] = float(np.mean(error[known] < naive[known] * (1 - 1e-9)))
        drawn = [name for name, own in sorted(models.items(), key=lambda one: -one[1]["wins"])][:_DRAWN_MODELS]
        worst = {name: _worst(found[name], setting, has_history) for name in drawn if rows_allowed(setting)}
        return {"count": errors.shape[1], "models": models, "worst": worst}

    def draw(self, view: View, data: Any) -> Mapping[str, Any]:
        x = plots.axis("at", "Forecast, in order", {"zero": False, "nice": False}, tickMinStep=1)
        y = plots.axis("value", "Value", {"zero": False})
        layers = plots.lines(x, y, tip=plots.tooltip(x, y, series="Line"))

        def chart(model: Model, one: Mapping[str, Any]) -> Chart:
            steps = list(range(1, len(one["truth"]) + 1))
            truth = {"series": "Truth", "colour": "var(--ink)", "dash": 0, "value": one["truth"]}
            ends = dict(zip(("low", "high"), one["ends"], strict=False))
            forecast = view.series(model, value=one["forecast"], **ends)
            lines = [line | {"at": steps, "step": steps} for line in (truth, forecast)]
            title = f"{one['name']}: {'scaled ' * bool(view.task.details['season'])}error {format_value(one['error'])}"
            spec = [plots.band()] * bool(one["ends"]) + layers  # Vega warns of an empty band
            return Chart(spec, title, "The truth and the forecast of one series.", {"": lines}, height=200)

        worst = [(model, [chart(model, one) for one in own]) for model, own in view.detailed(data["worst"])]
        return {"entries": view.detailed(data["models"]), "worst": worst}

    def findings(self, view: View, data: Any) -> Iterable[Finding]:
        if own := data["models"].get(best := view.models[0].name):
            parts = [f"has the smallest error on {100 * own['wins']:.3g}%"] if len(data["models"]) > 1 else []
            if "beats_naive" in own:
                parts.append(f"beats the {view.task.baseline_name} on {100 * own['beats_naive']:.3g}%")
            if parts:
                yield Finding("Series", f"Of {data['count']:,} series, {best} {', and '.join(parts)}.", model=best)


def _worst(rows: Forecasts, setting: Setting, has_history: bool) -> list[dict[str, Any]]:
    """The series with the largest errors, each from the cutoff at which it was missed most."""
    errors = np.abs(rows.forecast - rows.truth) / (rows.column("absolute scale") if has_history else 1)
    firsts, means = rows.mean_by_series(errors)
    series, windows = rows.column("series"), rows.column("window")
    is_named, found = all(map(setting.config.report.shows, setting.task.details["series"])), []
    for place in np.argsort(-means, kind="stable")[:_DRAWN_SERIES]:
        own = np.flatnonzero((series == series[firsts[place]]) & np.isfinite(errors))
        own = own[windows[own] == np.bincount(windows[own], errors[own] + 1e-300).argmax()]
        shown = take(rows, own[np.argsort(rows.column("step")[own], kind="stable")][:_DRAWN_STEPS])
        name = str(shown.column("series name")[0])[:80] if is_named else f"Series {series[own[0]] + 1}"
        lines = {"truth": rounded(shown.truth), "forecast": rounded(shown.forecast)}
        ends = [rounded(end) for end in shown.ends if np.isfinite(shown.ends).all()]
        found.append({"name": name, "error": float(means[place]), **lines, "ends": ends})
    return found
