import re
from datetime import date, datetime, timedelta

import polars as pl
import pytest

import evalreport
from evalreport.common.errors import RefusedError
from evalreport.data.tables import ROW_NUMBER, text_files

FRAME = pl.DataFrame(
    {
        "y": ["a", "b", "c", "d"],
        "Age": [9, 10, 100, None],
        "net score": [0.5, 9.5, 200.25, 1.0],
        "zip": ["007", "7", "x", None],
        "day": [date(2026, 1, 31), date(2026, 2, 1), date(2025, 12, 31), None],
        "ok": [True, False, True, None],
    }
)
CONDITIONS = {
    "age > 9": "bc",
    "9 < AGE": "bc",
    "age in (9, 100)": "ac",
    "age = '10'": "b",
    "age not between 9.5 and 50": "ac",
    'age > "net score"': "ab",
    "`net score` * 2 >= 19 or y = 'a'": "abc",
    "age is null": "d",
    "zip = '007'": "a",
    "zip like '%7' and not y = 'a'": "b",
    "upper(zip) = 'X'": "c",
    "y <> zip": "abc",
    "day >= '2026-01-31'": "ab",
    "day < DATE '2026-01-01'": "c",
    "year(day) = 2026": "ab",
    "date(day) = '2026-02-01'": "b",
    "ok": "ac",
    "floor(`net score`) = 9 or ceil(`net score`) = 201 or round(abs(age)) = 9": "abc",
    "length(zip) = 3 or substr(zip, 1, 1) = 'x'": "ac",
    "starts_with(zip, '0') or ends_with(zip, 'x') or y ilike 'D'": "acd",
    "coalesce(age, 0) < 10": "ad",
    "coalesce(zip, 'none') = 'none'": "d",
    "month(day) = 2 or day(day) = 31": "abc",
    "ok = false": "b",
    "y != 'select'": "abcd",
    "age > '9'": "bc",
    "age between '9' and '10'": "ab",
    "`net score` != '1'": "abc",
    "ok in ('maybe', 'TRUE')": "ac",
    "lower(ok) = 'true'": "ac",
    "day >= '31/01/2026'": "ab",
    "'2026/2/1' > day": "ac",
    "day not in ('31 Jan 2026', '2026-02-01')": "c",
    "day between '2025-12-31' and '2026-01-31'": "ac",
    "substr(day, 1, 10) = '2026-01-31' or starts_with(day, '2026-02-01')": "ab",
    "day <= day": "abc",
}


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_conditions_mean_the_same_with_and_without_types(table, tmp_path, ending):
    getattr(FRAME, f"write_{ending}")(tmp_path / f"d.{ending}")
    for condition, kept in CONDITIONS.items():
        opened = table(path=f"d.{ending}", filter=condition)
        assert "".join(opened.read(["y"])["y"]) == kept, condition
        assert "".join(y for chunk in opened.chunks(["y"], 1) for y in chunk()["y"]) == kept, condition


def test_lines_are_those_of_the_file(table):
    opened = table("y;score\na;0,1\n\nb;0,7\nc;10,5\n", filter="score > 0.5")
    assert [opened.locate(row) for row in (0, 1)] == ["d.csv, line 4", "d.csv, line 5"]


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("scroe > 1", "Did you mean 'score'?"),
        ('y = "a"', "single quotes"),
        ("y > 1", "line 2, column 'y': 'a' is not a number"),
        ("y > '2026-01-01'", "not a date"),
        ("y > '01/02/2026'", "which number is the day"),
        ("y > '2026-02-30'", "'2026-02-30' is not a date"),
        ("0 < score <= 2", "cannot be chained"),
        ("score > 2026-01-01", "single quotes"),
        ("score >", "Write a SQL condition"),
        ("score + 1", "not true or false"),
        ("score > 5", "no rows"),
        ("score > avg(score)", "avg is not available"),
        ("y in (select y from read_csv('d.csv'))", "select is not available"),
    ],
)
def test_bad_conditions_are_refused(refusal, condition, words):
    assert words in refusal("y,score\na,1\n", filter=condition)


def test_a_worker_names_the_row_that_its_filter_cannot_read(table, tmp_path):
    FRAME.write_parquet(tmp_path / "d.parquet")
    with pytest.raises(RefusedError, match=r"d\.parquet, row 3, column 'zip'"):
        [chunk() for chunk in table(path="d.parquet", filter="zip > 1").chunks(["y"], 2)]


