import numpy as np
import polars as pl
import pytest

import evalreport
from evalreport.report.page import with_drawing_failures
from tests.monitoring.live import evaluate, row, scored, unlabelled_from

PENDING = {"time": {"column": "at", "every": "week"}, "missing": "pending"}
DRIFT = [{"drift": {"reference": "held"}}]
ESTIMATE = [{"estimate": {"reference": "held"}}]
HELD = scored(3000, seed=9)


def flagged(results, name="drift"):
    return set(results.analyses[name].filter("flagged").select("column", "slice").rows())


def test_drift_names_the_column_and_the_period():
    frame = scored(2000, weeks=4).with_columns(pl.col("x") + (pl.col("id") >= 1500) * 1.5).drop("y")
    gates = [{"analysis": "drift", "period": "latest", "model": "m"}]  # the inputs are that model's too
    results = evaluate({"held": HELD, "live": frame}, {"time": "at"}, analyses=DRIFT, gates=gates)
    assert flagged(results) == {("x", "at=2026-W05")} and results.status == "failed"
    assert set(results.analyses["drift"].filter("judged")["column"]) == {"x", "plan", "score"}
    assert not with_drawing_failures(results).failures


def test_psi_is_the_usual_one_less_what_chance_adds():
    held, live = (pl.DataFrame({"c": ["a"] * k + ["b"] * (400 - k), "s": 0.5}) for k in (300, 100))
    results = evaluate({"held": held, "live": live}, analyses=[{"drift": {"reference": "held", "columns": ["c"]}}])
    assert results.analyses["drift"]["psi"].to_list() == [pytest.approx(np.log(3) - 2 / 400)]


@pytest.mark.parametrize(
    ("column", "value", "note"),
    [("plan", "trial", "new categories in 200 rows: 'trial'"), ("x", None, "missing in 20%")],
)
def test_new_categories_and_missing_values_are_drift(column, value, note):
    frame = scored(1000).with_columns(pl.when(pl.col("id") % 5 > 0).then(column).otherwise(pl.lit(value)))
    results = evaluate({"held": HELD, "live": frame}, analyses=DRIFT)
    assert flagged(results) == {(column, None)}
    assert note in results.analyses["drift"].filter("flagged")["note"][0]


@pytest.mark.parametrize("others", [[], list(range(300, 330))])
def test_an_unseen_code_is_new_and_not_its_neighbour(others):
    held, live = (
        pl.DataFrame({"status": codes * 100 + others * 5, "s": 0.5}) for codes in ([200, 404, 500], [200, 403, 503])
    )
    found = evaluate({"held": held, "live": live}, analyses=DRIFT).analyses["drift"].row(0, named=True)
    assert found["flagged"] and found["psi"] > 1 and "new values in 200 rows: '403'" in found["note"]
    assert found["shares"][found["bins"].index("(new)")] == pytest.approx(200 / len(live), abs=1e-4)


def test_many_codes_of_which_the_reference_lacks_some_by_chance_are_no_drift():
    random = np.random.default_rng(0)
    held, live = (pl.DataFrame({"store": random.integers(0, 300, 1000), "s": 0.5}) for _ in range(2))
    found = evaluate({"held": held, "live": live}, analyses=DRIFT).analyses["drift"].row(0, named=True)
    assert "(new)" in found["bins"] and found["p"] > 0.05


@pytest.mark.parametrize("common", [[1.5, 2.5], [place + 0.5 for place in range(30)]])
def test_no_bin_is_named_after_a_number_that_one_row_holds(common):
    frame = pl.DataFrame({"pay": [*common * 10, 987_654.0], "s": 0.5})
    bins = evaluate({"held": frame, "live": frame}, analyses=DRIFT).analyses["drift"]["bins"][0]
    assert "2.5" in " ".join(bins) and "98" not in " ".join(bins)


def test_a_real_change_that_is_small_is_not_flagged():
    held, live = (scored(20_000, seed).with_columns(pl.col("x") + 0.3 * seed) for seed in (0, 1))
    found = evaluate({"held": held, "live": live}, analyses=DRIFT).analyses["drift"].filter(column="x")
    assert found["p"][0] < 1e-9 and not found["flagged"][0]


def test_rows_that_come_in_groups_and_categories_with_a_long_tail_raise_no_flag():
    def frame(seed):
        random = np.random.default_rng(seed)
        people = scored(60, seed).with_columns(town=random.integers(0, 300, 60).astype(str))
        return people.with_columns(town="t" + pl.col("town"), person=pl.col("id"))[np.repeat(np.arange(60), 30)].drop(
            "id"
        )

    datasets = {name: {"target": "y", "group": "person"} for name in ("held", "live")}
    assert not flagged(evaluate({"held": frame(1), "live": frame(2)}, datasets=datasets, analyses=DRIFT))


def test_a_reference_with_few_lone_categories_by_luck_expects_more_new_ones():
    old = [f"t{place}" for place in range(200)]
    held, live = ({"town": towns, "s": 0.5} for towns in (old * 2, old * 5 + [f"new{place}" for place in range(60)]))
    rows = evaluate({"held": pl.DataFrame(held), "live": pl.DataFrame(live)}, analyses=DRIFT).analyses["drift"]
    assert rows.filter(column="town")["p"].item() > 0.05


