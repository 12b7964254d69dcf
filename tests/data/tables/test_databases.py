import os
import pickle
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from datetime import date
from pathlib import Path, PureWindowsPath

import polars as pl
import pytest

from evalreport.data.tables.sources import databases

PASSWORD = "s3cret-word"


@pytest.fixture
def sqlite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a #1.db")) as connection, connection:
        connection.execute("create table t (y, score)")
        connection.executemany("insert into t values (?, ?)", [(1, None), (0, 1), ("cat", 0.5)])
    return "sqlite:///a #1.db"


def test_sqlite_values_may_change_type_between_batches(table, sqlite, monkeypatch):
    monkeypatch.setattr(databases, "_BATCH_CELLS", 2)
    opened = table(database=sqlite, query="select * from t;")
    assert opened.read(opened.columns).rows() == [("1", None), ("0", 1.0), ("cat", 0.5)]
    assert pickle.loads(pickle.dumps(opened)).locate(2) == f"{sqlite}, row 3"


def test_every_pass_sees_the_same_rows(table, sqlite):
    opened = table(database=sqlite, query="select random() as y from t")
    assert pl.concat(chunk() for chunk in opened.chunks(["y"], 2)).equals(opened.read(["y"]))


def test_sqlite_writes_nothing(refusal, sqlite, tmp_path):
    before = (tmp_path / "a #1.db").read_bytes()
    for query in (
        "delete from t",
        "with one as (select 1) delete from t where y in (select * from one) returning y",
        "create temp table u as select 1",
        "pragma user_version = 3",
        f"vacuum into '{tmp_path}/new.db'",
        f"attach '{tmp_path}/new.db' as other",
    ):
        assert "one SELECT" in refusal(database=sqlite, query=query)
    assert "there is no file" in refusal(database="sqlite:///new.db", query="select 1")
    assert not (tmp_path / "new.db").exists()
    assert (tmp_path / "a #1.db").read_bytes() == before


def test_sqlite_table_functions_and_full_text_search(table, sqlite, tmp_path):
    with closing(sqlite3.connect(tmp_path / "a #1.db")) as connection, connection:
        for version in ("fts4", "fts5"):
            connection.execute(f"create virtual table {version}_notes using {version}(y)")
            connection.execute(f"insert into {version}_notes values ('a cat'), ('a dog')")
    for query in (
        "select value as y from json_each('[\"a cat\"]')",
        "select y from fts4_notes where y match 'cat'",
        "with found as (select y from fts5_notes('cat')) select * from found",
    ):
        assert table(database=sqlite, query=query).read(["y"]).item() == "a cat"


def test_a_unc_path_leaves_the_host_of_the_uri_empty(sqlite, tmp_path):
    assert databases.file_uri(PureWindowsPath(r"\\server\share\a #1.db")) == "file:////server/share/a%20%231.db"
    assert databases.file_uri(PureWindowsPath(r"C:\data\a.db")) == "file:///C:/data/a.db"
    with closing(sqlite3.connect(databases.file_uri(Path(f"/{tmp_path}/a #1.db")), uri=True)) as connection:
        assert connection.execute("select count(*) from t").fetchone() == (3,)


def test_bad_queries_are_refused(refusal, sqlite):
    assert "no such table: u" in refusal(database=sqlite, query="select * from u")
    assert "both named 'y'" in refusal(database=sqlite, query="select y, y from t")
    assert "no rows" in refusal(database=sqlite, query="select * from t where 0")
    assert "mysql://me:***@host/db should look like" in refusal(database="mysql://me:word@host/db", query="select 1")


@pytest.fixture(scope="module")
def postgres():
    """The address of a throwaway server on loopback."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if programs is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Debian's postgresql is not installed")
    # The server refuses to run as root, and pytest's own folders are private to their owner.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs.with_name(program), "-D", "data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "reader", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync")
        run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield f"postgresql://reader:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def test_postgres_types(table, postgres):
    query = """select 'cat'::varchar as y, 0.25::numeric(4, 2) as score, true as ok, date '2026-12-01' as day,
        'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid as id, '100%' as note -- a comment"""
    opened = table(database=postgres, query=query)
    frame = opened.read(opened.columns)
    assert opened.numbers(frame["score"]).item() == 0.25
    assert frame.drop("score").row(0) == (
        "cat",
        True,
        date(2026, 12, 1),
        "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
        "100%",
    )
    assert PASSWORD not in opened.name
    assert PASSWORD.encode() not in pickle.dumps(opened)


def test_no_unused_postgres_column_fails_a_query(table, postgres):
    query = """select 1 as y, 2 as n, 3 as n, interval '90 minutes' as wait, 'infinity'::timestamp as until,
        array[0.25, 0.75] as p, '{"a": {"b": 2}}'::jsonb as doc, point(1, 2), int4range(1, 2), row(1, 'a') as pair,
        '10:00+02'::timetz, 'NaN'::numeric as nan, null as nothing, array[now()] as times, 5 as nulls, 6 as query"""
    opened = table(database=postgres, query=query)
    assert opened.read(["y", "wait", "until", "p.1", "doc.a.b"]).row(0) == (1, 5400, None, "0.75", "2")


def test_postgres_rows_arrive_in_order(table, postgres):
    opened = table(database=postgres, query="select n as y from generate_series(1, 300000) n;", filter="y > 10")
    assert pl.concat(chunk() for chunk in opened.chunks(["y"], 100_000))["y"].to_list() == list(range(11, 300_001))


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("select * from absent", "does not exist"),
        ("select 1 / (3000000 - n) as y from generate_series(1, 3000000) n", "division by zero"),
        ("select current_setting('transaction_read_only')::int as y", 'integer: "on"'),
        ("create table t (y int)", "syntax error"),
        ("select 1 as y, 2 as y", "both named 'y'"),
    ],
)
def test_postgres_failures_are_refusals(refusal, postgres, query, words):
    assert words in refusal(database=postgres, query=query)


def test_a_failed_login_shows_no_secret(refusal, postgres, monkeypatch):
    monkeypatch.setenv("DATABASE", postgres.replace(PASSWORD, "wrong-word"))
    message = refusal(database="${DATABASE}", query="select 1")
    assert "authentication failed" in message
    assert not any(secret in message for secret in ("wrong-word", "reader", "127.0.0.1"))
