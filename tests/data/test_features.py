from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from evalreport.common.resources import Resources
from evalreport.data.columns.sources import ExtraReads
from tests.data.feeding import all_fed, config_in, csv, fed, holds, refusal

CLUSTERS = "{m: {cluster: c}}"
DRAWN = ExtraReads(features=True)


@pytest.mark.parametrize("features", [{}, {"features": ["*"]}])
@pytest.mark.parametrize("prefix", ["p_", ""])
def test_no_column_with_a_role_is_a_feature(tmp_path, features, prefix):
    roles = {name: [1, 2] for name in ["", "i", "w", "g", "r", "c", "x"]}
    rows = csv(**roles, y="ab", p="ab", **{f"{prefix}a": [1, 0], f"{prefix}b": [0, 1]})
    keys = {"target": "y", "id": "i", "weight": "w", "group": "g", "slices": ["r"], **features}
    models = {"m": {"cluster": "c"}, "n": {"prediction": "p", "scores": prefix + "{class}"}}
    _, clusters = all_fed(*config_in(tmp_path, rows, keys, models))
    assert clusters.task.features == ("x",)


def test_a_feature_of_many_categories_gets_a_warning(tmp_path):
    rows = csv(c=[0, 1] * 101, day=[f"day {number // 2}" for number in range(202)])
    assert holds(fed(tmp_path, rows, {}, CLUSTERS).warnings, "'day'", "leave them out of `features`")


def test_a_slice_can_be_named_as_a_feature_and_the_target_cannot(tmp_path):
    rows = csv(y="ab", c=[0, 1], r=[1, 2], pixel_1=[3, 4], pixel_2=[5, 6], x=[0, 0])
    keys = {"target": "y", "slices": ["r"]}
    assert fed(tmp_path, rows, keys | {"features": ["Pixel_*", "r"]}, CLUSTERS).batch.features[0].tolist() == [3, 5, 1]
    assert "is the target" in refusal(tmp_path, rows, keys | {"features": ["x", "Y"]}, CLUSTERS)
    assert "fits no column" in refusal(tmp_path, rows, keys | {"features": ["voxel_*"]}, CLUSTERS)


def test_text_is_one_hot_encoded_alike_from_text_and_from_types(tmp_path):
    frame = pl.DataFrame({"c": [0, 1, 1], "t": ["b", None, "b"], "flag": [True, False, True], "x": [1.5, 2, 3]})
    for rows in (frame, frame.write_csv(), frame.cast({"t": pl.Categorical})):
        found = fed(tmp_path, rows, {}, CLUSTERS, report={"examples": ["t", "flag"]})
        assert found.task.features == ("t=b", "t=(missing)", "flag=true", "x")
        assert found.batch.features.tolist() == [[1, 0, 1, 1.5], [0, 1, 0, 2], [1, 0, 1, 3]]


def test_names_and_empty_columns_are_no_features(tmp_path):
    found = fed(tmp_path, csv(c=[0, 1], name=["Ann", "Bo"], empty=["", ""]), {}, CLUSTERS)
    assert found.batch.features is None
    assert holds(found.warnings, "'name', 'empty'")


def test_a_stray_word_among_measurements_is_refused(tmp_path):
    rows = csv(c=[0, 1, 1, 0], x=[1.5, 2.5, "?", 3])
    assert holds(refusal(tmp_path, rows, {}, CLUSTERS), "line 4", "'?'", "null_values")
    assert fed(tmp_path, rows, "{read: {null_values: ['?']}, missing: drop}", CLUSTERS).task.rows == 3


@pytest.mark.parametrize(("value", "word"), [("", "missing"), ("inf", "infinite")])
def test_distances_need_every_number(tmp_path, value, word):
    assert holds(refusal(tmp_path, csv(c=[0, 1], x=[1, value]), {}, CLUSTERS), "line 3", "'x'", word)


def test_a_row_counter_is_warned_of(tmp_path):
    assert "just counts the rows" in fed(tmp_path, csv(n=range(30), c=[0, 1] * 15), {}, CLUSTERS).warnings


