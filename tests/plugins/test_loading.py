import os
import statistics
import subprocess
import sys

import pytest

from evalreport import read_results
from evalreport.cli import main
from tests.engine.common import binary
from tests.plugins.sources import PACKAGE, metric

SECTION = "from evalreport import Section\nclass Own(Section):\n    name = 'own'\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a config that goes on with the given lines, and Python files beside it."""
    monkeypatch.chdir(tmp_path)
    binary(60).write_csv("d.csv")

    def write(path, lines="", sections="[]", **modules):
        (file := tmp_path / path).parent.mkdir(exist_ok=True)
        start = f"datasets: {{d: {{path: '{tmp_path}/d.csv', target: y}}}}\nmodels: {{m: {{score: a}}}}\n"
        file.write_text(f"{start}report: {{sections: {sections}}}\n{lines}\n")
        for name, source in modules.items():
            file.with_name(f"{name}.py").write_text(source)
        return path

    return write


def value(name):
    return read_results(f"reports/{name}").metrics["value"][0]


def test_the_example_package_works_once_pip_has_installed_it(write, tmp_path):
    site = tmp_path / "site"
    offline = ["--no-build-isolation", "--no-deps", "--no-index", "--no-cache-dir", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *offline, "--target", site, PACKAGE], check=True)
    config = write("c.yaml", "metrics: [error_cost]\ngates: [{metric: error_cost, max: 0}]", "[mistakes]")
    done = subprocess.run(
        [sys.executable, "-m", "evalreport", "run", config],
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "gate failed" in done.stderr, done.stderr
    misses, false_alarms = read_results("reports/c").sections[0].data["m"]
    assert misses and false_alarms and value("c") == pytest.approx((5 * misses + false_alarms) / 60)
    page = (tmp_path / "reports/c/index.html").read_text(encoding="utf-8")
    assert "Mistakes by kind" in page and "A miss is a row of" in page


def test_each_config_has_its_own_files_and_their_neighbours(write, capsys):
    plugin, lines = "import rate\n" + metric("own", "0 * counts.n + rate.RATE"), "plugins: [own.py]\nmetrics: [own]"
    configs = [write(f"{name}/{name}.yaml", lines, own=plugin, rate=f"RATE = {len(name)}") for name in ("a", "bb")]
    assert main(["run", *configs, write("c.yaml", "metrics: [own]")]) == 2
    assert (value("a"), value("bb")) == (1, 2)
    assert "Unknown metric 'own'" in capsys.readouterr().err


def test_a_file_does_not_replace_a_module_of_its_name(write):
    lines = "plugins: [statistics.py, ./statistics.py]\nmetrics: [own]"
    assert main(["check", write("a/c.yaml", lines, statistics=metric("own"))]) == 0
    assert sys.modules["statistics"] is statistics


def test_an_installed_module_can_be_listed(write, install):
    install("company", metric("own"))
    assert main(["check", write("c.yaml", "metrics: [own]")]) == 2
    assert main(["check", write("c.yaml", "plugins: [company]\nmetrics: [own]")]) == 0


@pytest.mark.parametrize(
    ("one", "two", "words"),
    [
        (metric("own"), metric("own"), "Both one.Own and two.Own define the metric 'own'"),
        (metric("own"), metric("f1"), ".F1 and two.Own define the metric 'f1'"),
        (metric("own"), metric("other", members="synonyms = ('auc',)"), "define the metric 'auc'"),
        (SECTION, SECTION, "Both one.Own and two.Own define the section 'own'"),
    ],
    ids=["metric", "built-in", "synonym", "section"],
)
def test_a_duplicate_name_refuses_that_config_alone(write, capsys, one, two, words):
    assert main(["check", write("a.yaml", "plugins: [one.py, two.py]", one=one, two=two), write("b.yaml")]) == 2
    out, err = capsys.readouterr()
    assert words in err and "a.yaml" in err and out == "b.yaml is valid.\n"


@pytest.mark.parametrize("use", ["metrics: [own]", "gates: [{metric: own, min: 0}]"])
def test_a_name_that_two_packages_claim_goes_to_neither(write, install, capsys, use):
    install("first", metric("own"), "own")
    install("second", metric("own"), "own")
    assert main(["check", write("a.yaml", use), write("b.yaml", "metrics: [f1]")]) == 2
    out, err = capsys.readouterr()
    assert "a.yaml" in err.splitlines()[0] and "Both first.Own and second.Own" in err.splitlines()[0]
    assert out == "b.yaml is valid.\n"


@pytest.mark.parametrize(
    ("fault", "words"),
    [("import no_such_library", "no_such_library' (own.py, line 7)"), ("def (", "line 7"), ("exit(0)", "SystemExit")],
)
def test_a_broken_file_is_named_and_stops_that_config_alone(write, capsys, fault, words):
    broken = write(
        "a.yaml", "plugins: [own.py]\nsede: 1", own=metric("own") + fault.replace("exit", "raise SystemExit")
    )
    assert main(["check", broken, write("b.yaml"), write("c.yaml", "metrics: [own]")]) == 3
    out, err = capsys.readouterr()
    misspelt, failure, unknown = err.splitlines()
    assert "Did you mean 'seed'" in misspelt and "Unknown metric 'own'" in unknown
    assert "a.yaml" in failure and "The plugin 'own.py' failed to import" in failure and words in failure
    assert out == "b.yaml is valid.\n"


def test_a_listed_module_that_stops_halfway_leaves_no_metric(write, install, capsys):
    install("company", metric("own") + "1 / 0")
    assert main(["check", write("a.yaml", "plugins: [company]"), write("b.yaml", "metrics: [own]")]) == 3
    assert "Unknown metric 'own'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("group", "source", "use"),
    [
        ("metrics", metric("own"), {"lines": "metrics: [own]"}),
        ("metrics", metric("own"), {"lines": "gates: [{metric: own, min: 0}]"}),
        ("sections", SECTION, {"sections": "[own]"}),
    ],
    ids=["listed", "gated", "section"],
)
def test_a_broken_entry_point_stops_only_the_configs_that_use_it(write, install, capsys, group, source, use):
    install("company", source + "import no_such_library", "own", group)
    failure = "The plugin 'own' (company) failed to import: ModuleNotFoundError"
    assert main(["run", write("a.yaml", **use)]) == 3
    assert failure in capsys.readouterr().err.splitlines()[0]
    assert main(["run", write("b.yaml"), "--quiet"]) == 0
    assert f"warning: {failure}" in capsys.readouterr().err


def test_a_plugin_that_is_not_there_is_refused_with_the_other_mistakes(write, capsys):
    assert main(["check", write("a.yaml", "plugins: [gone.py, no_such_module]\nmetrics: [f2]")]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 3
