import polars as pl
import pytest

from evalreport.common.errors import RefusedError
from evalreport.data.tables import frame_table


def column(table, cells, other="x", **read):
    opened = table("y;score\n" + "".join(f"{other};{cell}\n" for cell in cells), read=read)
    return opened, opened.read(["score"])["score"]


@pytest.mark.parametrize(
    ("cells", "read", "expected"),
    [
        (["1e-3", "+2", ".5", "1.234"], {}, [0.001, 2, 0.5, 1.234]),
        (["0.5", "", "NA", "nan", "#N/A", "None"], {}, [0.5, None, None, None, None, None]),
        (["0,5", "1,234", "1,5E-3", "NA"], {}, [0.5, 1.234, 0.0015, None]),
        (["1.234,5", "2.000"], {}, [1234.5, 2000]),
        (["1,234.5", "2,000"], {}, [1234.5, 2000]),
        (["1\u202f234,5", "−0,5"], {}, [1234.5, -0.5]),
        (["$1,490", "-$920", "$-5", "($2,000)", "7", "NA"], {}, [1490, -920, -5, -2000, 7, None]),
        (["1.234,50\u00a0€", "-3 €"], {}, [1234.5, -3]),
        (["R$ 1.234,5", "R$ 2.000"], {}, [1234.5, 2000]),
        (["1,234"], {"decimal": ","}, [1.234]),
        (["1,234"], {"decimal": "."}, [1234]),
        (["1.234"], {"decimal": ","}, [1234]),
        (["-999", "7"], {"null_values": -999}, [None, 7]),
    ],
)
def test_numbers_as_people_write_them(table, cells, read, expected):
    opened, text = column(table, cells, **read)
    assert opened.numbers(text).to_list() == expected


def test_amounts_in_two_currencies_are_refused(table):
    opened, text = column(table, ["$5", "7", "€5"])
    with pytest.raises(RefusedError, match=r"line 4.*another currency than \$"):
        opened.numbers(text)


def test_the_other_columns_settle_a_doubtful_comma(table):
    opened, text = column(table, ["1,234"], other="0,5")
    assert opened.numbers(text).to_list() == [1.234]


@pytest.mark.parametrize(
    ("cells", "other", "words"),
    [
        (["0.5", "high"], "x", "d.csv, line 3, column 'score': 'high' is not a number"),
        (["0,5", "0,25", "high"], "x", "line 4, column 'score': 'high'"),
        (["7", "1,234"], "x", "line 3, column 'score': '1,234' may have a decimal mark or a thousands"),
        (["1.234"], "0,5", "'1.234' may have"),
        (["0.5", "0,6", "0.7"], "x", "line 3, column 'score': '0,6' has another decimal mark"),
        (["1,2,3"], "x", "not a number"),
    ],
)
def test_other_text_is_refused(table, cells, other, words):
    opened, text = column(table, cells, other)
    with pytest.raises(RefusedError, match=words):
        opened.numbers(text)


def test_a_chunk_names_the_line_in_the_whole_file(table):
    opened, text = column(table, ["1", "2", "x"])
    with pytest.raises(RefusedError, match="line 4"):
        opened.numbers(text.tail(1), first_row=2)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "NA", "9007199254740993"], pl.Series([1, None, 9007199254740993])),
        (["1", "2,5"], pl.Series([1.0, 2.5])),
        (["TRUE", "false", ""], pl.Series([True, False, None])),
        (["007", "8"], pl.Series(["007", "8"])),
        (["1", "5more"], pl.Series(["1", "5more"])),
        (["NA", "None"], pl.Series(["NA", "None"])),
    ],
)
def test_a_column_is_typed_only_if_every_value_agrees(table, cells, expected):
    opened, text = column(table, cells)
    typed = opened.typed(text)
    assert (typed.dtype, typed.to_list()) == (expected.dtype, expected.to_list())


def test_typed_columns_become_floats_without_nan():
    frame = pl.DataFrame({"a": pl.Series([0.5, float("nan")], dtype=pl.Float32), "b": [True, None], "c": [[1], [2]]})
    opened = frame_table(frame, "data")
    assert opened.numbers(frame["a"]).to_list() == [0.5, None]
    assert opened.numbers(frame["b"]).to_list() == [1, None]
    with pytest.raises(RefusedError, match="not one number"):
        opened.numbers(frame["c"])
