import base64
import gzip
import json
import os
import pickle
import shutil
import string
import struct

import polars as pl
import pytest

from evalreport.common.errors import RefusedError

BASE85 = string.digits + string.ascii_uppercase + string.ascii_lowercase + "!#$%&()*+-;<=>?@^_`{|}~"
Z85 = string.digits + string.ascii_letters + ".-:+=^!/*?&<>()[]{}@%$#"


@pytest.fixture
def write(tmp_path):
    def files(contents):
        for name, content in contents.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)

    return files


@pytest.mark.parametrize("path", ["out", "out/", "out/*", "o*/**/*.csv", ["out/part-2.csv", "out/part-1?.csv"]])
def test_parts_are_stacked_in_natural_order_by_column_name(table, write, path):
    write(
        {
            "out/part-2.csv": "y,score\na,1\n",
            "out/part-10.csv": "Title\nSCORE;Y\n2;b\n",
            "out/part-11.csv": "y,score\n",
            "out/_SUCCESS": "",
            "out/.part-2.csv.crc": "junk",
            "out/_temporary/part-3.csv": "y,score\nz,9\n",
        }
    )
    opened = table(path=path)
    assert opened.read(opened.columns).rows() == [("a", "1"), ("b", "2")]
    assert "part-10.csv in " in opened.locate(1)
    assert opened.locate(1).endswith(", line 3")


def test_a_file_that_exists_is_not_a_pattern(table, write):
    write({"p[1].csv": "y\nright\n", "p1.csv": "y\nwrong\n"})
    assert table(path="p[1].csv").read(["y"]).item() == "right"


def test_hive_folders_become_columns(table, tmp_path):
    frame = pl.DataFrame({"y": [1, 2, 3], "region": ["a/b", None, "07"]})
    for folder, y in [("a%2Fb", 1), ("__HIVE_DEFAULT_PARTITION__", 2), ("07", 3)]:
        (tmp_path / f"d/region={folder}").mkdir(parents=True)
        pl.DataFrame({"y": [y]}).write_parquet(tmp_path / f"d/region={folder}/0.parquet")
    assert table(path="d").read(["y", "region"]).sort("y").equals(frame)
    chunks = table(path="d", filter="region = '07'").chunks(["region"], 10)
    assert pl.concat(chunk() for chunk in chunks).rows() == [("07",)]


def test_types_may_differ_between_files(table, tmp_path):
    pl.DataFrame({"y": [1], "score": [1]}).write_parquet(tmp_path / "1.parquet")
    pl.DataFrame({"y": pl.Series(["b"], dtype=pl.Categorical), "score": [0.5]}).write_parquet(tmp_path / "2.parquet")
    assert table(path="*.parquet").read(["y", "score"]).rows() == [("1", 1.0), ("b", 0.5)]


def test_a_part_without_a_used_column_is_refused(table, write):
    write({"d/1.csv": "y,score\na,1\n", "d/2.csv": "y,other\nb,2\n"})
    with pytest.raises(RefusedError, match=r"2\.csv in d has no column 'score'"):
        table(path="d").read(["score"])


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("d/tset.csv", "case.yaml:2: there is no file d/tset.csv. Did you mean 'test.csv'?"),
        ("d/*.xlsx", "matches no data file"),
        ("d", "mixes formats"),
        (["d/test.csv", "d/*.csv"], "listed twice"),
        ("hdfs://cluster/d.csv", "An address starts with s3://"),
    ],
)
def test_bad_paths_are_refused(refusal, write, path, words):
    write({"d/test.csv": "y\na\n", "d/about.json": "{}"})
    assert words in refusal(path=path)


def test_messages_show_variables_unexpanded(refusal, write, tmp_path, monkeypatch):
    write({"private/d.csv": "y,score\n1\n2,3\n"})
    monkeypatch.setenv("DATA", str(tmp_path / "private"))
    for path in ("${DATA}", "${DATA}/d.csv", "${DATA}/*.csv", "${DATA}/e.csv"):
        message = refusal(path=path)
        assert "${DATA}" in message
        assert "private" not in message


def test_a_delta_table_is_read_by_its_log(table, refusal, tmp_path):
    rows = pl.DataFrame({"y": range(6), "day": ["a", "b"] * 3})
    for _ in range(2):
        rows.write_delta(tmp_path / "lake/t", mode="overwrite", delta_write_options={"partition_by": "day"})
    opened = table(path="lake/t")
    rows.with_columns(late=1).write_delta(
        tmp_path / "lake/t", mode="append", delta_write_options={"schema_mode": "merge"}
    )
    whole = opened.read(["y", "day"])
    assert whole.sort("y").equals(rows)
    assert pl.concat(pickle.loads(pickle.dumps(chunk))() for chunk in opened.chunks(["y", "day"], 2)).equals(whole)
    assert pickle.loads(pickle.dumps(opened)).locate(1) == "lake/t, row 2"
    assert table(path="lake/t").read(["late"]).null_count().item() == 6
    one_file = next(tmp_path.glob("lake/t/day=a/*.parquet"))
    for path in ("lake", "lake/t/day=a", "lake/t/*/*.parquet", "lake/**/*.parquet", str(one_file)):
        assert "Delta table 't'" in refusal(path=path)
    assert "`filter`" in refusal(path="lake/t/day=a")
    assert table(path="lake/t", filter="day = 'a'").read(["y"]).height == 6


