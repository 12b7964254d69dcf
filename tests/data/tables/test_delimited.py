import bz2
import csv
import gzip
import importlib
import io
import lzma

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalreport.data.tables import text_files

CLEAN = "y,score\ncat,0.9\ndog,0.25\ncat,1.5\n"
ROWS = [("cat", 0.9), ("dog", 0.25), ("cat", 1.5)]
zstd = importlib.import_module(text_files.COMPRESSIONS[".zst"])


def values(table):
    y, score = table.read([table.find("y"), table.find("score")])
    return list(zip(y, table.numbers(score), strict=True))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.strip(),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " "),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Scores, December\nExported;today\n\n" + CLEAN + ",\n\n",
        "score\n" + CLEAN,
        '5" disks,\n' + CLEAN,
        CLEAN.replace("y,score", " Y ,SCORE\u00a0"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("score", "score,"),
        "y,score\ncat,0.9,\ndog,0.25,\ncat,1.5,\n",
        ",y,score\n0,cat,0.9\n1,dog,0.25\n2,cat,1.5\n",
        "Unnamed: 0,y,score\n0,cat,0.9\n1,dog,0.25\n2,cat,1.5\n",
        '"y" "score"\n"1" "cat" 0.9\n"2" "dog" 0.25\n"3" "cat" 1.5\n',
        '"y","score"\n"cat","0,9"\n"",""\n"dog","0,25"\n"cat","1,5"\n',
        '"y" , "score"\n"cat" , 0.9\n"dog" , 0.25\n"cat" , 1.5\n',
        "y,score\ncat,0.9\ny,score\ndog,0.25\n\ufeffy,score\ncat,1.5\n",
        "y,score\ncat,0.9\ny,score\ndog,0.25\ncat,1.5\n",
        "y,score\ncat,90%\ndog,25 %\ncat,150%\n",
    ],
)
def test_a_file_as_saved_reads_like_the_clean_one(table, content):
    opened = table(content)
    assert len(opened.columns) == 2
    assert values(opened) == ROWS


@pytest.mark.parametrize(
    "content",
    [
        "Report\n\na;b;c\n1,5;2;3\n4;5,5;6\n",
        "Report,,\nMade,2026,\n,,\na,b,c\n1,2,3\n4,5,6\n",
        "# made by a tool, version 2\na\tb\tc\nx y\t2\t3\nz\t5\t6\n",
        ",a,b,c\n0,1,2,3\n1,4,5,6\n",
        "a,b,c\nx,,\ny,u,v\n",
    ],
)
def test_the_header_is_found_without_any_names(table, content):
    opened = table(content, wanted=())
    assert opened.read(opened.columns).shape == (2, 3)
    assert opened.columns == ("a", "b", "c")


def test_one_column_of_decimal_commas_or_phrases(table):
    opened = table("score\n0,5\n1\n0,25\n")
    assert opened.numbers(opened.read(["score"])["score"]).to_list() == [0.5, 1, 0.25]
    assert table("y\nbig cat\nold dog\n").read(["y"])["y"].to_list() == ["big cat", "old dog"]


