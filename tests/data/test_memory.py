"""What keeps a run within `engine.memory`, and reads its text once."""

import errno
import gzip
import io
import os
import tempfile
from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow.parquet
import pytest

import evalreport
from evalreport.data.columns.layout import Layout
from evalreport.data.tables.formats.columnar import row_groups
from evalreport.data.tables.formats.delimited import Delimited
from evalreport.data.tables.scratch import Scratch
from tests.data.feeding import CRAMPED, ROOMY, fed, holds, refusal

SCORE = "{m: {score: s}}"


def scores(rows):
    random = np.random.default_rng(0)
    return pl.DataFrame({"y": random.integers(0, 2, rows), "s": random.random(rows)})


@pytest.fixture
def small_libraries(monkeypatch):
    monkeypatch.setattr("evalreport.data.reading.budget._NEGLIGIBLE_BYTES", 0)


def test_text_is_parsed_once_and_comes_back_as_it_was_written(tmp_path, monkeypatch):
    rows, parsed, parse = 9000, [], Delimited._parse
    monkeypatch.setattr("evalreport.data.tables.text_files.BLOCK_SIZE", 10_000)
    monkeypatch.setattr("evalreport.data.columns.layout._SAMPLE_ROWS", 100)
    monkeypatch.setattr("evalreport.data.reading.stream._SAMPLE", 1000)
    monkeypatch.setattr("evalreport.data.reading.stream._FEW_VALUES", 100)
    monkeypatch.setattr(Delimited, "_parse", lambda *given: parsed.append(len(frame := parse(*given))) or frame)
    ids, regions = [*map(str, range(rows - 1)), "007"], ["07"] * (rows - 2) + ["[7]", None]
    scores(rows).with_columns(id=pl.Series(ids), r=pl.Series(regions)).write_csv(tmp_path / "d.csv")
    arguments = (tmp_path, "d.csv", {"target": "y", "id": "id", "slices": ["r"]}, SCORE)
    streamed = fed(*arguments, resources=replace(ROOMY, memory=2_000_000))
    assert streamed.count > 3
    assert rows <= sum(parsed) < 1.3 * rows  # the first block also shows what the columns hold
    whole = fed(*arguments)
    assert (streamed.task, streamed.slices()) == (whole.task, whole.slices())
    assert np.array_equal(streamed.scores(), whole.scores())
    assert np.array_equal(streamed.batch.id_hash, whole.batch.id_hash)


@pytest.mark.parametrize("keys", [{}, {"filter": "s > 0.2"}])
def test_amounts_keep_their_fingerprint_though_no_pass_counts_their_labels(tmp_path, keys):
    scores(500).with_columns(y=pl.col("s") * 3).write_parquet(tmp_path / "d.parquet")
    arguments = (tmp_path, "d.parquet", {"target": "y", "task": "regression", **keys}, "{m: {prediction: s}}")
    assert fed(*arguments, resources=CRAMPED).task == fed(*arguments).task


