from pathlib import Path
from typing import NamedTuple

import pytest

from evalreport.cli import main
from tests.engine.common import binary

START = "datasets:\n  d: {path: d.csv, target: y}\nmodels:\n  m: {score: a}\nreport: {sections: []}\n"
CRASH = """from evalreport import ClassMetric
class Crash(ClassMetric):
    "Never works."
    name = "crash"
    synonyms = ("boom",)
    price: float
    def compute(self, counts):
        return 1 / 0 if self.price else __import__("sys").exit(0)
"""
FILES = {
    "good.yaml": START + "metrics: [f1]\n",
    "gated.yaml": START + "metrics: [f1]\ngates: [{metric: f1, min: 0.99}]\n",
    "refused.yaml": START + "metrics: [f11]\n",
    "crashed.yaml": START + "plugins: [crash.py]\nmetrics: [f1, crash: {price: 1}]\ngates: [{metric: f1, min: 0.99}]\n",
    "crash.py": CRASH,
}


class Done(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, with a config for each exit status."""
    monkeypatch.chdir(tmp_path)
    binary(80).drop("w").write_csv("d.csv")
    for name, text in FILES.items():
        Path(name).write_text(text)
    return tmp_path


@pytest.fixture
def command(folder, capsys):
    def command(*arguments):
        return Done(main(arguments), *capsys.readouterr())

    return command
