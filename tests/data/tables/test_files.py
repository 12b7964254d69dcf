import polars as pl
import pytest

from evalreport.errors import RefusedError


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
        ("s3://bucket/d.csv", "only reads local files"),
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


def test_a_delta_table_is_not_read_as_its_files(refusal, write):
    write({"d/_delta_log/0.json": "{}", "d/part-0.parquet": ""})
    assert "Delta table" in refusal(path="d")