def test_the_same_values_in_another_type_are_no_drift():
    frame = scored(600).select("s", area=pl.col("plan").replace({"free": "NA", "paid": " EU"}), p=pl.col("s") > 0.5)
    held, live = frame.cast({"area": pl.Categorical}), frame.cast({"p": pl.Int64})
    results = evaluate({"held": held, "live": live}, models={"m": {"prediction": "p"}}, analyses=DRIFT)
    assert results.analyses["drift"].select("column", "psi").rows() == [("s", 0), ("area", 0), ("prediction", 0)]


@pytest.mark.parametrize(
    ("dataset", "model", "given", "changed", "output"),
    [
        ({}, {"score": "s", "prediction": "p"}, pl.col("y"), pl.lit(0), "prediction"),
        ({"task": "regression"}, {"prediction": "p"}, pl.col("x"), pl.col("x") + 3, "prediction"),
        (
            {"label_separator": "|"},
            {"prediction": "p"},
            pl.format("a|{}", "plan"),
            pl.format("b|{}", "plan"),
            "prediction of a",
        ),
        ({"features": ["x"]}, {"cluster": "p"}, pl.col("plan"), pl.lit("free"), "cluster"),
    ],
)
def test_the_output_of_each_kind_is_compared(dataset, model, given, changed, output):
    held, live = (
        scored(200).drop("y", "at").with_columns(p=scored(200).with_columns(p=one)["p"]) for one in (given, changed)
    )
    datasets = dict.fromkeys(["held", "live"], dataset)
    results = evaluate(
        {"held": held, "live": live}, datasets=datasets, models={"m": model}, analyses=DRIFT, metrics=None
    )
    assert flagged(results) == {(output, None)}
    assert not any("never holds" in warning for warning in results.warnings)


def test_a_column_that_is_gone_is_named_by_the_finding_and_the_gate():
    gates = [{"analysis": "drift", "period": "latest"}]
    results = evaluate({"held": HELD, "live": scored(200).drop("x")}, {"time": "at"}, analyses=DRIFT, gates=gates)
    assert "Not compared: 'x'" in results.conclusions[0].finding and "'x'" in results.gates["message"][0]


def test_periods_are_no_groups_for_fairness():
    results = evaluate({"live": scored(200, weeks=2)}, {"time": "at", "slices": ["plan"]}, analyses=["fairness"])
    assert set(results.analyses["fairness"]["slice"]) == {"plan=free", "plan=paid"}


def test_an_estimate_follows_a_shift_in_the_inputs():
    frame, metrics = scored(3000, shift=0.6), ["accuracy", "roc_auc", "f1"]
    truth = evaluate({"live": frame}, metrics=metrics)
    results = evaluate({"held": HELD, "live": frame.drop("y")}, metrics=metrics, analyses=ESTIMATE)
    for one in results.analyses["estimate"].iter_rows(named=True):
        real = row(truth, one["metric"])["value"]
        assert abs(one["value"] - real) < min(0.03, one["high"] - one["low"]) and one["flagged"]


def test_an_estimate_for_several_classes_and_models():
    def frame(seed, sharpness):
        random = np.random.default_rng(seed)
        odds = np.exp(sharpness * random.normal(size=(2000, 3)))
        chances = odds / odds.sum(1, keepdims=True)
        truth = (chances.cumsum(1) < random.random((2000, 1))).sum(1)
        return pl.DataFrame(
            {"y": np.array(["a", "b", "c"])[truth], **dict(zip(["p_a", "p_b", "p_c"], chances.T, strict=True))}
        )

    live, models = frame(1, 1), {name: {"scores": "p_{class}"} for name in ("m", "twin")}
    real = row(evaluate({"live": live}, models=models), "accuracy")["value"]
    results = evaluate({"held": frame(0, 2.5), "live": live.drop("y")}, models=models, analyses=ESTIMATE)
    np.testing.assert_allclose(results.analyses["estimate"]["value"], [real, real], atol=0.03)


@pytest.mark.parametrize(("flipped", "outcome"), [(0, "passed"), (0.3, "undefined")])
def test_labels_that_contradict_the_estimates_keep_them_from_passing_a_gate(flipped, outcome):
    frame = unlabelled_from(scored(2400, weeks=3, flipped=flipped), 2)
    results = evaluate({"held": HELD, "live": frame}, PENDING, analyses=ESTIMATE, gates=[{"analysis": "estimate"}])
    assert results.analyses["estimate"]["missed"].to_list() == [bool(flipped)] * 3 + [None]
    assert results.gates["outcome"].to_list() == [outcome]
    assert not with_drawing_failures(results).failures


def test_streaming_changes_neither_analysis(tmp_path):
    datasets = {"held": {"target": "y"}, "live": {"target": "y", **PENDING}}
    for name, frame in (("held", HELD), ("live", unlabelled_from(scored(4000, weeks=2, shift=0.3), 1))):
        frame.with_columns(w=1 + pl.col("id") % 3).write_csv(tmp_path / f"{name}.csv")
        datasets[name] |= {"path": str(tmp_path / f"{name}.csv"), "weight": "w"}
    config = {
        "datasets": datasets,
        "models": {"m": {"score": "s"}},
        "metrics": ["accuracy"],
        "analyses": DRIFT + ESTIMATE,
    }
    whole, streamed = (evalreport.evaluate(config | {"engine": {"memory": size}}).analyses for size in ("1GB", "1MB"))
    for name, field in (("drift", "psi"), ("drift", "p"), ("estimate", "value"), ("estimate", "low")):
        assert whole[name][field].count() >= 3
        np.testing.assert_allclose(streamed[name][field], whole[name][field], rtol=1e-4)
