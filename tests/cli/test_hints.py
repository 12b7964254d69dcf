import ast
import json
import re
from pathlib import Path

import pytest
import yaml

import evalreport
from evalreport.cli import main
from evalreport.common.errors import did_you_mean
from evalreport.common.phrases import setting
from evalreport.config import json_schema
from evalreport.metrics.base import METRICS


def test_a_hint_never_repeats_what_was_typed():
    assert did_you_mean("revenue", ["revenue"]) == ""
    assert did_you_mean("revenue", ["Revenue"]) == " Did you mean 'Revenue'?"


def test_a_gated_metric_keeps_its_place_in_a_narrow_terminal(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "50")
    (tmp_path / "d.csv").write_text("y,p\n1,0.9\n0,0.6\n1,0.4\n0,0.1\n")
    (tmp_path / "c.yaml").write_text(
        "datasets: {d: {path: d.csv, target: y}}\nmodels: {m: {score: p}}\nreport: {sections: []}\n"
        "metrics: [f1, accuracy, precision, recall, specificity, brier]\ngates: [{metric: brier, max: 1}]\n"
    )
    assert main(["run", "c.yaml"]) == 0
    heading = next(line for line in capsys.readouterr().out.splitlines() if line.startswith("model"))
    assert heading.split()[:3] == ["model", "f1", "brier"]


AWKWARD = ["a: b", "#1", "{x}, [y]", "no", 'it\'s "so"', "a\\b", "*", "`c`", "é f", "007", "null", "- a", "%"]


@pytest.mark.parametrize("text", AWKWARD)
def test_a_suggested_setting_means_the_users_text(text):
    [line] = re.findall("`([^`]*)`", setting("key", {text: [text]}))
    assert yaml.safe_load(line) == {"key": {text: [text]}}


def _settings_in(node):
    """Each `key: value` in a message, with a mark where a value is put into it."""
    parts = node.values if isinstance(node, ast.JoinedStr) else [node]
    pieces = (one.value if isinstance(one, ast.Constant) else f"<{ast.unparse(one.value)[:20]}>" for one in parts)
    text = "".join(pieces)
    return re.findall(r"`([a-z_.]+: [^`]*)`", text)


def test_every_setting_in_a_message_can_be_pasted():
    """Users' text has to go through `setting`, and the rest has to be YAML with keys that exist."""
    our_own = re.compile(r"<(kind|(kind|self)\.name|DEFAULT_KIND|layout\.spec\.task|order|line|code)>")
    schema, found = json.dumps(json_schema()), set()
    options = {option for metric in METRICS.classes() for option in metric.defaults()}
    for file in Path(evalreport.__file__).parent.rglob("*.py"):
        if re.search(r"`[a-z_.]+: ", source := file.read_text("utf-8")):
            nodes = list(ast.walk(ast.parse(source)))
            inner = {part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
            inner |= {node.value for node in nodes if isinstance(node, ast.Expr)}  # docstrings
            texts = (n for n in nodes if isinstance(n, ast.JoinedStr) or isinstance(getattr(n, "value", 0), str))
            found |= {line for node in texts if node not in inner for line in _settings_in(node)}
    assert "missing: drop" in found
    for line in (our_own.sub("word", line) for line in found):
        assert "<" not in line
        [key] = yaml.safe_load(line)
        assert f'"{key}": {{' in schema or key in options, line
