"""Alerts, sent by Apprise to a server on loopback."""

import json
import logging
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from apprise.plugins.custom_json import NotifyJSON

import evalreport
from evalreport.cli import main
from evalreport.common.errors import RefusedError
from evalreport.config import load_config
from evalreport.history import alerts
from tests.history.nights import DROP, rows

FLOOR = {"metric": "roc_auc", "min": 0.8}
GOOD, BAD = rows(size=300), rows(size=300, noise=4)
TOKEN = "t0ps3cret"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received.append(message | {"path": self.path})
        with suppress(OSError):
            # A byte now and then, so that no socket ever times out.
            while self.server.answer is None and not self.server.closing.wait(0.2):
                self.wfile.write(b"H")
            self.send_response(self.server.answer or 500)
            self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.received, server.answer, server.closing = [], 200, threading.Event()
        server.url = f"json://127.0.0.1:{server.server_port}/{TOKEN}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


def test_each_when_hears_of_its_own_nights(project, hook):
    notify = [{"url": f"{hook.url}/{when}", "when": when} for when in ("failed", "changed", "always")]
    heard = []
    for frame in (GOOD, BAD, GOOD.drop("p"), GOOD):
        with suppress(RefusedError):
            project.night(frame, gates=[FLOOR], notify=notify)
        heard.append(sorted(message["path"].rpartition("/")[2] for message in hook.received))
        hook.received.clear()
    assert heard == [["always"], ["always", "changed", "failed"], ["always", "failed"], ["always", "changed"]]


def test_an_alert_has_the_check_its_limit_the_verdict_and_the_link(project, hook):
    results = project.night(BAD, gates=[FLOOR], notify={"url": hook.url, "link": "https://example.org/site/"})
    [message] = hook.received
    assert (message["title"], message["type"]) == ("night: a gate failed", "failure")
    check, verdict, _, link = message["message"].splitlines()
    assert f"{results.gates['value'][0]:.3f}, below the floor of 0.8" in check
    assert verdict.endswith("on ROC AUC, but it fails a gate.")
    assert (project.out / link.removeprefix("https://example.org/site/")).is_file()
    assert not any(TOKEN.encode() in path.read_bytes() for path in project.out.rglob("*") if path.is_file())


def test_users_text_mentions_nobody(project, hook):
    name = "<!channel> @here [x](http://example.org) *b* _i_ <b>"
    project.night(BAD, title=name, models={name: {"score": "p"}}, gates=[FLOOR], notify=hook.url)
    [message] = hook.received
    for part in (message["title"], message["message"]):
        assert "channel" in part
        assert [sign for sign in ("<", "@here", "](", "://", "*", " _i") if sign in part] == []


def test_a_config_too_wrong_to_load_still_alerts(project, hook):
    with pytest.raises(RefusedError):
        project.night(GOOD, datasets={}, notify=hook.url)
    assert [message["title"] for message in hook.received] == ["night: the run was refused"]


def test_a_lost_alert_is_a_warning_and_is_sent_again(project, hook):
    hook.answer = 500
    results = project.night(BAD, gates=[FLOOR], notify={"url": hook.url, "when": "changed"})
    [warning] = results.warnings
    assert results.lost_alerts == 1
    assert "not delivered" in warning and TOKEN not in warning
    hook.answer = 200
    assert [project.night(BAD).warnings for _ in range(2)] == [(), ()]
    assert len(hook.received) == 2


def test_a_server_that_hangs_does_not_keep_the_process_alive(project, hook):
    hook.answer = None
    script = f"import sys, evalreport.cli, {alerts.__name__} as a; a.WAIT_SECONDS = 1; sys.exit(evalreport.cli.main())"
    config = project.prepare(GOOD, notify={"url": hook.url, "when": "always"})
    command = [sys.executable, "-c", script, "run", config, "--out", project.out]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert done.returncode == 3 and "took more than" in done.stderr
    assert TOKEN not in done.stdout + done.stderr


def test_strict_alerts_when_nothing_was_judged_and_no_notify_never_does(project, hook):
    config = project.prepare(GOOD, gates=[DROP], notify=hook.url)
    for place, options in enumerate([{}, {"strict": True, "notify": False}, {"strict": True}]):
        evalreport.run(config, project.out / str(place), **options)
    assert [message["title"] for message in hook.received] == ["night: not judged"]


@pytest.mark.parametrize(
    "notify",
    [
        f"nosuch://{TOKEN}",
        {"url": [f"nosuch://{TOKEN}"]},
        {f"nosuch://{TOKEN}": 1},
        "${HOOK}",
        {"url": "x", "when": TOKEN},
    ],
)
def test_check_names_a_bad_url_without_printing_it(project, notify, capsys, monkeypatch):
    monkeypatch.setenv("HOOK", f"nosuch://{TOKEN}")
    assert main(["check", str(project.prepare(GOOD, notify=notify))]) == 2
    printed = "".join(capsys.readouterr())
    assert "night.yaml:" in printed and TOKEN not in printed


@pytest.mark.parametrize(("when", "status"), [("failed", 0), ("always", 3)])
def test_a_bad_url_keeps_the_report_and_fails_the_run_once_an_alert_is_due(project, when, status, capsys):
    config = project.prepare(GOOD, notify={"url": f"nosuch://{TOKEN}", "when": when})
    assert main(["run", str(config), "--out", str(project.out)]) == status
    assert "cannot parse" in capsys.readouterr().err and len(project.runs()) == 1


@pytest.mark.parametrize(
    "limits", [{"body_maxlen": 1024}, {"body_maxlen": 160, "title_maxlen": 0}, {"body_max_line_count": 2}]
)
def test_an_alert_fits_the_service_and_keeps_its_link(project, hook, monkeypatch, limits):
    for name, limit in limits.items():
        monkeypatch.setattr(NotifyJSON, name, limit)
    notify = {"url": hook.url, "link": "https://example.org"}
    alert = alerts.Alert("a gate failed", ["é word" * 50] * 8, True, "failure", "night/index.html")
    assert alerts.send(load_config(project.prepare(GOOD, notify=notify))[0], alert, None) == []
    [body] = (message["message"] for message in hook.received)
    assert len(body.encode()) <= NotifyJSON.body_maxlen and len(body.splitlines()) <= limits.get(
        "body_max_line_count", 9
    )
    assert "é word" in body and body.splitlines()[-1] == "https://example.org/night/index.html"


@pytest.mark.parametrize("answer", [200, 500])
def test_a_plugin_that_turns_on_logging_sees_no_url(project, hook, caplog, answer):
    hook.answer = answer
    with caplog.at_level(1):
        project.night(GOOD, notify=[{"url": url, "when": "always"} for url in (hook.url, f"nosuch://{TOKEN}")])
        logging.getLogger("plugin").info("still heard")
    assert len(hook.received) == 1 and "still heard" in caplog.text
    assert TOKEN not in caplog.text and str(hook.server_port) not in caplog.text
