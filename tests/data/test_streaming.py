from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from evalreport.data.columns.sources import ExtraReads
from tests.data.feeding import CRAMPED, ROOMY, Elsewhere, fed, holds, refusal

ROWS = 600
KEYS = {"target": "y", "id": "id", "weight": "w", "group": "g", "missing": "drop"}
KEYS["slices"] = ["r", [{"column": "w", "bins": [0.5]}, {"column": "t", "every": "month"}]]
MODELS = "{m: {score: s}, n: {prediction: p}}"


@pytest.fixture
def frame():
    """The last rows bring a new slice and settle the dates, and a whole chunk lacks its score."""
    random = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "id": np.arange(ROWS) * 3,
            "y": random.integers(0, 2, ROWS),
            "p": random.integers(0, 2, ROWS),
            "s": np.where(np.arange(ROWS) // 150 == 1, np.nan, random.random(ROWS)),
            "w": random.random(ROWS),
            "g": random.choice(["u1", "u2", "u3"], ROWS),
            "r": ["north"] * (ROWS - 1) + ["east"],
            "t": ["01/02/2026"] * (ROWS - 1) + ["30/03/2026"],
        }
    )


def arrays(batch):
    predictions = [batch.predictions["m"].scores, *(each.labels for each in batch.predictions.values())]
    described = [batch.position, batch.truth, batch.weight, batch.id_hash, batch.group_hash, *batch.slices]
    return [list(values) for values in [*described, *predictions]]


@pytest.mark.parametrize("name", ["d.csv", "d.parquet"])
@pytest.mark.parametrize("resources", [CRAMPED, replace(ROOMY, workers=Elsewhere())])
def test_streamed_files_give_what_a_frame_in_memory_gives(tmp_path, frame, name, resources):
    (frame.write_csv if name.endswith("csv") else frame.write_parquet)(tmp_path / name)
    whole, streamed = (
        fed(tmp_path, frame, KEYS, MODELS),
        fed(tmp_path, name, KEYS, MODELS, resources=resources),
    )
    assert (whole.count, streamed.count > 4) == (1, True)
    assert streamed.task.model_copy(update={"source": whole.task.source}) == whole.task
    assert arrays(streamed.batch) == arrays(whole.batch)
    assert streamed.warnings == whole.warnings


def test_the_fingerprint_does_not_depend_on_the_batching(tmp_path):
    frame = pl.DataFrame({"y": np.arange(9000) % 3 // 2, "s": np.random.default_rng(0).random(9000)})
    sizes = (ROOMY, replace(ROOMY, memory=1_000_000))
    whole, streamed = (fed(tmp_path, frame, models="{m: {score: s}}", resources=each) for each in sizes)
    assert streamed.count > 1
    assert whole.task.fingerprint == streamed.task.fingerprint


@pytest.mark.parametrize("column", ["y", "p", "s", "w", "id", "g", "r"])
def test_the_fingerprint_notices_values_that_change_places(tmp_path, frame, column):
    frame = frame.fill_nan(0.5)
    before = fed(tmp_path, frame, KEYS, MODELS).task.fingerprint
    assert fed(tmp_path, frame.with_columns(frame[column].reverse()), KEYS, MODELS).task.fingerprint != before


@pytest.mark.parametrize("last", ["high", ""])
def test_a_late_fault_has_its_own_line(tmp_path, last):
    rows = "y,s\n" + "1,0.5\n0,0.5\n" * 300 + f"1,{last}\n"
    assert "line 602" in refusal(tmp_path, rows, models="{m: {score: s}}", resources=CRAMPED)


def test_late_rows_decide_what_early_ones_mean(tmp_path):
    rows = "y,p\n" + "1,1\nNA,NA\n" * 300
    assert fed(tmp_path, rows + "x,x\n", resources=CRAMPED).task.classes == ("1", "NA", "x")
    assert fed(tmp_path, rows + "0,0\n", "{target: y, missing: drop}", resources=CRAMPED).task.dropped == 300


def test_a_filter_may_empty_the_first_chunks(tmp_path):
    pl.DataFrame({"x": np.arange(900) / 2, "c": np.arange(900) % 2}).write_parquet(tmp_path / "d.parquet")
    found = fed(tmp_path, "d.parquet", {"filter": "x >= 300"}, "{m: {cluster: c}}", resources=CRAMPED)
    assert found.batch.features[:, 0].tolist() == [number / 2 for number in range(600, 900)]


def test_clusters_stream_with_their_features(tmp_path, frame):
    arguments = (tmp_path, frame, {"features": ["w", "r"]}, "{m: {cluster: g}}", ExtraReads())
    whole, streamed = fed(*arguments), fed(*arguments, CRAMPED)
    assert streamed.count > 1
    assert streamed.task.features == whole.task.features == ("w", "r=(rare 1)", "r=north")
    assert np.array_equal(streamed.batch.features, whole.batch.features)
    assert streamed.labels() == whole.labels()


@pytest.mark.parametrize(
    ("keys", "models", "word"),
    [
        ({}, "{m: {estimator: sklearn.svm.SVC}}", "fitting"),
        ({"split": {"folds": 3}}, MODELS, "random split"),
        ({}, "{m: {path: p.csv, score: s}}", "joining"),
    ],
)
def test_what_cannot_stream_says_so(tmp_path, frame, keys, models, word):
    frame.write_csv(tmp_path / "p.csv")
    message = refusal(tmp_path, frame, {"target": "y", **keys}, models, resources=CRAMPED)
    assert holds(message, word, "cannot stream", "engine.memory")
