"""`run --baseline`."""

import shutil

import polars as pl
import pytest

import evalreport
from evalreport.common.errors import RefusedError
from tests.history.nights import DROP, Project, rows


@pytest.fixture(scope="module")
def main_branch(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("main"))
    project.night(rows(1, size=900), gates=[DROP, DROP | {"against": "previous"}])
    project.night(rows(size=900))
    project.prepare(rows(size=900, noise=0.8))
    return project


def everything(project):
    return {path: path.read_bytes() for path in project.out.rglob("*") if path.is_file()}


@pytest.mark.parametrize("path", [".", "night", "night/results.json", "night/runs/{}"])
def test_any_path_gives_the_latest_run_paired_and_stays_untouched(main_branch, tmp_path, path):
    latest, before = main_branch.runs()[-1], everything(main_branch)
    results = evalreport.run(main_branch.file, tmp_path, baseline=main_branch.out / path.format(latest))
    assert {earlier.run for earlier in results.earlier} == {latest}
    assert (results.gates["outcome"].to_list(), results.warnings) == (["failed", "failed"], ())
    assert "evalreport baseline" not in (tmp_path / "night/summary.md").read_text()
    assert everything(main_branch) == before


def test_a_results_file_alone_warns_that_it_is_unpaired(main_branch, tmp_path):
    shutil.copy(main_branch.report / "results.json", tmp_path / "main.json")
    [warning] = evalreport.run(main_branch.file, tmp_path / "out", baseline=tmp_path / "main.json").warnings
    assert "cannot be paired" in warning


@pytest.mark.parametrize(
    ("path", "message"), [("night", "another --out"), (".", "another --out"), ("x", "no saved run")]
)
def test_a_wrong_path_is_refused_and_nothing_is_written(main_branch, path, message):
    before = everything(main_branch)
    with pytest.raises(RefusedError, match=message):
        evalreport.run(main_branch.file, main_branch.out, baseline=main_branch.out / path)
    assert everything(main_branch) == before


WITHOUT_WEST = rows(size=900).filter(pl.col("region") != "west")


@pytest.mark.parametrize(
    ("frame", "keys", "outcome"),
    [
        (WITHOUT_WEST, {}, "vanished"),
        (rows(size=900).head(899), {}, "vanished"),
        (WITHOUT_WEST, {"gates": [{"metric": "roc_auc", "min": 0.5, "slices": True}]}, "vanished"),
        (WITHOUT_WEST, {"history": {"allow_lost_rows": True}}, "passed"),
        (pl.concat([WITHOUT_WEST, rows(2, size=900).head(10)]), {}, "passed"),
        (rows(2, size=900).head(60), {}, "passed"),
    ],
)
def test_a_change_cannot_pass_by_only_losing_rows(main_branch, project, frame, keys, outcome):
    config = project.prepare(frame, **{"gates": [DROP | {"max_drop": 0.2}]} | keys)
    results = evalreport.run(config, project.out, baseline=main_branch.report)
    [check] = results.gates.to_dicts()
    assert (check["outcome"], results.status) == (outcome, "passed" if outcome == "passed" else "failed")
    if outcome == "vanished":
        assert f"lost {900 - len(frame)} of the baseline's 900 rows" in (
            project.report / "index.html"
        ).read_text().replace("&#39;", "'")
        assert "allow_lost_rows" in check["message"]
