from evalreport.cli import main
from evalreport.errors import did_you_mean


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
