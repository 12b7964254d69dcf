import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import GroupShuffleSplit, RepeatedStratifiedKFold, StratifiedGroupKFold, train_test_split

from tests.data.feeding import csv, fed, holds, refusal

TRUTH = np.array(["b", "a", "c", "a"] * 15)
FRAME = pl.DataFrame({"y": TRUTH, "p": TRUTH, "x": np.arange(60) % 7, "g": np.arange(60) // 4})
NEAREST = "{m: {estimator: sklearn.neighbors.KNeighborsClassifier, params: {n_neighbors: 1}}}"


@pytest.mark.parametrize(
    ("split", "options"),
    [
        (None, {"test_size": 0.25, "random_state": 5}),
        ({"test_size": 7, "seed": 0}, {"test_size": 7, "random_state": 0}),
        ({"test_size": 0.3, "stratify": True}, {"test_size": 0.3, "random_state": 5, "stratify": TRUTH}),
    ],
)
def test_the_held_out_rows_are_scikit_learns(tmp_path, split, options):
    models = "{m: {estimator: sklearn.dummy.DummyClassifier}, n: {prediction: p}}"
    found = fed(tmp_path, FRAME, {"target": "y", **({"split": split} if split else {})}, models, seed=5)
    expected = sorted(train_test_split(np.arange(60), **options)[1])
    assert found.batch.position.tolist() == expected
    assert found.truth == found.labels("n") == TRUTH[expected].tolist()


def test_repeated_folds_are_scikit_learns_and_become_slices(tmp_path):
    found = fed(tmp_path, FRAME, "{target: y, slices: [x], split: {folds: 3, repeats: 2}}")
    splitter = RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)
    for number, (_, test) in enumerate(splitter.split(TRUTH, TRUTH)):
        assert found.batch.position[found.batch.fold == number].tolist() == test.tolist()
    assert (found.task.rows, found.task.folds, found.task.repeats) == (60, 3, 2)
    assert found.slices(1) == [f"cv_fold={fold + 1}" for fold in found.batch.fold]


def test_folds_keep_groups_whole(tmp_path):
    batch = fed(tmp_path, FRAME, "{target: y, group: g, split: {folds: 3}}", NEAREST).batch
    assert len(set(zip(batch.group_hash, batch.fold, strict=True))) == 15


@pytest.mark.parametrize("size", [0.2, 12])
def test_a_holdout_takes_whole_groups(tmp_path, size):
    [(_, expected)] = GroupShuffleSplit(1, test_size=0.2, random_state=0).split(TRUTH, groups=FRAME["g"])
    found = fed(tmp_path, FRAME, {"target": "y", "group": "g", "split": {"test_size": size}}, NEAREST)
    assert (found.batch.position.tolist(), found.warnings) == (expected.tolist(), "")


def test_groups_are_stratified_by_their_class(tmp_path):
    rows = FRAME.with_columns(y=pl.col("g") < 5)
    for seed in range(4):
        split = {"test_size": 0.2, "stratify": True, "seed": seed}
        assert sorted(fed(tmp_path, rows, {"target": "y", "group": "g", "split": split}, NEAREST).truth) == [
            *["false"] * 8,
            *["true"] * 4,
        ]


def test_slices_without_held_out_rows_are_gone(tmp_path):
    found = fed(tmp_path, FRAME, "{target: y, slices: [g], split: {test_size: 3}}")
    assert found.slices() == [f"g={position // 4}" for position in found.batch.position]
    assert set(found.task.slicings[0].labels) == set(found.slices())


@pytest.mark.parametrize("keys", ["split: {test_size: 60}", "split: {folds: 40}", "split: {folds: 20}, group: g"])
def test_too_few_rows_to_split(tmp_path, keys):
    assert holds(refusal(tmp_path, FRAME, f"{{target: y, {keys}}}"), "c.yaml:", "cannot be split")


def test_a_split_column_needs_predictions_only_for_test_rows(tmp_path):
    rows = csv(y="abab", x=[0, 9, 8, 1], p=["", "", "a", "a"], part=["train", "Train", "TEST", "test"])
    models = NEAREST[:-1] + ", n: {prediction: p}}"
    found = fed(tmp_path, rows, "{target: y, split: {column: part}}", models)
    assert (found.batch.position.tolist(), found.labels(), found.labels("n")) == (
        [2, 3],
        list("ba"),
        list("aa"),
    )


@pytest.mark.parametrize(
    ("parts", "words"), [(["train", "valid"], ["line 3", "valid"]), (["test", "test"], ["no training rows"])]
)
def test_a_split_column_holds_train_and_test(tmp_path, parts, words):
    rows = csv(y="ab", x=[0, 1], part=parts)
    assert holds(refusal(tmp_path, rows, "{target: y, split: {column: part}}", NEAREST), *words)


def test_a_training_file_is_matched_by_name(tmp_path):
    (tmp_path / "t.csv").write_text(csv(Z=[0, 0, 9], Y="abc", X=[0, 9, 0]))
    keys = "{target: y, split: {train: t.csv}}"
    found = fed(tmp_path, csv(x=[8, 0], y="ab", z=[1, 8], note=[100, 200]), keys, NEAREST)
    assert (found.labels(), found.task.classes) == (["b", "c"], ("a", "b", "c"))
    assert "d.csv has no column 'Z'" in refusal(tmp_path, csv(x=[8, 0], y="ab"), keys, NEAREST)


def test_a_gap_in_the_training_file_is_located_there(tmp_path):
    (tmp_path / "t.csv").write_text(csv(y=["a", "b", ""], x=[0, 9, 0]))
    assert "t.csv, line 4" in refusal(tmp_path, csv(x=[8, 0], y="ab"), "{target: y, split: {train: t.csv}}", NEAREST)


def test_grouped_folds_are_scikit_learns_in_any_format(tmp_path):
    splitter = StratifiedGroupKFold(3, shuffle=True, random_state=0)
    expected = np.concatenate([test for _, test in splitter.split(TRUTH, TRUTH, FRAME["g"])])
    for rows in (FRAME, FRAME.write_csv()):
        assert np.array_equal(fed(tmp_path, rows, "{target: y, group: g, split: {folds: 3}}").batch.position, expected)
