import numpy as np
import polars as pl
import pytest
import yaml

import evalreport
from benchmarks.gates import simulate
from evalreport.common.errors import RefusedError
from evalreport.gates.outcome import standing
from tests.history.nights import DROP, Project, failures, outcomes, rows

TWO_MODELS = {"model": {"score": "p"}, "weak": {"score": "weak"}}
FOUR_IN_FIVE = pl.DataFrame({"id": range(10), "y": [1] * 5 + [0] * 5, "region": "north", "p": [0.9] * 4 + [0.1] * 6})


@pytest.mark.parametrize(
    ("limits", "status"),
    [
        ({"min": 0.8}, "passed"),
        ({"max": 0.8}, "passed"),
        ({"min": 0.8001}, "failed"),
        ({"min": 0.1, "max": 0.79}, "failed"),
        ({"min": 0.9, "severity": "warn"}, "passed"),
        ({"min": 1, "class": "0.0"}, "passed"),
        ({"min": 1, "class": True}, "failed"),
    ],
)
def test_floors_and_ceilings_hold_the_value_itself(project, limits, status):
    assert project.evaluate(FOUR_IN_FIVE, gates=[{"metric": "tpr", **limits}]).status == status


def test_a_gate_on_every_class_names_the_one_that_fails(project):
    results = project.evaluate(gates=[{"metric": "precision", "class": "*", "min": 0.8}], metrics=["precision"])
    assert results.gates.select("class", "passed").rows() == [("0", True), ("1", False)]


def test_an_undefined_overall_value_fails(project):
    results = project.evaluate(rows().with_columns(y=1), gates=[DROP])
    assert [row["outcome"] for row in failures(results)] == ["undefined"]


@pytest.mark.parametrize(
    ("gate", "words"),
    [
        ({"metric": "roc_acu", "min": 0}, "Did you mean 'roc_auc'"),
        ({"metric": "recall", "min": 0, "class": "7"}, "no class '7'"),
        ({"metric": "log_loss", "min": 0, "class": "1"}, "no value for each class"),
        ({"metric": "roc_auc", "min": 0, "class": "0"}, "positive class alone"),
        ({"metric": "recall", "min": 0, "slices": ["regoin"]}, "Did you mean 'region'"),
        ({"metric": "recall", "max_drop": 0, "against": {"model": "model"}}, "matches no model"),
        ({"metric": "support", "max_drop": 0}, "no better direction"),
    ],
)
def test_a_gate_that_matches_nothing_is_refused_before_anything_is_written(project, gate, words):
    with pytest.raises(RefusedError, match=words) as refusal:
        project.night(gates=[gate], metrics=["roc_auc", "recall", "log_loss", "support"])
    assert "night.yaml" in str(refusal.value)
    assert not project.out.exists()


def test_a_broken_slice_is_named_with_its_size_and_what_changed(project):
    first = project.night(gates=[DROP | {"slices": True}])
    assert set(outcomes(first).values()) == {"first"}
    results = project.night(rows(1, broken="west"))
    (west,) = [row for row in failures(results) if row["slice"]]
    assert west["slice"] == "region=west"
    assert west["drop"] == pytest.approx(west["reference"] - west["value"])
    assert 0 < west["detectable"] < 0.1 < west["drop"]
    assert "roc_auc of model on test (region=west)" in west["message"]
    changed = {change.what: change.changed for change in results.earlier[0].changes}
    assert changed == {"config": False, "data": True, "class balance": False, "slice mix": False}


def test_changes_of_config_balance_and_mix_are_named(project):
    project.night(gates=[DROP])
    night = rows(1, positives=0.5, regions=("north", "north", "south", "west"))
    results = project.night(night, models={"model": {"score": "p", "threshold": 0.4}})
    messages = {change.what: change.message for change in results.earlier[0].changes if change.changed}
    assert "models.model.threshold" in messages["config"]
    assert "class 1" in messages["class balance"]
    assert "region=north in test from 33.3% to 50.0%" in messages["slice mix"]