@pytest.mark.skipif(os.name == "nt", reason="Windows names the file until the process ends")
def test_waiting_rows_have_no_name_on_disk_for_a_killed_run_to_leave(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    named, put = [], Scratch.put
    monkeypatch.setattr(Scratch, "put", lambda *given: named.append(list(folder.iterdir())) or put(*given))
    fed(tmp_path, scores(500).write_csv(), models=SCORE, resources=CRAMPED)
    assert named
    assert not any(named)


def test_a_full_disk_is_named(tmp_path, monkeypatch):
    class Full(io.BytesIO):
        def write(self, content):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", Full)
    message = refusal(tmp_path, scores(500).write_csv(), models=SCORE, resources=CRAMPED)
    assert holds(message, "No space left", "TMPDIR")


def test_an_archive_that_grows_denser_is_streamed_or_refused(tmp_path, monkeypatch, small_libraries):
    monkeypatch.setattr("evalreport.data.tables.formats.delimited.estimate_lines", lambda file: 100)
    (tmp_path / "d.csv.gz").write_bytes(gzip.compress(b"y,s\n" + b"1,0.5\n0,0.5\n" * 5000))
    resources = replace(ROOMY, memory=400_000)
    assert fed(tmp_path, "d.csv.gz", models=SCORE, resources=resources).count > 1
    message = refusal(tmp_path, "d.csv.gz", "{target: y, split: {folds: 2}}", SCORE, resources=resources)
    assert holds(message, "cannot stream", "more than", "engine.memory")


def test_a_row_group_that_would_not_fit_is_refused(tmp_path, small_libraries):
    resources, frame = replace(ROOMY, memory=1_500_000), scores(50_000).with_columns(unused=pl.col("s"))
    frame.write_parquet(tmp_path / "d.parquet", row_group_size=25_000)
    assert fed(tmp_path, "d.parquet", models=SCORE, resources=resources).count > 1
    frame[:10].write_parquet(tmp_path / "a.parquet")
    frame.write_parquet(tmp_path / "d.parquet", row_group_size=50_000)
    message = refusal(tmp_path, "*.parquet", models=SCORE, resources=resources)
    assert holds(message, "d.parquet in *.parquet has a row group of 50,000 rows", "3MB", "row_group_size")


def test_a_chunk_is_a_whole_row_group_where_one_fits(tmp_path, small_libraries):
    scores(40_000).write_parquet(tmp_path / "d.parquet", row_group_size=10_000)
    counts = [
        fed(tmp_path, "d.parquet", models=SCORE, resources=replace(ROOMY, memory=size)).count
        for size in (3_000_000, 2_000_000)
    ]
    assert counts[0] == 4 and counts[1] > 8


def test_row_groups_have_the_sizes_that_pyarrow_gives(tmp_path):
    frame = scores(2000).with_columns(both=pl.concat_list("y", "s"), t=pl.col("s").cast(str))
    frame.write_parquet(path := tmp_path / "d.parquet", row_group_size=100, use_pyarrow=True)
    content, metadata = path.read_bytes(), pyarrow.parquet.read_metadata(path)
    groups = row_groups(io.BytesIO(content), len(content), frame.columns)
    assert len(groups) == metadata.num_row_groups == 20
    last = metadata.row_group(19)
    assert (groups[19].rows, groups[19].unpacked) == (100, last.total_byte_size)
    assert row_groups(io.BytesIO(content), len(content), ["both"])[19].stored == last.column(2).total_compressed_size
    assert row_groups(io.BytesIO(content[:-9]), len(content) - 9, ["y"]) == []


@pytest.mark.parametrize(
    ("engine", "least"), [({"memory": "299MB"}, "300MB"), ({"memory": "500MB", "dask": "local"}, "600MB")]
)
def test_a_limit_that_the_libraries_would_fill_is_refused(monkeypatch, engine, least):
    monkeypatch.setattr("evalreport.common.resources.LIBRARIES", 200_000_000)
    config = {"datasets": {"d": {"target": "y"}}, "models": {"m": {"score": "s"}}, "engine": engine}
    with pytest.raises(evalreport.RefusedError, match=f"{least} or more"):
        evalreport.evaluate(config, {"d": scores(10)})


def lists_of_zeros(rows):
    return {"y": rows % 200, "s": pl.Series(np.eye(200)[rows % 200]).arr.to_list()}, {}, {"scores": "s"}


def many_labels(rows):
    tags = [f"t{row % 1000}|t{row * 7 % 1000}" for row in rows]
    return {"y": tags, "p": tags[::-1]}, {"label_separator": "|"}, {"prediction": "p"}


def long_replies(rows):
    columns = {"id": rows // 2, "by": rows % 2, "y": rows // 2 % 2, "p": [f"{'So ' * 700}{row % 2}" for row in rows]}
    return columns, {"id": "id"}, {"prediction": "p", "by": "by", "extract": r"\d"}


@pytest.mark.parametrize("make", [lists_of_zeros, many_labels, long_replies])
def test_a_small_file_is_sized_by_what_it_takes_once_decoded(tmp_path, make):
    columns, keys, model = make(np.arange(2000))
    pl.DataFrame(columns).write_parquet(path := tmp_path / "d.parquet")
    assert path.stat().st_size < 100_000
    arguments, resources = (tmp_path, path.name, {"target": "y", **keys}, {"m": model}), replace(ROOMY, memory=10**7)
    assert fed(*arguments, resources=resources, uncertainty=False).count >= 4
    if make is many_labels:
        assert holds(refusal(*arguments, resources=resources), "1,000 labels", "engine.memory", "75MB")


def test_a_long_table_whose_rows_share_one_id_is_refused(tmp_path, small_libraries):
    rows = scores(2000).with_columns(id=0, y=1, by=pl.int_range(2000) % 2)
    arguments = (tmp_path, rows, {"target": "y", "id": "id"}, {"m": {"score": "s", "by": "by"}})
    assert holds(refusal(*arguments, resources=replace(ROOMY, memory=200_000)), "share an id", "engine.memory")


BOXES = {"target": "c", "id": "i", "box": {"xywh": ["x", "x", "w", "w"]}}


@pytest.mark.parametrize(
    ("name", "content", "dataset", "model"),
    [
        ("d.conll", "Paris B-LOC\nis O\n\n" * 8000, {"path": "d.conll"}, {"path": "d.conll"}),
        ("d.csv", "i,c,x,w,s\n" + "1,a,0,5,1\n" * 8000, {"path": "d.csv", **BOXES}, {"path": "d.csv", "score": "s"}),
        ("d/1.txt", "0 0.5 0.5 0.1 0.1\n" * 8000, {"path": "d", "task": "detection"}, {"path": "d"}),
    ],
    ids=["CoNLL", "boxes", "YOLO"],
)
def test_files_that_are_read_whole_must_fit(tmp_path, name, content, dataset, model):
    (tmp_path / "d").mkdir()
    (tmp_path / name).write_text(content)
    assert holds(
        refusal(tmp_path, None, dataset, {"m": model}, engine={"memory": "1MB"}), "read whole", "engine.memory"
    )


def test_a_dictionary_of_long_texts_counts_towards_its_row_group(tmp_path, small_libraries):
    """polars puts all of a group's distinct texts in one page, which any slice of the group unpacks."""
    texts = pl.format("{}{}", pl.int_range(12_000) // 4, pl.lit("So " * 1000))
    scores(12_000).with_columns(p=texts).write_parquet(tmp_path / "d.parquet")
    model = {"m": {"prediction": "p", "extract": r"^\d"}}
    assert "row group" in refusal(tmp_path, "d.parquet", models=model, resources=replace(ROOMY, memory=60_000_000))


def test_the_sample_of_long_cells_is_bounded_in_bytes(tmp_path, monkeypatch):
    sizes, sample_of = [], Layout.sample_of

    def watched(layout, column):
        sizes.append((sample := sample_of(layout, column)).cells(column).estimated_size())
        return sample

    monkeypatch.setattr("evalreport.data.columns.layout._SAMPLE_BYTES", 50_000)
    monkeypatch.setattr(Layout, "sample_of", watched)
    pl.DataFrame({"y": ["a" * 1000, "b" * 1000] * 500}).with_columns(p="y").write_parquet(tmp_path / "d.parquet")
    assert fed(tmp_path, "d.parquet", {"target": "y"}, "{m: {prediction: p}}").task.rows == 1000
    assert 0 < max(sizes) < 60_000
