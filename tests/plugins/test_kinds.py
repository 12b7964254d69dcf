"""A kind of task from a plugin gets all that the built-in ones get."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from sklearn.metrics.pairwise import haversine_distances

import evalreport
from evalreport.common import plugins
from evalreport.config.editors import json_schema
from evalreport.core.kinds import KINDS
from evalreport.engine.counting import counter
from evalreport.report.page import render_page
from evalreport.testing import check_metric
from tests.plugins.sources import ROOT

PACKAGE = ROOT / "examples/geolocation"
SOURCE = PACKAGE / "geolocation/__init__.py"
ROWS = 600


@pytest.fixture(scope="module")
def photos():
    random = np.random.default_rng(0)
    columns = {"lat": random.uniform(-60, 60, ROWS), "lon": random.uniform(-180, 180, ROWS)}
    for model, degrees in (("old", 3), ("new", 1)):
        columns |= {f"{model}_{name}": columns[name] + random.normal(0, degrees, ROWS) for name in ("lat", "lon")}
    return pl.DataFrame(columns | {"scene": random.choice(["city", "coast"], ROWS)})


def config_of(**top):
    return {
        "datasets": {"d": {"path": "photos.csv", "latitude": "lat", "longitude": "lon", "slices": ["scene"]}},
        "models": {name: {"latitude": f"{name}_lat", "longitude": f"{name}_lon"} for name in ("old", "new")},
        **top,
    }


@pytest.fixture
def written(photos, tmp_path):
    """Writes a config that has the kind as a file beside it."""

    def write(config, rows=photos):
        rows.write_csv(tmp_path / "photos.csv")
        shutil.copy(SOURCE, tmp_path / "places.py")
        (tmp_path / "c.yaml").write_text(json.dumps({"plugins": ["places.py"], **config}, indent=1))
        return tmp_path / "c.yaml"

    return write


def kilometres(photos, model):
    true, said = (np.radians(photos.select(f"{start}lat", f"{start}lon").to_numpy()) for start in ("", f"{model}_"))
    return 6371 * haversine_distances(true, said).diagonal()


def test_the_installed_example_gets_intervals_slices_a_verdict_gates_and_a_page(photos, tmp_path):
    offline = ["--no-build-isolation", "--no-deps", "--no-index", "--no-cache-dir", "--disable-pip-version-check"]
    install = [sys.executable, "-m", "pip", "install", "--quiet", *offline, "--target", tmp_path / "site", PACKAGE]
    subprocess.run(install, check=True)
    photos.write_csv(tmp_path / "photos.csv")
    (tmp_path / "c.yaml").write_text(json.dumps(config_of(gates=[{"metric": "distance", "max": 300}])))
    paths = os.pathsep.join([str(tmp_path / "site"), str(ROOT)])
    command = [sys.executable, "-m", "evalreport", "run", "c.yaml"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    results = evalreport.read_results(tmp_path / "reports/c")
    found = results.metrics.filter(model="new", metric="distance", slice="scene=city").row(0, named=True)
    assert found["low"] < found["value"] < found["high"]
    assert found["value"] == pytest.approx(kilometres(photos.filter(scene="city"), "new").mean())
    assert results.verdicts[0].ranking == ("new", "old") and not results.verdicts[0].tied
    assert dict(results.gates.select("model", "passed").rows()) == {"old": False, "new": True}
    assert "600 photos" in (tmp_path / "reports/c/index.html").read_text(encoding="utf-8")
    assert not KINDS.knows("geolocation")
    assert "600 photos" in render_page(results)  # as when the site is built again without the plugin


def test_a_kind_in_a_file_streams_and_is_gone_afterwards(photos, written, monkeypatch):
    sizes, read = [], counter._read
    monkeypatch.setattr("evalreport.data.reading.budget._BYTES_A_MODEL", 1_000_000)
    monkeypatch.setattr(counter, "_read", lambda *given: sizes.append(len((found := read(*given)).batch)) or found)
    results = evalreport.evaluate(written(config_of(metrics=["within@200"], engine={"memory": "1.5GB"})))
    assert max(sizes) < ROWS
    overall = dict(results.metrics.filter(pl.col("slice").is_null()).select("model", "value").rows())
    assert overall == pytest.approx({model: (kilometres(photos, model) <= 200).mean() for model in ("old", "new")})
    assert not KINDS.knows("geolocation")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"latitude": "new_lat"}, "`latitude` only works with `longitude`"),
        ({"latitud": "new_lat", "longitude": "new_lon"}, "Did you mean 'latitude'"),
        ({"latitude": "north", "longitude": "new_lon"}, "photos.csv has no column 'north'"),
        ({"latitude": "lat", "longitude": "lon"}, "'lat' is the target"),
        ({"latitude": "new_lon", "longitude": "new_lat"}, r"photos.csv, line \d+: the value of 'new_lon' is beyond"),
    ],
)
def test_its_keys_and_cells_are_checked(written, model, message):
    with pytest.raises(evalreport.RefusedError, match=message):
        evalreport.evaluate(written(config_of(models={"m": model})))


def test_rows_may_wait_for_a_truth_of_the_kinds_own_type(photos, written):
    config = config_of(metrics=["distance"])
    config["datasets"]["d"]["missing"] = "pending"
    rows = photos.with_columns(lat=pl.when(scene="city").then("lat"))
    found = evalreport.evaluate(written(config, rows)).metrics.filter(model="new", metric="distance")
    assert found["value"][0] == pytest.approx(kilometres(photos.filter(scene="city"), "new").mean())


def test_its_metrics_can_be_checked_and_its_keys_are_in_the_schema(tmp_path):
    with plugins.imported([shutil.copy(SOURCE, tmp_path / "places.py")]):
        check_metric(sys.modules["places"].Within, k=300)
        dataset = json_schema()["$defs"]["DatasetSpec"]["properties"]
    assert "latitude" in dataset and "geolocation" in dataset["task"]["anyOf"][0]["enum"]