def test_shared_rows_reveal_a_drop_that_new_rows_could_not(project):
    project.night(gates=[DROP])
    blurred = rows(noise=0.3)
    paired = project.night(blurred.sample(fraction=1, shuffle=True, seed=1))
    unpaired = project.night(blurred.with_columns(pl.col("id") + 10**6))
    assert paired.gates["drop"][0] == pytest.approx(unpaired.gates["drop"][0])
    assert (paired.status, unpaired.status) == ("failed", "passed")


def test_rounding_the_scores_raises_no_alarm(project):
    gates = [{"metric": metric, "max_drop": 0, "slices": True} for metric in ("roc_auc", "log_loss")]
    project.night(gates=gates)
    for digits in (3, 4, 6):
        assert project.night(rows().with_columns(pl.col("p").round(digits))).status == "passed"


def test_each_metric_drops_in_its_own_direction(project):
    project.night(rows(noise=1), gates=[{"metric": "log_loss", "max_drop": 0}])
    assert project.night(rows(noise=0)).status == "passed"
    assert project.night(rows(noise=2)).status == "failed"


def test_a_real_drop_within_the_allowance_passes(project):
    gate = {"metric": "roc_auc", "against": {"model": "model"}}
    assert project.evaluate(models=TWO_MODELS, gates=[gate | {"max_drop": 0.2}]).status == "passed"
    results = project.evaluate(gates=[gate | {"max_drop": 0.01}])
    assert [row["model"] for row in failures(results)] == ["weak"]


def test_small_new_and_vanished_slices_are_listed_and_not_judged(project):
    project.night(gates=[DROP | {"slices": True}])
    night = rows(1, regions=("north", "south", "east"))
    region = np.where(np.arange(len(night)) < 6, "tiny", night["region"])
    results = project.night(night.with_columns(region=pl.Series(region)))
    assert results.status == "passed"
    listed = {label: outcome for label, outcome in outcomes(results).items() if outcome != "passed"}
    assert listed == {"region=east": "new", "region=tiny": "small", "region=west": "vanished"}


def test_a_slice_that_loses_its_value_gets_a_warning(project):
    project.night(metrics=["precision"], gates=[{"metric": "precision", "max_drop": 0, "slices": True}])
    results = project.night(rows().with_columns(p=pl.when(region="west").then(0).otherwise("p")))
    assert outcomes(results)["region=west"] == "undefined"
    assert any("(region=west) is undefined" in warning for warning in results.warnings)


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("watched"))
    project.night(rows(size=300), gates=[DROP])
    return project


RENAMED = {"models": {"renamed": {"score": "p"}}}
ELSEWHERE = {"datasets": {"other": {"path": "night.csv", "target": "y"}}}


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (RENAMED, "failed"),
        (RENAMED | {"gates": [DROP | {"model": "renamed"}]}, "failed"),
        (RENAMED | {"gates": [{"metric": "recall", "class": "*", "max_drop": 0}]}, "failed"),
        (RENAMED | {"gates": [DROP | {"severity": "warn"}]}, "passed"),
        (ELSEWHERE, "failed"),
        (ELSEWHERE | {"gates": [DROP | {"dataset": "other", "against": "previous"}]}, "failed"),
        ({"metrics": ["f1"], "gates": [DROP | {"metric": "f1"}]}, "failed"),
    ],
)
def test_a_gate_whose_model_dataset_or_metric_vanished_does_not_pass(watched, tmp_path, change, status):
    results = evalreport.run(changed(watched, change), tmp_path, baseline=watched.report)
    assert (results.status, standing(results)) == (status, "unjudged")
    assert results.gates.filter(~pl.col("passed"))["outcome"].to_list() == ["vanished"]


