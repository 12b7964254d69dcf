import json
import pickle
import subprocess
import sys
from datetime import datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import feather, parquet

from evalreport.common.errors import RefusedError
from evalreport.data.tables import frame_table
from tests.data.feeding import fed, holds

FRAME = pl.DataFrame({"y": ["cat", "07", None], "score": [0.1234567890123456, 1e-12, 3.0]})
PANDAS = pd.DataFrame(FRAME.to_dict(as_series=False))
WRITERS = {
    "d.parquet": FRAME.write_parquet,
    "d.PARQUET": FRAME.with_row_index("__index_level_0__").write_parquet,
    "d.arrow": FRAME.write_ipc,
    "stream.arrow": FRAME.write_ipc_stream,
    "d.json": FRAME.write_json,
    "d.jsonl": FRAME.write_ndjson,
    "lines.json": FRAME.write_ndjson,
    "lists.json": lambda path: path.write_text(json.dumps(PANDAS.to_dict("list"), indent=1).replace("NaN", "null")),
    "pandas.json": lambda path: path.write_text(json.dumps(PANDAS.to_dict())),
    "split.json": lambda path: path.write_text(json.dumps(PANDAS.to_dict("split"))),
    "wrapped.json": lambda path: path.write_text(json.dumps({"version": 1, "rows": FRAME.to_dicts()})),
    "nan.jsonl": lambda path: path.write_text("\n\n".join(map(json.dumps, PANDAS.to_dict("records")))),
    "d.xlsx": FRAME.write_excel,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_values(table, refusal, tmp_path, name):
    WRITERS[name](tmp_path / name)
    opened = table(path=name)
    assert opened.columns == ("y", "score")
    chunks = [pickle.loads(pickle.dumps(chunk))() for chunk in opened.chunks(["score", "y"], 2)]
    for frame in (opened.read(["score", "y"]), pl.concat(chunks)):
        assert frame["y"].to_list() == FRAME["y"].to_list()
        assert pickle.loads(pickle.dumps(opened)).numbers(frame["score"]).to_list() == FRAME["score"].to_list()
    assert opened.streams == (name.lower() in ("d.parquet", "d.arrow") or name.endswith(("jsonl", "lines.json")))
    whole = (tmp_path / name).read_bytes()
    for damaged in (b"", whole[: len(whole) // 2 + 3]):
        message = refusal(damaged, name)
        assert message.startswith(name)
        assert str(tmp_path) not in message


def test_parquet_chunks_hold_no_rows(table, tmp_path):
    pl.DataFrame({"y": range(100_000)}).write_parquet(tmp_path / "d.parquet")
    opened = table(path="d.parquet")
    assert opened.estimated_rows() == 100_000
    assert max(len(pickle.dumps(chunk)) for chunk in opened.chunks(["y"], 50_000)) < 5000


def test_json_faults_have_their_line(table, refusal):
    assert table('{"y": 1}\n\n{"y": "a", "score": 2}\n', "d.jsonl").locate(1) == "d.jsonl, line 3"
    assert "line 3: not valid JSON" in refusal('{"y": 1}\n{"y": 2}\n{"y"\n', "d.jsonl")
    assert "line 3: each line" in refusal('{"y": 1}\n{"y": 2}\n[3]\n', "d.jsonl")
    assert "not a table" in refusal('{"y": [1], "score": [1, 2]}', "d.json")


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 1, row)
                if "#DIV/0!" in row:
                    sheet.write_formula(at, 1 + row.index("#DIV/0!"), "=1/0", None, "#DIV/0!")


def test_a_worksheet_as_people_keep_it(table, tmp_path):
    day = datetime(2026, 12, 1)
    rows = [
        [],
        ["December"],
        [],
        [" Y", "Score", "day"],
        [1, "0,5", day],
        [],
        [True, 2, day],
        ["007", "high", day],
    ]
    workbook(tmp_path / "d.xlsx", Notes=[["Read me"]], Data=rows)
    opened = table(path="d.xlsx")
    frame = opened.read(opened.columns)
    assert frame.select("Y", "Score").rows() == [("1", "0,5"), ("true", "2"), ("007", "high")]
    assert frame["day"][0].startswith("2026-12-01")
    with pytest.raises(RefusedError, match="sheet 'Data', row 8, column 'Score': 'high'"):
        opened.numbers(frame["Score"])


def test_error_cells_are_missing_values(table, tmp_path):
    workbook(tmp_path / "d.xlsx", Data=[["y", "score"], [1, "#DIV/0!"], [0, 0.5]])
    assert table(path="d.xlsx").read(["score"])["score"].to_list() == [None, "0.5"]


def test_several_fitting_sheets_need_a_choice(table, refusal, tmp_path):
    workbook(tmp_path / "d.xlsx", train=[["y", "p"], ["a", "a"]], test=[["y", "p"], ["b", "b"]])
    assert holds(refusal(path="d.xlsx"), "'train', 'test'", "`read: {sheet: train}`")
    assert fed(tmp_path, "d.xlsx", "{target: y, read: {sheet: train}}").truth == ["a"]
    assert "Did you mean 'test'" in refusal(path="d.xlsx", read={"sheet": "tst"})
    for sheet in ("Test", 2):
        assert table(path="d.xlsx", read={"sheet": sheet}).read(["y"]).item() == "b"


def test_polars_frames_are_not_copied():
    frame = pl.DataFrame({"^a$": [0.5, 1.5], "*": ["x", "y"]})
    opened = frame_table(frame, "data")
    address = opened.numbers(opened.read(["^a$"]).to_series()).to_numpy().ctypes.data
    assert address == frame.to_series().to_numpy().ctypes.data
    assert frame_table(frame.lazy(), "data", '"^a$" > 1').read(["*"]).rows() == [("y",)]


def test_a_pickled_table_leaves_its_frame_behind():
    opened = frame_table(pl.DataFrame({"y": range(100_000)}), "data")
    opened.read(["y"])
    assert len(sent := pickle.dumps(opened)) < 5000
    assert pickle.loads(sent).locate(16) == "data, row 17"


def test_pandas_frames_need_no_pyarrow():
    script = """
import sys; sys.modules["pyarrow"] = None
import datetime, pandas as pd
from evalreport.data.tables import frame_table
frame = pd.DataFrame({
    0: ["a", None], "kind": pd.Categorical([2, None]), "n": pd.array([1, None], "Int64"),
    "x": [0.5, float("nan")], "mixed": [1, "b"], "at": pd.to_datetime(["2026-01-01 23:00+02:00", None]),
}, index=pd.Index([7, 8], name="id"))
table = frame_table(frame, "data")
assert table.columns == ("id", "0", "kind", "n", "x", "mixed", "at")
first, second = table.read(table.columns).rows()
assert first == (7, "a", 2, 1, 0.5, "1", datetime.datetime(2026, 1, 1, 23)), first
assert second == (8, None, None, None, None, "b", None), second
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_other_objects_are_refused():
    with pytest.raises(RefusedError, match="not list"):
        frame_table([1], "data")


def test_an_option_that_the_format_ignores_is_refused(refusal):
    assert "`read.sheet` has no effect" in refusal("y\na\n", read={"sheet": 2, "encoding": "cp1252", "decimal": ","})


RARE_TYPES = {
    "list view": (pa.array([[1], []], pa.list_view(pa.int64())), [[1], []]),
    "runs": (pa.RunEndEncodedArray.from_arrays([2], ["a"]), ["a", "a"]),
    "union": (pa.UnionArray.from_sparse(pa.array([0, 1], "int8"), [pa.array([1, 2]), pa.array("ab")]), ["1", "b"]),
}


@pytest.mark.parametrize(("path", "kind"), [("d.parquet", "list view"), *(("d.arrow", kind) for kind in RARE_TYPES)])
def test_a_type_that_polars_lacks(table, tmp_path, path, kind):
    column, values = RARE_TYPES[kind]
    write = parquet.write_table if path == "d.parquet" else feather.write_feather
    write(pa.table({"rare": column, "y": [3, 4]}), tmp_path / path)
    assert table(path=path).read(["y", "rare"]).to_dict(as_series=False) == {"y": [3, 4], "rare": values}


@pytest.mark.parametrize(("path", "write"), [("d.parquet", parquet.write_table), ("d.arrow", feather.write_feather)])
def test_a_repeated_name_matters_only_if_it_is_used(table, refusal, tmp_path, path, write):
    write(pa.table([[1], [2], [3], [4]], names=["x", "y", "x", "score"]), tmp_path / path)
    assert table(path=path).read(["score", "y"]).rows() == [(4, 2)]
    assert "both named 'x'" in refusal(path=path, wanted=["x"])
