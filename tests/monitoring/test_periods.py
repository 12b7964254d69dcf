from datetime import UTC, date, datetime, timedelta

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import evalreport
from evalreport.report.plots import period_axis
from tests.monitoring.live import evaluate, scored, unlabelled_from

NO_PAGE = {"sections": []}
WEEKLY = {"time": {"column": "at", "every": "week"}}
PENDING = {**WEEKLY, "missing": "pending"}
FLOOR = {"metric": "accuracy", "period": "latest", "min": 0.65}
AGAINST_HELD = {"metric": "accuracy", "period": "latest", "max_drop": 0, "against": {"dataset": "held"}}


def test_last_keeps_the_rows_of_the_newest_periods():
    results = evaluate({"live": scored(400, weeks=4)}, {"time": {"column": "at", "last": 2}})
    assert results.metrics.select("slice", "n").rows() == [(None, 200), ("at=2026-W04", 100), ("at=2026-W05", 100)]


def five_hours_old(form, ahead):
    newest = datetime.now(UTC) - timedelta(hours=5)
    times = [newest - timedelta(days=2), newest, newest + timedelta(days=400)]
    return scored(3).with_columns(at=pl.Series([(one + timedelta(hours=ahead)).strftime(form) for one in times]))


@pytest.mark.parametrize(
    ("form", "ahead", "zone"),
    [
        ("%FT%TZ", 0, None),
        ("%F %T", 0, None),
        ("%F %T.%f+09:00", 9, None),
        ("%F %I:%M:%S %p +09:00", 9, None),
        ("%F %I:%M %p", 9, "Asia/Tokyo"),
        ("%F %T JST", 9, None),
        ("%F %T PST", -8, None),
        ("%F %T GMT-0330", -3.5, None),
        ("%F %T IST", 5.5, "Asia/Kolkata"),
        ("%a, %d %b %Y %T +0200", 2, None),
        ("%Y%m%dT%H%M%SZ", 0, "Asia/Tokyo"),
    ],
)
def test_the_age_of_the_newest_row_allows_for_its_zone(form, ahead, zone):
    time = {"column": "at", "max_age": "3h", "zone": zone}
    results = evaluate({"live": five_hours_old(form, ahead)}, {"time": time}, uncertainty=False)
    assert (results.status, 24 * results.gates["value"].item()) == ("failed", pytest.approx(5, abs=0.1))


@pytest.mark.parametrize("zone", ["UTC", "+05:30", "America/New_York"])
def test_the_age_of_a_parquet_time_allows_for_its_zone(zone, tmp_path):
    at = pa.array([datetime.now(UTC) - timedelta(hours=5)] * 3, pa.timestamp("us", zone))
    pq.write_table(scored(3).drop("at").to_arrow().append_column("at", at), tmp_path / "d.parquet")
    dataset = {"path": str(tmp_path / "d.parquet"), "target": "y", "time": {"column": "at", "max_age": "6 hours"}}
    results = evalreport.evaluate({"datasets": {"d": dataset}, "models": {"m": {"score": "s"}}, "report": NO_PAGE})
    assert (results.status, 24 * results.gates["value"].item()) == ("passed", pytest.approx(5, abs=0.1))


@pytest.mark.parametrize(("form", "ahead"), [("%F %T IST", 5.5), ("%F %T", 9)])
def test_a_time_whose_zone_is_in_doubt_is_refused(form, ahead):
    with pytest.raises(evalreport.RefusedError, match="`zone`"):
        evaluate({"live": five_hours_old(form, ahead)}, {"time": {"column": "at", "max_age": "3h"}})


def test_the_latest_period_that_is_large_enough_is_judged_and_newer_ones_are_named():
    good, bad = scored(1600, weeks=4), scored(1600, weeks=4, flipped=0.4)
    frame = unlabelled_from(pl.concat([good.head(800), bad.tail(800)]), 3)
    gates = [
        {"metric": "accuracy", "dataset": "live", "period": "latest", "min": 0.65},
        {"metric": "accuracy", "period": "latest", "max_drop": 0.02, "against": {"dataset": "held"}},
        {"metric": "accuracy", "dataset": "live", "min": 0.65},
    ]
    results = evaluate({"live": frame, "held": scored(1000, seed=1)}, PENDING, gates=gates)
    assert results.gates.select("slice", "passed").rows() == [("at=2026-W04", False)] * 2 + [(None, True)]
    assert "at=2026-W05" in results.gates["message"][0] and any("at=2026-W05" in one for one in results.warnings)


