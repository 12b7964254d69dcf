import numpy as np
import polars as pl
import pytest

import evalreport
from evalreport.report.page import render_page
from tests.answers.running import evaluated, refusal, value

TRUTH = np.linspace(0.5, 30, 40)
ROWS = pl.DataFrame({"y": TRUTH, "low": TRUTH - 2, "mid": TRUTH + 1, "high": TRUTH + 3})
ALL, ENDS = {0.1: "low", 0.5: "mid", 0.9: "high"}, {0.1: "low", 0.9: "high"}


def config(models, **gate):
    return {
        "datasets": {"d": {"target": "y"}},
        "models": {name: {"quantiles": levels} for name, levels in models.items()},
        "metrics": ["wis", {"pinball": {"level": 0.1}}],
        "gates": [{"metric": metric, "max_drop": 0, **gate} for metric in ("wis", "pinball")],
        "report": {"sections": []},
    }


def test_leaving_out_a_level_does_not_pass_for_a_better_forecast(tmp_path):
    evalreport.run(config({"m": ALL}), tmp_path, data={"d": ROWS})
    later = evalreport.run(config({"m": ENDS}), tmp_path, data={"d": ROWS})
    rivals = evalreport.evaluate(config({"m": ENDS, "old": ALL}, against={"model": "old"}), {"d": ROWS})
    for results in (later, rivals):
        assert dict(results.gates.select("metric", "outcome").rows()) == {"wis": "incomparable", "pinball": "passed"}


def test_an_interval_may_have_infinite_ends_and_a_prediction_may_not():
    rows = {"y": [5.0, 9, 4, 6], "p": [5.0, 6, 5, 6], "lo": [3.0, 4, -np.inf, 5], "hi": [7.0, 8, np.inf, 8]}
    model, names = {"prediction": "p", "quantiles": {0.05: "lo", 0.95: "hi"}}, ["interval_coverage", "interval_width"]
    results = evaluated(rows, {}, {"m": model}, [*names, "mae", "wis"], report={}, uncertainty={"replicates": 50})
    assert [value(results, name) for name in (*names, "mae", "wis")] == [0.75, None, 1, None]
    assert not results.failures and "Coverage of the intervals" in render_page(results)
    assert "is infinite" in refusal(rows, {}, {"m": model | {"prediction": "hi"}}, ["mae"])


@pytest.mark.parametrize("lowest", [1.0, -np.inf])
@pytest.mark.parametrize("names", [["0", "0.25", "0.5", "0.75", "1"], ["0", "25", "50", "75", "100"]])
def test_the_levels_0_and_1_cost_only_where_the_truth_lies_beyond_them(names, lowest):
    rows = {f"q{name}": [amount] * 3 for name, amount in zip(names, [lowest, 3.0, 5, 7, 9], strict=True)}
    results = evaluated(rows | {"y": [5, 10, 2]}, {}, {"m": {"quantiles": "q{level}"}}, ["wis", "interval_coverage"])
    assert (value(results, "wis"), value(results, "interval_coverage")) == pytest.approx((1.6, 1 / 3))


def test_models_with_different_levels_are_not_ranked_or_compared_on_a_mean_over_them():
    results = evalreport.evaluate(config({"m": ENDS, "old": ALL}) | {"gates": []}, {"d": ROWS})
    assert (results.verdicts[0].metric, set(results.comparisons["metric"])) == ("pinball", {"pinball"})
