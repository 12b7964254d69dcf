"""Graded answers: their spellings, pass@k, and a judge that checks correct."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest

import evalreport
from benchmarks import judges
from evalreport import RefusedError
from evalreport.report.page import render_page
from tests.text.conftest import section, values

PASSED = {"m": {"measures": ["passed"]}}
CORRECTED = {"mean": {"of": "judge", "corrected_by": "check", "better": "higher", "as": "quality"}}


@pytest.mark.parametrize(
    ("yes", "no"), [("1", "0.0"), ("true", "FALSE"), ("Pass", "fail"), ("C", "I"), ("passed", " failed"), ("yes", "0")]
)
def test_grades_as_tools_write_them(run, yes, no):
    results = run({"d.csv": "n,passed\n" + f"1,{yes}\n" * 29 + f"2,{no}\n"}, {}, PASSED)
    assert values(results) == {"mean_passed": pytest.approx(29 / 30)}
    assert 0.8 < values(results, "low")["mean_passed"] < 0.9 and values(results, "high")["mean_passed"] <= 1
    assert results.verdicts[0].metric == "mean_passed"


def test_an_unknown_grade_is_refused(run):
    with pytest.raises(RefusedError, match=r"line 3.*maybe"):
        run({"d.csv": "n,passed\n1,pass\n2,maybe\n"}, {}, PASSED)


def test_a_list_of_grades_has_one_for_each_sample(run):
    files = {"d.csv": 'passed,cost\n"[True, False, False]",2\n"[""fail"", ""fail""]",4\n'}
    found = values(run(files, {}, {"m": {"measures": ["passed", "cost"]}}, ["pass@2", {"sum": {"of": "cost"}}]))
    assert found == pytest.approx({"pass@2": 1 / 3, "sum": 6})
    with pytest.raises(RefusedError, match=r"line 2: a value of 'passed' is missing"):
        run({"d.jsonl": [{"passed": [1, 0]}, {"passed": [0, None]}]}, {}, PASSED)


def test_each_model_has_its_samples_in_a_file_of_its_own(run):
    files = {"a.csv": "q,passed\n1,1\n1,0\n2,0\n2,0\n", "b.csv": "q,passed\n2,1\n1,0\n2,1\n1,1\n1,0\n"}
    models = PASSED | {"b": PASSED["m"] | {"path": "b.csv"}}
    assert run(files, {"id": "q"}, models, ["pass@2"]).metrics["value"].to_list() == pytest.approx([0.5, 5 / 6])
    files["b.csv"] = "q,passed\n1,0\n1,0\n"
    with pytest.raises(RefusedError, match=r"b.csv lacks '2'"):
        run(files, {"id": "q"}, models)
    assert run(files, {"id": "q", "missing": "drop"}, models, ["pass@2"]).metrics["value"].to_list() == [1, 0]


def graded(frame, metrics, models=PASSED, top=None, **dataset):
    results = evalreport.evaluate(
        {"datasets": {"d": dataset}, "models": models, "metrics": metrics, **(top or {})}, {"d": frame}
    )
    assert not results.failures
    return results


def test_pass_at_k_is_the_mean_over_every_choice_of_k_samples():
    random = np.random.default_rng(0)
    samples = [(random.random(random.integers(3, 8)) < random.random()).tolist() for _ in range(30)]
    frame = (
        pl.DataFrame({"task": range(30), "passed": samples}).explode("passed").sample(fraction=1, shuffle=True, seed=0)
    )
    results = graded(frame, ["pass@1", "pass@3", "pass_all@3", "pass@4"], id="task")

    def chance(rule, k):
        return pytest.approx(np.mean([np.mean(list(map(rule, combinations(own, k)))) for own in samples]))

    assert values(results) == {
        "pass@1": chance(any, 1),
        "pass@3": chance(any, 3),
        "pass_all@3": chance(all, 3),
        "pass@4": None,
    }
    assert "under 4 samples" in values(results, "note")["pass@4"]


def test_more_samples_of_the_same_problems_do_not_narrow_the_interval():
    frame = pl.DataFrame({"task": range(40), "passed": [True, False] * 20})
    once, often = (values(graded(pl.concat([frame] * times), ["pass@1"], id="task"), "low") for times in (1, 50))
    assert often["pass@1"] == pytest.approx(once["pass@1"], abs=0.03)


def test_pass_at_k_needs_to_know_its_measure():
    frame = pl.DataFrame({"a": [1, 0], "passed": [1, 1], "b": [0.5, 1]})
    assert values(graded(frame, ["pass@1"], {"m": {"measures": ["a", "passed"]}})) == {"pass@1": 1, "mean_a": 0.5}
    assert values(graded(frame, ["pass@1"], {"m": {"measures": ["b"]}})) == {"pass@1": None}
    with pytest.raises(RefusedError, match=r"of: a"):
        graded(frame, ["pass@1"], {"m": {"measures": ["a", "b"]}})


def test_problems_are_compared_by_the_mean_of_their_samples():
    passed = [1, 0, 1, 1, 0, 0] + [0, 1, 0, 1, 1, 1]  # noqa: RUF005
    frame = pl.DataFrame({"task": [1, 1, 2, 2, 3, 3] * 2, "model": ["a"] * 6 + ["b"] * 6, "passed": passed})
    results = graded(frame, ["pass@1"], {"m": PASSED["m"] | {"by": "model"}}, {"report": {"examples": True}}, id="task")
    [pair] = section(results, "changes")["pairs"]
    assert (pair["better"], pair["same"], pair["worse"]) == (1, 1, 1)
    assert [(row["id"], row["scores"]) for row in pair["rows"]] == [("3", [1, 0]), ("2", [0.5, 1])]


def judged(seed=0, rate=0.6, size=2000):
    """A lenient judge, and the true grade of a random tenth."""
    random = np.random.default_rng(seed)
    truth = 1.0 * (random.random(size) < rate)
    table = {"id": range(size), "truth": truth, "judge": np.maximum(truth, random.random(size) < 0.3)}
    table |= {"drawn": random.random(size) < 0.1, "part": np.where(np.arange(size) < 60, "rare", "common")}
    return pl.DataFrame(table)


def corrected(frame, checked=pl.col("drawn"), **keys):  # noqa: B008
    frame = frame.with_columns(check=pl.when(checked).then("truth"))
    return graded(frame, [CORRECTED], {"m": {"measures": ["judge", "check"]}}, **keys)


def test_the_corrected_mean_is_that_of_the_paper():
    frame = judged()
    results, (checked, others) = corrected(frame, slices=["part"]), (frame.filter(drawn=one) for one in (True, False))
    covariance = np.cov(checked["truth"], checked["judge"], ddof=0)[0, 1]
    weight = covariance / frame["judge"].var() / (1 + len(checked) / len(others))
    expected = checked["truth"].mean() + weight * (others["judge"].mean() - checked["judge"].mean())
    means = {"quality": expected, "mean_judge": frame["judge"].mean(), "mean_check": checked["truth"].mean()}
    assert values(results) == pytest.approx(means)
    low, high = values(results, "low"), values(results, "high")
    assert low["quality"] < 0.6 < high["quality"] < low["mean_judge"]
    assert high["quality"] - low["quality"] < 0.8 * (high["mean_check"] - low["mean_check"])
    assert "too small to judge" in results.metrics.filter(metric="quality", slice="part=rare")["note"].item()
    [entry] = section(results, "judge")["models"]["m"]
    assert entry["equal"] == (checked["truth"] == checked["judge"]).mean() and entry["lower"] == 0
    assert "The judge alone" in render_page(results)
    assert values(corrected(frame, top={"uncertainty": False})) == pytest.approx(means)


def test_checks_may_be_on_another_scale():
    in_percent = corrected(judged().with_columns(pl.col("truth") * 100))
    assert values(in_percent)["quality"] == pytest.approx(100 * values(corrected(judged()))["quality"])


def test_a_gate_on_a_corrected_mean_sees_harm_that_the_judge_misses(tmp_path):
    def night(frame):
        frame.with_columns(check=pl.when("drawn").then("truth")).write_parquet(tmp_path / "d.parquet")
        config = {
            "datasets": {"d": {"path": str(tmp_path / "d.parquet"), "id": "id"}},
            "models": {"m": {"measures": ["judge", "check"]}},
            "metrics": [CORRECTED],
            "gates": [{"metric": "quality", "max_drop": 0}],
            "report": {"sections": []},
        }
        return evalreport.run(config, tmp_path / "out").status

    harmed = judged().with_columns(truth=pl.col("truth") * (pl.col("id") % 2))
    assert [night(frame) for frame in (judged(), judged(1), harmed)] == ["passed", "passed", "failed"]


@pytest.mark.parametrize(
    ("checked", "reason"),
    [
        (pl.col("drawn") & (pl.col("judge") == 0), "judge's mean is 0 on them"),
        (pl.col("part") == "rare", "of them are in the slice 'part="),
    ],
)
def test_checks_that_are_not_random_are_refused(checked, reason):
    with pytest.raises(RefusedError, match=reason):
        corrected(judged(), checked, slices=["part"])


def test_checks_of_only_the_doubtful_rows_are_refused():
    frame = judged().with_columns(judge=pl.col("id") / 2000)
    with pytest.raises(RefusedError, match=r"variance"):
        corrected(frame, pl.col("judge").is_between(0.48, 0.52))


@pytest.mark.parametrize("judge", [judges.JUDGES[3], judges.JUDGES[7]])
def test_thirty_checks_cover_the_truth(judge):
    coverage, width, _, refusals = judges.simulate(judge, 30, 40)
    assert coverage >= 0.92 and width < 1.05 and not refusals


def test_samples_and_checks_may_lie_in_any_chunk_of_a_stream(tmp_path, monkeypatch):
    monkeypatch.setattr("evalreport.data.reading.budget._BYTES_A_MODEL", 200_000)
    frame = judged().with_columns(check=pl.when("drawn").then("truth"), id=pl.col("id") % 400)
    frame.with_columns(y=pl.format("say {} now", "truth"), p=pl.format("say {} now", "judge")).write_parquet(
        tmp_path / "d.parquet"
    )
    config = {
        "datasets": {"d": {"path": str(tmp_path / "d.parquet"), "task": "text", "target": "y", "id": "id"}},
        "models": {name: {"prediction": "p", "measures": ["judge", "check"]} for name in "ab"},
        "metrics": ["wer", CORRECTED, {"pass@3": {"of": "judge"}}],
    }
    alone, spread = (
        evalreport.evaluate(config | top) for top in ({"engine": {"memory": "4GB"}}, {"engine": {"memory": "1GB"}})
    )
    assert not spread.failures
    assert [section(spread, name) for name in ("judge", "changes")] == [
        section(alone, name) for name in ("judge", "changes")
    ]
    for field in ("value", "low"):
        assert values(spread, field) == pytest.approx(values(alone, field))


def test_all_of_k_attempts_may_be_written_with_a_caret(run):
    results = run({"d.jsonl": [{"passed": [1, 1, 0]}, {"passed": [1, 1, 1]}]}, {}, PASSED, ["pass^2"])
    assert values(results) == {"pass_all@2": pytest.approx(2 / 3)}


def test_two_shares_of_right_answers_differ_by_at_most_one(run):
    models = {name: {"measures": {"right": name, "cost": f"{name}_cost"}} for name in "ab"}
    results = run({"d.csv": "a,b,a_cost,b_cost\n" + "0,1,0,1\n" * 7 + "1,1,0.5,0.5\n"}, {}, models)
    highs = dict(results.comparisons.select("metric", pl.max_horizontal("high", -pl.col("low"))).rows())
    assert highs["mean_right"] == 1 < highs["mean_cost"]
