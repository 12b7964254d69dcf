import json
import pickle
import uuid
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import evalreport
from evalreport.common.errors import RefusedError
from evalreport.config import load_config
from evalreport.data.columns.finding import open_layout
from evalreport.data.columns.sources import Sources
from evalreport.data.tables import frame_table

ROWS = [
    {"doc": {"answer": 'A "é"\x01\\frac', "p.norm": 0.25}, "resps": [["B"]], "out": [{"label": "x"}], "p": [0.1, 0.9]},
    {"doc": {"answer": "it's", "p.norm": None}, "resps": [[]], "out": [{"label": "y"}], "p": [0.7, 0.3]},
]
WRITERS = {
    "d.parquet": lambda path: pl.DataFrame(ROWS).write_parquet(path),
    "d.jsonl": lambda path: pl.DataFrame(ROWS).write_ndjson(path),
    "nan.jsonl": lambda path: path.write_text("\n".join(map(json.dumps, ROWS)).replace("null", "NaN")),
    "d.json": lambda path: path.write_text(json.dumps(ROWS)),
    "pandas.csv": lambda path: pd.DataFrame(ROWS).to_csv(path),
}


@pytest.mark.parametrize("name", [*WRITERS, "frame"])
def test_dotted_paths_and_lists_of_one_item(table, tmp_path, name):
    if name in WRITERS:
        WRITERS[name](tmp_path / name)
    opened = table(path=name) if name in WRITERS else frame_table(pd.DataFrame(ROWS), "data")
    names = [opened.find(name) for name in ("Doc.Answer", "doc.p.norm", "resps", "out.label", "out.0.label", "p.1")]
    assert names == ["doc.answer", "doc.p.norm", "resps", "out.label", "out.0.label", "p.1"]
    assert [opened.find(name) for name in ("doc.answr", "p.2", "doc.answer.x", "doc.")] == [None] * 4
    assert opened.paths("doc") == ["doc.answer", "doc.p.norm"]
    streamed = pl.concat(pickle.loads(pickle.dumps(chunk))() for chunk in opened.chunks(names, 1))
    for frame in (opened.read(names), streamed):
        assert frame["doc.answer"].to_list() == ['A "é"\x01\\frac', "it's"]
        assert opened.numbers(frame["doc.p.norm"]).to_list() == [0.25, None]
        assert opened.numbers(frame["p.1"]).to_list() == [0.9, 0.3]
        assert opened.single(frame["resps"]).to_list() == ["B", None]
        assert frame["out.label"].to_list() == frame["out.0.label"].to_list() == ["x", "y"]
        assert "B" in str(frame["resps"][0]) and str(frame["resps"][0]) != "B"
    assert opened.where("doc.p.norm > 0.1 and resps = 'B'", "here").read(["out.label"]).item() == "x"


def test_a_column_of_the_very_name_wins(table):
    assert table('{"a": {"b": 1}, "a.b": 2}\n' * 2, "d.jsonl").read(["a.b"])["a.b"].to_list() == ["2", "2"]


def test_text_in_brackets_is_no_list(table):
    cells = ["[MASK]", "[0, 10)", "[1, null]", '["a", "b"]', "[A] or [B]", "['a', 'b']", "[1.]", "['B']", "[]", "[?]"]
    assert table("y\na\n").single(pl.Series(cells)).to_list() == [*cells[:6], "1.", "B", None, "[?]"]


def test_several_items_are_refused_with_the_path_to_one(tmp_path, table):
    pl.DataFrame({"y": ["a", "b"], "p": [["a"], ["a", "b"]]}).write_parquet(tmp_path / "d.parquet")
    with pytest.raises(RefusedError, match=r"row 2, column 'p'.*`p\.0`"):
        (opened := table(path="d.parquet")).single(opened.read(["p"]).to_series())
    with pytest.raises(RefusedError, match=r"line 2.*several items.*`a\.0\.b`"):
        table('{"a": [{"b": 1}]}\n{"a": [{"b": 1}, {"b": 2}]}\n', "d.jsonl").read(["a.b"])