@pytest.mark.parametrize(("ending", "codec"), [("gz", gzip), ("zst", zstd), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files_are_read_whole_or_refused(table, refusal, ending, codec):
    packed = codec.compress(CLEAN.encode())
    assert values(table(packed, f"d.csv.{ending}")) == ROWS
    assert "truncated" in refusal(packed[:-6], f"d.csv.{ending}")
    assert "damaged" in refusal(CLEAN, f"d.csv.{ending}")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_must_be_named(table, refusal, encoding):
    content = "y,score\nthé,1\n".encode(encoding)
    assert values(table(content, read={"encoding": encoding})) == [("thé", 1)]
    assert "read.encoding" in refusal(content)


def test_read_options(table):
    body = "junk;junk\ncat:0.9\n-:?\n"
    read = {"header": ["y", "score"], "skip_lines": 1, "separator": ":", "null_values": ["-", "?"]}
    assert values(table(body, read=read)) == [("cat", 0.9), (None, None)]
    assert table("1,2\n3,4\n", read={"header": False}).read(["column_2"]).rows() == [("2",), ("4",)]
    assert values(table(CLEAN, read={"header": ["y", "score"]})) == ROWS


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "d.csv is empty"),
        ("\n ,\n", "d.csv is empty"),
        ("y,score\n", "no rows"),
        ("y,score,y\n1,2,3\n", "columns 1 and 3 are both named 'y'"),
        ("y,score,note\n1,0.9,a\n0,0,35,b\n", "d.csv, line 3: this row has 4 fields"),
        ("y,score,note\n1,0.9,a\n0,0,35,\n", "line 3"),
        ("y,score\n1,0,9\n0,0,35\n", "line 2"),
        ("y,score,note\n1,0.9\n0,0,35,b\n", "line 2: this row has 2 fields"),
        ("note,y,score\na,1,0.9\na,b,0,0.3\n1,0.9\n", "line 3: this row has 4 fields"),
        ('y,score\n"a\nb",1\n\n0', "line 5: this row has 1 field"),
        ('y,score\n1,0.9\n0,"0.', "line 3: a quote is not closed"),
        ('y,score\n"a,1\nb,2\n"c,3\n', "line 2: a quote is not closed"),
        (b"y,score\na,1\n\xe9,2\n", "line 3: this is not utf-8"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "read: {header:"),
        ("high,high,2\nlow,high,3\n", "read.header"),
    ],
)
def test_bad_files_are_refused_with_their_line(refusal, content, words):
    assert words in refusal(content)


def test_text_stays_as_it_was_written(table):
    opened = table('y,^s.*$,*\n007,NA,5" disk\n1.0,nan,"a ""b"", c"\nx^,,\n')
    assert opened.read(opened.columns).rows() == [
        ("007", "NA", '5" disk'),
        ("1.0", "nan", 'a "b", c'),
        ("x^", None, None),
    ]
    assert opened.read(["*"]).height == 3


cells = st.text('ab ,;"\né', max_size=4)


@given(st.lists(st.tuples(cells, cells, cells), min_size=1, max_size=25), st.integers(1, 60), st.integers(1, 9))
def test_blocks_and_chunks_change_neither_rows_nor_lines(table, monkeypatch, rows, block_size, chunk_rows):
    monkeypatch.setattr(text_files, "BLOCK_SIZE", block_size)
    file, expected, lines = io.StringIO("Title\n\ny,score,note\n"), [], []
    file.seek(0, io.SEEK_END)
    for row in [*rows, ("last", "", "")]:
        if any(cell.strip() for cell in row):
            expected.append((row[2].strip() or None, row[0].strip() or None))
            lines.append(file.getvalue().count("\n") + 1)
        csv.writer(file, lineterminator="\n").writerow(row)
    opened = table(file.getvalue())
    assert opened.read(["note", "y"]).rows() == expected
    chunks = [chunk() for chunk in opened.chunks(["note", "y"], chunk_rows)]
    assert pl.concat(chunks).rows() == expected
    assert {chunk.height for chunk in chunks[:-1]} <= {chunk_rows}
    for row in (len(lines) // 2, len(lines) - 1):
        assert opened.locate(row) == f"d.csv, line {lines[row]}"


def test_rows_are_estimated_from_the_start_of_the_file(table, monkeypatch):
    monkeypatch.setattr(text_files, "BLOCK_SIZE", 50_000)
    assert table("y,score\n" + "cat,0.5\n" * 50_000).estimated_rows() == pytest.approx(50_000, rel=0.05)


def test_quotes_escaped_as_spark_does(table):
    opened = table('y,score\n"say \\"hi\\", then",1\n"C:\\",2\n')
    assert values(opened) == [('say "hi", then', 1), ("C:\\", 2)]


def test_a_header_is_not_counted_as_a_row_when_the_config_renames_it(table, refusal):
    content, names = "a,b\n1,1\n0,1\n", ["y", "score"]
    assert "`skip_lines: 1`" in refusal(content, read={"header": names})
    assert values(table(content, read={"header": names, "skip_lines": 1})) == [("1", 1), ("0", 1)]


def test_a_missing_value_keeps_its_row_in_a_file_of_one_column(table):
    assert table('y\na\n""\n\nb\n').read(["y"])["y"].to_list() == ["a", None, "b"]


def test_single_spaces_may_separate_empty_cells(table):
    rows = table("y score note\ncat  a\ndog 0.25 \n").read(["y", "score", "note"]).rows()
    assert rows == [("cat", None, "a"), ("dog", "0.25", None)]
