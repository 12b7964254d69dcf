import numpy as np
import polars as pl
import pytest
from sklearn.metrics import recall_score

from evalreport import RefusedError
from tests.analyses.common import analyse
from tests.engine.common import binary, row

SAID = {"a": {"prediction": "said"}}


def selected(**groups):
    """For each group, how many of how many rows are selected."""
    rows = [(name, int(place < some)) for name, (some, every) in groups.items() for place in range(every)]
    return pl.DataFrame(rows, schema=["g", "said"], orient="row").with_columns(y=pl.int_range(pl.len()) % 2)


def rates(frame, **options):
    return analyse(frame, {"fairness": {"groups": "g", "metrics": "selection_rate", **options}}, SAID)[0]


def test_crossed_groups_get_each_weighted_value_against_the_largest():
    frame = binary(900).with_columns(old=pl.col("id") % 3 == 0)
    options = {"groups": [["region", "old"]], "reference": "south", "metrics": ["tpr"]}
    rows, results = analyse(frame, {"fairness": options}, dataset={"weight": "w"})
    east, south = (
        recall_score(own["y"], own["a"] >= 0.5, sample_weight=own["w"])
        for own in (frame.filter(region="east", old=True), frame.filter(region="south", old=False))
    )
    found = row(rows, slice="region=east, old=true")
    assert found["reference"] == "region=south, old=false"
    assert (found["value"], found["difference"], found["ratio"]) == pytest.approx((east, east - south, east / south))
    assert results.metrics["slice"].is_null().all() and not results.tasks[0].slicings


def test_the_intervals_are_newcombes():
    """His example: 56 of 70 against 48 of 80 gives 0.05 to 0.33. Koopman's ratio is 1.08 to 1.67."""
    found = row(rates(selected(a=(56, 70), b=(48, 80))), slice="g=a")
    assert (found["low"], found["high"]) == pytest.approx((0.052, 0.334), abs=0.03)
    assert (found["ratio_low"], found["ratio_high"]) == pytest.approx((1.08, 1.67), abs=0.07)


@pytest.mark.parametrize(
    ("options", "flagged"),
    [
        ({}, True),
        ({"min_ratio": 0.8}, True),
        ({"min_ratio": 0.8, "reference": "b"}, True),
        ({"min_ratio": 0.62}, False),  # the ratio is 0.6, but not clearly under this
        ({"max_gap": 0.1}, True),
        ({"max_gap": 0.19}, False),
        ({"max_gap": 0.3, "min_ratio": 0.8}, True),
    ],
)
def test_only_a_gap_clearly_beyond_the_tolerance_is_flagged(options, flagged):
    assert rates(selected(a=(1000, 2000), b=(300, 1000)), **options)["flagged"].any() == flagged


def test_a_group_that_is_never_selected_is_flagged_and_a_tiny_one_is_not_judged():
    rows = rates(selected(a=(200, 400), b=(0, 100), c=(0, 6)))
    assert rows.select("ratio", "flagged", "judged").rows() == [(1, False, False), (0, True, True), (0, False, False)]
    assert "too small" in rows["note"][2]
    [other] = rates(selected(a=(200, 400), b=(0, 100)), reference="b").filter(slice="g=a").to_dicts()
    assert other["flagged"] and other["ratio"] is None


def test_a_rate_that_does_not_exist_is_undefined_and_a_gate_on_it_judges_nothing():
    frame = selected(a=(30, 60), b=(0, 40)).with_columns(y="said")
    analysis = {"fairness": {"groups": "g", "metrics": "recall"}}
    rows, results = analyse(frame, analysis, SAID, gates=[{"analysis": "fairness"}])
    found = row(rows, slice="g=b")
    assert (found["value"], found["difference"], found["flagged"]) == (None, None, False)
    assert "no rows" in found["note"] and results.gates["outcome"].to_list() == ["undefined"]


def test_selection_rates_need_no_target():
    frame = selected(a=(500, 1000), b=(100, 500)).drop("y")
    rows, _ = analyse(frame, {"fairness": {"groups": "g"}}, SAID, {"target": None}, metrics=None)
    assert rows.select("metric", "value", "flagged").rows() == [
        ("selection_rate", 0.5, False),
        ("selection_rate", 0.2, True),
    ]