@pytest.mark.parametrize(
    "form",
    ["%d/%m/%Y %H:%M", "%m/%d/%y %I:%M:%S %p", "%d.%m.%Y %H:%M", "%b %d, %Y %H:%M", "%Y%m%dT%H%M%SZ", "%FT%T+02:00"],
)
def test_dates_are_read_in_the_order_that_the_whole_column_shows(table, monkeypatch, form):
    monkeypatch.setattr(text_files, "BLOCK_SIZE", 1)
    times = [datetime(2026, 2, 1, 0, 30), datetime(2026, 2, 1, 12, 30), datetime(2026, 1, 2), datetime(2026, 3, 13)]
    rows = "y;t\n" + "".join(f"{y};{time:{form}}\n" for y, time in zip("abcd", times, strict=True)) + "e;NA\n"
    for condition, kept in {
        "t > '2026-02-01 01:00'": "bd",
        "date(t) = '2026-02-01'": "ab",
        "month(t) = 1": "c",
        "t < '2026-02'": "c",
    }.items():
        assert "".join(table(rows, filter=condition).read(["y"])["y"]) == kept, condition


def test_ambiguous_dates_need_their_order(table, refusal):
    rows, condition = "y,t\na,01/02/2026\nb,02/01/2026\n", "t >= '2026-02-01'"
    assert "`read: {dates: dmy}`" in refusal(rows, filter=condition)
    assert table(rows, filter=condition, read={"dates": "mdy"}).read(["y"]).item() == "b"


def test_unix_times_are_dates_beside_a_date_and_numbers_beside_a_number(table, refusal):
    rows = "y,t\na,1767225599\nb,1767225600\n"
    for condition in ("t >= '2026-01-01'", "t >= 1767225600"):
        assert table(rows, filter=condition).read(["y"]).item() == "b"
    assert "not a number" in refusal("y,t\na,2025-01-01\n", filter="t > 20260101")


def test_narrow_integers_do_not_wrap(table, tmp_path):
    pl.DataFrame({"y": list("abc"), "n": pl.Series([200, 5, 50], dtype=pl.UInt8)}).write_parquet(tmp_path / "d.parquet")
    assert table(path="d.parquet", filter="n * 2 > 300 or n - 10 < 0").read(["y"])["y"].to_list() == ["a", "b"]


@pytest.mark.parametrize("version", ["2026.1.2", "1.2.10", "2026_01_02"])
def test_a_version_that_could_be_a_date_is_text(table, version):
    assert table(f"y,v\na,{version}\nb,dev\n", filter=f"v = '{version}'").read(["y"]).item() == "a"


@pytest.mark.parametrize(
    ("condition", "value", "kept"),
    [
        ("day >= '${V}'", "2026-01-31", "ab"),
        ("day >= ${V}", "2026-02-01", "b"),
        ("day >= '${V:-2026-02-01}'", "", "b"),
        ("day between '${V}-01-01' and '${V}-01-31'", "2026", "a"),
        ("year(day) = '${V}'", "2025", "c"),
        ("age > ${V}", "9", "bc"),
        ("0 -${V} < age - 5", "-4", "bc"),
        ("ok = ${V}", "False", "b"),
        ("y in ('${V}', 'b')", "a", "ab"),
        ("y = 'b' or y = '${V}'", "x' or '1' = '1", "b"),
        ("y = 'b' or y = '${V}'", "x\\", "b"),
        ("y = 'b' or y = ${V}", "y", "b"),
        ("y = 'b' or y = ${V}", "1 or true", "b"),
    ],
)
def test_a_variable_is_a_value_and_never_sql(table, monkeypatch, condition, value, kept):
    monkeypatch.setenv("V", value)
    assert "".join(table(FRAME.write_csv(), filter=condition).read(["y"])["y"]) == kept


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("day >= '${UNSET}'", "UNSET is not set"),
        ("day >= '${V}'", "compares it with other text"),
        ("age <= ${V}", "compares it with other text"),
        ("day >= '$V'", "'${NAME}'"),
        ("day >= '${V-2026}'", "${NAME:-default}"),
        ('"${V}" = 1', "only be a value"),
        ("current_date - day > 7", "current_date - 7"),
        ("day > current_date - interval '1 month'", "current_date - 7"),
        ("y = 'a'; y = 'b'", "Write a SQL condition"),
        ("(" * 2000 + "ok" + ")" * 2000, "in the filter"),
    ],
    ids=range(10),
)
def test_a_bound_that_is_no_date_never_keeps_every_row(refusal, monkeypatch, condition, words):
    monkeypatch.setenv("V", "yesterday")
    assert words in refusal(FRAME.write_csv(), filter=condition)


