"""Forecasts of many series. The scaled errors are checked against utilsforecast's."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from utilsforecast import losses

import evalreport
from evalreport.kinds.regression.backtests.sheet import steps_ahead
from evalreport.report.page import render_page

SEASON, SERIES, LENGTH, AHEAD, CUTOFFS = 7, 30, 60, 5, (40, 47, 54)
KEYS = {"target": "y", "series": "unique_id", "horizon": {"from": "cutoff", "to": "ds"}}


def day(number):
    return date(2026, 1, 1) + timedelta(days=int(number))


@pytest.fixture(scope="module")
def tables():
    """A history that runs on through the forecasts, as it does in cross-validation."""
    random = np.random.default_rng(0)
    values = (random.lognormal(3, 2, (SERIES, 1)) * (5 + random.normal(size=(SERIES, LENGTH)).cumsum(1))).round(2)
    history = pl.DataFrame(
        [{"unique_id": f"s{one}", "ds": day(at), "y": values[one, at]} for one, at in np.ndindex(values.shape)]
    )
    rows = [
        {"unique_id": f"s{one}", "cutoff": day(cutoff), "ds": day(cutoff + ahead), "y": values[one, cutoff + ahead]}
        | {"last": values[one, cutoff], "weekly": values[one, cutoff + ahead - SEASON]}
        for one in range(SERIES)
        for cutoff in CUTOFFS
        for ahead in range(1, AHEAD + 1)
    ]
    return pl.DataFrame(rows), history


def evaluate(folder, forecasts, history=None, keys=KEYS, models=None, **top):
    forecasts.write_csv(folder / "d.csv")
    dataset = {"path": str(folder / "d.csv"), **keys}
    if history is not None:
        history.write_csv(folder / "h.csv")
        dataset["history"] = {"path": str(folder / "h.csv"), "time": "ds", "season": SEASON}
    models = models or {name: {"prediction": name} for name in ("last", "weekly")}
    results = evalreport.evaluate(
        {"datasets": {"d": dataset}, "models": models, "uncertainty": {"replicates": 100}} | top
    )
    assert not results.failures
    return results


def row(results, metric, model="last", where=None):
    rows = results.metrics.filter(pl.col("slice").eq_missing(where), metric=metric, model=model)
    return rows.row(0, named=True)


def reference(loss, forecasts, history):
    return loss(forecasts, ["last"], SEASON, history)["last"].mean()


@pytest.fixture(scope="module")
def backtest(tables, tmp_path_factory):
    shuffled = (table.sample(fraction=1, shuffle=True, seed=0) for table in tables)
    return evaluate(tmp_path_factory.mktemp("backtest"), *shuffled)


@pytest.mark.parametrize("loss", [losses.mase, losses.rmsse])
def test_scaled_errors_equal_utilsforecasts_at_each_cutoff_and_horizon(tables, backtest, loss):
    forecasts, history = tables
    assert row(backtest, loss.__name__)["value"] == pytest.approx(reference(loss, forecasts, history))
    third = forecasts.filter(pl.col("ds") - pl.col("cutoff") == timedelta(days=3))
    assert row(backtest, loss.__name__, where="horizon=3")["value"] == pytest.approx(reference(loss, third, history))


def test_the_baseline_is_the_seasonal_naive_forecast_and_the_series_is_the_group(backtest):
    for metric in ("mase", "mae"):
        assert backtest.majority.filter(metric=metric)["value"][0] == pytest.approx(
            row(backtest, metric, "weekly")["value"]
        )
    assert (backtest.tasks[0].group, backtest.verdicts[0].metric) == ("unique_id", "mase")


def test_the_page_tells_horizons_and_series_without_naming_one(tables, backtest):
    errors = tables[0].group_by("unique_id").agg((pl.col("last", "weekly") - pl.col("y")).abs().mean())
    [data] = [one.data for one in backtest.sections if one.name == "series"]
    assert data["models"]["last"]["wins"] == pytest.approx((errors["last"] < errors["weekly"]).mean())
    assert data["models"]["weekly"]["beats_naive"] == 0
    page = render_page(backtest)
    assert all(words in page for words in ("By horizon", "The worst series", "Seasonal naive forecast"))
    assert all(one["name"].startswith("Series ") for one in data["worst"]["last"])


def test_without_cutoffs_the_history_ends_where_the_forecasts_begin(tables, tmp_path):
    forecasts, history = tables[0].filter(cutoff=day(CUTOFFS[0])).drop("cutoff"), tables[1]
    results = evaluate(tmp_path, forecasts, history, {"target": "y", "series": "unique_id"})
    before = history.filter(pl.col("ds") <= day(CUTOFFS[0]))
    assert row(results, "mase")["value"] == pytest.approx(reference(losses.mase, forecasts, before))
    assert results.majority.filter(metric="mae")["value"][0] == pytest.approx(row(results, "mae", "weekly")["value"])


def test_a_flat_history_is_left_out_and_an_absent_one_only_on_request(tables, tmp_path):
    forecasts, history = tables
    flat = history.filter(pl.col("unique_id") != "s1").with_columns(y=pl.when(unique_id="s0").then(3).otherwise("y"))
    with pytest.raises(evalreport.RefusedError, match=r"no values for the series 's1'.*`missing: drop`"):
        evaluate(tmp_path, forecasts, flat)
    found = row(evaluate(tmp_path, forecasts, flat, KEYS | {"missing": "drop"}), "mase")
    others = forecasts.filter(~pl.col("unique_id").is_in(["s0", "s1"]))
    assert found["value"] == pytest.approx(reference(losses.mase, others, history))
    assert "without 2 series" in found["note"]


def test_a_history_that_ends_before_the_cutoff_keeps_the_naive_forecast_in_season(tmp_path):
    every = pl.DataFrame({"unique_id": "a", "ds": range(20), "y": [at % SEASON + at // SEASON for at in range(20)]})
    forecasts = every[17:].with_columns(cutoff=16, last=0, weekly=0)
    assert evaluate(tmp_path, forecasts, every[:14], metrics=["mae"]).majority["value"].to_list() == [1]


QUARTERS = pl.DataFrame(
    {"unique_id": "a", "ds": [f"{2020 + at // 4}Q{at % 4 + 1}" for at in range(11)], "y": range(11)}
)
LAST, SERIES_ONLY = {"last": {"prediction": "last"}}, {"target": "y", "series": "unique_id", "task": "regression"}


def test_the_history_may_be_the_rows_without_a_forecast(tmp_path):
    both = QUARTERS.with_columns(last=pl.when(pl.col("y") > 8).then(6))
    assert row(evaluate(tmp_path, both, both, SERIES_ONLY | {"missing": "drop"}, LAST), "mase")["value"] == 0.5


def test_a_series_that_the_filter_leaves_out_needs_no_history(tmp_path):
    forecasts = pl.concat([QUARTERS[9:], QUARTERS[9:].with_columns(unique_id=pl.lit("new"))]).with_columns(last=6)
    results = evaluate(tmp_path, forecasts, QUARTERS, SERIES_ONLY | {"filter": "unique_id = 'a'"}, LAST)
    assert row(results, "mase")["value"] == 0.5


def test_forecasts_without_times_are_not_scaled_by_a_history_that_holds_them(tmp_path):
    forecasts = QUARTERS[9:].drop("ds").with_columns(last=6).reverse()
    with pytest.raises(evalreport.RefusedError, match=r"would know the future.*'ds'.*`horizon"):
        evaluate(tmp_path, forecasts, QUARTERS, SERIES_ONLY, LAST)
    assert row(evaluate(tmp_path, forecasts, QUARTERS[:9], SERIES_ONLY, LAST), "mase")["value"] == 0.5


def test_iso_weeks_are_counted_across_a_year_of_53(tmp_path):
    weeks = QUARTERS.with_columns(ds=pl.Series([*(f"2026-W{week}" for week in range(45, 54)), "2027-W01", "2027-W02"]))
    forecasts = weeks[9:].with_columns(last=6, cutoff=pl.lit("2026-W53"))
    results = evaluate(tmp_path, forecasts, weeks, KEYS | {"task": "regression"}, LAST)
    assert row(results, "mase", where="horizon=2")["value"] == pytest.approx(4 / 7)


def test_a_placeholder_in_the_history_is_refused_until_it_is_named(tmp_path):
    forecasts, history = QUARTERS[9:].with_columns(last=6), QUARTERS.with_columns(pl.col("y").replace(0, -999))
    with pytest.raises(evalreport.RefusedError, match=r"h.csv, line 2: 'y' is -999"):
        evaluate(tmp_path, forecasts, history, SERIES_ONLY, LAST)
    named = SERIES_ONLY | {"read": {"null_values": [-999]}}
    assert row(evaluate(tmp_path, forecasts, history, named, LAST), "mase")["value"] == 0.5


def test_a_models_file_is_paired_on_the_series_and_the_time(tmp_path):
    QUARTERS[9:].rename({"y": "last"}).reverse().write_csv(tmp_path / "m.csv")
    models = {"last": LAST["last"] | {"path": str(tmp_path / "m.csv")}}
    assert row(evaluate(tmp_path, QUARTERS[9:], QUARTERS, SERIES_ONLY, models), "mase")["value"] == 0


def test_a_forecast_without_a_cutoff_is_not_scaled_by_its_own_future(tmp_path):
    forecasts = QUARTERS[9:].with_columns(last=pl.Series([2, 100]), cutoff=pl.Series(["2022Q1", None]))
    results = evaluate(tmp_path, forecasts, QUARTERS, KEYS | {"task": "regression"}, LAST)
    assert row(results, "mase")["value"] == 1
    assert any("a time is empty" in warning for warning in results.warnings)


def test_rows_of_levels_are_filtered_before_they_are_brought_together(tmp_path):
    rows = pl.DataFrame({"week": 1, "y": 10, "level": "50%", "value": [9, 8], "version": ["old", "new"]})
    keys, quantiles = {"target": "y", "id": "week", "filter": "version = 'new'"}, {"level": "level", "value": "value"}
    assert row(evaluate(tmp_path, rows, None, keys, {"last": {"quantiles": quantiles}}), "mae")["value"] == 2


def test_a_long_table_of_weighted_series_in_two_columns(tables, tmp_path):
    def split(table):
        number = pl.col("unique_id").str.slice(1).cast(int)
        return table.with_columns(shop=number // 5, item=number % 5, w=number + 1)

    long = split(tables[0]).unpivot(["last", "weekly"], index=["shop", "item", "cutoff", "ds", "y", "w"])
    keys = KEYS | {"series": ["shop", "item"], "id": ["shop", "item", "cutoff", "ds"], "weight": "w"}
    results = evaluate(tmp_path, long, split(tables[1]), keys, {"m": {"prediction": "value", "by": "variable"}})
    each = split(losses.mase(tables[0], ["last"], SEASON, tables[1]))
    assert row(results, "mase", "m[variable=last]")["value"] == pytest.approx(
        np.average(each["last"], weights=each["w"])
    )


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        (
            lambda h: h.with_columns(unique_id="x" + pl.col("unique_id")),
            {},
            "has none of the series that were forecast",
        ),
        (lambda h: pl.concat([h, h.head(1)]), {}, r"h.csv, line 1,?802: an earlier row has the same series"),
        (lambda h: h.with_columns(ds=pl.int_range(pl.len())), {}, "some of the times are dates and others are numbers"),
        (lambda h: h.rename({"ds": "date"}), {}, "has no column 'ds'"),
        (lambda h: h, {"horizon": {"from": "ds", "to": "cutoff"}}, "'cutoff' is never after 'ds'"),
    ],
)
def test_files_that_do_not_fit_are_refused(tables, tmp_path, change, keys, message):
    with pytest.raises(evalreport.RefusedError, match=message):
        evaluate(tmp_path, tables[0], change(tables[1]), KEYS | keys)


@pytest.mark.parametrize("frequency", ["h", "15min", "D", "B", "W-SAT", "MS", "ME", "QE", "YS", "28D"])
@pytest.mark.parametrize("with_history", [True, False])
def test_steps_are_counted_in_the_datas_own_frequency(frequency, with_history):
    times = pl.Series(pd.date_range(datetime(2024, 1, 31), periods=30, freq=frequency).to_pydatetime().tolist())
    cutoffs, ahead = np.repeat([10, 17], 8), np.tile(np.arange(1, 9), 2)
    history = pl.DataFrame({"series": pl.Series([0] * 11), "time": times[:11]}) if with_history else None
    assert steps_ahead(pl.Series([0] * 16), times[cutoffs], times[cutoffs + ahead], history).tolist() == ahead.tolist()


@pytest.mark.parametrize(
    ("cutoff", "times", "steps"),
    [
        (100, [101, 104, 112], [1, 4, 12]),
        (202551, [202552, 202601, 202602], [1, 2, 3]),
        (2025.5, [2025.75, 2026], [1, 2]),
    ],
)
def test_steps_between_numbers(cutoff, times, steps):
    columns = (pl.Series(one, dtype=pl.Float64) for one in ([cutoff] * len(times), times))
    assert steps_ahead(pl.Series([0] * len(times)), *columns, None).tolist() == steps


@pytest.fixture(scope="module")
def ranges():
    """80% ranges. That of `narrow` holds about half of the truths when a product is promoted."""
    random = np.random.default_rng(1)
    truth, promoted = random.normal(size=900), np.arange(900) % 6 == 0
    ends = {"fair": np.full(900, 1.2816), "narrow": np.where(promoted, 0.67, 1.4)}
    columns = {f"{name}-{side}-80": sign * end for name, end in ends.items() for side, sign in (("lo", -1), ("hi", 1))}
    return pl.DataFrame({"id": np.arange(900), "y": truth, "promoted": promoted, **columns})


def test_a_range_that_holds_too_few_truths_in_a_slice_is_flagged_unasked_and_can_be_gated(ranges, tmp_path):
    models = {name: {"intervals": f"{name}-{{side}}-{{level}}"} for name in ("fair", "narrow")}
    keys = {"target": "y", "slices": ["promoted"]}
    results = evaluate(tmp_path, ranges, None, keys, models, gates=[{"analysis": "coverage"}])
    assert results.tasks[0].models[0].levels == (0.1, 0.9)
    assert results.analyses["coverage"].filter("flagged").select("model", "slice").rows() == [
        ("narrow", "promoted=true")
    ]
    assert results.status == "failed"


def test_a_row_for_each_level_gives_what_a_column_for_each_does(ranges, tmp_path):
    wide = ranges.select("id", "y", **{"0.1": "fair-lo-80", "0.9": "fair-hi-80"})
    long = wide.unpivot(index=["id", "y"], variable_name="level").with_columns(output_type=pl.lit("quantile"))
    long = pl.concat([long, long.head(3).with_columns(level=pl.lit("1"), output_type=pl.lit("sample"))])
    long.drop("y").write_csv(tmp_path / "m.csv")
    keys, form = {"target": "y", "id": "id"}, {"quantiles": {"level": "level", "value": "value"}}
    expected = row(evaluate(tmp_path, wide, None, keys, {"last": {"quantiles": "{level}"}}), "pinball")
    assert row(evaluate(tmp_path, long, None, keys, {"last": form}), "pinball") == pytest.approx(expected)
    apart = evaluate(tmp_path, wide.select("id", "y"), None, keys, {"last": form | {"path": str(tmp_path / "m.csv")}})
    assert row(apart, "pinball") == pytest.approx(expected)
    with pytest.raises(evalreport.RefusedError, match="the same level and the same 'id'"):
        evaluate(tmp_path, long.with_columns(pl.col("id") // 2), None, keys, {"last": form})
