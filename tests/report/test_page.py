import json
import subprocess
import sys
from dataclasses import replace

import altair as alt
import numpy as np
import polars as pl
import pytest
from PIL import Image

import evalreport
from evalreport.common.errors import RefusedError
from evalreport.report.charts import chart_library
from evalreport.report.page import render_page
from tests.report.pages import binary_rows, charts, run, saved, section, table_rows, text


@pytest.fixture(scope="module")
def results():
    return run(binary_rows(), dataset={"slices": ["region"]}, title="Churn")


def write_config(folder, **more):
    binary_rows().write_csv(folder / "rows.csv")
    config = {
        "datasets": {"test": {"path": "rows.csv", "target": "y", "id": "key"}},
        "models": {"old": {"score": "old"}, "new": {"score": "new"}},
        **more,
    }
    (folder / "churn.yaml").write_text(json.dumps(config))
    return folder / "churn.yaml"


def test_the_first_screen(results):
    summary = section(render_page(results), "summary")
    assert results.verdicts[0].headline in text(summary)
    rows = table_rows(summary)
    assert [row[0].split()[0] for row in rows] == ["Model", "new", "old", "Majority"]
    value, low, high = rows[1][1].replace("–", " ").split()
    auc = results.metrics.filter(pl.col("slice").is_null(), pl.col("class").is_null(), model="new", metric="roc_auc")
    assert [float(value), float(low), float(high)] == pytest.approx(
        auc.select("value", "low", "high").row(0), abs=0.005
    )
    for fact in (
        "Rows 400",
        "Positive class 1",
        "threshold 0.4",
        "Averaging positive class only",
        "Intervals 95%",
    ):
        assert fact in text(summary)


@pytest.mark.parametrize(
    ("gate", "status"),
    [
        ({"min": 0.1}, "✓ Gates passed"),
        ({"min": 0.99}, "✕ Gates failed"),
        ({"min": 0.99, "severity": "warn"}, "! Gates passed, with a warning"),
    ],
)
def test_the_gates_status(gate, status):
    results = run(binary_rows(), gates=[{"metric": "accuracy", **gate}], report={"sections": []})
    assert status in text(section(render_page(results), "summary"))


def test_a_failed_model_is_shown_beside_the_others():
    models = {
        "broken": {"estimator": "sklearn.svm.SVC", "params": {"C": -1}},
        "tree": {"estimator": "sklearn.tree.DecisionTreeClassifier"},
    }
    page = render_page(evalreport.evaluate({"name": "x", "datasets": {"iris": {"builtin": "iris"}}, "models": models}))
    assert table_rows(section(page, "summary"))[2][1].startswith("Failed.")
    assert "This section failed" not in page
    assert "tree" in text(section(page, "confusion"))


def test_every_chart_is_valid_vega_lite(results):
    kmeans = {"estimator": "sklearn.cluster.KMeans", "sweep": {"n_clusters": [2, 3]}}
    clustering = {"name": "k", "datasets": {"iris": {"builtin": "iris"}}, "models": {"kmeans": kmeans}}
    found = charts(render_page(results)) + charts(render_page(evalreport.evaluate(clustering)))
    assert len(found) >= 14
    for chart in found:
        alt.LayerChart.validate(chart["spec"])


def test_a_shared_library_is_linked_and_not_inlined(results):
    shared = render_page(results, library="../../vega.js")
    assert '<script src="../../vega.js">' in shared
    assert chart_library() not in shared
    assert chart_library() in render_page(results)


