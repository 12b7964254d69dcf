import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import evalreport
from evalreport.cli import main
from evalreport.report.page import with_drawing_failures
from evalreport.results.storage import write_results
from evalreport.results.tables import TABLES
from tests.engine.common import binary, evaluate

RELEASED = sorted((Path(__file__).parent / "saved").iterdir())


@pytest.fixture(params=RELEASED, ids=lambda folder: folder.name)
def saved_run(request, tmp_path):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    (run,) = (tmp_path / "out" / "kept" / "runs").iterdir()
    return run


def holds(whole, part):
    """Whether all of `part` is still in `whole`, which may have gained fields."""
    if isinstance(part, dict):
        return all(name in whole and holds(whole[name], value) for name, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_a_released_run_opens_whole(saved_run, tmp_path):
    results = evalreport.read_results(saved_run)
    write_results(results, tmp_path)
    old, new = (json.loads((folder / "results.json").read_text("utf-8")) for folder in (saved_run, tmp_path))
    assert holds(new | {"format": old["format"]}, old)
    assert set(results.replicates) >= set(results.metrics.filter(pl.col("class").is_null()).drop_nulls("error")["key"])


def test_a_released_run_renders_every_section(saved_run, tmp_path, capsys):
    assert main(["render", str(tmp_path / "out")]) == 0
    assert capsys.readouterr().err == ""
    page, results = (saved_run / "index.html").read_text("utf-8"), evalreport.read_results(saved_run)
    assert len(results.sections) > 10
    assert all(verdict.headline in page for verdict in results.verdicts)
    assert not with_drawing_failures(results, None).failures


def test_a_released_run_is_still_a_paired_baseline(saved_run, tmp_path):
    old, new = evalreport.read_results(saved_run), evalreport.run(tmp_path / "kept.yaml", tmp_path / "out")
    assert {earlier.run for earlier in new.earlier} == {saved_run.name}
    assert new.gates.filter(pl.col("outcome") != "passed")["message"].to_list() == []
    assert new.gates["drop"].abs().max() < 1e-9
    unpaired = [
        key
        for key, own in old.replicates.items()
        if own.std() > 1e-6 and not np.corrcoef(own, new.replicates[key])[0, 1] > 0.5
    ]
    assert unpaired == []


def test_the_fields_that_the_first_release_lacks_are_filled_in():
    results = evalreport.read_results(next(RELEASED[0].glob("out/kept/runs/*")))
    assert results.gates["brief"].equals(results.gates["message"], check_names=False)
    assert results.gates["overall"].to_list() == results.gates["slice"].is_null().to_list()
    assert set(results.metrics.drop_nulls("error")["inflation"]) == {1}
    assert (results.definitions[0].title, results.analyses, results.training.height) == ("ROC AUC", {}, 0)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "results.json").write_text('{"format": 999}')
    with pytest.raises(evalreport.RefusedError, match="Upgrade"):
        evalreport.read_results(tmp_path)


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1}', '{"format": 1, "metrics": [{"n'])
def test_a_damaged_file_is_refused(tmp_path, text):
    (tmp_path / "results.json").write_text(text)
    with pytest.raises(evalreport.RefusedError, match="damaged"):
        evalreport.read_results(tmp_path)


def test_the_json_is_strict_and_the_csv_has_no_live_formula(tmp_path):
    frame = binary(40).with_columns(said=pl.lit("=1+1"), y=pl.col("y").replace_strict({0: "=1+1", 1: "-1"}))
    write_results(evaluate(frame, {"@model": {"prediction": "said"}}, ["precision", "mcc"]), tmp_path)
    saved = json.loads((tmp_path / "results.json").read_text("utf-8"), parse_constant=pytest.fail)
    assert {row["class"] for row in saved["metrics"]} == {None, "=1+1", "-1"}
    table = pl.read_csv(tmp_path / "metrics.csv", infer_schema=False)
    assert (set(table["class"]), set(table["model"])) == ({None, "'=1+1", "-1"}, {"'@model"})


def test_the_manual_names_every_field():
    manual = (Path(__file__).parents[2] / "docs" / "results.md").read_text("utf-8")
    assert [field for schema in TABLES.values() for field in schema if f"`{field}`" not in manual] == []
