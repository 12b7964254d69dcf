import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from evalreport.config import json_schema, load_config

ROOT = Path(__file__).parents[2]
SHORT_FORMS = """
datasets:
  a: {path: a.csv, positive: 1, classes: [0, 1], labels: {"0": cat}, features: x,
      read: {header: [a], sheet: 2}}
  b: {path: [a, b], slices: [a, {column: b, bins: [1]}, [a, {column: t, every: day}]],
      split: {test_size: 0.2}}
models:
  m: {scores: "p_{class}", noise: -1}
  n: {pipeline: [a.B, {estimator: c.D, params: {x: [1]}}], sweep: {k: [1, 2]}}
metrics: [f1, {f1: {average: micro, as: g}}]
uncertainty: false
gates: [{metric: f1, class: 1, slices: true, max_drop: 0, against: {model: n}}]
report: {examples: false, embeddings: pca}
engine: {memory: 2GB}
"""


def properties():
    schema = json_schema()
    return [(key, spec) for part in (schema, *schema["$defs"].values()) for key, spec in part["properties"].items()]


@pytest.fixture(scope="module")
def faults():
    schema = json_schema()
    validator = jsonschema.validators.validator_for(schema)
    validator.check_schema(schema)
    return lambda config: [error.message for error in validator(schema).iter_errors(json_keys(config))]


def test_the_schema_accepts_what_people_type(faults):
    for text in (SHORT_FORMS, *(path.read_text() for path in (ROOT / "configs").glob("*.yaml"))):
        assert faults(yaml.safe_load(text)) == []


def test_the_schema_accepts_the_empty_keys_that_the_loader_does(faults, tmp_path):
    text = "name:\nseed:\ngates:\nreport:\ndatasets: {d: {path: a.csv, slices: , read: {header: }}}\n"
    (path := tmp_path / "c.yaml").write_text(text + "models: {m: {score: s, params: }}\nuncertainty: {level: }\n")
    assert load_config(path)[1] == []
    assert faults(yaml.safe_load(path.read_text())) == []


def json_keys(value):
    return {str(key): json_keys(item) for key, item in value.items()} if isinstance(value, dict) else value


@pytest.mark.parametrize("change", [{"sede": 1}, {"seed": -1}, {"uncertainty": {"level": 95}}, {"metrics": [3]}])
def test_the_schema_rejects_mistakes(faults, change):
    assert len(faults(yaml.safe_load(SHORT_FORMS) | change)) == 1


def test_every_key_is_described_for_editors():
    assert [key for key, spec in properties() if not spec.get("description")] == []


def test_the_reference_names_every_key_and_no_other():
    reference = (ROOT / "docs/config.md").read_text().partition("## Top level")[2].partition("## Limits")[0]
    keys = {key for key, _ in properties()}
    rows = re.findall(r"^\| (`.+?`) \|(.*)", reference, re.MULTILINE)
    assert {name for first, _ in rows for name in re.findall(r"\w+", first)} <= keys
    # The keys within a key may stand in its description.
    assert keys <= {
        name for row in rows for code in re.findall(r"`([\w.]+)`", "".join(row)) for name in code.split(".")
    }
