from pathlib import Path

import polars as pl
import pytest


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("good", 0, ""),
        ("gated", 1, "gate failed: "),
        ("refused", 2, "error: refused.yaml"),
        ("crashed", 3, "error: the metric 'crash' failed on d: ZeroDivisionError: division by zero (crash.py, line 8)"),
    ],
)
def test_each_status_has_its_reason_and_no_traceback(command, name, status, words):
    done = command("run", f"{name}.yaml", "--quiet")
    assert (done.status, done.out) == (status, "")
    assert words in done.err and bool(done.err) == bool(status) and "Traceback" not in done.err
    assert Path(f"reports/{name}/results.json").exists() == (status != 2)


@pytest.mark.parametrize(
    ("names", "status"),
    [(["gated", "good"], 1), (["gated", "refused", "good"], 2), (["crashed", "refused", "good"], 3)],
)
def test_the_highest_status_wins_and_every_config_has_its_turn(command, names, status):
    assert command("run", *(f"{name}.yaml" for name in names)).status == status
    assert Path("reports/good/index.html").exists()


def test_a_model_that_fails_gives_3_and_the_others_finish(command):
    bad = "models.bad={estimator: sklearn.naive_bayes.GaussianNB, params: {priors: [1]}}"
    done = command("run", "good.yaml", "--set", bad)
    assert done.status == 3 and "error: the model 'bad' failed" in done.err and "Report: " in done.out


def test_a_gate_that_only_warns_gives_0(command):
    done = command("run", "gated.yaml", "--set", "gates.0.severity=warn", "--quiet")
    assert done.status == 0 and done.err.startswith("warning: ")


def test_a_plugin_cannot_choose_the_status(command):
    done = command("run", "crashed.yaml", "good.yaml", "--set", "metrics=[crash: {price: 0}]", "--set", "gates=")
    assert done.status == 3 and "SystemExit" in done.err


@pytest.mark.parametrize("fault", [OSError("disk on fire"), pl.exceptions.PanicException("disk on fire")])
@pytest.mark.parametrize("arguments", [["run"], ["--debug", "run"], ["run", "--debug"]])
def test_a_fault_of_the_program_shows_a_traceback_only_on_request(command, monkeypatch, fault, arguments):
    def fail(*arguments, **options):
        raise fault

    monkeypatch.setattr("evalreport.runner.run", fail)
    done = command(*arguments, "good.yaml")
    assert done.status == 3 and "disk on fire" in done.err
    assert ("Traceback" in done.err) == ("--debug" in arguments) != ("--debug shows where" in done.err)


def test_an_interrupt_stops_everything(command, monkeypatch):
    started = []

    def interrupted(config, *arguments, **options):
        started.append(config.name)
        raise KeyboardInterrupt

    monkeypatch.setattr("evalreport.runner.run", interrupted)
    assert command("run", "good.yaml", "gated.yaml").status == 130 and started == ["good.yaml"]


@pytest.mark.parametrize("name", ["run", "check"])
def test_every_mistake_is_listed_at_once_with_its_line(command, name):
    Path("c.yaml").write_text(
        "datasets:\n"
        "  d: {path: d.csv, target: y, slices: [regoin]}\n"
        "models:\n"
        "  m: {score: a, treshold: 0.4}\n"
        "metrics:\n"
        "  - recal\n"
        "  - fbeta: {bta: 2}\n"
        "report: {sections: [confusoin]}\n"
        "sead: 1\n"
    )
    done = command(name, "c.yaml")
    assert done.status == 2 and len(done.err.splitlines()) == 6
    for line, meant in {2: "region", 4: "threshold", 6: "recall", 7: "beta", 8: "confusion", 9: "seed"}.items():
        assert any(f"c.yaml:{line}" in one and f"Did you mean '{meant}'" in one for one in done.err.splitlines())


@pytest.mark.parametrize(
    "arguments",
    [
        "run gone.yaml",
        "run d.csv",
        "run .",
        "run good.yaml --set nonsense",
        "check gone.yaml",
        "init gone.csv",
        "init d.csv --target gone",
        "init d.csv -o good.yaml",
        "metrics f11",
        "metrics --config gone.yaml",
        "render gone",
        "baseline good.yaml",
        "schedule good.yaml --for cron --at noon",
    ],
)
def test_bad_input_to_any_command_is_refused(command, arguments):
    done = command(*arguments.split())
    assert (done.status, done.out) == (2, "") and done.err.startswith("error: ")


def test_two_configs_of_one_name_are_refused_before_either_runs(command):
    done = command("run", "good.yaml", "gated.yaml", "--set", "name=same")
    assert done.status == 2 and "both named 'same'" in done.err and not Path("reports").exists()
