"""Which folder a report gets, and which runs belong together in it."""

import ntpath
import shutil
from pathlib import PureWindowsPath

import polars as pl
import pytest

import evalreport
from evalreport.cli import main
from evalreport.common.errors import RefusedError
from evalreport.history.folders import report_folder
from evalreport.history.runs import History
from tests.history.nights import DROP, Project, rows

SMALL = rows(size=200)


def test_names_are_safe_on_windows_and_stay_apart(tmp_path):
    names = ["CON", "nul", "nul.v2", "com1", "a:b", "a?b", 'a"<>|*', ":" * 200, ":" * 199, "Badges", "console"]
    folders = [report_folder(tmp_path, name).name for name in names]
    assert len(set(folders)) == len(names) and folders[-2:] == ["Badges_", "console"]
    for folder in folders:
        reserved = ntpath.isreserved(folder) if hasattr(ntpath, "isreserved") else PureWindowsPath(folder).is_reserved()
        assert not reserved and not set(folder) & set('<>:"|?*') and len(folder.encode()) <= 200


@pytest.mark.parametrize("name", ["badges", "a:b"])
def test_an_awkward_name_keeps_its_history_and_its_link(project, name):
    first, second = (project.night(SMALL, name=name, gates=[DROP]) for _ in range(2))
    folder = report_folder(project.out, name)
    assert (second.name, second.earlier[0].run) == (name, first.run)
    assert f'href="{folder.name}/index.html"' in (project.out / "index.html").read_text()
    assert [path.name for path in (project.out / "badges").iterdir()] == [f"{folder.name}.svg"]


def test_runs_that_are_saved_under_an_awkward_name_stay_there(tmp_path):
    (tmp_path / "badges/runs").mkdir(parents=True)
    assert report_folder(tmp_path, "badges") == tmp_path / "badges"


def test_another_configs_name_is_refused_before_anything_is_written(tmp_path):
    one, other = Project(tmp_path / "fraud"), Project(tmp_path / "churn")
    other.out = one.out
    one.night(SMALL)
    before = {path: path.read_bytes() for path in one.out.rglob("*") if path.is_file()}
    with pytest.raises(RefusedError, match=r"fraud.night.yaml is also named 'night'.*`name`"):
        other.night(SMALL)
    stranger = {"name": "night", "datasets": {"d": {"target": "y"}}, "models": {"m": {"score": "p"}}}
    one.file.unlink()
    with pytest.raises(RefusedError, match="shares no dataset and no model"):
        evalreport.run(stranger, one.out, data={"d": SMALL})
    assert {path: path.read_bytes() for path in one.out.rglob("*") if path.is_file()} == before
    assert other.night(SMALL, name="churn").warnings == one.night(SMALL).warnings == ()


def test_moving_the_baseline_hands_a_report_to_another_config(project):
    project.night(SMALL)
    copy = shutil.copy(project.file, project.file.with_suffix(".yml"))
    assert main(["baseline", str(copy), "--out", str(project.out)]) == 0
    assert evalreport.run(copy, project.out).earlier[0].run == project.runs()[0]


def test_a_link_that_moves_to_each_new_checkout_keeps_its_report(tmp_path):
    for checkout in (Project(tmp_path / "monday"), Project(tmp_path / "tuesday")):
        (tmp_path / "current").unlink(missing_ok=True)
        (tmp_path / "current").symlink_to(checkout.prepare(SMALL).parent)
        results = evalreport.run(tmp_path / "current/night.yaml", tmp_path / "out")
    assert len(results.earlier) == 1


def test_a_config_that_moved_is_no_rival(project):
    project.night(SMALL)
    moved = project.file.rename(project.file.with_suffix(".yml"))
    assert evalreport.run(moved, project.out).warnings == ()


def test_a_trend_survives_respelling_the_positive_class(project):
    project.night(SMALL)
    project.night(SMALL.with_columns(pl.col("y").cast(bool)))
    first, second = History(project.report).entries
    assert [point.line for point in first.points] == [point.line for point in second.points]


def test_a_damaged_note_or_archive_is_skipped(project):
    runs = [project.night(SMALL, gates=[DROP | {"against": "previous"}]).run for _ in range(2)]
    archive = project.report / "runs" / runs[1] / "replicates.npz"
    content = bytearray(archive.read_bytes())
    content[content.index(b"PK\x01\x02") + 10] = 99  # a compression method that does not exist
    archive.write_bytes(content)
    (project.out / ".evalreport/night.source").write_bytes(b"\xff\xfe")
    results = project.night(SMALL)
    assert ["is damaged" in warning for warning in results.warnings] == [True]
    assert results.earlier[-1].run == runs[0]
