import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

from tests.answers.running import evaluated, refusal, value

random = np.random.default_rng(0)
SCORES = random.dirichlet([3, 3, 3], 40)
TRUTH = (SCORES.cumsum(1) < random.random((40, 1))).sum(1)
MARKS, GIVEN = np.eye(3, dtype=int)[TRUTH], np.eye(3, dtype=int)[SCORES.argmax(1)]
COLUMNS, MODEL = {"target": "is_{class}"}, {"m": {"scores": "p_{class}"}}
ACCURACY = np.mean(SCORES.argmax(1) == TRUTH)


def table(marks=MARKS, scores=SCORES):
    sides = {"is": marks, "p": scores, "said": GIVEN}
    columns = {f"{side}_{name}": cells[:, at] for side, cells in sides.items() for at, name in enumerate("abc")}
    return columns | {"y": marks, "text": [str(row) for row in marks], "all": scores, "given": GIVEN}


@pytest.mark.parametrize(
    ("dataset", "scores", "prediction"),
    [
        (COLUMNS, "p_{class}", "said_{class}"),
        ({"classes": list("abc")}, "p_{class}", "given"),
        ({"target": "text"}, "all", "given"),
    ],
)
def test_a_one_hot_target_with_scores_that_sum_to_one_is_classes(dataset, scores, prediction):
    models = {"m": {"scores": scores}, "labels": {"prediction": prediction}}
    results = evaluated(table(), dataset, models, ["accuracy", "log_loss"], report={})
    assert [task.kind for task in results.tasks] == ["classification"] and not results.failures
    assert value(results, "accuracy") == value(results, "accuracy", "labels") == pytest.approx(ACCURACY)
    assert value(results, "log_loss") == pytest.approx(sk.log_loss(TRUTH, SCORES))


def test_other_scores_leave_two_readings():
    rows = table(scores=SCORES / 2)
    assert "task: multilabel" in refusal(rows, COLUMNS, MODEL)
    assert value(evaluated(rows, COLUMNS | {"task": "classification"}, MODEL), "accuracy") == pytest.approx(ACCURACY)
    assert value(evaluated(rows, COLUMNS | {"task": "multilabel"}, MODEL), "accuracy") == 0


def test_a_row_without_a_class_is_missing_and_one_with_two_is_refused():
    empty, double = (np.vstack([MARKS[:-1], [last]]) for last in ([0, 0, 0], [1, 1, 0]))
    assert "is missing" in refusal(table(empty), COLUMNS, MODEL)
    assert evaluated(table(empty), COLUMNS | {"missing": "drop"}, MODEL).tasks[0].rows == 39
    assert "row 40" in refusal(table(double), COLUMNS | {"task": "classification"}, MODEL)
    assert evaluated(table(double), COLUMNS, MODEL).tasks[0].kind == "multilabel"


def test_one_hot_columns_stream(tmp_path):
    pl.concat([pl.DataFrame(table()).drop("y", "all", "given")] * 300).write_csv(tmp_path / "d.csv")
    results = evaluated(None, COLUMNS | {"path": str(tmp_path / "d.csv")}, MODEL, engine={"memory": "1MB"})
    assert value(results, "accuracy") == pytest.approx(ACCURACY)
