"""The guides' commands print what the guides say, and the gallery shows every example.

In a `console` block, the lines under a command are pieces of its output, in order. A block with `from="path"` is a part
of that file. A figure in the prose must stand in one of those blocks.
"""

import re
import shlex
import subprocess

import polars as pl
import pytest
import yaml

from tests.examples import CONFIGS, NAMES, Outcome, command
from tests.report.pages import text

ROOT = CONFIGS.parent
FENCED = re.compile(r'^```(\w+)(?: from="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
FIGURE = re.compile(r"\d+\.\d+|\d+%|\b\d{3,}\b")
each_guide = pytest.mark.parametrize("guide", sorted(ROOT.glob("docs/guides/*.md")), ids=lambda path: path.stem)


def blocks_of(guide, language):
    return [(source, body) for kind, source, body in FENCED.findall(guide.read_text("utf-8")) if kind == language]


def typed(line, folder, examples):
    program, *arguments = (word for word in shlex.split(line) if word != "--open")
    assert program == "evalreport"
    if not (example := re.fullmatch(r"run configs/(\w+)\.yaml", " ".join(arguments))):
        return command(arguments, folder)
    (folder / "reports" / example[1]).symlink_to(examples.page(example[1]).parent)
    return examples.run(example[1])


@each_guide
def test_the_commands_print_what_is_quoted(guide, examples, tmp_path):
    (tmp_path / "configs").symlink_to(CONFIGS)
    (tmp_path / "reports").mkdir()
    steps = re.split(r"^\$ ", "".join(body for _, body in blocks_of(guide, "console")), flags=re.MULTILINE)[1:]
    assert steps
    outcome = Outcome(0, "")
    for line, *quoted in map(str.splitlines, steps):
        if line == "echo $?":
            outcome = Outcome(0, str(outcome.status))
        else:
            assert outcome.status == 0, outcome.printed
            outcome = typed(line, tmp_path, examples)
        rest = f" {' '.join(outcome.printed.split())} "
        for piece in filter(None, (" ".join(one.split()) for one in quoted)):
            assert f" {piece} " in rest, f"`{line}` does not print:\n{piece}\nIt prints:\n{outcome.printed}"
            rest = " " + rest.partition(f" {piece} ")[2]
    assert outcome.status == 0, outcome.printed


def is_part(part, whole):
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(key in whole and is_part(part[key], whole[key]) for key in part)
    if isinstance(part, list):
        return isinstance(whole, list) and all(any(is_part(item, other) for other in whole) for item in part)
    return part == whole


@each_guide
def test_the_data_and_configs_shown_are_parts_of_the_real_ones(guide):
    for source, body in blocks_of(guide, "csv"):
        shown = pl.read_csv(body.encode(), infer_schema=False)
        assert pl.read_csv(ROOT / source, infer_schema=False, n_rows=len(shown))[shown.columns].equals(shown)
    for source, body in blocks_of(guide, "yaml"):
        assert is_part(yaml.safe_load(body), yaml.safe_load((ROOT / source).read_text()))


@each_guide
def test_the_figures_in_the_prose_come_from_the_blocks(guide):
    whole = guide.read_text("utf-8")
    known = set(FIGURE.findall(" ".join(body for *_, body in FENCED.findall(whole))))
    known |= {f"{float(figure):.0%}" for figure in known if figure.startswith("0.")}
    assert set(FIGURE.findall(FENCED.sub("", whole))) <= known


def test_the_gallery_says_what_each_example_shows(examples):
    planned = subprocess.run(["make", "--dry-run", "gallery"], cwd=ROOT, capture_output=True, text=True, check=True)
    assert f"evalreport run {' '.join(f'configs/{name}.yaml' for name in NAMES)} --out gallery" in planned.stdout
    pages = [examples.page(name) for name in NAMES]
    index = (examples.site / "index.html").read_text("utf-8")
    for name, page in zip(NAMES, pages, strict=True):
        assert f'href="{page.relative_to(examples.site)}"' in index
        assert yaml.safe_load((CONFIGS / f"{name}.yaml").read_text())["description"] in text(index)
