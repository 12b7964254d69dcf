import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

from evalreport.config import load_config
from evalreport.errors import RefusedError
from evalreport.history.jobs.schedule import job_definition
from tests.history.nights import DROP, Project, rows

PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def program(name):
    return shutil.which(name, path=PATH) or pytest.skip(f"{name} is not installed")


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = Project(tmp_path / "it's 100% a $folder", "my night")
    project.config["datasets"]["test"]["path"] = "${NIGHT_FILE}"
    project.prepare(gates=[DROP])
    monkeypatch.chdir(project.file.parent)
    monkeypatch.setenv("NIGHT_FILE", "my night.csv")
    return project


def definition(project, target, at="02:30"):
    return job_definition(load_config(project.file)[0], target, at, Path("out"))


def test_the_cron_line_runs_in_a_bare_environment(project):
    project.file.with_suffix(".env").write_text("NIGHT_FILE='my night.csv'\n")
    *when, command = definition(project, "cron").splitlines()[-1].split(" ", 5)
    assert when == ["30", "2", "*", "*", "*"]
    assert "%" not in command.replace(r"\%", "")  # cron would end the command there
    bare = {"PATH": "/usr/bin:/bin", "EVALREPORT_CACHE": os.environ["EVALREPORT_CACHE"]}
    subprocess.run(["/bin/sh", "-c", command.replace(r"\%", "%")], env=bare, cwd="/", check=True)
    assert len(project.runs()) == 1


def test_systemd_accepts_the_service_and_the_timer(project, tmp_path):
    units = []
    for part in definition(project, "systemd").split("# ~/.config/systemd/user/")[1:]:
        name, text = part.split("\n", 1)
        units.append(tmp_path / name)
        units[-1].write_text(text)
    checked = subprocess.run([program("systemd-analyze"), "verify", *units], capture_output=True, text=True)
    assert (len(units), checked.returncode) == (2, 0)
    assert "evalreport" not in checked.stderr


def test_actionlint_accepts_the_workflow(project):
    subprocess.run([program("actionlint"), "-"], input=definition(project, "github"), text=True, check=True)


@pytest.mark.parametrize(("target", "schema"), [("github", "github-workflows"), ("gitlab", "gitlab-ci")])
def test_the_ci_jobs_fit_their_schemas(project, target, schema):
    Path("job.yml").write_text(definition(project, target))
    subprocess.run([program("check-jsonschema"), "--builtin-schema", f"vendor.{schema}", "job.yml"], check=True)


def shell(script, variables):
    environment = os.environ | {"PATH": PATH} | variables
    return subprocess.run([program("bash"), "-e", "-c", script], env=environment).returncode


def two_nights_on_fresh_machines(project, job):
    """The second night fails only if it got the first one's history, and must still be published."""
    for frame, status in ((rows(), 0), (rows(noise=1), 1)):
        shutil.rmtree(project.out, ignore_errors=True)
        project.prepare(frame)
        assert job() == status
    return json.loads((project.report / "results.json").read_text())["run"]


def test_the_github_steps_keep_history_on_a_branch(project, tmp_path):
    git = program("git")
    for arguments in (
        ["init", "--bare", tmp_path / "origin"],
        ["init"],
        ["remote", "add", "origin", tmp_path / "origin"],
    ):
        subprocess.run([git, *arguments], check=True, capture_output=True)
    workflow = yaml.safe_load(definition(project, "github"))
    steps = {step.get("name"): step.get("run") for step in workflow["jobs"]["evaluate"]["steps"]}
    variables = workflow["env"] | {
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
    }

    def job():
        assert shell(steps["Restore the history"], variables) == 0
        status = shell(steps["Evaluate"], variables)
        assert shell(steps["Save the history"], variables) == 0
        return status

    run = two_nights_on_fresh_machines(project, job)
    saved = subprocess.check_output([git, "-C", tmp_path / "origin", "ls-tree", "-r", "evalreport-history"], text=True)
    assert f"\tmy night/runs/{run}/results.json" in saved
    assert "a gate failed" in (tmp_path / "summary").read_text()


class Registry(BaseHTTPRequestHandler):
    """Stands in for GitLab's package registry."""

    def do_GET(self):
        self.send_response(200 if self.server.uploads else 404)
        self.end_headers()
        self.wfile.write(b"".join(self.server.uploads[-1:]))

    def do_PUT(self):
        self.server.uploads.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(201)
        self.end_headers()


def test_the_gitlab_script_keeps_history_in_the_registry(project):
    program("curl")
    jobs = yaml.safe_load(definition(project, "gitlab"))
    job = jobs["evalreport-my-night"]
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        server.uploads = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        variables = job["variables"] | {
            "HISTORY": f"http://127.0.0.1:{server.server_port}/site",
            "no_proxy": "*",
        }
        try:
            run = two_nights_on_fresh_machines(project, lambda: shell("\n".join(job["script"]), variables))
        finally:
            server.shutdown()
    assert len(server.uploads) == 2
    assert "<failure" in Path("evalreport-junit.xml").read_text()
    assert shell("\n".join(jobs["pages"]["script"]), jobs["pages"]["variables"]) == 0
    assert Path("public/my night/runs", run, "index.html").is_file()


@pytest.mark.parametrize("target", ["cron", "systemd", "github", "gitlab"])
def test_a_variable_is_named_but_its_value_is_not_written(project, target):
    text = definition(project, target)
    assert "NIGHT_FILE" in text
    assert "my night.csv" not in text


@pytest.mark.parametrize("at", ["24:00", "2pm", "02:60", ""])
def test_a_time_that_is_none_is_refused(project, at):
    with pytest.raises(RefusedError, match="24-hour clock"):
        definition(project, "cron", at)
