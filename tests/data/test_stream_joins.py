"""A streamed join gives the rows, the warnings and the refusals of one in memory."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from tests.data.feeding import CRAMPED, ROOMY, Elsewhere, fed, refusal

ROWS = 400
OWN_FILE = {"m": {"path": "m.csv", "score": "s", "prediction": "p"}}
LATE = {"target": {"path": "late.parquet", "column": "truth"}, "missing": "pending"}
ID = pl.col("id")


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr("evalreport.data.reading.stream_join._FEWEST_ROWS", 150)


@pytest.fixture
def files(tmp_path):
    """Writes the dataset and, each in another order, a model's file and the labels."""

    def write(own=None, model=None, late=None, ids=ID):
        random = np.random.default_rng(0)
        columns = {name: random.integers(0, 2, ROWS) for name in ("y", "p", "r")}
        rows = pl.DataFrame({"id": np.arange(ROWS) * 7 - 70, "s": random.random(ROWS), **columns}).with_columns(id=ids)
        same = pl.DataFrame.clone
        (own or same)(rows.select("id", "y", "r")).write_csv(tmp_path / "d.csv")
        (model or same)(rows.select("id", "s", "p")[random.permutation(ROWS)]).write_csv(tmp_path / "m.csv")
        (late or same)(rows.select("id", truth="y")[random.permutation(ROWS)]).write_parquet(tmp_path / "late.parquet")

    return write


def arrays(batch):
    model = batch.predictions["m"]
    found = [batch.position, batch.truth, batch.labelled, batch.id_hash, *batch.slices, model.scores, model.labels]
    return [None if values is None else list(values) for values in found]


def with_part(rows):
    return rows.with_columns(part=ID % 3)


def changed(column, rows, value):
    chosen = pl.int_range(pl.len()).is_in(rows)
    return lambda frame: frame.with_columns(pl.when(chosen).then(value).otherwise(column).alias(column))


@pytest.mark.parametrize(
    ("keys", "changes", "warning"),
    [
        ({}, {}, ""),
        ({}, {"ids": pl.when(ID > 1500).then("u" + ID.cast(str)).otherwise(ID.cast(str))}, ""),
        ({"filter": "r = 1"}, {}, ""),
        ({"missing": "drop"}, {"own": lambda rows: rows[30:], "model": lambda rows: rows[50:]}, "left out"),
        (LATE, {"late": lambda rows: rows.filter(ID > 900).with_columns(ID.cast(pl.Float64))}, ""),
        (LATE, {"late": lambda rows: rows.clear()}, "no row has a label"),
        (LATE | {"id": ["id", "part"]}, {"own": with_part, "model": with_part}, ""),
    ],
    ids=["numbers", "text and numbers", "filter", "unlike ids", "late labels", "no labels yet", "a part of the id"],
)
def test_rows_and_warnings_are_those_of_a_join_in_memory(tmp_path, files, keys, changes, warning):
    files(**changes)
    arguments = (tmp_path, "d.csv", {"target": "y", "id": "id", "slices": ["r"], **keys}, OWN_FILE)
    whole, streamed = fed(*arguments), fed(*arguments, resources=CRAMPED)
    assert (whole.count, streamed.count > 2) == (1, True)
    assert (streamed.task, streamed.warnings) == (whole.task, whole.warnings)
    assert arrays(streamed.batch) == arrays(whole.batch)
    assert warning in whole.warnings


@pytest.mark.parametrize("labels", [100, ROWS])
def test_many_rows_may_share_a_label_or_have_none_also_on_workers(tmp_path, files, labels):
    shared = pl.when(pl.int_range(ROWS) % 10 > 0).then(0).otherwise(ID)
    files(own=lambda rows: rows.with_columns(id=shared, s=pl.col("r") / 2), late=lambda rows: rows.sort("id")[:labels])
    arguments = (tmp_path, "d.csv", {"id": "id", **LATE}, "{m: {score: s}}")
    whole = fed(*arguments)
    for resources in CRAMPED, replace(ROOMY, workers=Elsewhere()):
        streamed = fed(*arguments, resources=resources)
        assert (streamed.task, arrays(streamed.batch)) == (whole.task, arrays(whole.batch))


@pytest.mark.parametrize(
    ("keys", "changes", "words"),
    [
        ({}, {"own": changed("id", [200, 390], None)}, "d.csv, line 202: the id"),
        ({}, {"model": changed("id", [77], None)}, "m.csv, line 79: the id"),
        ({}, {"own": changed("id", range(100, ROWS), ID % 5)}, "d.csv, line 102: duplicate"),
        ({}, {"model": changed("id", range(ROWS), 3)}, "(399 repeats in all)"),
        (LATE, {"late": changed("id", [5, 300], 1)}, "late.parquet, row 301: duplicate"),
        ({}, {"model": changed("id", range(50, 300, 9), ID + 1)}, "28 ids of m.csv not in d.csv"),
        ({"missing": "drop"}, {"model": lambda rows: rows.with_columns(ID + 1)}, "The ids do not match"),
        ({}, {"model": changed("s", [333], pl.lit("high"))}, "m.csv, line 335"),
        ({}, {"model": changed("s", [222], None)}, "m.csv, line 224"),
    ],
)
def test_refusals_are_those_of_a_join_in_memory(tmp_path, files, keys, changes, words):
    files(**changes)
    arguments = (tmp_path, "d.csv", {"target": "y", "id": "id", **keys}, OWN_FILE)
    assert refusal(*arguments, resources=CRAMPED) == (whole := refusal(*arguments))
    assert words in whole


def test_decimal_commas_are_joined_when_only_some_chunks_are_parsed_early(tmp_path, files, monkeypatch):
    monkeypatch.setattr("evalreport.data.reading.stream._FEW_VALUES", 30)
    files()
    pl.read_csv(tmp_path / "m.csv").write_csv(tmp_path / "m.csv", separator=";", decimal_comma=True)
    whole, streamed = (fed(tmp_path, "d.csv", "{target: y, id: id}", OWN_FILE, resources=r) for r in (ROOMY, CRAMPED))
    assert streamed.count > 1 and streamed.scores().tolist() == whole.scores().tolist()
