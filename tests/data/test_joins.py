import polars as pl
import pytest

from tests.data.feeding import csv, fed, holds, refusal

ROWS = csv(id=[1, 2, 3], y="aba", part=["train", "test", "test"])
OWN_FILE = "{m: {path: p.csv, prediction: p}}"
BY_ID = {"target": "y", "id": "id"}


@pytest.fixture
def folder(tmp_path):
    def with_predictions(**columns):
        (tmp_path / "p.csv").write_text(csv(**columns))
        return tmp_path

    return with_predictions


@pytest.mark.parametrize("rows", [ROWS, pl.DataFrame({"id": [1.0, 2.0, 3.0], "y": list("aba")})])
def test_joined_on_id_in_any_order_and_type(folder, rows):
    assert fed(folder(ID=[3, "1.0", 2], p="bab"), rows, BY_ID, OWN_FILE).labels() == list("abb")


def test_joined_by_position_even_under_the_targets_name(folder):
    models = "{m: {path: p.csv, prediction: y}}"
    assert fed(folder(y="bba"), ROWS, models=models).labels() == list("bba")
    assert holds(refusal(folder(y="bb"), ROWS, models=models), "2 rows", "has 3", "`id`")


@pytest.mark.parametrize(
    ("ids", "words"),
    [
        ([1, 1, 2], ["p.csv, line 3", "duplicate", "'1'"]),
        ([1, 2, 9], ["1 id of d.csv not in p.csv ('3')", "1 id of p.csv not in d.csv ('9')"]),
        ([1, "", 3], ["p.csv, line 3", "missing"]),
        (["01", "02", "03"], ["3 ids"]),
    ],
)
def test_ids_must_be_unique_and_match(folder, ids, words):
    assert holds(refusal(folder(id=ids, p="aba"), ROWS, BY_ID, OWN_FILE), *words)


def test_a_file_without_the_id_is_not_joined_by_position(folder):
    assert "no column 'id'" in refusal(folder(p="aba"), ROWS, BY_ID, OWN_FILE)


def test_dropping_unmatched_rows_drops_them_for_every_model(folder):
    rows = csv(id=[1, 2, 3], y=[0, 1, 1], q=[0, 0, 1])
    models = "{m: {path: p.csv, score: s}, n: {prediction: q}}"
    found = fed(folder(id=[3, 9, 1], s=[0.8, 5, 0.1]), rows, BY_ID | {"missing": "drop"}, models)
    assert (found.scores().tolist(), found.labels("n"), found.task.dropped) == ([0.1, 0.8], ["0", "1"], 1)
    assert holds(found.warnings, "1 of 3 rows", "p.csv has 1 row")


def test_a_bad_value_is_located_in_its_own_file(folder):
    message = refusal(
        folder(id=[2, 1], s=["high", 0.1]), csv(id=[1, 2], y=[0, 1]), BY_ID, "{m: {path: p.csv, score: s}}"
    )
    assert "p.csv, line 2" in message


def test_the_file_may_hold_filtered_rows_and_lack_training_rows(folder):
    assert fed(folder(id=[1, 2, 3], p="aab"), ROWS, BY_ID | {"filter": "id > 1"}, OWN_FILE).labels() == list("ab")
    assert fed(folder(id=[3, 2], p="ba"), ROWS, BY_ID | {"split": {"column": "part"}}, OWN_FILE).labels() == list("ab")


def test_by_position_the_file_holds_the_rows_before_or_after_the_filter(folder):
    keys = {"target": "y", "filter": "id <> 2", "classes": ["a", "b"]}
    assert fed(folder(p="baa"), ROWS, keys, OWN_FILE).labels() == list("ba")
    assert fed(folder(p="ba"), ROWS, keys, OWN_FILE).labels() == list("ba")
    assert holds(refusal(folder(p="b"), ROWS, keys, OWN_FILE), "1 row", "has 3 (2 after its filter)")


