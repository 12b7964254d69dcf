"""What an unattended run can meet: a kill, a full disk, another run, a refusal."""

import errno
import json
import multiprocessing
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import polars as pl
import pytest

import evalreport
from evalreport.common.errors import RefusedError
from evalreport.results.storage import read_results
from tests.history.nights import DROP, rows

KILLED_AT_A_RENAME = """
import os, signal, sys, evalreport
def kill(event, arguments):
    if event == "os.rename" and ending in str(arguments[1]):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(kill)
evalreport.run(config, out=out)
"""
QUIETLY = "import sys, evalreport.cli; sys.exit(evalreport.cli.main(['run', config, '--out', out, '--quiet']))"


def started(source, project, **names):
    """A process that runs the source. Where it can be, it is forked from one that has imported evalreport."""
    processes = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
    processes.set_forkserver_preload(["evalreport.cli.commands"])
    names |= {"config": str(project.file), "out": str(project.out)}
    process = processes.Process(target=exec, args=(source, names))
    process.start()
    return process


def status_of(process):
    process.join()
    return process.exitcode


def assert_whole(project):
    for run in project.runs():
        assert read_results(project.report / "runs" / run).run == run
    for page in project.out.glob("**/*.html"):
        assert ".staging" in page.parts or "</html>" in page.read_text()
    assert json.loads((project.report / "results.json").read_text())["run"] in project.runs()


def status_on_the_site(project):
    return (project.out / "index.html").read_text().split('data-status="')[1].split('"')[0]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_killed_runs_leave_everything_whole_and_show_on_the_site(project):
    first = project.night(gates=[DROP], history={"keep": 1})
    baseline = {path: data for path, data in project.files().items() if first.run in path.parts}
    for moment in ("night/runs/", "night/history.json", "night/index.html", "discarded"):
        assert status_of(started(KILLED_AT_A_RENAME, project, ending=moment)) == -signal.SIGKILL
        assert_whole(project)
        assert baseline.items() <= project.files().items()
        assert status_on_the_site(project) == "started"
    last = project.night()
    assert (last.warnings, project.runs()) == ((), [first.run, last.run])
    assert status_on_the_site(project) == "passed"
    assert (project.report / "runs.html").read_text().count("Unfinished") == 4
    assert not list(project.out.rglob(".staging"))


def test_two_runs_at_once_are_both_kept(project):
    project.prepare(gates=[DROP])
    runs = [started(QUIETLY, project) for _ in range(2)]
    assert list(map(status_of, runs)) == [0, 0]
    assert_whole(project)
    first, second = project.runs()
    latest = read_results(project.report)
    assert (latest.run, latest.earlier[0].run) == (second, first)


@pytest.mark.parametrize("room", [0, 2, 5])
def test_a_full_disk_leaves_the_report_as_it_was(project, monkeypatch, room):
    project.night()
    before, write, written = project.files(), Path.write_bytes, []

    def fill_up(path, data):
        if project.report in path.parents:
            written.append(path)
        if len(written) > room:
            write(path, data[: len(data) // 2])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(OSError, match=r"No space.*night"):
        project.night()
    assert project.files() == before
    assert status_on_the_site(project) == "started"


def test_a_refused_night_shows_on_the_site_until_a_good_one(project):
    project.night(gates=[DROP])
    before, badge = project.files(), project.out / "badges" / "night.svg"
    with pytest.raises(RefusedError):
        project.night(rows().drop("p"))
    assert project.files() == before
    assert status_on_the_site(project) == "refused"
    assert "refused" in badge.read_text()
    assert str(project.file.parent) not in (project.out / "index.html").read_text()
    project.night()
    assert status_on_the_site(project) == "passed"
    assert "passed" in badge.read_text()
    for page in ("index.html", "runs.html"):
        assert (project.report / page).read_text().count("✕ Refused") == 1
    assert "1 of the last 3 runs did not pass" in (project.out / "index.html").read_text()


def test_a_config_too_broken_to_give_its_name_still_marks_its_report(project):
    project.night(name="churn")
    project.file.write_text("name: [churn")
    with pytest.raises(RefusedError):
        evalreport.run(project.file, out=project.out)
    assert "refused" in (project.out / "badges" / "churn.svg").read_text()


@pytest.mark.parametrize("examples", [[], False])
def test_a_refusal_publishes_no_cell(project, examples):
    project.night(report={"sections": [], "examples": examples})
    with pytest.raises(RefusedError, match="confidential"):
        project.night(rows().with_columns(p=pl.lit("confidential")))
    assert status_on_the_site(project) == "refused"
    assert not any(b"confidential" in path.read_bytes() for path in project.out.rglob("*") if path.is_file())


def test_an_index_of_the_users_own_is_left_alone(project):
    project.out.mkdir()
    (project.out / "index.html").write_text("Our evalreport pages")
    assert "index.html of its own" in project.night().warnings[0]
    assert (project.out / "index.html").read_text() == "Our evalreport pages"


def test_a_folder_of_the_users_own_is_not_taken_for_a_report(project):
    project.report.mkdir(parents=True)
    (project.report / "index.html").write_text("Ours")
    with pytest.raises(RefusedError, match="not a report"):
        project.night()
    assert list(project.files().values()) == [b"Ours"]


@pytest.fixture
def paid(project):
    """Runs a function as the model. It leaves a file behind when it is called."""
    receipt = project.file.with_name("receipt")
    source = f"def score(rows):\n    open({str(receipt)!r}, 'w').close()\n    return rows['p']\n"
    project.file.with_name("costly.py").write_text(source)
    project.config |= {"plugins": ["costly.py"], "models": {"model": {"function": "costly.score", "version": "1"}}}
    project.config["datasets"]["test"]["features"] = ["p"]
    return receipt


@pytest.mark.parametrize("blocked", ["out", "out/.evalreport", "out/night"])
def test_a_folder_that_cannot_be_written_is_refused_before_a_function_is_called(project, paid, blocked):
    path = project.file.parent / blocked
    path.parent.mkdir(exist_ok=True)
    path.write_text("a file")
    with pytest.raises(RefusedError, match=re.escape(f"cannot be written to {path} (")):
        project.night(rows(size=100))
    assert not paid.exists()


def test_a_missing_baseline_is_refused_before_a_function_is_called(project, paid):
    shutil.rmtree(project.report / "runs" / project.night(rows(size=100), gates=[DROP]).run)
    paid.unlink()
    with pytest.raises(RefusedError, match="is missing"):
        project.night(rows(1, size=100))
    assert not paid.exists()


def test_a_cache_that_cannot_be_written_is_named_once(project, paid, monkeypatch, caplog):
    monkeypatch.setenv("EVALREPORT_CACHE", str(project.file / "cache"))
    assert project.night(rows(size=100)).status == "passed"
    assert [str(project.file / "cache") in message for message in caplog.messages] == [True]


@pytest.mark.parametrize(("owner", "step"), [(pl.DataFrame, "write_parquet"), (pl.LazyFrame, "sink_parquet")])
def test_a_failed_export_keeps_the_report(project, monkeypatch, owner, step):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    config = project.prepare(rows(size=100), export={"rows": "kept/rows.parquet"})
    monkeypatch.setattr(owner, step, full)
    evalreport.run(config, project.out)
    results = read_results(project.report)
    assert (results.status, results.metrics.is_empty()) == ("error", False)
    assert [(one.name, one.message) for one in results.failures] == [("kept/rows.parquet", os.strerror(errno.ENOSPC))]
    assert list(project.file.with_name("kept").iterdir()) == []
