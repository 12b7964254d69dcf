import subprocess
import sys
from importlib.metadata import version

from evalreport.report import charts as library
from tests.report.pages import binary_rows, charts

RUN = """
import sys, evalreport
evalreport.run(sys.argv[1], sys.argv[2])
print(*sys.modules)
"""


def test_a_run_loads_only_its_own_kind_and_analyses(tmp_path):
    (tmp_path / "d.csv").write_text("y,p\n" + "".join(f"{row / 7},{row / 8}\n" for row in range(40)))
    (tmp_path / "c.yaml").write_text("datasets: {d: {path: d.csv, target: y}}\nmodels: {m: {prediction: p}}")
    command = [sys.executable, "-c", RUN, tmp_path / "c.yaml", tmp_path / "out"]
    loaded = [name.split(".") for name in subprocess.check_output(command, text=True).split()]
    # Every kind is asked whether the data is its own, which takes neither its metrics nor its sections.
    parts = [name[2:4] for name in loaded if name[:2] == ["evalreport", "kinds"] and name[4:]]
    assert {kind for kind, part in parts if part in ("metrics", "sections")} == {"regression"}
    assert not [name for name in loaded if name[:2] == ["evalreport", "analyses"]]
    assert not {"sklearn", "dask", "pandas"} & {name[0] for name in loaded}


def test_a_second_run_takes_its_charts_specs_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EVALREPORT_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cache/charts").mkdir(parents=True)
    monkeypatch.setattr(library, "cache_folder", lambda: tmp_path / "cache")
    library._kept("charts/library", f"{version('vl-convert-python')}-{library.VEGA_LITE}", str)  # bundling is slow
    binary_rows(1000).write_csv("d.csv")
    (tmp_path / "c.yaml").write_text("datasets: {d: {path: d.csv, target: y}}\nmodels: {m: {score: new}}")
    command = [sys.executable, "-X", "importtime", "-m", "evalreport", "run", "c.yaml", "--out"]
    first, second = (subprocess.run([*command, out], capture_output=True, text=True, check=True) for out in "ab")
    assert ["altair" in one.stderr for one in (first, second)] == [True, False]
    assert "scipy" not in second.stderr
    drawn = [charts((tmp_path / out / "c/index.html").read_text("utf-8")) for out in "ab"]
    assert drawn[0] == drawn[1] != []