def test_maps_and_arrays(table, tmp_path):
    scores = pa.array([[("cat", 0.25), ("dog", 0.75)]], pa.map_(pa.string(), pa.float64()))
    pq.write_table(pa.table({"p": scores}), tmp_path / "d.parquet")
    assert table(path="d.parquet").read(["p.dog"]).item() == 0.75
    assert frame_table(pd.DataFrame({"p": [np.array([0.5, 1.5]), None]}), "d").read(["p.1"]).rows() == [
        ("1.5",),
        (None,),
    ]


def test_a_repeated_name_matters_only_if_it_is_used(table, refusal):
    opened = table("note,y,note\na,1,b\n")
    assert opened.read(["y"]).item() == "1"
    with pytest.raises(RefusedError, match="columns 1 and 3 are both named 'note'"):
        opened.read(["note"])
    assert "both named 'y'" in refusal("a,y,y\n1,2,3\n")


@pytest.mark.parametrize("ending", ["parquet", "arrow"])
def test_types_that_polars_lacks(table, tmp_path, ending):
    columns = {
        "y": [1],
        "at": pa.array([datetime(2026, 1, 31, 20)], pa.timestamp("us", "+05:30")),
        "odd": pa.array([datetime(2026, 1, 31)], pa.timestamp("us", "Mars/Olympus")),
        "id": pa.array([uuid.UUID(int=255).bytes], pa.uuid()),
        "doc": pa.array(['{"a": 1}'], pa.json_()),
    }
    if ending == "parquet":
        pq.write_table(pa.table(columns), tmp_path / "d.parquet")
    else:
        rows = pa.table({**columns, "wait": pa.array([(1, 2, 3)], pa.month_day_nano_interval())})
        with pa.ipc.new_file(tmp_path / "d.arrow", rows.schema) as writer:
            writer.write(rows)
    opened = table(path=f"d.{ending}", filter=f"date(at) = '2026-02-01' and id = '{uuid.UUID(int=255)}'")
    assert opened.read(["y", "at", "doc.a"]).row(0) == (1, "2026-02-01 01:30:00+05:30", "1")
    with pytest.raises(RefusedError, match=r"'odd'.*Mars/Olympus.*unknown time zone"):
        opened.read(["odd"])


def test_pandas_periods_and_intervals_read_as_pandas_prints_them(table, tmp_path):
    times = pd.Series(pd.to_datetime(["1969-05-01 10:20:30", "2026-12-25 23:59:59"]))
    frequencies = ["Y", "Q", "Q-MAR", "M", "W", "W-WED", "D", "h", "min", "s"]
    frame = pd.DataFrame({frequency: times.dt.to_period(frequency) for frequency in frequencies})
    frame["bin"] = pd.arrays.IntervalArray.from_breaks([0, 2, 6])
    frame.to_parquet(tmp_path / "d.parquet")
    for opened in (table(path="d.parquet"), frame_table(frame, "data")):
        assert opened.read(list(frame)).rows() == [tuple(map(str, row)) for row in frame.to_numpy()]


def test_patterns_hints_and_features_know_dotted_paths(tmp_path):
    rows = [{"doc": {"y": y, "p": {"a": p, "b": 1 - p}}, "x": p} for y, p in [("a", 0.75), ("b", 0.5), ("a", 0.25)]]
    pl.DataFrame(rows).write_ndjson(tmp_path / "d.jsonl")
    config = {"datasets": {"d": {"path": str(tmp_path / "d.jsonl"), "target": "doc.y"}}, "metrics": "roc_auc"}
    config |= {"models": {"m": {"scores": "doc.p.{class}"}}, "report": {"sections": []}}
    assert set(evalreport.evaluate(config).metrics.filter(model="m")["value"]) == {0.5}
    # The column that holds the target would give it away.
    assert [column.name for column in open_layout(Sources(load_config(config)[0], "d")).features] == ["x"]
    config["datasets"]["d"]["target"] = "doc.yy"
    with pytest.raises(RefusedError, match=r"Did you mean 'doc\.y'"):
        evalreport.evaluate(config)
