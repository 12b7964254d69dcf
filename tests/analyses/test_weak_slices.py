from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import evalreport
from tests.analyses.common import analyse
from tests.engine.common import config

SAID = {"a": {"prediction": "said"}}
YOUNG_AND_BASIC = (pl.col("age") < 25) & (pl.col("plan") == "basic")


def customers(weak, rows=6000):
    """Errors of 10%, and of 50% where `weak` holds."""
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "age": random.integers(18, 60, rows),
            "plan": random.choice(["basic", "plus", "pro"], rows),
            "spend": np.where(random.random(rows) < 0.1, np.nan, random.lognormal(size=rows)),
            "day": [str(date(2026, 1, 1) + timedelta(int(day))) for day in random.integers(60, size=rows)],
            "name": [f"customer {place}" for place in range(rows)],
            "y": random.integers(2, size=rows),
        }
    )
    wrong = pl.Series(random.random(rows)) < frame.with_columns(rate=pl.when(weak).then(0.5).otherwise(0.1))["rate"]
    return frame.with_columns(said=pl.col("y") ^ wrong.cast(pl.Int64))


def flagged(frame, options=None, models=SAID, dataset=None):
    return analyse(frame, {"weak_slices": options}, models, dataset, metrics=None)[0].filter("flagged")


@pytest.mark.parametrize(
    ("weak", "words"),
    [
        (YOUNG_AND_BASIC, ["age < 25 and plan = basic"]),
        (pl.col("age").is_between(30, 39), ["30 <= age < 40"]),
        (pl.col("day") >= "2026-02-20", ["day >= 2026-02-20"]),
        (pl.col("spend").is_nan(), ["spend is missing"]),
        (pl.lit(False), []),
    ],
)
def test_a_planted_segment_is_found_once_and_put_in_words(weak, words):
    frame = customers(weak)
    rows = flagged(frame)
    assert rows["slice"].to_list() == words
    for found in rows.to_dicts():
        inside, outside = (frame.filter(some).select(pl.col("y") == pl.col("said"))["y"] for some in (weak, ~weak))
        assert (found["n"], found["value"], found["rest"]) == pytest.approx(
            (len(inside), inside.mean(), outside.mean())
        )
        assert 0.4 < found["held_out_n"] / found["n"] < 0.6


def test_the_options_narrow_the_search():
    frame = customers(YOUNG_AND_BASIC)
    assert flagged(frame, {"depth": 1})["columns"].to_list()[0] == ["age"]
    assert flagged(frame, {"columns": "plan"})["slice"].to_list() == ["plan = basic"]
    assert flagged(frame, {"min_rows": 1000})["n"].min() >= 1000


def test_the_metric_steers_the_search():
    frame = customers(pl.when(y=1).then(pl.col("plan") == "pro").otherwise(pl.col("age") >= 50))
    assert flagged(frame, {"metric": "recall"})["slice"].to_list() == ["plan = pro"]
    assert flagged(frame, {"metric": "fall_out"})["slice"].to_list() == ["age >= 50"]
    assert flagged(frame, {"metric": "roc_auc"}, {"a": {"score": "said"}})["slice"].len() == 2


def test_amounts_and_sets_of_labels_have_weak_segments_too():
    frame, dataset = customers(YOUNG_AND_BASIC), {"features": ["age", "plan"]}
    amounts = frame.with_columns(pl.col("y", "said") + pl.col("age") / 7)
    assert flagged(amounts, dataset=dataset).select("metric", "slice").rows() == [("mae", "age < 25 and plan = basic")]
    sets = frame.with_columns(true_x="y", true_z=1 - pl.col("y"), p_x="said", p_z=1 - pl.col("y"))
    found = flagged(
        sets, None, {"a": {"scores": "p_{class}"}}, dataset | {"target": "true_{class}", "task": "multilabel"}
    )
    assert found.select("metric", "slice").rows() == [("hamming_loss", "age < 25 and plan = basic")]


def test_one_unlucky_group_is_not_a_weak_segment():
    frame = customers(pl.col("age") == 30).with_columns(person="age")
    assert flagged(frame, {"columns": "age"}).height == 1
    assert flagged(frame, {"columns": "age"}, dataset={"group": "person"}).height == 0


def test_too_few_rows_are_not_judged():
    rows, results = analyse(customers(YOUNG_AND_BASIC, 25), "weak_slices", SAID)
    assert not rows["judged"].any() and results.conclusions[0].finding.startswith("Not judged: no column divides")


def test_streaming_changes_no_analysis_and_no_rest(tmp_path):
    customers(YOUNG_AND_BASIC, 40_000).drop("name").write_csv(tmp_path / "d.csv")
    dataset = {"path": str(tmp_path / "d.csv"), "slices": ["plan"]}
    given = config(SAID, ["recall"], dataset, analyses=["weak_slices", "fairness"], uncertainty={"replicates": 50})
    whole, streamed = (evalreport.evaluate(given | {"engine": engine}) for engine in ({}, {"memory": "2MB"}))
    assert whole.analyses["weak_slices"]["flagged"].any()
    for name in whole.analyses:
        assert_frame_equal(streamed.analyses[name], whole.analyses[name], rel_tol=1e-4)
    assert_frame_equal(streamed.slices, whole.slices, rel_tol=1e-4)


def test_users_text_stays_text_on_the_page(tmp_path):
    frame = customers(YOUNG_AND_BASIC).with_columns(pl.col("plan").replace("basic", "<i>basic</i>"))
    given = config(SAID, ["recall"], analyses=["weak_slices", {"fairness": {"groups": "plan"}}])
    results = evalreport.run(given, tmp_path, data={"d": frame})
    page = (tmp_path / "report/index.html").read_text()
    assert not results.failures and "<i>basic" not in page
    assert "where age &lt; 25 and plan = &lt;i&gt;basic" in page and "plan=&lt;i&gt;basic" in page


def test_a_segment_without_positives_is_judged_on_accuracy():
    young = pl.col("age") < 25
    frame = customers(young, 2000).with_columns(pl.col("y") * ~young)
    frame = frame.with_columns(said=pl.when(young).then(1).otherwise("y"))
    assert flagged(frame)["slice"].to_list() == ["age < 25"]


def test_over_a_thousand_columns_are_searched():
    blanks = {f"blank{place}": 0 for place in range(1000)}
    frame = customers(pl.col("plan") == "basic", rows=600).with_columns(**blanks)
    assert flagged(frame, {"columns": [*blanks, "plan"]})["slice"].to_list() == ["plan = basic"]
