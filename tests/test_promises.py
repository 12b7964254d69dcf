"""What the releases exported. A changed revision would make every user's gates `incomparable`."""

import json
import pickle
from pathlib import Path

import pytest

import evalreport
from evalreport.metrics.base import METRICS
from evalreport.metrics.revision import revision
from evalreport.report.environment import TEMPLATES
from evalreport.report.section import SECTIONS

SAVED = Path(__file__).parent / "results/saved"
RELEASED = json.loads((SAVED / "format1/interface.json").read_text(encoding="utf-8"))
RELEASED_METRICS = RELEASED["metrics"] | json.loads((SAVED / "format1_analyses/metrics.json").read_text("utf-8"))


@pytest.mark.parametrize(("name", "released"), RELEASED_METRICS.items())
def test_a_released_metric_keeps_its_revision_and_synonyms(name, released):
    assert revision(METRICS.get(name).configured(released.get("options", {}))) == released["revision"]
    assert all(METRICS.get(synonym) is METRICS.get(name) for synonym in released["synonyms"])


@pytest.mark.parametrize(("name", "members"), RELEASED["names"].items())
def test_a_released_name_keeps_its_members(name, members):
    exported = getattr(evalreport, name)
    annotated = {one for owner in getattr(exported, "__mro__", ()) for one in vars(owner).get("__annotations__", ())}
    assert [member for member in members if not hasattr(exported, member) and member not in annotated] == []


def test_a_released_name_is_still_exported_or_has_its_upgrade_step():
    names = json.loads((SAVED / "format1_analyses/names.json").read_text("utf-8"))
    changelog = (Path(__file__).parents[1] / "CHANGELOG.md").read_text("utf-8")
    gone = [name for name in names if not hasattr(evalreport, name)]
    assert gone == ["Measure", "MeasureSums", "MeasureTotals", "Setup"]
    assert all(f"`{name}`" in changelog for name in gone)


def test_released_sections_and_templates_keep_their_names():
    assert set(RELEASED["sections"]) <= set(SECTIONS.all())
    assert [name for name in RELEASED["templates"] if not (TEMPLATES / name).is_file()] == []


def test_a_pickled_pipeline_still_finds_its_tsne():
    assert pickle.loads(b"cevalreport.models.tsne\nPredictableTSNE\n.") is evalreport.PredictableTSNE
