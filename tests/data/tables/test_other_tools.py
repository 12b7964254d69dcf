"""Files as Orange, Weka, pandas, NumPy and spreadsheets write them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import pyxlsbwriter
import xlwt

from evalreport.data.tables import frame_table

ARFF = """% Synthetic rows
@RELATION 'a test'

@attribute 'the note' string
@ATTRIBUTE y{'a, b',c}
@attribute day date "yyyy-MM-dd"
@attribute score\treal
@data
'it\\'s', 'a, b', 2026-12-25, 0.5
% a comment

"?",c,?,?
"""


def test_arff(table, refusal):
    opened = table(ARFF, "d.arff")
    assert opened.columns == ("the note", "y", "day", "score")
    assert opened.read(opened.columns).rows() == [("it's", "a, b", "2026-12-25", "0.5"), ("?", "c", None, None)]
    assert opened.locate(1) == "d.arff, line 12"
    for row, words in {"a,c": "4 values", "'a,c,?,1": "4 values", "{1 c}": "sparse", "a,c,?,1,{2}": "weights"}.items():
        assert "line 13" in (message := refusal(ARFF + row, "d.arff")) and words in message
    assert "@data" in refusal("y,score\n1,2\n", "d.arff")


@pytest.mark.parametrize(
    "lines",
    [
        "discrete\tcontinuous\nclass\t",
        "no yes\tcontinuous\n\t",
        "d\tc\n",
        "d\tc\nclass\tmeta unit=m",
        "no yes\tc\nclass\t",
    ],
)
def test_oranges_types_and_roles_are_not_rows(table, lines):
    opened = table(f"y\tscore\n{lines}\nyes\t1\nno\t0\n", "d.tab")
    assert opened.read(["y"])["y"].to_list() == ["yes", "no"]


@pytest.mark.parametrize(
    "rows", ["c,d\nc,m\nd,d\nc,c\n", "time,time\nclass,class\ntime,class\nclass,time\n", "c,d\nc,c\nd,c\n"]
)
def test_labels_that_look_like_oranges_types_are_rows(table, rows):
    assert table("y,score\n" + rows).read(["y"]).height == rows.count("\n")


def test_wekas_predictions(table):
    title = "\n=== Predictions on test data ===\n\n"
    for header in ("inst#,actual,predicted,error,distribution", "inst#,actual,predicted,error,distribution,"):
        opened = table(f"{title}{header}\n1,1:a,1:a,,*0.9,0.1\n2,1:a,2:b,+,0.2,*0.8\n\n", wanted=["actual"])
        scores = opened.read(["distribution", "distribution_2"])
        assert [opened.numbers(column).to_list() for column in scores] == [[0.9, 0.2], [0.1, 0.8]]
    lined_up = "  inst#  actual  predicted error prediction\n  1  1:a  1:a       0.9 \n  2  1:a  2:b   +   0.8 \n"
    opened = table(title + lined_up, wanted=["actual", "predicted"])
    assert opened.read(["predicted", "prediction"]).rows() == [("1:a", "0.9"), ("2:b", "0.8")]


@pytest.mark.parametrize(
    "rows", ["1 0.5\n0 0.25\n1 1\n", "  1   0.5 \n  0   0.25\n\n  1   1\n", '"1" 0.5 \n0  0.25\n1 1']
)
def test_columns_divided_by_spaces(table, rows):
    for opened in (
        table("y score\n" + rows, "a.txt"),
        table("y score\n" + rows, "b.txt", wanted=()),
        table(rows, "c.txt", read={"header": ["y", "score"]}),
        table(rows, "d.txt", read={"header": False}, wanted=["column_1", "column_2"]),
    ):
        assert opened.read(opened.columns).rows() == [("1", "0.5"), ("0", "0.25"), ("1", "1")]


def test_one_column_of_phrases_is_not_divided(table, tmp_path):
    for names, read in (("the label\n", {}), ("", {"header": False}), ("", {"header": ["y"]})):
        opened = table(names + "class 1\nclass 2\nclass 1\n", wanted=["the label", "column_1"], read=read)
        assert len(opened.columns) == 1
    np.savetxt(tmp_path / "d.txt", [[1, 0.5], [0, 0.25]], header="y score")
    assert table(path="d.txt").read(["score"]).cast(float).rows() == [(0.5,), (0.25,)]


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 11, 2), pd.Index([5, 9, 7])])
@pytest.mark.parametrize("name", [None, "id"])
def test_a_pandas_index_is_a_column(table, tmp_path, index, name):
    frame = pd.DataFrame({"y": list("abc")}, index=index.rename(name))
    frame.to_parquet(tmp_path / "d.parquet")
    frame.to_csv(tmp_path / "d.csv")
    for opened in (table(path="d.parquet"), table(path="d.csv"), frame_table(frame, "data")):
        assert set(opened.columns) == {"y", name} - {None}
        chunks = opened.chunks([opened.find(name or "index")], 2)
        assert pl.concat(chunk() for chunk in chunks).to_series().cast(int).to_list() == index.tolist()


SHEET = [["y", "score"], ["007", 0.1234567890123456], ["é", 2]]


def write_xls(path):
    sheet = (book := xlwt.Workbook()).add_sheet("Data")
    for (row, column), value in np.ndenumerate(np.array(SHEET, object)):
        sheet.write(row, column, value)
    book.save(path)


def write_xlsb(path):
    with pyxlsbwriter.XlsbWriter(str(path)) as book:
        book.add_sheet("Data")
        book.write_sheet(SHEET)


def write_ods(path):
    pd.DataFrame(SHEET).to_excel(path, header=False, index=False)


@pytest.mark.parametrize("write", [write_xls, write_xlsb, write_ods])
def test_other_workbooks(table, refusal, tmp_path, write):
    write(path := tmp_path / write.__name__.replace("_", "."))
    opened = table(path=path.name)
    assert opened.read(["y", "score"]).rows() == [("007", "0.1234567890123456"), ("é", "2")]
    assert "workbook" in refusal(path.read_bytes()[:700], path.name)


@pytest.mark.parametrize(
    "text", ["| y | score |\n|:--|--:|\n| a | 1 |\n", "y,score\n-,-----\na,1\n", "y | score\n--+---\na | 1\n"]
)
def test_a_line_of_dashes_under_the_header_is_no_row(table, text):
    assert table(text).read(["y", "score"]).rows() == [("a", "1")]


def test_quantile_levels_may_be_most_of_the_names(table):
    assert table("sold,0.1,0.5,0.9\n3,1,2.5,4\n", wanted=()).columns == ("sold", "0.1", "0.5", "0.9")
