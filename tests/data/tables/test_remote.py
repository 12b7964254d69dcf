"""Buckets against SeaweedFS, and addresses against Python's web server, both on loopback."""

import gzip
import io
import os
import pickle
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import obstore
import polars as pl
import pytest

import evalreport
from evalreport.common.errors import RefusedError
from tests.data.tables.seaweed import KEY, SECRET

ROWS = pl.DataFrame({"y": [1, 0, 1, 0], "score": [0.9, 0.6, 0.55, 0.2]})


def saved(ending, rows=ROWS):
    content = io.BytesIO()
    getattr(rows, {"xlsx": "write_excel"}.get(ending, f"write_{ending.removesuffix('.gz')}"))(content)
    return gzip.compress(content.getvalue()) if ending.endswith(".gz") else content.getvalue()


@pytest.fixture(scope="module")
def bucket(s3_server):
    """A client of the bucket `nightly`, with the environment set to reach it."""
    if s3_server is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("SeaweedFS is not installed")
    address, log = s3_server
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", address)
        patch.setenv("AWS_ACCESS_KEY_ID", KEY)
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        client = obstore.store.S3Store("nightly", client_options={"allow_http": True}, retry_config={"max_retries": 0})
        for _ in range(600):
            with suppress(obstore.exceptions.BaseError, FileNotFoundError):
                client.put("ready", b"yes")  # SeaweedFS makes a bucket at its first file.
                break
            time.sleep(0.1)
        else:
            pytest.fail(log.read_text())
        yield client


@pytest.mark.parametrize("ending", ["csv", "csv.gz", "ndjson", "parquet", "ipc", "xlsx"])
def test_every_format_is_read_from_a_bucket(table, bucket, ending):
    bucket.put(f"one/a [1].{ending}", saved(ending))
    opened = table(path=f"s3://nightly/one/a [1].{ending}")
    sent = [pickle.dumps(chunk) for chunk in opened.chunks(["score"], 3)]
    assert not any(SECRET.encode() in chunk for chunk in sent)
    for frame in (opened.read(["score"]), pl.concat(pickle.loads(chunk)() for chunk in sent)):
        assert opened.numbers(frame["score"]).to_list() == ROWS["score"].to_list()
    assert opened.estimated_rows() == 4 or ending == "csv.gz"


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_folders_and_globs_in_a_bucket(table, refusal, bucket, ending):
    for key, y in {"day=a b/part-2": 2, "day=a b/part-10": 10, "day=c%2Fd/part-1": 1, "_temporary/part-0": 0}.items():
        bucket.put(f"{ending}/{key}.{ending}", saved(ending, pl.DataFrame({"y": [y]})))
    bucket.put(f"{ending}/day=a b/part-0.{ending}", b"")
    bucket.put(f"{ending}/_SUCCESS", b"")
    for path in ("", "/", "/*", f"/*/part-*.{ending}", f"/**/*.{ending}", "/day=*"):
        rows = table(path=f"s3://nightly/{ending}{path}").read(["y", "day"]).cast(pl.String).rows()
        assert rows == [("2", "a b"), ("10", "a b"), ("1", "c/d")], path
    assert "matches no data file" in refusal(path=f"s3://nightly/{ending}/*.{ending}")
    assert "there is no file" in refusal(path=f"s3://nightly/{ending}/absent.csv")
    assert "listed twice" in refusal(path=[f"s3://nightly/{ending}", f"s3://nightly/{ending}/*"])


@pytest.mark.parametrize("ending", ["csv", "parquet", "ipc"])
def test_an_object_that_is_replaced_is_refused_and_then_read_anew(table, bucket, ending):
    bucket.put(key := f"replaced.{ending}", saved(ending))
    opened = table(path=f"s3://nightly/{key}")
    opened.read(["y"])
    bucket.put(key, saved(ending, ROWS.reverse()))
    with pytest.raises(RefusedError, match="changed while"):
        opened.read(["y"])
    assert table(path=f"s3://nightly/{key}").read(["y"])["y"].cast(int).to_list() == [0, 1, 0, 1]


def test_a_delta_table_in_a_bucket(table, refusal, bucket, tmp_path):
    for _ in range(2):
        ROWS.write_delta(tmp_path / "t", mode="overwrite", delta_write_options={"partition_by": "y"})
    for file in tmp_path.glob("t/*/*"):
        bucket.put(file.relative_to(tmp_path).as_posix(), file)
    assert table(path="s3://nightly/t").read(["y", "score"]).sort("score").equals(ROWS.sort("score"))
    assert "Delta table 't'" in refusal(path="s3://nightly/t/y=1")


def test_wrong_credentials_are_not_shown(refusal, bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    for path in ("s3://nightly/ready", "s3://nightly/*.parquet", f"s3://{KEY}:{SECRET}@nightly/d.csv"):
        message = refusal(path=path)
        assert "credentials" in message
        assert not any(secret in message for secret in (KEY, SECRET, "wrong-secret"))


def test_no_credentials_and_no_metadata_service(refusal, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setitem(sys.modules, "boto3", None)
    assert "no credentials" in refusal(path="s3://nightly/d.csv")


class Guarded(SimpleHTTPRequestHandler):
    def do_GET(self):
        if "sig=t0ken" not in self.path and self.headers["Authorization"] != "Basic bWU6dDBrZW4=":
            return self.send_error(403)
        if "cut.csv" not in self.path:
            return super().do_GET()
        self.send_response(200)
        self.send_header("Content-Length", "999")
        self.end_headers()
        return self.wfile.write(saved("csv"))

    def log_message(self, *_):
        pass


@pytest.fixture
def site(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Guarded, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_files_on_the_web(table, refusal, site, tmp_path):
    for ending in ("csv.gz", "parquet"):
        (tmp_path / f"a b.{ending}").write_bytes(saved(ending))
        for path in (f"http://{site}/a b.{ending}?sig=t0ken", f"http://me:t0ken@{site}/a%20b.{ending}"):
            opened = table(path=path)
            sent = pickle.loads(pickle.dumps(opened))
            assert "t0ken" not in sent.name + sent.locate(1)
            del sent
            assert opened.read(["y"]).height == 4
    for path, words in {
        "a.csv?sig=wrong": "403",
        "cut.csv?sig=t0ken": "before the end",
        "?sig=t0ken": "web page",
    }.items():
        assert words in (message := refusal(path=f"http://{site}/{path}"))
        assert "sig=" not in message


def test_no_credential_reaches_a_report(bucket, site, tmp_path):
    bucket.put("run.parquet", saved("parquet"))
    (tmp_path / "d.csv").write_bytes(saved("csv"))
    paths = ["s3://nightly/run.parquet", f"http://{site}/d.csv?v=1&sig=t0ken", f"http://me:t0ken@{site}/d.csv"]
    datasets = {f"d{at}": {"path": path, "target": "y"} for at, path in enumerate(paths)}
    config = {
        "datasets": datasets,
        "models": {"m": {"score": "score"}},
        "metrics": "roc_auc",
        "report": {"sections": []},
    }
    assert set(evalreport.run(config, tmp_path / "out").metrics.filter(model="m")["value"]) == {0.75}
    written = b"".join(file.read_bytes() for file in (tmp_path / "out").rglob("*") if file.is_file())
    assert b"s3://nightly/run.parquet" in written
    assert not any(secret.encode() in written for secret in (KEY, SECRET, "t0ken"))
