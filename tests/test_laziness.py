import subprocess
import sys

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
    # Every kind is asked whether the data is its own, which takes only the top of its folder.
    assert {name[2] for name in loaded if name[:2] == ["evalreport", "kinds"] and name[4:]} == {"regression"}
    assert {name[2] for name in loaded if name[:2] == ["evalreport", "analyses"] and name[2:]} == {"slice_flags"}
    assert not {"sklearn", "dask", "pandas"} & {name[0] for name in loaded}
