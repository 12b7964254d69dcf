"""However one table is saved, the evaluation is the same."""

import csv
import gzip
import io
import json
import sqlite3
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import evalreport

HEADER = ["truth", "guess", "net score", "region"]


def rows_of(seed, classes):
    random = np.random.default_rng(seed)
    regions = ["north", "süd, west", 'the "east"', "07", None]
    return [[classes[at % 2], classes[random.integers(2)], float(random.random()), regions[at % 5]] for at in range(30)]


def evaluated(source, classes, data=None):
    dataset = {"target": "truth", "positive": classes[1], "slices": "region", "filter": '"net score" > 0.05'}
    if classes == ("7", "07"):  # they look like one class, unless they are listed
        dataset["classes"] = list(classes)
    config = {
        "datasets": {"d": source | dataset},
        "models": {"m": {"prediction": "guess", "score": "net score"}},
        "metrics": ["f1", "roc_auc", "log_loss"],
        "uncertainty": False,
        "report": {"sections": []},
    }
    return evalreport.evaluate(config, data).metrics.select("metric", "class", "slice", "n", "value")


@cache
def clean(seed, classes):
    return evaluated({}, classes, {"d": pl.DataFrame(rows_of(seed, classes), HEADER, orient="row")})


def dressed(rows, draw):
    """The cells of a sheet as someone might keep it."""
    spell = draw(st.sampled_from([str, str.upper, " {} ".format]))
    cells = [[spell(name) for name in HEADER], *rows]
    if draw(st.booleans()):
        cells = [[at - 1 if at else None, *row] for at, row in enumerate(cells)]
    if draw(st.booleans()):
        cells = [[*row, None] for row in cells]
    for at in draw(st.lists(st.integers(1, len(cells)), max_size=2)):
        cells.insert(at, draw(st.sampled_from([[], [None] * len(cells[0])])))
    return draw(st.sampled_from([[], [["Export, December"], []], [["region", "all"]]])) + cells


def as_text(folder, rows, draw):
    separator, mark = draw(st.sampled_from(",;\t|")), draw(st.sampled_from(".,"))
    line_end, text = draw(st.sampled_from(["\n", "\r\n", "\r"])), io.StringIO()
    text.write(draw(st.sampled_from(["", f"sep={separator}{line_end}"])))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting).writerows(
        [str(cell).replace(".", mark) if isinstance(cell, float) else cell for cell in row]
        for row in dressed(rows, draw)
    )
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"]))
    name, pack = draw(st.sampled_from([("d.csv", bytes), ("d.txt", bytes), ("d.csv.gz", gzip.compress)]))
    (folder / name).write_bytes(pack(text.getvalue().encode(encoding)))
    return {"path": folder / name, "read": {} if encoding.startswith("utf-8") else {"encoding": encoding}}


def as_workbook(folder, rows, draw):
    with xlsxwriter.Workbook(folder / "d.xlsx") as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(dressed(rows, draw)):
            sheet.write_row(at, 0, row)
    return {"path": folder / "d.xlsx"}


def as_parts(folder, rows, draw):
    ending = draw(st.sampled_from(["parquet", "ipc", "ndjson", "json", "csv"]))
    for at, part in enumerate(pl.DataFrame(rows, HEADER, orient="row").iter_slices(draw(st.integers(1, 30)))):
        getattr(part, f"write_{ending}")(folder / f"{at}.{ending}")
    return {"path": folder}


def as_hive(folder, rows, draw):
    pl.DataFrame(rows, HEADER, orient="row").write_parquet(folder, partition_by="region")
    return {"path": folder}


def as_sparse_json(folder, rows, draw):
    records = ({name: cell for name, cell in zip(HEADER, row, strict=True) if cell is not None} for row in rows)
    (folder / "d.json").write_text("\n".join(map(json.dumps, records)))
    return {"path": folder / "d.json"}


def as_sqlite(folder, rows, draw):
    with closing(sqlite3.connect(folder / "d.db")) as connection, connection:
        connection.execute('create table t (truth, guess, "net score", region)')
        connection.executemany("insert into t values (?, ?, ?, ?)", rows)
    return {"database": f"sqlite:///{folder}/d.db", "query": "select * from t"}


@pytest.mark.parametrize(
    ("save", "examples"),
    [(as_text, 40), (as_workbook, 8), (as_parts, 12), (as_hive, 2), (as_sparse_json, 2), (as_sqlite, 2)],
)
def test_one_table_in_many_forms_gives_one_result(save, examples):
    @settings(max_examples=examples)
    @given(st.integers(0, 99), st.sampled_from([(0, 1), ("no", "yes"), ("NA", "café"), ("7", "07")]), st.data())
    def same(seed, classes, data):
        rows = rows_of(seed, classes)
        with tempfile.TemporaryDirectory() as folder:
            found = evaluated(save(Path(folder), rows, data.draw), classes)
        assert_frame_equal(found, clean(seed, classes), rel_tol=1e-12, abs_tol=0)

    same()


def test_pandas_gives_that_result_too():
    rows = rows_of(0, (0, 1))
    frames = (pd.DataFrame(rows, columns=HEADER), pl.DataFrame(rows, HEADER, orient="row"))
    assert_frame_equal(*(evaluated({}, (0, 1), {"d": frame}) for frame in frames))
