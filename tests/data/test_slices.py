from datetime import UTC, date, datetime

import polars as pl
import pytest

from tests.data.feeding import csv, fed, holds, refusal


def arguments(slices, **columns):
    frame = pl.DataFrame(columns).with_columns(y=1, p=1)
    return frame, {"target": "y", "slices": slices}


def by_period(every, values):
    return arguments([{"column": "t", "every": every}], t=values)


def test_values_in_natural_order_with_missing_last(tmp_path):
    found = fed(tmp_path, *arguments(["r"], R=["b10", None, "b2", "NA", " b2"]))
    assert found.task.slicings[0].labels == ("r=b2", "r=b10", "r=NA", "r=(missing)")
    assert found.slices() == ["r=b10", "r=(missing)", "r=b2", "r=NA", "r=b2"]


def test_numbers_are_one_slice_however_they_are_written(tmp_path):
    assert fed(tmp_path, *arguments(["r"], r=["1", "1.0", "NA"])).slices() == ["r=1", "r=1", "r=(missing)"]


def test_bins_hold_their_lower_edge(tmp_path):
    found = fed(tmp_path, *arguments([{"column": "age", "bins": [30, 60.5]}], age=[61.0, 30, None, 29.9, 60.5]))
    labels = ("age=(-inf, 30)", "age=[30, 60.5)", "age=[60.5, inf)", "age=(missing)")
    assert found.task.slicings[0].labels == labels
    assert found.batch.slices[0].tolist() == [2, 1, 3, 0, 2]


def test_a_cross_has_the_combinations_that_occur(tmp_path):
    found = fed(tmp_path, *arguments([["r", "d"]], r=["n", "s", "n"], d=["ios", None, "web"]))
    assert found.task.slicings[0].name == "r, d"
    assert found.slices() == ["r=n, d=ios", "r=s, d=(missing)", "r=n, d=web"]


def test_keys_tell_apart_slices_whose_labels_agree(tmp_path):
    slices = ["r", "r", {"column": "n", "bins": [1]}, {"column": "n", "bins": [1, 5]}]
    slicings = fed(tmp_path, *arguments(slices, r=["(missing)", None], n=[0, 9])).task.slicings
    keys = [key for slicing in slicings for key in slicing.keys]
    assert len(set(keys)) == len(keys) == 6


@pytest.mark.parametrize(
    "value",
    [
        date(2026, 12, 25),
        datetime(2026, 12, 25, 23, 59),
        datetime(2026, 12, 25, 1, tzinfo=UTC),
        "2026-12-25",
        "2026/12/25 08:15",
        "2026.12.25",
        "2026-12-25T23:30:00.123-05:00",
        "2026-12-25T10:00:00Z",
        "2026-12-25 10:00:00 UTC",
        "25/12/2026",
        "12/25/2026 3:04 PM",
        "25.12.2026",
        "25.12.26",
        "25-Dec-26",
        "25DEC2026",
        "25th of December 2026",
        "Dec 25, 2026",
        "Friday, December 25, 2026 at 3:04 pm",
        "Fri, 25 Dec 2026 10:00:00 +0100",
        "Fri Dec 25 16:50:36 2026",
        "20261225",
        20261225,
        1798200000,
        1798200000000,
    ],
)
def test_dates_as_people_write_them(tmp_path, value):
    assert fed(tmp_path, *by_period("day", [value, None])).slices() == ["t=2026-12-25", "t=(missing)"]


def test_weeks_and_months(tmp_path):
    days = ["2027-01-03", "2027-01-04", "2026-12-28"]
    assert fed(tmp_path, *by_period("week", days)).slices() == ["t=2026-W53", "t=2027-W01", "t=2026-W53"]
    assert fed(tmp_path, *by_period("month", days)).task.slicings[0].labels == ("t=2026-12", "t=2027-01")
    assert set(fed(tmp_path, *by_period("month", ["2026-03", "Mar 2026", "3/2026"])).slices()) == {"t=2026-03"}


def test_the_whole_column_settles_which_number_is_the_day(tmp_path):
    assert fed(tmp_path, *by_period("month", ["01/02/2026", "13/02/2026"])).slices()[0] == "t=2026-02"
    assert fed(tmp_path, *by_period("month", ["01/02/2026", "02/13/2026"])).slices()[0] == "t=2026-01"


def test_ambiguous_dates_are_refused_until_the_order_is_given(tmp_path):
    days = ["01/02/2026", "03/04/2026"]
    assert holds(refusal(tmp_path, *by_period("month", days)), "ambiguous", "01/02/2026", "dates: dmy")
    rows, keys, *_ = by_period("month", days)
    assert fed(tmp_path, rows, keys | {"read": {"dates": "mdy"}}).slices() == ["t=2026-01", "t=2026-03"]


@pytest.mark.parametrize(
    ("days", "words"),
    [
        (["13/02/2026", "02/13/2026"], ["not all in one order"]),
        (["2026-01-01", "2026-02-30"], ["row 2", "2026-02-30", "not a date"]),
        (["2026-01-01", "soon"], ["row 2", "soon"]),
        (["3", "4"], ["not a date"]),
    ],
)
def test_what_is_no_date(tmp_path, days, words):
    assert holds(refusal(tmp_path, *by_period("day", days)), *words)


@pytest.mark.parametrize("count", [1001, 5000])
def test_the_limit_on_slice_values(tmp_path, count):
    assert len(fed(tmp_path, *arguments(["r"], r=[*range(1000), None])).task.slicings[0].labels) == 1001
    assert holds(refusal(tmp_path, *arguments(["r"], r=range(count))), "'r'", "1,000", "bins")


def test_years_of_two_digits(tmp_path):
    for days in (["25/12/26", "03/11/26"], ["26/12/25", "26/11/03"]):
        assert fed(tmp_path, *by_period("day", days)).slices() == ["t=2026-12-25", "t=2026-11-03"]
    assert "ambiguous" in refusal(tmp_path, *by_period("day", ["25/12/26"]))


def test_one_value_in_two_spellings_is_one_slice(tmp_path):
    rows = csv(y="abab", p="abab", s=[1, "TRUE", "2026-01-01 00:00:00.000", "2026-01-01"])
    assert fed(tmp_path, rows, "{target: y, slices: [s]}").slices() == ["s=1", "s=1", "s=2026-01-01", "s=2026-01-01"]


def test_values_that_differ_in_letter_case_are_one_slice_named_as_most_rows_spell_it(tmp_path):
    rows = csv(y=[0, 1, 0, 1], p=[0, 1, 1, 1], city=["PARIS", "paris", "paris", "Rome"])
    assert fed(tmp_path, rows, "{target: y, slices: [city]}").slices() == ["city=paris"] * 3 + ["city=Rome"]
