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

from evalreport.data.tables.formats.delimited import Delimited
from evalreport.data.tables.row_groups import row_groups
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
    monkeypatch.setattr("evalreport.data.tables.text.blocks.BLOCK_SIZE", 10_000)
    monkeypatch.setattr("evalreport.data.columns.layout._SAMPLE_ROWS", 100)
    monkeypatch.setattr("evalreport.data.reading.spool._SAMPLE", 1000)
    monkeypatch.setattr("evalreport.data.reading.spool._FEW_VALUES", 100)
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
    monkeypatch.setattr("evalreport.data.tables.formats.delimited.estimate_lines", lambda request: 100)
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


def test_row_groups_have_the_sizes_that_pyarrow_gives(tmp_path):
    frame = scores(2000).with_columns(both=pl.concat_list("y", "s"), t=pl.col("s").cast(str))
    frame.write_parquet(path := tmp_path / "d.parquet", row_group_size=100, use_pyarrow=True)
    content, metadata = path.read_bytes(), pyarrow.parquet.read_metadata(path)
    groups = row_groups(io.BytesIO(content), len(content))
    assert len(groups) == metadata.num_row_groups == 20
    last = metadata.row_group(19)
    assert (groups[19].rows, groups[19].unpacked.total()) == (100, last.total_byte_size)
    assert groups[19].stored["both"] == last.column(2).total_compressed_size
    assert row_groups(io.BytesIO(content[:-9]), len(content) - 9) == []
