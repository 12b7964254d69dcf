import json
import shutil
from pathlib import Path

import pytest

import evalreport
from evalreport.config import json_schema
from evalreport.metrics.base import METRICS


def test_run_prints_its_table_and_writes_every_file(command):
    done = command("run", "good.yaml", "--out", "site", "--set", "name=night", "--set", "models.n={score: b}")
    assert done.status == 0 and done.out.endswith(f"Report: {Path('site/night/index.html')}\n")
    assert {"index.html", "results.json", "metrics.csv", "summary.md", "junit.xml", "runs"} <= {
        path.name for path in Path("site/night").iterdir()
    }
    overall = evalreport.read_results("site/night").metrics.filter(model="n")["value"][0]
    printed = next(line for line in done.out.splitlines() if line.startswith("n ")).split()[1]
    assert float(printed) == pytest.approx(overall, abs=0.01)


def test_open_shows_the_page(command, folder, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    command("run", "good.yaml", "--open")
    assert opened == [(folder.resolve() / "reports/good/index.html").as_uri()]


def test_check_writes_nothing(command):
    assert command("check", "good.yaml", "gated.yaml") == (0, "good.yaml is valid.\ngated.yaml is valid.\n", "")
    assert not Path("reports").exists()


def test_init_names_the_command_that_runs_its_config(command):
    done = command("init", "d.csv", "--target", "y", "-o", "my first.yaml")
    assert done.status == 0 and "evalreport run 'my first.yaml' --open" in done.out
    assert command("check", "my first.yaml").status == 0


def test_metrics_lists_the_registry_with_a_configs_plugins(command):
    def listed(*arguments):
        return {line.split()[0] for line in command("metrics", *arguments).out.splitlines()[1:]}

    assert listed("--config", "crashed.yaml") == {"crash", *METRICS.all()} != listed()


def test_metrics_explains_one_under_any_of_its_names(command):
    explained = command("metrics", "f_beta").out
    assert explained.startswith("fbeta\n")
    assert "beta (1.0)" in explained and "average (macro, micro, weighted or samples; optional)" in explained
    assert "price (required)" in command("metrics", "boom", "--config", "crashed.yaml").out
    assert all(command("metrics", name).status == 0 for name in METRICS.all())


def test_schema_prints_json(command):
    assert json.loads(command("schema").out) == json_schema()


def test_render_needs_neither_the_data_nor_the_config(command):
    command("run", "good.yaml")
    page = Path("reports/good/index.html").read_text(encoding="utf-8")
    for gone in ("d.csv", "good.yaml", "reports/good/index.html"):
        Path(gone).unlink()
    shutil.move("reports", "moved")
    assert command("render", "moved").status == 0
    assert Path("moved/good/index.html").read_text(encoding="utf-8") == page


def test_baseline_accepts_a_drop(command):
    gate = ["--set", "gates=[{metric: f1, max_drop: 0}]"]
    worse = [*gate, "--set", "models.m.threshold=0.95"]
    assert [command("run", "good.yaml", *arguments).status for arguments in (gate, worse)] == [0, 1]
    assert evalreport.read_results("reports/good").run in command("baseline", "good.yaml").out
    assert command("run", "good.yaml", *worse).status == 0


def test_schedule_prints_a_job(command):
    done = command("schedule", "good.yaml", "--for", "cron", "--at", "03:15")
    assert done.status == 0 and any(line.startswith("15 3 * * * ") for line in done.out.splitlines())
