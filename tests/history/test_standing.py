"""What each output says when gates judged nothing, only warned, or do not exist."""

import re
import shlex

import pytest

from evalreport.cli import main
from tests.history.nights import DROP, rows
from tests.report.pages import text

FLOOR = {"metric": "roc_auc", "min": 0.5}
GOOD, BAD = rows(size=600), rows(size=600, noise=4)


@pytest.fixture
def run(project, capsys, monkeypatch):
    """Runs a night, and returns its exit status and the words of each output."""
    monkeypatch.chdir(project.file.parent)

    def run(frame, *flags, **config):
        project.prepare(frame, **config)
        status = main(["run", project.file.name, "--out", "out", *flags])
        files = ["index.html", "badges/night.svg", "night/index.html", "night/runs.html", "night/summary.md"]
        outputs = {name: text((project.out / name).read_text()).lower() for name in files}
        return status, outputs | {"console": "".join(capsys.readouterr()).lower()}

    return run


def saying(words, outputs):
    return [name for name, output in outputs.items() if words in output]


def test_a_first_night_and_a_renamed_model_are_not_judged(project, run):
    for frame, model, reason, exits in ((GOOD, "old", "no earlier", 0), (BAD, "new", "vanished", 1)):
        status, outputs = run(frame, gates=[DROP], models={model: {"score": "p"}})
        assert status == exits
        assert saying("passed", outputs) == []
        assert saying("not judged", outputs) == list(outputs)
        assert {"night/index.html", "night/summary.md", "console"} <= set(saying(reason, outputs))
        assert "not judged" in (project.report / "junit.xml").read_text()
    assert run(BAD)[0] == 1
    assert main(["baseline", project.file.name, "--out", "out"]) == 0
    assert run(BAD, "--strict")[0] == 0


def test_a_floor_that_holds_does_not_hide_a_gate_that_judged_nothing(run):
    status, outputs = run(GOOD, "--strict", gates=[FLOOR, DROP])
    assert (status, saying("not judged in part", outputs)) == (1, list(outputs))


def test_a_slice_that_is_too_small_is_no_gap(run):
    frame = rows(size=600, regions=("north",) * 199 + ("tiny",))
    status, outputs = run(frame, "--strict", gates=[FLOOR | {"slices": True}])
    assert (status, saying("passed", outputs)) == (0, list(outputs))


def test_a_breach_that_only_warns_shows_everywhere(run):
    status, outputs = run(GOOD, gates=[FLOOR | {"min": 0.99, "severity": "warn"}])
    assert (status, saying("passed, with a warning", outputs)) == (0, list(outputs))


def test_without_gates_there_is_no_status(project, run):
    _, outputs = run(GOOD, "--strict")
    assert saying("passed", outputs) == saying("judged", outputs) == []
    assert "data-overdue" not in (project.out / "index.html").read_text()


def test_the_summary_leads_as_the_page_does_and_its_hint_can_be_pasted(project, run):
    models = {"model": {"score": "p"}, "coin": {"score": "coin"}}
    coin = rows(5, size=1500)["p"].alias("coin")
    run(rows(size=1500).with_columns(coin), gates=[DROP], models=models)
    worse = rows(size=1500, broken="west").with_columns(coin)
    assert run(worse)[0] == 1
    summary = (project.report / "summary.md").read_text()
    assert re.search("coin does no better.* than the majority", summary)
    assert re.search(r"The ROC AUC of model is 0\.\d{3} where region=west, which is 0\.\d{3} worse", summary)
    assert re.search(r"\| model \| [^|]*<br>0\.\d+ worse than the baseline", summary)
    assert main(shlex.split(re.search("`evalreport (baseline .*?)`", summary)[1])) == 0
    assert run(worse)[0] == 0