def test_prediction_columns_get_features_only_when_listed_and_drawn(tmp_path):
    rows, listed = csv(y="aba", p="abb", x=[1, "", 3]), "{target: y, features: [x]}"
    assert fed(tmp_path, rows, extra=DRAWN).batch.features is None
    assert fed(tmp_path, rows, listed).batch.features is None
    assert fed(tmp_path, rows, listed, extra=DRAWN).batch.features.tolist() == [[1], [2], [3]]


def test_an_image_shape_must_fit_the_features(tmp_path):
    rows = csv(y="ab", p="ab", **{f"x{n}": [n, 0] for n in range(4)})
    assert fed(tmp_path, rows, "{target: y, image: {shape: [2, 2]}}", extra=DRAWN).task.image_shape == (2, 2)
    assert "6 pixels" in refusal(tmp_path, rows, "{target: y, image: {shape: [2, 3]}}", extra=DRAWN)


def test_features_keep_their_precision_far_from_zero(tmp_path):
    found = fed(tmp_path, csv(x=[1_000_000_001, 1_000_000_003], c="ab"), {}, CLUSTERS)
    assert np.diff(found.batch.features[:, 0]).tolist() == [2]


def test_long_columns_are_read_in_threads_to_the_same_effect(tmp_path):
    values = np.random.default_rng(0).random((200_000, 3))
    found = fed(tmp_path, pl.DataFrame(values).with_columns(c=0), {}, CLUSTERS)
    assert np.array_equal(found.batch.features, values)


@pytest.mark.parametrize("dtype", [pl.List(pl.Float32), pl.Array(pl.Int64, 2)])
def test_a_list_of_numbers_is_as_many_features(tmp_path, dtype):
    pl.DataFrame({"e": pl.Series([[1, 2], [3, 4]]).cast(dtype), "c": [0, 1]}).write_parquet(tmp_path / "d.parquet")
    found = fed(tmp_path, "d.parquet", {}, CLUSTERS)
    assert (found.task.features, found.batch.features.tolist()) == (("e[0]", "e[1]"), [[1, 2], [3, 4]])


@pytest.mark.parametrize("second", [[3], None, [3, None]])
def test_lists_must_be_whole(tmp_path, second):
    frame = pl.DataFrame({"e": [[1, 2], second], "c": [0, 1]})
    assert holds(refusal(tmp_path, frame, {}, CLUSTERS), "row 2", "list of 2")


def test_categories_that_would_not_fit_are_refused(tmp_path):
    frame = pl.DataFrame({"t": [f"t{n}" for n in range(500)] * 2, "c": 0})
    assert holds(refusal(tmp_path, frame, {}, CLUSTERS, resources=Resources(1_000_000)), "one-hot", "4 MB")


def test_names_that_look_like_patterns_are_just_names(tmp_path):
    rows = csv(**{"*": "aabb", "^a$": [0, 1.5, 2, 3], "^t$": ["2026-01-01"] * 4, "^i$": "wxyz", "c": [0, 0, 1, 1]})
    keys = {"id": "^i$", "slices": [{"column": "^t$", "every": "day"}]}
    found = fed(tmp_path, rows, keys, CLUSTERS, report={"examples": ["*"]})
    assert (found.task.features, found.slices()[0]) == (("*=a", "*=b", "^a$"), "^t$=2026-01-01")


def test_a_duration_is_seconds_and_a_record_is_no_feature(tmp_path):
    frame = pl.DataFrame({"c": [0, 1], "t": [timedelta(minutes=1), timedelta(0)], "s": [{"a": 1}] * 2})
    assert fed(tmp_path, frame, {}, CLUSTERS).batch.features.tolist() == [[60], [0]]
    assert "Struct" in refusal(tmp_path, frame, "{slices: [{column: s, every: day}]}", CLUSTERS)


def test_without_examples_no_feature_is_named_after_a_rare_value(tmp_path):
    rows = csv(c=[0, 1] * 4, mail=["ann@x", "bo@x", "bo@x", *["none@x"] * 5])
    shown, withheld = (
        fed(tmp_path, rows, {}, "{m: {cluster: c}}", report=report) for report in ({"examples": True}, {})
    )
    assert shown.task.features == ("mail=ann@x", "mail=bo@x", "mail=none@x")
    assert withheld.task.features == ("mail=(rare 1)", "mail=(rare 2)", "mail=none@x")
    assert withheld.batch.features.tolist() == shown.batch.features.tolist()