def test_no_sections_need_no_chart_library(tmp_path):
    config = write_config(tmp_path, report={"sections": []})
    code = (
        "import sys, evalreport; evalreport.run(*sys.argv[1:]); assert not {'altair', 'vl_convert'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, config, tmp_path / "out"], check=True)
    assert (tmp_path / "out/churn/index.html").stat().st_size < 200_000


def test_saved_results_draw_the_same_page(tmp_path):
    results = evalreport.run(write_config(tmp_path), tmp_path / "out")
    assert render_page(evalreport.read_results(tmp_path / "out/churn")) == render_page(results)


def test_sections_come_in_the_configs_order():
    page = render_page(run(binary_rows(), report={"sections": ["errors", "confusion"]}))
    assert page.index('id="errors"') < page.index('id="confusion"')
    assert 'id="curves"' not in page


def test_an_unknown_section_is_refused_with_its_line(tmp_path):
    with pytest.raises(RefusedError, match=r"churn.yaml:1.*Did you mean 'confusion'"):
        evalreport.evaluate(write_config(tmp_path, report={"sections": ["confusoin"]}))


def test_datasets_with_similar_names_keep_their_own_anchors():
    datasets = {name: {"path": "unused.csv", "target": "y"} for name in ("a b", "a-b")}
    config = {
        "name": "x",
        "datasets": datasets,
        "models": {"m": {"score": "new"}},
        "report": {"sections": ["classes"]},
    }
    page = render_page(evalreport.evaluate(config, dict.fromkeys(datasets, binary_rows())))
    assert page.count('id="a-b-classes"') == page.count('id="a-b-2-classes"') == 1


@pytest.mark.parametrize(
    ("examples", "present", "absent"),
    [
        ([], ["data:image/webp"], ["key-", "secret-"]),
        (True, ["key-"], ["secret-"]),
        (["note"], ["secret-"], ["key-"]),
        (["key", "note"], ["key-", "secret-"], []),
        (False, [], ["key-", "secret-", "0.987653", "data:image/webp"]),
    ],
)
def test_row_values_reach_the_output_only_when_allowed(tmp_path, examples, present, absent):
    Image.new("RGB", (90, 70), "red").save(tmp_path / "red.png")
    dataset = {"path": "rows.csv", "target": "y", "id": "key", "image": {"column": "file"}}
    config = write_config(tmp_path, datasets={"test": dataset}, report={"examples": examples})
    notes = pl.format("secret-{}", pl.int_range(400) % 5)
    rows = binary_rows().with_columns(note=notes, file=pl.lit("red.png"), new=pl.col("new").clip(0, 0.987653))
    rows.write_csv(tmp_path / "rows.csv")
    evalreport.run(config, tmp_path / "out")
    output = "".join(file.read_text(errors="replace") for file in (tmp_path / "out").rglob("*") if file.is_file())
    output = output.replace(chart_library(), "")
    assert [word for word in present + absent if word in output] == present


def test_an_image_that_cannot_be_read_is_counted(tmp_path):
    Image.new("L", (200, 100)).save(tmp_path / "good.jpg")
    (tmp_path / "bad.jpg").write_text("not an image")
    files = [str(tmp_path / name) for name in ("good.jpg", "bad.jpg", "absent.jpg")]
    rows = pl.DataFrame({"y": [0, 1, 1], "guess": [0, 1, 0], "file": files})
    results = run(rows, {"m": {"prediction": "guess"}}, {"image": {"column": "file"}})
    assert sum(row["image"] is not None for row in saved(results, "gallery")["rows"]) == 1
    assert "2 image files could not be read" in text(section(render_page(results), "gallery"))


def test_templates_override_a_block_a_section_and_the_colours(results, tmp_path):
    (tmp_path / "sections").mkdir()
    (tmp_path / "sections/errors.html").write_text("Ask {{ task.dataset }}'s owner.")
    (tmp_path / "custom.css").write_text(":root { --accent: purple }")
    (tmp_path / "logo.svg").write_text("<svg/>")
    (tmp_path / "page.html").write_text(
        '{% extends "evalreport/page.html" %}{% block logo %}<img src="{{ data_url("logo.svg") }}">{% endblock %}'
    )
    page = render_page(results, templates=tmp_path)
    assert '<img src="data:image/svg+xml;base64,PHN2Zy8+">' in page
    assert "--accent: purple" in page
    assert "Ask test's owner." in section(page, "errors")
    assert results.verdicts[0].headline in text(page)


PLUGIN = '''
from evalreport import Section

class Greeting(Section):
    """Says hello."""
    name = "greeting"
    def collect(self, setting, tallies):
        return {"rows": setting.task.rows}

class Broken(Section):
    name = "broken"
    def draw(self, view, data):
        raise KeyError("<colour>")
'''


def test_section_plugins(tmp_path):
    (tmp_path / "ours.py").write_text(PLUGIN)
    (tmp_path / "greeting.html").write_text("Hello, {{ data.rows }} rows.")
    results = evalreport.run(write_config(tmp_path, plugins=["ours.py"]), tmp_path / "out")
    page = (tmp_path / "out/churn/index.html").read_text()
    assert text(section(page, "greeting")) == "Greeting Says hello. Hello, 400 rows."
    assert "This section failed. KeyError: '<colour>'" in text(section(page, "broken"))
    assert "True positive" in section(page, "confusion")
    assert results.status == "error"
    without_plugin = render_page(replace(results))
    assert "the plugin that draws it is not loaded" in text(section(without_plugin, "greeting"))


def test_the_page_does_not_grow_with_the_rows():
    def size(rows):
        table = binary_rows(rows).with_columns(
            part=pl.int_range(rows) % 20, third=pl.col("old").sqrt(), other=pl.col("w") ** 2
        )
        models = {name: {"score": name} for name in ("old", "new", "third")}
        return len(render_page(run(table, models, {"slices": ["part"], "id": "key"})).encode())

    small, large = size(10_000), size(200_000)
    assert large < min(1.05 * small, 1_500_000)


def test_many_models_classes_and_slices_stay_bounded():
    random = np.random.default_rng(0)
    truth = np.arange(5000) % 1000
    guesses = {f"m{n}": np.where(random.random(5000) < 0.7, truth, random.permutation(truth)) for n in range(32)}
    rows = pl.DataFrame({"y": truth, "part": np.arange(5000) % 100, **guesses})
    models = {name: {"prediction": name} for name in guesses}
    page = render_page(run(rows, models, {"slices": ["part"]}, metrics=["accuracy"], uncertainty=False))
    assert len(page.encode()) < 700_000
    assert "The best 30 of 32 models are shown" in text(section(page, "confusion"))
    assert "The 60 that are worst for some model are shown" in text(section(page, "slices"))