@pytest.mark.parametrize(
    "change",
    [
        {"models": TWO_MODELS, "gates": [DROP | {"model": "weak"}]},
        {"metrics": ["roc_auc", "f1"], "gates": [DROP | {"metric": "f1"}]},
    ],
)
def test_a_model_or_metric_that_is_only_added_fails_nothing(watched, tmp_path, change):
    results = evalreport.run(changed(watched, change), tmp_path, baseline=watched.report)
    assert (results.status, results.gates["outcome"].to_list()) == ("passed", ["new"])


def changed(project, change):
    file = project.file.with_name("changed.yaml")
    file.write_text(yaml.safe_dump(project.config | change))
    return file


def test_a_synonym_or_alias_keeps_its_history(project):
    project.night(gates=[DROP])
    results = project.night(rows(noise=1), metrics=[{"auc": {"as": "area"}}], gates=[DROP | {"metric": "area"}])
    assert [row["outcome"] for row in failures(results)] == ["failed"]


@pytest.mark.parametrize("change", ["option", "positive"])
def test_a_changed_definition_cannot_be_compared(project, change):
    project.night(metrics=[{"fbeta": {"beta": 2}}], gates=[{"metric": "fbeta", "max_drop": 0}])
    if change == "option":
        project.config["metrics"] = [{"fbeta": {"beta": 3}}]
    else:
        project.config["datasets"]["test"]["positive"] = "0"
    (row,) = failures(project.night())
    assert row["outcome"] == "incomparable"
    assert "cannot be compared" in row["message"]


def test_without_intervals_the_plain_difference_decides_and_says_so(project):
    project.night(uncertainty=False, gates=[DROP | {"max_drop": 0.02}])
    assert project.night(rows(noise=0.3)).status == "passed"
    results = project.night(rows(noise=1))
    assert results.status == "failed"
    assert any("cannot allow for noise" in warning for warning in results.warnings)


def test_a_baseline_without_replicates_is_compared_unpaired(project):
    first = project.night(gates=[DROP])
    (project.report / "runs" / first.run / "replicates.npz").unlink()
    assert project.night(rows(noise=0.3)).status == "passed"
    assert project.night(rows(noise=1)).status == "failed"


def test_the_simulation_is_quiet_on_noise_and_loud_on_harm():
    alarms = dict(simulate(nights=20, slices=5).select("scenario", "gate").rows())
    assert alarms["fresh"] < 0.06
    assert alarms["retrained"] == 0
    assert alarms["scrambled"] == alarms["blurred"] == 1


def two_datasets(other_truth):
    missed = FOUR_IN_FIVE.with_columns(said=0)
    data = {"missed": missed, "other": missed.with_columns(y=other_truth, said=other_truth)}
    config = {
        "datasets": {name: {"target": "y"} for name in data},
        "models": {"model": {"prediction": "said"}},
        "gates": [{"metric": "recall", "class": 1, "min": 0.5}],
        "report": {"sections": []},
    }
    return evalreport.evaluate(config, data)


def test_a_class_gate_covers_each_datasets_spelling():
    assert dict(two_datasets(pl.col("y") == 1).gates["dataset", "passed"].rows()) == {"missed": False, "other": True}


def test_a_class_gate_does_not_skip_a_dataset_without_the_class():
    with pytest.raises(RefusedError, match=r"On other: .* no class '1'.*`dataset`"):
        two_datasets(pl.col("y") + 5)


def test_booleans_are_one_and_zero_from_night_to_night(project):
    def night(broken, dtype):
        frame = rows(regions=(0, 1), broken=broken)
        return project.night(frame.cast({"y": dtype, "region": dtype}), gates=gates)

    gates = [DROP | {"slices": True}, {"metric": "recall", "class": "*", "max_drop": 0}]
    night(None, pl.Int8)
    same = night(None, pl.Boolean)
    assert set(same.gates["outcome"]) == {"passed"}
    assert set(same.gates["class"]) == {None, "false", "true"}
    assert not [change for change in same.earlier[0].changes if change.changed and change.what != "data"]
    assert "region=true" in [row["slice"] for row in failures(night(1, pl.Boolean))]
