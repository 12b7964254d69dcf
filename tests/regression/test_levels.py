import numpy as np
import polars as pl

import evalreport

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
