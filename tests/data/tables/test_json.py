import json

import pandas as pd
import pytest

ROWS = [{"y": "a", "score": 0.25}, {"y": "b", "score": 0.5}, {"y": "a", "score": 0.75}]
READ = {"y": ["a", "b", "a"], "score": ["0.25", "0.5", "0.75"]}
OTHER = [{"name": "accuracy", "score": 1}] * 3


def columns(table):
    return table.read(["y", "score"]).to_dict(as_series=False)


@pytest.mark.parametrize("index", [[0, 1, 2], ["q1", "q2", "q3"]])
@pytest.mark.parametrize("orient", ["index", "columns", "split", "records", "table"])
def test_every_layout_that_pandas_writes(table, orient, index):
    text = pd.DataFrame(ROWS, index).to_json(orient=orient)
    assert columns(table(text, "d.json")) == READ
    assert table(text, "d.json", wanted=()).columns[-2:] == ("y", "score")
    if orient in ("index", "columns", "table"):
        assert table(text, "d.json").read(["index"])["index"].to_list() == list(map(str, index))


@pytest.mark.parametrize(
    "document",
    [
        {"metrics": OTHER, "samples": ROWS},
        {"version": 3, "results": {"prompts": OTHER, "results": ROWS}},
        {"config": {"seed": 1}, "results": {"outputs": ROWS}},
        {"data": pd.DataFrame(ROWS).to_dict("list")},
        {**pd.DataFrame(ROWS).to_dict("list"), "notes": OTHER},
    ],
)
def test_the_rows_are_the_list_with_the_columns(table, document):
    assert columns(table(json.dumps(document), "d.json")) == READ


@pytest.mark.parametrize("rows", [ROWS, pd.DataFrame(ROWS).to_dict("list")])
def test_two_lists_with_the_columns_need_a_path(table, refusal, rows):
    text = json.dumps({"train": rows, "test": rows})
    assert "'train', 'test'. Choose one, as in `read: {rows: train}`" in refusal(text, "d.json")
    assert columns(table(text, "d.json", read={"rows": "test"})) == READ


def test_a_path_passes_through_lists_and_keys_with_dots(table, refusal):
    text = json.dumps({"runs": [{"v1.2": ROWS[:1]}, {"v1.2": ROWS}], "seed": 1})
    assert columns(table(text, "d.json", read={"rows": "runs.1.v1.2"})) == READ
    assert "no key 'run', which `read.rows` names. Did you mean 'runs'?" in refusal(
        text, "d.json", read={"rows": "run"}
    )
    assert "seed, is not a table" in refusal(text, "d.json", read={"rows": "seed"})


def test_keys_that_first_occur_late(table):
    early = json.dumps({"y": "a", "doc": {"note": "x" * 900, "größe": 0}}) + "\n"
    late = json.dumps({"y": "b", "größe": 2, "doc": {"topic": "law"}})
    opened = table(early * 1500 + late, "d.jsonl", wanted=("y", "größe", "note", "doc.topic"))
    assert opened.find("note") is None
    assert opened.read([opened.find("größe"), opened.find("doc.topic")]).rows()[-2:] == [(None, None), ("2", "law")]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_each_line_is_a_row_even_an_empty_one(table, end):
    lines = ["text", "", 'He said, "go', "NA", "a\u2028b\tc", ""]
    opened = table("\ufeff" + end.join(lines) + end, "d.txt", read={"lines": True})
    assert opened.read(["text"])["text"].to_list() == lines
    assert (opened.locate(2), opened.warnings) == ("d.txt, line 3", [])
