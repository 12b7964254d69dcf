import numpy as np
import polars as pl
import pytest

import evalreport
from evalreport import RefusedError

ROWS = pl.DataFrame(
    {"key": ["=1+1", "b", "c"], "y": ["@no", "yes", None], "p": [0.2, 0.4, 0.9], "said": ["yes", "yes", "@no"]}
)


def config(path, dataset, models, **top):
    keys = {"datasets": {"d": dataset}, "models": models, "export": {"rows": str(path)}}
    return keys | {"uncertainty": False, "report": {"sections": []}} | top


def classifiers(path):
    dataset = {"target": "y", "id": "key", "positive": "yes", "missing": "pending"}
    return config(path, dataset, {"a": {"score": "p"}, "b": {"prediction": "said"}})


def test_every_row_of_every_model(tmp_path):
    evalreport.evaluate(classifiers(tmp_path / "rows.parquet"), {"d": ROWS})
    assert pl.read_parquet(tmp_path / "rows.parquet").drop("dataset").rows() == [
        ("a", "=1+1", "@no", "@no", 0.2, pytest.approx(-np.log(0.8))),
        ("a", "b", "yes", "@no", 0.4, pytest.approx(-np.log(0.4))),
        ("a", "c", None, "yes", 0.9, None),
        ("b", "=1+1", "@no", "yes", None, 1),
        ("b", "b", "yes", "yes", None, 0),
        ("b", "c", None, "@no", None, None),
    ]


def test_text_stays_text_in_a_spreadsheet_and_an_export_is_replaced(tmp_path):
    for _ in range(2):
        evalreport.evaluate(classifiers(tmp_path / "rows.csv"), {"d": ROWS})
    assert pl.read_csv(tmp_path / "rows.csv").select("id", "truth").row(0) == ("'=1+1", "'@no")
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]


@pytest.mark.parametrize(
    ("columns", "model", "expected"),
    [
        ({"y": [1.5, 2.5], "m": [1.0, 4.0]}, "prediction", ["1.5", "1.0", "0.5"]),
        ({"y": [["a", "b"], []], "m": [["b"], ["a"]]}, "prediction", ['["a","b"]', '["b"]', "0.5"]),
        ({"y": ["a", "b"], "m": [-1, 4], "x": [0.0, 1.0]}, "cluster", ["a", None, None]),
    ],
)
def test_every_kind(tmp_path, columns, model, expected):
    dataset = {"target": "y", "task": "regression" if columns["y"][0] == 1.5 else None}
    evalreport.evaluate(config(tmp_path / "rows.csv", dataset, {"m": {model: "m"}}), {"d": pl.DataFrame(columns)})
    rows = pl.read_csv(tmp_path / "rows.csv", infer_schema=False)
    assert list(rows.select("id", "truth", "prediction", "loss").row(0)) == ["1", *expected]


def test_a_stream_numbers_the_files_rows(tmp_path):
    number = np.arange(500_000)
    pl.DataFrame({"y": number % 2, "p": number / 1e6, "kept": number % 5}).write_parquet(tmp_path / "d.parquet")
    dataset = {"path": str(tmp_path / "d.parquet"), "target": "y", "filter": "kept > 0"}
    keys = config(tmp_path / "rows.parquet", dataset, {"m": {"score": "p"}}, metrics=["f1"], engine={"memory": "64MB"})
    evalreport.evaluate(keys)
    rows = pl.read_parquet(tmp_path / "rows.parquet")
    assert np.array_equal(rows["id"], number[number % 5 > 0] + 1)
    assert np.allclose(rows["score"], (rows["id"] - 1) / 1e6)


def test_it_is_never_published_and_replaces_no_other_file(tmp_path):
    with pytest.raises(RefusedError, match="which is published"):
        evalreport.run(classifiers(tmp_path / "site/rows.csv"), tmp_path / "site", data={"d": ROWS})
    ROWS.write_csv(tmp_path / "mine.csv")
    with pytest.raises(RefusedError, match="is not an export"):
        evalreport.evaluate(classifiers(tmp_path / "mine.csv"), {"d": ROWS})
    assert pl.read_csv(tmp_path / "mine.csv").equals(ROWS)
