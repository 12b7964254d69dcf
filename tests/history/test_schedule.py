import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from string import Template
from unittest.mock import patch
from urllib.parse import parse_qs

import pytest
import yaml

from evalreport.cli import main
from evalreport.common.errors import RefusedError
from evalreport.config import load_config
from evalreport.history.schedule import job_definition
from tests.history.nights import DROP, Project, rows

PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def program(name):
    return shutil.which(name, path=PATH) or (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no {name}")


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = Project(tmp_path / "it's 100% a $folder", "my night")
    project.config["datasets"]["test"]["path"] = "${NIGHT_FILE}"
    project.prepare(gates=[DROP])
    monkeypatch.chdir(project.file.parent)
    monkeypatch.setenv("NIGHT_FILE", "my night.csv")
    return project


def definition(project, target, at="02:30", others=(), **options):
    configs = [load_config(file)[0] for file in (project.file, *others)]
    return job_definition(configs, target, at, Path("out"), **options)


def second_config(project):
    return Path(shutil.copy(project.file, "other.yaml"))


def variants(project, target):
    project.prepare(models={"model": {"score": "p", "path": "${MODELS:-s3://bucket}/scores.csv"}})
    several = {"others": [second_config(project)], "strict": True}
    return [definition(project, target, pull_requests=pull, **more) for pull in (False, True) for more in ({}, several)]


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
    def lint(workflow):
        done = subprocess.run([program("actionlint"), "-"], input=workflow, text=True, capture_output=True)
        return done.returncode, done.stdout

    workflows = variants(project, "github")
    assert list(map(lint, workflows)) == [(0, "")] * 4
    assert lint(workflows[0].replace("runs-on:", "run-on:"))[0] == 1


@pytest.mark.parametrize(("target", "schema"), [("github", "github-workflows"), ("gitlab", "gitlab-ci")])
def test_the_ci_jobs_fit_their_schemas(project, target, schema):
    files = {f"job{place}.yml": text for place, text in enumerate(variants(project, target))}
    files["broken.yml"] = files["job0.yml"] + "\nvariables: 3\n"
    for name, text in files.items():
        Path(name).write_text(text)
    command = [program("check-jsonschema"), "--builtin-schema", f"vendor.{schema}", "--output-format", "json", *files]
    found = json.loads(subprocess.run(command, capture_output=True).stdout)
    assert ({error["filename"] for error in found["errors"]}, found["parse_errors"]) == ({"broken.yml"}, [])


def shell(script, variables):
    """Runs a script in bash. Its `python -m evalreport` is answered by this process, to save starting one."""
    ours, theirs = socket.socketpair()
    line = theirs.fileno()
    python = f'python() {{ echo "${{*@Q}}" >&{line}; read -r -u {line}; return "$REPLY"; }}'
    with ours, patch.dict(os.environ, variables):
        with theirs:
            bash = subprocess.Popen([program("bash"), "-e", "-c", f"{python}\n{script}"], pass_fds=[line])
        for asked in map(shlex.split, ours.makefile()):
            assert asked[:2] == ["-m", "evalreport"]
            ours.sendall(b"%d\n" % main(asked[2:]))
    return bash.wait()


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
    others = [second_config(project)]
    variables = {name: str(tmp_path / name) for name in ("GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT")}
    variables["RUNNER_TEMP"] = str(tmp_path)

    def job(**options):
        workflow = yaml.safe_load(definition(project, "github", **options))
        scripts = {step["name"]: step["run"] for step in workflow["jobs"]["evaluate"]["steps"] if "run" in step}
        ended = {
            name: shell(script, variables | workflow["env"]) for name, script in scripts.items() if name != "Install"
        }
        status = ended.pop("Evaluate")
        assert set(ended.values()) == {0}
        return status

    run = two_nights_on_fresh_machines(project, lambda: job(others=others))
    saved = subprocess.check_output([git, "-C", tmp_path / "origin", "ls-tree", "-r", "evalreport-history"], text=True)
    assert f"\tmy night/runs/{run}/results.json" in saved and "\tother/index.html" in saved
    assert (tmp_path / "GITHUB_STEP_SUMMARY").read_text().count("a gate failed") == 2
    assert len(set((tmp_path / "GITHUB_OUTPUT").read_text().split())) == 2  # a new commit for Pages each night

    project.prepare(rows(noise=3))
    assert job(pull_requests=True) == 1
    assert f"Since the baseline run, {run}" in Path("evalreport-summary.md").read_text()


def step_script(workflow, name, stand_ins):
    """Runs a step of actions/github-script against stand-ins, and returns the calls that they noted."""
    [step] = [step for step in yaml.safe_load(workflow)["jobs"]["evaluate"]["steps"] if step.get("name") == name]
    source = f"""const calls = [], setTimeout = (then) => then();
        const context = {{ repo: {{ owner: "o", repo: "r" }}, issue: {{ number: 7 }}, workflow: "w" }}; {stand_ins}
        (async () => {{ {step["with"]["script"]} }})().catch((error) => calls.push(error.message))
            .then(() => console.log(JSON.stringify(calls)));"""
    environment = os.environ | {"ARTIFACT": "5", "COMMIT": "abc"}
    return json.loads(subprocess.check_output([program("node"), "-e", source], env=environment))


@pytest.mark.parametrize(
    ("end", "errors"), [("succeed", []), ("deployment_failed", ["Pages reports deployment_failed."])]
)
def test_github_deploys_the_historys_commit_and_waits_for_the_outcome(project, end, errors):
    stand_ins = f"""const answers = [{{}}, {{ status: "syncing_files" }}, {{ status: "{end}" }}];
        const github = {{ request: (...call) => (calls.push(call), {{ data: answers.shift() }}) }};
        const core = {{ getIDToken: () => "token", setOutput() {{}} }};"""
    payload = {"artifact_id": 5, "pages_build_version": "abc", "oidc_token": "token"}
    polls = [["GET /repos/o/r/pages/deployments/abc"]] * 2
    calls = step_script(definition(project, "github"), "Deploy", stand_ins)
    assert calls == [["POST /repos/o/r/pages/deployments", payload], *polls, *errors]


@pytest.mark.parametrize(("body", "call"), [("<!-- w --> old", "update"), ("another workflow's", "create")])
def test_github_keeps_one_comment_of_its_own(project, body, call):
    Path("evalreport-summary.md").write_text("new")
    stand_ins = f"""const note = (kind) => (given) => calls.push([kind, given.body]);
        const github = {{ paginate: () => [{{ id: 1, user: {{ type: "Bot" }}, body: "{body}" }}],
            rest: {{ issues: {{ updateComment: note("update"), createComment: note("create") }} }} }};"""
    workflow = definition(project, "github", pull_requests=True)
    assert step_script(workflow, "Comment", stand_ins) == [[call, "<!-- w -->\nnew"]]


class Registry(BaseHTTPRequestHandler):
    """Stands in for GitLab's package registry and its comments."""

    def do_GET(self):
        self.send_response(200 if self.server.uploads and self.path.startswith("/projects/3/") else 404)
        self.end_headers()
        self.wfile.write(b"".join(self.server.uploads[-1:]))

    def do_POST(self):
        self.server.notes.append((self.path, parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())))
        self.send_response(201)
        self.end_headers()

    def do_PUT(self):
        self.server.uploads.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(201)
        self.end_headers()