def test_a_shared_column_shows_that_rows_matched_by_position_are_out_of_step(folder):
    message = refusal(folder(id=[2, 1, 3], p="baa"), ROWS, models=OWN_FILE)
    assert holds(message, "'id'", "another order", "`id`", "`match: position`")
    insisting = "{m: {path: p.csv, prediction: p, match: position}}"
    assert fed(folder(id=[2, 1, 3], p="baa"), ROWS, models=insisting).labels() == list("baa")
    assert "'y' has the values" in refusal(folder(y="baa", p="baa"), ROWS, models=OWN_FILE)
    cities = csv(city="uuvwxz", y="ababab")
    assert "'city' has the values" in refusal(folder(city="zxwvuu", p="bababa"), cities, models=OWN_FILE)
    assert not fed(folder(id=[3, 2, 1], y="aba", p="baa"), ROWS, models=OWN_FILE).warnings
    assert not fed(folder(id=[1.0, 2.0, 3.0], y="bbb", p="baa"), ROWS, models=OWN_FILE).warnings
    assert not fed(folder(id=[1, 2, 3], p="baa"), ROWS, {"target": "y", "filter": "id > 1"}, OWN_FILE).warnings


def test_round_ids_as_r_writes_them(folder):
    rows = csv(id=[99999, 100000, 1200000], y="aba")
    assert fed(folder(id=["1e+05", "1.2e+06", 99999], p="bab"), rows, BY_ID, OWN_FILE).labels() == list("bba")


def with_gap(name, values, gap):
    return "\n".join([name, *values[:gap], "", *values[gap:]]) + "\n"


@pytest.mark.parametrize(("ours", "theirs"), [(1, 3), (0, 2), (1, 4), (4, 0)])
def test_missing_values_that_look_like_empty_rows_never_shift_a_match_by_position(tmp_path, ours, theirs):
    (tmp_path / "p.csv").write_text(with_gap("p", "abab", theirs))
    message = refusal(tmp_path, with_gap("y", "abab", ours), models=OWN_FILE)
    assert holds(message, "empty rows", f"d.csv, line {ours + 2}", f"p.csv, line {theirs + 2}")


def test_rows_of_empty_cells_count_as_gaps_in_text_and_in_a_sheet(tmp_path):
    pl.DataFrame({"p": ["a", "b", None, "b"], "q": [1, 2, None, 3]}).write_excel(tmp_path / "p.xlsx")
    message = refusal(tmp_path, "y,z\na,1\n,\nb,2\na,3\n", models="{m: {path: p.xlsx, prediction: p}}")
    assert holds(message, "d.csv, line 3", "p.xlsx, row 4")


@pytest.mark.parametrize("truth", ["y\na\nb\na\nb\n", with_gap("y", "abab", 2) + "\n", "y,z\na,1\n\nb,1\na,1\nb,1\n"])
def test_empty_rows_that_cannot_shift_anything_are_skipped(tmp_path, truth):
    (tmp_path / "p.csv").write_text(with_gap("p", "abba", 2))
    assert fed(tmp_path, truth, models=OWN_FILE).labels() == list("abba")


def test_unequal_lengths_name_an_empty_row(folder):
    assert "p.csv, line 3" in refusal(folder(p=["a", "", "b"]), ROWS, models=OWN_FILE)


@pytest.mark.parametrize(
    ("zone", "written"),
    [
        (None, ["2026-01-01 10:00:00.250", "2026-01-01 00:00:00", "2026-01-01 10:00:00"]),
        (None, ["2026-01-01T10:00:00.250000", "2026-01-01", "2026-01-01T10:00:00.000000"]),
        ("UTC", ["2026-01-01T10:00:00.25Z", "2026-01-01 00:00:00+00:00", "2026-01-01T10:00:00.000+0000"]),
    ],
)
def test_timestamps_join_however_they_are_padded(folder, zone, written):
    times = pl.Series(["2026-01-01 00:00:00.0", "2026-01-01 10:00:00.0", "2026-01-01 10:00:00.25"])
    rows = pl.DataFrame({"id": times.str.to_datetime().dt.replace_time_zone(zone), "y": list("aba")})
    assert fed(folder(id=written, p="abb"), rows, BY_ID, OWN_FILE).labels() == list("bba")