@pytest.mark.parametrize("folder", ["plain", "my lake", "é", "50%"])
def test_rows_that_a_deletion_vector_removes_stay_deleted(table, tmp_path, folder):
    root = tmp_path / "written/t"
    options = {"configuration": {"delta.enableDeletionVectors": "true"}}
    pl.DataFrame({"y": range(6)}).write_delta(root, delta_write_options=options)
    actions = map(json.loads, (root / f"_delta_log/{0:020}.json").read_text().splitlines())
    [added] = [action["add"] for action in actions if "add" in action]
    # Its magic number, then a 64-bit Roaring bitmap of the rows 1 and 4, in the Z85 encoding.
    bitmap = struct.pack("<IQIIIHHIHH", 1681511377, 1, 0, 12346, 1, 0, 1, 16, 1, 4)
    text = base64.b85encode(bitmap).decode().translate(str.maketrans(BASE85, Z85))
    vector = {"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": len(bitmap), "cardinality": 2}
    commit = [{"remove": {"path": added["path"], "dataChange": True}}, {"add": added | {"deletionVector": vector}}]
    (root / f"_delta_log/{1:020}.json").write_text("\n".join(map(json.dumps, commit)))
    root.parent.rename(tmp_path / folder)
    opened = table(path=f"{folder}/t")
    assert (opened.estimated_rows(), opened.read(["y"])["y"].to_list()) == (4, [0, 2, 3, 5])


def test_a_delta_table_is_not_mistaken_for_one_whose_name_it_escapes(refusal, tmp_path):
    pl.DataFrame({"y": [1]}).write_delta(tmp_path / "a b")
    shutil.copytree(tmp_path / "a b", tmp_path / "a%20b")
    assert "%20 in its name" in refusal(path="a%20b")


def test_a_delta_table_with_column_mapping(table, tmp_path):
    rows = pl.DataFrame({'Net "score".1': [0.5, 1.5], "Day": ["a", "a"], "doc": [{"k": 1}, {"k": 2}]})
    options = {"partition_by": "Day", "configuration": {"delta.columnMapping.mode": "name"}}
    rows.write_delta(tmp_path / "t", delta_write_options=options)
    assert table(path="t").read(rows.columns).equals(rows)


@pytest.mark.parametrize(
    ("marker", "name"), [(".hoodie/hoodie.properties", "Hudi"), ("metadata/00001-9c4e.metadata.json", "Iceberg")]
)
def test_files_of_tables_whose_log_is_not_read_are_refused(refusal, write, tmp_path, marker, name):
    write({f"lake/t/{marker}": "{}", "lake/t/data/day=a/_keep": ""})
    pl.DataFrame({"y": [1]}).write_parquet(tmp_path / "lake/t/data/day=a/0.parquet")
    for path in ("lake", "lake/t", "lake/t/data", "lake/t/data/*/*.parquet", "lake/t/data/day=a/0.parquet"):
        assert f"{name} table 't'" in refusal(path=path)


@pytest.mark.parametrize("path", ["out", "out/[0-9a-z]*"])
def test_parquet_files_without_an_ending(table, refusal, write, tmp_path, path):
    write({"out/README": "Scores"})
    for y, name in enumerate(["20261230_041500_00012_abcde_bucket-00000", "a.parquet", "b"]):
        pl.DataFrame({"y": [y]}).write_parquet(tmp_path / "out" / name)
    assert table(path=path).read(["y"])["y"].to_list() == [0, 1, 2]
    assert table(path="out/b").read(["y"]).item() == 2
    write({"out/000000_0": "y\n3\n"})
    assert "mixes formats" in refusal(path=path)


def test_empty_parts_are_skipped(table, refusal, write, tmp_path):
    write({"d/part-0.csv": "", "d/part-1.csv": "y\na\n", "d/monday.csv": "", "none/part-0.parquet": ""})
    (tmp_path / "d/part-2.csv.gz").write_bytes(gzip.compress(b""))
    assert table(path="d").read(["y"]).item() == "a"
    assert table(path="d").warnings == ["monday.csv in d is empty, and is left out."]
    assert "only empty files" in refusal(path="none")


@pytest.mark.parametrize("ending", ["csv", "ndjson", "parquet", "ipc"])
@pytest.mark.parametrize("in_place", [True, False])
def test_a_file_that_is_replaced_midway_is_refused(table, tmp_path, ending, in_place):
    old, new = tmp_path / f"d.{ending}", tmp_path / "new"
    for path, y in ((old, 0), (new, 1)):
        getattr(pl.DataFrame({"y": [y] * 4, "score": 0.5}), f"write_{ending}")(path)
    os.utime(old, (0, 0))
    chunks = table(path=old.name).chunks(["y"], 2)
    next(chunks)()
    old.write_bytes(new.read_bytes()) if in_place else new.replace(old)
    with pytest.raises(RefusedError, match="changed while it was being read"):
        [chunk() for chunk in chunks]
