"""The manual's examples run, its links lead somewhere, and its metric reference matches the registry.

A block with `title="name"` is a file, and a page's files share a folder. Each YAML file is run as a config, and each
`python run` block is executed there.
"""

import re
import textwrap
import tomllib
from dataclasses import MISSING
from pathlib import Path
from typing import NamedTuple
from unittest.mock import Mock

import pytest
import yaml

import evalreport
from evalreport import testing
from evalreport.common import plugins
from evalreport.common.errors import Problems
from evalreport.config import load_config
from evalreport.core.task import Model, Task
from evalreport.feeds.kind import kind_named
from evalreport.metrics.base import METRICS
from evalreport.metrics.selection import Choice
from evalreport.report.section import choose_sections

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]
GUIDES = sorted(ROOT.glob("docs/guides/*.md"))  # test_guides.py runs their blocks
FENCED = re.compile(r"^( *)```(\w*)([^\n]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
IRIS = {"datasets": {"d": {"builtin": "iris"}}, "models": {"m": {"estimator": "sklearn.naive_bayes.GaussianNB"}}}


class Block(NamedTuple):
    page: Path
    line: int
    language: str
    title: str | None
    runs: bool
    text: str


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    for found in FENCED.finditer(text):
        title = re.search(r'title="(.+?)"', found[3])
        line = text.count("\n", 0, found.start()) + 1
        yield Block(page, line, found[2], title and title[1], "run" in found[3].split(), textwrap.dedent(found[4]))


BLOCKS = [block for page in PAGES for block in blocks_of(page)]


def each_block(wanted):
    chosen = [block for block in BLOCKS if wanted(block)]
    assert chosen
    return pytest.mark.parametrize("block", chosen, ids=lambda block: f"{block.page.name}:{block.line}")


def write_files(page, folder):
    for block in blocks_of(page):
        if block.title:
            (folder / block.title).parent.mkdir(exist_ok=True)
            (folder / block.title).write_text(block.text, encoding="utf-8")


@each_block(lambda block: block.language == "yaml" and block.title)
def test_a_config_runs(block, tmp_path):
    write_files(block.page, tmp_path)
    results = evalreport.run(tmp_path / block.title, tmp_path / "reports")
    assert results.status == "passed", results.failures
    defined = set(results.metrics.drop_nulls("value")["metric"])
    assert defined and defined >= {
        spec.alias or spec.name for spec in load_config(tmp_path / block.title)[0].metrics or ()
    }


@each_block(lambda block: block.runs)
def test_code_runs(block, tmp_path, monkeypatch):
    write_files(block.page, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(testing, "check_metric", check := Mock(wraps=testing.check_metric))
    names = {"__name__": "example"}
    with plugins.imported(sorted(tmp_path.glob("*.py"))):  # so that their metrics do not outlive the test
        exec(compile("\n" * block.line + block.text, block.page, "exec"), names)
    if (results := names.get("results")) is None:  # an example either evaluates or checks the metrics that it imports
        imported = {one for one in names.values() if isinstance(one, type)}
        assert imported and {call.args[0] for call in check.call_args_list} == imported
    else:
        assert results.status == "passed", results.failures
        assert set(results.metrics.drop_nulls("value")["model"]) == {model.name for model in results.tasks[0].models}


@each_block(lambda block: block.language == "yaml" and not block.title)
def test_a_config_without_its_data_is_valid(block, tmp_path, monkeypatch):
    for variable in re.findall(r"\$\{(\w+)\}", block.text):
        monkeypatch.setenv(variable, "example")
    given = yaml.safe_load(block.text)
    # A fragment gets the rest from here, with the model that it may name.
    reference = isinstance(given.get("uncertainty"), dict) and given["uncertainty"].get("reference")
    rest = IRIS | {"models": {reference or "m": IRIS["models"]["m"]}}
    lacking = {key: value for key, value in rest.items() if key not in given}
    (tmp_path / "c.yaml").write_text(block.text + (yaml.safe_dump(lacking) if lacking else ""), encoding="utf-8")
    config, found = load_config(tmp_path / "c.yaml")
    problems = Problems(found)
    Choice(config, problems)
    choose_sections(config)
    assert not problems.found


def test_the_branding_example_reaches_the_page(tmp_path):
    write_files(ROOT / "docs/report.md", tmp_path)
    (tmp_path / "branding/logo.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg"/>')
    evalreport.run(IRIS | {"report": {"sections": [], "templates": str(tmp_path / "branding")}}, tmp_path / "out")
    page = (tmp_path / "out/report/index.html").read_text(encoding="utf-8")
    assert all(mark in page for mark in ("#7a1fa2", 'alt="Acme"', "For internal use."))


def test_the_entry_points_shown_are_the_example_packages():
    (block,) = [block for block in blocks_of(ROOT / "docs/plugins.md") if block.language == "toml"]
    real = tomllib.loads((ROOT / "examples/plugin_package/pyproject.toml").read_text())["project"]["entry-points"]
    assert tomllib.loads(block.text)["project"]["entry-points"] == real


def prose_of(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES + GUIDES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"\s]+)', prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert not broken


def test_the_readme_lists_every_page():
    readme = prose_of(ROOT / "README.md")
    assert [page.name for page in ROOT.glob("docs/**/*.md") if f"({page.relative_to(ROOT)})" not in readme] == []


BUILT_IN = [metric for metric in METRICS.classes() if metric.__module__.startswith("evalreport.")]


def reference_rows(first_column):
    """Each row of the reference's tables that start with that column, after the heading that it stands under."""
    heading = columns = None
    for line in prose_of(ROOT / "docs/metrics.md").splitlines():
        cells = [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
        if not line.startswith("|"):
            heading, columns = line if line.startswith("#") else heading, None
        elif columns is None:
            columns = cells
        elif columns[0] == first_column and cells[0] != "---":
            yield heading, *cells


def names_in(cell):
    return re.findall(r"`([\w+-]+)`", cell)


def test_the_reference_lists_each_metric_with_its_kind():
    listed = {}
    for heading, label, names in [*reference_rows("From"), *reference_rows("To learn"), *reference_rows("For")]:
        listed.setdefault(label if heading == "## Other tasks" else heading, set()).update(names_in(names))
    places = {
        "classification": ["## Classification"],
        "regression": ["## Regression"],
        "clustering": ["## Clustering"],
        "multilabel": ["[Several labels]"],
        "retrieval": ["[Ranked lists]"],
        "text": ["[Texts]"],
        "spans": ["[Spans]"],
        "detection": ["[Boxes]"],
        None: ["[Measures]", "[Late labels]"],
    }
    documented = {
        (kind, name)
        for kind, starts in places.items()
        for place, names in listed.items()
        if place.startswith(tuple(starts))
        for name in names
    }
    assert documented - {("multilabel", "accuracy")} == {(metric.kind, metric.name) for metric in BUILT_IN}


def test_the_reference_gives_each_option_with_its_default():
    documented = {
        (metric, *names_in(option), yaml.safe_load(default.strip("`")))
        for _, metrics, option, default, _ in reference_rows("Metric")
        for metric in names_in(metrics)
    }
    assert documented == {
        (metric.name, option, "Required" if default is MISSING else default)
        for metric in BUILT_IN
        for option, default in metric.defaults().items()
        if option != "average"
    }


def test_the_reference_gives_the_default_sets():
    labels, scores, probabilities, clusters, target, *others = (names_in(row[2]) for row in reference_rows("When"))

    def defaults(kind, classes, offered="none"):
        model = Model(name="m", scores=offered)
        return kind_named(kind).default_metrics(
            Task(dataset="d", kind=kind, rows=9, models=(model,), classes=tuple(classes))
        )

    assert defaults("classification", "abc") == labels
    assert defaults("classification", "abc", "margins") == labels + scores
    assert defaults("classification", "abc", "probabilities") == labels + scores + probabilities
    assert defaults("clustering", "") == clusters
    assert defaults("clustering", "abc") == clusters + target
    assert defaults("regression", "") in others
