import polars as pl
import pytest

from evalreport.data.columns.sources import ExtraReads
from tests.data.feeding import CRAMPED, ROOMY, all_fed, config_in, csv, fed, holds, refusal

TWO = "{m: {prediction: p}, n: {score: s}}"


def test_dropping_leaves_every_model_the_same_rows_in_their_places(tmp_path):
    rows = csv(y=[1, "", 0, 1, 0], p=[1, 7, "", 0, 0], s=[0.9, 50, 0.1, "NaN", 0.2], r="abbba")
    found = fed(tmp_path, rows, "{target: y, missing: drop, slices: [r]}", TWO)
    assert (list(found.batch.position), found.task.dropped) == ([0, 4], 3)
    assert "3 of 5 rows" in found.warnings
    # What only the dropped rows held leaves no trace.
    assert (found.task.classes, found.model("n").scores) == (("0", "1"), "probabilities")
    assert found.task.slicings[0].labels == ("r=a",)


def test_every_gap_is_refused_at_once(tmp_path):
    message = refusal(tmp_path, csv(y=[1, "", 0], p=[1, 1, 0], s=[0.9, 0.2, ""]), models=TWO)
    assert holds(message, "d.csv, line 3", "'y'", "d.csv, line 4", "'s'", "missing: drop")


def test_nan_in_a_frame_is_missing(tmp_path):
    frame = pl.DataFrame({"y": [1.0, float("nan"), 0.0, 1.0], "s": [0.5, 0.5, 0.1, float("nan")]})
    assert fed(tmp_path, frame, "{target: y, missing: drop}", "{m: {score: s}}").truth == ["1", "0"]


def test_nothing_left(tmp_path):
    assert "no rows" in refusal(tmp_path, csv(y=[1, ""], p=["", 1]), "{target: y, missing: drop}")


@pytest.mark.parametrize(
    ("score", "weight", "words"),
    [
        ("high", 1, ["'s'", "high"]),
        (0.5, -2, ["'w'", "-2", "negative"]),
        (0.5, "inf", ["'w'", "infinite"]),
        (0.5, "", ["'w'", "missing"]),
    ],
)
def test_bad_numbers(tmp_path, score, weight, words):
    rows = csv(y=[0, 1], s=[0.1, score], w=[1, weight])
    assert holds(refusal(tmp_path, rows, "{target: y, weight: w}", "{m: {score: s}}"), "line 3", *words)


def test_rows_of_weight_zero_stay_unless_all_are(tmp_path):
    keys = "{target: y, weight: w}"
    assert fed(tmp_path, csv(y=[0, 1], p=[0, 1], w=[0, 2]), keys).batch.weight.tolist() == [0, 2]
    assert "every weight" in refusal(tmp_path, csv(y=[0, 1], p=[0, 1], w=[0, 0]), keys)


def test_ids_and_groups_hash_alike_in_any_format(tmp_path):
    keys = "{target: y, id: i, group: g}"
    text = fed(tmp_path, csv(y=[0, 1], p=[0, 1], i=["7.0", 8], g=["a", "a"]), keys).batch
    typed = fed(tmp_path, pl.DataFrame({"y": [0, 1], "p": [0, 1], "i": [7, 8], "g": ["a ", "a"]}), keys).batch
    assert text.id_hash.tolist() == typed.id_hash.tolist()
    assert len({*text.group_hash, *typed.group_hash}) == 1


def test_a_repeated_id_is_warned_of(tmp_path):
    assert "repeats in 1 row" in fed(tmp_path, csv(y=[0, 1], p=[0, 1], i="aa"), "{target: y, id: i}").warnings


def test_columns_are_carried_only_on_demand(tmp_path):
    rows, keys = csv(y=[0, 1], p=[0, 1], I=["007", "008"], Cost=[1.5, 2], name="ab"), "{target: y, id: i}"
    shown, extra = {"examples": ["name"]}, ExtraReads({"cost": "spend"}, examples=True)
    assert fed(tmp_path, rows, keys, report=shown).batch.columns is None
    assert fed(tmp_path, rows, keys, extra=extra, report=shown).batch.columns.row(0, named=True) == {
        "cost": 1.5,
        "i": "007",
        "name": "a",
    }
    assert fed(tmp_path, rows, keys, extra=extra, report={"examples": False}).batch.columns.columns == ["cost"]


def test_every_wrong_name_is_refused_at_once(tmp_path):
    message = refusal(
        tmp_path,
        csv(label=[0, 1], score=[0, 1], region="ab"),
        "{target: lable, slices: [regoin]}",
        "{m: {score: scroe}, n: {estimator: sklearn.svm.svc}}",
        extra=ExtraReads({"revenue": "lost"}),
    )
    assert holds(message, "mean 'label'", "mean 'region'", "mean 'score'", "mean 'SVC'", "revenue")
    assert all(line.startswith("c.yaml") for line in message.splitlines())


def test_a_frame_for_an_unknown_dataset(tmp_path):
    config, _ = config_in(tmp_path, None, "{target: y}", "{m: {prediction: p}}")
    with pytest.raises(ValueError, match=r"(?s)data\['dd'\].*Did you mean 'd'.*needs `path`"):
        all_fed(config, {"dd": pl.DataFrame({"y": [1], "p": [1]})})


def test_a_classifier_cannot_have_its_own_column_as_the_target(tmp_path):
    assert "with itself" in refusal(tmp_path, csv(y=[0, 1], p=[0, 1]), models="{m: {prediction: Y}}")


@pytest.mark.parametrize("resources", [ROOMY, CRAMPED])
def test_rows_keep_their_place_in_the_file_after_others_are_left_out(tmp_path, resources):
    scores = ["" if row % 7 == 0 else row / 1000 for row in range(400)]
    rows, keys = csv(y=[0, 1] * 200, s=scores, n=range(400)), {"target": "y", "missing": "drop"}
    found = fed(tmp_path, rows, keys, "{m: {score: s}}", resources=resources)
    assert (found.batch.position / 1000).tolist() == found.scores().tolist()
    filtered = keys | {"filter": "n % 3 > 0"}
    for wrong, weighted in (("inf", {"weight": "s"}), ("high", {})):
        spoilt = rows.replace("0.302", wrong)
        assert "line 304" in refusal(tmp_path, spoilt, filtered | weighted, "{m: {score: s}}", resources=resources)