def test_amounts_are_compared_on_error_and_bias():
    frame = binary(900, seed=1).with_columns(y=pl.col("b") * 10)
    frame = frame.with_columns(said=pl.col("y") + pl.col("w") - 2 + (pl.col("region") == "east"))
    rows, _ = analyse(frame, {"fairness": {"groups": "region", "reference": "north"}}, SAID, metrics=None)
    assert set(rows["metric"]) == {"mae", "bias"} and rows.filter(metric="bias")["ratio"].is_null().all()
    assert rows.filter("flagged", metric="bias")["slice"].to_list() == ["region=east"]


def test_sets_of_labels_are_compared():
    frame = binary(900).with_columns(true_x="y", true_z=pl.col("id") % 2)
    frame = frame.with_columns(p_x="a", p_z=pl.when(region="east").then(0.1).otherwise(pl.col("true_z") * 0.9))
    models, dataset = {"a": {"scores": "p_{class}"}}, {"target": "true_{class}"}
    rows, _ = analyse(frame, {"fairness": {"groups": "region", "reference": "north"}}, models, dataset, metrics=None)
    assert rows.filter("flagged", metric="recall")["slice"].to_list() == ["region=east"]


def test_a_group_column_stays_a_feature():
    frame = binary(200).select("y", "region").with_columns(y=(pl.col("region") == "east").cast(pl.Int8))
    models = {"tree": {"estimator": "sklearn.tree.DecisionTreeClassifier"}}
    rows, results = analyse(frame, {"fairness": {"groups": "region"}}, models, {"split": {"folds": 2}})
    assert row(results.metrics)["value"] == 1 and [one.name for one in results.tasks[0].slicings] == ["cv_fold"]
    assert set(rows["slice"]) == {"region=north", "region=south", "region=east"}


def test_without_intervals_it_gives_values_and_judges_nothing():
    rows, results = analyse(selected(a=(50, 100), b=(1, 50)), {"fairness": {"groups": "g"}}, SAID, uncertainty=False)
    assert np.isclose(row(rows, metric="selection_rate", slice="g=b")["ratio"], 0.04) and not rows["judged"].any()
    assert "uncertainty: false" in results.conclusions[0].finding


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs `groups`"),
        ({"groups": "gg"}, "has no column 'gg'"),
        ({"groups": "g", "reference": "c"}, "no group of d has that value. The groups are 'g=a', 'g=b'"),
        ({"groups": "g", "metrics": "false_positives"}, "grows with a group's size"),
        ({"groups": "g", "metrics": "recal"}, "Did you mean 'recall'"),
        ({"groups": "g", "min_ratio": 80}, "less than or equal to 1"),
    ],
)
def test_mistakes_are_refused(options, message):
    with pytest.raises(RefusedError, match=message):
        analyse(selected(a=(5, 10), b=(5, 10)), {"fairness": options}, SAID)


@pytest.mark.parametrize("metrics", [None, "recall", "selection_rate"])
def test_two_words_need_a_positive_class(metrics):
    frame = selected(a=(75, 100), b=(25, 100)).with_columns(pl.col("y", "said").replace_strict({1: "ok", 0: "deny"}))
    analysis = {"fairness": {"groups": "g", "metrics": metrics}}
    with pytest.raises(RefusedError, match="`positive`"):
        analyse(frame, analysis, SAID)
    found = analyse(frame, analysis, SAID, {"positive": "ok"})[0].filter(slice="g=b").row(0, named=True)
    assert (found["difference"], found["flagged"]) == (pytest.approx(-0.5, abs=0.03), True)


def test_rows_without_a_group_are_not_the_reference():
    found = row(rates(selected(NA=(60, 200), yes=(2, 60), no=(30, 50))), slice="g=no")
    assert (found["reference"], found["difference"]) == ("g=yes", pytest.approx(0.6 - 2 / 60))


def test_a_group_without_a_value_is_not_the_reference():
    frame = selected(all_positive=(60, 200), a=(2, 60), b=(30, 50)).with_columns(y=pl.col("g") == "all_positive")
    found = row(rates(frame.cast({"y": pl.Int8}), metrics="fall_out"), slice="g=b")
    assert (found["value"], found["reference_value"], found["flagged"]) == (0.6, pytest.approx(2 / 60), True)
