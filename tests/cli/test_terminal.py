"""What reaches a terminal, a log or a pipe, and what a process of its own imports."""

import os
import pty
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from evalreport.cli import main
from evalreport.cli.console import Lines


def test_a_terminal_gets_bars(folder, monkeypatch):
    screen, terminal = pty.openpty()

    def watch():
        shown = b""
        with suppress(OSError):  # how Linux says that the terminal has closed
            while more := os.read(screen, 4096):
                shown += more
        os.close(screen)
        return shown.decode()

    with ThreadPoolExecutor(1) as watcher:
        shown = watcher.submit(watch)
        with monkeypatch.context() as patch, os.fdopen(terminal, "w", encoding="utf-8") as stream:
            patch.setenv("TERM", "xterm")
            patch.delenv("NO_COLOR", raising=False)
            patch.setattr(sys, "stderr", stream)
            assert main(["run", "good.yaml"]) == 0
    assert "━" in shown.result() and "0/1" in shown.result()
    assert shown.result().rfind("\x1b[?25h") > shown.result().rfind("\x1b[?25l")  # the cursor is back


def test_a_log_gets_plain_lines(command):
    done = command("run", "good.yaml")
    assert done.err and all(line.isprintable() and "━" not in line for line in done.err.split("\n"))
    assert not set(done.err.splitlines()) & set(done.out.splitlines())


def test_a_long_step_reports_to_the_log(capsys, monkeypatch):
    monkeypatch.setattr("evalreport.cli.console._SECONDS_BETWEEN_LINES", -1)
    assert list(Lines().track("ab", "Fitting", 2)) == ["a", "b"]
    assert capsys.readouterr().err == "Fitting\nFitting: 1 of 2\nFitting: 2 of 2\n"


@pytest.mark.parametrize(
    "arguments", [["run", "good.yaml"], ["run", "good.yaml", "--set", "datasets.d.positive=x"], ["init", "d.csv"]]
)
def test_a_label_cannot_drive_the_terminal(command, arguments):
    Path("d.csv").write_text("y,a,\x1b[2Jp\n" + "x,0.9,0.8\n\x1b[2Jz,0.2,0.1\nx,0.3,0.7\n\x1b[2Jz,0.4,0.2\n" * 3)
    done = command(*arguments)
    assert done.out + done.err and "\x1b" not in done.out + done.err


def process(*arguments, **streams):
    """Runs the command, and gives its status, its errors and the packages that it imported."""
    line = [sys.executable, "-X", "importtime", "-m", "evalreport", *arguments]
    done = subprocess.run(line, stderr=subprocess.PIPE, text=True, **streams)
    timed = [line for line in done.stderr.splitlines() if line.startswith("import time:")]
    errors = [line for line in done.stderr.splitlines() if not line.startswith("import time:")]
    return done.returncode, errors, {line.rpartition("|")[2].strip().partition(".")[0] for line in timed}


def test_help_imports_nothing_heavy():
    status, _, imported = process("--help", stdout=subprocess.DEVNULL)
    assert status == 0 and "argparse" in imported and not imported & {"polars", "numpy", "pydantic"}


def test_a_run_on_columns_needs_neither_scikit_learn_nor_a_reader_for_its_output(folder):
    reader, writer = os.pipe()
    os.close(reader)  # as after `| head`
    with os.fdopen(writer) as closed:
        status, errors, imported = process("run", "gated.yaml", "--set", "report=", "--set", "metrics=", stdout=closed)
    assert status == 1 and errors[-1].startswith("gate failed"), errors
    assert {"polars", "jinja2"} <= imported and not imported & {"sklearn", "dask"}