def test_a_gate_with_no_period_large_enough_is_not_judged():
    results = evaluate(
        {"live": scored(20, weeks=4)}, WEEKLY, gates=[{"metric": "accuracy", "period": "latest", "min": 0}]
    )
    assert results.gates["outcome"].to_list() == ["small"]


def test_the_latest_period_is_held_to_that_of_the_baseline(tmp_path):
    config = {"datasets": {"live": {"target": "y", **WEEKLY}}, "models": {"m": {"score": "s"}}, "metrics": ["accuracy"]}
    config |= {"gates": [{"metric": "accuracy", "period": "latest", "max_drop": 0}], "report": {"sections": []}}
    evalreport.run(config, tmp_path, data={"live": scored(600, weeks=2)})
    later = evalreport.run(config, tmp_path, data={"live": scored(900, 1, weeks=3, flipped=0.4)})
    assert later.gates.select("slice", "outcome").rows() == [("at=2026-W04", "failed")]


def test_accuracy_is_judged_in_a_period_that_lacks_a_class_unless_its_labels_may_yet_come():
    frame = scored(400, weeks=2).with_columns(pl.col("y") * (pl.col("id") < 200))
    results = evaluate(
        {"live": frame}, WEEKLY, gates=[FLOOR, FLOOR | {"metric": "recall"}], metrics=["accuracy", "recall"]
    )
    assert results.gates.select("slice", "outcome").rows() == [("at=2026-W03", "failed"), ("at=2026-W02", "passed")]
    waiting = frame.with_columns(pl.when(pl.col("id") < 300).then("y"))
    assert evaluate({"live": waiting}, PENDING, gates=[FLOOR]).gates["slice"].to_list() == ["at=2026-W02"]


def test_a_placeholder_date_is_no_period():
    frame = scored(300, weeks=3).with_columns(at=pl.when(pl.col("id") >= 50).then("at").otherwise(date(9999, 12, 31)))
    for time in ("at", {"column": "at", "last": 1}):
        results = evaluate({"live": frame}, {"time": time}, gates=[FLOOR])
        assert results.gates["slice"].to_list() == ["at=2026-W04"] and "9999-12-31" in results.warnings[0]


def test_a_month_without_a_day_is_fresh_until_it_ends():
    frame = scored(3).with_columns(at=pl.lit(f"{datetime.now(UTC):%Y-%m}"))
    assert evaluate({"live": frame}, {"time": {"column": "at", "every": "month", "max_age": "1h"}}).status == "passed"


def test_a_small_reference_is_not_taken_for_certain():
    live, right = scored(2000), pl.col("y") == (pl.col("s") >= 0.5)
    lucky = pl.concat([live.filter(right).head(28), live.filter(~right).head(1)])
    outcomes = [
        evaluate({"live": live, "held": held}, WEEKLY, gates=[AGAINST_HELD]).gates for held in (lucky, lucky[:6])
    ]
    assert [one["outcome"][0] for one in outcomes] == ["passed", "small"] and outcomes[0]["drop"][0] > 0.15


def test_the_timeline_counts_each_period_and_leaves_a_gap_for_an_empty_one():
    frame = unlabelled_from(scored(400, weeks=4), 3).filter(~pl.col("id").is_between(100, 229))
    results = evaluate({"live": frame}, PENDING, report={"sections": ["timeline"]})
    [data] = [section.data for section in results.sections]
    assert (data["labelled"], data["waiting"]) == ([100, 70, 0], [0, 0, 100])
    shares = [shares for _, shares in data["outputs"]["m"]["shares"]]
    assert len(shares) == 5 and list(map(sum, zip(*shares, strict=True))) == pytest.approx([1] * 3, abs=0.01)
    assert period_axis(results.tasks[0].timeline)["scale"]["domain"] == [f"2026-W0{week}" for week in range(2, 6)]
