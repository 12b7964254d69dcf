import json
import shutil
from datetime import UTC, datetime

import pytest

from evalreport.common.errors import RefusedError
from evalreport.config import load_config
from evalreport.history import runs as saved_runs
from evalreport.history.references import set_baseline
from evalreport.history.site import rebuild
from tests.history.nights import DROP, rows


def move_baseline(project, run=None):
    return set_baseline(load_config(project.file)[0], project.out, run)


def references(results):
    return {earlier.role: earlier.run for earlier in results.earlier}


def test_the_baseline_is_the_first_passing_run_until_it_is_moved(project):
    failed = project.night(rows(noise=5), gates=[DROP, {"metric": "roc_auc", "min": 0.8}])
    good, worse, again = project.night(), project.night(rows(noise=0.6)), project.night(rows(noise=0.6))
    assert [run.status for run in (failed, good, worse, again)] == ["failed", "passed", "failed", "failed"]
    assert references(again) == {"baseline": good.run}
    assert move_baseline(project) == again.run
    assert project.night(rows(noise=0.6)).status == "passed"
    move_baseline(project, good.run)
    assert project.night(rows(noise=0.6)).status == "failed"


def test_previous_skips_failed_nights_and_accepts_a_chosen_baseline(project):
    project.night(gates=[DROP | {"against": "previous"}], history={"keep": 1})
    last_good = project.night()
    for _ in range(2):
        bad = project.night(rows(noise=1))
        assert (bad.status, references(bad)["previous"]) == ("failed", last_good.run)
    move_baseline(project)
    accepted = project.night(rows(noise=1))
    assert (accepted.status, references(accepted)["previous"]) == ("passed", bad.run)
    assert references(project.night(rows(noise=1)))["previous"] == accepted.run


def test_keep_spares_the_baseline(project):
    runs = [project.night(history={"keep": 2}).run for _ in range(5)]
    assert project.runs() == [runs[0], *runs[-2:]]


def test_an_unknown_run_cannot_be_the_baseline(project):
    project.prepare()
    with pytest.raises(RefusedError, match="no runs yet"):
        move_baseline(project)
    project.night()
    with pytest.raises(RefusedError, match="has no run"):
        move_baseline(project, "..")


@pytest.mark.parametrize("file", ["results.json", "replicates.npz"])
def test_a_damaged_run_is_skipped_but_a_damaged_baseline_is_refused(project, file):
    first, second = project.night(gates=[DROP]), project.night()
    (project.report / "runs" / second.run / file).write_text("{")
    third = project.night()
    assert [warning for warning in third.warnings if second.run in warning and "damaged" in warning]
    assert str(project.out) not in " ".join(third.warnings)
    assert second.run not in (project.report / "runs.html").read_text()

    (project.report / "runs" / first.run / file).write_text("{")
    before = project.files()
    with pytest.raises(RefusedError, match=r"baseline .* is damaged"):
        project.night()
    assert project.files() == before
    move_baseline(project)
    assert references(project.night()) == {"baseline": third.run}


def test_a_deleted_baseline_is_not_replaced_in_silence(project):
    first, _ = project.night(gates=[DROP]), project.night()
    shutil.rmtree(project.report / "runs" / first.run)
    with pytest.raises(RefusedError, match="is missing"):
        project.night()


def test_a_night_opens_only_the_runs_that_it_compares_with(project, monkeypatch):
    runs = [project.night(gates=[DROP]).run for _ in range(3)]
    opened, read = [], saved_runs.read_results
    monkeypatch.setattr(saved_runs, "read_results", lambda folder: opened.append(folder.name) or read(folder))
    project.night()
    assert opened == runs[:1]


def test_a_lost_index_is_rebuilt(project):
    project.night(), project.night()
    index = project.report / "history.json"
    before = json.loads(index.read_text())["entries"]
    index.write_text("[")
    project.night()
    assert json.loads(index.read_text())["entries"][:2] == before


def test_runs_stay_in_order_when_the_clock_goes_back(project):
    latest = project.night().run
    assert saved_runs.History(project.report).next_run(datetime(2001, 1, 1, tzinfo=UTC)) > latest


@pytest.mark.parametrize("level", ["site", "report", "run"])
def test_pages_are_rebuilt_without_the_data(project, level):
    project.night(gates=[DROP])
    run = project.night(rows(1, broken="west")).run
    project.data.unlink()
    before = project.files()
    for page in (project.out, project.report, project.report / "runs" / run):
        (page / "index.html").unlink()
    folder = {"site": project.out, "report": project.report, "run": project.report / "runs" / run}[level]
    assert rebuild(folder) == []
    assert project.files() == before
    assert (project.out / "index.html").is_file()


def test_rebuilding_remembers_the_templates_but_not_for_a_copy(project, tmp_path):
    (tmp_path / "theme").mkdir()
    (tmp_path / "theme" / "custom.css").write_text(".ours {}")
    project.night(report={"sections": [], "templates": "theme"})
    assert rebuild(project.out) == []
    assert ".ours {}" in (project.report / "index.html").read_text()
    copy = shutil.copytree(project.report, tmp_path / "elsewhere" / "night")
    assert "--config" in rebuild(copy)[0]
    assert [path.name for path in copy.parent.iterdir()] == ["night"]


def test_a_copy_of_the_sites_macros_need_not_know_every_standing(project, tmp_path):
    (tmp_path / "theme" / "site").mkdir(parents=True)
    (tmp_path / "theme" / "site" / "macros.html").write_text(
        '{% macro status(state) %}{{ {"passed": "Ours", "started": "Busy"}[state].upper() }}{% endmacro %}'
        "{% macro moment(at) %}{% endmacro %}"
    )
    for shown in ("Not judged", "OURS"):
        project.night(gates=[DROP], report={"sections": [], "templates": "theme"})
        assert shown in (project.out / "index.html").read_text()


def test_rebuilding_names_a_section_that_cannot_be_drawn(project, tmp_path):
    project.night(report={"sections": ["confusion"]})
    (tmp_path / "theme" / "sections").mkdir(parents=True)
    (tmp_path / "theme" / "sections" / "confusion.html").write_text("{{ 1 / 0 }}")
    [warning] = rebuild(project.out, tmp_path / "theme")
    assert "'confusion' of 'night' could not be drawn" in warning


def test_a_folder_without_results_is_refused(tmp_path):
    with pytest.raises(RefusedError, match="no saved results"):
        rebuild(tmp_path)