def test_the_gitlab_script_keeps_history_in_the_registry(project):
    program("curl")
    jobs = yaml.safe_load(definition(project, "gitlab"))
    jobs |= yaml.safe_load(definition(project, "gitlab", pull_requests=True))
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        server.uploads, server.notes = [], []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        variables = {"CI_API_V4_URL": address, "no_proxy": "*", "EVALREPORT_TOKEN": "t"}
        variables |= {"CI_MERGE_REQUEST_IID": "7"}

        def job(name, runs_in="3", merges_into="3"):
            given = variables | {"CI_PROJECT_ID": runs_in, "CI_MERGE_REQUEST_PROJECT_ID": merges_into}
            own = {key: Template(value).substitute(given) for key, value in jobs[name]["variables"].items()}
            return shell("\n".join(jobs[name]["script"]), own | given)

        try:
            run = two_nights_on_fresh_machines(project, lambda: job("evalreport-my-night"))
            assert job("evalreport accept my night") == 0
            project.prepare(rows(noise=3))
            assert job("evalreport-my-night-merge-requests", runs_in="4", merges_into="5") == 3  # it is kept out
            assert job("evalreport-my-night-merge-requests", runs_in="4") == 1
        finally:
            server.shutdown()
    assert len(server.uploads) == 3
    assert json.loads(Path("evalreport-history/my night/baseline.json").read_text())["run"] == run
    assert server.notes == [
        ("/projects/3/merge_requests/7/notes", {"body": [Path("evalreport-summary.md").read_text()]})
    ]
    assert "<failure" in Path("evalreport-junit-my night.xml").read_text()
    assert shell("\n".join(jobs["pages"]["script"]), jobs["pages"]["variables"]) == 0
    assert Path("public/my night/runs", run, "index.html").is_file()


@pytest.mark.parametrize("target", ["cron", "systemd", "github", "gitlab"])
def test_variables_and_a_buckets_credentials_are_named_but_no_value_is_written(project, target, monkeypatch):
    assert "AWS_" not in definition(project, target)
    monkeypatch.setenv("MODELS", "s3://private")
    project.prepare(models={"model": {"score": "p", "path": "${MODELS:-here}/scores.csv"}})
    text = definition(project, target)
    assert re.search("# Set NIGHT_FILE .*\n# If you need them, set MODELS, AWS_ACCESS_KEY_ID", text)
    assert "my night.csv" not in text and "private/" not in text and "s3://" not in text


@pytest.mark.parametrize("pull_requests", [False, True])
def test_github_passes_the_optional_variables_that_are_set(project, pull_requests):
    project.prepare(models={"model": {"score": "p", "path": "s3://bucket/${DAY:-latest}.csv"}})
    steps = yaml.safe_load(definition(project, "github", pull_requests=pull_requests))["jobs"]["evaluate"]["steps"]
    [step] = [step for step in steps if step.get("name") == "Evaluate"]
    assert all(f"secrets.{name} || vars.{name}" in step["env"][name] for name in ("DAY", "AWS_SECRET_ACCESS_KEY"))
    start = [line for line in step["run"].splitlines() if "unset" in line]
    check = 'test "$DAY ${AWS_REGION-unset}" = "monday unset"'
    assert shell("\n".join([*start, check]), {"DAY": "monday", "AWS_REGION": ""}) == 0


@pytest.mark.parametrize("at", ["24:00", "2pm", "02:60", ""])
def test_a_time_that_is_none_is_refused(project, at):
    with pytest.raises(RefusedError, match="24-hour clock"):
        definition(project, "cron", at)


def test_a_pull_request_is_not_given_the_alerts_secret(project):
    project.prepare(notify="json://127.0.0.1/${HOOK}")
    assert ["secrets.HOOK" in definition(project, "github", pull_requests=pull) for pull in (False, True)] == [
        True,
        False,
    ]