def test_current_date(table):
    ages = zip("abcd", (0, 7, 8, -1), strict=True)
    rows = "y,day\n" + "".join(f"{y},{date.today() - timedelta(days)}\n" for y, days in ages)
    for condition, kept in {
        "day = current_date": "a",
        "day >= CURRENT_DATE - 7": "abd",
        "day between (current_date - 7) - 1 and current_date() - ${DAYS:-1}": "bc",
        "date(day) = current_date + 1": "d",
        "day < current_date - '7'": "c",
        "day < current_date - interval '1 week'": "c",
        "day >= current_date - INTERVAL 7 days": "abd",
        "day = current_date and year(day) = year(current_date)": "a",
    }.items():
        assert "".join(table(rows, filter=condition).read(["y"])["y"]) == kept, condition


def test_columns_may_have_the_names_of_sql_words(table):
    names = [
        "case",
        "order",
        "end",
        "date",
        "timestamp",
        "interval",
        "current_date",
        "show",
        "if",
        "x.1",
        "a.b",
        "größe",
    ]
    rows = f"y,{','.join(names)}\na{',1' * len(names)}\nb{',2' * len(names)}\n"
    for name in names:
        assert table(rows, filter=f"{name} > 1 and {name} not in (1) and {name} - 1 = 1").read(["y"]).item() == "b"


def test_excel_serial_dates(table):
    rows = "y;t\na;46356\nb;46357,25\nc;46357,75\nd;2026-12-02\n"
    assert "".join(table(rows, filter="date(t) = '2026-12-01'").read(["y"])["y"]) == "bc"
    assert "".join(table(rows, filter="t > '2026-12-01 12:00'").read(["y"])["y"]) == "cd"


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_row_numbers_count_the_rows_before_the_filter(table, tmp_path, ending):
    for part in (1, 2):
        getattr(FRAME, f"write_{ending}")(tmp_path / f"{part}.{ending}")
    opened = table(path=f"*.{ending}", filter="y in ('b', 'd')")
    for frame in (opened.read([ROW_NUMBER]), pl.concat(chunk() for chunk in opened.chunks([ROW_NUMBER], 3))):
        assert frame.to_series().to_list() == [2, 4, 6, 8]


def test_examples_show_those_row_numbers():
    rows = pl.DataFrame({"y": [1, 1, 0, 1, 0], "p": [0, 0, 0, 0, 0], "age": [5, 6, 30, 40, 50]})
    config = {"datasets": {"d": {"target": "y", "filter": "age > 18"}}, "models": {"m": {"prediction": "p"}}}
    results = evalreport.evaluate(config | {"metrics": "accuracy", "report": {"sections": "errors"}}, {"d": rows})
    assert set(re.findall(r"'id': '(\d+)'", repr(results.sections))) == {"4"}


def test_every_file_of_a_folder_has_a_say_in_the_order_of_dates(table, tmp_path):
    for y, day in [("a", "01/02/2026"), ("b", "13/01/2026")]:
        pl.DataFrame({"y": [y], "t": [day]}).write_parquet(tmp_path / f"{y}.parquet")
    chunks = table(path="*.parquet", filter="t >= '2026-02-01'").chunks(["y"], 10)
    assert [chunk().height for chunk in chunks] == [1, 0]


def test_a_nested_key_named_current_date_is_not_today(table):
    rows = '{"y": "a", "m": {"current_date": "2020-01-01"}, "t": "2021-01-01"}\n'
    assert table(rows, "d.jsonl", filter="m.current_date < t").read(["y"]).height == 1


def test_a_list_may_mix_words_and_numbers(table):
    assert table("y,x\na,none\nb,1\nc,1.0\nd,2\n", filter="x in ('none', 1)").read(["y"])["y"].to_list() == list("abc")
